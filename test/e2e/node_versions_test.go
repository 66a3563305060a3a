package e2e

import (
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

const (
	fourMinorsBehind = `spec: {releaseChannel: EXTENDED, minVersion: "1.31", nodePools: [{name: web, nodeCount: 1}, {name: db, nodeCount: 1}]}`
	everythingTo135  = `spec: {minVersion: "1.35", minNodeVersion: "1.35"}`
)

func TestOneRequestUpgradesAClusterThatIsFarBehind(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", fourMinorsBehind)
	w.refused(w.update("shop", everythingTo135)).with(codes.FailedPrecondition, "IMPACT_EXCEEDED", "spec.minNodeVersion")
	w.refused(w.update("shop", `spec: {minNodeVersion: "1.32"}`, upTo(slipwayv1.Plan_RECREATE_NODES))).
		with(codes.InvalidArgument, "INVALID_SPEC", "spec.minNodeVersion", "raise spec.minVersion")
	w.wantWrites()

	plan := w.plan("shop", everythingTo135)
	op := w.succeeds(w.update("shop", everythingTo135, upTo(slipwayv1.Plan_RECREATE_NODES), withDigest(plan.GetDigest())))
	equal(w, "steps shown", len(plan.GetSteps()), 12)
	equal(w, "writes, none of them refused", len(w.writes()), 12)
	status := w.response(op).GetStatus()
	w.contains("the control plane", status.GetControlPlaneVersion(), "1.35.")
	w.contains("the oldest pool", status.GetNodeVersion(), "1.35.")
	w.contains("condition", condition(w.response(op), "Applied"), "TRUE")

	w.changeOutside("shop", func(c *containerpb.Cluster) { pool(c, "db").Version = "1.34.9-gke.1322000" })
	equal(w, "drift", drift(w.settle("shop")), "spec.minNodeVersion 1.35 1.34.9-gke.1322000")
	w.succeeds(w.reconcile("shop", slipwayv1.Plan_RECREATE_NODES))
	w.contains("the oldest pool", w.get("shop").GetStatus().GetNodeVersion(), "1.35.")
}

func TestSomeoneElsesPoolThatWouldFallBehindStopsAnUpgrade(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", fourMinorsBehind)
	w.must(w.sim.AddAutoprovisionedPool(named("shop"), "nap-theirs"))
	w.outcome(w.update("shop", everythingTo135, upTo(slipwayv1.Plan_RECREATE_NODES))).with(codes.FailedPrecondition, "WRONG_STATE", "pool nap-theirs")
	w.wantWrites()
}

func TestAFailedUpgradeOfOnePoolLeavesTheFloorUnapplied(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", fourMinorsBehind)
	w.refuseCalls("UpdateNodePool")
	w.fails(w.update("shop", everythingTo135, upTo(slipwayv1.Plan_RECREATE_NODES))).with(codes.FailedPrecondition, "GKE_REFUSED", "Upgrade pool db")
	w.contains("condition", condition(w.get("shop"), "Applied"), "FALSE", "spec.minNodeVersion")
	w.sim.ClearFaults()
	w.succeeds(w.update("shop", everythingTo135, upTo(slipwayv1.Plan_RECREATE_NODES)))
	w.contains("the oldest pool", w.get("shop").GetStatus().GetNodeVersion(), "1.35.")
}
