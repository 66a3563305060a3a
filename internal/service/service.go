// Package service implements the RPCs. Accepting a request is one transaction
// and needs no answer from GKE; the work itself is package reconcile's.
package service

import (
	"context"
	"errors"
	"log/slog"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/grpc"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/gke"
	"github.com/slipway/slipway/internal/server/config"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store"
)

// A Service serves ClusterService and Operations.
type Service struct {
	slipwayv1.UnimplementedClusterServiceServer
	longrunningpb.UnimplementedOperationsServer

	Store *store.Store
	GKE   *gke.Client
	Log   *slog.Logger
	// Config returns the configuration as it is now.
	Config func() *config.Config
	// AllowAnonymous makes every caller an admin while no authentication is configured.
	AllowAnonymous bool
	// PublicURL is where people reach the console, without a final slash.
	PublicURL string
	// RequestsPerMinute limits each caller, unless it is zero.
	RequestsPerMinute int

	throttle throttle
}

// Register adds both services to a server, which must also use Intercept.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	slipwayv1.RegisterClusterServiceServer(server, s)
	longrunningpb.RegisterOperationsServer(server, s)
}

func errNoCluster(name spec.Name) error {
	return fault.New(fault.NotFound, "name", "there is no cluster %s; check the name, or create or adopt it", name)
}

// record returns the record with the given name, if the caller may reach it.
func (s *Service) record(ctx context.Context, rawName string) (*store.Cluster, error) {
	name, err := spec.ParseName(rawName)
	if err != nil {
		return nil, err
	}
	c, err := s.Store.Cluster(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return nil, errNoCluster(name)
	} else if err != nil {
		return nil, err
	}
	return c, callOf(ctx).permit(c.Resource.GetTeam(), rawName)
}
