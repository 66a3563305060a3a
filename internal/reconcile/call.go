package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/gke"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/store"
)

// How often a write may go wrong in these ways before its operation fails.
const (
	maxSurprises      = 3
	maxInternalErrors = 12 // about half a minute's worth
)

// start stores the intent to make a step's write, and then makes it. GKE has
// no request ids, so the intent is all that tells a later pass to look first.
func (p *pass) start(ctx context.Context, in plan.Input, step plan.Step) error {
	c, op := p.c, p.op
	if pause := c.Pause(p.now); pause != nil {
		p.wait("the pause to end, at " + pause.GetEndTime().AsTime().Format(time.RFC3339))
		return nil
	}
	// Of a project's writes in any minute, a third may come at once.
	perMinute := p.options.WritesPerMinute
	if ok, err := p.store.TakeWriteSlot(ctx, c.Name.Project, time.Minute/time.Duration(perMinute), perMinute/3); err != nil || !ok {
		p.wait("its turn: writes to this project are paced below GKE's quota")
		return err
	}

	actual, work, want := c.Actual, op.Work, op.Want
	undo := func() {
		c.Actual, op.Work, op.Want = actual, work, want
		p.setStepState(step.Key, slipwayv1.Step_PENDING)
	}
	p.intend(in, step)
	if err := p.saveIntent(ctx); errors.Is(err, errReconsider) {
		undo()
		return nil
	} else if err != nil {
		return err
	}

	// The deadline counts from before the commit, so a worker that was frozen
	// since then sends nothing.
	ctx, cancel := context.WithDeadline(ctx, op.Call.Sent.Add(p.options.WriteTimeout))
	defer cancel()
	p.log.InfoContext(ctx, "calling GKE", "cluster", c.Name.String(), "operation", op.Name(), "step", step.Description)
	started, err := p.gke.Start(ctx, c.Name, step.Request)
	switch {
	case err == nil:
		p.track(started)
	case gke.AsError(err).Kind == gke.Unanswered:
		if gke.AsError(err).Internal {
			op.Call.InternalError = err.Error()
		}
		p.wait("GKE did not answer: " + err.Error())
	default:
		undo()
		p.refused(step, gke.AsError(err))
	}
	return nil
}

// intend changes the record to what must be known if the write lands and
// nothing more is ever heard of it.
func (p *pass) intend(in plan.Input, step plan.Step) {
	c, op, sent := p.c, p.op, time.Now()
	op.Started, op.Metadata.WaitingFor = true, ""
	op.Call = &store.Call{
		Key: step.Key, Fields: fieldsOf(step), Method: step.Request.Method(), Pool: step.Pool,
		Sent: sent, Deadline: sent.Add(p.options.WriteTimeout * 4 / 3),
	}
	p.setStepState(step.Key, slipwayv1.Step_RUNNING)
	if op.DropsRecord() {
		return
	}
	op.Call.Disrupts = step.Impact > slipwayv1.Plan_IN_PLACE
	if step.PendingEffect != "" {
		op.Call.Roll = new(plan.NewRoll(step, c.Live.Cluster, sent))
	}
	c.Owned = field.Combine(c.Owned, field.Overlay(nil, in.Want, in.Scope))
	switch op.Call.Method {
	case "DeleteNodePool":
		op.Call.Disrupts = true
	case plan.DeleteCluster:
		op.Call.Disrupts = true
		if c.EverRan {
			c.Predecessor = new(c.Live)
		}
	case plan.CreateCluster:
		op.Created, op.Want, op.Fields, op.Call.Fields = true, in.Want, field.Set{field.Spec}, nil
		c.Applied, c.Owned = nil, in.Want
		c.Memory = store.Memory{Presence: c.Presence, MayExist: true, UnansweredUntil: c.UnansweredUntil, RecentCalls: c.RecentCalls}
	}
}

