package spec

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
)

// The fields that others depend on.
const (
	modePath              field.Path = "spec.mode"
	poolsPath             field.Path = "spec.nodePools"
	ipModePath            field.Path = "spec.networking.ipMode"
	dataplanePath         field.Path = "spec.networking.dataplane"
	privateNodesPath      field.Path = "spec.networking.privateNodes"
	podCidrPath           field.Path = "spec.networking.podCidr"
	httpLoadBalancingPath field.Path = "spec.addons.httpLoadBalancing"
	workloadIdentityPath  field.Path = "spec.security.workloadIdentity"
	prometheusPath        field.Path = "spec.observability.managedPrometheus"
)

// A Conflict is a value that does not go with others.
type Conflict struct {
	Field   field.Path // the field that depends on the others
	With    field.Set
	Message string
	// Doubtful reports that the evidence is weak: warn, and let GKE decide.
	Doubtful bool
}

// Conflicts returns the combinations in a resolved spec that GKE refuses or
// fails on. What is unset conflicts with nothing, so the same rules serve a
// spec as written and, in the planner, the whole cluster as it would become.
func Conflicts(name Name, s *slipwayv1.ClusterSpec, now time.Time) []Conflict {
	c := &combination{ClusterSpec: s, name: name}
	c.autopilot()
	c.dataplane()
	c.routes()
	c.ranges()
	c.podSpace()
	c.endpoints()
	c.features()
	c.availability(now)
	for _, p := range s.GetNodePools() {
		c.pool(p)
	}
	return c.conflicts
}

type combination struct {
	*slipwayv1.ClusterSpec
	name      Name
	conflicts []Conflict
}

func (c *combination) refuse(at field.Path, with field.Set, format string, args ...any) {
	c.conflicts = append(c.conflicts, Conflict{Field: at, With: with, Message: fmt.Sprintf(format, args...)})
}

func (c *combination) doubt(at field.Path, with field.Set, format string, args ...any) {
	c.conflicts = append(c.conflicts, Conflict{Field: at, With: with, Message: fmt.Sprintf(format, args...), Doubtful: true})
}

func (c *combination) value(at field.Path) string { return field.TextAt(c.ClusterSpec, at) }
func (c *combination) on(at field.Path) bool      { return c.value(at) == "true" }
func (c *combination) off(at field.Path) bool     { return c.value(at) == "false" }

func isFalse(flag *bool) bool { return flag != nil && !*flag }

func (c *combination) dataplane() {
	with := field.Set{dataplanePath}
	switch c.GetNetworking().GetDataplane() {
	case slipwayv1.Networking_V2:
		if at := field.Path("spec.networking.networkPolicy"); c.off(at) && c.GetMode() != slipwayv1.ClusterSpec_AUTOPILOT {
			c.refuse(at, with, "Dataplane V2 always enforces network policy: remove this field, or set networking.dataplane to LEGACY")
		}
	case slipwayv1.Networking_LEGACY:
		for _, at := range NeedDataplaneV2() {
			if c.on(at) {
				c.refuse(at, with, "it needs Dataplane V2: set it to false, or set networking.dataplane to V2")
			}
		}
	}
}

// NeedDataplaneV2 returns the switches that only Dataplane V2 has.
func NeedDataplaneV2() field.Set {
	return field.Set{
		"spec.networking.fqdnNetworkPolicy", "spec.networking.clusterWideNetworkPolicy",
		"spec.observability.dataplaneMetrics", "spec.observability.dataplaneRelay",
	}
}

func (c *combination) routes() {
	if c.GetNetworking().GetIpMode() != slipwayv1.Networking_ROUTES {
		return
	}
	with := field.Set{ipModePath}
	native := field.Set{
		"spec.networking.podRange", "spec.networking.serviceRange", "spec.networking.serviceCidr",
		"spec.networking.extraPodRanges", "spec.networking.maxPodsPerNode", privateNodesPath,
	}
	refuseIf := func(set bool, at field.Path) {
		if set {
			c.refuse(at, with, "it needs a VPC-native cluster: remove it, or set networking.ipMode to VPC_NATIVE")
		}
	}
	for _, at := range native {
		refuseIf(c.value(at) != "" && !c.off(at), at)
	}
	for _, p := range c.GetNodePools() {
		refuseIf(p.GetPodRange() != "", poolPath(p).Child("podRange"))
		refuseIf(p.MaxPodsPerNode != nil, poolPath(p).Child("maxPodsPerNode"))
		refuseIf(p.GetPrivateNodes(), poolPath(p).Child("privateNodes"))
	}
	if at := field.Path("spec.networking.gatewayApi"); c.on(at) {
		c.doubt(at, with, "GKE may refuse the Gateway API on a cluster that is not VPC-native")
	}
	if c.GetNetworking().GetDataplane() == slipwayv1.Networking_V2 {
		c.doubt(dataplanePath, with, "GKE may refuse Dataplane V2 on a cluster that is not VPC-native; LEGACY is the safe choice with ROUTES")
	}
}

