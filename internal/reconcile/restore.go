package reconcile

import (
	"context"
	"errors"
	"time"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/rollout"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store"
)

// AfterRestore pauses every rollout, aborts every held operation, and applies cluster.Restore to every record.
func AfterRestore(ctx context.Context, s *store.Store) (clusters, operations int, err error) {
	if err := s.DeleteSessions(ctx); err != nil { // some have signed out since the backup
		return 0, 0, err
	}
	if err := restoreRollouts(ctx, s); err != nil {
		return 0, 0, err
	}
	holds, err := s.Holds(ctx)
	if err != nil {
		return 0, 0, err
	}
	for _, hold := range holds {
		if err := s.Update(ctx, func(tx *store.Tx) error { return restoreHeld(ctx, tx, hold) }); err != nil {
			return 0, operations, err
		}
		operations++
	}
	uids, err := s.UIDs(ctx)
	if err != nil {
		return 0, operations, err
	}
	for _, uid := range uids {
		var aborted int
		err := s.Update(ctx, func(tx *store.Tx) (err error) {
			aborted, err = restore(ctx, tx, uid)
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

func restoreRollouts(ctx context.Context, s *store.Store) error {
	names, err := s.OpenRollouts(ctx)
	for _, name := range names {
		err = errors.Join(err, s.Update(ctx, func(tx *store.Tx) error {
			r, err := tx.LockRollout(ctx, name)
			if err != nil || r == nil {
				return err
			}
			// It may have been halted or cancelled since the backup.
			r.PauseFor(cluster.SystemActor, "the database was restored from a backup; check its clusters, then resume it", time.Now())
			return tx.SaveRollout(ctx, r, time.Now())
		}))
	}
	return err
}

func restore(ctx context.Context, tx *store.Tx, uid string) (aborted int, err error) {
	record, err := tx.BeginPass(ctx, uid) // which locks the row, and fences off any worker that still runs
	if err != nil {
		return 0, err
	}
	out := cluster.Restore(record, time.Now())
	return len(out.Ended), save(ctx, tx, record, out, cluster.Verdict{}, out.Due)
}

func restoreHeld(ctx context.Context, tx *store.Tx, hold store.HoldKey) error {
	name, err := spec.ParseName(hold.ClusterName)
	if err != nil {
		return err
	}
	if _, err := tx.LockName(ctx, name); err != nil {
		return err
	}
	op, err := tx.OperationWithHold(ctx, hold.OperationID)
	if err != nil || op == nil || op.Hold == nil {
		return err
	}
	event := cluster.RestoreHeld(op, time.Now())
	if err := tx.EndHold(ctx, name, op); err != nil {
		return err
	}
	if err := tx.AddEvents(ctx, op.ClusterUID, []cluster.Event{event}); err != nil {
		return err
	}
	record, err := tx.LockedRecord(ctx, op.ClusterUID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return tx.Follow(ctx, op.ClusterUID, rollout.News{Before: record, After: record, Operations: []*cluster.Operation{op}})
}
