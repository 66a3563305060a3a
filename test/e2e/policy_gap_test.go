package e2e

import (
	"fmt"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

const withCalico = `{deletionProtection: false, spec: {networking: {dataplane: LEGACY, networkPolicy: true}}}`

func (w *world) migrateFromCalico(id string) (*operation, error) {
	w.Helper()
	return w.update(id, toV2, allowPreview, upTo(slipwayv1.Plan_RECREATE_NODES), func(r *slipwayv1.UpdateClusterRequest) { r.AllowPolicyGap = true })
}

func TestTheClientMigratesFromCalicoInOneRequest(t *testing.T) {
	w := newWorld(t, built, sweeping)
	w.create("shop", withCalico)
	w.contains("the refusal", w.onFile(3, toV2, "plan", "--merge", "--allow-preview"), "allowPolicyGap", "--allow-policy-gap")
	flags := []string{"--merge", "--allow-preview", "--allow-policy-gap"}
	w.contains("the plan", w.onFile(2, toV2, append([]string{"plan"}, flags...)...), "1. Turn off Calico", "2. Migrate", "NetworkPolicies are not enforced")
	apply := append([]string{"apply", "--yes"}, flags...)
	w.contains("the refusal", w.onFile(3, toV2, apply...), "shop will enforce no NetworkPolicy", "--max-impact RECREATE_NODES")
	w.wantWrites()

	w.onFile(0, toV2, append(apply, "--max-impact", "RECREATE_NODES")...)
	equal(w, "dataplane", w.inGKE("shop").GetNetworkConfig().GetDatapathProvider(), containerpb.DatapathProvider_ADVANCED_DATAPATH)
	w.contains("condition", condition(w.get("shop"), "NetworkPolicyEnforced"), "TRUE")
	w.contains("the plan", w.onFile(0, toV2, "plan", "--merge"), "No changes")
}

func TestCalicoStaysOnUntilTheWindowOpens(t *testing.T) {
	w := newWorld(t, built, sweeping)
	w.create("shop", fmt.Sprintf(`spec: {networking: {dataplane: LEGACY, networkPolicy: true}, maintenance: {dailyStartTime: %q}}`, closedWindow))
	migration := w.accepted(w.migrateFromCalico("shop"))
	w.awaitWaitingFor(migration, "the maintenance window")
	w.wantWrites()
	w.wantNoPolling("shop")
	w.contains("condition", condition(w.get("shop"), "NetworkPolicyEnforced"), "TRUE")

	w.succeeds(w.update("shop", `spec: {maintenance: {anytime: true}}`, mask("spec.maintenance")))
	w.succeeds(migration, nil)
}

func TestOnceCalicoIsBeingTurnedOff(t *testing.T) {
	eachCase(t, map[string]func(w *world, migration *operation, goOn func()){
		"a cancel is refused": func(w *world, migration *operation, goOn func()) {
			w.refused(nil, w.cancel(migration)).with(codes.FailedPrecondition, "WRONG_STATE", "Calico")
			w.restart()
			goOn()
			w.succeeds(migration, nil)
		},
		"a refusal brings it back": func(w *world, migration *operation, goOn func()) {
			w.refuseCalls("UpdateCluster")
			goOn()
			w.fails(migration, nil).with(codes.FailedPrecondition, "GKE_REFUSED", "not today", "Calico is back on")
			w.until("policies are enforced", func() bool { return condition(w.refresh("shop"), "NetworkPolicyEnforced")[:4] == "TRUE" })
		},
		"a delete ends the operation": func(w *world, migration *operation, goOn func()) {
			deletion := w.accepted(w.delete("shop"))
			goOn()
			w.succeeds(deletion, nil)
			w.fails(migration, nil).with(codes.Canceled, "CANCELLED")
		},
	}, func(w *world, then func(*world, *operation, func())) {
		w.create("shop", withCalico)
		goOn := w.sim.HoldOperations()
		migration := w.accepted(w.migrateFromCalico("shop"))
		w.awaitWaitingFor(migration, "GKE to finish")
		w.contains("condition", condition(w.get("shop"), "NetworkPolicyEnforced"), "FALSE PolicyGap")
		w.contains("the list", w.slipway(0, "", "list"), "LEGACY (migrating)")
		then(w, migration, goOn)
	}, built, sweeping)
}
