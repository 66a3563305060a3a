package e2e

import (
	"fmt"
	"slices"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
)

func TestSomeoneElsesBrokenPoolIsNotDeletedWithoutConsent(t *testing.T) {
	const declare = `spec: {labels: {a: b}, nodePools: [{name: theirs, nodeCount: 1}]}`
	// It looks just like what a failed creation of ours leaves behind.
	appear := func(w *world) {
		w.changeOutside("shop", func(c *containerpb.Cluster) {
			theirs := addForeignPool(c, "theirs")
			theirs.Status = containerpb.NodePool_ERROR
			theirs.NodeDrainConfig = &containerpb.NodePool_NodeDrainConfig{RespectPdbDuringNodePoolDeletion: new(true)}
		})
		w.refresh("shop")
	}
	eachCase(t, map[string]func(*world){
		"when a request takes it over": func(w *world) {
			appear(w)
			w.outcome(w.update("shop", declare))
		},
		"when GKE refused our own pool of that name": func(w *world) {
			w.refuseCalls("CreateNodePool")
			w.failed(w.update("shop", declare))
			w.sim.ClearFaults()
			appear(w)
		},
	}, func(w *world, takeOver func(*world)) {
		w.create("shop", `spec: {nodePools: [{name: web, nodeCount: 1}]}`)
		takeOver(w)
		equal(w, "disruptions", w.disruptions("shop"), "")
		w.outcome(w.reconcile("shop", 0))
		w.outcome(w.update("shop", `{}`, mask("spec.nodePools.theirs")))
		equal(w, "disruptions after a reconcile and a removal", w.disruptions("shop"), "")
	}, built)
}

func TestOurOwnPoolThatNeverRanIsMadeAgainWithoutConsent(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", `spec: {nodePools: [{name: web, nodeCount: 1}]}`)
	w.addFault(gkesim.Fault{Method: "CreateNodePool", Effect: gkesim.EffectFailOperation, Times: 1})
	w.failed(w.update("shop", `spec: {nodePools: [{name: more, nodeCount: 1}]}`))
	w.succeeds(w.reconcile("shop", 0))
	w.wantWrites("CreateNodePool", "DeleteNodePool", "CreateNodePool")
}

// poolsAAndB is left as it is found: a correction would create a deleted pool again.
const poolsAAndB = `{driftPolicy: REPORT, spec: {nodePools: [{name: a, nodeCount: 1}, {name: b, nodeCount: 1}]}}`

func deletePoolB(w *world) {
	w.changeOutside("shop", func(c *containerpb.Cluster) {
		c.NodePools = slices.DeleteFunc(c.NodePools, func(p *containerpb.NodePool) bool { return p.GetName() == "b" })
	})
}

func hideGroupsOfPoolB(w *world) {
	w.addFault(gkesim.Fault{Method: "GetInstanceGroupManager", Resource: "gke-shop-b-", Effect: gkesim.EffectError, Code: codes.NotFound})
}

func TestTheLastPoolThatCanRunPodsIsNotRemoved(t *testing.T) {
	eachCase(t, map[string]func(*world){
		"the other was deleted, and that was seen": func(w *world) { deletePoolB(w); w.refresh("shop") },
		"the other was deleted just now":           deletePoolB,
		"the other has no instance group":          hideGroupsOfPoolB,
	}, func(w *world, loseB func(*world)) {
		w.create("shop", poolsAAndB)
		loseB(w)
		removal := w.outcome(w.update("shop", `{}`, mask("spec.nodePools.a"), upTo(slipwayv1.Plan_DELETE_NODE_POOL)))
		equal(w, "disruptions", w.disruptions("shop"), "")
		removal.with(codes.FailedPrecondition, "WRONG_STATE")
	}, built)
}

func TestAPoolWithoutNodesIsNotReadyButFailsOnlyItsOwnChanges(t *testing.T) {
	eachCase(t, map[string]bool{"it is absent": true, "it has no instance group": false}, func(w *world, absent bool) {
		w.create("shop", poolsAAndB)
		if absent {
			deletePoolB(w)
		} else {
			hideGroupsOfPoolB(w)
		}
		w.contains("condition", condition(w.refresh("shop"), "Ready"), "FALSE")
		w.succeeds(w.update("shop", `spec: {labels: {a: b}}`))
		w.succeeds(w.update("shop", `spec: {nodePools: [{name: a, nodeCount: 2}]}`))
		w.contains("condition after changes to other things", condition(w.get("shop"), "Ready"), "FALSE")
		if !absent {
			w.failed(w.update("shop", `spec: {nodePools: [{name: b, nodeCount: 2}]}`))
		}

		w.sim.ClearFaults()
		w.succeeds(w.reconcile("shop", 0))
		equal(w, "pools", fmt.Sprint(w.poolNames("shop")), "[a b]")
		w.contains("condition after a reconcile", condition(w.get("shop"), "Ready"), "TRUE")
	}, built)
}

func TestAnUpdateDoesNotSucceedUnderAStatusThatIsNotKnown(t *testing.T) {
	const unknown = 99
	eachCase(t, map[string]func(*containerpb.Cluster){
		"of the cluster": func(c *containerpb.Cluster) { c.Status = unknown },
		"of the pool":    func(c *containerpb.Cluster) { pool(c, "jobs").Status = unknown },
	}, func(w *world, change func(*containerpb.Cluster)) {
		w.create("shop", twoPools)
		w.changeOutside("shop", change)
		// It names the pool as it is: a write to the pool would make the simulator show it as RUNNING.
		w.failed(w.update("shop", `spec: {labels: {a: b}, nodePools: [{name: jobs, nodeCount: 2}]}`))
		w.contains("condition", condition(w.get("shop"), "Ready"), "FALSE")
	}, built)
}
