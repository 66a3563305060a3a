package cluster

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
)

var errCancelled = fault.New(fault.Cancelled, "", "the operation was cancelled; what it had already done was not undone")

// giveUp marks the steps that had no effect as failed, and returns their
// error; nil if there are none.
func (a *advance) giveUp(ignored []plan.Step) error {
	for _, step := range ignored {
		a.op.setStepState(step.Key, slipwayv1.Step_FAILED)
	}
	fields := changedFields(ignored...)
	a.r.Rolls = slices.DeleteFunc(a.r.Rolls, func(r plan.Roll) bool { return fields.Overlaps(r.Field) })
	return notApplied(ignored)
}

func notApplied(steps []plan.Step) error {
	const advice = "look for a policy or another tool that overrides it, then reconcile"
	var problems fault.List
	for _, step := range steps {
		for _, change := range step.Changes {
			problems.Addf(fault.NotApplied, field.Path(change.GetField()), "GKE accepted the change to %s, but it still reads %s; %s",
				cmp.Or(change.GetNewValue(), "nothing"), orUnset(change.GetOldValue()), advice)
		}
		if len(step.Changes) == 0 {
			problems.Addf(fault.NotApplied, "", "GKE accepted %q, but nothing changed; %s", step.Description, advice)
		}
	}
	return problems.Err()
}

// endVerified ends the operation after a fresh read, and takes what that shows
// to be right as applied, even if the operation as a whole has failed.
func (a *advance) endVerified(in plan.Input, fresh plan.Plan, err error) {
	r, op := a.r, a.op
	var failed field.Set
	if op.Failure != nil {
		failed = op.Failure.Fields
	}
	a.takeAsApplied(in, fresh, failed)
	if err == nil || op.started() {
		a.notePendingEffects(in, fresh)
	}
	if left := r.awaitedAhead(op).Within(in.Scope); err == nil && len(left) > 0 {
		op.warn(&slipwayv1.Warning{Field: string(left[0]), Message: "an earlier operation, which is still open, answers for " + left.Summary()})
	}
	a.end(err)
}

// notePendingEffects tells what GKE, and then Slipway, will do after the operation.
func (a *advance) notePendingEffects(in plan.Input, fresh plan.Plan) {
	r, m := a.r, a.op.Metadata
	r.FollowUps = r.FollowUps.Without(in.Scope)
	for _, roll := range r.Rolls {
		if in.Scope.Overlaps(roll.Field) {
			m.PendingEffects = append(m.PendingEffects, roll.Effect)
		}
	}
	for _, step := range fresh.Steps {
		if step.Background {
			r.FollowUps = r.FollowUps.Union(field.Set{step.Tidies})
			m.PendingEffects = append(m.PendingEffects, "After that, in the background: "+step.Description)
		}
	}
}

// unsettled returns the fields that the plan would change, refuses, or finds unhealthy.
func unsettled(fresh plan.Plan) field.Set {
	fields := changedFields(fresh.Steps...)
	for _, problem := range slices.Concat(fresh.Refusals, fresh.Unhealthy) {
		if problem.Field != "" {
			fields = append(fields, problem.Field)
		}
	}
	return fields
}

// takeAsApplied takes every field in scope that the plan has nothing against as
// applied. It takes none on a read that cannot show them all.
func (a *advance) takeAsApplied(in plan.Input, fresh plan.Plan, failed field.Set) {
	r := a.r
	if r.Presence != Ours || r.Phase != Established || !Runs(r.Live.Cluster) || fresh.Replaces || fresh.Settling != "" || a.reading.Known != nil {
		return
	}
	open := slices.Concat(failed, unsettled(fresh), fresh.Migrating, r.awaitedAhead(a.op).Within(in.Scope))
	r.Owned = field.Overlay(field.Overlay(r.Owned, in.Want, in.Scope), r.Owned, open)
	if len(open) > 0 {
		a.applyPartly(in, open)
		return
	}
	r.Applied = in.Want
	if len(fresh.Unhealthy) == 0 {
		r.Predecessor = nil
	}
}

