package settings_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
)

func conditionOf(w *world, kind string) string {
	in := w.input(w.applied())
	for _, c := range settings.Conditions(in.Live, in.Rolls) {
		if c.GetType() == kind {
			return c.GetStatus().String() + " " + c.GetReason()
		}
	}
	return ""
}

func TestDataplaneV2WithNetworkPolicyHasNoCalico(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, "networking: {dataplane: V2, networkPolicy: true}")
		same(t, w.writes(), "CreateCluster")
		w.shows("datapathProvider:ADVANCED_DATAPATH", "networkPolicyConfig:{disabled:true}", "useIpAliases:true")
		if w.cluster().GetNetworkPolicy() != nil {
			t.Errorf("Calico was sent: %v", w.cluster().GetNetworkPolicy())
		}
		same(t, strings.Fields(conditionOf(w, "NetworkPolicyEnforced")), "TRUE DataplaneV2")

		off := parse(t, "networking: {networkPolicy: false}")
		refused(t, w.plan(off).Check(anything), fault.InvalidSpec, "spec.networking.networkPolicy", "LEGACY")
		refused(t, newWorld(t, regional, gkesim.Options{}).plan(off).Check(anything), fault.InvalidSpec, "spec.networking.networkPolicy", "LEGACY")
	})
}

func TestLegacyToV2NamesBothWaysForward(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, `minVersion: "1.34", networking: {dataplane: LEGACY, networkPolicy: true}`)
		w.shows("networkPolicy:{provider:CALICO,enabled:true}", "networkPolicyConfig:{}")
		want := w.with("networking: {dataplane: V2}")
		refused(t, w.plan(want).Check(plan.Consent{MaxImpact: recreate}), fault.ImpactExceeded,
			"spec.networking.dataplane", "allowPreview", "REPLACE_CLUSTER", "1.35.3-gke.1155000", "pool default", "Calico")
		w.allowPreview = true
		p := w.plan(want)
		refused(t, p.Refusals.Err(), fault.WrongState, "spec.networking.dataplane", "1.35.3-gke.1155000", "pool default", "Calico")
		if p.Replaces {
			t.Error("asking for the migration plans a replacement that was not allowed")
		}
		w.mayReplace = true
		refused(t, w.plan(want).Check(plan.Consent{MaxImpact: replace, Protected: true}), fault.DeletionProtected)
		same(t, w.apply(want), "delete create")
		w.shows("ADVANCED_DATAPATH", "currentMasterVersion:1.34.")
	})
}

func TestMigrationInPlace(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, legacy, `maintenance: {recurring: {startTime: DAY+2, endTime: DAY+3, recurrence: FREQ=DAILY;INTERVAL=3}}`)
		id := w.cluster().GetId()
		want := w.with("networking: {dataplane: V2, networkPolicy: true, fqdnNetworkPolicy: true, intranodeVisibility: true}")
		refused(t, w.plan(want).Check(plan.Consent{MaxImpact: recreate}), fault.ImpactExceeded, "this cluster is eligible")

		w.allowPreview = true
		p := w.plan(want)
		must(t, p.Check(plan.Consent{MaxImpact: recreate, Protected: true}))
		same(t, keys(p), "spec.networking.intranodeVisibility spec.networking.dataplane spec.networking.fqdnNetworkPolicy")
		w.request(want)
		w.passUntil(func() bool { return w.Record.Operation(w.operation).Phase == cluster.Aside })
		same(t, w.taken, "spec.networking.intranodeVisibility spec.networking.dataplane")

		// Meanwhile GKE shows a value that our client has no name for.
		if p = w.plan(want); len(p.Migrating) == 0 || len(p.Steps) != 1 || p.Steps[0].WaitsFor == "" {
			t.Fatalf("the plan does not wait for the migration: %+v", p)
		}
		if drift := settings.All.Drift(w.input(w.applied())); len(drift) > 0 {
			t.Errorf("a migration counts as drift: %v", drift)
		}
		same(t, strings.Fields(conditionOf(w, "SettingsUnderstood")), "")
		same(t, strings.Fields(conditionOf(w, "DataplaneSettled")), "FALSE Migrating")
		same(t, strings.Fields(conditionOf(w, "NetworkPolicyEnforced")), "UNKNOWN DataplaneMigrating")

		must(t, w.finish())
		same(t, w.taken[2:], "spec.networking.fqdnNetworkPolicy")
		w.nothingLeft(w.input(want))
		w.shows("ADVANCED_DATAPATH", "id:"+id)
	})
}

