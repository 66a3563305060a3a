package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/integrations/terraform/internal/protoschema"
)

type clusterDataSource struct{ client *client.Client }

func (*clusterDataSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_cluster"
}

func (d *clusterDataSource) Configure(_ context.Context, req datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	d.client, _ = req.ProviderData.(*client.Client) // there is none during validation
}

func (*clusterDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	attributes := map[string]schema.Attribute{}
	for field := range protoschema.Fields(clusterMessage) {
		attributes[field.TextName()] = protoschema.Output(field)
	}
	for _, field := range statusOutputs {
		attributes[field.TextName()] = protoschema.Output(field)
	}
	attributes["name"] = nameAttribute
	resp.Schema = schema.Schema{Description: "All that Slipway's record says of a cluster.", Attributes: attributes}
}

func (d *clusterDataSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	config := req.Config.Raw
	cluster, err := d.client.Clusters.GetCluster(ctx, &slipwayv1.GetClusterRequest{Name: stringAt(config, "name")})
	if err != nil {
		resp.Diagnostics.Append(explain(err, config)...)
		return
	}
	resp.State.Raw = attributesOf(cluster, config.Type()).Value(config.Type())
}
