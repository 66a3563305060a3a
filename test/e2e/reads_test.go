package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
)

func TestGoogleIsReadOnlyForARequestThatIsValidAndAllowed(t *testing.T) {
	topic := func(name string) string {
		return fmt.Sprintf(`spec: {observability: {notifications: {enabled: true, topic: %q}}}`, name)
	}
	peering := func(project string) string {
		return fmt.Sprintf(`spec: {controlPlane: {peeringRoutes: {project: %q, exportRoutes: true}}}`, project)
	}
	var calls relay
	w := newWorld(t, built, configured(twoTeams), calls.plugIn)
	w.as("editor-secret").create("shop", `spec: {networking: {privateNodes: true}}`)
	w.as("admin-secret").putForeign("old")
	_, err := w.sim.MakePeered(named("shop"))
	w.must(err)
	w.restart(withoutWorker)
	editor, rival, admin := w.as("editor-secret"), w.as("rival-secret"), w.as("admin-secret")

	// What is allowed is read, so the relay would show the rest too.
	editor.plan("shop", topic("projects/acme-dev/topics/allowed"))
	w.contains("calls", calls.take("allowed"), "projects/acme-dev/topics/allowed")
	digest := editor.plan("shop", peering("acme-prod")).GetDigest()
	w.contains("calls", calls.take("acme-prod"), "projects/acme-prod/global/networks/default")

	for _, c := range []struct {
		what   string
		caller *world
		yaml   string
		code   codes.Code
		reason string
	}{
		{"a path in a topic", editor, topic("projects/acme-dev/topics/a/../../marker"), codes.InvalidArgument, "INVALID_SPEC"},
		{"a path in a peering's project", editor, peering("acme-dev/zones/marker"), codes.InvalidArgument, "INVALID_SPEC"},
		{"a topic in another project", editor, topic("projects/marker-project/topics/news"), codes.InvalidArgument, "INVALID_SPEC"},
		{"a peering in a project that the team lacks", editor, peering("marker-project"), codes.PermissionDenied, "PERMISSION_DENIED"},
		{"another team's cluster", rival, topic("projects/acme-dev/topics/marker"), codes.PermissionDenied, "PERMISSION_DENIED"},
	} {
		w.refused(c.caller.tryPlan("shop", c.yaml)).with(c.code, c.reason)
		expect(w, "calls to plan "+c.what, calls.take("marker"), "")
		w.refused(c.caller.update("shop", c.yaml, withDigest(digest))).with(c.code, c.reason)
		expect(w, "calls to update with "+c.what, calls.take("marker"), "")
	}

	invalid := topic("projects/acme-dev/topics/a/../../marker")
	w.refused(editor.tryPlan("new", invalid)).with(codes.InvalidArgument, "INVALID_SPEC")
	expect(w, "calls to plan a new cluster", calls.take("marker"), "")
	w.refused(rival.tryPlan("new", peering("marker-project"))).with(codes.PermissionDenied, "PERMISSION_DENIED")
	elsewhere := &slipwayv1.Cluster{Name: "projects/marker-project/locations/europe-west1/clusters/new"}
	w.refused(w.api.PlanCluster(rival.Context(), &slipwayv1.PlanClusterRequest{Cluster: elsewhere})).with(codes.PermissionDenied, "PERMISSION_DENIED")
	expect(w, "calls to plan in a project that the team lacks", calls.take("marker"), "")
	w.refused(w.api.AdoptCluster(admin.Context(), &slipwayv1.AdoptClusterRequest{Name: named("old"), Spec: w.cluster("old", invalid).GetSpec()})).
		with(codes.InvalidArgument, "INVALID_SPEC")
	expect(w, "calls to adopt", calls.take("marker"), "")
	w.refused(rival.tryPlan("shop", "{}")).with(codes.PermissionDenied, "PERMISSION_DENIED")
	w.refused(rival.reconcile("shop", 0)).with(codes.PermissionDenied, "PERMISSION_DENIED")
	expect(w, "calls about another team's cluster", calls.take("shop"), "")
}

func TestARecordIsDroppedThoughComputeFails(t *testing.T) {
	eachCase(t, map[string]codes.Code{"for good": codes.PermissionDenied, "for now": codes.Unavailable}, func(w *world, code codes.Code) {
		w.createAll(map[string]string{"deleted": unprotected, "abandoned": unprotected})
		w.addFault(gkesim.Fault{Resource: "instanceGroupManagers", Effect: gkesim.EffectError, Code: code, Message: "Compute does not answer"})
		w.succeeds(w.delete("deleted"))
		equal(w, "the deleted cluster is there", w.inGKE("deleted") != nil, false)
		w.succeeds(w.abandon("abandoned"))
		equal(w, "the abandoned cluster's label", w.inGKE("abandoned").GetResourceLabels()["slipway-uid"], "")
	}, built)
}

func observeTime(cluster *slipwayv1.Cluster) time.Time {
	return cluster.GetStatus().GetObserveTime().AsTime()
}

func TestTheTimeOfTheLastReadStandsStillWhileReadsFail(t *testing.T) {
	w := newWorld(t, built, sweeping)
	w.create("shop", twoPools)
	w.failCalls("GetCluster", codes.Unavailable, "")
	w.refused(w.tryRefresh("shop")).with(codes.Unavailable, "UNAVAILABLE")
	before := observeTime(w.get("shop"))
	for range 5 {
		w.awaitSweeps(1)
		equal(w, "observeTime", observeTime(w.get("shop")), before)
	}
	equal(w, "Swept", condition(w.get("shop"), "Swept"), "absent")
	w.sim.ClearFaults()
	w.until("it moves again", func() bool { return observeTime(w.get("shop")).After(before) })
}

func TestAnUnlistedZoneSpoilsTheSweepOnlyOfClustersThere(t *testing.T) {
	w := newWorld(t, built, sweeping)
	there, elsewhere := []string{"europe-west1-b", "europe-west1"}, []string{"us-central1-a", "us-central1"}
	name := func(location string) string { return "projects/acme-dev/locations/" + location + "/clusters/shop" }
	get := func(location string) *slipwayv1.Cluster {
		cluster, err := w.api.GetCluster(w.Context(), &slipwayv1.GetClusterRequest{Name: name(location)})
		w.must(err)
		return cluster
	}
	for _, location := range append(there, elsewhere...) {
		w.succeeds(w.api.UpdateCluster(w.Context(), &slipwayv1.UpdateClusterRequest{Cluster: &slipwayv1.Cluster{Name: name(location)}, AllowMissing: true}))
	}
	w.sim.SetMissingZones("europe-west1-b")
	for _, location := range there {
		w.until("the sweep fails for "+location, func() bool { return strings.HasPrefix(condition(get(location), "Swept"), "FALSE") })
		w.contains("Swept in "+location, condition(get(location), "Swept"), "europe-west1-b")
	}
	for _, location := range elsewhere {
		equal(w, "Swept in "+location, condition(get(location), "Swept"), "absent")
		since := observeTime(get(location))
		w.until("observeTime moves in "+location, func() bool { return observeTime(get(location)).After(since) })
	}
	w.sim.RemoveCluster(name(elsewhere[0]))
	w.until("a cluster elsewhere is missed", func() bool { return get(elsewhere[0]).GetState() == slipwayv1.Cluster_MISSING })
	equal(w, "state in the zone", get(there[0]).GetState(), slipwayv1.Cluster_ACTIVE)

	w.sim.SetMissingZones()
	w.until("the zone is swept again", func() bool { return condition(get(there[0]), "Swept") == "absent" })
}
