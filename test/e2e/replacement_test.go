package e2e

import (
	"fmt"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
)

const replaceable = `{deletionProtection: false, spec: {labels: {env: dev}, networking: {dataplane: LEGACY}, nodePools: [{name: web, nodeCount: 1}]}}`

// addForeignPool gives a cluster a pool that is like its first, but that someone else made.
func addForeignPool(c *containerpb.Cluster, name string) *containerpb.NodePool {
	added := proto.CloneOf(c.GetNodePools()[0])
	added.Name, added.InstanceGroupUrls = name, nil
	c.NodePools = append(c.NodePools, added)
	return added
}

// harden gives a cluster what its spec does not say, and a replacement must carry
// over: private nodes, authorized networks and someone else's pool.
func (w *world) harden(id string) {
	w.Helper()
	w.changeOutside(id, func(c *containerpb.Cluster) {
		c.NetworkConfig.DefaultEnablePrivateNodes, pool(c, "web").NetworkConfig.EnablePrivateNodes = new(true), new(true)
		c.ControlPlaneEndpointsConfig.IpEndpointsConfig.AuthorizedNetworksConfig = &containerpb.MasterAuthorizedNetworksConfig{
			Enabled: true, CidrBlocks: []*containerpb.MasterAuthorizedNetworksConfig_CidrBlock{{DisplayName: "office", CidrBlock: "203.0.113.0/24"}},
		}
		addForeignPool(c, "theirs")
	})
	w.refresh(id)
}

func (w *world) replace(id string) *operation {
	w.Helper()
	return w.accepted(w.update(id, `spec: {networking: {dataplane: V2}}`, upTo(slipwayv1.Plan_REPLACE_CLUSTER)))
}

// startReplacing creates a hardened cluster, and returns while GKE deletes it to make way for its successor.
func (w *world) startReplacing(id string) (replacement *operation, release func()) {
	w.Helper()
	w.create(id, replaceable)
	w.harden(id)
	release = w.sim.HoldOperations()
	replacement = w.replace(id)
	w.awaitWaitingFor(replacement, "GKE to finish")
	return replacement, release
}

// wantHardenedSuccessor checks that the cluster was replaced, and has all that harden gave the old one.
func (w *world) wantHardenedSuccessor(id string) {
	w.Helper()
	c := w.inGKE(id)
	equal(w, "there is a cluster", c != nil, true)
	door := c.GetControlPlaneEndpointsConfig().GetIpEndpointsConfig().GetAuthorizedNetworksConfig()
	expect(w, "dataplane", c.GetNetworkConfig().GetDatapathProvider(), containerpb.DatapathProvider_ADVANCED_DATAPATH)
	expect(w, "private nodes", pool(c, "web").GetNetworkConfig().GetEnablePrivateNodes(), true)
	expect(w, "control plane closed, and its ranges", fmt.Sprint(door.GetEnabled(), len(door.GetCidrBlocks())), "true 1")
	expect(w, "someone else's pool is there", pool(c, "theirs") != nil, true)
}

func TestAReplacementWaitsThroughARefusedRead(t *testing.T) {
	// Each case is how many of the replacement's calls end before the read that is refused.
	eachCase(t, map[string]int{"after its delete": 1, "after its create": 2}, func(w *world, calls int) {
		replacement, release := w.startReplacing("shop")
		if calls == 2 {
			w.finishCall("shop")
			w.until("the successor is being created", func() bool { return w.countCalls("CreateCluster") == 1 })
		}
		w.addFault(gkesim.Fault{Method: "GetCluster", Effect: gkesim.EffectError, Code: codes.PermissionDenied, Message: "not just now", Times: 1})
		release()
		expect(w, "the replacement's error", w.wait(replacement).GetError().GetMessage(), "")
		w.succeeds(w.reconcile("shop", 0))
		w.wantHardenedSuccessor("shop")
		equal(w, "writes", w.carriedOut("shop"), "DeleteCluster CreateCluster")
	}, built)
}

