package reconcile

import (
	"context"
	"errors"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/slipway/slipway/internal/gke"
	"github.com/slipway/slipway/internal/store"
)

// Next says whether a cluster needs another pass, and how soon.
type Next struct {
	Again bool
	After time.Duration
}

// A Completer ends the cluster's job, in the transaction that found nothing left to do.
type Completer func(context.Context, *store.Tx) error

// A pass is one short step for one cluster. It changes its own copy of the
// record, and commit stores that.
type pass struct {
	*Reconciler
	c   *store.Cluster
	op  *store.Operation // the head of the queue, or nil
	now time.Time

	// What the pass found out and decided.
	read     bool // c.Live is fresh
	versions *containerpb.ServerConfig
	events   []store.Event
	delay    time.Duration
	// outcome is what becomes of the record; it is kept unless this says otherwise.
	outcome outcome
}

type outcome int

const (
	keepRecord outcome = iota
	nothingNew         // a poll found the call still running
	clusterGone
	clusterAbandoned
)

// errOvertaken means that a later pass has claimed the cluster: this one was
// frozen or cut off, and must write nothing more.
var errOvertaken = errors.New("overtaken by a later pass")

// Pass takes one step for a cluster. It fails only if the database does; what
// GKE says becomes part of the record.
func (r *Reconciler) Pass(ctx context.Context, uid string, complete Completer) (Next, error) {
	c, err := r.store.Claim(ctx, uid)
	if errors.Is(err, store.ErrNotFound) {
		return Next{}, nil
	} else if err != nil {
		return Next{}, err
	}
	if !r.busy.enter(c.Name.Project) {
		return Next{Again: true, After: backoff(1)}, nil
	}
	defer r.busy.leave(c.Name.Project)

	p := &pass{Reconciler: r, c: c, now: time.Now()}
	if len(c.Queue) > 0 {
		p.op = c.Queue[0]
	}
	ctx, span := p.startSpan(ctx)
	defer span.End()
	next := Next{Again: true}
	if err = p.run(ctx); err == nil && p.outcome == nothingNew {
		next.After = p.delay
	} else if err == nil {
		next, err = p.commit(ctx, complete)
	}
	if errors.Is(err, errOvertaken) || errors.Is(err, store.ErrNotFound) {
		// Snooze, never finish: that would complete the job under the later pass.
		return Next{Again: true, After: minDelay}, nil
	}
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
	}
	return next, err
}

// startSpan continues the trace of the operation's request, in whichever process.
func (p *pass) startSpan(ctx context.Context) (context.Context, trace.Span) {
	name, about := "observe", []attribute.KeyValue{attribute.String("slipway.cluster", p.c.Name.String())}
	if p.op != nil {
		ctx, name, about = p.op.ResumeTrace(ctx), "pass", append(about, attribute.String("slipway.operation", p.op.Name()))
	}
	return p.options.Tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(about...))
}

func (p *pass) run(ctx context.Context) error {
	switch {
	case p.op == nil:
		_ = p.observe(ctx) // the record notes a failed read, and sets a time for the next
		return nil
	case p.op.DropsRecord() && p.op.Call == nil && !p.c.MayExist && !p.cancelled():
		p.dropRecord(clusterGone) // nothing was ever made, so GKE need not even be reachable
		return nil
	case p.op.Call != nil:
		waitedFor, known := p.op.Metadata.GetWaitingFor(), p.op.Call.Operation != ""
		p.follow(ctx)
		if p.op.Call != nil && p.c.ObservedWake == p.c.Wake {
			if known && p.op.Waits == 0 && p.op.Metadata.GetWaitingFor() == waitedFor {
				p.outcome = nothingNew
			}
			return nil
		}
	}
	err := p.observe(ctx)
	switch {
	case p.op.Call != nil: // read only because someone asked
		return nil
	case err != nil:
		p.cannotRead(gke.AsError(err))
		return nil
	case p.op.DropsRecord():
		return p.remove(ctx)
	default:
		return p.converge(ctx)
	}
}

// wait shows what the operation waits for, and backs off.
func (p *pass) wait(what string) {
	p.op.Metadata.WaitingFor = what
	p.delay = backoff(p.op.Waits)
	p.op.Waits++
}

// cancelled reports whether the operation must start no more calls. Once a
// replacement has begun, stopping would leave no cluster, so only a delete stops it.
func (p *pass) cancelled() bool {
	return p.op.Metadata.GetCancelRequested() && (p.op.DropsRecord() || !p.c.Replacing() || p.c.Deletion() != nil)
}
