package provider

import (
	"fmt"
	"strings"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// Warnings are the only text that a provider can add to a plan. Each summary
// here names its cluster, because Terraform folds warnings whose summaries are equal.

func showProposal(p *proposal, config, prior tftypes.Value) (notes diag.Diagnostics) {
	name := stringAt(config, "name")
	if prior.IsNull() && p.Current != nil {
		notes.AddWarning("Taking up "+name, "An earlier apply of yours began to create this cluster, and did not see that through. This one goes on with it.")
	}
	switch {
	case p.Current.GetState() == slipwayv1.Cluster_DELETING:
		notes.AddWarning(name+" is being deleted", "This apply waits for that, and the next creates it again. "+describeOperation(p.operation))
	case p.action == recreate:
		notes.AddWarning(name+" was deleted outside Slipway", "The apply creates it again, empty, as it was last recorded.")
	case p.action == follow:
		notes.AddWarning("An operation is open on "+name, "The apply waits for it, and asks for nothing new. "+describeOperation(p.operation))
	}
	for _, held := range p.otherHeld {
		notes.AddWarning("Another change to "+name+" is held", fmt.Sprintf("%s If it is not wanted, run `slipway operations cancel %s`.", describeOperation(held), held.GetName()))
	}
	if p.hasPlan() {
		notes.Append(showPlan(p.Plan, config)...)
	}
	return notes
}

// showPlan returns a plan as one warning. Its lines are indented, as Terraform wraps those that are not.
func showPlan(plan *slipwayv1.Plan, resource tftypes.Value) diag.Diagnostics {
	var b strings.Builder
	fmt.Fprintf(&b, "Impact: %s\n", impactText(plan.GetImpact()))
	for i, step := range plan.GetSteps() {
		fmt.Fprintf(&b, "  %d. %s\n", i+1, stepText(step))
		writeChanges(&b, step.GetFields())
	}
	if changes := plan.GetRecordChanges(); len(changes) > 0 {
		b.WriteString("  In Slipway's record:\n")
		writeChanges(&b, changes)
	}
	for _, step := range plan.GetRepairs() {
		fmt.Fprintf(&b, "  Then, to repair drift: %s\n", stepText(step))
		writeChanges(&b, step.GetFields())
	}
	for _, warning := range plan.GetWarnings() {
		fmt.Fprintf(&b, "\nNote: %s\n", strings.TrimPrefix(warning.GetField()+": "+warning.GetMessage(), ": "))
	}
	if inspection := plan.GetInspection(); inspection.GetState() == slipwayv1.Inspection_FAILED {
		fmt.Fprintf(&b, "\nNot inspected: %s\n", inspection.GetMessage())
	}
	for _, finding := range plan.GetFindings() {
		fmt.Fprintf(&b, "\n%s (%s): %s\n", finding.GetSeverity(), finding.GetRule(), strings.ReplaceAll(finding.GetMessage(), "\n", "\n    "))
	}
	return diag.Diagnostics{diag.NewWarningDiagnostic("Slipway's plan for "+stringAt(resource, "name"), strings.TrimSpace(b.String()))}
}

func writeChanges(b *strings.Builder, changes []*slipwayv1.FieldChange) {
	for _, c := range changes {
		switch {
		case c.GetOldValue() == "":
			fmt.Fprintf(b, "     + %s: %s\n", c.GetField(), c.GetNewValue())
		case c.GetNewValue() == "":
			fmt.Fprintf(b, "     - %s: %s\n", c.GetField(), c.GetOldValue())
		default:
			fmt.Fprintf(b, "     ~ %s: %s -> %s\n", c.GetField(), c.GetOldValue(), c.GetNewValue())
		}
	}
}

func stepText(step *slipwayv1.Step) string {
	line := fmt.Sprintf("%s [%s]", step.GetDescription(), impactText(step.GetImpact()))
	if step.GetEvictsPods() {
		line += " (evicts pods)"
	}
	return line
}

func impactText(impact slipwayv1.Plan_Impact) string {
	return max(impact, slipwayv1.Plan_IN_PLACE).String()
}

// describeOperation says in a sentence where an open operation stands.
func describeOperation(operation *longrunningpb.Operation) string {
	meta, state := client.MetadataOf(operation), "is under way"
	if client.IsHeld(operation) {
		state = "is held"
	}
	if reason := meta.GetWaitingFor(); reason != "" {
		state += ", waiting for " + reason
	}
	return fmt.Sprintf("%s %s; see %s.", operation.GetName(), state, meta.GetConsoleUrl())
}
