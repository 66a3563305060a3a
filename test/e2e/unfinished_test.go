package e2e

import (
	"fmt"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
)

func (w *world) refuseCalls(method string) {
	w.addFault(gkesim.Fault{Method: method, Effect: gkesim.EffectError, Code: codes.InvalidArgument, Message: "not today"})
}

func (w *world) failed(op *operation, err error) {
	w.Helper()
	if w.wait(w.accepted(op, err)).GetError() == nil {
		w.Fatal("the operation succeeded")
	}
}

func (w *world) size(id, pool string) int32 {
	w.Helper()
	n, err := w.sim.PoolSize(named(id), pool)
	w.must(err)
	return n
}

func (w *world) poolNames(id string) (names []string) {
	for _, p := range w.inGKE(id).GetNodePools() {
		names = append(names, p.GetName())
	}
	return names
}

func TestFailedAutoscalingDoesNotShrinkThePool(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `spec: {nodePools: [{name: web, nodeCount: 5}]}`)
	w.refuseCalls("SetNodePoolAutoscaling")
	w.failed(w.update("shop", `spec: {nodePools: [{name: web, nodeCount: 1, autoscaling: {minNodes: 1, maxNodes: 9}}]}`))
	w.settle("shop")
	equal(w, "size", w.size("shop", "web"), 5)
}

func TestAbortedAutoscalingDoesNotShrinkThePool(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `spec: {nodePools: [{name: web, nodeCount: 5}]}`)
	w.addFault(gkesim.Fault{Method: "SetLabels", Effect: gkesim.EffectFailOperation, Code: codes.Internal, Message: "broken"})
	release := w.sim.HoldOperations()
	w.accepted(w.update("shop", `spec: {labels: {a: b}}`))
	op := w.accepted(w.update("shop", `spec: {nodePools: [{name: web, nodeCount: 1, autoscaling: {minNodes: 1, maxNodes: 9}}]}`))
	release()
	w.failed(op, nil)
	w.settle("shop")
	equal(w, "size", w.size("shop", "web"), 5)
}

func TestCancelledResizeDoesNotReturn(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `spec: {nodePools: [{name: web, nodeCount: 1, autoscaling: {minNodes: 1, maxNodes: 9}}]}`)
	w.must(w.sim.SetPoolSize(named("shop"), "web", 6))
	w.settle("shop")
	release := w.sim.HoldOperations()
	op := w.accepted(w.update("shop", `spec: {nodePools: [{name: web, autoscaling: {enabled: false}}]}`, mask("spec.nodePools.web.autoscaling")))
	w.awaitWaitingFor(op, "GKE to finish")
	w.must(w.cancel(op))
	release()
	w.failed(op, nil)
	w.settle("shop")
	equal(w, "size", w.size("shop", "web"), 6)
}

func TestARefusedReplacementIsRetriedAsAsked(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `{deletionProtection: false, spec: {networking: {dataplane: LEGACY}, nodePools: [{name: web, nodeCount: 3}]}}`)
	w.refuseCalls("CreateCluster")
	w.failed(w.update("shop", `spec: {networking: {dataplane: V2}}`, upTo(slipwayv1.Plan_REPLACE_CLUSTER)))
	w.sim.ClearFaults()
	w.succeeds(w.update("shop", `spec: {nodePools: [{name: web, nodeCount: 1}]}`))
	equal(w, "dataplane", w.inGKE("shop").GetNetworkConfig().GetDatapathProvider(), containerpb.DatapathProvider_ADVANCED_DATAPATH)
}

func TestAFailedReplacementKeepsWhatWasCarriedOver(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `{deletionProtection: false, spec: {networking: {dataplane: LEGACY}}}`)
	w.changeOutside("shop", func(c *containerpb.Cluster) { c.ResourceLabels["theirs"] = "x" })
	w.settle("shop")
	w.addFault(gkesim.Fault{Method: "CreateCluster", Effect: gkesim.EffectFailOperation, Code: codes.Internal, Message: "broken", Times: 1})
	w.failed(w.update("shop", `spec: {networking: {dataplane: V2}}`, upTo(slipwayv1.Plan_REPLACE_CLUSTER)))
	w.succeeds(w.reconcile("shop", 0))
	equal(w, "carried label", w.inGKE("shop").GetResourceLabels()["theirs"], "x")
}

func TestProtectionTurnedOnMidReplacement(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `{deletionProtection: false, spec: {networking: {dataplane: LEGACY}}}`)
	release := w.sim.HoldOperations()
	op := w.accepted(w.update("shop", `spec: {networking: {dataplane: V2}}`, upTo(slipwayv1.Plan_REPLACE_CLUSTER)))
	w.awaitWaitingFor(op, "GKE to finish")
	w.succeeds(w.update("shop", `deletionProtection: true`))
	next := w.accepted(w.update("shop", `spec: {labels: {a: b}}`))
	release()
	w.succeeds(op, nil)
	w.succeeds(next, nil)
}

func TestAFailedRenameCanBeReverted(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `spec: {nodePools: [{name: old, nodeCount: 1}]}`)
	w.refuseCalls("CreateNodePool")
	w.failed(w.update("shop", `spec: {nodePools: [{name: new, nodeCount: 1}]}`, mask("*"), upTo(slipwayv1.Plan_DELETE_NODE_POOL)))
	w.sim.ClearFaults()
	w.settle("shop")
	w.succeeds(w.update("shop", `spec: {nodePools: [{name: old, nodeCount: 1}]}`, mask("*")))
	w.contains("applied", condition(w.settle("shop"), "Applied"), "TRUE")
	equal(w, "pools", fmt.Sprint(w.poolNames("shop")), "[old]")
}

