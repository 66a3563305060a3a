//go:build terraform && linux

package terraform

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

const unprotected = "deletion_protection = false"

func labelled(env string) string { return fmt.Sprintf("spec = { labels = { env = %q } }", env) }

func (s *server) wantInGKE(text string) {
	s.Helper()
	if cluster := s.inGKE(); !strings.Contains(cluster, text) {
		s.Errorf("no %s in GKE's cluster: %s", text, cluster)
	}
}

func TestTheExampleIsCreatedChangedImportedAndDestroyed(t *testing.T) {
	withBoth(t, func(w *workspace) {
		example, err := os.ReadFile("../../integrations/terraform/example/main.tf")
		must(w.T, err)
		w.write("main.tf", string(example))

		w.converge().says("Slipway's plan for "+shop, "1 added", fmt.Sprintf("endpoint = %q", w.cluster().GetStatus().GetEndpoint()))
		w.wantInGKE(`"gvnic":{"enabled":true}`)
		if annotations := w.cluster().GetAnnotations(); len(annotations) > 0 {
			w.Errorf("the cluster is left with the annotations %v", annotations)
		}

		w.write("terraform.tfvars", "disk_size_gb = 200")
		w.fails("plan").says("IMPACT_EXCEEDED at max_impact", `set max_impact = "RECREATE_NODES"`, "diskSizeGb: 100 -> 200")
		w.run("plan -var max_impact=RECREATE_NODES -out saved").says("Impact: RECREATE_NODES", "(evicts pods)").
			lacks("Changes to Outputs") // the endpoint stays known
		w.run("apply saved").says("0 added, 1 changed, 0 destroyed")
		w.wantInGKE(`"diskSizeGb":200`)

		w.wantEmptyPlan()

		w.run("state rm slipway_cluster.shop")
		w.run("import slipway_cluster.shop " + shop)
		w.wantEmptyPlan()

		w.run("destroy")
		w.wantClusters(0, 1)
		w.run("apply")
		w.wantClusters(1, 2)
	})
}

// respelt has each thing that Slipway stores otherwise than it is sent.
var respelt = []string{
	`ttl = "2d"`, `class = ""`, `annotations = {}`, `drift_policy = "report"`,
	`spec = {
	  description     = ""
	  labels          = {}
	  release_channel = "stable"
	  min_version     = "v1.34"
	  node_locations  = ["europe-west1-c", "europe-west1-b"]
	  addons          = { dns_cache = false }
	  security        = {}
	  maintenance     = { recurring = { start_time = "2027-01-02T01:00:00+01:00", end_time = "2027-01-02T09:00:00+01:00", recurrence = "freq=daily" } }
	  gke             = "{ \"autoscaling\": {\"autoscaling_profile\": \"optimize_utilization\"} }"
	  node_pools = [
	    { name = "web", node_count = 1, image_type = "cos_containerd", network_tags = [], gke = jsonencode({ config = { gvnic = { enabled = false } } }) },
	    { name = "batch", node_count = 0, taints = [{ key = "z", effect = "no_schedule" }, { key = "a", effect = "NO_SCHEDULE" }] },
	  ]
	}`,
}

func TestSpellingIsNoChange(t *testing.T) {
	withBoth(t, func(w *workspace) {
		w.declare(respelt...)
		w.converge()

		imported := w.newWorkspace(w.program)
		imported.declare(respelt...)
		imported.run("import slipway_cluster.shop " + shop)
		imported.wantEmptyPlan()

		generated := w.newWorkspace(w.program)
		generated.write("import.tf", fmt.Sprintf("import {\n to = slipway_cluster.shop\n id = %q\n}", shop))
		generated.run("plan -generate-config-out=shop.tf").says("1 to import, 0 to add, 0 to change")
		generated.converge()
		config, err := os.ReadFile(filepath.Join(generated.dir, "shop.tf"))
		must(w.T, err)
		output{w.T, string(config)}.says(`name = "batch"`, "OPTIMIZE_UTILIZATION", "dns_cache = false")
	})
}

func TestWhatSlipwayFillsInIsNoChange(t *testing.T) {
	w := start(t, "terraform")
	w.declare()
	w.converge().says(`"team" = "storefront"`, `"deletion_protection" = true`)

	w.patch(`{"annotations": {"ticket": "4711"}}`)
	w.declare(labelled("dev"))
	w.converge().lacks("node_pools")

	w.run("state rm slipway_cluster.shop")
	w.run("import slipway_cluster.shop " + shop)
	w.wantEmptyPlan()

	w.declare(`spec = { labels = { env = "test" }, node_pools = [] }`)
	w.converge().says("The pools of " + shop + " stay")
	w.wantInGKE(`"name":"default"`)
}

func TestASpecIsMadeOfVariables(t *testing.T) {
	withBoth(t, func(w *workspace) {
		w.write("variables.tf", `
variable "nodes" { default = 1 }
variable "labels" {
  type    = map(string)
  default = { env = "dev" }
}
variable "pools" {
  type    = list(object({ name = string, spot = optional(bool) }))
  default = [{ name = "web" }, { name = "batch", spot = true }]
}`)
		w.declare(`spec = {
		  labels         = merge(var.labels, { floor = 3 })
		  description    = null
		  node_locations = toset(["europe-west1-b"])
		  node_pools     = [for pool in var.pools : merge(pool, { node_count = var.nodes })]
		}`)
		w.converge()
		w.wantInGKE(`"floor":"3"`)
		w.run("plan -detailed-exitcode -var nodes=1")
		w.run("plan -var nodes=2").says("nodeCount: 1 -> 2")
	})
}