// applyPartly leaves the open fields as they were, and makes no new drift.
//
// Half of a change can mean something that neither the old nor the new spec
// does: a starting size whose autoscaling failed reads as a fixed size, which a
// correction would then enforce. Such a field is left unapplied too.
func (a *advance) applyPartly(in plan.Input, open field.Set) {
	r, before := a.r, a.r.Applied
	partly := field.Overlay(in.Want, before, open)
	if proto.Equal(partly, before) {
		return
	}
	drifted := driftedFields(r.Drift(in.Versions, in.Now))
	for r.Applied = partly; ; {
		caused := driftedFields(r.Drift(in.Versions, in.Now)).Without(drifted)
		moved := field.Diff(before, r.Applied)
		mended := field.Overlay(field.Overlay(r.Applied, before, moved.Within(caused)), nil, caused.Without(moved))
		if proto.Equal(mended, r.Applied) {
			return
		}
		r.Applied, drifted = mended, drifted.Union(caused)
	}
}

// end ends the operation that is being worked on with err, which is nil for success.
func (a *advance) end(err error) {
	r, op := a.r, a.op
	if successor := a.pendingDelete(); r.Committed(op) && successor != nil && successor != op {
		// Cancelling the delete from now on would leave neither the old cluster nor a new one.
		successor.Progress = Written
	} else if r.Phase == Replacing {
		a.move(Established)
	}
	a.dequeue(op, err)
}

// endCancelled ends the operations that were cancelled while they waited behind or beside another.
func (a *advance) endCancelled() {
	for _, op := range slices.Clone(a.r.Queue) {
		if (op.Phase == Queued || op.Phase == Aside) && op.CancelRequested() && !a.r.Committed(op) {
			a.dequeue(op, errCancelled)
		}
	}
}

// dequeue ends an operation, and if it did not succeed, the updates that were counting on it.
func (a *advance) dequeue(op *Operation, err error) {
	r := a.r
	behind := r.Queue[slices.Index(r.Queue, op)+1:]
	a.finish(op, err)
	a.noteResult(op, err)
	// No request builds on what Slipway does unasked, or on an operation that has stepped aside.
	if err != nil && op.Metadata.GetActor() != SystemActor && len(op.Awaits) == 0 {
		for _, later := range behind {
			if !later.DropsRecord() && !later.CancelRequested() && len(later.Awaits) == 0 && later.Phase == Queued {
				a.finish(later, fault.New(fault.EarlierOperationFailed, "",
					"it was queued behind %s, which did not succeed; look at that, then send this request again", op.Name()))
			}
		}
	}
	r.Queue = slices.DeleteFunc(r.Queue, (*Operation).Done)
	a.resumeAside(func(waiting *Operation) bool { return len(op.Awaits) > 0 || waiting.Resume.IsZero() })
}

// finish ends an operation, with the event of that.
func (a *advance) finish(op *Operation, err error) {
	a.enter(op, Ended)
	op.End(err, a.now)
	kind, what := slipwayv1.ClusterEvent_OPERATION_SUCCEEDED, "verified"
	if err != nil {
		kind, what = slipwayv1.ClusterEvent_OPERATION_FAILED, op.Error.GetMessage()
	}
	a.Ended, a.Events = append(a.Ended, op), append(a.Events, op.Event(kind, op.Metadata.GetActor(), what))
}

// noteResult keeps what the end of an operation means for later corrections and for the status.
func (a *advance) noteResult(op *Operation, err error) {
	r := a.r
	switch {
	case op.Verb() == slipwayv1.OperationMetadata_CORRECT && err != nil:
		for _, path := range op.Fields {
			if correction, ok := r.Corrections[path]; ok {
				correction.Failed = true
				r.Corrections[path] = correction
			}
		}
	case op.Metadata.GetActor() == SystemActor && !op.DropsRecord():
	case err != nil:
		r.LastFailure = err.Error()
	default: // someone has looked at these fields, so corrections may start afresh
		for _, path := range field.Set(slices.Collect(maps.Keys(r.Corrections))).Within(op.Fields) {
			delete(r.Corrections, path)
		}
		r.Restored = r.Restored && op.Verb() != slipwayv1.OperationMetadata_RECONCILE
	}
}
