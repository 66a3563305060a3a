//nolint:staticcheck // GKE still reads and fills its deprecated fields.
package model

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	pb "cloud.google.com/go/container/apiv1/containerpb"
)

const (
	standardPodBits  = 14
	autopilotPodBits = 17
	smallestPodBits  = 21
	serviceBits      = 20
	defaultMaxPods   = 110
)

var (
	managedServices = netip.MustParsePrefix("34.118.224.0/20")
	automaticSpace  = netip.MustParsePrefix("10.0.0.0/8")
	overflowSpace   = netip.MustParsePrefix("240.0.0.0/4")
	// Ranges that were named but never described get addresses from these.
	namedPodSpace     = netip.MustParsePrefix("100.64.0.0/10")
	namedServiceSpace = netip.MustParsePrefix("192.168.0.0/16")
)

func (c *Cluster) vpcNative() bool { return c.GetIpAllocationPolicy().GetUseIpAliases() }

// VPC returns the full name of the network that the cluster is in.
func (c *Cluster) VPC() string {
	return cmp.Or(c.GetNetworkConfig().GetNetwork(), c.networkPath(cmp.Or(c.Network, "default")))
}

func (c *Cluster) subnet() string { return c.GetNetworkConfig().GetSubnetwork() }

func (c *Cluster) networkPath(name string) string {
	if strings.Contains(name, "/") {
		return relative(name)
	}
	return "projects/" + c.Ref.Project + "/global/networks/" + name
}

// hostProject owns the network; under Shared VPC it is not the cluster's.
func (c *Cluster) hostProject() string {
	project, _, _ := strings.Cut(strings.TrimPrefix(c.VPC(), "projects/"), "/")
	return project
}

func (c *Cluster) subnetPath(name string) string {
	if name == "" || strings.Contains(name, "/") {
		return relative(name)
	}
	return "projects/" + c.hostProject() + "/regions/" + c.Ref.region() + "/subnetworks/" + name
}

func (c *Cluster) managedRangeName(use string) string {
	return fmt.Sprintf("gke-%s-%s-%s", c.Name, use, c.shortID())
}

func createAddresses(env Env, c *Cluster) error {
	policy := ensure(&c.IpAllocationPolicy)
	fill(&policy.ClusterIpv4CidrBlock, policy.ClusterIpv4Cidr)
	fill(&policy.ServicesIpv4CidrBlock, policy.ServicesIpv4Cidr)
	if err := c.resolveNetwork(env); err != nil {
		return err
	}
	if err := checkAddressRequest(c); err != nil {
		return err
	}
	policy.UseIpAliases = !policy.UseRoutes // ip-mode-server-default
	// Only an update can add ranges and subnets.
	policy.AdditionalPodRangesConfig, policy.AdditionalIpRangesConfigs = nil, nil
	if err := c.assignPods(env); err != nil {
		return err
	}
	if policy.UseRoutes {
		// A routes-based cluster keeps its services at the end of the pod range.
		for _, pods := range prefixes(c.ClusterIpv4Cidr) {
			bits := max(serviceBits, pods.Bits()+1)
			c.ServicesIpv4Cidr = blockAt(end(pods)-size(bits), bits).String()
		}
		c.NodeIpv4CidrSize = nodeBlockBits(defaultMaxPods)
		return nil
	}
	if err := cmp.Or(c.assignServices(env), c.assignNodes(env)); err != nil {
		return err
	}
	policy.ClusterIpv4Cidr, policy.ClusterIpv4CidrBlock = c.ClusterIpv4Cidr, c.ClusterIpv4Cidr
	policy.ServicesIpv4Cidr, policy.ServicesIpv4CidrBlock = c.ServicesIpv4Cidr, c.ServicesIpv4Cidr
	fill(&policy.StackType, pb.StackType_IPV4)
	ensure(&policy.PodCidrOverprovisionConfig)
	if c.since("1.33.5") {
		fill(&ensure(&policy.NetworkTierConfig).NetworkTier, pb.NetworkTierConfig_NETWORK_TIER_DEFAULT)
	}
	fill(&c.DefaultMaxPodsConstraint, &pb.MaxPodsConstraint{MaxPodsPerNode: defaultMaxPods})
	return checkMaxPods(c.DefaultMaxPodsConstraint)
}

