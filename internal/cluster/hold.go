package cluster

import (
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
)

// An Actor is who asks. It holds no rights: those follow from the configuration
// of the moment, so an actor can be stored with a change and judged later.
type Actor struct {
	Name   string   `json:"name"`
	Groups []string `json:"groups,omitempty"`
	// Anonymous is set on a server without authentication, where everyone is an admin.
	Anonymous bool `json:"anonymous,omitempty"`
}

// A Hold is what it takes to decide a held operation again. What callers see of it is in the metadata.
type Hold struct {
	Change    *changev1.Change `json:"-"`
	Requester Actor            `json:"requester"`
	// Approvers holds who has approved, by rule.
	Approvers map[string]Actor `json:"approvers,omitempty"`
	// Moved is whether the cluster has changed its team since, even if it has changed back.
	Moved bool `json:"-"`
	// Due is when a worker looks at it, unless it is woken sooner.
	Due time.Time `json:"-"`
}

// A Wait is what an operation waits for. The zero value is nothing.
type Wait struct {
	Kind slipwayv1.Hold_Wait
	// What completes "It waits for".
	What  string
	Until time.Time
}

// IsZero reports whether there is nothing to wait for.
func (w Wait) IsZero() bool { return w.Kind == slipwayv1.Hold_WAIT_UNSPECIFIED }

// WaitForThaw returns the wait for the end of a freeze.
func WaitForThaw(freeze *plan.Freeze) Wait {
	return Wait{slipwayv1.Hold_FREEZE, "the end of a freeze: " + freeze.Description, freeze.End}
}

// WaitForResume returns the wait for the end of a pause.
func WaitForResume(pause *slipwayv1.Pause) Wait {
	end := pause.GetEndTime().AsTime()
	return Wait{slipwayv1.Hold_PAUSE, "the pause to end, at " + end.Format(time.RFC3339), end}
}

// MinQueueRoom is how many operations a queue takes whatever their size, so that one can pass another that waits.
const MinQueueRoom = 3

// WaitForRoom returns the wait for a full queue. It is woken once that is nearly empty,
// which takes long if some operations have stepped aside, so it also looks again.
func WaitForRoom(now time.Time) Wait {
	return Wait{slipwayv1.Hold_QUEUE, "room among the cluster's open operations", now.Add(10 * time.Minute)}
}

// WaitForWindow returns the wait for the cluster's maintenance window, which is nothing while
// that is open. It goes by the window that GKE has, or by the spec's if GKE has no cluster.
func (r *Record) WaitForWindow(now time.Time) (Wait, error) {
	maintenance := r.Resource.GetEffectiveSpec().GetMaintenance()
	if r.Live.Cluster != nil {
		maintenance = settings.MaintenanceOf(r.Live)
	}
	switch opens, hasWindow := settings.NextWindow(maintenance, now); {
	case !hasWindow:
		return Wait{}, fault.New(fault.WrongState, "inWindow", "the cluster no longer has a maintenance window; send the request again, for another time")
	case opens.After(now):
		return Wait{slipwayv1.Hold_WINDOW, "the maintenance window, at " + opens.UTC().Format(time.RFC3339), opens}, nil
	default:
		return Wait{}, nil
	}
}

// WakesHolds reports whether the way from one version of a record to the next
// can end a held operation, or move the end of its wait.
func WakesHolds(before, after *Record) bool {
	was, is := before.Resource, after.Resource
	return after.Phase.Dropped() || was.GetTeam() != is.GetTeam() || !proto.Equal(was.GetPause(), is.GetPause()) ||
		len(before.Queue) >= MinQueueRoom && len(after.Queue) < MinQueueRoom ||
		!proto.Equal(was.GetEffectiveSpec().GetMaintenance(), is.GetEffectiveSpec().GetMaintenance()) ||
		!SameMaintenance(before.Live, after.Live)
}

// SameMaintenance reports whether two reads show the same window and exclusions.
func SameMaintenance(a, b plan.Live) bool {
	return proto.Equal(a.Cluster.GetMaintenancePolicy(), b.Cluster.GetMaintenancePolicy())
}

// WasHeld reports whether the operation is or was held.
func (o *Operation) WasHeld() bool { return o.Metadata.GetHold() != nil }

// waitsOutFreezes reports whether a freeze makes the operation wait, where it would make any other fail.
func (o *Operation) waitsOutFreezes() bool { return o.WasHeld() || o.Rollout() != "" }

// AwaitsWindow reports whether the operation may begin only in a maintenance window, and has not.
func (o *Operation) AwaitsWindow() bool { return o.Metadata.GetHold().GetInWindow() && !o.Started() }

// MakesRecord reports whether the operation is a create or an adoption.
func (o *Operation) MakesRecord() bool {
	return o.Verb() == slipwayv1.OperationMetadata_CREATE || o.Verb() == slipwayv1.OperationMetadata_ADOPT
}

// Await makes a held operation wait.
func (o *Operation) Await(w Wait) {
	shown := o.Metadata.GetHold()
	o.Hold.Due, o.Metadata.WaitingFor, shown.WaitingFor, shown.DueTime = w.Until, w.What, w.Kind, nil
	switch w.Kind {
	case slipwayv1.Hold_TIME, slipwayv1.Hold_WINDOW, slipwayv1.Hold_PAUSE, slipwayv1.Hold_FREEZE:
		shown.DueTime = timestamppb.New(w.Until)
	default: // the others end when someone or something is ready
	}
}

// EndHeld ends an operation that was never released, and returns the event of that.
func (o *Operation) EndHeld(err error, now time.Time) Event {
	o.Await(Wait{})
	o.Hold, o.Metadata.Hold.ExpireTime = nil, nil
	o.End(err, now)
	return o.Event(slipwayv1.ClusterEvent_OPERATION_FAILED, o.Metadata.GetActor(), o.Error.GetMessage())
}

// sendInTime is sendIfSafe, unless this is no time to write: the operation would open a policy gap outside the window;
// or it is one that can wait, and its window has closed while it was queued, or the fresh read shows a freeze.
func (a *advance) sendInTime(in plan.Input, fresh plan.Plan, step plan.Step) {
	op := a.op
	wait, err := a.waitBeforeWrite(fresh)
	if wait.IsZero() {
		wait = a.waitForGapWindow(fresh, step)
	}
	switch {
	case err != nil:
		a.endCurrent(err)
		return
	case wait.IsZero():
		a.sendIfSafe(in, fresh, step)
		return
	case op.DropsRecord() || a.r.Phase != Established || len(a.unfinished(in, fresh)) == 0: // no other operation could pass it
		a.enter(op, Deferred)
	default:
		a.stepAside(in, fresh, a.unfinished(in, fresh))
	}
	op.Resume, op.Metadata.WaitingFor, op.Waits = wait.Until, wait.What, 0
}

func (a *advance) waitBeforeWrite(fresh plan.Plan) (wait Wait, err error) {
	op := a.op
	if !op.waitsOutFreezes() || op.Created || a.r.CannotStop(op) {
		return Wait{}, nil
	}
	if op.AwaitsWindow() {
		wait, err = a.r.WaitForWindow(a.now)
	}
	if freeze := fresh.FrozenBy(); freeze != nil && !op.ignoresFreeze() && wait.IsZero() {
		wait = WaitForThaw(freeze)
	}
	return wait, err
}
