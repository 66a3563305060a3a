package settings_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

// A row takes one field from the value a to b, and back.
type row struct {
	field string // below the spec, or after "pool." below the pool `work`
	a, b  string // YAML
	// shows is in GKE's own fields with b, and not with a; after "!", the reverse.
	shows       string
	there, back slipwayv1.Plan_Impact // IN_PLACE if unset
	given       string                // more of the spec
}

const (
	// immutable stands for the refusal to change a pool.
	immutable slipwayv1.Plan_Impact = -1

	legacy  = `networking: {dataplane: LEGACY}`
	private = `networking: {privateNodes: true}`
	nap     = `autoscaling: {nodeAutoprovisioning: {limits: [{resource: cpu, max: 8}, {resource: memory, max: 32}]}}`
	key     = "projects/acme-dev/locations/europe-west1/keyRings/gke/cryptoKeys/"
)

func toggle(field, shows string) row { return row{field: field, a: "false", b: "true", shows: shows} }

func (r row) costs(there, back slipwayv1.Plan_Impact) row {
	r.there, r.back = there, back
	return r
}

func (r row) needs(given string) row {
	r.given = given
	return r
}

func change(field, a, b, shows string) row { return row{field: field, a: a, b: b, shows: shows} }

var rows = []row{
	change("mode", "STANDARD", "AUTOPILOT", "autopilot:{enabled:true}").costs(replace, replace),
	change("labels", "{env: dev, old: x}", "{env: prod}", "resourceLabels:{env:prod,slipway-uid:uid-1}"),
	change("nodeLocations", "[europe-west1-b]", "[europe-west1-b, europe-west1-d]", "zones/europe-west1-d").costs(inPlace, recreate),
	change("nodeLocations", "[europe-west1-b]", "[europe-west1-c]", "zones/europe-west1-c").costs(recreate, recreate),
	change("releaseChannel", "REGULAR", "NONE", "releaseChannel:{}"),
	change("releaseChannel", "REGULAR", "STABLE", "channel:STABLE"),
	toggle("imageStreaming", "gcfsConfig:{enabled:true}").costs(recreate, recreate),
	change("fleet", "{enabled: false}", "{enabled: true}", "fleet:{project:acme-dev"),
	change("fleet.project", "acme-one", "acme-two", "fleet:{project:acme-two"),

	change("networking.network", "one", "two", "network:projects/acme-dev/global/networks/two").costs(replace, replace),
	change("networking.subnetwork", "one", "two", "subnetwork:projects/acme-dev/regions/europe-west1/subnetworks/two").costs(replace, replace),
	change("networking.ipMode", "ROUTES", "VPC_NATIVE", "useIpAliases:true").costs(replace, replace).needs(legacy),
	change("networking.podRange", "one", "two", "clusterSecondaryRangeName:two").costs(replace, replace),
	change("networking.serviceRange", "three", "four", "servicesSecondaryRangeName:four").costs(replace, replace),
	change("networking.podCidr", "/17", "10.64.0.0/16", "clusterIpv4CidrBlock:10.64.0.0/16").costs(replace, replace),
	change("networking.serviceCidr", "/22", "10.96.0.0/20", "servicesIpv4CidrBlock:10.96.0.0/20").costs(replace, replace),
	change("networking.maxPodsPerNode", "64", "32", "defaultMaxPodsConstraint:{maxPodsPerNode:32}").costs(replace, replace),
	change("networking.dataplane", "LEGACY", "V2", "datapathProvider:ADVANCED_DATAPATH").costs(replace, replace),
	toggle("networking.networkPolicy", "networkPolicy:{provider:CALICO,enabled:true}").costs(recreate, recreate).needs(legacy),
	toggle("networking.privateNodes", "enablePrivateNodes:true,subnetwork").costs(recreate, recreate),
	toggle("networking.intranodeVisibility", "enableIntraNodeVisibility:true").costs(recreate, recreate),
	toggle("networking.l4IlbSubsetting", "enableL4ilbSubsetting:true").costs(inPlace, replace),
	change("networking.dns.provider", "KUBE_DNS", "CLOUD_DNS", "clusterDns:CLOUD_DNS,clusterDnsScope:CLUSTER_SCOPE"),
	change("networking.dns", "{scope: CLUSTER}", "{scope: VPC, domain: shop.internal}", "VPC_SCOPE,clusterDnsDomain:shop.internal").costs(replace, replace),
	toggle("networking.fqdnNetworkPolicy", "enableFqdnNetworkPolicy:true").costs(inPlace, replace),
	toggle("networking.clusterWideNetworkPolicy", "enableCiliumClusterwideNetworkPolicy:true"),
	toggle("networking.gatewayApi", "gatewayApiConfig:{channel:CHANNEL_STANDARD}"),
	change("networking.extraPodRanges", "[more]", "[most]", "podRangeNames:[most]"),

	toggle("controlPlane.privateEndpointOnly", "enablePublicEndpoint:false").needs(private + ", controlPlane: {authorizedNetworks: {enabled: true}}"),
	change("controlPlane.cidr", "172.16.0.0/28", "172.16.0.16/28", "masterIpv4CidrBlock:172.16.0.16/28").costs(replace, replace).needs(private),
	toggle("controlPlane.globalAccess", "globalAccess:true"),
	change("controlPlane.authorizedNetworks", "{enabled: false}", "{ranges: [{name: office, cidr: 10.1.0.0/16}]}", "{enabled:true,cidrBlocks:[{displayName:office,cidrBlock:10.1.0.0/16}]"),
	change("controlPlane.authorizedNetworks", "{enabled: true}", "{ranges: [{cidr: 10.2.0.0/16}]}", "cidrBlocks:[{cidrBlock:10.2.0.0/16}]"),
	toggle("controlPlane.authorizedNetworks.googleCloudAccess", "gcpPublicCidrsAccessEnabled:true").needs("controlPlane: {authorizedNetworks: {enabled: true}}"),
	toggle("controlPlane.dnsEndpoint", "allowExternalTraffic:true"),
	toggle("controlPlane.ipEndpoints", "!ipEndpointsConfig:{enabled:false}").needs("controlPlane: {dnsEndpoint: true}"),

	toggle("addons.httpLoadBalancing", "!httpLoadBalancing:{disabled:true}"),
	toggle("addons.horizontalPodAutoscaling", "!horizontalPodAutoscaling:{disabled:true}"),
	toggle("addons.dnsCache", "dnsCacheConfig:{enabled:true}").costs(recreate, recreate),
	toggle("addons.persistentDiskCsi", "gcePersistentDiskCsiDriverConfig:{enabled:true}"),
	toggle("addons.cloudRun", "!cloudRunConfig:{disabled:true"),
	toggle("addons.tpu", "enableTpu:true").costs(replace, replace),
	toggle("addons.gcsFuseCsi", "gcsFuseCsiDriverConfig:{enabled:true}"),
	toggle("addons.filestoreCsi", "gcpFilestoreCsiDriverConfig:{enabled:true}"),
	toggle("addons.backup", "gkeBackupAgentConfig:{enabled:true}"),
	toggle("addons.secretManager", "secretManagerConfig:{enabled:true}"),

	toggle("security.workloadIdentity", "workloadMetadataConfig:{mode:GKE_METADATA}").costs(recreate, recreate),
	toggle("security.shieldedNodes", "shieldedNodes:{enabled:true}").costs(recreate, recreate),
	toggle("security.binaryAuthorization", "evaluationMode:PROJECT_SINGLETON_POLICY_ENFORCE"),
	change("security.securityGroup", "{enabled: false}", "{email: gke-security-groups@example.com}", "{enabled:true,securityGroup:gke-security-groups@example.com}"),
	change("security.secretsEncryption", "{enabled: false}", "{key: "+key+"one}", "keyName:"+key+"one"),
	change("security.secretsEncryption.key", key+"one", key+"two", "keyName:"+key+"two"),
	toggle("security.posture.configAuditing", "securityPostureConfig:{mode:BASIC"),
	toggle("security.posture.vulnerabilityScanning", "vulnerabilityMode:VULNERABILITY_ENTERPRISE"),

	toggle("autoscaling.verticalPodAutoscaling", "verticalPodAutoscaling:{enabled:true}"),
	change("autoscaling.nodeAutoprovisioning", "{enabled: false}",
		"{limits: [{resource: memory, max: 64}, {resource: cpu, min: 1, max: 16}, {resource: nvidia-l4, max: 2}]}", "{resourceType:nvidia-l4,maximum:2}"),
	change("autoscaling.autoCreatedNodes.serviceAccount", "one@example.com", "two@example.com", "serviceAccount:two@example.com").needs(nap),
	change("autoscaling.autoCreatedNodes.serviceAccount", "three@example.com", "four@example.com", "serviceAccount:four@example.com"),
	change("autoscaling.autoCreatedNodes.oauthScopes", "[cloud-platform]", "[bigquery]", "auth/bigquery").needs(nap),

	change("maintenance", "{anytime: true}", `{dailyStartTime: "3:30"}`, "dailyMaintenanceWindow:{startTime:03:30"),
	change("maintenance", `{dailyStartTime: "04:00"}`, `{recurring: {startTime: DAY-7, endTime: DAY-6, recurrence: "FREQ=WEEKLY;BYDAY=SA"}}`, "recurrence:FREQ=WEEKLY;BYDAY=SA"),
	change("maintenance.exclusions", "[{name: sales, startTime: DAY+60, endTime: DAY+65}, {name: old, startTime: DAY+70, endTime: DAY+71}]",
		"[{name: sales, startTime: DAY+61, endTime: DAY+69, scope: NO_MINOR_UPGRADES}]", "scope:NO_MINOR_UPGRADES"),
	change("maintenance.exclusions", "[{name: hold, startTime: DAY+59, endTime: DAY+65, scope: NO_MINOR_UPGRADES}]",
		"[{name: hold, startTime: DAY+60, endTimeBehavior: UNTIL_END_OF_SUPPORT, scope: NO_MINOR_UPGRADES}]", "endTimeBehavior:UNTIL_END_OF_SUPPORT"),

	change("observability.logging", "{enabled: false}", "{enabled: true}", "enableComponents:[SYSTEM_COMPONENTS,WORKLOADS]"),
	change("observability.logging.components", "[SYSTEM_COMPONENTS]", "[KCP_HPA, WORKLOADS, SYSTEM_COMPONENTS]", "KCP_HPA"),
	change("observability.monitoring", "{enabled: false}", "{enabled: true}", "!monitoringConfig:{componentConfig:{}"),
	change("observability.monitoring.components", "[SYSTEM_COMPONENTS, POD]", "[SYSTEM_COMPONENTS, SCHEDULER]", "SCHEDULER"),
	toggle("observability.managedPrometheus", "managedPrometheusConfig:{enabled:true}"),
	toggle("observability.dataplaneMetrics", "enableMetrics:true"),
	toggle("observability.dataplaneRelay", "enableRelay:true"),
	change("observability.usageExport", "{enabled: false}", "{dataset: usage}", "bigqueryDestination:{datasetId:usage}"),
	toggle("observability.usageExport.networkEgress", "enableNetworkEgressMetering:true").needs("observability: {usageExport: {dataset: usage}}"),
	toggle("observability.notifications.enabled", "topic:projects/acme-dev/topics/gke-pubsub-notifications"),
	change("observability.notifications.topic", "one", "two", "topic:projects/acme-dev/topics/two"),
	toggle("observability.costAllocation", "costManagementConfig:{enabled:true}"),

	change("nodePools", "[{name: old}]", "[{name: new}]", "name:new").costs(dropPool, dropPool),
	change("pool.nodeCount", "0", "2", "initialNodeCount:2"),
	change("pool.autoscaling", "{enabled: false}", "{minNodes: 1, maxNodes: 4}", "minNodeCount:1,maxNodeCount:4"),
	change("pool.autoscaling", "{maxNodes: 4, locationPolicy: BALANCED}", "{totalMinNodes: 2, totalMaxNodes: 9, locationPolicy: ANY}", "{enabled:true,locationPolicy:ANY,totalMinNodeCount:2,totalMaxNodeCount:9}"),
	change("pool.nodeLocations", "[europe-west1-b]", "[europe-west1-b, europe-west1-c]", "locations:[europe-west1-b,europe-west1-c]").costs(inPlace, recreate),
	change("pool.machineType", "e2-standard-2", "t2a-standard-4", "machineType:t2a-standard-4").costs(recreate, recreate),
	change("pool.diskSizeGb", "50", "200", "diskSizeGb:200").costs(recreate, recreate),
	change("pool.diskType", "pd-balanced", "pd-ssd", "diskType:pd-ssd").costs(recreate, recreate),
	change("pool.imageType", "COS_CONTAINERD", "ubuntu_containerd", "imageType:UBUNTU_CONTAINERD").costs(recreate, recreate),
	change("pool.labels", "{old: x}", "{example.com/tier: web}", "labels:{example.com/tier:web}"),
	change("pool.resourceLabels", "{old: x}", "{team: web}", "on-demand,team:web}").costs(recreate, recreate),
	change("pool.taints", "[{key: old, effect: NO_SCHEDULE}]", "[{key: web, value: only, effect: NO_EXECUTE}]", "taints:[{key:web,value:only,effect:NO_EXECUTE}]"),
	change("pool.networkTags", "[old]", "[web, edge]", "tags:[edge,web]"),
	toggle("pool.autoRepair", "!management:{autoUpgrade:true}"),
	toggle("pool.autoUpgrade", "!management:{autoRepair:true}"),
	change("pool.upgradeSettings", "{strategy: BLUE_GREEN}", "{maxSurge: 3, maxUnavailable: 2}", "{maxSurge:3,maxUnavailable:2,strategy:SURGE"),
	change("pool.upgradeSettings.maxSurge", "2", "0", "upgradeSettings:{maxUnavailable:1").needs("nodePools: [{name: work, upgradeSettings: {maxUnavailable: 1}}]"),
	change("pool.workloadMetadata", "GKE_METADATA", "GCE_METADATA", "mode:GCE_METADATA").costs(recreate, recreate),
	toggle("pool.privateNodes", "enablePrivateNodes:true").costs(recreate, recreate),
	toggle("pool.spot", "spot:true").costs(immutable, immutable),
	toggle("pool.preemptible", "preemptible:true").costs(immutable, immutable),
	toggle("pool.gvisor", "sandboxConfig:{type:GVISOR}").costs(immutable, immutable),
	toggle("pool.secureBoot", "enableSecureBoot:true").costs(immutable, immutable),
	toggle("pool.integrityMonitoring", "enableIntegrityMonitoring:true").costs(immutable, immutable),
	change("pool.accelerators", "[{type: nvidia-l4, count: 1}]",
		"[{type: nvidia-tesla-a100, count: 2, partitionSize: 1g.5gb, driver: NONE, sharing: MPS, maxSharedClients: 3}]",
		"{acceleratorCount:2,acceleratorType:nvidia-tesla-a100,gpuPartitionSize:1g.5gb,gpuSharingConfig:{maxSharedClientsPerGpu:3,gpuSharingStrategy:MPS},"+
			"gpuDriverInstallationConfig:{gpuDriverVersion:INSTALLATION_DISABLED}}").costs(immutable, immutable),
	change("pool.accelerators", "[{type: nvidia-l4, count: 1, driver: DEFAULT}]", "[{type: nvidia-l4, count: 1, driver: LATEST}]", "gpuDriverVersion:LATEST").costs(recreate, recreate),
	change("pool.serviceAccount", "default", "nodes@example.com", "serviceAccount:nodes@example.com").costs(immutable, immutable),
	change("pool.oauthScopes", "[cloud-platform]", "[bigquery]", "auth/bigquery").costs(immutable, immutable),
	change("pool.maxPodsPerNode", "64", "32", "maxPodsConstraint:{maxPodsPerNode:32}").costs(immutable, immutable),
	change("pool.metadata", "{role: one}", "{role: two}", "role:two").costs(immutable, immutable),
	change("pool.bootDiskKmsKey", key+"one", key+"two", "bootDiskKmsKey:"+key+"two").costs(immutable, immutable),
	change("pool.localSsdCount", "0", "2", "localSsdCount:2").costs(immutable, immutable),
	change("pool.minCpuPlatform", "automatic", "Intel Ice Lake", "minCpuPlatform:IntelIceLake").costs(immutable, immutable),
	change("pool.podRange", "five", "six", "podRange:six").costs(immutable, immutable),
}

