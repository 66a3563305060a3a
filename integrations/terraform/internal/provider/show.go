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

// showPlan returns a plan as one warning.
func showPlan(plan *slipwayv1.Plan, resource tftypes.Value) diag.Diagnostics {
	lines := []string{"Impact: " + impactText(plan.GetImpact())}
	for i, step := range plan.GetSteps() {
		lines = appendChanges(lines, fmt.Sprintf("%d. %s", i+1, stepText(step)), step.GetFields())
	}
	if changes := plan.GetRecordChanges(); len(changes) > 0 {
		lines = appendChanges(lines, "In Slipway's record:", changes)
	}
	for _, step := range plan.GetRepairs() {
		lines = appendChanges(lines, "Then, to repair drift: "+stepText(step), step.GetFields())
	}
	for _, warning := range plan.GetWarnings() {
		lines = append(lines, "Note: "+aboutField(warning.GetField(), warning.GetMessage()))
	}
	if inspection := plan.GetInspection(); inspection.GetState() == slipwayv1.Inspection_FAILED {
		lines = append(lines, "Not inspected: "+inspection.GetMessage())
	}
	for _, finding := range plan.GetFindings() {
		message := strings.Split(strings.ReplaceAll(finding.GetMessage(), "\n", "\n   "), "\n")
		lines = append(lines, fmt.Sprintf("%s (%s): %s", finding.GetSeverity(), finding.GetRule(), message[0]))
		lines = append(lines, message[1:]...)
	}
	return diag.Diagnostics{diag.NewWarningDiagnostic("Slipway's plan for "+stringAt(resource, "name"), verbatim(lines...))}
}

func appendChanges(lines []string, heading string, changes []*slipwayv1.FieldChange) []string {
	lines = append(lines, heading)
	for _, c := range changes {
		lines = append(lines, "   "+changeText(c))
	}
	return lines
}

func changeText(c *slipwayv1.FieldChange) string {
	sign, values := "~", c.GetOldValue()+" -> "+c.GetNewValue()
	if c.GetOldValue() == "" {
		sign, values = "+", c.GetNewValue()
	} else if c.GetNewValue() == "" {
		sign, values = "-", c.GetOldValue()
	}
	// A provider is not told which values are sensitive, and an annotation is the likeliest place for one.
	if strings.HasPrefix(c.GetField(), "annotations[") {
		return sign + " " + c.GetField()
	}
	return sign + " " + c.GetField() + ": " + values
}

func aboutField(field, message string) string {
	if field == "" {
		return message
	}
	return field + ": " + message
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
	return fmt.Sprintf("%s %s; see %s.", operation.GetName(), escape(state), meta.GetConsoleUrl())
}
