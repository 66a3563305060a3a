package plan

import (
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// Plan returns the plan that makes in.Live match in.Want. It changes nothing
// that it is given, and the same input always gives the same plan.
func (c *Catalog) Plan(in Input) Plan {
	p := c.newPlanner(in, c.Resolve(in.Name, in.Want))
	if in.Live.Cluster == nil {
		p.create(in.Predecessor)
		return p.finish()
	}
	p.compare(c.Observe(in.Live))
	p.noteSettling()
	switch {
	case in.NeverRan && (len(p.plan.immutable) > 0 || in.Live.Cluster.GetStatus() == containerpb.Cluster_ERROR):
		p.startOver()
	case len(p.plan.immutable) > 0:
		p.replace()
	default:
		p.checkTarget()
		p.warnOfUnset()
		p.addSteps()
		p.warnOfRenames()
		p.noteHealth()
	}
	for _, set := range c.cluster {
		if set.Review != nil {
			set.Review(p)
		}
	}
	return p.finish()
}

// checkTarget refuses the combinations that the changes would bring about.
func (p *Planner) checkTarget() {
	changed := fieldsOf(p.differences)
	if len(changed) == 0 {
		return
	}
	p.report(p.conflictsCausedBy(changed, p.Cluster.Target))

	// New pools run before old ones go, so for a while the cluster must hold both.
	leaving := fieldsOf(where(p.differences, difference.removesPool))
	if len(leaving) == 0 || len(p.plan.Refusals) > 0 {
		return
	}
	for _, c := range p.conflictsCausedBy(changed.Without(leaving), field.Overlay(p.Cluster.Target, p.Cluster.Got, leaving)) {
		if c.Shared && c.Verdict != spec.Doubtful {
			p.Refusef(fault.InvalidSpec, c.Field, "while the old pools still run, %s, or remove the old pools in an earlier request", c.Message)
		}
	}
}

// conflictsCausedBy returns the conflicts in a cluster that involve the changed fields.
// What the cluster already lives with is no concern of this plan.
func (p *Planner) conflictsCausedBy(changed field.Set, cluster *slipwayv1.ClusterSpec) []spec.Finding {
	conflicts := p.Catalog.Conflicts(p.Name, cluster, spec.AsUpdated, p.Now)
	if len(conflicts) == 0 {
		return nil
	}
	index, old := changed.Index(), setOf(mapped(p.Catalog.Conflicts(p.Name, p.Cluster.Got, spec.AsUpdated, p.Now), wording))
	return where(conflicts, func(c spec.Finding) bool {
		return !old[wording(c)] && (index.Overlaps(c.Field) || slices.ContainsFunc(c.With, index.Overlaps))
	})
}

func wording(c spec.Finding) [2]string { return [2]string{string(c.Field), c.Message} }

func (p *Planner) report(conflicts []spec.Finding) {
	if len(conflicts) == 0 {
		return
	}
	validated := setOf(mapped(p.Catalog.Conflicts(p.Name, p.Declared, spec.AsWritten, p.Now), wording))
	for _, c := range conflicts {
		pool, inPool := c.Field.PoolName()
		switch certain := c.Verdict != spec.Doubtful; {
		case p.leftToGKE(c.Field):
		case certain && inPool && p.declaredPools[pool] == nil:
			p.Refusef(fault.InvalidSpec, c.Field, "%s (first add the pool to nodePools, as it is not in the spec)", c.Message)
		case certain:
			p.Refusef(fault.InvalidSpec, c.Field, "%s", c.Message)
		case !validated[wording(c)]:
			p.Warnf(c.Field, "%s", c.Message) // Validate has given the others
		}
	}
}

// leftToGKE reports whether the path lies in a pool that GKE made and looks after.
func (p *Planner) leftToGKE(at field.Path) bool {
	pool, _ := at.PoolName()
	return p.livePools[pool].GetAutoscaling().GetAutoprovisioned() && !p.Ours(pool)
}

// warnOfUnset tells whoever drops a field that this does not turn it off.
func (p *Planner) warnOfUnset() {
	for _, leaf := range field.Select(p.Cluster.Target, where(p.unmanaged.Without(p.removals), p.scope.Overlaps)) {
		p.Warnf(leaf.Path, "Slipway no longer manages it, and leaves it as it is, %s; to change it, set it", leaf.Text)
	}
}

func (p *Planner) addSteps() {
	p.Cluster.addSteps(p.Catalog.cluster)
	p.addPools()
	for _, pool := range p.pools {
		pool.addSteps(p.Catalog.pool)
	}
	p.removePools()
	p.handOver()
	p.orderNeeds()
	p.orderRecreations()
}
