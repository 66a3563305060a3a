package e2e

import (
	"fmt"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// These tests hold the built server to its first promise: what succeeds is so in GKE.

const (
	office       = `spec: {controlPlane: {authorizedNetworks: {ranges: [{cidr: 10.1.0.0/16}]}}}`
	blankRange   = `spec: {controlPlane: {authorizedNetworks: {ranges: [{cidr: ""}]}}}`
	policyOn     = `spec: {networking: {networkPolicy: true}}`
	zeroBounds   = `spec: {nodePools: [{name: web, autoscaling: {minNodes: 0, maxNodes: 0}}]}`
	anAutopilot  = `{deletionProtection: false, spec: {mode: AUTOPILOT}}`
	onePoolOfTwo = `{deletionProtection: false, driftPolicy: REPORT, spec: {nodePools: [{name: web, nodeCount: 2}]}}`
)

var recreating = upTo(slipwayv1.Plan_RECREATE_NODES)

// readopt abandons a cluster, and adopts it with no spec.
func (w *world) readopt(id string) {
	w.Helper()
	w.succeeds(w.abandon(id))
	w.succeeds(w.api.AdoptCluster(w.Context(), &slipwayv1.AdoptClusterRequest{Name: named(id)}))
	w.sim.ClearCalls()
}

// authorized returns who may reach a cluster's control plane: whether that is restricted, the ranges, and Google Cloud.
func (w *world) authorized(id string) string {
	config := w.inGKE(id).GetControlPlaneEndpointsConfig().GetIpEndpointsConfig().GetAuthorizedNetworksConfig()
	var ranges []string
	for _, block := range config.GetCidrBlocks() {
		ranges = append(ranges, block.GetCidrBlock())
	}
	return fmt.Sprint(config.GetEnabled(), ranges, config.GetGcpPublicCidrsAccessEnabled())
}

func (w *world) warnings(op *operation) string { return fmt.Sprint(w.metadata(op).GetWarnings()) }

func TestDetailsInARequestWinOverTheRecord(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", onePoolOfTwo)
	w.readopt("shop")
	w.succeeds(w.update("shop", office))
	equal(w, "who may connect", w.authorized("shop"), "true [10.1.0.0/16] false")

	w.succeeds(w.update("shop", `spec: {maintenance: {dailyStartTime: "03:00"}, nodePools: [{name: web, autoscaling: {maxNodes: 3}}]}`))
	w.succeeds(w.update("shop", `spec: {nodePools: [{name: web, autoscaling: {totalMaxNodes: 7}}]}`))
	bounds := pool(w.inGKE("shop"), "web").GetAutoscaling()
	equal(w, "bounds", fmt.Sprint(bounds.GetEnabled(), bounds.GetMaxNodeCount(), bounds.GetTotalMaxNodeCount()), "true 0 7")
	equal(w, "window", w.inGKE("shop").GetMaintenancePolicy().GetWindow().GetDailyMaintenanceWindow().GetStartTime(), "03:00")
}

func TestADetailNeitherLiftsARestrictionNorBringsOneAbout(t *testing.T) {
	w := newWorld(t, built)
	const admitted = `spec: {controlPlane: {authorizedNetworks: {googleCloudAccess: %t}}}`
	w.create("shop", onePoolOfTwo)
	w.refused(w.update("shop", fmt.Sprintf(admitted, true))).with(codes.InvalidArgument, "INVALID_SPEC", "googleCloudAccess", "ranges")
	w.readopt("shop")
	w.succeeds(w.update("shop", fmt.Sprintf(admitted, true)))
	w.succeeds(w.update("shop", office, mask("status")))
	w.wantWrites()

	w.changeOutside("shop", func(c *containerpb.Cluster) {
		c.ControlPlaneEndpointsConfig.IpEndpointsConfig.AuthorizedNetworksConfig.Enabled = true
	})
	w.outcome(w.update("shop", fmt.Sprintf(admitted, false))).with(codes.FailedPrecondition, "WRONG_STATE", "authorizedNetworks.enabled")
	w.wantWrites()
}

func TestDetailsInARequestWinOverTheClass(t *testing.T) {
	w := newWorld(t, configured(`classes: [{name: open, spec: {controlPlane: {authorizedNetworks: {enabled: false}}}}]`), built)
	const file = `{class: open, ` + office + `}`
	created := w.create("shop", file)
	equal(w, "who may connect", w.authorized("shop"), "true [10.1.0.0/16] false")
	w.succeeds(w.update("shop", file, mask("*")))
	equal(w, "the revision after applying the file again", w.get("shop").GetRevision(), created.GetRevision())
}

func TestABlankEntryIsNotAnEmptyList(t *testing.T) {
	w := newWorld(t, built)
	w.refused(w.tryCreate("shop", blankRange)).with(codes.InvalidArgument, "INVALID_SPEC", "authorizedNetworks.ranges", "blank")
	status, body := w.curl("POST", "/v1/"+parent+"/clusters?clusterId=shop", `{"spec": {"controlPlane": {"authorizedNetworks": {"ranges": [null]}}}}`)
	w.contains("the answer to a null entry", fmt.Sprint(status, body), "400", "blank")
	w.create("open", `spec: {controlPlane: {authorizedNetworks: {enabled: false, ranges: [{cidr: ""}]}}}`)

	w.create("shop", `spec: {controlPlane: {authorizedNetworks: {ranges: [{cidr: 10.1.0.0/16}, {}]}}, nodePools: [{name: web, networkTags: [edge], taints: [{key: a, effect: NO_SCHEDULE}]}]}`)
	w.refused(w.update("shop", blankRange)).with(codes.InvalidArgument, "INVALID_SPEC", "authorizedNetworks.ranges", "blank")
	w.succeeds(w.update("shop", `spec: {nodePools: [{name: web, networkTags: [""], taints: [{}]}]}`))
	w.wantWrites()
	equal(w, "who may connect", w.authorized("shop"), "true [10.1.0.0/16] false")
}

func TestGoogleCloudIsShutOutUnlessItWasLetIn(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", onePoolOfTwo)
	equal(w, "who may connect at first", w.authorized("shop"), "false [] true")
	w.contains("the plan", w.plan("shop", office).String(), "googleCloudAccess")
	w.succeeds(w.update("shop", office))
	equal(w, "who may connect", w.authorized("shop"), "true [10.1.0.0/16] false")

	admit := func(c *containerpb.Cluster) {
		c.ControlPlaneEndpointsConfig.IpEndpointsConfig.AuthorizedNetworksConfig.GcpPublicCidrsAccessEnabled = new(true)
		c.MasterAuthorizedNetworksConfig = c.GetControlPlaneEndpointsConfig().GetIpEndpointsConfig().GetAuthorizedNetworksConfig() //nolint:staticcheck // GKE shows both
	}
	w.changeOutside("shop", admit)
	op := w.succeeds(w.update("shop", `spec: {controlPlane: {authorizedNetworks: {ranges: [{cidr: 10.2.0.0/16}]}}}`))
	equal(w, "who may connect to one that was restricted already", w.authorized("shop"), "true [10.2.0.0/16] true")
	w.contains("the warnings", w.warnings(op), "googleCloudAccess", "anybody's VM")

	w.succeeds(w.update("shop", `spec: {controlPlane: {authorizedNetworks: {googleCloudAccess: false}}}`))
	equal(w, "who may connect in the end", w.authorized("shop"), "true [10.2.0.0/16] false")
	w.changeOutside("shop", admit)
	equal(w, "drift", drift(w.refresh("shop")), "spec.controlPlane.authorizedNetworks.googleCloudAccess false true")
}

func TestAnOldPublicClusterCannotShutGoogleCloudOut(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", onePoolOfTwo)
	w.changeOutside("shop", func(c *containerpb.Cluster) {
		c.ControlPlaneEndpointsConfig, c.PrivateClusterConfig, c.MasterAuthorizedNetworksConfig = nil, nil, nil //nolint:staticcheck // as such a cluster reads
	})
	w.contains("the warnings", w.warnings(w.succeeds(w.update("shop", office))), "before Private Service Connect")
	w.fails(w.update("shop", `spec: {controlPlane: {authorizedNetworks: {googleCloudAccess: false}}}`)).with(codes.FailedPrecondition, "GKE_REFUSED", "not supported")
}

func makeOldAutopilot(c *containerpb.Cluster) {
	c.NetworkConfig.DatapathProvider, c.MonitoringConfig.AdvancedDatapathObservabilityConfig = containerpb.DatapathProvider_LEGACY_DATAPATH, nil
	c.AddonsConfig.GcsFuseCsiDriverConfig = nil
}

func TestWhatAutopilotFixesIsStillReadBack(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", anAutopilot)
	w.changeOutside("shop", makeOldAutopilot)
	w.readopt("shop")
	w.refused(w.update("shop", policyOn, recreating)).with(codes.FailedPrecondition, "IMPACT_EXCEEDED", "spec.networking.networkPolicy")
	w.refused(w.update("shop", `spec: {autoscaling: {autoCreatedNodes: {serviceAccount: nodes@example.com}}}`)).
		with(codes.FailedPrecondition, "IMPACT_EXCEEDED", "autoCreatedNodes.serviceAccount", "REPLACE_CLUSTER")
	w.wantWrites()
	w.succeeds(w.update("shop", `spec: {addons: {gcsFuseCsi: true}}`))
	equal(w, "the FUSE driver", w.inGKE("shop").GetAddonsConfig().GetGcsFuseCsiDriverConfig().GetEnabled(), true)
}

func TestASizeThatCannotBeReadIsNotVerified(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", onePoolOfTwo)
	w.failCalls("GetInstanceGroupManager", codes.NotFound, "no such group")
	for _, count := range []int{2, 3} { // the size that was applied, and another
		w.fails(w.update("shop", fmt.Sprintf(`spec: {nodePools: [{name: web, nodeCount: %d}]}`, count))).
			with(codes.FailedPrecondition, "GKE_FAILED", "spec.nodePools[web].nodeCount", "cannot be verified")
	}
}

func TestEnforcementIsClaimedOnlyOnEvidence(t *testing.T) {
	eachCase(t, map[string]func(*world){
		"turned on from outside": func(w *world) {
			w.changeOutside("shop", func(c *containerpb.Cluster) {
				c.AddonsConfig.NetworkPolicyConfig = &containerpb.NetworkPolicyConfig{}
				c.NetworkPolicy = &containerpb.NetworkPolicy{Enabled: true, Provider: containerpb.NetworkPolicy_CALICO}
			})
			w.succeeds(w.update("shop", policyOn, recreating))
		},
		"abandoned and adopted": func(w *world) {
			w.succeeds(w.update("shop", policyOn, recreating))
			w.readopt("shop")
		},
	}, func(w *world, turnOn func(*world)) {
		w.create("shop", withClosedWindow("LEGACY", 1))
		turnOn(w)
		w.contains("the condition", condition(w.refresh("shop"), "NetworkPolicyEnforced"), "UNKNOWN NodesNotSeenRecreated", "web")
		w.succeeds(w.update("shop", `spec: {nodePools: [{name: web, machineType: e2-standard-8}]}`, recreating))
		w.contains("the condition afterwards", condition(w.refresh("shop"), "NetworkPolicyEnforced"), "TRUE Calico")
	}, built)
}

func TestStepsSayWhetherTheyEvictPods(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", onePoolOfTwo)
	for change, want := range map[string]string{
		"nodeCount: 0": "IN_PLACE true", "nodeCount: 3": "IN_PLACE false", "autoscaling: {maxNodes: 1}": "IN_PLACE true", "autoscaling: {maxNodes: 2}": "IN_PLACE false",
		"machineType: e2-small":                  "RECREATE_NODES true",
		"taints: [{key: a, effect: NO_EXECUTE}]": "IN_PLACE true", "taints: [{key: a, effect: NO_SCHEDULE}]": "IN_PLACE false",
	} {
		plan := w.plan("shop", "spec: {nodePools: [{name: web, "+change+"}]}")
		expect(w, change, fmt.Sprint(plan.GetImpact(), plan.GetEvictsPods()), want)
		expect(w, change+", its step", plan.GetSteps()[0].GetEvictsPods(), plan.GetEvictsPods())
	}
}

func TestAValueThatIsNowRefusedStaysInItsRecord(t *testing.T) {
	w := newWorld(t, configured(`classes: [{name: odd, `+zeroBounds+`}, {name: blank, `+blankRange+`}]`), released, emptyDatabase)
	const autopilotWithPolicy = `spec: {mode: AUTOPILOT, networking: {networkPolicy: true}}`
	w.createAll(map[string]string{"zeros": zeroBounds, "odd": "class: odd", "blank": "class: blank", "auto": anAutopilot})
	w.changeOutside("auto", makeOldAutopilot)
	w.succeeds(w.update("auto", `spec: {networking: {networkPolicy: true}, addons: {gcsFuseCsi: true}}`))
	w.succeeds(w.update("zeros", `spec: {autoscaling: {autoCreatedNodes: {serviceAccount: nodes@example.com}}}`))
	w.create("guarded", office)
	w.refresh("auto")

	w.restart(built)
	for _, id := range []string{"zeros", "odd", "blank", "auto", "guarded"} {
		equal(w, "the drift of "+id, drift(w.settle(id)), "")
		w.succeeds(w.update(id, relabelled))
		equal(w, "the writes to "+id, w.carriedOut(id), "SetLabels")
	}
	w.lacks("the events", w.events("guarded"), "googleCloudAccess")
	w.refused(w.update("auto", policyOn)).with(codes.FailedPrecondition, "IMPACT_EXCEEDED", "networkPolicy")
	w.contains("the warnings", w.warnings(w.succeeds(w.tryCreate("odd-too", "class: odd"))), "would now be refused")
	w.contains("the warnings", w.warnings(w.succeeds(w.update("zeros", zeroBounds, mask("*")))), "would now be refused")
	w.contains("the warnings", w.warnings(w.succeeds(w.update("auto", autopilotWithPolicy, mask("*")))), "it has no effect")
	equal(w, "autoscaling", pool(w.inGKE("zeros"), "web").GetAutoscaling().GetEnabled(), false)

	w.refused(w.tryCreate("new", zeroBounds)).with(codes.InvalidArgument, "INVALID_SPEC", "spec.nodePools[web].autoscaling", "no upper bound")
	w.refused(w.tryCreate("new", "class: blank")).with(codes.InvalidArgument, "INVALID_SPEC", "blank")
	w.create("fixed", onePoolOfTwo)
	w.readopt("fixed")
	w.refused(w.update("fixed", zeroBounds)).with(codes.InvalidArgument, "INVALID_SPEC", "no upper bound")
}

func TestAGPUsDriverChangesInItsOwnPool(t *testing.T) {
	w := newWorld(t, built)
	gpus := func(details string) string {
		return `spec: {nodePools: [{name: web}, {name: gpu, accelerators: [{type: nvidia-l4, ` + details + `}]}]}`
	}
	w.create("shop", gpus("count: 1, driver: DEFAULT"))
	w.refused(w.update("shop", gpus("count: 2, driver: LATEST"), recreating)).with(codes.FailedPrecondition, "IMMUTABLE", "accelerators")
	w.succeeds(w.update("shop", gpus("count: 1, driver: LATEST"), recreating))
	w.contains("the GPUs", pool(w.inGKE("shop"), "gpu").GetConfig().String(), "LATEST")
	equal(w, "disruptions", w.disruptions("shop"), "UPGRADE_NODES gpu")
}

func TestWindowsPoolsNeedALinuxPool(t *testing.T) {
	w := newWorld(t, built)
	const windows = `{name: a-win, imageType: WINDOWS_LTSC_CONTAINERD}`
	w.refused(w.tryCreate("shop", `spec: {nodePools: [`+windows+`]}`)).with(codes.InvalidArgument, "INVALID_SPEC", "spec.nodePools", "Linux")
	w.create("shop", `spec: {nodePools: [`+windows+`, {name: web}]}`)
	deleting := upTo(slipwayv1.Plan_DELETE_NODE_POOL)
	w.refused(w.update("shop", `{}`, mask("spec.nodePools.web"), deleting)).with(codes.InvalidArgument, "INVALID_SPEC", "Linux")
	w.refused(w.update("shop", `spec: {nodePools: [{name: web, imageType: WINDOWS_LTSC_CONTAINERD}]}`, deleting)).with(codes.InvalidArgument, "INVALID_SPEC", "Linux")
	w.wantWrites()
	w.succeeds(w.update("shop", `spec: {nodePools: [`+windows+`, {name: next}]}`, mask("spec.nodePools"), deleting))
	swap := `spec: {nodePools: [{name: %s, imageType: WINDOWS_LTSC_CONTAINERD}, {name: %s, imageType: COS_CONTAINERD}]}`
	w.succeeds(w.update("shop", fmt.Sprintf(swap, "next", "a-win"), recreating))
	w.succeeds(w.update("shop", fmt.Sprintf(swap, "a-win", "next"), recreating))
}

func TestGKEsOwnKeysAreNotSentBack(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", `spec: {nodePools: [{name: web}, {name: safe, gvisor: true}]}`)
	w.changeOutside("shop", func(c *containerpb.Cluster) {
		pool(c, "safe").Config.Labels["cloud.google.com/compute-class"] = "theirs"
	})
	w.succeeds(w.update("shop", `spec: {nodePools: [{name: safe, labels: {a: b}, taints: [{key: c, effect: NO_SCHEDULE}]}]}`))
	for _, call := range w.writes() {
		w.lacks("a request", fmt.Sprint(call.Request), "gke.io")
	}
	config := pool(w.inGKE("shop"), "safe").GetConfig()
	equal(w, "labels", fmt.Sprint(config.GetLabels()), "map[a:b cloud.google.com/compute-class:theirs sandbox.gke.io/runtime:gvisor]")
	equal(w, "taints", len(config.GetTaints()), 2)
}

func TestLeavingPoolsTwoMinorsBehindWarns(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", `spec: {releaseChannel: EXTENDED, minVersion: "1.33", nodePools: [{name: web}]}`)
	w.lacks("a plan for one minor", w.plan("shop", `spec: {minVersion: "1.34"}`).String(), "skew")
	w.lacks("a plan that takes the pool along", w.plan("shop", `spec: {minVersion: "1.35", nodePools: [{name: web, minVersion: "1.34"}]}`).String(), "skew")
	w.contains("the warnings", w.warnings(w.succeeds(w.update("shop", `spec: {minVersion: "1.35"}`))), "pool web stays at 1.33", "skew")
}

func TestAnUpdateShowsTheStrategyThatItEnds(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", onePoolOfTwo)
	w.changeOutside("shop", func(c *containerpb.Cluster) {
		pool(c, "web").UpgradeSettings = &containerpb.NodePool_UpgradeSettings{Strategy: new(containerpb.NodePoolUpdateStrategy_SHORT_LIVED)}
	})
	plan := w.plan("shop", `spec: {nodePools: [{name: web, upgradeSettings: {maxSurge: 2}}]}`)
	shown := &slipwayv1.FieldChange{Field: "spec.nodePools[web].upgradeSettings.strategy", OldValue: "SHORT_LIVED", NewValue: "SURGE"}
	changes := plan.GetSteps()[0].GetFields()
	equal(w, "the change of strategy is shown", proto.Equal(changes[len(changes)-1], shown), true)
	w.contains("the warnings", fmt.Sprint(plan.GetWarnings()), "leaves SHORT_LIVED")
}

func TestWhatGKEAcceptsIsNotRefused(t *testing.T) {
	w := newWorld(t, built)
	w.succeeds(w.api.CreateCluster(w.Context(), &slipwayv1.CreateClusterRequest{
		Parent: "projects/acme-dev/locations/us-central1", ClusterId: "ai", Cluster: &slipwayv1.Cluster{Spec: &slipwayv1.ClusterSpec{NodeLocations: []string{"us-central1-ai1a"}}},
	}))

	op := w.succeeds(w.tryCreate("auto", `spec: {mode: AUTOPILOT, addons: {filestoreCsi: false}, observability: {logging: {components: [SYSTEM_COMPONENTS]}}}`))
	w.contains("the warnings", w.warnings(op), "filestoreCsi", "WORKLOADS")
	equal(w, "Filestore", w.inGKE("auto").GetAddonsConfig().GetGcpFilestoreCsiDriverConfig().GetEnabled(), false)

	op = w.succeeds(w.tryCreate("shop", `spec: {imageStreaming: true, networking: {privateNodes: false}, controlPlane: {privateEndpointOnly: true, authorizedNetworks: {enabled: true}},
  autoscaling: {autoCreatedNodes: {serviceAccount: nodes@example.com}}, nodePools: [{name: web, imageType: UBUNTU_CONTAINERD}]}`))
	equal(w, "the warnings", w.warnings(op), "[]")
	equal(w, "the identity of pools that GKE makes", w.inGKE("shop").GetAutoscaling().GetAutoprovisioningNodePoolDefaults().GetServiceAccount(), "nodes@example.com")
	w.contains("the warnings", w.warnings(w.succeeds(w.update("shop", `spec: {security: {posture: {vulnerabilityScanning: true}}}`))), "Artifact Analysis")

	w.create("private", `spec: {networking: {privateNodes: true}, controlPlane: {cidr: 172.16.0.0/28}}`)
	plan := w.plan("private", `spec: {networking: {privateNodes: false}}`)
	equal(w, "the impact of public nodes", plan.GetImpact(), slipwayv1.Plan_RECREATE_NODES)
	w.contains("the warnings", fmt.Sprint(plan.GetWarnings()), "GKE has refused public nodes")
	w.contains("the first step, which GKE may refuse", plan.GetSteps()[0].GetDescription(), "in pool")
}
