package e2e

import (
	"strings"
	"testing"
)

func TestApplyStoresWhatChangesOnlyTheRecord(t *testing.T) {
	w := newWorld(t, built, configured(withClass(firstClass)))
	stores := func(yaml, shown string) {
		w.Helper()
		yaml = "class: standard\nspec: " + yaml
		before := w.get("shop").GetRevision()
		w.contains("the plan", w.onFile(2, yaml, "plan"), "In Slipway's record", shown)
		w.onFile(0, yaml, "apply", "--yes")
		w.contains("the history", w.slipway(0, "", "history", "shop", "--limit", "1"), shown)
		w.contains("the same file again", w.onFile(0, yaml, "apply", "--yes"), "No changes")
		equal(w, "revision", w.get("shop").GetRevision(), before+1)
		w.wantWrites()
	}
	w.create("shop", `class: standard`)
	stores(`{labels: {tier: silver}}`, "spec.labels[tier]: silver (inherited) -> silver")
	stores(`{labels: {old: x}}`, "spec.labels[tier]: silver -> silver (inherited)")
	stores(`{labels: {old: x}, nodePools: [{name: web, nodeCount: 1}]}`, "spec.nodePools[web].nodeCount: 1 (inherited) -> 1")
	stores(`{labels: {old: x}, nodePools: [{name: web}]}`, "spec.nodePools[web].nodeCount: 1 -> 1 (inherited)")

	w.editClasses("shop", withClass(strings.Replace(firstClass, "old: x", "old: overridden", 1)))
	stores(`{labels: {old: x}}`, "~ classDigest")
	w.contains("whether the class is current", condition(w.get("shop"), "ClassCurrent"), "TRUE")
}