func (c *combination) ranges() {
	const networkPath, podRange, serviceRange field.Path = "spec.networking.network", "spec.networking.podRange", "spec.networking.serviceRange"
	n := c.GetNetworking()
	if n.GetPodRange() != "" && n.GetPodRange() == n.GetServiceRange() {
		c.refuse(serviceRange, field.Set{podRange}, "pods and services cannot share the range %q: name another", n.GetPodRange())
	}
	for _, taken := range (field.Set{podRange, serviceRange}) {
		if slices.Contains(n.GetExtraPodRanges(), c.value(taken)) {
			c.refuse("spec.networking.extraPodRanges", field.Set{taken}, "%q is already the cluster's %s: remove it here", c.value(taken), taken)
		}
	}
	host := projectOf(n.GetNetwork())
	if sub := projectOf(n.GetSubnetwork()); host != "" && sub != "" && host != sub {
		c.refuse("spec.networking.subnetwork", field.Set{networkPath}, "it is in project %q but the network is in %q: write both as paths in the project that owns them", sub, host)
	}
	if host != "" && host != c.name.Project {
		const unnamed = "GKE cannot make ranges in a Shared VPC: name an existing one in %s instead"
		if n.GetPodCidr() != "" && n.GetPodRange() == "" {
			c.refuse(podCidrPath, field.Set{networkPath}, unnamed, podRange)
		}
		if cidr := n.GetServiceCidr(); cidr != "" && cidr[0] != '/' && !ManagedServiceRange(cidr) && n.GetServiceRange() == "" {
			c.refuse("spec.networking.serviceCidr", field.Set{networkPath}, unnamed, serviceRange)
		}
	}
	blocks := c.blocks()
	for i, a := range blocks {
		for _, b := range blocks[:i] {
			if a.Block.Overlaps(b.Block) {
				c.refuse(a.Field, field.Set{b.Field}, "%s overlaps %s, which is %s: choose blocks that are apart", a.Block, b.Field, b.Block)
			}
		}
	}
}

// privateBlocks are the addresses that a control plane without a public endpoint can be reached from.
var privateBlocks = []netip.Prefix{
	netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("172.16.0.0/12"), netip.MustParsePrefix("192.168.0.0/16"),
	netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("192.0.0.0/24"), netip.MustParsePrefix("192.0.2.0/24"),
	netip.MustParsePrefix("198.51.100.0/24"), netip.MustParsePrefix("203.0.113.0/24"), netip.MustParsePrefix("192.88.99.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4"),
}

func (c *combination) endpoints() {
	const (
		ip, dns     field.Path = "spec.controlPlane.ipEndpoints", "spec.controlPlane.dnsEndpoint"
		privateOnly field.Path = "spec.controlPlane.privateEndpointOnly"
		authorized  field.Path = "spec.controlPlane.authorizedNetworks"
	)
	if c.off(ip) {
		if c.off(dns) {
			c.doubt(ip, field.Set{dns}, "with the DNS endpoint off too, kubectl cannot reach the control plane: set controlPlane.dnsEndpoint to true")
		}
		return
	}
	ranges := c.GetControlPlane().GetAuthorizedNetworks().GetRanges()
	if len(ranges) > 50 && c.off(privateNodesPath) {
		c.refuse(authorized.Child("ranges"), field.Set{privateNodesPath}, "there are %d ranges: GKE takes 50, or 100 with private nodes", len(ranges))
	}
	if !c.on(privateOnly) {
		return
	}
	if c.off(authorized.Child("enabled")) {
		c.refuse(privateOnly, field.Set{authorized}, "GKE requires authorized networks with it: set controlPlane.authorizedNetworks.enabled to true, with or without ranges")
	}
	if c.off(privateNodesPath) {
		c.doubt(privateOnly, field.Set{privateNodesPath}, "GKE may refuse it unless networking.privateNodes is true")
	}
	for _, r := range ranges {
		block, err := netip.ParsePrefix(r.GetCidr())
		if err == nil && !slices.ContainsFunc(privateBlocks, func(p netip.Prefix) bool { return within(block, p) }) {
			c.refuse(authorized.Child("ranges"), field.Set{privateOnly}, "%s is public, and the control plane has only a private endpoint: remove it, or set privateEndpointOnly to false", block)
		}
	}
}

// A Dependency says that one switch works only while another is on.
type Dependency struct {
	Field, Needs field.Path
	doubtful     bool
}

// Dependencies returns the switches that need others. The planner turns them on
// in this order, and off in the other.
func Dependencies() []Dependency {
	return []Dependency{
		{"spec.addons.cloudRun", httpLoadBalancingPath, false},
		{"spec.addons.cloudRun", "spec.observability.logging.enabled", false},
		{"spec.addons.cloudRun", "spec.observability.monitoring.enabled", false},
		{"spec.networking.l4IlbSubsetting", httpLoadBalancingPath, true},
		{"spec.networking.gatewayApi", httpLoadBalancingPath, true},
		{"spec.addons.gcsFuseCsi", workloadIdentityPath, true},
		{"spec.addons.secretManager", workloadIdentityPath, true},
	}
}

