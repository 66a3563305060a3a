package store

import (
	"context"
	"time"

	statuspb "google.golang.org/genproto/googleapis/rpc/status"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/db"
)

// operation decodes what the API shows of an operation, which leaves out its work.
func (c *codec) operation(row db.Operation) *cluster.Operation {
	op := &cluster.Operation{
		ID: row.ID, ClusterUID: row.ClusterUID, Team: row.Team,
		Metadata: decode[slipwayv1.OperationMetadata](c, row.Metadata),
		Error:    decode[statuspb.Status](c, row.Error),
		Response: decode[slipwayv1.Cluster](c, row.Response),
	}
	// A column of its own, as requests set it while the job rewrites the rest.
	op.Metadata.CancelRequested = row.CancelRequested
	return op
}

// Operation returns the operation with the given id, without its work.
func (s Reader) Operation(ctx context.Context, id string) (*cluster.Operation, error) {
	row, err := s.q.Operation(ctx, id)
	if err != nil {
		return nil, notFound(err)
	}
	var x codec
	op := x.operation(row)
	return op, x.err
}

// InsertOperation stores a new operation.
func (t *Tx) InsertOperation(ctx context.Context, op *cluster.Operation) error {
	p, err := t.operationColumns(op)
	if err != nil {
		return err
	}
	m := op.Metadata
	return t.later.InsertOperation(ctx, db.InsertOperationParams{
		ID: op.ID, ClusterUID: op.ClusterUID, ClusterName: m.GetTarget(), Team: op.Team,
		Verb: op.Verb().String(), Actor: m.GetActor(), Rollout: op.Rollout(), CreateTime: m.GetCreateTime().AsTime(),
		EndTime: p.EndTime, Metadata: p.Metadata, Want: p.Want, Work: p.Work, Error: p.Error, Response: p.Response,
	})
}

// SaveOperation stores an operation's progress.
func (t *Tx) SaveOperation(ctx context.Context, op *cluster.Operation) error {
	p, err := t.operationColumns(op)
	if err != nil {
		return err
	}
	return t.later.SaveOperation(ctx, p)
}

// operationColumns also notes an operation that has ended, for Options.OperationEnded.
func (t *Tx) operationColumns(op *cluster.Operation) (db.SaveOperationParams, error) {
	if op.Done() {
		t.ended = append(t.ended, op)
	}
	var x codec
	p := db.SaveOperationParams{
		ID: op.ID, EndTime: optionalTime(op.Metadata.GetEndTime()), Want: x.encode(op.Want), Work: encodeJSON(&x, storedWork{op.Work, op.Format2()}),
		Metadata: x.encode(storableMessage(op.Metadata)), Error: x.encode(storableMessage(op.Error)), Response: x.encode(storableMessage(op.Response)),
	}
	return p, x.err
}

// RequestCancel stores that an operation was asked to stop.
func (t *Tx) RequestCancel(ctx context.Context, op *cluster.Operation) error {
	return t.q.RequestCancel(ctx, op.ID)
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

// A Receipt is what is kept of one.
type Receipt struct {
	Digest    []byte
	Operation *cluster.Operation // nil if it made none
}

// Receipt returns the one with the given key, or nil.
func (s Reader) Receipt(ctx context.Context, key RequestKey) (*Receipt, error) {
	row, err := s.q.Request(ctx, db.RequestParams{ClusterName: key.Cluster.String(), Actor: key.Actor, RequestID: key.ID})
	if err != nil {
		return nil, ignoreNoRows(err)
	}
	receipt := &Receipt{Digest: row.Digest}
	if row.OperationID != nil {
		receipt.Operation, err = s.Operation(ctx, *row.OperationID)
	}
	return receipt, err
}

// InsertReceipt stores one.
func (t *Tx) InsertReceipt(ctx context.Context, key RequestKey, receipt Receipt) error {
	p := db.InsertRequestParams{ClusterName: key.Cluster.String(), Actor: key.Actor, RequestID: key.ID, Digest: receipt.Digest}
	if receipt.Operation != nil {
		p.OperationID = &receipt.Operation.ID
	}
	return t.later.InsertRequest(ctx, p)
}
