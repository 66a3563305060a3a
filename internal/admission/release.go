package admission

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
)

// concernsHold reports whether the change is about an operation that may be held.
func (d *decider) concernsHold() bool {
	id := d.change.GetOperationId()
	cancelsQueued := (d.is(changev1.Change_CANCEL) || d.is(changev1.Change_WITHDRAW)) && d.before != nil && d.before.Operation(id) != nil
	return id != "" && !cancelsQueued
}

// decideOnHold decides what becomes of such an operation. The record may be another cluster's, or nil.
func (d *decider) decideOnHold() error {
	id := d.change.GetOperationId()
	stored, asked := d.facts.Operations[id]
	switch {
	case !asked:
		return &Need{Operation: id}
	case stored == nil:
		return ErrNoOperation(id)
	}
	if err := checkLimits(d.change).Err(); err != nil {
		return err
	}
	op := stored.Clone()
	d.Record, d.Operation = d.before, op
	switch d.change.GetVerb() {
	case changev1.Change_APPROVE:
		return d.approve(op)
	case changev1.Change_REJECT:
		return d.reject(op)
	case changev1.Change_CANCEL:
		return d.cancelHeld(op)
	case changev1.Change_WITHDRAW:
		d.endWithdrawn(op, d.change.GetRollout())
		return nil
	default:
		return d.release(op)
	}
}

// ErrNoOperation refuses a request about an operation that is not known.
func ErrNoOperation(id string) error {
	return fault.New(fault.NotFound, "name", "there is no operation %s; list the operations to find it", cluster.OperationName(id))
}

// approvalsOfCaller returns those of an operation's approvals that the caller may give or refuse.
func (d *decider) approvalsOfCaller(op *cluster.Operation) ([]*slipwayv1.Approval, error) {
	all := op.Metadata.GetHold().GetApprovals()
	if d.config.NoteApprovers(op); len(all) == 0 {
		return nil, fault.New(fault.WrongState, "name", "the operation needs no approval; to stop it, cancel it")
	}
	return d.config.ApprovalsToGive(all, d.actor, op.Metadata.GetActor())
}

// ApprovalsToGive returns those of the approvals of a request that a caller may give or refuse, or why there are none.
func (c *Config) ApprovalsToGive(all []*slipwayv1.Approval, caller Actor, requester string) ([]*slipwayv1.Approval, error) {
	switch own := slices.DeleteFunc(slices.Clone(all), func(a *slipwayv1.Approval) bool { return !c.MayGive(a, caller) }); {
	case caller.Name == requester:
		return nil, fault.New(fault.PermissionDenied, "", "%s asked for this change, so someone else must answer it: it takes %s; to withdraw it, cancel it", requester, describeApprovals(all, requester))
	case len(own) == 0:
		return nil, fault.New(fault.PermissionDenied, "", "%s is no approver of this change, which takes %s", caller.Name, describeApprovals(all, requester))
	default:
		return own, nil
	}
}

// requireHeld refuses a verdict that comes too late.
func (d *decider) requireHeld(op *cluster.Operation) error {
	switch {
	case op.Hold == nil && op.Metadata.GetHold().GetReleaseTime() != nil:
		return fault.New(fault.WrongState, "name", "the operation has been approved and released; an editor can cancel it, or roll it back")
	case op.Hold == nil:
		return fault.New(fault.WrongState, "name", "the operation has ended: %s", op.Error.GetMessage())
	}
	if err := d.checkStillWanted(op); err != nil {
		return fault.New(fault.WrongState, "name", "the operation is about to end: %v", err)
	}
	return nil
}

