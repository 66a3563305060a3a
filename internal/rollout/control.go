package rollout

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
)

// The controls change a rollout for a caller. Repeating one changes nothing. That the caller
// may edit every target is for whoever calls them to check, except in Approve.

func (r *Rollout) refuseIfEnded() error {
	if r.Ended() {
		return fault.New(fault.WrongState, "name", "the rollout has ended as %s; start another, or revert this one", r.State)
	}
	return nil
}

// Pause stops the rollout until it is resumed.
func (r *Rollout) Pause(caller, reason string, now time.Time) error {
	if err := cmp.Or(admission.CheckRemark("reason", reason).Err(), r.refuseIfEnded()); err != nil {
		return err
	}
	r.PauseFor(caller, Remark{caller + " paused it", reason}.String(), now)
	return nil
}

// PauseFor pauses the rollout with a message, if it is active.
func (r *Rollout) PauseFor(caller, why string, now time.Time) {
	if r.Active() {
		r.stop(slipwayv1.Rollout_PAUSED, Remark{Summary: why}, now)
		r.note(slipwayv1.ClusterEvent_ROLLOUT_PAUSED, caller, why)
	}
}

// Cancel stops the rollout for good.
func (r *Rollout) Cancel(caller string, now time.Time) error {
	if r.State == slipwayv1.Rollout_CANCELLED {
		return nil
	}
	if err := r.refuseIfEnded(); err != nil {
		return err
	}
	r.CancelFor(caller, caller+" cancelled it", now)
	return nil
}

// CancelFor cancels the rollout with a message, unless it has ended already.
func (r *Rollout) CancelFor(caller, why string, now time.Time) {
	if !r.Ended() {
		r.stop(slipwayv1.Rollout_CANCELLED, Remark{Summary: why}, now)
		r.note(slipwayv1.ClusterEvent_ROLLOUT_CANCELLED, caller, why)
	}
}

// Resume lets the rollout go on, and tries its failed targets again. It is given those,
// and all whose cluster has a name or a short name that the request lists.
func (r *Rollout) Resume(caller string, request *slipwayv1.ResumeRolloutRequest, targets []*Target) error {
	skipped, err := toSkip(request.GetSkip(), targets)
	if err := cmp.Or(r.refuseIfEnded(), err); err != nil {
		return err
	}
	moved := Counts{}
	for _, t := range targets {
		switch skips := skipped[t] || t.State == Failed && request.GetSkipFailed(); {
		case skips && t.State == Failed:
			r.move(t, Skipped, caller+" skipped it after it had failed: "+t.Message)
		case skips && t.State == Pending:
			r.move(t, Skipped, caller+" skipped it")
		case t.State == Failed:
			r.move(t, Pending, "")
		default:
			continue
		}
		moved[t.State]++
	}
	if !r.Active() || moved.Total() > 0 {
		r.goOn()
		r.note(slipwayv1.ClusterEvent_ROLLOUT_RESUMED, caller, fmt.Sprintf("%s resumed it, with %s to try again and %d skipped", caller, clusters(moved[Pending]), moved[Skipped]))
	}
	return nil
}

// toSkip returns the targets that the names stand for.
func toSkip(names []string, targets []*Target) (map[*Target]bool, error) {
	byName := map[string][]*Target{}
	for _, t := range targets {
		byName[t.Cluster], byName[path.Base(t.Cluster)] = []*Target{t}, append(byName[path.Base(t.Cluster)], t)
	}
	var problems fault.List
	skipped := map[*Target]bool{}
	for _, name := range names {
		switch found := byName[name]; {
		case len(found) == 0:
			problems.Addf(fault.InvalidRequest, "skip", "%.200q is no target of the rollout; list its targets to find the name", name)
		case len(found) > 1:
			problems.Addf(fault.InvalidRequest, "skip", "%d targets are called %s; give the whole name, such as %s", len(found), name, found[0].Cluster)
		case !slices.Contains([]State{Pending, Failed, Skipped}, found[0].State):
			problems.Addf(fault.WrongState, "skip", "%s is %s, and only a pending or a failed target can be skipped; a pause makes those pending that have made no write", name, found[0].State)
		default:
			skipped[found[0]] = true
		}
	}
	return skipped, problems.Err()
}

// goOn makes the rollout active. Next finds out whether it must wait.
func (r *Rollout) goOn() {
	r.State, r.Message, r.WaitingFor = slipwayv1.Rollout_RUNNING, Remark{}, Remark{}
	for i := range r.Waves {
		if r.Waves[i].Gate == slipwayv1.Wave_REACHED && i != r.CurrentWave() { // an earlier wave has a target to try again
			r.Waves[i].Gate = slipwayv1.Wave_CLOSED
		}
	}
}

// Advance opens the gate at which the rollout waits. If wave is not empty, it must be that one's.
// No gate opens ahead of time, or a repeated call would open the one after.
func (r *Rollout) Advance(caller, wave string) error {
	current := r.CurrentWave()
	named := slices.IndexFunc(r.asked().GetWaves(), func(w *slipwayv1.Wave) bool { return w.GetName() == wave && w.GetGate() })
	switch {
	case wave != "" && named < 0:
		return fault.New(fault.InvalidRequest, "wave", "the rollout has no wave %.80q with a gate; name one that has, or leave it out", wave)
	case wave != "" && r.Waves[named].Gate == slipwayv1.Wave_OPEN:
		return nil
	case r.Ended():
		return r.refuseIfEnded()
	case !r.Active():
		return fault.New(fault.WrongState, "name", "the rollout is %s; resume it first", r.State)
	case current < 0 || !r.Waves[current].isGated() || wave != "" && named != current:
		return fault.New(fault.WrongState, "name", "the rollout is not waiting at the gate; try again when the waves before it are done")
	}
	r.Waves[current].Gate = slipwayv1.Wave_OPEN
	r.goOn()
	r.note(slipwayv1.ClusterEvent_ROLLOUT_ADVANCED, caller, caller+" opened the gate of the wave "+r.wave(current).GetName())
	return nil
}

// Approve approves the previewed plans, under each of their rules that names the caller.
func (r *Rollout) Approve(caller cluster.Actor, comment string, config *admission.Config, now time.Time) error {
	all := r.asked().GetApprovals()
	if len(all) == 0 {
		return fault.New(fault.WrongState, "name", "no previewed plan of the rollout needs approval; approve any operation that is held for it by itself")
	}
	own, err := config.ApprovalsToGive(all, caller, r.Creator.Name)
	if err := cmp.Or(err, admission.CheckRemark("comment", comment).Err()); err != nil {
		return err
	}
	for _, needed := range own {
		if _, given := r.approval(needed.GetRule(), config); given {
			continue
		}
		if err := r.refuseIfEnded(); err != nil {
			return err
		}
		if r.Approvals == nil {
			r.Approvals = map[string]Approval{}
		}
		r.Approvals[needed.GetRule()] = Approval{caller, comment, now}
		what := "the previewed plans of " + r.Creator.Name + " are approved under the rule " + needed.GetRule()
		r.note(slipwayv1.ClusterEvent_ROLLOUT_APPROVED, caller.Name, Remark{what, comment}.String())
	}
	if r.Active() && len(r.Events) > 0 {
		r.goOn()
	}
	return nil
}
