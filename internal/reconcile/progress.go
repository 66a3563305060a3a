package reconcile

import (
	"slices"

	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
)

// showPlan makes the operation's steps those already taken, and then the
// fresh plan's.
func (p *pass) showPlan(fresh plan.Plan) {
	op, shown := p.op, fresh.Proto()
	var (
		keys  []string
		steps []*slipwayv1.Step
	)
	for i, step := range op.Metadata.GetSteps() {
		key := op.StepKeys[i]
		planned := slices.ContainsFunc(fresh.Steps, func(s plan.Step) bool { return s.Key == key })
		if step.GetState() != slipwayv1.Step_PENDING && !planned {
			keys, steps = append(keys, key), append(steps, step)
		}
	}
	done := len(steps)
	for i, step := range shown.GetSteps() {
		step.State = slipwayv1.Step_PENDING
		keys, steps = append(keys, fresh.Steps[i].Key), append(steps, step)
	}
	op.StepKeys, op.Metadata.Steps = keys, steps
	// The last share is the read that verifies.
	op.Metadata.ProgressPercent = int32(100 * done / (len(steps) + 1))
	for _, warning := range fresh.Warnings {
		p.warn(field.Path(warning.GetField()), warning.GetMessage())
	}
}

func (p *pass) warn(at field.Path, message string) {
	m, warning := p.op.Metadata, &slipwayv1.Warning{Field: string(at), Message: message}
	if !slices.ContainsFunc(m.GetWarnings(), func(w *slipwayv1.Warning) bool { return proto.Equal(w, warning) }) {
		m.Warnings = append(m.Warnings, warning)
	}
}

func (p *pass) shownStep(key string) *slipwayv1.Step {
	if i := slices.Index(p.op.StepKeys, key); i >= 0 {
		return p.op.Metadata.GetSteps()[i]
	}
	return nil
}

func (p *pass) setStepState(key string, state slipwayv1.Step_State) {
	if step := p.shownStep(key); step != nil {
		step.State = state
	}
}
