//go:build chaos

// Package chaos runs real server processes under random requests and faults,
// and then compares what the callers were told with the simulator and a webhook's receiver.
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
	clusters = flag.Int("clusters", 200, "how many clusters to drive, beside those of the rollouts")
	faults   = flag.Int("faults", 120, "how many faults to cause, which sets the length of the run")
	calm     = flag.Duration("calm", 5*time.Minute, "how long open work may take after the last fault; it must cover a takeover and the work behind it")
)

const (
	replicas = 3
	projects = 4
)

// A world is what everyone who makes requests shares.
type world struct {
	api    caller
	sim    *gkesim.Sim
	report *report
	// upgraded is closed when the last old replica has gone, and every new one has the full configuration.
	upgraded chan struct{}
	// storming ends after the last fault. Nothing new is asked for from then on.
	storming context.Context
}

func (w *world) isUpgraded() bool {
	select {
	case <-w.upgraded:
		return true
	default:
		return false
	}
}

func TestChaos(t *testing.T) {
	mistakes := chosenMistakes(t)
	oldBin, newBin := lastRelease.Bin(t), buildServer(t, mistakes)

	start, report := time.Now(), &report{counts: map[string]int{}}
	sim, simAddr := startSimulator(t)
	bystanders := putBystanders(t, sim)
	receiver := startReceiver(t, report)
	fleet := startFleet(t, oldBin, simAddr)

	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	storming, endStorm := context.WithCancel(ctx)
	w := &world{api: fleet.caller(), sim: sim, report: report, upgraded: make(chan struct{}), storming: storming}

	var callers, watcher sync.WaitGroup
	var drivers []*driver
	for i := range *clusters {
		d := w.newDriver(drivenCluster(i), random(i))
		drivers = append(drivers, d)
		callers.Go(func() { d.run(ctx) })
	}
	campaigns := w.newCampaigns()
	for _, c := range campaigns {
		callers.Go(func() { c.run(ctx) })
	}
	var takeover time.Duration
	watcher.Go(func() { takeover = fleet.longestJob(ctx) })

	storm := &storm{world: w, t: t, fleet: fleet, receiver: receiver, random: random(-1), caused: map[string]int{}}
	var configured time.Time
	storm.run(*faults, func() {
		fleet.upgrade(t, sim, newBin)
		fleet.configureNewFeatures(t, receiver)
		configured = time.Now()
	})
	endStorm()
	storm.mend()

	defer time.AfterFunc(*calm, giveUp).Stop()
	callers.Wait()
	giveUp()
	watcher.Wait()

	ctx, cancel := context.WithTimeout(t.Context(), *calm)
	defer cancel()
	for _, c := range campaigns {
		drivers = append(drivers, c.drivers()...)
		c.check(sim.Operations())
	}
	w.checkRequests(drivers)
	w.checkClusters(ctx, drivers, bystanders)
	feed := w.readFeed(ctx)
	w.checkHistory(feed, drivers)
	receiver.check(ctx, feed, configured)
	if takeover > 2*time.Minute {
		report.violate("a dead worker's job was taken over only after %v", takeover)
	}

	t.Logf("%d clusters, %d replicas, %v", len(drivers), replicas, time.Since(start).Round(time.Second))
	t.Logf("faults: %v", storm.caused)
	t.Logf("what happened:\n%s", report.tally())
	t.Logf("GKE operations: %d; events: %d; longest takeover: %v; violations: %d", len(sim.Operations()), len(feed), takeover.Round(time.Second), len(report.violations))
	conclude(t, report.violations, mistakes)
}

func startSimulator(t *testing.T) (_ *gkesim.Sim, addr string) {
	t.Helper()
	sim := gkesim.New(gkesim.Options{OpTime: time.Second})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = sim.Serve(t.Context(), listener) }()
	return sim, listener.Addr().String()
}

// putBystanders gives each project a cluster that is not Slipway's, and returns them by name.
func putBystanders(t *testing.T, sim *gkesim.Sim) map[string]*containerpb.Cluster {
	t.Helper()
	bystanders := map[string]*containerpb.Cluster{}
	for p := range projects {
		name := clusterName(p, homeZone, "bystander")
		if err := sim.PutCluster(name, &containerpb.Cluster{Name: "bystander", Status: containerpb.Cluster_RUNNING}); err != nil {
			t.Fatal(err)
		}
		bystanders[name] = sim.Cluster(name)
	}
	return bystanders
}

const homeZone = "europe-west1-b"

func clusterName(project int, zone, id string) string {
	return fmt.Sprintf("projects/chaos-%d/locations/%s/clusters/%s", project, zone, id)
}

func drivenCluster(i int) string { return clusterName(i%projects, homeZone, fmt.Sprint("c", i)) }

func random(stream int) *rand.Rand { return rand.New(rand.NewPCG(*seed, uint64(stream))) }

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// poll waits for what gives no signal, and reports whether that came before ctx ended.
func poll(ctx context.Context, done func() bool) bool {
	for !done() {
		if !pause(ctx, 200*time.Millisecond) {
			return false
		}
	}
	return true
}
