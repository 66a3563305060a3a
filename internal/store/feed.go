package store

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/store/db"
	"github.com/slipway/slipway/internal/store/query"
)

// A Feed is the state of the one sequence of all events.
//
// A number that an event got as it was inserted would not do for a cursor: a slow
// transaction commits its low number after a reader has passed it. So an event is
// published, and numbered, only once it is committed, by one transaction at a time.
type Feed db.FeedRow

// Publish adds to the feed every event that was committed before the call.
func (s *Store) Publish(ctx context.Context) (Feed, error) {
	const batch = 5000
	feed, err := s.q.Feed(ctx)
	for published := int64(batch); err == nil && feed.Unpublished && published == batch; {
		err = s.Update(ctx, func(tx *Tx) (err error) {
			// A statement of its own, so that the next one sees all that the last holder did.
			if err := tx.q.LockFeed(ctx); err != nil {
				return err
			}
			if published, err = tx.q.PublishEvents(ctx, batch); err != nil {
				return err
			}
			feed, err = tx.q.Feed(ctx)
			return err
		})
	}
	return Feed(feed), err
}

// A FeedEntry is an event at its place in the feed.
type FeedEntry struct {
	*slipwayv1.ClusterEvent
	Sequence int64
}

// A FeedRequest asks for a page of the feed.
type FeedRequest struct {
	query.Request
	// NewestFirst takes the page from the end, and passes over the events that do not fit.
	NewestFirst bool
}

// ReadFeed returns a page of the events in r's span, and the sequence up to which that is all of them.
func (s *Store) ReadFeed(ctx context.Context, reach Reach, r FeedRequest) (entries []FeedEntry, through int64, err error) {
	table, row := eventTable, &eventRow{}
	table.NewestFirst = r.NewestFirst
	// An event about a whole rollout is for every team that has a cluster in it.
	table.With, table.WithArgs = "WITH reached AS (SELECT uid FROM rollouts WHERE scopes && $1) ", []any{reach.scopes()}
	r.Limits, r.BeyondLimits = reach.limits("o.team", "o.project"), "e.cluster_uid IN (SELECT uid FROM reached)"
	entries, next, err := list(ctx, s, table, r.Request, row.columns(), func(x *codec) FeedEntry { return FeedEntry{row.event(x), *row.sequence} })
	if next != "" && !r.NewestFirst {
		return entries, entries[len(entries)-1].Sequence, err
	}
	return entries, max(r.Span.After, r.Span.Through), err
}

// ListEvents returns the page of the feed that follows a cursor, which may be empty, and the cursor at its end.
func (s *Store) ListEvents(ctx context.Context, reach Reach, r FeedRequest, cursor string) ([]FeedEntry, string, error) {
	feed, err := s.Publish(ctx)
	if err != nil {
		return nil, "", err
	}
	r.Span = &query.Span{After: feed.Purged, Through: feed.Head}
	if cursor != "" {
		if r.Span.After, err = feed.parseCursor(cursor); err != nil {
			return nil, "", err
		}
	}
	entries, through, err := s.ReadFeed(ctx, reach, r)
	if err != nil {
		return nil, "", err
	}
	// Only now, as a purge may have come during the read.
	now, err := s.q.Feed(ctx)
	if err == nil && cursor != "" && r.Span.After < now.Purged {
		err = fault.New(fault.InvalidRequest, "after", "this cursor is older than the retention of %d days, so events after it are gone; leave it out to start with the oldest that is kept",
			int(historyRetention.Hours()/24))
	}
	return entries, feed.cursor(through), err
}

// A cursor is a sequence and a checksum, which catches mistakes and the cursors of another
// database. It is no secret: it opens no event, and tells only when the fleet last had one.
func (f Feed) cursor(sequence int64) string {
	raw := binary.BigEndian.AppendUint64(nil, uint64(sequence))
	sum := sha256.Sum256(append([]byte(f.ID), raw...))
	return base64.RawURLEncoding.EncodeToString(append(raw, sum[:7]...))
}

func (f Feed) parseCursor(cursor string) (int64, error) {
	if raw, _ := base64.RawURLEncoding.DecodeString(cursor); len(raw) >= 8 {
		if sequence := int64(binary.BigEndian.Uint64(raw)); f.cursor(sequence) == cursor {
			return sequence, nil
		}
	}
	return 0, fault.New(fault.InvalidRequest, "after", "this is not a cursor of this server's events; send a page's cursor unchanged, or leave it out to start with the oldest event")
}
