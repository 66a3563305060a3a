package store

import (
	"context"
	"fmt"
	"time"

	statuspb "google.golang.org/genproto/googleapis/rpc/status"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/db"
)

func (c *codec) operation(row db.Operation) *Operation {
	op := &Operation{
		ID: row.ID, ClusterUID: row.ClusterUID, Team: row.Team,
		Metadata: decode[slipwayv1.OperationMetadata](c, row.Metadata),
		Want:     decode[slipwayv1.ClusterSpec](c, row.Want),
		Work:     decodeJSON[Work](c, row.Work),
		Error:    decode[statuspb.Status](c, row.Error),
		Response: decode[slipwayv1.Cluster](c, row.Response),
	}
	// A column of its own, as requests set it while the job rewrites the rest.
	op.Metadata.CancelRequested = row.CancelRequested
	return op
}

// Operation returns the operation with the given id.
func (s *Store) Operation(ctx context.Context, id string) (*Operation, error) {
	return loadOperation(ctx, s.q, id)
}

func loadOperation(ctx context.Context, q *db.Queries, id string) (*Operation, error) {
	row, err := q.Operation(ctx, id)
	if err != nil {
		return nil, notFound(err)
	}
	var x codec
	op := x.operation(row)
	return op, x.err
}

// InsertOperation stores a new operation and the event of its acceptance.
func (t *Tx) InsertOperation(ctx context.Context, op *Operation, what string) error {
	op.joinTrace(ctx)
	p, err := operationColumns(op)
	if err != nil {
		return err
	}
	if op.Done() {
		t.ended = append(t.ended, op)
	}
	m := op.Metadata
	err = t.q.InsertOperation(ctx, db.InsertOperationParams{
		ID: op.ID, ClusterUID: op.ClusterUID, ClusterName: m.GetTarget(), Team: op.Team,
		Verb: op.Verb().String(), Actor: m.GetActor(), CreateTime: m.GetCreateTime().AsTime(),
		EndTime: p.EndTime, Metadata: p.Metadata, Want: p.Want, Work: p.Work, Error: p.Error, Response: p.Response,
	})
	if err != nil {
		return err
	}
	return t.AddEvent(ctx, op.ClusterUID, op.event(slipwayv1.ClusterEvent_OPERATION_ACCEPTED, m.GetActor(), what))
}

// SaveOperation stores an operation's progress; if it has ended, with the event of that.
func (t *Tx) SaveOperation(ctx context.Context, op *Operation) error {
	p, err := operationColumns(op)
	if err != nil {
		return err
	}
	if err := t.q.SaveOperation(ctx, p); err != nil || !op.Done() {
		return err
	}
	t.ended = append(t.ended, op)
	kind, what := slipwayv1.ClusterEvent_OPERATION_SUCCEEDED, "verified"
	if op.Error != nil {
		kind, what = slipwayv1.ClusterEvent_OPERATION_FAILED, op.Error.GetMessage()
	}
	return t.AddEvent(ctx, op.ClusterUID, op.event(kind, op.Metadata.GetActor(), what))
}

func operationColumns(op *Operation) (db.SaveOperationParams, error) {
	var x codec
	p := db.SaveOperationParams{
		ID: op.ID, EndTime: optionalTime(op.Metadata.GetEndTime()), Metadata: x.encode(op.Metadata),
		Want: x.encode(op.Want), Work: encodeJSON(&x, op.Work), Error: x.encode(op.Error), Response: x.encode(op.Response),
	}
	return p, x.err
}

// RequestCancel asks an open operation to stop, unless it was asked before.
func (t *Tx) RequestCancel(ctx context.Context, op *Operation, actor, why string) error {
	if op.Metadata.GetCancelRequested() {
		return nil
	}
	op.Metadata.CancelRequested = true
	if err := t.q.RequestCancel(ctx, op.ID); err != nil {
		return err
	}
	return t.AddEvent(ctx, op.ClusterUID, op.event(slipwayv1.ClusterEvent_CANCEL_REQUESTED, actor, why))
}

func (o *Operation) event(kind slipwayv1.ClusterEvent_Type, actor, what string) Event {
	return Event{Type: kind, Actor: actor, OperationID: &o.ID, Message: fmt.Sprintf("%s: %s", o.Verb(), what)}
}

// CorrectionsSince counts the fleet's drift corrections begun after the given
// time. No other transaction can count them until this one ends.
func (t *Tx) CorrectionsSince(ctx context.Context, since time.Time) (int, error) {
	if err := t.q.LockKey(ctx, "corrections"); err != nil {
		return 0, err
	}
	n, err := t.q.CountCorrections(ctx, since)
	return int(n), err
}

// A RequestKey identifies a request that carried an id.
type RequestKey struct {
	Cluster   spec.Name
	Actor, ID string
}

// A Request is the receipt for one.
type Request struct {
	Digest    []byte
	Operation *Operation // nil if it made none
}

// Request returns the receipt with the given key, or nil.
func (t *Tx) Request(ctx context.Context, key RequestKey) (*Request, error) {
	row, err := t.q.Request(ctx, db.RequestParams{ClusterName: key.Cluster.String(), Actor: key.Actor, RequestID: key.ID})
	if err != nil {
		return nil, ignoreNoRows(err)
	}
	request := &Request{Digest: row.Digest}
	if row.OperationID != nil {
		request.Operation, err = loadOperation(ctx, t.q, *row.OperationID)
	}
	return request, err
}

// InsertRequest stores a receipt.
func (t *Tx) InsertRequest(ctx context.Context, key RequestKey, request Request) error {
	p := db.InsertRequestParams{ClusterName: key.Cluster.String(), Actor: key.Actor, RequestID: key.ID, Digest: request.Digest}
	if request.Operation != nil {
		p.OperationID = &request.Operation.ID
	}
	return t.q.InsertRequest(ctx, p)
}
