package e2e

import (
	"strings"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
)

const unprotected = twoPools + "deletionProtection: false"

func TestAClusterThatIsListedIsNotAbsent(t *testing.T) {
	notFound := func(times int) gkesim.Fault {
		return gkesim.Fault{Method: "GetCluster", Effect: gkesim.EffectError, Code: codes.NotFound, Times: times}
	}
	eachCase(t, map[string]func(*world){
		"to a delete, after one 404": func(w *world) {
			w.addFault(notFound(1))
			w.succeeds(w.delete("shop"))
			equal(w, "clusters in GKE", len(w.sim.Clusters()), 0)
		},
		"to an abandon, after one 404": func(w *world) {
			w.addFault(notFound(1))
			w.succeeds(w.abandon("shop"))
			equal(w, "the ownership label", w.inGKE("shop").GetResourceLabels()["slipway-uid"], "")
		},
		"to anything, while every read answers 404": func(w *world) {
			w.addFault(notFound(0))
			equal(w, "state", w.refresh("shop").GetState(), slipwayv1.Cluster_ACTIVE)
			equal(w, "an event says that it went missing", strings.Contains(w.events("shop"), "WENT_MISSING"), false)
			w.succeeds(w.update("shop", `spec: {labels: {a: b}}`))
			w.succeeds(w.delete("shop"))
			w.wantWrites("SetLabels", "DeleteCluster")
		},
	}, func(w *world, test func(*world)) {
		w.create("shop", unprotected)
		test(w)
	}, built)
}

func TestA404WithoutACompleteListMakesAClusterUnreadable(t *testing.T) {
	eachCase(t, map[string]func(*world){
		"the list fails":      func(w *world) { w.failCalls("ListClusters", codes.Unavailable, "") },
		"the list is partial": func(w *world) { w.sim.SetMissingZones("europe-west1-b") },
	}, func(w *world, spoilLists func(*world)) {
		w.create("shop", unprotected)
		spoilLists(w)
		w.failCalls("GetCluster", codes.NotFound, "")
		_, err := w.tryRefresh("shop")
		equal(w, "state", w.get("shop").GetState(), slipwayv1.Cluster_ACTIVE)
		equal(w, "answer to a refresh", status.Code(err), codes.Unavailable)
		w.contains("condition", condition(w.get("shop"), "Ready"), "UNKNOWN Unreadable")

		remove := w.accepted(w.delete("shop"))
		w.awaitWaitingFor(remove, "cannot be read")
		w.sim.ClearFaults()
		w.sim.SetMissingZones()
		w.succeeds(remove, nil)
		equal(w, "clusters in GKE", len(w.sim.Clusters()), 0)
	}, built)
}

func TestAClusterThatTurnsUpAgainKeepsItsProtectionAndNeedsConsent(t *testing.T) {
	vanish := func(w *world, id string) (putBack func()) {
		cluster := w.inGKE(id)
		w.sim.RemoveCluster(named(id))
		equal(w, "state", w.refresh(id).GetState(), slipwayv1.Cluster_MISSING)
		return func() { w.must(w.sim.PutCluster(named(id), cluster)) }
	}
	// Each case loses sight of a cluster, and returns once it is back and no operation is open.
	eachCase(t, map[string]func(w *world, id string){
		"after 404s and a reconcile": func(w *world, id string) {
			w.failCalls("GetCluster", codes.NotFound, "")
			w.refresh(id)
			op, err := w.reconcile(id, 0)
			if err != nil { // a server that still sees the cluster may refuse
				w.sim.ClearFaults()
				return
			}
			w.until("the reconcile ends, or tries a create", func() bool { return w.latest(op).GetDone() || w.countCalls("CreateCluster") > 0 })
			w.sim.ClearFaults()
			w.wait(op)
		},
		"after it was gone": func(w *world, id string) { vanish(w, id)() },
		"after a create that was refused": func(w *world, id string) {
			putBack := vanish(w, id)
			w.refuseCalls("CreateCluster")
			w.failed(w.reconcile(id, 0))
			putBack()
			w.sim.ClearFaults()
		},
		"after a create that was not answered": func(w *world, id string) {
			putBack := vanish(w, id)
			w.failCalls("CreateCluster", codes.Unavailable, "")
			op := w.accepted(w.reconcile(id, 0))
			w.until("a create is sent", func() bool { return w.countCalls("CreateCluster") > 0 })
			putBack()
			w.sim.ClearFaults()
			w.wait(op)
		},
	}, func(w *world, loseAndFind func(*world, string)) {
		// One is in ERROR, as a cluster that never ran is. The other has drift whose repair would recreate nodes.
		for id, change := range map[string]func(*containerpb.Cluster){
			"broken":  func(c *containerpb.Cluster) { c.Status = containerpb.Cluster_ERROR },
			"drifted": shrinkMachines,
		} {
			gkeID := w.create(id, twoPools).GetStatus().GetGkeId()
			w.changeOutside(id, change)
			w.settle(id)
			loseAndFind(w, id)
			w.settle(id)
			w.outcome(w.reconcile(id, 0))
			expect(w, id+": disruptions", w.disruptions(id), "")
			expect(w, id+": it is the same cluster", w.get(id).GetStatus().GetGkeId() == gkeID, true)
			w.refused(w.delete(id)).with(codes.FailedPrecondition, "DELETION_PROTECTED")
		}
		equal(w, "drift", drift(w.get("drifted")), "spec.nodePools[jobs].machineType e2-standard-2 e2-small")
		w.refused(w.reconcile("drifted", 0)).with(codes.FailedPrecondition, "IMPACT_EXCEEDED", "machineType")
		w.succeeds(w.reconcile("drifted", slipwayv1.Plan_RECREATE_NODES))
	}, built)
}
