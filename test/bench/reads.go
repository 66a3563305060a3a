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

const getTarget = 10 * time.Millisecond

func anyCluster() string { return clusterName(rand.IntN(*fleetSize)) }

func anyFilter() string {
	return fmt.Sprintf(`team = "team-%d" AND labels.env = "prod" AND state = ACTIVE`, rand.IntN(10))
}

func (r *rig) getCluster(ctx context.Context) error { return r.get(ctx, "/v1/"+anyCluster()) }

func (r *rig) getPage(ctx context.Context) error {
	return r.get(ctx, "/v1/"+everywhere+"/clusters?filter="+url.QueryEscape(anyFilter()))
}

func (r *rig) getSummary(ctx context.Context) error { return r.get(ctx, "/v1/fleet:summarize") }

// reads times gets and pages in a fleet at rest.
func (r *rig) reads(ctx context.Context) error {
	return timeReads(ctx, []read{
		{"get over gRPC", getTarget, func(ctx context.Context) error {
			_, err := r.api.GetCluster(ctx, &slipwayv1.GetClusterRequest{Name: anyCluster()})
			return err
		}},
		{"get over REST", getTarget, r.getCluster},
		{"filtered page of 100 over gRPC", targets().page, func(ctx context.Context) error {
			page, err := r.api.ListClusters(ctx, &slipwayv1.ListClustersRequest{Parent: everywhere, Filter: anyFilter()})
			if err == nil && len(page.GetClusters()) < min(100, *fleetSize/40) {
				return fmt.Errorf("a page of only %d", len(page.GetClusters()))
			}
			return err
		}},
		{"filtered page of 100 over REST", targets().page, r.getPage},
	}, 10*time.Millisecond)
}

type read struct {
	name   string
	target time.Duration
	do     func(context.Context) error
}

// timeReads makes each kind of request with the gap between them. In a large fleet the gap is the read's target, or two cores could not keep up.
func timeReads(ctx context.Context, reads []read, gap time.Duration) error {
	for _, read := range reads {
		if *fleetSize > mediumFleet {
			gap = read.target
		}
		latencies, err := paced(func() error { return read.do(ctx) }, gap)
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
