package settings_test

import "strconv"

const subnetworks = `"projects/acme-dev/regions/europe-west1/subnetworks/`

// gkeSamples has values for the fields where any two of their type would not do, by the end of their path.
var gkeSamples = map[string][2]string{
	"enabledApis":               {`["first"]`, `["first", "second"]`},
	"subnetwork":                {subnetworks + `first"`, subnetworks + `second"`},
	"privateEndpointSubnetwork": {subnetworks + `first"`, subnetworks + `second"`},
	"podIpv4CidrBlock":          {`"10.20.0.0/20"`, `"10.21.0.0/20"`},
	"nodeIpv4CidrBlock":         {`"10.20.0.0/20"`, `"10.21.0.0/20"`},
	"autoprovisioningLocations": {`["europe-west1-b"]`, `["europe-west1-c"]`},
	"recurrence":                {`"FREQ=DAILY"`, `"FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR"`},
	"windowDuration":            {`"28800s"`, `"36000s"`},
	"additiveVpcScopeDnsDomain": {`""`, `"shop.internal"`},
	"delayUntil.year":           {"2025", "2026"},
	"imageType":                 {`"UBUNTU_CONTAINERD"`, `"COS_CONTAINERD"`},
	"diskType":                  {`"pd-ssd"`, `"pd-standard"`},
	"diskSizeGb":                {"50", "60"},
}

const (
	autoDefaults = "autoscaling.autoprovisioningNodePoolDefaults"
	thirdWindow  = "maintenancePolicy.window.recurringMaintenanceWindow"
)

// gkeNeeds has what else a spec must say, by the beginning of a leaf's name.
var gkeNeeds = map[string]string{
	"secretManagerConfig":          "addons: {secretManager: true}",
	"addonsConfig.cloudRunConfig":  "addons: {cloudRun: true}",
	"fleet":                        "fleet: {enabled: true}",
	"notificationConfig":           "observability: {notifications: {enabled: true}}",
	"resourceUsageExportConfig":    "observability: {usageExport: {dataset: usage}}",
	"networkConfig.dnsConfig":      "networking: {dns: {provider: CLOUD_DNS}}",
	"ipAllocationPolicy.stackType": "networking: {network: shared, subnetwork: nodes}",
	thirdWindow:                    `gke: {maintenancePolicy: {window: {recurringMaintenanceWindow: {windowStartTime: {hours: 3}, windowDuration: 8h, recurrence: FREQ=DAILY}}}}`,
	thirdWindow + ".delayUntil":    `gke: {maintenancePolicy: {window: {recurringMaintenanceWindow: {delayUntil: {year: 2026, month: 1, day: 1}}}}}`,

	autoDefaults + ".upgradeSettings.blueGreenSettings": "gke: {autoscaling: {autoprovisioningNodePoolDefaults: {upgradeSettings: {strategy: BLUE_GREEN}}}}",

	"pool.upgradeSettings":                   "nodePools: [{name: work, upgradeSettings: {strategy: BLUE_GREEN}}]",
	"pool.networkConfig.podIpv4CidrBlock":    "nodePools: [{name: work, podRange: own, gke: {networkConfig: {createPodRange: true}}}]",
	"pool.config.nodeImageConfig":            "nodePools: [{name: work, imageType: CUSTOM_CONTAINERD, gke: {config: {nodeImageConfig: {image: ours, imageProject: acme-images}}}}]",
	"pool.config.linuxNodeConfig.swapConfig": "nodePools: [{name: work, gke: {config: {linuxNodeConfig: {swapConfig: {enabled: true}}}}}]",
}

// gkeShows has the fields that GKE shows in another place.
var gkeShows = map[string]func(*world) string{
	"masterAuth.clientCertificateConfig.issueClientCertificate": func(w *world) string {
		return strconv.FormatBool(w.cluster().GetMasterAuth().GetClientCertificate() != "")
	},
}
