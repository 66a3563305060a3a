package cluster

import (
	"slices"
	"time"

	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

// GKE recreates nodes in the maintenance window, which may be days away. An
// operation that has nothing else left to do steps aside: it keeps the fields that
// it awaits, gives up the others, and lets later operations run. A later one that
// touches an awaited field steps aside too, so that each field's changes keep their order.

// awaitingNodes returns the fields that cannot be finished until GKE has recreated nodes.
func awaitingNodes(fresh plan.Plan, left remaining) field.Set {
	fields := fresh.Migrating.Union(changedFields(left.waitsForNodes...))
	for _, step := range left.waitsForNodes {
		if step.Tidies != "" {
			fields = append(fields, step.Tidies)
		}
	}
	return fields
}

// awaitedAhead returns the fields that the operations ahead of op await; those of
// all operations if op is not in the queue.
func (r *Record) awaitedAhead(op *Operation) (fields field.Set) {
	for _, earlier := range r.Queue {
		if earlier == op {
			break
		}
		fields = fields.Union(earlier.Awaits)
	}
	return fields
}

// heldUpBy returns the earlier operation that this one must wait for, or nil.
// Steps decide that, not the fields named: applying a whole spec names them all.
func (a *advance) heldUpBy(in plan.Input, fresh plan.Plan) *Operation {
	op := a.op
	for _, earlier := range a.r.Queue[:slices.Index(a.r.Queue, op)] {
		if len(earlier.Awaits) == 0 {
			continue
		}
		// Wanting the old value back takes no step now, but will once the other is done.
		touched := unsettled(fresh).Union(field.Diff(earlier.Want, op.Want).Within(in.Scope))
		// If it asks for nothing else, ending now would report what is not yet so.
		awaited := earlier.Awaits.Union(fresh.Migrating).Index()
		asksNothingElse := !slices.ContainsFunc(op.Fields, func(path field.Path) bool { return !awaited.Covers(path) })
		if len(touched.Within(earlier.Awaits)) > 0 || asksNothingElse && len(op.Fields.Within(earlier.Awaits)) > 0 {
			return earlier
		}
	}
	return nil
}

// stepAsideFor waits for an earlier operation to end.
func (a *advance) stepAsideFor(earlier *Operation, in plan.Input, fresh plan.Plan) {
	awaits := unsettled(fresh)
	if fresh.Replaces { // its create names every field, and changes few of them
		awaits = field.Diff(a.r.Applied, in.Want).Union(changedFields(slices.DeleteFunc(slices.Clone(fresh.Steps), func(s plan.Step) bool {
			return s.Request.Method() != plan.DeleteCluster
		})...))
	}
	shared := a.r.awaitedAhead(a.op).Within(in.Scope)
	a.op.show(fresh)
	a.stepAside(in, fresh, awaits.Union(shared).Union(fresh.Migrating))
	a.op.Metadata.WaitingFor = earlier.Name() + ", which has yet to finish " + earlier.Awaits.Summary()
}

// stepAsideForNodes waits for GKE to recreate nodes.
func (a *advance) stepAsideForNodes(in plan.Input, fresh plan.Plan, left remaining) {
	what := plan.MigrationUnderWay
	if len(left.waitsForNodes) > 0 {
		what = left.waitsForNodes[0].WaitsFor
	}
	if earlier := a.r.first(func(op *Operation) bool { return op == a.op || len(op.Awaits) > 0 }); earlier != a.op {
		what += ", as does " + earlier.Name()
	}
	a.stepAside(in, fresh, awaitingNodes(fresh, left).Union(unsettled(fresh)))
	a.stayAside(what)
	// Until the window opens there is nothing to ask GKE, and a sweep notices any surprise.
	if opens := spec.NextMaintenance(plan.Observe(a.r.Name, a.r.Live).GetMaintenance(), a.now); opens.After(a.now) {
		a.op.Resume, a.op.Waits = opens, 0
	}
}

func (a *advance) stepAside(in plan.Input, fresh plan.Plan, awaits field.Set) {
	a.takeAsApplied(in, fresh, nil)
	a.op.Fields, a.op.Awaits, a.op.Resume = awaits, awaits, time.Time{}
	a.enter(a.op, Aside)
}

// stayAside looks again after a while.
func (a *advance) stayAside(what string) {
	a.enter(a.op, Aside)
	a.backOff(what)
	a.op.Resume = a.afterBackoff(a.op)
}

// resumeAside queues again the operations that have stepped aside and are ready.
// In a pause they stay, and so make no call.
func (a *advance) resumeAside(ready func(*Operation) bool) {
	for _, op := range a.r.Queue {
		switch {
		case op.Phase != Aside || !ready(op):
		case a.r.Pause(a.now) != nil:
			op.Resume = a.now
		default:
			a.enter(op, Queued)
		}
	}
}
