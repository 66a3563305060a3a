package cluster

import (
	"errors"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
)

// An operation that turns Calico off, to migrate to Dataplane V2, must not end with nothing
// to enforce policies. Either GKE takes the migration, or Calico goes back on.

// A Gap is how far such an operation has come. It lasts over several writes, each with its phases.
type Gap string

// The states of a gap.
const (
	// NoGap: the operation has not tried to turn Calico off.
	NoGap Gap = ""
	// GapOpen: Calico is off, or a write may have turned it off, and GKE is not seen to migrate.
	GapOpen Gap = "Open"
	// GapMigrating: GKE migrates, and will close the gap whatever becomes of the operation.
	GapMigrating Gap = "Migrating"
	// GapRestoring: the migration has failed, and Calico is being turned back on.
	GapRestoring Gap = "Restoring"
	// GapClosed: the cluster has Dataplane V2, or Calico is still on, or the cluster is ours no more.
	GapClosed Gap = "Closed"
)

// InGap reports whether the operation has left policies unenforced. It then cannot be cancelled.
func (o *Operation) InGap() bool { return o.Gap == GapMigrating || o.OwesEnforcement() }

// OwesEnforcement reports whether policies would stay unenforced if the operation ended now.
func (o *Operation) OwesEnforcement() bool { return o.Gap == GapOpen || o.Gap == GapRestoring }

// showsGap reports whether an operation is on its way from Calico to Dataplane V2.
func (r *Record) showsGap() bool {
	return r.first(func(op *Operation) bool { return op.Gap == GapOpen || op.Gap == GapMigrating }) != nil
}

// followGap brings the state of the gap up to date with a read that shows the last write.
func (a *advance) followGap() {
	switch op, enforcer := a.op, settings.EnforcerOf(a.r.Live.Cluster); {
	case op.Gap == NoGap:
	case a.r.Presence == Ours && enforcer == settings.NoEnforcer:
		op.Gap = GapOpen
	case a.r.Presence == Ours && enforcer == settings.ByMigration:
		op.Gap = GapMigrating
	default:
		op.Gap = GapClosed
	}
}

// waitForGapWindow returns the wait for the maintenance window, if the step needs one and the cluster has one.
func (a *advance) waitForGapWindow(fresh plan.Plan, step plan.Step) Wait {
	if !settings.NeedsWindow(fresh, step, !a.op.Started()) {
		return Wait{}
	}
	wait, _ := a.r.WaitForWindow(a.now) // it fails only if there is no window
	return wait
}

// migrationIgnored reports whether the gap is open in vain, so that no other step should prolong it.
func (o *Operation) migrationIgnored(left remaining) bool {
	return o.Gap == GapOpen && changedFields(left.ignored...).Covers(settings.Dataplane.Path())
}

// staysOpenForGap keeps an operation with an open gap from ending with err, and reports whether it does.
func (a *advance) staysOpenForGap(err error) bool {
	op := a.op
	failure, failed := errors.AsType[*fault.Error](err)
	switch {
	case !failed || op.Gap != GapOpen:
		return false
	case errors.Is(err, errCancelled) && a.pendingDelete() != nil:
		a.makeWayForDelete()
	default:
		op.Gap, op.GapFailure, op.Failure, op.Retries = GapRestoring, failure.Violations, nil, Retries{}
		a.prepare()
	}
	return true
}

// makeWayForDelete lets a delete pass. If that is cancelled or fails, the operation goes on.
func (a *advance) makeWayForDelete() {
	a.enter(a.op, Aside)
	a.op.Resume, a.op.Metadata.WaitingFor = time.Time{}, a.pendingDelete().Name()+", which deletes the cluster"
}

// restoreCalico is converge for an operation whose migration has failed. Neither
// a freeze nor a rule holds it up, as it only puts back what the cluster had.
func (a *advance) restoreCalico(in plan.Input, fresh plan.Plan) {
	op, restoration := a.op, settings.CalicoRestoration(a.r.Name, a.r.Live, a.now)
	if a.awaitsLastWrite(restoration) {
		return
	}
	switch left := classifySteps(restoration.Steps, op.Tries); {
	case a.r.Presence != Ours || len(restoration.Steps)+len(restoration.Refusals) == 0:
		a.endVerified(in, fresh, a.gapError())
	case op.Phase == Failing:
		a.endVerified(in, fresh, op.notRestored(op.Failure.Message))
	case a.pendingDelete() != nil:
		a.makeWayForDelete()
	case a.reading.Known != nil: // it was read for a delete that has been cancelled since
		a.read()
	case restoration.Settling != "":
		a.block(restoration.Settling)
	case left.next != nil:
		op.show(restoration)
		a.send(in, *left.next)
	case len(left.ignored) > 0:
		a.endVerified(in, fresh, op.notRestored(a.giveUp(left.ignored).Error()))
	default:
		a.endVerified(in, fresh, op.notRestored(restoration.Refusals[0].Message))
	}
}

// gapError returns the error of an operation that has nothing left to restore.
func (a *advance) gapError() error {
	problems := slices.Clone(a.op.GapFailure)
	if settings.EnforcerOf(a.r.Live.Cluster) == settings.ByCalico {
		problems.Addf(problems[0].Reason, settings.NetworkPolicy.Path(), "Calico is back on; the condition NetworkPolicyEnforced says when every node has it")
	}
	return problems.Err()
}

func (o *Operation) notRestored(why string) error {
	problems := slices.Clone(o.GapFailure)
	problems.Addf(problems[0].Reason, settings.NetworkPolicy.Path(),
		"NetworkPolicies are not enforced, as Calico could not be turned back on (%s); send the request again, or set networking.dataplane to LEGACY and this to true", why)
	return problems.Err()
}

// cannotReadInGap waits for GKE however long that takes, as long as there is a write left to try.
func (a *advance) cannotReadInGap(err *CallError) {
	switch op := a.op; {
	case op.Phase == Failing && op.Gap == GapRestoring:
		a.endCurrent(op.notRestored(op.Failure.Message))
	case op.Phase == Failing:
		a.staysOpenForGap(op.Failure.err())
	case a.pendingDelete() != nil:
		a.makeWayForDelete()
	default:
		a.retry("GKE cannot be read: " + err.Message)
	}
}
