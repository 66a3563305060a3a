package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
)

// putForeign makes a cluster that Slipway did not.
func (w *world) putForeign(id string) *containerpb.Cluster {
	w.Helper()
	w.create("template", strings.Replace(twoPools, "team: payments", "", 1))
	foreign := w.inGKE("template")
	w.succeeds(w.api.DeleteCluster(w.Context(), &slipwayv1.DeleteClusterRequest{Name: named("template"), Abandon: true}))
	w.sim.RemoveCluster(named("template"))
	foreign.Name, foreign.Id = id, "foreign"
	delete(foreign.GetResourceLabels(), "slipway-uid")
	w.must(w.sim.PutCluster(named(id), foreign))
	w.sim.ClearCalls()
	return w.inGKE(id)
}

func TestAnIgnoredUpdateIsNotApplied(t *testing.T) {
	onBothTransports(t, func(w *world) {
		w.create("shop", twoPools)
		w.addFault(gkesim.Fault{Method: "SetLabels", Effect: gkesim.EffectIgnore})
		w.fails(w.update("shop", `spec: {labels: {env: prod}, nodePools: [{name: jobs, nodeCount: 1}]}`)).
			with(codes.FailedPrecondition, "NOT_APPLIED", "spec.labels[env]", "prod")
		w.wantWrites("SetLabels", "SetLabels", "SetLabels", "SetNodePoolSize")
		cluster := w.settle("shop")
		equal(w, "state", cluster.GetState(), slipwayv1.Cluster_ACTIVE)
		w.contains("condition", condition(cluster, "Applied"), "FALSE Unapplied: Not applied: spec.labels[env].")

		// Only a request that names the field, or a reconcile, tries it again.
		w.sim.ClearFaults()
		w.succeeds(w.update("shop", `spec: {labels: {other: x}}`))
		equal(w, "label after another's change", w.inGKE("shop").GetResourceLabels()["env"], "dev")
		w.succeeds(w.reconcile("shop", 0))
		equal(w, "label after a reconcile", w.inGKE("shop").GetResourceLabels()["env"], "prod")
		w.contains("condition", condition(w.get("shop"), "Applied"), "TRUE")
	})
}

func TestAnIgnoredDisruptionIsTriedOnce(t *testing.T) {
	w := newWorld(t)
	w.create("shop", twoPools)
	w.addFault(gkesim.Fault{Method: "UpdateNodePool", Effect: gkesim.EffectIgnore})
	w.fails(w.update("shop", `spec: {nodePools: [{name: web, machineType: n2-standard-8}]}`, upTo(slipwayv1.Plan_RECREATE_NODES))).
		with(codes.FailedPrecondition, "NOT_APPLIED", "spec.nodePools[web].machineType")
	w.wantWrites("UpdateNodePool")
}

func TestGKEsWordsReachTheCaller(t *testing.T) {
	onBothTransports(t, func(w *world) {
		w.create("shop", twoPools)
		w.addFault(gkesim.Fault{Method: "SetLabels", Effect: gkesim.EffectFailOperation, Code: codes.Internal, Message: "the hamsters are tired", Times: 1})
		w.fails(w.update("shop", `spec: {labels: {a: b}}`)).with(codes.FailedPrecondition, "GKE_FAILED", "the hamsters are tired")
		w.addFault(gkesim.Fault{Method: "SetLabels", Effect: gkesim.EffectError, Code: codes.InvalidArgument, Message: "not today", Times: 1})
		w.fails(w.update("shop", `spec: {labels: {a: b}}`)).with(codes.FailedPrecondition, "GKE_REFUSED", "not today")
		w.wantWrites("SetLabels", "SetLabels")
	})
}

func TestAFailureAbortsTheUpdatesBehindIt(t *testing.T) {
	w := newWorld(t)
	w.create("shop", twoPools)
	w.addFault(gkesim.Fault{Method: "SetLabels", Effect: gkesim.EffectFailOperation, Code: codes.Internal, Message: "broken"})
	release := w.sim.HoldOperations()
	first := w.accepted(w.update("shop", `spec: {labels: {a: b}}`))
	second := w.accepted(w.update("shop", `spec: {nodePools: [{name: jobs, nodeCount: 1}]}`))
	release()
	w.fails(second, nil).with(codes.Aborted, "EARLIER_OPERATION_FAILED", first.GetName())
	w.settle("shop")
	w.wantWrites("SetLabels")
}

