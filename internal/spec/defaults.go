package spec

import (
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
)

// WithDefaultPool returns a copy of s with one small autoscaled pool, `default`,
// if it is a Standard cluster that names none.
func WithDefaultPool(s *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	s = field.Clone(s)
	if s.GetMode() != slipwayv1.ClusterSpec_AUTOPILOT && len(s.GetNodePools()) == 0 {
		s.NodePools = []*slipwayv1.NodePool{{
			Name:        "default",
			Autoscaling: &slipwayv1.PoolAutoscaling{MinNodes: new(int32(1)), MaxNodes: new(int32(3))},
		}}
	}
	return s
}

// WithCreationDefaults returns a copy of a spec with Slipway's choices for what it
// leaves unset. They apply when a cluster or a pool is created, and are never recorded.
func (s *Schema) WithCreationDefaults(cluster *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	cluster = field.Clone(cluster)
	for r, part := range each(s.rules, Name{}, cluster) {
		if r.Default != nil && !r.Field.IsSet(part.holder(r.Field)) {
			r.Default(part, r.Field)
		}
	}
	return cluster
}

// WithGKEDefaults returns a copy of a new cluster's spec with what GKE is known
// to choose for the rest.
func (s *Schema) WithGKEDefaults(name Name, cluster *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	cluster = field.Clone(cluster)
	for r, part := range each(s.rules, name, cluster) {
		limited := part.Autopilot() && r.Autopilot.kind != unlimited
		switch {
		case !limited && r.GKEDefault == nil || r.Field.IsSet(part.holder(r.Field)):
		case !limited:
			r.GKEDefault(part, r.Field)
		case r.Autopilot.kind != forbidden:
			r.onAutopilot().apply(cluster)
		}
	}
	return cluster
}

// WithoutAutopilotsOwn returns a spec without what Autopilot decides, if it is for Autopilot.
func (s *Schema) WithoutAutopilotsOwn(cluster *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	if cluster.GetMode() != slipwayv1.ClusterSpec_AUTOPILOT {
		return cluster
	}
	cluster = field.Clone(cluster)
	for _, r := range s.combining {
		if kind := r.Autopilot.kind; kind == forbidden || kind == always || kind == usually && r.onAutopilot().Holds(cluster) {
			Clear(cluster, r.Field)
		}
	}
	field.Prune(cluster)
	return cluster
}

// FixedOnAutopilot returns the paths of the fields that have one value on Autopilot.
func (s *Schema) FixedOnAutopilot() (paths field.Set) {
	for _, r := range s.combining {
		if r.Autopilot.kind == always {
			paths = append(paths, r.Field.Path())
		}
	}
	return paths
}
