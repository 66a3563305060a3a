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
	p := newPlanner(in, resolveWant(in))
	if in.Live.Cluster == nil {
		p.create(in.Predecessor)
		return p.finish()
	}
	p.compare(Observe(in.Name, in.Live))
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
	// Scope hides Input.Scope. Settings add the fields that must change together.
	Scope    *field.Index
	declared *slipwayv1.ClusterSpec // Want, resolved
	applied  field.Values           // Applied, resolved; nil until cannotJudge needs it
	cluster  *clusterSubject
	pools    []*poolSubject // those that are both declared and live

	// The pools of each input, by name.
	livePools                                          map[string]*containerpb.NodePool
	declaredPools, wantPools, ownedPools, appliedPools map[string]*slipwayv1.NodePool

	removals    field.Set // what must become unset
	unmanaged   field.Set // what is no longer declared, and stays as it is
	differences []difference
	wholePools  map[string][]difference // the difference that adds or removes a pool, by its name
	movedPools  map[string]bool         // those that have a step that changes their zones
	versions    upgrades
	drafts      []*draft
	plan        Plan
}

func newPlanner(in Input, declared *slipwayv1.ClusterSpec) *planner {
	return &planner{
		Input: in, Scope: in.Scope.Index(), declared: declared,
		livePools: byName(in.Live.Cluster.GetNodePools()), declaredPools: byName(declared.GetNodePools()),
		wantPools: byName(in.Want.GetNodePools()), ownedPools: byName(in.Owned.GetNodePools()), appliedPools: byName(in.Applied.GetNodePools()),
		wholePools: map[string][]difference{}, movedPools: map[string]bool{},
	}
}

func resolveWant(in Input) *slipwayv1.ClusterSpec {
	declared := spec.Resolve(in.Name, in.Want)
	// A subnetwork's short name lies in the network's project, which only the cluster may know.
	if n := in.Want.GetNetworking(); n.GetNetwork() == "" && n.GetSubnetwork() != "" {
		known := cmp.Or(in.Live.Cluster, cmp.Or(in.Predecessor, &Live{}).Cluster).GetNetworkConfig().GetNetwork()
		within := &slipwayv1.ClusterSpec{Networking: &slipwayv1.Networking{Network: known, Subnetwork: n.GetSubnetwork()}}
		declared.Networking.Subnetwork = spec.Resolve(in.Name, within).GetNetworking().GetSubnetwork()
	}
	return declared
}

// warn adds a warning. finish drops the repeats.
func (p *planner) warn(at field.Path, format string, args ...any) {
	p.plan.Warnings = append(p.plan.Warnings, &slipwayv1.Warning{Field: string(at), Message: fmt.Sprintf(format, args...)})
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
	p.report(conflictsInvolving(changed, spec.Conflicts(p.Name, p.cluster.target, p.Now)))

	// New pools run before old ones go, so for a while the pod range must hold both.
	leaving := fieldsOf(where(p.differences, difference.removesPool))
	if len(leaving) == 0 || len(p.plan.Refusals) > 0 {
		return
	}
	meanwhile := field.Overlay(p.cluster.target, p.cluster.got, leaving)
	for _, c := range conflictsInvolving(changed.Without(leaving), spec.Conflicts(p.Name, meanwhile, p.Now)) {
		if c.Field == "spec.networking.podCidr" && !c.Doubtful {
			p.refuse(fault.InvalidSpec, c.Field, "while the old pools still run, %s, or remove the old pools in an earlier request", c.Message)
		}
	}
}

func conflictsInvolving(fields field.Set, conflicts []spec.Conflict) []spec.Conflict {
	if len(conflicts) == 0 {
		return nil
	}
	index := fields.Index()
	return where(conflicts, func(c spec.Conflict) bool {
		return index.Overlaps(c.Field) || slices.ContainsFunc(c.With, index.Overlaps)
	})
}

func (p *planner) report(conflicts []spec.Conflict) {
	if len(conflicts) == 0 {
		return
	}
	wording := func(c spec.Conflict) [2]string { return [2]string{string(c.Field), c.Message} }
	validated := setOf(mapped(spec.Conflicts(p.Name, p.declared, p.Now), wording))
	for _, c := range conflicts {
		pool, inPool := c.Field.PoolName()
		switch {
		case p.leftToGKE(c.Field):
		case !c.Doubtful && inPool && p.declaredPools[pool] == nil:
			p.refuse(fault.InvalidSpec, c.Field, "%s (first add the pool to nodePools, as it is not in the spec)", c.Message)
		case !c.Doubtful:
			p.refuse(fault.InvalidSpec, c.Field, "%s", c.Message)
		case !validated[wording(c)]:
			p.warn(c.Field, "%s", c.Message) // spec.Validate has given the others
		}
	}
}

// leftToGKE reports whether the path lies in a pool that GKE made and looks after.
func (p *planner) leftToGKE(at field.Path) bool {
	pool, _ := at.PoolName()
	return p.livePools[pool].GetAutoscaling().GetAutoprovisioned() && !p.ours(pool)
}

// warnOfUnset tells whoever drops a field that this does not turn it off.
func (p *planner) warnOfUnset() {
	for _, leaf := range field.Select(p.cluster.target, where(p.unmanaged.Without(p.removals), p.Scope.Overlaps)) {
		p.warn(leaf.Path, "Slipway no longer manages it, and leaves it as it is, %s; to change it, set it", leaf.Text)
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
