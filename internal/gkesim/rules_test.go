package gkesim_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/slipway/slipway/internal/gkesim"
)

const (
	v2        = `"networkConfig": {"datapathProvider": "ADVANCED_DATAPATH"}`
	calico    = `"networkPolicy": {"enabled": true, "provider": "CALICO"}`
	autopilot = `"autopilot": {"enabled": true}`
	routes    = `"ipAllocationPolicy": {"useRoutes": true}`
	private   = `"privateClusterConfig": {"enablePrivateNodes": true, "masterIpv4CidrBlock": "172.16.0.16/28"}`
	identity  = `"workloadIdentityConfig": {"workloadPool": "acme.svc.id.goog"}`
	vpcDNS    = `"networkConfig": {"dnsConfig": {"clusterDns": "CLOUD_DNS", "clusterDnsScope": "VPC_SCOPE", "clusterDnsDomain": "web.internal"}}`
	oldest    = `"initialClusterVersion": "1.33", "releaseChannel": {"channel": "REGULAR"}`
	extended  = `"releaseChannel": {"channel": "EXTENDED"}`
	gpu       = `"accelerators": [{"acceleratorType": "nvidia-l4", "acceleratorCount": 1}]`
	gvisor    = `"sandboxConfig": {"type": "GVISOR"}`
	windows   = `"imageType": "WINDOWS_LTSC_CONTAINERD"`
	queued    = `"queuedProvisioning": {"enabled": true}`

	nodeAccount  = `"autoprovisioningNodePoolDefaults": {"serviceAccount": "nodes@acme.iam.gserviceaccount.com"}`
	sandboxLabel = `"labels": {"sandbox.gke.io/runtime": "gvisor"}`
	sandboxTaint = `"taints": [{"key": "sandbox.gke.io/runtime", "value": "gvisor", "effect": "NO_SCHEDULE"}]`
)

func ranges(fields string) string {
	return `"ipAllocationPolicy": {"useIpAliases": true, ` + fields + `}`
}

func window(fields string) string { return `"maintenancePolicy": {"window": {` + fields + `}}` }

func recurring(hours int, rule string) string {
	return fmt.Sprintf(`"recurringWindow": {"window": {"startTime": "2024-01-06T00:00:00Z", "endTime": "2024-01-06T%02d:00:00Z"}, "recurrence": %q}`, hours, rule)
}

// exclusions returns exclusions of one scope, given as pairs of days from now.
func exclusions(scope string, days ...int) string {
	var entries []string
	now := time.Now()
	at := func(n int) string { return now.Add(time.Duration(n) * 24 * time.Hour).Format(time.RFC3339) }
	for i := 0; i < len(days); i += 2 {
		entries = append(entries, fmt.Sprintf(`"e%d": {"startTime": %q, "endTime": %q, "maintenanceExclusionOptions": {"scope": %q}}`,
			i, at(days[i]), at(days[i+1]), scope))
	}
	return `"maintenanceExclusions": {` + strings.Join(entries, ",") + `}`
}

func authorized(cidr string, copies int) string {
	blocks := strings.Repeat(fmt.Sprintf(`,{"cidrBlock": %q}`, cidr), copies)
	return `"masterAuthorizedNetworksConfig": {"enabled": true, "cidrBlocks": [` + blocks[1:] + `]}`
}

// refusedBy checks that the last call was refused under the rule, and started nothing.
func (w *world) refusedBy(rule string, err error) {
	w.t.Helper()
	calls := w.Calls()
	if last := calls[len(calls)-1]; status.Code(err) != codes.InvalidArgument || last.Rule != rule || last.Operation != "" {
		w.t.Errorf("got %v under rule %q, want InvalidArgument under %q", err, last.Rule, rule)
	}
}

