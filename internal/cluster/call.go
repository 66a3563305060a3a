package cluster

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
)

const (
	// How often a write may go wrong in these ways before its operation fails.
	maxTransientErrors = 3
	maxStaleErrors     = 10 // about three minutes' worth
	maxInternalErrors  = 12 // half a minute's worth, or ten minutes' if they are timeouts
	// slotLifetime keeps operations that waited for something else from all
	// writing at once, on slots that they took long ago.
	slotLifetime = 2 * time.Minute
	// recentCalls is how many of our GKE operations a record remembers.
	recentCalls = 16
)

// send notes the intent to make a step's write, and asks for it. GKE has no
// request ids, so the stored intent is all that tells a later pass to look first.
func (a *advance) send(in plan.Input, step plan.Step) {
	r, op := a.r, a.op
	switch {
	case r.Pause(a.now) != nil:
		a.waitOutPause()
		return
	case a.now.Sub(op.Slot) > slotLifetime:
		a.Effect = ReserveSlot{}
		return
	}
	op.Call = a.newCall(step)
	switch method := step.Request.Method(); {
	case method == plan.CreateCluster:
		// From here on it answers for the whole cluster, whose id is not known.
		op.Want, op.Fields, op.Call.Fields = in.Want, field.Set{field.Spec}, nil
		r.PreviousID = cmp.Or(r.GKEID, r.PreviousID)
		r.GKEID, r.CreationFailed = "", false
	case method == plan.DeleteCluster && !op.DropsRecord() && r.Phase.HasRun():
		r.Predecessor = new(r.Live)
		a.move(Replacing)
	case step.Key == settings.OpensPolicyGap:
		op.Gap = GapOpen
	}
	a.enter(op, Sending)
	op.Slot, op.Metadata.WaitingFor = time.Time{}, ""
	op.setStepState(step.Key, slipwayv1.Step_RUNNING)
	// The deadline counts from before the intent is stored, so a worker that was frozen since sends nothing.
	a.Effect = Write{Step: step, Deadline: a.now.Add(a.config.WriteTimeout)}
}

func (a *advance) newCall(step plan.Step) *Call {
	call := &Call{
		Key: step.Key, Fields: changedFields(step), Method: step.Request.Method(), Pool: step.Pool,
		Disrupts: step.Impact > slipwayv1.Plan_IN_PLACE && !a.op.DropsRecord(),
		Sent:     a.now, Deadline: a.now.Add(a.config.WriteTimeout * 4 / 3),
	}
	switch request := step.Request.GKE.(type) {
	case *containerpb.CreateNodePoolRequest:
		call.Creates = []string{step.Pool}
	case *containerpb.CreateClusterRequest:
		call.FormerID = a.r.RanID
		for _, pool := range request.GetCluster().GetNodePools() {
			call.Creates = append(call.Creates, pool.GetName())
		}
	}
	if step.PendingEffect != "" {
		call.Roll = new(plan.NewRoll(step, a.r.Live, a.now))
	}
	if step.Tidies != "" {
		step.PendingEffect = "GKE recreates the nodes, as it must before this: " + step.Description
		call.Prerequisite = new(plan.NewRoll(step, a.r.Live, a.now))
	}
	return call
}

// repeatable reports whether the operation's call, if it got no answer, can be made
// again while it may still land. A late delete could hit whatever has the name next.
func (o *Operation) repeatable() bool {
	deletes := o.Call.Method == plan.DeleteCluster || o.Call.Method == plan.DeleteNodePool
	return o.DropsRecord() || !o.Call.Disrupts && !deletes
}

func (a *advance) onReply(said Reply) {
	switch err := said.Err; {
	case err == nil:
		a.accepted(said.Operation)
	case err.Kind == Unanswered:
		switch { // Unlike an outage, these can meet one request every time, so they are counted.
		case err.Internal:
			a.op.Call.InternalError = err.Message
		case err.TimedOut:
			a.op.Call.InternalError = "it timed out (" + err.Message + "); reconcile to try again, or have the server's --gke-write-timeout raised"
		}
		a.backOff("GKE did not answer: " + err.Message)
	default:
		a.refused(err)
	}
}

// refused handles a write that is known not to have happened.
func (a *advance) refused(err *CallError) {
	op, call := a.op, a.op.Call
	op.Call = nil
	op.setStepState(call.Key, slipwayv1.Step_PENDING)
	if a.r.Phase == Replacing && !op.DropsRecord() {
		a.move(Established)
	}
	if call.Key == settings.OpensPolicyGap {
		op.Gap = NoGap
	}
	switch mayPass := op.TransientErrors < maxTransientErrors; {
	case err.Kind == Busy:
		a.retry("GKE to accept the next step: " + err.Message)
	case err.Kind == Stale && op.StaleErrors < maxStaleErrors:
		op.StaleErrors++
		a.retry("GKE to accept the next step: " + err.Message)
	case err.Kind == NodesOutdated && mayPass:
		if call.Prerequisite != nil { // someone else's change left nodes to recreate, so we had no note of it
			a.addRoll(*call.Prerequisite)
		}
		op.TransientErrors++
		a.retry("GKE to recreate the nodes: " + err.Message)
	case (err.Kind == NotFound || err.Kind == AlreadyExists) && mayPass:
		op.TransientErrors++
		a.retry("a fresh read of the cluster: " + err.Message)
	default:
		a.fail(call, "refused", err)
	}
}

