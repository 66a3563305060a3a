package reconcile

import (
	"context"
	"errors"
	"time"

	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store"
)

// Sweep reads a whole project, and wakes the clusters that have changed since
// their job last read them. It judges nothing and writes no other cluster's row.
func (r *Reconciler) Sweep(ctx context.Context, project string) error {
	start := time.Now()
	// Before the listing, which says nothing of a cluster abandoned after it.
	abandoned, err := r.store.AbandonedHolders(ctx, project)
	if err != nil {
		return err
	}
	found, unreachable, err := r.gke.Survey(ctx, project)
	if err != nil {
		return errors.Join(err, r.store.NoteFailedSweep(context.WithoutCancel(ctx), project, err.Error()))
	}
	records, err := r.store.Fingerprints(ctx, project)
	if err != nil {
		return err
	}
	var unlisted []string // stays empty unless the zones that GKE could not list hide a cluster of ours
	for _, record := range records {
		fingerprint, listed := found[record.Name]
		if !listed && (spec.Name{Location: record.Location}).LiesIn(unreachable) {
			unlisted = unreachable
		} else if fingerprint != record.Fingerprint {
			if _, err := r.store.Wake(ctx, record.UID); err != nil && !errors.Is(err, store.ErrNotFound) {
				return err
			}
		}
	}
	for _, holder := range abandoned {
		name, err := spec.ParseName(holder)
		if _, listed := found[holder]; err == nil && !listed && !name.LiesIn(unreachable) {
			err = r.releaseAbandoned(ctx, name)
		}
		if err != nil {
			return err
		}
	}
	return r.store.NoteSweep(ctx, project, start, unlisted)
}

// releaseAbandoned gives back the addresses of an abandoned cluster that is gone.
func (r *Reconciler) releaseAbandoned(ctx context.Context, name spec.Name) error {
	return r.store.Update(ctx, func(tx *store.Tx) error {
		if record, err := tx.LockName(ctx, name); err != nil || record.UID != "" {
			return err
		}
		return tx.ReleaseBlocks(ctx, name, nil)
	})
}