// NeedsPrometheus reports whether managed Prometheus collects the component's metrics.
func NeedsPrometheus(c slipwayv1.Monitoring_Component) bool {
	return c >= slipwayv1.Monitoring_STORAGE && c <= slipwayv1.Monitoring_JOBSET
}

func (c *combination) features() {
	for _, d := range Dependencies() {
		switch {
		case !c.on(d.Field) || !c.off(d.Needs):
		case d.doubtful:
			c.doubt(d.Field, field.Set{d.Needs}, "GKE may refuse it while %s is false", d.Needs)
		default:
			c.refuse(d.Field, field.Set{d.Needs}, "it needs %s: set that to true, or this to false", d.Needs)
		}
	}
	components := c.GetObservability().GetMonitoring().GetComponents()
	if i := slices.IndexFunc(components, NeedsPrometheus); i >= 0 && c.off(prometheusPath) {
		c.refuse("spec.observability.monitoring.components", field.Set{prometheusPath},
			"%s needs managed Prometheus: list components that do not, such as SYSTEM_COMPONENTS, or set observability.managedPrometheus to true", components[i])
	}
	const nap field.Path = "spec.autoscaling.nodeAutoprovisioning"
	if c.on(nap.Child("enabled")) && c.GetMode() == slipwayv1.ClusterSpec_STANDARD && c.value(nap.Child("limits")) == "" {
		c.refuse(nap, nil, "%s", needsBasicLimits)
	}
	const scope, domain field.Path = "spec.networking.dns.scope", "spec.networking.dns.domain"
	switch dns := c.GetNetworking().GetDns(); {
	case dns.GetScope() == slipwayv1.Dns_VPC && dns.GetDomain() == "":
		c.doubt(scope, field.Set{domain}, "GKE may refuse VPC scope without a `domain` that is unique in the network")
	case dns.GetScope() == slipwayv1.Dns_CLUSTER && dns.GetDomain() != "" && dns.GetDomain() != "cluster.local":
		c.doubt(domain, field.Set{scope}, "GKE may refuse a domain of your own unless `scope` is VPC")
	}
}

func (c *combination) pool(p *slipwayv1.NodePool) {
	at := poolPath(p)
	if p.GetWorkloadMetadata() == slipwayv1.NodePool_GKE_METADATA && c.off(workloadIdentityPath) {
		c.refuse(at.Child("workloadMetadata"), field.Set{workloadIdentityPath}, "GKE_METADATA needs Workload Identity: set this pool's workloadMetadata to GCE_METADATA, or security.workloadIdentity to true")
	}
	if isFalse(p.PrivateNodes) && c.on(privateNodesPath) && c.GetControlPlane().GetCidr() != "" {
		c.refuse(at.Child("privateNodes"), field.Set{"spec.controlPlane.cidr"}, "GKE refuses public nodes in a cluster that has a controlPlane.cidr: remove one of the two")
	}
	a := p.GetAutoscaling()
	if a.GetMinNodes() > a.GetMaxNodes() && a.GetMaxNodes() > 0 || a.GetTotalMinNodes() > a.GetTotalMaxNodes() && a.GetTotalMaxNodes() > 0 {
		c.refuse(at.Child("autoscaling"), nil, "the minimum, %d, is above the maximum, %d: lower the one or raise the other",
			max(a.GetMinNodes(), a.GetTotalMinNodes()), max(a.GetMaxNodes(), a.GetTotalMaxNodes()))
	}
	if u := p.GetUpgradeSettings(); u != nil && u.MaxSurge != nil && u.MaxUnavailable != nil {
		if sum := u.GetMaxSurge() + u.GetMaxUnavailable(); sum < 1 || sum > maxSurge {
			c.refuse(at.Child("upgradeSettings"), nil, "maxSurge and maxUnavailable add up to %d: make that 1 to %d", sum, maxSurge)
		}
	}
	doubtIfOff := func(flag *bool, name string) {
		if isFalse(flag) && c.GetReleaseChannel() != 0 {
			c.doubt(at.Child(name), field.Set{"spec.releaseChannel"}, "GKE has refused to turn this off on a release channel; a maintenance exclusion holds upgrades back for certain")
		}
	}
	doubtIfOff(p.AutoUpgrade, "autoUpgrade")
	doubtIfOff(p.AutoRepair, "autoRepair")
	if p.GetGvisor() && p.GetImageType() != "" && p.GetImageType() != "COS_CONTAINERD" {
		c.doubt(at.Child("gvisor"), field.Set{at.Child("imageType")}, "GKE may refuse gVisor on an image other than COS_CONTAINERD")
	}
	if c.GetImageStreaming() && p.GetImageType() != "" && p.GetImageType() != "COS_CONTAINERD" {
		c.doubt(at.Child("imageType"), field.Set{"spec.imageStreaming"}, "image streaming may not work on an image other than COS_CONTAINERD")
	}
}