func TestCalicoOnAndOffUnderAMaintenanceWindow(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, legacy, `maintenance: {recurring: {startTime: DAY+2, endTime: DAY+3, recurrence: FREQ=DAILY;INTERVAL=7}}`)
		on := w.with("networking: {networkPolicy: true}")
		refused(t, w.plan(on).Check(plan.Consent{}), fault.ImpactExceeded, "spec.networking.networkPolicy", "maxImpact=RECREATE_NODES")
		same(t, w.apply(on), "spec.networking.networkPolicy:addon spec.networking.networkPolicy")
		same(t, strings.Fields(conditionOf(w, "NetworkPolicyEnforced")), "FALSE NodesNotRecreated")

		// This is an UPGRADE_NODES operation too, but recreates nothing.
		w.apply(w.with("nodePools: [{name: default, labels: {tier: web}}]"))
		same(t, strings.Fields(conditionOf(w, "NodesUpToDate")), "FALSE NodesNotRecreated")
		same(t, w.wait(4*24*time.Hour), "")
		same(t, strings.Fields(conditionOf(w, "NetworkPolicyEnforced")+" "+conditionOf(w, "NodesUpToDate")), "TRUE Calico TRUE NothingPending")

		off := w.with("networking: {networkPolicy: false}")
		same(t, w.apply(off), "spec.networking.networkPolicy")
		w.settled()
		if p := w.plan(off); len(p.Steps) != 1 || !p.Steps[0].Background {
			t.Fatalf("the add-on is not left for later: %+v", p)
		}
		same(t, w.wait(7*24*time.Hour), "spec.networking.networkPolicy:addon")
		w.shows("networkPolicyConfig:{disabled:true}")
	})
}

func TestCalicoOffWithoutAWindowFinishesInTheOperation(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, "networking: {dataplane: LEGACY, networkPolicy: true}")
		same(t, w.apply(w.with("networking: {networkPolicy: false}")), "spec.networking.networkPolicy spec.networking.networkPolicy:addon")
	})
}

func TestCloudDNSIsPendingUntilThePoolChangesVersion(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, `minVersion: "1.34"`)
		w.apply(w.with("networking: {dns: {provider: CLOUD_DNS}}"))
		w.apply(w.with("nodePools: [{name: default, diskSizeGb: 50}]"))
		same(t, strings.Fields(conditionOf(w, "NodesUpToDate")), "FALSE NodesNotRecreated")
		w.apply(w.with(`minVersion: "1.35", nodePools: [{name: default, minVersion: "1.35"}]`))
		same(t, strings.Fields(conditionOf(w, "NodesUpToDate")), "TRUE NothingPending")
	})
}

func TestCalicoFromOutsideIsEnforcedOnceItsNodesAreSeenRecreated(t *testing.T) {
	const closed = `maintenance: {recurring: {startTime: DAY+2, endTime: DAY+3, recurrence: FREQ=DAILY;INTERVAL=7}}`
	for window, atFirst := range map[string]string{"": "TRUE Calico", closed: "UNKNOWN NodesNotSeenRecreated"} {
		inBubble(t, func(t *testing.T) {
			w := running(t, legacy, window)
			call := func(method string, request proto.Message) {
				time.Sleep(time.Minute)
				must(t, w.sim.Invoke(t.Context(), "/google.container.v1.ClusterManager/"+method, request, &containerpb.Operation{}))
			}
			addons := &containerpb.AddonsConfig{NetworkPolicyConfig: &containerpb.NetworkPolicyConfig{}}
			call("UpdateCluster", &containerpb.UpdateClusterRequest{Name: regional, Update: &containerpb.ClusterUpdate{DesiredAddonsConfig: addons}})
			call("SetNetworkPolicy", &containerpb.SetNetworkPolicyRequest{Name: regional, NetworkPolicy: &containerpb.NetworkPolicy{Enabled: true, Provider: containerpb.NetworkPolicy_CALICO}})
			time.Sleep(time.Hour)
			w.refresh()
			same(t, strings.Fields(conditionOf(w, "NetworkPolicyEnforced")), atFirst)

			w.wait(3 * 24 * time.Hour)
			same(t, strings.Fields(conditionOf(w, "NetworkPolicyEnforced")), "TRUE Calico")
			if len(w.Record.Rolls) > 0 || !w.Due.IsZero() {
				t.Errorf("it goes on looking, for %v", w.Record.Rolls)
			}
		})
	}
}

