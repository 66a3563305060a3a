package rollout

import (
	"errors"
	"slices"
	"time"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/inspect/breaks"
)

// ErrNotNow refuses a commit that would start something which its rollout does not allow at this moment.
var ErrNotNow = errors.New("the rollout starts nothing now")

// IsOvertaken reports whether a target's change was refused only because the rollout or the record had moved on. It can be tried again.
func IsOvertaken(err error) bool {
	return errors.Is(err, ErrNotNow) || fault.ReasonOf(err) == fault.EtagMismatch
}

// A Part is a rollout, and its open target on one cluster.
type Part struct {
	*Rollout
	Target *Target
}

// Parts is all that one cluster has in rollouts. Its methods change the rollouts and their targets.
type Parts []Part

// News is what one commit does to a cluster.
type News struct {
	// Before and After are nil if there is no record.
	Before, After *cluster.Record
	// Operations is those that the commit has made, held, released or ended.
	Operations []*cluster.Operation
	// Change is nil if the commit is a worker's.
	Change *changev1.Change
}

// NewsOf returns the news of a decision about a change, and the id of the record that it is about. before is the record with its name, or nil.
func NewsOf(before *cluster.Record, change *changev1.Change, d admission.Decision) (uid string, news News) {
	news = News{Before: before, After: d.Record, Change: change}
	if d.Operation == nil {
		return d.Record.UID(), news
	}
	news.Operations, uid = []*cluster.Operation{d.Operation}, d.Operation.ClusterUID
	if d.Record != nil && d.Record.UID() != uid { // it was held for an earlier cluster of the name
		news.Before, news.After = nil, nil
	}
	return uid, news
}

// Matters reports whether the news can concern any target. Most news cannot, and is spared the search for them.
func (n News) Matters() bool {
	ofRollout := func(op *cluster.Operation) bool { return op.Rollout() != "" }
	switch before, after := n.Before, n.After; {
	case slices.ContainsFunc(n.Operations, ofRollout):
		return true
	case before == nil || after == nil:
		return false
	case slices.ContainsFunc(after.Queue, ofRollout), n.endsWaits():
		return true
	default:
		return before.Phase.HasRun() && (before.ObservedWake != after.ObservedWake || len(before.Rolls) != len(after.Rolls) ||
			before.Ready().GetStatus() != after.Ready().GetStatus() || before.Deletion() != nil && after.Deletion() == nil)
	}
}

// endsWaits reports whether the news can end, or move the end of, what a pending target waits for.
func (n News) endsWaits() bool {
	return n.Before != nil && n.After != nil && (cluster.WakesHolds(n.Before, n.After) || n.Before.Current() != nil && n.After.Current() == nil)
}

func (n News) is(verb changev1.Change_Verb) bool {
	return n.Change.GetVerb() == verb && n.Change.GetRollout() != ""
}

// operation returns the one with the id, or nil if it is held and there is no news of it.
func (n News) operation(id string) *cluster.Operation {
	if i := slices.IndexFunc(n.Operations, func(op *cluster.Operation) bool { return op.ID == id }); i >= 0 {
		return n.Operations[i]
	}
	return n.After.Operation(id)
}

// Follow brings the cluster's targets up to date with the news. If it returns
// ErrNotNow, neither they nor the commit may be stored.
func (parts Parts) Follow(news News, now time.Time) error {
	if news.is(changev1.Change_UPDATE) {
		if err := parts.start(news.Change.GetRollout(), news.Operations[0]); err != nil {
			return err
		}
	}
	wasBusy := parts.busy() != nil
	for _, p := range parts {
		if err := p.follow(news, now); err != nil {
			return err
		}
	}
	if wasBusy && parts.busy() == nil || news.endsWaits() {
		for _, p := range parts {
			if p.Target.State == Pending && !p.Target.Due.IsZero() {
				p.move(p.Target, Pending, "")
			}
		}
	}
	return nil
}

// busy returns the part that is running or soaking, or nil. There is at most one.
func (parts Parts) busy() *Part { return parts.first(func(p Part) bool { return p.Target.Busy() }) }

// pending returns the named rollout's part, or nil unless its target is pending.
func (parts Parts) pending(name string) *Part {
	return parts.first(func(p Part) bool { return p.Name() == name && p.Target.State == Pending })
}

func (parts Parts) first(matches func(Part) bool) *Part {
	if i := slices.IndexFunc(parts, matches); i >= 0 {
		return &parts[i]
	}
	return nil
}

// start gives a pending target its operation.
func (parts Parts) start(name string, op *cluster.Operation) error {
	p := parts.pending(name)
	if p == nil || p.freeSlots(p.Target.Wave) == 0 || parts.busy() != nil {
		return ErrNotNow
	}
	p.move(p.Target, Running, "")
	p.Target.OperationID = op.ID
	return nil
}

