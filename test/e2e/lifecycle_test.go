package e2e

import (
	"net/http"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/prototext"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

const twoPools = `
team: payments
spec:
  labels: {env: dev}
  nodePools:
    - {name: web, machineType: e2-standard-4, autoscaling: {minNodes: 1, maxNodes: 5}}
    - {name: jobs, machineType: e2-standard-2, nodeCount: 2}
`

func TestCreateChangeDelete(t *testing.T) {
	onBothTransports(t, func(w *world) {
		op := w.succeeds(w.tryCreate("shop", twoPools))
		w.wantWrites("CreateCluster")
		equal(w, "state in the response", w.response(op).GetState(), slipwayv1.Cluster_ACTIVE)
		equal(w, "step", w.metadata(op).GetSteps()[0].GetState(), slipwayv1.Step_DONE)
		cluster, live := w.get("shop"), w.inGKE("shop")
		equal(w, "state", cluster.GetState(), slipwayv1.Cluster_ACTIVE)
		equal(w, "pools", len(live.GetNodePools()), 2)
		equal(w, "ownership label", live.GetResourceLabels()["slipway-uid"], cluster.GetUid())
		equal(w, "endpoint", cluster.GetStatus().GetEndpoint(), live.GetEndpoint())
		w.contains("conditions", condition(cluster, "Ready")+condition(cluster, "Applied"), "TRUE Running", "TRUE Verified")

		w.succeeds(w.update("shop", `spec: {labels: {tier: gold}, nodePools: [{name: jobs, nodeCount: 3}]}`))
		w.wantWrites("SetLabels", "SetNodePoolSize")
		equal(w, "kept label", w.inGKE("shop").GetResourceLabels()["env"], "dev")
		equal(w, "new label", w.inGKE("shop").GetResourceLabels()["tier"], "gold")
		equal(w, "nodes over three zones", poolStatus(w.get("shop"), "jobs").GetTotalNodes(), 9)

		w.refused(w.delete("shop")).with(codes.FailedPrecondition, "DELETION_PROTECTED", "deletionProtection")
		equal(w, "a change to the record alone is done at once", w.accepted(w.update("shop", `deletionProtection: false`)).GetDone(), true)
		w.succeeds(w.delete("shop"))
		w.wantWrites("DeleteCluster")
		equal(w, "cluster in GKE", w.inGKE("shop"), nil)
		equal(w, "record", w.exists("shop"), false)
		equal(w, "operations that outlive it", len(w.operations(`target = "`+named("shop")+`" AND done`)), 4)
	})
}

func TestRestartingHalfWayLosesNothing(t *testing.T) {
	onBothTransports(t, func(w *world) {
		across := func(request func() (*operation, error), writes ...string) {
			w.Helper()
			release := w.sim.HoldOperations()
			op := w.accepted(request())
			w.awaitWaitingFor(op, "GKE to finish")
			w.restart()
			release()
			w.succeeds(op, nil)
			w.wantWrites(writes...)
		}
		across(func() (*operation, error) { return w.tryCreate("shop", twoPools+"deletionProtection: false") }, "CreateCluster")
		across(func() (*operation, error) {
			return w.update("shop", `spec: {labels: {a: b}, nodePools: [{name: more, nodeCount: 1}]}`)
		}, "SetLabels", "CreateNodePool")
		across(func() (*operation, error) { return w.delete("shop") }, "DeleteCluster")
	})
}

func TestDataplaneV2WithNetworkPolicyHasNoCalico(t *testing.T) {
	onBothTransports(t, func(w *world) {
		cluster := w.create("shop", `spec: {networking: {dataplane: V2, networkPolicy: true}}`)
		live := w.inGKE("shop")
		equal(w, "datapath", live.GetNetworkConfig().GetDatapathProvider(), containerpb.DatapathProvider_ADVANCED_DATAPATH)
		equal(w, "Calico", live.GetNetworkPolicy().GetEnabled(), false)
		equal(w, "add-on disabled", live.GetAddonsConfig().GetNetworkPolicyConfig().GetDisabled(), true)
		w.contains("enforcement", condition(cluster, "NetworkPolicyEnforced"), "TRUE")
	})
}

func TestChangingTheDataplaneTakesConsentToReplace(t *testing.T) {
	onBothTransports(t, func(w *world) {
		const toV2 = `spec: {networking: {dataplane: V2}}`
		before := w.create("shop", `spec: {networking: {dataplane: LEGACY}}`)
		w.changeOutside("shop", func(c *containerpb.Cluster) {
			c.CostManagementConfig = &containerpb.CostManagementConfig{Enabled: true}
		})
		replace := upTo(slipwayv1.Plan_REPLACE_CLUSTER)

		w.refused(w.update("shop", toV2)).with(codes.FailedPrecondition, "IMPACT_EXCEEDED", "spec.networking.dataplane", "REPLACE_CLUSTER", "allowPreview")
		w.refused(w.update("shop", toV2, replace)).with(codes.FailedPrecondition, "DELETION_PROTECTED")
		w.refused(w.update("shop", toV2+"\ndeletionProtection: false", replace)).with(codes.FailedPrecondition, "DELETION_PROTECTED")
		equal(w, "planned impact", w.plan("shop", toV2).GetImpact(), slipwayv1.Plan_REPLACE_CLUSTER)
		equal(w, "revision", w.get("shop").GetRevision(), 1)
		w.wantWrites()

		w.succeeds(w.update("shop", `deletionProtection: false`))
		w.succeeds(w.update("shop", toV2, replace))
		w.wantWrites("DeleteCluster", "CreateCluster")
		after, live := w.get("shop"), w.inGKE("shop")
		equal(w, "datapath", live.GetNetworkConfig().GetDatapathProvider(), containerpb.DatapathProvider_ADVANCED_DATAPATH)
		equal(w, "observed dataplane", after.GetStatus().GetObserved().GetNetworking().GetDataplane(), slipwayv1.Networking_V2)
		equal(w, "an unmanaged setting is carried over", live.GetCostManagementConfig().GetEnabled(), true)
		equal(w, "uid", after.GetUid(), before.GetUid())
		equal(w, "same incarnation", after.GetStatus().GetGkeId() == before.GetStatus().GetGkeId(), false)
	})
}

func TestAReplacementDoesNotCountOnABlockThatGKEChose(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `{deletionProtection: false, spec: {networking: {dataplane: LEGACY}}}`)
	w.succeeds(w.update("shop", `spec: {networking: {dataplane: V2}}`, upTo(slipwayv1.Plan_REPLACE_CLUSTER)))
	asked := w.writes()[1].Request.(*containerpb.CreateClusterRequest).GetCluster().GetIpAllocationPolicy()
	equal(w, "the block asked for", asked.GetClusterIpv4CidrBlock(), "/14")
}

