package provider

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/integrations/terraform/internal/protoschema"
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

var fieldSteps = regexp.MustCompile(`\[[^]]*]|[^.[]+`)

// locate turns a field such as spec.nodePools[web].machineType into the
// path of its attribute, or of the nearest one around it that the resource has.
func locate(field string, resource tftypes.Value) path.Path {
	at, value := path.Empty(), resource
	for _, step := range fieldSteps.FindAllString(field, -1) {
		key := strings.Trim(step, "[]")
		switch value.Type().(type) {
		case tftypes.Object:
			name := snakeCase(key)
			inner, ok := protoschema.ObjectOf(value)[name]
			if !ok {
				return at
			}
			at, value = at.AtName(name), inner
		case tftypes.List:
			items := protoschema.As[[]tftypes.Value](value)
			i := slices.IndexFunc(items, func(item tftypes.Value) bool { return stringAt(item, "name") == key })
			if i < 0 {
				return at
			}
			at, value = at.AtListIndex(i), items[i]
		case tftypes.Map:
			return at.AtMapKey(key)
		default:
			return at
		}
	}
	return at
}

var capital = regexp.MustCompile(`[A-Z]`)

func snakeCase(name string) string { return strings.ToLower(capital.ReplaceAllString(name, "_$0")) }
