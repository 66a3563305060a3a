package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
)

const before = `
deletionProtection: false
spec:
  nodeLocations: [europe-west1-b]
  networking: {dataplane: LEGACY}
  nodePools: [{name: web, machineType: e2-standard-2, nodeCount: 1}]`

// A scenario is one request, and the writes that GKE must accept for it: each once.
type scenario struct {
	// change is sent with all consent. It is empty for the create and the delete.
	change string
	mask   []string
	writes string
	holds  func(*containerpb.Cluster) bool
	// fromCalico is whether the cluster starts with that on, and the request allows a migration from it.
	fromCalico bool
	// refuses is a method that GKE refuses, so that the operation must fail.
	refuses string
}

var scenarios = map[string]scenario{
	"create": {writes: "CreateCluster", holds: func(c *containerpb.Cluster) bool { return c.GetStatus() == containerpb.Cluster_RUNNING }},
	"update": {
		change: `spec: {labels: {a: b}, observability: {costAllocation: true}, nodePools: [{name: web, machineType: n2-standard-4}]}`,
		writes: "SetLabels UpdateCluster UpdateNodePool",
		holds: func(c *containerpb.Cluster) bool {
			return c.GetResourceLabels()["a"] == "b" && c.GetCostManagementConfig().GetEnabled() && c.GetNodePools()[0].GetConfig().GetMachineType() == "n2-standard-4"
		},
	},
	"machines": {
		change: `spec: {nodePools: [{name: web, machineType: n2-standard-4}]}`, writes: "UpdateNodePool",
		holds: func(c *containerpb.Cluster) bool {
			return c.GetNodePools()[0].GetConfig().GetMachineType() == "n2-standard-4"
		},
	},
	"pools": {
		change: `spec: {nodePools: [{name: new, nodeCount: 1}]}`, mask: []string{"spec.nodePools"},
		writes: "CreateNodePool DeleteNodePool",
		holds: func(c *containerpb.Cluster) bool {
			return len(c.GetNodePools()) == 2 && c.GetNodePools()[0].GetName() == "nap-theirs" && c.GetNodePools()[1].GetName() == "new"
		},
	},
	"succession": {
		change: `spec: {nodePools: [{name: new, replaces: web, spot: true}]}`, writes: "CreateNodePool DeleteNodePool",
		holds: func(c *containerpb.Cluster) bool {
			last := c.GetNodePools()[len(c.GetNodePools())-1]
			return last.GetName() == "new" && last.GetConfig().GetSpot() && last.GetConfig().GetMachineType() == "e2-standard-2"
		},
	},
	"replacement": {
		change: `spec: {networking: {dataplane: V2}}`, writes: "DeleteCluster CreateCluster",
		holds: func(c *containerpb.Cluster) bool {
			return c.GetNetworkConfig().GetDatapathProvider() == containerpb.DatapathProvider_ADVANCED_DATAPATH
		},
	},
	"migration": {
		change: toV2, fromCalico: true, writes: "SetNetworkPolicy UpdateCluster",
		holds: func(c *containerpb.Cluster) bool {
			return c.GetNetworkConfig().GetDatapathProvider() == containerpb.DatapathProvider_ADVANCED_DATAPATH
		},
	},
	"refused migration": {
		change: toV2, fromCalico: true, refuses: "UpdateCluster", writes: "SetNetworkPolicy SetNetworkPolicy",
		holds: func(c *containerpb.Cluster) bool { return c.GetNetworkPolicy().GetEnabled() },
	},
	"delete": {writes: "DeleteCluster", holds: func(c *containerpb.Cluster) bool { return c == nil }},
}

// Every point between two effects is tried. After each crash, the successor
// crashes too, at a point drawn from a fixed seed.
func TestWorkFinishesWhereverTheWorkerCrashes(t *testing.T) {
	t.Parallel()
	for name := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			places, random := b.rehearse(t, name), rand.New(rand.NewPCG(1, 2))
			var trials errgroup.Group
			trials.SetLimit(8)
			for i, first := range numbered(places) {
				later := leftToSuccessor(places[i:])
				second := later[random.IntN(len(later))]
				trials.Go(func() error {
					if err := b.crash(t.Context(), fmt.Sprint("point-", i), name, first, second); err != nil {
						t.Errorf("with crashes %v and then %v: %v", first, second, err)
					}
					return nil
				})
			}
			_ = trials.Wait()
			t.Logf("%d points", len(places))
		})
	}
}

