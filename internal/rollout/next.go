package rollout

import (
	"fmt"
	"slices"
	"time"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cluster"
)

// retryDelay is how soon a rollout is looked at again if its agenda has come to nothing, as after a crash.
const retryDelay = 2 * time.Second

// An Agenda is what a rollout has to do now. All of it is checked again when it
// is stored, so it does no harm to carry one out late, twice or in part.
type Agenda struct {
	// Try is the pending targets to try in order, until Slots of them have started.
	Try   []*Target
	Slots int
	// Check is the targets whose clusters are to be given to Check.
	Check []*Target
	// Submit is the approvals and withdrawals to take through the door.
	Submit []Request
	// Due is when to call Next again, unless the rollout or a target changes before that; zero for never.
	Due time.Time
}

// A Request is a change, and who asks for it.
type Request struct {
	Change *changev1.Change
	Actor  cluster.Actor
}

// Next returns the rollout in the state that its targets call for, and its agenda. It
// changes no argument. It needs the running targets, and of the soaking ones and the
// current wave's pending ones at least the first that is due, in order of that time.
func Next(r *Rollout, targets []*Target, config *admission.Config, now time.Time) (*Rollout, Agenda) {
	r = r.Clone()
	if r.Active() && r.CurrentWave() < 0 {
		r.succeed(now)
	}
	var agenda Agenda
	for _, t := range targets {
		agenda.add(r, t, config, now)
	}
	if r.Active() {
		agenda.Slots = r.freeSlots(r.CurrentWave())
		r.noteGate()
		r.State, r.WaitingFor = r.describe(targets, agenda)
	}
	if len(agenda.Try)+len(agenda.Check)+len(agenda.Submit) > 0 {
		agenda.lookAgain(now.Add(retryDelay))
	}
	return r, agenda
}

func (a *Agenda) add(r *Rollout, t *Target, config *admission.Config, now time.Time) {
	switch mayStart := t.State == Pending && r.freeSlots(t.Wave) > 0; {
	case (t.Stage == Held || t.Stage == Queued) && !r.Active(), r.wastesSlot(t, config):
		withdraw := &changev1.Change{Verb: changev1.Change_WITHDRAW, Cluster: t.Cluster, OperationId: t.OperationID, Rollout: r.Name()}
		a.Submit = append(a.Submit, Request{withdraw, cluster.Actor{Name: cluster.SystemActor}})
	case t.Hold != nil:
		a.passOnApproval(r, t, config)
	case (t.Stage == Settling || t.State == Soaking) && r.Ended():
		a.Check = append(a.Check, t)
	case (mayStart || t.State == Soaking) && t.Due.After(now):
		a.lookAgain(t.Due)
	case t.State == Soaking:
		a.Check = append(a.Check, t)
	case mayStart:
		a.Try = append(a.Try, t)
	}
}

// wastesSlot reports whether a held operation only waits for its cluster while other targets wait for a slot,
// and withdrawing it loses no approval. Its target then does the waiting, without a slot.
func (r *Rollout) wastesSlot(t *Target, config *admission.Config) bool {
	waits := []slipwayv1.Hold_Wait{slipwayv1.Hold_WINDOW, slipwayv1.Hold_PAUSE, slipwayv1.Hold_FREEZE}
	return t.Hold != nil && slices.Contains(waits, t.Hold.WaitingFor) && r.Waves[t.Wave].Counts[Pending] > 0 && r.hasApproved(t.Hold.Rules, config)
}

// passOnApproval has one of the rollout's approvers approve a held operation.
func (a *Agenda) passOnApproval(r *Rollout, t *Target, config *admission.Config) {
	for _, rule := range t.Hold.Missing {
		if given, ok := r.approval(rule, config); ok {
			approve := &changev1.Change{Verb: changev1.Change_APPROVE, Cluster: t.Cluster, OperationId: t.OperationID, Comment: given.Comment}
			// The operation may be given another plan before this is stored.
			approve.Consent = &changev1.Consent{PlanDigest: t.Hold.PlanDigest}
			a.Submit = append(a.Submit, Request{approve, given.Approver})
			return
		}
	}
}

func (a *Agenda) lookAgain(at time.Time) {
	if !at.Equal(never) && (a.Due.IsZero() || at.Before(a.Due)) {
		a.Due = at
	}
}

func (r *Rollout) succeed(now time.Time) {
	c := r.Counts()
	summary := fmt.Sprintf("%s changed, %d unchanged, %d failed, %d skipped", clusters(c[Succeeded]), c[Unchanged], c[Failed], c[Skipped])
	r.stop(slipwayv1.Rollout_SUCCEEDED, Remark{Summary: summary}, now)
	r.note(slipwayv1.ClusterEvent_ROLLOUT_SUCCEEDED, cluster.SystemActor, summary)
}

func (r *Rollout) noteGate() {
	if current := r.CurrentWave(); r.Waves[current].Gate == slipwayv1.Wave_CLOSED {
		r.Waves[current].Gate = slipwayv1.Wave_REACHED
		r.note(slipwayv1.ClusterEvent_ROLLOUT_GATE_REACHED, cluster.SystemActor, "it waits at the gate of the wave "+r.wave(current).GetName())
	}
}

// describe returns the state of an active rollout, and what it waits for.
func (r *Rollout) describe(targets []*Target, agenda Agenda) (slipwayv1.Rollout_State, Remark) {
	current := r.CurrentWave()
	counts, wave := r.Waves[current].Counts, r.wave(current).GetName()
	about := func(t *Target, n int32, what string) Remark {
		return Remark{fmt.Sprintf("%s %s the wave %s", clusters(n), what, wave), t.Cluster + " " + t.Message}
	}
	inState := func(state State) *Target {
		if i := slices.IndexFunc(targets, func(t *Target) bool { return t.State == state && t.Wave == current }); i >= 0 {
			return targets[i]
		}
		return nil
	}
	atWork := slices.ContainsFunc(targets, func(t *Target) bool { return t.State == Running && !t.Waits })
	switch running, pending, soaking := inState(Running), inState(Pending), inState(Soaking); {
	case atWork || len(agenda.Try)+len(agenda.Submit) > 0:
		return slipwayv1.Rollout_RUNNING, Remark{}
	case r.Waves[current].isGated():
		return slipwayv1.Rollout_WAITING, Remark{Summary: "someone to open the gate of the wave " + wave}
	case running != nil:
		return slipwayv1.Rollout_WAITING, about(running, counts[Running], "begun in")
	case pending != nil && agenda.Slots > 0:
		return slipwayv1.Rollout_WAITING, about(pending, counts[Pending], "pending in")
	case soaking != nil:
		return slipwayv1.Rollout_RUNNING, about(soaking, counts[Soaking], "soaking in")
	default: // a failed target is tried again, after a later wave has begun
		return slipwayv1.Rollout_WAITING, Remark{Summary: "a free slot, as clusters of a later wave have begun"}
	}
}
