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

// failedAtCreation reports whether a pool in scope is what a failed creation of
// ours left. It holds no workloads, so making it again needs no consent.
func (p *Planner) failedAtCreation(pool string) bool {
	return p.livePools[pool].GetStatus() == containerpb.NodePool_ERROR &&
		p.scope.Overlaps(field.Pool(pool)) && (p.NeverRan || slices.Contains(p.FailedPools, pool))
}

// comparePools finds the pools to add and to remove.
func (p *Planner) comparePools() {
	got := spec.PoolsByName(p.Cluster.Got)
	var added field.Set
	for _, pool := range p.Declared.GetNodePools() {
		name := pool.GetName()
		if (got[name] == nil || p.failedAtCreation(name)) && p.scope.Overlaps(field.Pool(name)) {
			added = append(added, field.Pool(name))
		}
	}
	found := additions(p.Cluster.Want, added)
	for _, pool := range p.Cluster.Got.GetNodePools() {
		name := pool.GetName()
		if p.declaredPools[name] == nil && p.Ours(name) && p.scope.Overlaps(field.Pool(name)) {
			found = append(found, difference{field: field.Pool(name), from: name})
		}
	}
	for _, d := range found {
		name, _ := d.field.PoolName()
		p.wholePools[name] = []difference{d}
	}
	if len(found) > 0 {
		p.differences = append(p.differences, found...)
		p.findPredecessors()
	}
}

func (p *Planner) addPools() {
	added := where(p.Declared.GetNodePools(), func(pool *slipwayv1.NodePool) bool { return p.ComesOrGoes(pool.GetName()) })
	if len(added) == 0 {
		return
	}
	beside := where(p.Live.Pools(), func(g *containerpb.NodePool) bool { return !p.failedAtCreation(g.GetName()) })
	var ordinary field.Set
	for _, pool := range p.Catalog.ordinaryFirst(p.Catalog.WithCreationDefaults(&slipwayv1.ClusterSpec{NodePools: added})) {
		name, at := pool.GetName(), field.Pool(pool.GetName())
		changes := changesOf(p.wholePools[name])
		var wreck *Draft
		if p.failedAtCreation(name) {
			wreck = p.Draft(Step{
				Key: string(at) + ":clear", Description: "Delete what is left of pool " + name + ", which never ran", Changes: changes[:1],
				Impact: inPlace, Pool: name, Request: p.Address(name, &containerpb.DeleteNodePoolRequest{}),
			})
		}
		d := p.Draft(Step{Key: string(at) + ":create", Description: "Create pool " + name, Changes: changes, Impact: inPlace, Pool: name}, at)
		d.Behind, d.Follows = wreck, fieldsWhere(p.Catalog.pool, name, func(set *PoolSetting) []*spec.Field { return set.After })
		p.describeSuccessor(d, pool)
		g := newPool(poolCreation{Planner: p, Spec: pool, ClusterSpec: p.Cluster.Target, Beside: beside, Step: d})
		if size, ok := p.sizeToTakeOver(pool); ok {
			g.InitialNodeCount = size
		}
		d.Request.GKE, beside = &containerpb.CreateNodePoolRequest{Parent: p.Name.String(), NodePool: g}, append(beside, g)
		if p.Catalog.creationOrder(pool) > 0 {
			d.Follows = append(d.Follows, ordinary...)
		} else {
			ordinary = append(ordinary, at)
		}
	}
}

func (c *Catalog) creationOrder(pool *slipwayv1.NodePool) (order int) {
	for _, set := range c.pool {
		if set.CreationOrder != nil {
			order = max(order, set.CreationOrder(pool))
		}
	}
	return order
}

// ordinaryFirst returns a spec's pools in the order to create them in, which the
// order of its list must not affect.
func (c *Catalog) ordinaryFirst(s *slipwayv1.ClusterSpec) []*slipwayv1.NodePool {
	return slices.SortedFunc(slices.Values(s.GetNodePools()), func(a, b *slipwayv1.NodePool) int {
		return cmp.Or(cmp.Compare(c.creationOrder(a), c.creationOrder(b)), cmp.Compare(a.GetName(), b.GetName()))
	})
}

