package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/integrations/terraform/internal/protoschema"
)

// defaultTimeout has room for recreating the nodes of a large pool.
const defaultTimeout = 2 * time.Hour

// Create stores nothing unless it succeeds. Terraform would taint a cluster that came with
// an error, and destroy it in the next apply. Without a state, that apply takes it up instead.
func (r *clusterResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var limits timeouts.Value
	resp.Diagnostics.Append(req.Plan.GetAttribute(ctx, path.Root("timeouts"), &limits)...)
	timeout, problems := limits.Create(ctx, defaultTimeout)
	if resp.Diagnostics.Append(problems...); resp.Diagnostics.HasError() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	config := req.Config.Raw
	cluster, err := r.apply(ctx, config, protoschema.Null(config.Type()), req.Plan.Raw, &resp.Diagnostics)
	if err != nil {
		resp.Diagnostics.Append(explain(err, config)...)
		resp.Diagnostics.AddWarning(text(config, "name")+" is not in Terraform's state",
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
	if req.Plan.Raw.IsFullyKnown() { // no output is to change, so this is only consent or a timeout
		resp.State.Raw = req.Plan.Raw
		return
	}
	var limits timeouts.Value
	resp.Diagnostics.Append(req.Plan.GetAttribute(ctx, path.Root("timeouts"), &limits)...)
	timeout, problems := limits.Update(ctx, defaultTimeout)
	if resp.Diagnostics.Append(problems...); resp.Diagnostics.HasError() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	cluster, err := r.apply(ctx, req.Config.Raw, req.State.Raw, req.Plan.Raw, &resp.Diagnostics)
	if err != nil {
		resp.Diagnostics.Append(explain(err, req.Config.Raw)...)
		return
	}
	resp.State.Raw = completed(req.Plan.Raw, cluster)
}

func (r *clusterResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var limits timeouts.Value
	resp.Diagnostics.Append(req.State.GetAttribute(ctx, path.Root("timeouts"), &limits)...)
	timeout, problems := limits.Delete(ctx, defaultTimeout)
	if resp.Diagnostics.Append(problems...); resp.Diagnostics.HasError() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	operation, err := r.startDeletion(ctx, deletionOf(req.State.Raw))
	if err == nil {
		_, err = r.wait(ctx, operation, &resp.Diagnostics)
	}
	if client.ReasonOf(err) != client.NotFound {
		resp.Diagnostics.Append(explain(err, req.State.Raw)...)
	}
}

// deletionOf has the etag, so that it cannot delete another cluster that has since been given the name.
func deletionOf(state tftypes.Value) *slipwayv1.DeleteClusterRequest {
	return &slipwayv1.DeleteClusterRequest{Name: text(state, "name"), Etag: text(state, "etag")}
}

func (r *clusterResource) startDeletion(ctx context.Context, request *slipwayv1.DeleteClusterRequest) (*longrunningpb.Operation, error) {
	open, err := r.openOperations(ctx, request.GetName())
	if err != nil {
		return nil, err
	}
	// Slipway itself answers a repeat with the delete that is under way, but not with one that is held.
	if i := slices.IndexFunc(open, func(operation *longrunningpb.Operation) bool {
		meta := client.Metadata(operation)
		return meta.GetVerb() == slipwayv1.OperationMetadata_DELETE && meta.GetHold().GetWaitingFor() == slipwayv1.Hold_APPROVAL
	}); i >= 0 {
		return open[i], nil
	}
	return r.client.Clusters.DeleteCluster(ctx, request)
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
	case p.hasPlan() && p.Plan.GetDigest() != text(protoschema.ObjectOf(planned)["plan"], "digest"):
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

	// That operation was not made from this configuration, so it may have done less.
	if prior.IsNull() {
		mark(request.GetCluster())
	}
	if p, err = r.proposeRequest(ctx, request); err != nil {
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

// wait returns an operation's result. Neither Ctrl-C nor a timeout cancels the operation.
func (r *clusterResource) wait(ctx context.Context, operation *longrunningpb.Operation, notes *diag.Diagnostics) (*slipwayv1.Cluster, error) {
	for now, err := range r.client.Watch(ctx, operation) {
		if err != nil {
			return nil, fmt.Errorf("%s Terraform has stopped waiting (%s), but the operation goes on. Run this again to wait for it", standing(operation), whyStopped(err))
		}
		if operation = now; !operation.GetDone() {
			tflog.Info(ctx, standing(operation))
		}
	}
	if meta := client.Metadata(operation); len(meta.GetPendingEffects()) > 0 {
		notes.AddWarning("GKE has more to do on "+meta.GetTarget(), strings.Join(meta.GetPendingEffects(), "\n"))
	}
	return client.Result(operation)
}

func whyStopped(err error) string {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "the timeout has passed"
	case errors.Is(err, context.Canceled):
		return "interrupted"
	default:
		return err.Error()
	}
}
