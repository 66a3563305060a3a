//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"
)

// moves has the autoscaler move in a tenth of the clusters, and measures the sweep that finds it.
func (r *rig) moves(ctx context.Context) error {
	moves := *fleetSize / 10
	for _, i := range rand.Perm(*fleetSize)[:moves] {
		if err := r.sim.SetPoolSize(clusterName(i), "general", 3); err != nil {
			return err
		}
	}
	totals := func() (saves, events, wal int64, err error) {
		err = r.db.QueryRow(ctx, `SELECT (SELECT sum(saves + pass + wake) FROM clusters), (SELECT count(*) FROM events),
			pg_current_wal_insert_lsn() - '0/0'`).Scan(&saves, &events, &wal)
		return saves, events, wal, err
	}
	writesBefore, eventsBefore, walBefore, err := totals()
	if err != nil {
		return err
	}
	r.sim.ClearCalls()
	cpu := r.cpu()
	if err := r.sweep(ctx); err != nil {
		return err
	}
	cpu = r.cpu() - cpu
	writes, events, wal, err := totals()
	if err != nil {
		return err
	}
	reads := 0
	for _, call := range r.sim.Calls() {
		if call.Method == "GetCluster" || call.Method == "GetInstanceGroupManager" {
			reads++
		}
	}
	writes, events, work := writes-writesBefore, events-eventsBefore, fmt.Sprint(moves, " autoscaler moves")
	report(reads == 0 && events == 0, work+": no read, no event", "%d and %d", reads, events)
	report(writes == int64(moves), work+": one write each", "%d, with %.1f kB of WAL each; the sweep took %v of CPU", writes, float64(wal-walBefore)/1e3/float64(moves), cpu)
	return nil
}

// living times reads beside all that a server does anyway: it sweeps each project once a minute, the
// autoscaler moves in a tenth of the fleet in that time, and Prometheus scrapes. Last it fetches the catalog.
func (r *rig) living(ctx context.Context) error {
	if err := r.startServer(ctx, unlimited); err != nil {
		return err
	}
	if _, err := r.db.Exec(ctx, "UPDATE projects SET sweep_due_time = now() + random() * interval '1 minute'"); err != nil {
		return err
	}
	move := func() error { return r.sim.SetPoolSize(anyCluster(), "general", 1+rand.Int32N(4)) }
	for range *fleetSize / 10 { // as in the minute before
		if err := move(); err != nil {
			return err
		}
	}
	running, stop := context.WithCancel(ctx)
	var background errgroup.Group
	background.Go(func() error { return every(running, 10*time.Minute/time.Duration(*fleetSize), move) })
	background.Go(func() error {
		return every(running, 15*time.Second, func() error { return r.get(ctx, "/metrics") })
	})
	err := timeReads(ctx, []read{
		{"living: get", getTarget, r.getCluster},
		{"living: filtered page of 100", targets().page, r.getPage},
		{"living: summary", targets().summary, r.getSummary},
	}, 50*time.Millisecond)
	if start := time.Now(); err == nil {
		err = r.get(ctx, "/v1/catalog-info.yaml")
		fmt.Printf("      the whole catalog took %v\n", time.Since(start).Round(100*time.Millisecond))
	}
	stop()
	return errors.Join(err, background.Wait(), r.reportPeak("living, with the catalog"))
}

// every does something now, and then at each interval until ctx ends.
func every(ctx context.Context, interval time.Duration, do func() error) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		if err := do(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}

// storage measures the tables with their indexes, as the creates and a plain VACUUM have left them.
func (r *rig) storage(ctx context.Context, clusters int) error {
	var (
		total   float64
		largest string
	)
	err := r.db.QueryRow(ctx, `
		SELECT sum(kb), string_agg(relname || ' ' || round(kb, 1), ', ' ORDER BY kb DESC) FILTER (WHERE kb >= 0.1)
		FROM (SELECT relname, pg_total_relation_size(relid) / 1e3 / $1::integer AS kb FROM pg_stat_user_tables WHERE schemaname = 'public') t`, clusters).Scan(&total, &largest)
	report(total <= 15, "stored for a new cluster: at most 15 kB", "%.1f kB: %s", total, largest)
	return err
}
