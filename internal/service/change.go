package service

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store"
)

// CreateCluster implements slipwayv1.ClusterServiceServer.
func (s *Service) CreateCluster(ctx context.Context, r *slipwayv1.CreateClusterRequest) (*longrunningpb.Operation, error) {
	name, err := nameToCreate(r)
	if err != nil {
		return nil, err
	}
	t := terms{digest: r.GetPlanDigest()}
	s.consultGKE(ctx, name, r.GetCluster(), &t)
	return s.operate(ctx, name, r, func(m *mutation) error {
		if m.c != nil {
			return errRecordExists(m.c)
		}
		e, err := parseEdit(r.GetCluster(), nil)
		if err != nil {
			return err
		}
		return m.change(ctx, e, t)
	})
}

func errRecordExists(c *store.Cluster) error {
	return fault.New(fault.NameTaken, "name", "Slipway already has a cluster %s, in state %s; update it, or choose another name", c.Name, c.State())
}

func nameToCreate(r *slipwayv1.CreateClusterRequest) (spec.Name, error) {
	given, prefix := r.GetCluster().GetName(), r.GetParent()+"/clusters/"
	if given != "" && !strings.Contains(given, "/") {
		given = prefix + given
	}
	full := cmp.Or(given, prefix)
	if r.GetClusterId() != "" {
		full = prefix + r.GetClusterId()
	}
	switch {
	case full == prefix:
		return spec.Name{}, fault.New(fault.InvalidSpec, "clusterId", "it is required; give the cluster's short name, such as payments")
	case !strings.HasPrefix(full, prefix) || cmp.Or(given, full) != full:
		return spec.Name{}, fault.New(fault.InvalidSpec, "name", "%q contradicts the parent %q or the clusterId %q; make them agree, or leave the name out",
			given, r.GetParent(), r.GetClusterId())
	}
	return spec.ParseName(full)
}

// UpdateCluster implements slipwayv1.ClusterServiceServer.
func (s *Service) UpdateCluster(ctx context.Context, r *slipwayv1.UpdateClusterRequest) (*longrunningpb.Operation, error) {
	name, err := spec.ParseName(r.GetCluster().GetName())
	if err != nil {
		return nil, err
	}
	t := termsOf(r)
	s.consultGKE(ctx, name, r.GetCluster(), &t)
	return s.operate(ctx, name, r, func(m *mutation) error { return m.update(ctx, r, t) })
}

// PlanCluster implements slipwayv1.ClusterServiceServer.
func (s *Service) PlanCluster(ctx context.Context, r *slipwayv1.PlanClusterRequest) (*slipwayv1.Plan, error) {
	name, err := spec.ParseName(r.GetCluster().GetName())
	if err != nil {
		return nil, err
	}
	t := terms{preview: true, allowPreview: r.GetAllowPreview()}
	unreadable := s.readGKE(ctx, name, r.GetCluster().GetSpec(), &t)
	update := &slipwayv1.UpdateClusterRequest{Cluster: r.GetCluster(), UpdateMask: r.GetUpdateMask(), AllowMissing: true, ValidateOnly: true}
	m, err := s.mutate(ctx, name, update, func(m *mutation) error { return m.update(ctx, update, t) })
	if err := cmp.Or(err, unreadable); err != nil {
		return nil, err
	}
	return m.plan, nil
}

func (m *mutation) update(ctx context.Context, r *slipwayv1.UpdateClusterRequest, t terms) error {
	e, err := parseEdit(r.GetCluster(), r.GetUpdateMask())
	t.upsert = r.GetAllowMissing() && !t.preview
	switch etag := r.GetCluster().GetEtag(); {
	case err != nil:
		return err
	case m.c == nil && r.GetAllowMissing() && etag == "":
		e.paths = writable // a new cluster takes every field, whatever the mask
	default:
		if err := m.existing(etag); err != nil {
			return err
		}
		if err := m.refuseIfDeleting(); err != nil {
			return err
		}
	}
	return m.change(ctx, e, t)
}

// ReconcileCluster implements slipwayv1.ClusterServiceServer.
func (s *Service) ReconcileCluster(ctx context.Context, r *slipwayv1.ReconcileClusterRequest) (*longrunningpb.Operation, error) {
	name, err := spec.ParseName(r.GetName())
	if err != nil {
		return nil, err
	}
	t := termsOf(r)
	// Drift is the point of a reconcile, so it is worth trying for a fresh look.
	s.tryGKE(ctx, name, nil, &t)
	return s.operate(ctx, name, r, func(m *mutation) error {
		if err := m.existing(""); err != nil {
			return err
		}
		if err := errors.Join(m.refuseIfDeleting(), m.refuseIfPaused()); err != nil {
			return err
		}
		m.op = store.NewOperation(m.c, slipwayv1.OperationMetadata_RECONCILE, m.Caller, m.now)
		if err := m.schedule(m.c.Resource, field.Set{field.Spec}, t); err != nil {
			return err
		}
		if err := m.tx.SaveResource(ctx, m.c); err != nil {
			return err
		}
		return m.submit(ctx, "the whole spec")
	})
}
