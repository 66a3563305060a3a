package cluster

import (
	"cmp"
	"slices"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
)

// remaining sorts the steps of a fresh plan by what can be done about them now.
type remaining struct {
	// next is the first step that can start, or nil.
	next *plan.Step
	// waitsFor is what the first step that cannot start is waiting for, unless that is nodes.
	waitsFor string
	// waitsForNodes is the steps that wait for GKE to recreate nodes.
	waitsForNodes []plan.Step
	// ignored is the steps that GKE carried out, as often as we allow, to no effect.
	ignored []plan.Step
}

func classifySteps(steps []plan.Step, tries map[string]int) remaining {
	var left remaining
	for _, step := range steps {
		switch {
		case tries[step.Key] >= maxTries(step):
			left.ignored = append(left.ignored, step)
		case len(step.After) > 0, step.Background:
		case step.WaitsForNodes:
			left.waitsForNodes = append(left.waitsForNodes, step)
		case step.WaitsFor != "":
			left.waitsFor = cmp.Or(left.waitsFor, step.WaitsFor)
		case left.next == nil:
			left.next = &step
		}
	}
	return left
}

// maxTries is 1 for a step that disrupts, because a retry would disrupt again.
func maxTries(step plan.Step) int {
	if step.Impact > slipwayv1.Plan_IN_PLACE {
		return 1
	}
	return 3
}

// changedFields returns the fields that the steps change.
func changedFields(steps ...plan.Step) (fields field.Set) {
	for _, step := range steps {
		for _, change := range step.Changes {
			fields = append(fields, field.Path(change.GetField()))
		}
	}
	return fields.Union(nil)
}

// show makes the operation's steps those already taken, and then the plan's. It
// returns the plan as the API shows it.
func (o *Operation) show(fresh plan.Plan) *slipwayv1.Plan {
	planned := map[string]bool{}
	for _, step := range fresh.Steps {
		planned[step.Key] = true
	}
	var (
		keys  []string
		steps []*slipwayv1.Step
	)
	for i, step := range o.Metadata.GetSteps() {
		if key := o.StepKeys[i]; step.GetState() != slipwayv1.Step_PENDING && !planned[key] {
			keys, steps = append(keys, key), append(steps, step)
		}
	}
	taken, shown := len(steps), fresh.Proto()
	for i, step := range shown.GetSteps() {
		keys, steps = append(keys, fresh.Steps[i].Key), append(steps, withState(step, slipwayv1.Step_PENDING))
	}
	o.StepKeys, o.Metadata.Steps = keys, steps
	// The last share is the read that verifies.
	o.Metadata.ProgressPercent = int32(100 * taken / (len(steps) + 1))
	o.warn(fresh.Warnings...)
	return shown
}

// warn adds the warnings that the operation does not have yet.
func (o *Operation) warn(warnings ...*slipwayv1.Warning) {
	known := map[[2]string]bool{}
	for _, w := range o.Metadata.GetWarnings() {
		known[[2]string{w.GetField(), w.GetMessage()}] = true
	}
	for _, w := range warnings {
		if !known[[2]string{w.GetField(), w.GetMessage()}] {
			o.Metadata.Warnings = append(o.Metadata.Warnings, w)
		}
	}
}

// expectsWrite reports whether the last plan left a step to take.
func (o *Operation) expectsWrite() bool {
	return slices.ContainsFunc(o.Metadata.GetSteps(), func(s *slipwayv1.Step) bool { return s.GetState() == slipwayv1.Step_PENDING })
}

// shownStep returns the step with the key as the metadata shows it, or nil.
func (o *Operation) shownStep(key string) *slipwayv1.Step {
	if i := slices.Index(o.StepKeys, key); i >= 0 {
		return o.Metadata.GetSteps()[i]
	}
	return nil
}

func (o *Operation) setStepState(key string, state slipwayv1.Step_State) {
	if i := slices.Index(o.StepKeys, key); i >= 0 {
		o.Metadata.Steps[i] = withState(o.Metadata.GetSteps()[i], state)
	}
}

// withState copies a step, which copies of the operation share.
func withState(step *slipwayv1.Step, state slipwayv1.Step_State) *slipwayv1.Step {
	step = field.ShallowCopy(step)
	step.State = state
	return step
}
