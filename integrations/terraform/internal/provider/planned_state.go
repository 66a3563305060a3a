package provider

import (
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/integrations/terraform/internal/protoschema"
)

// plannedState returns the state that an apply will leave. p is nil while the configuration has unknown values.
func plannedState(config, prior tftypes.Value, p *proposal) tftypes.Value {
	planned, was := protoschema.ObjectOf(config), protoschema.ObjectOf(prior)
	kept := was
	if prior.IsNull() && p != nil && p.Current != nil { // a create that is taken up
		kept = stateFromRecord(p.Current, config.Type())
	}

	for _, field := range arguments {
		switch name := field.TextName(); {
		case planned[name].IsNull() && name == "spec":
			planned[name] = p.specIfOmitted(was[name])
		case planned[name].IsNull():
			planned[name] = p.valueIfOmitted(field.JSONName(), kept[name])
		case !was[name].IsNull() && (p != nil && client.IsEmptyPlan(p.Plan) || meansTheSame(name, planned[name], was[name])):
			planned[name] = was[name] // that is how Terraform is told that only the spelling differs
		}
	}

	for name := range consent {
		planned[name] = protoschema.Null(planned[name].Type())
	}

	for _, field := range outputs {
		name := field.TextName()
		if planned[name] = was[name]; prior.IsNull() || p.mayChange(name, was) {
			planned[name] = protoschema.Unknown(was[name].Type())
		}
	}

	switch typ := was["plan"].Type(); {
	case p == nil:
		planned["plan"] = protoschema.Unknown(typ)
	case p.hasPlan():
		planned["plan"] = planAttribute(p.Plan, typ)
	default:
		planned["plan"] = was["plan"]
	}
	return planned.Value(config.Type())
}

func meansTheSame(argument string, a, b tftypes.Value) bool {
	var x, y slipwayv1.Cluster
	problems := append(protoschema.Decode(protoschema.Object{argument: a}, &x), protoschema.Decode(protoschema.Object{argument: b}, &y)...)
	return a.IsFullyKnown() && !problems.HasError() && proto.Equal(&x, &y)
}

// valueIfOmitted returns what becomes of a field that the configuration leaves out: Slipway keeps it, fills it in or unsets it.
func (p *proposal) valueIfOmitted(field string, was tftypes.Value) tftypes.Value {
	if p == nil {
		return protoschema.Unknown(was.Type())
	}
	switch changes := p.changesTo(field); {
	case len(changes) == 0:
		return was
	case slices.ContainsFunc(changes, func(c *slipwayv1.FieldChange) bool { return c.GetNewValue() != "" }):
		return protoschema.Unknown(was.Type())
	default:
		return protoschema.Null(was.Type())
	}
}

// specIfOmitted is valueIfOmitted for the spec. The pools that Slipway fills in stay out
// of the state, or a later spec that does not list them would seem to remove them.
func (p *proposal) specIfOmitted(was tftypes.Value) tftypes.Value {
	switch {
	case p == nil:
		return protoschema.Unknown(tftypes.DynamicPseudoType)
	case len(p.changesTo("spec")) == 0:
		return was
	default:
		return protoschema.Null(tftypes.DynamicPseudoType)
	}
}

// mayChange reports whether an apply may change an output. Those that other providers are
// configured from stay known where they can, as Terraform cannot plan their resources otherwise.
func (p *proposal) mayChange(output string, was protoschema.Object) bool {
	switch {
	case output == "uid":
		return false
	case p == nil:
		return true
	case p.action == nothing:
		return false
	case p.action != send, p.Plan.GetImpact() == slipwayv1.Plan_REPLACE_CLUSTER, was["gke_id"].IsNull():
		return true
	case output == "endpoint", output == "dns_name":
		return len(p.changesTo("spec.controlPlane")) > 0
	default:
		return output != "ca_certificate" && output != "gke_id"
	}
}

// changesTo returns the plan's changes to a field, and to those inside it. The mark does not count, as no state has it.
func (p *proposal) changesTo(field string) []*slipwayv1.FieldChange {
	changes := slices.Clone(p.Plan.GetRecordChanges())
	for _, step := range p.Plan.GetSteps() {
		changes = append(changes, step.GetFields()...)
	}
	return slices.DeleteFunc(changes, func(c *slipwayv1.FieldChange) bool {
		rest, inside := strings.CutPrefix(c.GetField(), field)
		return !inside || c.GetField() == creatingMarkField || rest != "" && rest[0] != '.' && rest[0] != '['
	})
}

func planAttribute(plan *slipwayv1.Plan, typ tftypes.Type) tftypes.Value {
	steps := []tftypes.Value{}
	for _, step := range plan.GetSteps() {
		steps = append(steps, tftypes.NewValue(tftypes.String, stepText(step)))
	}
	return protoschema.Object{
		"impact": tftypes.NewValue(tftypes.String, impactText(plan.GetImpact())),
		"steps":  tftypes.NewValue(tftypes.List{ElementType: tftypes.String}, steps),
		"digest": tftypes.NewValue(tftypes.String, plan.GetDigest()),
	}.Value(typ)
}
