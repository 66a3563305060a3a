package spec

import (
	"cmp"
	"math"
	"slices"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// DefaultZones is how many zones GKE gives a regional cluster that names none.
const DefaultZones = 3

// MaxNodes returns, for each pool in any of the specs, the most nodes that it can
// reach: its largest size in its most zones. The two need not be from one spec,
// because a change of size can fail where a change of zones succeeds. What was
// observed, which may be nil, counts too, and fills in what a spec leaves unset.
// Surges and GKE's own pools are not counted.
func MaxNodes(name Name, observed *slipwayv1.ClusterSpec, specs ...*slipwayv1.ClusterSpec) map[string]int {
	live := PoolsByName(observed)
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
			most[pool] = max(most[pool], MostNodes(size, max(zones[pool], moving)))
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

// MostNodes returns the most nodes that a pool can reach in so many zones.
func MostNodes(p *slipwayv1.NodePool, zones int) int {
	a := p.GetAutoscaling()
	return max(int(StartingSize(p, zones))*zones, int(a.GetMaxNodes())*zones, int(a.GetTotalMaxNodes()))
}