func TestCreationIsRefused(t *testing.T) {
	for _, tc := range [][2]string{
		{"name-rules", `"name": "Web"`},
		{"name-rules", `"name": "` + strings.Repeat("a", 41) + `"`},
		{"pools-xor-nodeconfig", `"initialNodeCount": 1`},
		{"zones-in-region", `"locations": ["us-east1-b"]`},
		{"managed-keys", `"nodePools": [{"name": "a"}, {"name": "b", "config": {` + gvisor + "," + sandboxLabel + `}}]`},
		{"windows-needs-linux", `"nodePools": [{"name": "a", "config": {` + windows + `}}]`},
		{"dpv2-rejects-netpol", v2 + "," + calico},
		{"netpol-enable-order", calico + `, "addonsConfig": {"networkPolicyConfig": {"disabled": true}}`},
		{"dpv2-transitional-enum", `"networkConfig": {"datapathProvider": 3}`},
		{"dual-stack-needs-dpv2", ranges(`"stackType": "IPV4_IPV6"`)},
		{"dual-stack-needs-dpv2", v2 + "," + ranges(`"stackType": "IPV4_IPV6"`)},
		{"fqdn-needs-dpv2", `"networkConfig": {"enableFqdnNetworkPolicy": true}`},
		{"observability-needs-dpv2", `"monitoringConfig": {"advancedDatapathObservabilityConfig": {"enableMetrics": true}}`},

		{"ip-mode-server-default", ranges(`"useRoutes": true`)},
		{"ranges-need-aliases", routes + `, "defaultMaxPodsConstraint": {"maxPodsPerNode": 64}`},
		{"cidr-fields-exclusive", ranges(`"clusterIpv4CidrBlock": "/16"`) + `, "clusterIpv4Cidr": "10.0.0.0/16"`},
		{"cidr-fields-exclusive", ranges(`"clusterIpv4CidrBlock": "/16", "clusterSecondaryRangeName": "pods"`)},
		{"cidr-syntax", ranges(`"clusterIpv4CidrBlock": "10.0.0.1/16"`)},
		{"services-range-size", ranges(`"servicesIpv4CidrBlock": "/28"`)},
		{"pod-cidr-min-managed", ranges(`"clusterIpv4CidrBlock": "/22"`)},
		{"range-names-equal", ranges(`"clusterSecondaryRangeName": "a", "servicesSecondaryRangeName": "a"`)},
		{"shared-vpc-needs-names", `"network": "projects/host/global/networks/shared"`},
		{"network-name-forms", `"subnetwork": "projects/acme/regions/us-east1/subnetworks/far"`},
		{"per-node-block", `"defaultMaxPodsConstraint": {"maxPodsPerNode": 7}`},

		{"master-cidr-28", `"privateClusterConfig": {"enablePrivateNodes": true, "masterIpv4CidrBlock": "172.16.0.0/27"}`},
		{"master-cidr-needs-private-nodes", `"privateClusterConfig": {"masterIpv4CidrBlock": "172.16.0.0/28"}`},
		{"master-cidr-xor-subnet", private + `, "controlPlaneEndpointsConfig": {"ipEndpointsConfig": {"privateEndpointSubnetwork": "pe"}}`},
		{"master-cidr-overlap", private + "," + ranges(`"clusterIpv4CidrBlock": "172.16.0.0/16"`)},
		{"master-cidr-overlap", `"privateClusterConfig": {"enablePrivateNodes": true, "masterIpv4CidrBlock": "10.132.0.0/28"}`},
		{"gcp-public-cidrs-private", `"privateClusterConfig": {"enablePrivateEndpoint": true}, ` +
			`"masterAuthorizedNetworksConfig": {"enabled": true, "gcpPublicCidrsAccessEnabled": true}`},
		{"private-needs-aliases", private + "," + routes},
		{"private-endpoint-needs-authnets", `"controlPlaneEndpointsConfig": {"ipEndpointsConfig": {"enablePublicEndpoint": false}}`},
		{"authnets-limit", authorized("10.0.0.0/8", 51)},
		{"endpoint-fields-exclusive", authorized("10.0.0.0/8", 1) + `, "controlPlaneEndpointsConfig": {"ipEndpointsConfig": {"authorizedNetworksConfig": {}}}`},

		{"ap-required-addons", autopilot + `, "addonsConfig": {"gcePersistentDiskCsiDriverConfig": {}}`},
		{"ap-required-addons", autopilot + `, "addonsConfig": {"httpLoadBalancing": {"disabled": true}}`},
		{"ap-needs-vpa", autopilot + `, "verticalPodAutoscaling": {}`},
		{"ap-max-pods", autopilot + `, "defaultMaxPodsConstraint": {"maxPodsPerNode": 64}`},
		{"ap-preconfigured", autopilot + `, "shieldedNodes": {}`},
		{"ap-preconfigured", autopilot + "," + routes},
		{"ap-kubelet-defaults", autopilot + `, "nodePoolDefaults": {"nodeConfigDefaults": {"nodeKubeletConfig": {}}}`},
		{"ap-pools-hidden", autopilot + `, "nodePools": [{"name": "main"}]`},
		{"ap-channel", autopilot + "," + extended},
		{"dns-vpc-scope-limits", autopilot + "," + vpcDNS},

		{"no-channel-closed", `"releaseChannel": {}`},
		{"extended-channel-limits", extended + `, "enableKubernetesAlpha": true`},
		{"extended-channel-limits", extended + `, "enableK8sBetaApis": {"enabledApis": ["resource.k8s.io/v1beta1/deviceclasses"]}`},
		{"extended-channel-limits", extended + `, "addonsConfig": {"configConnectorConfig": {"enabled": true}}`},
		{"version-prefix-gone", `"initialClusterVersion": "1.28"`},
		{"version-prefix-gone", `"initialClusterVersion": "1.3"`},
		{"version-unsupported", `"initialClusterVersion": "1.35.0-gke.1"`},
		{"version-not-in-channel", `"initialClusterVersion": "1.36", "releaseChannel": {"channel": "STABLE"}`},

		{"maint-daily-duration", window(`"dailyMaintenanceWindow": {"startTime": "25:00"}`)},
		{"maint-window-shape", window(recurring(3, "FREQ=DAILY"))},
		{"maint-window-shape", window(recurring(4, "FREQ=HOURLY"))},
		{"maint-third-window-type", window(`"recurringMaintenanceWindow": {"windowDuration": "28800s", "recurrence": "FREQ=WEEKLY"}`)},
		{"maint-availability-92d", window(recurring(8, "FREQ=MONTHLY"))},
		{"maint-availability-92d", window(recurring(4, "FREQ=WEEKLY") + "," + exclusions("NO_UPGRADES", 200, 221))},
		{"maint-availability-92d", window(exclusions("NO_UPGRADES", 10, 60, 60, 110))},
		{"excl-limits", window(exclusions("NO_UPGRADES", 1, 92))},
		{"excl-limits", window(exclusions("NO_UPGRADES", 1, 2, 3, 4, 5, 6, 7, 8))},
		{"excl-end-of-support", window(exclusions("NO_MINOR_UPGRADES", 1, 900))},

		{"label-syntax", `"resourceLabels": {"Env": "prod"}`},
		{"logmon-old-and-new", `"loggingConfig": {}, "monitoringService": "none"`},
		{"logmon-service-default", `"loggingService": "logging.googleapis.com"`},
		{"system-components-first", `"loggingConfig": {"componentConfig": {"enableComponents": ["WORKLOADS"]}}`},
		{"monitoring-workloads-gone", `"monitoringConfig": {"componentConfig": {"enableComponents": [1, 2]}}`},
		{"topic-first", `"notificationConfig": {"pubsub": {"enabled": true, "topic": "projects/acme/topics/gke"}}`},
		{"topic-in-project", `"notificationConfig": {"pubsub": {"enabled": true, "topic": "gke"}}`},
		{"cloud-run-needs", `"addonsConfig": {"cloudRunConfig": {}, "httpLoadBalancing": {"disabled": true}}`},
		{"wi-own-project", `"workloadIdentityConfig": {"workloadPool": "other.svc.id.goog"}`},
		{"security-group-name", `"authenticatorGroupsConfig": {"enabled": true, "securityGroup": "admins@example.com"}`},
		{"kms-same-region", `"databaseEncryption": {"state": "ENCRYPTED", "keyName": "projects/k/locations/global/keyRings/r/cryptoKeys/k"}`},
		{"basic-auth-gone", `"masterAuth": {"username": "admin"}`},
		{"nap-needs-limits", `"autoscaling": {"enableNodeAutoprovisioning": true, "resourceLimits": [{"resourceType": "cpu", "maximum": 8}]}`},
		{"limits-need-nap", `"autoscaling": {"resourceLimits": [{"resourceType": "cpu", "maximum": 8}]}`},
	} {
		t.Run(tc[0], func(t *testing.T) {
			w := start(t, gkesim.Options{})
			_, err := w.tryCreate(tc[1])
			w.refusedBy(tc[0], err)
			equal(t, "clusters", len(w.Clusters()), 0)
		})
	}
}

