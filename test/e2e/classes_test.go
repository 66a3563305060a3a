package e2e

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

const twoClasses = `classes:
  - {name: small, spec: {labels: {tier: small}, nodePools: [{name: main, machineType: e2-standard-4, nodeCount: 1, labels: {role: main}}]}}
  - {name: big, spec: {labels: {tier: big}, nodePools: [{name: main, machineType: e2-standard-4, nodeCount: 2, labels: {role: main}}]}}
`

func (w *world) editClasses(id, config string) {
	w.rewriteConfig(config)
	w.until("the class is seen to change", func() bool { return strings.HasPrefix(condition(w.get(id), "ClassCurrent"), "FALSE") })
}

func upsert(r *slipwayv1.UpdateClusterRequest) { r.AllowMissing = true }

func TestResendingAClassRetriesIt(t *testing.T) {
	w := newWorld(t, configured(twoClasses))
	w.create("shop", `class: small`)
	w.refuseCalls("SetNodePoolSize")
	w.failed(w.update("shop", `class: big`))
	w.sim.ClearFaults()
	w.succeeds(w.update("shop", `class: big`))
	equal(w, "size after success", w.size("shop", "main"), 2)
}

func TestUpsertAgainAfterAFailedCreate(t *testing.T) {
	w := newWorld(t, configured(twoClasses))
	w.refuseCalls("CreateCluster")
	w.failed(w.update("shop", `class: small`, upsert))
	w.sim.ClearFaults()
	w.succeeds(w.update("shop", `class: small`, upsert))
	equal(w, "cluster exists after success", w.inGKE("shop") != nil, true)
}

func TestAPoolPatchBringsNoClassEdit(t *testing.T) {
	w := newWorld(t, configured(twoClasses))
	w.create("shop", `class: small`)
	w.editClasses("shop", strings.ReplaceAll(twoClasses, "e2-standard-4", "n2-standard-8"))
	w.succeeds(w.update("shop", `spec: {nodePools: [{name: main, nodeCount: 3}]}`))
}

func TestAPoolPatchAfterTheClassIsGone(t *testing.T) {
	w := newWorld(t, configured(twoClasses))
	w.create("shop", `class: small`)
	w.editClasses("shop", strings.ReplaceAll(twoClasses, "name: small", "name: tiny"))
	w.succeeds(w.update("shop", `spec: {nodePools: [{name: main, nodeCount: 3}]}`))
	equal(w, "node label", pool(w.inGKE("shop"), "main").GetConfig().GetLabels()["role"], "main")
}

func TestAClassClusterCanBecomeAutopilot(t *testing.T) {
	w := newWorld(t, configured(twoClasses))
	w.create("shop", `{class: small, deletionProtection: false}`)
	w.succeeds(w.update("shop", `spec: {mode: AUTOPILOT}`, upTo(slipwayv1.Plan_REPLACE_CLUSTER)))
}

func TestAClassClusterGetsABlockOfItsNewNetwork(t *testing.T) {
	w := newWorld(t, configured(twoClasses+`ipPools:
  - {network: projects/acme-dev/global/networks/default, use: PODS, cidr: 10.64.0.0/12, size: 17}
  - {network: projects/acme-dev/global/networks/other, use: PODS, cidr: 10.128.0.0/12, size: 17}
`))
	w.create("shop", `{class: small, deletionProtection: false}`)
	w.succeeds(w.update("shop", `spec: {networking: {network: other, subnetwork: sub}}`, upTo(slipwayv1.Plan_REPLACE_CLUSTER)))
	equal(w, "block", w.get("shop").GetEffectiveSpec().GetNetworking().GetPodCidr(), "10.128.0.0/17")
}

func TestOnlyItsOwnPoolsCanBeRemovedFromAClassCluster(t *testing.T) {
	w := newWorld(t, configured(twoClasses))
	w.create("shop", `{class: small, spec: {nodePools: [{name: batch, nodeCount: 1}]}}`)
	consent := upTo(slipwayv1.Plan_DELETE_NODE_POOL)
	w.refused(w.update("shop", `{}`, mask("spec.nodePools.main"), consent)).with(codes.InvalidArgument, "INVALID_SPEC", "class small")
	w.succeeds(w.update("shop", `{}`, mask("spec.nodePools.batch"), consent))
	equal(w, "pools", fmt.Sprint(w.poolNames("shop")), "[main]")
}
