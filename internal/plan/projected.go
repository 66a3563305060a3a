package plan

import (
	"cmp"
	"strconv"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// Projected returns roughly what GKE will hold once s is created, so that
// changes can be planned meanwhile. What GKE has yet to choose, such as zones
// and address blocks, is empty, and never counts as an immutable difference.
func Projected(name spec.Name, s *slipwayv1.ClusterSpec) Live {
	return project(name, forCreation(spec.Resolve(name, s)))
}

func project(name spec.Name, s *slipwayv1.ClusterSpec) Live {
	s = field.Merge(gkeDefaults(name, s), s)
	c := &containerpb.Cluster{Name: name.Cluster, Location: name.Location, Status: containerpb.Cluster_RUNNING}
	build(clusterSettings, name, s, c)
	if floor, ok := highestFloor(s); ok {
		c.CurrentMasterVersion = floor.String()
	}
	live := Live{Cluster: c, GroupSizes: map[string]int32{}, projected: true}
	for _, pool := range s.GetNodePools() {
		g := newPool(name, s, pool, false)
		g.Status, g.Version = containerpb.NodePool_RUNNING, c.GetCurrentMasterVersion()
		if len(g.GetLocations()) == 0 {
			g.Locations = c.GetLocations()
		}
		for zone := range spec.ZoneCount(name, s, pool) {
			group := g.GetName() + "/" + strconv.Itoa(zone)
			g.InstanceGroupUrls = append(g.InstanceGroupUrls, group)
			live.GroupSizes[group] = g.GetInitialNodeCount()
		}
		c.NodePools = append(c.NodePools, g)
	}
	return live
}

// gkeDefaults returns what GKE is known to choose where s is silent, as far as
// that is not simply false or empty.
func gkeDefaults(name spec.Name, s *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	d := &slipwayv1.ClusterSpec{
		Networking:    &slipwayv1.Networking{},
		Addons:        &slipwayv1.Addons{DnsCache: new(true), PersistentDiskCsi: new(true)},
		Security:      &slipwayv1.Security{Posture: &slipwayv1.SecurityPosture{ConfigAuditing: new(true)}},
		Observability: &slipwayv1.Observability{ManagedPrometheus: new(true)},
	}
	if s.GetObservability().GetLogging() == nil {
		d.Observability.Logging = &slipwayv1.Logging{Enabled: new(true), Components: defaultLogs}
	}
	if gkeChoosesMetrics(s) {
		d.Observability.Monitoring = &slipwayv1.Monitoring{Enabled: new(true), Components: []slipwayv1.Monitoring_Component{slipwayv1.Monitoring_SYSTEM_COMPONENTS}}
		for c := slipwayv1.Monitoring_STORAGE; spec.NeedsPrometheus(c); c++ {
			d.Observability.Monitoring.Components = append(d.Observability.Monitoring.Components, c)
		}
	}
	if name.Zonal() {
		d.NodeLocations = []string{name.Location}
	}
	if s.GetMode() == slipwayv1.ClusterSpec_AUTOPILOT {
		d.Networking.Dns = &slipwayv1.Dns{Provider: slipwayv1.Dns_CLOUD_DNS, Domain: "cluster.local"}
		for _, rule := range spec.AutopilotRules() {
			if rule.Fixed == "true" {
				put(d, relative(rule.Field), true)
			}
		}
		return d
	}
	if s.GetNetworking().GetIpMode() == slipwayv1.Networking_VPC_NATIVE {
		d.Networking.MaxPodsPerNode = new(cmp.Or(s.GetNetworking().GetMaxPodsPerNode(), 110))
	}
	for _, pool := range s.GetNodePools() {
		defaults := &slipwayv1.NodePool{
			Name: pool.GetName(), MachineType: "e2-medium", DiskSizeGb: new(int32(100)), ImageType: "COS_CONTAINERD",
			ServiceAccount: "default", AutoRepair: new(true), AutoUpgrade: new(true), IntegrityMonitoring: new(true),
			MaxPodsPerNode: d.GetNetworking().MaxPodsPerNode, PrivateNodes: new(s.GetNetworking().GetPrivateNodes()),
		}
		if pool.GetUpgradeSettings().GetStrategy() != slipwayv1.UpgradeSettings_BLUE_GREEN {
			defaults.UpgradeSettings = &slipwayv1.UpgradeSettings{Strategy: slipwayv1.UpgradeSettings_SURGE, MaxSurge: new(int32(1))}
		}
		d.NodePools = append(d.NodePools, defaults)
	}
	return d
}