func TestCreationAtTheLimitIsAccepted(t *testing.T) {
	w := start(t, gkesim.Options{})
	for i, fields := range []string{
		window(recurring(4, "FREQ=WEEKLY")),
		window(exclusions("NO_UPGRADES", 1, 91)),
		window(recurring(4, "FREQ=WEEKLY") + "," + exclusions("NO_MINOR_UPGRADES", 1, 200)),
		authorized("10.0.0.0/8", 50),
		authorized("10.0.0.0/8", 100) + "," + private,
		ranges(`"clusterIpv4CidrBlock": "/21", "servicesIpv4CidrBlock": "/27"`),
		ranges(`"clusterIpv4CidrBlock": "10.128.0.0/18"`) + `, "network": "custom"`,
		`"nodePools": [{"name": "a", "config": {` + windows + `}}, {"name": "b"}]`,
		`"nodePools": [{"name": "a", "config": {"imageType": "UBUNTU_CONTAINERD", "gcfsConfig": {"enabled": true}}}]`,
		`"nodePools": [{"name": "a", "config": {"labels": {"cloud.google.com/compute-class": "batch"}}}]`,
		`"privateClusterConfig": {"enablePrivateEndpoint": true}, ` + authorized("10.0.0.0/8", 1),
		`"resourceLabels": {"größe": ""}`,
		`"initialClusterVersion": "1.35.6-gke.1250000", "releaseChannel": {"channel": "STABLE"}`,
		`"network": "projects/host/global/networks/shared", "subnetwork": "gke", ` + ranges(`"clusterSecondaryRangeName": "pods"`),
	} {
		w.create(fmt.Sprintf(`"name": "c%d", %s`, i, fields))
	}
}

