package spec

import (
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// Conflicts returns the combinations in a resolved spec that GKE refuses or
// fails on. What is unset conflicts with nothing, so the same rules serve a
// spec as written and, in the planner, the whole cluster as it would become.
func (s *Schema) Conflicts(name Name, cluster *slipwayv1.ClusterSpec, stage Stage, now time.Time) (found []Finding) {
	for r, part := range eachSet(s.combining, name, cluster) {
		c := Checker{Part: part, Stage: stage, Now: now, rule: r, findings: &found}
		if part.Autopilot() && !c.fitsAutopilot() {
			continue
		}
		if r.Field.InUse(part.holder(r.Field)) {
			c.Require(r.Needs...)
		}
		if r.Conflicts != nil {
			r.Conflicts(c)
		}
	}
	return found
}

// Autopilot reports whether the spec says that the cluster is one.
func (p Part) Autopilot() bool { return p.Cluster.GetMode() == slipwayv1.ClusterSpec_AUTOPILOT }

// fitsAutopilot holds the field to its limit, and reports whether it passes.
func (c Checker) fitsAutopilot() bool {
	kind, fixed := c.rule.Autopilot.kind, c.rule.onAutopilot()
	switch {
	case kind == unlimited || kind != forbidden && fixed.Holds(c.Cluster):
	case kind == forbidden:
		c.With(Mode).Refusef("on Autopilot, GKE decides this: remove it, or use mode STANDARD")
		return false
	case kind == always:
		c.With(Mode).Refusef("on Autopilot it is always %s: remove it, or use mode STANDARD", fixed)
		return false
	default:
		c.With(Mode).Warnf("on Autopilot, GKE may insist that it is %s", fixed)
	}
	return true
}

// Require adds a finding for each need that the spec contradicts.
func (c Checker) Require(needs ...Need) {
	for _, need := range needs {
		if !need.Contradicted(c.holder(need.Field)) {
			continue
		}
		undo := "remove it"
		if c.rule.Field.descriptor().Kind() == protoreflect.BoolKind {
			undo = "set it to false"
		}
		if need.Doubtful {
			c.With(need.Field).Warnf("GKE may refuse it without %s: if so, set %s to %s", need.Name, need.Field, need.State)
		} else {
			c.With(need.Field).Refusef("it needs %s: %s, or set %s to %s", need.Name, undo, need.Field, need.State)
		}
	}
}

// Needing returns the fields that do not work without some state of f.
func (s *Schema) Needing(f *Field) (fields []*Field) {
	for _, r := range s.combining {
		for _, need := range r.Needs {
			if need.Field == f {
				fields = append(fields, r.Field)
			}
		}
	}
	return fields
}
