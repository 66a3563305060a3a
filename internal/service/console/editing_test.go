//go:build browser

package console_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

const twoClasses = `
classes:
  - {name: silver, spec: {labels: {tier: silver}, nodePools: [{name: main, machineType: e2-standard-2, nodeCount: 2}]}}
  - {name: gold, spec: {labels: {tier: gold}}}
policies:
  - {name: stable, rule: "cluster.spec.release_channel != ClusterSpec.ReleaseChannel.RAPID", message: Stay off the rapid channel.}
`

func TestAnEditNamesOnlyWhatWasEdited(t *testing.T) {
	s := newSite(t, twoClasses)
	s.apply("ledger", "class: silver\ndriftPolicy: REPORT\nttl: 8h\nannotations: {note: \"two\\nlines\", old: x}\nspec: {labels: {env: prod, cost: low}}")
	s.must(s.dev.ChangeOutside(nameOf("ledger"), `"prod"`, `"changed-outside"`))
	s.configure(strings.Replace(twoClasses, "tier: silver", "tier: platinum", 1))
	s.visit(pathOf("ledger"))
	s.see("Has changed since")

	s.press("Edit")
	s.holds("ttl", "8h")
	s.press("Annotations")
	s.press("Remove")
	s.press("Add to annotations")
	s.fill("annotations[].key", "ticket")
	s.fill("annotations[].value", "4711")
	s.press("Review plan")
	s.see("In Slipway's record")
	s.wantMask("annotations[old] annotations[ticket]")
	s.carryOut()
	s.contains("GKE", s.inGKE("ledger"), "changed-outside", `"silver"`)
	s.contains("the record", s.slipway("", "export", "ledger", "-o", "json"), `"note": "two\nlines"`, `"ticket": "4711"`)

	// A class's pool is shown, and a value can be set on top of it.
	s.visit(pathOf("ledger") + "/edit")
	s.press("Node pools")
	s.see("From the class")
	s.until(`document.getElementsByName("spec.nodePools[].machineType")[0].placeholder === "e2-standard-2"`)
	s.fill("spec.nodePools[].nodeCount", "3")
	s.audit("form")
	s.press("Review plan")
	s.see("2 → 3")
	s.wantMask("spec.nodePools[main].nodeCount")
	s.carryOut()

	s.visit(pathOf("ledger") + "/edit")
	s.press("Node pools")
	s.press("Replace")
	s.fill("spec.nodePools[].machineType", "n2-standard-4")
	s.press("Review plan")
	s.see("Create pool main-2 as the successor of main", "This plan deletes a node pool")
	s.wantMask("spec.nodePools[main-2]")
	s.tick("[name=impact]")
	s.carryOut()

	s.visit(pathOf("ledger") + "/edit")
	s.tick("[name=class][value=gold]")
	s.press("Node pools")
	s.run(`document.querySelectorAll("details:not([open]) > summary").forEach((summary) => summary.click())`)
	s.see("Cost allocation")
	s.miss("updateMask", "etag", "podCidr")
}

func TestEachErrorLeadsToItsField(t *testing.T) {
	s := newSite(t, twoClasses)
	s.apply("ledger", "spec: {nodePools: [{name: web, autoscaling: {minNodes: 1, maxNodes: 3}}]}")
	// leads closes every section, and expects a link that opens the way to the marked field.
	leads := func(link, name, message string) {
		t.Helper()
		s.press("Review plan")
		s.see(link+": ", message)
		s.run(`[...document.querySelectorAll("details[open] > summary")].reverse().forEach((summary) => summary.click())`)
		s.press(link)
		s.until(fmt.Sprintf(`(({name, ariaInvalid}, {top}) => name === %q && ariaInvalid === "true" && top > 0 && top < innerHeight)(document.activeElement, document.activeElement.getBoundingClientRect())`, name))
	}
	anew := func(sections ...string) {
		t.Helper()
		s.run("sessionStorage.clear()")
		s.visit(pathOf("ledger") + "/edit")
		for _, section := range sections {
			s.press(section)
		}
	}

	s.visit("/clusters/new")
	s.fill("name", "blog")
	s.fill("project", "shop")
	s.fill("location", "Europe")
	leads("Location", "location", "is not a location")
	s.fill("location", "europe-west1")
	s.miss("is not a location")
	s.until(`!document.querySelector("[aria-invalid]")`)

	anew("Control plane", "Authorized networks", "Ranges", "Add to ranges")
	s.fill("spec.controlPlane.authorizedNetworks.ranges[].cidr", "192.0.2.0/24")
	s.press("Add to ranges")
	s.fill("spec.controlPlane.authorizedNetworks.ranges[].cidr", "nonsense")
	leads("Control plane › Authorized networks › Ranges › No. 2 › CIDR", "spec.controlPlane.authorizedNetworks.ranges[].cidr", "is not an IPv4 block")

	anew()
	s.fill("spec.releaseChannel", "Rapid")
	leads("Release channel", "spec.releaseChannel", "Stay off the rapid channel")

	anew("Node pools")
	s.run(`document.querySelector(".item summary").click()`)
	s.fill("spec.nodePools[].autoscaling.minNodes", "9")
	leads("Node pools › web › Autoscaling › Min nodes", "spec.nodePools[].autoscaling.minNodes", "is above the maximum")
	s.fill("spec.nodePools[].autoscaling.minNodes", "many")
	leads("Node pools › web › Autoscaling › Min nodes", "spec.nodePools[].autoscaling.minNodes", "must be a whole number")

	anew("Node pools", "More settings", "Taints", "Add to taints")
	s.fill("spec.nodePools[].taints[].key", "dedicated")
	leads("Node pools › web › Taints › No. 1 › Effect", "spec.nodePools[].taints[].effect", "“No schedule”")
	s.audit("form error")

	anew("Labels", "Add to labels")
	s.fill("spec.labels[].key", "env")
	s.press("Add to labels")
	s.fill("spec.labels[].key", "env")
	leads("Labels › env › Key", "spec.labels[].key", "used twice")

	anew("Node pools", "Remove", "Review plan")
	s.see("a cluster needs a pool")
}

