package plan

import (
	"slices"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// Drift returns where the live cluster differs from in.Want, which is what was
// applied. An empty in.Scope means all of it.
func (c *Catalog) Drift(in Input) []Difference {
	if in.Live.Cluster == nil {
		return nil
	}
	in.UID, in.Owned, in.NeverRan, in.AllowPreview, in.Applied = "", nil, false, false, in.Want
	if len(in.Scope) == 0 {
		in.Scope = field.Set{field.Spec}
	}
	p := c.newPlanner(in, c.Resolve(in.Name, in.Want))
	p.compare(c.Observe(in.Live))
	if len(p.differences) == 0 {
		return nil
	}
	p.addSteps()
	impacts := make(map[field.Path]slipwayv1.Plan_Impact, len(p.differences))
	for _, step := range p.drafts {
		for _, change := range step.Changes {
			at := field.Path(change.GetField())
			impacts[at] = max(impacts[at], step.Impact)
		}
	}
	obstacleTo := firstOverlapping(p.obstacles())
	return mapped(p.differences, func(d difference) Difference {
		impact, hasStep := impacts[d.field]
		out := Difference{Drift: &slipwayv1.Drift{Field: string(d.field), Desired: d.to, Actual: d.from}, Impact: max(impact, inPlace)}
		if v, ok := obstacleTo(d.field); ok {
			out.Obstacle = v.Message
		} else if !hasStep {
			out.Obstacle = "GKE has no call that changes it back"
		}
		if _, inPool := d.field.PoolName(); d.immutable && inPool {
			out.Impact = deleteNodePool
		} else if d.immutable {
			out.Impact = replaceCluster
		}
		return out
	})
}

// firstOverlapping returns a search for the first violation whose field overlaps a path.
func firstOverlapping(list fault.List) func(field.Path) (fault.Violation, bool) {
	// The position of the first violation that is at each path, and at or inside it.
	at, within := map[field.Path]int{}, map[field.Path]int{}
	for i, v := range slices.Backward(list) {
		at[v.Field] = i
		for outer := range v.Field.Lineage() {
			within[outer] = i
		}
	}
	return func(path field.Path) (fault.Violation, bool) {
		first, found := within[path]
		for outer := range path.Lineage() {
			if i, ok := at[outer]; ok && (!found || i < first) {
				first, found = i, true
			}
		}
		if !found {
			return fault.Violation{}, false
		}
		return list[first], true
	}
}

// obstacles returns the fields whose steps, if they have any, would be refused, and why.
func (p *Planner) obstacles() fault.List {
	changed, found := fieldsOf(p.differences), slices.Clone(p.plan.Refusals)
	block := func(why string, fields ...field.Path) {
		for _, at := range fields {
			found.Addf(fault.WrongState, at, "%s", why)
		}
	}
	if changed.Covers(spec.Mode.Path()) {
		block("the cluster's mode has changed", field.Spec)
		return found
	}
	for _, c := range p.conflictsCausedBy(changed, p.Cluster.Target) {
		if c.Verdict != spec.Doubtful && !p.leftToGKE(c.Field) {
			block(string(c.Field)+": "+c.Message, append(field.Set{c.Field}, c.With...)...)
		}
	}
	immutable := fieldsOf(where(p.differences, func(d difference) bool { return d.immutable }))
	for _, rule := range p.Catalog.Rules() {
		for _, need := range rule.Needs {
			if immutable.Covers(need.Field.Path()) {
				block("it needs "+need.Name+", which the cluster has lost", rule.Field.Path())
			}
		}
	}
	return found
}
