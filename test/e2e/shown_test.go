package e2e

import (
	"net/http"
	"strings"
	"testing"
)

func TestTheClientCallsNoEvictionHarmless(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", twoPools)
	harmless := w.onFile(2, strings.Replace(twoPools, "nodeCount: 2", "nodeCount: 3", 1), "plan")
	w.contains("growing", harmless, "IN_PLACE, which disturbs no workload")
	w.lacks("growing", harmless, "evicts")

	// It takes no more consent than any change in place.
	shrink := w.onFile(0, strings.Replace(twoPools, "nodeCount: 2", "nodeCount: 0", 1), "apply", "--yes")
	w.contains("shrinking", shrink, "[IN_PLACE] (evicts pods)", "IN_PLACE, which evicts pods")
	w.lacks("shrinking", shrink, "disturbs no workload")
	w.contains("the operation", w.slipway(0, "", "operations", "get", w.operations("")[0].GetName()), "[done] (evicts pods)")

	w.succeeds(w.update("shop", `spec: {nodePools: [{name: jobs, nodeCount: 1}]}`))
	w.contains("the question", w.slipway(3, "no\n", "rollback", "shop"), "evicts pods. Go ahead? Type yes")
}

func TestTheDNSNameIsUsedWhileItIsOpen(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", `spec: {networking: {privateNodes: true}, controlPlane: {privateEndpointOnly: true, authorizedNetworks: {enabled: true}, dnsEndpoint: true}}`)
	live := w.inGKE("shop")
	name, certificate := live.GetControlPlaneEndpointsConfig().GetDnsEndpointConfig().GetEndpoint(), live.GetMasterAuth().GetClusterCaCertificate()
	files := func() map[string]string {
		_, catalog := w.curl(http.MethodGet, "/v1/catalog-info.yaml", "")
		w.contains("the catalog", catalog, "kubernetes.io/api-server-certificate-authority")
		return map[string]string{"the catalog": catalog, "the kubeconfig": w.slipway(0, "", "kubeconfig", "shop")}
	}
	w.contains("the cluster", w.slipway(0, "", "get", "shop"), "DNS name:       "+name, live.GetEndpoint())
	for what, file := range files() {
		w.contains(what, file, "https://"+name)
		w.lacks(what, file, certificate)
	}

	w.succeeds(w.update("shop", `spec: {controlPlane: {dnsEndpoint: false}}`))
	w.lacks("the cluster", w.slipway(0, "", "get", "shop"), name)
	for what, file := range files() {
		w.contains(what, file, "https://"+live.GetEndpoint(), certificate)
	}
}

const toV2 = `spec: {networking: {dataplane: V2}}`

func TestTheClientOffersTheMigration(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", withClosedWindow("LEGACY", 1))
	const advice = "--allow-preview plans that"
	w.contains("the replacement", w.onFile(2, toV2, "plan", "--merge"), "! replace", advice)
	w.contains("the refusal", w.onFile(3, toV2, "apply", "--merge", "--yes"), "--max-impact REPLACE_CLUSTER. GKE can migrate")
	w.lacks("another replacement", w.onFile(2, `spec: {mode: AUTOPILOT}`, "plan"), advice)
	migration := w.onFile(2, toV2, "plan", "--merge", "--allow-preview")
	w.contains("the migration", migration, "Migrate to Dataplane V2")
	w.lacks("the migration", migration, advice)
}
