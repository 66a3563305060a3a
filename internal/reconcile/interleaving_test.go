package reconcile_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/gkesim"
)

const onePool = `{deletionProtection: false, spec: {nodeLocations: [europe-west1-b], nodePools: [{name: web, nodeCount: 1}]}}`

func (w *world) reconcile() string {
	w.Helper()
	return w.submit(&changev1.Change{Verb: changev1.Change_RECONCILE}).ID
}

func TestAskingForTheOldDataplaneDuringAMigrationDoesNotSucceed(t *testing.T) {
	onVirtualClock(t, nightly, func(w *world) {
		migration := w.apply(`spec: {networking: {dataplane: V2}}`)
		w.run(time.Minute)
		w.wantPhase(migration, cluster.Aside)
		w.submit(&changev1.Change{Verb: changev1.Change_CANCEL, OperationId: migration})
		w.fails(migration, "cancelled")

		// GKE still shows LEGACY, but nothing can keep it so.
		decision, refusal := w.Submit(w.Context(), w.change(`spec: {networking: {dataplane: LEGACY}}`))
		if refusal == nil {
			w.fails(decision.Operation.ID, "dataplane")
		} else if !strings.Contains(refusal.Error(), "dataplane") {
			w.Errorf("the refusal should name the dataplane: %v", refusal)
		}
	})
}

func TestAReconcileDoesNotSucceedWithoutSeeingAPoolsSize(t *testing.T) {
	onVirtualClock(t, onePool, func(w *world) {
		w.must(w.sim.SetPoolSize(w.Name.String(), "web", 4))
		w.must(w.sim.AddFault(gkesim.Fault{Method: "GetInstanceGroupManager", Effect: gkesim.EffectError, Code: codes.NotFound}))
		w.fails(w.reconcile(), "instance group")
	})
}

func TestAPoolIsNotCopiedFromAnOldRead(t *testing.T) {
	for _, method := range []string{"GetCluster", "GetInstanceGroupManager"} {
		t.Run(method, func(t *testing.T) {
			onVirtualClock(t, onePool, func(w *world) {
				w.must(w.sim.SetPoolSize(w.Name.String(), "web", 4))
				w.must(w.sim.AddFault(gkesim.Fault{Method: method, Effect: gkesim.EffectError, Code: codes.PermissionDenied, Times: 1}))
				change := w.change(`spec: {nodePools: [{name: next, replaces: web, spot: true}]}`)
				change.Consent.MaxImpact = slipwayv1.Plan_DELETE_NODE_POOL
				if _, refusal := w.Submit(w.Context(), change); refusal == nil {
					t.Fatal("it was accepted, though GKE could not be read")
				}

				again, refusal := w.Submit(w.Context(), change)
				w.must(refusal)
				w.finishes(again.Operation.ID, time.Hour, "CreateNodePool DeleteNodePool")
				if size, _ := w.sim.PoolSize(w.Name.String(), "next"); size != 4 {
					t.Errorf("the successor has %d nodes, want 4", size)
				}
			})
		})
	}
}

func TestAPoolIsCopiedAsSoonAsItsSizeCanBeReadAgain(t *testing.T) {
	onVirtualClock(t, onePool, func(w *world) {
		w.must(w.sim.AddFault(gkesim.Fault{Method: "GetInstanceGroupManager", Effect: gkesim.EffectError, Code: codes.NotFound}))
		w.fails(w.reconcile(), "instance group")
		w.sim.ClearFaults()
		w.finishes(w.submit(w.masked(`spec: {nodePools: [{name: next, replaces: web}]}`, "spec.nodePools.next")).ID, time.Hour, "CreateNodePool DeleteNodePool")
	})
}