func TestOtherCreationRefusals(t *testing.T) {
	w := start(t, gkesim.Options{})
	create := func(parent string, c *pb.Cluster) error {
		_, err := w.gke.CreateCluster(w.ctx, &pb.CreateClusterRequest{Parent: parent, Cluster: c})
		return err
	}
	w.refusedBy("create-needs-nodes", create(region, &pb.Cluster{Name: "web"}))
	w.refusedBy("ap-regional-only", create(region+"-b", w.cluster(autopilot)))
	w.refusedBy("cluster-locations-cascade", create(region+"-b", w.cluster(`"locations": ["europe-west1-c"]`)))
	refused(t, create("projects/acme/locations/mars1", w.cluster(``)), codes.PermissionDenied, "'locations/mars1'")
	w.create(``)
	refused(t, create(region, w.cluster(``)), codes.AlreadyExists, "Already exists: "+web)
}

func TestUpdateIsRefused(t *testing.T) {
	const toV2 = `"desiredDatapathProvider": "ADVANCED_DATAPATH"`
	for _, tc := range []struct{ rule, cluster, update string }{
		{"empty-cluster-update", ``, ``},
		{"one-field-per-update", ``, `"desiredShieldedNodes": {}, "desiredVerticalPodAutoscaling": {}`},
		{"pool-id-required", `"nodePools": [{"name": "a"}, {"name": "b"}]`, `"desiredNodeVersion": "-"`},
		{"netpol-disable-order", calico, `"desiredAddonsConfig": {"networkPolicyConfig": {"disabled": true}}`},
		{"dpv2-one-way", v2, `"desiredDatapathProvider": "LEGACY_DATAPATH"`},
		{"dpv2-inplace-migration", calico, toV2},
		{"dpv2-inplace-migration", routes, toV2},
		{"dpv2-inplace-migration", oldest, toV2},
		{"dpv2-inplace-migration", `"nodePools": [{"name": "main", "version": "1.34"}]`, toV2},
		{"l4-subsetting-one-way", `"networkConfig": {"enableL4ilbSubsetting": true}`, `"desiredL4ilbSubsettingConfig": {}`},
		{"dns-scope-fixed", vpcDNS, `"desiredDnsConfig": {"clusterDns": "KUBE_DNS"}`},
		{"private-endpoint-needs-authnets", private, `"desiredEnablePrivateEndpoint": true`},
		{"endpoint-subnet-fixed", ``, `"desiredControlPlaneEndpointsConfig": {"ipEndpointsConfig": {"privateEndpointSubnetwork": "pe"}}`},
		{"no-minor-skip", oldest, `"desiredMasterVersion": "1.35"`},
		{"no-minor-downgrade", ``, `"desiredMasterVersion": "1.34"`},
		{"node-skew", `"releaseChannel": {"channel": "RAPID"}, "initialClusterVersion": "1.35", "nodePools": [{"name": "main", "version": "1.33"}]`, `"desiredMasterVersion": "1.36"`},
		{"channel-switch-needs-version", oldest, `"desiredReleaseChannel": {"channel": "RAPID"}`},
		{"extended-channel-limits", besideLinux(`"config": {` + windows + `}`), `"desiredReleaseChannel": {"channel": "EXTENDED"}`},
		{"locations-add-or-remove", ``, `"desiredLocations": ["europe-west1-a"]`},
		{"logmon-services-paired", ``, `"desiredLoggingService": "none"`},
		{"components-need-prometheus", ``, `"desiredMonitoringConfig": {"managedPrometheusConfig": {}}`},
		{"wi-cluster-first", identity, `"desiredWorkloadIdentityConfig": {}`},
		{"fleet-leave-first", `"fleet": {"project": "a"}`, `"desiredFleet": {"project": "b"}`},
		{"pod-range-deltas", ``, `"removedAdditionalPodRangesConfig": {"podRangeNames": ["more"]}`},
		{"ap-preconfigured", autopilot, `"desiredIntraNodeVisibilityConfig": {}`},
		{"ap-pools-hidden", autopilot, `"desiredNodeVersion": "-"`},
		{"ap-autoscaling-fixed", autopilot, `"desiredClusterAutoscaling": {` + nodeAccount + `}`},
		{"gcp-public-cidrs-private", authorized("10.0.0.0/8", 1), `"desiredEnablePrivateEndpoint": true`},
		{"windows-needs-linux", ``, `"desiredImageType": "WINDOWS_LTSC_CONTAINERD"`},
	} {
		t.Run(tc.rule, func(t *testing.T) {
			w := start(t, gkesim.Options{})
			before := w.create(tc.cluster)
			_, err := w.update(tc.update)
			w.refusedBy(tc.rule, err)
			equal(t, "cluster", w.Cluster(web), before)
		})
	}
}