func (d *decider) approve(op *cluster.Operation) error {
	if op.Hold != nil {
		d.voidLapsedApprovals(op)
	}
	own, err := d.approvalsOfCaller(op)
	if err != nil {
		return err
	}
	missing := notGiven(own)
	if len(missing) == 0 && op.Error == nil { // the caller, or another of the same approvers, has done it
		return nil
	}
	if err := d.requireHeld(op); err != nil {
		return err
	}
	if digest := d.change.GetConsent().GetPlanDigest(); digest != "" && digest != op.Metadata.GetPlan().GetDigest() {
		return errPlanChanged
	}
	if op.Hold.Approvers == nil {
		op.Hold.Approvers = map[string]Actor{}
	}
	for _, approval := range missing {
		approval.ApprovedBy, approval.Comment, approval.ApproveTime = d.actor.Name, d.change.GetComment(), timestamppb.New(d.now)
		op.Hold.Approvers[approval.GetRule()] = d.actor
		d.noteHeld(op, slipwayv1.ClusterEvent_OPERATION_APPROVED, d.actor.Name,
			d.withComment("the request of "+op.Metadata.GetActor()+" is approved under the rule "+approval.GetRule()))
	}
	wait, _ := d.nextWait(op, d.clusterOf(op)) // the release will meet the same error, and end it
	op.Await(cmp.Or(wait, cluster.Wait{Kind: slipwayv1.Hold_RELEASE, What: "a worker to release it", Until: d.now}))
	d.HoldStep = HoldGoesOn
	return nil
}

func (d *decider) reject(op *cluster.Operation) error {
	if _, err := d.approvalsOfCaller(op); err != nil || op.Metadata.GetHold().GetRejectedBy() == d.actor.Name {
		return err
	}
	if err := d.requireHeld(op); err != nil {
		return err
	}
	op.Metadata.Hold.RejectedBy = d.actor.Name
	d.noteHeld(op, slipwayv1.ClusterEvent_OPERATION_REJECTED, d.actor.Name, d.withComment("the request of "+op.Metadata.GetActor()+" is rejected"))
	oneLine := strings.Join(strings.Fields(d.withComment(d.actor.Name+" rejected it")), " ") // in an error, each line is a violation
	d.end(op, fault.New(fault.Rejected, "", "%s", oneLine))
	return nil
}

func (d *decider) withComment(text string) string {
	if comment := d.change.GetComment(); comment != "" {
		return text + ": " + comment
	}
	return text
}

func (d *decider) cancelHeld(op *cluster.Operation) error {
	if err := d.access.CheckTeam(Editor, op.Team, d.name.Project); err != nil {
		return err
	}
	d.endWithdrawn(op, d.actor.Name)
	return nil
}

// endWithdrawn ends an operation as cancelled, if it is still held.
func (d *decider) endWithdrawn(op *cluster.Operation, by string) {
	if op.Hold == nil {
		d.Operation = nil
		return
	}
	d.requestCancel(op, "withdrawn while it was held")
	d.end(op, fault.New(fault.Cancelled, "", "%s withdrew it while it was held, so it changed nothing", by))
}

// end ends a held operation, and leaves the record as it was.
func (d *decider) end(op *cluster.Operation, err error) {
	if r := d.clusterOf(op); r != nil {
		op.Team = r.Resource.GetTeam() // history follows its cluster
	}
	event := op.EndHeld(err, d.now)
	event.Fields = op.Request.Fields
	d.Events, d.HoldStep = append(d.Events, event), HoldEnds
}

// clusterOf returns the record that a held operation is bound to, or nil.
func (d *decider) clusterOf(op *cluster.Operation) *cluster.Record {
	if d.before != nil && d.before.UID() == op.ClusterUID {
		return d.before
	}
	return nil
}

// checkStillWanted returns what ends a held operation without a look at its change.
func (d *decider) checkStillWanted(op *cluster.Operation) error {
	r, expiry := d.clusterOf(op), op.Metadata.GetHold().GetExpireTime()
	switch {
	case r == nil && !op.MakesRecord():
		return fault.New(fault.WrongState, "", "the cluster was deleted or abandoned while the change was held")
	case r != nil && (op.Hold.Moved || r.Resource.GetTeam() != op.Team):
		return fault.New(fault.WrongState, "team", "the cluster was moved to another team while the change was held; ask that team to make it")
	case expiry != nil && !expiry.AsTime().After(d.now):
		missing := describeApprovals(notGiven(op.Metadata.GetHold().GetApprovals()), op.Metadata.GetActor())
		return fault.New(fault.Expired, "", "a week has passed without %s; send the request again", missing)
	default:
		return nil
	}
}

