package settings_test

import (
	"fmt"
	"strings"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

func TestARealClusterCanBeWrittenAsASpec(t *testing.T) {
	names, all := realClusters(t)
	for label, begin := range all {
		t.Run(label, func(t *testing.T) {
			t.Parallel()
			inBubble(t, func(t *testing.T) {
				w := newWorld(t, names[label], gkesim.Options{AllowNoChannel: true})
				begin(w, ask{})
				written, observed := field.Clone(w.Record.Resource.GetSpec()), w.Record.Status.GetObserved()
				written.Gke = observed.GetGke()
				for _, pool := range written.GetNodePools() {
					pool.Gke = spec.PoolsByName(observed)[pool.GetName()].GetGke()
				}
				for _, c := range leafCases() {
					if !c.InPool {
						c.isIn(w, "", written)
						continue
					}
					for _, pool := range written.GetNodePools() {
						c.isIn(w, pool.GetName(), written)
					}
				}
				w.sim.ClearCalls()
				w.ownOnly(written)
				w.settled()
				for _, method := range w.writes() {
					if method != "SetLabels" { // which marks it as ours
						t.Errorf("adopting it called %s", method)
					}
				}
			})
		})
	}
}

// isIn fails if GKE's JSON has the leaf and the spec lacks it.
func (c leafCase) isIn(w *world, pool string, s *slipwayv1.ClusterSpec) {
	object := s.GetGke()
	if pool != "" {
		object = spec.PoolsByName(s)[pool].GetGke()
	}
	shown := lookUp(w.document(pool), c.Path)
	isGKEsImage := strings.HasPrefix(c.Path, "config.nodeImageConfig") && strings.HasPrefix(shown, "gke-") // it changes with each upgrade
	if shown != "" && !strings.HasSuffix(shown, "UNSPECIFIED") && c.In(object) == nil && !isGKEsImage {
		w.t.Errorf("the spec lacks %s, which is %s", c.name, shown)
	}
}

// GKE replaces each of these messages whole, and each also has fields with names of ours.
const inSharedMessages = `
	addons: {secretManager: true, cloudRun: true}, fleet: {enabled: true}, networking: {dns: {provider: CLOUD_DNS}},
	observability: {notifications: {enabled: true}, usageExport: {dataset: usage}},
	controlPlane: {authorizedNetworks: {ranges: [{cidr: 10.9.0.0/16}]}},
	gke: {
		secretManagerConfig: {rotationConfig: {enabled: true, rotationInterval: 300s}}, fleet: {membershipType: LIGHTWEIGHT},
		addonsConfig: {cloudRunConfig: {loadBalancerType: LOAD_BALANCER_TYPE_INTERNAL}, rayOperatorConfig: {enabled: true}},
		networkConfig: {dnsConfig: {additiveVpcScopeDnsDomain: shop.internal}}, notificationConfig: {pubsub: {filter: {eventType: [UPGRADE_EVENT]}}},
		resourceUsageExportConfig: {consumptionMeteringConfig: {enabled: true}},
		monitoringConfig: {managedPrometheusConfig: {autoMonitoringConfig: {scope: ALL}}},
		autoscaling: {autoscalingProfile: OPTIMIZE_UTILIZATION, autoprovisioningNodePoolDefaults: {diskSizeGb: 50}},
		maintenancePolicy: {disruptionBudget: {minorVersionDisruptionInterval: 2592000s}},
		controlPlaneEndpointsConfig: {dnsEndpointConfig: {enableK8sTokensViaDns: true},
			ipEndpointsConfig: {authorizedNetworksConfig: {privateEndpointEnforcementEnabled: true}}}},
	nodePools: [{name: work, upgradeSettings: {strategy: BLUE_GREEN}, gke: {
		upgradeSettings: {blueGreenSettings: {nodePoolSoakDuration: 600s}}, nodeDrainConfig: {pdbTimeoutDuration: 600s},
		networkConfig: {networkPerformanceConfig: {totalEgressBandwidthTier: TIER_1}},
		config: {bootDisk: {provisionedIops: 3000}, gcfsConfig: {enabled: true}, linuxNodeConfig: {sysctls: {net.core.somaxconn: 4096}}}}}]`

func TestANamedSettingLeavesGKEsFieldsAlone(t *testing.T) {
	for _, a := range everyAsk {
		t.Run(a.field+"="+a.a, func(t *testing.T) {
			t.Parallel()
			inBubble(t, func(t *testing.T) {
				w := running(t, inSharedMessages)
				// They become someone else's, so that no step of ours puts them back.
				w.apply(withoutGKE(w.applied()))
				before := gkeLeaves(w)
				if strings.Contains(a.field, "gke.") || !w.send(changev1.Change_APPLY, w.patch(a)) {
					return
				}
				after := gkeLeaves(w)
				for _, c := range leafCases() {
					was, is := before[c.name], after[c.name]
					followsTheCluster := c.name == "pool.networkConfig.subnetwork" || c.name == "pool.networkConfig.podIpv4CidrBlock"
					if wentWithItsFeature := is == "" && c.Needs != ""; was != "" && was != is && !wentWithItsFeature && !followsTheCluster {
						t.Errorf("%s went from %s to %q", c.name, was, is)
					}
				}
			})
		})
	}
}

func withoutGKE(s *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	s = field.Clone(s)
	s.Gke = nil
	for _, pool := range s.GetNodePools() {
		pool.Gke = nil
	}
	return s
}

func gkeLeaves(w *world) map[string]string {
	all, documents := map[string]string{}, map[bool]map[string]any{false: w.document(""), true: w.document(w.firstPool())}
	for _, c := range leafCases() {
		all[c.name] = lookUp(documents[c.InPool], c.Path)
	}
	return all
}

func TestBadGKEFieldsAreRefused(t *testing.T) {
	const pool = "spec.nodePools[work].gke."
	for text, words := range map[string][]string{
		`gke: {autoscalng: {a: b}}`:                                         {"spec.gke.autoscalng", "autoscaling"},
		`gke: {autoscaling: {autoscalingProfile: OPTIMISE_UTILIZATION}}`:    {"spec.gke.autoscaling.autoscalingProfile", "OPTIMIZE_UTILIZATION"},
		`gke: {legacyAbac: {enabled: perhaps}}`:                             {"spec.gke.legacyAbac.enabled", "true or false"},
		`gke: {legacyAbac: true}`:                                           {"spec.gke.legacyAbac", "keys and values"},
		`gke: {legacyAbac: {enabled: true}, legacy_abac: {enabled: false}}`: {"spec.gke.legacyAbac", "keep one"},
		`gke: {bogus: }`: {"spec.gke.bogus", "no field"},
		`gke: {autoscaling: {autoscalingProfile: 1}}`:                          {"spec.gke.autoscaling.autoscalingProfile", "one of"},
		`gke: {endpoint: 10.0.0.1}`:                                            {"spec.gke.endpoint", "GKE sets it"},
		`gke: {etag: a}`:                                                       {"spec.gke.etag", "GKE sets it"},
		`gke: {network_policy: {enabled: true}}`:                               {"spec.gke.networkPolicy.enabled", "spec.networking.networkPolicy"},
		`gke: {masterAuthorizedNetworksConfig: {enabled: false}}`:              {"spec.gke.masterAuthorizedNetworksConfig.enabled", "spec.controlPlane.authorizedNetworks"},
		`gke: {masterAuth: {password: secret}}`:                                {"spec.gke.masterAuth.password", "deprecated"},
		`gke: {nodePools: [{name: a}]}`:                                        {"spec.gke.nodePools", "spec.nodePools"},
		`gke: {fleet: {membershipType: LIGHTWEIGHT}}`:                          {"spec.gke.fleet.membershipType", "needs a fleet"},
		`gke: {nodePoolAutoConfig: {nodeKubeletConfig: {podPidsLimit: 2048}}}`: {"podPidsLimit", "each pool"},

		`nodePools: [{name: work, gke: {config: {machineType: e2-small}}}]`:                                                                  {pool + "config.machineType", "nodePools.machineType"},
		`nodePools: [{name: work, gke: {gvnic: {enabled: true}}}]`:                                                                           {pool + "gvnic", "put it in config"},
		`nodePools: [{name: work, gke: {config: {secondaryBootDisks: [{diskImage: a}, {diskImag: b}]}}}]`:                                    {"entry 2", "diskImage"},
		`nodePools: [{name: work, gke: {config: {linuxNodeConfig: {swapConfig: {ephemeralLocalSsdProfile: {}}}}}}]`:                          {"ephemeralLocalSsdProfile", "does not choose"},
		`nodePools: [{name: work, gke: {config: {maxRunDuration: 3}}}]`:                                                                      {pool + "config.maxRunDuration", "3600s"},
		`nodePools: [{name: work, gke: {config: {kubeletConfig: {podPidsLimit: 1.5}}}}]`:                                                     {pool + "config.kubeletConfig.podPidsLimit", "whole number"},
		`nodePools: [{name: work, gke: {config: {secondaryBootDisks: [{}]}}}]`:                                                               {pool + "config.secondaryBootDisks", "blank"},
		`nodePools: [{name: work, gke: {config: {nodeImageConfig: {image: ours}}}}]`:                                                         {pool + "config.nodeImageConfig.image", "CUSTOM_CONTAINERD"},
		`nodePools: [{name: work, gke: {networkConfig: {podIpv4CidrBlock: 10.20.0.0/20}}}]`:                                                  {pool + "networkConfig.podIpv4CidrBlock", "createPodRange"},
		`nodePools: [{name: work, gke: {config: {linuxNodeConfig: {swapConfig: {bootDiskProfile: {swapSizeGib: 4, swapSizePercent: 5}}}}}}]`: {pool + "config.linuxNodeConfig.swapConfig.bootDiskProfile.swapSizePercent", "swapSizeGib"},
	} {
		t.Run(text, func(t *testing.T) {
			inBubble(t, func(t *testing.T) {
				_, err := newWorld(t, regional, gkesim.Options{}).Decide(t.Context(), &changev1.Change{Verb: changev1.Change_CREATE, Patch: &slipwayv1.Cluster{Spec: parse(t, text)}})
				refused(t, err, fault.InvalidSpec, words...)
			})
		})
	}
}

func inPool(gke string) string { return `nodePools: [{name: work, gke: ` + gke + `}]` }

func TestGKEFieldsAsPeopleTypeThem(t *testing.T) {
	for typed, meant := range map[string]string{
		`gke: {secretSyncConfig: {enabled: yes}, legacyAbac: {enabled: off}}`:                                    `gke: {secretSyncConfig: {enabled: true}, legacyAbac: {enabled: false}}`,
		`gke: {maintenancePolicy: {disruptionBudget: {minorVersionDisruptionInterval: 30d}}}`:                    `gke: {maintenancePolicy: {disruptionBudget: {minorVersionDisruptionInterval: 2592000s}}}`,
		`gke: {autoscaling: {autoscalingProfile: PROFILE_UNSPECIFIED}}`:                                          `gke: {}`,
		inPool(`{config: {localNvmeSsdBlockConfig: {localSsdCount: null}}}`):                                     inPool(`{}`),
		inPool(`{config: {linuxNodeConfig: {swapConfig: {bootDiskProfile: {}, ephemeralLocalSsdProfile: {}}}}}`): inPool(`{}`),
	} {
		if differs := field.Diff(settings.All.Normalize(parse(t, typed)), settings.All.Normalize(parse(t, meant))); len(differs) > 0 {
			t.Errorf("%s is not read as %s, in %s", typed, meant, differs)
		}
	}
}

func TestWhatLeavesAListOrAMapLeavesGKE(t *testing.T) {
	const host = `{config: {containerdConfig: {registryHosts: [{server: docker.io, hosts: [{host: "https://mirror.example"%s}]}]}}}`
	for _, c := range []struct{ before, after, gone string }{
		{fmt.Sprintf(host, `, overridePath: true`), fmt.Sprintf(host, `, overridePath: false`), "overridePath"},
		{fmt.Sprintf(host, `, header: [{key: Authorization, value: [secret]}]`), fmt.Sprintf(host, ``), "Authorization"},
		{`{config: {kubeletConfig: {allowedUnsafeSysctls: ["net.*, kernel.msg*"]}}}`, `{config: {kubeletConfig: {allowedUnsafeSysctls: [net.*, kernel.msg*]}}}`, `net.*, kernel`},
		{`{config: {resourceManagerTags: {tags: {tagKeys/1: a, plain: b}}}}`, `{config: {resourceManagerTags: {tags: {tagKeys/1: a}}}}`, "plain"},
	} {
		inBubble(t, func(t *testing.T) {
			w := running(t, inPool(c.before))
			w.apply(parse(t, inPool(c.after)))
			if pool := fmt.Sprint(w.cluster().GetNodePools()); strings.Contains(pool, c.gone) || strings.Contains(pool, "override_path") {
				t.Errorf("GKE still has %s", c.gone)
			}
			w.settled()
		})
	}
}

func TestWhatCannotBePutRightIsStillDrift(t *testing.T) {
	for text, change := range map[string]func(*containerpb.Cluster){
		`gke: {scheduleUpgradeConfig: {enabled: true}}`: func(c *containerpb.Cluster) { c.ScheduleUpgradeConfig = nil },
		inPool(`{config: {taintConfig: {architectureTaintBehavior: ARM}}}`): func(c *containerpb.Cluster) {
			c.GetNodePools()[0].Config.TaintConfig.ArchitectureTaintBehavior = new(containerpb.TaintConfig_ArchitectureTaintBehavior(9))
		},
	} {
		inBubble(t, func(t *testing.T) {
			w := running(t, text)
			w.tamper(change)
			if drift := settings.All.Drift(w.input(w.applied())); len(drift) != 1 {
				t.Errorf("the drift of %s is %v", text, drift)
			}
		})
	}
}

func TestSomeGKEFieldsChangeOnlyOneWay(t *testing.T) {
	for _, values := range [][2]string{
		{`gke: {enableK8sBetaApis: {enabledApis: [a, b]}}`, `gke: {enableK8sBetaApis: {enabledApis: [a]}}`},
		{`networking: {dns: {provider: CLOUD_DNS}}, gke: {networkConfig: {dnsConfig: {additiveVpcScopeDnsDomain: a.internal}}}`, `gke: {networkConfig: {dnsConfig: {additiveVpcScopeDnsDomain: b.internal}}}`},
	} {
		inBubble(t, func(t *testing.T) {
			w := running(t, values[0])
			w.mayReplace = true
			if p := w.plan(w.with(values[1])); !p.Replaces {
				t.Errorf("%s plans %v, and no replacement", values[1], keys(p))
			}
		})
	}
}

func TestGKEsThirdKindOfWindowTakesTurnsWithOurs(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		third := gkeNeeds[thirdWindow]
		w := running(t, third)
		for _, turn := range []struct{ text, shows string }{
			{`maintenance: {exclusions: [{name: sale, startTime: DAY+1, endTime: DAY+3}]}`, "recurringMaintenanceWindow"},
			{`maintenance: {dailyStartTime: "05:00"}`, "dailyMaintenanceWindow"},
			{third, "recurringMaintenanceWindow"},
		} {
			if !w.send(changev1.Change_UPDATE, &slipwayv1.Cluster{Spec: parse(t, turn.text)}) {
				t.Fatalf("%s failed", turn.text)
			}
			w.shows(turn.shows, "sale")
			w.settled()
		}
	})
}