// apart lists the fields that do not go there and back, and the test of each.
var apart = map[string]func(*testing.T){
	"description":                TestDescriptionIsSentAtCreationOnly,
	"gke":                        TestEveryGKEField,
	"nodePools.gke":              TestEveryGKEField,
	"nodePools.replaces":         TestASuccessorTakesOverAtSize,
	"minVersion":                 TestUpgradesGoOneMinorAtATime,
	"minNodeVersion":             TestOneFloorUpgradesEveryPool,
	"nodePools.minVersion":       TestUpgradesGoOneMinorAtATime,
	"controlPlane.peeringRoutes": TestPeeringRoutes,
	"addons.istio":               TestRetiredFeaturesAreAcceptedOff,
	"security.podSecurityPolicy": TestRetiredFeaturesAreAcceptedOff,
}

// fragment returns a spec in which the row's field has the value.
func (r row) fragment(value, pool string) string {
	names := strings.Split(r.field, ".")
	for _, name := range slices.Backward(names[1:]) {
		value = "{" + name + ": " + value + "}"
	}
	if names[0] == "pool" {
		return "nodePools: [{name: " + pool + ", " + value[1:] + "]"
	}
	return names[0] + ": " + value
}

func (r row) spec(t tester, value string) *slipwayv1.ClusterSpec {
	return spec.WithDefaultPool(parse(t, r.given, r.fragment(value, "work")))
}

