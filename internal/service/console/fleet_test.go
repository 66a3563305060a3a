//go:build browser

package console_test

import (
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
)

// withApprovals turns on the approval rule and the two tokens that the demo's configuration has ready.
func (s *site) withApprovals() {
	s.t.Helper()
	s.config = regexp.MustCompile(`\S+/config\.yaml`).FindString(s.dev.Output)
	config, err := os.ReadFile(s.config)
	s.must(err)
	before, rest, _ := strings.Cut(string(config), "# auth:")
	s.configure(before + "auth:" + strings.ReplaceAll(rest, "\n# ", "\n"))
}

func TestRollingOutNetworkPolicyOnTheDemoFleet(t *testing.T) {
	s := newSite(t, "", "--demo")
	s.visit("/clusters")
	s.see("60 clusters")
	s.withApprovals()
	s.fill("token", "operator\r")
	s.see("token:operator")
	s.audit("fleet")
	s.press("1.33")
	s.see("6 of 60 clusters")
	s.fill("order", "Team")
	s.until(`location.hash === "#/clusters?version=1.33&order=team"`)

	// An earlier choice of change is announced, and can be dropped.
	s.visit("/new-rollout?trouble=ClassCurrent")
	s.tick("[name=kind][value=upgrade]")
	s.visit("/new-rollout?trouble=ClassCurrent")
	s.see("This is a draft that you began earlier")
	s.press("Start afresh")
	s.until(`document.querySelector("[name=kind]:checked").value === "class"`)

	s.press("Clusters")
	s.press("7 No network policy")
	s.see("7 of 60 clusters")
	s.holds("trouble", "NetworkPolicyEnforced")

	s.press("Roll out a change to these 7")
	s.see("It matches 7 clusters.")
	s.until(`document.querySelector("[name=kind]:checked").value === "policy"`)
	s.fill("name", "enforce")
	s.press("Use a canary")
	s.miss("Use a canary")
	s.until(`document.activeElement.closest(".card")?.querySelector("h2").innerText === "Waves"`)
	s.fill("waves[].maxParallel", "many")
	s.press("Review plan")
	s.see("Waves › production › Max parallel: must be a whole number")
	s.fill("waves[].maxParallel", "2")
	s.audit("new rollout")
	s.press("Review plan")
	s.see("7 clusters", "Turn on network policy", "Some clusters will need approval", "inspected only when its turn comes")
	s.miss("10 at a time")
	s.audit("rollout preview")
	s.tick("[name=impact]")
	s.press("Start the rollout")

	s.see("Halted: 1 cluster failed", "etl-staging in wave others", "DNS", "Resume, and try again", "Revert")
	s.see("Nothing was written to this cluster.", "To accept a finding")
	s.until(`/spec.egress:\n.+\n.+/.test(document.querySelector(".finding pre").innerText)`)
	s.miss("Review and approve", "acceptFindings")
	s.until(`document.querySelector(".wave small").innerText === document.querySelector(".wave .cell").title.split(":")[0]`)
	s.audit("rollout halted")
	s.press("Skip what failed")
	s.see("waits at its gate")
	s.press("Pause")
	s.see("Paused")
	s.keptFocus()
	s.press("Resume")
	s.see("waits at its gate")
	s.keptFocus()
	s.press("Open the gate")
	s.miss("Open the gate")
	s.keptFocus()
	s.see("approval by token:lead", "Waits for approval", "0 of 2 done, 2 waiting")
	s.miss("running")
	s.audit("rollout waiting")

	lead := &site{browser: newBrowser(t), dev: s.dev}
	lead.visit("/")
	lead.fill("token", "lead\r")
	lead.see("Update etl-prod", "Update images-prod", "token:operator", "It recreates nodes")
	lead.until(`/just now|minutes? ago/.test(document.body.innerText)`)
	lead.audit("approvals")
	lead.fill("comment", "fine by me")
	lead.press("Approve")
	lead.see("You have approved this.", "Update etl-prod", "Update images-prod")
	lead.press("enforce")
	lead.miss("Cancel", "Revert")
	lead.see("You see only the clusters")
	lead.until(`!document.querySelector("main a[href^='#/clusters/']")`)
	lead.press("Review and approve")
	lead.fill("comment", "and the rest\r")
	lead.see("Approved by token:lead: “and the rest”")

	s.see("6 of 7 done, 1 skipped", "It ended with 1 cluster skipped")
	s.miss("Add under its spec.egress:")
	s.press("The whole message")
	s.see("Add under its spec.egress:")
	s.miss("acceptFindings")
	s.until(`document.querySelector(".heading .badge").innerText === "Succeeded"`)
	s.press("Rollouts")
	s.see("enforce")
	s.audit("rollouts")
	s.press("Events")
	s.see("Rollout succeeded")
	s.audit("events")
	s.press("Clusters")
	s.until(`[...document.querySelectorAll(".tile")].some((tile) => /^1\s+No network policy/.test(tile.innerText))`)

	// The editor says beforehand that a change will be held, and a rejection quotes its comment.
	s.visit("/clusters/storefront-prod/europe-west1/cart-prod/edit")
	s.press("Node pools")
	s.fill("spec.nodePools[].machineType", "n2-standard-8")
	s.press("Review plan")
	s.see("This will need approval", "approval by token:lead")
	s.audit("plan with approval")
	s.tick("[name=impact]")
	s.press("Ask for approval")
	s.see("Held")
	s.miss("Reject")
	lead.visit("/approvals")
	lead.fill("comment", "too large")
	lead.press("Reject")
	lead.see("You have rejected this.")
	lead.keptFocus()
	s.see("Rejected", "too large")

	// The rule holds a time to live too, and a deletion says that it only asks.
	s.visit("/clusters/storefront-prod/europe-west1/cart-prod/edit")
	s.fill("deletionProtection", "Off")
	s.fill("ttl", "8h")
	s.press("Review plan")
	s.see("This plan has the cluster deleted", "Ask for approval")
	s.visit("/clusters/storefront-prod/europe-west1/cart-prod")
	s.press("Delete")
	s.press("Turn protection off")
	s.see("This plan deletes the cluster", "Ask for approval")
	s.miss("Delete the cluster")
}

