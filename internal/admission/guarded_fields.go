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
	values := func(s *slipwayv1.ClusterSpec) field.Values { return field.SelectValues(s, paths) }
	// A repeat of what is inherited stays out of the cluster's own spec, where it would outlast a stricter class.
	own, ownBefore, given := values(next.GetSpec()), values(old.GetSpec()), values(inherited(d.Record.ClassSpec, next))
	if repeats := guarded(ownBefore, own, func(path field.Path) bool { return ownBefore[path] == "" && own[path] == given[path] }); len(repeats) > 0 {
		next.Spec = field.Overlay(next.GetSpec(), nil, repeats)
	}
	chosen, effective, before := values(withoutClass(next)), values(next.GetEffectiveSpec()), values(old.GetEffectiveSpec())
	return refuseGuarded(guarded(values(withoutClass(old)), chosen, func(path field.Path) bool {
		isLeftToClass := chosen[path] == "" && effective[path] == before[path]
		return !isLeftToClass && !d.isHandedOver(path, chosen[path], old, next)
	}))
}

// checkEarlierClass refuses a rollback, by anyone but an admin, that brings back a guarded value which the class has since lost.
func (d *decider) checkEarlierClass(configured *slipwayv1.ClusterSpec) error {
	if d.access.Admin {
		return nil
	}
	next := d.Record.Resource
	paths := settings.GKEPaths(next.GetEffectiveSpec())
	effective, today := field.SelectValues(next.GetEffectiveSpec(), paths), field.SelectValues(settings.All.Over(inherited(configured, next), next.GetSpec()), paths)
	return refuseGuarded(guarded(field.SelectValues(d.before.Resource.GetEffectiveSpec(), paths), effective, func(path field.Path) bool {
		return effective[path] != today[path]
	}))
}

// guarded returns the guarded fields in which two sets of values differ, and that match.
func guarded(a, b field.Values, matches func(field.Path) bool) field.Set {
	return slices.DeleteFunc(a.Diff(b), func(path field.Path) bool { return settings.GuardOf(path) == "" || !matches(path) })
}

func refuseGuarded(paths field.Set) error {
	var problems fault.List
	for _, path := range paths {
		problems.Addf(fault.PermissionDenied, path, "%s, so only a class or an admin may set, change or unset it: leave it as it is, or ask an admin", settings.GuardOf(path))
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
	origins, before := d.Record.KnownOrigins().With(old.GetEffectiveSpec(), next.GetEffectiveSpec()), withoutClass(old)
	return slices.ContainsFunc(before.GetNodePools(), func(pool *slipwayv1.NodePool) bool {
		return origins.Related(name, pool.GetName()) && has(before, pool.GetName())
	})
}
