package settings

import (
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"

	"github.com/slipway/slipway/internal/spec"
)

var clusterTable = newGKETable(clusterGKE, &containerpb.Cluster{}, &containerpb.ClusterUpdate{}, slices.Concat(clusterRowsOfOurs, clusterRows))

const (
	ipConfig     = "controlPlaneEndpointsConfig.ipEndpointsConfig"
	autoDefaults = "autoscaling.autoprovisioningNodePoolDefaults"
	poolDefaults = "nodePoolDefaults.nodeConfigDefaults"
	readOnlyPort = "insecureKubeletReadonlyPortEnabled"

	onlyThePort = "GKE takes only " + readOnlyPort + " here: set it in each pool's config.kubeletConfig"
	futurePools = "It reaches only pools that are made later."
)

var theNetwork = fields{Network, subnetwork}

// clusterRows is the fields of GKE's Cluster that a spec's `gke` can set.
var clusterRows = []gkeRow{
	// Versions and upgrades.
	{At: "rollbackSafeUpgrade", Change: withUpgrades, Note: "It is sent with each upgrade of the control plane that Slipway makes."},
	{At: "gkeAutoUpgradeConfig", Via: "gkeAutoUpgradeConfig", Change: updated},
	{At: "scheduleUpgradeConfig", Change: fixed},
	{At: "enableKubernetesAlpha alphaClusterFeatureGates", Change: immutable, Guard: access, Note: "GKE never upgrades an alpha cluster, and deletes it after 30 days."},
	{At: "enableK8sBetaApis.enabledApis", Request: addBetaAPIs, Change: updated, Irreversible: dropsAnItem, AnyOrder: true, Note: "Dropping one takes a new cluster."},
	{At: "maintenancePolicy", Request: setMaintenancePolicy},
	{In: "maintenancePolicy", At: "disruptionBudget window.recurringMaintenanceWindow", Change: updated},
	{At: "maintenancePolicy.window.recurringMaintenanceWindow.windowStartTime", EmptyMeans: "hours"},

	// Access and identity.
	{At: "masterAuth.clientCertificateConfig", Change: immutable, Guard: access},
	{At: "legacyAbac", Request: setLegacyABAC, Change: updated, Guard: access},
	{At: "rbacBindingConfig", Via: "desiredRbacBindingConfig", Change: updated, Guard: access},
	{At: "anonymousAuthenticationConfig", Via: "desiredAnonymousAuthenticationConfig", Change: updated, Guard: access},
	{At: "identityServiceConfig", Via: "desiredIdentityServiceConfig", Change: updated, Guard: access},
	{At: "meshCertificates", Via: "desiredMeshCertificates", Change: updated},
	{At: "nodeCreationConfig", Via: "desiredNodeCreationConfig", Change: updated, Guard: access, Note: "It reaches only new nodes."},
	{At: "confidentialNodes", Change: immutable, Guard: access},
	{At: "userManagedKeysConfig", Via: "desiredUserManagedKeysConfig"},
	{In: "userManagedKeysConfig", At: "clusterCa etcdApiCa etcdPeerCa aggregationCa", Change: immutable, Guard: both},
	{In: "userManagedKeysConfig", At: "serviceAccountSigningKeys serviceAccountVerificationKeys", Change: updated, Guard: both, AnyOrder: true},
	{At: "userManagedKeysConfig.controlPlaneDiskEncryptionKey", Change: updated, Guard: project},
	{At: "userManagedKeysConfig.gkeopsEtcdBackupEncryptionKey", Change: recreates, Guard: project},
	{At: "secretManagerConfig", Via: "desiredSecretManagerConfig"},
	{At: "secretManagerConfig.rotationConfig", Change: updated, Needs: on(secretManager, "the Secret Manager add-on")},
	{At: "secretSyncConfig", Via: "desiredSecretSyncConfig", Change: updated},
	{At: "autopilot.workloadPolicyConfig", Via: "desiredAutopilotWorkloadPolicyConfig"},
	{At: "autopilot.workloadPolicyConfig.allowNetAdmin", Change: updated, Guard: access},
	{At: "autopilot.workloadPolicyConfig.autopilotCompatibilityAuditingEnabled", Change: updated},
	{At: "autopilot.privilegedAdmissionConfig", Via: "desiredPrivilegedAdmissionConfig", Change: updated, Guard: both, UnsetMeans: "[gke://*]", Note: "`[\"\"]` allows nothing."},
	{At: "autopilot.clusterPolicyConfig", Via: "desiredAutopilotClusterPolicyConfig", Change: updated, Guard: access},

	// Addresses and the network.
	{In: "ipAllocationPolicy", At: "createSubnetwork subnetworkName ipv6AccessType nodeIpv4CidrBlock", Change: atCreation},
	{At: "ipAllocationPolicy.stackType", Via: "desiredStackType", Change: recreatesInWindow, UnsetMeans: "IPV4", TiedTo: theNetwork},
	{At: "ipAllocationPolicy.podCidrOverprovisionConfig", Change: immutable},
	{At: "ipAllocationPolicy.autoIpamConfig", Via: "desiredAutoIpamConfig", Change: updated},
	{At: "ipAllocationPolicy.networkTierConfig", Via: "desiredNetworkTierConfig", Change: recreates},
	{At: "ipAllocationPolicy.additionalIpRangesConfigs", Via: "desiredAdditionalIpRangesConfig.additionalIpRangesConfigs", Change: updated, Guard: project, Late: true, Same: sameButActive, Recorded: true, Note: "Name each subnetwork by its full path."},
	{At: "networkConfig.dataplaneV2Config", Change: immutable},
	{At: "networkConfig.dnsConfig", Via: "desiredDnsConfig"},
	{At: "networkConfig.dnsConfig.additiveVpcScopeDnsDomain", Change: updated, Irreversible: isSetAlready, Needs: spec.Need{State: cloudDNS, Name: "Cloud DNS"}, Note: "Renaming it takes a new cluster."},
	{At: "networkConfig.defaultSnatStatus", Via: "desiredDefaultSnatStatus", Change: updated},
	{At: "networkConfig.privateIpv6GoogleAccess", Via: "desiredPrivateIpv6GoogleAccess", Change: recreates, Guard: access},
	{At: "networkConfig.serviceExternalIpsConfig", Via: "desiredServiceExternalIpsConfig", Change: updated, Guard: access},
	{At: "networkConfig.enableMultiNetworking", Via: "desiredEnableMultiNetworking", Change: recreates},
	{At: "networkConfig.networkPerformanceConfig", Via: "desiredNetworkPerformanceConfig", Change: recreates},
	{At: "networkConfig.inTransitEncryptionConfig", Via: "desiredInTransitEncryptionConfig", Change: recreates, Guard: access},
	{At: "networkConfig.disableL4LbFirewallReconciliation", Via: "desiredDisableL4LbFirewallReconciliation", Change: updated, Guard: access},
	{At: "controlPlaneEndpointsConfig.dnsEndpointConfig", Via: "desiredControlPlaneEndpointsConfig.dnsEndpointConfig", Change: updated, Guard: access},
	{At: ipConfig + ".authorizedNetworksConfig.privateEndpointEnforcementEnabled", Request: setEndpointEnforcement, Change: updated, Guard: access, Needs: on(ipEndpoints, "IP endpoints"), Recorded: true},
	{At: ipConfig + ".privateEndpointSubnetwork", Change: immutable, Guard: project, Same: samePath, TiedTo: append(fields{controlPlaneCIDR}, theNetwork...), ChosenByGKE: hasControlPlaneBlock, Recorded: true},
	{At: "privateClusterConfig.privateEndpointSubnetwork", Refusal: "Google has deprecated it: use " + ipConfig + ".privateEndpointSubnetwork"},
	{At: "controlPlaneEgress", Via: "desiredControlPlaneEgress", Change: updated, Guard: access},

	// Add-ons.
	{At: "addonsConfig", Via: "desiredAddonsConfig"},
	{At: "addonsConfig.cloudRunConfig.loadBalancerType", Change: updated, Needs: on(cloudRun, "Cloud Run for Anthos"), Recorded: true},
	{In: "addonsConfig", At: "configConnectorConfig parallelstoreCsiDriverConfig", Change: updated, Recorded: true},
	{
		In: "addonsConfig", Change: updated, At: `statefulHaConfig highScaleCheckpointingConfig podSnapshotConfig slurmOperatorConfig
			sliceControllerConfig agentSandboxConfig nodeReadinessConfig rayOperatorConfig lustreCsiDriverConfig.disableMultiNic`,
	},
	{At: "addonsConfig.lustreCsiDriverConfig.enabled", Change: recreatesInWindow},

	// Scaling, and the pools that GKE makes.
	{At: "podAutoscaling", Via: "desiredPodAutoscaling", Change: updated},
	{At: "autoscaling", Via: "desiredClusterAutoscaling"},
	{In: "autoscaling", At: "autoscalingProfile defaultComputeClassConfig", Change: updated, ChosenByGKE: spec.Part.Autopilot},
	{At: "autoscaling.autopilotGeneralProfile", Change: updated, ChosenByGKE: spec.Part.Autopilot, UnsetMeans: "NONE"},
	{At: "autoscaling.autoprovisioningLocations", Change: updated, ChosenByGKE: spec.Part.Autopilot, AnyOrder: true},
	{In: autoDefaults, At: "diskSizeGb diskType imageType upgradeSettings", Change: updated, ChosenByGKE: spec.Part.Autopilot, Recorded: true, Note: futurePools},
	{At: autoDefaults + ".management", Change: updated, ChosenByGKE: spec.Part.Autopilot, Defaults: "autoUpgrade autoRepair", Recorded: true, Note: futurePools},
	{At: autoDefaults + ".shieldedInstanceConfig", Change: updated, ChosenByGKE: spec.Part.Autopilot, Guard: access, Defaults: "enableIntegrityMonitoring", Recorded: true, Note: futurePools},
	{At: autoDefaults + ".bootDiskKmsKey", Change: updated, Guard: project, Recorded: true, Note: futurePools},
	{At: autoDefaults + "." + readOnlyPort, Refusal: "Google has deprecated it: use nodePoolAutoConfig.nodeKubeletConfig." + readOnlyPort},
	{At: "nodePoolAutoConfig.networkTags", Via: "desiredNodePoolAutoConfigNetworkTags"},
	{At: "nodePoolAutoConfig.networkTags.tags", Change: updated, AnyOrder: true, Recorded: true},
	{At: "nodePoolAutoConfig.resourceManagerTags", Via: "desiredNodePoolAutoConfigResourceManagerTags", Change: updated, Guard: project},
	{At: "nodePoolAutoConfig.nodeKubeletConfig", Via: "desiredNodePoolAutoConfigKubeletConfig", Refusal: onlyThePort},
	{At: "nodePoolAutoConfig.nodeKubeletConfig." + readOnlyPort, Change: recreates, Guard: access},
	// Google marks this output-only, yet takes two of its fields.
	{At: "nodePoolAutoConfig.linuxNodeConfig", Via: "desiredNodePoolAutoConfigLinuxNodeConfig", Refusal: "GKE takes only cgroupMode and nodeKernelModuleLoading here: set it in each pool's config.linuxNodeConfig"},
	{At: "nodePoolAutoConfig.linuxNodeConfig.cgroupMode", Change: recreates},
	{At: "nodePoolAutoConfig.linuxNodeConfig.nodeKernelModuleLoading", Change: recreates, Guard: access},
	{At: poolDefaults + ".loggingConfig", Via: "desiredNodePoolLoggingConfig", Change: updated, ChosenByGKE: spec.Part.Autopilot, Note: futurePools},
	{At: poolDefaults + ".containerdConfig", Via: "desiredContainerdConfig", Change: recreatesInWindow, Guard: both, Note: headersAreShown},
	{At: poolDefaults + ".nodeKubeletConfig", Via: "desiredNodeKubeletConfig", Refusal: onlyThePort},
	{At: poolDefaults + ".nodeKubeletConfig." + readOnlyPort, Change: updated, ChosenByGKE: spec.Part.Autopilot, Guard: access, Note: futurePools + " Autopilot refuses it."},

	// Observability and fleets.
	{At: "monitoringConfig", Via: "desiredMonitoringConfig"},
	{At: "monitoringConfig.managedPrometheusConfig", Defaults: "enabled"},
	{At: "monitoringConfig.managedPrometheusConfig.autoMonitoringConfig", Change: updated, Needs: on(prometheus, "managed Prometheus")},
	{At: "monitoringConfig.advancedDatapathObservabilityConfig.relayMode", Refusal: "it is the older form of " + string(dataplaneRelay.Path()) + ", and can expose flow data: use that"},
	{At: "managedOpentelemetryConfig", Via: "desiredManagedOpentelemetryConfig", Change: updated},
	{At: "managedMachineLearningDiagnosticsConfig", Via: "desiredManagedMachineLearningDiagnosticsConfig", Change: updated},
	{At: "resourceUsageExportConfig", Via: "desiredResourceUsageExportConfig"},
	{At: "resourceUsageExportConfig.consumptionMeteringConfig", Change: updated, Needs: on(usageEnabled, "the export of usage")},
	{At: "notificationConfig", Via: "desiredNotificationConfig"},
	{At: "notificationConfig.pubsub.filter.eventType", Change: updated, Guard: project, AnyOrder: true, Needs: on(notifications.Child("enabled"), "notifications")},
	{At: "fleet", Via: "desiredFleet"},
	{At: "fleet.membershipType", Change: updated, Guard: project, Needs: on(fleet.Child("enabled"), "a fleet")},

	{At: "etag labelFingerprint conditions maintenancePolicy.resourceVersion", Refusal: OutputOnlyField},
	{At: "name", Refusal: "it is the last part of the cluster's own name: remove it"},
	{At: "maintenancePolicy.window.recurringWindow.window.maintenanceExclusionOptions", Refusal: "only an exclusion has it: use " + string(exclusions.Path())},
}

