package inspect

import (
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

// An enforcer is what enforces NetworkPolicies.
type enforcer int

const (
	noEnforcer enforcer = iota
	calico
	dataplaneV2
)

func (e enforcer) String() string {
	return [...]string{noEnforcer: "nothing", calico: "Calico", dataplaneV2: "Dataplane V2"}[e]
}

// A network is the settings that decide where a pod's DNS queries go, and what may stop them.
type network struct {
	enforcer           enforcer
	cloudDNS, dnsCache bool
}

func (n network) enforces() bool { return n.enforcer != noEnforcer }

// A state is what the rules know of a cluster's settings, before a change or after it.
type state struct {
	network
	autopilot bool
	zones     []string
	pools     map[string]pool
	// autoprovisions is whether GKE makes pools by itself: in autoprovisionedZones, or else in zones.
	autoprovisions       bool
	autoprovisionedZones []string
}

type pool struct {
	zones                          []string
	gkeMetadata, autoscaled, empty bool
}

func (p pool) runsPods() bool { return p.autoscaled || !p.empty }

func stateOf(live plan.Live) state {
	c := live.Cluster
	s := state{autopilot: live.Autopilot(), zones: c.GetLocations(), pools: map[string]pool{}}
	switch settings.EnforcerOf(c) {
	case settings.ByCalico:
		s.enforcer = calico
	case settings.ByDataplaneV2, settings.ByMigration: // a migration cannot be stopped
		s.enforcer = dataplaneV2
	}
	s.cloudDNS, s.dnsCache = isCloudDNS(c.GetNetworkConfig().GetDnsConfig()), c.GetAddonsConfig().GetDnsCacheConfig().GetEnabled()
	s.autoprovisions = s.autopilot || c.GetAutoscaling().GetEnableNodeAutoprovisioning()
	s.autoprovisionedZones = c.GetAutoscaling().GetAutoprovisioningLocations()
	for _, g := range live.Pools() {
		sizes := live.Sizes(g)
		s.addPool(g, len(sizes) > 0 && slices.Max(sizes) == 0)
	}
	return s
}

func isCloudDNS(config *containerpb.DNSConfig) bool {
	return config.GetClusterDns() == containerpb.DNSConfig_CLOUD_DNS
}

func isGKEMetadata(config *containerpb.WorkloadMetadataConfig) bool {
	return config.GetMode() == containerpb.WorkloadMetadataConfig_GKE_METADATA
}

func (s *state) addPool(g *containerpb.NodePool, empty bool) {
	s.pools[g.GetName()] = pool{
		zones: orElse(g.GetLocations(), s.zones), gkeMetadata: isGKEMetadata(g.GetConfig().GetWorkloadMetadataConfig()),
		autoscaled: g.GetAutoscaling().GetEnabled(), empty: empty,
	}
}

func orElse(zones, fallback []string) []string {
	if len(zones) > 0 {
		return zones
	}
	return fallback
}

var (
	dnsField      = spec.ClusterField("networking.dns")
	dnsCacheField = spec.ClusterField("addons.dnsCache")

	autoprovisioningField    = spec.ClusterField("autoscaling.nodeAutoprovisioning")
	autoprovisionedZonesPath = spec.ClusterField("gke").Path().Member("autoscaling").Member("autoprovisioningLocations")
)

// complete corrects a projection from the actual cluster. Where the spec is silent, a projection
// has the defaults of a new cluster, no zones, and none of the pools that others made.
func (s *state) complete(actual state, in plan.Input) {
	if !settings.Dataplane.IsSet(in.Want) && !settings.NetworkPolicy.IsSet(in.Want) {
		s.enforcer = actual.enforcer
	}
	if !dnsField.IsSet(in.Want) {
		s.cloudDNS = actual.cloudDNS
	}
	if !dnsCacheField.IsSet(in.Want) {
		s.dnsCache = actual.dnsCache
	}
	s.zones = orElse(s.zones, actual.zones)
	for name, p := range s.pools {
		p.zones = orElse(p.zones, orElse(actual.pools[name].zones, s.zones))
		s.pools[name] = p
	}
	owned := spec.PoolsByName(in.Owned)
	for name, p := range actual.pools {
		if _, projected := s.pools[name]; !projected && owned[name] == nil {
			s.pools[name] = p
		}
	}
}

func (s *state) apply(step plan.Step) {
	switch r := step.Request.GKE.(type) {
	case *containerpb.UpdateClusterRequest:
		s.update(r.GetUpdate(), step.Changes)
	case *containerpb.SetNetworkPolicyRequest:
		s.enforcer = noEnforcer
		if r.GetNetworkPolicy().GetEnabled() {
			s.enforcer = calico
		}
	case *containerpb.CreateNodePoolRequest:
		s.addPool(r.GetNodePool(), r.GetNodePool().GetInitialNodeCount() == 0)
	case *containerpb.DeleteNodePoolRequest:
		delete(s.pools, step.Pool)
	default:
		if p, ok := s.pools[step.Pool]; ok {
			s.pools[step.Pool] = p.after(step.Request)
		}
	}
}

func (s *state) update(u *containerpb.ClusterUpdate, changes []*slipwayv1.FieldChange) {
	// A request repeats the neighbours of what it changes as they were read, which would undo an earlier step.
	isAbout := func(path field.Path) bool {
		return slices.ContainsFunc(changes, func(c *slipwayv1.FieldChange) bool { return path.Overlaps(field.Path(c.GetField())) })
	}
	if u.GetDesiredDatapathProvider() == containerpb.DatapathProvider_ADVANCED_DATAPATH {
		s.enforcer = dataplaneV2
	}
	if dns := u.GetDesiredDnsConfig(); dns != nil && isAbout(dnsField.Path()) {
		s.cloudDNS = isCloudDNS(dns)
	}
	if cache := u.GetDesiredAddonsConfig().GetDnsCacheConfig(); cache != nil && isAbout(dnsCacheField.Path()) {
		s.dnsCache = cache.GetEnabled()
	}
	if a := u.GetDesiredClusterAutoscaling(); a != nil {
		if isAbout(autoprovisioningField.Path()) {
			s.autoprovisions = s.autopilot || a.GetEnableNodeAutoprovisioning()
		}
		if isAbout(autoprovisionedZonesPath) {
			s.autoprovisionedZones = a.GetAutoprovisioningLocations()
		}
	}
	if zones := u.GetDesiredLocations(); len(zones) > 0 {
		s.zones = zones
		for name, p := range s.pools { // GKE moves every pool, also one with zones of its own
			p.zones = zones
			s.pools[name] = p
		}
	}
}

func (p pool) after(request plan.Request) pool {
	switch r := request.GKE.(type) {
	case *containerpb.UpdateNodePoolRequest:
		p.zones = orElse(r.GetLocations(), p.zones)
		if config := r.GetWorkloadMetadataConfig(); config != nil {
			p.gkeMetadata = isGKEMetadata(config)
		}
	case *containerpb.SetNodePoolSizeRequest:
		p.empty = r.GetNodeCount() == 0
	case *containerpb.SetNodePoolAutoscalingRequest:
		p.autoscaled = r.GetAutoscaling().GetEnabled()
	}
	return p
}

// gkeMetadata reports whether a pod on the pool has GKE's metadata server. If there is
// no such pool the pod may land on any, so it is true only if it is true of all.
func (s *state) gkeMetadata(name string) bool {
	if p, ok := s.pools[name]; ok {
		return p.gkeMetadata
	}
	for _, p := range s.pools {
		if p.runsPods() && !p.gkeMetadata {
			return false
		}
	}
	return s.autopilot || len(s.pools) > 0
}

// A place is a zone of a pool. On Autopilot it names no pool.
type place struct{ pool, zone string }

func (s *state) places() map[place]bool {
	pools := s.pools
	if s.autopilot {
		pools = map[string]pool{"": {zones: s.zones}}
	}
	all := map[place]bool{}
	for name, p := range pools {
		for _, zone := range p.zones {
			all[place{name, zone}] = true
		}
	}
	return all
}

// zonesWithNodes returns, sorted, the zones that have nodes or get them when a pod needs one.
// known is false if GKE has yet to choose some.
func (s *state) zonesWithNodes() (zones []string, known bool) {
	known = true
	add := func(more []string) { zones, known = append(zones, more...), known && len(more) > 0 }
	if s.autoprovisions {
		add(orElse(s.autoprovisionedZones, s.zones))
	}
	for _, p := range s.pools {
		if p.runsPods() {
			add(p.zones)
		}
	}
	slices.Sort(zones)
	return slices.Compact(zones), known
}
