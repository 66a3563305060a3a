//go:build linux

package main

import (
	"context"
	"time"
)

// long has 100 operations of one project last twenty minutes. It skips the first eighteen
// by moving back the stored time of each write, from which a worker tells how old it is.
func (r *rig) long(ctx context.Context) error {
	const clusters, watched = 100, time.Minute
	if err := r.startServer(ctx, "--sweep-interval", "24h"); err != nil {
		return err
	}
	defer r.sim.HoldOperations()()
	if err := r.ask(ctx, 0, clusters); err != nil {
		return err
	}
	err := await(ctx, func() (all bool, err error) {
		err = r.db.QueryRow(ctx, "SELECT count(*) = $1 FROM operations WHERE work ->> 'phase' = 'Polling'", clusters).Scan(&all)
		return all, err
	})
	if err != nil {
		return err
	}
	r.stopServer()
	const age = `UPDATE operations SET work = jsonb_set(work, '{call,sent}', to_jsonb((work #>> '{call,sent}')::timestamptz - interval '18 minutes'))`
	if _, err := r.db.Exec(ctx, age); err != nil {
		return err
	}
	r.sim.ClearCalls()
	if err := r.startServer(ctx, "--sweep-interval", "24h"); err != nil {
		return err
	}
	time.Sleep(watched)
	calls := len(r.sim.Calls())

	for _, op := range r.sim.Operations() {
		time.Sleep(watched / clusters * 9 / 10) // out of step with any poll
		if err := r.sim.FinishOperation(op.Name); err != nil {
			return err
		}
	}
	if err := r.awaitOperations(ctx); err != nil {
		return err
	}
	lags, err := r.lags(ctx)
	if err != nil {
		return err
	}
	report(percentile(lags, 95) <= 2*time.Second, "end of a twenty-minute operation: p95 at most 2 s", "%v", percentile(lags, 95))
	report(calls <= 600, "100 of them in a project: at most 600 calls a minute", "%d", calls)
	return nil
}