func (p Part) follow(news News, now time.Time) error {
	switch t := p.Target; {
	case news.After == nil || news.After.Phase.Dropped():
		p.move(t, Skipped, gone)
	case t.State == Soaking || t.Stage == Settling:
		p.watch(news.After, now)
	case t.State == Running && news.operation(t.OperationID) != nil:
		return p.followOperation(news.operation(t.OperationID), news, now)
	}
	return nil
}

func (p Part) followOperation(op *cluster.Operation, news News, now time.Time) error {
	t := p.Target
	accepted := (t.Stage == "" || t.Stage == Held) && op.Accepted()
	if begins := t.Stage != Writing && op.Started(); (accepted || begins) && !p.Active() {
		return ErrNotNow
	}
	if accepted && t.Undo == nil {
		t.Undo = newUndo(news.Before, news.After, op)
		p.Accepted++
	}
	t.Wrote = t.Wrote || op.Progress > cluster.NothingWritten
	switch {
	case news.is(changev1.Change_WITHDRAW) && news.Change.GetOperationId() == op.ID, t.Stage == Withdrawing:
		t.Stage = Withdrawing
	case op.Hold != nil:
		t.Stage = Held
	case op.Started():
		t.Stage = Writing
	default:
		t.Stage = Queued
	}
	if op.Done() {
		p.afterOperation(op, news.After, now)
	} else {
		t.noteWait(op)
	}
	return nil
}

// noteWait takes down what an open operation waits for.
func (t *Target) noteWait(op *cluster.Operation) {
	what, hold := op.Metadata.GetWaitingFor(), op.Metadata.GetHold()
	t.Message, t.Waits, t.Hold = "waits for "+what, op.WaitsForOthers(), nil
	switch {
	case what == "":
		t.Message = ""
	case t.Stage != Held: // what it says then may be a whole sentence
		t.Message = "waits (" + what + ")"
	case t.previewed(op):
		missing := slices.DeleteFunc(slices.Clone(hold.GetApprovals()), func(a *slipwayv1.Approval) bool { return a.GetApprovedBy() != "" })
		t.Hold = &Hold{hold.GetWaitingFor(), Rules(hold.GetApprovals()), Rules(missing), op.Metadata.GetPlan().GetDigest()}
	case hold.GetWaitingFor() == slipwayv1.Hold_APPROVAL:
		t.Message += "; the preview did not show this plan, its findings or this rule, so approve " + op.Name() + " itself"
	}
}

// previewed reports whether the preview showed all that a held operation does and breaks, and every rule that holds it.
func (t *Target) previewed(op *cluster.Operation) bool {
	isNew := func(approval *slipwayv1.Approval) bool {
		return !slices.ContainsFunc(t.Plan.GetApprovals(), func(shown *slipwayv1.Approval) bool { return shown.GetRule() == approval.GetRule() })
	}
	shown := op.Metadata.GetPlan()
	mayBreak := len(breaks.Among(shown.GetFindings())) > 0 || shown.GetInspection().GetState() == slipwayv1.Inspection_FAILED
	return cluster.CheckShown(t.Plan, shown) == nil && !op.Request.Exceeds(cluster.Request{}.With(t.Plan)) &&
		!slices.ContainsFunc(op.Metadata.GetHold().GetApprovals(), isNew) && !mayBreak
}

func (p Part) afterOperation(op *cluster.Operation, r *cluster.Record, now time.Time) {
	switch t := p.Target; {
	case op.Error == nil && t.Wrote:
		t.Stage = Settling
		p.watch(r, now)
	case op.Error == nil && r.Ready().GetStatus() == slipwayv1.Condition_FALSE && r.Deletion() == nil:
		p.failUnready(r, now)
	case op.Error == nil:
		p.finish(Unchanged, "GKE had nothing to change; the record has the new values")
	case t.Stage == Withdrawing:
		p.move(t, Pending, "its operation was withdrawn before any write")
		if t.Undo != nil && !t.Wrote && isBack(t.Undo, r) {
			t.Undo = nil
		} else if t.Undo != nil {
			t.Message += ", but its spec still has the change; a revert takes that out"
		}
	case r.Deletion() != nil:
		p.move(t, Skipped, beingDeleted)
	default:
		p.fail(t, op.Error.GetMessage(), now)
	}
}

// finish ends a target that has not failed, with what is left to say of it.
func (p Part) finish(state State, remarks ...string) {
	p.move(p.Target, state, joinRemarks(append(remarks, p.Target.Omitted)...))
}
