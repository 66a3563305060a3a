package provider

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/integrations/terraform/internal/protoschema"
)

// Create stores nothing unless it succeeds. Terraform would taint a cluster that came with
// an error, and destroy it in the next apply. Without a state, that apply takes it up instead.
func (r *clusterResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	ctx, cancel := context.WithTimeout(ctx, timeoutOf(req.Plan.Raw, "create"))
	defer cancel()

	config, name := req.Config.Raw, stringAt(req.Config.Raw, "name")
	cluster, err := r.apply(ctx, config, protoschema.Null(config.Type()), req.Plan.Raw, new(ownership), &resp.Diagnostics)
	if err != nil {
		resp.Diagnostics.Append(explain(err, config)...)
		if client.ReasonOf(err) != client.NameTaken {
			resp.Diagnostics.AddWarning(name+" is not in Terraform's state", adviceAfter(err))
		}
		return
	}

	switch unmarked, err := r.unmark(ctx, cluster); {
	case err == nil:
		cluster = unmarked
	case isStale(err):
		resp.Diagnostics.Append(explain(errTaken(name), config)...)
		return
	default:
		resp.Diagnostics.AddWarning(name+" still has the annotation "+creatingMark, verbatim(err.Error())+
			"\n\nApply again to remove it. Until then, Terraform does not destroy the cluster, and another configuration of yours can take it up.")
	}
	resp.State.Raw = completed(req.Plan.Raw, cluster)
	resp.Diagnostics.Append(ownership{InState: true, Provisional: isMarked(cluster)}.storeIn(ctx, resp.Private)...)
}

// adviceAfter says how to go on with a create that has not finished, and how to give it up.
func adviceAfter(err error) string {
	if stopped, ok := errors.AsType[*stoppedWaiting](err); ok && client.IsHeld(stopped.operation) &&
		client.MetadataOf(stopped.operation).GetVerb() == slipwayv1.OperationMetadata_CREATE {
		return fmt.Sprintf("Slipway creates it once it is released, and the next apply takes it up. "+
			"A destroy does not stop that; `slipway operations cancel %s` does.", stopped.operation.GetName())
	}
	return "If Slipway has begun to create it, the next apply takes it up. Until then a destroy does not see it; `slipway delete` does."
}
