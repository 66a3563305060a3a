package admission

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/plan"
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
		verb, steps, what = slipwayv1.OperationMetadata_ABANDON, plan.Abandonment(d.name, r.Live), "the record, leaving the cluster"
	}
	d.Plan = steps.Proto()
	if i := slices.IndexFunc(r.Queue, func(op *cluster.Operation) bool { return op.Verb() == verb && !op.CancelRequested() }); i >= 0 {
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
	if i := slices.IndexFunc(r.Queue, r.Committed); i >= 0 && abandon {
		return fault.New(fault.WrongState, "abandon", "the old cluster is already being deleted, so abandoning would leave none; wait for %s to end", r.Queue[i].Name())
	}

	d.newOperation(verb, nil)
	d.Operation.Accept(steps)
	if protected {
		d.Operation.ProtectedID = r.RanID
	}
	for _, op := range r.Queue {
		if !r.Committed(op) { // a replacement gives way only when the delete can no longer be cancelled
			d.requestCancel(op, "to make way for "+d.Operation.Name())
		}
	}
	d.noteAccepted(what)
	return d.enqueue()
}

// cancel asks an operation to start no more calls.
func (d *decider) cancel() error {
	if d.Record == nil {
		return nil // it ended with its cluster
	}
	switch op := d.Record.Operation(d.change.GetOperationId()); {
	case op == nil: // it has ended
	case d.Record.Committed(op) && op.DropsRecord():
		return fault.New(fault.WrongState, "name", "the delete has already stopped a replacement, so cancelling it would leave no cluster; let it finish")
	case d.Record.Committed(op):
		return fault.New(fault.WrongState, "name", "the old cluster is already being deleted, so stopping would leave none; let it finish, or delete the cluster")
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

func (d *decider) pause() error {
	if err := d.requireRecord(); err != nil {
		return err
	}
	end, reason := d.now.Add(cmp.Or(d.change.GetDuration().AsDuration(), defaultPause)), d.change.GetReason()
	d.setPause(&slipwayv1.Pause{EndTime: timestamppb.New(end), Reason: reason, Actor: d.access.Caller})
	d.note(slipwayv1.ClusterEvent_PAUSED, "until %s: %s", end.UTC().Format(time.RFC3339), cmp.Or(reason, "no reason given"))
	return nil
}

func (d *decider) resume() error {
	if err := d.requireRecord(); err != nil || d.Record.Pause(d.now) == nil {
		return err
	}
	d.setPause(nil)
	d.note(slipwayv1.ClusterEvent_RESUMED, "the pause was ended early")
	return nil
}

func (d *decider) setPause(pause *slipwayv1.Pause) {
	d.Record.Resource = proto.CloneOf(d.Record.Resource)
	d.Record.Resource.Pause = pause
}
