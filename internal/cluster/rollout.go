package cluster

import (
	"slices"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
)

// This file has what a rollout must know of a cluster and of its operation.

// Rollout returns the name of the rollout that the operation is a part of, or "".
func (o *Operation) Rollout() string { return o.Metadata.GetRollout() }

// Accepted reports whether the record has taken in the operation's change, which it has not for one that is or ended held.
func (o *Operation) Accepted() bool {
	return !o.WasHeld() || o.Metadata.GetHold().GetReleaseTime() != nil
}

// WaitsForOthers reports whether an open operation can do nothing until a person, a window or a pause lets it.
func (o *Operation) WaitsForOthers() bool {
	return slices.Contains([]OperationPhase{Paused, Deferred, Aside}, o.Phase) || o.Phase == Held && o.Metadata.GetHold().GetWaitingFor() != slipwayv1.Hold_RELEASE
}

// Ready returns the condition of that name, as it was last stored.
func (r *Record) Ready() *slipwayv1.Condition {
	conditions := r.Status.GetConditions()
	if i := slices.IndexFunc(conditions, func(c *slipwayv1.Condition) bool { return c.GetType() == "Ready" }); i >= 0 {
		return conditions[i]
	}
	return condition("Ready", isUnknown, "", "GKE has not been read yet.")
}

// OwedEffects describes what has yet to happen to nodes for our changes of the fields: what
// GKE does by itself, and what takes an upgrade that nobody may ever ask for.
func (r *Record) OwedEffects(fields field.Set) (scheduled, unscheduled []string) {
	for _, roll := range r.Rolls {
		switch {
		case roll.Unseen || !fields.Overlaps(roll.Field):
		case roll.Versions == nil:
			scheduled = append(scheduled, roll.Effect)
		default:
			unscheduled = append(unscheduled, roll.Effect)
		}
	}
	return scheduled, unscheduled
}
