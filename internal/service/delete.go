package service

import (
	"context"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store"
)

// DeleteCluster implements slipwayv1.ClusterServiceServer.
func (s *Service) DeleteCluster(ctx context.Context, r *slipwayv1.DeleteClusterRequest) (*longrunningpb.Operation, error) {
	name, err := spec.ParseName(r.GetName())
	if err != nil {
		return nil, err
	}
	return s.operate(ctx, name, r, func(m *mutation) error {
		if err := m.existing(r.GetEtag()); err != nil {
			return err
		}
		return m.delete(ctx, r.GetAbandon())
	})
}

func (m *mutation) delete(ctx context.Context, abandon bool) error {
	c := m.c
	verb, steps, what := slipwayv1.OperationMetadata_DELETE, plan.Deletion(m.name), "the cluster and its record"
	if abandon {
		// It would free the cluster from its team's policies, quota and ttl.
		if err := m.needsAdmin("abandoning a cluster"); err != nil {
			return err
		}
		verb, steps, what = slipwayv1.OperationMetadata_ABANDON, plan.Abandonment(m.name, c.Live), "the record, leaving the cluster"
	}
	m.plan = steps.Proto()
	for _, op := range c.Queue {
		if op.Verb() == verb && !op.Metadata.GetCancelRequested() { // asking again changes nothing
			m.op = op
			return nil
		}
	}
	if err := m.refuseIfPaused(); err != nil {
		return err
	}
	// Abandoning destroys nothing, and a cluster that never ran holds nothing.
	if !abandon && c.EverRan && c.Resource.GetDeletionProtection() {
		return fault.New(fault.DeletionProtected, "deletionProtection", "the cluster is protected; set this to false in an update, then delete it")
	}

	m.op = store.NewOperation(c, verb, m.Caller, m.now)
	m.op.Accept(steps)
	for _, op := range c.Queue {
		if err := m.tx.RequestCancel(ctx, op, m.Caller, "to make way for "+m.op.Name()); err != nil {
			return err
		}
	}
	if err := m.enqueue(); err != nil {
		return err
	}
	if err := m.tx.SaveResource(ctx, c); err != nil {
		return err
	}
	return m.submit(ctx, what)
}