func TestOnlyWhatIsListedCanBeSelected(t *testing.T) {
	s := newSite(t, "")
	var fleet strings.Builder
	for i := range 50 {
		fmt.Fprintf(&fleet, "- {name: shop/europe-west1/storefront-%02d}\n", i)
		fmt.Fprintf(&fleet, "- {name: shop-%02d/europe-west1/scattered-%02[1]d}\n", i)
	}
	s.slipway(fleet.String()+"- {name: shop/europe-west4/storefront-00}", "apply", "-f", "-", "--yes")
	tickAll := func() {
		t.Helper()
		for i := range 50 {
			s.run(fmt.Sprintf(`document.querySelectorAll("tbody input")[%d].click()`, i))
		}
	}

	// A whole page fits in a rollout's filter, which leaves out a cluster of the same name elsewhere.
	s.visit("/clusters?q=storefront")
	s.see("51 of 101 clusters")
	tickAll()
	s.press("Roll out a change to the 50 selected")
	s.see("It matches 50 clusters.")

	s.visit("/clusters?q=scattered")
	s.tick(`[aria-label="Select scattered-00"]`)
	s.press("Select none")
	tickAll()
	s.see("Roll out a change to the 50 selected")
	s.audit("fleet selected")

	s.fill("q", "storefront")
	s.see("Roll out a change to these 51")
	s.miss("selected")

	// A selection whose clusters have left the list does not become all the others.
	s.visit("/clusters?q=" + url.QueryEscape("NOT labels:done"))
	s.tick(`[aria-label="Select scattered-00"]`)
	s.see("Roll out a change to the 1 selected")
	s.slipway("{name: shop-00/europe-west1/scattered-00, spec: {labels: {done: x}}}", "apply", "-f", "-", "--yes")
	s.see("No longer listed: 1 selected cluster")
	s.miss("Roll out a change")
	s.press("Select none")
	s.see("Roll out a change to these 100")
}

func TestSelectedClustersAreChangedAndReverted(t *testing.T) {
	s := newSite(t, "")
	for _, id := range []string{"one", "two", "three"} {
		s.apply(id, "spec: {labels: {env: dev}}")
	}
	s.visit("/clusters")
	s.tick(`[aria-label="Select one"]`)
	s.tick(`[aria-label="Select two"]`)
	s.press("Roll out a change to the 2 selected")
	s.press("Review plan")
	// leads expects a link to the place that shows the message.
	leads := func(link, key, message string) {
		t.Helper()
		s.see(link + ": " + message)
		s.press(link)
		s.until(fmt.Sprintf(`document.activeElement.dataset.key === %q && document.activeElement.closest(".field, .card").querySelector(".problem").innerText.includes(%q)`, key, message))
	}
	leads("Change", "/change", "choose what to change")
	s.tick("[name=kind][value=other]")
	s.press("Review plan")
	leads("Change", "/change", "set at least one of the settings")
	s.press("Labels")
	s.press("Add to labels")
	s.fill("change.spec.labels[].key", "env")
	s.fill("change.spec.labels[].value", "prod")
	s.fill("name", "Bad Name")
	s.press("Review plan")
	leads("Name", "/name", `"Bad Name" is no id`)
	s.fill("name", "relabel")
	s.press("Add a wave")
	s.fill("waves[].count", "1")
	s.press("Review plan")
	leads("Waves", "/waves", "no wave takes two;")
	s.until(`!document.querySelector("[aria-invalid]")`)
	s.press("Remove")
	s.tick("[name=ignoreFreeze]")
	s.press("Review plan")
	s.see("2 clusters", "dev → prod", "Disrupt clusters that are in a freeze")
	s.apply("two", "spec: {labels: {env: test}}")
	s.press("Start the rollout")
	s.see("nothing was sent", "(varies) → prod")
	s.press("Start the rollout")
	s.see("2 of 2 done")
	s.contains("the first", s.inGKE("one"), `"prod"`)
	s.contains("the third", s.inGKE("three"), `"dev"`)

	s.press("Revert")
	s.see("prod → dev", "prod → test")
	s.audit("revert")
	s.run(`(async () => {
		for (const name of ["ignoreFreeze", "acceptFindings"]) await document.getElementsByName(name)[0].click();
	})(); true`)
	s.see("Disrupt clusters that are in a freeze, and do not wait", "Change a cluster even if that breaks its workloads")
	s.press("Start the revert")
	s.see("Reverts", "2 of 2 done")
	s.contains("the first", s.inGKE("one"), `"dev"`)
}
