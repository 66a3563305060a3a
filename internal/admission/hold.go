package admission

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
)

// A change that may have to wait is first decided as any other. If it is then held, that
// decision is thrown away but for its plan, and the change is decided again on release.

// A HoldStep is what a decision does to the hold of its operation.
type HoldStep int

// The steps. In all but the first and the last, the record stays as it was.
const (
	NoHold HoldStep = iota
	HoldBegins
	HoldGoesOn
	// HoldEnds: the operation ends without being released.
	HoldEnds
	// HoldIsReleased: the operation is accepted, as a new one would be.
	HoldIsReleased
)

// A stage is where a change is in relation to being held.
type stage int

const (
	neverHeld stage = iota
	mayBeHeld
	releasing
)

// An obstacle is a pause, a freeze or a full queue: a wait for a change that is held, and a refusal for any other.
type obstacle struct {
	wait    cluster.Wait
	refusal error
}

// refuseOrWait refuses the change for an obstacle, or if it may be held, notes the first for later.
func (d *decider) refuseOrWait(o obstacle) error {
	if d.stage == neverHeld {
		return o.refusal
	}
	if d.obstacle.refusal == nil {
		d.obstacle = o
	}
	return nil
}

// isScheduled reports whether the change itself asks to wait.
func (d *decider) isScheduled() bool {
	return d.change.GetInWindow() || d.change.GetNotBefore().AsTime().After(d.now)
}

// holdIfNeeded turns the decision into a hold, if a rule or the change itself calls for that.
func (d *decider) holdIfNeeded() error {
	if d.Operation == nil || len(d.Events) == 0 { // a pause, say, or a delete that is under way already
		return nil
	}
	if err := d.judge(); err != nil {
		return err
	}
	shown, needed := d.Plan, d.Plan.GetApprovals()
	if len(needed) > 0 { // for whoever previews it, and not for the plan that is kept
		d.Plan = field.ShallowCopy(shown)
		d.Plan.Warnings = append(slices.Clip(shown.GetWarnings()), warning("", "it needs %s", describeApprovals(needed, d.actor.Name)))
	}
	waitsOutObstacle := d.change.GetRollout() != "" && d.obstacle.refusal != nil
	if d.is(changev1.Change_PLAN) || len(needed) == 0 && !d.isScheduled() && !waitsOutObstacle {
		return d.obstacle.refusal
	}
	return d.hold(shown)
}

// hold makes the decided change wait, or releases it at once if all that it asks for is so already.
func (d *decider) hold(shown *slipwayv1.Plan) error {
	// Workers check the digest of other changes. A held one loses it on release, so it is checked now.
	if digest := d.change.GetConsent().GetPlanDigest(); digest != "" && digest != shown.GetDigest() {
		return errPlanChanged
	}
	if len(shown.GetApprovals()) > 0 || d.facts.Rehearsal {
		if err := d.addFindings(shown); err != nil {
			return err
		}
		d.Plan.Findings, d.Plan.Inspection = shown.GetFindings(), shown.GetInspection()
	}
	op, asItIs := d.newHeld(), cmp.Or(d.before, d.Record)
	show(op, d.Operation, shown)
	addApprovals(op, shown.GetApprovals())
	if d.change.GetInWindow() { // even if it first waits for something else
		if _, none := asItIs.WaitForWindow(d.now); none != nil {
			return fault.New(fault.InvalidRequest, "inWindow", "the cluster has no maintenance window; give it one and wait for that operation to end, or use notBefore")
		}
	}
	wait, err := d.nextWait(op, asItIs)
	if err != nil {
		return err
	}
	if wait = cmp.Or(wait, d.obstacle.wait); wait.IsZero() {
		d.takeOver(op)
		return nil
	}
	if err := d.checkHoldLimits(); err != nil {
		return err
	}
	d.Decision = Decision{Record: d.before, Operation: op, Plan: d.Plan, HoldStep: HoldBegins, WouldBe: d.Record, Obstacle: d.obstacle.wait}
	d.await(op, wait)
	return nil
}

// newHeld returns the operation that stands for the decided change while that is held.
func (d *decider) newHeld() *cluster.Operation {
	made := d.Operation
	op := cmp.Or(d.before, d.Record).NewOperation(made.ID, made.Verb(), d.access.Caller, d.now)
	op.Phase, op.Hold = cluster.Held, &cluster.Hold{Change: d.changeToKeep(), Requester: d.actor}
	op.Metadata.Rollout = made.Rollout()
	op.Metadata.Revision, op.Metadata.Hold = 0, &slipwayv1.Hold{
		NotBefore: d.change.GetNotBefore(), InWindow: d.change.GetInWindow(), IgnoreFreeze: d.change.GetConsent().GetIgnoreFreeze(),
		AcceptFindings: d.change.GetConsent().GetAcceptFindings(),
	}
	return op
}