func TestAMoveFromAFleetThatGKENamesByNumberIsNotVerified(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, "fleet: {enabled: true}")
		w.tamper(func(c *containerpb.Cluster) { c.Fleet.Project = "123456" })
		w.nothingLeft(w.input(w.with("fleet: {project: acme-dev}")))
		refused(t, w.plan(w.with("fleet: {project: acme-two}")).Unhealthy.Err(), fault.GKEFailed, "spec.fleet.project", "by its number")
	})
}

func TestAutopilot(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, "mode: AUTOPILOT")
		same(t, w.writes(), "CreateCluster")
		w.shows("clusterDns:CLOUD_DNS", "nodePools:[")
		w.settled()
		same(t, w.apply(w.with("networking: {networkPolicy: true, dns: {scope: CLUSTER}}, security: {workloadIdentity: true}")), "")
		same(t, w.apply(w.with("autoscaling: {autoCreatedNodes: {serviceAccount: nodes@example.com}}")), "delete create")
		w.shows("serviceAccount:nodes@example.com")

		// The mode is the cluster's, though the spec does not say so.
		for _, text := range []string{"nodePools: [{name: work}]", "addons: {dnsCache: false}", "networking: {maxPodsPerNode: 32}", legacy} {
			refused(t, w.plan(parse(t, text)).Check(anything), fault.InvalidSpec, "on Autopilot")
		}
	})
}

func TestUpgradesGoOneMinorAtATime(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, `releaseChannel: EXTENDED, minVersion: "1.31", nodePools: [{name: old}, {name: new}]`)
		w.shows("currentMasterVersion:1.31.13-gke.1040000")
		want := w.with(`releaseChannel: REGULAR, minVersion: "1.34.9", nodePools: [{name: new, minVersion: "1.34"}]`)
		in := w.input(want)
		informed := compute(t, in).Proto().GetDigest()
		same(t, w.apply(want), `spec.minVersion:1.32 spec.minVersion:1.33 spec.releaseChannel
		spec.nodePools[new].minVersion:1.32 spec.nodePools[old].minVersion:1.32 spec.minVersion:1.34
		spec.nodePools[new].minVersion:1.33 spec.nodePools[new].minVersion:1.34`)
		same(t, []string{w.cluster().GetCurrentMasterVersion(), w.pool("new").GetVersion(), w.pool("old").GetVersion()},
			"1.34.9-gke.1322000 1.34.9-gke.1322000 1.32.9-gke.1130000")
		if in.Versions = nil; compute(t, in).Proto().GetDigest() != informed {
			t.Error("the digest depends on what GKE offers")
		}

		refused(t, w.plan(w.with(`nodePools: [{name: old, minVersion: "1.35"}]`)).Check(anything), fault.InvalidSpec, "spec.nodePools[old].minVersion", "raise spec.minVersion")
		w.ownOnly(field.Overlay(w.applied(), nil, field.Set{field.Pool("old")}))
		refused(t, w.plan(w.with(`minVersion: "1.35"`)).Check(anything), fault.WrongState, "pool old", "two minors")
	})
}