// release accepts a held operation, unless that must go on waiting, or end.
func (d *decider) release(op *cluster.Operation) error {
	if op.Hold == nil { // another worker has been quicker, or someone has ended it
		return nil
	}
	wait, err := d.tryRelease(op)
	if failure, fromGKE := errors.AsType[*cluster.CallError](err); fromGKE && failure.Lasting() {
		err = fault.New(failure.Reason, "", "GKE refused: %v", failure)
	}
	switch reason := fault.ReasonOf(err); {
	case reason != "" && reason != fault.Unavailable:
		d.end(op, err)
	case err != nil: // it needs facts, or another try
		return err
	case !wait.IsZero():
		d.await(op, wait)
		d.HoldStep = HoldGoesOn
	}
	return nil
}

// tryRelease decides the held change again, as its requester, if nothing is left to wait for.
func (d *decider) tryRelease(op *cluster.Operation) (cluster.Wait, error) {
	if err := d.checkStillWanted(op); err != nil {
		return cluster.Wait{}, err
	}
	d.voidLapsedApprovals(op)
	if wait, err := d.nextWait(op, d.clusterOf(op)); err != nil || !wait.IsZero() {
		return wait, err
	}
	again, err := d.decideAgain(op)
	if err != nil {
		return cluster.Wait{}, err
	}
	op.Metadata.Plan = again.withNewBlocks(op.Metadata.GetPlan())
	if err := cluster.CheckShown(op.Metadata.GetPlan(), again.Plan); err != nil {
		return cluster.Wait{}, err
	}
	harmsMore := again.Operation.Request.Exceeds(*op.Request)
	if harmsMore {
		for _, approval := range op.Metadata.GetHold().GetApprovals() {
			d.void(op, approval)
		}
	}
	if addApprovals(op, again.Plan.GetApprovals()) || harmsMore {
		if err := again.addFindings(again.Plan); err != nil {
			return cluster.Wait{}, err
		}
		show(op, again.Operation, again.Plan)
	}
	wait, err := d.nextWait(op, cmp.Or(d.before, again.Record))
	if wait = cmp.Or(wait, again.obstacle.wait); err == nil && wait.IsZero() {
		again.takeOver(op)
		d.Decision, d.HoldStep = again.Decision, HoldIsReleased
	}
	return wait, err
}

// voidLapsedApprovals voids those whose approver the configuration no longer names.
func (d *decider) voidLapsedApprovals(op *cluster.Operation) {
	for _, approval := range op.Metadata.GetHold().GetApprovals() {
		if !d.config.MayGive(approval, op.Hold.Approvers[approval.GetRule()]) {
			d.void(op, approval)
		}
	}
}

// void makes a held operation wait for an approval again.
func (d *decider) void(op *cluster.Operation, approval *slipwayv1.Approval) {
	approval.Approvers, approval.ApprovedBy, approval.Comment, approval.ApproveTime = d.config.approversFor(approval), "", "", nil
	delete(op.Hold.Approvers, approval.GetRule())
}

// decideAgain decides and judges the change of a held operation.
func (d *decider) decideAgain(op *cluster.Operation) (*decider, error) {
	facts := d.facts
	facts.UID, facts.OperationID = op.ClusterUID, op.ID
	again := newDecider(d.name, d.before, op.Hold.Change, op.Hold.Requester, d.config, facts, d.now)
	again.stage = releasing
	if op.MakesRecord() { // even with allowMissing, it was not meant for a cluster that someone has made since
		if err := again.requireNoRecord(); err != nil {
			return nil, err
		}
	}
	if err := again.decideChange(); err != nil {
		return nil, err
	}
	return again, again.judge()
}

// withNewBlocks returns the shown plan with the address blocks that were free just now, as a hold reserves none.
func (d *decider) withNewBlocks(shown *slipwayv1.Plan) *slipwayv1.Plan {
	blocks := field.SelectValues(d.Record.Resource.GetEffectiveSpec(), d.allocated)
	shown = proto.CloneOf(shown)
	for _, step := range shown.GetSteps() {
		for _, change := range step.GetFields() {
			change.NewValue = cmp.Or(blocks[field.Path(change.GetField())], change.GetNewValue())
		}
	}
	return shown
}
