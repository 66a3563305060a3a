package client

import (
	"context"
	"iter"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// followInterval is how often FollowEvents asks when nothing happens.
const followInterval = time.Second

// Events yields the fleet's events page by page, oldest first, and ends with an empty page.
// A reader who stores each page's cursor, and starts After it next time, misses none.
func (c *Client) Events(ctx context.Context, request *slipwayv1.ListEventsRequest) iter.Seq2[*slipwayv1.ListEventsResponse, error] {
	return func(yield func(*slipwayv1.ListEventsResponse, error) bool) {
		for next := copyOf(request); ; {
			page, err := c.Clusters.ListEvents(ctx, next)
			if !yield(page, err) || len(page.GetEvents()) == 0 {
				return
			}
			next.After = page.GetCursor()
		}
	}
}

// FollowEvents is [Client.Events] without an end, and without the empty pages. Once the
// server has answered, it outlasts any outage. When ctx ends, it yields that error.
func (c *Client) FollowEvents(ctx context.Context, request *slipwayv1.ListEventsRequest) iter.Seq2[*slipwayv1.ListEventsResponse, error] {
	return func(yield func(*slipwayv1.ListEventsResponse, error) bool) {
		var page *slipwayv1.ListEventsResponse
		next := copyOf(request)
		read := func() (err error) {
			page, err = c.Clusters.ListEvents(ctx, next)
			return err
		}
		for err := read(); ; err = c.retryReadForEver(ctx, read) {
			if err == nil && len(page.GetEvents()) == 0 {
				err = sleep(ctx, followInterval)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if next.After = page.GetCursor(); len(page.GetEvents()) > 0 && !yield(page, nil) {
				return
			}
		}
	}
}

func (c *Client) retryReadForEver(ctx context.Context, read func() error) error {
	for {
		if err := c.RetryRead(ctx, read); !isOutage(err) {
			return err
		}
	}
}
