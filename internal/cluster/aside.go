package cluster

import (
	"slices"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

// GKE recreates nodes in the maintenance window, which may be days away. An
// operation that has nothing else left to do steps aside: it keeps the fields that
// it awaits, gives up the others, and lets later operations run. A later one that
// touches an awaited field steps aside too, so that each field's changes keep their order.

// awaitingNodes returns the fields that cannot be finished until GKE has recreated nodes.
func awaitingNodes(fresh plan.Plan, left remaining) field.Set {
	return fresh.Migrating.Union(fieldsOf(left.waitsForNodes...))
}

// fieldsOf returns the fields that the steps change, or clear up after.
func fieldsOf(steps ...plan.Step) field.Set {
	fields := changedFields(steps...)
	for _, step := range steps {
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

// withMigrationAhead plans the dataplane as an earlier operation will change it. A whole spec that only
// repeats V2 would otherwise plan to a new cluster until that has begun, and none of its steps could run.
// The migration's steps never become this operation's: it leaves them out, or waits for them.
func (a *advance) withMigrationAhead(in plan.Input) plan.Input {
	for _, earlier := range a.ahead() {
		if earlier.AllowPreview && earlier.Awaits.Covers(settings.Dataplane.Path()) {
			in.AllowPreview, in.AllowPolicyGap = true, in.AllowPolicyGap || earlier.AllowPolicyGap
		}
	}
	return in
}

// withoutAwaited returns the plan without the steps and refusals that are an earlier operation's
// business: it awaits their fields, with the values that this one wants too.
func (a *advance) withoutAwaited(fresh plan.Plan) plan.Plan {
	var theirs field.Set
	for _, earlier := range a.ahead() { // of several that await a field, the last counts
		theirs = theirs.Without(earlier.Awaits).Union(earlier.Awaits.Without(field.Diff(earlier.Want, a.op.Want)))
	}
	if len(theirs) == 0 || fresh.Replaces {
		return fresh
	}
	own, isTheirs, needed := fresh, theirs.Index().Covers, map[string]bool{}
	own.Refusals = slices.DeleteFunc(slices.Clone(fresh.Refusals), func(v fault.Violation) bool { return isTheirs(v.Field) })
	own.Steps = nil
	for _, step := range slices.Backward(fresh.Steps) {
		fields := fieldsOf(step)
		if needed[step.Key] || len(fields) == 0 || slices.ContainsFunc(fields, func(path field.Path) bool { return !isTheirs(path) }) {
			own.Steps = append(own.Steps, step)
			for _, key := range step.After {
				needed[key] = true
			}
		}
	}
	slices.Reverse(own.Steps)
	return own
}

// ahead returns the operations that have stepped aside in front of the current one.
func (a *advance) ahead() []*Operation {
	ahead := slices.Clone(a.r.Queue[:slices.Index(a.r.Queue, a.op)])
	return slices.DeleteFunc(ahead, func(op *Operation) bool { return len(op.Awaits) == 0 })
}

// heldUpBy returns the earlier operation that this one must wait for, or nil.
// Steps decide that, not the fields named: applying a whole spec names them all.
func (a *advance) heldUpBy(in plan.Input, own plan.Plan) *Operation {
	op := a.op
	var awaitedLater field.Set
	for _, earlier := range slices.Backward(a.ahead()) {
		// Wanting the old value back takes no step now, but will once the other is done.
		touched := unsettled(own).Union(field.Diff(earlier.Want, op.Want).Within(in.Scope).Without(awaitedLater))
		// A pool that the other has yet to create or to grow may be meant to take over the pods.
		losesCapacity := own.Impact() == slipwayv1.Plan_DELETE_NODE_POOL && earlier.Awaits.Overlaps(spec.NodePools.Path())
		if len(touched.Within(earlier.Awaits)) > 0 || losesCapacity || op.onlyRepeats(earlier, own) {
			return earlier
		}
		awaitedLater = awaitedLater.Union(earlier.Awaits)
	}
	return nil
}

// onlyRepeats reports whether all that the operation asks for is what an earlier one awaits.
// It then waits too, so that a script that is run again is not told of success too soon.
func (o *Operation) onlyRepeats(earlier *Operation, own plan.Plan) bool {
	awaited := earlier.Awaits.Union(own.Migrating).Index()
	namesNothingElse := !slices.ContainsFunc(o.Fields, func(path field.Path) bool { return !awaited.Covers(path) })
	doesNothingElse := o.Repeats && !o.Started() && len(own.Steps) == 0
	return len(o.Fields.Within(earlier.Awaits)) > 0 && (namesNothingElse || doesNothingElse)
}

// stepAsideFor waits for an earlier operation to end.
func (a *advance) stepAsideFor(earlier *Operation, in plan.Input, fresh plan.Plan) {
	a.op.show(fresh)
	a.stepAside(in, fresh, a.unfinished(in, fresh))
	a.op.Metadata.WaitingFor = earlier.Name() + ", which has yet to finish " + earlier.Awaits.Summary()
}

// unfinished returns the fields that the operation keeps if it steps aside with steps left to take.
func (a *advance) unfinished(in plan.Input, fresh plan.Plan) field.Set {
	fields := unsettled(fresh)
	if fresh.Replaces { // its create names every field, and changes few of them
		fields = field.Diff(a.r.Applied, in.Want).Union(changedFields(slices.DeleteFunc(slices.Clone(fresh.Steps), func(s plan.Step) bool {
			return s.Request.Method() != plan.DeleteCluster
		})...))
	}
	return fields.Union(a.r.awaitedAhead(a.op).Within(in.Scope)).Union(fresh.Migrating)
}

// stepAsideForNodes waits for GKE to recreate nodes.
func (a *advance) stepAsideForNodes(in plan.Input, fresh plan.Plan, left remaining) {
	what := settings.MigrationUnderWay
	if len(left.waitsForNodes) > 0 {
		what = left.waitsForNodes[0].WaitsFor
	}
	if earlier := a.r.first(func(op *Operation) bool { return op == a.op || len(op.Awaits) > 0 }); earlier != a.op {
		what += " (" + earlier.Name() + " waits for that too)"
	}
	a.stepAside(in, fresh, awaitingNodes(fresh, left).Union(unsettled(fresh)))
	a.stayAside(what)
	// Until the window opens there is nothing to ask GKE, and a sweep notices any surprise.
	if opens := settings.NextMaintenance(settings.MaintenanceOf(a.r.Live), a.now); opens.After(a.now) {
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
