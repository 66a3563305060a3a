package change

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/rollout"
	"github.com/slipway/slipway/internal/store"
)

// save stores the decision.
func (s *submission) save(ctx context.Context, tx *store.Tx) (err error) {
	name, d := s.name, s.decision
	switch op := d.Operation; d.HoldStep {
	case admission.HoldBegins:
		joinTrace(ctx, op)
		err = tx.InsertHeld(ctx, name, op)
	case admission.HoldGoesOn:
		err = tx.SaveHeld(ctx, name, op)
	case admission.HoldEnds:
		err = tx.EndHold(ctx, name, op)
	default:
		return s.saveChange(ctx, tx)
	}
	if err != nil {
		return err
	}
	if err := tx.AddEvents(ctx, d.Operation.ClusterUID, d.Events); err != nil {
		return err
	}
	return s.tellRollouts(ctx, tx)
}

func (s *submission) tellRollouts(ctx context.Context, tx *store.Tx) error {
	uid, news := rollout.NewsOf(s.record, s.change, s.decision)
	return tx.Follow(ctx, uid, news)
}

// saveChange stores a decision that is carried out now, and starts the cluster's job.
func (s *submission) saveChange(ctx context.Context, tx *store.Tx) error {
	before, d := s.record, s.decision
	if len(d.Events) == 0 {
		return nil
	}
	r := d.Record
	if err := saveRecord(ctx, tx, before, d); err != nil {
		return err
	}
	for _, op := range r.Queue {
		if op.CancelRequested() && !before.Operation(op.ID).CancelRequested() {
			if err := tx.RequestCancel(ctx, op); err != nil {
				return err
			}
		}
	}
	if err := saveOperation(ctx, tx, before, d); err != nil {
		return err
	}
	if before != nil && cluster.WakesHolds(before, r) {
		if err := tx.WakeHolds(ctx, before, r); err != nil {
			return err
		}
	}
	for _, reservation := range d.Reservations {
		if err := tx.ReserveBlock(ctx, r.Name, reservation); err != nil {
			return err
		}
	}
	if err := tx.AddEvents(ctx, r.UID(), d.Events); err != nil {
		return err
	}
	if err := s.tellRollouts(ctx, tx); err != nil {
		return err
	}
	return tx.StartJob(ctx, r.UID())
}

func saveOperation(ctx context.Context, tx *store.Tx, before *cluster.Record, d admission.Decision) error {
	switch op := d.Operation; {
	case op == nil, before != nil && before.Operation(op.ID) != nil:
		return nil
	case d.HoldStep == admission.HoldIsReleased:
		return tx.EndHold(ctx, d.Record.Name, op)
	default:
		joinTrace(ctx, op)
		return tx.InsertOperation(ctx, op)
	}
}

// saveRecord stores the record's row, and its revision if that is new.
func saveRecord(ctx context.Context, tx *store.Tx, before *cluster.Record, d admission.Decision) error {
	r := d.Record
	if before == nil {
		if err := tx.Insert(ctx, r); err != nil {
			return err
		}
		if r.Phase != cluster.New { // adopted, and so already read
			if err := tx.SaveActual(ctx, r, cluster.Verdict{}, time.Now().Add(store.WatchdogDelay)); err != nil {
				return err
			}
		}
		return tx.AddRevision(ctx, r, d.Operation)
	}
	if err := tx.SaveResource(ctx, r); err != nil || r.Resource.GetRevision() == before.Resource.GetRevision() {
		return err
	}
	if r.Resource.GetTeam() != before.Resource.GetTeam() {
		if err := tx.MoveOperations(ctx, r); err != nil {
			return err
		}
	}
	return tx.AddRevision(ctx, r, d.Operation)
}

// joinTrace makes the operation a part of the request's trace, if it has one.
func joinTrace(ctx context.Context, op *cluster.Operation) {
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		op.Metadata.TraceId, op.Trace = span.TraceID().String(), map[string]string{}
		propagation.TraceContext{}.Inject(ctx, propagation.MapCarrier(op.Trace))
	}
}
