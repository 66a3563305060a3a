package reconcile

import (
	"context"
	"slices"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/rollout"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/store"
)

// A Completer ends the cluster's job, in the transaction that found nothing to do for now.
type Completer func(context.Context, *store.Tx) error

// Stored returns the records in the reconciler's store, for the passes of one job.
func (r *Reconciler) Stored(complete Completer) Records { return storedRecords{r, complete} }

type storedRecords struct {
	*Reconciler
	complete Completer
}

func (s storedRecords) Begin(ctx context.Context, uid string) (record *cluster.Record, err error) {
	err = s.passShare.use(ctx, func() error {
		record, err = s.store.BeginPass(ctx, uid)
		return err
	})
	return record, err
}

func (s storedRecords) ReserveSlot(ctx context.Context, project string, spacing time.Duration, burst int) (wait time.Duration, err error) {
	err = s.passShare.use(ctx, func() error {
		wait, err = s.store.ReserveWriteSlot(ctx, project, spacing, burst)
		return err
	})
	return wait, err
}

func (s storedRecords) Commit(ctx context.Context, c Commit) (next Next, err error) {
	// What GKE has said is worth keeping even if the job's time is up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
	defer cancel()
	var now store.Counters
	verdict := s.options.Rules().Judge(c.Record.Resource, c.Record.Status.GetObserved())
	err = s.passShare.use(ctx, func() error {
		return s.store.Update(ctx, func(tx *store.Tx) (err error) {
			if now, err = lockAndCheck(ctx, tx, c); err != nil {
				return err
			}
			next = c.Next(now.Wake)
			due := c.Due
			if next.Again {
				due = time.Now().Add(store.WatchdogDelay)
			}
			if err := save(ctx, tx, c.Before, c.Outcome, verdict, due); err != nil || next.Again {
				return err
			}
			return s.complete(ctx, tx)
		})
	})
	if err == nil {
		c.Record.Wake, c.Record.Saves = now.Wake, now.Saves+1
	}
	return next, err
}

// lockAndCheck locks the record, and fails if the commit may not be stored.
func lockAndCheck(ctx context.Context, tx *store.Tx, c Commit) (store.Counters, error) {
	now, err := tx.Lock(ctx, c.Before.UID())
	if err != nil {
		return now, err
	}
	if now.Pass != c.Before.Pass {
		return now, ErrOvertaken
	}
	if now.Moved(c.Before) {
		latest, err := tx.LockedRecord(ctx, now.UID)
		if err != nil {
			return now, err
		}
		if !c.Before.SameRequests(latest) {
			return now, &Conflict{Latest: latest}
		}
	}
	if !c.StartsCorrection() {
		return now, nil
	}
	begun, err := tx.CorrectionsSince(ctx, time.Now().Add(-cluster.FleetWindow))
	if err == nil && begun >= c.MaxCorrections {
		err = &CorrectionLimit{Begun: begun}
	}
	return now, err
}

// save stores what Advance has made of a locked record. Its job is started again at due, unless that is zero.
func save(ctx context.Context, tx *store.Tx, before *cluster.Record, out cluster.Outcome, verdict cluster.Verdict, due time.Time) error {
	r := out.Record
	for _, op := range slices.Concat(out.Ended, r.Queue) {
		var err error
		if was := before.Operation(op.ID); was == nil {
			err = tx.InsertOperation(ctx, op)
		} else if !op.Equal(was) {
			err = tx.SaveOperation(ctx, op)
		}
		if err != nil {
			return err
		}
	}
	if err := releaseBlocks(ctx, tx, out); err != nil {
		return err
	}
	if err := tx.AddEvents(ctx, r.UID(), out.Events); err != nil {
		return err
	}
	if cluster.WakesHolds(before, r) {
		if err := tx.WakeHolds(ctx, before, r); err != nil {
			return err
		}
	}
	if err := tx.Follow(ctx, r.UID(), rollout.News{Before: before, After: r, Operations: out.Ended}); err != nil {
		return err
	}
	if r.Phase.Dropped() {
		return tx.Drop(ctx, r)
	}
	return tx.SaveActual(ctx, r, verdict, due)
}

// releaseBlocks gives back the addresses that no cluster under the record's name has any more.
func releaseBlocks(ctx context.Context, tx *store.Tx, out cluster.Outcome) error {
	r := out.Record
	remade := slices.ContainsFunc(out.Ended, func(op *cluster.Operation) bool {
		return op.Created && op.Error == nil && op.Verb() != slipwayv1.OperationMetadata_CREATE
	})
	switch {
	case r.Phase == cluster.Abandoned: // they stay, also past later records of the name, until a sweep finds it gone
		return tx.AbandonBlocks(ctx, r.Name)
	case r.Phase == cluster.Deleted && r.Presence == cluster.Absent:
		return tx.ReleaseBlocks(ctx, r.Name, nil)
	case r.Phase == cluster.Deleted: // an abandoned cluster may have the name
		return tx.ReleaseUnabandonedBlocks(ctx, r.Name)
	case remade && len(r.Queue) == 0:
		keep := slices.Concat(settings.AddressReservations(r.Name, r.Resource.GetEffectiveSpec()), settings.AddressReservations(r.Name, r.Status.GetObserved()))
		return tx.ReleaseBlocks(ctx, r.Name, keep)
	default:
		return nil
	}
}
