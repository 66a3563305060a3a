package rollout

import (
	"cmp"
	"slices"
	"strings"
	"time"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
)

// Why a target is skipped.
const (
	gone         = "its record is gone"
	beingDeleted = "it is being deleted"
)

// retryAfterTrouble is how long a target waits when its change could not be decided.
const retryAfterTrouble = 15 * time.Second

// A Decider returns what a change by the rollout's creator would do to one record. It stores nothing.
type Decider func(*changev1.Change) (admission.Decision, error)

// A Proposal is what the rollout would do to one cluster, as that was last read.
type Proposal struct {
	// Outcome is Running if there is a change to submit. Otherwise it is Unchanged, Skipped, or Failed with Err.
	Outcome State
	Err     error
	Change  *changev1.Change
	Plan    *slipwayv1.Plan
	// Remark says why the cluster, or a part of its change, is skipped.
	Remark string
	// Growth is how many nodes the change takes from the team's quota.
	Growth int
	// obstacle is the pause, freeze or other operation that the change would meet.
	obstacle cluster.Wait
}

// Refused returns the proposal for a change that was refused, or could not be decided.
func Refused(err error) Proposal { return Proposal{Outcome: Failed, Err: err} }

// Undecided reports whether the proposal's error is no refusal, and may pass.
func (p Proposal) Undecided() bool {
	reason := fault.ReasonOf(p.Err)
	return p.Err != nil && (reason == "" || reason == fault.Unavailable)
}

// Propose works out a target's change. The record is the one with its name, or nil.
func (r *Rollout) Propose(t *Target, record *cluster.Record, decide Decider) Proposal {
	switch {
	case record == nil || record.UID() != t.ClusterUID:
		return Proposal{Outcome: Skipped, Remark: gone}
	case record.Deletion() != nil:
		return Proposal{Outcome: Skipped, Remark: beingDeleted}
	case t.Reverts != nil:
		return r.proposeUndo(t, record, decide)
	}
	asked, change := r.asked().GetChange(), r.newChange(record)
	change.Patch.Spec, change.Mask = asked.GetSpec(), asked.GetUpdateMask().GetPaths()
	if !asked.GetTakeClass() {
		return t.propose(change, record, decide)
	}
	i := slices.IndexFunc(r.Terms.GetClasses(), func(class *changev1.Class) bool { return class.GetName() == t.Class })
	switch {
	case record.Resource.GetClass() != t.Class:
		return Proposal{Outcome: Skipped, Remark: "it has been given another class since the rollout was created"}
	case t.Class == "":
		return Proposal{Outcome: Unchanged}
	case i < 0:
		return Refused(fault.New(fault.InvalidSpec, "class", "the class %s is no longer configured; give the cluster another, or leave it out of the filter", t.Class))
	default:
		withClass(change, r.Terms.GetClasses()[i])
		return t.propose(change, record, decide)
	}
}

// newChange returns an empty update. It is refused if the record has changed by the time that it is submitted.
func (r *Rollout) newChange(record *cluster.Record) *changev1.Change {
	asked := r.asked()
	return &changev1.Change{
		Verb: changev1.Change_UPDATE, Cluster: record.Name.String(), Etag: record.Resource.GetEtag(), Rollout: r.Name(), Patch: &slipwayv1.Cluster{},
		Consent: &changev1.Consent{
			MaxImpact: asked.GetMaxImpact(), AllowPreview: asked.GetAllowPreview(), AllowPolicyGap: asked.GetAllowPolicyGap(),
			IgnoreFreeze: asked.GetIgnoreFreeze(), AcceptFindings: asked.GetAcceptFindings(),
		},
	}
}

func withClass(change *changev1.Change, class *changev1.Class) {
	change.Class, change.Patch.Class, change.Mask = class, class.GetName(), append(change.Mask, "class")
}

func (t *Target) propose(change *changev1.Change, record *cluster.Record, decide Decider) Proposal {
	decision, err := decide(change)
	if err != nil {
		return Refused(err)
	}
	plan := decision.Plan
	// One that has written must still be verified and soak, and an open operation may yet fail.
	if len(plan.GetSteps())+len(plan.GetRecordChanges()) == 0 && !t.Wrote && len(record.Queue) == 0 {
		return Proposal{Outcome: Unchanged}
	}
	growth := cmp.Or(decision.WouldBe, decision.Record).MaxNodes() - record.MaxNodes()
	return Proposal{Outcome: Running, Change: change, Plan: plan, Growth: max(growth, 0), obstacle: cmp.Or(decision.Obstacle, waitForTurn(record))}
}

// waitForTurn keeps a target's operation out of a queue, where the failure of one ahead would abort it.
func waitForTurn(record *cluster.Record) cluster.Wait {
	if current := record.Current(); current != nil {
		return cluster.Wait{Kind: slipwayv1.Hold_QUEUE, What: current.Name() + ", which is under way", Until: never}
	}
	return cluster.Wait{}
}

// Consider applies a proposal to the named rollout's target, if that is still pending. It returns the change
// to submit, or nil if the target has ended or must wait. The record is the one that the proposal is for.
func (parts Parts) Consider(name string, proposal Proposal, record *cluster.Record, config *admission.Config, now time.Time) *changev1.Change {
	p := parts.pending(name)
	if p == nil || p.freeSlots(p.Target.Wave) == 0 {
		return nil
	}
	switch t, other := p.Target, parts.busy(); {
	case other != nil:
		t.Message, t.Due = "waits for "+other.Name()+", which is changing it", never
	case proposal.Undecided():
		t.Message, t.Due = "waits for another try, as its change could not be decided; the server's log says why", now.Add(retryAfterTrouble)
	case proposal.Outcome == Failed:
		p.fail(t, proposal.Err.Error(), now)
	case proposal.Outcome == Unchanged && record.Ready().GetStatus() == slipwayv1.Condition_FALSE:
		p.failUnready(record, now)
	case proposal.Outcome != Running:
		p.move(t, proposal.Outcome, proposal.Remark)
	default:
		return p.whenFree(proposal, record, config, now)
	}
	return nil
}

// whenFree returns the proposal's change, unless its operation would only wait. The target
// then waits without one, and so leaves its slot to a cluster that can be changed now.
func (p Part) whenFree(proposal Proposal, record *cluster.Record, config *admission.Config, now time.Time) *changev1.Change {
	t, change, wait := p.Target, proposal.Change, proposal.obstacle
	t.Omitted = proposal.Remark
	change.InWindow = p.wave(t.Wave).GetInWindow() && len(proposal.Plan.GetSteps()) > 0
	if change.GetInWindow() {
		window, _ := record.WaitForWindow(now) // the door refuses a cluster that has none
		wait = cmp.Or(wait, window)
	}
	// An approver must be able to see the operation before the window opens.
	if wait.IsZero() || !p.hasApproved(Rules(proposal.Plan.GetApprovals()), config) {
		return change
	}
	t.Message, t.Due = "waits for "+wait.What, wait.Until
	return nil
}

func joinRemarks(remarks ...string) string {
	return strings.Join(slices.DeleteFunc(remarks, func(remark string) bool { return remark == "" }), "; ")
}
