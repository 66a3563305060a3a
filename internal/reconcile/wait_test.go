package reconcile_test

import (
	"context"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/tools/inmemory"
)

func TestAPausedOperationMakesNoCallAndNoPass(t *testing.T) {
	onVirtualClock(t, before, func(w *world) {
		const pause = 8 * time.Hour
		id := w.apply(newLabel)
		w.submit(&changev1.Change{Verb: changev1.Change_PAUSE, Duration: durationpb.New(pause)})
		w.forgetCalls()
		w.run(time.Millisecond) // the request's own pass, which finds the pause
		w.wantPhase(id, cluster.Paused)

		passes := w.Record.Pass
		w.run(pause - time.Second)
		w.wantNoCalls()
		if w.Record.Pass != passes {
			w.Errorf("there were %d passes in the pause", w.Record.Pass-passes)
		}
		w.finishes(id, 5*time.Second, "SetLabels")
	})
}

func TestALongWaitSlowsToOneReadAMinute(t *testing.T) {
	fault := func(f gkesim.Fault) func(*world) func() {
		return func(w *world) func() {
			w.must(w.sim.AddFault(f))
			return w.sim.ClearFaults
		}
	}
	for name, c := range map[string]struct {
		obstruct func(*world) (end func())
		phase    cluster.OperationPhase
	}{
		"GKE's own operation": {phase: cluster.Blocked, obstruct: func(w *world) func() {
			operation, err := w.sim.StartOperation(gkesim.OwnOperation{Cluster: w.Name.String()})
			w.must(err)
			return func() { w.must(w.sim.FinishOperation(operation)) }
		}},
		"GKE cannot be read": {phase: cluster.Retrying, obstruct: fault(gkesim.Fault{Method: "GetCluster", Effect: gkesim.EffectError})},
		"writes are limited": {phase: cluster.Retrying, obstruct: fault(gkesim.Fault{
			Method: "SetLabels", Effect: gkesim.EffectError, Code: codes.ResourceExhausted, Message: "Quota exceeded for quota metric 'Write requests'",
		})},
	} {
		t.Run(name, func(t *testing.T) {
			onVirtualClock(t, before, func(w *world) {
				end := c.obstruct(w)
				id := w.apply(newLabel)
				w.run(5 * time.Minute)
				w.forgetCalls()
				w.run(3 * time.Hour)
				w.wantPhase(id, c.phase)

				if len(w.reads) < 90 {
					w.Errorf("%d reads in three hours are too few to notice the end of the wait soon", len(w.reads))
				}
				for i := 1; i < len(w.reads); i++ {
					if gap := w.reads[i].Sub(w.reads[i-1]); gap < time.Minute {
						w.Fatalf("the read at %v came %v after the one before", w.reads[i], gap)
					}
				}
				if methods := slices.Compact(w.calls()); c.phase == cluster.Blocked && !slices.Equal(methods, []string{"GetCluster"}) {
					w.Errorf("it should read the cluster alone, and called %v", methods)
				}
				end()
				w.finishes(id, 90*time.Second, "SetLabels")
			})
		})
	}
}

func TestAPacedOperationMakesNoCallBeforeItsSlot(t *testing.T) {
	// The job sleeps through the shorter wait, and ends for the longer.
	for _, wait := range []time.Duration{5 * time.Second, 10 * time.Minute} {
		t.Run(wait.String(), func(t *testing.T) {
			onVirtualClock(t, before, func(w *world) {
				w.NextSlot = time.Now().Add(wait)
				id := w.apply(newLabel)
				passes := w.Record.Pass + 1 // the one that takes the slot
				w.run(wait - time.Millisecond)
				w.wantPhase(id, cluster.Paced)
				w.wantNoCalls()
				if w.Record.Pass != passes {
					w.Errorf("there were %d more passes before the slot", w.Record.Pass-passes)
				}
				w.finishes(id, 5*time.Second, "SetLabels")
			})
		})
	}
}

func TestAMigrationDoesNotReadUntilItsWindowOpens(t *testing.T) {
	const nightly = `spec: {networking: {dataplane: LEGACY}, maintenance: {dailyStartTime: "20:00"}, nodePools: [{name: web, nodeCount: 1}]}`
	onVirtualClock(t, nightly, func(w *world) {
		opens := morning.Add(10 * time.Hour)
		id := w.apply(`spec: {networking: {dataplane: V2}}`)
		w.run(5 * time.Second)
		w.wantPhase(id, cluster.Aside)
		w.wantWrites("UpdateCluster")

		w.forgetCalls()
		w.run(time.Until(opens) - time.Millisecond)
		w.wantPhase(id, cluster.Aside)
		w.wantNoCalls()

		w.finishes(id, 5*time.Minute, "")
		if got := w.sim.Cluster(w.Name.String()).GetNetworkConfig().GetDatapathProvider().String(); got != "ADVANCED_DATAPATH" {
			w.Errorf("the dataplane is %s", got)
		}
	})
}

const newLabel = `spec: {labels: {a: b}}`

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
}

// onVirtualClock runs a test on a cluster that has just been created from the YAML.
func onVirtualClock(t *testing.T, yaml string, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(morning)) // a bubble starts in the year 2000
		w := &world{TB: t, Name: spec.Name{Project: "acme-dev", Location: "europe-west1", Cluster: "shop"}, sim: gkesim.New(gkesim.Options{})}
		var err error
		w.Slipway, err = inmemory.New(w.Name, w.sim, func(ctx context.Context, method string, request, reply proto.Message) error {
			if path.Base(method) == "GetCluster" {
				w.reads = append(w.reads, time.Now())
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
	patch := &slipwayv1.Cluster{}
	_, err := document.Read("patch.yaml", strings.NewReader(yaml), patch)
	w.must(err)
	consent := &changev1.Consent{MaxImpact: slipwayv1.Plan_RECREATE_NODES, AllowPreview: true}
	return w.submit(&changev1.Change{Verb: changev1.Change_APPLY, Patch: patch, Consent: consent}).ID
}

// run lets time pass, with the passes and the sweeps that fall in it.
func (w *world) run(d time.Duration) {
	w.Helper()
	_, err := w.Run(w.Context(), d, func() bool { return false })
	w.must(err)
}

// finishes fails unless the operation succeeds within the limit.
func (w *world) finishes(id string, limit time.Duration, writes string) {
	w.Helper()
	ended, err := w.Run(w.Context(), limit, func() bool { return w.Ended[id] != nil })
	w.must(err)
	if !ended {
		w.Fatalf("after %v, the operation still waits for %q", limit, w.Record.Operation(id).Metadata.GetWaitingFor())
	}
	if failure := w.Ended[id].Error; failure != nil {
		w.Fatalf("the operation failed: %v", failure)
	}
	w.wantWrites(writes)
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
