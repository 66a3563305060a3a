package e2e

import (
	"encoding/csv"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

func (w *world) tryList(filter string) (*slipwayv1.ListClustersResponse, error) {
	return w.api.ListClusters(w.Context(), &slipwayv1.ListClustersRequest{Parent: "projects/-/locations/-", Filter: filter})
}

// matching returns the short names of the clusters that match a filter.
func (w *world) matching(filter string) string {
	w.Helper()
	page, err := w.tryList(filter)
	w.must(err)
	equal(w, "the total of "+filter, int(page.GetTotalSize()), len(page.GetClusters()))
	return idsOf(page.GetClusters())
}

func idsOf(clusters []*slipwayv1.Cluster) string {
	var ids []string
	for _, c := range clusters {
		ids = append(ids, path.Base(c.GetName()))
	}
	return strings.Join(ids, " ")
}

func (w *world) summary(filter string) *slipwayv1.FleetSummary {
	w.Helper()
	summary, err := w.api.SummarizeFleet(w.Context(), &slipwayv1.SummarizeFleetRequest{Filter: filter})
	w.must(err)
	return summary
}

// runAt makes GKE show a cluster's control plane and its first pool at the versions.
func (w *world) runAt(id, controlPlane, nodes string) {
	w.Helper()
	w.changeOutside(id, func(c *containerpb.Cluster) {
		c.CurrentMasterVersion = controlPlane
		for _, p := range c.GetNodePools() {
			p.Version = controlPlane
		}
		c.GetNodePools()[0].Version = nodes
	})
	w.refresh(id)
}

func TestVersionsCompareAsVersions(t *testing.T) {
	onBothTransports(t, func(w *world) {
		for id, versions := range map[string][2]string{
			"a": {"1.34.10-gke.20", "1.33.5-gke.1"}, "b": {"1.34.9-gke.1000", "1.34.9-gke.1000"}, "c": {"1.9.7-gke.3", "1.9.7-gke.3"}, "d": {"1.35.0-gke.1", "1.34.10-gke.3"},
		} {
			w.create(id, twoPools)
			w.runAt(id, versions[0], versions[1])
		}
		w.restart(withoutWorker)
		w.accepted(w.tryCreate("unborn", "{}"))
		for filter, want := range map[string]string{
			`version < "1.34.10"`: "b c", `version = "1.34"`: "a b", `version <= "1.34"`: "a b c", `version > "1.34"`: "d", `version >= "1.34"`: "a b d",
			`version != "1.34"`: "c d unborn", `version = "1.3"`: "", `version > "1.34.10-gke.3"`: "a d", `version = "1.34.*"`: "a b", `version = ""`: "unborn",
			`nodeVersion < "1.34"`: "a c", `node_version = "1.34.10"`: "d",
		} {
			expect(w, filter, w.matching(filter), want)
		}
		equal(w, "the oldest nodes", w.get("a").GetStatus().GetNodeVersion(), "1.33.5-gke.1")

		var all []*slipwayv1.Cluster
		request := &slipwayv1.ListClustersRequest{Parent: parent, OrderBy: "version desc", PageSize: 1}
		for more := true; more; more = request.GetPageToken() != "" {
			page, err := w.api.ListClusters(w.Context(), request)
			w.must(err)
			equal(w, "the total on each page", page.GetTotalSize(), 5)
			all, request.PageToken = append(all, page.GetClusters()...), page.GetNextPageToken()
		}
		equal(w, "the order", idsOf(all), "d a b c unborn")
		equal(w, "the summary", fmt.Sprint(w.summary("").GetVersions()), "map[1.34:2 1.35:1 1.9:1]")
	})
}

var conditionTypes = []string{
	"Ready", "Applied", "InSync", "NetworkPolicyEnforced", "NodesUpToDate", "DataplaneSettled", "SettingsUnderstood", "Swept", "ClassCurrent", "Compliant",
}

func TestFiltersAndTheSummaryAgreeWithWhatClustersShow(t *testing.T) {
	w := newWorld(t, built, sweeping, configured(twoClasses+devOnly))
	w.create("fine", `spec: {networking: {networkPolicy: true}}`)
	w.create("open", `spec: {networking: {dataplane: LEGACY, networkPolicy: false}}`)
	w.create("behind", `class: small`)
	w.editClasses("behind", strings.Replace(twoClasses, "tier: small", "tier: tiny", 1)+devOnly)
	w.create("drifted", `{driftPolicy: REPORT, spec: {labels: {env: dev}}}`)
	w.changeOutside("drifted", relabel("prod"))
	w.refresh("drifted")
	w.create("missing", `{}`)
	w.sim.RemoveCluster(named("missing"))
	w.refresh("missing")
	w.must(w.pause("fine"))
	w.failCalls("ListClusters", codes.PermissionDenied, "no list")
	w.until("a sweep fails", func() bool { return w.matching("conditions.Swept = FALSE") != "" })
	w.restart(withoutWorker)
	w.accepted(w.tryCreate("unborn", "{}"))
	w.sim.ClearCalls()

	all, err := w.tryList("")
	w.must(err)
	counts := map[string]int32{}
	for i, kind := range conditionTypes {
		for _, status := range []string{"TRUE", "FALSE", "UNKNOWN"} {
			unshown := map[bool]string{true: "UNKNOWN", false: "TRUE"}[i < 5]
			want := slices.DeleteFunc(slices.Clone(all.GetClusters()), func(c *slipwayv1.Cluster) bool {
				return strings.Fields(strings.Replace(condition(c, kind), "absent", unshown, 1))[0] != status
			})
			if expect(w, kind+" "+status, w.matching("conditions."+kind+" = "+status), idsOf(want)); status != "TRUE" && len(want) > 0 {
				counts[kind] += int32(len(want))
			}
		}
	}
	summary := w.summary("")
	equal(w, "the conditions", fmt.Sprint(summary.GetConditions()), fmt.Sprint(counts))
	equal(w, "those that are not true anywhere", fmt.Sprint(slices.Sorted(maps.Keys(counts))), "[Applied ClassCurrent Compliant InSync NetworkPolicyEnforced NodesUpToDate Ready Swept]")
	equal(w, "the rest", fmt.Sprint(summary.GetTotalSize(), summary.GetStates(), summary.GetDataplanes(), summary.GetViolations()),
		"6 map[ACTIVE:4 CREATING:1 MISSING:1] map[LEGACY:1 V2:3] map[dev-only:1]")
	equal(w, "a filtered summary", w.summary("paused").GetTotalSize(), 1)
	equal(w, "paused", w.matching("paused = true"), "fine")
	w.must(w.resume("fine"))
	equal(w, "paused", w.matching("paused"), "")
	equal(w, "calls to GKE", len(w.sim.Calls()), 0)

	w.contains("slipway fleet", w.slipway(0, "", "fleet"), "Clusters: 6", "MISSING", `violates = "dev-only"`, "conditions.Ready != TRUE")
	for filter, words := range map[string]string{
		`conditions.Redy = TRUE`: `"conditions.Redy"`, `conditions.Ready = MAYBE`: "MAYBE", `version < "latest"`: `"latest"`, `violates = "dev"`: "dev-only",
	} {
		w.refused(w.tryList(filter)).with(codes.InvalidArgument, "INVALID_REQUEST", "filter", words)
		w.refused(w.api.SummarizeFleet(w.Context(), &slipwayv1.SummarizeFleetRequest{Filter: filter})).with(codes.InvalidArgument, "INVALID_REQUEST", words)
	}
}

func TestRecordsOfTheLastReleaseAreFoundWithoutGKE(t *testing.T) {
	w := newWorld(t, released, emptyDatabase, configured(twoClasses))
	w.create("shop", `{class: small, spec: {labels: {env: prod}, networking: {dataplane: LEGACY, networkPolicy: false}}}`)
	w.must(w.pause("shop"))
	w.refresh("shop")
	w.stop()
	w.failCalls("", codes.Unavailable, "GKE is down")
	w.restart(built, configured(twoClasses+devOnly))
	w.until("the record is found", func() bool {
		return w.matching(`paused AND nodeVersion > "1.20" AND violates = "dev-only" AND conditions.NetworkPolicyEnforced = FALSE AND conditions.ClassCurrent = TRUE`) == "shop"
	})
}

func TestATeamSeesNothingOfAnother(t *testing.T) {
	w := newWorld(t, built, configured(twoTeams+devOnly))
	admin, shop, rivals := w.as("admin-secret"), w.as("viewer-secret"), w.as("rival-secret")
	sees := func(viewer *world, clusters, histories string) {
		t.Helper()
		equal(w, "the list", viewer.matching(`state = ACTIVE OR state != ACTIVE`), clusters)
		summary := viewer.summary("")
		equal(w, "the summary", fmt.Sprint(summary.GetTotalSize(), summary.GetViolations()["dev-only"]), fmt.Sprint(len(strings.Fields(clusters)), len(strings.Fields(clusters))))
		events, _ := viewer.feed(`team = shop OR team != shop`, "")
		seen := map[string]bool{}
		for _, e := range events {
			seen[path.Base(e.GetCluster())+":"+e.GetTeam()] = true
		}
		equal(w, "the events", strings.Join(slices.Sorted(maps.Keys(seen)), " "), histories)
	}
	const labelled = `deletionProtection: false, spec: {labels: {env: prod}}`
	admin.create("moved", `{team: shop, `+labelled+`}`)
	admin.create("reused", `{team: shop, `+labelled+`}`)
	sees(shop, "moved reused", "moved:shop reused:shop")
	sees(rivals, "", "")

	admin.succeeds(admin.update("moved", `team: rivals`))
	admin.succeeds(admin.delete("reused"))
	admin.create("reused", `{team: rivals, `+labelled+`}`)
	sees(shop, "", "reused:shop")
	sees(rivals, "moved reused", "moved:rivals reused:rivals")
	w.lacks("the new cluster's events", rivals.events("reused"), "DELETE")

	admin.succeeds(admin.delete("moved"))
	sees(shop, "", "reused:shop")
	sees(rivals, "reused", "moved:rivals reused:rivals")
}

func TestAutopilotHasANodeVersion(t *testing.T) {
	w := newWorld(t)
	w.create("auto", `spec: {mode: AUTOPILOT}`)
	w.runAt("auto", "1.34.9-gke.1", "1.33.5-gke.1")
	equal(w, "clusters with old nodes", w.matching(`nodeVersion < "1.34"`), "auto")
}

func TestCSVKeepsTextAsText(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", `{team: "@SUM(A1)", spec: {description: '=HYPERLINK("x", "a,b");+1', labels: {env: dev}}}`)
	records, err := csv.NewReader(strings.NewReader(w.slipway(0, "", "list", "-o", "csv"))).ReadAll()
	w.must(err)
	cell := func(column string) string { return records[1][slices.Index(records[0], column)] }
	equal(w, "cells", fmt.Sprintln(len(records), cell("project"), cell("team"), cell("description"), cell("labels")),
		`2 acme-dev '@SUM(A1) '=HYPERLINK("x", "a,b");'+1 env=dev`+"\n")
	w.contains("another command", w.slipway(3, "", "get", "shop", "-o", "csv"), "only list has csv")
}