// show makes an operation that was decided, and its plan, all that a held one may do.
func show(held, decided *cluster.Operation, plan *slipwayv1.Plan) {
	m, request := held.Metadata, decided.Request
	held.Request, m.Plan, m.Steps, m.Warnings = request, plan, slices.Clone(decided.Metadata.GetSteps()), decided.Metadata.GetWarnings()
	m.Hold.Impact, m.Hold.EvictsPods, m.Hold.Destroys = request.Impact, request.EvictsPods, request.Destroys
}

// changeToKeep returns the change without what served only its submission, and with what it left to the moment.
func (d *decider) changeToKeep() *changev1.Change {
	kept := field.ShallowCopy(d.change)
	kept.Etag, kept.RequestId, kept.RequestDigest = "", "", nil
	kept.Patch = field.Replace(&slipwayv1.Cluster{}, cmp.Or(kept.GetPatch(), &slipwayv1.Cluster{}), writable)
	if kept.GetConsent() != nil {
		kept.Consent = proto.CloneOf(kept.GetConsent())
		kept.Consent.PlanDigest = ""
	}
	if d.before == nil {
		kept.Patch.Team = d.Record.Resource.GetTeam()
	} else if d.is(changev1.Change_ROLLBACK) {
		kept.Revision = d.revisionToRestore()
	}
	return kept
}

// addApprovals adds those of the needed approvals that a held operation does not list yet, and reports whether there were any.
func addApprovals(op *cluster.Operation, needed []*slipwayv1.Approval) (added bool) {
	hold := op.Metadata.GetHold()
	for _, approval := range needed {
		if !slices.ContainsFunc(hold.GetApprovals(), func(listed *slipwayv1.Approval) bool { return listed.GetRule() == approval.GetRule() }) {
			hold.Approvals, added = append(hold.Approvals, proto.CloneOf(approval)), true
		}
	}
	return added
}

// nextWait returns what a held operation must wait for that takes no plan to tell. The
// cluster is nil if there is none yet, and its window is then left out.
func (d *decider) nextWait(op *cluster.Operation, asItIs *cluster.Record) (cluster.Wait, error) {
	hold := op.Metadata.GetHold()
	if missing := notGiven(hold.GetApprovals()); len(missing) > 0 {
		hold.ExpireTime = cmp.Or(hold.GetExpireTime(), timestamppb.New(d.now.Add(approvalLifetime)))
		return cluster.Wait{Kind: slipwayv1.Hold_APPROVAL, What: describeApprovals(missing, op.Metadata.GetActor()), Until: hold.GetExpireTime().AsTime()}, nil
	}
	hold.ExpireTime = nil
	switch notBefore := hold.GetNotBefore().AsTime(); {
	case notBefore.After(d.now):
		return cluster.Wait{Kind: slipwayv1.Hold_TIME, What: "its time, " + notBefore.Format(time.RFC3339), Until: notBefore}, nil
	case hold.GetInWindow() && asItIs != nil:
		return asItIs.WaitForWindow(d.now)
	default:
		return cluster.Wait{}, nil
	}
}

// await makes a held operation wait, with an event if that is for something new.
func (d *decider) await(op *cluster.Operation, wait cluster.Wait) {
	if wait.Kind != op.Metadata.GetHold().GetWaitingFor() {
		d.noteHeld(op, slipwayv1.ClusterEvent_OPERATION_HELD, op.Metadata.GetActor(), "it waits for "+wait.What)
	}
	op.Await(wait)
}

func (d *decider) noteHeld(op *cluster.Operation, kind slipwayv1.ClusterEvent_Type, actor, what string) {
	event := op.Event(kind, actor, what)
	event.Fields = op.Request.Fields
	d.Events = append(d.Events, event)
}

// takeOver makes the operation that the change was decided into the continuation of a held one.
func (d *decider) takeOver(held *cluster.Operation) {
	op, hold := d.Operation, held.Metadata.GetHold()
	hold.WaitingFor, hold.DueTime, hold.ReleaseTime = slipwayv1.Hold_WAIT_UNSPECIFIED, nil, timestamppb.New(d.now)
	op.Metadata.Hold, op.Metadata.Plan, op.Request = hold, held.Metadata.GetPlan(), held.Request
	op.Metadata.CreateTime, op.Metadata.TraceId, op.Trace = held.Metadata.GetCreateTime(), held.Metadata.GetTraceId(), held.Trace

	var approvers []string
	for _, approval := range hold.GetApprovals() {
		approvers = append(approvers, approval.GetApprovedBy())
	}
	if slices.Sort(approvers); len(approvers) > 0 {
		accepted := slices.IndexFunc(d.Events, func(e cluster.Event) bool { return e.Type == slipwayv1.ClusterEvent_OPERATION_ACCEPTED })
		d.Events[accepted].Message += "; approved by " + strings.Join(slices.Compact(approvers), " and ")
	}
}
