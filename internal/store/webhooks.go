package store

import (
	"context"
	"time"

	"github.com/slipway/slipway/internal/store/db"
)

// A WebhookPlace is a receiver's place in the feed, as one worker has it for a turn.
type WebhookPlace = db.TakeWebhooksRow

// AddWebhooks gives those that have no place in the feed the one at which it stood at the given time.
func (s *Store) AddWebhooks(ctx context.Context, names []string, since time.Time) error {
	if _, err := s.Publish(ctx); err != nil {
		return err
	}
	return s.q.AddWebhooks(ctx, db.AddWebhooksParams{Names: names, Age: time.Since(since)})
}

// TakeWebhooks returns those that are behind the feed and due, and keeps other workers from them for the lease.
func (s *Store) TakeWebhooks(ctx context.Context, names []string, lease time.Duration) ([]WebhookPlace, error) {
	return s.q.TakeWebhooks(ctx, db.TakeWebhooksParams{Names: names, Lease: lease})
}

// SaveWebhook stores a webhook's progress, and keeps other workers from it for as long as is
// given. It stores nothing if another has taken it meanwhile.
func (s *Store) SaveWebhook(ctx context.Context, w WebhookPlace, hold time.Duration) (stillOurs bool, err error) {
	saved, err := s.q.SaveWebhook(ctx, db.SaveWebhookParams{Name: w.Name, Turn: w.Turn, Sequence: w.Sequence, Failures: w.Failures, GivenUp: w.GivenUp, DueIn: hold})
	return saved > 0, err
}

// A Backlog is how far a webhook is behind: the age of the oldest event that it has yet to deal with.
type Backlog = db.WebhookBacklogsRow
