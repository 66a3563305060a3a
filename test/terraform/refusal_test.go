//go:build terraform && linux

package terraform

import (
	"net/http"
	"os"
	"testing"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

func TestRefusalsComeWithThePlan(t *testing.T) {
	w := start(t, "terraform")
	w.declare(`spec = { release_channel = "fast" }`)
	w.fails("validate").says("Invalid value for spec.release_channel", "one of RAPID, REGULAR")

	w.declare(`class = "gold"`, `spec = { node_pools = [{ name = "web" }, { name = "green", disk_size_gb = 1 }] }`)
	w.fails("plan").says("INVALID_SPEC at class", "INVALID_SPEC at spec.node_pools[1].disk_size_gb", "spec.nodePools[green].diskSizeGb")

	w.declare()
	w.run("apply")
	w.fails("plan -destroy").says("DELETION_PROTECTED at deletion_protection")

	w.write("shop.tf", `resource "slipway_cluster" "shop" { name = "`+shop+`-2" }`)
	w.fails("plan").says("IMMUTABLE at name", "declare another resource")

	w.declare(labelled("dev"), "in_window = true")
	w.fails("plan").says("at in_window", "Leave out in_window").lacks("notBefore")

	_, err := w.api.Clusters.PauseCluster(t.Context(), &slipwayv1.PauseClusterRequest{Name: shop})
	must(t, err)
	w.declare(labelled("dev"))
	w.fails("plan").says("PAUSED")
	w.token = "viewer"
	w.run("plan").says("1 to change")
	w.token = ""
	w.fails("plan").says("UNAUTHENTICATED", "SLIPWAY_TOKEN")
}

func TestAnUnknownSettingIsRefused(t *testing.T) {
	withBoth(t, func(w *workspace) {
		w.declare(`spec = {
		  lables         = { env = "dev" }
		  control_plane  = { authorised_networks = { enabled = true } }
		  networking     = { privateNodes = true, network_policy = "yes" }
		  node_pools     = [{ name = "web", machineType = null, labels = ["a"] }, "db"]
		  node_locations = "europe-west1-b"
		}`)
		w.fails("validate").says(
			`Unknown setting "lables" in spec`, `did you mean "labels"?`,
			`"authorised_networks" in spec.control_plane`, `did you mean "authorized_networks"?`,
			`did you mean "private_nodes"?`, `"machineType" in spec.node_pools[0]`,
			"Write it as true or false", "Write it as a map", "Write it as an object", "Write it as a list")
	})
}

func TestFindingsNeedConsent(t *testing.T) {
	w := start(t, "terraform")
	const consent, enforced = `max_impact = "RECREATE_NODES"`, `spec = { networking = { dataplane = "LEGACY", network_policy = true } }`
	w.declare(`spec = { networking = { dataplane = "LEGACY", network_policy = false } }`)
	w.run("apply")
	workloads, err := os.ReadFile("testdata/workloads.json")
	must(t, err)
	w.sim(http.MethodPut, "/sim/v1/"+shop+"/objects", string(workloads))

	w.declare(enforced, consent)
	w.fails("plan").says("BREAKS (dns)", "WORKLOADS_AT_RISK at accept_findings")
	w.declare(enforced, consent, "accept_findings = true")
	w.converge().says("BREAKS (dns)")
}

func TestTerraformsReplacementIsRefusedWhileValuesAreUnknown(t *testing.T) {
	withBoth(t, func(w *workspace) {
		const unknown, never = `annotations = { build = terraform_data.build.output }`, "the provider never does that"
		w.write("build.tf", `resource "terraform_data" "build" { input = timestamp() }`)
		w.declare(unprotected, unknown)
		w.run("apply")

		w.fails("apply -replace slipway_cluster.shop").says(never)
		w.declare(unprotected, unknown, `lifecycle { replace_triggered_by = [terraform_data.build] }`)
		w.fails("apply").says(never)
		w.run("taint slipway_cluster.shop")
		w.fails("apply").says(never)
		w.wantClusters(1, 1)
	})
}

func TestAReplacementIsSlipwaysOwn(t *testing.T) {
	w := start(t, "terraform")
	w.declare(unprotected, `spec = { networking = { dataplane = "LEGACY" } }`)
	w.run("apply")

	const moved = `spec = { networking = { dataplane = "V2" } }`
	w.declare(unprotected, moved)
	w.fails("plan").says(`set max_impact = "REPLACE_CLUSTER"`)
	w.declare(unprotected, moved, `max_impact = "REPLACE_CLUSTER"`)
	w.converge().says("0 added, 1 changed, 0 destroyed", w.cluster().GetStatus().GetGkeId())
	w.wantClusters(1, 2)

	// A destroy begins with an ordinary plan, unless it does not refresh.
	w.declare(unprotected, `spec = { networking = { dataplane = "LEGACY" } }`)
	w.fails("destroy").says("IMPACT_EXCEEDED")
	w.run("destroy -refresh=false")
	w.wantClusters(0, 2)
}

func TestAPoolGetsASuccessor(t *testing.T) {
	w := start(t, "terraform")
	w.declare(`spec = { node_pools = [{ name = "db", node_count = 1 }] }`)
	w.run("apply")
	w.declare(`spec = { node_pools = [{ name = "db-2", replaces = "db", spot = true }] }`, `max_impact = "DELETE_NODE_POOL"`)
	w.converge().says("Impact: DELETE_NODE_POOL")
	w.wantInGKE(`"spot":true`)
}

func TestAMissingClusterCanBeDestroyed(t *testing.T) {
	w := start(t, "terraform")
	w.declare(unprotected)
	w.run("apply")
	w.sim(http.MethodDelete, "/sim/v1/"+shop, "")
	w.run("destroy")
	w.wantClusters(0, 1)
}