func TestAClusterThatRanAndBrokeBetweenTwoReadsIsNotAFailedCreation(t *testing.T) {
	onVirtualClock(t, onePool, func(w *world) {
		w.sim.RemoveCluster(w.Name.String())
		w.Wake()
		w.until("it is missing", time.Minute, func() bool { return w.Record.Phase == cluster.Missing })
		create := w.reconcile()
		w.until("GKE has the create", time.Minute, func() bool { return w.sim.Cluster(w.Name.String()) != nil })

		time.Sleep(time.Hour) // with no worker
		broken := w.sim.Cluster(w.Name.String())
		broken.Status = containerpb.Cluster_ERROR
		w.must(w.sim.PutCluster(w.Name.String(), broken))
		w.fails(create, "ERROR")

		if decision, refusal := w.Submit(w.Context(), &changev1.Change{Verb: changev1.Change_RECONCILE}); refusal == nil {
			w.fails(decision.Operation.ID, "")
		}
		w.wantWrites("CreateCluster")
	})
}

func TestAStaleReadOfTheOldClusterDoesNotDisownItsSuccessor(t *testing.T) {
	onVirtualClock(t, onePool, func(w *world) {
		old := w.sim.Cluster(w.Name.String())
		replace := w.change(`spec: {networking: {podCidr: 10.64.0.0/14}}`)
		replace.Consent.MaxImpact = slipwayv1.Plan_REPLACE_CLUSTER
		id := w.submit(replace).ID
		w.until("GKE has the create", time.Minute, func() bool {
			return w.Record.Phase == cluster.Rebuilding && w.sim.Cluster(w.Name.String()) != nil
		})
		w.stale = old
		w.finishes(id, time.Minute, "DeleteCluster CreateCluster")
		if w.stale != nil {
			w.Error("the old cluster was never shown")
		}
	})
}

func TestAStaleReadOfAFailedCreationDoesNotDisownTheNextTry(t *testing.T) {
	onVirtualClock(t, onePool, func(w *world) {
		replace := w.change(`spec: {networking: {podCidr: 10.64.0.0/14}}`)
		replace.Consent.MaxImpact = slipwayv1.Plan_REPLACE_CLUSTER
		w.sim.SetStockouts("europe-west1-b")
		w.fails(w.submit(replace).ID, "GCE_STOCKOUT")
		w.sim.SetStockouts()
		w.forgetCalls()

		failed, id := w.sim.Cluster(w.Name.String()), w.reconcile()
		w.until("GKE has the create", time.Minute, func() bool {
			live := w.sim.Cluster(w.Name.String())
			return live != nil && live.GetId() != failed.GetId()
		})
		w.stale = failed
		w.finishes(id, time.Minute, "DeleteCluster CreateCluster")
		if w.stale != nil {
			w.Error("the failed cluster was never shown")
		}
	})
}

func TestQuotaCountsTheNodesThatANewZoneWillGet(t *testing.T) {
	onVirtualClock(t, `spec: {nodeLocations: [europe-west1-b], nodePools: [{name: web, autoscaling: {minNodes: 1, maxNodes: 2}}]}`, func(w *world) {
		w.must(w.sim.SetPoolSize(w.Name.String(), "web", 5))
		w.Wake()
		w.run(time.Minute)
		w.apply(`spec: {nodeLocations: [europe-west1-b, europe-west1-c]}`)
		if got := w.Record.MaxNodes(); got != 10 {
			w.Errorf("five nodes in each of two zones count as %d", got)
		}
	})
}

func TestQuotaKeepsASizeThatCannotBeRead(t *testing.T) {
	onVirtualClock(t, `spec: {nodeLocations: [europe-west1-b], nodePools: [{name: web, nodeCount: 25}]}`, func(w *world) {
		w.finishes(w.submit(w.masked(`spec: {}`, "spec.nodePools.web.nodeCount")).ID, time.Minute, "")
		w.must(w.sim.AddFault(gkesim.Fault{Method: "GetInstanceGroupManager", Effect: gkesim.EffectError, Code: codes.NotFound}))
		w.Wake()
		w.run(time.Second)
		if got := w.Record.MaxNodes(); got != 25 {
			w.Errorf("25 nodes count as %d", got)
		}
	})
}

