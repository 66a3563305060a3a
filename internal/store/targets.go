package store

import (
	"context"
	"slices"
	"time"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/rollout"
	"github.com/slipway/slipway/internal/store/db"
)

func (c *codec) target(row db.RolloutTarget) *rollout.Target {
	t := &rollout.Target{
		ClusterUID: row.ClusterUID, Cluster: row.ClusterName, Wave: int(row.Wave), State: targetState(row.State), Message: row.Message, Due: row.DueTime,
		Plan: decode[slipwayv1.Plan](c, row.Plan), Undo: decode[changev1.Undo](c, row.Undo), Reverts: decode[changev1.Undo](c, row.Reverts),
		Memory: decodeJSON[rollout.Memory](c, row.Memory),
	}
	if row.OperationID != nil {
		t.OperationID = *row.OperationID
	}
	return t
}

func targetState(name string) rollout.State {
	return rollout.State(slipwayv1.RolloutTarget_State_value[name])
}

func decodeTargets(rows []db.RolloutTarget, err error) ([]*rollout.Target, error) {
	x, targets := codec{err}, make([]*rollout.Target, len(rows))
	for i, row := range rows {
		targets[i] = x.target(row)
	}
	return targets, x.err
}

func (t *Tx) insertTargets(ctx context.Context, d *rollout.Draft) error {
	var x codec
	p := db.InsertTargetsParams{RolloutUID: d.UID}
	for i, c := range d.Candidates {
		p.ClusterUids, p.ClusterNames = append(p.ClusterUids, c.ClusterUID), append(p.ClusterNames, c.Cluster)
		p.Positions, p.Waves = append(p.Positions, int32(i)), append(p.Waves, int32(c.Wave))
		p.Plans, p.Rules = append(p.Plans, x.encode(c.Plan)), append(p.Rules, encodeJSON(&x, rollout.Rules(c.Plan.GetApprovals())))
		p.States, p.Messages = append(p.States, c.State.String()), append(p.Messages, c.Message)
		p.Reverts, p.Memories = append(p.Reverts, x.encode(c.Reverts)), append(p.Memories, encodeJSON(&x, c.Memory))
	}
	if x.err != nil {
		return x.err
	}
	return t.q.InsertTargets(ctx, p)
}

// SaveTargets stores some targets of a locked rollout. SaveRollout must follow, as that has their counts.
func (t *Tx) SaveTargets(ctx context.Context, r *rollout.Rollout, targets ...*rollout.Target) error {
	for _, target := range targets {
		var x codec
		p := db.SaveTargetParams{
			RolloutUID: r.UID, ClusterUID: target.ClusterUID, State: target.State.String(), Message: target.Message, DueTime: target.Due,
			Memory: encodeJSON(&x, target.Memory), Undo: x.encode(target.Undo),
		}
		if target.OperationID != "" {
			p.OperationID = &target.OperationID
		}
		if x.note(t.later.SaveTarget(ctx, p)); x.err != nil {
			return x.err
		}
	}
	return nil
}

// UpdateParts locks the rollouts in which a locked cluster has an open target, lets fn
// change them and those targets, and stores what it has changed unless it fails.
func (t *Tx) UpdateParts(ctx context.Context, clusterUID string, fn func(rollout.Parts) error) error {
	parts, err := t.lockParts(ctx, clusterUID)
	if err != nil {
		return err
	}
	before := make([]rollout.Target, len(parts))
	for i, p := range parts {
		before[i] = *p.Target
	}
	if err := fn(parts); err != nil {
		return err
	}
	for i, p := range parts {
		if p.Target.Equal(&before[i]) {
			continue
		}
		if err := t.SaveTargets(ctx, p.Rollout, p.Target); err != nil {
			return err
		}
		if err := t.SaveRollout(ctx, p.Rollout, time.Now()); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tx) lockParts(ctx context.Context, clusterUID string) (parts rollout.Parts, err error) {
	rollouts, err := t.q.LockRolloutsOfCluster(ctx, clusterUID)
	if err != nil || len(rollouts) == 0 {
		return nil, err
	}
	// A statement of its own, so that it sees all that the last holder of the locks did.
	targets, err := t.q.OpenTargetsOfCluster(ctx, clusterUID)
	x := codec{err}
	for _, r := range rollouts {
		if i := slices.IndexFunc(targets, func(row db.RolloutTarget) bool { return row.RolloutUID == r.UID }); i >= 0 {
			parts = append(parts, rollout.Part{Rollout: x.rollout(db.RolloutRow(r)), Target: x.target(targets[i])})
		}
	}
	return parts, x.err
}

// Follow tells a locked cluster's targets of a commit; see rollout.Parts.Follow.
func (t *Tx) Follow(ctx context.Context, clusterUID string, news rollout.News) error {
	if !news.Matters() {
		return nil
	}
	return t.UpdateParts(ctx, clusterUID, func(parts rollout.Parts) error { return parts.Follow(news, time.Now()) })
}

// NextTargets returns what rollout.Next needs, with up to the given number of pending targets and of soaking ones.
func (s Reader) NextTargets(ctx context.Context, r *rollout.Rollout, most int32) ([]*rollout.Target, error) {
	return decodeTargets(s.q.NextTargets(ctx, db.NextTargetsParams{RolloutUID: r.UID, Wave: int32(r.CurrentWave()), Most: most}))
}

// FailedOrNamedTargets returns those that have failed, and those whose cluster has one of the names or short names.
func (s Reader) FailedOrNamedTargets(ctx context.Context, r *rollout.Rollout, names []string) ([]*rollout.Target, error) {
	return decodeTargets(s.q.FailedOrNamedTargets(ctx, db.FailedOrNamedTargetsParams{RolloutUID: r.UID, Names: names}))
}

// ReversibleTargets returns those that have an Undo.
func (s Reader) ReversibleTargets(ctx context.Context, r *rollout.Rollout) ([]*rollout.Target, error) {
	return decodeTargets(s.q.ReversibleTargets(ctx, r.UID))
}

// BusyIn returns, for those of the clusters that run or soak in a rollout, its name by their id.
func (s Reader) BusyIn(ctx context.Context, uids []string) (map[string]string, error) {
	rows, err := s.q.BusyTargets(ctx, uids)
	names := make(map[string]string, len(rows))
	for _, row := range rows {
		names[row.ClusterUID] = row.Name
	}
	return names, err
}
