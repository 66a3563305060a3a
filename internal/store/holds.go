package store

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/db"
)

// A hold changes only under the lock on its cluster's name, except that it is woken and leased without.

// OperationWithHold returns an operation with its hold and its work, if it is held; nil if there is none.
func (s Reader) OperationWithHold(ctx context.Context, id string) (*cluster.Operation, error) {
	row, err := s.q.OperationWithHold(ctx, id)
	if err != nil {
		return nil, ignoreNoRows(err)
	}
	var x codec
	op := x.operation(row.Operation)
	if row.BoundUID == nil {
		return op, x.err
	}
	op.ClusterUID, op.Work = *row.BoundUID, decodeJSON[storedWork](&x, row.Operation.Work).Work
	op.Hold = new(decodeJSON[cluster.Hold](&x, row.People))
	op.Hold.Moved = row.Moved
	if op.Hold.Change = decode[changev1.Change](&x, row.Change); hasUnknown(op.Hold.Change.ProtoReflect()) {
		x.note(fmt.Errorf("%w, in %s", ErrNewerFormat, op.Name()))
	}
	return op, x.err
}

// InsertHeld stores a new operation that is held.
func (t *Tx) InsertHeld(ctx context.Context, name spec.Name, op *cluster.Operation) error {
	unqueued := *op
	unqueued.ClusterUID = uuid.Nil.String()
	if err := t.InsertOperation(ctx, &unqueued); err != nil {
		return err
	}
	return t.saveHold(ctx, name, op)
}

// SaveHeld stores an operation that stays held.
func (t *Tx) SaveHeld(ctx context.Context, name spec.Name, op *cluster.Operation) error {
	if err := t.SaveOperation(ctx, op); err != nil {
		return err
	}
	return t.saveHold(ctx, name, op)
}

func (t *Tx) saveHold(ctx context.Context, name spec.Name, op *cluster.Operation) error {
	var x codec
	p := db.SaveHoldParams{
		OperationID: op.ID, ClusterUID: op.ClusterUID, ClusterName: name.String(), Actor: op.Metadata.GetActor(),
		Change: x.encode(op.Hold.Change), People: encodeJSON(&x, op.Hold), DueIn: time.Until(op.Hold.Due),
	}
	if x.err != nil {
		return x.err
	}
	if err := t.q.SaveHold(ctx, p); err != nil {
		return err
	}
	for _, a := range op.Metadata.GetHold().GetApprovals() {
		p := db.SaveApprovalParams{OperationID: op.ID, Rule: a.GetRule(), Approvers: a.GetApprovers(), Given: a.GetApprovedBy() != ""}
		if err := t.q.SaveApproval(ctx, p); err != nil {
			return err
		}
	}
	return t.ownEvents(ctx, name, op)
}

// ownEvents gives the events of a held create an owner, which those of a record have from the record.
func (t *Tx) ownEvents(ctx context.Context, name spec.Name, op *cluster.Operation) error {
	return t.q.EnsureEventOwner(ctx, db.EnsureEventOwnerParams{ClusterUID: op.ClusterUID, ClusterName: name.String(), Project: name.Project, Team: op.Team})
}

// EndHold stores an operation that has been held until now. If it is open, it joins its cluster's queue.
func (t *Tx) EndHold(ctx context.Context, name spec.Name, op *cluster.Operation) error {
	if err := t.SaveOperation(ctx, op); err != nil {
		return err
	}
	err := t.q.EndHold(ctx, db.EndHoldParams{
		ID: op.ID, ClusterUID: op.ClusterUID, Team: op.Team, CancelRequested: op.CancelRequested(),
		ReleaseTime: optionalTime(op.Metadata.GetHold().GetReleaseTime()),
	})
	if err != nil || !op.MakesRecord() || !op.Done() {
		return err
	}
	// No record will ever be dropped for it, which is when a request id begins to age.
	if err := t.q.OrphanRequestOf(ctx, &op.ID); err != nil {
		return err
	}
	return t.ownEvents(ctx, name, op)
}

// HoldCounts is how many operations are held for a cluster, and for a caller.
type HoldCounts = db.CountHoldsRow

// CountHolds returns them.
func (s Reader) CountHolds(ctx context.Context, name spec.Name, actor string) (HoldCounts, error) {
	return s.q.CountHolds(ctx, db.CountHoldsParams{ClusterName: name.String(), Actor: actor})
}

// LockHoldsOf keeps others from adding to a caller's held operations until the transaction ends.
func (t *Tx) LockHoldsOf(ctx context.Context, actor string) error {
	return t.q.LockKey(ctx, "holds of "+actor)
}

// WakeHolds makes the operations that are held for a record due now, and notes if it has changed its team.
func (t *Tx) WakeHolds(ctx context.Context, before, after *cluster.Record) error {
	return t.q.WakeHolds(ctx, db.WakeHoldsParams{ClusterName: after.Name.String(), Moved: before.Resource.GetTeam() != after.Resource.GetTeam()})
}

// A HoldKey identifies a held operation.
type HoldKey = db.AllHoldsRow

// TakeDueHolds returns some held operations that are due, and keeps them from other
// callers until they are saved or the lease is up.
func (s *Store) TakeDueHolds(ctx context.Context, most int32, lease time.Duration) (due []HoldKey, err error) {
	rows, err := s.q.TakeDueHolds(ctx, db.TakeDueHoldsParams{Most: most, Lease: lease})
	for _, row := range rows {
		due = append(due, HoldKey(row))
	}
	return due, err
}

// Holds returns every held operation.
func (s *Store) Holds(ctx context.Context) ([]HoldKey, error) { return s.q.AllHolds(ctx) }
