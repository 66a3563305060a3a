//go:build linux

package main

import (
	"context"
	"fmt"
	"time"
)

// mediumFleet is the largest that is held to the tighter targets, on PostgreSQL's default memory.
const mediumFleet = 10_000

// fleetTargets is what a fleet of some size is held to.
type fleetTargets struct {
	sweep, page, summary, judging time.Duration
	peakMiB                       int
}

func targets() fleetTargets {
	if *fleetSize > mediumFleet {
		return fleetTargets{sweep: time.Minute, page: 100 * time.Millisecond, summary: 500 * time.Millisecond, judging: 5 * time.Minute, peakMiB: 500}
	}
	return fleetTargets{sweep: 15 * time.Second, page: 50 * time.Millisecond, summary: 100 * time.Millisecond, judging: 30 * time.Second, peakMiB: 300}
}

// fleet measures a large fleet: its sweeps, its reads at rest, and then all of it at once.
func (r *rig) fleet(ctx context.Context) error {
	if err := r.grow(ctx, 0, *fleetSize/10); err != nil {
		return err
	}
	tenth, err := r.copyDatabase(ctx)
	if err != nil {
		return err
	}
	if err := r.grow(ctx, *fleetSize/10, *fleetSize); err != nil {
		return err
	}
	if err := r.compareSweeps(ctx, tenth); err != nil {
		return err
	}
	for _, measure := range []func(context.Context) error{r.moves, r.reads, r.questions, r.living} {
		if err := measure(ctx); err != nil {
			return err
		}
	}
	return nil
}

// grow makes the clusters from one number up to another, and leaves no server running.
func (r *rig) grow(ctx context.Context, from, to int) error {
	start, create := time.Now(), r.fill
	if to <= mediumFleet {
		if err := r.startServer(ctx, "--sweep-interval", "24h", unlimited); err != nil {
			return err
		}
		create = r.create
	}
	err := create(ctx, from, to)
	if r.stopServer(); err != nil {
		return err
	}
	fmt.Printf("      created and verified %d clusters in %v\n", to-from, time.Since(start).Round(time.Second))
	if _, err := r.db.Exec(ctx, "VACUUM ANALYZE"); err != nil { // or autovacuum would be timed
		return err
	}
	if isLastByAPI := to <= mediumFleet && (to == *fleetSize || *fleetSize > mediumFleet); !isLastByAPI { // fill would flatter it, as it writes each row once
		return nil
	}
	return r.storage(ctx, to)
}

// compareSweeps sweeps the fleet and a tenth of it by turns, so that both meet the same machine and the same simulator.
func (r *rig) compareSweeps(ctx context.Context, tenth *rig) error {
	const turns = 3
	for _, fleet := range []*rig{tenth, r} {
		if err := fleet.startServer(ctx, "--sweep-interval", "24h", unlimited); err != nil {
			return err
		}
		if err := fleet.sweep(ctx); err != nil { // takes in what GKE did just after the clusters were made
			return err
		}
	}
	defer tenth.stopServer()
	var (
		small, large cost
		written      int
	)
	for range turns {
		ofTenth, _, err := tenth.sweeps(ctx, 3)
		if err != nil {
			return err
		}
		ofAll, rows, err := r.sweeps(ctx, 1)
		if err != nil {
			return err
		}
		small.cpu, written = small.cpu+ofTenth.cpu/turns, written+rows
		large = cost{wall: large.wall + ofAll.wall/turns, cpu: large.cpu + ofAll.cpu/turns, calls: ofAll.calls}
	}
	work, most, growth := fmt.Sprint("sweep of ", *fleetSize), targets().sweep, float64(large.cpu)/float64(small.cpu)/10
	report(large.wall <= most, fmt.Sprintf("%s: at most %v", work, most), "%v, in %d calls", large.wall.Round(100*time.Millisecond), large.calls)
	report(written == 0, work+": no cluster row written", "%d", written)
	report(growth <= 1.2, work+": CPU a cluster at most 1.2 times a tenth's", "%.2f times: %v against %v",
		growth, large.cpu.Round(time.Millisecond), small.cpu.Round(time.Millisecond))
	return r.reportPeak(work)
}

// reportPeak reports the most memory that the running server has had.
func (r *rig) reportPeak(work string) error {
	peak, err := r.peakMiB()
	report(peak < targets().peakMiB, fmt.Sprintf("%s: server under %d MiB", work, targets().peakMiB), "%d MiB", peak)
	return err
}
