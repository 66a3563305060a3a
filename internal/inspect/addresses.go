package inspect

import (
	"cmp"
	"net/netip"
	"slices"
	"sort"

	"cloud.google.com/go/container/apiv1/containerpb"
)

// addresses are a cluster's. Each is empty if it is unknown.
type addresses struct {
	apiServer      []netip.Prefix
	pods, services []netip.Prefix
}

func addressesOf(c *containerpb.Cluster) addresses {
	ip := c.GetIpAllocationPolicy()
	a := addresses{
		apiServer: parseAddresses(cmp.Or(
			c.GetControlPlaneEndpointsConfig().GetIpEndpointsConfig().GetPrivateEndpoint(),
			c.GetPrivateClusterConfig().GetPrivateEndpoint(), //nolint:staticcheck // older clusters have it only here
		)),
		pods:     parsePrefixes(cmp.Or(ip.GetClusterIpv4CidrBlock(), c.GetClusterIpv4Cidr())),
		services: parsePrefixes(cmp.Or(ip.GetServicesIpv4CidrBlock(), c.GetServicesIpv4Cidr()), ip.GetServicesIpv6CidrBlock()),
	}
	for _, g := range c.GetNodePools() {
		a.pods = append(a.pods, parsePrefixes(g.GetNetworkConfig().GetPodIpv4CidrBlock())...)
	}
	slices.SortFunc(a.pods, netip.Prefix.Compare)
	a.pods = slices.Compact(a.pods)
	return a
}

// parsePrefixes skips what is not a prefix.
func parsePrefixes(texts ...string) (prefixes []netip.Prefix) {
	for _, text := range texts {
		if p, err := netip.ParsePrefix(text); err == nil {
			prefixes = append(prefixes, p.Masked())
		}
	}
	return prefixes
}

// parseAddresses returns each address as a prefix of its own, and skips what is not one.
func parseAddresses(texts ...string) (prefixes []netip.Prefix) {
	for _, text := range texts {
		if a, err := netip.ParseAddr(text); err == nil {
			prefixes = append(prefixes, netip.PrefixFrom(a, a.BitLen()))
		}
	}
	return prefixes
}

// A block is an ipBlock of a NetworkPolicy.
type block struct {
	cidr   netip.Prefix
	except []netip.Prefix
}

// overlaps reports whether the block holds any address of the ranges.
func (b block) overlaps(ranges []netip.Prefix) bool {
	return slices.ContainsFunc(ranges, func(r netip.Prefix) bool {
		if !b.cidr.Overlaps(r) {
			return false
		}
		if b.cidr.Bits() > r.Bits() {
			r = b.cidr
		}
		return !covered(r, b.except)
	})
}

// covered reports whether the prefixes, together, hold every address of r.
func covered(r netip.Prefix, prefixes []netip.Prefix) bool {
	var inside []netip.Prefix
	for _, p := range prefixes {
		switch {
		case !p.Overlaps(r):
		case p.Bits() <= r.Bits():
			return true
		default:
			inside = append(inside, p)
		}
	}
	if len(inside) == 0 {
		return false
	}
	bytes := r.Addr().AsSlice()
	bytes[r.Bits()/8] |= 0x80 >> (r.Bits() % 8)
	upper, _ := netip.AddrFromSlice(bytes)
	return covered(netip.PrefixFrom(r.Addr(), r.Bits()+1), inside) && covered(netip.PrefixFrom(upper, r.Bits()+1), inside)
}

// holdsAny is overlaps for many single addresses, which must be sorted.
func (b block) holdsAny(sorted []netip.Prefix) bool {
	first := sort.Search(len(sorted), func(i int) bool { return !sorted[i].Addr().Less(b.cidr.Addr()) })
	rest := sorted[first:]
	return b.overlaps(rest[:sort.Search(len(rest), func(i int) bool { return !b.cidr.Contains(rest[i].Addr()) })])
}
