package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// findPredecessors pairs each declared pool with the one that it takes over from, if the plan
// removes that. A pool that comes back, as in a rollback, takes over from its own successor.
func (p *Planner) findPredecessors() {
	p.predecessors = map[string]*containerpb.NodePool{}
	pair := func(pool, old string) {
		if slices.ContainsFunc(p.wholePools[old], difference.removesPool) && !p.failedAtCreation(old) {
			p.predecessors[pool] = p.livePools[old]
		}
	}
	for _, pool := range p.Applied.GetNodePools() {
		if back := pool.GetReplaces(); p.declaredPools[back] != nil && p.appliedPools[back] == nil {
			pair(back, pool.GetName())
		}
	}
	for _, pool := range p.Declared.GetNodePools() {
		pair(pool.GetName(), pool.GetReplaces())
	}
}

// sizeToTakeOver returns the nodes per zone at which an autoscaled successor has as many
// as its predecessor, or comes as near as its bounds allow. A size in its spec wins.
func (p *Planner) sizeToTakeOver(pool *slipwayv1.NodePool) (size int32, ok bool) {
	a, sizes := pool.GetAutoscaling(), p.Live.Sizes(p.predecessors[pool.GetName()])
	if !a.GetEnabled() || pool.NodeCount != nil || len(sizes) == 0 {
		return 0, false
	}
	zones := spec.ZoneCount(p.Name, p.Cluster.Target, pool)
	least, most := max(a.GetMinNodes(), spread(a.GetTotalMinNodes(), zones)), cmp.Or(a.GetMaxNodes(), a.GetTotalMaxNodes()/int32(zones))
	return max(least, min(spread(sum(sizes), zones), most)), true
}

// describeSuccessor rewords the step that creates a pool, if that takes over from another.
func (p *Planner) describeSuccessor(create *Draft, pool *slipwayv1.NodePool) {
	old := p.predecessors[pool.GetName()]
	if old == nil {
		return
	}
	create.Description += " as the successor of " + old.GetName()
	if size, ok := p.sizeToTakeOver(pool); ok {
		create.Description += fmt.Sprintf(", starting at a size of %d per zone", size)
	}
}

// handOver holds back the removal of each replaced pool until its successor runs at its size.
func (p *Planner) handOver() {
	if len(p.predecessors) == 0 {
		return
	}
	steps := make(map[string]*Draft, len(p.drafts))
	for _, d := range p.drafts {
		steps[d.Key] = d
	}
	for _, pool := range p.Declared.GetNodePools() {
		old, name := p.predecessors[pool.GetName()], pool.GetName()
		if old == nil || old.GetStatus() == containerpb.NodePool_STOPPING {
			continue
		}
		at, g, remove := field.Pool(name), p.livePools[name], steps[string(field.Pool(old.GetName()))+":delete"]
		first := cmp.Or(remove.Behind, remove) // so that the old pool stays untouched if the successor fails
		first.Follows = append(slices.Clip(first.Follows), at)
		remove.Description += ", once pool " + name + " runs at its size"
		switch size, autoscaled := p.sizeToTakeOver(pool); {
		case pool.GetAutoscaling().GetEnabled() && pool.NodeCount == nil && !p.Live.hasGroups(old):
			p.Refusef(fault.WrongState, at, "the size of pool %s cannot be read, so it cannot be taken over: try again later, or set nodeCount to the size to start at", old.GetName())
		case p.ComesOrGoes(name):
		case g.GetStatus() != containerpb.NodePool_RUNNING || !p.Live.hasGroups(g):
			first.WaitsFor = "pool " + name + " to run at its size"
			if !Busy(g) && (!broken(g) || !p.Scope.Overlaps(at)) { // noteHealth tells of the others
				p.plan.Unhealthy.Addf(fault.GKEFailed, at, "it is not seen to run, so pool %s stays; reconcile with maxImpact=DELETE_NODE_POOL to try again, or roll back", old.GetName())
			}
		case autoscaled && sum(p.Live.Sizes(g)) < min(sum(p.Live.Sizes(old)), size*int32(len(p.Live.Sizes(g)))):
			// The old pool has grown since, or the autoscaler has removed the successor's idle nodes.
			p.Draft(Step{
				Key: string(at) + ":grow", Description: fmt.Sprintf("Grow pool %s to a size of %d per zone, to take over from pool %s", name, size, old.GetName()),
				Impact: inPlace, Pool: name, Request: p.Address(name, &containerpb.SetNodePoolSizeRequest{NodeCount: size}),
			}, at)
		}
	}
}

