//go:build browser

package console_test

import (
	"net/http"
	"strings"
	"testing"
)

const markup = `<img src=x onerror="alert(1)"><b>bold</b>`

func TestAClustersLife(t *testing.T) {
	s := newSite(t, "")
	s.open(s.dev.URL)
	s.see("No clusters yet")
	s.audit("empty")

	s.press("Create a cluster")
	s.fill("name", "checkout")
	s.fill("project", "shop")
	s.fill("location", "europe-west1")
	s.fill("team", "payments")
	s.fill("spec.description", markup)
	s.press("Labels")
	s.press("Add to labels")
	s.fill("spec.labels[].key", "env")
	s.fill("spec.labels[].value", "prod")
	s.fill("driftPolicy", "Report")
	s.press("Node pools")
	s.press("Add to node pools")
	s.fill("spec.nodePools[].name", "main")
	s.fill("spec.nodePools[].machineType", "e2-standard-2")
	s.fill("spec.nodePools[].nodeCount", "2")

	// The plan comes before anything is made, and the operation is followed live.
	s.press("Review plan")
	s.see("Create checkout in the project shop, in europe-west1.", "This plan disturbs no workload", markup)
	s.audit("plan")
	s.sim(http.MethodPut, "/sim/hold", "")
	s.press("Create cluster")
	s.until(`document.querySelector(".steps .badge.busy")`)
	s.audit("operation")
	s.sim(http.MethodDelete, "/sim/hold", "")
	s.see("Succeeded")
	s.run(`fetch("v1/operations").then((r) => r.json()).then((list) => { window.consoleUrl = list.operations[0].metadata.consoleUrl })`)
	s.until("window.consoleUrl === location.href")
	s.press("View cluster")
	s.see("Active", "e2-standard-2", markup)
	if evaluate[bool](s.browser, `Boolean(document.querySelector("main img, main b"))`) {
		t.Error("the description became markup")
	}

	// An untouched form is no change, shrinking a pool is not harmless, and disruption needs consent.
	s.press("Edit")
	s.press("Review plan")
	s.see("There is nothing to change")
	s.press("Back to the form")
	s.press("Node pools")
	s.fill("spec.nodePools[].nodeCount", "1")
	s.press("Review plan")
	s.see("This plan evicts pods", "In place", "Evicts pods")
	s.press("Back to the form")
	s.fill("spec.nodePools[].machineType", "e2-standard-8")
	s.press("Review plan")
	s.see("This plan recreates nodes")
	s.press("Apply")
	s.until(`document.activeElement.matches("[name=impact]:invalid")`)
	s.tick("[name=impact]")
	s.carryOut()
	s.contains("GKE", s.inGKE("checkout"), "e2-standard-8")

	// Drift shows beside what was asked for, and is repaired.
	s.press("View cluster")
	s.must(s.dev.ChangeOutside(nameOf("checkout"), `"prod"`, `"test"`))
	s.press("Refresh")
	s.see("Changed from outside", "Drifted")
	for _, tab := range [][2]string{{"Settings", "Left to GKE"}, {"Revisions", "Revision 2"}, {"Events", "Drift detected"}, {"Overview", "Conditions"}} {
		s.press(tab[0])
		s.see(tab[1])
		s.audit("cluster " + strings.ToLower(tab[0]))
	}
	s.press("Pause")
	s.fill("duration", "0\r")
	s.until(`document.activeElement.matches("[name=duration]:invalid")`)
	s.fill("duration", "2h")
	s.fill("reason", "looking into it\r")
	s.see("Slipway writes nothing", "looking into it")
	s.press("Resume")
	s.miss("Paused")
	s.press("Put it back")
	s.see("Reconcile checkout")
	s.audit("reconcile")
	s.press("Reconcile")
	s.see("Succeeded")

	s.press("View cluster")
	s.press("Delete")
	s.see("checkout is protected")
	s.apply("checkout", "annotations: {changed: once}")
	s.press("Turn protection off")
	s.see("This plan deletes the cluster and everything in it")
	s.miss("Replace cluster")
	s.apply("checkout", "annotations: {changed: twice}")
	s.fill("name", "checkout\r")
	s.see("nothing was sent. This is the plan now.")
	s.press("Delete the cluster")
	s.see("Delete checkout", "Succeeded")
	s.miss("Replace cluster")
	s.visit(pathOf("checkout"))
	s.see("Not found")
	s.audit("not found")
	s.press("Events")
	s.see("Operation succeeded", "checkout")
	s.until(`document.querySelector("tbody tr").innerText.includes("Operation succeeded") && /delete/i.test(document.querySelectorAll("tbody tr")[1].innerText)`)
	s.fill("kind", "Changes from outside")
	s.miss("Operation succeeded")
	s.see("Drift detected")
}

func TestTheReference(t *testing.T) {
	s := newSite(t, "")
	s.visit("/api")
	s.see("What it does")
	s.audit("reference")
	s.press("CreateCluster")
	s.see("curl -X POST '"+s.dev.URL+"/v1/projects/acme-dev/locations/europe-west1/clusters?clusterId=shop'", `"networkPolicy":true`)
	s.audit("reference method")
	s.press("ClusterSpec")
	s.see("releaseChannel")
}
