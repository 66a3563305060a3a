package model

import (
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	pb "cloud.google.com/go/container/apiv1/containerpb"
)

// A Subnet describes a subnetwork. Clusters in it can then use only the ranges that it has.
type Subnet struct {
	// Name is projects/P/regions/R/subnetworks/S.
	Name string `json:"name"`
	// Network is projects/P/global/networks/N.
	Network string `json:"network"`
	// CIDR is the primary range, from which nodes get their addresses.
	CIDR netip.Prefix `json:"cidr"`
	// Ranges are the secondary ranges, by name.
	Ranges map[string]netip.Prefix `json:"ranges,omitempty"`
}

// Validate says what is wrong with the description.
func (s Subnet) Validate() error {
	if _, ok := Match("projects/*/regions/*/subnetworks/*", s.Name); !ok {
		return fmt.Errorf("name %q must have the form projects/P/regions/R/subnetworks/S", s.Name)
	}
	if _, ok := Match("projects/*/global/networks/*", s.Network); !ok {
		return fmt.Errorf("network %q must have the form projects/P/global/networks/N", s.Network)
	}
	if _, err := parseCIDR(s.CIDR.String()); err != nil {
		return fmt.Errorf("cidr: %w", err)
	}
	for name, block := range s.Ranges {
		if _, err := parseCIDR(block.String()); err != nil {
			return fmt.Errorf("range %q: %w", name, err)
		}
	}
	return nil
}

// autoModeSpace is kept for the subnets of an auto-mode network, in regions present and future.
var autoModeSpace = netip.MustParsePrefix("10.128.0.0/9")

// autoMode is true of a project's default network alone.
func autoMode(network string) bool { return path.Base(network) == "default" }

// subnetRanges returns the addresses that a network's subnets take.
func (env Env) subnetRanges(network string) []netip.Prefix {
	taken := env.describedRanges(network)
	if autoMode(network) {
		taken = append(taken, autoModeSpace)
	}
	return taken
}

func (env Env) describedRanges(network string) (taken []netip.Prefix) {
	for _, subnet := range env.Subnets {
		if subnet.Network == network {
			taken = append(taken, subnet.CIDR)
			for _, block := range subnet.Ranges {
				taken = append(taken, block)
			}
		}
	}
	slices.SortFunc(taken, netip.Prefix.Compare)
	return taken
}

// secondaryRange looks a range up, or makes one up in space if its subnet was never described.
func (env Env) secondaryRange(subnet, name string, space netip.Prefix, bits int) (netip.Prefix, bool) {
	described, ok := env.Subnets[subnet]
	if !ok {
		return blockFor(subnet+"/"+name, space, bits), true
	}
	block, found := described.Ranges[name]
	return block, found
}

func (env Env) podRange(subnet, name string) (string, error) {
	block, found := env.secondaryRange(subnet, name, namedPodSpace, standardPodBits)
	if !found {
		return "", observed("range-name-not-found", "Pod secondary range %q not found in network.", name)
	}
	return block.String(), nil
}

func (c *Cluster) additionalPodRanges() []string {
	return c.GetIpAllocationPolicy().GetAdditionalPodRangesConfig().GetPodRangeNames()
}

// updatePodRanges applies two deltas; neither is the full list.
func updatePodRanges(env Env, c *Cluster, u *pb.ClusterUpdate) error {
	if !c.vpcNative() {
		return invented("ranges-need-aliases", "Additional pod ranges require a VPC-native cluster.")
	}
	names := c.additionalPodRanges()
	for _, name := range u.GetRemovedAdditionalPodRangesConfig().GetPodRangeNames() {
		inUse := slices.ContainsFunc(c.NodePools, func(p *pb.NodePool) bool { return p.GetNetworkConfig().GetPodRange() == name })
		i := slices.Index(names, name)
		if i < 0 || inUse {
			return invented("pod-range-deltas", "Pod range %q is not an unused additional range of the cluster.", name)
		}
		names = slices.Delete(names, i, i+1)
	}
	for _, name := range u.GetAdditionalPodRangesConfig().GetPodRangeNames() {
		if _, err := env.podRange(c.subnet(), name); err != nil {
			return err
		}
		if slices.Contains(names, name) || name == c.IpAllocationPolicy.ClusterSecondaryRangeName {
			return invented("pod-range-deltas", "Pod range %q is already a range of the cluster.", name)
		}
		names = append(names, name)
	}
	old := c.IpAllocationPolicy.AdditionalPodRangesConfig
	c.IpAllocationPolicy.AdditionalPodRangesConfig = nil
	for _, name := range names {
		config := ensure(&c.IpAllocationPolicy.AdditionalPodRangesConfig)
		mergeUnknown(config, old)
		config.PodRangeNames = append(config.PodRangeNames, name)
		config.PodRangeInfo = append(config.PodRangeInfo, &pb.RangeInfo{RangeName: name})
	}
	return nil
}

func updateAdditionalSubnets(env Env, c *Cluster, u *pb.ClusterUpdate) error {
	configs := u.DesiredAdditionalIpRangesConfig.AdditionalIpRangesConfigs
	for _, config := range configs {
		config.Subnetwork = c.subnetPath(config.Subnetwork)
		for _, name := range config.PodIpv4RangeNames {
			if _, err := env.podRange(config.Subnetwork, name); err != nil {
				return err
			}
		}
	}
	ensure(&c.IpAllocationPolicy).AdditionalIpRangesConfigs = configs
	return nil
}

// namedRanges returns the secondary ranges that the cluster uses, and those of them that it cannot share.
func (c *Cluster) namedRanges() (all, exclusive []string) {
	policy := c.GetIpAllocationPolicy()
	exclusive = slices.Clone(c.additionalPodRanges())
	all = slices.Clone(exclusive)
	for i, name := range []string{policy.GetClusterSecondaryRangeName(), policy.GetServicesSecondaryRangeName()} {
		if name == "" {
			continue
		}
		all = append(all, name)
		managed := strings.HasPrefix(name, "gke-") && strings.HasSuffix(name, "-"+c.shortID())
		if services := i == 1; managed || services && c.vpcScopeDNS() {
			exclusive = append(exclusive, name)
		}
	}
	return all, exclusive
}

func checkRangeSharing(env Env, c *Cluster) error {
	ours, oursAlone := c.namedRanges()
	var shared []string
	for other := range env.InNetwork(c.VPC()) {
		if other.Ref == c.Ref || other.subnet() != c.subnet() {
			continue
		}
		theirs, theirsAlone := other.namedRanges()
		for _, name := range ours {
			if slices.Contains(theirsAlone, name) || slices.Contains(oursAlone, name) && slices.Contains(theirs, name) {
				shared = append(shared, name)
			}
		}
	}
	if len(shared) > 0 {
		return observed("range-sharing", "Secondary range %q is already used by another cluster.", slices.Min(shared))
	}
	return nil
}
