package admission

import (
	"slices"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
)

// remove decides a delete or an abandon.
func (d *decider) remove() error {
	if err := d.requireRecord(); err != nil {
		return err
	}
	r, abandon := d.Record, d.is(changev1.Change_ABANDON)
	verb, steps, what := slipwayv1.OperationMetadata_DELETE, plan.Deletion(d.name), "the cluster and its record"
	if abandon {
		// It would free the cluster from its team's policies, quota and ttl.
		if err := d.access.CheckAdmin("abandoning a cluster"); err != nil {
			return err
		}
		verb, steps, what = slipwayv1.OperationMetadata_ABANDON, settings.Abandonment(d.name, r.Live), "the record, leaving the cluster"
	}
	if d.Plan = steps.Proto(); !abandon {
		d.subject.record = r
	}
	isTheSame := func(op *cluster.Operation) bool {
		return op.Verb() == verb && !op.CancelRequested() && !op.AwaitsWindow()
	}
	// One that was held is an operation already, and ends with the other.
	if i := slices.IndexFunc(r.Queue, isTheSame); i >= 0 && d.stage != releasing {
		d.Operation = r.Queue[i] // asking again changes nothing
		return nil
	}
	if err := d.refuseIfPaused(); err != nil {
		return err
	}
	// Abandoning destroys nothing, and a cluster that never ran holds nothing.
	protected := !abandon && r.Resource.GetDeletionProtection()
	if protected && r.Phase.HasRun() {
		return cluster.ErrProtected
	}
	if i := slices.IndexFunc(r.Queue, r.CannotStop); i >= 0 && abandon {
		return fault.New(fault.WrongState, "abandon", "the replacement may have deleted the old cluster by now, so abandoning could leave none; wait for %s to end", r.Queue[i].Name())
	}
	if i := slices.IndexFunc(r.Queue, (*cluster.Operation).OwesEnforcement); i >= 0 && abandon {
		return fault.New(fault.WrongState, "abandon", "%s has turned Calico off, so abandoning would leave policies unenforced; wait until GKE has begun to migrate, or Calico is back on", r.Queue[i].Name())
	}

	d.newOperation(verb, nil)
	d.Operation.Accept(steps)
	if protected {
		// A create that is under way cannot be stopped, so the delete has to follow it.
		d.Operation.ProtectedID, d.Operation.OnlyIfNeverRan = r.RanID, !r.CreateUnderWay(d.now)
	}
	for _, op := range r.Queue {
		// A replacement stops by itself, and only then makes the delete final. One that owes enforcement steps aside.
		if !isTheSame(op) && !r.CannotStop(op) && !op.OwesEnforcement() {
			d.requestCancel(op, "to make way for "+d.Operation.Name())
		}
	}
	d.noteAccepted(what)
	return d.enqueue()
}

// cancel asks an operation in the queue to start no more calls.
func (d *decider) cancel() error {
	switch op := d.Record.Operation(d.change.GetOperationId()); {
	case d.Record.CannotStop(op) && op.DropsRecord():
		return fault.New(fault.WrongState, "name", "the delete has already stopped a replacement, so cancelling it would leave no cluster; let it finish")
	case d.Record.CannotStop(op):
		return fault.New(fault.WrongState, "name", "the replacement may have deleted the old cluster by now, so stopping could leave none; let it finish, or delete the cluster")
	case op.InGap():
		return fault.New(fault.WrongState, "name", "it has turned Calico off, and policies are not enforced until it ends; let it finish, or delete the cluster")
	default:
		d.requestCancel(op, "asked to stop")
	}
	return nil
}

func (d *decider) requestCancel(op *cluster.Operation, why string) {
	if !op.CancelRequested() {
		op.Metadata.CancelRequested = true
		d.Events = append(d.Events, op.Event(slipwayv1.ClusterEvent_CANCEL_REQUESTED, d.access.Caller, why))
	}
}
