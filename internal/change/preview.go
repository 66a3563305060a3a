package change

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/rollout"
	"github.com/slipway/slipway/internal/store"
)

// previewBatch is how many records a preview loads at a time.
const previewBatch = 100

// selectCandidates returns the clusters that a rollout's filter selects, each with the waves that it matches.
func (d *Door) selectCandidates(ctx context.Context, asked *slipwayv1.Rollout, from store.Selection) ([]*rollout.Candidate, error) {
	from.Filter = asked.GetFilter()
	n, err := d.store.CountSelected(ctx, from)
	if err != nil {
		return nil, err
	}
	if err := rollout.CheckSelection(n); err != nil {
		return nil, err
	}
	selected, err := d.store.Select(ctx, from)
	if err != nil {
		return nil, err
	}
	candidates := make([]*rollout.Candidate, len(selected))
	for i, c := range selected {
		candidates[i] = &rollout.Candidate{Target: &rollout.Target{ClusterUID: c.UID, Cluster: c.Name, Memory: rollout.Memory{Class: c.Class}}}
		from.Among = append(from.Among, c.UID)
	}
	for _, wave := range asked.GetWaves() {
		matches, err := d.matching(ctx, wave, from)
		if err != nil {
			return nil, err
		}
		for _, c := range candidates {
			c.Matches = append(c.Matches, wave.GetFilter() == "" || matches[c.ClusterUID])
		}
	}
	return candidates, rollout.CheckSelection(len(candidates))
}

// matching returns the ids of the clusters that match a wave's filter, if it has one.
func (d *Door) matching(ctx context.Context, wave *slipwayv1.Wave, from store.Selection) (map[string]bool, error) {
	if from.Filter = wave.GetFilter(); from.Filter == "" {
		return nil, nil
	}
	selected, err := d.store.Select(ctx, from)
	if refusal, refused := errors.AsType[*fault.Error](err); refused {
		refusal.Violations[0].Field = rollout.WavePath(wave).Child("filter")
	}
	matches := make(map[string]bool, len(selected))
	for _, c := range selected {
		matches[c.UID] = true
	}
	return matches, err
}

// finish examines a draft's candidates, and finishes it. Unless the call only validates, a refused candidate is an error.
func (d *Door) finish(ctx context.Context, draft *rollout.Draft, call RolloutCall) error {
	f := &forecaster{Door: d, actor: call.Actor, config: call.Config}
	var planBytes atomic.Int64
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), max(d.store.MaxConnections()/4, 1)))
	for batch := range slices.Chunk(draft.Candidates, previewBatch) {
		group.Go(func() error { return f.examine(groupCtx, draft, batch, &planBytes) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	spareNodes := map[string]int{}
	for _, team := range call.Config.Teams {
		if quota := team.GetQuota(); quota != nil && quota.Nodes != nil && draft.Grows(team.GetName()) {
			usage, err := f.usageOf(ctx, team.GetName())
			if err != nil {
				return err
			}
			spareNodes[team.GetName()] = int(quota.GetNodes()) - int(usage.Nodes)
		}
	}
	if err := draft.Finish(spareNodes); err != nil || call.ValidateOnly {
		return err
	}
	return draft.Refusal()
}

func (f *forecaster) examine(ctx context.Context, draft *rollout.Draft, batch []*rollout.Candidate, planBytes *atomic.Int64) (err error) {
	defer recoverTo(&err)
	uids := make([]string, len(batch))
	for i, c := range batch {
		uids[i] = c.ClusterUID
	}
	records, err := f.store.Records(ctx, uids)
	if err != nil {
		return err
	}
	busyIn, err := f.store.BusyIn(ctx, uids)
	if err != nil {
		return err
	}
	for _, c := range batch {
		c.BusyIn = busyIn[c.ClusterUID]
		size, err := draft.Examine(c, records[c.ClusterUID], f.decider(ctx, records[c.ClusterUID]), time.Now())
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if planBytes.Add(int64(size)) > rollout.MaxPlanBytes {
			return rollout.ErrPlansTooLarge
		}
	}
	return nil
}
