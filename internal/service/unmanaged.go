package service

import (
	"context"
	"maps"
	"slices"
	"strings"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

// ListUnmanagedClusters implements slipwayv1.ClusterServiceServer.
func (s *Service) ListUnmanagedClusters(ctx context.Context, r *slipwayv1.ListUnmanagedClustersRequest) (*slipwayv1.ListUnmanagedClustersResponse, error) {
	project, ok := strings.CutPrefix(r.GetParent(), "projects/")
	if !ok || !spec.ValidProject(project) {
		return nil, fault.New(fault.InvalidRequest, "parent", "%q is not one project; use projects/PROJECT", r.GetParent())
	}
	listing, err := s.GKE.List(ctx, project)
	if err != nil {
		return nil, err
	}
	records, err := s.Store.Fingerprints(ctx, project)
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		// A record may have the name and not the cluster, when the name was taken.
		if cluster := listing.Clusters[record.Name]; cluster.GetId() == record.GKEID || cluster.GetResourceLabels()[settings.OwnerLabel] == record.UID {
			delete(listing.Clusters, record.Name)
		}
	}
	reply := &slipwayv1.ListUnmanagedClustersResponse{Unreachable: listing.Unreachable}
	for _, name := range slices.Sorted(maps.Keys(listing.Clusters)) {
		cluster := listing.Clusters[name]
		reply.Clusters = append(reply.Clusters, &slipwayv1.ListUnmanagedClustersResponse_UnmanagedCluster{
			Name: name, State: cluster.GetStatus().String(), ControlPlaneVersion: cluster.GetCurrentMasterVersion(),
			Claimed: cluster.GetResourceLabels()[settings.OwnerLabel] != "",
		})
	}
	return reply, nil
}
