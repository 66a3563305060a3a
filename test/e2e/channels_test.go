package e2e

import (
	"fmt"
	"testing"

	"google.golang.org/grpc/codes"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

func TestAnOlderCustomerCanHaveNoChannel(t *testing.T) {
	w := newWorld(t, built, olderCustomer)
	const none = `spec: {releaseChannel: NONE}`
	w.refused(w.tryCreate("auto", `spec: {mode: AUTOPILOT, releaseChannel: NONE}`)).with(codes.InvalidArgument, "INVALID_SPEC", "spec.releaseChannel")
	w.create("other", twoPools)
	w.contains("warnings", fmt.Sprint(w.plan("other", none).GetWarnings()), "older customers")

	w.create("shop", none)
	equal(w, "GKE's channel", w.inGKE("shop").GetReleaseChannel().GetChannel(), 0)
	equal(w, "observed", w.get("shop").GetStatus().GetObserved().GetReleaseChannel(), slipwayv1.ClusterSpec_NONE)
	list, err := w.api.ListClusters(w.Context(), &slipwayv1.ListClustersRequest{Parent: parent, Filter: "releaseChannel = NONE"})
	w.must(err)
	equal(w, "clusters listed", len(list.GetClusters()), 1)
	equal(w, "cluster listed", list.GetClusters()[0].GetName(), named("shop"))

	w.succeeds(w.abandon("shop"))
	adopted := w.response(w.succeeds(w.api.AdoptCluster(w.Context(), &slipwayv1.AdoptClusterRequest{Name: named("shop")})))
	equal(w, "adopted channel", adopted.GetSpec().GetReleaseChannel(), slipwayv1.ClusterSpec_RELEASE_CHANNEL_UNSPECIFIED)
}

func TestANewCustomerIsToldThatGKERefusesNoChannel(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", twoPools)
	w.fails(w.update("shop", `spec: {releaseChannel: NONE}`)).with(codes.FailedPrecondition, "GKE_REFUSED", "release channel")
}

func TestAnExclusionCanLastUntilTheEndOfSupport(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", `spec: {minVersion: "1.34", nodePools: [{name: web, nodeCount: 1}], maintenance: {exclusions: [
		{name: hold, startTime: "2020-01-01T00:00:00Z", scope: NO_MINOR_UPGRADES, endTimeBehavior: UNTIL_END_OF_SUPPORT}]}}`)
	end := func(c *slipwayv1.Cluster) int64 {
		return c.GetStatus().GetObserved().GetMaintenance().GetExclusions()[0].GetEndTime().GetSeconds()
	}
	first := end(w.get("shop"))

	w.must(w.sim.AutoUpgradeControlPlane(named("shop"), "1.35"))
	upgraded := w.refresh("shop")
	equal(w, "GKE has moved the end", end(upgraded) > first, true)
	equal(w, "drift", drift(upgraded), "")

	const disruptive = `spec: {nodePools: [{name: web, machineType: n2-standard-8}]}`
	w.refused(w.update("shop", disruptive, upTo(slipwayv1.Plan_RECREATE_NODES))).with(codes.FailedPrecondition, "FROZEN", "hold", "the end of support")
}
