package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/tools/devtest"
)

const (
	devOnly = `
policies:
  - {name: dev-only, action: WARN, message: No production here., rule: "!('env' in cluster.spec.labels) || cluster.spec.labels.env != 'prod'"}
`
	noABAC = `  - {name: no-abac, message: Use RBAC., rule: "!has(cluster.spec.gke.legacyAbac) || !has(cluster.spec.gke.legacyAbac.enabled) || !cluster.spec.gke.legacyAbac.enabled"}
`
)

func (w *world) awaitCompliance(id, want string) {
	w.Helper()
	w.until(id+" is "+want, func() bool { return strings.HasPrefix(condition(w.get(id), "Compliant"), want) })
}

func TestComplianceFollowsGKEAndThePolicies(t *testing.T) {
	w := newWorld(t, built, configured(""))
	w.create("shop", `{driftPolicy: REPORT, spec: {labels: {env: dev}}}`)
	w.create("blog", `{}`)
	w.refresh("blog")
	equal(w, "with no policies", condition(w.get("shop"), "Compliant"), "absent")
	w.changeOutside("shop", func(c *containerpb.Cluster) { c.LegacyAbac = &containerpb.LegacyAbac{Enabled: true} })
	w.refresh("shop")
	w.sim.ClearCalls()

	w.rewriteConfig(devOnly + noABAC)
	w.awaitCompliance("shop", "FALSE PolicyViolation: policy no-abac: Use RBAC.")
	w.awaitCompliance("blog", "TRUE")
	equal(w, "calls to GKE", fmt.Sprint(w.callsBesideSweeps()), "[]")
	w.contains("the one command", w.slipway(0, "", "list", "--filter", `violates = "no-abac"`), "shop")

	w.changeOutside("shop", func(c *containerpb.Cluster) { c.LegacyAbac, c.ResourceLabels["env"] = nil, "prod" })
	equal(w, "after a change in GKE", condition(w.refresh("shop"), "Compliant"), "FALSE PolicyViolation: policy dev-only: No production here.")

	w.rewriteConfig(devOnly + `  - {name: broken, rule: "cluster.spec.nope", message: m}`)
	w.until("the bad file is seen", func() bool { return strings.Contains(w.serverLog(), "cannot reload") })
	equal(w, "under the last good file", w.matching(`violates != "no-abac" AND conditions.Compliant = FALSE`), "shop")

	w.restart(withoutWorker, configured(`policies: [{name: owned, message: Name an owner., rule: "cluster.spec.labels.owner != ''"}]`))
	w.awaitCompliance("shop", "UNKNOWN NotJudged")
	w.restart(withWorker)
	w.awaitCompliance("blog", "FALSE PolicyViolation: policy owned: Name an owner. (its rule could not be evaluated: no such key")
}

func TestAClusterThatIsBusyWhenPoliciesChangeIsJudgedNext(t *testing.T) {
	w := newWorld(t, built, configured(""))
	w.create("shop", `{}`)
	w.create("blog", `{}`)
	unlock := w.lock("SELECT FROM clusters WHERE name LIKE '%/shop' FOR NO KEY UPDATE")
	w.rewriteConfig(devOnly)
	w.awaitCompliance("blog", "TRUE")
	unlock()
	w.awaitCompliance("shop", "TRUE")
	equal(w, "a warning of another worker", strings.Contains(w.serverLog(), "another worker"), false)
}

func TestTheExamplesClassesComplyWithItsPolicies(t *testing.T) {
	w := exampleWorld(t)
	for id, yaml := range map[string]string{"shop": `class: production`, "trial": `{class: sandbox, ttl: 8h}`} {
		equal(w, id, condition(w.create(id, yaml), "Compliant"), "TRUE Complies: ")
	}
}

func TestDenyNewRefusesOnlyWhatBringsAViolationIn(t *testing.T) {
	const small = `policies: [{name: small, action: DENY_NEW, message: At most 100 GB., rule: "cluster.spec.node_pools.all(p, p.disk_size_gb > 0 && p.disk_size_gb <= 100)"}]`
	sized := func(gb int) string { return fmt.Sprintf(`spec: {nodePools: [{name: web, diskSizeGb: %d}]}`, gb) }
	w := newWorld(t, configured(""))
	w.create("large", sized(200))
	w.create("fine", sized(50))
	w.create("unset", `spec: {nodePools: [{name: web}]}`)
	w.restart(configured(small))
	consent := upTo(slipwayv1.Plan_RECREATE_NODES)
	refused := func(op *operation, err error) {
		t.Helper()
		w.refused(op, err).with(codes.FailedPrecondition, "POLICY_VIOLATION", "At most 100 GB.")
	}
	refused(w.tryCreate("new", sized(200)))
	refused(w.update("fine", sized(200), consent))
	refused(w.update("unset", sized(200), consent))
	w.succeeds(w.update("unset", relabelled))
	w.contains("the warnings", fmt.Sprint(w.metadata(w.succeeds(w.update("large", relabelled))).GetWarnings()), "At most 100 GB.")
	w.succeeds(w.update("large", sized(100), consent))
	w.awaitCompliance("large", "TRUE")
	refused(w.update("large", sized(200), consent))
}

