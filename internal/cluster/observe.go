package cluster

import (
	"slices"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
)

const (
	// maxReadAge is how old a read may be when it is acted on.
	maxReadAge = 30 * time.Second
	// maxRefusedReads is how many reads in a row GKE may refuse before we believe it.
	maxRefusedReads = 3
)

// ReadFor returns the read that a plan for want needs.
func (r *Record) ReadFor(want *slipwayv1.ClusterSpec, now time.Time) Read {
	return Read{Want: want, ConfirmAbsence: r.Phase != New, Operations: len(r.Rolls) > 0, at: now, wake: r.Wake}
}

// Observed returns the record as it would be after a reading, or why that says nothing.
func (r *Record) Observed(said Reading) (*Record, error) {
	a := &advance{r: r.Clone(), now: said.at}
	if err := a.observe(said); err != nil {
		return nil, err
	}
	return a.r, nil
}

// read asks for as much of GKE as the operation's phase needs.
func (a *advance) read() {
	r, op := a.r, a.op
	read := r.ReadFor(r.Applied, a.now)
	switch {
	case op == nil:
	// A delete must not depend on Compute or Pub/Sub, and neither must what it waits behind.
	case (op.DropsRecord() || a.pendingDelete() != nil) && op.Phase != Paused, op.Phase == Blocked && r.Wake == r.ObservedWake:
		read.Known, read.Operations = new(r.Live), false
	default:
		read.Want = r.inputOf(op, a.now).Want
	}
	read.operationID = a.operationID()
	a.Effect = read
}

// checkReading returns why a reading cannot be believed, or nil.
func (a *advance) checkReading(said Reading) *CallError {
	r, live := a.r, said.Live.Cluster
	unsure := func(why string) *CallError {
		return &CallError{Kind: Unanswered, Reason: fault.Unavailable, Message: why}
	}
	justWrote := said.at.Before(r.LastWrite.VisibleBy) || a.op != nil && a.op.Call != nil
	former := live.GetId() == r.RanID || live.GetId() == r.PreviousID && r.GKEID != r.PreviousID
	switch {
	case said.Err != nil:
		return said.Err
	case live == nil && r.Phase != New && !said.Unlisted:
		return unsure("GKE says that there is no such cluster, but cannot list its location in full")
	case live != nil && former && !r.Phase.HasRun() && justWrote:
		// Taking the old cluster back now would disown the one that has just been made.
		return unsure("GKE still shows the cluster that had this name before")
	default:
		return nil
	}
}

// observe takes a reading into the record, and works out whose cluster is there.
func (a *advance) observe(said Reading) *CallError {
	r, err := a.r, a.checkReading(said)
	r.ObservedWake, r.ReadError = said.wake, ""
	if err != nil {
		r.ReadError = err.Message
		return err
	}
	if a.op != nil && a.op.Call == nil {
		a.op.RefusedReads = 0
	}

	fingerprint, rolls := r.Fingerprint, len(r.Rolls)
	a.reading, r.Fingerprint, r.Presence = &said, said.Fingerprint, r.presenceOf(said.Live.Cluster)
	if r.Presence == Absent || r.Presence == Foreign {
		a.noteGone(said)
	} else {
		a.noteOurs(said)
	}
	r.FailedPools = slices.DeleteFunc(r.FailedPools, func(name string) bool { return !a.stillFailed(name) })
	if !said.at.Before(r.LastWrite.VisibleBy) {
		r.LastWrite = EndedWrite{}
	}
	if r.Fingerprint != fingerprint || len(r.Rolls) != rolls {
		a.resumeAside(func(*Operation) bool { return true })
	}
	return nil
}

func (a *advance) noteGone(said Reading) {
	r := a.r
	r.Live, r.Rolls, r.PoolSizes = plan.Live{TopicExists: said.Live.TopicExists}, nil, nil
	switch r.Phase {
	case Replacing:
		a.move(Rebuilding)
	case Established:
		a.move(Missing)
		if a.op == nil || !a.op.DropsRecord() {
			a.note(slipwayv1.ClusterEvent_WENT_MISSING, "the cluster was deleted from outside Slipway")
		}
	}
}

