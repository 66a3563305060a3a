package cluster

import (
	"slices"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/plan"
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
	case op.DropsRecord() || a.pendingDelete() != nil, op.Phase == Blocked && r.Wake == r.ObservedWake:
		read.Known, read.Operations = new(r.Live), false
	default:
		read.Want = r.input(op, a.now).Want
	}
	read.operationID = a.operationID()
	a.Effect = read
}

// errUnconfirmed is a 404 that no list bears out.
var errUnconfirmed = &CallError{
	Kind: Unanswered, Reason: fault.Unavailable, Message: "GKE says that there is no such cluster, but cannot list its location in full",
}

// observe takes a reading into the record, and works out whose cluster is there.
func (a *advance) observe(said Reading) *CallError {
	r, err := a.r, said.Err
	if err == nil && said.Live.Cluster == nil && r.Phase != New && !said.Unlisted {
		err = errUnconfirmed
	}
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
	r.NewPools = slices.DeleteFunc(r.NewPools, func(name string) bool { return !a.stillNew(name) })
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
	r.Live, r.Rolls = plan.Live{TopicExists: said.Live.TopicExists}, nil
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
	id, ran := live.GetId(), Runs(live) || r.LastWrite.CreatedCluster
	switch {
	case id == r.RanID:
		if !r.Phase.HasRun() { // it was thought to be gone, so no operation made it
			for _, op := range r.Queue {
				op.Created = false
			}
		}
		ran = true
	case id == r.GKEID:
	case r.Restored && !a.sentCreate():
		ran = true // it was made after the backup, and we cannot know that it never ran
	default:
		r.Applied, r.Rolls, r.FollowUps, r.Corrections, r.LastFailure = nil, nil, nil, nil, "" // these were of an earlier incarnation
	}
	r.Live, r.GKEID = said.Live, id
	if r.Phase == New {
		a.move(Creating)
	}
	if ran {
		if r.Phase != Replacing || id != r.RanID {
			a.move(Established)
		}
		r.RanID = id
	}
	if r.Predecessor != nil && r.Predecessor.Cluster.GetId() == id && Runs(live) {
		r.Predecessor = new(r.Live) // it has outlived its delete so far, and may have changed
	}
	if said.Read.Operations {
		r.Rolls = plan.Outstanding(r.Rolls, live, said.Operations)
	}
}

// sentCreate reports whether an open operation has asked GKE to create the cluster.
func (a *advance) sentCreate() bool {
	return a.r.first(func(op *Operation) bool { return op.Created || op.Call != nil && op.Call.Method == plan.CreateCluster }) != nil
}

// stillNew reports whether a pool that we asked for has yet to run, by the fresh read.
func (a *advance) stillNew(name string) bool {
	for _, pool := range a.r.Live.Cluster.GetNodePools() {
		if status := pool.GetStatus(); pool.GetName() == name {
			return status == containerpb.NodePool_PROVISIONING || status == containerpb.NodePool_ERROR || status == containerpb.NodePool_STOPPING
		}
	}
	// It is not there. Unless a write may yet bring it, a later pool of that name is someone else's.
	at := a.reading.at
	return a.op != nil && a.op.Call != nil || at.Before(a.r.UnansweredUntil) || at.Before(a.r.LastWrite.VisibleBy)
}

// cannotRead waits for GKE, unless the operation can or must end without it.
func (a *advance) cannotRead(err *CallError) {
	op := a.op
	switch {
	case op.Phase == Failing:
		a.end(op.Failure.err())
	case a.mustStop():
		a.end(errCancelled)
	case !a.keepsRefusing(err), a.r.Committed(op) && !op.DropsRecord(): // a replacement waits however long it takes
		a.retry("GKE cannot be read: " + err.Message)
	case op.Verb() == slipwayv1.OperationMetadata_ABANDON:
		op.warn(&slipwayv1.Warning{Field: string(OwnerLabelPath), Message: "it may still be on the cluster, which could not be read: " + err.Message})
		a.drop(Abandoned)
	default:
		a.end(fault.New(err.Reason, "", "GKE refused to show the cluster: %s", err.Message))
	}
}

// keepsRefusing counts a read that failed, and reports whether to give up on it.
func (a *advance) keepsRefusing(err *CallError) bool {
	if err.Lasting() {
		a.op.RefusedReads++
	}
	return err.Lasting() && a.op.RefusedReads >= maxRefusedReads
}
