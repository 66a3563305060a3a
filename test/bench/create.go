//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// createAndCheck creates 100 clusters and checks them for drift, and has Terraform do the same.
func (r *rig) createAndCheck(ctx context.Context) error {
	if err := r.startServer(ctx, "--sweep-interval", "24h"); err != nil {
		return err
	}
	start, cpu := time.Now(), r.cpu()
	if err := r.create(ctx, 0, 100); err != nil {
		return err
	}
	create := cost{time.Since(start), r.cpu() - cpu, len(r.sim.Calls()), len(r.sim.Operations())}
	lags, err := r.lags(ctx)
	if err != nil {
		return err
	}
	if err := r.sweep(ctx); err != nil { // takes in what GKE did just after the clusters were made
		return err
	}
	check, _, err := r.sweeps(ctx, 10)
	if err != nil {
		return err
	}
	r.stopServer()

	report(create.operations == 100, "create 100: 100 GKE operations", "%d, in %d calls", create.operations, create.calls)
	report(percentile(lags, 95) <= 2*time.Second, "GKE done to ours done: p95 at most 2 s", "%v", percentile(lags, 95))
	report(check.calls == 2, "drift check of 100: 2 API calls", "%d", check.calls)
	peerCreate, peerCheck, err := r.terraform(ctx)
	if err != nil {
		fmt.Printf("Terraform was not measured: %v\nSlipway alone: create %v, %v CPU; check %v CPU\n", err, create.wall, create.cpu, check.cpu)
		return nil
	}
	compare := func(work, measure string, times float64, ours, theirs time.Duration) {
		ratio := float64(theirs) / float64(ours)
		report(ratio >= times, fmt.Sprintf("%s: %.0f times %s than Terraform", work, times, measure),
			"%.1f times: %v against %v", ratio, ours.Round(time.Millisecond), theirs.Round(100*time.Millisecond))
	}
	compare("create 100", "sooner", 5, create.wall, peerCreate.wall)
	compare("create 100", "less CPU", 50, create.cpu, peerCreate.cpu)
	compare("drift check of 100", "less CPU", 200, check.cpu, peerCheck.cpu)
	fmt.Printf("      Terraform: %d operations in %d calls to create, %d calls to check\n", peerCreate.operations, peerCreate.calls, peerCheck.calls)
	return nil
}

// lags returns how long after GKE's operation each of ours ended.
func (r *rig) lags(ctx context.Context) (lags []time.Duration, err error) {
	ended := map[string]time.Time{}
	for _, op := range r.sim.Operations() {
		ended[op.Cluster] = op.End
	}
	ours, err := r.operations(ctx, "")
	for _, op := range ours {
		metadata := &slipwayv1.OperationMetadata{}
		if err := op.GetMetadata().UnmarshalTo(metadata); err != nil {
			return nil, err
		}
		lags = append(lags, metadata.GetEndTime().AsTime().Sub(ended[metadata.GetTarget()]))
	}
	return lags, err
}

// sweep has every project swept now, and returns when all that this woke is done.
func (r *rig) sweep(ctx context.Context) error {
	start := time.Now()
	if _, err := r.db.Exec(ctx, "UPDATE projects SET sweep_due_time = now()"); err != nil {
		return err
	}
	return await(ctx, func() (done bool, err error) {
		err = r.db.QueryRow(ctx, `SELECT bool_and(coalesce(sweep_time > $1, false))
			AND NOT EXISTS (SELECT FROM river_job WHERE state IN ('available', 'running') AND kind = 'cluster') FROM projects`, start).Scan(&done)
		return done, err
	})
}

// sweeps has every project swept n times, and returns the mean cost of doing so
// once and the number of cluster rows that were written.
func (r *rig) sweeps(ctx context.Context, n int) (mean cost, rowsWritten int, err error) {
	if _, err := r.db.Exec(ctx, "DROP TABLE IF EXISTS before; CREATE TEMP TABLE before AS SELECT uid, xmin::text AS version FROM clusters"); err != nil {
		return mean, 0, err
	}
	r.sim.ClearCalls()
	start, cpu := time.Now(), r.cpu()
	for range n {
		if err := r.sweep(ctx); err != nil {
			return mean, 0, err
		}
	}
	mean = cost{wall: time.Since(start) / time.Duration(n), cpu: (r.cpu() - cpu) / time.Duration(n), calls: (len(r.sim.Calls()) + n - 1) / n}
	err = r.db.QueryRow(ctx, "SELECT count(*) FROM clusters c JOIN before b USING (uid) WHERE c.xmin::text <> b.version").Scan(&rowsWritten)
	return mean, rowsWritten, err
}
