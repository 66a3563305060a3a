//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	clients = 8
	// Both sides insert as many rows, into an empty database.
	createsPerClient = 600
	unlimited        = "--requests-per-minute=0"
)

// accept compares how fast creates are accepted with how fast PostgreSQL runs
// their statements for pgbench. No worker runs meanwhile.
func (r *rig) accept(ctx context.Context) error {
	if err := r.startServer(ctx, "--roles", "api", unlimited); err != nil {
		return err
	}
	script, err := r.recordCreate(ctx)
	if err != nil {
		return err
	}
	empty := func() error {
		_, err := r.db.Exec(ctx, "TRUNCATE clusters, operations, river_job CASCADE")
		return err
	}
	if err := empty(); err != nil {
		return err
	}
	baseline, err := r.pgbench(ctx, script)
	if err != nil {
		return err
	}
	if err := empty(); err != nil {
		return err
	}

	var (
		callers errgroup.Group
		next    atomic.Int32
	)
	start := time.Now()
	for range clients {
		callers.Go(func() (err error) {
			for i := 0; i < createsPerClient && err == nil; i++ {
				_, err = r.api.CreateCluster(ctx, createRequest(int(next.Add(1))))
			}
			return err
		})
	}
	if err := callers.Wait(); err != nil {
		return err
	}
	rate := clients * createsPerClient / time.Since(start).Seconds()
	report(rate >= 0.6*baseline, "accepted creates: 60% of pgbench's rate", "%.0f%%: %.0f against %.0f a second", 100*rate/baseline, rate, baseline)
	return nil
}

var pgbenchRate = regexp.MustCompile(`tps = ([\d.]+)`)

func (r *rig) pgbench(ctx context.Context, script string) (perSecond float64, err error) {
	file, err := os.CreateTemp("", "slipway-bench-*.sql")
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if _, err := file.WriteString(script); err != nil {
		return 0, err
	}
	out, err := exec.CommandContext(ctx, "pgbench", "--no-vacuum", "--protocol=prepared", "--jobs=2", "--file", file.Name(),
		"--client", strconv.Itoa(clients), "--transactions", strconv.Itoa(createsPerClient), r.databaseURL).CombinedOutput()
	match := pgbenchRate.FindSubmatch(out)
	if err != nil || match == nil {
		return 0, fmt.Errorf("pgbench: %w: %s", err, out)
	}
	var rows int
	if err := r.db.QueryRow(ctx, "SELECT least((SELECT count(*) FROM clusters), (SELECT count(*) FROM river_job))").Scan(&rows); err != nil || rows != clients*createsPerClient {
		return 0, fmt.Errorf("pgbench made %d clusters with jobs, not %d: %w", rows, clients*createsPerClient, err)
	}
	return strconv.ParseFloat(string(match[1]), 64)
}