func TestPoolIsRefused(t *testing.T) {
	for _, tc := range [][2]string{
		{"node-not-above-master", `"version": "1.36"`},
		{"node-skew", `"version": "1.32"`},
		{"api-quotas", `"initialNodeCount": 1001`},
		{"count-is-per-zone", `"autoscaling": {"enabled": true, "maxNodeCount": 3, "totalMaxNodeCount": 9}`},
		{"count-is-per-zone", `"autoscaling": {"enabled": true, "minNodeCount": 4, "maxNodeCount": 3}`},
		{"wi-cluster-first", `"config": {"workloadMetadataConfig": {"mode": "GKE_METADATA"}}`},
		{"image-type", `"config": {"imageType": "cos"}`},
		{"disk-size", `"config": {"diskSizeGb": 9}`},
		{"boot-disk-agrees", `"config": {"diskSizeGb": 50, "bootDisk": {"sizeGb": 60}}`},
		{"metadata-injected", `"config": {"metadata": {"kube-env": ""}}`},
		{"tag-syntax", `"config": {"tags": ["Web"]}`},
		{"managed-keys", `"config": {` + gvisor + "," + sandboxLabel + `}`},
		{"managed-keys", `"config": {` + gvisor + "," + sandboxTaint + `}`},
		{"managed-keys", `"config": {"labels": {"node-role.kubernetes.io/web": ""}}`},
		{"taint-shape", `"config": {"taints": [{"key": "a"}]}`},
		{"node-labels-size", `"config": {"labels": {"a": "` + strings.Repeat("x", 1024) + `"}}`},
		{"gpu-taint-added", `"config": {` + gpu + `, "taints": [{"key": "nvidia.com/gpu", "value": "present", "effect": "NO_SCHEDULE"}]}`},
		{"upgrade-settings", `"upgradeSettings": {"maxSurge": 60, "maxUnavailable": 41}`},
		{"upgrade-settings", `"upgradeSettings": {"maxSurge": 1, "strategy": "BLUE_GREEN"}`},
		{"pool-pod-range-min", `"networkConfig": {"createPodRange": true, "podIpv4CidrBlock": "/25"}`},
		{"master-cidr-needs-private-nodes", `"networkConfig": {"enablePrivateNodes": false}`},
		{"swap-disabled", `"config": {"linuxNodeConfig": {"swapConfig": {"bootDiskProfile": {}}}}`},
	} {
		t.Run(tc[0], func(t *testing.T) {
			w := start(t, gkesim.Options{})
			before := w.create(private)
			_, err := w.addPool(`"name": "extra", ` + tc[1])
			w.refusedBy(tc[0], err)
			equal(t, "cluster", w.Cluster(web), before)
		})
	}
}

