package cluster

import (
	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
)

// remove takes the next step of a delete or an abandon, on a fresh read.
func (a *advance) remove() {
	r, op, live := a.r, a.op, a.r.Live.Cluster
	abandon := op.Verb() == slipwayv1.OperationMetadata_ABANDON
	var fresh plan.Plan
	switch {
	case abandon:
		fresh = settings.Abandonment(r.Name, r.Live)
	case live != nil:
		fresh = plan.Deletion(r.Name)
	}
	if a.awaitsLastWrite(fresh) {
		return
	}

	switch left, status := classifySteps(fresh.Steps, op.Tries), live.GetStatus(); {
	case op.Phase == Planning && a.mustStop() && (!op.Started() || len(fresh.Steps) > 0):
		a.endCurrent(errCancelled)
	case (live == nil || abandon) && a.reading.at.Before(r.UnansweredUntil):
		// A late create would be an orphan. A late delete would hit the name's next holder, or what was abandoned.
		a.backOff("a call that GKE did not answer to lapse, before the record is dropped")
		if op.Phase == Planning {
			a.enter(op, Retrying)
		}
	case live == nil:
		a.drop(Deleted)
	case abandon && (r.Presence == Claimed || len(fresh.Steps) == 0):
		a.drop(Abandoned)
	case op.Phase == Failing:
		a.endCurrent(op.Failure.err())
	case r.Presence == Claimed:
		a.endCurrent(ErrClaimed(live))
	case op.ProtectedID != "" && live.GetId() == op.ProtectedID, op.OnlyIfNeverRan && r.Phase.HasRun():
		a.endCurrent(ErrProtected)
	case status == containerpb.Cluster_PROVISIONING || status == containerpb.Cluster_STOPPING:
		a.block("GKE, which shows the cluster as " + status.String())
	case left.next != nil:
		if err := a.checkApproval(fresh); err != nil {
			a.endCurrent(err)
			return
		}
		op.show(fresh)
		a.sendInTime(plan.Input{}, fresh, *left.next)
	default:
		a.endCurrent(a.giveUp(left.ignored))
	}
}

// drop ends the record, and with it every operation.
func (a *advance) drop(end Phase) {
	a.move(end)
	for _, op := range a.r.Queue {
		var err error
		if op.OwesEnforcement() { // it has stepped aside, where any other was cancelled
			err = errCancelled
		} else if op.Verb() != a.op.Verb() {
			err = fault.New(fault.WrongState, "", "%s dropped the record first", a.op.Name())
		}
		a.markEnded(op, err)
	}
	a.r.Queue = nil
}
