package gkesim_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/slipway/slipway/internal/gkesim"
)

// reads checks fields of "web", given as "path=JSON" with the paths of flatten; "path=" is absence.
func (w *world) reads(expectations ...string) {
	w.t.Helper()
	var tree any
	w.ok("GET", "/v1/"+web, "", &tree)
	fields := map[string]string{}
	flatten(fields, "", tree)
	for _, expectation := range expectations {
		field, want, _ := strings.Cut(expectation, "=")
		if !json.Valid([]byte(want)) && want != "" {
			want = `"` + want + `"`
		}
		equal(w.t, field, fields[field], want)
	}
}

// These are the defaults and rewrites that no recording shows, and so TestReplay cannot check.
func TestCreationReadsBack(t *testing.T) {
	for name, tc := range map[string][]string{
		"legacy dataplane":         {``, "networkConfig.datapathProvider=", "releaseChannel.channel=REGULAR", "currentNodeCount=3"},
		"Calico cancels V2":        {v2 + `, "networkPolicy": {"provider": "CALICO"}`, "networkConfig.datapathProvider="},
		"Calico brings its add-on": {calico, "addonsConfig.networkPolicyConfig={}", "networkPolicy.provider=CALICO"},
		"most mature channel":      {`"initialClusterVersion": "1.36"`, "releaseChannel.channel=RAPID", "currentMasterVersion=1.36.4-gke.1469000"},
		"older defaults":           {oldest, "addonsConfig.dnsCacheConfig.enabled=", "anonymousAuthenticationConfig.mode=ENABLED"},
		"routes":                   {routes + `, "clusterIpv4Cidr": "10.8.0.0/14"`, "servicesIpv4Cidr=10.11.240.0/20", "ipAllocationPolicy.useIpAliases="},
		"carved services":          {ranges(`"servicesIpv4CidrBlock": "/24"`), "servicesIpv4Cidr=34.118.224.0/24"},
		"block per node":           {`"defaultMaxPodsConstraint": {"maxPodsPerNode": 64}`, "nodePools[0].podIpv4CidrSize=25"},
		"padded hour":              {window(`"dailyMaintenanceWindow": {"startTime": "3:00"}`), "maintenancePolicy.window.dailyMaintenanceWindow.startTime=03:00"},
		"autopilot": {
			autopilot + `, "nodeConfig": {"serviceAccount": "ignored"}`, "networkConfig.dnsConfig.clusterDns=CLOUD_DNS",
			"networkConfig.datapathProvider=ADVANCED_DATAPATH", "nodePools[0].config.serviceAccount=default", "nodePools[0].podIpv4CidrSize=26",
		},
		"clear of the default subnets": {``, "clusterIpv4Cidr=10.124.0.0/14"},
		"Autopilot with less": {
			autopilot + `, "loggingConfig": {"componentConfig": {"enableComponents": ["SYSTEM_COMPONENTS"]}}, "addonsConfig": {"gcpFilestoreCsiDriverConfig": {}}`,
			`loggingConfig.componentConfig.enableComponents=["SYSTEM_COMPONENTS"]`, "addonsConfig.gcpFilestoreCsiDriverConfig={}",
		},
		"node identity without auto-provisioning": {
			`"autoscaling": {` + nodeAccount + `}`, "autoscaling.autoprovisioningNodePoolDefaults.serviceAccount=nodes@acme.iam.gserviceaccount.com",
		},
		"flex-start":  {`"nodePools": [{"name": "a", "config": {"flexStart": true}}]`, "nodePools[0].upgradeSettings.strategy=SHORT_LIVED"},
		"GPUs first":  {`"nodePools": [{"name": "a", "config": {` + gpu + `}}, {"name": "b"}]`, "nodePools[0].config.taints[0].key="},
		"GPUs second": {`"nodePools": [{"name": "b"}, {"name": "a", "config": {` + gpu + `}}]`, "nodePools[1].config.taints[0].key=nvidia.com/gpu"},
		"sandboxed spot nodes": {
			`"nodePools": [{"name": "a", "config": {"spot": true, "sandboxConfig": {"type": "GVISOR"}}}]`,
			"nodePools[0].config.taints[0].value=gvisor", "nodePools[0].config.resourceLabels.goog-gke-node-pool-provisioning-model=spot",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, gkesim.Options{})
			w.create(tc[0])
			w.reads(tc[1:]...)
		})
	}
}

