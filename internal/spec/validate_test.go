package spec_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/settings"
)

func pool(fields string) string { return "nodePools: [{name: a, " + fields + "}]" }

func window(hours int, recurrence string) string {
	return fmt.Sprintf(`maintenance: {recurring: {startTime: "2027-01-02T00:00:00Z", endTime: "2027-01-02T%02d:00:00Z", recurrence: %q}}`, hours, recurrence)
}

// exclusions takes pairs of days in 2027.
func exclusions(days ...string) string {
	var list []string
	for pair := range slices.Chunk(days, 2) {
		list = append(list, fmt.Sprintf(`{name: x%s, startTime: "2027-%[1]sT00:00:00Z", endTime: "2027-%sT00:00:00Z"}`, pair[0], pair[1]))
	}
	return "maintenance: {exclusions: [" + strings.Join(list, ", ") + "]}"
}

// Each spec has exactly one thing wrong with it.
var refusals = []struct{ spec, field, words string }{
	{`labels: {Env: a}`, "labels[Env]", "lowercase"},
	{`labels: {env: "a b"}`, "labels[env]", "lowercase"},
	{`labels: {"a[b]": c}`, "labels", `"a[b]"`},
	{`labels: {slipway-uid: a}`, "labels[slipway-uid]", "another key"},
	{`description: "a\0b"`, "description", "control character"},
	{`description: ` + strings.Repeat("a", 1025), "description", "keep it to 1024"},
	{`nodeLocations: [us-east1-b]`, "nodeLocations", "europe-west1-b"},
	{`nodeLocations: [europe-west1]`, "nodeLocations", "not a zone"},
	{`minVersion: latest`, "minVersion", `"1.34"`},
	{`fleet: {project: "12345"}`, "fleet.project", "not its number"},

	{`networking: {network: a/b}`, "networking.network", "projects/P/global/networks/N"},
	{`networking: {subnetwork: projects/acme-dev/regions/us-east1/subnetworks/s}`, "networking.subnetwork", "europe-west1"},
	{`networking: {podCidr: 10.64.0.1/16}`, "networking.podCidr", "write 10.64.0.0/16"},
	{`networking: {podCidr: 10.64.0.0}`, "networking.podCidr", "not an IPv4 block"},
	{`networking: {podCidr: "fd00::/16"}`, "networking.podCidr", "not an IPv4 block"},
	{`networking: {podCidr: /+16}`, "networking.podCidr", "not an IPv4 block"},
	{`networking: {podCidr: /22}`, "networking.podCidr", "/8 to /21"},
	{`networking: {serviceCidr: 10.0.0.0/28}`, "networking.serviceCidr", "/16 to /27"},
	{`networking: {podCidr: /16, podRange: a}`, "networking.podCidr", "only one"},
	{`networking: {podRange: a, serviceRange: a}`, "networking.serviceRange", "cannot share"},
	{`networking: {podRange: a, extraPodRanges: [a]}`, "networking.extraPodRanges", "already"},
	{`networking: {podCidr: 10.0.0.0/16, serviceCidr: 10.0.16.0/20}`, "networking.serviceCidr", "overlaps spec.networking.podCidr"},
	{`networking: {podCidr: 10.0.0.0/16, privateNodes: true}, controlPlane: {cidr: 10.0.0.0/28}`, "controlPlane.cidr", "overlaps"},
	{`networking: {network: projects/host/global/networks/n, podCidr: /16}`, "networking.podCidr", "Shared VPC"},
	{`networking: {podCidr: /21, maxPodsPerNode: 110}, ` + pool("nodeCount: 9"), "networking.podCidr", "need 2304"},
	{`networking: {maxPodsPerNode: 0}`, "networking.maxPodsPerNode", "8 to 512"},
	{`networking: {dataplane: V2, networkPolicy: false}`, "networking.networkPolicy", "always enforces"},
	{`networking: {dataplane: LEGACY}, observability: {dataplaneRelay: true}`, "observability.dataplaneRelay", "Dataplane V2"},
	{`networking: {ipMode: ROUTES, privateNodes: true}`, "networking.privateNodes", "VPC_NATIVE"},

	{`controlPlane: {cidr: 172.16.0.0/24}`, "controlPlane.cidr", "/28"},
	{`controlPlane: {authorizedNetworks: {ranges: [{name: a}]}}`, "controlPlane.authorizedNetworks.ranges", "no cidr"},
	{`controlPlane: {privateEndpointOnly: true, authorizedNetworks: {enabled: false}}`, "controlPlane.privateEndpointOnly", "authorized networks"},
	{`controlPlane: {privateEndpointOnly: true, authorizedNetworks: {ranges: [{cidr: 0.0.0.0/0}]}}`, "controlPlane.authorizedNetworks.ranges", "is public"},

	{`addons: {istio: true}`, "addons.istio", "Cloud Service Mesh"},
	{`addons: {cloudRun: true, httpLoadBalancing: false}`, "addons.cloudRun", "httpLoadBalancing"},
	{`security: {podSecurityPolicy: true}`, "security.podSecurityPolicy", "Pod Security Admission"},
	{`security: {securityGroup: {email: admins@example.com}}`, "security.securityGroup.email", "gke-security-groups@"},
	{`security: {secretsEncryption: {enabled: true}}`, "security.secretsEncryption.key", "required"},
	{`security: {secretsEncryption: {key: projects/p/locations/global/keyRings/r/cryptoKeys/k}}`, "security.secretsEncryption.key", "europe-west1"},
	{`autoscaling: {nodeAutoprovisioning: {limits: [{resource: cpu, max: 4}]}}`, "autoscaling.nodeAutoprovisioning.limits", "memory"},
	{`autoscaling: {nodeAutoprovisioning: {limits: [{resource: cpu, min: 5, max: 4}, {resource: memory, max: 4}]}}`, "autoscaling.nodeAutoprovisioning.limits", "min 5"},
	{`observability: {logging: {components: [WORKLOADS]}}`, "observability.logging.components", "SYSTEM_COMPONENTS"},
	{`observability: {monitoring: {components: [SYSTEM_COMPONENTS, WORKLOADS]}}`, "observability.monitoring.components", "managedPrometheus"},
	{`observability: {managedPrometheus: false, monitoring: {components: [SYSTEM_COMPONENTS, POD]}}`, "observability.monitoring.components", "POD needs"},
	{`observability: {usageExport: {networkEgress: true}}`, "observability.usageExport.dataset", "required"},
	{`observability: {notifications: {topic: projects/other/topics/news}}`, "observability.notifications.topic", "acme-dev"},

	{`maintenance: {dailyStartTime: "24:00"}`, "maintenance.dailyStartTime", "HH:MM"},
	{`maintenance: {dailyStartTime: "03:00", anytime: true}`, "maintenance", "only one"},
	{window(3, "FREQ=DAILY"), "maintenance.recurring.endTime", "4 hours"},
	{window(4, ""), "maintenance.recurring.recurrence", "FREQ=WEEKLY"},
	{window(4, "FREQ=HOURLY"), "maintenance.recurring.recurrence", "daily at most"},
	{window(4, "FREQ=DAILY;BYSECOND=1"), "maintenance.recurring.recurrence", "its parts are"},
	{window(4, "FREQ=MONTHLY;BYDAY=50MO"), "maintenance.recurring.recurrence", "-5 to 5"},
	{window(8, "FREQ=MONTHLY"), "maintenance", "48 hours"},
	{window(8, "FREQ=DAILY;BYSETPOS=2,-2,300,2"), "maintenance", "48 hours"},
	{window(8, "FREQ=DAILY;BYSETPOS=1,367"), "maintenance.recurring.recurrence", "366"},
	{window(8, "FREQ=DAILY;COUNT=100"), "maintenance", "48 hours"},
	{window(8, "FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30"), "maintenance", "48 hours"},
	{`maintenance: {exclusions: [{name: a, startTime: "2026-10-01T00:00:00Z", endTime: "2027-01-02T00:00:00Z"}]}`, "maintenance.exclusions[a].endTime", "90 days"},
	{exclusions("02-02", "02-01"), "maintenance.exclusions[x02-02].endTime", "after startTime"},
	{exclusions("02-01", "04-01", "04-02", "06-01"), "maintenance", "days from 2027-02-01"},
	{exclusions("02-01", "02-02", "03-01", "03-02", "04-01", "04-02", "05-01", "05-02"), "maintenance.exclusions", "4 of them"},
	{`maintenance: {exclusions: [{name: a, endTime: "2027-01-01T00:00:00Z", scope: NO_MINOR_UPGRADES}]}`, "maintenance.exclusions[a].startTime", "required"},

	{`mode: AUTOPILOT, ` + pool(""), "nodePools", "on Autopilot"},
	{`mode: AUTOPILOT, addons: {httpLoadBalancing: false}`, "addons.httpLoadBalancing", "always true"},
	{`mode: AUTOPILOT, releaseChannel: EXTENDED`, "releaseChannel", "REGULAR"},

	{`nodePools: [{name: a}, {name: a}]`, "nodePools", "two entries"},
	{`nodePools: [{spot: true}]`, "nodePools", "no name"},
	{`nodePools: [{name: "a]b"}]`, "nodePools.name", "lowercase"},
	{pool("autoscaling: {minNodes: 0, maxNodes: 0}"), "nodePools[a].autoscaling", "no upper bound"},
	{pool("nodeCount: -1"), "nodePools[a].nodeCount", "0 to 1000"},
	{pool("diskSizeGb: 5"), "nodePools[a].diskSizeGb", "10 to"},
	{pool("imageType: cos"), "nodePools[a].imageType", "COS_CONTAINERD"},
	{pool("autoscaling: {minNodes: 1}"), "nodePools[a].autoscaling", "no upper bound"},
	{pool("autoscaling: {minNodes: 3, maxNodes: 2}"), "nodePools[a].autoscaling", "above the maximum"},
	{pool("autoscaling: {maxNodes: 2, totalMaxNodes: 4}"), "nodePools[a].autoscaling", "only one"},
	{pool("upgradeSettings: {maxSurge: 0, maxUnavailable: 0}"), "nodePools[a].upgradeSettings", "1 to 100"},
	{pool(`labels: {"-a": b}`), "nodePools[a].labels[-a]", "DOMAIN/"},
	{pool("resourceLabels: {goog-gke-node: b}"), "nodePools[a].resourceLabels[goog-gke-node]", "GKE sets"},
	{pool("taints: [{key: a}]"), "nodePools[a].taints", "NO_SCHEDULE"},
	{pool("taints: [{key: a, value: b, effect: NO_EXECUTE}, {key: a, effect: NO_EXECUTE}]"), "nodePools[a].taints", "two entries"},
	{pool("metadata: {startup-script: b}"), "nodePools[a].metadata[startup-script]", "reserves"},
	{pool("accelerators: [{type: nvidia-l4}]"), "nodePools[a].accelerators", "count"},
	{pool("accelerators: [{type: nvidia-l4, count: 1, sharing: MPS}]"), "nodePools[a].accelerators", "maxSharedClients"},
	{`security: {workloadIdentity: false}, ` + pool("workloadMetadata: GKE_METADATA"), "nodePools[a].workloadMetadata", "Workload Identity"},
}

