package settings

import (
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

var (
	nodeCount       = spec.PoolField("nodeCount")
	poolAutoscaling = spec.PoolField("autoscaling")
	autoscaled      = poolAutoscaling.Child("enabled")

	boundsPerZone = fields{poolAutoscaling.Child("minNodes"), poolAutoscaling.Child("maxNodes")}
	boundsInTotal = fields{poolAutoscaling.Child("totalMinNodes"), poolAutoscaling.Child("totalMaxNodes")}

	nodesPerZone = spec.Range{Max: 1000}
	nodesInTotal = spec.Range{Max: 65000}
)

var poolAutoscalingSetting = &poolSetting{
	Title: "autoscaling", Fields: fields{poolAutoscaling}, Capacity: true,
	Rules: rules{
		{
			Field: poolAutoscaling, OneOf: []fields{boundsPerZone, boundsInTotal}, Check: checkUpperBound,
			// Bounds that are all 0 are refused, but a record from before that goes on meaning nothing by them.
			Resolve: func(p spec.Part) {
				if !autoscaled.IsSet(p.Pool) {
					p.Pool.Autoscaling = nil
				}
			},
			Conflicts: func(c spec.Checker) {
				a := c.Pool.GetAutoscaling()
				if least, most := max(a.GetMinNodes(), a.GetTotalMinNodes()), max(a.GetMaxNodes(), a.GetTotalMaxNodes()); least > most && most > 0 {
					c.Refusef("the minimum, %d, is above the maximum, %d: lower the one or raise the other", least, most)
				}
			},
		},
		{Field: boundsPerZone[0], Range: nodesPerZone},
		{Field: boundsPerZone[1], Range: nodesPerZone},
		{Field: boundsInTotal[0], Range: nodesInTotal},
		{Field: boundsInTotal[1], Range: nodesInTotal},
		{Field: poolAutoscaling.Child("locationPolicy")},
	},
	Enums: oneEnum(func(g *containerpb.NodePool) containerpb.NodePoolAutoscaling_LocationPolicy {
		return g.GetAutoscaling().GetLocationPolicy()
	}),
	Read:   readPoolAutoscaling,
	Create: func(c *poolCreation) { c.GKE.Autoscaling = autoscalingConfig(c.Spec) },
	Carry: func(s *poolInheritance) {
		// A successor may move one bound and keep the other.
		keepsBounds := s.Successor && autoscaled.InUse(s.Carried) && !autoscaled.Off(s.Declared)
		if poolAutoscaling.IsSet(s.Declared) && !keepsBounds {
			s.Carried.Autoscaling = nil
		}
	},
	AdjustWant: func(s *poolSubject) {
		if autoscaled.InUse(s.Want) {
			other := choose(s.Want.GetAutoscaling().GetTotalMaxNodes() > 0, boundsPerZone, boundsInTotal)
			s.Forget(other...)
			s.Remove(other...)
		}
	},
	Change: func(e *poolEdit) {
		config := autoscalingConfig(e.Target)
		config.Autoprovisioned = config.GetEnabled() && e.GKE.GetAutoscaling().GetAutoprovisioned()
		d := e.Add(&containerpb.SetNodePoolAutoscalingRequest{Autoscaling: config})
		if d.Evicts = exceedsMaximum(e.Live.Sizes(e.GKE), config); d.Evicts {
			e.Warnf(e.Path(poolAutoscaling), "the pool has more nodes than the new maximum, so the autoscaler may drain and delete some")
		}
	},
}

func exceedsMaximum(sizes []int32, config *containerpb.NodePoolAutoscaling) bool {
	var total, largest int32
	for _, size := range sizes {
		total, largest = total+size, max(largest, size)
	}
	if config.GetTotalMaxNodeCount() > 0 {
		return total > config.GetTotalMaxNodeCount()
	}
	return config.GetEnabled() && largest > config.GetMaxNodeCount()
}

func checkUpperBound(c spec.Checker) {
	const noBound = "it has no upper bound: set maxNodes or totalMaxNodes to 1 or more"
	switch a := c.Pool.GetAutoscaling(); {
	case autoscaled.Off(c.Pool) || a.GetMaxNodes() != 0 || a.GetTotalMaxNodes() != 0:
	case autoscaled.InUse(c.Pool):
		c.Refusef(noBound)
	default:
		c.RefuseNewf("%s, or for a fixed size set `enabled` to false", noBound)
	}
}

func readPoolAutoscaling(_ plan.Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
	from := g.GetAutoscaling()
	a := &slipwayv1.PoolAutoscaling{Enabled: new(from.GetEnabled())}
	if s.Autoscaling = a; !a.GetEnabled() {
		return
	}
	a.LocationPolicy = namesake[slipwayv1.PoolAutoscaling_LocationPolicy](from.GetLocationPolicy())
	if from.GetTotalMaxNodeCount() > 0 {
		a.TotalMinNodes, a.TotalMaxNodes = new(from.GetTotalMinNodeCount()), new(from.GetTotalMaxNodeCount())
	} else {
		a.MinNodes, a.MaxNodes = new(from.GetMinNodeCount()), new(from.GetMaxNodeCount())
	}
}

func autoscalingConfig(s *slipwayv1.NodePool) *containerpb.NodePoolAutoscaling {
	a := s.GetAutoscaling()
	if !a.GetEnabled() {
		return &containerpb.NodePoolAutoscaling{}
	}
	return &containerpb.NodePoolAutoscaling{
		Enabled: true, MinNodeCount: a.GetMinNodes(), MaxNodeCount: a.GetMaxNodes(),
		TotalMinNodeCount: a.GetTotalMinNodes(), TotalMaxNodeCount: a.GetTotalMaxNodes(),
		LocationPolicy: namesake[containerpb.NodePoolAutoscaling_LocationPolicy](a.GetLocationPolicy()),
	}
}

var nodeCountSetting = &poolSetting{
	Title: "the size", Fields: fields{nodeCount}, Capacity: true, After: fields{poolAutoscaling, poolZones, zones},
	Rules: rules{{
		Field: nodeCount, Range: nodesPerZone, Note: "A smaller size evicts pods.",
		Exception: "while a pool is autoscaled it is only the starting size; to fix the size, set autoscaling.enabled to false",
	}},
	// GKE has no field for a pool's size: initialNodeCount may or may not follow it.
	Read: func(live plan.Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
		if sizes := live.Sizes(g); len(sizes) > 0 && !g.GetAutoscaling().GetEnabled() {
			s.NodeCount = new(slices.Max(sizes))
		}
	},
	Derive: func(d *poolDerivation) {
		if len(slices.Compact(d.Live.Sizes(d.GKE))) > 1 {
			d.Drop(nodeCount)
		}
	},
	AlwaysCreated: true,
	Create: func(c *poolCreation) {
		c.GKE.InitialNodeCount = spec.StartingSize(c.Spec, spec.ZoneCount(c.Name, c.ClusterSpec, c.Spec))
	},
	Carry: func(s *poolInheritance) {
		if autoscaled.InUse(s.Declared) {
			s.Carried.NodeCount = nil
		}
	},
	AdjustWant: adjustSize,
	Change: func(e *poolEdit) {
		count := e.Target.GetNodeCount()
		d := e.Add(&containerpb.SetNodePoolSizeRequest{NodeCount: count})
		if d.Evicts = slices.Max(e.Live.Sizes(e.GKE)) > count; d.Evicts {
			e.Warnf(e.Path(nodeCount), "GKE drains and deletes the nodes beyond %d in each zone", count)
		}
	},
}

// UnjudgedSizes returns the fixed sizes in a spec whose drift a read cannot show, as GKE is working on their pools.
func UnjudgedSizes(s *slipwayv1.ClusterSpec, live plan.Live) (sizes field.Set) {
	pools := spec.PoolsByName(s)
	for _, g := range live.Pools() {
		if pool := pools[g.GetName()]; pool != nil && pool.NodeCount != nil && plan.Busy(g) && !g.GetAutoscaling().GetEnabled() {
			sizes = append(sizes, nodeCount.In(g.GetName()))
		}
	}
	return sizes
}

func adjustSize(s *poolSubject) {
	if !nodeCount.IsSet(s.Want) {
		return
	}
	count, sizes, isAutoscaled := s.Want.GetNodeCount(), s.Live.Sizes(s.GKE), s.GKE.GetAutoscaling().GetEnabled()
	if autoscaled.IsSet(s.Want) && s.InScope(poolAutoscaling) {
		isAutoscaled = autoscaled.InUse(s.Want)
		s.Widen(nodeCount)
	}
	switch applied := s.AppliedPool(s.Pool); {
	case isAutoscaled && applied != nil && nodeCount.Text(applied) != nodeCount.Text(s.Want):
		s.Inapplicable(nodeCount)
	case isAutoscaled, plan.Busy(s.GKE): // an upgrade adds nodes, or whole groups, for a while
		s.Forget(nodeCount)
	case len(sizes) == 0:
		s.Unverifiable(nodeCount, "Compute Engine does not show the pool's instance groups, and so not its size; try again, or give the pool a new name to have it made anew")
	default:
		// One zone that is off makes a difference.
		s.Got.NodeCount = &sizes[max(0, slices.IndexFunc(sizes, func(size int32) bool { return size != count }))]
	}
}