// resolveNetwork leaves short names at the top of the cluster and full ones in its network config.
func (c *Cluster) resolveNetwork(env Env) error {
	config := c.NetworkConfig
	config.Network = c.networkPath(cmp.Or(c.Network, "default"))
	config.Subnetwork = c.subnetPath(cmp.Or(c.Subnetwork, c.IpAllocationPolicy.SubnetworkName, path.Base(config.Network)))
	c.Network, c.Subnetwork = path.Base(config.Network), path.Base(config.Subnetwork)
	if _, ok := Match("projects/*/global/networks/*", config.Network); !ok {
		return invented("network-name-forms", "Network %q must be a name or projects/PROJECT/global/networks/NAME.", config.Network)
	}
	if _, ok := Match(c.subnetPath("*"), config.Subnetwork); !ok {
		return invented("network-name-forms", "Subnetwork %q must be a name or %s.", config.Subnetwork, c.subnetPath("NAME"))
	}
	if subnet, described := env.Subnets[config.Subnetwork]; described && subnet.Network != config.Network {
		return invented("network-name-forms", "Subnetwork %q is not in network %q.", config.Subnetwork, config.Network)
	}
	return nil
}

func checkAddressRequest(c *Cluster) error {
	p := c.IpAllocationPolicy
	pods, services := p.ClusterSecondaryRangeName, p.ServicesSecondaryRangeName
	switch {
	case p.UseRoutes && p.UseIpAliases:
		return invented("ip-mode-server-default", "use_ip_aliases and use_routes cannot both be true.")
	case p.UseRoutes && (pods+services+p.ClusterIpv4CidrBlock+p.ServicesIpv4CidrBlock != "" || c.DefaultMaxPodsConstraint != nil):
		return invented("ranges-need-aliases", "The ranges of ip_allocation_policy and a max pods constraint require use_ip_aliases.")
	case p.ClusterIpv4CidrBlock != "" && c.ClusterIpv4Cidr != "":
		return invented("cidr-fields-exclusive", "Cluster.cluster_ipv4_cidr cannot be set together with ip_allocation_policy.cluster_ipv4_cidr_block.")
	case pods != "" && p.ClusterIpv4CidrBlock+c.ClusterIpv4Cidr != "", services != "" && p.ServicesIpv4CidrBlock != "":
		return invented("cidr-fields-exclusive", "A range can be given by name or by CIDR block, but not by both.")
	case p.CreateSubnetwork && pods+services != "":
		return invented("cidr-fields-exclusive", "Secondary range names cannot be set together with create_subnetwork.")
	case pods != "" && pods == services:
		return observed("range-names-equal", "Pod secondary range name %q should not be the same as service secondary range name.", pods)
	case c.hostProject() != c.Ref.Project && (pods == "" || len(prefixes(p.ServicesIpv4CidrBlock)) > 0):
		return invented("shared-vpc-needs-names", "A cluster in a Shared VPC must name existing secondary ranges.")
	}
	return nil
}

func (c *Cluster) assignPods(env Env) (err error) {
	policy := c.IpAllocationPolicy
	if name := policy.ClusterSecondaryRangeName; name != "" {
		c.ClusterIpv4Cidr, err = env.podRange(c.subnet(), name)
		return err
	}
	bits := standardPodBits
	if c.autopilot() {
		bits = autopilotPodBits
	}
	want, err := parseRange(cmp.Or(policy.ClusterIpv4CidrBlock, c.ClusterIpv4Cidr), bits)
	if err != nil {
		return err
	}
	if want.bits > smallestPodBits {
		return observed("pod-cidr-min-managed", "Cluster CIDR range is greater than maximum (%d > %d).", want.bits, smallestPodBits)
	}
	c.ClusterIpv4Cidr = env.allocate(c, want, prefixes(policy.ServicesIpv4CidrBlock))
	if policy.UseIpAliases {
		policy.ClusterSecondaryRangeName = c.managedRangeName("pods")
	}
	return nil
}

