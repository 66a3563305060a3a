package gkesim_test

import (
	"strings"
	"testing"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/internal/gkesim"
)

type impact string

const (
	inPlace  impact = "in place"
	atOnce   impact = "recreates nodes"
	inWindow impact = "recreates nodes in the window"

	nodeDefaults = "nodePoolDefaults.nodeConfigDefaults."
	mainPool     = "nodePools[0]."
	mainConfig   = mainPool + "config."
)

// An updateCase is a request, and the fields that a cluster created with given then reads.
type updateCase struct {
	request, reads string
	impact         impact
	given          string
}

func withPool(fields string) string { return `"nodePools": [{"name": "main", ` + fields + `}]` }

func (tc updateCase) run(t *testing.T, method string, send func(*world, string) (*pb.Operation, error)) {
	w := start(t, gkesim.Options{})
	before := w.create(tc.given)
	must(t, w.AddFault(gkesim.Fault{Method: method, Effect: gkesim.EffectIgnore, Times: 1}))
	w.succeeds(send(w, tc.request))
	equal(t, "the cluster after an ignored update", w.Cluster(web), before)

	next := len(w.Operations())
	w.succeeds(send(w, tc.request))
	w.reads(strings.Fields(tc.reads)...)
	op := w.Operations()[next]
	equal(t, string(atOnce), op.RecreatesNodes, tc.impact == atOnce)
	equal(t, string(inWindow), op.DefersRecreation, tc.impact == inWindow)
}

