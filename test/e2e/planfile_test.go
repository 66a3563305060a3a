package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"

	"github.com/slipway/slipway/tools/devtest"
)

// savePlan plans a file that declares the cluster shop, and returns the path of the saved plan.
func (w *world) savePlan(yaml string, flags ...string) string {
	w.Helper()
	path := filepath.Join(w.TempDir(), "plan.json")
	w.onFile(2, yaml, append([]string{"plan", "--out", path}, flags...)...)
	return path
}

func (w *world) applyPlan(wantExit int, path string, flags ...string) string {
	w.Helper()
	return w.slipway(wantExit, "", append([]string{"apply", "--yes", "--plan", path}, flags...)...)
}

func TestASavedPlanIsAppliedAsItWas(t *testing.T) {
	w := newWorld(t, built)
	const file = "ttl: 8h\nannotations: {note: \"a\\tb \\u2028 \\U0001F680 1.30\", blank: \"\"}\n" +
		"spec: {gke: {autoscaling: {autoscalingProfile: OPTIMIZE_UTILIZATION}}, nodePools: [{name: web, nodeCount: 0, machineType: %s}]}"
	path := w.savePlan(fmt.Sprintf(file, "e2-standard-4"), "--token", "not-in-the-file")
	saved, err := os.ReadFile(path)
	w.must(err)
	w.lacks("the file", string(saved), "not-in-the-file", w.server.GRPCAddr())
	equal(w, "created by planning", w.exists("shop"), false)

	// As a pipeline on Windows may hand it on.
	w.must(os.WriteFile(path, append([]byte("\ufeff"), bytes.ReplaceAll(saved, []byte("\n"), []byte("\r\n"))...), 0o600))
	w.contains("applying", w.applyPlan(0, path), "created and verified")
	w.contains("the file afterwards", w.onFile(0, fmt.Sprintf(file, "e2-standard-4"), "plan"), "No changes")
	w.contains("applying again", w.applyPlan(0, path), "No changes")

	larger := fmt.Sprintf(file, "e2-standard-8")
	w.contains("without consent", w.applyPlan(3, w.savePlan(larger)), "IMPACT_EXCEEDED")
	path = w.savePlan(larger, "--max-impact", "RECREATE_NODES")
	w.contains("with less consent than was saved", w.applyPlan(3, path, "--max-impact", "IN_PLACE"), "IMPACT_EXCEEDED")
	w.applyPlan(0, path)
	equal(w, "machine type", pool(w.inGKE("shop"), "web").GetConfig().GetMachineType(), "e2-standard-8")
}

func TestASavedPlanThatNoLongerHoldsChangesNothing(t *testing.T) {
	const before = "deletionProtection: false\nspec: {labels: {env: dev}, nodePools: [{name: web, nodeCount: 1}]}"
	after := strings.Replace(before, "dev", "prod", 1)
	eachCase(t, map[string]struct {
		meanwhile func(w *world, path string)
		want      string
	}{
		"another request": {func(w *world, _ string) { w.succeeds(w.update("shop", `spec: {labels: {tier: gold}}`)) }, "other changes"},
		"a request that needed no step": {func(w *world, _ string) {
			w.succeeds(w.update("shop", fmt.Sprintf(`spec: {nodePools: [{name: web, machineType: %s}]}`, pool(w.inGKE("shop"), "web").GetConfig().GetMachineType())))
		}, "other changes"},
		"a change from outside": {func(w *world, _ string) {
			w.changeOutside("shop", func(c *containerpb.Cluster) { c.ResourceLabels["env"] = "test" })
		}, "other changes"},
		"deleted": {func(w *world, _ string) { w.succeeds(w.delete("shop")) }, "is gone"},
		"another cluster of that name": {func(w *world, _ string) {
			w.succeeds(w.delete("shop"))
			w.create("shop", "driftPolicy: REPORT\n"+before)
		}, "is gone"},
		"the file was edited": {func(w *world, path string) {
			saved, err := os.ReadFile(path)
			w.must(err)
			w.must(os.WriteFile(path, bytes.Replace(saved, []byte(`"env": "prod"`), []byte(`"env": "other"`), 1), 0o600))
		}, "other changes"},
	}, func(w *world, c struct {
		meanwhile func(w *world, path string)
		want      string
	},
	) {
		w.create("shop", "driftPolicy: REPORT\n"+before)
		path := w.savePlan(after + "\n---\nname: " + named("other"))
		c.meanwhile(w, path)
		w.sim.ClearCalls()
		w.contains("the refusal", w.applyPlan(3, path, "-o", "json"), `"reason": "PLAN_CHANGED"`, c.want)
		w.wantWrites()
		equal(w, "the other cluster was created", w.exists("other"), false)
	}, built)
}