func TestVersionsThatTheChannelLacksAreRefused(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		const tooNew = `releaseChannel: STABLE, minVersion: "1.36"`
		refused(t, newWorld(t, regional, gkesim.Options{}).plan(parse(t, tooNew)).Check(anything), fault.InvalidSpec, "spec.minVersion", "1.35.1-gke.1396002", "STABLE")
		w := running(t, "releaseChannel: RAPID")
		refused(t, w.plan(w.with("releaseChannel: STABLE")).Check(anything), fault.InvalidSpec, "spec.releaseChannel", "1.35.1-gke.1396002")
		refused(t, w.plan(w.with(`minVersion: "1.37"`)).Check(anything), fault.InvalidSpec, "spec.minVersion", "1.36.4-gke.1469000")

		// A floor that GKE has left behind is met by what it offers.
		running(t, `minVersion: "1.20"`).shows("currentMasterVersion:1.35.6-gke.1127000")
	})
}

func TestWhatGKEDoesByItselfIsNoDifference(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, nap, `minVersion: "1.34", nodePools: [{name: work, minVersion: "1.34", nodeCount: 1, autoscaling: {minNodes: 1, maxNodes: 5}}]`)
		finished := func(err error) {
			t.Helper()
			must(t, err)
			time.Sleep(time.Second) // GKE's operations end only once the clock moves
		}
		finished(w.sim.AutoUpgradeControlPlane(regional, ""))
		finished(w.sim.AutoUpgradePool(regional, "work", ""))
		finished(w.sim.AddAutoprovisionedPool(regional, "nap-e2"))
		must(t, w.sim.SetPoolSize(regional, "work", 4))
		w.settled()
		var pools []string
		for _, p := range plan.Pools(w.input(nil).Live, w.Record.Owned) {
			pools = append(pools, fmt.Sprintf("%s:%t:%.4s", p.GetName(), p.GetManaged(), p.GetVersion()))
			if p.GetName() == "work" && p.GetTotalNodes() != 12 {
				t.Errorf("the pool has 4 nodes in 3 zones, and shows %d", p.GetTotalNodes())
			}
		}
		same(t, pools, "nap-e2:false:1.35 work:true:1.35")

		// Without the autoscaler the count is a size again.
		same(t, w.apply(w.with("nodePools: [{name: work, autoscaling: {enabled: false}}]")), "spec.nodePools[work].autoscaling spec.nodePools[work].nodeCount")
	})
}

func TestGPUPoolsGetTheSameTaintsInAnyOrder(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		const (
			cpu      = "{name: zebra}"
			gpu      = "{name: gpu, accelerators: [{type: nvidia-l4, count: 1}]}"
			repeated = "{name: gpu, accelerators: [{type: nvidia-l4, count: 1}], taints: [{key: nvidia.com/gpu, value: present, effect: NO_SCHEDULE}]}"
		)
		for _, pools := range []string{cpu + "," + gpu, gpu + "," + cpu, repeated + "," + cpu, repeated} {
			w := running(t, "nodePools: ["+pools+"]")
			same(t, w.writes(), "CreateCluster")
			w.shows("taints:[{key:nvidia.com/gpu,value:present,effect:NO_SCHEDULE}]")
			w.settled()
			w.apply(w.with("nodePools: [{name: gpu, taints: [{key: team, effect: NO_SCHEDULE}]}]"))
			w.shows("taints:[{key:nvidia.com/gpu,value:present,effect:NO_SCHEDULE},{key:team,effect:NO_SCHEDULE}]")
		}
	})
}

func TestARenamedPoolRunsBeforeTheOldOneGoes(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, "nodePools: [{name: old}]")
		w.tamper(func(c *containerpb.Cluster) { c.NodePools[0].NodeDrainConfig = nil })
		refused(t, w.plan(w.with("nodePools: [{name: old, serviceAccount: nodes@example.com}]")).Check(anything), fault.Immutable, "serviceAccount", "new name")

		renamed := parse(t, "nodePools: [{name: new, serviceAccount: nodes@example.com}]")
		p := w.plan(renamed)
		refused(t, p.Check(plan.Consent{MaxImpact: recreate}), fault.ImpactExceeded, "spec.nodePools[old]", "DELETE_NODE_POOL")
		same(t, p.Steps[2].After, "spec.nodePools[new]:create spec.nodePools[old]:drain")

		// The new pool fails, and is made again without the old one going.
		w.sim.SetStockouts("europe-west1-b")
		w.request(renamed)
		if w.finish() == nil {
			t.Fatal("the pool was created in a zone that is out of stock")
		}
		same(t, w.taken, "spec.nodePools[new]:create")
		p = w.plan(renamed)
		same(t, keys(p), "spec.nodePools[new]:clear spec.nodePools[new]:create spec.nodePools[old]:drain spec.nodePools[old]:delete")
		same(t, p.Steps[3].After, "spec.nodePools[new]:create spec.nodePools[old]:drain")

		w.sim.SetStockouts()
		same(t, w.apply(renamed), "spec.nodePools[old]:drain spec.nodePools[old]:delete")
	})
}

