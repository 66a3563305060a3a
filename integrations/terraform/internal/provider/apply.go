package provider

import (
	"context"
	"fmt"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/integrations/terraform/internal/protoschema"
)

// Create stores nothing unless it succeeds. Terraform would taint a cluster that came with
// an error, and destroy it in the next apply. Without a state, that apply takes it up instead.
func (r *clusterResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	ctx, cancel := context.WithTimeout(ctx, timeoutOf(req.Plan.Raw, "create"))
	defer cancel()

	config := req.Config.Raw
	cluster, err := r.apply(ctx, config, protoschema.Null(config.Type()), req.Plan.Raw, &resp.Diagnostics)
	if err != nil {
		resp.Diagnostics.Append(explain(err, config)...)
		resp.Diagnostics.AddWarning(stringAt(config, "name")+" is not in Terraform's state",
			"If Slipway has begun to create it, the next apply takes it up. Until then a destroy does not see it; `slipway delete` does.")
		return
	}
	if unmarked, err := r.unmark(ctx, cluster); err != nil {
		resp.Diagnostics.AddWarning(cluster.GetName()+" still has the annotation "+creatingMark, "It goes with the next change. "+err.Error())
	} else {
		cluster = unmarked
	}
	resp.State.Raw = completed(req.Plan.Raw, cluster)
}

// Update leaves the prior state if it fails. The next plan is Slipway's again, and so has what is left to do.
func (r *clusterResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	if changesOnlyState(req.Plan.Raw) {
		resp.State.Raw = req.Plan.Raw
		return
	}
	ctx, cancel := context.WithTimeout(ctx, timeoutOf(req.Plan.Raw, "update"))
	defer cancel()

	cluster, err := r.apply(ctx, req.Config.Raw, req.State.Raw, req.Plan.Raw, &resp.Diagnostics)
	if err != nil {
		resp.Diagnostics.Append(explain(err, req.Config.Raw)...)
		return
	}
	resp.State.Raw = completed(req.Plan.Raw, cluster)
}

// changesOnlyState reports whether a plan has nothing for Slipway, as when only a timeout differs. Any other leaves the etag unknown.
func changesOnlyState(planned tftypes.Value) bool {
	return protoschema.ObjectOf(planned)["etag"].IsKnown()
}

// apply carries out what was planned, and returns the cluster once it is as configured.
func (r *clusterResource) apply(ctx context.Context, config, prior, planned tftypes.Value, notes *diag.Diagnostics) (*slipwayv1.Cluster, error) {
	request, _ := requestFor(config) // planning has reported its problems
	p, err := r.propose(ctx, request, prior)
	switch {
	case err != nil:
		return nil, err
	case p.action == nothing:
		return p.Current, nil
	case p.hasPlan() && p.Plan.GetDigest() != stringAt(protoschema.ObjectOf(planned)["plan"], "digest"):
		return nil, &client.Error{Reason: client.PlanChanged}
	}
	operation, err := r.start(ctx, p)
	if err != nil {
		return nil, err
	}
	cluster, err := r.wait(ctx, operation, notes)
	if err != nil || p.action == send {
		return cluster, err
	}

	// That operation was not made from this configuration. It may have done less, or have been someone else's create.
	if prior.IsNull() {
		p, err = r.propose(ctx, request, prior)
	} else {
		p, err = r.proposeRequest(ctx, request) // without the prior etag, which the operation may have moved
	}
	if err != nil {
		return nil, err
	}
	if p.hasPlan() {
		return nil, fmt.Errorf("%s has succeeded, but the configuration asks for more. Apply again to see and make the rest", operation.GetName())
	}
	return p.Current, nil
}

func (r *clusterResource) start(ctx context.Context, p *proposal) (*longrunningpb.Operation, error) {
	switch p.action {
	case follow:
		return p.operation, nil
	case recreate:
		return r.client.Clusters.ReconcileCluster(ctx, &slipwayv1.ReconcileClusterRequest{Name: p.Current.GetName(), PlanDigest: p.Plan.GetDigest()})
	default:
		return r.client.Apply(ctx, p.Change)
	}
}
