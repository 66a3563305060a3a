//go:build browser

package console_test

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/slipway/slipway/tools/devtest"
)

const markup = `<img src=x onerror="alert(1)"><b>bold</b>`

func TestJourneys(t *testing.T) {
	bin := devtest.Build(t, "cmd/server", "cmd/slipway")
	t.Run("a cluster's life", func(t *testing.T) { clusterLife(t, bin) })
	t.Run("a large fleet", func(t *testing.T) { largeFleet(t, bin) })
	t.Run("what changes mean", func(t *testing.T) { meaningOfChanges(t, bin) })
	t.Run("a migration", func(t *testing.T) { migration(t, bin) })
	t.Run("signing in", func(t *testing.T) { signIn(t, bin) })
}

func must(t *testing.T) func(string, error) string {
	return func(answer string, err error) string {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return answer
	}
}

func apply(t *testing.T, bin string, dev *devtest.Dev, clusters string, flags ...string) {
	t.Helper()
	cmd := exec.Command(filepath.Join(bin, "slipway"), append([]string{"apply", "-f", "-", "--yes", "--server", dev.GRPC}, flags...)...)
	cmd.Stdin = strings.NewReader(clusters)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func clusterLife(t *testing.T, bin string) {
	const name = "projects/shop-prod/locations/europe-west1/clusters/checkout"
	dev, b := devtest.Start(t, bin, "--op-time", "200ms"), newBrowser(t)
	b.open(dev.URL)
	b.see("No clusters yet")
	b.shoot("empty")

	// A mistake is shown at its field.
	b.press("Create a cluster")
	b.fill("name", "checkout")
	b.fill("project", "shop-prod")
	b.fill("location", "europe-west1")
	b.fill("team", "payments")
	b.fill("spec.description", markup)
	b.fill("spec.labels", "env=prod")
	b.fill("driftPolicy", "Report")
	b.fill("deletionProtection", "Off")
	b.shoot("form")
	b.press("Node pools")
	b.press("Add to node pools")
	b.fill("spec.nodePools[].name", "main")
	b.fill("spec.nodePools[].machineType", "e2-standard-2")
	b.fill("spec.nodePools[].nodeCount", "many")
	b.press("Review plan")
	b.see("must be a whole number")
	b.until(`document.querySelector("[aria-invalid=true]").value === "many"`)
	b.shoot("form error")

	// The plan comes before anything is made, and the operation is followed live.
	b.fill("spec.nodePools[].nodeCount", "1")
	b.press("Review plan")
	b.see("This plan disturbs no workload", markup)
	b.shoot("plan")
	must(t)(dev.Sim(http.MethodPut, "/sim/hold", ""))
	b.press("Create cluster")
	b.see("Create checkout")
	b.until(`document.querySelector(".steps .badge.busy")`)
	b.shoot("operation")
	must(t)(dev.Sim(http.MethodDelete, "/sim/hold", ""))
	b.see("Succeeded")
	b.do("ask for the operation", chromedp.Evaluate[chromedp.Void](
		`fetch("v1/operations").then((r) => r.json()).then((list) => { window.consoleUrl = list.operations[0].metadata.consoleUrl })`))
	b.until("window.consoleUrl === location.href")
	b.press("View cluster")
	b.see("Active", "e2-standard-2", markup)
	if evaluate[bool](b, `Boolean(document.querySelector("main img, main b"))`) {
		t.Error("the description became markup")
	}

	// An untouched form is no change, and disruption needs consent.
	b.press("Edit")
	b.press("Review plan")
	b.see("There is nothing to change")
	b.press("Back to the form")
	b.press("Node pools")
	b.fill("spec.nodePools[].machineType", "e2-standard-8")
	b.press("Review plan")
	b.see("This plan recreates nodes")
	b.shoot("consent")
	b.press("Apply")
	b.until(`document.activeElement.matches(".consent input:invalid")`)
	b.click(".consent input")
	b.press("Apply")
	b.see("Update checkout", "Succeeded")
	if !strings.Contains(must(t)(dev.Sim(http.MethodGet, "/v1/"+name, "")), "e2-standard-8") {
		t.Error("GKE does not have the new machine type")
	}

	// Drift shows beside what was asked for, and is repaired.
	b.press("View cluster")
	must(t)("", dev.ChangeOutside(name, `"prod"`, `"test"`))
	b.press("Refresh")
	b.see("Changed from outside", "Drifted")
	for _, tab := range [][2]string{{"Settings", "Left to GKE"}, {"Revisions", "Revision 2"}, {"Events", "Drift detected"}, {"Overview", "Conditions"}} {
		b.press(tab[0])
		b.see(tab[1])
		b.shoot(strings.ToLower(tab[0]))
	}
	b.press("Pause")
	b.fill("reason", "looking into it\r")
	b.see("Slipway writes nothing", "looking into it")
	b.press("Resume")
	b.until(`!document.body.innerText.includes("Paused")`)
	b.press("Reconcile")
	b.see("Reconcile checkout")
	b.shoot("reconcile")
	b.press("Reconcile")
	b.see("Succeeded")

	b.press("View cluster")
	b.press("Delete")
	b.fill("name", "checkout\r")
	b.see("Delete checkout", "Succeeded")
	b.press("Operations")
	b.see("Reconcile", "Create")
	b.shoot("operations")
	b.open(dev.URL + "/#/clusters/shop-prod/europe-west1/checkout")
	b.see("Not found")
	b.shoot("not found")

	b.press("API")
	b.see("What it does")
	b.shoot("reference")
	b.press("UpdateCluster")
	b.see("updateMask", "PATCH")
	b.shoot("reference method")
	b.press("ClusterSpec")
	b.see("releaseChannel")
}

func largeFleet(t *testing.T, bin string) {
	dev, b := devtest.Start(t, bin, "--op-time", "200ms", "--apply", "../../../examples/clusters"), newBrowser(t)
	apply(t, bin, dev, `
- {name: data-prod/us-central1/pipelines, team: data, driftPolicy: REPORT, spec: {labels: {env: prod}, releaseChannel: STABLE}}
- {name: data-prod/us-central1/training, team: data, spec: {mode: AUTOPILOT}}
- {name: pay-prod/europe-west1/checkout, team: payments}
- {name: pay-prod/europe-west1/ledger, team: payments, spec: {releaseChannel: EXTENDED, networking: {dataplane: LEGACY}}}`)
	must(t)("", dev.ChangeOutside("projects/data-prod/locations/us-central1/clusters/pipelines", `"prod"`, `"test"`))
	b.open(dev.URL + "/#/clusters/data-prod/us-central1/pipelines")
	b.press("Refresh")
	b.see("Drifted")
	must(t)(dev.Sim(http.MethodPut, "/sim/hold", ""))
	apply(t, bin, dev, "{name: pay-prod/europe-west1/checkout, spec: {labels: {env: prod}}}", "--merge", "--no-wait")
	b.open(dev.URL)
	b.see("storefront", "Not enforced", "Updating", "1 field")
	b.do("resize", chromedp.EmulateViewport(1280, 620))
	b.shoot("fleet")

	// The form gives back lists, maps, durations, nested settings and GKE's own fields as it got them.
	for _, cluster := range []string{"shop-prod/europe-west4/storefront", "shop-dev/europe-west4/preview", "ml-prod/us-central1/training"} {
		b.open(dev.URL + "/#/clusters/" + cluster + "/edit")
		b.press("Review plan")
		b.see("There is nothing to change")
	}

	var many strings.Builder
	for i := range 50 {
		fmt.Fprintf(&many, "- name: zoo/us-east1/cage-%02d\n", i)
	}
	apply(t, bin, dev, many.String(), "--no-wait")
	rows := func(n int) {
		t.Helper()
		b.until(fmt.Sprintf(`document.querySelectorAll("tbody tr").length === %d`, n))
	}
	b.open(dev.URL)
	rows(50)
	b.press("Next")
	rows(8)
	b.press("Previous")
	rows(50)
	b.fill("q", "cage-1")
	rows(10)
	b.fill("q", `team = "data"`)
	rows(2)
	b.click("[name=drifted]")
	rows(1)
	b.fill("q", "nothing")
	b.see("No cluster matches")
	b.fill("q", "colour = red")
	b.see("Invalid request")
	b.shoot("fleet error")

	b.do("use a dark phone", chromedp.EmulateViewport(400, 800), chromedp.Func(func(ctx context.Context, tab *chromedp.Target) error {
		dark := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}
		_, err := cdp.Call(ctx, tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: dark})
		return err
	}))
	b.open(dev.URL + "/#/clusters/shop-prod/europe-west4/storefront")
	b.see("thumbnails")
	b.shoot("phone")
	if evaluate[bool](b, "document.documentElement.scrollWidth > innerWidth") {
		t.Error("the page is wider than a phone")
	}
}