func (a *advance) noteOurs(said Reading) {
	r, live := a.r, said.Live.Cluster
	id := live.GetId()
	switch {
	case r.Phase.HasRun():
	case id == r.RanID: // it was thought to be gone, so no operation made it
		for _, op := range r.Queue {
			op.Created = false
		}
	case id != r.GKEID: // this is a new GKE cluster, so forget what was applied to the old one
		r.Applied, r.Rolls, r.FollowUps, r.Corrections, r.LastFailure = nil, nil, nil, nil, ""
	}
	if r.Live.Cluster.GetId() == id {
		r.Rolls = settings.TrackOutsideCalico(r.Rolls, r.Live, said.Live, r.Status.GetObserveTime().AsTime(), said.at)
	}
	r.Live, r.GKEID = settings.All.WithObservation(said.Live), id
	r.notePoolSizes()
	if r.Phase == New {
		a.move(Creating)
	}
	if stillBeingReplaced := r.Phase == Replacing && id == r.RanID; !stillBeingReplaced && a.mayHaveRun(live) {
		a.move(Established)
		r.RanID, r.CreationFailed = id, false
	}
	if r.Predecessor != nil && r.Predecessor.Cluster.GetId() == id && Runs(live) {
		r.Predecessor = new(r.Live) // it has outlived its delete so far, and may have changed
	}
	if said.Read.Operations {
		r.Rolls = plan.Outstanding(r.Rolls, live, said.Operations)
	}
}

// mayHaveRun is false only while our create is running, or after GKE has reported that it failed.
func (a *advance) mayHaveRun(live *containerpb.Cluster) bool {
	switch status := live.GetStatus(); {
	case Runs(live) || a.r.Phase.HasRun() || live.GetId() == a.r.RanID:
		return true
	case status == containerpb.Cluster_PROVISIONING || status == containerpb.Cluster_STOPPING:
		return false
	default:
		awaitsVerdict := a.op != nil && a.op.Call != nil && a.op.Call.Method == plan.CreateCluster
		return !a.r.CreationFailed && !awaitsVerdict
	}
}

// stillFailed reports whether the fresh read may show a pool as its failed creation left it.
func (a *advance) stillFailed(name string) bool {
	for _, pool := range a.r.Live.Cluster.GetNodePools() {
		if status := pool.GetStatus(); pool.GetName() == name {
			return status == containerpb.NodePool_PROVISIONING || status == containerpb.NodePool_ERROR || status == containerpb.NodePool_STOPPING
		}
	}
	return a.reading.at.Before(a.r.LastWrite.VisibleBy) // otherwise it is gone, and a later pool of that name is another
}

// cannotRead waits for GKE, unless the operation can or must end without it.
func (a *advance) cannotRead(err *CallError) {
	op := a.op
	switch {
	case op.OwesEnforcement():
		a.cannotReadInGap(err)
	case op.Phase == Failing:
		a.endCurrent(op.Failure.err())
	case a.mustStop():
		a.endCurrent(errCancelled)
	case !a.keepsRefusing(err), a.now.Before(a.r.UnansweredUntil), a.r.CannotStop(op) && !op.DropsRecord(): // a replacement waits however long it takes
		a.retry("GKE cannot be read: " + err.Message)
	case op.Verb() == slipwayv1.OperationMetadata_ABANDON:
		op.warn(&slipwayv1.Warning{Field: string(OwnerLabelPath), Message: "it may still be on the cluster, which could not be read: " + err.Message})
		a.drop(Abandoned)
	case a.r.CannotStop(op):
		a.endCurrent(fault.New(err.Reason, "", "GKE refused to show the cluster: %s; the replacement that this stopped may have deleted it, so delete again, or reconcile to have it back", err.Message))
	default:
		a.endCurrent(fault.New(err.Reason, "", "GKE refused to show the cluster: %s", err.Message))
	}
}

// keepsRefusing counts a read that failed, and reports whether to give up on it.
func (a *advance) keepsRefusing(err *CallError) bool {
	if err.Lasting() {
		a.op.RefusedReads++
	}
	return err.Lasting() && a.op.RefusedReads >= maxRefusedReads
}
