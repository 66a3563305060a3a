package reconcile_test

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/gkesim"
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

const (
	newLabel = `spec: {labels: {a: b}}`
	nightly  = `spec: {networking: {dataplane: LEGACY}, maintenance: {dailyStartTime: "20:00"}, nodePools: [{name: web, nodeCount: 1}]}`
)

func TestRecreatedNodesAreNoticedSoonAndWithFewReads(t *testing.T) {
	const legacy = `spec: {networking: {dataplane: LEGACY}, nodePools: [{name: web, nodeCount: 1}]}`
	onSimulator(t, gkesim.Options{OpTime: 20 * time.Second}, legacy, func(w *world) {
		w.finishes(w.apply(`spec: {networking: {networkPolicy: true}}`), time.Minute, "UpdateCluster SetNetworkPolicy")
		if len(w.Record.Rolls) == 0 {
			w.Fatal("GKE should still owe new nodes")
		}
		w.forgetCalls()
		w.until("the new nodes are noticed", time.Minute, func() bool { return len(w.Record.Rolls) == 0 }) // the next sweep is an hour away
		if len(w.reads) > 3 {
			w.Errorf("it read the cluster at %v", w.reads)
		}
	})
}