func TestUpdatesQueueBehindACreate(t *testing.T) {
	w := newWorld(t)
	release := w.sim.HoldOperations()
	w.awaitWaitingFor(w.accepted(w.tryCreate("shop", twoPools)), "GKE to finish")
	equal(w, "state", w.get("shop").GetState(), slipwayv1.Cluster_CREATING)
	const bigger = `spec: {nodePools: [{name: web, machineType: n2-standard-8}]}`
	w.refused(w.update("shop", bigger)).with(codes.FailedPrecondition, "IMPACT_EXCEEDED", "machineType")
	w.accepted(w.update("shop", bigger, upTo(slipwayv1.Plan_RECREATE_NODES)))
	last := w.accepted(w.update("shop", `spec: {labels: {a: b}}`))
	release()
	w.succeeds(last, nil)
	w.wantWrites("CreateCluster", "UpdateNodePool", "SetLabels")
}

func TestCancelAwaitsTheCurrentCallAndStartsNoMore(t *testing.T) {
	onBothTransports(t, func(w *world) {
		w.create("shop", twoPools)
		release := w.sim.HoldOperations()
		op := w.accepted(w.update("shop", `spec: {labels: {a: b}, nodePools: [{name: more, nodeCount: 1}]}`))
		w.awaitWaitingFor(op, "GKE to finish")
		w.must(w.cancel(op))
		w.refresh("shop")
		equal(w, "open while GKE works", len(w.operations("NOT done")), 1)
		release()
		w.fails(op, nil).with(codes.Canceled, "CANCELLED")
		w.contains("condition", condition(w.settle("shop"), "Applied"), "Not applied: spec.nodePools[more].")
		equal(w, "what was done stays", w.inGKE("shop").GetResourceLabels()["a"], "b")
		w.wantWrites("SetLabels")
	})
}

func TestADeleteCancelsACreate(t *testing.T) {
	w := newWorld(t)
	release := w.sim.HoldOperations()
	create := w.accepted(w.tryCreate("shop", twoPools))
	w.awaitWaitingFor(create, "GKE to finish")
	remove := w.accepted(w.delete("shop")) // protected, but never seen running
	equal(w, "asking again", w.accepted(w.delete("shop")).GetName(), remove.GetName())
	w.refused(w.update("shop", `team: x`)).with(codes.FailedPrecondition, "WRONG_STATE", "being deleted")
	release()
	w.fails(create, nil).with(codes.Canceled, "CANCELLED")
	w.succeeds(remove, nil)
	w.wantWrites("CreateCluster", "DeleteCluster")
	equal(w, "clusters in GKE", len(w.sim.Clusters()), 0)
}

func TestOnlyADeleteStopsAReplacement(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `{deletionProtection: false, spec: {networking: {dataplane: LEGACY}}}`)
	release := w.sim.HoldOperations()
	op := w.accepted(w.update("shop", `spec: {networking: {dataplane: V2}}`, upTo(slipwayv1.Plan_REPLACE_CLUSTER)))
	w.awaitWaitingFor(op, "GKE to finish")
	w.refused(nil, w.cancel(op)).with(codes.FailedPrecondition, "WRONG_STATE", "delete")
	remove := w.accepted(w.delete("shop"))
	release()
	w.succeeds(remove, nil)
	w.wantWrites("DeleteCluster")
}

func TestTheWorkerChecksConsentAgain(t *testing.T) {
	w := newWorld(t)
	w.create("shop", twoPools)
	// Acceptance plans against the last read, which does not have this.
	w.changeOutside("shop", func(c *containerpb.Cluster) { pool(c, "jobs").Config.MachineType = "e2-small" })
	const change = `spec: {nodePools: [{name: web, machineType: n2-standard-8}, {name: jobs, machineType: e2-standard-2}]}`
	w.fails(w.update("shop", change, upTo(slipwayv1.Plan_RECREATE_NODES))).with(codes.Aborted, "PLAN_CHANGED", "spec.nodePools[jobs]")
	w.wantWrites()
	w.succeeds(w.update("shop", change, upTo(slipwayv1.Plan_RECREATE_NODES)))
	w.wantWrites("UpdateNodePool", "UpdateNodePool")
}

func TestLostRepliesAreNotRepeated(t *testing.T) {
	w := newWorld(t)
	w.addFault(gkesim.Fault{Method: "CreateCluster", Effect: gkesim.EffectLoseReply})
	w.addFault(gkesim.Fault{Method: "UpdateNodePool", Effect: gkesim.EffectLoseReply})
	w.addFault(gkesim.Fault{Method: "DeleteCluster", Effect: gkesim.EffectLoseReply})
	w.succeeds(w.tryCreate("shop", twoPools+"deletionProtection: false"))
	w.succeeds(w.update("shop", `spec: {nodePools: [{name: web, machineType: n2-standard-8}]}`, upTo(slipwayv1.Plan_RECREATE_NODES)))
	w.succeeds(w.delete("shop"))
	w.wantWrites("CreateCluster", "UpdateNodePool", "DeleteCluster")
}

