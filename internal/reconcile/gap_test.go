package reconcile_test

import (
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/gkesim"
)

const (
	toV2          = `spec: {networking: {dataplane: V2}}`
	tonightOpens  = "2026-12-21T20:00:00Z"
	offAndMigrate = "SetNetworkPolicy UpdateCluster"
)

func withCalico(window string) string {
	return `{deletionProtection: false, spec: {networking: {dataplane: LEGACY, networkPolicy: true}, maintenance: ` + window + `, nodePools: [` + twoPools + `]}}`
}

func (w *world) withGap(yaml string) *changev1.Change {
	w.Helper()
	change := w.change(yaml)
	change.Consent.AllowPolicyGap = true
	return change
}

func (w *world) wantCondition(kind, want string) {
	w.Helper()
	got := "absent"
	for _, c := range w.Record.Status.GetConditions() {
		if c.GetType() == kind {
			got = c.GetStatus().String() + " " + c.GetReason()
		}
	}
	if got != want {
		w.Errorf("%s is %s, want %s", kind, got, want)
	}
}

func (w *world) wantRefused(change *changev1.Change, words string) {
	w.Helper()
	if _, err := w.Submit(w.Context(), change); fault.ReasonOf(err) != fault.WrongState || !strings.Contains(err.Error(), words) {
		w.Fatalf("%s should be refused with %q, and got %v", change.GetVerb(), words, err)
	}
}

func cancel(id string) *changev1.Change {
	return &changev1.Change{Verb: changev1.Change_CANCEL, OperationId: id}
}

// inTheGap runs a test on a cluster whose Calico is off, while GKE is too busy to take the migration.
func inTheGap(t *testing.T, test func(w *world, migration string)) {
	t.Helper()
	onVirtualClock(t, withCalico("{}"), func(w *world) {
		w.must(w.sim.AddFault(gkesim.Fault{Method: "UpdateCluster", Effect: gkesim.EffectError, Code: codes.ResourceExhausted}))
		migration := w.submit(w.withGap(toV2)).ID
		w.run(5 * time.Minute)
		w.wantWrites("SetNetworkPolicy")
		w.sim.ClearFaults()
		test(w, migration)
	})
}

func TestAMigrationFromCalicoStartsInTheWindow(t *testing.T) {
	for name, send := range map[string]func(*world, *changev1.Change) string{
		"with its plan's digest": func(w *world, change *changev1.Change) string {
			reviewed, err := w.Decide(w.Context(), change)
			w.must(err)
			change.Consent.PlanDigest = reviewed.Plan.GetDigest()
			return w.submit(change).ID
		},
		"held": func(w *world, change *changev1.Change) string { return w.later(change, time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			onVirtualClock(t, withCalico(tonight), func(w *world) {
				migration := send(w, w.withGap(`spec: {labels: {a: b}, networking: {dataplane: V2, fqdnNetworkPolicy: true}}`))
				w.run(time.Hour)
				w.wantWrites("")
				w.wantCondition("NetworkPolicyEnforced", "TRUE Calico")
				w.finishes(w.apply(`spec: {nodePools: [{name: web, nodeCount: 2}]}`), time.Minute, "SetNodePoolSize")
				w.run(time.Hour)

				w.writesAt(migration, tonightOpens, "SetLabels "+offAndMigrate+" UpdateCluster")
				w.wantCondition("NetworkPolicyEnforced", "TRUE DataplaneV2")
				w.wantCondition("DataplaneSettled", "absent")
				w.wantCondition("Applied", "TRUE Verified")
			})
		})
	}
}

func TestAMigrationThatWaitsToTurnCalicoOffCanBeCancelled(t *testing.T) {
	onVirtualClock(t, withCalico(tonight), func(w *world) {
		migration := w.stepsAside(w.withGap(toV2))
		w.submit(cancel(migration))
		w.fails(migration, "cancelled")
		w.run(48 * time.Hour)
		w.wantWrites("")
	})
}

func TestAFileThatRepeatsAWaitingMigrationMakesItsOtherChanges(t *testing.T) {
	onVirtualClock(t, withCalico(tonight), func(w *world) {
		migration := w.stepsAside(w.withGap(toV2))
		file := w.masked(strings.NewReplacer("LEGACY", "V2", "nodeCount: 5", "nodeCount: 2").Replace(withCalico(tonight)), "*")
		file.Consent = nil
		w.finishes(w.submit(file).ID, time.Minute, "SetNodePoolSize")
		w.run(time.Hour)
		w.writesAt(migration, tonightOpens, offAndMigrate)
	})
}

func TestCalicoStaysOnUntilTheWindowThatTheRequestSets(t *testing.T) {
	onVirtualClock(t, withCalico(`{dailyStartTime: "03:00"}`), func(w *world) {
		migration := w.stepsAside(w.withGap(`spec: {networking: {dataplane: V2}, maintenance: ` + tonight + `}`))
		w.wantWrites("SetMaintenancePolicy")
		w.run(time.Hour)
		w.writesAt(migration, tonightOpens, offAndMigrate)
	})
}

