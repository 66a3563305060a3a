package provider

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/slipway/slipway/client"
)

// refusal returns an error like those of the server, about one field.
func refusal(reason client.Reason, field, message string) error {
	return &client.Error{Reason: reason, Message: message, Violations: []client.Violation{{Field: field, Reason: reason, Message: message}}}
}

// explain returns an error as diagnostics, one for each attribute of the resource that it concerns.
func explain(err error, resource tftypes.Value) (problems diag.Diagnostics) {
	if err == nil {
		return nil
	}
	refused, ok := errors.AsType[*client.Error](err)
	switch {
	case !ok:
		problems.AddError("Slipway has not finished", err.Error())
	case isStale(err):
		problems.AddError("Slipway: "+string(refused.Reason), "The cluster has changed since Terraform read it, so this is not the plan that was shown. Plan again, with a refresh.")
	case refused.Reason == client.Unauthenticated:
		problems.AddError("Slipway: "+string(refused.Reason), verbatim(refused.Message)+"\n\nSet the provider's token, or SLIPWAY_TOKEN, to a token that the server accepts.")
	case refused.Reason == client.Unavailable:
		problems.AddError("Slipway: "+string(refused.Reason), verbatim(refused.Message)+"\n\nCheck that the provider's server, or SLIPWAY_SERVER, is Slipway's gRPC address, and run this again.")
	case len(refused.Violations) == 0:
		problems.AddError("Slipway: "+string(refused.Reason), verbatim(strings.Split(refused.Message, "\n")...))
	default:
		for _, v := range refused.Violations {
			problems.Append(explainViolation(v, resource))
		}
	}
	return problems
}

// isStale reports whether a request was refused because the cluster has changed since it was read.
func isStale(err error) bool {
	reason := client.ReasonOf(err)
	return reason == client.EtagMismatch || reason == client.PlanChanged
}

func explainViolation(v client.Violation, resource tftypes.Value) diag.Diagnostic {
	if v.Field == "inWindow" && v.Reason == client.InvalidRequest { // the server suggests notBefore, which is no argument here
		v.Message = "the cluster has no maintenance window to wait for. Leave out in_window, or first apply a window in spec.maintenance without it"
	}
	at, detail := locate(v.Field, resource), verbatim(strings.Split(aboutField(v.Field, v.Message), "\n")...)
	if at.Equal(path.Empty()) {
		return diag.NewErrorDiagnostic("Slipway: "+string(v.Reason), detail)
	}
	return diag.NewAttributeErrorDiagnostic(at, fmt.Sprintf("Slipway: %s at %s", v.Reason, at), detail)
}
