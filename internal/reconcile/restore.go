package reconcile

import (
	"context"
	"errors"
	"time"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/store"
)

// AfterRestore keeps an old backup from reverting the fleet. It aborts every
// open operation, and holds all that Slipway does unasked (corrections,
// follow-ups, expiry) until each cluster is reconciled.
func AfterRestore(ctx context.Context, s *store.Store) (clusters, operations int, err error) {
	uids, err := s.UIDs(ctx)
	if err != nil {
		return 0, 0, err
	}
	for _, uid := range uids {
		var aborted int
		err := s.Update(ctx, func(tx *store.Tx) (err error) {
			aborted, err = hold(ctx, tx, uid)
			return err
		})
		if errors.Is(err, store.ErrNotFound) {
			continue
		} else if err != nil {
			return clusters, operations, err
		}
		clusters, operations = clusters+1, operations+aborted
	}
	return clusters, operations, nil
}

func hold(ctx context.Context, tx *store.Tx, uid string) (aborted int, err error) {
	c, err := tx.Lock(ctx, uid)
	if err != nil {
		return 0, err
	}
	restored := fault.New(fault.DatabaseRestored, "", "the database was restored from a backup, which this operation may predate; check the cluster, then reconcile")
	for _, op := range c.Queue {
		op.End(restored, time.Now())
		if err := tx.SaveOperation(ctx, op); err != nil {
			return 0, err
		}
	}
	aborted, c.Queue = len(c.Queue), nil
	// The cluster may have been created since the backup was taken.
	c.Held, c.MayExist = true, true
	if err := errors.Join(tx.SaveActual(ctx, c, time.Time{}), tx.Fence(ctx, c)); err != nil {
		return 0, err
	}
	_, err = tx.Wake(ctx, uid)
	return aborted, err
}