func TestNetworkPolicyAloneDrivesCalicoInOrder(t *testing.T) {
	onBothTransports(t, func(w *world) {
		const on, off = `spec: {networking: {networkPolicy: true}}`, `spec: {networking: {networkPolicy: false}}`
		consent := upTo(slipwayv1.Plan_RECREATE_NODES)
		calico := func(want bool, accepted ...string) {
			w.Helper()
			var got []string
			for _, call := range w.writes() {
				if call.Code == codes.OK { // GKE's own node recreation may make it busy
					got = append(got, call.Method)
				}
			}
			equal(w, "accepted writes", len(got), 2)
			equal(w, "order", [2]string(got), [2]string(accepted))
			equal(w, "enforcement", w.inGKE("shop").GetNetworkPolicy().GetEnabled(), want)
			equal(w, "add-on", !w.inGKE("shop").GetAddonsConfig().GetNetworkPolicyConfig().GetDisabled(), want)
			w.sim.ClearCalls()
		}
		w.create("shop", `spec: {networking: {dataplane: LEGACY}}`)

		w.refused(w.update("shop", on)).with(codes.FailedPrecondition, "IMPACT_EXCEEDED", "spec.networking.networkPolicy", "RECREATE_NODES")
		w.wantWrites()
		w.succeeds(w.update("shop", on, consent))
		calico(true, "UpdateCluster", "SetNetworkPolicy")
		w.until("policies are enforced", func() bool { return condition(w.refresh("shop"), "NetworkPolicyEnforced")[:4] == "TRUE" })

		w.refused(w.update("shop", off)).with(codes.FailedPrecondition, "IMPACT_EXCEEDED", "spec.networking.networkPolicy")
		w.wantWrites()
		w.succeeds(w.update("shop", off, consent))
		calico(false, "SetNetworkPolicy", "UpdateCluster")
	})
}

