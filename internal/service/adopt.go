package service

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store"
)

// AdoptCluster implements slipwayv1.ClusterServiceServer.
func (s *Service) AdoptCluster(ctx context.Context, r *slipwayv1.AdoptClusterRequest) (*longrunningpb.Operation, error) {
	name, err := spec.ParseName(r.GetName())
	if err != nil {
		return nil, err
	}
	live, unreadable := s.GKE.Read(ctx, name, r.GetSpec())
	return s.operate(ctx, name, r, func(m *mutation) error {
		switch {
		case m.c != nil:
			return errRecordExists(m.c)
		case unreadable != nil: // only now, so that a retry is answered from its request id
			return unreadable
		case live.Cluster == nil:
			return fault.New(fault.NotFound, "name", "GKE has no cluster %s; list the project's unmanaged clusters to find its name", name)
		case live.Cluster.GetResourceLabels()[plan.OwnerLabel] != "":
			return store.ErrClaimed(live.Cluster)
		case !store.Runs(live.Cluster):
			return fault.New(fault.WrongState, "name", "GKE shows the cluster as %s; only a running one can be adopted", live.Cluster.GetStatus())
		}
		return m.adopt(ctx, r, live)
	})
}

func (m *mutation) adopt(ctx context.Context, r *slipwayv1.AdoptClusterRequest, live plan.Live) error {
	patch := &slipwayv1.Cluster{Team: r.GetTeam(), Spec: r.GetSpec(), DriftPolicy: cmp.Or(r.GetDriftPolicy(), slipwayv1.Cluster_REPORT)}
	if len(field.Leaves(r.GetSpec())) == 0 {
		patch.Spec = plan.Derive(m.name, live)
	}
	e, err := parseEdit(patch, nil)
	if err != nil {
		return err
	}
	m.newRecord()
	m.adopts = true
	c, old := m.c, m.c.Resource
	c.Live, c.Memory = live, store.Memory{Presence: store.Ours, GKEID: live.Cluster.GetId(), MayExist: true, EverRan: true}
	c.Status = &slipwayv1.ClusterStatus{Observed: plan.Observe(m.name, live)}
	warnings, err := m.rewrite(ctx, e)
	if err != nil {
		return err
	}
	revise(old, c.Resource, m.now)
	// Taken as applied, so that any difference shows as drift and nothing is written for it.
	c.Applied, c.Owned = c.Resource.GetEffectiveSpec(), c.Resource.GetEffectiveSpec()
	c.Status.Drift = c.Drift(nil, m.now)

	m.op = store.NewOperation(c, slipwayv1.OperationMetadata_ADOPT, m.Caller, m.now)
	m.op.Metadata.Warnings = warnings
	if err := m.schedule(c.Resource, field.Set{store.OwnerLabelPath}, terms{}); err != nil {
		return err
	}
	if err := m.saveRevision(ctx, old, true); err != nil {
		return err
	}
	if err := m.tx.SaveActual(ctx, c, m.now); err != nil {
		return err
	}
	// GKE has these blocks already, so a clash is no reason to refuse.
	for _, claim := range slices.Concat(spec.AddressReservations(m.name, m.placed(c.Resource)), spec.AddressReservations(m.name, c.Status.GetObserved())) {
		if _, err := m.tx.ClaimBlock(ctx, m.name, claim); err != nil {
			return err
		}
	}
	if err := m.checkQuota(ctx, old); err != nil {
		return err
	}
	return m.submit(ctx, "an existing cluster")
}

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
		if cluster := listing.Clusters[record.Name]; cluster.GetId() == record.GKEID || cluster.GetResourceLabels()[plan.OwnerLabel] == record.UID {
			delete(listing.Clusters, record.Name)
		}
	}
	reply := &slipwayv1.ListUnmanagedClustersResponse{Unreachable: listing.Unreachable}
	for _, name := range slices.Sorted(maps.Keys(listing.Clusters)) {
		cluster := listing.Clusters[name]
		reply.Clusters = append(reply.Clusters, &slipwayv1.ListUnmanagedClustersResponse_UnmanagedCluster{
			Name: name, State: cluster.GetStatus().String(), ControlPlaneVersion: cluster.GetCurrentMasterVersion(),
			Claimed: cluster.GetResourceLabels()[plan.OwnerLabel] != "",
		})
	}
	return reply, nil
}
