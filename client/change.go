package client

import (
	"context"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// WholeSpec returns the update mask with which a request replaces the spec, as a file does.
// Without a mask, a request only adds and changes.
func WholeSpec() *fieldmaskpb.FieldMask { return &fieldmaskpb.FieldMask{Paths: []string{"*"}} }

// A Change is a request together with what it would do.
type Change struct {
	Plan *slipwayv1.Plan
	// Current is the cluster as it was just before it was planned, or nil if it is to be created.
	Current *slipwayv1.Cluster
	// Request is what Apply sends: a copy of the one that was planned, with a request id and the
	// plan's digest. Consent, such as MaxImpact, may be added once someone has read the plan.
	Request *slipwayv1.UpdateClusterRequest
}

// IsEmpty reports whether a plan changes neither the cluster nor its record.
func IsEmpty(plan *slipwayv1.Plan) bool {
	return len(plan.GetSteps())+len(plan.GetRecordChanges()) == 0
}

// Plan says what a request would do, and changes nothing. A cluster that does not exist is
// to be created. The plan also shows steps above the request's MaxImpact.
func (c *Client) Plan(ctx context.Context, request *slipwayv1.UpdateClusterRequest) (*Change, error) {
	current, err := c.Clusters.GetCluster(ctx, &slipwayv1.GetClusterRequest{Name: request.GetCluster().GetName()})
	if err != nil && ReasonOf(err) != NotFound {
		return nil, err
	}
	plan, err := c.Clusters.PlanCluster(ctx, &slipwayv1.PlanClusterRequest{
		Cluster: request.GetCluster(), UpdateMask: request.GetUpdateMask(),
		MaxImpact: request.GetMaxImpact(), AllowPreview: request.GetAllowPreview(), AllowPolicyGap: request.GetAllowPolicyGap(),
	})
	if err != nil {
		return nil, err
	}
	pinned := proto.CloneOf(request)
	pinned.AllowMissing, pinned.PlanDigest = current == nil, plan.GetDigest()
	if pinned.GetRequestId() == "" {
		pinned.RequestId = uuid.NewString()
	}
	return &Change{Plan: plan, Current: current, Request: pinned}, nil
}

// Apply asks for a change, and returns its operation at once. It is refused as [PlanChanged] if the
// plan is no longer the same, and as [ImpactExceeded] if that disrupts more than the request allows.
// Applying the same change again returns the same operation.
func (c *Client) Apply(ctx context.Context, change *Change) (*longrunningpb.Operation, error) {
	return c.Clusters.UpdateCluster(ctx, change.Request)
}
