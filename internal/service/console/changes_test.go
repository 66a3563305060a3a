//go:build browser

package console_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway/slipway/tools/devtest"
)

func meaningOfChanges(t *testing.T, bin string) {
	config := filepath.Join(t.TempDir(), "config.yaml")
	must(t)("", os.WriteFile(config, []byte(`classes:
  - {name: silver, spec: {labels: {tier: silver}}}
  - {name: gold, spec: {labels: {tier: gold}}}`), 0o600))
	dev, b := devtest.Start(t, bin, "--op-time", "200ms", "--config", config), newBrowser(t)
	const name = "name: shop/europe-west1/ledger\n"
	page := dev.URL + "/#/clusters/shop/europe-west1/ledger"
	apply(t, bin, dev, name+"class: silver\nspec: {controlPlane: {dnsEndpoint: true}, nodePools: [{name: main, nodeCount: 2}]}")
	apply(t, bin, dev, name+"class: gold", "--merge")
	apply(t, bin, dev, name+"spec: {labels: {tier: gold}}", "--merge")

	b.open(page)
	b.see("DNS name", ".gke.goog")
	b.press("Revisions")
	b.see("gold (inherited) → gold")
	b.until(`/labels\[tier\]\s+silver → gold/.test(document.body.innerText)`)

	// Shrinking a pool is in place, and yet not harmless.
	b.press("Edit")
	b.press("Node pools")
	b.fill("spec.nodePools[].nodeCount", "0")
	b.press("Review plan")
	b.see("This plan evicts pods", "In place", "Evicts pods")
	b.shoot("eviction")
	b.press("Apply")
	b.see("Update ledger", "Succeeded", "Evicts pods")
}
