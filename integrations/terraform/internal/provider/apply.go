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

// Update leaves the prior state if it fails. The next plan is Slipway's again, and so has what is left to do.
func (r *clusterResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	if changesOnlyState(req.Plan.Raw) {
		resp.State.Raw = req.Plan.Raw
		return
	}
	ctx, cancel := context.WithTimeout(ctx, timeoutOf(req.Plan.Raw, "update"))
	defer cancel()

	owned := ownershipIn(ctx, req.Private)
	cluster, err := r.apply(ctx, req.Config.Raw, req.State.Raw, req.Plan.Raw, &owned, &resp.Diagnostics)
	if err == nil {
		err = r.confirm(ctx, &owned, cluster)
	}
	resp.Diagnostics.Append(owned.storeIn(ctx, resp.Private)...)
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

// apply carries out what was planned, and returns the cluster once it is as configured. It notes in owned what it asks for.
func (r *clusterResource) apply(ctx context.Context, config, prior, planned tftypes.Value, owned *ownership, notes *diag.Diagnostics) (*slipwayv1.Cluster, error) {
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
	if p.action == send {
		owned.Update = operation.GetName()
	}
	cluster, err := r.wait(ctx, operation, notes)
	overtaken := prior.IsNull() && cluster.GetRevision() != client.MetadataOf(operation).GetRevision()
	if err != nil || p.action == send && !overtaken {
		return cluster, err
	}

	// That operation was not made from this configuration, or another apply has since taken the new cluster up.
	// So the cluster may be otherwise than configured, or be someone else's.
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
