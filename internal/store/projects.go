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
	return s.q.ClusterFingerprints(ctx, db.ClusterFingerprintsParams{Project: project, Format: format})
}

// NoteSweep records a sweep that began at start, and saw all of a project but the unlisted zones.
func (s *Store) NoteSweep(ctx context.Context, project string, start time.Time, unlisted []string) error {
	if len(unlisted) > 0 {
		return s.q.NotePartialSweep(ctx, db.NotePartialSweepParams{ID: project, Start: start, UnlistedZones: unlisted})
	}
	return s.q.NoteCompleteSweep(ctx, db.NoteCompleteSweepParams{ID: project, Start: start})
}

// NoteFailedSweep records why a sweep saw nothing.
func (s *Store) NoteFailedSweep(ctx context.Context, project, why string) error {
	return s.q.NoteFailedSweep(ctx, db.NoteFailedSweepParams{ID: project, SweepError: why})
}

// ReserveWriteSlot returns how long a write to GKE must wait for its turn. Over all
// replicas, a project gets one for each spacing, and can save up burst of them.
func (s *Store) ReserveWriteSlot(ctx context.Context, project string, spacing time.Duration, burst int) (time.Duration, error) {
	untilNext, err := s.q.ReserveWriteSlot(ctx, db.ReserveWriteSlotParams{ID: project, Spacing: spacing, Burst: time.Duration(burst) * spacing})
	return max(untilNext-spacing, 0), err
}
