package settings

import (
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/spec"
)

var poolTable = newGKETable(poolGKE, &containerpb.NodePool{}, &containerpb.UpdateNodePoolRequest{}, slices.Concat(poolRowsOfOurs, poolRows))

const (
	linuxConfig     = "config.linuxNodeConfig"
	headersAreShown = "Whoever may view the cluster sees its headers, so keep credentials in Secret Manager."
)

// poolRows is the fields of GKE's NodePool that a pool's `gke` can set.
var poolRows = []gkeRow{
	// How nodes are placed, made and drained.
	{At: "upgradeSettings", Via: "upgradeSettings"},
	{At: "upgradeSettings.blueGreenSettings", Change: updated, Needs: spec.Need{State: spec.With(strategy, slipwayv1.UpgradeSettings_BLUE_GREEN), Name: "blue-green upgrades"}},
	{At: "placementPolicy", Change: immutable},
	{At: "queuedProvisioning", Via: "queuedProvisioning", Change: recreates},
	{At: "bestEffortProvisioning", Change: atCreation},
	{At: "nodeDrainConfig", Via: "nodeDrainConfig", Change: updated},
	{At: "maintenancePolicy", Via: "maintenancePolicy", Change: updated},
	{At: "config.maxRunDuration", Via: "maxRunDuration", Change: recreates},
	{At: "config.flexStart", Via: "flexStart", Change: recreates},
	{At: "config.consolidationDelay", Via: "consolidationDelay", Change: updated},
	{At: "config.taintConfig", Via: "taintConfig", Change: updated, UnsetMeans: "ARM"},
	{In: "config", At: "reservationAffinity nodeGroup soleTenantConfig", Change: immutable, Guard: project},
	{At: "autoscaling.autoprovisioned", Refusal: "it would let GKE delete the pool: use " + string(autoprovisioning.Path())},

	// The network.
	{At: "networkConfig.createPodRange", Change: atCreation, Note: "With it, `podRange` names a new range."},
	{At: "networkConfig.podIpv4CidrBlock", Change: immutable, Same: sameBlock, ChosenByGKE: func(spec.Part) bool { return true }, Note: "It counts only with `createPodRange`."},
	{At: "networkConfig.networkPerformanceConfig", Via: "nodeNetworkConfig.networkPerformanceConfig", Change: recreates},
	{In: "networkConfig", At: "podCidrOverprovisionConfig acceleratorNetworkProfile", Change: immutable},
	{At: "networkConfig.subnetwork", Change: immutable, Guard: project, Same: samePath, TiedTo: theNetwork, ChosenByGKE: inClustersSubnetwork},
	{In: "networkConfig", At: "additionalNodeNetworkConfigs additionalPodNetworkConfigs", Change: immutable, Guard: both, ChosenByGKE: hasNetworkProfile},
	{At: "config.resourceManagerTags", Via: "resourceManagerTags", Change: updated, Guard: project},
	{At: "config.gvnic", Via: "gvnic", Change: recreates},
	{At: "config.fastSocket", Via: "fastSocket", Change: recreates},

	// Machines and disks.
	{At: "config.bootDisk", Request: setBootDisk, Change: recreates, TiedTo: fields{diskType, machineType}, Note: "Only for Hyperdisk Balanced."},
	{At: "config.storagePools", Via: "storagePools", Change: recreates, Guard: project},
	{At: "config.confidentialNodes", Via: "confidentialNodes", Change: recreates, Guard: access},
	{In: "config", At: "enableConfidentialStorage localSsdEncryptionMode advancedMachineFeatures gpuDirectConfig", Change: immutable},
	{In: "config", At: "localNvmeSsdBlockConfig ephemeralStorageLocalSsdConfig", Change: immutable, EmptyMeans: "localSsdCount", Note: "`{}`, or a count of 0, takes all of a machine's own SSDs."},
	{At: "config.secondaryBootDisks", Change: immutable, Guard: project},
	{At: "config.secondaryBootDiskUpdateStrategy", Refusal: "it has no fields yet: remove it"},

	// What runs on a node.
	// On any other pool GKE names its own image here, and changes that with each upgrade.
	{At: "config.nodeImageConfig", Request: setNodeImage, Change: recreates, Needs: spec.Need{State: spec.With(imageType, customImage), Name: "a custom image"}, TiedTo: fields{imageType}, Guard: both},
	{At: "config.gcfsConfig", Via: "gcfsConfig", Change: recreates, Note: "The pool then no longer follows `imageStreaming`."},
	{At: "config.loggingConfig", Via: "loggingConfig", Change: recreates},
	{At: "config.windowsNodeConfig", Via: "windowsNodeConfig", Change: recreates, TiedTo: fields{imageType}},
	{At: "config.kubeletConfig", Via: "kubeletConfig", Change: recreates, Same: sameDuration, Recorded: true},
	{In: "config.kubeletConfig", At: readOnlyPort + " allowedUnsafeSysctls", Change: recreates, Guard: access},
	{At: linuxConfig, Request: setLinuxConfig, Change: recreates},
	{At: linuxConfig + ".swapConfig", Change: recreates, Recorded: true, Note: "Beside `enabled: false` the rest of `swapConfig` is ignored."},
	{In: linuxConfig, At: "swapConfig.encryptionConfig nodeKernelModuleLoading", Change: recreates, Guard: access},
	{At: linuxConfig + ".customNodeInit", Change: recreates, Guard: both},
	{At: "config.containerdConfig", Via: "containerdConfig", Change: recreates, Guard: both, Recorded: true, Note: headersAreShown},
}

// poolRowsOfOurs is the fields of GKE's NodePool that a pool has names for.
var poolRowsOfOurs = ours(spec.PoolField,
	"name", "name",
	"nodeCount", "initialNodeCount",
	"minVersion", "version",
	"nodeLocations", "locations",
	"autoscaling", "autoscaling",
	"autoRepair", "management.autoRepair",
	"autoUpgrade", "management.autoUpgrade",
	"upgradeSettings", "upgradeSettings.strategy upgradeSettings.maxSurge upgradeSettings.maxUnavailable",
	"maxPodsPerNode", "maxPodsConstraint",
	"podRange", "networkConfig.podRange",
	"privateNodes", "networkConfig.enablePrivateNodes",
	"machineType", "config.machineType",
	"diskType", "config.diskType config.bootDisk.diskType",
	"diskSizeGb", "config.diskSizeGb config.bootDisk.sizeGb",
	"bootDiskKmsKey", "config.bootDiskKmsKey",
	"imageType", "config.imageType",
	"serviceAccount", "config.serviceAccount",
	"oauthScopes", "config.oauthScopes",
	"metadata", "config.metadata",
	"labels", "config.labels",
	"resourceLabels", "config.resourceLabels",
	"taints", "config.taints",
	"networkTags", "config.tags",
	"spot", "config.spot",
	"preemptible", "config.preemptible",
	"localSsdCount", "config.localSsdCount",
	"minCpuPlatform", "config.minCpuPlatform",
	"accelerators", "config.accelerators",
	"workloadMetadata", "config.workloadMetadataConfig",
	"gvisor", "config.sandboxConfig",
	"secureBoot", "config.shieldedInstanceConfig.enableSecureBoot",
	"integrityMonitoring", "config.shieldedInstanceConfig.enableIntegrityMonitoring",
)