// refused handles a write that is known not to have happened.
func (p *pass) refused(step plan.Step, err *gke.Error) {
	switch {
	case err.Kind == gke.Busy || err.Kind == gke.Stale:
		p.wait("GKE to accept the next step: " + err.Message)
	case err.Kind == gke.NodesOutdated && p.op.Surprises < maxSurprises:
		// Someone else's change left nodes to recreate, so we had no note of it.
		step.PendingEffect = "GKE recreates the nodes, as it must before this: " + step.Description
		p.addRoll(plan.NewRoll(step, p.c.Live.Cluster, p.now))
		p.op.Surprises++
		p.wait("GKE to recreate the nodes: " + err.Message)
	case (err.Kind == gke.NotFound || err.Kind == gke.AlreadyExists) && p.op.Surprises < maxSurprises:
		p.op.Surprises++
		p.wait("a fresh read of the cluster: " + err.Message)
	default:
		p.fail(step.Key, fieldsOf(step), "refused", err)
	}
}

// follow finds out what has become of the call under way. It clears the call
// once that has ended, or can safely be made again.
func (p *pass) follow(ctx context.Context) {
	call := p.op.Call
	overdue := p.now.After(call.Deadline)
	if call.Operation != "" {
		polled, err := p.gke.Poll(ctx, p.c.Name, call.Operation)
		switch {
		case err == nil:
			p.track(polled)
		case overdue && unknowable(err): // judge by the cluster instead
			p.track(gke.Operation{Name: call.Operation, Done: true})
		default:
			p.wait("GKE cannot be read: " + err.Error())
		}
		return
	}
	found, err := p.gke.Find(ctx, p.c.Name, gke.LostWrite{Method: call.Method, Pool: call.Pool, Sent: call.Sent, Not: p.c.RecentCalls})
	switch {
	case found != nil:
		p.track(*found)
	case err != nil && (!overdue || !unknowable(err)):
		p.wait("GKE cannot be read: " + err.Error())
	case call.Disrupts && !overdue:
		p.wait("a call that GKE did not answer to land or lapse, before repeating it")
		p.delay = min(p.delay, call.Deadline.Sub(p.now))
	default:
		p.c.UnansweredUntil, p.op.Call = call.Deadline, nil
		p.setStepState(call.Key, slipwayv1.Step_PENDING)
		if call.InternalError == "" {
			return
		}
		if p.op.Surprises++; p.op.Surprises >= maxInternalErrors {
			p.fail(call.Key, call.Fields, "kept failing", &gke.Error{Reason: fault.GKEFailed, Message: call.InternalError})
		}
	}
}

func unknowable(err error) bool {
	kind := gke.AsError(err).Kind
	return kind == gke.NotFound || kind == gke.Refused
}

// track notes the state of GKE's operation for the call under way.
func (p *pass) track(started gke.Operation) {
	const remembered = 16
	c, op, call := p.c, p.op, p.op.Call
	if call.Operation == "" {
		call.Operation = started.Name
		c.RecentCalls = append(slices.Clone(c.RecentCalls[max(len(c.RecentCalls)-remembered+1, 0):]), started.Name)
	}
	op.Waits, op.Metadata.WaitingFor = 0, ""
	if !started.Done {
		op.Metadata.WaitingFor = "GKE to finish " + path.Base(started.Name)
		p.delay = pollDelay(time.Since(call.Sent))
		return
	}
	op.Call = nil
	if started.Err != nil {
		p.fail(call.Key, call.Fields, "failed", started.Err)
		return
	}
	if op.Tries == nil {
		op.Tries = map[string]int{}
	}
	op.Tries[call.Key]++
	op.Surprises = 0
	op.VisibleBy = time.Now().Add(p.options.ReadLag)
	p.setStepState(call.Key, slipwayv1.Step_DONE)
	if call.Roll != nil {
		call.Roll.Since = cmp.Or(started.Start, call.Sent)
		p.addRoll(*call.Roll)
	}
}

func (p *pass) addRoll(roll plan.Roll) {
	others := slices.DeleteFunc(slices.Clone(p.c.Rolls), func(r plan.Roll) bool { return r.Field == roll.Field })
	p.c.Rolls = append(others, roll)
}

// fail ends the operation, once the cluster has been read back.
func (p *pass) fail(key string, fields field.Set, how string, err *gke.Error) {
	p.setStepState(key, slipwayv1.Step_FAILED)
	what := "a step"
	if step := p.shownStep(key); step != nil {
		what = fmt.Sprintf("%q", step.GetDescription())
	}
	p.op.Failure = &store.Failure{Reason: err.Reason, Fields: fields, Message: fmt.Sprintf("GKE %s %s: %s", how, what, err.Message)}
}
