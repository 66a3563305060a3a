package service

import (
	"context"
	"errors"
	"strings"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/server/config"
	"github.com/slipway/slipway/internal/service/auth"
	"github.com/slipway/slipway/internal/service/gateway"
	"github.com/slipway/slipway/internal/store"
)

// anyone needs no token.
const anyone = slipwayv1.Team_ROLE_UNSPECIFIED

// roles is the least role that each RPC takes. One that is not here is refused.
var roles = map[string]config.Role{
	grpc_health_v1.Health_Check_FullMethodName: anyone,
	grpc_health_v1.Health_List_FullMethodName:  anyone,

	slipwayv1.ClusterService_GetCluster_FullMethodName:           config.Viewer,
	slipwayv1.ClusterService_ListClusters_FullMethodName:         config.Viewer,
	slipwayv1.ClusterService_PlanCluster_FullMethodName:          config.Viewer,
	slipwayv1.ClusterService_RefreshCluster_FullMethodName:       config.Viewer,
	slipwayv1.ClusterService_ListClusterRevisions_FullMethodName: config.Viewer,
	slipwayv1.ClusterService_ListClusterEvents_FullMethodName:    config.Viewer,
	slipwayv1.ClusterService_GetKubeconfig_FullMethodName:        config.Viewer,
	slipwayv1.ClusterService_GetCatalog_FullMethodName:           config.Viewer,
	slipwayv1.ClusterService_ListClasses_FullMethodName:          config.Viewer,
	slipwayv1.ClusterService_ListTeams_FullMethodName:            config.Viewer,
	slipwayv1.ClusterService_ListChannels_FullMethodName:         config.Viewer,
	longrunningpb.Operations_GetOperation_FullMethodName:         config.Viewer,
	longrunningpb.Operations_ListOperations_FullMethodName:       config.Viewer,
	longrunningpb.Operations_WaitOperation_FullMethodName:        config.Viewer,

	slipwayv1.ClusterService_CreateCluster_FullMethodName:    config.Editor,
	slipwayv1.ClusterService_UpdateCluster_FullMethodName:    config.Editor,
	slipwayv1.ClusterService_DeleteCluster_FullMethodName:    config.Editor,
	slipwayv1.ClusterService_ReconcileCluster_FullMethodName: config.Editor,
	slipwayv1.ClusterService_PauseCluster_FullMethodName:     config.Editor,
	slipwayv1.ClusterService_ResumeCluster_FullMethodName:    config.Editor,
	longrunningpb.Operations_CancelOperation_FullMethodName:  config.Editor,

	slipwayv1.ClusterService_AdoptCluster_FullMethodName:          config.Admin,
	slipwayv1.ClusterService_ListUnmanagedClusters_FullMethodName: config.Admin,
	longrunningpb.Operations_DeleteOperation_FullMethodName:       config.Admin, // and then unimplemented
}

// A call is who is asking, and by which version of the configuration they are
// judged. Intercept checks their role in the project; whatever loads a record
// checks its team, with permit.
type call struct {
	config.Access
	config *config.Config
	role   config.Role // what the RPC takes
}

type callKey struct{}

// callOf returns the call that a context belongs to; one that may do nothing
// if it has not come through Intercept.
func callOf(ctx context.Context) call {
	c, _ := ctx.Value(callKey{}).(call)
	return c
}

// admit works out who is calling, and refuses what they could do to no cluster.
func (s *Service) admit(ctx context.Context, method string, request proto.Message) (c call, err error) {
	role, stated := roles[method]
	c = call{config: s.Config(), role: role}
	switch {
	case !stated:
		return c, fault.New(fault.PermissionDenied, "", "%s has no access rule, so nobody may call it", method)
	case role == anyone:
		return c, nil
	}
	if c.Access, err = s.authenticate(ctx, c.config); err != nil {
		return c, err
	}
	if err := s.throttle.admit(c.Caller, s.RequestsPerMinute, time.Now()); err != nil || c.Admin {
		return c, err
	}
	switch project := projectIn(resourceOf(request)); {
	case role == config.Admin:
		return c, c.needsAdmin("this")
	case len(c.TeamsWith(role, "")) == 0:
		return c, c.denied("in any team")
	case len(c.TeamsWith(role, project)) == 0:
		return c, c.denied("in a team that has the project " + project)
	default:
		return c, nil
	}
}

func (s *Service) authenticate(ctx context.Context, current *config.Config) (config.Access, error) {
	if s.AllowAnonymous && !current.Authenticator.Configured() {
		return current.AdminAccess("anonymous"), nil
	}
	token := tokenOf(ctx)
	if token == "" {
		return config.Access{}, fault.New(fault.Unauthenticated, "", "there is no token; send one as Authorization: Bearer TOKEN")
	}
	switch caller, err := current.Authenticator.Authenticate(ctx, token); {
	case errors.Is(err, auth.ErrIssuerUnreachable):
		return config.Access{}, fault.New(fault.Unavailable, "", "%v; try again shortly", err)
	case err != nil:
		return config.Access{}, fault.New(fault.Unauthenticated, "", "the token is refused: %v; get a new one", err)
	default:
		return current.AccessOf(caller), nil
	}
}

// tokenOf returns the caller's own bearer token, or else what an identity-aware proxy says.
func tokenOf(ctx context.Context) string {
	for _, header := range metadata.ValueFromIncomingContext(ctx, "authorization") {
		if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
			return strings.TrimSpace(token)
		}
	}
	return strings.Join(metadata.ValueFromIncomingContext(ctx, gateway.ProxyJWTKey), ",")
}

// resourceOf returns the name or the parent that a request is about, if any.
func resourceOf(request proto.Message) string {
	switch r := request.(type) {
	case interface{ GetParent() string }:
		return r.GetParent()
	case interface{ GetCluster() *slipwayv1.Cluster }:
		return r.GetCluster().GetName()
	case interface{ GetName() string }:
		return r.GetName()
	default:
		return ""
	}
}

// projectIn returns the one project in a name, or "".
func projectIn(name string) string {
	if parts := strings.SplitN(name, "/", 3); len(parts) > 1 && parts[0] == "projects" && parts[1] != "-" {
		return parts[1]
	}
	return ""
}

// permit refuses a caller who lacks the RPC's role over a team's cluster.
func (c call) permit(team, clusterName string) error {
	if !c.Has(c.role, team, projectIn(clusterName)) {
		return c.denied("in the team that this belongs to")
	}
	return nil
}

func (c call) denied(where string) error {
	role := map[config.Role]string{config.Viewer: "a viewer or an editor", config.Editor: "an editor"}[c.role]
	return fault.New(fault.PermissionDenied, "", "%s is not %s %.100s; ask an admin for access", c.Caller, role, where)
}

func (c call) needsAdmin(what string) error {
	if c.Admin {
		return nil
	}
	return fault.New(fault.PermissionDenied, "", "%s takes an admin, which %s is not; ask one", what, c.Caller)
}

// reach returns what the caller's lists may show.
func (c call) reach() store.Reach {
	reach := store.Reach{Everything: c.Admin, Projects: map[string][]string{}}
	for _, team := range c.Teams {
		reach.Projects[team.GetName()] = team.GetProjects()
	}
	return reach
}
