package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/integrations/terraform/internal/protoschema"
)

// requestFor returns the request that makes a cluster as configured, with the configuration's consent.
func requestFor(config tftypes.Value) (*slipwayv1.UpdateClusterRequest, diag.Diagnostics) {
	object, cluster := protoschema.ObjectOf(config), new(slipwayv1.Cluster)
	request := &slipwayv1.UpdateClusterRequest{Cluster: cluster, UpdateMask: client.WholeSpec()}
	problems := append(protoschema.Decode(object, cluster), protoschema.Decode(object, request)...)
	if _, ok := cluster.GetAnnotations()[creatingMark]; ok {
		problems.AddAttributeError(path.Root("annotations"), "Reserved annotation "+creatingMark, "The provider sets it while it creates a cluster. Leave it out.")
	}

	// Whatever is sent changes. What the mask names is also unset if it is not sent.
	for _, field := range arguments {
		switch name := field.TextName(); {
		case name == "team": // Slipway assigns one, which only an admin could take away
		case name == "ttl" && cluster.GetTtl() != nil: // naming it would start the count again
		default:
			request.UpdateMask.Paths = append(request.UpdateMask.Paths, name)
		}
	}
	return request, problems
}