func TestEverySettingThereAndBack(t *testing.T) {
	for _, r := range rows {
		t.Run(r.field, func(t *testing.T) {
			t.Parallel()
			inBubble(t, r.thereAndBack)
		})
	}
}

func (r row) thereAndBack(t *testing.T) {
	a, b := r.spec(t, r.a), r.spec(t, r.b)
	literal, inverted := strings.CutPrefix(r.shows, "!")
	check := func(w *world, isB bool) {
		t.Helper()
		if strings.Contains(w.shown(), literal) != (isB != inverted) {
			t.Fatalf("with b=%t, GKE is wrong about %s:\n%s", isB, r.shows, w.shown())
		}
		w.settled()
	}
	move := func(w *world, to *slipwayv1.ClusterSpec, impact slipwayv1.Plan_Impact) {
		t.Helper()
		p := w.plan(to)
		drift := settings.All.Drift(w.input(to))
		if impact == immutable {
			refused(t, p.Check(anything), fault.Immutable, "spec.nodePools[work]."+strings.TrimPrefix(r.field, "pool."), "new name")
		} else if len(p.Steps) == 0 || p.Impact() != max(impact, inPlace) {
			t.Fatalf("want steps of impact %s, got %v %v", max(impact, inPlace), p.Proto(), p.Refusals)
		}
		if len(drift) == 0 || slices.ContainsFunc(drift, func(d plan.Difference) bool { return d.Obstacle == "" }) == (impact == immutable || impact == replace) {
			t.Errorf("had it been changed from outside, the drift would be %+v", drift)
		}
		if impact != immutable {
			w.apply(to)
			check(w, to == b)
		}
	}

	w := newWorld(t, regional, gkesim.Options{ReplaceAddons: true, AllowNoChannel: true})
	w.apply(a)
	check(w, false)
	move(w, b, r.there)

	w = newWorld(t, regional, gkesim.Options{AllowNoChannel: true})
	w.apply(b)
	check(w, true)
	move(w, a, r.back)
	if r.there != immutable {
		move(w, b, r.there)
	}
}

var entryKey = regexp.MustCompile(`\[[^\]]*\]`)

func TestEveryFieldHasARow(t *testing.T) {
	covered := field.Set{}
	for name := range apart {
		covered = append(covered, field.Spec.Child(name))
	}
	name, _ := spec.ParseName(regional)
	for _, r := range rows {
		a, b := settings.All.Resolve(name, r.spec(t, r.a)), settings.All.Resolve(name, r.spec(t, r.b))
		for _, path := range field.Diff(a, b) {
			if strings.HasPrefix(string(path), "spec.nodePools[") && strings.Count(string(path), ".") == 1 {
				path += ".name" // a whole pool says nothing about its fields
			}
			if !strings.HasSuffix(string(path), "exclusions[old]") {
				covered = append(covered, field.Path(entryKey.ReplaceAllString(string(path), "")))
			}
		}
	}
	covered = append(covered, "spec.maintenance.exclusions.name") // the exclusion `old` comes and goes
	for _, f := range settings.All.Fields() {
		if !covered.Covers(f.Path) {
			t.Errorf("no row changes %s: add one", f.Path)
		}
	}
}
