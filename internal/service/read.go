package service

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store"
	"github.com/slipway/slipway/internal/store/query"
)

// GetCluster implements slipwayv1.ClusterServiceServer.
func (s *Service) GetCluster(ctx context.Context, r *slipwayv1.GetClusterRequest) (*slipwayv1.Cluster, error) {
	return s.view(ctx, r.GetName())
}

// view returns the cluster with the given name, as the API shows it, if the
// caller may reach it.
func (s *Service) view(ctx context.Context, rawName string) (*slipwayv1.Cluster, error) {
	name, err := spec.ParseName(rawName)
	if err != nil {
		return nil, err
	}
	view, err := s.Store.View(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return nil, admission.ErrNoCluster(name)
	} else if err != nil {
		return nil, err
	}
	c := callOf(ctx)
	if err := c.permit(view.GetTeam(), rawName); err != nil {
		return nil, err
	}
	return c.show(view), nil
}

// show adds to a cluster the conditions that depend on the configuration.
func (c call) show(view store.View) *slipwayv1.Cluster {
	c.rules.NoteClass(view.Cluster)
	c.rules.NoteCompliance(view.GetStatus(), view.Verdict, view.VerdictSince)
	return view.Cluster
}

// ListClusters implements slipwayv1.ClusterServiceServer.
func (s *Service) ListClusters(ctx context.Context, r *slipwayv1.ListClustersRequest) (*slipwayv1.ListClustersResponse, error) {
	project, location, err := parseParent(cmp.Or(r.GetParent(), "projects/-/locations/-"))
	if err != nil {
		return nil, err
	}
	c := callOf(ctx)
	page, err := s.Store.ListClusters(ctx, store.ClusterList{
		Request: query.Request{Filter: r.GetFilter(), OrderBy: r.GetOrderBy(), PageSize: r.GetPageSize(), PageToken: r.GetPageToken()},
		Reach:   c.reach(), Rules: RulesOf(c.rules), Project: project, Location: location, Full: r.GetView() == slipwayv1.ListClustersRequest_FULL,
	})
	reply := &slipwayv1.ListClustersResponse{NextPageToken: page.NextToken, TotalSize: page.Total}
	for _, view := range page.Items {
		reply.Clusters = append(reply.Clusters, c.show(view))
	}
	return reply, err
}

// parseParent reads projects/P/locations/L, where either may be "-", which it returns as "".
func parseParent(parent string) (project, location string, err error) {
	if parts := strings.Split(parent, "/"); len(parts) == 4 && parts[0] == "projects" && parts[2] == "locations" &&
		(parts[1] == "-" || spec.ValidProject(parts[1])) && (parts[3] == "-" || spec.ValidLocation(parts[3])) {
		return strings.TrimPrefix(parts[1], "-"), strings.TrimPrefix(parts[3], "-"), nil
	}
	return "", "", fault.New(fault.InvalidRequest, "parent", "%q is not a parent; use projects/PROJECT/locations/LOCATION, with a project id and a region or zone", parent)
}

// RefreshCluster implements slipwayv1.ClusterServiceServer. Only the cluster's
// job writes observations, so this wakes it and waits.
func (s *Service) RefreshCluster(ctx context.Context, r *slipwayv1.RefreshClusterRequest) (*slipwayv1.Cluster, error) {
	cluster, err := s.view(ctx, r.GetName())
	if err != nil {
		return nil, err
	}
	read, answered, err := s.awaitRead(ctx, cluster.GetUid())
	switch {
	case errors.Is(err, store.ErrNotFound): // it was deleted meanwhile, as view will say
	case err != nil:
		return nil, err
	case !answered:
		return nil, fault.New(fault.Unavailable, "", "no worker has read the cluster in time; check that one is running, and try again")
	case read.Error != "":
		return nil, fault.New(fault.Unavailable, "", "GKE cannot be read; try again shortly: %s", read.Error)
	}
	return s.view(ctx, r.GetName())
}

func (s *Service) awaitRead(ctx context.Context, uid string) (read store.LastRead, answered bool, err error) {
	wake, err := s.Store.Wake(ctx, uid)
	if err != nil {
		return read, false, err
	}
	answered, err = poll(ctx, 25*time.Second, func() (done bool, err error) {
		read, err = s.Store.LastRead(ctx, uid)
		return read.ObservedWake >= wake, err
	})
	return read, answered, err
}

// poll asks the database until check is done or the time is up. Unlike LISTEN,
// this works through any pooler and survives any restart.
func poll(ctx context.Context, limit time.Duration, check func() (done bool, err error)) (bool, error) {
	start := time.Now()
	for {
		waited := time.Since(start)
		if done, err := check(); done || err != nil || waited >= limit {
			return done, err
		}
		select {
		case <-time.After(min(20*time.Millisecond+waited/10, 500*time.Millisecond, limit-waited)):
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

// ListClusterRevisions implements slipwayv1.ClusterServiceServer.
func (s *Service) ListClusterRevisions(ctx context.Context, r *slipwayv1.ListClusterRevisionsRequest) (*slipwayv1.ListClusterRevisionsResponse, error) {
	cluster, err := s.view(ctx, r.GetParent())
	if err != nil {
		return nil, err
	}
	page, err := s.Store.ListRevisions(ctx, cluster.GetUid(), query.Request{PageSize: r.GetPageSize(), PageToken: r.GetPageToken()})
	return &slipwayv1.ListClusterRevisionsResponse{Revisions: page.Items, NextPageToken: page.NextToken, TotalSize: page.Total}, err
}

// ListClusterEvents implements slipwayv1.ClusterServiceServer.
func (s *Service) ListClusterEvents(ctx context.Context, r *slipwayv1.ListClusterEventsRequest) (*slipwayv1.ListClusterEventsResponse, error) {
	cluster, err := s.view(ctx, r.GetParent())
	if err != nil {
		return nil, err
	}
	page, err := s.Store.ListClusterEvents(ctx, cluster.GetUid(), query.Request{PageSize: r.GetPageSize(), PageToken: r.GetPageToken()})
	return &slipwayv1.ListClusterEventsResponse{Events: page.Items, NextPageToken: page.NextToken, TotalSize: page.Total}, err
}
