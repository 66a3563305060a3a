package plan

import (
	"cmp"
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/spec"
)

// Live is what was read from Google Cloud.
type Live struct {
	Cluster *containerpb.Cluster // nil if there is none
	// GroupSizes holds each instance group's targetSize, by its URL in
	// NodePool.InstanceGroupUrls. Autopilot has none.
	GroupSizes  map[string]int32
	Peering     *Peering // read only if the spec needs it; nil if there is none
	TopicExists bool     // read only if the spec needs it

	projected bool
	// observed is what Observe gave for observedOf; see Catalog.WithObservation.
	observed   *slipwayv1.ClusterSpec
	observedOf *containerpb.Cluster
}

// Peering is the state of the peering between a network and a control plane.
type Peering struct{ ImportRoutes, ExportRoutes bool }

// Projected reports that the cluster was foreseen and not read, so that much of it is unknown.
func (l Live) Projected() bool { return l.projected }

// Autopilot reports whether the cluster is one.
func (l Live) Autopilot() bool { return l.Cluster.GetAutopilot().GetEnabled() }

// Pools returns the pools of a Standard cluster, by name. Autopilot's are GKE's business.
func (l Live) Pools() []*containerpb.NodePool {
	if l.Autopilot() {
		return nil
	}
	return slices.SortedFunc(slices.Values(l.Cluster.GetNodePools()), func(a, b *containerpb.NodePool) int { return cmp.Compare(a.GetName(), b.GetName()) })
}

// Sizes returns a pool's size in each zone, or nil if any is unknown.
func (l Live) Sizes(g *containerpb.NodePool) (sizes []int32) {
	for _, group := range g.GetInstanceGroupUrls() {
		size, known := l.GroupSizes[group]
		if !known {
			return nil
		}
		sizes = append(sizes, size)
	}
	return sizes
}

func (l Live) hasGroups(g *containerpb.NodePool) bool { return len(l.Sizes(g)) > 0 }

// NodesPerZone returns a pool's mean size, and whether the size in every zone is known.
func (l Live) NodesPerZone(g *containerpb.NodePool) (mean int32, known bool) {
	sizes := l.Sizes(g)
	var total int32
	for _, size := range sizes {
		total += size
	}
	return total / int32(max(len(sizes), 1)), len(sizes) > 0
}

// Pools returns the status of every pool. Those in owned are Slipway's.
func Pools(live Live, owned *slipwayv1.ClusterSpec) []*slipwayv1.NodePoolStatus {
	ours := spec.PoolsByName(owned)
	return mapped(live.Pools(), func(g *containerpb.NodePool) *slipwayv1.NodePoolStatus {
		status := &slipwayv1.NodePoolStatus{
			Name: g.GetName(), Managed: ours[g.GetName()] != nil,
			State: g.GetStatus().String(), Message: poolComplaint(g), Version: g.GetVersion(),
			MachineType: g.GetConfig().GetMachineType(), Zones: slices.Sorted(slices.Values(g.GetLocations())),
		}
		for _, group := range g.GetInstanceGroupUrls() {
			status.TotalNodes += live.GroupSizes[group]
		}
		return status
	})
}

func livePoolsByName(c *containerpb.Cluster) map[string]*containerpb.NodePool {
	pools := make(map[string]*containerpb.NodePool, len(c.GetNodePools()))
	for _, g := range c.GetNodePools() {
		pools[g.GetName()] = g
	}
	return pools
}