func TestAPoolThatWasNeverMadeCanBeDropped(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `spec: {nodePools: [{name: web, nodeCount: 1}]}`)
	w.refuseCalls("CreateNodePool")
	w.failed(w.update("shop", `spec: {labels: {a: b}, nodePools: [{name: gpu, nodeCount: 1}]}`))
	w.sim.ClearFaults()
	w.succeeds(w.update("shop", `{}`, mask("spec.nodePools.gpu")))
	w.contains("applied", condition(w.settle("shop"), "Applied"), "TRUE")
}

func TestAMissingClustersSpecCanBeMended(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `spec: {nodePools: [{name: web, nodeCount: 5}]}`)
	w.sim.RemoveCluster(named("shop"))
	w.refresh("shop")
	w.refuseCalls("CreateCluster")
	w.failed(w.reconcile("shop", 0))
	w.accepted(w.update("shop", `spec: {nodePools: [{name: web, nodeCount: 1}]}`))
}

func TestReconcileOfAMissingClusterWithATopic(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `{}`)
	w.refuseCalls("CreateTopic")
	w.failed(w.update("shop", `spec: {observability: {notifications: {enabled: true}}}`))
	w.sim.ClearFaults()
	w.sim.RemoveCluster(named("shop"))
	w.refresh("shop")
	w.succeeds(w.reconcile("shop", 0))
}

func TestAQueuedReconcileRepairsWhatItWasAllowedTo(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `spec: {nodePools: [{name: web, nodeCount: 1, machineType: e2-standard-4}]}`)
	w.changeOutside("shop", func(c *containerpb.Cluster) { pool(c, "web").Config.MachineType = "e2-standard-8" })
	w.settle("shop")
	release := w.sim.HoldOperations()
	w.awaitWaitingFor(w.accepted(w.update("shop", `spec: {labels: {a: b}}`)), "GKE to finish")
	if steps := w.plan("shop", `spec: {nodePools: [{name: web, machineType: e2-standard-4}]}`).GetSteps(); len(steps) == 0 {
		t.Error("the plan shows no step")
	}
	op := w.accepted(w.reconcile("shop", slipwayv1.Plan_RECREATE_NODES))
	release()
	w.succeeds(op, nil)
}

func TestAQueuedChangeToANewPoolIsRefusedAtOnce(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `spec: {nodePools: [{name: web, nodeCount: 1}]}`)
	release := w.sim.HoldOperations()
	defer release()
	w.accepted(w.update("shop", `spec: {nodePools: [{name: more, nodeCount: 1, machineType: e2-standard-4}]}`))
	plan := w.plan("shop", `spec: {nodePools: [{name: more, machineType: e2-standard-8}]}`)
	equal(w, "impact", plan.GetImpact(), slipwayv1.Plan_RECREATE_NODES)
}

func TestAQueuedRevertIsPlanned(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `{deletionProtection: false, spec: {nodePools: [{name: web, nodeCount: 1, machineType: e2-standard-4}]}}`)
	release := w.sim.HoldOperations()
	w.awaitWaitingFor(w.accepted(w.update("shop", `spec: {labels: {a: b}}`)), "GKE to finish")
	w.accepted(w.update("shop", `spec: {nodePools: [{name: web, machineType: e2-standard-8}]}`, upTo(slipwayv1.Plan_RECREATE_NODES)))
	const back = `spec: {nodePools: [{name: web, machineType: e2-standard-4}]}`
	if impact := w.plan("shop", back).GetImpact(); impact != slipwayv1.Plan_RECREATE_NODES {
		t.Error("the plan's impact is", impact)
	}
	op := w.accepted(w.update("shop", back, upTo(slipwayv1.Plan_RECREATE_NODES)))
	release()
	w.succeeds(op, nil)
}

func TestACorrectionRespectsAPolicyChangedMeanwhile(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `spec: {labels: {a: b}}`)
	w.addFault(gkesim.Fault{Method: "SetLabels", Effect: gkesim.EffectError, Code: codes.ResourceExhausted, Message: "rate limit"})
	w.changeOutside("shop", func(c *containerpb.Cluster) { c.ResourceLabels["a"] = "mine" })
	w.awaitWaitingFor(&operation{Name: w.refresh("shop").GetStatus().GetOperation()}, "GKE to accept")
	w.succeeds(w.update("shop", `driftPolicy: REPORT`))
	w.refresh("shop")
	w.sim.ClearFaults()
	w.settle("shop")
	equal(w, "label under REPORT", w.inGKE("shop").GetResourceLabels()["a"], "mine")
}

func TestTheOnlyRunningPoolOutlivesItsFailedSuccessor(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `spec: {nodePools: [{name: old, nodeCount: 1}]}`)
	w.refuseCalls("CreateNodePool")
	w.failed(w.update("shop", `spec: {nodePools: [{name: new, nodeCount: 1}]}`))
	w.refused(w.update("shop", `{}`, mask("spec.nodePools.old"), upTo(slipwayv1.Plan_DELETE_NODE_POOL))).
		with(codes.FailedPrecondition, "WRONG_STATE", "spec.nodePools[new]", "reconcile")
}

func TestAWriteThatAlwaysErrsEnds(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `{}`)
	w.addFault(gkesim.Fault{Method: "SetLabels", Effect: gkesim.EffectError, Code: codes.Internal, Message: "Internal error encountered."})
	w.fails(w.update("shop", `spec: {labels: {a: b}}`)).with(codes.FailedPrecondition, "GKE_FAILED", "Internal error encountered.")
}
