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

// ours reports whether a pool is declared, or was and has yet to be deleted.
func (p *planner) ours(pool string) bool {
	return named(p.declared.GetNodePools(), pool) != nil || named(p.Owned.GetNodePools(), pool) != nil
}

// failedAtCreation reports whether a pool in scope is what a failed creation of
// ours left. It holds no workloads, so making it again needs no consent.
func (p *planner) failedAtCreation(pool string) bool {
	return named(p.Live.Cluster.GetNodePools(), pool).GetStatus() == containerpb.NodePool_ERROR &&
		p.Scope.Overlaps(field.Pool(pool)) && (p.NeverRan || slices.Contains(p.NewPools, pool))
}

// comparePools finds the pools to add and to remove.
func (p *planner) comparePools(sides sides) {
	c := p.cluster
	for _, pool := range c.want.GetNodePools() {
		name := pool.GetName()
		if at := field.Pool(name); p.Scope.Overlaps(at) && (named(c.got.GetNodePools(), name) == nil || p.failedAtCreation(name)) {
			p.differences = append(p.differences, addition(at, sides.want))
		}
	}
	for _, pool := range c.got.GetNodePools() {
		name := pool.GetName()
		if at := field.Pool(name); p.Scope.Overlaps(at) && p.ours(name) && named(c.want.GetNodePools(), name) == nil {
			p.differences = append(p.differences, difference{field: at, from: name})
		}
	}
}

// wholePool returns the difference that adds or removes a pool, if there is one.
func (p *planner) wholePool(name string) []difference {
	return where(p.differences, func(d difference) bool { return d.field == field.Pool(name) })
}

// staying returns the live pools that this plan neither deletes nor makes again.
func (p *planner) staying() []*containerpb.NodePool {
	return where(visiblePools(p.Live.Cluster), func(g *containerpb.NodePool) bool { return len(p.wholePool(g.GetName())) == 0 })
}

func (p *planner) addPools() {
	existing := where(visiblePools(p.Live.Cluster), func(g *containerpb.NodePool) bool { return !p.failedAtCreation(g.GetName()) })
	var ordinary field.Set
	for _, pool := range ordinaryFirst(p.declared.GetNodePools()) {
		name, at := pool.GetName(), field.Pool(pool.GetName())
		added := p.wholePool(name)
		if len(added) == 0 {
			continue
		}
		var wreck *draft
		if p.failedAtCreation(name) {
			wreck = p.draft(Step{
				Key: string(at) + ":clear", Description: "Delete what is left of pool " + name + ", which never ran", Changes: changesOf(added)[:1],
				Impact: inPlace, Pool: name, Request: p.address(name, &containerpb.DeleteNodePoolRequest{}),
			})
		}
		p.poolFloor(at.Child("minVersion"), pool.GetMinVersion())
		p.checkImage(at.Child("imageType"), pool.GetImageType())
		g := newPool(p.Name, p.cluster.target, pool, existing)
		d := p.draft(Step{
			Key: string(at) + ":create", Description: "Create pool " + name, Changes: changesOf(added), Impact: inPlace, Pool: name,
			Request: Request{GKE: &containerpb.CreateNodePoolRequest{Parent: p.Name.String(), NodePool: g}},
		}, at)
		// A new pool takes these from the cluster.
		d.behind, d.after = wreck, field.Set{minVersionPath, zonesPath, privateNodesPath, extraPodRangesPath}
		if p.cluster.target.GetSecurity().GetWorkloadIdentity() {
			d.after = append(d.after, workloadIdentityPath)
		}
		if special(pool) {
			d.after = append(d.after, ordinary...)
		} else {
			ordinary = append(ordinary, at)
		}
		existing = append(existing, g)
	}
}

// newPool returns a pool for a request, to join the existing ones in cluster s.
func newPool(name spec.Name, s *slipwayv1.ClusterSpec, pool *slipwayv1.NodePool, existing []*containerpb.NodePool) *containerpb.NodePool {
	pool = proto.CloneOf(pool)
	if len(pool.GetOauthScopes()) == 0 {
		pool.OauthScopes = spec.DefaultScopes()
	}
	pool.WorkloadMetadata = cmp.Or(pool.GetWorkloadMetadata(), metadataFor(s.GetSecurity().GetWorkloadIdentity()))
	// Beside a pool without GPUs, GKE adds this taint itself, and refuses a second.
	if len(pool.GetAccelerators()) > 0 && slices.ContainsFunc(existing, func(g *containerpb.NodePool) bool { return len(g.GetConfig().GetAccelerators()) == 0 }) {
		pool.Taints = where(pool.GetTaints(), func(t *slipwayv1.Taint) bool { return t.GetKey() != gpuTaint })
	}
	g := &containerpb.NodePool{
		Name: pool.GetName(), Config: &containerpb.NodeConfig{}, NodeDrainConfig: respectBudgets(nil),
		InitialNodeCount: spec.StartingSize(pool, spec.ZoneCount(name, s, pool)),
	}
	build(poolSettings, name, pool, g)
	return g
}