func TestCreationFailsInsideItsOperation(t *testing.T) {
	const explicit = `"clusterIpv4CidrBlock": "10.64.0.0/16"`
	for _, tc := range []struct{ words, neighbour, cluster string }{
		{"is not a reserved network", ``, `"privateClusterConfig": {"enablePrivateNodes": true, "enablePrivateEndpoint": true}, ` + authorized("0.0.0.0/0", 1)},
		{"conflicts with reserved IP range", ranges(explicit), ranges(explicit)},
		{"conflicts with reserved IP range", `"description": ""`, ranges(explicit + `, "servicesIpv4CidrBlock": "10.64.0.0/20"`)},
		{"conflicts with reserved IP range 10.128.0.0/9", ``, ranges(`"clusterIpv4CidrBlock": "10.128.0.0/18"`)},
		{"conflicts with reserved IP range 10.128.0.0/9", ``, ranges(`"servicesIpv4CidrBlock": "10.132.0.0/20"`)},
		{"one of the peered VPCs", private, private},
		{"[IP_SPACE_EXHAUSTED]", ``, ranges(`"clusterIpv4CidrBlock": "/21"`) + `, "nodePools": [{"name": "main", "initialNodeCount": 3}]`},
	} {
		t.Run(tc.words, func(t *testing.T) {
			w := start(t, gkesim.Options{})
			if tc.neighbour != "" {
				w.create(`"name": "neighbour", ` + tc.neighbour)
			}
			op := w.poll(w.tryCreate(tc.cluster))
			if op.Status != pb.Operation_DONE || !strings.Contains(op.GetError().GetMessage(), tc.words) {
				t.Errorf("the operation is %v with error %v", op.Status, op.Error)
			}
			equal(t, "wreck", w.Cluster(web).Status, pb.Cluster_ERROR)
		})
	}
}

func TestUnmodelledFieldsAreUnimplemented(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(``)
	_, err := w.update(`"desiredCompliancePostureConfig": {}`)
	refused(t, err, codes.Unimplemented, "desired_compliance_posture_config")
	_, err = w.gke.UpdateNodePool(w.ctx, newer(&pb.UpdateNodePoolRequest{Name: webPool, MachineType: "e2-small"}, 1))
	refused(t, err, codes.Unimplemented, "unknown field")
	_, err = w.gke.GetJSONWebKeys(w.ctx, &pb.GetJSONWebKeysRequest{Parent: web})
	refused(t, err, codes.Unimplemented, "")
	_, err = w.updatePool(``)
	w.refusedBy("empty-pool-update", err)
}