// clusterRowsOfOurs is the fields of GKE's Cluster that a spec has names for, their deprecated twins included.
var clusterRowsOfOurs = ours(spec.ClusterField,
	"description", "description",
	"nodePools", "nodePools nodeConfig initialNodeCount",
	"minVersion", "initialClusterVersion",
	"releaseChannel", "releaseChannel",
	"nodeLocations", "locations",
	"labels", "resourceLabels",
	"mode", "autopilot.enabled",
	"imageStreaming", poolDefaults+".gcfsConfig",
	"fleet.project", "fleet.project",
	"security.securityGroup", "authenticatorGroupsConfig",
	"security.workloadIdentity", "workloadIdentityConfig",
	"security.shieldedNodes", "shieldedNodes",
	"security.binaryAuthorization", "binaryAuthorization binaryAuthorization.enabled",
	"security.secretsEncryption", "databaseEncryption",
	"security.posture", "securityPostureConfig",
	"networking.network", "network",
	"networking.subnetwork", "subnetwork",
	"networking.ipMode", "ipAllocationPolicy.useIpAliases ipAllocationPolicy.useRoutes",
	"networking.podCidr", "clusterIpv4Cidr ipAllocationPolicy.clusterIpv4CidrBlock ipAllocationPolicy.clusterIpv4Cidr",
	"networking.serviceCidr", "ipAllocationPolicy.servicesIpv4CidrBlock ipAllocationPolicy.servicesIpv4Cidr",
	"networking.podRange", "ipAllocationPolicy.clusterSecondaryRangeName",
	"networking.serviceRange", "ipAllocationPolicy.servicesSecondaryRangeName",
	"networking.extraPodRanges", "ipAllocationPolicy.additionalPodRangesConfig",
	"networking.maxPodsPerNode", "defaultMaxPodsConstraint",
	"networking.networkPolicy", "networkPolicy addonsConfig.networkPolicyConfig",
	"networking.dataplane", "networkConfig.datapathProvider",
	"networking.intranodeVisibility", "networkConfig.enableIntraNodeVisibility",
	"networking.l4IlbSubsetting", "networkConfig.enableL4ilbSubsetting",
	"networking.fqdnNetworkPolicy", "networkConfig.enableFqdnNetworkPolicy",
	"networking.clusterWideNetworkPolicy", "networkConfig.enableCiliumClusterwideNetworkPolicy",
	"networking.privateNodes", "networkConfig.defaultEnablePrivateNodes privateClusterConfig.enablePrivateNodes",
	"networking.gatewayApi", "networkConfig.gatewayApiConfig",
	"networking.dns", "networkConfig.dnsConfig.clusterDns networkConfig.dnsConfig.clusterDnsScope networkConfig.dnsConfig.clusterDnsDomain",
	"controlPlane.cidr", "privateClusterConfig.masterIpv4CidrBlock",
	"controlPlane.dnsEndpoint", "controlPlaneEndpointsConfig.dnsEndpointConfig.allowExternalTraffic",
	"controlPlane.ipEndpoints", ipConfig+".enabled",
	"controlPlane.privateEndpointOnly", ipConfig+".enablePublicEndpoint privateClusterConfig.enablePrivateEndpoint",
	"controlPlane.globalAccess", ipConfig+".globalAccess privateClusterConfig.masterGlobalAccessConfig",
	"controlPlane.authorizedNetworks", ipConfig+".authorizedNetworksConfig masterAuthorizedNetworksConfig",
	"controlPlane.authorizedNetworks.googleCloudAccess", ipConfig+".authorizedNetworksConfig.gcpPublicCidrsAccessEnabled",
	"addons.httpLoadBalancing", "addonsConfig.httpLoadBalancing",
	"addons.horizontalPodAutoscaling", "addonsConfig.horizontalPodAutoscaling",
	"addons.cloudRun", "addonsConfig.cloudRunConfig.disabled",
	"addons.dnsCache", "addonsConfig.dnsCacheConfig",
	"addons.persistentDiskCsi", "addonsConfig.gcePersistentDiskCsiDriverConfig",
	"addons.filestoreCsi", "addonsConfig.gcpFilestoreCsiDriverConfig",
	"addons.gcsFuseCsi", "addonsConfig.gcsFuseCsiDriverConfig",
	"addons.backup", "addonsConfig.gkeBackupAgentConfig",
	"addons.secretManager", "secretManagerConfig.enabled",
	"addons.tpu", "enableTpu",
	"autoscaling.verticalPodAutoscaling", "verticalPodAutoscaling",
	"autoscaling.nodeAutoprovisioning", "autoscaling.enableNodeAutoprovisioning autoscaling.resourceLimits",
	"autoscaling.autoCreatedNodes", autoDefaults+".serviceAccount "+autoDefaults+".oauthScopes",
	"maintenance.dailyStartTime", "maintenancePolicy.window.dailyMaintenanceWindow",
	"maintenance.recurring", "maintenancePolicy.window.recurringWindow",
	"maintenance.exclusions", "maintenancePolicy.window.maintenanceExclusions",
	"observability.logging", "loggingService loggingConfig",
	"observability.monitoring", "monitoringService monitoringConfig.componentConfig",
	"observability.managedPrometheus", "monitoringConfig.managedPrometheusConfig.enabled",
	"observability.dataplaneMetrics", "monitoringConfig.advancedDatapathObservabilityConfig.enableMetrics",
	"observability.dataplaneRelay", "monitoringConfig.advancedDatapathObservabilityConfig.enableRelay",
	"observability.costAllocation", "costManagementConfig",
	"observability.usageExport", "resourceUsageExportConfig.bigqueryDestination resourceUsageExportConfig.enableNetworkEgressMetering",
	"observability.notifications", "notificationConfig.pubsub.enabled notificationConfig.pubsub.topic",
)

// ours takes pairs of a field of a spec and the paths in GKE's message that say the same.
func ours(fieldOf func(string) *spec.Field, pairs ...string) (rows []gkeRow) {
	for pair := range slices.Chunk(pairs, 2) {
		rows = append(rows, gkeRow{Ours: fieldOf(pair[0]), At: pair[1]})
	}
	return rows
}