// special reports whether GKE keeps ordinary pods off a pool, by a taint of its own.
func special(pool *slipwayv1.NodePool) bool {
	return len(pool.GetAccelerators()) > 0 || pool.GetGvisor()
}

// ordinaryFirst orders pools for creation. GKE taints a GPU pool only if another
// kind exists by then, and the order of a spec's list must not matter.
func ordinaryFirst(pools []*slipwayv1.NodePool) []*slipwayv1.NodePool {
	rank := func(pool *slipwayv1.NodePool) int {
		return choose(len(pool.GetAccelerators()) > 0, 2, choose(special(pool), 1, 0))
	}
	return slices.SortedFunc(slices.Values(pools), func(a, b *slipwayv1.NodePool) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.GetName(), b.GetName()))
	})
}

// respectBudgets makes GKE honour PodDisruptionBudgets when it deletes a pool,
// which by default it does not.
func respectBudgets(current *containerpb.NodePool_NodeDrainConfig) *containerpb.NodePool_NodeDrainConfig {
	config := copyOf(current)
	config.RespectPdbDuringNodePoolDeletion = new(true)
	return config
}

// removePools deletes pools once those that take over their work are running.
func (p *planner) removePools() {
	var successors field.Set
	var waitsFor string
	for _, pool := range p.declared.GetNodePools() {
		at, g := field.Pool(pool.GetName()), named(p.Live.Cluster.GetNodePools(), pool.GetName())
		if g != nil && !p.failedAtCreation(pool.GetName()) {
			successors = append(successors, at.Child("nodeCount"), at.Child("autoscaling"), at.Child("nodeLocations"))
		} else {
			successors = append(successors, at)
		}
		isNew := named(p.Applied.GetNodePools(), pool.GetName()) == nil || p.Scope.Covers(at)
		if isNew && (g == nil && !p.Scope.Overlaps(at) || busy(g) || broken(g) && !p.failedAtCreation(pool.GetName())) {
			waitsFor = "pool " + pool.GetName() + " to run at its size"
		}
	}
	for _, g := range visiblePools(p.Live.Cluster) {
		name, at := g.GetName(), field.Pool(g.GetName())
		removed := p.wholePool(name)
		if !slices.ContainsFunc(removed, difference.removesPool) {
			continue
		}
		step := Step{
			Key: string(at) + ":delete", Description: "Drain and delete pool " + name, Changes: changesOf(removed),
			Impact: deleteNodePool, Pool: name, Request: p.address(name, &containerpb.DeleteNodePoolRequest{}), WaitsFor: waitsFor,
		}
		var drain *draft
		switch {
		case g.GetStatus() == containerpb.NodePool_STOPPING:
			step.WaitsFor = "GKE to finish deleting pool " + name
		case p.failedAtCreation(name):
			step.Description, step.Impact = "Delete what is left of pool "+name+", which never ran", inPlace
		case !g.GetNodeDrainConfig().GetRespectPdbDuringNodePoolDeletion() && g.GetStatus() != containerpb.NodePool_ERROR:
			drain = p.draft(Step{
				Key: string(at) + ":drain", Description: "Have GKE respect disruption budgets when it drains pool " + name, Impact: inPlace, Pool: name,
				Request: p.address(name, &containerpb.UpdateNodePoolRequest{NodeDrainConfig: respectBudgets(g.GetNodeDrainConfig())}),
			})
		}
		d := p.draft(step, at)
		d.behind, d.after = drain, successors
		if step.Impact == deleteNodePool {
			p.checkAPoolRemains(at)
		}
	}
}

// checkAPoolRemains refuses to delete a pool when those that the spec keeps are
// all absent, as after someone else has deleted them.
func (p *planner) checkAPoolRemains(deleted field.Path) {
	kept := p.declared.GetNodePools()
	willRun := func(pool *slipwayv1.NodePool) bool {
		g := named(p.Live.Cluster.GetNodePools(), pool.GetName())
		return len(p.wholePool(pool.GetName())) > 0 || g != nil && (busy(g) || hasGroups(p.Live, g))
	}
	switch {
	case len(kept) > 0 && !slices.ContainsFunc(kept, willRun):
		p.refuse(fault.WrongState, deleted, "no pool of the spec would be left to run pods: GKE does not have pool %s, or its instance groups; reconcile first, or add a pool in the same request", kept[0].GetName())
	case len(p.cluster.target.GetNodePools()) == 0:
		p.warn(deleted, "the cluster will have no pools, and so nowhere to run pods")
	}
}
