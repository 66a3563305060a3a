//go:build browser

package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestTroubleShowsInTheListAndAtTheTop(t *testing.T) {
	s := newSite(t, "", "--sweep-interval", "1s")
	for _, id := range []string{"broken", "refused", "fine"} {
		s.apply(id, "spec: {nodePools: [{name: web, nodeCount: 1}]}")
	}
	s.slipway("name: hidden/europe-west1/unread", "apply", "-f", "-", "--yes")
	pools, rest, _ := strings.Cut(s.inGKE("broken"), `"nodePools"`)
	s.sim(http.MethodPut, "/sim/v1/"+nameOf("broken"), pools+`"nodePools"`+strings.Replace(rest, `"RUNNING"`, `"ERROR"`, 1))
	s.sim(http.MethodPost, "/sim/faults", `{"method": "SetLabels", "effect": "ERROR", "code": "INVALID_ARGUMENT", "message": "No labels today.", "times": 1}`)
	s.slipway("name: shop/europe-west1/refused\nspec: {labels: {env: dev}}", "apply", "-f", "-", "--yes", "--merge")
	s.sim(http.MethodPost, "/sim/faults", `{"resource": "projects/hidden", "effect": "ERROR", "code": "PERMISSION_DENIED"}`)

	s.visit("/clusters")
	for id, want := range map[string]string{"broken": "Not ready", "refused": "Change not applied", "unread": "Cannot be read", "fine": "Active"} {
		s.until(fmt.Sprintf(`[...document.querySelectorAll("tbody tr")].find((row) => row.querySelector("a").innerText === %q)?.cells[2].innerText.trim() === %q`, id, want))
	}
	s.contains("slipway list", s.slipway("", "list"), "TROUBLE", "not ready", "change not applied", "unreadable")

	s.press("unread")
	s.see("Cannot be read", "server doctor", "Read it again")
	s.visit(pathOf("broken"))
	s.see("Not ready", "ERROR", "Try to repair it")
	s.visit(pathOf("refused"))
	s.see("Change not applied", "No labels today.")
	s.audit("trouble")
	s.press("Try again")
	s.press("Reconcile")
	s.see("Succeeded")
}

func TestAProtectedClusterInTroubleCanBeDeleted(t *testing.T) {
	s := newSite(t, twoClasses)
	now := time.Now().UTC()
	s.apply("missing", "")
	s.apply("violating", "spec: {labels: {old: x}}")
	s.apply("frozen", fmt.Sprintf("driftPolicy: REPORT\nspec: {nodePools: [{name: web, machineType: e2-standard-2}], maintenance: {exclusions: [{name: sale, startTime: %q, endTime: %q}]}}",
		now.Add(-time.Hour).Format(time.RFC3339), now.Add(48*time.Hour).Format(time.RFC3339)))
	s.sim(http.MethodDelete, "/sim/v1/"+nameOf("missing"), "")
	s.must(s.dev.ChangeOutside(nameOf("frozen"), "e2-standard-2", "e2-standard-8"))
	s.configure(twoClasses + `  - {name: modern, rule: "!('old' in cluster.spec.labels)", message: That label is retired.}`)

	for id, trouble := range map[string]string{"missing": "Deleted from outside", "violating": "That label is retired.", "frozen": "Changed from outside"} {
		s.visit(pathOf(id))
		s.press("Refresh")
		s.see(trouble)
		s.press("Delete")
		s.press("Turn protection off")
		if id == "missing" {
			s.see("only deletes Slipway's record", "Delete its record")
			s.miss("everything in it", "Evicts pods")
		}
		s.fill("name", id+"\r")
		s.see("Delete "+id, "Succeeded")
	}
}

func TestOperationsSayHowTheyStand(t *testing.T) {
	s := newSite(t, "")
	s.sim(http.MethodPost, "/sim/faults", `{"method": "CreateCluster", "effect": "ERROR", "code": "INVALID_ARGUMENT", "message": "Not today.", "times": 1}`)
	s.slipway("name: shop/europe-west1/unborn", "apply", "-f", "-", "--yes")
	s.apply("busy", "")
	s.apply("busy", "spec: {labels: {a: b}}", "--not-before", time.Now().Add(time.Hour).Format(time.RFC3339))
	s.sim(http.MethodPut, "/sim/hold", "")
	s.apply("busy", "spec: {observability: {costAllocation: true}}", "--no-wait")
	s.apply("busy", "spec: {addons: {backup: true}}", "--no-wait")

	s.visit("/operations?show=held")
	s.press("Update")
	s.press("Withdraw")
	s.press("Withdraw it")
	s.see("Cancelled")
	s.visit("/operations")
	states := func(want string) {
		t.Helper()
		s.until(fmt.Sprintf(`[...document.querySelectorAll("tbody .badge")].map((badge) => badge.innerText).join(" ") === %q`, want))
	}
	states("Queued Running Cancelled Succeeded Failed")
	s.audit("operations")
	s.fill("q", "unb")
	states("Failed")
	s.fill("q", "")
	s.press("Cancelled")
	states("Cancelled")
	s.press("Failed")
	states("Failed")

	s.sim(http.MethodDelete, "/sim/hold", "")
	s.press("Create")
	s.see("Not today.")
	s.press("Try again")
	s.press("Reconcile")
	s.see("Reconcile unborn", "Succeeded")
}

func TestEveryRevisionSaysWhatChanged(t *testing.T) {
	s := newSite(t, twoClasses)
	s.apply("ledger", "class: gold")
	s.apply("ledger", "class: silver")
	s.apply("ledger", "spec: {labels: {tier: silver}}")
	s.visit(pathOf("ledger") + "?tab=revisions")
	s.see("silver (inherited) → silver")
	s.until(`/labels\[tier\]\s+gold → silver/.test(document.body.innerText)`)

	for i := range 49 {
		s.apply("ledger", fmt.Sprintf("annotations: {n: v%d}", i))
	}
	s.see("Revision 52")
	s.until(`/Revision 3\b[^]*silver \(inherited\) → silver/.test(document.querySelector("tbody tr:last-child").innerText)`)
}
