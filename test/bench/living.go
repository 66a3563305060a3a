//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
)

// living has the autoscaler move in a tenth of the clusters, and measures the sweep that finds it.
func (r *rig) living(ctx context.Context) error {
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
