// Package admission decides whether a change may be made, and what it does to the
// record: a revision, an operation and events. It does no I/O. What it cannot
// know from the record, it asks its caller for; see Facts.
package admission

import (
	"errors"
	"fmt"
	"time"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

// A Decision is a change that is allowed, and all that must be stored for it.
type Decision struct {
	// Record is the record afterwards. It is nil if there is none.
	Record *cluster.Record
	// Operation is the operation that answers the change, if any. It is in the
	// record's queue unless it took effect at once, or is held.
	Operation *cluster.Operation
	// Plan is what that operation is expected to do.
	Plan *slipwayv1.Plan
	// HoldStep is what becomes of that operation's hold. If one begins, WouldBe is the record as it would be without.
	HoldStep HoldStep
	WouldBe  *cluster.Record
	// Obstacle is, if one begins, the pause, freeze or full queue that the change has met.
	Obstacle cluster.Wait
	// Events is empty only if the change leaves the record as it was.
	Events []cluster.Event
	// Reservations is the address blocks that the cluster takes.
	Reservations []settings.AddressReservation
}

// Decide returns what a change does to a record, which is nil if there is none.
// Its error is a *fault.Error that refuses the change, or a *Need for more facts.
// It changes no argument.
func Decide(record *cluster.Record, change *changev1.Change, actor Actor, config *Config, facts Facts, now time.Time) (Decision, error) {
	name, err := spec.ParseName(change.GetCluster())
	if err != nil {
		return Decision{}, err
	}
	d := newDecider(name, record, change, actor, config, facts, now)
	switch {
	case d.concernsHold():
		err = d.decideOnHold()
	case d.is(changev1.Change_WITHDRAW):
		err = d.withdrawQueued()
	case len(config.Approvals) > 0 || d.isScheduled() || change.GetRollout() != "":
		d.stage = mayBeHeld
		if err = d.decideChange(); err == nil {
			err = d.holdIfNeeded()
		}
	default:
		err = d.decideChange()
	}
	// The plan of a held change got its findings earlier, while the changed record was still at hand.
	if err == nil && d.Plan != nil && d.HoldStep == NoHold && d.isPreview() {
		err = d.addFindings(d.Plan)
	}
	if err != nil {
		return Decision{}, err
	}
	return d.Decision, nil
}

// A decider makes one decision.
type decider struct {
	Decision
	change *changev1.Change
	actor  Actor
	access Access
	config *Config
	facts  Facts
	now    time.Time
	name   spec.Name
	// before is the record as it was, or nil if the change makes it.
	before *cluster.Record
	// successionWarnings say what a new successor does not take over, and which pools were left out.
	successionWarnings []*slipwayv1.Warning
	// copiedFrom names, by successor, the pools that this change has copied.
	copiedFrom map[string]string
	// allocated is the fields that it has filled from address pools.
	allocated field.Set
	stage     stage
	// obstacle is the first that it has met, if it may be held.
	obstacle obstacle
	subject  subject
}

func newDecider(name spec.Name, record *cluster.Record, change *changev1.Change, actor Actor, config *Config, facts Facts, now time.Time) *decider {
	return &decider{change: change, actor: actor, access: config.AccessOf(actor), config: config, facts: facts, now: now, name: name, before: record}
}

// decideChange works out what the change does to the record, if it is made now.
func (d *decider) decideChange() error {
	if d.before != nil {
		d.Record = d.before.Clone()
	}
	if err := d.authorize(); err != nil {
		return err
	}
	if err := append(checkLimits(d.change), checkNotBefore(d.change, d.now)...).Err(); err != nil {
		return err
	}
	switch d.change.GetVerb() {
	case changev1.Change_CREATE:
		return d.create()
	case changev1.Change_UPDATE, changev1.Change_APPLY, changev1.Change_PLAN:
		return d.update()
	case changev1.Change_RECONCILE:
		return d.reconcile()
	case changev1.Change_ROLLBACK:
		return d.rollback()
	case changev1.Change_DELETE, changev1.Change_ABANDON:
		return d.remove()
	case changev1.Change_ADOPT:
		return d.adopt()
	case changev1.Change_PAUSE:
		return d.pause()
	case changev1.Change_RESUME:
		return d.resume()
	case changev1.Change_CANCEL:
		return d.cancel()
	default:
		return errors.New("a change has the verb " + d.change.GetVerb().String())
	}
}

func (d *decider) is(verb changev1.Change_Verb) bool { return d.change.GetVerb() == verb }

// role returns the least role that the change takes.
func (d *decider) role() Role {
	switch {
	case d.is(changev1.Change_PLAN):
		return Viewer
	case d.is(changev1.Change_ADOPT):
		return Admin
	default:
		return Editor
	}
}

func (d *decider) authorize() error {
	if err := d.access.CheckProject(d.role(), d.name.Project); err != nil || d.before == nil {
		return err
	}
	return d.access.CheckTeam(d.role(), d.before.Resource.GetTeam(), d.name.Project)
}

// ErrNoCluster refuses a request for a cluster that has no record.
func ErrNoCluster(name spec.Name) error {
	return fault.New(fault.NotFound, "name", "there is no cluster %s; check the name, or create or adopt it", name)
}

// requireRecord checks that there is a record, and that it is the one that the caller saw.
func (d *decider) requireRecord() error {
	switch etag := d.change.GetEtag(); {
	case d.before == nil:
		return ErrNoCluster(d.name)
	case etag != "" && etag != d.before.Resource.GetEtag():
		return fault.New(fault.EtagMismatch, "etag", "the cluster has changed since it was read; read it again and redo the change")
	default:
		return nil
	}
}

func (d *decider) requireNoRecord() error {
	if d.before != nil {
		return fault.New(fault.NameTaken, "name", "Slipway already has a cluster %s, in state %s; update it, or choose another name", d.name, d.before.State())
	}
	return nil
}

func (d *decider) refuseIfDeleting() error {
	if deletion := d.Record.Deletion(); deletion != nil {
		return fault.New(fault.WrongState, "", "the cluster is being deleted; wait for %s to end", deletion.Name())
	}
	return nil
}

// newOperation makes the operation that answers the change.
func (d *decider) newOperation(verb slipwayv1.OperationMetadata_Verb, warnings []*slipwayv1.Warning) {
	d.Operation = d.Record.NewOperation(d.facts.OperationID, verb, d.access.Caller, d.now)
	d.Operation.Metadata.Warnings, d.Operation.Metadata.Rollout = warnings, d.change.GetRollout()
}

// enqueue puts the operation behind the cluster's open ones.
func (d *decider) enqueue() error {
	if !d.Operation.DropsRecord() && !d.is(changev1.Change_PLAN) {
		if full := checkQueue(d.Record.Queue, d.Operation); full != nil {
			if err := d.refuseOrWait(obstacle{cluster.WaitForRoom(d.now), full}); err != nil {
				return err
			}
		}
	}
	if current := d.Record.Current(); current != nil {
		d.Operation.WaitBehind(current)
	}
	d.Record.Queue = append(d.Record.Queue, d.Operation)
	return nil
}

// noteAccepted adds the event of the operation's acceptance. changed is the fields of the record that it changes, with a step or without.
func (d *decider) noteAccepted(what string, changed ...field.Path) {
	event := d.Operation.Event(slipwayv1.ClusterEvent_OPERATION_ACCEPTED, d.access.Caller, what)
	event.Fields = append(event.Fields, changed...)
	d.Events = append(d.Events, event)
}

func (d *decider) note(kind slipwayv1.ClusterEvent_Type, format string, args ...any) {
	d.Events = append(d.Events, cluster.Event{Type: kind, Actor: d.access.Caller, Message: fmt.Sprintf(format, args...)})
}

// isPreview reports whether the decision is only shown: that of a plan, or of a dry run.
func (d *decider) isPreview() bool { return d.facts.Rehearsal || d.is(changev1.Change_PLAN) }
