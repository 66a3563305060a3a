package admission

import (
	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

// mergeClass gives next its effective spec: its own over its class.
func (d *decider) mergeClass(e edit, old, next *slipwayv1.Cluster) (problems fault.List) {
	r := d.Record
	sent := e.asks(e.sent)
	if d.takesClass(e, old, next) {
		class, known := d.config.Class(next.GetClass())
		if !known && next.GetClass() != "" {
			problems.Addf(fault.InvalidSpec, "class", "there is no class %q; %s", next.GetClass(), suggest(next.GetClass(), d.config.Classes))
		}
		r.ClassSpec, next.ClassDigest = class.GetSpec(), class.Digest
		if r.ClassSpec != nil {
			// Two spellings of one key in a `gke` would merge as two keys.
			r.ClassSpec = settings.All.Normalize(r.ClassSpec)
			if next.GetClassDigest() != old.GetClassDigest() {
				sent = field.Merge(class.GetSpec(), sent)
			}
		}
	}
	problems = append(problems, d.recordSuccessions(e, old, next)...)
	if !d.is(changev1.Change_ROLLBACK) { // that brings back what a revision meant then
		problems = append(problems, settings.All.ValidateSent(sent)...)
		next.Spec = settings.All.ApplyImplied(e.asks(e.patch.GetSpec()), inherited(r.ClassSpec, next), old.GetSpec(), next.GetSpec())
	}
	merged, before := field.Clone(settings.All.Over(inherited(r.ClassSpec, next), next.GetSpec())), old.GetEffectiveSpec()
	next.EffectiveSpec = merged
	if len(merged.GetNodePools()) > 0 || merged.GetMode() == slipwayv1.ClusterSpec_AUTOPILOT {
		return problems
	}
	switch {
	case d.creates() || (before.GetMode() == slipwayv1.ClusterSpec_AUTOPILOT && merged.GetMode() == slipwayv1.ClusterSpec_STANDARD):
		next.Spec.NodePools = spec.WithDefaultPool(merged).GetNodePools()
	case len(old.GetSpec().GetNodePools()) == 0: // any that it has came from a class
		next.Spec.NodePools = before.GetNodePools()
	default:
		problems.Addf(fault.InvalidSpec, field.Pool(before.GetNodePools()[0].GetName()), "the last pool cannot be removed; add another in the same request, or scale it to 0")
	}
	merged.NodePools = next.GetSpec().GetNodePools()
	return problems
}

// takesClass reports whether an edit takes the class as it is now. A patch of labels
// never brings along an edit to the class, and applying a file none to a pinned one.
func (d *decider) takesClass(e edit, old, next *slipwayv1.Cluster) bool {
	switch class, _ := d.config.Class(next.GetClass()); {
	case d.creates():
		return true
	case class.GetPinned() && next.GetClass() == old.GetClass():
		return e.masked.Covers("class") && !e.masked.Covers(field.Spec)
	default:
		return e.paths.Covers("class") || e.paths.Covers(field.Spec)
	}
}

// checkMaskedPools refuses a mask that names a pool to no effect.
func (d *decider) checkMaskedPools(e edit, old, next *slipwayv1.Cluster) (problems fault.List) {
	poolsOf := func(specs ...*slipwayv1.ClusterSpec) map[string]bool {
		names := map[string]bool{}
		for _, s := range specs {
			for _, pool := range s.GetNodePools() {
				names[pool.GetName()] = true
			}
		}
		return names
	}
	own, ofClass, owned := poolsOf(old.GetSpec(), next.GetSpec()), poolsOf(d.Record.ClassSpec), poolsOf(d.Record.Owned)
	replaced := byPredecessor(next.GetSuccessions())
	for _, path := range e.masked {
		switch name, inPool := path.PoolName(); {
		case !inPool || own[name] || replaced[name] != nil:
		case path == field.Pool(name) && ofClass[name]:
			problems.Addf(fault.InvalidSpec, path, "the pool comes from the class %s; scale it to 0, or choose another class", next.GetClass())
		case !ofClass[name] && !owned[name]:
			problems.Addf(fault.InvalidRequest, "updateMask", "neither the cluster nor the request has a pool %q; check its name", name)
		}
	}
	return problems
}

// NoteClass adds the condition that says whether a cluster has its class as that is now.
func (c *Config) NoteClass(cluster *slipwayv1.Cluster) {
	if cluster.GetClass() == "" || cluster.GetStatus() == nil {
		return
	}
	condition := &slipwayv1.Condition{Type: "ClassCurrent", Status: slipwayv1.Condition_FALSE}
	switch class, known := c.Class(cluster.GetClass()); {
	case !known:
		condition.Reason, condition.Message = "ClassRemoved", "The class is no longer configured. Name another, or none."
	case class.Digest != cluster.GetClassDigest() && class.GetPinned():
		condition.Reason, condition.Message = "ClassChanged", "The class has changed, and is pinned. To take the change, run `slipway take-class`, or send an update whose mask is `class`."
	case class.Digest != cluster.GetClassDigest():
		condition.Reason, condition.Message = "ClassChanged", "The class has changed. Apply the cluster again, or send its class, to take the change."
	default:
		condition.Status, condition.Reason = slipwayv1.Condition_TRUE, "Current"
	}
	cluster.Status.Conditions = append(cluster.Status.Conditions, condition)
}
