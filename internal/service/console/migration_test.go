//go:build browser

package console_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/slipway/slipway/tools/devtest"
)

func migration(t *testing.T, bin string) {
	dev, b := devtest.Start(t, bin, "--op-time", "200ms"), newBrowser(t)
	// The window is closed, so that the migration stays under way.
	apply(t, bin, dev, fmt.Sprintf(`
- {name: shop/europe-west1/calico, spec: {networking: {dataplane: LEGACY, networkPolicy: true}}}
- {name: shop/europe-west1/plain, spec: {networking: {dataplane: LEGACY}, maintenance: {dailyStartTime: %q}}}`,
		time.Now().UTC().Add(10*time.Hour).Format("15:04")))
	askToMigrate := func(id string) {
		b.open(dev.URL + "/#/clusters/shop/europe-west1/" + id + "/edit")
		b.press("Networking")
		b.fill("spec.networking.dataplane", "V2")
		b.press("Review plan")
		b.see("This plan replaces the cluster", "It may not need replacing")
		b.press("Plan the migration")
	}

	// A cluster that cannot migrate can still be replaced.
	askToMigrate("calico")
	b.see("Wrong state", "Calico", "I accept that this replaces the cluster")
	b.click("#policy-gap")
	b.shoot("migration refused")
	b.press("Plan the migration")
	b.see("Turn off Calico", "NetworkPolicies are not enforced", "This plan recreates nodes")

	askToMigrate("plain")
	b.see("Migrate to Dataplane V2", "This plan recreates nodes")
	b.click(".consent input")
	b.press("Apply")
	b.see("Update plain")
	b.press("View cluster")
	const migrating = `[...document.querySelectorAll(".badge")].some((badge) => badge.innerText === "Migrating")`
	b.until(migrating)
	b.open(dev.URL)
	b.see("calico")
	b.until(migrating)
}