func TestClusterUpdates(t *testing.T) {
	for _, tc := range []updateCase{
		{`"desiredAnonymousAuthenticationConfig": {"mode": "ENABLED"}`, "anonymousAuthenticationConfig.mode=ENABLED", inPlace, ``},
		{`"desiredAutoIpamConfig": {"enabled": true}`, "ipAllocationPolicy.autoIpamConfig.enabled=true", inPlace, ``},
		{`"desiredAutopilotClusterPolicyConfig": {"noSystemMutation": true}`, "autopilot.clusterPolicyConfig.noSystemMutation=true", inPlace, ``},
		{`"desiredControlPlaneEgress": {"mode": "NONE"}`, "controlPlaneEgress.mode=NONE", inPlace, ``},
		{`"desiredDisableL4LbFirewallReconciliation": true`, "networkConfig.disableL4LbFirewallReconciliation=true", inPlace, ``},
		{`"desiredEnableMultiNetworking": false`, "networkConfig.enableMultiNetworking=", inPlace, `"networkConfig": {"enableMultiNetworking": true}`},
		{`"desiredIdentityServiceConfig": {"enabled": true}`, "identityServiceConfig.enabled=true", inPlace, ``},
		{`"desiredManagedMachineLearningDiagnosticsConfig": {"enabled": true}`, "managedMachineLearningDiagnosticsConfig.enabled=true", inPlace, ``},
		{`"desiredManagedOpentelemetryConfig": {"scope": "NONE"}`, "managedOpentelemetryConfig.scope=NONE", inPlace, ``},
		{`"desiredMeshCertificates": {"enableCertificates": true}`, "meshCertificates.enableCertificates=true", inPlace, ``},
		{`"desiredNetworkPerformanceConfig": {"totalEgressBandwidthTier": "TIER_1"}`, "networkConfig.networkPerformanceConfig.totalEgressBandwidthTier=TIER_1", inPlace, ``},
		{`"desiredNetworkTierConfig": {"networkTier": "NETWORK_TIER_STANDARD"}`, "ipAllocationPolicy.networkTierConfig.networkTier=NETWORK_TIER_STANDARD", inPlace, ``},
		{`"desiredNetworkTierConfig": {}`, "ipAllocationPolicy.networkTierConfig.networkTier=NETWORK_TIER_DEFAULT", inPlace, ``},
		{`"desiredNodeCreationConfig": {"nodeCreationMode": "VIA_CONTROL_PLANE"}`, "nodeCreationConfig.nodeCreationMode=VIA_CONTROL_PLANE", inPlace, ``},
		{`"desiredNodeKubeletConfig": {"insecureKubeletReadonlyPortEnabled": true}`, nodeDefaults + "nodeKubeletConfig.insecureKubeletReadonlyPortEnabled=true", inPlace, ``},
		{`"desiredNodePoolAutoConfigResourceManagerTags": {"tags": {"k": "v"}}`, "nodePoolAutoConfig.resourceManagerTags.tags.k=v", inPlace, ``},
		{`"desiredNodePoolLoggingConfig": {"variantConfig": {"variant": "MAX_THROUGHPUT"}}`, nodeDefaults + "loggingConfig.variantConfig.variant=MAX_THROUGHPUT", inPlace, ``},
		{`"desiredPodAutoscaling": {"hpaProfile": "NONE"}`, "podAutoscaling.hpaProfile=NONE", inPlace, ``},
		{`"desiredPrivateIpv6GoogleAccess": "PRIVATE_IPV6_GOOGLE_ACCESS_TO_GOOGLE"`, "networkConfig.privateIpv6GoogleAccess=PRIVATE_IPV6_GOOGLE_ACCESS_TO_GOOGLE", inPlace, ``},
		{`"desiredPrivilegedAdmissionConfig": {}`, `autopilot.privilegedAdmissionConfig.allowlistPaths=["gke://*"]`, inPlace, ``},
		{`"desiredSecretSyncConfig": {"rotationConfig": {"enabled": true}}`, "secretSyncConfig.rotationConfig.rotationInterval=120s", inPlace, ``},
		{`"desiredServiceExternalIpsConfig": {"enabled": true}`, "networkConfig.serviceExternalIpsConfig.enabled=true", inPlace, ``},
		{`"gkeAutoUpgradeConfig": {"patchMode": "ACCELERATED"}`, "gkeAutoUpgradeConfig.patchMode=ACCELERATED", inPlace, ``},
		{`"desiredMasterVersion": "1.35", "desiredRollbackSafeUpgrade": {"controlPlaneSoakDuration": "86400s"}`, "rollbackSafeUpgrade.controlPlaneSoakDuration=", inPlace, ``},

		// A sibling that is left out is lost, unless the message merges.
		{
			`"desiredUserManagedKeysConfig": {"controlPlaneDiskEncryptionKey": "key"}`,
			"userManagedKeysConfig.controlPlaneDiskEncryptionKey=key userManagedKeysConfig.clusterCa=", inPlace, `"userManagedKeysConfig": {"clusterCa": "ca"}`,
		},
		{
			`"desiredRbacBindingConfig": {"enableInsecureBindingSystemAuthenticated": false}`,
			"rbacBindingConfig.enableInsecureBindingSystemAuthenticated=false rbacBindingConfig.enableInsecureBindingSystemUnauthenticated=true", inPlace, ``,
		},
		{
			`"desiredAutopilotWorkloadPolicyConfig": {"autopilotCompatibilityAuditingEnabled": true}`,
			"autopilot.workloadPolicyConfig.autopilotCompatibilityAuditingEnabled=true autopilot.workloadPolicyConfig.allowNetAdmin=true", inPlace,
			`"autopilot": {"workloadPolicyConfig": {"allowNetAdmin": true}}`,
		},
		{`"desiredK8sBetaApis": {"enabledApis": ["b"]}`, `enableK8sBetaApis.enabledApis=["a","b"]`, inPlace, `"enableK8sBetaApis": {"enabledApis": ["a"]}`},

		{`"desiredInTransitEncryptionConfig": "IN_TRANSIT_ENCRYPTION_INTER_NODE_TRANSPARENT"`, "networkConfig.inTransitEncryptionConfig=IN_TRANSIT_ENCRYPTION_INTER_NODE_TRANSPARENT", atOnce, v2},
		{`"desiredNodePoolAutoConfigKubeletConfig": {"insecureKubeletReadonlyPortEnabled": true}`, "nodePoolAutoConfig.nodeKubeletConfig.insecureKubeletReadonlyPortEnabled=true", atOnce, ``},
		{`"desiredNodePoolAutoConfigLinuxNodeConfig": {"cgroupMode": "CGROUP_MODE_V2"}`, "nodePoolAutoConfig.linuxNodeConfig.cgroupMode=CGROUP_MODE_V2", atOnce, ``},
		{`"desiredStackType": "IPV4_IPV6"`, "ipAllocationPolicy.stackType=IPV4_IPV6", inWindow, v2 + `, "network": "custom"`},
		{`"desiredAddonsConfig": {"lustreCsiDriverConfig": {"enabled": true}}`, "addonsConfig.lustreCsiDriverConfig.enabled=true", inWindow, ``},
		{`"desiredContainerdConfig": {"writableCgroups": {"enabled": true}}`, nodeDefaults + "containerdConfig.writableCgroups.enabled=true", inWindow, ``},
		{`"desiredContainerdConfig": {"writableCgroups": {"enabled": true}}`, "", inPlace, withPool(`"config": {"containerdConfig": {}}`)},
	} {
		t.Run(tc.request, func(t *testing.T) { tc.run(t, "UpdateCluster", (*world).update) })
	}
}

