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

	signinv1 "github.com/slipway/slipway/gen/slipway/signin/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/service/auth"
	"github.com/slipway/slipway/internal/service/gateway"
	"github.com/slipway/slipway/internal/store"
)

// anyone needs no token.
const anyone = slipwayv1.Team_ROLE_UNSPECIFIED

// roles is the least role that each RPC takes. One that is not here is refused.
var roles = map[string]admission.Role{
	grpc_health_v1.Health_Check_FullMethodName: anyone,
	grpc_health_v1.Health_List_FullMethodName:  anyone,

	signinv1.SignInService_GetProvider_FullMethodName: anyone,

	slipwayv1.ClusterService_GetCluster_FullMethodName:           admission.Viewer,
	slipwayv1.ClusterService_ListClusters_FullMethodName:         admission.Viewer,
	slipwayv1.ClusterService_PlanCluster_FullMethodName:          admission.Viewer,
	slipwayv1.ClusterService_RefreshCluster_FullMethodName:       admission.Viewer,
	slipwayv1.ClusterService_InspectCluster_FullMethodName:       admission.Viewer,
	slipwayv1.ClusterService_ListClusterRevisions_FullMethodName: admission.Viewer,
	slipwayv1.ClusterService_ListClusterEvents_FullMethodName:    admission.Viewer,
	slipwayv1.ClusterService_ListEvents_FullMethodName:           admission.Viewer,
	slipwayv1.ClusterService_SummarizeFleet_FullMethodName:       admission.Viewer,
	slipwayv1.ClusterService_GetKubeconfig_FullMethodName:        admission.Viewer,
	slipwayv1.ClusterService_GetCatalog_FullMethodName:           admission.Viewer,
	slipwayv1.ClusterService_ListClasses_FullMethodName:          admission.Viewer,
	slipwayv1.ClusterService_ListTeams_FullMethodName:            admission.Viewer,
	slipwayv1.ClusterService_ListChannels_FullMethodName:         admission.Viewer,
	longrunningpb.Operations_GetOperation_FullMethodName:         admission.Viewer,
	longrunningpb.Operations_ListOperations_FullMethodName:       admission.Viewer,
	longrunningpb.Operations_WaitOperation_FullMethodName:        admission.Viewer,
	slipwayv1.RolloutService_GetRollout_FullMethodName:           admission.Viewer,
	slipwayv1.RolloutService_ListRollouts_FullMethodName:         admission.Viewer,
	slipwayv1.RolloutService_ListRolloutTargets_FullMethodName:   admission.Viewer,
	// These take an approver besides, whom no role can stand in for.
	slipwayv1.ClusterService_ApproveOperation_FullMethodName: admission.Viewer,
	slipwayv1.ClusterService_RejectOperation_FullMethodName:  admission.Viewer,
	slipwayv1.RolloutService_ApproveRollout_FullMethodName:   admission.Viewer,

	slipwayv1.ClusterService_CreateCluster_FullMethodName:    admission.Editor,
	slipwayv1.ClusterService_UpdateCluster_FullMethodName:    admission.Editor,
	slipwayv1.ClusterService_DeleteCluster_FullMethodName:    admission.Editor,
	slipwayv1.ClusterService_ReconcileCluster_FullMethodName: admission.Editor,
	slipwayv1.ClusterService_RollbackCluster_FullMethodName:  admission.Editor,
	slipwayv1.ClusterService_PauseCluster_FullMethodName:     admission.Editor,
	slipwayv1.ClusterService_ResumeCluster_FullMethodName:    admission.Editor,
	longrunningpb.Operations_CancelOperation_FullMethodName:  admission.Editor,
	slipwayv1.RolloutService_CreateRollout_FullMethodName:    admission.Editor,
	slipwayv1.RolloutService_PauseRollout_FullMethodName:     admission.Editor,
	slipwayv1.RolloutService_ResumeRollout_FullMethodName:    admission.Editor,
	slipwayv1.RolloutService_CancelRollout_FullMethodName:    admission.Editor,
	slipwayv1.RolloutService_AdvanceRollout_FullMethodName:   admission.Editor,
	slipwayv1.RolloutService_RevertRollout_FullMethodName:    admission.Editor,

	slipwayv1.ClusterService_AdoptCluster_FullMethodName:          admission.Admin,
	slipwayv1.ClusterService_ListUnmanagedClusters_FullMethodName: admission.Admin,
	longrunningpb.Operations_DeleteOperation_FullMethodName:       admission.Admin, // and then unimplemented
}

