//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

const (
	// The first wave has this share of the fleet, and this many slots. The rest waits for its maintenance windows.
	firstWavePercent, slots = 5, 10
	quietTime               = 15 * time.Second
)

// rollout measures a rollout over the large fleet: its preview, its first wave, and its wait for the rest.
func (r *rig) rollout(ctx context.Context) error {
	r.window = time.Now().UTC().Add(12 * time.Hour).Format("15:04")
	if err := r.startServer(ctx, "--sweep-interval", "24h", unlimited); err != nil {
		return err
	}
	if err := r.create(ctx, 0, *fleetSize); err != nil {
		return err
	}
	if _, _, err := r.sweeps(ctx, 1); err != nil { // takes in what GKE did just after the clusters were made
		return err
	}
	if _, err := r.db.Exec(ctx, "VACUUM ANALYZE"); err != nil {
		return err
	}
	api := slipwayv1.NewRolloutServiceClient(r.conn)
	create := func(what string, validateOnly bool, spec *slipwayv1.ClusterSpec) (*slipwayv1.Rollout, error) {
		start := time.Now()
		created, err := api.CreateRollout(ctx, &slipwayv1.CreateRolloutRequest{ValidateOnly: validateOnly, Rollout: &slipwayv1.Rollout{
			Change: &slipwayv1.RolloutChange{Spec: spec}, MaxImpact: slipwayv1.Plan_RECREATE_NODES,
			Waves: []*slipwayv1.Wave{{Percent: new(int32(firstWavePercent)), MaxParallel: slots}, {InWindow: true}},
		}})
		if err != nil {
			return nil, err
		}
		took, preview := time.Since(start), created.GetPreview()
		if pending := created.GetCounts().GetPending(); int(pending) != *fleetSize || len(preview.GetRefusals()) > 0 {
			return nil, fmt.Errorf("%s: %d clusters would be changed, and these refused: %.300s", what, pending, fmt.Sprint(preview.GetRefusals()))
		}
		report(took <= 10*time.Second, what+": at most 10 s", "%v, in %d groups", took.Round(100*time.Millisecond), len(preview.GetGroups()))
		return created, nil
	}
	machines := &slipwayv1.ClusterSpec{NodePools: []*slipwayv1.NodePool{{Name: "general", MachineType: "n2-standard-8"}}}
	if _, err := create("preview of an upgrade", true, &slipwayv1.ClusterSpec{MinVersion: "1.35.6-gke.1250000", MinNodeVersion: "1.35.6-gke.1250000"}); err != nil {
		return err
	}
	created, err := create("preview and store a machine type", false, machines)
	if err != nil {
		return err
	}
	awaitRollout := func(done func(*slipwayv1.Rollout) bool) error {
		return await(ctx, func() (bool, error) {
			now, err := api.GetRollout(ctx, &slipwayv1.GetRolloutRequest{Name: created.GetName(), View: slipwayv1.GetRolloutRequest_BASIC})
			if now.GetState() == slipwayv1.Rollout_HALTED {
				return false, fmt.Errorf("the rollout has halted: %s", now.GetMessage())
			}
			return done(now), err
		})
	}
	if err := awaitRollout(func(now *slipwayv1.Rollout) bool { return now.GetCurrentWave() == "wave-2" }); err != nil {
		return err
	}
	r.sim.ClearCalls()
	start := time.Now()
	if err := awaitRollout(func(now *slipwayv1.Rollout) bool { return now.GetState() == slipwayv1.Rollout_WAITING }); err != nil {
		return err
	}
	fmt.Printf("      found in %v that the other clusters must wait for their windows\n", time.Since(start).Round(time.Second))
	cpu := r.cpu()
	time.Sleep(quietTime)
	report(len(r.sim.Calls()) == 0, "a waiting rollout: no call to GKE", "%d calls; %v of CPU in %v", len(r.sim.Calls()), (r.cpu() - cpu).Round(time.Millisecond), quietTime)
	return r.reportSlots(ctx)
}

// reportSlots pairs the end of each operation with the start of the one that took its slot.
func (r *rig) reportSlots(ctx context.Context) error {
	rows, err := r.db.Query(ctx, `WITH ops AS (
			SELECT create_time, end_time, row_number() OVER (ORDER BY create_time) AS started, row_number() OVER (ORDER BY end_time) AS ended
			FROM operations WHERE rollout <> ''
		) SELECT next.create_time - last.end_time FROM ops last JOIN ops next ON next.started = last.ended + $1`, slots)
	if err != nil {
		return err
	}
	delays, err := pgx.CollectRows(rows, pgx.RowTo[time.Duration])
	if err != nil {
		return err
	}
	report(percentile(delays, 95) <= 2*time.Second, "a free slot is filled: p95 at most 2 s", "%v; median %v, of %d", percentile(delays, 95), percentile(delays, 50), len(delays))
	return nil
}
