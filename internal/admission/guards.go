package admission

import (
	"slices"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/settings"
)

// checkGuards refuses, from anyone but an admin, a change to a GKE field that can weaken
// access or name another project, unless it comes from the class. Repeating what the
// record has is none, and neither is what goes with a whole pool that is removed or succeeded.
func (d *decider) checkGuards(old, next *slipwayv1.Cluster) error {
	if d.access.Admin {
		return nil
	}
	paths := settings.GKEPaths(next.GetEffectiveSpec())
	effective, before := field.SelectValues(next.GetEffectiveSpec(), paths), field.SelectValues(old.GetEffectiveSpec(), paths)
	var problems fault.List
	for _, path := range field.SelectValues(withoutClass(old), paths).Diff(field.SelectValues(withoutClass(next), paths)) {
		if guard := settings.GuardOf(path); guard != "" && effective[path] != before[path] && !d.isHandedOver(path, effective[path], old, next) {
			problems.Addf(fault.PermissionDenied, path, "%s, so only a class or an admin may set, change or unset it: leave it as it is, or ask an admin", guard)
		}
	}
	return problems.Err()
}

// withoutClass returns a cluster's own spec, with what its pools have copied.
func withoutClass(c *slipwayv1.Cluster) *slipwayv1.ClusterSpec {
	return settings.All.Over(inherited(nil, c), c.GetSpec())
}

// isHandedOver reports whether a pool has its value at a path from the pool that it takes over from.
func (d *decider) isHandedOver(path field.Path, value string, old, next *slipwayv1.Cluster) bool {
	name, inPool := path.PoolName()
	if !inPool {
		return false
	}
	has := func(s *slipwayv1.ClusterSpec, pool string) bool {
		there := field.Pool(pool) + path[len(field.Pool(name)):]
		return field.SelectValues(s, field.Set{there})[there] == value
	}
	if d.copiedFrom[name] != "" && has(inherited(nil, next), name) {
		return true
	}
	origins, before := d.Record.KnownOrigins().With(old.GetEffectiveSpec(), next.GetEffectiveSpec()), old.GetEffectiveSpec()
	return slices.ContainsFunc(before.GetNodePools(), func(pool *slipwayv1.NodePool) bool {
		return origins.Related(name, pool.GetName()) && has(before, pool.GetName())
	})
}
