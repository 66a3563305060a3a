package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/rollout"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/db"
)

func (c *codec) rollout(row db.RolloutRow) *rollout.Rollout {
	r := &rollout.Rollout{
		UID: row.UID, Terms: decode[changev1.RolloutTerms](c, row.Terms),
		Creator: decodeJSON[cluster.Actor](c, row.Creator), Progress: decodeJSON[rollout.Progress](c, row.Progress),
	}
	if hasUnknown(r.Terms.ProtoReflect()) {
		c.note(fmt.Errorf("%w, in %s", ErrNewerFormat, r.Name()))
	}
	return r
}

func decodeRollout(row db.RolloutRow, err error) (*rollout.Rollout, error) {
	if err != nil {
		return nil, ignoreNoRows(err)
	}
	var x codec
	r := x.rollout(row)
	return r, x.err
}

// Rollout returns the named rollout, or nil.
func (s Reader) Rollout(ctx context.Context, name string) (*rollout.Rollout, error) {
	return decodeRollout(s.q.Rollout(ctx, name))
}

// LockRollout is Rollout, and locks it and its targets until the transaction ends.
func (t *Tx) LockRollout(ctx context.Context, name string) (*rollout.Rollout, error) {
	row, err := t.q.LockRollout(ctx, name)
	return decodeRollout(db.RolloutRow(row), err)
}

// RolloutPreview returns a rollout's preview.
func (s Reader) RolloutPreview(ctx context.Context, r *rollout.Rollout) (*slipwayv1.RolloutPreview, error) {
	encoded, err := s.q.RolloutPreview(ctx, r.UID)
	x := codec{err}
	preview := decode[slipwayv1.RolloutPreview](&x, encoded)
	return preview, x.err
}

// InsertRollout stores a finished draft, and reports whether its name was free.
func (t *Tx) InsertRollout(ctx context.Context, d *rollout.Draft) (inserted bool, err error) {
	scopes, teams := map[string]bool{}, map[string]bool{}
	for _, c := range d.Candidates {
		name, err := spec.ParseName(c.Cluster)
		if err != nil {
			return false, err
		}
		scopes[scopeOf(name.Project, c.Team)], teams[c.Team] = true, true
	}
	var x codec
	asked := d.Terms.GetRollout()
	p := db.InsertRolloutParams{
		UID: d.UID, Name: d.Name(), Terms: x.encode(d.Terms), Preview: x.encode(storableMessage(d.Preview)), Creator: encodeJSON(&x, d.Creator),
		CreateTime: asked.GetCreateTime().AsTime(), Scopes: slices.Sorted(maps.Keys(scopes)), Rules: rollout.Rules(asked.GetApprovals()),
		Progress: encodeJSON(&x, d.Progress), State: d.State.String(),
	}
	if x.err != nil {
		return false, x.err
	}
	if n, err := t.q.InsertRollout(ctx, p); err != nil || n == 0 {
		return false, err
	}
	owner := db.EnsureEventOwnerParams{ClusterUID: d.UID}
	if len(teams) == 1 {
		owner.Team = d.Candidates[0].Team
	}
	if err := t.q.EnsureEventOwner(ctx, owner); err != nil {
		return false, err
	}
	if err := t.insertTargets(ctx, d); err != nil {
		return false, err
	}
	return true, t.SaveRollout(ctx, d.Rollout, time.Now())
}

// SaveRollout stores the progress and the events of a locked rollout. A worker looks at it at due, unless that is zero.
func (t *Tx) SaveRollout(ctx context.Context, r *rollout.Rollout, due time.Time) error {
	var x codec
	p := db.SaveRolloutParams{UID: r.UID, Progress: encodeJSON(&x, r.Progress), State: r.State.String()}
	if x.err != nil {
		return x.err
	}
	if r.Ended() {
		p.EndTime = &r.EndTime
	}
	if !due.IsZero() {
		p.DueIn = new(time.Until(due))
		t.rolloutIsDue = t.rolloutIsDue || *p.DueIn <= 0
	}
	for _, event := range r.Events {
		if err := t.AddEvents(ctx, cmp.Or(event.ClusterUID, r.UID), []cluster.Event{event.Event}); err != nil {
			return err
		}
	}
	return t.later.SaveRollout(ctx, p)
}

// RolloutIsDue receives a value after this process has made a rollout due, so that its worker need not wait for its next look.
func (s *Store) RolloutIsDue() <-chan struct{} { return s.rolloutIsDue }

// TakeDueRollout returns the name of a rollout that is due, or "", and keeps it from other
// callers until EndRolloutLease, or until the lease is up.
func (s *Store) TakeDueRollout(ctx context.Context, lease time.Duration) (string, error) {
	name, err := s.q.TakeDueRollout(ctx, lease)
	return name, ignoreNoRows(err)
}

// EndRolloutLease lets another caller take the named rollout.
func (s *Store) EndRolloutLease(ctx context.Context, name string) error {
	return s.q.EndRolloutLease(ctx, name)
}

// OpenRollouts returns the names of those that have not ended.
func (s *Store) OpenRollouts(ctx context.Context) ([]string, error) { return s.q.OpenRollouts(ctx) }

// RolloutReceipt returns the digest of a caller's request with the id to the named rollout, or nil.
func (s Reader) RolloutReceipt(ctx context.Context, name, actor, id string) ([]byte, error) {
	digest, err := s.q.RolloutRequest(ctx, db.RolloutRequestParams{Name: name, Actor: actor, RequestID: id})
	return digest, ignoreNoRows(err)
}

// InsertRolloutReceipt stores one.
func (t *Tx) InsertRolloutReceipt(ctx context.Context, r *rollout.Rollout, actor, id string, digest []byte) error {
	return t.q.InsertRolloutRequest(ctx, db.InsertRolloutRequestParams{RolloutUID: r.UID, Actor: actor, RequestID: id, Digest: digest})
}
