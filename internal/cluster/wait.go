package cluster

import (
	"fmt"
	"hash/crc32"
	"math"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

const (
	minDelay = 150 * time.Millisecond
	// MaxPollDelay is the longest between two polls of a write of our own.
	MaxPollDelay = time.Second
	// maxBackoff is the longest between two reads in any other wait.
	maxBackoff = time.Minute
)

// retry makes the operation wait a little longer than last time, and then plan again.
func (a *advance) retry(what string) {
	a.enter(a.op, Retrying)
	a.backOff(what)
}

// backOff makes the operation wait in the phase that it is in.
func (a *advance) backOff(what string) {
	a.op.Metadata.WaitingFor = what
	a.op.Waits++
}

// block waits out work in GKE that is not ours, and asks what that is.
func (a *advance) block(what string) {
	a.enter(a.op, Blocked)
	a.backOff(what)
	a.Effect = ListActivity{}
}

func (a *advance) onActivity(said Activity) {
	for _, running := range said.Operations {
		if running.GetStatus() != containerpb.Operation_DONE {
			a.op.Metadata.WaitingFor += fmt.Sprintf(" (%s %s)", running.GetOperationType(), running.GetName())
		}
	}
}

func (a *advance) waitOutPause() {
	a.enter(a.op, Paused)
	if a.op.Verb() == slipwayv1.OperationMetadata_DELETE && a.r.Resource.GetDeletionProtection() {
		a.op.OnlyIfNeverRan = true // the cluster that was being created may be put to use during the pause
	}
	if a.r.CannotStop(a.op) && !a.op.DropsRecord() {
		a.op.warn(&slipwayv1.Warning{Field: "pause", Message: "it came in the middle of the replacement, so there may be no cluster until it ends"})
	}
	a.op.Metadata.WaitingFor = WaitForResume(a.r.Pause(a.now)).What
}

// dueTime returns when the current operation has something to do again.
func (a *advance) dueTime(op *Operation) time.Time {
	switch op.Phase {
	case Paused:
		return a.r.Resource.GetPause().GetEndTime().AsTime()
	case Deferred:
		return op.Resume
	case Paced:
		return op.Slot
	case Blocked:
		return a.afterBackoff(op)
	case Retrying, Failing:
		return a.sooner(a.afterBackoff(op), a.r.LastWrite.VisibleBy, a.r.UnansweredUntil)
	case Sending:
		if op.repeatable() {
			return a.afterBackoff(op)
		}
		return a.sooner(a.afterBackoff(op), op.Call.Deadline)
	case Polling:
		if op.Waits > 0 {
			return a.sooner(a.afterBackoff(op), op.Call.Deadline)
		}
		return a.now.Add(PollDelay(a.now.Sub(op.Call.Sent)))
	default:
		return a.now
	}
}

// sooner returns due, or the first of the deadlines since GKE was last asked, if that is earlier.
func (a *advance) sooner(due time.Time, deadlines ...time.Time) time.Time {
	for _, t := range deadlines {
		if t.After(a.askedAt) && t.Before(due) {
			due = t
		}
	}
	return due
}

// afterBackoff doubles the delay with each wait in a row. It adds up to a quarter,
// by the operation's id, so that clusters that were refused together do not come
// back together.
func (a *advance) afterBackoff(op *Operation) time.Time {
	longest := maxBackoff
	if op.InternalErrors > 0 && op.Phase == Sending && a.now.Before(op.Call.Deadline) {
		longest = 3 * time.Second // retry quickly, because the operation fails only after maxInternalErrors of them
	}
	delay := min(minDelay<<min(max(op.Waits-1, 0), 16), longest)
	jitter := float64(crc32.ChecksumIEEE([]byte(op.ID))) / math.MaxUint32 / 4
	return a.now.Add(delay + time.Duration(float64(delay)*jitter))
}

// PollDelay is how long to wait before asking again about a write of the given age.
func PollDelay(age time.Duration) time.Duration { return min(max(age/2, minDelay), MaxPollDelay) }

// lookAgain brings the due time forward to t.
func (a *advance) lookAgain(t time.Time) {
	if a.Due.IsZero() || t.Before(a.Due) {
		a.Due = t
	}
}
