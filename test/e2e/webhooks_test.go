package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cloudevents/sdk-go/v2/event"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"google.golang.org/protobuf/encoding/protojson"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/tools/devtest"
)

const (
	webhookSecret = "whsec_dGhlIHNlY3JldCBvZiBhIHRlc3QncyByZWNlaXZlcg=="
	urlToken      = "token-in-the-url"
)

// A receiver is an HTTP server that checks webhooks as a portal would.
type receiver struct {
	url, secretFile string
	// trouble, if set, answers in place of the receiver.
	trouble  atomic.Pointer[http.HandlerFunc]
	troubled atomic.Int32

	mu  sync.Mutex
	ids []string
}

func newReceiver(t *testing.T) *receiver {
	t.Helper()
	r := &receiver{secretFile: filepath.Join(t.TempDir(), "secret")}
	verifier, err := standardwebhooks.NewWebhook(webhookSecret)
	if err != nil || os.WriteFile(r.secretFile, []byte(webhookSecret+"\r\n"), 0o600) != nil {
		t.Fatal("the secret cannot be set up")
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return // the worker was killed
		}
		if trouble := r.trouble.Load(); trouble != nil {
			r.troubled.Add(1)
			(*trouble)(w, request)
			return
		}
		var envelope event.Event
		happened := &slipwayv1.ClusterEvent{}
		switch {
		case verifier.Verify(body, request.Header) != nil:
			t.Errorf("the signature of %s is wrong", body)
		case json.Unmarshal(body, &envelope) != nil || envelope.Validate() != nil || request.Header.Get("Content-Type") != "application/cloudevents+json":
			t.Errorf("%s is no structured CloudEvent", body)
		case protojson.Unmarshal(envelope.Data(), happened) != nil || happened.GetId() != envelope.ID() || envelope.Subject() != happened.GetCluster():
			t.Errorf("%s holds no event that matches it", body)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.ids = append(r.ids, request.Header.Get("webhook-id"))
	}))
	t.Cleanup(server.Close)
	r.url = server.URL + "/" + urlToken
	return r
}

func (r *receiver) entry(name, filter string) string {
	return fmt.Sprintf("  - {name: %s, url: %q, secretFile: %q, filter: %q}\n", name, r.url, r.secretFile, filter)
}

func (r *receiver) config(name, filter string) string { return "webhooks:\n" + r.entry(name, filter) }

func (r *receiver) fail(how http.HandlerFunc) { r.trouble.Store(&how) }

func (r *receiver) recover() { r.trouble.Store(nil) }

func (r *receiver) got() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.ids)
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func stall(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() }

// awaitDelivery checks that a receiver comes to have the events after a cursor that match a filter, in order and once each.
func (w *world) awaitDelivery(r *receiver, filter, cursor string) {
	w.Helper()
	events, _ := w.feed(filter, cursor)
	var want []string
	for _, e := range events {
		want = append(want, e.GetId())
	}
	w.until("the last event is delivered", func() bool { return slices.Contains(r.got(), want[len(want)-1]) })
	equal(w, "the events", fmt.Sprint(r.got()), fmt.Sprint(want))
}

func (w *world) pauseAndResume(times int) {
	w.Helper()
	for range times {
		w.must(w.pause("shop"))
		w.must(w.resume("shop"))
	}
}

func TestAReceiverThatWasDownGetsEverythingAndDelaysNoOther(t *testing.T) {
	down, slow, moved, garbled, prompt := newReceiver(t), newReceiver(t), newReceiver(t), newReceiver(t), newReceiver(t)
	w := newWorld(t, built, configured(""))
	w.create("shop", `{}`)
	_, cursor := w.feed("", "")
	down.fail(hangUp)
	slow.fail(stall)
	moved.fail(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, prompt.url, http.StatusTemporaryRedirect)
	})
	garbled.fail(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "http://%zz"+r.URL.Path)
		w.WriteHeader(http.StatusPermanentRedirect)
	})
	w.rewriteConfig(down.config("down", "") + garbled.entry("garbled", "") + slow.entry("slow", "") + moved.entry("moved", "") + prompt.entry("prompt", "type = RESUMED"))
	w.until("the file is read", func() bool { return strings.Contains(w.serverLog(), "reloaded") })

	w.pauseAndResume(5)
	w.awaitDelivery(prompt, "type = RESUMED", cursor)
	w.until("the lag shows", func() bool {
		return down.troubled.Load() > 1 && w.metric(`slipway_webhook_lag_seconds{webhook="down"}`) > 1
	})
	down.recover()
	w.awaitDelivery(down, "", cursor)
	w.awaitMetrics(map[string]float64{`slipway_webhook_lag_seconds{webhook="down"}`: 0})
	w.contains("the log", w.serverLog(), "webhook=down", "webhook=garbled", "the status 307")
	w.lacks("the log", w.serverLog(), urlToken, strings.TrimPrefix(webhookSecret, "whsec_"))
}