func TestRequestsAreAcceptedWhileGKEIsDown(t *testing.T) {
	w := newWorld(t)
	w.addFault(gkesim.Fault{Effect: gkesim.EffectError, Code: codes.Unavailable, Message: "down for the count"})
	op := w.accepted(w.tryCreate("shop", `spec: {minVersion: "1.33"}`))
	w.awaitWaitingFor(op, "down for the count")
	w.refused(w.api.RefreshCluster(w.Context(), &slipwayv1.RefreshClusterRequest{Name: named("shop")})).with(codes.Unavailable, "UNAVAILABLE", "down for the count")
	w.sim.ClearFaults()
	w.addFault(gkesim.Fault{Method: "CreateCluster", Effect: gkesim.EffectError, Code: codes.ResourceExhausted, Message: "Quota exceeded for quota metric 'Write requests'", Times: 2})
	w.addFault(gkesim.Fault{Method: "CreateCluster", Effect: gkesim.EffectError, Code: codes.Unavailable, Times: 2})
	w.succeeds(op, nil)
	equal(w, "clusters in GKE", len(w.sim.Clusters()), 1)
}

func TestOneFailingProjectDoesNotHoldUpAnother(t *testing.T) {
	const clusters = 160 // more than a process has workers
	var hanging atomic.Int32
	// The calls ignore their deadline. Otherwise the other project would get a
	// worker whenever one timed out, and only its speed would show the difference.
	hang := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		if r, ok := request.(interface{ GetName() string }); ok && strings.HasPrefix(r.GetName(), "projects/acme-prod/") {
			hanging.Add(1)
			<-t.Context().Done()
		}
		return invoke(ctx, method, request, reply, conn, options...)
	}
	w := newWorld(t, withoutWorker)
	for i := range clusters {
		w.accepted(w.api.CreateCluster(w.Context(), &slipwayv1.CreateClusterRequest{Parent: "projects/acme-prod/locations/europe-west1", ClusterId: fmt.Sprint("stuck-", i)}))
	}
	w.config.GKE.DialOptions = []grpc.DialOption{grpc.WithChainUnaryInterceptor(hang)}
	// A paced operation makes no call, and so would leave its worker free even without a bulkhead.
	w.config.Reconcile.WritesPerMinute = 100 * clusters
	w.restart(withWorker)
	w.until("calls hang, and every cluster has had a worker", func() bool {
		return hanging.Load() > 0 && w.queryText(`SELECT count(*)::text FROM clusters WHERE pass = 0`) == "0"
	})

	w.create("shop", twoPools)
	equal(w, "the failing project has more clusters than it got workers", hanging.Load() < clusters, true)
}

func TestWritesArePacedPerProject(t *testing.T) {
	w := newWorld(t, func(w *world) { w.config.Reconcile.WritesPerMinute = 1 })
	w.create("first", "{}")
	w.awaitWaitingFor(w.accepted(w.tryCreate("second", "{}")), "paced")
	w.wantWrites()
	w.succeeds(w.api.CreateCluster(w.Context(), &slipwayv1.CreateClusterRequest{Parent: "projects/acme-prod/locations/europe-west1", ClusterId: "other"}))
}

func TestWaitsForGKEsOwnOperation(t *testing.T) {
	w := newWorld(t)
	w.create("shop", twoPools)
	own, err := w.sim.StartOperation(gkesim.OwnOperation{Cluster: named("shop")})
	w.must(err)
	op := w.accepted(w.update("shop", `spec: {nodePools: [{name: more, nodeCount: 1}]}`))
	w.awaitWaitingFor(op, own)
	w.must(w.sim.FinishOperation(own))
	w.succeeds(op, nil)
	equal(w, "pools", len(w.inGKE("shop").GetNodePools()), 3)
}

func TestAStockoutKeepsTheRecord(t *testing.T) {
	t.Parallel()
	for name, wreckRemoved := range map[string]bool{"with the wreck": false, "after GKE removed it": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sim.SetStockouts("europe-west1-c")
			for _, id := range []string{"retried", "deleted"} {
				w.fails(w.tryCreate(id, `spec: {nodeLocations: [europe-west1-b, europe-west1-c]}`)).with(codes.ResourceExhausted, "STOCKOUT", "europe-west1-c")
				equal(w, "state", w.get(id).GetState(), slipwayv1.Cluster_FAILED)
				w.contains("condition", condition(w.get(id), "Applied"), "europe-west1-c")
				if wreckRemoved {
					w.sim.RemoveCluster(named(id))
				}
			}
			w.sim.SetStockouts()
			w.succeeds(w.reconcile("retried", 0))
			w.succeeds(w.delete("deleted"))
			equal(w, "state", w.get("retried").GetState(), slipwayv1.Cluster_ACTIVE)
			equal(w, "clusters in GKE", len(w.sim.Clusters()), 1)
		})
	}
}

