//go:build chaos

package chaos

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
)

// waves is the shape of every rollout. The middle wave takes one cluster at a time, so
// that nothing is under way when one fails, and GKE's log alone shows whether it halted.
var waves = []struct {
	name string
	// The exposed clusters are in a zone that can run out of machines.
	exposed, safe int
	maxParallel   int
}{
	{"canary", 0, 1, 1},
	{"middle", 2, 1, 1},
	{"rest", 0, 3, 2},
}

// exposedZones has a zone for each campaign. They sort before homeZone, so their clusters come first in a wave.
var exposedZones = []string{"asia-east1-a", "asia-east1-b", "asia-east1-c"}

// A campaign grows clusters of its own, by one rollout after another.
type campaign struct {
	*world
	id, zone  string
	stockouts *stockouts
	targets   map[string]target
	// firstKind differs between the campaigns, so that even a short run has each of roundKinds.
	firstKind int
	rounds    []round
}

type target struct {
	*driver
	wave int
}

// A round is the account of one rollout.
type round struct {
	name        string
	size        int32
	maxFailures int
	// doomed says that its exposed clusters fail, which are more than it allows.
	doomed bool
	// resumed is a moment before the resume was sent.
	started, resumed, ended time.Time
}

var roundKinds = []round{{doomed: true}, {doomed: true, maxFailures: 1}, {}}

func (w *world) newCampaigns() (campaigns []*campaign) {
	stockouts := &stockouts{sim: w.sim, zones: map[string]bool{}}
	for project, zone := range exposedZones {
		c := &campaign{world: w, id: fmt.Sprint("r", project), zone: zone, firstKind: project, stockouts: stockouts, targets: map[string]target{}}
		for i, wave := range waves {
			for n, zone := range append(slices.Repeat([]string{zone}, wave.exposed), slices.Repeat([]string{homeZone}, wave.safe)...) {
				name := clusterName(project, zone, fmt.Sprint(c.id, "-", wave.name, n))
				c.targets[name] = target{w.newDriver(name, nil), i}
			}
		}
		campaigns = append(campaigns, c)
	}
	return campaigns
}

func (c *campaign) drivers() (drivers []*driver) {
	for _, t := range c.targets {
		drivers = append(drivers, t.driver)
	}
	return drivers
}

// run creates the clusters, and from the upgrade on, rolls out until the storm is over.
func (c *campaign) run(ctx context.Context) {
	for _, t := range c.targets {
		t.create(ctx, map[string]string{"campaign": c.id, "wave": waves[t.wave].name})
	}
	for _, t := range c.targets {
		t.collect(ctx)
	}
	<-c.upgraded
	for n := 0; n == 0 || c.storming.Err() == nil; n++ {
		r := roundKinds[(c.firstKind+n)%len(roundKinds)]
		r.name, r.size, r.started = fmt.Sprint("rollouts/", c.id, "-", n), int32(2+n), time.Now()
		err := c.rollOut(ctx, &r)
		r.ended = time.Now()
		if c.rounds = append(c.rounds, r); err != nil {
			c.report.violate("%s: %v", r.name, err)
			return
		}
	}
}

func (c *campaign) rollOut(ctx context.Context, r *round) error {
	c.stockouts.set(c.zone, r.doomed)
	if err := c.start(ctx, r); err != nil {
		return fmt.Errorf("it was refused: %w", err)
	}
	if r.doomed {
		if err := c.await(ctx, r, slipwayv1.Rollout_HALTED); err != nil {
			return err
		}
		pause(ctx, 5*time.Second) // time in which to start something that it must not
		c.stockouts.set(c.zone, false)
		r.resumed = time.Now()
		if _, err := c.api.rollouts().ResumeRollout(ctx, &slipwayv1.ResumeRolloutRequest{Name: r.name, RequestId: "resume"}); err != nil {
			return fmt.Errorf("the resume was refused: %w", err)
		}
		c.report.count("rollout: halted and resumed")
	}
	if err := c.await(ctx, r, slipwayv1.Rollout_SUCCEEDED); err != nil {
		return err
	}
	c.report.count("rollout: succeeded")
	return c.collect(ctx, r)
}

