package admission

import (
	"cmp"
	"slices"
	"sync"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

// poolCopies makes the copies that successions hold.
type poolCopies struct {
	*decider
	source func() copySource
}

// A copySource is the pools of a record before a change, by name.
type copySource struct {
	*plan.PoolCopier
	expected map[string]*slipwayv1.NodePool
	// classBefore is the pools of the class that the cluster had, and class those of the one that it takes.
	classBefore, class map[string]*slipwayv1.NodePool
	pending            map[string]field.Set
}

// newPoolCopies copies from r, which is the record with the freshest read at hand.
func (d *decider) newPoolCopies(r *cluster.Record, next *slipwayv1.Cluster) poolCopies {
	return poolCopies{decider: d, source: sync.OnceValue(func() copySource {
		want := settings.All.Over(field.WithoutPools(r.ClassSpec), field.WithoutPools(next.GetSpec()))
		s := copySource{
			PoolCopier: settings.All.NewPoolCopier(d.name, r.Live, want, d.now),
			expected:   spec.PoolsByName(r.Expected()), pending: map[string]field.Set{},
		}
		for name, pool := range spec.PoolsByName(r.Resource.GetEffectiveSpec()) {
			if s.expected[name] == nil { // it was never made
				s.expected[name] = pool
			}
		}
		s.class, s.classBefore = spec.PoolsByName(r.ClassSpec), spec.PoolsByName(cmp.Or(d.before, r).ClassSpec)
		for _, path := range field.Diff(r.Applied, r.Expected()).Union(r.DriftUnderRepair(d.now)) {
			if name, inPool := path.PoolName(); inPool && s.expected[name] != nil {
				s.pending[name] = append(s.pending[name], path)
			}
		}
		return s
	})}
}

// succession copies the last of the predecessors for a successor. What the old pool has from
// its class is left to the class, so that a new one reaches the successor, if that gives it too.
func (c poolCopies) succession(successor *slipwayv1.NodePool, predecessors []string) (*slipwayv1.Succession, fault.List) {
	source, name := c.source(), successor.GetName()
	s := &slipwayv1.Succession{Pool: name, Predecessors: predecessors}
	old := plan.OldPool{Name: lastPredecessor(s)}
	old.Expected, old.Pending = source.expected[old.Name], source.pending[old.Name]
	c.copiedFrom[name] = old.Name
	pool, warnings, refusals := source.Copy(old, successor)
	c.successionWarnings = append(c.successionWarnings, warnings...)

	gives := func(class map[string]*slipwayv1.NodePool) *slipwayv1.ClusterSpec {
		return settings.All.Resolve(c.name, spec.PoolAs(name, settings.All.FromClass(class, s)))
	}
	copied, before := spec.PoolAs(name, pool), gives(source.classBefore)
	gave := field.FlattenSpec(before)
	var overrides field.Set
	for _, change := range field.Changes(before, copied) {
		if _, isGiven := gave[change.Path]; isGiven {
			overrides = append(overrides, change.Path)
		}
	}
	if settings.All.SizedOtherwise(before.GetNodePools()[0], pool) {
		overrides = append(overrides, field.Pool(name).Child("autoscaling"))
	}
	leftToClass := field.Leaves(before).Within(field.Leaves(gives(source.class)))
	s.Defaults, s.Overrides = partOf(copied, field.Leaves(copied).Without(slices.Concat(overrides, leftToClass))), partOf(copied, overrides)
	return s, refusals
}

// partOf returns some fields of a spec's only pool, or nil if there are none.
func partOf(s *slipwayv1.ClusterSpec, paths field.Set) *slipwayv1.NodePool {
	if len(paths) == 0 {
		return nil
	}
	return field.Overlay(nil, s, paths).GetNodePools()[0]
}

// without returns a succession less the copied values that any of the paths inside its pool covers.
func without(s *slipwayv1.Succession, paths field.Set) *slipwayv1.Succession {
	name := s.GetPool()
	inside := slices.DeleteFunc(paths.Within(field.Set{field.Pool(name)}), func(path field.Path) bool { return path.Covers(field.Pool(name)) })
	if len(inside) == 0 {
		return s
	}
	index := inside.Index()
	strip := func(pool *slipwayv1.NodePool) *slipwayv1.NodePool {
		copied := spec.PoolAs(name, pool)
		return partOf(copied, slices.DeleteFunc(field.Leaves(copied), func(path field.Path) bool {
			return path == field.Pool(name).Child("name") || index.Covers(path)
		}))
	}
	return &slipwayv1.Succession{Pool: name, Predecessors: s.GetPredecessors(), Defaults: strip(s.GetDefaults()), Overrides: strip(s.GetOverrides())}
}