func TestDenyNewCountsWhatOnlyGKEHas(t *testing.T) {
	w := newWorld(t, configured(`policies: [{name: few, action: DENY_NEW, message: Two pools at most., rule: "size(cluster.spec.node_pools) <= 2"}]`))
	w.create("shop", `spec: {nodePools: [{name: web}]}`)
	w.must(w.sim.AddAutoprovisionedPool(named("shop"), "nap-theirs"))
	w.refresh("shop")
	w.refused(w.update("shop", `spec: {nodePools: [{name: more}]}`)).with(codes.FailedPrecondition, "POLICY_VIOLATION", "Two pools")
	w.succeeds(w.update("shop", `spec: {nodePools: [{name: next}]}`, mask("spec.nodePools"), mayDeletePools))
}

func TestAPinnedClassReachesAClusterOnlyWhenItIsTaken(t *testing.T) {
	classes := func(tier string) string {
		return `classes: [{name: other, spec: {labels: {tier: other}}}, {name: pinned, pinned: true, spec: {labels: {tier: ` + tier + `}}}]`
	}
	w := newWorld(t, built, configured(classes("first")))
	has := func(tier string) {
		t.Helper()
		equal(w, "the class's label", w.inGKE("shop").GetResourceLabels()["tier"], tier)
	}
	w.create("shop", `class: pinned`)
	w.editClasses("shop", classes("second"))
	w.onFile(0, "class: pinned\nspec: {labels: {a: b}}", "apply", "--yes")
	w.succeeds(w.update("shop", `class: pinned`))
	w.succeeds(w.update("shop", `class: pinned`, mask("class", "spec")))
	w.succeeds(w.reconcile("shop", 0))
	has("first")
	w.contains("the condition", condition(w.get("shop"), "ClassCurrent"), "FALSE", "take-class")
	w.create("blog", `class: pinned`)
	equal(w, "a new cluster's label", w.inGKE("blog").GetResourceLabels()["tier"], "second")

	w.slipway(0, "", "take-class", "shop", "--yes")
	has("second")
	w.editClasses("shop", classes("third"))
	op := w.succeeds(w.api.RollbackCluster(w.Context(), &slipwayv1.RollbackClusterRequest{Name: named("shop"), Revision: 2}))
	w.contains("the warnings", fmt.Sprint(w.metadata(op).GetWarnings()), "pinned")
	equal(w, "the label that was rolled back", w.inGKE("shop").GetResourceLabels()["a"], "b")
	has("second")

	w.succeeds(w.update("shop", `class: other`))
	w.succeeds(w.update("shop", `class: pinned`))
	has("third")
}

func TestCheckConfigSaysBeforehandWhoWouldNotComply(t *testing.T) {
	w := newWorld(t, configured(devOnly))
	w.create("shop", `spec: {labels: {env: prod}}`)
	w.create("blog", `spec: {gke: {legacyAbac: {enabled: true}}}`)
	w.create("wiki", `{}`)
	check := func(config string, flags ...string) string {
		file := filepath.Join(t.TempDir(), "next.yaml")
		w.must(os.WriteFile(file, []byte(config), 0o600))
		cmd := devtest.Command(thisVersion.Bin(w), "server", append([]string{"check-config", file}, flags...)...)
		output, _ := cmd.CombinedOutput()
		return fmt.Sprint(strings.Join(strings.Fields(string(output)), " "), " exit ", cmd.ProcessState.ExitCode())
	}
	w.contains("the report", check(devOnly), "is valid. exit 0")
	w.contains("the report", check(devOnly+"  - {name: broken, rule: nope, message: m}"), "next.yaml:4", "policies[1].rule", "exit 1")

	before := w.rowsOf("blog")
	report := check(devOnly+noABAC, "--database-url", w.config.DatabaseURL)
	w.contains("the report", report, "blog - no-abac this file", "shop - dev-only before", "2 of 3. exit 0")
	w.lacks("the report", report, "wiki")
	w.wantRows("blog", before)
	w.contains("the report", check(`policies: [{name: account, message: m, rule: "cluster.spec.node_pools.all(p, p.service_account != '')"}]`,
		"--database-url", w.config.DatabaseURL), "3 clusters meet account as GKE has them, though their specs do not")
}
