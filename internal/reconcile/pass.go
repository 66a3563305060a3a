package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/rollout"
	"github.com/slipway/slipway/internal/store"
)

// Next says whether a cluster's job goes on, and how soon. If it does not, the
// record has the time at which to start another, if there is one.
type Next struct {
	Again bool
	After time.Duration
}

// briefly is how long a job waits for something that is about to end.
const briefly = 150 * time.Millisecond

// A pass gives cluster.Advance its answers until it asks for nothing more.
type pass struct {
	*Runner
	records Records
	// stored is the record as this pass last loaded or stored it, and pending all
	// that Advance has made of it since.
	stored  *cluster.Record
	pending cluster.Outcome
	spans   spans
}

// Pass takes a cluster as far as it can go without waiting. It fails only if
// the records do; what GKE says becomes part of the record.
func (r *Runner) Pass(ctx context.Context, records Records, uid string) (Next, error) {
	record, err := records.Begin(ctx, uid)
	if errors.Is(err, store.ErrNotFound) {
		return Next{}, nil
	} else if err != nil {
		return Next{}, err
	}
	if !r.busy.enter(record.Name.Project) {
		return Next{Again: true, After: jittered(4 * briefly)}, nil
	}
	defer r.busy.leave(record.Name.Project)

	p := &pass{Runner: r, records: records, stored: record, pending: cluster.Outcome{Record: record}, spans: spans{tracer: r.options.Tracer}}
	defer p.spans.end()
	next, err := p.run(ctx)
	if errors.Is(err, ErrOvertaken) || errors.Is(err, store.ErrNotFound) {
		// Snooze, never finish: that would complete the job under the later pass.
		return Next{Again: true, After: briefly}, nil
	}
	if errors.Is(err, rollout.ErrNotNow) { // the operation is about to be withdrawn
		return Next{Again: true, After: time.Second}, nil
	}
	if err != nil {
		p.spans.fail(err)
	}
	return next, err
}

func (p *pass) run(ctx context.Context) (next Next, err error) {
	var said cluster.Answer
	for {
		if next, err = p.advance(p.spans.follow(ctx, p.pending.Record), said); err != nil || p.pending.Effect == nil {
			return next, err
		}
		if said, err = p.perform(p.spans.follow(ctx, p.pending.Record), p.pending.Effect); err != nil {
			return next, err
		}
	}
}

// advance gives Advance one answer, and stores the outcome if a write or the end
// of the pass follows. If that finds a request that Advance did not see, it gives
// the same answer again, to the record as the request left it.
func (p *pass) advance(ctx context.Context, said cluster.Answer) (Next, error) {
	for {
		out := p.decide(said)
		if _, writes := out.Effect.(cluster.Write); out.Effect != nil && !writes {
			p.pending = out
			return Next{}, nil
		}
		next, err := p.commit(ctx, out)
		if conflict, ok := errors.AsType[*Conflict](err); ok {
			p.pending.Record, p.stored = p.pending.Record.Rebase(p.stored, conflict.Latest), conflict.Latest
		} else if limit, ok := errors.AsType[*CorrectionLimit](err); ok {
			reading, _ := said.(cluster.Reading) // nothing else starts a correction
			reading.FleetCorrections = limit.Begun
			said = reading
		} else {
			return next, err
		}
	}
}

func (p *pass) decide(said cluster.Answer) cluster.Outcome {
	p.planners <- struct{}{}
	defer func() { <-p.planners }()
	rules := p.options.Rules()
	config := cluster.Config{
		WriteTimeout: p.options.WriteTimeout, ReadLag: p.options.ReadLag, SweepInterval: p.options.SweepInterval,
		ApprovalRules: rules.ApprovalRulesFor, Inspects: rules.Inspects,
	}
	return cluster.Advance(p.pending.Record, said, time.Now(), config).After(p.pending)
}

func (p *pass) commit(ctx context.Context, out cluster.Outcome) (next Next, err error) {
	c := Commit{Outcome: out, Before: p.stored, MaxCorrections: p.options.MaxCorrections}
	var watch *watch
	if p.watcher != nil {
		watch = watchOf(out, time.Now())
	}
	if watch != nil {
		c.Due = watch.until
	}
	// A look that finds nothing new, and is soon made again, need not be stored.
	if next = c.Next(p.stored.Wake); !next.Again || len(out.Events) > 0 || !out.Record.Unchanged(p.stored) {
		if next, err = p.records.Commit(ctx, c); err != nil {
			return next, err
		}
	}
	if watch != nil {
		p.watcher.add(watch)
	}
	p.stored, p.pending = out.Record, cluster.Outcome{Record: out.Record, Effect: out.Effect}
	name := out.Record.Name.String()
	for _, move := range out.Moves {
		p.log.DebugContext(ctx, "a phase changed", "cluster", name, "operation", move.OperationID, "from", move.From, "to", move.To)
	}
	for _, op := range out.Ended {
		p.log.InfoContext(ctx, "operation ended", "cluster", name, "operation", op.Name(), "verb", op.Verb().String(), "error", op.Error.GetMessage())
	}
	return next, nil
}

// perform carries out an effect.
func (p *pass) perform(ctx context.Context, effect cluster.Effect) (cluster.Answer, error) {
	record := p.pending.Record
	switch effect := effect.(type) {
	case cluster.Read:
		return p.gke.Read(ctx, record.Name, effect), nil
	case cluster.Poll:
		return p.gke.Poll(ctx, record.Name, effect), nil
	case cluster.Search:
		return p.gke.Search(ctx, record.Name, effect), nil
	case cluster.ListActivity:
		return p.gke.Activity(ctx, record.Name), nil
	case cluster.Inspect:
		found := p.gke.Inspect(ctx, record.Name, effect)
		return found, ctx.Err() // it must not count as failed because this worker is stopping
	case cluster.Write:
		p.log.InfoContext(ctx, "calling GKE", "cluster", record.Name.String(), "operation", record.Current().Name(), "step", effect.Step.Description)
		return p.gke.Write(ctx, record.Name, effect), nil
	case cluster.ReserveSlot:
		// Of a project's writes in any minute, a third may come at once.
		perMinute := p.options.WritesPerMinute
		wait, err := p.records.ReserveSlot(ctx, record.Name.Project, time.Minute/time.Duration(perMinute), perMinute/3)
		return cluster.Slot{At: time.Now().Add(wait)}, err
	default:
		return nil, fmt.Errorf("there is no way to carry out a %T", effect)
	}
}
