package plan

import (
	"cmp"
	"fmt"
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// Compute returns the plan that makes in.Live match in.Want. It changes nothing
// that it is given, and the same input always gives the same plan.
func Compute(in Input) Plan {
	p := newPlanner(in)
	if in.Live.Cluster == nil {
		p.create(in.Predecessor)
		return p.finish()
	}
	p.compare()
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
		p.noteHealth()
	}
	p.noteFreeze()
	return p.finish()
}

// A planner makes one plan. It reads the live cluster into the shape of a spec,
// finds the differences, overlays those in scope to get the target, checks the
// target as a whole, and then asks each setting for its steps.
type planner struct {
	Input
	declared *slipwayv1.ClusterSpec // Want, resolved
	cluster  *clusterSubject
	pools    []*poolSubject // those that are both declared and live

	removals    field.Set // what must become unset
	differences []difference
	versions    upgrades
	drafts      []*draft
	plan        Plan
}

func newPlanner(in Input) *planner {
	p := &planner{Input: in, declared: spec.Resolve(in.Name, in.Want)}
	// A subnetwork's short name lies in the network's project, which only the cluster may know.
	if n := in.Want.GetNetworking(); n.GetNetwork() == "" && n.GetSubnetwork() != "" {
		known := cmp.Or(in.Live.Cluster, cmp.Or(in.Predecessor, &Live{}).Cluster).GetNetworkConfig().GetNetwork()
		within := &slipwayv1.ClusterSpec{Networking: &slipwayv1.Networking{Network: known, Subnetwork: n.GetSubnetwork()}}
		p.declared.Networking.Subnetwork = spec.Resolve(in.Name, within).GetNetworking().GetSubnetwork()
	}
	return p
}

func (p *planner) warn(at field.Path, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if !slices.ContainsFunc(p.plan.Warnings, func(w *slipwayv1.Warning) bool { return w.GetField() == string(at) && w.GetMessage() == message }) {
		p.plan.Warnings = append(p.plan.Warnings, &slipwayv1.Warning{Field: string(at), Message: message})
	}
}

func (p *planner) refuse(reason fault.Reason, at field.Path, format string, args ...any) {
	p.plan.Refusals.Addf(reason, at, format, args...)
}

func (p *planner) settle(format string, args ...any) {
	if p.plan.Settling == "" {
		p.plan.Settling = fmt.Sprintf(format, args...)
	}
}

// checkTarget refuses the combinations that the changes would bring about. What
// the cluster already lives with is no concern of this plan.
func (p *planner) checkTarget() {
	changed := fieldsOf(p.differences)
	if len(changed) == 0 {
		return
	}
	p.report(where(spec.Conflicts(p.Name, p.cluster.target, p.Now), func(c spec.Conflict) bool { return involves(c, changed) }))

	// New pools run before old ones go, so for a while the pod range must hold both.
	leaving := fieldsOf(where(p.differences, difference.removesPool))
	if len(leaving) == 0 || len(p.plan.Refusals) > 0 {
		return
	}
	for _, c := range spec.Conflicts(p.Name, field.Overlay(p.cluster.target, p.cluster.got, leaving), p.Now) {
		if c.Field == "spec.networking.podCidr" && !c.Doubtful && involves(c, changed.Without(leaving)) {
			p.refuse(fault.InvalidSpec, c.Field, "while the old pools still run, %s, or remove the old pools in an earlier request", c.Message)
		}
	}
}

func involves(c spec.Conflict, fields field.Set) bool {
	return fields.Overlaps(c.Field) || slices.ContainsFunc(c.With, fields.Overlaps)
}

func (p *planner) report(conflicts []spec.Conflict) {
	validated := spec.Conflicts(p.Name, p.declared, p.Now)
	for _, c := range conflicts {
		pool, inPool := c.Field.PoolName()
		switch {
		case p.leftToGKE(c.Field):
		case !c.Doubtful && inPool && named(p.declared.GetNodePools(), pool) == nil:
			p.refuse(fault.InvalidSpec, c.Field, "%s (first add the pool to nodePools, as it is not in the spec)", c.Message)
		case !c.Doubtful:
			p.refuse(fault.InvalidSpec, c.Field, "%s", c.Message)
		case !slices.ContainsFunc(validated, func(v spec.Conflict) bool { return v.Field == c.Field && v.Message == c.Message }):
			p.warn(c.Field, "%s", c.Message) // spec.Validate has given the others
		}
	}
}

// leftToGKE reports whether the path lies in a pool that GKE made and looks after.
func (p *planner) leftToGKE(at field.Path) bool {
	pool, _ := at.PoolName()
	return named(p.Live.Cluster.GetNodePools(), pool).GetAutoscaling().GetAutoprovisioned() && !p.ours(pool)
}

// warnOfUnset tells whoever drops a field that this does not turn it off.
func (p *planner) warnOfUnset() {
	declared, target := field.Leaves(p.declared), field.FlattenSpec(p.cluster.target)
	owned := ownedFields(clusterSettings, field.Spec)
	for _, pool := range p.pools {
		owned = append(owned, ownedFields(poolSettings, pool.at)...)
	}
	for _, path := range field.Leaves(p.cluster.owned).Within(p.Scope).Without(declared).Without(owned).Without(p.removals) {
		if value, ok := target[path]; ok {
			p.warn(path, "Slipway no longer manages it, and leaves it as it is, %s; to change it, set it", value)
		}
	}
}

func (p *planner) addSteps() {
	p.cluster.addSteps(clusterSettings)
	p.addPools()
	for _, pool := range p.pools {
		pool.addSteps(poolSettings)
	}
	p.removePools()
	p.orderDependencies()
	p.respectMigration()
}
