package reconcile_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/gkesim"
)

func (w *world) failCalls(method string, code codes.Code, message string, times int) {
	w.Helper()
	w.must(w.sim.AddFault(gkesim.Fault{Method: method, Effect: gkesim.EffectError, Code: code, Message: message, Times: times}))
}

func TestAWriteIsNotRepeatedWithoutEnd(t *testing.T) {
	for name, c := range map[string]struct {
		code          codes.Code
		message, want string
		tries         int
	}{
		"it times out": {codes.DeadlineExceeded, "Deadline exceeded", "--gke-write-timeout", 12},
		"it is stale":  {codes.Aborted, "The etag does not match", "The etag does not match", 11},
	} {
		t.Run(name, func(t *testing.T) {
			onVirtualClock(t, before, func(w *world) {
				w.failCalls("SetLabels", c.code, c.message, c.tries)
				w.fails(w.apply(newLabel), c.want)
				if time.Now().Before(w.Record.UnansweredUntil) {
					w.Error("the operation failed while its write could still land")
				}
				w.failCalls("SetLabels", c.code, c.message, c.tries-1)
				w.finishes(w.apply(newLabel), time.Hour, "SetLabels")
			})
		})
	}
}

func TestAnOutageAfterATimeoutIsWaitedOutSlowly(t *testing.T) {
	onVirtualClock(t, before, func(w *world) {
		w.failCalls("SetLabels", codes.DeadlineExceeded, "", 1)
		w.failCalls("SetLabels", codes.ResourceExhausted, "slow down", 0)
		id := w.apply(newLabel)
		w.run(10 * time.Minute)
		w.forgetCalls()
		if w.run(time.Hour); len(w.reads) > 60 {
			w.Errorf("there were %d reads in an hour", len(w.reads))
		}
		w.wantPhase(id, cluster.Retrying)
	})
}

func TestARefusedPollIsAWarning(t *testing.T) {
	onVirtualClock(t, before, func(w *world) {
		const refusal = "Kubernetes Engine API has not been used in project 123 before or it is disabled."
		w.failCalls("GetOperation", codes.PermissionDenied, refusal, 0)
		id := w.apply(newLabel)
		w.finishes(id, 65*time.Second, "SetLabels")
		if warnings := w.Ended[id].Metadata.GetWarnings(); len(warnings) != 1 || !strings.Contains(fmt.Sprint(warnings), refusal) {
			w.Errorf("the warnings are %v", warnings)
		}
	})
}
