package settings_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// An ask is a patch of one field, and what GKE's own JSON must show if that succeeds.
// Nothing here uses a declaration: the paths and values are from GKE's reference.
type ask struct {
	row          // its field, its value in a, and what a cluster needs for it in given
	shows  claim // of the cluster, or for a pool's field, of the pool
	unless claim // the exception that the manual lists for the field
}

// A claim is tests joined by " & " and, more loosely, by " | ". A test is a path, then one of
// = (reads as), != , ~ (contains), !~ and >= (sorts at or after), then a text. What is absent reads as "".
type claim string

var claimTest = regexp.MustCompile(`^([\w.]+?)(!=|>=|=|!~|~)(.*)$`)

func (c claim) holds(document map[string]any) bool {
	fails := func(test string) bool {
		m := claimTest.FindStringSubmatch(test)
		got, want := lookUp(document, m[1]), m[3]
		return !map[string]bool{"=": got == want, "!=": got != want, ">=": got >= want, "~": strings.Contains(got, want), "!~": !strings.Contains(got, want)}[m[2]]
	}
	return c != "" && slices.ContainsFunc(strings.Split(string(c), " | "), func(all string) bool {
		return !slices.ContainsFunc(strings.Split(all, " & "), fails)
	})
}

// lookUp returns a value as JSON without quotes, and with its keys and lists sorted.
func lookUp(document map[string]any, path string) string {
	var value any = document
	for name := range strings.SplitSeq(path, ".") {
		object, _ := value.(map[string]any)
		if value = object[name]; value == nil {
			return ""
		}
	}
	if list, ok := value.([]any); ok {
		value = slices.SortedFunc(slices.Values(list), func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	}
	text, _ := json.Marshal(value)
	return strings.ReplaceAll(string(text), `"`, "")
}

type asks []ask

// values takes pairs of a value and a claim.
func values(field string, pairs ...string) (all asks) {
	for pair := range slices.Chunk(pairs, 2) {
		all = append(all, ask{row: row{field: field, a: pair[0]}, shows: claim(pair[1])})
	}
	return all
}

// onOff is for a switch that GKE has as one boolean.
func onOff(field, path string) asks {
	return values(field, "true", path+"=true", "false", path+"!=true")
}

// offOn is for a switch that GKE has the other way round.
func offOn(field, path string) asks {
	return values(field, "true", path+"!=true", "false", path+"=true")
}

// each is for values that GKE shows as they are, after a prefix.
func each(field, prefix string, texts ...string) (all asks) {
	for _, text := range texts {
		all = append(all, values(field, `"`+text+`"`, prefix+text)...)
	}
	return all
}

func (all asks) needing(given string) asks {
	for i := range all {
		all[i].given = given
	}
	return all
}

func (all asks) except(unless claim) asks {
	for i := range all {
		all[i].unless = unless
	}
	return all
}

const (
	ip         = "controlPlaneEndpointsConfig.ipEndpointsConfig"
	noIP       = ip + ".enabled=false"
	authorized = "masterAuthorizedNetworksConfig"
	v2         = "networkConfig.datapathProvider=ADVANCED_DATAPATH"
	dnsConfig  = "networkConfig.dnsConfig"
	logs       = "loggingConfig.componentConfig.enableComponents"
	metrics    = "monitoringConfig.componentConfig.enableComponents"
	window     = "maintenancePolicy.window"
	defaults   = "autoscaling.autoprovisioningNodePoolDefaults"
	restricted = "controlPlane: {authorizedNetworks: {enabled: true}}"
	exported   = "observability: {usageExport: {dataset: usage}}"
	scaled     = "nodePools: [{name: work, autoscaling: {maxNodes: 3}}]"
	scaledAll  = "nodePools: [{name: work, autoscaling: {totalMaxNodes: 9}}]"
)

var everyAsk = slices.Concat(
	values("mode", "AUTOPILOT", "autopilot.enabled=true", "STANDARD", "autopilot.enabled!=true"),
	values("labels", "{env: dev}", "resourceLabels.env=dev", "{env: prod}", "resourceLabels.env=prod"),
	values("nodeLocations", "[europe-west1-b]", "locations=[europe-west1-b]", "[europe-west1-d, europe-west1-c]", "locations=[europe-west1-c,europe-west1-d]"),
	each("releaseChannel", "releaseChannel.channel=", "RAPID", "STABLE"),
	values("releaseChannel", "NONE", "releaseChannel.channel="),
	each("minVersion", "currentMasterVersion>=", "1.34", "1.36").needing("releaseChannel: RAPID"),
	each("minNodeVersion", "oldestPoolOfOurs>=", "1.34", "1.35"),
	onOff("imageStreaming", "nodePoolDefaults.nodeConfigDefaults.gcfsConfig.enabled"),
	values("fleet.enabled", "true", "fleet.project!=", "false", "fleet.project="),
	each("fleet.project", "fleet.project=", "acme-one", "acme-two"),

	each("networking.network", "networkConfig.network~/", "one", "two"),
	each("networking.subnetwork", "networkConfig.subnetwork~/", "one", "two"),
	values("networking.ipMode", "VPC_NATIVE", "ipAllocationPolicy.useIpAliases=true", "ROUTES", "ipAllocationPolicy.useIpAliases!=true").needing(legacy),
	each("networking.podRange", "ipAllocationPolicy.clusterSecondaryRangeName=", "one", "two"),
	each("networking.serviceRange", "ipAllocationPolicy.servicesSecondaryRangeName=", "three", "four"),
	each("networking.podCidr", "clusterIpv4Cidr~", "/17", "10.64.0.0/16"),
	each("networking.serviceCidr", "servicesIpv4Cidr~", "/22", "10.96.0.0/20"),
	each("networking.maxPodsPerNode", "defaultMaxPodsConstraint.maxPodsPerNode=", "32", "64"),
	values("networking.dataplane", "V2", v2, "LEGACY", "networkConfig.datapathProvider= | networkConfig.datapathProvider=LEGACY_DATAPATH"),
	values("networking.networkPolicy",
		"true", v2+" | networkPolicy.enabled=true & addonsConfig.networkPolicyConfig={}",
		"false", "networkPolicy.enabled!=true & networkConfig.datapathProvider!=ADVANCED_DATAPATH").needing(legacy),
	values("networking.privateNodes",
		"true", "networkConfig.defaultEnablePrivateNodes=true | networkConfig.defaultEnablePrivateNodes= & privateClusterConfig.enablePrivateNodes=true",
		"false", "networkConfig.defaultEnablePrivateNodes=false | networkConfig.defaultEnablePrivateNodes= & privateClusterConfig.enablePrivateNodes!=true"),
	onOff("networking.intranodeVisibility", "networkConfig.enableIntraNodeVisibility"),
	values("networking.l4IlbSubsetting", "true", "networkConfig.enableL4ilbSubsetting=true"),
	values("networking.l4IlbSubsetting", "false", "networkConfig.enableL4ilbSubsetting!=true").except("currentMasterVersion>=1.36"),
	values("networking.dns.provider", "CLOUD_DNS", dnsConfig+".clusterDns=CLOUD_DNS", "KUBE_DNS", dnsConfig+".clusterDns!=CLOUD_DNS"),
	values("networking.dns.scope", "CLUSTER", dnsConfig+".clusterDns=CLOUD_DNS & "+dnsConfig+".clusterDnsScope!=VPC_SCOPE"),
	values("networking.dns", "{scope: VPC, domain: shop.internal}", dnsConfig+"={clusterDns:CLOUD_DNS,clusterDnsDomain:shop.internal,clusterDnsScope:VPC_SCOPE}"),
	onOff("networking.fqdnNetworkPolicy", "networkConfig.enableFqdnNetworkPolicy"),
	onOff("networking.clusterWideNetworkPolicy", "networkConfig.enableCiliumClusterwideNetworkPolicy"),
	values("networking.gatewayApi", "true", "networkConfig.gatewayApiConfig.channel=CHANNEL_STANDARD", "false", "networkConfig.gatewayApiConfig.channel!=CHANNEL_STANDARD"),
	values("networking.extraPodRanges", "[more]", "ipAllocationPolicy.additionalPodRangesConfig.podRangeNames~more", "[most]", "ipAllocationPolicy.additionalPodRangesConfig.podRangeNames~most"),

	values("controlPlane.privateEndpointOnly",
		"true", ip+".enablePublicEndpoint=false | privateClusterConfig.enablePrivateEndpoint=true",
		"false", ip+".enablePublicEndpoint!=false & privateClusterConfig.enablePrivateEndpoint!=true").needing(restricted).except(noIP),
	each("controlPlane.cidr", "privateClusterConfig.masterIpv4CidrBlock=", "172.16.0.0/28", "172.16.0.16/28").needing(private).
		except("networkConfig.defaultEnablePrivateNodes!=true & privateClusterConfig.enablePrivateNodes!=true"),
	values("controlPlane.globalAccess",
		"true", ip+".globalAccess=true | privateClusterConfig.masterGlobalAccessConfig.enabled=true",
		"false", ip+".globalAccess!=true & privateClusterConfig.masterGlobalAccessConfig.enabled!=true").except(noIP),
	onOff("controlPlane.authorizedNetworks.enabled", authorized+".enabled").except(noIP),
	values("controlPlane.authorizedNetworks.ranges",
		"[{name: office, cidr: 10.1.0.0/16}]", authorized+".enabled=true & "+authorized+".cidrBlocks=[{cidrBlock:10.1.0.0/16,displayName:office}]",
		"[{cidr: 10.2.0.0/16}]", authorized+".enabled=true & "+authorized+".cidrBlocks=[{cidrBlock:10.2.0.0/16}]").except(noIP),
	// A public cluster that has no private endpoint admits Google Cloud, and has no field for it.
	values("controlPlane.authorizedNetworks.googleCloudAccess",
		"true", authorized+".gcpPublicCidrsAccessEnabled=true | "+authorized+".gcpPublicCidrsAccessEnabled= & privateClusterConfig.privateEndpoint=",
		"false", authorized+".gcpPublicCidrsAccessEnabled!=true & privateClusterConfig.privateEndpoint!=").needing(restricted).except(authorized+".enabled!=true"),
	onOff("controlPlane.peeringRoutes.importRoutes", "peering.importCustomRoutes").except("privateClusterConfig.peeringName="),
	onOff("controlPlane.peeringRoutes.exportRoutes", "peering.exportCustomRoutes").except("privateClusterConfig.peeringName="),
	onOff("controlPlane.dnsEndpoint", "controlPlaneEndpointsConfig.dnsEndpointConfig.allowExternalTraffic"),
	values("controlPlane.ipEndpoints", "true", ip+".enabled!=false", "false", noIP),

	offOn("addons.httpLoadBalancing", "addonsConfig.httpLoadBalancing.disabled"),
	offOn("addons.horizontalPodAutoscaling", "addonsConfig.horizontalPodAutoscaling.disabled"),
	onOff("addons.dnsCache", "addonsConfig.dnsCacheConfig.enabled"),
	onOff("addons.persistentDiskCsi", "addonsConfig.gcePersistentDiskCsiDriverConfig.enabled"),
	values("addons.cloudRun",
		"true", "addonsConfig.cloudRunConfig!= & addonsConfig.cloudRunConfig.disabled!=true",
		"false", "addonsConfig.cloudRunConfig= | addonsConfig.cloudRunConfig.disabled=true"),
	onOff("addons.tpu", "enableTpu"),
	onOff("addons.gcsFuseCsi", "addonsConfig.gcsFuseCsiDriverConfig.enabled"),
	onOff("addons.filestoreCsi", "addonsConfig.gcpFilestoreCsiDriverConfig.enabled"),
	onOff("addons.backup", "addonsConfig.gkeBackupAgentConfig.enabled"),
	onOff("addons.secretManager", "secretManagerConfig.enabled"),

	values("security.workloadIdentity", "true", "workloadIdentityConfig.workloadPool~.svc.id.goog", "false", "workloadIdentityConfig.workloadPool="),
	onOff("security.shieldedNodes", "shieldedNodes.enabled"),
	values("security.binaryAuthorization",
		"true", "binaryAuthorization.evaluationMode=PROJECT_SINGLETON_POLICY_ENFORCE | binaryAuthorization={enabled:true}",
		"false", "binaryAuthorization!~ENFORCE & binaryAuthorization.enabled!=true"),
	values("security.securityGroup.enabled", "false", "authenticatorGroupsConfig.enabled!=true"),
	each("security.securityGroup.email", "authenticatorGroupsConfig.enabled=true & authenticatorGroupsConfig.securityGroup=", "gke-security-groups@example.com", "gke-security-groups@example.org"),
	values("security.secretsEncryption.enabled", "false", "databaseEncryption.state=DECRYPTED | databaseEncryption.state="),
	each("security.secretsEncryption.key", "databaseEncryption.state~ENCRYPT & databaseEncryption.keyName=", key+"one", key+"two"),
	values("security.posture.configAuditing",
		"true", "securityPostureConfig.mode=BASIC | securityPostureConfig.mode=ENTERPRISE", "false", "securityPostureConfig.mode!=BASIC & securityPostureConfig.mode!=ENTERPRISE"),
	values("security.posture.vulnerabilityScanning",
		"true", "securityPostureConfig.vulnerabilityMode~_BASIC | securityPostureConfig.vulnerabilityMode~_ENTERPRISE",
		"false", "securityPostureConfig.vulnerabilityMode!~_BASIC & securityPostureConfig.vulnerabilityMode!~_ENTERPRISE"),

	onOff("autoscaling.verticalPodAutoscaling", "verticalPodAutoscaling.enabled"),
	onOff("autoscaling.nodeAutoprovisioning.enabled", "autoscaling.enableNodeAutoprovisioning").needing(nap),
	values("autoscaling.nodeAutoprovisioning.limits", "[{resource: cpu, min: 1, max: 16}, {resource: memory, max: 64}]",
		"autoscaling.enableNodeAutoprovisioning=true & autoscaling.resourceLimits=[{maximum:16,minimum:1,resourceType:cpu},{maximum:64,resourceType:memory}]"),
	each("autoscaling.autoCreatedNodes.serviceAccount", defaults+".serviceAccount=", "one@example.com", "two@example.com"),
	values("autoscaling.autoCreatedNodes.oauthScopes", "[cloud-platform]", defaults+".oauthScopes~auth/cloud-platform", "[bigquery]", defaults+".oauthScopes~auth/bigquery"),

	each("maintenance.dailyStartTime", window+".dailyMaintenanceWindow.startTime=", "03:30", "22:00"),
	values("maintenance.recurring", `{startTime: DAY-7, endTime: DAY-6, recurrence: "FREQ=WEEKLY;BYDAY=SA"}`,
		window+".recurringWindow={recurrence:FREQ=WEEKLY;BYDAY=SA,window:{endTime:2026-12-15T00:00:00Z,startTime:2026-12-14T00:00:00Z}}"),
	values("maintenance.anytime", "true", window+".dailyMaintenanceWindow= & "+window+".recurringWindow="),
	values("maintenance.exclusions", "[{name: sales, startTime: DAY+40, endTime: DAY+41, scope: NO_MINOR_UPGRADES}]",
		window+".maintenanceExclusions.sales={endTime:2027-01-31T00:00:00Z,maintenanceExclusionOptions:{scope:NO_MINOR_UPGRADES},startTime:2027-01-30T00:00:00Z}"),
	values("maintenance.exclusions", "[{name: hold, startTime: DAY+40, endTimeBehavior: UNTIL_END_OF_SUPPORT, scope: NO_MINOR_UPGRADES}]",
		window+".maintenanceExclusions.hold.maintenanceExclusionOptions={endTimeBehavior:UNTIL_END_OF_SUPPORT,scope:NO_MINOR_UPGRADES}"),

	values("observability.logging.enabled", "true", logs+"~SYSTEM_COMPONENTS | loggingConfig= & loggingService~googleapis", "false", logs+"= & loggingService!~googleapis"),
	values("observability.logging.components", "[SYSTEM_COMPONENTS]", logs+"=[SYSTEM_COMPONENTS]", "[WORKLOADS, KCP_HPA, SYSTEM_COMPONENTS]", logs+"=[KCP_HPA,SYSTEM_COMPONENTS,WORKLOADS]"),
	values("observability.monitoring.enabled", "true", metrics+"~SYSTEM_COMPONENTS | monitoringConfig= & monitoringService~googleapis", "false", metrics+"!~SYSTEM_COMPONENTS & monitoringService!~googleapis"),
	values("observability.monitoring.components", "[SYSTEM_COMPONENTS, POD]", metrics+"=[POD,SYSTEM_COMPONENTS]", "[SYSTEM_COMPONENTS, SCHEDULER]", metrics+"=[SCHEDULER,SYSTEM_COMPONENTS]"),
	onOff("observability.managedPrometheus", "monitoringConfig.managedPrometheusConfig.enabled"),
	onOff("observability.dataplaneMetrics", "monitoringConfig.advancedDatapathObservabilityConfig.enableMetrics"),
	onOff("observability.dataplaneRelay", "monitoringConfig.advancedDatapathObservabilityConfig.enableRelay"),
	values("observability.usageExport.enabled", "false", "resourceUsageExportConfig.bigqueryDestination.datasetId="),
	each("observability.usageExport.dataset", "resourceUsageExportConfig.bigqueryDestination.datasetId=", "usage", "costs"),
	onOff("observability.usageExport.networkEgress", "resourceUsageExportConfig.enableNetworkEgressMetering").needing(exported),
	onOff("observability.notifications.enabled", "notificationConfig.pubsub.enabled"),
	each("observability.notifications.topic", "notificationConfig.pubsub.enabled=true & notificationConfig.pubsub.topic~/topics/", "one", "two"),
	onOff("observability.costAllocation", "costManagementConfig.enabled"),

	each("gke.autoscaling.autoscalingProfile", "autoscaling.autoscalingProfile=", "OPTIMIZE_UTILIZATION", "BALANCED"),
	onOff("gke.networkConfig.serviceExternalIpsConfig.enabled", "networkConfig.serviceExternalIpsConfig.enabled"),
	onOff("pool.gke.config.gvnic.enabled", "config.gvnic.enabled"),
	each("pool.gke.config.kubeletConfig.podPidsLimit", "config.kubeletConfig.podPidsLimit=", "2048", "4096"),

	each("pool.nodeCount", "nodesPerZone=", "0", "2").except("autoscaling.enabled=true"),
	onOff("pool.autoscaling.enabled", "autoscaling.enabled").needing(scaled),
	values("pool.autoscaling.minNodes", "2", "autoscaling.enabled=true & autoscaling.minNodeCount=2", "0", "autoscaling.minNodeCount=").needing(scaled),
	each("pool.autoscaling.maxNodes", "autoscaling.enabled=true & autoscaling.maxNodeCount=", "4", "5"),
	each("pool.autoscaling.totalMinNodes", "autoscaling.enabled=true & autoscaling.totalMinNodeCount=", "2", "3").needing(scaledAll),
	each("pool.autoscaling.totalMaxNodes", "autoscaling.enabled=true & autoscaling.totalMaxNodeCount=", "7", "8"),
	each("pool.autoscaling.locationPolicy", "autoscaling.enabled=true & autoscaling.locationPolicy=", "ANY", "BALANCED").needing(scaled),
	values("pool.nodeLocations", "[europe-west1-b]", "locations=[europe-west1-b]", "[europe-west1-b, europe-west1-c]", "locations=[europe-west1-b,europe-west1-c]"),
	each("pool.minVersion", "version>=", "1.34", "1.35"),
	each("pool.machineType", "config.machineType=", "e2-standard-2", "n2-standard-4"),
	each("pool.diskSizeGb", "config.diskSizeGb=", "50", "200"),
	each("pool.diskType", "config.diskType=", "pd-balanced", "pd-ssd"),
	each("pool.imageType", "config.imageType=", "COS_CONTAINERD", "UBUNTU_CONTAINERD"),
	values("pool.labels", "{tier: web}", "config.labels.tier=web", "{tier: db}", "config.labels.tier=db"),
	values("pool.resourceLabels", "{team: web}", "config.resourceLabels.team=web", "{team: db}", "config.resourceLabels.team=db"),
	values("pool.taints", "[{key: web, effect: NO_SCHEDULE}]", "config.taints~{effect:NO_SCHEDULE,key:web}", "[{key: db, value: only, effect: NO_EXECUTE}]", "config.taints~{effect:NO_EXECUTE,key:db,value:only}"),
	values("pool.networkTags", "[edge]", "config.tags~edge", "[inner]", "config.tags~inner"),
	onOff("pool.autoRepair", "management.autoRepair"),
	onOff("pool.autoUpgrade", "management.autoUpgrade"),
	values("pool.upgradeSettings.strategy", "BLUE_GREEN", "upgradeSettings.strategy=BLUE_GREEN", "SURGE", "upgradeSettings.strategy=SURGE | upgradeSettings.strategy="),
	each("pool.upgradeSettings.maxSurge", "upgradeSettings.strategy!=BLUE_GREEN & upgradeSettings.maxSurge=", "2", "3"),
	each("pool.upgradeSettings.maxUnavailable", "upgradeSettings.strategy!=BLUE_GREEN & upgradeSettings.maxUnavailable=", "1", "2"),
	values("pool.workloadMetadata", "GKE_METADATA", "config.workloadMetadataConfig.mode=GKE_METADATA", "GCE_METADATA", "config.workloadMetadataConfig.mode!=GKE_METADATA"),
	values("pool.privateNodes",
		"true", "networkConfig.enablePrivateNodes=true | networkConfig.enablePrivateNodes= & cluster.privateClusterConfig.enablePrivateNodes=true",
		"false", "networkConfig.enablePrivateNodes=false | networkConfig.enablePrivateNodes= & cluster.privateClusterConfig.enablePrivateNodes!=true"),
	onOff("pool.spot", "config.spot"),
	onOff("pool.preemptible", "config.preemptible"),
	values("pool.gvisor", "true", "config.sandboxConfig.type=GVISOR", "false", "config.sandboxConfig.type!=GVISOR"),
	onOff("pool.secureBoot", "config.shieldedInstanceConfig.enableSecureBoot"),
	onOff("pool.integrityMonitoring", "config.shieldedInstanceConfig.enableIntegrityMonitoring"),
	values("pool.accelerators",
		"[{type: nvidia-l4, count: 1, driver: LATEST}]", "config.accelerators=[{acceleratorCount:1,acceleratorType:nvidia-l4,gpuDriverInstallationConfig:{gpuDriverVersion:LATEST}}]",
		"[{type: nvidia-l4, count: 1, driver: NONE}]", "config.accelerators~nvidia-l4,gpuDriverInstallationConfig:{gpuDriverVersion:INSTALLATION_DISABLED}"),
	each("pool.serviceAccount", "config.serviceAccount=", "one@example.com", "two@example.com"),
	values("pool.oauthScopes", "[cloud-platform]", "config.oauthScopes~auth/cloud-platform", "[bigquery]", "config.oauthScopes~auth/bigquery"),
	each("pool.maxPodsPerNode", "maxPodsConstraint.maxPodsPerNode=", "32", "64"),
	values("pool.metadata", "{role: one}", "config.metadata.role=one", "{role: two}", "config.metadata.role=two"),
	each("pool.bootDiskKmsKey", "config.bootDiskKmsKey=", key+"one", key+"two"),
	values("pool.localSsdCount", "2", "config.localSsdCount=2", "0", "config.localSsdCount="),
	values("pool.minCpuPlatform", "Intel Ice Lake", "config.minCpuPlatform=Intel Ice Lake", "automatic", "config.minCpuPlatform= | config.minCpuPlatform=automatic"),
	each("pool.podRange", "networkConfig.podRange=", "five", "six"),
)