func (c *campaign) start(ctx context.Context, r *round) error {
	rollout := &slipwayv1.Rollout{
		Name: r.name, Filter: fmt.Sprintf("labels.campaign = %q", c.id), MaxFailures: int32(r.maxFailures),
		Change: &slipwayv1.RolloutChange{Spec: withPool(&slipwayv1.NodePool{Name: "main", NodeCount: new(r.size)})},
	}
	for _, wave := range waves {
		rollout.Waves = append(rollout.Waves, &slipwayv1.Wave{Name: wave.name, Filter: fmt.Sprintf("labels.wave = %q", wave.name), MaxParallel: int32(wave.maxParallel)})
	}
	_, err := c.api.rollouts().CreateRollout(ctx, &slipwayv1.CreateRolloutRequest{Rollout: rollout, RequestId: "start"})
	return err
}

// await waits for the rollout to stop, which must be in the given state.
func (c *campaign) await(ctx context.Context, r *round, want slipwayv1.Rollout_State) error {
	var last *slipwayv1.Rollout
	poll(ctx, func() bool {
		rollout, err := c.api.rollouts().GetRollout(ctx, &slipwayv1.GetRolloutRequest{Name: r.name, View: slipwayv1.GetRolloutRequest_BASIC})
		last = cmp.Or(rollout, last)
		return err != nil || last.GetState() != slipwayv1.Rollout_RUNNING && last.GetState() != slipwayv1.Rollout_WAITING
	})
	if last.GetState() != want {
		return fmt.Errorf("it is %s, not %s: %s%s (%v)", last.GetState(), want, last.GetMessage(), last.GetWaitingFor(), last.GetCounts())
	}
	if failed := int(last.GetCounts().GetFailed()); want == slipwayv1.Rollout_HALTED && failed <= r.maxFailures {
		return fmt.Errorf("it halted at %d failures, which it allows", failed)
	}
	return nil
}

// collect puts each target's last operation on its cluster's account, where it is checked like any request.
func (c *campaign) collect(ctx context.Context, r *round) error {
	list, err := c.api.rollouts().ListRolloutTargets(ctx, &slipwayv1.ListRolloutTargetsRequest{Parent: r.name})
	if err != nil {
		return err
	}
	operations := map[string]string{}
	for _, t := range list.GetTargets() {
		operations[t.GetCluster()] = t.GetOperation()
	}
	for name, t := range c.targets {
		t.note(&request{
			what: "rollout's target", by: portal, op: &longrunningpb.Operation{Name: operations[name]},
			shows: func(*containerpb.Cluster) bool { return t.mainPoolHas(r.size) },
		}, nil)
		t.collect(ctx)
	}
	return nil
}

// check compares each round with the writes that GKE took during it.
func (c *campaign) check(log []gkesim.Operation) {
	writes := slices.DeleteFunc(log, func(op gkesim.Operation) bool { return op.ByGKE || c.targets[op.Cluster].driver == nil })
	for _, r := range c.rounds {
		c.checkWaves(r, between(writes, r.started, r.ended))
		c.checkHalt(r, between(writes, r.started, cmp.Or(r.resumed, r.ended)))
	}
}

func (c *campaign) checkWaves(r round, writes []gkesim.Operation) {
	for _, write := range writes {
		wave, atOnce := c.targets[write.Cluster].wave, 0
		for _, other := range writes {
			switch otherWave := c.targets[other.Cluster].wave; {
			case other.Done && !other.End.After(write.Start):
			case otherWave < wave:
				c.report.violate("%s: %s began before %s, of an earlier wave, was done", r.name, write.Cluster, other.Cluster)
			case otherWave == wave && !other.Start.After(write.Start):
				atOnce++
			}
		}
		if atOnce > waves[wave].maxParallel {
			c.report.violate("%s: %s made %d at once, more than its wave allows", r.name, write.Cluster, atOnce)
		}
	}
}

// checkHalt takes the writes from before any resume.
func (c *campaign) checkHalt(r round, writes []gkesim.Operation) {
	failed := map[string]bool{}
	for _, write := range writes {
		if len(failed) > r.maxFailures && !failed[write.Cluster] {
			c.report.violate("%s: %s began after %d had failed, and %d may", r.name, write.Cluster, len(failed), r.maxFailures)
		}
		if write.Error != "" {
			failed[write.Cluster] = true
		}
	}
}

// stockouts is the zones without machines. The simulator takes them as one list, which the campaigns share.
type stockouts struct {
	sim   *gkesim.Sim
	mu    sync.Mutex
	zones map[string]bool
}

func (s *stockouts) set(zone string, out bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.zones, zone); out {
		s.zones[zone] = true
	}
	s.sim.SetStockouts(slices.Collect(maps.Keys(s.zones))...)
}
