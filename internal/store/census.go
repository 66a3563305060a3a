package store

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/rollout"
)

// A FleetCensus is the numbers that take a scan of every cluster.
type FleetCensus struct {
	// Summary has every state, dataplane, condition and policy, even those with no cluster.
	Summary *slipwayv1.FleetSummary
	Drifted int
	// SweepAge is the longest that a project has gone without a complete sweep, or zero.
	SweepAge time.Duration
}

// A WorkCensus is what is under way or waits, in numbers. It costs as much as there is of that.
type WorkCensus struct {
	Webhooks []Backlog
	// Rollouts counts those that have not ended, and Targets theirs, by state.
	Rollouts, Targets map[string]int32
	// OpenOperations leaves out HeldOperations.
	OpenOperations, HeldOperations int
	// OpenOperationAge is that of the oldest, or zero.
	OpenOperationAge time.Duration
	// QueueAges is, for each queue, the longest that a due job has waited.
	QueueAges map[string]time.Duration
}

// sqlc does not know River's tables, so these statements are here.
const (
	countHeld      = `SELECT count(*) FROM holds`
	openOperations = `
		SELECT count(*), greatest(now() - min(coalesce(release_time, create_time)), '0')
		FROM operations WHERE end_time IS NULL AND id NOT IN (SELECT operation_id FROM holds)`
	dueJobs = `
		SELECT queue, now() - min(scheduled_at) FROM river_job
		WHERE state IN ('available', 'scheduled', 'retryable') AND scheduled_at <= now() GROUP BY queue`
)

// CountFleet counts the clusters under the rules.
func (s *Store) CountFleet(ctx context.Context, rules Rules) (*FleetCensus, error) {
	summary, err := s.Summarize(ctx, Reach{Everything: true}, rules, "")
	if err != nil {
		return nil, err
	}
	addZeros(summary, rules)
	row, err := s.q.DriftAndSweepAge(ctx)
	if err != nil {
		return nil, err
	}
	return &FleetCensus{Summary: summary, Drifted: int(row.Drifted), SweepAge: row.SweepAge}, nil
}

// CountWork counts the operations, rollouts and jobs, and the backlogs of the named webhooks.
func (s *Store) CountWork(ctx context.Context, webhooks []string) (_ *WorkCensus, err error) {
	c := &WorkCensus{QueueAges: map[string]time.Duration{ClusterQueue: 0, ProjectQueue: 0}}
	if c.Webhooks, err = s.q.WebhookBacklogs(ctx, webhooks); err != nil {
		return nil, err
	}
	if c.Rollouts, c.Targets, err = s.countRollouts(ctx); err != nil {
		return nil, err
	}
	var (
		batch pgx.Batch
		key   string
		all   int
		age   time.Duration
	)
	eachRow := func(sql string, columns []any, note func()) {
		batch.Queue(sql).Query(func(rows pgx.Rows) error {
			_, err := pgx.ForEachRow(rows, columns, func() error { note(); return nil })
			return err
		})
	}
	eachRow(countHeld, []any{&c.HeldOperations}, func() {})
	eachRow(openOperations, []any{&all, &age}, func() { c.OpenOperations, c.OpenOperationAge = all, age })
	eachRow(dueJobs, []any{&key, &age}, func() { c.QueueAges[key] = age })
	if err := s.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, err
	}
	return c, nil
}

// countRollouts has every state, even one that nothing is in.
func (s *Store) countRollouts(ctx context.Context) (rollouts, targets map[string]int32, err error) {
	rollouts, targets = map[string]int32{}, map[string]int32{}
	for _, state := range []slipwayv1.Rollout_State{slipwayv1.Rollout_RUNNING, slipwayv1.Rollout_WAITING, slipwayv1.Rollout_PAUSED, slipwayv1.Rollout_HALTED} {
		rollouts[state.String()] = 0
	}
	rows, err := s.q.ProgressOfOpenRollouts(ctx)
	x := codec{err}
	var all rollout.Counts
	for _, row := range rows {
		progress := decodeJSON[rollout.Progress](&x, row)
		rollouts[progress.State.String()]++
		all = all.Plus(progress.Counts())
	}
	for state := rollout.Pending; state <= rollout.Skipped; state++ {
		targets[state.String()] = all[state]
	}
	return rollouts, targets, x.err
}

// addZeros lets a gauge fall to 0, where it would otherwise vanish.
func addZeros(fleet *slipwayv1.FleetSummary, rules Rules) {
	add := func(counts map[string]int32, keys iter.Seq[string]) {
		for key := range keys {
			if !strings.HasSuffix(key, "_UNSPECIFIED") {
				counts[key] += 0
			}
		}
	}
	add(fleet.GetStates(), maps.Keys(slipwayv1.Cluster_State_value))
	add(fleet.GetDataplanes(), maps.Keys(slipwayv1.Networking_Dataplane_value))
	add(fleet.GetConditions(), maps.Keys(cluster.StoredConditions))
	add(fleet.GetConditions(), maps.Keys(derivedConditions))
	add(fleet.GetViolations(), slices.Values(rules.Policies))
}
