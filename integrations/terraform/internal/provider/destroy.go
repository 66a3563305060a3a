package provider

import (
	"context"
	"slices"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// planDestroy meets deletion protection before Terraform has destroyed what runs on the cluster.
func (r *clusterResource) planDestroy(ctx context.Context, state tftypes.Value) diag.Diagnostics {
	request := deletionOf(state)
	request.ValidateOnly = true
	rehearsal, err := r.requestDeletion(ctx, request)
	if err == nil {
		return showPlan(client.MetadataOf(rehearsal).GetPlan(), state)
	}
	if client.ReasonOf(err) == client.NotFound {
		return nil
	}
	return explain(unlessViewer(err), state)
}

func (r *clusterResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	ctx, cancel := context.WithTimeout(ctx, timeoutOf(req.State.Raw, "delete"))
	defer cancel()

	operation, err := r.startDeletion(ctx, deletionOf(req.State.Raw))
	if err == nil {
		_, err = r.wait(ctx, operation, &resp.Diagnostics)
	}
	if client.ReasonOf(err) != client.NotFound {
		resp.Diagnostics.Append(explain(err, req.State.Raw)...)
	}
}

// deletionOf has the etag, so that it cannot delete a cluster that another state has since taken up, or one that has since been given the name.
func deletionOf(state tftypes.Value) *slipwayv1.DeleteClusterRequest {
	return &slipwayv1.DeleteClusterRequest{Name: stringAt(state, "name"), Etag: stringAt(state, "etag")}
}

func (r *clusterResource) startDeletion(ctx context.Context, request *slipwayv1.DeleteClusterRequest) (*longrunningpb.Operation, error) {
	open, err := r.openOperations(ctx, request.GetName())
	if err != nil {
		return nil, err
	}
	// Slipway itself answers a repeat with the delete that is under way, but not with one that is held.
	if i := slices.IndexFunc(open, func(operation *longrunningpb.Operation) bool {
		return deletes(operation) && client.MetadataOf(operation).GetHold().GetWaitingFor() == slipwayv1.Hold_APPROVAL
	}); i >= 0 {
		return open[i], nil
	}
	return r.requestDeletion(ctx, request)
}

func (r *clusterResource) requestDeletion(ctx context.Context, request *slipwayv1.DeleteClusterRequest) (*longrunningpb.Operation, error) {
	if err := r.checkUnmarked(ctx, request.GetName()); err != nil {
		return nil, err
	}
	return r.client.Clusters.DeleteCluster(ctx, request)
}

func deletes(operation *longrunningpb.Operation) bool {
	return client.MetadataOf(operation).GetVerb() == slipwayv1.OperationMetadata_DELETE
}
