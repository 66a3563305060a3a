//go:build chaos

// Package chaos runs real server processes under random requests and faults,
// and then compares the simulator with what the callers were told.
package chaos

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	"github.com/slipway/slipway/internal/gkesim"
)

var (
	seed     = flag.Uint64("seed", 1, "chooses the requests and the faults; timing still varies")
	clusters = flag.Int("clusters", 200, "how many clusters to drive")
	faults   = flag.Int("faults", 120, "how many faults to cause")
	broken   = flag.Bool("broken", false, "build a server that reports ignored changes as done, to see the checker catch it")
)

const (
	replicas = 3
	projects = 4
	// Requests and faults are spread over stormTime. Whatever is open then has
	// calmTime to finish, which covers a takeover and the work behind it.
	stormTime = 150 * time.Second
	calmTime  = 5 * time.Minute
)

func TestChaos(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), stormTime+calmTime)
	defer cancel()
	start := time.Now()

	sim := gkesim.New(gkesim.Options{OpTime: time.Second})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = sim.Serve(t.Context(), listener) }()
	bystanders := map[string]*containerpb.Cluster{}
	for p := range projects {
		name := clusterName(p, "bystander")
		if err := sim.PutCluster(name, &containerpb.Cluster{Name: "bystander", Status: containerpb.Cluster_RUNNING}); err != nil {
			t.Fatal(err)
		}
		bystanders[name] = sim.Cluster(name)
	}
	fleet := startFleet(t, listener.Addr().String())
	api := newCaller(t, fleet)

	var running sync.WaitGroup
	drivers := make([]*driver, *clusters)
	for i := range drivers {
		drivers[i] = &driver{api: api, sim: sim, name: clusterName(i%projects, fmt.Sprint("c", i)), random: rand.New(rand.NewPCG(*seed, uint64(i)))}
		running.Go(func() { drivers[i].run(ctx, start.Add(stormTime)) })
	}
	takeovers := make(chan time.Duration)
	watch, stopWatching := context.WithCancel(ctx)
	go func() { takeovers <- fleet.longestJob(watch) }()

	caused := (&storm{t: t, fleet: fleet, sim: sim, random: rand.New(rand.NewPCG(*seed, 1<<32))}).blow(*faults, stormTime)
	running.Wait()
	stopWatching()
	takeover := <-takeovers

	report := check(ctx, api, sim, drivers, bystanders)
	if takeover > 2*time.Minute {
		report.violate("a dead worker's job was taken over only after %v", takeover)
	}
	t.Logf("%d clusters, %d replicas, %v", *clusters, replicas, time.Since(start).Round(time.Second))
	t.Logf("faults: %v", caused)
	t.Logf("acknowledged requests: %v", report.outcomes)
	t.Logf("GKE operations: %d; longest takeover: %v; violations: %d", len(sim.Operations()), takeover.Round(time.Second), len(report.violations))
	for _, violation := range report.violations {
		t.Error(violation)
	}
}

func clusterName(project int, id string) string {
	return fmt.Sprintf("projects/chaos-%d/locations/europe-west1-b/clusters/%s", project, id)
}
