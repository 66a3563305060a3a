package plan

import (
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

var poolSizeSettings = []poolSetting{
	{
		traits: traits{title: "autoscaling"},
		fields: []string{"autoscaling"},
		enums: oneEnum(func(g *containerpb.NodePool) containerpb.NodePoolAutoscaling_LocationPolicy {
			return g.GetAutoscaling().GetLocationPolicy()
		}),
		read:   readPoolAutoscaling,
		create: func(_ spec.Name, s *slipwayv1.NodePool, g *containerpb.NodePool) { g.Autoscaling = poolAutoscaling(s) },
		adjustWant: func(s *poolSubject) {
			// The two pairs of bounds exclude each other.
			if a := s.want.GetAutoscaling(); a.GetEnabled() {
				other := choose(a.GetTotalMaxNodes() > 0,
					[]string{"autoscaling.minNodes", "autoscaling.maxNodes"}, []string{"autoscaling.totalMinNodes", "autoscaling.totalMaxNodes"})
				s.forget(other...)
				s.remove(other...)
			}
		},
		change: func(e *poolEdit) {
			config := poolAutoscaling(e.target)
			config.Autoprovisioned = config.GetEnabled() && e.gke.GetAutoscaling().GetAutoprovisioned()
			e.add(&containerpb.SetNodePoolAutoscalingRequest{Autoscaling: config})
		},
	},
	{
		traits: traits{follows: field.Set{zonesPath}, note: "Removing a zone deletes its nodes, and counts as `RECREATE_NODES`."},
		fields: []string{"nodeLocations"},
		read:   func(_ Live, g *containerpb.NodePool, s *slipwayv1.NodePool) { s.NodeLocations = g.GetLocations() },
		create: func(_ spec.Name, s *slipwayv1.NodePool, g *containerpb.NodePool) { g.Locations = s.GetNodeLocations() },
		change: func(e *poolEdit) { e.movePool(e.pool, e.got.GetNodeLocations(), e.target.GetNodeLocations()) },
	},
	{
		traits: traits{title: "the size"},
		fields: []string{"nodeCount"},
		// GKE has no field for a pool's size: initialNodeCount may or may not follow it.
		read: func(live Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
			if sizes := groupSizes(live, g); len(sizes) > 0 && !g.GetAutoscaling().GetEnabled() {
				s.NodeCount = new(slices.Max(sizes))
			}
		},
		adjustWant: adjustSize,
		change: func(e *poolEdit) {
			d := e.add(&containerpb.SetNodePoolSizeRequest{NodeCount: e.target.GetNodeCount()})
			d.after = field.Set{e.at.Child("autoscaling"), e.at.Child("nodeLocations"), zonesPath}
			if d.Evicts = e.target.GetNodeCount() < e.got.GetNodeCount(); d.Evicts {
				e.warn(e.at.Child("nodeCount"), "GKE drains and deletes the nodes beyond %d in each zone", e.target.GetNodeCount())
			}
		},
	},
}

func readPoolAutoscaling(_ Live, g *containerpb.NodePool, s *slipwayv1.NodePool) {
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

func poolAutoscaling(s *slipwayv1.NodePool) *containerpb.NodePoolAutoscaling {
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

// groupSizes returns a pool's size in each zone, or nil if any is unknown.
func groupSizes(live Live, g *containerpb.NodePool) (sizes []int32) {
	for _, group := range g.GetInstanceGroupUrls() {
		size, known := live.GroupSizes[group]
		if !known {
			return nil
		}
		sizes = append(sizes, size)
	}
	return sizes
}

// NodesPerZone returns a pool's mean size, and whether the size in every zone is known.
func (l Live) NodesPerZone(g *containerpb.NodePool) (mean int32, known bool) {
	sizes := groupSizes(l, g)
	var total int32
	for _, size := range sizes {
		total += size
	}
	return total / int32(max(len(sizes), 1)), len(sizes) > 0
}

func adjustSize(s *poolSubject) {
	if s.want.NodeCount == nil {
		return
	}
	at, count := s.at.Child("nodeCount"), s.want.GetNodeCount()
	autoscaled := s.gke.GetAutoscaling().GetEnabled()
	if a := s.want.GetAutoscaling(); a != nil && s.Scope.Overlaps(s.at.Child("autoscaling")) {
		autoscaled = a.GetEnabled()
		s.Scope.Add(at)
	}
	sizes := groupSizes(s.Live, s.gke)
	switch applied := s.appliedPools[s.pool]; {
	case autoscaled && applied != nil && (applied.NodeCount == nil || applied.GetNodeCount() != count):
		s.inapplicable("nodeCount", "the autoscaler sets this pool's size; to fix it, set autoscaling.enabled to false")
	case autoscaled, busy(s.gke): // an upgrade adds nodes, or whole groups, for a while
		s.forget("nodeCount")
	case len(sizes) == 0:
		s.inapplicable("nodeCount", "Compute Engine did not report the pool's size")
	default:
		// One zone that is off makes a difference.
		s.got.NodeCount = &sizes[max(0, slices.IndexFunc(sizes, func(size int32) bool { return size != count }))]
	}
}

// movePool adds the step that changes a pool's zones, unless the plan has it.
// The request holds nothing else, which would reach only the new nodes.
func (p *planner) movePool(name string, from, to []string) {
	at := field.Pool(name).Child("nodeLocations")
	if p.movedPools[name] {
		return
	}
	p.movedPools[name] = true
	list := func(zones []string) string { return "[" + strings.Join(zones, ", ") + "]" }
	p.draft(Step{
		Key: string(at), Description: "Move pool " + name + " to the zones " + strings.Join(to, ", "),
		Changes: []*slipwayv1.FieldChange{fieldChange(at, list(from), list(to))},
		Impact:  choose(len(minus(from, to)) > 0, recreateNodes, inPlace), Pool: name,
		Request: p.address(name, &containerpb.UpdateNodePoolRequest{Locations: to}),
	}, at).after = field.Set{zonesPath}
}
