package plan

import (
	"cmp"
	"slices"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// A PoolCopier works out what successors take over from the pools of one cluster.
type PoolCopier struct {
	catalog *Catalog
	name    spec.Name
	now     time.Time
	live    Live
	pools   map[string]*containerpb.NodePool
	// cluster is the spec that the successors join, without its pools.
	cluster *slipwayv1.ClusterSpec
}

// NewPoolCopier returns the copier for a cluster as it was last read, and as it is wanted.
func (c *Catalog) NewPoolCopier(name spec.Name, live Live, want *slipwayv1.ClusterSpec, now time.Time) *PoolCopier {
	return &PoolCopier{c, name, now, live, livePoolsByName(live.Cluster), field.WithoutPools(want)}
}

// An OldPool is what the record has of a pool that is to be copied.
type OldPool struct {
	Name string
	// Expected is its spec once the open operations are done. Pending is the fields that those change.
	Expected *slipwayv1.NodePool
	Pending  field.Set
}

// Copy returns the settings and size of a pool, less what does not go with
// the fields that its successor declares, and warns of what is left out.
// It refuses to guess a size.
func (pc *PoolCopier) Copy(old OldPool, successor *slipwayv1.NodePool) (*slipwayv1.NodePool, []*slipwayv1.Warning, fault.List) {
	c, name := pc.catalog, successor.GetName()
	p := &Planner{Input: Input{Name: pc.name, Now: pc.now}, Catalog: c}
	carried, observed := pc.read(old)
	carried, observed.NodePools[0].Name = spec.PoolAs(name, carried.GetNodePools()[0]), name
	declared := c.Resolve(pc.name, spec.PoolAs(name, successor))
	pool := carried.GetNodePools()[0]
	pool.Replaces = ""
	c.Displace(carried, declared)
	carry(c.pool, &Inheritance[*slipwayv1.NodePool]{
		Planner: p, Declared: field.Clone(declared).GetNodePools()[0], Carried: pool, Observed: observed.GetNodePools()[0],
		Pool: name, Successor: true, declared: declared, observed: observed,
	})
	pool = pc.withoutConflicts(p, carried, declared).GetNodePools()[0]
	pc.copySize(p, old, pool, successor, observed)
	return pool, p.plan.Warnings, p.plan.Refusals
}

// read returns the old pool as a spec could say it, and all that is known of it.
func (pc *PoolCopier) read(old OldPool) (derived, observed *slipwayv1.ClusterSpec) {
	c, g := pc.catalog, pc.pools[old.Name]
	expected := c.Resolve(pc.name, spec.PoolAs(old.Name, old.Expected))
	if g == nil {
		return expected, field.Clone(expected)
	}
	alone := pc.live
	alone.Cluster = withOnly(pc.live.Cluster, g)
	// The spec is beneath, for what GKE does not show and what an adoption would leave out.
	complete := func(s *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
		return c.Resolve(pc.name, field.Overlay(c.Over(expected, s), expected, old.Pending))
	}
	derived, observed = complete(c.Derive(pc.name, alone)), complete(c.Observe(alone))
	// An adoption leaves out the taints that may be GKE's own. Those that the spec has are not.
	pool, had := derived.GetNodePools()[0], expected.GetNodePools()[0].GetTaints()
	kept := slices.Concat(pool.GetTaints(), had)
	pool.Taints = where(observed.GetNodePools()[0].GetTaints(), func(t *slipwayv1.Taint) bool {
		return slices.ContainsFunc(kept, func(other *slipwayv1.Taint) bool { return proto.Equal(t, other) })
	})
	return derived, observed
}

func withOnly(cluster *containerpb.Cluster, g *containerpb.NodePool) *containerpb.Cluster {
	cluster = field.ShallowCopy(cluster)
	cluster.NodePools = []*containerpb.NodePool{g}
	return cluster
}

// withoutConflicts drops the carried values that would have the successor refused.
func (pc *PoolCopier) withoutConflicts(p *Planner, carried, declared *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	for c := pc.catalog; ; {
		var refused field.Set
		whole := c.Resolve(pc.name, field.Merge(pc.cluster, field.Merge(carried, declared)))
		for _, conflict := range c.Conflicts(pc.name, whole, spec.AsWritten, pc.now) {
			pool, inPool := conflict.Field.PoolName()
			// Without the copied maximum, a minimum above it would be refused for a reason that misleads.
			if !inPool || conflict.Field == field.Pool(pool) || conflict.Field == field.Pool(pool).Child("autoscaling") || conflict.Verdict == spec.Doubtful {
				continue
			}
			for _, leaf := range field.Select(carried, field.Set{conflict.Field}) {
				p.Warnf(leaf.Path, "the old one has %s, which is not carried over: %s", leaf.Text, conflict.Message)
				refused = append(refused, leaf.Path)
			}
		}
		if len(refused) == 0 {
			return carried
		}
		carried = field.Overlay(carried, nil, refused)
	}
}

// copySize gives the copy for a successor of a fixed size as many nodes as the old pool has.
// An autoscaled one takes its size when it is created.
func (pc *PoolCopier) copySize(p *Planner, old OldPool, copied, successor *slipwayv1.NodePool, observed *slipwayv1.ClusterSpec) {
	if c := pc.catalog; c.Autoscaled(c.Layer(successor.GetName(), copied, successor)) {
		copied.NodeCount = nil
		return
	}
	g, was := pc.pools[old.Name], observed.GetNodePools()[0]
	sizes := pc.live.Sizes(g)
	isToCome := g == nil || g.GetStatus() == containerpb.NodePool_PROVISIONING
	switch resized := old.Pending.Covers(field.Pool(old.Name).Child("nodeCount")); {
	case was.NodeCount != nil && (resized || isToCome):
		sizes = slices.Repeat([]int32{was.GetNodeCount()}, spec.ZoneCount(pc.name, observed, was))
	case len(sizes) == 0:
		if !isToCome && successor.NodeCount == nil {
			p.refuseUnreadSize(successor.GetName(), old.Name)
		}
		return
	}
	// Without zones of its own it follows the cluster's, as the old pool does.
	copied.NodeCount = new(spread(sum(sizes), cmp.Or(len(successor.GetNodeLocations()), len(copied.GetNodeLocations()), len(sizes))))
}

func sum(sizes []int32) (total int32) {
	for _, size := range sizes {
		total += size
	}
	return total
}

// spread returns the nodes per zone that make at least the total.
func spread(total int32, zones int) int32 { return (total + int32(zones) - 1) / int32(zones) }