func TestWebhooksSurviveAKillAndTwoWorkers(t *testing.T) {
	r := newReceiver(t)
	w := newWorld(t, built, withoutWorker, configured(r.config("portal", "")))
	first := w.beside(withWorker)
	w.create("shop", `{}`)
	w.awaitDelivery(r, "", "")

	r.fail(stall)
	w.pauseAndResume(10)
	w.until("the worker is in the middle of an event", func() bool { return r.troubled.Load() > 0 })
	first.kill()
	r.recover()
	w.beside(withWorker)
	w.beside(withWorker)
	w.awaitDelivery(r, "", "")
	w.pauseAndResume(50)
	w.awaitDelivery(r, "", "")
}

func TestAnEventIsGivenUpAfterThreeDays(t *testing.T) {
	r := newReceiver(t)
	r.fail(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	w := newWorld(t, built, configured(r.config("portal", "")))
	w.create("shop", `{}`)
	_, cursor := w.feed("", "")
	w.updateRows("events", "SET create_time = now() - interval '73 hours'")
	w.pauseAndResume(1)
	tried := r.troubled.Load()
	w.until("an old event is tried again", func() bool { return r.troubled.Load() > tried+1 })
	w.lacks("the log", w.serverLog(), "gave up")
	w.stop()
	w.updateRows("webhooks", "SET failures = 10, due_time = now()")
	w.restart()
	w.awaitMetrics(map[string]float64{`slipway_webhook_given_up_total{webhook="portal"}`: 2})
	w.contains("the log", w.serverLog(), "gave up an event")
	r.recover()
	w.until("the next event is delivered", func() bool {
		w.updateRows("webhooks", "SET due_time = now() WHERE due_time > now() + interval '30s'") // cuts its minute of backoff short
		return len(r.got()) > 0
	})
	w.awaitDelivery(r, "", cursor)
}

func TestAConfigurationLoadsOnceItsSecretIsThere(t *testing.T) {
	r, w := newReceiver(t), newWorld(t, built, configured(""))
	w.must(os.Rename(r.secretFile, r.secretFile+".soon"))
	w.rewriteConfig(r.config("portal", ""))
	w.until("the file is refused", func() bool { return strings.Contains(w.serverLog(), "cannot reload") })
	w.must(os.Rename(r.secretFile+".soon", r.secretFile))
	w.until("the file is read", func() bool { return strings.Contains(w.serverLog(), "reloaded") })
	equal(w, "complaints", strings.Count(w.serverLog(), "cannot reload"), 1)
	w.create("shop", `{}`)
	w.awaitDelivery(r, "", "")
}

func TestTheChatExampleRelaysEvents(t *testing.T) {
	posts := make(chan string, 10)
	chat := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var post struct{ Text string }
		_ = json.NewDecoder(r.Body).Decode(&post) // a bad one shows as no text
		posts <- post.Text
	}))
	defer chat.Close()
	r, w := newReceiver(t), newWorld(t, configured(""))
	w.create("shop", `{}`)

	cmd := devtest.Command(thisVersion.Bin(w), "chat", "-addr", "127.0.0.1:0", "-secret-file", r.secretFile)
	cmd.Env = append(cmd.Env, "CHAT_URL="+chat.URL)
	stdout, err := cmd.StdoutPipe()
	w.must(err)
	w.must(cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	line, err := bufio.NewReader(stdout).ReadString('\n')
	w.must(err)
	r.url = "http://" + strings.Fields(line)[2]
	w.restart(configured(r.config("chat", "")))

	_, err = w.api.PauseCluster(w.Context(), &slipwayv1.PauseClusterRequest{Name: named("shop"), Reason: "<!channel>"})
	w.must(err)
	w.until("the chat has a post", func() bool { return len(posts) > 0 })
	w.contains("the post", <-posts, "PAUSED in "+named("shop"), "&lt;!channel&gt;")
}