func TestGKEsOwnFieldsAreYAML(t *testing.T) {
	s := newSite(t, "")
	s.apply("ledger", "spec: {gke: {autoscaling: {autoscalingProfile: BALANCED}, identityServiceConfig: {enabled: false}}}")
	s.visit(pathOf("ledger") + "/edit")
	s.press("GKE's own fields")
	const others = "identityServiceConfig:\n  enabled: false\n"
	s.holds("spec.gke", "autoscaling:\n  autoscalingProfile: BALANCED\n"+others)
	for text, want := range map[string]string{
		others + "autoscaling:\n  autoscalingProfile: FAST":    "line 4: must be one of",
		others + "autoscaling:\n  autoscalingProfil: BALANCED": `line 4: GKE has no field "autoscalingProfil"`,
		others + "identityServiceConfig: {}":                   "line 3: duplicate key",
	} {
		s.fill("spec.gke", text)
		s.press("Review plan")
		s.see(want)
		s.until(fmt.Sprintf(`(({value, selectionStart, selectionEnd}) => value.slice(selectionStart, selectionEnd))(document.activeElement) === %q`, text[strings.LastIndex(text, "\n")+1:]))
	}
	s.fill("spec.gke", others+"autoscaling: {autoscalingProfile: OPTIMIZE_UTILIZATION} # packs nodes")
	s.press("Review plan")
	s.see("BALANCED → OPTIMIZE_UTILIZATION")
	s.wantMask("spec.gke.autoscaling.autoscalingProfile")
	s.carryOut()
}

func TestTypingIsNeverLost(t *testing.T) {
	s := newSite(t, "")
	s.apply("ledger", "spec: {labels: {env: dev}}")
	s.visit(pathOf("ledger") + "/edit")
	s.press("Labels")
	s.fill("spec.labels[].value", "prod")
	s.do("reload", chromedp.Reload())
	s.holds("spec.labels[].value", "prod")

	s.press("Review plan")
	s.see("dev → prod")
	s.run("history.back()")
	s.holds("spec.labels[].value", "prod")

	s.press("Review plan")
	s.see("dev → prod")
	s.apply("ledger", "spec: {labels: {owner: ada}}")
	s.press("Apply")
	s.see("Someone has changed this cluster", "spec.labels[owner]", "nothing was sent", "dev → prod")
	s.carryOut()
	s.contains("GKE", s.inGKE("ledger"), `"prod"`, `"ada"`)

	s.visit(pathOf("ledger") + "/edit")
	s.see("Review plan")
	s.miss("Edited", "Someone has changed")

	// A pool that someone has deleted is not brought back by an edit of it.
	s.apply("ledger", "spec: {nodePools: [{name: spare, nodeCount: 1}]}")
	s.visit(pathOf("ledger") + "/edit")
	s.press("Node pools")
	s.fill("spec.nodePools[].nodeCount", "2")
	s.slipway("", "rollback", "ledger", "--yes", "--max-impact", "DELETE_NODE_POOL")
	s.press("Review plan")
	s.see("someone has removed this")
	s.press("Discard my edits")
	s.press("Discard them")
	s.miss("someone has removed this", "Edited")
}