func TestAPoolThatFailedIsShownAndRecovers(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `spec: {nodeLocations: [europe-west1-b]}`)
	w.sim.SetStockouts("europe-west1-b")
	w.fails(w.update("shop", `spec: {nodePools: [{name: more, nodeCount: 1}]}`)).with(codes.ResourceExhausted, "STOCKOUT", "more")
	cluster := w.settle("shop")
	w.contains("conditions", condition(cluster, "Ready")+condition(cluster, "Applied"), "FALSE PoolUnhealthy: Pool more", "spec.nodePools[more]")
	w.succeeds(w.update("shop", `spec: {labels: {a: b}}`)) // the pool is not this request's business

	w.sim.SetStockouts()
	w.succeeds(w.reconcile("shop", 0))
	w.contains("condition", condition(w.get("shop"), "Ready"), "TRUE")
	w.wantWrites("CreateNodePool", "SetLabels")
}

func TestSomeoneElsesClusterIsNeverTouched(t *testing.T) {
	w := newWorld(t)
	foreign := w.putForeign("shop")
	w.refused(w.api.PlanCluster(w.Context(), &slipwayv1.PlanClusterRequest{Cluster: w.cluster("shop", "{}")})).with(codes.AlreadyExists, "NAME_TAKEN")
	const block = `spec: {networking: {podCidr: 10.64.0.0/16}}`
	w.fails(w.tryCreate("shop", block)).with(codes.AlreadyExists, "NAME_TAKEN", "adopt")
	equal(w, "what is shown of it", w.get("shop").GetStatus().GetEndpoint(), "")
	w.succeeds(w.delete("shop"))
	w.wantWrites()
	equal(w, "their cluster", w.inGKE("shop").GetEtag(), foreign.GetEtag())
	w.accepted(w.tryCreate("another-name", block))
}

func TestALookalikeUnderOurNameIsNeverTouched(t *testing.T) {
	w := newWorld(t)
	w.create("shop", twoPools+"deletionProtection: false")
	w.changeOutside("shop", func(c *containerpb.Cluster) { c.Id = "recreated-with-our-label" })
	w.fails(w.update("shop", `spec: {labels: {a: b}}`)).with(codes.AlreadyExists, "NAME_TAKEN")
	equal(w, "state", w.get("shop").GetState(), slipwayv1.Cluster_MISSING)
	w.succeeds(w.delete("shop"))
	w.wantWrites()
}

func TestComputeQuotaIsNotAPermissionProblem(t *testing.T) {
	w := newWorld(t)
	w.sim.SetQuotas(gkesim.Quotas{CPUsPerRegion: 4})
	w.fails(w.tryCreate("shop", twoPools)).with(codes.ResourceExhausted, "GKE_QUOTA", "CPUS")
	// An update may mend and retry a cluster that never ran.
	w.succeeds(w.update("shop", `spec: {nodeLocations: [europe-west1-b], nodePools: [{name: small, nodeCount: 1}]}`, mask("*")))
	equal(w, "state", w.get("shop").GetState(), slipwayv1.Cluster_ACTIVE)
}

func TestOneKindOfErrorDoesNotUseUpTheRetriesOfAnother(t *testing.T) {
	w := newWorld(t, built)
	updates := map[string]*operation{}
	for _, first := range []gkesim.Fault{{Code: codes.Internal}, {Code: codes.Aborted, Message: "The etag does not match"}} {
		for _, then := range []codes.Code{codes.NotFound, codes.AlreadyExists} {
			id := strings.ToLower(first.Code.String() + "-" + then.String())
			w.create(id, "{}")
			first.Method, first.Resource, first.Effect, first.Times = "SetLabels", id, gkesim.EffectError, 3
			w.addFault(first)
			w.addFault(gkesim.Fault{Method: "SetLabels", Resource: id, Effect: gkesim.EffectError, Code: then, Message: then.String(), Times: 1})
			updates[id] = w.accepted(w.update(id, `spec: {labels: {a: b}}`))
		}
	}
	for id, op := range updates {
		expect(w, "the error of the update of "+id, w.wait(op).GetError().GetMessage(), "")
		expect(w, "the label of "+id, w.inGKE(id).GetResourceLabels()["a"], "b")
	}
}
