package e2e

import (
	"fmt"
	"strings"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

func withSysctls(sysctls string) string {
	return `spec: {nodePools: [{name: db, gke: {config: {linuxNodeConfig: {sysctls: {` + sysctls + `}}}}}]}`
}

func (w *world) sysctls() string {
	return fmt.Sprint(pool(w.inGKE("shop"), "db").GetConfig().GetLinuxNodeConfig().GetSysctls())
}

func TestGKEFieldsAreMergedMaskedAndConsentedTo(t *testing.T) {
	onBothTransports(t, func(w *world) {
		w.create("shop", withSysctls(`net.core.somaxconn: 4096`))
		more, consent := withSysctls(`vm.max_map_count: 262144`), upTo(slipwayv1.Plan_RECREATE_NODES)
		w.refused(w.update("shop", more)).with(codes.FailedPrecondition, "IMPACT_EXCEEDED", "RECREATE_NODES")
		w.succeeds(w.update("shop", more, consent))
		w.wantWrites("UpdateNodePool")
		equal(w, "sysctls", w.sysctls(), "map[net.core.somaxconn:4096 vm.max_map_count:262144]")

		const both = `spec: {gke: {autoscaling: {autoscalingProfile: OPTIMIZE_UTILIZATION}, secretSyncConfig: {enabled: true}}}`
		w.succeeds(w.update("shop", both, mask("spec.gke.autoscaling")))
		equal(w, "the profile", w.inGKE("shop").GetAutoscaling().GetAutoscalingProfile(), containerpb.ClusterAutoscaling_OPTIMIZE_UTILIZATION)
		equal(w, "what the mask left out", w.inGKE("shop").GetSecretSyncConfig().GetEnabled(), false)
		w.wantWrites("UpdateCluster")

		op := w.succeeds(w.update("shop", `{}`, mask("spec.gke")))
		w.contains("the warnings", fmt.Sprint(w.metadata(op).GetWarnings()), "spec.gke.autoscaling.autoscalingProfile")
		w.refused(w.update("shop", both, mask("spec.gke.autoscalng"))).with(codes.InvalidArgument, "INVALID_REQUEST", "autoscaling")
		w.refused(w.update("shop", strings.Replace(both, "Profile", "Profil", 1), mask("spec.gke.autoscaling.autoscalingProfile"))).
			with(codes.InvalidArgument, "INVALID_SPEC", "autoscalingProfil")
		w.wantWrites()
	}, built)
}

func TestABadGKEFieldIsRefusedWithItsPathAndTheWayOut(t *testing.T) {
	w := newWorld(t, built)
	for fields, parts := range map[string][]string{
		`{autoscaling: {autoscalingProfil: BALANCED}}`:      {"spec.gke.autoscaling.autoscalingProfil", `"autoscalingProfile"`},
		`{autoscaling: {autoscalingProfile: BALANCE}}`:      {"spec.gke.autoscaling.autoscalingProfile", `"BALANCED"`},
		`{secretSyncConfig: {enabled: often}}`:              {"spec.gke.secretSyncConfig.enabled", "true or false"},
		`{endpoint: 192.0.2.1}`:                             {"spec.gke.endpoint", "GKE sets it"},
		`{masterAuthorizedNetworksConfig: {enabled: true}}`: {"spec.gke.masterAuthorizedNetworksConfig.enabled", "use spec.controlPlane.authorizedNetworks"},
		`{master_auth: {username: admin}}`:                  {"spec.gke.masterAuth.username", "deprecated"},
	} {
		w.refused(w.tryCreate("shop", `spec: {gke: `+fields+`}`)).with(codes.InvalidArgument, "INVALID_SPEC", parts...)
	}
	w.wantWrites()
}

func TestAGuardedFieldTakesAClassOrAnAdmin(t *testing.T) {
	const (
		abac     = `spec: {gke: {legacyAbac: {enabled: true}}}`
		hardened = `classes: [{name: hardened, spec: {gke: {anonymous_authentication_config: {mode: limited}}}}]`
	)
	w := newWorld(t, built, configured(twoTeams+hardened))
	editor, admin := w.as("editor-secret"), w.as("admin-secret")
	denied := func(op *operation, err error) {
		t.Helper()
		w.refused(op, err).with(codes.PermissionDenied, "PERMISSION_DENIED", "only a class or an admin")
	}
	denied(editor.tryCreate("shop", abac))
	editor.create("shop", `class: hardened`)
	equal(w, "the class's value", w.inGKE("shop").GetAnonymousAuthenticationConfig().GetMode(), containerpb.AnonymousAuthenticationConfig_LIMITED)

	for _, patch := range []string{
		abac, `spec: {gke: {legacy_abac: {enabled: "TRUE"}}}`, `spec: {gke: {anonymousAuthenticationConfig: {mode: enabled}}}`,
		`spec: {nodePools: [{name: lent, gke: {config: {reservation_affinity: {values: [projects/other/reservations/r]}}}}]}`,
	} {
		denied(editor.update("shop", patch, upTo(slipwayv1.Plan_RECREATE_NODES)))
	}
	w.wantWrites()

	admin.succeeds(admin.update("shop", abac))
	editor.succeeds(editor.update("shop", `{class: hardened, spec: {labels: {env: dev}, gke: {legacy_abac: {enabled: true}}}}`, mask("*")))
	denied(editor.update("shop", `class: hardened`, mask("*")))
	denied(editor.update("shop", `spec: {gke: {legacyAbac: {enabled: false}}}`))
	w.wantWrites("SetLegacyAbac", "SetLabels")
}

func TestAnEditorCannotKeepWhatAClassHasDropped(t *testing.T) {
	const (
		classes = `classes: [{name: old, spec: {gke: {legacyAbac: {enabled: true}}}}, {name: plain}]`
		pinning = `spec: {gke: {legacyAbac: {enabled: true}}}`
	)
	w := newWorld(t, configured(twoTeams+classes)).as("editor-secret")
	denied := func(op *operation, err error) {
		t.Helper()
		w.refused(op, err).with(codes.PermissionDenied, "PERMISSION_DENIED", "legacyAbac")
	}
	w.create("shop", `class: old`)
	w.succeeds(w.update("shop", pinning))
	denied(w.update("shop", "class: plain\n"+pinning))

	w.editClasses("shop", twoTeams+strings.Replace(classes, "true", "false", 1))
	w.succeeds(w.update("shop", `class: old`))
	equal(w, "ABAC", w.inGKE("shop").GetLegacyAbac().GetEnabled(), false)
	denied(w.api.RollbackCluster(w.Context(), &slipwayv1.RollbackClusterRequest{Name: named("shop")}))
}

func TestAPolicySeesTheGKEFieldsThatASpecLeavesAsTheyAre(t *testing.T) {
	w := newWorld(t, configured(`policies:
  - {name: no-ray, message: No Ray., action: WARN, rule: "!has(cluster.spec.gke.addonsConfig) || !has(cluster.spec.gke.addonsConfig.rayOperatorConfig.enabled)"}
  - {name: no-maps, message: No maps., action: WARN, rule: "cluster.spec.node_pools.all(p, !('vm.max_map_count' in p.gke.config.linuxNodeConfig.sysctls))"}`))
	w.create("shop", strings.Replace(withSysctls(`net.core.somaxconn: 4096, vm.max_map_count: 262144`), `{`, `{gke: {addonsConfig: {rayOperatorConfig: {enabled: true}}}, `, 1))
	detail := strings.Replace(withSysctls(`net.core.somaxconn: 4096`), `{`, `{gke: {addonsConfig: {rayOperatorConfig: {rayClusterLoggingConfig: {enabled: true}}}}, `, 1)
	warnings := fmt.Sprint(w.plan("shop", detail, "*").GetWarnings())
	w.contains("the warnings", warnings, "No Ray.")
	w.lacks("the warnings", warnings, "No maps.", "could not be evaluated")
}

func TestAPolicySeesGKEFieldsInOneSpelling(t *testing.T) {
	const rule = `"!has(cluster.spec.gke.legacyAbac) || !cluster.spec.gke.legacyAbac.enabled"` // as in docs/access.md
	w := newWorld(t, built, configured(`policies: [{name: no-abac, message: Use RBAC., rule: `+rule+`}]`))
	w.create("shop", `{}`)
	for _, fields := range []string{`{legacyAbac: {enabled: true}}`, `{legacy_abac: {enabled: "True"}}`} {
		w.refused(w.update("shop", `spec: {gke: `+fields+`}`)).with(codes.FailedPrecondition, "POLICY_VIOLATION", "no-abac")
	}
	w.succeeds(w.update("shop", `spec: {gke: {legacyAbac: {enabled: false}}}`))
}

func TestAChangeOfAGKEFieldFromOutsideIsDriftOrAnEvent(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", `spec: {gke: {autoscaling: {autoscalingProfile: OPTIMIZE_UTILIZATION}}}`)

	w.must(w.sim.SetPoolSize(named("shop"), "default", 2))
	w.changeOutside("shop", func(c *containerpb.Cluster) { c.Etag, c.LabelFingerprint = "moved", "moved" })
	w.settle("shop")
	w.lacks("the events", w.events("shop"), "CHANGED_OUTSIDE", "DRIFT")

	w.changeOutside("shop", func(c *containerpb.Cluster) {
		c.Autoscaling.AutoscalingProfile = containerpb.ClusterAutoscaling_BALANCED
		c.LegacyAbac = &containerpb.LegacyAbac{Enabled: true}
	})
	observed := w.settle("shop").GetStatus().GetObserved().GetGke().AsMap()
	equal(w, "what is observed", fmt.Sprint(observed["legacyAbac"]), "map[enabled:true]")
	w.contains("the events", w.events("shop"), "spec.gke.legacyAbac.enabled went from", "spec.gke.autoscaling.autoscalingProfile is BALANCED, not OPTIMIZE_UTILIZATION")
	w.wantWrites("UpdateCluster")
	equal(w, "the corrected profile", w.inGKE("shop").GetAutoscaling().GetAutoscalingProfile(), containerpb.ClusterAutoscaling_OPTIMIZE_UTILIZATION)
}

func TestABlockInAGKEFieldIsReserved(t *testing.T) {
	const ownRange = `spec: {nodePools: [{name: db, podRange: db, gke: {networkConfig: {createPodRange: true, podIpv4CidrBlock: 10.96.0.0/20}}}]}`
	w := newWorld(t, built)
	w.create("shop", ownRange)
	w.refused(w.tryCreate("blog", `spec: {networking: {podCidr: 10.96.0.0/14}}`)).with(codes.FailedPrecondition, "RANGE_IN_USE")
	w.refused(w.tryCreate("blog", strings.ReplaceAll(ownRange, "db", "web"))).with(codes.FailedPrecondition, "RANGE_IN_USE", "podIpv4CidrBlock")
}