func TestPoolUpdates(t *testing.T) {
	const exclusion = mainPool + "maintenancePolicy.exclusionUntilEndOfSupport."
	for _, tc := range []updateCase{
		{`"consolidationDelay": "60s"`, mainConfig + "consolidationDelay=60s", inPlace, ``},
		{`"maintenancePolicy": {"exclusionUntilEndOfSupport": {"enabled": true}}`, exclusion + "enabled=true", inPlace, ``},
		{`"resourceManagerTags": {"tags": {"k": "v"}}`, mainConfig + "resourceManagerTags.tags.k=v", inPlace, ``},
		{`"taintConfig": {"architectureTaintBehavior": "NONE"}`, mainConfig + "taints[0].key=", inPlace, withPool(`"config": {"machineType": "t2a-standard-1"}`)},
		{`"confidentialNodes": {"enabled": true}`, mainConfig + "confidentialNodes.confidentialInstanceType=SEV", atOnce, ``},
		{`"fastSocket": {"enabled": true}`, mainConfig + "fastSocket.enabled=true", atOnce, ``},
		{`"flexStart": true`, mainConfig + "flexStart=true", atOnce, ``},
		{`"imageType": "CUSTOM_CONTAINERD", "image": "ours", "imageProject": "acme"`, mainConfig + "nodeImageConfig.image=ours", atOnce, ``},
		{
			`"imageType": "COS_CONTAINERD"`, mainConfig + "nodeImageConfig.imageProject=gke-node-images", atOnce,
			withPool(`"config": {"imageType": "CUSTOM_CONTAINERD", "nodeImageConfig": {"image": "ours", "imageProject": "acme"}}`),
		},
		{`"maxRunDuration": "3600s"`, mainConfig + "maxRunDuration=3600s", atOnce, ``},
		{`"queuedProvisioning": {"enabled": true}`, mainConfig + "taints[0].key=cloud.google.com/gke-queued", atOnce, ``},
		{`"storagePools": ["fast"]`, mainConfig + `storagePools=["fast"]`, atOnce, ``},
		{`"windowsNodeConfig": {"osVersion": "OS_VERSION_LTSC2022"}`, mainConfig + "windowsNodeConfig.osVersion=OS_VERSION_LTSC2022", atOnce, ``},
		{
			`"bootDisk": {"sizeGb": 50}`, mainConfig + "diskSizeGb=50 " + mainConfig + `bootDisk.provisionedIops="3000"`, atOnce,
			withPool(`"config": {"bootDisk": {"provisionedIops": 3000}}`),
		},
		{
			`"nodeNetworkConfig": {"networkPerformanceConfig": {"totalEgressBandwidthTier": "TIER_1"}}`,
			mainPool + "networkConfig.networkPerformanceConfig.totalEgressBandwidthTier=TIER_1 " + mainPool + "networkConfig.enablePrivateNodes=true", atOnce,
			withPool(`"networkConfig": {"enablePrivateNodes": true}`),
		},
	} {
		t.Run(tc.request, func(t *testing.T) { tc.run(t, "UpdateNodePool", (*world).updatePool) })
	}
}

