package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/slipway/slipway/internal/gkesim"
)

// PostgreSQL takes neither of these as text, and a protocol buffer does not take the second.
const (
	withNUL     = "before\x00after"
	invalidUTF8 = "before\xffafter"
)

// wantCleaned checks that a message has GKE's words, without the byte that cannot be stored.
func (w *world) wantCleaned(what, message string) {
	w.Helper()
	w.contains(what, message, "before", "after")
	equal(w, what+" has the words as they came", strings.Contains(message, withNUL) || strings.Contains(message, invalidUTF8), false)
}

func (w *world) wantUsable(id string) {
	w.Helper()
	w.succeeds(w.update(id, `spec: {labels: {still: usable}}`))
	equal(w, "label", w.inGKE(id).GetResourceLabels()["still"], "usable")
}

func TestAnErrorWithANULFailsOnlyItsOperation(t *testing.T) {
	eachCase(t, map[string]gkesim.Effect{"of a call": gkesim.EffectError, "of GKE's operation": gkesim.EffectFailOperation}, func(w *world, effect gkesim.Effect) {
		w.create("shop", twoPools)
		w.addFault(gkesim.Fault{Method: "SetLabels", Effect: effect, Code: codes.InvalidArgument, Message: withNUL})
		failure := w.fails(w.update("shop", `spec: {labels: {a: b}}`))
		equal(w, "code", status.Code(failure.err), codes.FailedPrecondition)
		w.wantCleaned("the error", status.Convert(failure.err).Message())
		w.sim.ClearFaults()
		w.wantUsable("shop")
	}, built)
}

func TestAPassingErrorWithANULIsShownAndWaitedOut(t *testing.T) {
	eachCase(t, map[string]codes.Code{"an internal error": codes.Internal, "a rate limit": codes.ResourceExhausted}, func(w *world, code codes.Code) {
		w.create("shop", twoPools)
		w.failCalls("SetLabels", code, withNUL)
		w.failCalls("ListOperations", codes.Unavailable, withNUL) // so that an unanswered call stays in doubt
		op := w.accepted(w.update("shop", `spec: {labels: {a: b}}`))
		w.awaitWaitingFor(op, "before")
		w.wantCleaned("what it waits for", w.metadata(w.latest(op)).GetWaitingFor())
		w.sim.ClearFaults()
		w.succeeds(op, nil)
	}, built)
}

func TestAStatusMessageWithANULIsShown(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", twoPools)
	healthy := w.inGKE("shop")
	w.changeOutside("shop", func(c *containerpb.Cluster) {
		c.Status, c.Conditions = containerpb.Cluster_DEGRADED, []*containerpb.StatusCondition{{Message: withNUL}}
		pool(c, "jobs").Status, pool(c, "jobs").Conditions = containerpb.NodePool_ERROR, c.GetConditions()
	})
	failure := w.fails(w.update("shop", `spec: {nodePools: [{name: jobs, nodeCount: 2}]}`))
	w.wantCleaned("the error", status.Convert(failure.err).Message())
	w.wantCleaned("the condition", condition(w.get("shop"), "Ready"))
	w.wantCleaned("the pool's message", poolStatus(w.get("shop"), "jobs").GetMessage())
	w.must(w.sim.PutCluster(named("shop"), healthy))
	w.wantUsable("shop")
}

func TestErrorsOfReadsAndSweepsAreShownWhateverTheirBytes(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*world, *relay){
		"a NUL": func(w *world, _ *relay) { w.failCalls("", codes.Unavailable, withNUL) },
		// The simulator's gRPC and JSON would both mend it, so it comes in a proxy's status line.
		"invalid UTF-8": func(_ *world, calls *relay) {
			calls.setInterceptor(func(reply http.ResponseWriter, request *http.Request) bool {
				if !strings.HasPrefix(request.URL.Path, "/compute/") {
					return false
				}
				conn, _, err := http.NewResponseController(reply).Hijack()
				if err != nil {
					return false
				}
				defer conn.Close()
				_, err = io.WriteString(conn, "HTTP/1.1 503 "+invalidUTF8+"\r\nConnection: close\r\n\r\n")
				return err == nil
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			var calls relay
			w := newWorld(t, built, sweeping, calls.plugIn)
			w.create("shop", twoPools)
			spoil(w, &calls)
			w.until("a failed sweep shows", func() bool { return strings.HasPrefix(condition(w.get("shop"), "Swept"), "FALSE") })
			w.wantCleaned("Swept", condition(w.get("shop"), "Swept"))
			w.refused(w.tryRefresh("shop")).with(codes.Unavailable, "UNAVAILABLE", "before", "after")
			w.wantCleaned("Ready", condition(w.get("shop"), "Ready"))

			w.sim.ClearFaults()
			calls.setInterceptor(nil)
			w.wantUsable("shop")
		})
	}
}

func TestAPlanDigestWithANULIsRefused(t *testing.T) {
	w := newWorld(t, built, overREST)
	w.create("shop", twoPools)
	w.failCalls("GetCluster", codes.Unavailable, "") // with no fresh plan to compare it with, a digest is kept for the worker
	for _, request := range [][2]string{
		{http.MethodPatch, named("shop") + "?planDigest=a%00b"},
		{http.MethodPost, parent + "/clusters?clusterId=new&planDigest=a%00b"},
	} {
		w.refused(w.curlOperation(request[0], "/v1/"+request[1], `{"spec": {"labels": {"a": "b"}}}`)).with(codes.InvalidArgument, "INVALID_REQUEST", "planDigest")
	}
	w.refused(w.curlOperation(http.MethodPost, "/v1/"+named("shop")+":reconcile", `{"planDigest": "a\u0000b"}`)).with(codes.InvalidArgument, "INVALID_REQUEST", "planDigest")
	equal(w, "operations", len(w.operations("")), 1)
}
