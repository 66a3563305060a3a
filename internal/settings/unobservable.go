package settings

import (
	"google.golang.org/protobuf/types/known/structpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// WithUnobservable returns what was observed, with the declared values of the fields
// that are kept in the record alone, or that GKE takes and never returns.
func WithUnobservable(observed, declared *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	var paths field.Set
	for _, f := range []*spec.Field{description, peeringProject} {
		if f.IsSet(declared) {
			paths = append(paths, f.Path())
		}
	}
	paths = append(paths, clusterTable.unobservable("", declared.GetGke())...)
	pools := spec.PoolsByName(observed)
	for _, pool := range declared.GetNodePools() {
		if pools[pool.GetName()] != nil {
			paths = append(paths, poolTable.unobservable(pool.GetName(), pool.GetGke())...)
		}
	}
	if len(paths) == 0 {
		return observed
	}
	return field.Overlay(observed, declared, paths)
}

func (t *gkeTable) unobservable(pool string, object *structpb.Struct) (paths field.Set) {
	for leaf := range t.root.Members(object) {
		if row := t.rows[leaf]; row != nil && row.Change >= atCreation {
			paths = append(paths, t.path(pool, leaf))
		}
	}
	return paths
}