func (c *Cluster) assignServices(env Env) error {
	policy := c.IpAllocationPolicy
	cidr, smallest := policy.ServicesIpv4CidrBlock, 27
	if name := policy.ServicesSecondaryRangeName; name != "" {
		block, found := env.secondaryRange(c.subnet(), name, namedServiceSpace, serviceBits)
		if !found {
			return observed("range-name-not-found", "Services secondary range %q not found in network.", name)
		}
		cidr, smallest = block.String(), 28
	}
	want, err := parseRange(cidr, serviceBits)
	switch {
	case err != nil:
		return err
	case want.bits < 16 || want.bits > smallest:
		return invented("services-range-size", "The services range must be between /16 and /%d, but is /%d.", smallest, want.bits)
	case !want.block.IsValid() && want.bits >= serviceBits: // services-managed-range
		c.ServicesIpv4Cidr = netip.PrefixFrom(managedServices.Addr(), want.bits).String()
	default:
		c.ServicesIpv4Cidr = env.allocate(c, want, nil)
		fill(&policy.ServicesSecondaryRangeName, c.managedRangeName("services"))
	}
	return nil
}

// assignNodes turns the size of a subnet that GKE is to create into a block.
func (c *Cluster) assignNodes(env Env) error {
	policy := c.IpAllocationPolicy
	if policy.NodeIpv4CidrBlock == "" {
		return nil
	}
	want, err := parseRange(policy.NodeIpv4CidrBlock, 0)
	if err == nil {
		policy.NodeIpv4CidrBlock = env.allocate(c, want, nil)
	}
	return err
}

// allocate returns the network that was asked for, or a free one of the size; "" if none is left.
//
// GKE runs out after a few dozen default ranges in one network. So that a fleet can be tried out
// without an address plan, that happens here only in a network whose subnets were described.
func (env Env) allocate(c *Cluster, want rangeRequest, avoid []netip.Prefix) string {
	if want.block.IsValid() {
		return want.block.String()
	}
	taken := slices.Concat(avoid, env.subnetRanges(c.VPC()), c.managedRanges(), prefixes(c.controlPlaneCIDR()), env.neighbourRanges(c))
	block, ok := freeBlock(automaticSpace, want.bits, taken)
	if !ok && len(env.describedRanges(c.VPC())) == 0 {
		block, ok = freeBlock(overflowSpace, want.bits, taken)
	}
	if !ok {
		return ""
	}
	return block.String()
}

// managedRanges returns the ranges that GKE made for this cluster alone.
func (c *Cluster) managedRanges() []netip.Prefix {
	policy := c.GetIpAllocationPolicy()
	var cidrs []string
	if name := policy.GetClusterSecondaryRangeName(); name == "" || name == c.managedRangeName("pods") {
		cidrs = append(cidrs, c.ClusterIpv4Cidr)
	}
	if policy.GetServicesSecondaryRangeName() == c.managedRangeName("services") {
		cidrs = append(cidrs, c.ServicesIpv4Cidr)
	}
	for _, p := range c.NodePools {
		if c.ownsPodRange[p.Name] {
			cidrs = append(cidrs, p.GetNetworkConfig().GetPodIpv4CidrBlock())
		}
	}
	return prefixes(cidrs...)
}

func (env Env) neighbourRanges(c *Cluster) (taken []netip.Prefix) {
	for other := range env.InNetwork(c.VPC()) {
		if other.Ref != c.Ref && other.Status != pb.Cluster_ERROR {
			taken = append(append(taken, other.managedRanges()...), prefixes(other.controlPlaneCIDR())...)
		}
	}
	return taken
}

func checkRangeConflicts(env Env, c *Cluster) error {
	if c.ClusterIpv4Cidr == "" || c.ServicesIpv4Cidr == "" {
		return observed("auto-range-no-space", "The network %q does not have available private IP space in 10.0.0.0/8.", c.Network)
	}
	taken := slices.Concat(env.subnetRanges(c.VPC()), env.neighbourRanges(c))
	for _, block := range c.managedRanges() {
		if i := slices.IndexFunc(taken, block.Overlaps); i >= 0 {
			return observed("cidr-conflict-async", "Retry budget exhausted (10 attempts): Requested CIDR %s conflicts with reserved IP range %s.", block, taken[i])
		}
		taken = append(taken, block)
	}
	return nil
}
