package reconcile

import (
	"context"
	"errors"
	"slices"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store"
)

// transact runs fn on the record as it is now, locked, with this pass's
// findings laid over it. Requests may have changed the rest meanwhile.
func (p *pass) transact(ctx context.Context, fn func(context.Context, *store.Tx, *store.Cluster) error) error {
	// What GKE has said is worth keeping even if the job's time is up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rescueAfter-jobTimeout)
	defer cancel()
	return p.store.Update(ctx, func(tx *store.Tx) error {
		c, err := tx.Lock(ctx, p.c.UID())
		if err != nil {
			return err
		}
		if c.Epoch != p.c.Epoch {
			return errOvertaken
		}
		c.Actual = p.c.Actual
		return fn(ctx, tx, c)
	})
}

// errReconsider means that a request came in that may forbid the write.
var errReconsider = errors.New("the record has changed")

func (p *pass) saveIntent(ctx context.Context) error {
	return p.transact(ctx, func(ctx context.Context, tx *store.Tx, c *store.Cluster) error {
		if c.Queue[0].Metadata.GetCancelRequested() != p.op.Metadata.GetCancelRequested() || c.Pause(p.now) != nil ||
			c.Resource.GetDeletionProtection() != p.c.Resource.GetDeletionProtection() {
			return errReconsider
		}
		if err := tx.SaveOperation(ctx, p.op); err != nil {
			return err
		}
		return tx.SaveActual(ctx, c, time.Time{})
	})
}

// commit stores the pass, and completes the job if nothing is left to do.
func (p *pass) commit(ctx context.Context, complete Completer) (next Next, err error) {
	err = p.transact(ctx, func(ctx context.Context, tx *store.Tx, c *store.Cluster) (err error) {
		if p.outcome == keepRecord {
			next, err = p.save(ctx, tx, c)
		} else {
			err = p.drop(ctx, tx, c)
		}
		if err != nil || next.Again {
			return err
		}
		return complete(ctx, tx)
	})
	if err == nil && p.op != nil && p.op.Done() {
		p.log.InfoContext(ctx, "operation ended", "cluster", p.c.Name.String(), "operation", p.op.Name(),
			"verb", p.op.Verb().String(), "error", p.op.Error.GetMessage())
	}
	return next, err
}

func (p *pass) save(ctx context.Context, tx *store.Tx, c *store.Cluster) (Next, error) {
	var changed []*store.Operation
	if p.op != nil {
		c.Queue[0] = p.op
		changed = append([]*store.Operation{p.op}, endQueued(c.Queue, p.now)...)
		c.Queue = slices.DeleteFunc(c.Queue, (*store.Operation).Done)
	}
	look, err := p.review(ctx, tx, c)
	if err != nil {
		return Next{}, err
	}
	if p.op != nil && p.op.Done() && p.op.Error == nil {
		p.op.Response = c.Proto(p.now)
		if err := releaseOldBlocks(ctx, tx, c, p.op); err != nil {
			return Next{}, err
		}
	}
	for _, op := range changed {
		if err := tx.SaveOperation(ctx, op); err != nil {
			return Next{}, err
		}
	}
	for _, event := range slices.Concat(p.events, look.events) {
		if err := tx.AddEvent(ctx, c.UID(), event); err != nil {
			return Next{}, err
		}
	}
	if look.chore != nil {
		if err := tx.InsertOperation(ctx, look.chore, look.why); err != nil {
			return Next{}, err
		}
	}
	next := Next{Again: len(c.Queue) > 0, After: p.delay}
	if c.Wake != p.c.Wake {
		next = Next{Again: true}
	}
	return next, tx.SaveActual(ctx, c, look.due)
}

// endQueued ends the operations behind the head that will never start: those
// that were cancelled, and the updates behind one that failed or was. It
// returns them.
func endQueued(queue []*store.Operation, now time.Time) (ended []*store.Operation) {
	var failed *store.Operation
	for i, op := range queue {
		switch {
		case i == 0:
		case op.Metadata.GetCancelRequested():
			op.End(errCancelled, now)
			ended = append(ended, op)
		case failed != nil && !op.DropsRecord():
			op.End(fault.New(fault.EarlierOperationFailed, "",
				"it was queued behind %s, which did not succeed; look at that, then send this request again", failed.Name()), now)
			ended = append(ended, op)
		}
		// Nobody's request builds on what Slipway does unasked.
		if failed == nil && op.Error != nil && op.Metadata.GetActor() != store.SystemActor {
			failed = op
		}
	}
	return ended
}

// releaseOldBlocks gives back the addresses that only an earlier incarnation had.
func releaseOldBlocks(ctx context.Context, tx *store.Tx, c *store.Cluster, op *store.Operation) error {
	if !op.Created || op.Verb() == slipwayv1.OperationMetadata_CREATE || len(c.Queue) > 0 {
		return nil
	}
	return tx.ReleaseBlocks(ctx, c.Name,
		slices.Concat(spec.AddressReservations(c.Name, c.Resource.GetEffectiveSpec()), spec.AddressReservations(c.Name, c.Status.GetObserved())))
}

func (p *pass) drop(ctx context.Context, tx *store.Tx, c *store.Cluster) error {
	c.Queue[0] = p.op
	for _, op := range c.Queue {
		switch {
		case op.Done():
		case op.Verb() == p.op.Verb():
			op.End(nil, p.now)
		default:
			op.End(fault.New(fault.WrongState, "", "%s dropped the record first", p.op.Name()), p.now)
		}
		if err := tx.SaveOperation(ctx, op); err != nil {
			return err
		}
	}
	if err := tx.SettleBlocks(ctx, c, p.outcome == clusterAbandoned); err != nil {
		return err
	}
	return tx.Drop(ctx, c)
}