// onFound goes on after a write that got no answer.
func (a *advance) onFound(said Found) {
	op, call := a.op, a.op.Call
	givesUp := call.InternalError != "" && op.InternalErrors+1 >= maxInternalErrors
	switch lapsed := !said.at.Before(call.Deadline); {
	case said.Operation != nil:
		a.accepted(*said.Operation)
		return
	case said.Err != nil && (!a.keepsRefusing(said.Err) || !lapsed):
		a.backOff("GKE cannot be read: " + said.Err.Message)
		return
	case !lapsed && !op.repeatable():
		a.backOff("a call that GKE did not answer to land or lapse, before repeating it")
		return
	case !lapsed && givesUp: // or it could land after the caller was told that it failed
		a.backOff("a call that GKE did not answer to land or lapse, before giving up")
		return
	}
	a.mayHaveLanded(call)
	a.r.UnansweredUntil, op.Call = call.Deadline, nil
	op.setStepState(call.Key, slipwayv1.Step_PENDING)
	if call.InternalError != "" {
		op.InternalErrors++
	}
	if givesUp {
		a.fail(call, "kept failing", &CallError{Reason: fault.GKEFailed, Message: call.InternalError})
		return
	}
	a.enter(op, Planning)
	a.prepare()
}

// mayHaveLanded records what must be known of a write that GKE did not refuse.
func (a *advance) mayHaveLanded(call *Call) {
	r, op := a.r, a.op
	op.Progress = max(op.Progress, Written)
	if op.DropsRecord() {
		return
	}
	r.Owned = field.Combine(r.Owned, field.Overlay(nil, op.Want, r.widen(op.Fields)))
	if call.Method == plan.CreateCluster {
		op.Created = r.GKEID == "" || r.GKEID != call.FormerID
		if r.Phase == New {
			a.move(Creating)
		}
	}
}

// accepted notes that GKE has an operation for the call.
func (a *advance) accepted(started GKEOperation) {
	r, op, call := a.r, a.op, a.op.Call
	a.mayHaveLanded(call)
	if call.Disrupts {
		op.Progress = Disrupted
	}
	call.Operation = started.Name
	r.RecentCalls = append(r.RecentCalls[max(len(r.RecentCalls)-recentCalls+1, 0):], started.Name)
	a.enter(op, Polling)
	a.onPolled(Polled{Operation: started})
}

func (a *advance) onPolled(said Polled) {
	op, call := a.op, a.op.Call
	switch {
	case said.Err != nil && (!a.keepsRefusing(said.Err) || a.now.Before(call.Deadline)):
		a.backOff("GKE cannot be read: " + said.Err.Message)
		return
	case said.Err == nil && !said.Operation.Done:
		op.Waits, op.RefusedReads, op.Metadata.WaitingFor = 0, 0, "GKE to finish "+path.Base(call.Operation)
		return
	case said.Err != nil:
		op.warn(&slipwayv1.Warning{Message: "GKE refused to show its operation, so if that failed, its reason is lost; " +
			"`server doctor` says what the server lacks: " + said.Err.Message})
	}
	// The operation has ended. If GKE keeps refusing to show it, assume so, and let the read decide.
	op.Call, op.Retries, op.Metadata.WaitingFor = nil, Retries{}, ""
	a.r.LastWrite = EndedWrite{Operation: op.ID, Step: call.Key, VisibleBy: a.now.Add(a.config.ReadLag)}
	if failure := said.Operation.Err; failure != nil {
		a.r.CreationFailed = a.r.CreationFailed || call.Method == plan.CreateCluster
		a.r.FailedPools = append(a.r.FailedPools, call.Creates...)
		a.fail(call, "failed", failure)
		return
	}
	if op.Tries == nil {
		op.Tries = map[string]int{}
	}
	op.Tries[call.Key]++
	op.setStepState(call.Key, slipwayv1.Step_DONE)
	if call.Roll != nil {
		roll := *call.Roll
		roll.Since = cmp.Or(said.Operation.Start, call.Sent)
		a.addRoll(roll)
	}
	a.enter(op, Planning)
	a.prepare()
}

func (a *advance) addRoll(roll plan.Roll) {
	a.r.Rolls = append(slices.DeleteFunc(a.r.Rolls, func(r plan.Roll) bool { return r.Field == roll.Field }), roll)
}

// fail ends the operation, once the cluster has been read back.
func (a *advance) fail(call *Call, how string, err *CallError) {
	op, what := a.op, "a step"
	if step := op.shownStep(call.Key); step != nil {
		what = fmt.Sprintf("%q", step.GetDescription())
	}
	op.setStepState(call.Key, slipwayv1.Step_FAILED)
	op.Failure = &Failure{Reason: err.Reason, Fields: call.Fields, Message: fmt.Sprintf("GKE %s %s: %s", how, what, err.Message)}
	a.enter(op, Failing)
	a.read()
}

// awaitsLastWrite makes the operation wait if the read may predate the last write,
// and reports whether it does. A read that shows a write is newer than it, and
// reads do not go back in time, so the wait ends with the first such read.
func (a *advance) awaitsLastWrite(fresh plan.Plan) bool {
	last := a.r.LastWrite
	shown := last.Operation == a.op.ID && fresh.Settling == "" &&
		!slices.ContainsFunc(fresh.Steps, func(s plan.Step) bool { return s.Key == last.Step })
	if last == (EndedWrite{}) || shown {
		a.r.LastWrite = EndedWrite{}
		return false
	}
	if a.op.Phase == Planning {
		a.enter(a.op, Retrying)
	}
	a.backOff("")
	return true
}
