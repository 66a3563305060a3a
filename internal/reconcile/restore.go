package reconcile

import (
	"context"
	"errors"
	"time"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/store"
)

// AfterRestore applies cluster.Restore to every record.
func AfterRestore(ctx context.Context, s *store.Store) (clusters, operations int, err error) {
	uids, err := s.UIDs(ctx)
	if err != nil {
		return 0, 0, err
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

func restore(ctx context.Context, tx *store.Tx, uid string) (aborted int, err error) {
	record, err := tx.BeginPass(ctx, uid) // which locks the row, and fences off any worker that still runs
	if err != nil {
		return 0, err
	}
	out := cluster.Restore(record, time.Now())
	return len(out.Ended), save(ctx, tx, record, out, cluster.Verdict{}, out.Due)
}
