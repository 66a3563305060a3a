package reconcile

import (
	"context"
	"errors"
	"strings"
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
	complete := len(unreachable) == 0
	for _, record := range records {
		if fingerprint, listed := found[record.Name]; fingerprint != record.Fingerprint && (listed || complete) {
			if _, err := r.store.Wake(ctx, record.UID); err != nil && !errors.Is(err, store.ErrNotFound) {
				return err
			}
		}
	}
	if !complete {
		return r.store.NoteFailedSweep(ctx, project, "GKE could not list "+strings.Join(unreachable, ", "))
	}
	for _, holder := range abandoned {
		if _, listed := found[holder]; !listed {
			if err := r.releaseAbandoned(ctx, holder); err != nil {
				return err
			}
		}
	}
	return r.store.NoteSweep(ctx, project, start)
}

// releaseAbandoned gives back the addresses of an abandoned cluster that is gone.
func (r *Reconciler) releaseAbandoned(ctx context.Context, holder string) error {
	name, err := spec.ParseName(holder)
	if err != nil {
		return err
	}
	return r.store.Update(ctx, func(tx *store.Tx) error {
		if c, err := tx.LockName(ctx, name); err != nil || c != nil {
			return err
		}
		return tx.ReleaseBlocks(ctx, name, nil)
	})
}