func TestAFailedReplacementRemembersTheOldCluster(t *testing.T) {
	eachCase(t, map[string]gkesim.Fault{
		"its delete fails, and the cluster goes later": {Method: "DeleteCluster", Effect: gkesim.EffectFailOperation},
		"its create is refused":                        {Method: "CreateCluster", Effect: gkesim.EffectError, Code: codes.InvalidArgument},
		"its create fails, and the remains go later":   {Method: "CreateCluster", Effect: gkesim.EffectFailOperation},
	}, func(w *world, fault gkesim.Fault) {
		w.create("shop", replaceable)
		w.harden("shop")
		w.addFault(fault)
		w.failed(w.replace("shop"), nil)
		w.sim.ClearFaults()
		w.refresh("shop")
		w.sim.RemoveCluster(named("shop"))
		w.refresh("shop")
		w.succeeds(w.reconcile("shop", 0))
		w.wantHardenedSuccessor("shop")
	}, built)
}

func TestAClusterCannotBeAbandonedWhileItIsReplaced(t *testing.T) {
	w := newWorld(t, built)
	replacement, release := w.startReplacing("shop")
	w.refused(w.abandon("shop")).with(codes.FailedPrecondition, "WRONG_STATE")

	w.failCalls("CreateCluster", codes.ResourceExhausted, "rate limit")
	release()
	w.awaitWaitingFor(replacement, "rate limit")
	w.refused(w.abandon("shop")).with(codes.FailedPrecondition, "WRONG_STATE")

	w.sim.ClearFaults()
	w.succeeds(replacement, nil)
	w.wantHardenedSuccessor("shop")
}

func TestAPauseInAReplacementShowsThatThereMayBeNoCluster(t *testing.T) {
	w := newWorld(t, built)
	replacement, release := w.startReplacing("shop")
	w.contains("Ready", condition(w.get("shop"), "Ready"), "FALSE")
	w.must(w.pause("shop"))
	release()
	w.awaitWaitingFor(replacement, "the pause to end")
	w.contains("Ready", condition(w.get("shop"), "Ready"), "FALSE")
	w.contains("warnings", fmt.Sprint(w.metadata(w.latest(replacement)).GetWarnings()), "there may be no cluster")
	w.must(w.resume("shop"))
	w.succeeds(replacement, nil)
}

func TestACancelledDeleteLetsAReplacementFinish(t *testing.T) {
	// A worker that was away learns of the delete, its cancellation and the end of GKE's call all at once.
	eachCase(t, map[string]bool{"while a worker watches": false, "while the worker is away": true}, func(w *world, away bool) {
		replacement, release := w.startReplacing("shop")
		if away {
			w.restart(withoutWorker)
		}
		remove := w.accepted(w.delete("shop"))
		if !away {
			w.refresh("shop")
		}
		w.must(w.cancel(remove))
		release()
		if away {
			w.restart(withWorker)
		}
		w.fails(remove, nil).with(codes.Canceled, "CANCELLED")
		expect(w, "the replacement's error", w.wait(replacement).GetError().GetMessage(), "")
		w.wantHardenedSuccessor("shop")
		equal(w, "state", w.get("shop").GetState(), slipwayv1.Cluster_ACTIVE)
	}, built)
}

func TestTheHoldAfterARestoreOutlastsAReplacement(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", replaceable)
	w.stop()
	w.runCommand("after-restore")
	w.start()
	w.succeeds(w.replace("shop"), nil)
	w.sim.ClearCalls()

	w.changeOutside("shop", relabel("newer"))
	w.contains("condition", condition(w.settle("shop"), "InSync"), "FALSE DatabaseRestored")
	w.wantWrites()
	w.succeeds(w.reconcile("shop", 0))
	w.changeOutside("shop", relabel("hacked"))
	equal(w, "drift, once corrections have resumed", drift(w.settle("shop")), "")
}
