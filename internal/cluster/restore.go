package cluster

import (
	"time"

	"github.com/slipway/slipway/internal/fault"
)

var errRestored = fault.New(fault.DatabaseRestored, "",
	"the database was restored from a backup, which this operation may predate; check the cluster, then reconcile")

// Restore keeps a record from an old backup from reverting its cluster. It aborts
// every open operation, and holds all that Slipway does unasked (corrections,
// follow-ups, expiry) until the cluster is reconciled.
func Restore(r *Record, now time.Time) Outcome {
	a := &advance{r: r.Clone(), now: now}
	for _, op := range a.r.Queue {
		a.markEnded(op, errRestored)
	}
	// Since the backup was taken, the cluster may have been created, and may have run.
	a.r.CreationFailed, a.r.FailedPools = false, nil
	a.r.Queue, a.r.Restored = nil, true
	switch a.r.Phase {
	case New:
		a.move(Creating)
	case Replacing:
		a.move(Established)
	}
	a.Record, a.Due = a.r, now
	return a.Outcome
}

// RestoreHeld aborts a held operation, which may have been rejected, withdrawn or carried out since the backup.
func RestoreHeld(op *Operation, now time.Time) Event { return op.EndHeld(errRestored, now) }