// listsOfApprovers is the RPCs by which someone whom a rule names finds who they are and what waits for them, with no role.
var listsOfApprovers = map[string]bool{
	longrunningpb.Operations_ListOperations_FullMethodName: true,
	slipwayv1.RolloutService_ListRollouts_FullMethodName:   true,
	slipwayv1.ClusterService_ListTeams_FullMethodName:      true,
}

// openToApprovers is the RPCs that judge the caller by the operation or the rollout that they are about, as an approver needs no role.
var openToApprovers = map[string]bool{
	slipwayv1.RolloutService_GetRollout_FullMethodName:         true,
	slipwayv1.RolloutService_ListRolloutTargets_FullMethodName: true,
	slipwayv1.RolloutService_ApproveRollout_FullMethodName:     true,
	longrunningpb.Operations_GetOperation_FullMethodName:       true,
	longrunningpb.Operations_WaitOperation_FullMethodName:      true,
	slipwayv1.ClusterService_ApproveOperation_FullMethodName:   true,
	slipwayv1.ClusterService_RejectOperation_FullMethodName:    true,
}

// A call is who is asking, and by which version of the configuration they are
// judged. Intercept checks their role in the project; whatever loads a record
// checks its team, with permit.
type call struct {
	admission.Access
	actor admission.Actor
	rules *admission.Config
	role  admission.Role // what the RPC takes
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
	current := s.Config()
	c = call{rules: current.Rules, role: role}
	switch {
	case !stated:
		return c, fault.New(fault.PermissionDenied, "", "%s has no access rule, so nobody may call it", method)
	case role == anyone:
		return c, nil
	}
	if c.actor, err = s.authenticate(ctx, current.Authenticator); err != nil {
		return c, err
	}
	c.Access = c.rules.AccessOf(c.actor)
	if err := s.throttle.admit(c.Caller, s.RequestsPerMinute, time.Now()); err != nil {
		return c, err
	}
	if openToApprovers[method] || listsOfApprovers[method] && len(c.rules.ApprovalRulesOf(c.actor)) > 0 {
		return c, nil
	}
	return c, c.CheckProject(role, projectIn(resourceOf(request)))
}

func (s *Service) authenticate(ctx context.Context, tokens *auth.Authenticator) (admission.Actor, error) {
	if s.AllowAnonymous && !tokens.Configured() {
		return admission.Actor{Name: "anonymous", Anonymous: true}, nil
	}
	token := tokenOf(ctx)
	if token == "" {
		return admission.Actor{}, fault.New(fault.Unauthenticated, "", "there is no token; send one as Authorization: Bearer TOKEN")
	}
	switch caller, err := tokens.Authenticate(ctx, token); {
	case errors.Is(err, auth.ErrIssuerUnreachable):
		return admission.Actor{}, fault.New(fault.Unavailable, "", "%v; try again shortly", err)
	case err != nil:
		return admission.Actor{}, fault.New(fault.Unauthenticated, "", "the token is refused: %v; get a new one", err)
	default:
		return admission.Actor{Name: caller.Name, Groups: caller.Groups}, nil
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
	return c.CheckTeam(c.role, team, projectIn(clusterName))
}

// reach returns what the caller's lists may show.
func (c call) reach() store.Reach { return c.reachAs(admission.Viewer) }

// reachAs returns the clusters over which the caller has a role.
func (c call) reachAs(role admission.Role) store.Reach {
	reach := store.Reach{Everything: c.Admin, Projects: map[string][]string{}}
	for _, team := range c.Teams {
		if team.GetRole() >= role {
			reach.Projects[team.GetName()] = team.GetProjects()
		}
	}
	return reach
}

// permitOperation is permit for an operation. Its approvers may read it too, and so may the
// requester of one that ended while held, perhaps because the cluster left their team.
func (c call) permitOperation(op *cluster.Operation) error {
	endedHeld := op.WasHeld() && op.Done() && op.Metadata.GetHold().GetReleaseTime() == nil
	if c.role == admission.Viewer && (c.rules.Asks(op.Metadata.GetHold().GetApprovals(), c.actor) || endedHeld && op.Metadata.GetActor() == c.Caller) {
		return nil
	}
	return c.permit(op.Team, op.Metadata.GetTarget())
}

func (c call) approver() store.Approver {
	return store.Approver{Actor: c.actor, OwnRules: c.rules.ApprovalRulesOf(c.actor), AllRules: admission.Names(c.rules.Approvals)}
}