func TestNeitherACancelNorAFreezeStopsAMigrationOnceCalicoIsOff(t *testing.T) {
	inTheGap(t, func(w *world, migration string) {
		stillInTheGap := func() {
			w.wantCondition("NetworkPolicyEnforced", "FALSE PolicyGap")
			w.wantCondition("DataplaneSettled", "FALSE Migrating")
			w.wantRefused(cancel(migration), "turned Calico off")
		}
		stillInTheGap()
		w.wantRefused(&changev1.Change{Verb: changev1.Change_ABANDON}, "turned Calico off")

		w.freezeFromOutside(time.Hour)
		w.run(10 * time.Minute)
		w.wantWrites(offAndMigrate)
		stillInTheGap()
		w.finishes(migration, 2*time.Hour, offAndMigrate)
	})
}

func TestUnreadableGKEIsWaitedOutOnceCalicoIsOff(t *testing.T) {
	inTheGap(t, func(w *world, migration string) {
		w.must(w.sim.AddFault(gkesim.Fault{Method: "GetCluster", Effect: gkesim.EffectError, Code: codes.PermissionDenied, Times: 20}))
		w.finishes(migration, time.Hour, offAndMigrate)
	})
}

func TestCalicoGoesBackOnIfTheClusterDoesNotMigrate(t *testing.T) {
	spoil := func(effect gkesim.Effect) func(*world) {
		return func(w *world) {
			w.must(w.sim.AddFault(gkesim.Fault{Method: "UpdateCluster", Effect: effect, Code: codes.InvalidArgument, Message: "not today"}))
		}
	}
	for name, c := range map[string]struct {
		happen      func(*world)
		why, writes string
	}{
		"refused": {spoil(gkesim.EffectError), "not today", ""},
		"failed":  {spoil(gkesim.EffectFailOperation), "not today", "UpdateCluster "},
		"ignored": {spoil(gkesim.EffectIgnore), "still reads LEGACY", "UpdateCluster "},
		"refused in a freeze": {func(w *world) {
			w.freezeFromOutside(time.Hour)
			spoil(gkesim.EffectError)(w)
		}, "not today", ""},
		"no longer eligible": {func(w *world) {
			live := w.sim.Cluster(w.Name.String())
			live.NodePools[0].Version = "1.34.9-gke.1322000"
			w.must(w.sim.PutCluster(w.Name.String(), live))
		}, "cannot migrate", ""},
	} {
		t.Run(name, func(t *testing.T) {
			inTheGap(t, func(w *world, migration string) {
				c.happen(w)
				w.fails(migration, c.why)
				w.fails(migration, "Calico is back on")
				w.run(2 * time.Hour)
				w.wantWrites("SetNetworkPolicy " + c.writes + "SetNetworkPolicy")
				w.wantCondition("NetworkPolicyEnforced", "TRUE Calico")
				w.wantCondition("DataplaneSettled", "absent")
				w.wantCondition("InSync", "TRUE NoDrift")
				w.wantCondition("Applied", "FALSE Unapplied")
			})
		})
	}
}

func TestAnOperationSaysIfCalicoCannotGoBackOn(t *testing.T) {
	inTheGap(t, func(w *world, migration string) {
		for _, method := range []string{"UpdateCluster", "SetNetworkPolicy"} {
			w.must(w.sim.AddFault(gkesim.Fault{Method: method, Effect: gkesim.EffectError, Code: codes.InvalidArgument}))
		}
		w.fails(migration, "NetworkPolicies are not enforced, as Calico could not be turned back on")
		w.wantCondition("NetworkPolicyEnforced", "FALSE Disabled")
		w.sim.ClearFaults()
		w.finishes(w.submit(w.withGap(toV2)).ID, time.Minute, offAndMigrate)
	})
}

func TestADeleteEndsAMigrationOnceCalicoIsOff(t *testing.T) {
	inTheGap(t, func(w *world, migration string) {
		w.finishes(w.submit(&changev1.Change{Verb: changev1.Change_DELETE}).ID, 2*time.Minute, "SetNetworkPolicy DeleteCluster")
		w.fails(migration, "cancelled")
	})
}

func TestAMigrationGoesOnIfTheDeleteThatPassedItIsCancelled(t *testing.T) {
	inTheGap(t, func(w *world, migration string) {
		w.must(w.sim.AddFault(gkesim.Fault{Method: "DeleteCluster", Effect: gkesim.EffectError, Code: codes.ResourceExhausted}))
		deletion := w.submit(&changev1.Change{Verb: changev1.Change_DELETE}).ID
		w.run(2 * time.Minute)
		w.wantPhase(migration, cluster.Aside)
		w.submit(cancel(deletion))
		w.finishes(migration, 5*time.Minute, offAndMigrate)
		if got := w.sim.Cluster(w.Name.String()).GetNetworkConfig().GetDatapathProvider(); got != containerpb.DatapathProvider_ADVANCED_DATAPATH {
			w.Errorf("the dataplane is %v", got)
		}
	})
}