// respectBudgets makes GKE honour PodDisruptionBudgets when it deletes a pool,
// which by default it does not.
func respectBudgets(current *containerpb.NodePool_NodeDrainConfig) *containerpb.NodePool_NodeDrainConfig {
	config := cmp.Or(proto.CloneOf(current), &containerpb.NodePool_NodeDrainConfig{})
	config.RespectPdbDuringNodePoolDeletion = new(true)
	return config
}

// decidesOnBudgets reports whether a pool's own spec says if budgets are to be respected.
func decidesOnBudgets(pool *slipwayv1.NodePool) bool {
	return pool.GetGke().GetFields()["nodeDrainConfig"].GetStructValue().GetFields()["respectPdbDuringNodePoolDeletion"] != nil
}

// removePools deletes pools once those that take over their work are running.
func (p *Planner) removePools() {
	if len(p.wholePools) == 0 {
		return
	}
	var successors field.Set
	var waitsFor string
	for _, pool := range p.Declared.GetNodePools() {
		at, g := field.Pool(pool.GetName()), p.livePools[pool.GetName()]
		if g != nil && !p.failedAtCreation(pool.GetName()) {
			successors = append(successors, fieldsWhere(p.Catalog.pool, pool.GetName(), capacityFields)...)
		} else {
			successors = append(successors, at)
		}
		isNew := p.appliedPools[pool.GetName()] == nil || p.scope.Covers(at)
		if isNew && (g == nil && !p.scope.Overlaps(at) || Busy(g) || broken(g) && !p.failedAtCreation(pool.GetName())) {
			waitsFor = toRunAtSize(pool.GetName())
		}
	}
	oneWillRun := slices.ContainsFunc(p.Declared.GetNodePools(), p.willRun)
	for _, g := range p.Live.Pools() {
		name, at := g.GetName(), field.Pool(g.GetName())
		removed := p.wholePools[name]
		if !slices.ContainsFunc(removed, difference.removesPool) {
			continue
		}
		step := Step{
			Key: string(at) + ":delete", Description: "Drain and delete pool " + name, Changes: changesOf(removed),
			Impact: deleteNodePool, Pool: name, Request: p.Address(name, &containerpb.DeleteNodePoolRequest{}), WaitsFor: waitsFor,
		}
		var drain *Draft
		switch {
		case g.GetStatus() == containerpb.NodePool_STOPPING:
			step.WaitsFor = "GKE to finish deleting pool " + name
		case p.failedAtCreation(name):
			step.Description, step.Impact = "Delete what is left of pool "+name+", which never ran", inPlace
		case !g.GetNodeDrainConfig().GetRespectPdbDuringNodePoolDeletion() && !decidesOnBudgets(p.ownedPools[name]) && g.GetStatus() != containerpb.NodePool_ERROR:
			drain = p.Draft(Step{
				Key: string(at) + ":drain", Description: "Have GKE respect disruption budgets when it drains pool " + name, Impact: inPlace, Pool: name,
				Request: p.Address(name, &containerpb.UpdateNodePoolRequest{NodeDrainConfig: respectBudgets(g.GetNodeDrainConfig())}),
			})
		}
		d := p.Draft(step, at)
		d.Behind, d.Follows = drain, successors
		if step.Impact == deleteNodePool {
			p.checkAPoolRemains(at, oneWillRun)
		}
	}
}

func capacityFields(set *PoolSetting) []*spec.Field {
	if set.Capacity {
		return set.Fields
	}
	return nil
}

// willRun reports whether a declared pool has nodes, or is about to.
func (p *Planner) willRun(pool *slipwayv1.NodePool) bool {
	g := p.livePools[pool.GetName()]
	return p.ComesOrGoes(pool.GetName()) || g != nil && (Busy(g) || p.Live.hasGroups(g))
}

// checkAPoolRemains refuses to delete a pool when those that the spec keeps are
// all absent, as after someone else has deleted them.
func (p *Planner) checkAPoolRemains(deleted field.Path, oneWillRun bool) {
	switch kept := p.Declared.GetNodePools(); {
	case len(kept) > 0 && !oneWillRun:
		p.Refusef(fault.WrongState, deleted, "no pool of the spec would be left to run pods: GKE does not have pool %s, or its instance groups; reconcile first, or add a pool in the same request", kept[0].GetName())
	case len(p.Cluster.Target.GetNodePools()) == 0:
		p.Warnf(deleted, "the cluster will have no pools, and so nowhere to run pods")
	}
}
