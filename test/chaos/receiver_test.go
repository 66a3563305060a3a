//go:build chaos

package chaos

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

const receiverDowntime = 2 * time.Second

// A receiver is the far end of a webhook. It follows the Standard Webhooks and CloudEvents
// specifications by itself, so that it does not share a library's mistake with the sender.
type receiver struct {
	url    string
	key    []byte
	report *report
	// news has a value when an event has been taken since it was last read.
	news chan struct{}

	mu        sync.Mutex
	downUntil time.Time
	// taken is the events that it has acknowledged, by id, and order their ids by first arrival.
	taken map[string]*slipwayv1.ClusterEvent
	order []string
}

func startReceiver(t *testing.T, report *report) *receiver {
	t.Helper()
	r := &receiver{key: []byte("a key that only this test will use"), report: report, news: make(chan struct{}, 1), taken: map[string]*slipwayv1.ClusterEvent{}}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *receiver) secret() string { return "whsec_" + base64.StdEncoding.EncodeToString(r.key) }

// goDown makes it take nothing for a while, unless it is down already.
func (r *receiver) goDown() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Now().Before(r.downUntil) {
		return false
	}
	r.downUntil = time.Now().Add(receiverDowntime)
	return true
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil { // the sender was killed
		panic(http.ErrAbortHandler)
	}
	event, err := parseEvent(body)
	if err != nil {
		r.report.violate("webhook: %v in %s", err, body)
		return
	}
	if !r.isSigned(request.Header, event.GetId(), body) {
		r.report.violate("webhook: the signature of event %s does not verify", event.GetId())
	}
	if r.take(event) {
		return
	}
	r.report.count("webhook: turned away")
	if rand.N(2) == 0 {
		panic(http.ErrAbortHandler) // hangs up
	}
	w.WriteHeader(http.StatusServiceUnavailable)
}

func parseEvent(body []byte) (*slipwayv1.ClusterEvent, error) {
	var envelope struct{ Data json.RawMessage }
	if err := json.Unmarshal(body, &envelope); err != nil {
		return nil, err
	}
	event := &slipwayv1.ClusterEvent{}
	return event, protojson.Unmarshal(envelope.Data, event)
}

func (r *receiver) isSigned(header http.Header, id string, body []byte) bool {
	mac := hmac.New(sha256.New, r.key)
	fmt.Fprintf(mac, "%s.%s.%s", id, header.Get("Webhook-Timestamp"), body)
	return header.Get("Webhook-Id") == id && header.Get("Webhook-Signature") == "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// take keeps an event, unless the receiver is down.
func (r *receiver) take(event *slipwayv1.ClusterEvent) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch id := event.GetId(); {
	case time.Now().Before(r.downUntil):
		return false
	case r.taken[id] != nil:
		r.report.count("webhook: taken again")
	default:
		r.report.count("webhook: taken")
		r.taken[id], r.order = event, append(r.order, id)
		select {
		case r.news <- struct{}{}:
		default:
		}
	}
	return true
}

// await returns when the event has been taken, or ctx ends.
func (r *receiver) await(ctx context.Context, id string) {
	for ctx.Err() == nil {
		r.mu.Lock()
		taken := r.taken[id] != nil
		r.mu.Unlock()
		if taken {
			return
		}
		select {
		case <-r.news:
		case <-ctx.Done():
		}
	}
}

// check lets the webhook catch up, and compares what has arrived with the feed.
func (r *receiver) check(ctx context.Context, feed []*slipwayv1.ClusterEvent, configured time.Time) {
	if len(feed) > 0 {
		r.await(ctx, feed[len(feed)-1].GetId())
	}
	r.mu.Lock()
	defer r.mu.Unlock()

	// The webhook began at some moment while the replicas read the configuration. From there on there may be no gap.
	begun, place := false, map[string]int{}
	for i, event := range feed {
		arrived := r.taken[event.GetId()]
		begun = begun || arrived != nil || event.GetCreateTime().AsTime().After(configured)
		place[event.GetId()] = i
		switch {
		case begun && arrived == nil:
			r.report.violate("webhook: an event never arrived: %v", event)
		case begun && !proto.Equal(arrived, event):
			r.report.violate("webhook: the feed has %v, which arrived as %v", event, arrived)
		}
	}
	latest := 0
	for _, id := range r.order {
		switch i, listed := place[id]; {
		case !listed:
			r.report.violate("webhook: an event arrived that the feed lacks: %v", r.taken[id])
		case i < latest:
			r.report.violate("webhook: event %d of the feed arrived after event %d", i, latest)
		default:
			latest = i
		}
	}
}
