package store

import (
	"context"
	"strings"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/store/db"
)

// How long history is kept. docs/api.md promises these.
const (
	historyRetention = 90 * 24 * time.Hour
	requestRetention = 30 * 24 * time.Hour // from when the record is dropped
	revisionsKept    = 100                 // however old
)

// An Event is something that happened to a cluster.
type Event struct {
	Type           slipwayv1.ClusterEvent_Type
	Message, Actor string
	OperationID    *string
}

// AddEvent adds to a cluster's history.
func (t *Tx) AddEvent(ctx context.Context, uid string, e Event) error {
	return t.q.InsertEvent(ctx, db.InsertEventParams{
		ClusterUID: uid, Type: e.Type.String(), Message: storable(e.Message), Actor: e.Actor, OperationID: e.OperationID,
	})
}

// storable mends text from outside that a text column would refuse.
func storable(s string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(s, "\x00", "\uFFFD"), "\uFFFD")
}

// AddRevision records the cluster's resource as the given operation left it.
func (t *Tx) AddRevision(ctx context.Context, c *Cluster, op *Operation) error {
	var x codec
	resource := x.encode(c.Resource)
	if x.err != nil {
		return x.err
	}
	return t.q.InsertRevision(ctx, db.InsertRevisionParams{
		ClusterUID: c.UID(), Revision: c.Resource.GetRevision(), Resource: resource,
		Actor: op.Metadata.GetActor(), OperationID: op.ID,
	})
}

// Purge deletes the history that is past its retention, in small batches.
func (s *Store) Purge(ctx context.Context) error {
	for _, batch := range []func() (int64, error){
		func() (int64, error) { return s.q.PurgeRequests(ctx, requestRetention) },
		func() (int64, error) { return s.q.PurgeOperations(ctx, historyRetention) },
		func() (int64, error) { return s.q.PurgeEvents(ctx, historyRetention) },
		func() (int64, error) {
			return s.q.PurgeRevisions(ctx, db.PurgeRevisionsParams{Age: historyRetention, Keep: revisionsKept})
		},
	} {
		for deleted := int64(1); deleted > 0; {
			var err error
			if deleted, err = batch(); err != nil {
				return err
			}
		}
	}
	return nil
}
