package store

import (
	"context"
	"slices"
	"time"
)

// Due says which kinds of work may be due.
type Due struct {
	Clusters, Sweeps, Holds, Rollouts bool
	// JobsIn is how soon each of the next few clusters' jobs is ready, if that is within a second or so.
	JobsIn []time.Duration
	// policyDigests is the lowest and the highest of those that clusters were judged by.
	policyDigests []string
}

// sqlc does not know River's tables, so this statement is here. min and max always
// use the index, however wrong the statistics are.
const selectDue = `
	SELECT coalesce((SELECT min(due_time) FROM clusters) <= now(), false),
		EXISTS (SELECT FROM projects WHERE sweep_due_time <= now() OR sweep_due_time > clock_timestamp() + 2 * $1::interval),
		coalesce((SELECT min(due_time) FROM holds) <= now(), false),
		coalesce((SELECT min(due_time) FROM rollouts) <= now(), false),
		ARRAY(
			SELECT greatest(scheduled_at - now(), '0') FROM river_job
			WHERE state = 'available' AND queue = $2 AND priority = 1 AND scheduled_at < now() + '1.2 s' ORDER BY scheduled_at LIMIT 50
		),
		(SELECT array_remove(ARRAY[min(policy_digest), max(policy_digest)], NULL) FROM clusters)`

// Due is one cheap query, however large the fleet.
func (s *Store) Due(ctx context.Context, sweepInterval time.Duration) (d Due, err error) {
	err = s.pool.QueryRow(ctx, selectDue, sweepInterval, ClusterQueue).Scan(&d.Clusters, &d.Sweeps, &d.Holds, &d.Rollouts, &d.JobsIn, &d.policyDigests)
	return d, err
}

// Unjudged reports whether any cluster's verdict is by other policies than these.
func (d Due) Unjudged(policyDigest string) bool {
	return slices.ContainsFunc(d.policyDigests, func(digest string) bool { return digest != policyDigest })
}
