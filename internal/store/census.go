package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// A Census is the state of the whole fleet, in numbers.
type Census struct {
	// Clusters counts the records in each state, even if there are none.
	Clusters                map[string]int
	Drifted, OpenOperations int
	// OpenOperationAge and SweepAge are the worst there is, or zero.
	OpenOperationAge, SweepAge time.Duration
	// QueueAges is, for each queue, the longest that a due job has waited.
	QueueAges map[string]time.Duration
}

// sqlc does not know River's tables, so these statements are here.
const (
	countClusters  = `SELECT state, count(*), count(*) FILTER (WHERE drifted) FROM clusters GROUP BY state`
	openOperations = `SELECT count(*), greatest(now() - min(create_time), '0') FROM operations WHERE end_time IS NULL`
	// A project is not swept while it has no clusters, so its age counts from its oldest at most.
	oldestSweep = `
		SELECT greatest(now() - min(greatest(p.sweep_time, c.since)), '0')
		FROM projects p JOIN (SELECT project, min(create_time) AS since FROM clusters GROUP BY project) c ON c.project = p.id`
	dueJobs = `
		SELECT queue, now() - min(scheduled_at) FROM river_job
		WHERE state IN ('available', 'scheduled', 'retryable') AND scheduled_at <= now() GROUP BY queue`
)

// Census counts, in one round trip.
func (s *Store) Census(ctx context.Context) (*Census, error) {
	c := &Census{Clusters: map[string]int{}, QueueAges: map[string]time.Duration{ClusterQueue: 0, ProjectQueue: 0}}
	for state, number := range slipwayv1.Cluster_State_value {
		if number != 0 {
			c.Clusters[state] = 0
		}
	}
	var (
		batch        pgx.Batch
		key          string
		all, drifted int
		age          time.Duration
	)
	eachRow := func(sql string, columns []any, note func()) {
		batch.Queue(sql).Query(func(rows pgx.Rows) error {
			_, err := pgx.ForEachRow(rows, columns, func() error { note(); return nil })
			return err
		})
	}
	eachRow(countClusters, []any{&key, &all, &drifted}, func() { c.Clusters[key], c.Drifted = all, c.Drifted+drifted })
	eachRow(openOperations, []any{&all, &age}, func() { c.OpenOperations, c.OpenOperationAge = all, age })
	eachRow(oldestSweep, []any{&age}, func() { c.SweepAge = age })
	eachRow(dueJobs, []any{&key, &age}, func() { c.QueueAges[key] = age })
	if err := s.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, err
	}
	return c, nil
}
