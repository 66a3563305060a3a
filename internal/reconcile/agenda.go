package reconcile

import (
	"cmp"
	"slices"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
)

// An agenda sorts the steps of a fresh plan by what can be done about them now.
type agenda struct {
	// next is the first step that can start, or nil.
	next *plan.Step
	// waitsFor is what the first step that cannot start yet is waiting for.
	waitsFor string
	// ignored is the steps that GKE carried out, as often as we allow, to no effect.
	ignored []plan.Step
	// doubtful is whether any step is still there after being carried out.
	doubtful bool
}

func sortOut(steps []plan.Step, tries map[string]int) agenda {
	var a agenda
	planned := func(key string) bool {
		return slices.ContainsFunc(steps, func(s plan.Step) bool { return s.Key == key })
	}
	for _, step := range steps {
		a.doubtful = a.doubtful || tries[step.Key] > 0
		switch {
		case tries[step.Key] >= maxTries(step):
			a.ignored = append(a.ignored, step)
		case slices.ContainsFunc(step.After, planned), step.Background:
		case step.WaitsFor != "":
			a.waitsFor = cmp.Or(a.waitsFor, step.WaitsFor)
		case a.next == nil:
			a.next = &step
		}
	}
	return a
}

// maxTries lets a disruption happen once: it would cost as much each time.
func maxTries(step plan.Step) int {
	if step.Impact > slipwayv1.Plan_IN_PLACE {
		return 1
	}
	return 3
}

// fieldsOf returns the fields that the steps change.
func fieldsOf(steps ...plan.Step) (fields field.Set) {
	for _, step := range steps {
		for _, change := range step.Changes {
			fields = append(fields, field.Path(change.GetField()))
		}
	}
	return fields.Union(nil)
}

func poolPath(step plan.Step) field.Path { return field.Pool(step.Pool) }