func TestASavedPlanAcceptsOnlyTheFindingsThatItShowed(t *testing.T) {
	w := newWorld(t, built, configured(optedIn))
	w.create("shop", onKubeDNS)
	w.putApps("shop", "cart")
	path := w.savePlan(toCloudDNS, "--merge", "--max-impact", "RECREATE_NODES")
	w.contains("without acceptance", w.applyPlan(3, path), "WORKLOADS_AT_RISK")
	w.putApps("shop", "cart", "search")
	w.contains("with another break", w.applyPlan(3, path, "--accept-findings"), "PLAN_CHANGED", "search-egress")
	w.putApps("shop", "cart")
	w.applyPlan(0, path, "--accept-findings")
}

func TestOnlyAPlanIsReadOrOverwrittenAsOne(t *testing.T) {
	w := newWorld(t, built)
	for content, want := range map[string]string{
		"name: " + named("shop"):           "cannot be read as a plan",
		"":                                 "is not a plan",
		`{"slipwayPlan": 1, "changes": [{`: "cannot be read as a plan",
		`{"slipwayPlan": 2, "more": true}`: "a later version",
		`{"slipwayPlan": 1, "changes": [{"uid": "u"}]}`: "changes[0]",
	} {
		w.contains(content, w.slipway(3, content, "apply", "--yes", "--plan", "-"), want)
	}

	own := filepath.Join(w.TempDir(), "shop.yaml")
	w.must(os.WriteFile(own, []byte("name: "+named("shop")), 0o600))
	w.contains("saving over the cluster's file", w.slipway(3, "", "plan", "-f", own, "--out", own), "is not a plan")
	path := w.savePlan("")
	w.slipway(2, "", "plan", "-f", own, "--out", path)

	w.contains("as a cluster's file", w.slipway(3, "", "apply", "-f", path), "is a saved plan", "--plan")

	w.contains("a refused plan", w.onFile(3, "spec: {networking: {podCidr: nonsense}}", "plan", "--out", path, "-o", "json"), `"verb": "create"`)
	_, err := os.Stat(path)
	equal(w, "it leaves no plan behind", os.IsNotExist(err), true)
}

func TestAPlanInMarkdown(t *testing.T) {
	w := newWorld(t, built)
	markdown := func(file string) string {
		cmd := devtest.Command(thisVersion.Bin(w), "slipway", "plan", "-f", "-", "-o", "markdown", "--server", w.server.GRPCAddr())
		cmd.Stdin = strings.NewReader(file)
		out, _ := cmd.Output() // other tests check the exit codes
		return string(out)
	}
	const shop = "spec: {nodePools: [{name: web, machineType: e2-standard-4}]}"
	w.create("shop", shop)
	w.create("same", shop)
	equal(w, "the plan", markdown(fmt.Sprintf("name: %s\n%s\nannotations: {note: \"```\\n@all <b>\"}\n---\nname: %s\n%s",
		named("shop"), strings.Replace(shop, "-4", "-8", 1), named("same"), shop)), strings.ReplaceAll(`### Slipway plan: 1 to update, 1 unchanged

Impact: **RECREATE_NODES**, which recreates nodes, restarting their pods.

´´´´diff
~ update acme-dev/europe-west1/shop
  1. Change the machines in pool web  [RECREATE_NODES] (evicts pods)
!        spec.nodePools[web].machineType: e2-standard-4 -> e2-standard-8
  In Slipway's record:
+        annotations[note]: ´´´\n@all <b>
´´´´
`, "´", "`"))
	w.contains("what the impact does not say", markdown("name: "+named("shop")+"\nttl: 1h\ndeletionProtection: false\n"+shop),
		"**1 of 1:** to be deleted when a `ttl` runs out.", "**1 of 1:** to lose protection from deletion.")
	w.contains("a bad file", markdown("spec: {lables: {}}"), "### Slipway plan: not possible\n\n```diff\nError: <stdin>:1: spec.lables")

	var many strings.Builder
	for i := range 100 {
		fmt.Fprintf(&many, "name: %s\nannotations: {note: %s}\n---\n", named(fmt.Sprint("c", i)), strings.Repeat("x", 1000))
	}
	long := markdown(many.String() + "name: " + named("bad") + "\nspec: {networking: {podCidr: nonsense}}")
	w.contains("a long plan", long, "100 to create, 1 not possible", "spec.networking.podCidr", "```\n\n**The plan is cut short here,**")
	equal(w, "it fits a comment", len(long) < 65_536, true)
}