func TestUpdatesReadBack(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(v2 + `, "network": "custom"`)
	w.ok("PUT", "/v1/projects/acme/topics/gke", "")
	for _, step := range [][]string{
		{`"desiredAddonsConfig": {"gkeBackupAgentConfig": {"enabled": true}}`, "addonsConfig.gkeBackupAgentConfig.enabled=true", "addonsConfig.dnsCacheConfig.enabled=true"},
		{`"desiredAuthenticatorGroupsConfig": {"enabled": true, "securityGroup": "gke-security-groups@example.com"}`, "authenticatorGroupsConfig.enabled=true"},
		{`"desiredBinaryAuthorization": {"evaluationMode": "DISABLED"}`, "binaryAuthorization.evaluationMode=DISABLED"},
		{
			`"desiredClusterAutoscaling": {` + nodeAccount + `}`, "autoscaling.enableNodeAutoprovisioning=",
			"autoscaling.autoprovisioningNodePoolDefaults.serviceAccount=nodes@acme.iam.gserviceaccount.com",
		},
		{`"desiredCostManagementConfig": {"enabled": true}`, "costManagementConfig.enabled=true"},
		{`"desiredDefaultSnatStatus": {"disabled": true}`, "networkConfig.defaultSnatStatus.disabled=true"},
		{`"desiredDnsConfig": {"clusterDns": "CLOUD_DNS"}`, "networkConfig.dnsConfig.clusterDns=CLOUD_DNS"},
		{`"desiredEnableCiliumClusterwideNetworkPolicy": true`, "networkConfig.enableCiliumClusterwideNetworkPolicy=true"},
		{`"desiredEnableFqdnNetworkPolicy": true`, "networkConfig.enableFqdnNetworkPolicy=true"},
		{`"desiredFleet": {"project": "hub"}`, "fleet.membership=//gkehub.googleapis.com/projects/hub/locations/europe-west1/memberships/web"},
		{`"desiredFleet": {}`, "fleet.project="},
		{`"desiredGatewayApiConfig": {"channel": "CHANNEL_STANDARD"}`, "networkConfig.gatewayApiConfig.channel=CHANNEL_STANDARD"},
		{`"desiredGcfsConfig": {"enabled": true}`, "nodePoolDefaults.nodeConfigDefaults.gcfsConfig.enabled=true"},
		{`"desiredIntraNodeVisibilityConfig": {"enabled": true}`, "networkConfig.enableIntraNodeVisibility=true"},
		{`"desiredL4ilbSubsettingConfig": {"enabled": true}`, "networkConfig.enableL4ilbSubsetting=true"},
		{`"desiredLocations": ["europe-west1-b"]`, `nodePools[0].locations=["europe-west1-b"]`},
		{`"desiredMasterVersion": "latest"`, "currentMasterVersion=1.35.6-gke.1250000", "initialClusterVersion=1.35.6-gke.1127000"},
		{`"desiredMonitoringConfig": {"advancedDatapathObservabilityConfig": {"enableRelay": true}}`, "monitoringConfig.managedPrometheusConfig.enabled=true"},
		{`"desiredLoggingConfig": {"componentConfig": {}}`, "loggingService=none"},
		{`"desiredNotificationConfig": {"pubsub": {"enabled": true, "topic": "projects/acme/topics/gke"}}`, "notificationConfig.pubsub.enabled=true"},
		{`"desiredReleaseChannel": {"channel": "STABLE"}`, "releaseChannel.channel=STABLE"},
		{`"desiredResourceUsageExportConfig": {"bigqueryDestination": {"datasetId": "use"}}`, "resourceUsageExportConfig.bigqueryDestination.datasetId=use"},
		{`"desiredResourceUsageExportConfig": {}`, "resourceUsageExportConfig="},
		{`"desiredSecretManagerConfig": {"enabled": true}`, "secretManagerConfig.enabled=true"},
		{`"desiredSecurityPostureConfig": {"vulnerabilityMode": "VULNERABILITY_DISABLED"}`, "securityPostureConfig.mode=BASIC"},
		{`"desiredStackType": "IPV4_IPV6"`, "ipAllocationPolicy.stackType=IPV4_IPV6"},
		{`"desiredVerticalPodAutoscaling": {"enabled": true}`, "verticalPodAutoscaling.enabled=true"},
		{`"desiredWorkloadIdentityConfig": {"workloadPool": "acme.svc.id.goog"}`, "nodePools[0].config.workloadMetadataConfig.mode="},
		{`"additionalPodRangesConfig": {"podRangeNames": ["a", "b"]}`, `ipAllocationPolicy.additionalPodRangesConfig.podRangeNames=["a","b"]`},
		{
			`"additionalPodRangesConfig": {"podRangeNames": ["c"]}, "removedAdditionalPodRangesConfig": {"podRangeNames": ["a"]}`,
			`ipAllocationPolicy.additionalPodRangesConfig.podRangeNames=["b","c"]`,
		},
		{`"desiredControlPlaneEndpointsConfig": {"ipEndpointsConfig": {"enabled": false}}`, "masterAuthorizedNetworksConfig.gcpPublicCidrsAccessEnabled="},
		{`"desiredControlPlaneEndpointsConfig": {"ipEndpointsConfig": {"enabled": true}}`, "controlPlaneEndpointsConfig.ipEndpointsConfig.enablePublicEndpoint=true"},
		{`"desiredImageType": "ubuntu_containerd"`, "nodeConfig.imageType=UBUNTU_CONTAINERD"},
	} {
		w.succeeds(w.update(step[0]))
		w.reads(step[1:]...)
	}
}

