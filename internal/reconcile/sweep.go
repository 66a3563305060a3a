package reconcile

import (
	"context"
	"errors"
	"slices"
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
		unlisted         []string // stays empty unless the zones that GKE could not list hide a cluster of ours
		resized, changed []string
	)
	for _, record := range records {
		switch seen, listed := found[record.Name]; {
		case !listed && (spec.Name{Location: record.Location}).LiesIn(unreachable):
			unlisted = unreachable
		case seen.Fingerprint == record.Fingerprint:
		case seen.OnlyResizes(record.Fingerprint):
			resized = append(resized, record.UID)
		default:
			changed = append(changed, record.UID)
		}
	}
	for batch := range slices.Chunk(resized, resizedBatch) {
		others, err := r.saveAutoscaled(ctx, batch, found)
		if err != nil {
			return err
		}
		changed = append(changed, others...)
	}
	for _, uid := range changed {
		if _, err := r.store.Wake(ctx, uid); err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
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

// resizedBatch is how many records a sweep has in memory at once.
const resizedBatch = 50

// saveAutoscaled stores the new sizes of the clusters that were only autoscaled, and returns the others.
func (r *Reconciler) saveAutoscaled(ctx context.Context, resized []string, found map[string]cluster.Sighting) (others []string, err error) {
	records, err := r.store.Records(ctx, resized)
	if errors.Is(err, store.ErrNewerFormat) { // a newer worker can read it
		return resized, nil
	} else if err != nil {
		return nil, err
	}
	var scaled []*cluster.Record
	for uid, record := range records {
		if record = record.Autoscaled(found[record.Name.String()]); record != nil {
			scaled = append(scaled, record)
		} else {
			others = append(others, uid)
		}
	}
	return others, r.store.SaveSizes(ctx, scaled)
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
