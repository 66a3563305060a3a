package cluster

import (
	"cmp"
	"maps"
	"slices"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
)

var errCancelled = fault.New(fault.Cancelled, "", "the operation was cancelled; what it had already done was not undone")

// giveUp marks the steps that had no effect as failed, and returns their error.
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
// One that has turned Calico off first puts that right.
func (a *advance) endVerified(in plan.Input, fresh plan.Plan, err error) {
	if a.staysOpenForGap(err) {
		return
	}
	r, op := a.r, a.op
	var failed field.Set
	if op.Failure != nil {
		failed = op.Failure.Fields
	}
	a.takeAsApplied(in, fresh, failed)
	if err == nil || op.Started() {
		a.notePendingEffects(in, fresh)
	}
	if left := r.awaitedAhead(op).Within(in.Scope); err == nil && len(left) > 0 {
		op.warn(&slipwayv1.Warning{Field: string(left[0]), Message: "an earlier operation, which is still open, answers for " + left.Summary()})
	}
	a.endCurrent(err)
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

// endCurrent ends the operation that is being worked on with err, which is nil for success.
func (a *advance) endCurrent(err error) {
	r, op := a.r, a.op
	if successor := a.pendingDelete(); r.CannotStop(op) && successor != nil && successor != op {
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
		if (op.Phase == Queued || op.Phase == Aside) && op.CancelRequested() && !a.r.CannotStop(op) {
			a.dequeue(op, errCancelled)
		}
	}
}

// dequeue ends an operation, and if it did not succeed, the updates that were counting on it.
func (a *advance) dequeue(op *Operation, err error) {
	r := a.r
	behind := r.Queue[slices.Index(r.Queue, op)+1:]
	a.markEnded(op, err)
	a.noteResult(op, err)
	// No request builds on what Slipway does unasked, on an operation that has stepped aside, or on one that a rollout withdraws.
	withdrawn := op.Rollout() != "" && op.CancelRequested() && !op.Started()
	if err != nil && op.Metadata.GetActor() != SystemActor && len(op.Awaits) == 0 && !withdrawn {
		for _, later := range behind {
			if !later.DropsRecord() && !later.CancelRequested() && len(later.Awaits) == 0 && later.Phase == Queued {
				a.markEnded(later, fault.New(fault.EarlierOperationFailed, "",
					"it was queued behind %s, which did not succeed; look at that, then send this request again", op.Name()))
			}
		}
	}
	r.Queue = slices.DeleteFunc(r.Queue, (*Operation).Done)
	a.resumeAside(func(waiting *Operation) bool { return len(op.Awaits) > 0 || waiting.Resume.IsZero() })
}

// markEnded sets an operation's result, and adds the event of that. It leaves the queue alone.
func (a *advance) markEnded(op *Operation, err error) {
	a.enter(op, Ended)
	op.End(err, a.now)
	kind, what := slipwayv1.ClusterEvent_OPERATION_SUCCEEDED, "verified"
	if err != nil {
		kind, what = slipwayv1.ClusterEvent_OPERATION_FAILED, op.Error.GetMessage()
		a.r.noteFailedChanges(op)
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