func TestPoolUpdatesReadBack(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(`"nodePools": [{"name": "cpu"}, {"name": "main", "config": {` + gpu + `}}]`)
	for _, tc := range []struct {
		update, reads string
		recreates     bool
	}{
		{`"labels": {"labels": {"tier": "web"}}`, "config.labels.tier=web", false},
		{`"tags": {"tags": ["web"]}`, `config.tags=["web"]`, false},
		{`"taints": {}`, "config.taints[0].key=nvidia.com/gpu", false},
		{`"upgradeSettings": {"maxUnavailable": 2}`, "upgradeSettings.maxSurge=", false},
		{`"locations": ["europe-west1-c"]`, `locations=["europe-west1-c"]`, false},
		{`"nodeDrainConfig": {"respectPdbDuringNodePoolDeletion": true}`, "nodeDrainConfig.respectPdbDuringNodePoolDeletion=true", false},
		{`"machineType": "g2-standard-4"`, "config.machineType=g2-standard-4", true},
		{
			`"accelerators": [{"acceleratorType": "nvidia-l4", "acceleratorCount": 1, "gpuDriverInstallationConfig": {"gpuDriverVersion": "LATEST"}}]`,
			"config.accelerators[0].gpuDriverInstallationConfig.gpuDriverVersion=LATEST", true,
		},
		{`"diskSizeGb": 50`, `config.bootDisk.sizeGb="50"`, true},
		{`"resourceLabels": {}`, "config.resourceLabels.goog-gke-accelerator-type=nvidia-l4", true},
		{`"nodeNetworkConfig": {"enablePrivateNodes": true}`, "networkConfig.enablePrivateNodes=true", true},
		{`"nodeVersion": "1.34"`, "version=1.34.9-gke.1322000", true},
		{`"nodeVersion": "1.35"`, "version=1.35.6-gke.1127000", true},
	} {
		w.succeeds(w.updatePool(tc.update))
		w.reads("nodePools[1]." + tc.reads)
		equal(t, tc.update+" recreates nodes", w.lastOperation().RecreatesNodes, tc.recreates)
	}
}

func TestAutopilotUpdates(t *testing.T) {
	w := start(t, gkesim.Options{})
	old := w.create(autopilot + `, "autoscaling": {` + nodeAccount + `}`)
	old.NetworkConfig.DnsConfig, old.AddonsConfig.GcsFuseCsiDriverConfig = nil, nil
	must(t, w.PutCluster(web, old))

	// An older cluster gains what it lacks one feature at a time, and cannot then lose it.
	w.succeeds(w.update(`"desiredAddonsConfig": {"gcsFuseCsiDriverConfig": {"enabled": true}}`))
	_, err := w.update(`"desiredAddonsConfig": {"gcsFuseCsiDriverConfig": {}}`)
	w.refusedBy("ap-preconfigured", err)

	w.succeeds(w.update(`"desiredAddonsConfig": {"gcpFilestoreCsiDriverConfig": {}}`))
	w.succeeds(w.update(`"desiredLoggingConfig": {"componentConfig": {"enableComponents": ["SYSTEM_COMPONENTS"]}}`))
	w.succeeds(w.update(`"desiredClusterAutoscaling": {` + nodeAccount + `}`))
	w.succeeds(w.update(`"desiredClusterAutoscaling": {"defaultComputeClassConfig": {"enabled": true}}`))
	w.reads("autoscaling.autoprovisioningNodePoolDefaults.serviceAccount=nodes@acme.iam.gserviceaccount.com")
}

func TestReplaceAddons(t *testing.T) {
	w := start(t, gkesim.Options{ReplaceAddons: true})
	w.create(``)
	w.succeeds(w.update(`"desiredAddonsConfig": {"gkeBackupAgentConfig": {"enabled": true}}`))
	w.reads("addonsConfig.gkeBackupAgentConfig.enabled=true", "addonsConfig.dnsCacheConfig.enabled=")
}
