// Package service implements the RPCs. It works out who is calling, reads from the
// store, and turns each request for a change into a value for package change.
package service

import (
	"log/slog"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/grpc"

	signinv1 "github.com/slipway/slipway/gen/slipway/signin/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/change"
	"github.com/slipway/slipway/internal/gke"
	"github.com/slipway/slipway/internal/service/auth"
	"github.com/slipway/slipway/internal/store"
)

// A Config is one version of the configuration: who callers are, and the rules for them.
type Config struct {
	Authenticator *auth.Authenticator
	Rules         *admission.Config
	// CLIProvider is where programs sign their users in, or nil.
	CLIProvider *signinv1.Provider
}

// A Service serves ClusterService, RolloutService, SignInService and Operations.
type Service struct {
	slipwayv1.UnimplementedClusterServiceServer
	slipwayv1.UnimplementedRolloutServiceServer
	signinv1.UnimplementedSignInServiceServer
	longrunningpb.UnimplementedOperationsServer

	Door  *change.Door
	Store *store.Store
	GKE   *gke.Client
	Log   *slog.Logger
	// Config returns the configuration as it is now.
	Config func() Config
	// AllowAnonymous makes every caller an admin while no authentication is configured.
	AllowAnonymous bool
	// PublicURL is where people reach the console, without a final slash.
	PublicURL string
	// RequestsPerMinute limits each caller, unless it is zero.
	RequestsPerMinute int

	throttle throttle
}

// Register adds the services to a server, which must also use Intercept.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	slipwayv1.RegisterClusterServiceServer(server, s)
	slipwayv1.RegisterRolloutServiceServer(server, s)
	signinv1.RegisterSignInServiceServer(server, s)
	longrunningpb.RegisterOperationsServer(server, s)
}
