package reconcile_test

import (
	"context"
	"path"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/tools/inmemory"
)

// morning is when each test on the virtual clock begins.
var morning = time.Date(2026, time.December, 21, 10, 0, 0, 0, time.UTC)

// A world is one cluster, with the real admission and worker, in memory.
type world struct {
	testing.TB
	*inmemory.Slipway
	Name spec.Name
	sim  *gkesim.Sim
	// reads is the time of each GetCluster, which the simulator's log lacks.
	reads []time.Time
	// stale, if not nil, is what the next GetCluster shows.
	stale *containerpb.Cluster
}

// onVirtualClock runs a test on a cluster that has just been created from the YAML.
func onVirtualClock(t *testing.T, yaml string, test func(*world)) {
	t.Helper()
	onSimulator(t, gkesim.Options{}, yaml, test)
}

// onSimulator is onVirtualClock, with options for the simulator.
func onSimulator(t *testing.T, options gkesim.Options, yaml string, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(morning)) // a bubble starts in the year 2000
		w := &world{TB: t, Name: spec.Name{Project: "acme-dev", Location: "europe-west1", Cluster: "shop"}, sim: gkesim.New(options)}
		var err error
		w.Slipway, err = inmemory.New(w.Name, w.sim, func(ctx context.Context, method string, request, reply proto.Message) error {
			if path.Base(method) == "GetCluster" {
				w.reads = append(w.reads, time.Now())
				if stale := w.stale; stale != nil {
					w.stale = nil
					proto.Merge(reply, stale)
					return nil
				}
			}
			return w.sim.Invoke(ctx, method, request, reply)
		})
		w.must(err)
		defer w.Close()
		w.finishes(w.apply(yaml), time.Minute, "CreateCluster")
		w.forgetCalls()
		test(w)
	})
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) submit(change *changev1.Change) *cluster.Operation {
	w.Helper()
	decision, err := w.Submit(w.Context(), change)
	w.must(err)
	return decision.Operation
}

// apply has a patch accepted, and returns the id of its operation.
func (w *world) apply(yaml string) string {
	w.Helper()
	return w.submit(w.change(yaml)).ID
}

// change returns the change that applies a patch, with consent to recreate nodes.
func (w *world) change(yaml string) *changev1.Change {
	w.Helper()
	patch := &slipwayv1.Cluster{}
	_, err := document.Read("patch.yaml", strings.NewReader(yaml), patch)
	w.must(err)
	consent := &changev1.Consent{MaxImpact: slipwayv1.Plan_RECREATE_NODES, AllowPreview: true}
	return &changev1.Change{Verb: changev1.Change_APPLY, Patch: patch, Consent: consent}
}

// run lets time pass, with the passes and the sweeps that fall in it.
func (w *world) run(d time.Duration) {
	w.Helper()
	_, err := w.Run(w.Context(), d, func() bool { return false })
	w.must(err)
}

// until lets time pass until something has happened, which must be within the limit.
func (w *world) until(what string, limit time.Duration, happened func() bool) {
	w.Helper()
	inTime, err := w.Run(w.Context(), limit, happened)
	w.must(err)
	if !inTime {
		w.Fatalf("it took more than %v until %s; the status is %v", limit, what, w.Record.Status)
	}
}

// finishes fails the test unless the operation succeeds within the limit.
func (w *world) finishes(id string, limit time.Duration, writes string) {
	w.Helper()
	w.until("the operation ended", limit, func() bool { return w.Ended[id] != nil })
	if failure := w.Ended[id].Error; failure != nil {
		w.Fatalf("the operation failed: %v", failure)
	}
	w.wantWrites(writes)
}

// fails fails the test unless the operation fails within a day, with the text in its error.
func (w *world) fails(id, text string) {
	w.Helper()
	w.until("the operation ended", 24*time.Hour, func() bool { return w.Ended[id] != nil })
	if failure := w.Ended[id].Error; failure == nil || !strings.Contains(failure.GetMessage(), text) {
		w.Fatalf("the operation should fail with %q, and ended with %v", text, failure)
	}
}

func (w *world) wantPhase(id string, want cluster.OperationPhase) {
	w.Helper()
	op := w.Record.Operation(id)
	if op == nil {
		w.Fatalf("the operation should be %s, and has ended: %v", want, w.Ended[id].Error)
	}
	if op.Phase != want {
		w.Fatalf("the operation should be %s, and is %s, waiting for %q", want, op.Phase, op.Metadata.GetWaitingFor())
	}
}

func (w *world) forgetCalls() {
	w.sim.ClearCalls()
	w.reads = nil
}

// calls returns the methods called, but for the two lists of a sweep, which a
// project costs whether or not anything waits.
func (w *world) calls() (methods []string) {
	for _, call := range w.sim.Calls() {
		if call.Method != "ListClusters" && call.Method != "AggregatedListInstanceGroupManagers" {
			methods = append(methods, call.Method)
		}
	}
	return methods
}

func (w *world) wantNoCalls() {
	w.Helper()
	if methods := w.calls(); len(methods) > 0 {
		w.Errorf("while it waited, it called %v", methods)
	}
}

// wantWrites compares the writes that GKE has accepted since the calls were last forgotten.
func (w *world) wantWrites(want string) {
	w.Helper()
	var accepted []string
	for _, call := range w.sim.Calls() {
		if call.Write && call.Code == codes.OK {
			accepted = append(accepted, call.Method)
		}
	}
	if got := strings.Join(accepted, " "); got != want {
		w.Errorf("GKE accepted %q, want %q", got, want)
	}
}
