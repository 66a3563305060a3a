package store

import (
	"context"
	"time"

	"github.com/slipway/slipway/internal/store/db"
)

// A Fingerprint is what a sweep needs of a record.
type Fingerprint = db.ClusterFingerprintsRow

// Fingerprints returns those of every cluster in a project.
func (s *Store) Fingerprints(ctx context.Context, project string) ([]Fingerprint, error) {
	return s.q.ClusterFingerprints(ctx, project)
}

// NoteSweep records that a sweep which began at start saw all of a project.
func (s *Store) NoteSweep(ctx context.Context, project string, start time.Time) error {
	return s.q.NoteSweep(ctx, db.NoteSweepParams{ID: project, SweepTime: &start})
}

// NoteFailedSweep records why a sweep did not.
func (s *Store) NoteFailedSweep(ctx context.Context, project, why string) error {
	return s.q.NoteSweep(ctx, db.NoteSweepParams{ID: project, SweepError: storable(why)})
}

// TakeWriteSlot reports whether a write to GKE may start now. Over all
// replicas, a project gets one for each spacing, and can save up burst of them.
func (s *Store) TakeWriteSlot(ctx context.Context, project string, spacing time.Duration, burst int) (bool, error) {
	taken, err := s.q.TakeWriteSlot(ctx, db.TakeWriteSlotParams{ID: project, Spacing: spacing, Burst: time.Duration(burst) * spacing})
	return taken > 0, err
}
