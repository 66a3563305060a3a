package cluster

import (
	"slices"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
)

// A Config is what Advance takes from the server's flags and configuration.
type Config struct {
	// WriteTimeout bounds each write. One that gets no answer is taken to have
	// landed, or not, a third as long again after that.
	WriteTimeout time.Duration
	// ReadLag is how long a finished write may take to show in a read.
	ReadLag time.Duration
	// SweepInterval is how often each project is checked for drift.
	SweepInterval time.Duration
	// ApprovalRules names the rules that demand approval of a request to a cluster.
	ApprovalRules func(*Record, Request) []string
	// Inspects reports whether the objects inside a project's clusters are read.
	Inspects func(project string) bool
}

// An Outcome is what Advance has decided.
type Outcome struct {
	Record *Record
	// Effect, if not nil, is to be carried out, and its answer given to Advance.
	Effect Effect
	// Ended is the operations that have left the queue.
	Ended  []*Operation
	Events []Event
	Moves  []Move
	// Due is when to call Advance again, if there is no Effect; zero for not until
	// something happens.
	Due time.Time
}

// After returns the outcome of two calls of Advance as one, given that of the first.
func (o Outcome) After(first Outcome) Outcome {
	o.Ended, o.Events, o.Moves = slices.Concat(first.Ended, o.Ended), slices.Concat(first.Events, o.Events), slices.Concat(first.Moves, o.Moves)
	return o
}

// Advance takes a record one step on. said is the answer to the effect that the
// last call returned, or nil at the start of a pass. It changes no argument.
//
// The record need only be stored before a Write and when there is no effect. All
// other effects can be repeated, so a pass that is lost on the way costs nothing.
func Advance(r *Record, said Answer, now time.Time, config Config) Outcome {
	a := &advance{r: r.Clone(), lastRead: r.Live, now: now, askedAt: now, config: config}
	a.r.Origins = r.KnownOrigins()
	a.endCancelled()
	a.op = a.r.Current()
	switch said := said.(type) {
	case nil:
		a.begin()
	case Slot:
		a.op.Slot = said.At
		a.prepare()
	case Reading:
		a.askedAt = said.at
		a.onReading(said)
	case Reply:
		a.onReply(said)
	case Polled:
		a.onPolled(said)
	case Found:
		a.askedAt = said.at
		a.onFound(said)
	case Activity:
		a.onActivity(said)
	case Inspected:
		a.onInspected(said)
	}
	if _, wasRead := said.(Reading); a.Effect == nil && !wasRead && len(a.Ended) == 0 && a.r.Wake != a.r.ObservedWake {
		a.read() // the operation waits, but a sweep or a caller wants a fresh look
	}
	if !a.r.Phase.Dropped() {
		a.review()
	}
	if a.r.Wake != a.r.ObservedWake {
		a.Due = now
	}
	a.Record = a.r
	return a.Outcome
}

// An advance is one call of Advance.
type advance struct {
	Outcome
	r      *Record    // a copy, to change
	op     *Operation // the one being worked on, or nil
	now    time.Time
	config Config
	// askedAt is when the question that has just been answered was put, if that matters; else now.
	askedAt time.Time
	// reading is what GKE has just shown, or nil.
	reading *Reading
	// lastRead is the cluster as it was known before that.
	lastRead plan.Live
}

// begin starts a pass with the first effect that the operation's phase calls for.
func (a *advance) begin() {
	a.resumeAside(func(op *Operation) bool { return !op.Resume.IsZero() && !a.now.Before(op.Resume) })
	a.op = a.r.Current()
	switch op, paused := a.op, a.r.Pause(a.now) != nil; {
	case op == nil:
		if !paused {
			a.read()
		}
	case op.Phase == Sending:
		a.Effect = Search{Method: op.Call.Method, Pool: op.Call.Pool, Sent: op.Call.Sent, Not: a.r.RecentCalls, at: a.now}
	case op.Phase == Polling:
		a.Effect = Poll{Operation: op.Call.Operation}
	case op.Phase == Failing, op.Phase == Blocked && !paused && !a.mustStop():
		a.read()
	default:
		a.prepare()
	}
}

// prepare takes the operation to Planning, and checks all that needs no read.
func (a *advance) prepare() {
	op := a.op
	// In a pause an operation may still be verified, once, if it has no write left to make.
	onlyVerifies := !op.expectsWrite() && (op.Phase == Queued || op.Phase == Planning)
	a.enter(op, Planning)
	switch stop := a.mustStop(); {
	case stop && !op.Started():
		a.endCurrent(errCancelled)
	case stop:
		a.read()
	case op.DropsRecord() && a.r.Phase == New:
		a.drop(Deleted) // nothing was ever made, so GKE need not even be reachable
	case a.r.Pause(a.now) != nil && !onlyVerifies:
		a.waitOutPause()
	case op.Slot.After(a.now):
		a.enter(op, Paced)
		op.Metadata.WaitingFor = "its turn: writes to this project are paced below GKE's quota"
	case op.Slot.IsZero() && op.expectsWrite() && len(op.Awaits) == 0:
		a.Effect = ReserveSlot{}
	default:
		a.read()
	}
}

// onReading notes what GKE showed, and plans on it if the operation was about to.
func (a *advance) onReading(said Reading) {
	if said.operationID != a.operationID() || a.now.Sub(said.at) > maxReadAge {
		a.begin() // an operation was accepted meanwhile, or this process was frozen
		return
	}
	before := a.r.Fingerprint
	err := a.observe(said)
	switch op := a.op; {
	case op == nil:
	case op.Phase == Blocked && (err != nil || a.r.Fingerprint != before):
		a.prepare()
	case op.Phase == Blocked:
		op.Waits++
	case op.Phase != Planning && op.Phase != Failing: // it was read only because someone asked
	case err != nil:
		a.cannotRead(err)
	case op.DropsRecord():
		a.remove()
	default:
		a.converge()
	}
}

// mustStop reports whether the operation may start no more calls: it was
// cancelled while it still could be, or a delete waits behind it.
func (a *advance) mustStop() bool {
	return a.op.CancelRequested() && !a.r.CannotStop(a.op) || !a.op.DropsRecord() && a.pendingDelete() != nil
}

// pendingDelete returns the open delete that nobody has cancelled, or nil.
func (a *advance) pendingDelete() *Operation {
	return a.r.first(func(op *Operation) bool {
		return op.Verb() == slipwayv1.OperationMetadata_DELETE && !op.CancelRequested()
	})
}

func (a *advance) operationID() string {
	if a.op == nil {
		return ""
	}
	return a.op.ID
}

// enter moves an operation to a phase; see OperationPhases.
func (a *advance) enter(op *Operation, phase OperationPhase) {
	if op.Phase != phase {
		a.Moves = append(a.Moves, Move{OperationID: op.ID, From: string(op.Phase), To: string(phase)})
		op.Phase = phase
	}
}

// move moves the cluster to a phase; see Phases.
func (a *advance) move(phase Phase) {
	if a.r.Phase != phase {
		a.Moves = append(a.Moves, Move{From: string(a.r.Phase), To: string(phase)})
		a.r.Phase = phase
	}
}

// note adds an event of Slipway's own to the cluster's history.
func (a *advance) note(kind slipwayv1.ClusterEvent_Type, message string, fields ...field.Path) {
	a.Events = append(a.Events, Event{Type: kind, Actor: SystemActor, Message: message, Fields: fields})
}
