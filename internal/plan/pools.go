package plan

import (
	"cmp"
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// ours reports whether a pool is declared, or was and has yet to be deleted.
func (p *planner) ours(pool string) bool {
	return p.declaredPools[pool] != nil || p.ownedPools[pool] != nil
}

// failedAtCreation reports whether a pool in scope is what a failed creation of
// ours left. It holds no workloads, so making it again needs no consent.
func (p *planner) failedAtCreation(pool string) bool {
	return p.livePools[pool].GetStatus() == containerpb.NodePool_ERROR &&
		p.Scope.Overlaps(field.Pool(pool)) && (p.NeverRan || slices.Contains(p.FailedPools, pool))
}

// comparePools finds the pools to add and to remove.
func (p *planner) comparePools() {
	got := byName(p.cluster.got.GetNodePools())
	var added field.Set
	for _, pool := range p.declared.GetNodePools() {
		name := pool.GetName()
		if (got[name] == nil || p.failedAtCreation(name)) && p.Scope.Overlaps(field.Pool(name)) {
			added = append(added, field.Pool(name))
		}
	}
	found := additions(p.cluster.want, added)
	for _, pool := range p.cluster.got.GetNodePools() {
		name := pool.GetName()
		if p.declaredPools[name] == nil && p.ours(name) && p.Scope.Overlaps(field.Pool(name)) {
			found = append(found, difference{field: field.Pool(name), from: name})
		}
	}
	for _, d := range found {
		name, _ := d.field.PoolName()
		p.wholePools[name] = []difference{d}
	}
	p.differences = append(p.differences, found...)
}

// staying returns the live pools that this plan neither deletes nor makes again.
func (p *planner) staying() []*containerpb.NodePool {
	return where(visiblePools(p.Live.Cluster), func(g *containerpb.NodePool) bool { return len(p.wholePools[g.GetName()]) == 0 })
}

func (p *planner) addPools() {
	if len(p.wholePools) == 0 {
		return
	}
	besideCPUs := slices.ContainsFunc(visiblePools(p.Live.Cluster), func(g *containerpb.NodePool) bool {
		return len(g.GetConfig().GetAccelerators()) == 0 && !p.failedAtCreation(g.GetName())
	})
	var ordinary field.Set
	for _, pool := range ordinaryFirst(p.declared.GetNodePools()) {
		name, at := pool.GetName(), field.Pool(pool.GetName())
		added := p.wholePools[name]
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
		g := newPool(p.Name, p.cluster.target, pool, besideCPUs)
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
		besideCPUs = besideCPUs || len(pool.GetAccelerators()) == 0
	}
}

// newPool returns a pool for a request, to join cluster s. It shares its lists
// and maps with the spec. besideCPUs says that a pool without GPUs is there by then.
func newPool(name spec.Name, s *slipwayv1.ClusterSpec, pool *slipwayv1.NodePool, besideCPUs bool) *containerpb.NodePool {
	g := &containerpb.NodePool{
		Name: pool.GetName(), Config: &containerpb.NodeConfig{}, NodeDrainConfig: respectBudgets(nil),
		InitialNodeCount: spec.StartingSize(pool, spec.ZoneCount(name, s, pool)),
	}
	build(poolSettings, name, pool, g)
	if len(pool.GetOauthScopes()) == 0 {
		g.Config.OauthScopes = spec.DefaultScopes()
	}
	if pool.GetWorkloadMetadata() == 0 {
		g.Config.WorkloadMetadataConfig = workloadMetadata(metadataFor(s.GetSecurity().GetWorkloadIdentity()))
	}
	// Beside a pool without GPUs, GKE adds this taint itself, and refuses a second.
	if len(pool.GetAccelerators()) > 0 && besideCPUs {
		g.Config.Taints = where(g.Config.GetTaints(), func(t *containerpb.NodeTaint) bool { return t.GetKey() != gpuTaint })
	}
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
	if len(p.wholePools) == 0 {
		return
	}
	var successors field.Set
	var waitsFor string
	for _, pool := range p.declared.GetNodePools() {
		at, g := field.Pool(pool.GetName()), p.livePools[pool.GetName()]
		if g != nil && !p.failedAtCreation(pool.GetName()) {
			successors = append(successors, at.Child("nodeCount"), at.Child("autoscaling"), at.Child("nodeLocations"))
		} else {
			successors = append(successors, at)
		}
		isNew := p.appliedPools[pool.GetName()] == nil || p.Scope.Covers(at)
		if isNew && (g == nil && !p.Scope.Overlaps(at) || busy(g) || broken(g) && !p.failedAtCreation(pool.GetName())) {
			waitsFor = "pool " + pool.GetName() + " to run at its size"
		}
	}
	oneWillRun := slices.ContainsFunc(p.declared.GetNodePools(), p.willRun)
	for _, g := range visiblePools(p.Live.Cluster) {
		name, at := g.GetName(), field.Pool(g.GetName())
		removed := p.wholePools[name]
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
			p.checkAPoolRemains(at, oneWillRun)
		}
	}
}

// willRun reports whether a declared pool has nodes, or is about to.
func (p *planner) willRun(pool *slipwayv1.NodePool) bool {
	g := p.livePools[pool.GetName()]
	return len(p.wholePools[pool.GetName()]) > 0 || g != nil && (busy(g) || hasGroups(p.Live, g))
}

// checkAPoolRemains refuses to delete a pool when those that the spec keeps are
// all absent, as after someone else has deleted them.
func (p *planner) checkAPoolRemains(deleted field.Path, oneWillRun bool) {
	switch kept := p.declared.GetNodePools(); {
	case len(kept) > 0 && !oneWillRun:
		p.refuse(fault.WrongState, deleted, "no pool of the spec would be left to run pods: GKE does not have pool %s, or its instance groups; reconcile first, or add a pool in the same request", kept[0].GetName())
	case len(p.cluster.target.GetNodePools()) == 0:
		p.warn(deleted, "the cluster will have no pools, and so nowhere to run pods")
	}
}