func TestRefusals(t *testing.T) {
	for _, c := range refusals {
		got, _ := settings.All.Validate(regional, parse(t, c.spec), now)
		if len(got) != 1 || got[0].Reason != fault.InvalidSpec || got[0].Field != field.Spec.Child(c.field) || !strings.Contains(got[0].Message, c.words) {
			t.Errorf("%.200s\n got %v\nwant %s: %s", c.spec, got, c.field, c.words)
		}
	}
}

func TestAllViolationsComeAtOnce(t *testing.T) {
	s := parse(t, `mode: AUTOPILOT, nodeLocations: [europe-west1-c], labels: {A: b}, addons: {istio: true}`)
	s.ReleaseChannel = 99
	violations, _ := settings.All.Validate(zonal, s, now)
	var got field.Set
	for _, v := range violations {
		got = append(got, v.Field)
	}
	if want := "spec.releaseChannel, spec.labels[A], spec.nodeLocations, spec.addons.istio, spec.mode"; got.String() != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestWeakEvidenceOnlyWarns(t *testing.T) {
	for text, at := range map[string]field.Path{
		``:                                                   "",
		`labels: {größe: "", 名前: 値}`:                         "",
		`networking: {networkPolicy: false}`:                 "", // the planner knows the dataplane
		window(4, "FREQ=DAILY;BYSETPOS=9,1"):                 "",
		window(4, "FREQ=DAILY"):                              "",
		window(4, "FREQ=WEEKLY;BYDAY=SA"):                    "spec.maintenance",
		exclusions("02-01", "04-01"):                         "spec.maintenance",
		`security: {posture: {vulnerabilityScanning: true}}`: "spec.security.posture.vulnerabilityScanning",
		`mode: AUTOPILOT, addons: {filestoreCsi: false}`:     "spec.addons.filestoreCsi",
		`mode: AUTOPILOT, observability: {logging: {components: [SYSTEM_COMPONENTS]}}`:                          "spec.observability.logging.components",
		`networking: {privateNodes: true}, controlPlane: {cidr: 172.16.0.0/28}, ` + pool("privateNodes: false"): "spec.nodePools[a].privateNodes",
		`networking: {privateNodes: false}, controlPlane: {privateEndpointOnly: true}`:                          "",
		`imageStreaming: true, ` + pool("imageType: UBUNTU_CONTAINERD"):                                         "",
		pool("autoscaling: {enabled: false, minNodes: 0, maxNodes: 0}"):                                         "",
		pool("labels: {cloud.google.com/compute-class: a}"):                                                     "",
		`addons: {cloudRun: true}`:                                                               "spec.addons.cloudRun",
		`security: {secretsEncryption: {enabled: false, key: old}}`:                              "spec.security.secretsEncryption",
		`security: {workloadIdentity: false}, addons: {secretManager: true}`:                     "spec.addons.secretManager",
		`releaseChannel: STABLE, ` + pool("autoUpgrade: false"):                                  "spec.nodePools[a].autoUpgrade",
		`networking: {podCidr: /21, maxPodsPerNode: 110}, ` + pool("autoscaling: {maxNodes: 9}"): "spec.networking.podCidr",
	} {
		violations, warnings := settings.All.Validate(regional, parse(t, text), now)
		var got field.Set
		for _, w := range warnings {
			got = append(got, field.Path(w.GetField()))
		}
		if len(violations) > 0 || got.String() != string(at) {
			t.Errorf("%s gives %v and %v, want a warning on %q", text, violations, warnings, at)
		}
	}
}

func FuzzValidate(f *testing.F) {
	for _, c := range refusals {
		seed, err := proto.Marshal(parse(f, c.spec))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, wire []byte) {
		s := &slipwayv1.ClusterSpec{}
		if proto.Unmarshal(wire, s) != nil {
			return
		}
		if once := settings.All.Normalize(s); !proto.Equal(once, settings.All.Normalize(once)) {
			t.Errorf("Normalize is not idempotent on %v", s)
		}
		violations, _ := settings.All.Validate(regional, s, now)
		for _, v := range violations {
			if strings.ContainsAny(v.String(), "\x00\x1b\n") {
				t.Errorf("a violation repeats a control character: %q", v)
			}
		}
	})
}