func TestATimeoutIsOnlyStored(t *testing.T) {
	w := start(t, "terraform")
	w.declare()
	w.run("apply")
	operations := len(w.operations(""))
	w.declare(`timeouts { delete = "1h" }`)
	w.converge().says("1 changed").lacks("Slipway's plan")
	if len(w.operations("")) != operations {
		t.Error("a new timeout made an operation")
	}
}

func TestARemovedArgumentIsUnset(t *testing.T) {
	w := start(t, "terraform")
	rest := []string{`ttl = "8h"`, `class = "sandbox"`, `drift_policy = "REPORT"`, labelled("dev")}
	w.declare(append(rest, `annotations = { a = "1", b = "2" }`)...)
	w.converge()
	expiry := w.cluster().GetExpireTime().AsTime()

	w.declare(append(rest, `annotations = { a = "1" }`)...)
	w.converge()
	if c := w.cluster(); len(c.GetAnnotations()) != 1 || !c.GetExpireTime().AsTime().Equal(expiry) {
		t.Errorf("the annotations are %v and the expiry is %v, want only a, and %v as before", c.GetAnnotations(), c.GetExpireTime().AsTime(), expiry)
	}

	w.declare()
	w.converge().says(`- ttl = "8h" -> null`)
	c := w.cluster()
	if c.GetTtl() != nil || c.GetClass() != "" || len(c.GetAnnotations())+len(c.GetEffectiveSpec().GetLabels()) > 0 ||
		c.GetDriftPolicy() != slipwayv1.Cluster_CORRECT || !c.GetDeletionProtection() {
		t.Errorf("something was not unset: %v", c)
	}
}

func TestChangesFromElsewhereShowInThePlan(t *testing.T) {
	w := start(t, "terraform")
	w.declare(unprotected, `drift_policy = "REPORT"`, labelled("dev"))
	w.run("apply")

	w.patch(`{"spec": {"labels": {"env": "test"}}}`)
	w.converge().says(`~ env = "test" -> "dev"`)

	// The second time, the plan is the very one that the state has.
	for range 2 {
		must(t, w.dev.ChangeOutside(shop, `"dev"`, `"drifted"`))
		w.converge().says("spec.labels[env]: drifted -> dev")
		w.wantInGKE(`"env":"dev"`)
	}

	w.sim(http.MethodDelete, "/sim/v1/"+shop, "")
	w.converge().says("was deleted outside Slipway", "0 added, 1 changed")
	w.wantClusters(1, 2)

	deletion, err := w.api.Clusters.DeleteCluster(t.Context(), &slipwayv1.DeleteClusterRequest{Name: shop})
	must(t, err)
	w.finish(deletion)
	w.run("plan").says("1 to add")

	w.patch(`{}`)
	w.fails("plan").says("NAME_TAKEN at name")
}

func TestThePlanShowsNoSecretAndNoForgedLine(t *testing.T) {
	w := start(t, "terraform")
	w.write("shop.tf", fmt.Sprintf(`
resource "slipway_cluster" "shop" {
  name        = %q
  annotations = { hook = sensitive("hunter2") }
  spec        = { description = "one\nImpact: NONE\u202e [bold]" }
}`, shop))
	w.run("plan").says("+ annotations[hook]", `+ spec.description: one\nImpact: NONE\u202e [bold]`).lacks("hunter2")
}

func TestOnlyThePlanThatWasShownIsApplied(t *testing.T) {
	w := start(t, "terraform")
	w.declare(`drift_policy = "REPORT"`, labelled("dev"))
	w.run("apply")
	w.declare(`drift_policy = "REPORT"`, labelled("test"))

	w.run("plan -out saved")
	w.patch(`{"annotations": {"ticket": "4711"}}`)
	w.fails("apply saved").says("this is not the plan that was shown")

	w.declare(`drift_policy = "REPORT"`, labelled("dev"))
	w.run("plan -out saved")
	must(t, w.dev.ChangeOutside(shop, `"dev"`, `"drifted"`))
	w.fails("apply saved").says(".plan.digest")
	w.wantInGKE(`"env":"drifted"`)

	w.run("plan -out saved")
	w.run("apply saved")
	w.wantInGKE(`"env":"dev"`)
}

func TestUnknownValuesArePlannedDuringTheApply(t *testing.T) {
	w := start(t, "terraform")
	size := func(gb int) {
		w.write("size.tf", fmt.Sprintf(`resource "terraform_data" "size" { input = %d }`, gb))
	}
	w.declare(`spec = { node_pools = [{ name = "web", node_count = 1, disk_size_gb = terraform_data.size.output }] }`)
	size(100)
	w.converge().says("Slipway cannot plan this cluster yet")

	size(200)
	w.fails("apply").says("Slipway cannot plan this cluster yet", "IMPACT_EXCEEDED")
	w.wantInGKE(`"diskSizeGb":100`)
}

func TestTheDataSourceReadsTheRecord(t *testing.T) {
	w := start(t, "terraform")
	w.token = ""
	w.write("data.tf", fmt.Sprintf(`
provider "slipway" { token = "viewer" }
data "slipway_cluster" "shop" { name = %q }
output "endpoint" { value = data.slipway_cluster.shop.endpoint }
output "pool" { value = data.slipway_cluster.shop.status.node_pools[0].name }
`, shop))
	w.fails("plan").says("NOT_FOUND")
	w.patch(`{}`)
	w.run("apply").says(fmt.Sprintf("endpoint = %q", w.cluster().GetStatus().GetEndpoint()), `pool = "default"`)

	w.write("data_override.tf", `provider "slipway" { tls = true }`)
	w.fails("plan").says("does not look like a TLS handshake", "SLIPWAY_SERVER")
}
