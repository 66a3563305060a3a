package reconcile

import (
	"context"
	"errors"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
)

// Records is where a pass finds a record and leaves it: PostgreSQL, or the explorer's memory.
type Records interface {
	// Begin returns a record, and makes every earlier pass over it fail to commit.
	Begin(ctx context.Context, uid string) (*cluster.Record, error)
	// ReserveSlot returns how long a write must wait; see store.ReserveWriteSlot.
	ReserveSlot(ctx context.Context, project string, spacing time.Duration, burst int) (time.Duration, error)
	// Commit stores an outcome, and sets the counters of its record. It stores nothing
	// if it returns ErrOvertaken, rollout.ErrNotNow, a *Conflict or a *CorrectionLimit.
	Commit(context.Context, Commit) (Next, error)
}

// A Commit is what a pass has made of a record.
type Commit struct {
	cluster.Outcome
	Before         *cluster.Record
	MaxCorrections int
}

// maxSnooze is the longest that a job sleeps. A request that comes just as a pass
// ends waits that out, so for any longer wait the job ends, and another is started.
const maxSnooze = 10 * time.Second

// Next says what becomes of the job, given how many wakes the record has had by now.
func (c Commit) Next(wake int64) Next {
	switch wait := time.Until(c.Due); {
	case c.Record.Phase.Dropped():
		return Next{}
	case c.Effect != nil || wake != c.Record.ObservedWake:
		return Next{Again: true}
	case c.Due.IsZero() || wait > maxSnooze:
		return Next{}
	default:
		return Next{Again: true, After: max(wait, 0)}
	}
}

// StartsCorrection reports whether the outcome adds a drift correction to the queue.
func (c Commit) StartsCorrection() bool {
	for _, op := range c.Record.Queue {
		if op.Verb() == slipwayv1.OperationMetadata_CORRECT && c.Before.Operation(op.ID) == nil {
			return true
		}
	}
	return false
}

// ErrOvertaken means that a later pass has begun: this one was frozen or cut off,
// and must write nothing more.
var ErrOvertaken = errors.New("overtaken by a later pass")

// A Conflict means that a request was accepted during the pass.
type Conflict struct{ Latest *cluster.Record }

func (*Conflict) Error() string { return "a request has changed the record" }

// A CorrectionLimit means that the fleet has begun as many drift corrections as it may for now.
type CorrectionLimit struct{ Begun int }

func (*CorrectionLimit) Error() string { return "the fleet is at its limit of corrections" }
