package spec

import (
	"slices"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
)

// Replaces names the pool that a pool succeeds.
var Replaces = PoolField("replaces")

// PoolAs returns a spec that has only the pool, under the given name. The pool may be nil.
func PoolAs(name string, pool *slipwayv1.NodePool) *slipwayv1.ClusterSpec {
	pool = field.ShallowCopy(pool)
	pool.Name = name
	return &slipwayv1.ClusterSpec{NodePools: []*slipwayv1.NodePool{pool}}
}

// Layer returns one pool of the given name, made of pools that are each merged over those before. Any may be nil.
func (s *Schema) Layer(name string, pools ...*slipwayv1.NodePool) *slipwayv1.NodePool {
	merged := PoolAs(name, nil)
	for _, pool := range pools {
		if pool != nil {
			merged = s.Over(merged, PoolAs(name, pool))
		}
	}
	return merged.GetNodePools()[0]
}

// FromClass returns what the pools of a class, by name, give a successor.
func (s *Schema) FromClass(class map[string]*slipwayv1.NodePool, succession *slipwayv1.Succession) *slipwayv1.NodePool {
	var pools []*slipwayv1.NodePool
	for _, name := range succession.GetPredecessors() {
		pools = append(pools, class[name])
	}
	return s.Layer(succession.GetPool(), append(pools, class[succession.GetPool()])...)
}

// Inherited returns what a cluster's own spec is merged over: its class, with each
// successor in place of its predecessors. It is nil if there is neither.
func (s *Schema) Inherited(class, own *slipwayv1.ClusterSpec, successions []*slipwayv1.Succession) *slipwayv1.ClusterSpec {
	if len(successions) == 0 {
		return class
	}
	classPools, ownPools, taken := PoolsByName(class), PoolsByName(own), map[string]bool{}
	var successors []*slipwayv1.NodePool
	for _, succession := range successions {
		name := succession.GetPool()
		defaults, ofClass := succession.GetDefaults(), s.FromClass(classPools, succession)
		if s.SizedOtherwise(ofClass, defaults) { // the class has changed since, and the two do not mix
			defaults = field.ShallowCopy(defaults)
			defaults.Autoscaling = nil
		}
		pool := s.Layer(name, defaults, ofClass, succession.GetOverrides())
		if s.Autoscaled(s.Layer(name, pool, ownPools[name])) {
			pool.NodeCount = nil // the old pool's size at the hand-over is a better start than any recorded one
		}
		successors, taken[name] = append(successors, pool), true
		for _, old := range succession.GetPredecessors() {
			taken[old] = true
		}
	}
	base := field.WithoutPools(class)
	others := slices.DeleteFunc(slices.Clone(class.GetNodePools()), func(p *slipwayv1.NodePool) bool { return taken[p.GetName()] })
	base.NodePools = append(others, successors...)
	return base
}

// SizedOtherwise reports whether a class's pool has a fixed size where a copy is autoscaled, or the reverse.
func (s *Schema) SizedOtherwise(ofClass, copied *slipwayv1.NodePool) bool {
	return (ofClass.NodeCount != nil || ofClass.GetAutoscaling() != nil) && s.Autoscaled(ofClass) != s.Autoscaled(copied)
}

// Autoscaled reports whether a pool's spec turns autoscaling on, if only by giving bounds.
func (s *Schema) Autoscaled(pool *slipwayv1.NodePool) bool {
	only := PoolAs(pool.GetName(), &slipwayv1.NodePool{Autoscaling: pool.GetAutoscaling()})
	return s.Resolve(Name{}, only).GetNodePools()[0].GetAutoscaling().GetEnabled()
}
