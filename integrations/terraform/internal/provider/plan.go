package provider

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// ModifyPlan makes Terraform's plan from Slipway's. Terraform calls it again
// just before it applies, with every value known, and stops if the two differ.
func (r *clusterResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		resp.Diagnostics = r.planDestroy(ctx, req.State.Raw)
		return
	}
	config, prior := req.Config.Raw, req.State.Raw
	request, problems := requestFor(config)
	if resp.Diagnostics = problems; problems.HasError() {
		return
	}
	name := request.GetCluster().GetName()
	if err := r.checkNotReplaced(ctx, name, prior, ownershipIn(ctx, req.Private)); err != nil {
		resp.Diagnostics.Append(explain(err, config)...)
		return
	}
	if !config.IsFullyKnown() {
		resp.Diagnostics.AddWarning("Slipway cannot plan this cluster yet",
			"Some of its arguments are known only after apply. It is planned then, and refused if it would disrupt more than max_impact allows.")
		resp.Plan.Raw = plannedState(config, prior, nil)
		return
	}

	p, err := r.propose(ctx, request, prior)
	if err != nil {
		resp.Diagnostics.Append(explain(err, config)...)
		return
	}
	resp.Diagnostics.Append(showProposal(p, config, prior)...)
	if err := r.checkConsent(ctx, p); err != nil {
		resp.Diagnostics.Append(explain(err, config)...)
		return
	}
	resp.Plan.Raw = plannedState(config, prior, p)
	if listsPools(prior) && !listsPools(resp.Plan.Raw) {
		resp.Diagnostics.AddWarning("The pools of "+name+" stay",
			"Terraform shows them as removed, but a spec that lists no pool keeps those that there are. To remove one, list the others.")
	}
}

// checkNotReplaced refuses a plan that would destroy a cluster and create another. The name is "" while it is unknown.
func (r *clusterResource) checkNotReplaced(ctx context.Context, name string, prior tftypes.Value, owned ownership) error {
	switch was := stringAt(prior, "name"); {
	case was != "" && name != "" && name != was:
		return refusal(client.Immutable, "name", fmt.Sprintf("a cluster cannot be renamed or moved, and this one is %s. "+
			"Put that name back. For a new cluster, declare another resource, and remove this one once its workloads have moved", was))
	case prior.IsNull() && owned.InState: // Terraform plans a replacement as a create, but with the private state of the old resource
		return refusal(client.Immutable, "name", "Terraform means to destroy this cluster and create it again, and the provider never does that. "+
			"Leave out -replace or replace_triggered_by")
	case prior.IsNull() && name != "": // a tainted resource comes without its private state, so only its name gives it away
		_, err := r.unfinished(ctx, name)
		return err
	default:
		return nil
	}
}

// checkConsent refuses now what the apply would be refused for. A plan alone shows steps that lack consent too.
// It repeats two of the server's rules, because a viewer may not rehearse the request, and so that the way out names an argument.
func (r *clusterResource) checkConsent(ctx context.Context, p *proposal) error {
	if p.action != send {
		return nil
	}
	if impact := p.Plan.GetImpact(); impact > max(p.Request.GetMaxImpact(), slipwayv1.Plan_IN_PLACE) {
		return refusal(client.ImpactExceeded, "maxImpact", fmt.Sprintf("the plan's impact is %[1]s. To allow that, set max_impact = %[1]q", impact))
	}
	if risksWorkloads(p.Plan) && !p.Request.GetAcceptFindings() {
		return refusal(client.WorkloadsAtRisk, "acceptFindings", "the plan breaks workloads, or they could not be inspected. Mend that, or set accept_findings = true")
	}
	// Only the request itself meets a freeze, a pause or deletion protection. A new cluster has none of those.
	if p.Current == nil {
		return nil
	}
	rehearsal := proto.CloneOf(p.Request)
	rehearsal.ValidateOnly = true
	_, err := r.client.Clusters.UpdateCluster(ctx, rehearsal)
	return unlessViewer(err)
}

func risksWorkloads(plan *slipwayv1.Plan) bool {
	return plan.GetInspection().GetState() == slipwayv1.Inspection_FAILED ||
		slices.ContainsFunc(plan.GetFindings(), func(f *slipwayv1.Finding) bool { return f.GetSeverity() == slipwayv1.Finding_BREAKS })
}

// unlessViewer drops the refusal of a rehearsal to someone who may only plan, as a pipeline's first stage often does.
func unlessViewer(err error) error {
	if client.ReasonOf(err) == client.PermissionDenied {
		return nil
	}
	return err
}
