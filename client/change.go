package client

import (
	"context"
	"slices"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/google/uuid"
	"google.golang.org/grpc/codes"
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
	// The id stands for this one plan, so one of the caller's own cannot serve for another.
	Request *slipwayv1.UpdateClusterRequest
}

// IsEmptyPlan reports whether a plan changes neither the cluster nor its record.
func IsEmptyPlan(plan *slipwayv1.Plan) bool {
	return len(plan.GetSteps())+len(plan.GetRecordChanges()) == 0
}

// SamePlan reports whether two plans make the same changes. What is only settled when a change
// is accepted does not count: the time at which a ttl runs out, and which free address block is taken.
func SamePlan(x, y *slipwayv1.Plan) bool {
	return x.GetDigest() == y.GetDigest() && slices.EqualFunc(x.GetRecordChanges(), y.GetRecordChanges(), func(x, y *slipwayv1.FieldChange) bool {
		return proto.Equal(x, y) || x.GetField() == "expireTime" && y.GetField() == "expireTime"
	})
}

// Plan says what a request would do, and changes nothing. The plan also shows steps above the
// request's MaxImpact. A cluster that does not exist is to be created, whatever AllowMissing
// says: a caller who means only to update checks that the change has a Current.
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
// Applying the same change again, though not at the same time, returns the same operation.
func (c *Client) Apply(ctx context.Context, change *Change) (*longrunningpb.Operation, error) {
	if change.Current == nil || change.Request.GetCluster().GetEtag() != "" {
		return c.Clusters.UpdateCluster(ctx, change.Request)
	}
	// The digest leaves out changes to the spec that need no step. So the request is tied
	// to the record as it was, and if that has moved, the whole plan is compared.
	for {
		request := proto.CloneOf(change.Request)
		request.Cluster.Etag = change.Current.GetEtag()
		operation, err := c.Clusters.UpdateCluster(ctx, request)
		if ReasonOf(err) != EtagMismatch {
			return operation, err
		}
		fresh, err := c.Plan(ctx, change.Request)
		if err != nil {
			return nil, err
		}
		if fresh.Current.GetUid() != change.Current.GetUid() || !SamePlan(fresh.Plan, change.Plan) {
			return nil, &Error{Code: codes.Aborted, Reason: PlanChanged, Message: "the cluster has been changed since it was planned, and the plan with it"}
		}
		change.Current = fresh.Current
	}
}
