package service

import (
	"cmp"
	"context"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/spec"
)

// InspectCluster implements slipwayv1.ClusterServiceServer. It reads GKE first, as
// the endpoint that was seen last may be another cluster's by now.
func (s *Service) InspectCluster(ctx context.Context, r *slipwayv1.InspectClusterRequest) (*slipwayv1.InspectClusterResponse, error) {
	name, err := spec.ParseName(r.GetName())
	if err != nil {
		return nil, err
	}
	record, err := s.Store.Record(ctx, name)
	if record == nil {
		return nil, cmp.Or(err, admission.ErrNoCluster(name))
	}
	c := callOf(ctx)
	if err := c.permit(record.Resource.GetTeam(), r.GetName()); err != nil {
		return nil, err
	}
	if !c.rules.Inspects(name.Project) {
		return &slipwayv1.InspectClusterResponse{Inspection: cluster.InspectionOff(name.Project)}, nil
	}
	ask, err := record.InspectAsItIs(s.GKE.Read(ctx, name, record.ReadFor(record.Applied, time.Now())))
	if err != nil {
		return nil, err
	}
	found := s.GKE.Inspect(ctx, name, ask)
	return &slipwayv1.InspectClusterResponse{Findings: found.Findings, Inspection: found.Inspection}, nil
}