// leftToSuccessor returns points that a successor is sure to reach, given the places
// that the dead worker had yet to pass. However it recovers, it begins a pass,
// and it does all that was to come from the next read on.
func leftToSuccessor(places []string) []point {
	if read := slices.Index(places, "before GetCluster"); read >= 0 {
		return numbered(places[read:])
	}
	return numbered([]string{"before BeginPass", "after BeginPass"})
}

// crash has one worker die at each of the points in turn, and a healthy one finish.
func (b *bench) crash(ctx context.Context, project, name string, points ...point) error {
	trial, err := b.newTrial(ctx, project, name)
	if err != nil {
		return err
	}
	for _, at := range points {
		w := &tripwire{at: at}
		if err := trial.work(ctx, w); !w.tripped() {
			return errors.Join(fmt.Errorf("the worker never came to the point %v; it passed %q", at, w.places), err)
		}
	}
	if err := trial.work(ctx, &tripwire{}); err != nil {
		return err
	}
	return trial.check(ctx)
}

// A frozen worker is a crashed one that comes back. Its late write would recreate
// the nodes again, or delete the cluster that has replaced the old one.
func TestAFrozenWorkerIsFenced(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"machines", "replacement"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			// A pass that has not begun knows nothing that could go stale.
			points := slices.DeleteFunc(numbered(b.rehearse(t, name)), func(p point) bool { return p.place == "before BeginPass" })
			var trials errgroup.Group
			trials.SetLimit(8)
			for i, at := range points {
				trials.Go(func() error {
					if err := b.freeze(t.Context(), fmt.Sprint("point-", i), name, at, i == len(points)-1); err != nil {
						t.Errorf("with a freeze %v: %v", at, err)
					}
					return nil
				})
			}
			_ = trials.Wait()
			t.Logf("%d points", len(points))
		})
	}
}

// freeze stops a worker at a point, has another finish, and then lets the first end its pass.
func (b *bench) freeze(ctx context.Context, project, name string, at point, isLast bool) error {
	trial, err := b.newTrial(ctx, project, name)
	if err != nil {
		return err
	}
	w, ended := &tripwire{at: at, frozen: make(chan error), thaw: make(chan struct{})}, make(chan error)
	go func() { ended <- trial.work(ctx, w) }()
	select {
	case err := <-ended:
		return errors.Join(fmt.Errorf("the worker never froze; it passed %q", w.places), err)
	case err = <-w.frozen:
	}
	var finished string
	if err == nil {
		finished, err = trial.takeOver(ctx, isLast)
	}
	close(w.thaw)
	passErr := <-ended
	if err != nil {
		return fmt.Errorf("while it was frozen: %w", err)
	}

	// A pass that is overtaken ends quietly, unless PostgreSQL has ended its transaction.
	if passErr != nil && at.place != beforeCommit {
		return fmt.Errorf("after the thaw, its pass ended with: %w", passErr)
	}
	switch stored, err := trial.stored(ctx); {
	case err != nil:
		return err
	case w.lateCommits > 0:
		return fmt.Errorf("after the thaw, it committed %d times", w.lateCommits)
	case stored != finished:
		return fmt.Errorf("after the thaw, the database went from\n%s\nto\n%s", finished, stored)
	}
	// GKE might have accepted what it refused. Only a create is safe to send late: the name is taken.
	for _, call := range b.sim.Calls() {
		if call.Write && call.Code != codes.OK && call.Method != "CreateCluster" && strings.HasPrefix(call.Resource, trial.parent+"/") {
			return fmt.Errorf("a late %s reached GKE, which said: %s", call.Method, call.Message)
		}
	}
	return trial.check(ctx)
}

// takeOver has a healthy worker finish what a frozen one left, and returns what is then stored.
func (t *trial) takeOver(ctx context.Context, nothingLeft bool) (string, error) {
	op, err := t.operation(ctx)
	if err != nil {
		return "", err
	}
	if op.GetDone() != nothingLeft {
		return "", fmt.Errorf("before another worker came, the operation had done=%t", op.GetDone())
	}
	if err := t.work(ctx, &tripwire{}); err != nil {
		return "", err
	}
	if err := t.check(ctx); err != nil {
		return "", err
	}
	return t.stored(ctx)
}