func TestEveryConsentHasAControlWhenItMatters(t *testing.T) {
	s := newSite(t, "")
	now := time.Now().UTC()
	// The window is closed, so that a migration stays under way.
	window := fmt.Sprintf("dailyStartTime: %q", now.Add(10*time.Hour).Format("15:04"))
	s.apply("calico", "spec: {networking: {dataplane: LEGACY, networkPolicy: true}}")
	s.apply("plain", "spec: {networking: {dataplane: LEGACY}, maintenance: {"+window+"}}")
	s.apply("frozen", fmt.Sprintf("spec: {nodePools: [{name: web}], maintenance: {exclusions: [{name: sale, startTime: %q, endTime: %q}]}}",
		now.Add(-time.Hour).Format(time.RFC3339), now.Add(48*time.Hour).Format(time.RFC3339)))
	askFor := func(id, section, field, value string) {
		t.Helper()
		s.visit(pathOf(id) + "/edit")
		s.press(section)
		s.fill(field, value)
		s.press("Review plan")
	}

	askFor("calico", "Networking", "spec.networking.dataplane", "V2")
	s.see("This plan replaces the cluster", "It need not be replaced")
	s.miss("in a freeze")
	s.tick("[name=allowPreview]")
	s.see("It cannot migrate like this", "Calico")
	s.miss("allowPolicyGap")
	s.tick("[name=allowPolicyGap]")
	s.see("Turn off Calico", "This plan recreates nodes")
	s.audit("migration")

	askFor("plain", "Networking", "spec.networking.dataplane", "V2")
	s.tick("[name=allowPreview]")
	s.see("Migrate to Dataplane V2", "This plan recreates nodes", "in the maintenance window if there is one")
	s.tick("[name=impact]")
	s.press("Apply")
	s.press("View cluster")
	s.see("Migrating")

	askFor("frozen", "Node pools", "spec.nodePools[].machineType", "e2-standard-8")
	s.see("The cluster is in a freeze")
	s.miss("ignoreFreeze", "Apply")
	s.tick("[name=ignoreFreeze]")
	s.tick("[name=impact]")
	s.carryOut()

	// A pause shows before Apply, and a change can be scheduled past it.
	s.slipway("", "pause", "frozen")
	askFor("frozen", "Observability", "spec.observability.costAllocation", "On")
	s.see("The cluster is paused")
	s.miss("Apply")
	s.fill("when", "At a time")
	schedule := func(at time.Time) {
		t.Helper()
		s.run(fmt.Sprintf(`{
			const box = document.querySelector("[name=notBefore]");
			box.value = %q;
			for (const type of ["input", "change"]) box.dispatchEvent(new Event(type));
		}`, at.Format("2006-01-02T15:04")))
	}
	schedule(now.Add(72 * time.Hour))
	s.see("Schedule it")
	schedule(now.Add(-72 * time.Hour))
	s.until(`document.querySelector("[name=notBefore][aria-invalid] + .problem")?.innerText.includes("has passed")`)
	s.miss("Schedule it")
	schedule(now.Add(72 * time.Hour))
	s.see("It will wait until")
	s.do("reload", chromedp.Reload())
	s.see("It will wait until")
	s.press("Back to the form")
	s.press("Review plan")
	s.press("Schedule it")
	s.see("Held", "Nothing has been changed yet")
	s.press("Withdraw")
	s.press("Withdraw it")
	s.see("Cancelled")

	s.apply("dns", "spec: {addons: {dnsCache: false}, networking: {dns: {provider: KUBE_DNS}}}")
	objects, err := os.ReadFile("testdata/behind-a-selector.json")
	s.must(err)
	s.sim(http.MethodPut, "/sim/v1/"+nameOf("dns")+"/objects", string(objects))
	s.visit(pathOf("dns") + "/edit")
	s.press("Networking")
	s.press("DNS")
	s.fill("spec.networking.dns.provider", "Cloud")
	s.press("Review plan")
	s.see("This plan may break workloads", "Breaks", "cart-egress")
	s.audit("findings")
	s.press("Apply")
	s.until(`document.activeElement.matches("[name=acceptFindings]:invalid")`)
	s.tick("[name=acceptFindings]")
	s.run(`document.querySelector("[name=impact]")?.click()`)
	s.carryOut()

	s.visit(pathOf("dns") + "/edit")
	s.fill("deletionProtection", "Off")
	s.fill("ttl", "8h")
	s.press("Review plan")
	s.see("This plan has the cluster deleted when its time to live runs out.", "Slipway deletes the cluster on")
	s.miss("disturbs no workload", "8h0m0s")
	s.until(`Math.round((Date.parse(document.querySelector(".notice time").dateTime) - Date.now()) / 3600e3) === 8`)
	s.press("Apply")
	s.until(`document.activeElement.matches("[name=expiry]:invalid")`)
	s.fill("when", "In the")
	s.see("no maintenance window", "or choose a time")
	s.miss("inWindow", "notBefore")

	s.visit("/clusters/new")
	for name, text := range map[string]string{"name": "brief", "project": "shop", "location": "europe-west1", "ttl": "8h"} {
		s.fill(name, text)
	}
	s.press("Review plan")
	s.see("This plan has the cluster deleted", "Slipway deletes the cluster 8h from now")
}

func TestTheExamplesOpenAsTheyAre(t *testing.T) {
	classes, err := os.ReadFile("../../../examples/config.yaml")
	if err != nil {
		t.Fatal(err)
	}
	_, fromClasses, _ := strings.Cut(string(classes), "\nclasses:")
	onlyClasses, _, _ := strings.Cut(fromClasses, "\npolicies:")
	s := newSite(t, "classes:"+onlyClasses, "--apply", "../../../examples/clusters")
	s.visit("/clusters/shop-prod/europe-west4/storefront/edit")
	s.see("production", "sandbox")
	s.audit("classes")
	// Every control is drawn, and still nothing counts as edited.
	for range 4 {
		s.run(`document.querySelectorAll("details:not([open]) > summary").forEach((summary) => summary.click())`)
	}
	s.press("Review plan")
	s.see("There is nothing to change")
}
