// Package provider is Slipway's Terraform provider: the resource and the data source slipway_cluster.
//
// It does not work out what has to change. It asks Slipway for a plan, shows that as Terraform's, and
// applies it by its digest.
package provider

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/slipway/slipway/client"
)

type slipway struct{}

// New returns the provider.
func New() provider.Provider { return slipway{} }

func (slipway) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "slipway"
}

func (slipway) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{func() resource.Resource { return new(clusterResource) }}
}

func (slipway) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{func() datasource.DataSource { return new(clusterDataSource) }}
}

type settings struct {
	Server types.String `tfsdk:"server"`
	Token  types.String `tfsdk:"token"`
	TLS    types.Bool   `tfsdk:"tls"`
	CAFile types.String `tfsdk:"ca_file"`
}

func (slipway) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema = schema.Schema{
		Description: "GKE clusters, through a Slipway server.",
		Attributes: map[string]schema.Attribute{
			"server":  schema.StringAttribute{Optional: true, Description: "The gRPC address, as HOST:PORT. The default is SLIPWAY_SERVER, or else " + client.DefaultServer + "."},
			"token":   schema.StringAttribute{Optional: true, Sensitive: true, Description: "A JWT or a static token. The default is SLIPWAY_TOKEN."},
			"tls":     schema.BoolAttribute{Optional: true, Description: "Use TLS on loopback too. The default is SLIPWAY_TLS."},
			"ca_file": schema.StringAttribute{Optional: true, Description: "A PEM file of authorities to trust instead of the system's. The default is SLIPWAY_CA_FILE."},
		},
	}
}

func (slipway) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	// Falling back on the defaults would plan against another server than the one that is meant.
	if !req.Config.Raw.IsFullyKnown() {
		resp.Diagnostics.AddError("Slipway's settings are not known yet", "A plan needs the server. Apply what the provider's settings depend on first, with -target.")
		return
	}
	var s settings
	if resp.Diagnostics.Append(req.Config.Get(ctx, &s)...); resp.Diagnostics.HasError() {
		return
	}
	c, err := s.connect()
	if err != nil {
		resp.Diagnostics.AddError("Invalid settings for Slipway", err.Error())
		return
	}
	resp.ResourceData, resp.DataSourceData = c, c
}

func (s settings) connect() (*client.Client, error) {
	useTLS := s.TLS.ValueBool()
	if text := os.Getenv("SLIPWAY_TLS"); text != "" && s.TLS.IsNull() {
		var err error
		if useTLS, err = strconv.ParseBool(text); err != nil {
			return nil, fmt.Errorf("SLIPWAY_TLS is %q; use true or false", text)
		}
	}
	return client.New(cmp.Or(s.Server.ValueString(), os.Getenv("SLIPWAY_SERVER"), client.DefaultServer), client.Options{
		Token:     cmp.Or(s.Token.ValueString(), os.Getenv("SLIPWAY_TOKEN")),
		TLS:       useTLS,
		CAFile:    cmp.Or(s.CAFile.ValueString(), os.Getenv("SLIPWAY_CA_FILE")),
		UserAgent: "terraform-provider-slipway",
	})
}
