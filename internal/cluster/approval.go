package cluster

import (
	"reflect"
	"slices"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
)

// A Request is a change as approval rules see it.
type Request struct {
	Verb   slipwayv1.OperationMetadata_Verb `json:"verb"`
	Actor  string                           `json:"actor"`
	Impact slipwayv1.Plan_Impact            `json:"impact"`
	// Fields is sorted. It has both a new pool and each field inside that.
	Fields []field.Path `json:"fields,omitempty"`
	// Evicting is those of them whose steps evict pods.
	Evicting   []field.Path `json:"evicting,omitempty"`
	EvictsPods bool         `json:"evictsPods,omitempty"`
	Destroys   bool         `json:"destroys,omitempty"`
}

// With returns the request with all that a plan does.
func (r Request) With(p *slipwayv1.Plan) Request {
	r.Fields, r.Evicting = slices.Clone(r.Fields), slices.Clone(r.Evicting)
	for _, e := range effectsOf(p) {
		r.Impact, r.EvictsPods = max(r.Impact, e.impact), r.EvictsPods || e.evicts
		if e.field != "" {
			r.Fields = append(r.Fields, e.field)
		}
		if e.evicts {
			r.Evicting = append(r.Evicting, e.field)
		}
	}
	slices.Sort(r.Fields)
	slices.Sort(r.Evicting)
	r.Fields, r.Evicting = slices.Compact(r.Fields), slices.Compact(r.Evicting)
	r.Destroys = r.Destroys || r.Impact == slipwayv1.Plan_REPLACE_CLUSTER
	return r
}

// Exceeds reports whether a request harms in a way that the approved one did not. The
// same step can: a size that was a growth when it was approved may be a shrink by now.
func (r Request) Exceeds(approved Request) bool {
	return r.Destroys && !approved.Destroys || slices.ContainsFunc(r.Evicting, func(path field.Path) bool {
		_, wasKnown := slices.BinarySearch(approved.Evicting, path)
		return !wasKnown
	})
}

// An effect is a field's new value; or a step that changes no field, described in value.
type effect struct {
	field field.Path
	value string
	// impact is unspecified for a change to the record alone.
	impact slipwayv1.Plan_Impact
	evicts bool
}

// effectsOf leaves out Slipway's own chores: its ownership label, and clearing up in place.
func effectsOf(p *slipwayv1.Plan) (effects []effect) {
	recordAlone := &slipwayv1.Step{Fields: p.GetRecordChanges()}
	for _, step := range slices.Concat(p.GetSteps(), p.GetRepairs(), []*slipwayv1.Step{recordAlone}) {
		for _, change := range step.GetFields() {
			if path := field.Path(change.GetField()); path != OwnerLabelPath {
				effects = append(effects, effect{path, change.GetNewValue(), step.GetImpact(), step.GetEvictsPods()})
			}
		}
		if len(step.GetFields()) == 0 && step.GetEvictsPods() {
			effects = append(effects, effect{"", step.GetDescription(), step.GetImpact(), true})
		}
	}
	return effects
}

// CheckShown refuses the plan of a held operation if it does anything that the shown one did not.
func CheckShown(shown, fresh *slipwayv1.Plan) error {
	var stepped field.Set
	impacts := map[effect]slipwayv1.Plan_Impact{}
	for _, e := range effectsOf(shown) {
		if key := e.key(); e.impact >= impacts[key] {
			impacts[key] = e.impact
		}
		if e.field != "" && e.impact != slipwayv1.Plan_IMPACT_UNSPECIFIED {
			stepped = append(stepped, e.field)
		}
	}
	const notShown = "which the plan that was held did not show; review a new plan and send the request again"
	var problems fault.List
	hadStep := stepped.Index().Overlaps
	for _, e := range effectsOf(fresh) {
		switch impact, wasShown := impacts[e.key()]; {
		case wasShown && e.impact <= impact:
		case e.impact == slipwayv1.Plan_IMPACT_UNSPECIFIED && hadStep(e.field): // GKE has come to have it anyway
		case e.field == "":
			problems.Addf(fault.PlanChanged, "", "it would now also take the step %q, %s", e.value, notShown)
		case wasShown:
			problems.Addf(fault.PlanChanged, e.field, "it would now have the impact %s, %s", e.impact, notShown)
		case e.value == "":
			problems.Addf(fault.PlanChanged, e.field, "it would now also remove this, %s", notShown)
		default:
			problems.Addf(fault.PlanChanged, e.field, "it would now set this to %.200s, %s", e.value, notShown)
		}
	}
	return problems.Err()
}

// key is the same for effects that differ only in how much they disturb, or in the moment that a ttl is counted from.
func (e effect) key() effect {
	if e.field == "expireTime" {
		return effect{field: e.field}
	}
	return effect{field: e.field, value: e.value}
}

// checkApproval holds the fresh plan to the one that was shown, if the operation was held, and
// to the approval rules in any case: the read that it was accepted on may have been out of date.
func (a *advance) checkApproval(fresh plan.Plan) error {
	op := a.op
	if op.Request == nil || len(fresh.Steps) == 0 || a.r.CannotStop(op) {
		return nil
	}
	if op.Started() { // putting back what its own steps have upset is a part of those
		upset := settings.All.Unsettles(op.steppedFields())
		fresh.Steps = slices.DeleteFunc(slices.Clone(fresh.Steps), func(s plan.Step) bool {
			return s.Impact == slipwayv1.Plan_IN_PLACE && len(changedFields(s).Without(upset)) == 0
		})
	}
	planned := fresh.Proto()
	if op.WasHeld() {
		if err := CheckShown(op.Metadata.GetPlan(), planned); err != nil {
			return err
		}
	}
	request := op.Request.With(planned)
	if op.Started() && reflect.DeepEqual(request, *op.Request) {
		return nil // a rule that is added now does not stop it half way
	}
	for _, rule := range a.config.ApprovalRules(a.r, request) {
		given := slices.ContainsFunc(op.Metadata.GetHold().GetApprovals(), func(given *slipwayv1.Approval) bool { return given.GetRule() == rule })
		if !given || request.Exceeds(*op.Request) {
			return fault.New(fault.PlanChanged, "", "as the cluster is now, the rule %s demands an approval that was not given; send the request again to ask for it", rule)
		}
	}
	op.Request = &request
	return nil
}
