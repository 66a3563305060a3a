package admission

import (
	"slices"
	"sync"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

// poolCopies makes the copies that successions hold.
type poolCopies struct {
	*decider
	source func() copySource
	// copied is the pools that the change has copied.
	copied map[string]bool
}

// A copySource is the pools of a record before a change, by name.
type copySource struct {
	*plan.PoolCopier
	expected, class map[string]*slipwayv1.NodePool
	pending         map[string]field.Set
	sizes           map[string]int32
}

// newPoolCopies copies from r, which is the record with the freshest read at hand.
func (d *decider) newPoolCopies(r *cluster.Record, next *slipwayv1.Cluster) poolCopies {
	return poolCopies{decider: d, copied: map[string]bool{}, source: sync.OnceValue(func() copySource {
		want := settings.All.Over(field.WithoutPools(r.ClassSpec), field.WithoutPools(next.GetSpec()))
		s := copySource{
			PoolCopier: settings.All.NewPoolCopier(d.name, r.Live, want, d.now),
			expected:   spec.PoolsByName(r.Expected()), pending: map[string]field.Set{}, sizes: r.PoolSizes,
		}
		for name, pool := range spec.PoolsByName(r.Resource.GetEffectiveSpec()) {
			if s.expected[name] == nil { // it was never made
				s.expected[name] = pool
			}
		}
		// The old pool is compared with the class that it had, so that a new one reaches the successor.
		if s.class = spec.PoolsByName(r.ClassSpec); d.before != nil {
			s.class = spec.PoolsByName(d.before.ClassSpec)
		}
		for _, path := range field.Diff(r.Applied, r.Expected()) {
			if name, inPool := path.PoolName(); inPool && s.expected[name] != nil {
				s.pending[name] = append(s.pending[name], path)
			}
		}
		return s
	})}
}

// succession copies the last of the predecessors for a successor. What the
// class gives as the old pool has it is left to the class.
func (c poolCopies) succession(successor *slipwayv1.NodePool, predecessors []string) *slipwayv1.Succession {
	source, name := c.source(), successor.GetName()
	s := &slipwayv1.Succession{Pool: name, Predecessors: predecessors}
	old := plan.OldPool{Name: lastPredecessor(s)}
	old.Expected, old.Pending, c.copied[old.Name] = source.expected[old.Name], source.pending[old.Name], true
	if size := source.sizes[old.Name]; size > 0 {
		old.LastSize = &size
	}
	pool, warnings := source.Copy(old, successor)
	c.successionWarnings = append(c.successionWarnings, warnings...)

	copied, class := spec.PoolAs(name, pool), settings.All.Resolve(c.name, spec.PoolAs(name, settings.All.FromClass(source.class, s)))
	given := field.FlattenSpec(class)
	var defaults, overrides field.Set
	for _, change := range field.Changes(class, copied) {
		if _, isGiven := given[change.Path]; isGiven {
			overrides = append(overrides, change.Path)
		} else {
			defaults = append(defaults, change.Path)
		}
	}
	s.Defaults, s.Overrides = partOf(copied, defaults), partOf(copied, overrides)
	return s
}

// partOf returns some fields of a spec's only pool, or nil if there are none.
func partOf(s *slipwayv1.ClusterSpec, paths field.Set) *slipwayv1.NodePool {
	if len(paths) == 0 {
		return nil
	}
	return field.Overlay(nil, s, paths).GetNodePools()[0]
}

// without returns a succession less the copied values that a mask names, as nothing else could
// remove a copied label or taint. Guarded values stay: they are not the caller's to unset.
func (poolCopies) without(s *slipwayv1.Succession, masked field.Set) *slipwayv1.Succession {
	name := s.GetPool()
	inside := slices.DeleteFunc(masked.Within(field.Set{field.Pool(name)}), func(path field.Path) bool { return path.Covers(field.Pool(name)) })
	if len(inside) == 0 {
		return s
	}
	index := inside.Index()
	strip := func(pool *slipwayv1.NodePool) *slipwayv1.NodePool {
		copied := spec.PoolAs(name, pool)
		return partOf(copied, slices.DeleteFunc(field.Leaves(copied), func(path field.Path) bool {
			return path == field.Pool(name).Child("name") || index.Covers(path) && settings.GuardOf(path) == ""
		}))
	}
	return &slipwayv1.Succession{Pool: name, Predecessors: s.GetPredecessors(), Defaults: strip(s.GetDefaults()), Overrides: strip(s.GetOverrides())}
}