func TestABrokenPoolThatRanIsNeverDeletedUnasked(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, "nodePools: [{name: ours}]")
		w.tamper(func(c *containerpb.Cluster) {
			theirs := &containerpb.NodePool{Name: "theirs", Config: c.NodePools[0].GetConfig()}
			c.NodePools = append(c.NodePools, theirs)
			for _, p := range c.NodePools {
				p.Status, p.Conditions = containerpb.NodePool_ERROR, []*containerpb.StatusCondition{{Message: "out of luck"}}
			}
		})
		want := w.with("nodePools: [{name: theirs}]")
		in := w.input(want)
		in.Owned = want // as after any write for this spec
		p := compute(t, in)
		same(t, keys(p), "")
		refused(t, p.Unhealthy.Err(), fault.GKEFailed, "spec.nodePools[ours]", "spec.nodePools[theirs]", "out of luck")

		in.Scope = field.Set{"spec.labels"}
		must(t, compute(t, in).Unhealthy.Err())
	})
}

func TestAWreckIsMadeAgainWithoutConsent(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := newWorld(t, regional, gkesim.Options{})
		w.sim.SetStockouts("europe-west1-b")
		want := parse(t, "nodeLocations: [europe-west1-b], nodePools: [{name: work}]")
		w.request(want)
		if w.finish() == nil {
			t.Fatal("the cluster was created in a zone that is out of stock")
		}
		same(t, w.taken, "create")
		want = parse(t, "nodeLocations: [europe-west1-c], nodePools: [{name: work}]")
		must(t, w.plan(want).Check(plan.Consent{Protected: true}))
		same(t, w.apply(want), "delete create")
	})
}

func TestDescriptionIsSentAtCreationOnly(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, "description: first")
		w.shows("description:first")
		want := w.with("description: second")
		warned(t, w.plan(want), "spec.description", "at creation only")
		same(t, w.apply(want), "")
		w.settled()
	})
}

func TestRetiredFeaturesAreAcceptedOff(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, "addons: {istio: false}, security: {podSecurityPolicy: false}")
		same(t, w.writes(), "CreateCluster")
		w.settled()
	})
}

func TestPeeringRoutes(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, private, "controlPlane: {peeringRoutes: {project: acme-dev, importRoutes: true, exportRoutes: false}}")
		warned(t, w.plan(w.applied()), "spec.controlPlane.peeringRoutes", "has a peering")
		w.settled()

		_, err := w.sim.MakePeered(regional)
		must(t, err)
		for _, routes := range [][2]bool{{true, false}, {false, true}, {true, false}} {
			w.apply(w.with(fmt.Sprintf("controlPlane: {peeringRoutes: {importRoutes: %t, exportRoutes: %t}}", routes[0], routes[1])))
			if got := w.sim.Peerings("projects/acme-dev/global/networks/default")[0]; [2]bool{got.ImportCustomRoutes, got.ExportCustomRoutes} != routes {
				t.Fatalf("the peering is %+v, want %v", got, routes)
			}
			w.settled()
		}
	})
}

func TestThePodRangeMustHoldOldAndNewPoolsAtOnce(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := running(t, "networking: {podCidr: /21}, nodePools: [{name: old, nodeCount: 2}]")
		renamed := parse(t, "networking: {podCidr: /21}, nodePools: [{name: new, nodeCount: 2}]")
		refused(t, w.plan(renamed).Check(anything), fault.InvalidSpec, "spec.networking.podCidr", "while the old pools still run", "need 3072")
		renamed.NodePools[0].MaxPodsPerNode = new(int32(16))
		same(t, w.apply(renamed), "spec.nodePools[new]:create spec.nodePools[old]:delete")
	})
}
