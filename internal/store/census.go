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

// A Census is the state of the whole fleet, in numbers.
type Census struct {
	// Fleet has every state, dataplane, condition and policy, even those with no cluster.
	Fleet    *slipwayv1.FleetSummary
	Webhooks []Backlog
	Drifted  int
	// Rollouts counts those that have not ended, and Targets theirs, by state.
	Rollouts, Targets map[string]int32
	// OpenOperations leaves out HeldOperations.
	OpenOperations, HeldOperations int
	// OpenOperationAge and SweepAge are the worst there is, or zero.
	OpenOperationAge, SweepAge time.Duration
	// QueueAges is, for each queue, the longest that a due job has waited.
	QueueAges map[string]time.Duration
}

// sqlc does not know River's tables, so these statements are here.
const (
	countDrifted   = `SELECT count(*) FROM clusters WHERE drifted`
	countHeld      = `SELECT count(*) FROM holds`
	openOperations = `
		SELECT count(*), greatest(now() - min(coalesce(release_time, create_time)), '0')
		FROM operations WHERE end_time IS NULL AND id NOT IN (SELECT operation_id FROM holds)`
	// A project is not swept while it has no clusters, so its age counts from its oldest at most.
	oldestSweep = `
		SELECT greatest(now() - min(greatest(p.sweep_time, c.since)), '0')
		FROM projects p JOIN (SELECT project, min(create_time) AS since FROM clusters GROUP BY project) c ON c.project = p.id`
	dueJobs = `
		SELECT queue, now() - min(scheduled_at) FROM river_job
		WHERE state IN ('available', 'scheduled', 'retryable') AND scheduled_at <= now() GROUP BY queue`
)

// Census counts the fleet under the rules, and the backlogs of the named webhooks.
func (s *Store) Census(ctx context.Context, rules Rules, webhooks []string) (_ *Census, err error) {
	c := &Census{QueueAges: map[string]time.Duration{ClusterQueue: 0, ProjectQueue: 0}}
	if c.Fleet, err = s.Summarize(ctx, Reach{Everything: true}, rules, ""); err != nil {
		return nil, err
	}
	addZeros(c.Fleet, rules)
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
	eachRow(countDrifted, []any{&c.Drifted}, func() {})
	eachRow(countHeld, []any{&c.HeldOperations}, func() {})
	eachRow(openOperations, []any{&all, &age}, func() { c.OpenOperations, c.OpenOperationAge = all, age })
	eachRow(oldestSweep, []any{&age}, func() { c.SweepAge = age })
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
