package e2e

import "testing"

func TestAskingToMigrateShowsNoReplacementUnlessAllowed(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", `{deletionProtection: false, spec: {networking: {dataplane: LEGACY, networkPolicy: true}}}`)
	for _, args := range [][]string{{"plan"}, {"apply", "--yes"}, {"apply", "--yes", "--max-impact", "RECREATE_NODES"}} {
		refusal := w.onFile(3, toV2, append(args, "--merge", "--allow-preview")...)
		w.contains("the refusal", refusal, "WRONG_STATE", "Calico")
		w.lacks("the refusal", refusal, "! replace")
	}
	w.wantWrites()

	allowed := []string{"--merge", "--allow-preview", "--max-impact", "REPLACE_CLUSTER"}
	w.contains("the plan", w.onFile(2, toV2, append([]string{"plan"}, allowed...)...), "! replace")
	w.onFile(0, toV2, append([]string{"apply", "--yes"}, allowed...)...)
	w.wantWrites("DeleteCluster", "CreateCluster")
}

func TestTheClientShowsAMigration(t *testing.T) {
	w := newWorld(t, built, sweeping)
	migration := w.createAndMigrate("shop")
	w.contains("the list", w.slipway(0, "", "list"), "LEGACY (migrating)")
	w.contains("the cluster", w.slipway(0, "", "get", "shop"), "LEGACY (migrating)")
	w.finishMigration("shop", migration)
	w.lacks("the list", w.slipway(0, "", "list"), "migrating", "LEGACY")
}
