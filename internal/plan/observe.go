package plan

import (
	"cmp"
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// Observe returns the live cluster in the shape of a spec, or nil if there is
// none. It leaves out what changes by itself: the sizes of autoscaled pools,
// and Autopilot's pools.
func Observe(name spec.Name, live Live) *slipwayv1.ClusterSpec {
	if live.Cluster == nil {
		return nil
	}
	s := &slipwayv1.ClusterSpec{}
	read(clusterSettings, live, live.Cluster, s)
	for _, g := range visiblePools(live.Cluster) {
		pool := &slipwayv1.NodePool{Name: g.GetName()}
		read(poolSettings, live, g, pool)
		s.NodePools = append(s.NodePools, pool)
	}
	return spec.Normalize(name, s)
}

func read[S, G proto.Message](settings []setting[S, G], live Live, g G, s S) {
	for _, set := range settings {
		if set.legible(g) {
			set.read(live, g, s)
		}
	}
}

// visiblePools returns the pools of a Standard cluster, by name.
func visiblePools(c *containerpb.Cluster) []*containerpb.NodePool {
	if c.GetAutopilot().GetEnabled() {
		return nil
	}
	return slices.SortedFunc(slices.Values(c.GetNodePools()), func(a, b *containerpb.NodePool) int { return cmp.Compare(a.GetName(), b.GetName()) })
}

// Pools returns the status of every pool. Those in owned are Slipway's.
func Pools(live Live, owned *slipwayv1.ClusterSpec) []*slipwayv1.NodePoolStatus {
	ours := byName(owned.GetNodePools())
	return mapped(visiblePools(live.Cluster), func(g *containerpb.NodePool) *slipwayv1.NodePoolStatus {
		status := &slipwayv1.NodePoolStatus{
			Name: g.GetName(), Managed: ours[g.GetName()] != nil,
			State: g.GetStatus().String(), Message: poolComplaint(g), Version: g.GetVersion(),
			MachineType: g.GetConfig().GetMachineType(), Zones: union(g.GetLocations(), nil),
		}
		for _, group := range g.GetInstanceGroupUrls() {
			status.TotalNodes += live.GroupSizes[group]
		}
		return status
	})
}

// Drift returns where the live cluster differs from in.Want, which is what was
// applied. An empty in.Scope means all of it.
func Drift(in Input) []Difference {
	if in.Live.Cluster == nil {
		return nil
	}
	in.UID, in.Owned, in.NeverRan, in.AllowPreview, in.Applied = "", nil, false, false, in.Want
	if len(in.Scope) == 0 {
		in.Scope = field.Set{field.Spec}
	}
	p := newPlanner(in, resolveWant(in))
	p.compare(Observe(in.Name, in.Live))
	if len(p.differences) == 0 {
		return nil
	}
	p.addSteps()
	impacts := make(map[field.Path]slipwayv1.Plan_Impact, len(p.differences))
	for _, step := range p.drafts {
		for _, c := range step.Changes {
			at := field.Path(c.GetField())
			impacts[at] = max(impacts[at], step.Impact)
		}
	}
	obstacleTo := firstOverlapping(p.obstacles())
	return mapped(p.differences, func(d difference) Difference {
		impact, hasStep := impacts[d.field]
		out := Difference{Drift: &slipwayv1.Drift{Field: string(d.field), Desired: d.to, Actual: d.from}, Impact: max(impact, inPlace)}
		if v, ok := obstacleTo(d.field); ok {
			out.Obstacle = v.Message
		} else if !hasStep {
			out.Obstacle = "GKE has no call that changes it back"
		}
		if _, inPool := d.field.PoolName(); d.immutable {
			out.Impact = choose(inPool, deleteNodePool, replaceCluster)
		}
		return out
	})
}

// firstOverlapping returns a search for the first violation whose field overlaps a path.
func firstOverlapping(list fault.List) func(field.Path) (fault.Violation, bool) {
	// The position of the first violation that is at each path, and at or inside it.
	at, within := map[field.Path]int{}, map[field.Path]int{}
	for i, v := range slices.Backward(list) {
		at[v.Field] = i
		for outer := range v.Field.Lineage() {
			within[outer] = i
		}
	}
	return func(path field.Path) (fault.Violation, bool) {
		first, found := within[path]
		for outer := range path.Lineage() {
			if i, ok := at[outer]; ok && (!found || i < first) {
				first, found = i, true
			}
		}
		if !found {
			return fault.Violation{}, false
		}
		return list[first], true
	}
}

// obstacles returns the fields whose steps, if they have any, would be refused, and why.
func (p *planner) obstacles() fault.List {
	changed, found := fieldsOf(p.differences), slices.Clone(p.plan.Refusals)
	block := func(why string, fields ...field.Path) {
		for _, at := range fields {
			found.Addf(fault.WrongState, at, "%s", why)
		}
	}
	if changed.Covers("spec.mode") {
		block("the cluster's mode has changed", field.Spec)
		return found
	}
	for _, c := range conflictsInvolving(changed, spec.Conflicts(p.Name, p.cluster.target, p.Now)) {
		if !c.Doubtful && !p.leftToGKE(c.Field) {
			block(string(c.Field)+": "+c.Message, append(field.Set{c.Field}, c.With...)...)
		}
	}
	if changed.Covers(dataplanePath) {
		block("the cluster's dataplane has changed", append(spec.NeedDataplaneV2(), networkPolicyPath)...)
	}
	return found
}

// Reads returns what a plan for want needs beside the cluster, which may be nil.
func Reads(name spec.Name, want *slipwayv1.ClusterSpec, cluster *containerpb.Cluster) Extras {
	want = spec.Resolve(name, field.WithoutPools(want))
	extras := Extras{Topic: topicFor(name, want, cluster)}
	if routes := want.GetControlPlane().GetPeeringRoutes(); routes != nil && peeringName(cluster) != "" {
		extras.Network, extras.Peering = peeredNetwork(name, routes, cluster), peeringName(cluster)
	}
	return extras
}
