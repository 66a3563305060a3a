package service

import (
	"context"
	"errors"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/protobuf/types/known/emptypb"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/store"
	"github.com/slipway/slipway/internal/store/query"
)

// The default wait fits inside the minute that portals' proxies allow.
const (
	defaultWait = 50 * time.Second
	maxWait     = 5 * time.Minute
)

func (s *Service) operation(ctx context.Context, name string) (*cluster.Operation, error) {
	id, ok := cluster.OperationID(name)
	if !ok {
		return nil, fault.New(fault.InvalidRequest, "name", "%q is not the name of an operation; use operations/ID, as it was returned", name)
	}
	op, err := s.Store.Operation(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, admission.ErrNoOperation(id)
	} else if err != nil {
		return nil, err
	}
	return op, callOf(ctx).permitOperation(op)
}

func (s *Service) operationProto(ctx context.Context, op *cluster.Operation) (*longrunningpb.Operation, error) {
	c := callOf(ctx)
	c.rules.NoteApprovers(op)
	if target := op.Metadata.GetTarget(); op.Response != nil && c.permit(op.Team, target) != nil {
		op.Response = &slipwayv1.Cluster{Name: target} // an approver is shown the change, and not the rest of the cluster
	}
	op.Metadata.ConsoleUrl = s.PublicURL + "/#/" + op.Name()
	return op.Proto()
}

// GetOperation implements longrunningpb.OperationsServer.
func (s *Service) GetOperation(ctx context.Context, r *longrunningpb.GetOperationRequest) (*longrunningpb.Operation, error) {
	op, err := s.operation(ctx, r.GetName())
	if err != nil {
		return nil, err
	}
	return s.operationProto(ctx, op)
}

// WaitOperation implements longrunningpb.OperationsServer. When the time is up
// it returns the operation as it is.
func (s *Service) WaitOperation(ctx context.Context, r *longrunningpb.WaitOperationRequest) (*longrunningpb.Operation, error) {
	limit := defaultWait
	if r.GetTimeout() != nil {
		limit = min(r.GetTimeout().AsDuration(), maxWait)
	}
	if limit < 0 {
		return nil, fault.New(fault.InvalidRequest, "timeout", "%v is negative; use up to %v, or leave it out", limit, maxWait)
	}
	var op *cluster.Operation
	_, err := poll(ctx, limit, func() (done bool, err error) {
		op, err = s.operation(ctx, r.GetName())
		return err == nil && op.Done(), err
	})
	if err != nil {
		return nil, err
	}
	return s.operationProto(ctx, op)
}

// ListOperations implements longrunningpb.OperationsServer.
func (s *Service) ListOperations(ctx context.Context, r *longrunningpb.ListOperationsRequest) (*longrunningpb.ListOperationsResponse, error) {
	if r.GetName() != "" && r.GetName() != "operations" {
		return nil, fault.New(fault.InvalidRequest, "name", `%q is not a collection; leave it out, and use a filter such as target = "NAME"`, r.GetName())
	}
	c := callOf(ctx)
	ops, next, err := s.Store.ListOperations(ctx, c.reach(), c.approver(), query.Request{Filter: r.GetFilter(), PageSize: r.GetPageSize(), PageToken: r.GetPageToken()})
	if err != nil {
		return nil, err
	}
	reply := &longrunningpb.ListOperationsResponse{NextPageToken: next, Operations: make([]*longrunningpb.Operation, len(ops))}
	for i, op := range ops {
		if reply.Operations[i], err = s.operationProto(ctx, op); err != nil {
			return nil, err
		}
	}
	return reply, nil
}

// CancelOperation implements longrunningpb.OperationsServer. The operation
// starts no more calls, awaits the current one, and undoes nothing. A held one ends at once.
func (s *Service) CancelOperation(ctx context.Context, r *longrunningpb.CancelOperationRequest) (*emptypb.Empty, error) {
	op, err := s.operation(ctx, r.GetName())
	if err != nil || op.Done() {
		return &emptypb.Empty{}, err
	}
	c := callOf(ctx)
	_, err = s.Door.Submit(ctx, &changev1.Change{Verb: changev1.Change_CANCEL, Cluster: op.Metadata.GetTarget(), OperationId: op.ID}, c.actor, c.rules)
	return &emptypb.Empty{}, err
}

// ApproveOperation implements slipwayv1.ClusterServiceServer.
func (s *Service) ApproveOperation(ctx context.Context, r *slipwayv1.ApproveOperationRequest) (*longrunningpb.Operation, error) {
	return s.giveVerdict(ctx, r, &changev1.Change{Verb: changev1.Change_APPROVE, Consent: &changev1.Consent{PlanDigest: r.GetPlanDigest()}})
}

// RejectOperation implements slipwayv1.ClusterServiceServer.
func (s *Service) RejectOperation(ctx context.Context, r *slipwayv1.RejectOperationRequest) (*longrunningpb.Operation, error) {
	return s.giveVerdict(ctx, r, &changev1.Change{Verb: changev1.Change_REJECT})
}

type verdictRequest interface {
	GetName() string
	GetComment() string
	GetValidateOnly() bool
}

// giveVerdict returns the operation as the verdict leaves it, or with validateOnly, as it is.
func (s *Service) giveVerdict(ctx context.Context, r verdictRequest, verdict *changev1.Change) (*longrunningpb.Operation, error) {
	c := callOf(ctx)
	op, err := s.operation(ctx, r.GetName())
	if fault.ReasonOf(err) == fault.PermissionDenied { // a role in its team would not help
		return nil, fault.New(fault.PermissionDenied, "", "%s is no approver of this operation; the filter `approvable` lists those that wait for you", c.Caller)
	} else if err != nil {
		return nil, err
	}
	verdict.Cluster, verdict.OperationId, verdict.Comment = op.Metadata.GetTarget(), op.ID, r.GetComment()
	if r.GetValidateOnly() {
		_, err = s.Door.Rehearse(ctx, verdict, c.actor, c.rules)
	} else {
		var decision admission.Decision
		decision, err = s.Door.Submit(ctx, verdict, c.actor, c.rules)
		op = decision.Operation
	}
	if err != nil {
		return nil, err
	}
	return s.operationProto(ctx, op)
}
