package service

import (
	"context"
	"errors"
	"slices"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/store"
	"github.com/slipway/slipway/internal/store/query"
)

// The default wait fits inside the minute that portals' proxies allow.
const (
	defaultWait = 50 * time.Second
	maxWait     = 5 * time.Minute
)

func (s *Service) operation(ctx context.Context, name string) (*store.Operation, error) {
	id, ok := store.OperationID(name)
	if !ok {
		return nil, fault.New(fault.InvalidRequest, "name", "%q is not the name of an operation; use operations/ID, as it was returned", name)
	}
	op, err := s.Store.Operation(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, fault.New(fault.NotFound, "name", "there is no operation %s; list the operations to find it", name)
	} else if err != nil {
		return nil, err
	}
	return op, callOf(ctx).permit(op.Team, op.Metadata.GetTarget())
}

func (s *Service) operationProto(op *store.Operation) (*longrunningpb.Operation, error) {
	op.Metadata.ConsoleUrl = s.PublicURL + "/#/" + op.Name()
	return op.Proto()
}

// GetOperation implements longrunningpb.OperationsServer.
func (s *Service) GetOperation(ctx context.Context, r *longrunningpb.GetOperationRequest) (*longrunningpb.Operation, error) {
	op, err := s.operation(ctx, r.GetName())
	if err != nil {
		return nil, err
	}
	return s.operationProto(op)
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
	var op *store.Operation
	_, err := poll(ctx, limit, func() (done bool, err error) {
		op, err = s.operation(ctx, r.GetName())
		return err == nil && op.Done(), err
	})
	if err != nil {
		return nil, err
	}
	return s.operationProto(op)
}

// ListOperations implements longrunningpb.OperationsServer.
func (s *Service) ListOperations(ctx context.Context, r *longrunningpb.ListOperationsRequest) (*longrunningpb.ListOperationsResponse, error) {
	if r.GetName() != "" && r.GetName() != "operations" {
		return nil, fault.New(fault.InvalidRequest, "name", `%q is not a collection; leave it out, and use a filter such as target = "NAME"`, r.GetName())
	}
	ops, next, err := s.Store.ListOperations(ctx, callOf(ctx).reach(), query.Request{Filter: r.GetFilter(), PageSize: r.GetPageSize(), PageToken: r.GetPageToken()})
	if err != nil {
		return nil, err
	}
	reply := &longrunningpb.ListOperationsResponse{NextPageToken: next, Operations: make([]*longrunningpb.Operation, len(ops))}
	for i, op := range ops {
		if reply.Operations[i], err = s.operationProto(op); err != nil {
			return nil, err
		}
	}
	return reply, nil
}

// CancelOperation implements longrunningpb.OperationsServer. The operation
// starts no more calls, awaits the current one, and undoes nothing.
func (s *Service) CancelOperation(ctx context.Context, r *longrunningpb.CancelOperationRequest) (*emptypb.Empty, error) {
	op, err := s.operation(ctx, r.GetName())
	if err != nil {
		return nil, err
	}
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		c, err := tx.Lock(ctx, op.ClusterUID)
		if errors.Is(err, store.ErrNotFound) {
			return nil // it ended with its cluster
		} else if err != nil {
			return err
		}
		i := slices.IndexFunc(c.Queue, func(open *store.Operation) bool { return open.ID == op.ID })
		switch {
		case i < 0:
			return nil // it has ended
		case i == 0 && c.Replacing() && !op.DropsRecord():
			return fault.New(fault.WrongState, "name", "the old cluster is already being deleted, so stopping would leave none; let it finish, or delete the cluster")
		}
		if err := tx.RequestCancel(ctx, c.Queue[i], callOf(ctx).Caller, "asked to stop"); err != nil {
			return err
		}
		_, err = tx.Wake(ctx, c.UID())
		return err
	})
	return &emptypb.Empty{}, err
}