// adviseSuccessor says how to change what GKE cannot in an existing pool.
func (p *Planner) adviseSuccessor(pool string) string {
	const longestName = 40
	stem, number := pool, 1
	if i := strings.LastIndexByte(pool, '-'); i > 0 {
		if n, err := strconv.Atoi(pool[i+1:]); err == nil {
			stem, number = pool[:i], n
		}
	}
	name := pool
	for p.livePools[name] != nil || p.Ours(name) {
		number++
		suffix := "-" + strconv.Itoa(number)
		name = stem[:min(len(stem), longestName-len(suffix))] + suffix
	}
	return fmt.Sprintf("give it a successor under a new name, by writing `name: %s` and `replaces: %s`; that starts as a copy, and runs before the old pool is deleted", name, pool)
}

// warnOfRenames names what the pools that a plan removes have, and those that it adds
// will lack. Without `replaces` nothing is copied, which is easy to overlook.
func (p *Planner) warnOfRenames() {
	if len(p.wholePools) < 2 {
		return
	}
	var added []*slipwayv1.NodePool
	replaced := map[string]bool{}
	for _, pool := range p.Declared.GetNodePools() {
		if old := p.predecessors[pool.GetName()]; old != nil {
			replaced[old.GetName()] = true
		} else if p.ComesOrGoes(pool.GetName()) {
			added = append(added, pool)
		}
	}
	removed := where(p.Live.Pools(), func(g *containerpb.NodePool) bool {
		return p.ComesOrGoes(g.GetName()) && p.declaredPools[g.GetName()] == nil && !replaced[g.GetName()] && !p.failedAtCreation(g.GetName())
	})
	if len(added) == 0 || len(removed) == 0 {
		return
	}
	declared, byDefault := p.valuesOfNewPools(added)
	copier := p.Catalog.NewPoolCopier(p.Name, p.Live, p.Cluster.Target, p.Now)
	for _, g := range removed {
		name := g.GetName()
		copied, _ := copier.Copy(OldPool{Name: name}, &slipwayv1.NodePool{Name: name})
		copied.NodeCount, copied.Autoscaling = nil, nil // the steps show the new pools' sizes
		for _, leaf := range field.Select(spec.PoolAs(name, copied), field.Set{field.Pool(name)}) {
			if at := insidePool(leaf.Path); !declared[at] && leaf.Text != cmp.Or(byDefault[at], "false") {
				p.Warnf(leaf.Path, "the old pool has %s, which the new one will lack unless GKE chooses it; to copy it, give the new pool `replaces: %s`", leaf.Text, name)
			}
		}
	}
}

// valuesOfNewPools returns the fields that any of the pools declares, and what a pool that declares nothing gets.
func (p *Planner) valuesOfNewPools(pools []*slipwayv1.NodePool) (declared map[field.Path]bool, byDefault field.Values) {
	declared, byDefault = setOf(mapped(field.Leaves(&slipwayv1.ClusterSpec{NodePools: pools}), insidePool)), field.Values{}
	plain := p.Catalog.forCreation(spec.PoolAs("plain", nil))
	for _, leaf := range field.Select(p.Catalog.Observe(p.Catalog.project(p.Name, plain)), field.Set{field.Pool("plain")}) {
		byDefault[insidePool(leaf.Path)] = leaf.Text
	}
	return declared, byDefault
}

// insidePool returns what follows the pool in a path.
func insidePool(path field.Path) field.Path {
	pool, _ := path.PoolName()
	return path[len(field.Pool(pool)):]
}
