package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

type clusterResource struct{ client *client.Client }

var (
	_ resource.ResourceWithConfigure      = (*clusterResource)(nil)
	_ resource.ResourceWithImportState    = (*clusterResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*clusterResource)(nil)
	_ resource.ResourceWithValidateConfig = (*clusterResource)(nil)
)

func (*clusterResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_cluster"
}

func (r *clusterResource) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	r.client, _ = req.ProviderData.(*client.Client) // there is none during validation
}

func (*clusterResource) ValidateConfig(_ context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	_, resp.Diagnostics = requestFor(req.Config.Raw)
}

func (*clusterResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	resource.ImportStatePassthroughID(ctx, path.Root("name"), req, resp)
}

func (r *clusterResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	state := req.State.Raw
	forget := func() {
		resp.State.RemoveResource(ctx)
		resp.Diagnostics.Append(ownership{}.storeIn(ctx, resp.Private)...)
	}
	cluster, err := r.client.Clusters.GetCluster(ctx, &slipwayv1.GetClusterRequest{Name: stringAt(state, "name")})
	switch uid := stringAt(state, "uid"); {
	case client.ReasonOf(err) == client.NotFound:
		forget()
		return
	case err != nil:
		resp.Diagnostics.Append(explain(err, state)...)
		return
	case uid != "" && uid != cluster.GetUid(): // ours is gone, and someone has used its name since
		forget()
		return
	}

	switch owned, err := r.settle(ctx, ownershipIn(ctx, req.Private), cluster); {
	case err != nil:
		resp.Diagnostics.Append(explain(err, state)...)
	case !owned.InState:
		resp.Diagnostics.AddWarning(cluster.GetName()+" has left this state",
			"Something else has removed its annotation "+creatingMark+", as an apply that takes the cluster up does. If no other state holds it, import it.")
		forget()
	default:
		resp.State.Raw = refreshed(state, cluster)
		resp.Diagnostics.Append(owned.storeIn(ctx, resp.Private)...)
	}
}
