package e2e

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/tools/devtest"
)

// A demo is the built `server dev --demo`, which a test reaches only as its users do.
type demo struct {
	*world
	dev *devtest.Dev
}

type devAddresses struct{ *devtest.Dev }

func (d devAddresses) HTTPAddr() string { return strings.TrimPrefix(d.URL, "http://") }
func (d devAddresses) GRPCAddr() string { return d.GRPC }

func newDemo(t *testing.T) demo {
	t.Helper()
	t.Parallel()
	dev := devtest.Start(t, thisVersion.Bin(t), "--demo", "--op-time", "0s")
	return demo{&world{T: t, server: devAddresses{dev}}, dev}
}

func (d demo) startExample(wantExit int, name string) string {
	d.Helper()
	return d.rolloutCLI(wantExit, "start", "--yes", "-f", "../../examples/rollouts/"+name+".yaml")
}

// wantClusters checks how many clusters match a filter.
func (d demo) wantClusters(want int, filter string) {
	d.Helper()
	var summary struct{ TotalSize int }
	d.must(json.Unmarshal([]byte(d.slipway(0, "", "fleet", "--filter", filter, "-o", "json")), &summary))
	equal(d.world, "clusters with "+filter, summary.TotalSize, want)
}

func (d demo) control(method, path, body string) string {
	d.Helper()
	answer, err := d.dev.Sim(method, path, body)
	d.must(err)
	return answer
}

// inSimulator counts the clusters in whose JSON, as GKE has it, a text occurs.
func (d demo) inSimulator(text string) (n int) {
	d.Helper()
	var all struct{ Clusters map[string]json.RawMessage }
	d.must(json.Unmarshal([]byte(d.control(http.MethodGet, "/sim/clusters", "")), &all))
	for _, cluster := range all.Clusters {
		if strings.Contains(strings.Join(strings.Fields(string(cluster)), ""), text) {
			n++
		}
	}
	return n
}

// environmentsWritten returns the environments that GKE got writes for since it was last called, in order.
func (d demo) environmentsWritten() string {
	d.Helper()
	var log struct {
		Calls []struct {
			Resource string
			Write    bool
		}
	}
	d.must(json.Unmarshal([]byte(d.control(http.MethodGet, "/sim/calls", "")), &log))
	d.control(http.MethodDelete, "/sim/calls", "")
	var environments []string
	for _, call := range log.Calls {
		switch {
		case !call.Write:
		case strings.Contains(call.Resource, "-prod/"):
			environments = append(environments, "production")
		default:
			environments = append(environments, "others")
		}
	}
	return strings.Join(slices.Compact(environments), ", ")
}

func TestRolloutsOnTheDemoFleet(t *testing.T) {
	const (
		behindClass    = "conditions.ClassCurrent = FALSE"
		costAllocation = `"costManagementConfig":{"enabled":true}`
		newMachines    = `"machineType":"n2-standard-4"`
	)
	d := newDemo(t)
	for filter, want := range map[string]int{
		"state = ACTIVE": 60, `version < "1.35"`: 46, `version < "1.34"`: 8, behindClass: 48, "dataplane = LEGACY": 11,
		"conditions.NetworkPolicyEnforced != TRUE": 7, "conditions.Compliant = FALSE": 7, "drifted": 5,
	} {
		d.wantClusters(want, filter) // as examples/README.md says
	}
	d.environmentsWritten()

	// The fault is the one that the demo suggests.
	_, fault, _ := strings.Cut(d.dev.Output, "/sim/faults -d '")
	fault, _, _ = strings.Cut(fault, "'")
	d.control(http.MethodPost, "/sim/faults", fault)
	d.contains("the halt", d.startExample(5, "upgrade"),
		"canary   2/2 done", "fraud-dev in wave dev", "The zone has no machines left.", "rollout resume upgrade", "rollout revert upgrade")
	equal(d.world, "writes until the halt", d.environmentsWritten(), "others")

	d.rolloutCLI(0, "resume", "upgrade")
	d.contains("the gate", d.rolloutCLI(4, "watch", "upgrade", "--until-held"), "rollout advance upgrade")
	equal(d.world, "writes until the gate", d.environmentsWritten(), "others")
	d.rolloutCLI(0, "advance", "upgrade", "--wave", "prod")
	d.contains("the end", d.rolloutCLI(0, "watch", "upgrade"), "Succeeded: 46 changed and verified, 14 unchanged")
	equal(d.world, "writes after the gate", d.environmentsWritten(), "production")
	equal(d.world, "control planes on 1.35", d.inSimulator(`"currentMasterVersion":"1.35.`), 60)
	d.wantClusters(60, `nodeVersion = "1.35"`)

	d.startExample(0, "machine-type")
	equal(d.world, "clusters on the new machines", d.inSimulator(newMachines), 18)
	equal(d.world, "the order of the rollout", d.environmentsWritten(), "others, production")
	d.rolloutCLI(0, "revert", "machine-type", "--yes", "--max-impact", "RECREATE_NODES")
	equal(d.world, "clusters on the new machines after the revert", d.inSimulator(newMachines), 0)
	equal(d.world, "the order of the revert", d.environmentsWritten(), "production, others")

	// Neither three rollouts nor applying a whole file has brought the pinned class.
	file := strings.Replace(d.slipway(0, "", "export", "cart-dev"), "service: cart", "service: basket", 1)
	d.contains("the change", d.slipway(0, file, "apply", "--yes", "-f", "-"), "updated and verified")
	d.wantClusters(48, behindClass)
	equal(d.world, "clusters with the class's edit", d.inSimulator(costAllocation), 0)
	d.startExample(0, "take-class")
	d.wantClusters(0, behindClass)
	equal(d.world, "clusters with the class's edit once it is taken", d.inSimulator(costAllocation), 48)
}

func TestTheNetworkExamplesRunOnTheDemoFleet(t *testing.T) {
	d := newDemo(t)
	d.contains("what is dormant", d.slipway(2, "", "inspect", "etl-staging"), "only-the-warehouse", "nothing-comes-in")
	d.contains("the halt", d.startExample(5, "network-policy"), "etl-staging", "only-the-warehouse", "DNS")
	d.control(http.MethodPut, "/sim/v1/projects/data-staging/locations/us-central1/clusters/etl-staging/objects", `{"items": []}`)
	d.rolloutCLI(0, "resume", "network-policy")
	d.rolloutCLI(0, "watch", "network-policy")
	d.wantClusters(60, "conditions.NetworkPolicyEnforced = TRUE")
	d.startExample(0, "dataplane-v2")
	d.wantClusters(60, "conditions.NetworkPolicyEnforced = TRUE")
	d.wantClusters(2, "dataplane = LEGACY") // too old to migrate
	d.contains("the revert", d.rolloutCLI(0, "revert", "dataplane-v2", "--yes", "--max-impact", "RECREATE_NODES"), "spec.networking.dataplane cannot go back")
	d.wantClusters(2, "dataplane = LEGACY")
}
