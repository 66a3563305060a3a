// Package notify sends the feed of events to webhooks: in order, and at least once.
//
// Each webhook has its own place in the feed. One worker at a time holds it, by a
// lease in the database, so a receiver that is down or slow delays nothing else.
package notify

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/slipway/slipway/internal/store"
	"github.com/slipway/slipway/internal/store/query"
)

const (
	// lookInterval is how often a worker looks for webhooks that have something to send.
	lookInterval = 500 * time.Millisecond
	// idlePublishInterval is how often it publishes events when there are no webhooks.
	idlePublishInterval = 5 * time.Second
	// lease fits one attempt and the storing of its result. A killed worker's webhooks are taken over after it.
	lease = attemptTimeout + 5*time.Second
	// Retries come after a second, and then twice as far apart each time, up to longestBackoff.
	longestBackoff = time.Minute
	// An event of giveUpAge that fails is not tried again, if the receiver has failed this often in
	// a row, which takes five minutes. So a blip does not cost a backlog that is old for another reason.
	giveUpAge      = 3 * 24 * time.Hour
	giveUpFailures = 10
)

// A Config is the webhooks in one version of the configuration.
type Config struct {
	Webhooks []Webhook
	// Loaded is when that version was read. A webhook that is new in it gets the events from then on.
	Loaded time.Time
}

// Names returns those of the webhooks.
func (c *Config) Names() []string {
	names := make([]string, len(c.Webhooks))
	for i, w := range c.Webhooks {
		names[i] = w.Name
	}
	return names
}

// A Notifier follows the configuration's webhooks.
type Notifier struct {
	Store *store.Store
	// Config returns the configuration as it is now.
	Config func() *Config
	// Delivers is false in a process that is no worker. It only gives new webhooks their place in the feed.
	Delivers bool
	Log      *slog.Logger

	// registered is the last version whose webhooks have their places.
	registered *Config
	// published is when it last published the new events.
	published time.Time
}

// Run works until ctx ends. An attempt that is under way then is made again later.
func (n *Notifier) Run(ctx context.Context) {
	var turns sync.WaitGroup
	defer turns.Wait()
	ticker := time.NewTicker(lookInterval)
	defer ticker.Stop()
	for failing := false; ctx.Err() == nil; {
		err := n.startTurns(ctx, &turns)
		if err != nil && !failing && ctx.Err() == nil {
			n.Log.ErrorContext(ctx, "cannot follow the events", "error", err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

// startTurns publishes new events, and starts a turn at each webhook that is behind and due.
func (n *Notifier) startTurns(ctx context.Context, turns *sync.WaitGroup) error {
	config := n.Config()
	if config != n.registered && len(config.Webhooks) > 0 {
		if err := n.Store.AddWebhooks(ctx, config.Names(), config.Loaded); err != nil {
			return err
		}
		n.registered = config
	}
	if !n.Delivers {
		return nil
	}
	// Now and then with no webhooks too, so that no reader of the feed has to publish a long backlog.
	if len(config.Webhooks) == 0 && time.Since(n.published) < idlePublishInterval {
		return nil
	}
	n.published = time.Now()
	feed, err := n.Store.Publish(ctx)
	if err != nil || len(config.Webhooks) == 0 {
		return err
	}
	due, err := n.Store.TakeWebhooks(ctx, config.Names(), lease)
	for _, place := range due {
		t := &turn{Notifier: n, feed: feed, place: place, hook: config.Webhooks[slices.Index(config.Names(), place.Name)]}
		turns.Go(func() {
			if err := t.run(ctx); err != nil && ctx.Err() == nil {
				n.Log.ErrorContext(ctx, "a webhook's turn failed", "webhook", place.Name, "error", err)
			}
		})
	}
	return err
}

// A turn is one worker's hold on one webhook.
type turn struct {
	*Notifier
	hook  Webhook
	feed  store.Feed
	place store.WebhookPlace
}

// run sends a page of events, or as many as the receiver takes, and lets go of the webhook.
func (t *turn) run(ctx context.Context) error {
	retryIn, err := t.sendPage(ctx)
	// Also on the way out, so that the next worker need not wait for the lease.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_, saveErr := t.Store.SaveWebhook(ctx, t.place, retryIn)
	return cmp.Or(err, saveErr)
}

func (t *turn) sendPage(ctx context.Context) (retryIn time.Duration, err error) {
	entries, through, err := t.Store.ReadFeed(ctx, store.Reach{Everything: true}, store.FeedRequest{Request: query.Request{
		Filter: t.hook.Filter, PageSize: query.MaxPageSize, Span: &query.Span{After: t.place.Sequence, Through: t.feed.Head},
	}})
	if err != nil {
		return time.Second, err
	}
	for _, entry := range entries {
		t.place.Sequence = entry.Sequence - 1 // all before this one is dealt with
		if !slices.Contains(t.Config().Webhooks, t.hook) {
			return 0, nil // it has been edited or removed
		}
		// The attempt's time runs from before the lease does, so a worker that freezes sends nothing late.
		deadline := time.Now().Add(attemptTimeout)
		if ours, err := t.Store.SaveWebhook(ctx, t.place, lease); err != nil || !ours {
			return 0, err
		}
		switch err := t.hook.send(ctx, t.feed.ID, entry.ClusterEvent, deadline); {
		case err == nil:
			t.place.Failures = 0
		case ctx.Err() != nil:
			return 0, ctx.Err()
		case time.Since(entry.GetCreateTime().AsTime()) >= giveUpAge && t.place.Failures >= giveUpFailures:
			t.place.GivenUp++
			t.Log.ErrorContext(ctx, "a webhook gave up an event", "webhook", t.hook.Name, "event", entry.GetId(), "error", err)
		default:
			retryIn = min(time.Second<<min(t.place.Failures, 10), longestBackoff)
			t.place.Failures++
			t.Log.WarnContext(ctx, "a webhook failed", "webhook", t.hook.Name, "event", entry.GetId(), "retry_in", retryIn, "error", err)
			return retryIn, nil
		}
	}
	t.place.Sequence = through
	return 0, nil
}
