//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"runtime"
	"runtime/debug"
	"time"

	"golang.org/x/sync/errgroup"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

const everywhere = "projects/-/locations/-"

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

// fleet measures sweeps at two sizes, and reads at the larger.
func (r *rig) fleet(ctx context.Context) error {
	var (
		sweeps        [2]cost
		written, have int
	)
	for i, size := range []int{*fleetSize / 10, *fleetSize} {
		start := time.Now()
		if err := r.startServer(ctx, "--sweep-interval", "24h", unlimited); err != nil {
			return err
		}
		create := r.create
		if size > mediumFleet {
			r.stopServer()
			create = r.fill
		}
		if err := create(ctx, have, size); err != nil {
			return err
		}
		fmt.Printf("      created and verified %d clusters in %v\n", size-have, time.Since(start).Round(time.Second))
		have = size
		if _, err := r.db.Exec(ctx, "VACUUM ANALYZE"); err != nil { // or autovacuum would be timed
			return err
		}
		if size == min(*fleetSize, mediumFleet) { // fill would flatter it, as it writes each row once
			if err := r.storage(ctx, size); err != nil {
				return err
			}
		}
		// A new process, so that its peak memory is the sweeps'.
		err := r.startServer(ctx, "--sweep-interval", "24h", unlimited)
		if err == nil {
			sweeps[i], written, err = r.sweeps(ctx, 3)
		}
		if err != nil {
			return err
		}
	}
	peak, err := r.peakMiB()
	if err != nil {
		return err
	}
	small, large, work := sweeps[0], sweeps[1], fmt.Sprint("sweep of ", *fleetSize)
	most := targets()
	report(large.wall <= most.sweep, fmt.Sprintf("%s: at most %v", work, most.sweep), "%v, in %d calls", large.wall.Round(100*time.Millisecond), large.calls)
	report(written == 0, work+": no cluster row written", "%d", written)
	report(peak < most.peakMiB, fmt.Sprintf("%s: server under %d MiB", work, most.peakMiB), "%d MiB", peak)
	growth := float64(large.cpu) / float64(small.cpu) / 10
	report(growth <= 1.2, work+": CPU a cluster at most 1.2 times a tenth's", "%.2f times: %v against %v",
		growth, large.cpu.Round(time.Millisecond), small.cpu.Round(time.Millisecond))
	if err := r.living(ctx); err != nil {
		return err
	}
	if err := r.reads(ctx); err != nil {
		return err
	}
	return r.questions(ctx)
}

func (r *rig) reads(ctx context.Context) error {
	name := func() string { return clusterName(rand.IntN(*fleetSize)) }
	filter := func() string {
		return fmt.Sprintf(`team = "team-%d" AND labels.env = "prod" AND state = ACTIVE`, rand.IntN(10))
	}
	return timeReads([]read{
		{"get over gRPC", 10 * time.Millisecond, func() error {
			_, err := r.api.GetCluster(ctx, &slipwayv1.GetClusterRequest{Name: name()})
			return err
		}},
		{"get over REST", 10 * time.Millisecond, func() error { return r.get(ctx, "/v1/"+name()) }},
		{"filtered page of 100 over gRPC", targets().page, func() error {
			page, err := r.api.ListClusters(ctx, &slipwayv1.ListClustersRequest{Parent: everywhere, Filter: filter()})
			if err == nil && len(page.GetClusters()) < min(100, *fleetSize/40) {
				return fmt.Errorf("a page of only %d", len(page.GetClusters()))
			}
			return err
		}},
		{"filtered page of 100 over REST", targets().page, func() error {
			return r.get(ctx, "/v1/"+everywhere+"/clusters?filter="+url.QueryEscape(filter()))
		}},
	}, 10*time.Millisecond)
}

type read struct {
	name   string
	target time.Duration
	do     func() error
}

// timeReads makes each kind of request with the gap between them. In a large fleet the gap is the read's target, or two cores could not keep up.
func timeReads(reads []read, gap time.Duration) error {
	for _, read := range reads {
		if *fleetSize > mediumFleet {
			gap = read.target
		}
		latencies, err := paced(read.do, gap)
		if err != nil {
			return fmt.Errorf("%s: %w", read.name, err)
		}
		report(percentile(latencies, 99) <= read.target, fmt.Sprintf("%s: p99 at most %v", read.name, read.target),
			"%v; median %v", percentile(latencies, 99), percentile(latencies, 50))
	}
	return nil
}

// paced makes requests for ten seconds, and at least 100, after a second to warm up. It
// times each from when it was due, so that a stall counts against all it delays.
func paced(request func() error, gap time.Duration) ([]time.Duration, error) {
	warmUp, measured := int(time.Second/gap), max(int(10*time.Second/gap), 100)
	// This process also holds the simulator, and collecting its heap would stall the client.
	runtime.GC()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	var requests errgroup.Group
	latencies, start := make([]time.Duration, warmUp+measured), time.Now()
	for i := range latencies {
		due := start.Add(time.Duration(i) * gap)
		time.Sleep(time.Until(due))
		requests.Go(func() error {
			defer func() { latencies[i] = time.Since(due) }()
			return request()
		})
	}
	return latencies[warmUp:], requests.Wait()
}

func (r *rig) get(ctx context.Context, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.httpRoot+path, nil)
	if err != nil {
		return err
	}
	response, err := rest.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", path, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
