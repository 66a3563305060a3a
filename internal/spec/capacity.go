package spec

import (
	"cmp"
	"math"
	"math/bits"
	"net/netip"
	"slices"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
)

// DefaultZones is how many zones GKE gives a regional cluster that names none.
const DefaultZones = 3

// managedServices is the range that GKE gives to services by default. It is not
// routed, so every cluster may use it.
var managedServices = netip.MustParsePrefix("34.118.224.0/20")

// ManagedServiceRange reports whether the block lies in GKE's own range for services.
func ManagedServiceRange(cidr string) bool {
	block, err := netip.ParsePrefix(cidr)
	return err == nil && within(block, managedServices)
}

func within(inner, outer netip.Prefix) bool {
	return outer.Overlaps(inner) && outer.Bits() <= inner.Bits()
}

// An AddressReservation is a block that no other cluster on its network may overlap.
type AddressReservation struct {
	Field   field.Path
	Network string // projects/P/global/networks/N
	Block   netip.Prefix
}

// AddressReservations returns the blocks that s takes from its network. Named secondary
// ranges are not among them, as clusters may share those.
func AddressReservations(name Name, s *slipwayv1.ClusterSpec) []AddressReservation {
	c := combination{ClusterSpec: Resolve(name, field.WithoutPools(s)), name: name}
	return c.blocks()
}

func (c *combination) blocks() []AddressReservation {
	n := c.GetNetworking()
	var reserved []AddressReservation
	reserve := func(at field.Path, cidr string) {
		if block, err := netip.ParsePrefix(cidr); err == nil && !within(block, managedServices) {
			reserved = append(reserved, AddressReservation{at, Network(c.name, c.ClusterSpec), block.Masked()})
		}
	}
	reserve(podCidrPath, n.GetPodCidr())
	reserve("spec.networking.serviceCidr", n.GetServiceCidr())
	if n.GetPrivateNodes() {
		reserve("spec.controlPlane.cidr", c.GetControlPlane().GetCidr())
	}
	return reserved
}

// MaxNodes returns, for each pool in any of the specs, the most nodes that it can
// reach: its largest size in its most zones. The two need not be from one spec,
// because a change of size can fail where a change of zones succeeds. What was
// observed, which may be nil, counts too, and fills in what a spec leaves unset.
// Surges and GKE's own pools are not counted.
func MaxNodes(name Name, observed *slipwayv1.ClusterSpec, specs ...*slipwayv1.ClusterSpec) map[string]int {
	live := map[string]*slipwayv1.NodePool{}
	for _, p := range observed.GetNodePools() {
		live[p.GetName()] = p
	}
	sizes, zones := map[string][]*slipwayv1.NodePool{}, map[string]int{}
	for _, s := range specs {
		for _, p := range s.GetNodePools() {
			pool, seen := p.GetName(), cmp.Or(live[p.GetName()], &slipwayv1.NodePool{})
			size := &slipwayv1.NodePool{NodeCount: cmp.Or(p.NodeCount, seen.NodeCount), Autoscaling: cmp.Or(p.GetAutoscaling(), seen.GetAutoscaling())}
			if a := size.GetAutoscaling(); a != nil && a.Enabled != nil && !a.GetEnabled() {
				size.Autoscaling = nil
			}
			sizes[pool] = append(sizes[pool], size)
			asked := cmp.Or(len(p.GetNodeLocations()), len(s.GetNodeLocations()), len(seen.GetNodeLocations()), ZoneCount(name, observed, nil))
			zones[pool] = max(zones[pool], asked, len(seen.GetNodeLocations()))
		}
	}
	most, moving := map[string]int{}, zonesInAMove(append(slices.Clip(specs), observed))
	for pool, all := range sizes {
		if seen := live[pool]; seen != nil {
			all = append(all, seen)
		}
		for _, size := range all {
			most[pool] = max(most[pool], mostNodes(size, max(zones[pool], moving)))
		}
	}
	return most
}

// zonesInAMove returns how many zones the cluster can be in on its way from any of the
// specs to another, or 0 if they agree. GKE moves every pool along, also one that
// has zones of its own or is about to be deleted, and adds zones before it removes any.
func zonesInAMove(specs []*slipwayv1.ClusterSpec) int {
	var all []string
	fewest := math.MaxInt
	for _, s := range specs {
		if zones := s.GetNodeLocations(); len(zones) > 0 {
			all, fewest = append(all, zones...), min(fewest, len(zones))
		}
	}
	if all = set(all); len(all) > fewest {
		return len(all)
	}
	return 0
}

// ZoneCount returns how many zones a pool runs in, by default if s does not say.
func ZoneCount(name Name, s *slipwayv1.ClusterSpec, p *slipwayv1.NodePool) int {
	if name.Zonal() {
		return cmp.Or(len(p.GetNodeLocations()), len(s.GetNodeLocations()), 1)
	}
	return cmp.Or(len(p.GetNodeLocations()), len(s.GetNodeLocations()), DefaultZones)
}

// StartingSize returns the nodes per zone that a pool is created with. The
// autoscaler does not raise a pool to its minimum, so it has to start there.
func StartingSize(p *slipwayv1.NodePool, zones int) int32 {
	if p.NodeCount != nil {
		return p.GetNodeCount()
	}
	a, n := p.GetAutoscaling(), int32(zones)
	return max(1, a.GetMinNodes(), (a.GetTotalMinNodes()+n-1)/n)
}

func mostNodes(p *slipwayv1.NodePool, zones int) int {
	a := p.GetAutoscaling()
	return max(int(StartingSize(p, zones))*zones, int(a.GetMaxNodes())*zones, int(a.GetTotalMaxNodes()))
}

// podSpace does the arithmetic that GKE leaves until it has started the nodes.
func (c *combination) podSpace() {
	n := c.GetNetworking()
	size, ok := BlockSize(n.GetPodCidr())
	if !ok || len(n.GetExtraPodRanges()) > 0 {
		return
	}
	var atStart, atMost int64
	with := field.Set{"spec.nodeLocations", "spec.networking.maxPodsPerNode"}
	for _, p := range c.GetNodePools() {
		pods := cmp.Or(p.GetMaxPodsPerNode(), n.GetMaxPodsPerNode())
		if pods < fewestPods || pods > mostPods || !slices.Contains([]string{"", n.GetPodRange()}, p.GetPodRange()) {
			continue
		}
		// A node takes the smallest block that holds twice its pods.
		perNode := int64(2) << bits.Len32(uint32(pods-1))
		zones := cmp.Or(len(p.GetNodeLocations()), len(c.GetNodeLocations()), 1)
		atStart += perNode * int64(StartingSize(p, zones)) * int64(zones)
		atMost += perNode * int64(mostNodes(p, zones))
		with = append(with, poolPath(p).Child("nodeCount"), poolPath(p).Child("autoscaling"), poolPath(p).Child("nodeLocations"))
	}
	const wayOut = "use a larger block, fewer nodes or a lower maxPodsPerNode"
	switch available := int64(1) << (32 - size); {
	case atStart > available:
		c.refuse(podCidrPath, with, "a /%d has %d addresses, and the pools' nodes need %d: %s", size, available, atStart, wayOut)
	case atMost > available:
		c.doubt(podCidrPath, with, "a /%d has %d addresses, and the pools need %d to reach their maximum: %s", size, available, atMost, wayOut)
	}
}
