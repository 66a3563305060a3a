package cluster

import (
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
)

// startOwnWork starts at most one operation that nobody asked for, on a cluster
// where none is under way. If drift cannot be judged, only the ttl is looked at.
func (v *review) startOwnWork(canJudgeDrift bool) {
	r := v.r
	if pause := r.Pause(v.now); pause != nil {
		v.lookAgain(pause.GetEndTime().AsTime())
		v.leaveDrift("Paused", "The cluster is paused.")
		return
	}
	v.scheduleRead()
	switch {
	case r.Restored:
		v.leaveDrift("DatabaseRestored", "The database was restored, so the spec may be out of date. Check it, then reconcile.")
	case v.expire():
	case !canJudgeDrift || r.Presence != Ours || r.Applied == nil:
	case v.followUp():
	default:
		v.correct()
	}
}

// scheduleRead sets a time to read what sweeps do not see: GKE's operations, peerings and topics.
func (v *review) scheduleRead() {
	r, awaited := v.r, v.r.awaitedAhead(nil)
	// The nodes of an adopted cluster may have been recreated long ago, so nothing is expected soon.
	expected := func(roll plan.Roll) bool {
		return !awaited.Overlaps(roll.Field) && (!roll.Unseen || !roll.After.IsZero())
	}
	switch {
	case r.ReadError == "" && (v.reading == nil || v.reading.Known != nil):
		v.lookAgain(v.now) // the last operation ended without a full read
	case r.ReadError != "" || slices.ContainsFunc(r.Rolls, expected) || len(r.FollowUps) > 0:
		v.lookAgain(v.now.Add(v.config.SweepInterval))
		v.watchNewRolls(expected)
	case settings.Reads(r.Name, r.Applied, r.Live.Cluster) != settings.Extras{}, slices.ContainsFunc(r.Rolls, func(roll plan.Roll) bool { return roll.Unseen }):
		v.lookAgain(v.now.Add(10 * v.config.SweepInterval))
	}
}

// watchNewRolls reads again sooner, after as long as a roll has lasted so far, if GKE is
// free to recreate nodes now. A small cluster is soon done, and a rollout may wait for it.
func (v *review) watchNewRolls(expected func(plan.Roll) bool) {
	if settings.NextMaintenance(settings.MaintenanceOf(v.r.Live), v.now).After(v.now) {
		return
	}
	for _, roll := range v.r.Rolls {
		if expected(roll) {
			v.lookAgain(v.now.Add(max(v.now.Sub(roll.Since).Abs(), time.Second))) // Since is by Google's clock
		}
	}
}

// expire deletes a cluster whose ttl has run out.
func (v *review) expire() bool {
	const retryAfter = time.Hour
	r := v.r
	if r.Resource.GetExpireTime() == nil {
		return false
	}
	due := r.Resource.GetExpireTime().AsTime()
	if !r.ExpiryTried.Before(due) {
		due = r.ExpiryTried.Add(retryAfter)
	}
	if v.now.Before(due) {
		v.lookAgain(due)
		return false
	}
	r.ExpiryTried = v.now
	for _, op := range r.Queue { // all have stepped aside
		v.markEnded(op, fault.New(fault.Cancelled, "", "the operation was cancelled, because the cluster's ttl has run out"))
	}
	r.Queue = nil
	v.queue(slipwayv1.OperationMetadata_DELETE, nil, plan.Deletion(r.Name), "the cluster's ttl has run out")
	return true
}

// followUp starts the steps that were left until GKE had recreated the nodes.
func (v *review) followUp() bool {
	r := v.r
	if len(r.FollowUps) > 0 {
		r.FollowUps = r.FollowUps.Without(r.Unapplied()).Without(r.awaitedAhead(nil))
	}
	fields := r.FollowUps
	if len(fields) == 0 {
		return false
	}
	fresh := settings.All.Plan(v.input(r.Applied, fields))
	if slices.ContainsFunc(fresh.Steps, func(s plan.Step) bool { return s.WaitsFor != "" }) {
		return false
	}
	r.FollowUps = nil
	if len(fresh.Steps) == 0 || fresh.Check(plan.Consent{Protected: true}) != nil { // done, or now a matter of drift
		return false
	}
	v.queue(slipwayv1.OperationMetadata_FOLLOW_UP, fields, fresh, "GKE has recreated the nodes, so the change to "+fields.String()+" can be finished")
	return true
}

// queue adds an operation of Slipway's own, allowed to do what its plan shows.
func (v *review) queue(verb slipwayv1.OperationMetadata_Verb, fields field.Set, accepted plan.Plan, why string) {
	r := v.r
	// The id is derived, not drawn, so that the same input gives the same outcome.
	id := uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%s %d %s", r.UID(), v.now.UnixNano(), verb))
	op := r.NewOperation(id.String(), verb, SystemActor, v.now)
	op.Want, op.Fields, op.MaxImpact, op.WasProtected = r.Applied, fields, accepted.Impact(), true
	op.Accept(accepted)
	r.Queue, v.Events = append(r.Queue, op), append(v.Events, op.Event(slipwayv1.ClusterEvent_OPERATION_ACCEPTED, SystemActor, why))
}
