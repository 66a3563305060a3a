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
	case refused.Reason == client.EtagMismatch, refused.Reason == client.PlanChanged:
		problems.AddError("Slipway: "+string(refused.Reason), "The cluster has changed since Terraform read it, so this is not the plan that was shown. Plan again, with a refresh.")
	case len(refused.Violations) == 0:
		problems.AddError("Slipway: "+string(refused.Reason), refused.Message)
	default:
		for _, v := range refused.Violations {
			if at := locate(v.Field, resource); at.Equal(path.Empty()) {
				problems.AddError("Slipway: "+string(v.Reason), strings.TrimPrefix(v.Field+": "+v.Message, ": "))
			} else {
				problems.AddAttributeError(at, fmt.Sprintf("Slipway: %s at %s", v.Reason, at), v.Field+": "+v.Message)
			}
		}
	}
	return problems
}
