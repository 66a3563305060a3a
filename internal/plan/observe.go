package plan

import (
	"cmp"
	"slices"
	"strings"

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
	return mapped(visiblePools(live.Cluster), func(g *containerpb.NodePool) *slipwayv1.NodePoolStatus {
		status := &slipwayv1.NodePoolStatus{
			Name: g.GetName(), Managed: named(owned.GetNodePools(), g.GetName()) != nil,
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
	p := newPlanner(in)
	p.compare()
	p.addSteps()
	stuck := p.unrepairable()
	return mapped(p.differences, func(d difference) Difference {
		out := Difference{Drift: &slipwayv1.Drift{Field: string(d.field), Desired: d.to, Actual: d.from}, Impact: inPlace}
		for _, step := range p.drafts {
			if slices.ContainsFunc(step.Changes, func(c *slipwayv1.FieldChange) bool { return c.GetField() == string(d.field) }) {
				out.Impact, out.Repairable = max(out.Impact, step.Impact), !stuck.Overlaps(d.field)
			}
		}
		if _, inPool := d.field.PoolName(); d.immutable {
			out.Impact = choose(inPool, deleteNodePool, replaceCluster)
		}
		return out
	})
}

// unrepairable returns the fields whose steps, if they have any, would be refused.
func (p *planner) unrepairable() field.Set {
	changed := fieldsOf(p.differences)
	if len(changed) == 0 || changed.Covers("spec.mode") {
		return changed
	}
	stuck := mapped(p.plan.Refusals, func(v fault.Violation) field.Path { return v.Field })
	for _, c := range spec.Conflicts(p.Name, p.cluster.target, p.Now) {
		if !c.Doubtful && !p.leftToGKE(c.Field) && involves(c, changed) {
			stuck = append(append(stuck, c.Field), c.With...)
		}
	}
	if changed.Covers(dataplanePath) {
		stuck = append(append(stuck, networkPolicyPath), spec.NeedDataplaneV2()...)
	}
	return stuck
}

// Reads returns what a plan for want needs beside the cluster, which may be nil.
func Reads(name spec.Name, want *slipwayv1.ClusterSpec, cluster *containerpb.Cluster) Extras {
	want = spec.Resolve(name, want)
	extras := Extras{Topic: topicFor(name, want, cluster)}
	if routes := want.GetControlPlane().GetPeeringRoutes(); routes != nil && peeringName(cluster) != "" {
		extras.Network, extras.Peering = peeredNetwork(name, routes, cluster), peeringName(cluster)
	}
	return extras
}

func (p *planner) noteSettling() {
	switch status := p.Live.Cluster.GetStatus(); status {
	case containerpb.Cluster_PROVISIONING, containerpb.Cluster_RECONCILING, containerpb.Cluster_STOPPING:
		p.settle("the cluster is %s", status)
	}
	for _, g := range visiblePools(p.Live.Cluster) {
		if p.Scope.Overlaps(field.Pool(g.GetName())) && p.ours(g.GetName()) && busy(g) {
			p.settle("pool %s is %s", g.GetName(), g.GetStatus())
		}
	}
}

func (p *planner) noteHealth() {
	c := p.Live.Cluster
	if status := c.GetStatus(); status == containerpb.Cluster_ERROR || status == containerpb.Cluster_DEGRADED {
		words := complaint(c.GetConditions(), c.GetStatusMessage()) //nolint:staticcheck // GKE still fills it in
		p.plan.Unhealthy.Addf(fault.GKEFailed, "", "GKE reports the cluster as %s: %s", status, cmp.Or(words, "it gives no reason"))
	}
	for _, pool := range p.pools {
		mended := slices.ContainsFunc(p.drafts, func(d *draft) bool { return d.Pool == pool.pool })
		if broken(pool.gke) && p.Scope.Overlaps(pool.at) && !mended {
			p.plan.Unhealthy.Addf(fault.GKEFailed, pool.at, "GKE reports the pool as %s: %s", pool.gke.GetStatus(), cmp.Or(poolComplaint(pool.gke), "it gives no reason"))
		}
	}
}

func busy(g *containerpb.NodePool) bool {
	status := g.GetStatus()
	return status == containerpb.NodePool_PROVISIONING || status == containerpb.NodePool_RECONCILING || status == containerpb.NodePool_STOPPING
}

func broken(g *containerpb.NodePool) bool {
	return g.GetStatus() == containerpb.NodePool_ERROR || g.GetStatus() == containerpb.NodePool_RUNNING_WITH_ERROR
}

func poolComplaint(g *containerpb.NodePool) string {
	return complaint(g.GetConditions(), g.GetStatusMessage()) //nolint:staticcheck // GKE still fills it in
}

// complaint returns GKE's own words for what is wrong.
func complaint(conditions []*containerpb.StatusCondition, statusMessage string) string {
	return cmp.Or(strings.Join(slices.Compact(mapped(conditions, (*containerpb.StatusCondition).GetMessage)), "; "), statusMessage)
}