func TestAProtectedClusterThatWasNeverReadBackIsNotDeleted(t *testing.T) {
	onVirtualClock(t, onePool, func(w *world) {
		w.finishes(w.submit(&changev1.Change{Verb: changev1.Change_DELETE}).ID, time.Minute, "DeleteCluster")
		w.forgetCalls()
		create := w.apply(`deletionProtection: true`)
		w.until("GKE has the create", time.Minute, func() bool { return w.sim.Cluster(w.Name.String()) != nil })
		w.must(w.sim.AddFault(gkesim.Fault{Method: "GetCluster", Effect: gkesim.EffectError, Code: codes.PermissionDenied}))
		w.fails(create, "refused to show")

		w.sim.ClearFaults()
		w.fails(w.submit(&changev1.Change{Verb: changev1.Change_DELETE}).ID, "the cluster is protected")
		w.wantWrites("CreateCluster")
	})
}

func TestAProtectedClusterThatRanDuringAPauseIsNotDeleted(t *testing.T) {
	onVirtualClock(t, onePool, func(w *world) {
		w.finishes(w.submit(&changev1.Change{Verb: changev1.Change_DELETE}).ID, time.Minute, "DeleteCluster")
		release := w.sim.HoldOperations()
		w.apply(`deletionProtection: true`)
		w.run(time.Minute)
		remove := w.submit(&changev1.Change{Verb: changev1.Change_DELETE}).ID
		w.submit(&changev1.Change{Verb: changev1.Change_PAUSE})
		release()
		w.run(time.Minute)

		w.Wake()
		w.run(time.Minute)
		if ready := w.Record.Status.GetConditions()[0]; ready.GetStatus() != slipwayv1.Condition_TRUE {
			w.Errorf("a refresh should find it ready: %v", ready)
		}
		w.fails(remove, "the cluster is protected")
	})
}

func TestAnAbandonWaitsOutADeleteThatMayStillLand(t *testing.T) {
	onVirtualClock(t, onePool, func(w *world) {
		w.must(w.sim.AddFault(gkesim.Fault{Method: "DeleteCluster", Effect: gkesim.EffectError, Code: codes.DeadlineExceeded}))
		w.submit(&changev1.Change{Verb: changev1.Change_DELETE})
		w.run(time.Millisecond)
		abandon := w.submit(&changev1.Change{Verb: changev1.Change_ABANDON}).ID
		w.run(15 * time.Second)
		w.wantPhase(abandon, cluster.Retrying)
		w.finishes(abandon, time.Minute, "SetLabels")
	})
}

func TestTheQueueHasRoomForFewerOperationsOfALargeCluster(t *testing.T) {
	var metadata []string
	for i := range 40 {
		metadata = append(metadata, fmt.Sprintf("k%d: %s", i, strings.Repeat("x", 25_000)))
	}
	for name, c := range map[string]struct {
		metadata []string
		room     int
	}{"small": {nil, 25}, "300 kB": {metadata[:12], 5}, "a megabyte": {metadata, 3}} {
		t.Run(name, func(t *testing.T) {
			onVirtualClock(t, `spec: {nodePools: [{name: web, nodeCount: 1, metadata: {`+strings.Join(c.metadata, ", ")+`}}]}`, func(w *world) {
				for i := range c.room {
					w.apply(fmt.Sprintf("spec: {labels: {a: v%d}}", i))
				}
				if _, err := w.Submit(w.Context(), w.change(newLabel)); err == nil || !strings.Contains(err.Error(), "wait for them, or cancel some") {
					w.Errorf("the queue should be full, and the error is %v", err)
				}
				w.run(time.Hour)
				w.forgetCalls()
				w.finishes(w.apply(newLabel), time.Minute, "SetLabels")
			})
		})
	}
}

func TestASuccessorTakesTheSizeThatAnOpenOperationPutsBack(t *testing.T) {
	onVirtualClock(t, wholeSpec("LEGACY", false, tonight, twoPools), func(w *world) {
		w.must(w.sim.SetPoolSize(w.Name.String(), "web", 1))
		w.submit(&changev1.Change{Verb: changev1.Change_RECONCILE})
		succession := w.submit(w.masked(`spec: {nodePools: [{name: new, replaces: web}]}`)).ID
		w.finishes(succession, time.Minute, "SetNodePoolSize CreateNodePool DeleteNodePool")
		if size, _ := w.sim.PoolSize(w.Name.String(), "new"); size != 5 {
			w.Errorf("the successor has %d nodes per zone, want 5", size)
		}
	})
}