func TestApplyingTheSameSpecAgainChangesNothing(t *testing.T) {
	onBothTransports(t, func(w *world) {
		const same = `spec: {networking: {}}`
		before := w.create("shop", same)
		equal(w, "VPC-native", w.inGKE("shop").GetIpAllocationPolicy().GetUseIpAliases(), true)
		equal(w, "the pool written into the spec", before.GetSpec().GetNodePools()[0].GetName(), "default")
		for _, paths := range [][]string{nil, {"*"}} {
			plan := w.plan("shop", same, paths...)
			equal(w, "steps and changes", len(plan.GetSteps())+len(plan.GetRecordChanges()), 0)
			w.succeeds(w.update("shop", same, mask(paths...)))
		}
		// What a GET returns can be sent back too.
		w.succeeds(w.api.UpdateCluster(w.Context(), &slipwayv1.UpdateClusterRequest{Cluster: before}))
		w.wantWrites()
		equal(w, "revision", w.get("shop").GetRevision(), 1)
		equal(w, "etag", w.get("shop").GetEtag(), before.GetEtag())
	})
}

// A form that always sends every field.
const blankForm = `{"team": "", "class": "", "ttl": null, "annotations": {}, "driftPolicy": "", "spec": {
	"mode": "", "releaseChannel": "", "labels": {}, "nodePools": [], "nodeLocations": [], "addons": {"dnsCache": null},
	"networking": {"privateNodes": false, "dataplane": "", "podCidr": "", "networkPolicy": null, "maxPodsPerNode": ""},
	"controlPlane": {"cidr": "", "privateEndpointOnly": false, "globalAccess": false, "authorizedNetworks": {"ranges": []}}}}`

func TestEmptyMeansUnset(t *testing.T) {
	t.Parallel()
	for name, form := range map[string]func(*testing.T) string{
		"own":    func(*testing.T) string { return blankForm },
		"shared": func(t *testing.T) string { return readShared(t, "specs/every-field-empty.json") },
	} {
		t.Run(name, func(t *testing.T) {
			body, w := form(t), newWorld(t)
			w.succeeds(w.curlOperation(http.MethodPost, "/v1/"+parent+"/clusters?clusterId=blank", body))
			live := w.inGKE("blank")
			equal(w, "private nodes", live.GetNetworkConfig().GetDefaultEnablePrivateNodes(), false)
			equal(w, "public endpoint", live.GetControlPlaneEndpointsConfig().GetIpEndpointsConfig().GetEnablePublicEndpoint(), true)

			w.create("shop", twoPools+`  controlPlane: {authorizedNetworks: {ranges: [{cidr: 203.0.113.0/24}]}}`)
			w.succeeds(w.curlOperation(http.MethodPatch, "/v1/"+named("shop"), body))
			w.wantWrites()
			w.contains("the record", prototext.Format(w.get("shop").GetSpec())+w.get("shop").GetTeam(), "env", "web", "jobs", "203.0.113.0/24", "payments")
		})
	}
}
