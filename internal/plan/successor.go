package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// Origins names, for each pool that has replaced another, the first pool of that chain.
// A spec says only which pool came last, and a chain may break off or be rolled back at any link.
type Origins map[string]string

// Related reports whether two pools are of one chain.
func (o Origins) Related(a, b string) bool { return o.of(a) == o.of(b) }

func (o Origins) of(pool string) string { return cmp.Or(o[pool], pool) }

// With returns the origins after the specs, which come oldest first. It forgets
// the chains that have no pool in any of them.
func (o Origins) With(specs ...*slipwayv1.ClusterSpec) Origins {
	next, inUse := Origins{}, map[string]bool{}
	maps.Copy(next, o)
	for _, s := range specs {
		for _, pool := range s.GetNodePools() {
			if pool.GetReplaces() != "" {
				next[pool.GetName()] = next.of(pool.GetReplaces())
			}
			inUse[next.of(pool.GetName())] = true
		}
	}
	if maps.DeleteFunc(next, func(_, origin string) bool { return !inUse[origin] }); len(next) == 0 {
		return nil
	}
	return next
}

// findPredecessors pairs each declared pool with the largest of its chain that the plan
// removes. So a pool that comes back, as in a rollback, takes over from its own successor.
func (p *Planner) findPredecessors() {
	p.predecessors = map[string]*containerpb.NodePool{}
	origins, largest := p.Origins.With(p.Applied, p.Owned, p.Declared), map[string]*containerpb.NodePool{}
	for _, g := range p.Live.Pools() {
		name := g.GetName()
		if rival := largest[origins.of(name)]; slices.ContainsFunc(p.wholePools[name], difference.removesPool) && !p.failedAtCreation(name) &&
			(rival == nil || sum(p.Live.Sizes(g)) > sum(p.Live.Sizes(rival))) {
			largest[origins.of(name)] = g
		}
	}
	for _, pool := range p.Declared.GetNodePools() {
		if name, old := pool.GetName(), largest[origins.of(pool.GetName())]; old != nil && (pool.GetReplaces() != "" || p.appliedPools[name] == nil) {
			p.predecessors[name] = old
		}
	}
}

// sizeToTakeOver returns the nodes per zone at which an autoscaled successor has as many
// as its predecessor, or comes as near as its bounds allow.
func (p *Planner) sizeToTakeOver(pool *slipwayv1.NodePool) (size int32, ok bool) {
	old := p.predecessors[pool.GetName()]
	a, sizes := pool.GetAutoscaling(), p.Live.Sizes(old)
	if !a.GetEnabled() || len(sizes) == 0 || p.choosesItsSize(pool, old) {
		return 0, false
	}
	zones := spec.ZoneCount(p.Name, p.Cluster.Target, pool)
	least, most := max(a.GetMinNodes(), spread(a.GetTotalMinNodes(), zones)), cmp.Or(a.GetMaxNodes(), spread(a.GetTotalMaxNodes(), zones))
	return max(least, pool.GetNodeCount(), min(spread(sum(sizes), zones), most)), true
}

// choosesItsSize reports whether a successor's nodeCount was written for the hand-over. One that
// came along from the old pool's entry, or from an earlier revision, is a starting size of long ago.
func (p *Planner) choosesItsSize(pool *slipwayv1.NodePool, old *containerpb.NodePool) bool {
	was := cmp.Or(p.ownedPools[old.GetName()], p.appliedPools[old.GetName()], &slipwayv1.NodePool{}).NodeCount
	return pool.NodeCount != nil && pool.GetReplaces() == old.GetName() && (was == nil || *was != pool.GetNodeCount())
}

// describeSuccessor rewords the step that creates a pool, if that takes over from another.
func (p *Planner) describeSuccessor(create *Draft, pool *slipwayv1.NodePool) {
	old := p.predecessors[pool.GetName()]
	if old == nil {
		return
	}
	create.Description += " as the successor of " + old.GetName()
	zones := spec.ZoneCount(p.Name, p.Cluster.Target, pool)
	size, takesOver := p.sizeToTakeOver(pool)
	if takesOver {
		create.Description += fmt.Sprintf(", starting at a size of %d per zone", size)
	} else {
		size = spec.StartingSize(pool, zones)
	}
	if has, had := size*int32(zones), sum(p.Live.Sizes(old)); has < had {
		p.Warnf(field.Pool(pool.GetName()), "its nodeCount or its maximum lets it start with %d nodes, and pool %s has %d: pods may find no room", has, old.GetName(), had)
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
			p.refuseUnreadSize(name, old.GetName())
		case p.ComesOrGoes(name):
		case g.GetStatus() != containerpb.NodePool_RUNNING || !p.Live.hasGroups(g):
			first.WaitsFor = toRunAtSize(name)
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

func (p *Planner) refuseUnreadSize(successor, old string) {
	p.Refusef(fault.WrongState, field.Pool(successor), "the size of pool %s cannot be read, so it cannot be taken over: try again later, or set nodeCount to the size to start at", old)
}

func toRunAtSize(pool string) string { return "pool " + pool + " to run at its size" }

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
		copied, _, _ := copier.Copy(OldPool{Name: name}, &slipwayv1.NodePool{Name: name})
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
