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

const (
	// maxSweeps is how many projects a process sweeps at once. A sweep mostly waits for Google,
	// but after an outage all are due together, and each then decodes a project's clusters.
	maxSweeps = 16
	// resizedBatch is how many records a sweep has in memory at once.
	resizedBatch = 50
)

// A survey is what a sweep has learnt of a project.
type survey struct {
	project string
	start   time.Time
	// abandoned names the abandoned clusters that hold addresses.
	abandoned []string
	// found is keyed by full name. It may lack a cluster in one of the unreachable zones.
	found       map[string]cluster.Sighting
	unreachable []string
}

// Sweep reads a whole project, and wakes the clusters that have changed since their
// job last read them. It judges nothing, and itself stores only the autoscaler's moves.
func (r *Reconciler) Sweep(ctx context.Context, project string) error {
	s := survey{project: project, start: time.Now()}
	err := r.sweepShare.use(ctx, func() (err error) {
		// Before the listing, which says nothing of a cluster abandoned after it.
		s.abandoned, err = r.store.AbandonedHolders(ctx, project)
		return err
	})
	if err != nil {
		return err
	}
	if s.found, s.unreachable, err = r.gke.Survey(ctx, project); err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout) // the job's time may be up
		defer cancel()
		return errors.Join(err, r.sweepShare.use(ctx, func() error { return r.store.NoteFailedSweep(ctx, project, err.Error()) }))
	}
	return r.sweepShare.use(ctx, func() error { return r.followSurvey(ctx, s) })
}

func (r *Reconciler) followSurvey(ctx context.Context, s survey) error {
	records, err := r.store.Fingerprints(ctx, s.project)
	if err != nil {
		return err
	}
	var (
		unlisted         []string // stays empty unless the zones that GKE could not list hide a cluster of ours
		resized, changed []string
	)
	for _, record := range records {
		switch seen, listed := s.found[record.Name]; {
		case !listed && (spec.Name{Location: record.Location}).LiesIn(s.unreachable):
			unlisted = s.unreachable
		case seen.Fingerprint == record.Fingerprint:
		case seen.OnlyResizes(record.Fingerprint):
			resized = append(resized, record.UID)
		default:
			changed = append(changed, record.UID)
		}
	}
	for batch := range slices.Chunk(resized, resizedBatch) {
		scaled, others := r.autoscaled(ctx, batch, s.found)
		if err := r.store.SaveSizes(ctx, scaled); err != nil {
			return err
		}
		changed = append(changed, others...)
	}
	for _, uid := range changed {
		if _, err := r.store.Wake(ctx, uid); err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	for _, holder := range s.abandoned {
		name, err := spec.ParseName(holder)
		if _, listed := s.found[holder]; err == nil && !listed && !name.LiesIn(s.unreachable) {
			err = r.releaseAbandoned(ctx, name)
		}
		if err != nil {
			return err
		}
	}
	return r.store.NoteSweep(ctx, s.project, s.start, unlisted)
}

// autoscaled returns the records of the clusters that were only autoscaled, with their new sizes, and the ids of the others.
func (r *Reconciler) autoscaled(ctx context.Context, resized []string, found map[string]cluster.Sighting) (scaled []*cluster.Record, others []string) {
	records, err := r.store.Records(ctx, resized)
	if err != nil { // a newer worker may be able to read them
		r.log.WarnContext(ctx, "a sweep cannot load some records, and leaves them to their jobs", "error", err)
		return nil, resized
	}
	for uid, record := range records {
		if record = record.Autoscaled(found[record.Name.String()]); record != nil {
			scaled = append(scaled, record)
		} else {
			others = append(others, uid)
		}
	}
	return scaled, others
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
