package store

import (
	"context"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/store/db"
)

// How long history is kept. docs/api.md promises these.
const (
	historyRetention = 90 * 24 * time.Hour
	requestRetention = 30 * 24 * time.Hour // from when the record is dropped
)

// AddRevision records the cluster's resource as the given operation left it. It copies
// what Insert or SaveResource has just stored, which is encoded and compressed already.
func (t *Tx) AddRevision(ctx context.Context, r *cluster.Record, op *cluster.Operation) error {
	return t.later.InsertRevision(ctx, db.InsertRevisionParams{
		ClusterUID: r.UID(), Revision: r.Resource.GetRevision(), Actor: op.Metadata.GetActor(), OperationID: op.ID,
	})
}

// Revision returns a cluster's resource as it was in the numbered revision, or nil.
func (s Reader) Revision(ctx context.Context, uid string, number int32) (*slipwayv1.Cluster, error) {
	resource, err := s.q.Revision(ctx, db.RevisionParams{ClusterUID: uid, Revision: number})
	if err != nil {
		return nil, ignoreNoRows(err)
	}
	var x codec
	revision := decode[slipwayv1.Cluster](&x, resource)
	return revision, x.err
}

// Purge deletes the history that is past its retention, and expired sessions, in small batches.
func (s *Store) Purge(ctx context.Context) error {
	if _, err := s.Publish(ctx); err != nil { // only a published event is purged
		return err
	}
	for _, batch := range []func() (int64, error){
		func() (int64, error) { return s.q.PurgeRequests(ctx, requestRetention) },
		func() (int64, error) { return s.q.PurgeOperations(ctx, historyRetention) },
		func() (int64, error) { return s.purgeWithOwners(ctx, (*db.Queries).PurgeEvents) },
		func() (int64, error) { return s.purgeWithOwners(ctx, (*db.Queries).PurgeRollout) },
		func() (int64, error) { return s.q.PurgeSessions(ctx) },
		func() (int64, error) { return s.q.PurgeRevisions(ctx, historyRetention) },
	} {
		for found := int64(1); found > 0; {
			var err error
			if found, err = batch(); err != nil {
				return err
			}
		}
	}
	return nil
}

// purgeWithOwners runs one batch, which returns the event_owners that its rows referred to.
// It deletes those that nothing refers to any more.
func (s *Store) purgeWithOwners(ctx context.Context, batch func(*db.Queries, context.Context, time.Duration) ([]string, error)) (found int64, err error) {
	err = s.Update(ctx, func(tx *Tx) error {
		owners, err := batch(tx.q, ctx, historyRetention)
		if found = int64(len(owners)); err != nil || found == 0 {
			return err
		}
		return tx.later.PurgeEventOwners(ctx, owners)
	})
	return found, err
}
