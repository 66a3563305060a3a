package inspect_test

import (
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/inspect"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
)

func resources(kinds []inspect.Kind) string {
	var names []string
	for _, k := range kinds {
		names = append(names, k.Resource.Resource)
	}
	return strings.Join(names, " ")
}

func TestAChangeReadsOnlyWhatItsRulesNeed(t *testing.T) {
	const forBudgets = "nodes pods poddisruptionbudgets"
	for _, c := range []struct{ from, patch, want string }{
		{v2, "labels: {team: shop}", ""},
		{v2, "addons: {horizontalPodAutoscaling: false}", ""},
		{v2 + " + " + cache, "addons: {gcsFuseCsi: false, httpLoadBalancing: false}", ""},
		{v2, "nodePools: [{name: main, nodeCount: 3}]", ""},
		{v2, "nodePools: [{name: main, taints: [{key: a, effect: NO_EXECUTE}]}]", ""},
		{v2, sparePool, ""},
		{v2, "nodeLocations: [europe-west1-b, europe-west1-c, europe-west1-d]", ""},
		{"", cloudDNS, ""},
		{v2, cloudDNS, "namespaces pods services networkpolicies"},
		{v2, "nodePools: [{name: main, nodeCount: 1}]", forBudgets},
		{v2, "nodePools: [{name: next, replaces: main, nodeCount: 2}] - main", forBudgets},
		{"nodePools: [{name: spare, nodeLocations: [europe-west1-b]}]", onlyZoneC, forBudgets},
		{older, newer, "namespaces services endpointslices validatingwebhookconfigurations mutatingwebhookconfigurations"},
	} {
		if got := resources(changeOf(t, c.from, c.patch).Kinds()); got != c.want {
			t.Errorf("%s reads %q, want %q", c.patch, got, c.want)
		}
	}
}

func TestNoClusterHasNothingToRead(t *testing.T) {
	in := request(nil, specOf(t, plain+" + "+calico), plan.Live{})
	for _, c := range []inspect.Change{{}, inspect.Of(in, planned(t, in), nil), inspect.Deleting(plan.Live{}), inspect.AsItIs(plan.Live{})} {
		if len(c.Kinds()) > 0 || len(c.Judge(&inspect.Objects{})) > 0 {
			t.Errorf("%+v concerns a rule", c)
		}
	}
}

func TestNothingSecretIsRead(t *testing.T) {
	for _, k := range inspect.Kinds {
		if name := k.Resource.Resource; name == "secrets" || name == "configmaps" || !strings.EqualFold(k.Permission, "container."+name+".list") {
			t.Errorf("%s is read with %s", name, k.Permission)
		}
	}
}

func TestWhatIsOutOfScopeDoesNotCount(t *testing.T) {
	before := specOf(t, plain)
	in := request(before, field.Merge(before, specOf(t, "labels: {team: shop}")), running(before))
	in.Want = field.Merge(in.Want, specOf(t, calico))
	if kinds := inspect.Of(in, planned(t, in), nil).Kinds(); len(kinds) > 0 {
		t.Errorf("it reads %s", resources(kinds))
	}
}

func TestAProjectionIsCompletedFromTheActualCluster(t *testing.T) {
	actual := running(specOf(t, plain)).Cluster
	before := specOf(t, plain)
	before.Addons = nil // so that the projection has the cache on, as a new cluster would
	in := request(before, field.Merge(before, specOf(t, calico)), settings.All.Projected(shop, before))
	found := judge(t, inspect.Of(in, planned(t, in), actual), web(""), egress(toKubeDNS, toBlock("192.0.2.0/24", "")))
	if api := ofRule(found, "api-server"); len(ofRule(found, "dns")) > 0 || len(api) != 1 || !strings.Contains(api[0].GetMessage(), "172.16.0.2/32") {
		t.Errorf("got %v", found)
	}
}

func TestAnyBlockMayHoldAnUnknownEndpoint(t *testing.T) {
	before := specOf(t, plain)
	in := request(before, field.Merge(before, specOf(t, calico)), running(before))
	p := planned(t, in)
	in.Live.Cluster.ControlPlaneEndpointsConfig = endpoints("")
	for rule, want := range map[string]int{toBlock("192.0.2.1/32", ""): 0, toKubeDNS: 1} {
		if found := ofRule(judge(t, inspect.Of(in, p, nil), web(""), egress(rule)), "api-server"); len(found) != want {
			t.Errorf("%s gives %v", rule, found)
		}
	}
}

func TestAutopilotHasNodesInAllItsZones(t *testing.T) {
	before := specOf(t, "mode: AUTOPILOT, "+newer+", nodeLocations: [europe-west1-b, europe-west1-c]")
	c := between(t, before, field.Merge(before, specOf(t, onlyZoneC)))
	found := judge(t, c, web(""), budget("0"), node("node-b", "pool-1", "b"), zonalVolume("europe-west1-b"))
	if len(ofRule(found, "stranded-volume")) != 1 || len(ofRule(found, "disruption-budget")) != 1 {
		t.Errorf("got %v", found)
	}
}

func TestAutoprovisioningKeepsAZone(t *testing.T) {
	before := specOf(t, plain)
	in := request(before, field.Merge(before, specOf(t, "nodePools: [{name: main, "+onlyZoneC+"}]")), running(before))
	p := planned(t, in)
	for on, want := range map[bool]int{false: 1, true: 0} {
		in.Live.Cluster.Autoscaling = &containerpb.ClusterAutoscaling{EnableNodeAutoprovisioning: on}
		if found := judge(t, inspect.Of(in, p, nil), zonalVolume("europe-west1-b")); len(found) != want {
			t.Errorf("with autoprovisioning %t, got %v", on, found)
		}
	}
}

func TestAsItIsSaysWhatEnforcementWouldBreak(t *testing.T) {
	var rules []string
	for i, f := range judge(t, inspect.AsItIs(running(specOf(t, plain+" + "+identity))), web(""), egress()) {
		rules = append(rules, f.GetRule())
		if f.GetSeverity() != slipwayv1.Finding_RISK || strings.HasPrefix(f.GetMessage(), "If policies were enforced") != (i > 0) {
			t.Errorf("got %v", f)
		}
	}
	if !slices.Equal(rules, list("dormant-policy", "dns", "api-server", "metadata-server")) {
		t.Errorf("got %v", rules)
	}
	if found := judge(t, inspect.AsItIs(running(specOf(t, plain+" + "+v2))), web(""), egress()); len(found) > 0 {
		t.Errorf("an enforced policy gives %v", found)
	}
}