func TestBetaAPIIsAddedOnce(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(`"enableK8sBetaApis": {"enabledApis": ["a"]}`)
	_, err := w.update(`"desiredK8sBetaApis": {"enabledApis": ["a", "b"]}`)
	w.refusedBy("beta-apis-add-only", err)
}

func TestInstructionsDoNotReadBack(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(withPool(`"networkConfig": {"createPodRange": true, "podIpv4CidrBlock": "10.32.0.0/20"}`) +
		`, "rollbackSafeUpgrade": {}, "ipAllocationPolicy": {"additionalIpRangesConfigs": [{"subnetwork": "more"}]}`)
	w.reads(mainPool+"networkConfig.createPodRange=", "rollbackSafeUpgrade=", "ipAllocationPolicy.additionalIpRangesConfigs[0].subnetwork=")
	if op := w.poll(w.tryCreate(`"name": "other", "clusterIpv4Cidr": "10.32.0.0/14"`)); op.Error == nil {
		t.Error("another cluster took the range that GKE made for the pool")
	}
}

func TestGKEMovesTheEndOfSupport(t *testing.T) {
	w := start(t, gkesim.Options{})
	end := func() int64 {
		return w.Cluster(web).MaintenancePolicy.Window.MaintenanceExclusions["hold"].GetEndTime().GetSeconds()
	}
	w.create(`"initialClusterVersion": "1.34", "maintenancePolicy": {"window": {"maintenanceExclusions": {"hold": {"startTime": "2020-01-01T00:00:00Z",
		"maintenanceExclusionOptions": {"scope": "NO_MINOR_UPGRADES", "endTimeBehavior": "UNTIL_END_OF_SUPPORT"}}}}}`)
	first := end()
	w.succeeds(w.update(`"desiredMasterVersion": "1.35"`))
	if first == 0 || end() <= first {
		t.Errorf("the exclusion ends at %d after an upgrade, and did at %d", end(), first)
	}
}

// newer gives a message a field that Google's client does not know.
func newer[M proto.Message](m M, value uint64) M {
	m.ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 9999, protowire.VarintType), value))
	return m
}

func TestNewerFieldsAreKeptLikeAnyOther(t *testing.T) {
	w := start(t, gkesim.Options{})
	given := newer(proto.CloneOf(w.create(``)), 1)
	newer(given.AddonsConfig, 1)
	newer(given.NodePools[0].Config.KubeletConfig, 1)
	given.SecretSyncConfig = newer(&pb.SecretSyncConfig{}, 1)
	must(t, w.PutCluster(web, given))
	has := func(what string, m proto.Message, value uint64) {
		t.Helper()
		equal(t, what, m.ProtoReflect().GetUnknown(), newer(&pb.Cluster{}, value).ProtoReflect().GetUnknown())
	}
	after := func(update *pb.ClusterUpdate) *pb.Cluster {
		w.succeeds(w.gke.UpdateCluster(w.ctx, &pb.UpdateClusterRequest{Name: web, Update: update}))
		c, err := w.gke.GetCluster(w.ctx, &pb.GetClusterRequest{Name: web})
		must(t, err)
		return c
	}

	c := after(&pb.ClusterUpdate{DesiredAddonsConfig: &pb.AddonsConfig{}})
	has("the cluster", c, 1)
	has("a pool", c.NodePools[0].Config.KubeletConfig, 1)
	has("a merged message, sent without it", c.AddonsConfig, 1)
	has("a merged message, sent with it", after(&pb.ClusterUpdate{DesiredAddonsConfig: newer(&pb.AddonsConfig{}, 2)}).AddonsConfig, 2)
	has("a whole message, sent with it", after(&pb.ClusterUpdate{DesiredSecretSyncConfig: newer(&pb.SecretSyncConfig{}, 2)}).SecretSyncConfig, 2)
	equal(t, "a whole message, sent without it", after(&pb.ClusterUpdate{DesiredSecretSyncConfig: &pb.SecretSyncConfig{}}).SecretSyncConfig, &pb.SecretSyncConfig{})
}
