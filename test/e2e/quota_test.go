package e2e

import (
	"fmt"
	"testing"

	"google.golang.org/grpc/codes"
)

// withNodes is a cluster of the shop team with that many nodes, all in one zone.
func withNodes(n int) string {
	return fmt.Sprintf(`{team: shop, spec: {nodeLocations: [europe-west1-b], nodePools: [{name: web, nodeCount: %d}]}}`, n)
}

func TestQuotaCountsWhatAnOpenCreateWillBuild(t *testing.T) {
	eachCase(t, map[string]func(*world) (*operation, error){
		"though its size is unset at once":   func(w *world) (*operation, error) { return w.update("a", `{}`, mask("spec.nodePools.web.nodeCount")) },
		"though its size is lowered at once": func(w *world) (*operation, error) { return w.update("a", withNodes(1)) },
	}, func(w *world, change func(*world) (*operation, error)) {
		create := w.accepted(w.tryCreate("a", withNodes(25)))
		w.accepted(change(w))
		w.refused(w.tryCreate("b", withNodes(25))).with(codes.ResourceExhausted, "QUOTA_EXCEEDED")

		release := w.sim.HoldOperations()
		w.restart(withWorker)
		w.awaitWaitingFor(create, "GKE to finish")
		w.refused(w.tryCreate("b", withNodes(25))).with(codes.ResourceExhausted, "QUOTA_EXCEEDED")
		release()
		w.succeeds(create, nil)
		w.succeeds(w.tryCreate("b", withNodes(5)))
	}, built, configured(thirtyNodes), withoutWorker)
}

func TestQuotaDoesNotCountOnAShrinkThatCanBeCancelled(t *testing.T) {
	w := newWorld(t, built, configured(thirtyNodes))
	w.create("a", withNodes(1))
	w.create("b", withNodes(1))
	release := w.sim.HoldOperations()
	grow := w.accepted(w.update("a", withNodes(29)))
	w.awaitWaitingFor(grow, "GKE to finish")
	shrink := w.accepted(w.update("a", withNodes(1)))
	w.refused(w.update("b", withNodes(29))).with(codes.ResourceExhausted, "QUOTA_EXCEEDED")

	w.must(w.cancel(shrink))
	release()
	w.succeeds(grow, nil)
	w.fails(shrink, nil).with(codes.Canceled, "CANCELLED")
	equal(w, "nodes", w.size("a", "web")+w.size("b", "web"), 30)
	w.refused(w.update("b", withNodes(2))).with(codes.ResourceExhausted, "QUOTA_EXCEEDED")

	w.succeeds(w.update("a", withNodes(1)))
	w.succeeds(w.update("b", withNodes(29)))
}
