package reconcile

import (
	"context"
	"errors"
	"time"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store"
)

// Sweep reads a whole project, and wakes the clusters that have changed since their
// job last read them. It judges nothing, and itself stores only the autoscaler's moves.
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
	var (
		unlisted []string // stays empty unless the zones that GKE could not list hide a cluster of ours
		changed  []store.Fingerprint
	)
	for _, record := range records {
		seen, listed := found[record.Name]
		if !listed && (spec.Name{Location: record.Location}).LiesIn(unreachable) {
			unlisted = unreachable
		} else if seen.Fingerprint != record.Fingerprint {
			changed = append(changed, record)
		}
	}
	if err := r.followChanges(ctx, changed, found); err != nil {
		return err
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

// followChanges stores the sizes of the clusters that were only autoscaled, and wakes the others.
func (r *Reconciler) followChanges(ctx context.Context, changed []store.Fingerprint, found map[string]cluster.Sighting) error {
	for _, c := range changed {
		scaled, err := r.autoscaled(ctx, c, found[c.Name])
		switch {
		case err != nil:
		case scaled != nil:
			err = r.store.SaveSizes(ctx, scaled)
		default:
			_, err = r.store.Wake(ctx, c.UID)
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	return nil
}

// autoscaled is cluster.Record.Autoscaled. It loads the record only if that may hold.
func (r *Reconciler) autoscaled(ctx context.Context, c store.Fingerprint, seen cluster.Sighting) (*cluster.Record, error) {
	if !seen.OnlyResizes(c.Fingerprint) {
		return nil, nil
	}
	records, err := r.store.Records(ctx, []string{c.UID})
	if errors.Is(err, store.ErrNewerFormat) { // a newer worker can read it
		return nil, nil
	} else if records[c.UID] == nil {
		return nil, err
	}
	return records[c.UID].Autoscaled(seen), nil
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
