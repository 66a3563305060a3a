package provider

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/integrations/terraform/internal/protoschema"
)

var clusterMessage = new(slipwayv1.Cluster).ProtoReflect().Descriptor()

// arguments are the fields of a cluster that a configuration sets, other than its name.
var arguments = slices.DeleteFunc(slices.Collect(protoschema.Fields(clusterMessage)), func(field protoreflect.FieldDescriptor) bool {
	behaviors, _ := proto.GetExtension(field.Options(), annotations.E_FieldBehavior).([]annotations.FieldBehavior)
	return slices.Contains(behaviors, annotations.FieldBehavior_OUTPUT_ONLY) || field.Name() == "name" || field.Name() == "etag"
})

// The resource has only outputs that hold still, as one that moved with each read of GKE would
// keep plans from being empty wherever it is used. The data source has them all.
var (
	recordOutputs = fieldsOf(new(slipwayv1.Cluster), "uid", "etag", "revision", "state", "expire_time")
	statusOutputs = fieldsOf(new(slipwayv1.ClusterStatus), "endpoint", "ca_certificate", "dns_name", "gke_id", "control_plane_version", "node_version")
	outputs       = slices.Concat(recordOutputs, statusOutputs)
)

func fieldsOf(message proto.Message, names ...string) (fields []protoreflect.FieldDescriptor) {
	for _, name := range names {
		fields = append(fields, message.ProtoReflect().Descriptor().Fields().ByTextName(name))
	}
	return fields
}

var nameAttribute = schema.StringAttribute{Required: true, Description: "projects/PROJECT/locations/LOCATION/clusters/NAME"}

// consent is fields of UpdateClusterRequest. They are write-only, so that giving consent or taking it back is no change.
var consent = map[string]schema.Attribute{
	"max_impact":       schema.StringAttribute{Optional: true, WriteOnly: true, Description: "The most disruption allowed: IN_PLACE (the default), RECREATE_NODES, DELETE_NODE_POOL or REPLACE_CLUSTER."},
	"allow_preview":    schema.BoolAttribute{Optional: true, WriteOnly: true, Description: "Allows GKE features in Preview: the in-place migration to Dataplane V2."},
	"allow_policy_gap": schema.BoolAttribute{Optional: true, WriteOnly: true, Description: "Lets that migration turn Calico off, so that no NetworkPolicy is enforced until it ends."},
	"ignore_freeze":    schema.BoolAttribute{Optional: true, WriteOnly: true, Description: "Allows disruption during a maintenance exclusion."},
	"accept_findings":  schema.BoolAttribute{Optional: true, WriteOnly: true, Description: "Goes ahead even if inspection finds that a change breaks workloads, or fails."},
	"in_window":        schema.BoolAttribute{Optional: true, WriteOnly: true, Description: "Holds each update until the cluster's maintenance window."},
}

func (*clusterResource) Schema(ctx context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	attributes := map[string]schema.Attribute{
		"name": nameAttribute,
		"plan": schema.SingleNestedAttribute{
			Computed:    true,
			Description: "Slipway's plan for this change. In the state, the last one that was applied.",
			Attributes: map[string]schema.Attribute{
				"impact": schema.StringAttribute{Computed: true, Description: "The impact of the worst step."},
				"steps":  schema.ListAttribute{Computed: true, ElementType: types.StringType, Description: "The calls to Google Cloud, in order."},
				"digest": schema.StringAttribute{Computed: true, Description: "Identifies the plan. The apply fails if it would be another."},
			},
		},
	}
	maps.Copy(attributes, consent)
	for _, field := range arguments {
		attributes[field.TextName()] = protoschema.Argument(field)
	}
	for _, field := range outputs {
		attributes[field.TextName()] = protoschema.Output(field)
	}
	resp.Schema = schema.Schema{
		Description: "A GKE cluster that Slipway manages.",
		Attributes:  attributes,
		Blocks:      map[string]schema.Block{"timeouts": timeouts.Block(ctx, timeouts.Opts{Create: true, Update: true, Delete: true})},
	}
}
