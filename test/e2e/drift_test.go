package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/reconcile"
	"github.com/slipway/slipway/internal/store"
)

func relabel(value string) func(*containerpb.Cluster) {
	return func(c *containerpb.Cluster) { c.ResourceLabels["env"] = value }
}

func shrinkMachines(c *containerpb.Cluster) { pool(c, "jobs").Config.MachineType = "e2-small" }

func TestDriftPolicies(t *testing.T) {
	t.Parallel()
	const label, machine = "spec.labels[env] dev hacked", "spec.nodePools[jobs].machineType e2-standard-2 e2-small"
	for policy, want := range map[string]struct {
		drift, condition string
		writes           []string
	}{
		"REPORT":  {label + "; " + machine, "FALSE Reported", nil},
		"CORRECT": {machine, "FALSE NeedsConsent", []string{"SetLabels"}},
		"ENFORCE": {"", "TRUE", []string{"SetLabels", "UpdateNodePool"}},
	} {
		t.Run(policy, func(t *testing.T) {
			w := newWorld(t, sweeping)
			w.create("shop", twoPools+"driftPolicy: "+policy)
			w.changeOutside("shop", func(c *containerpb.Cluster) { relabel("hacked")(c); shrinkMachines(c) })
			w.until("a sweep notices", func() bool { return strings.Contains(w.events("shop"), "DRIFT_DETECTED") })
			cluster := w.settle("shop")
			equal(w, "drift", drift(cluster), want.drift)
			w.contains("condition", condition(cluster, "InSync"), want.condition)
			equal(w, "revision", cluster.GetRevision(), 1)
			w.wantWrites(want.writes...)
		})
	}
}

func TestAnUnchangedProjectCostsTwoCalls(t *testing.T) {
	w := newWorld(t, sweeping)
	w.create("shop", twoPools)
	w.create("auto", `spec: {mode: AUTOPILOT}`)
	w.awaitSweeps(3)
	before := w.refresh("auto")
	w.refresh("shop")
	w.sim.ClearCalls()
	w.awaitSweeps(4)
	for _, call := range w.sim.Calls() {
		if call.Method != "ListClusters" && !strings.Contains(call.Method, "ggregated") {
			t.Errorf("a sweep of unchanged clusters led to %s %s", call.Method, call.Resource)
		}
	}
	after := w.get("auto")
	equal(w, "drift", drift(after), "")
	equal(w, "the time of the last read moves", after.GetStatus().GetObserveTime().AsTime().After(before.GetStatus().GetObserveTime().AsTime()), true)
}

func TestWhatGKEDoesItselfIsNoDrift(t *testing.T) {
	w := newWorld(t, sweeping)
	before := w.create("shop", `{driftPolicy: ENFORCE, spec: {minVersion: "1.33", nodePools: [{name: web, minVersion: "1.33", autoscaling: {minNodes: 1, maxNodes: 5}}]}}`)
	w.must(w.sim.SetPoolSize(named("shop"), "web", 4))
	w.must(w.sim.AutoUpgradeControlPlane(named("shop"), ""))
	w.must(w.sim.AutoUpgradePool(named("shop"), "web", ""))
	w.must(w.sim.AddAutoprovisionedPool(named("shop"), "nap-1"))
	w.until("the status follows", func() bool {
		now := w.get("shop")
		web := poolStatus(now, "web")
		return poolStatus(now, "nap-1") != nil && web.GetTotalNodes() == 12 && web.GetVersion() != poolStatus(before, "web").GetVersion()
	})
	after := w.settle("shop")
	equal(w, "drift", drift(after), "")
	equal(w, "GKE's pool is managed", poolStatus(after, "nap-1").GetManaged(), false)
	equal(w, "etag", after.GetEtag(), before.GetEtag())
	w.succeeds(w.reconcile("shop", slipwayv1.Plan_DELETE_NODE_POOL))
	w.wantWrites()
}

func TestDataplaneAndPolicyChangesAreAlwaysNoticed(t *testing.T) {
	w := newWorld(t, sweeping)
	w.create("managed", `spec: {networking: {dataplane: LEGACY, networkPolicy: true}}`)
	w.create("unmanaged", `{}`)
	w.changeOutside("managed", func(c *containerpb.Cluster) { c.NetworkPolicy = nil })
	w.changeOutside("unmanaged", func(c *containerpb.Cluster) { c.NetworkConfig.DatapathProvider = 0 })
	w.until("both are noticed", func() bool {
		return drift(w.get("managed")) != "" && strings.Contains(w.events("unmanaged"), "spec.networking.dataplane went from V2 to LEGACY")
	})
	equal(w, "drift", drift(w.get("managed")), "spec.networking.networkPolicy true false")
	w.contains("condition", condition(w.get("managed"), "NetworkPolicyEnforced"), "FALSE")
	w.wantWrites()
}

func TestADataplaneChangeIsNoticedDuringAnOperation(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `{}`)
	release := w.sim.HoldOperations()
	op := w.accepted(w.update("shop", `spec: {labels: {a: b}, nodePools: [{name: more, nodeCount: 1}]}`))
	w.awaitWaitingFor(op, "GKE to finish")
	w.changeOutside("shop", func(c *containerpb.Cluster) { c.NetworkConfig.DatapathProvider = 0 })
	w.refresh("shop")
	release()
	w.succeeds(op, nil)
	w.contains("events", w.events("shop"), "spec.networking.dataplane went from V2 to LEGACY")
	equal(w, "our own changes, taken for someone else's", strings.Count(w.events("shop"), "CHANGED_OUTSIDE"), 1)
}

func TestAPatchGoesThroughWhileSomethingElseHasDrifted(t *testing.T) {
	w := newWorld(t)
	w.create("shop", twoPools)
	w.changeOutside("shop", shrinkMachines)
	w.settle("shop")
	w.succeeds(w.update("shop", `spec: {labels: {a: b}}`))
	w.wantWrites("SetLabels")
	w.refused(w.reconcile("shop", 0)).with(codes.FailedPrecondition, "IMPACT_EXCEEDED", "machineType")
	w.succeeds(w.reconcile("shop", slipwayv1.Plan_RECREATE_NODES))
	equal(w, "drift", drift(w.get("shop")), "")
}

func TestAFailedOrCancelledChangeNeverReturnsAsACorrection(t *testing.T) {
	w := newWorld(t, sweeping)
	w.create("shop", twoPools+"driftPolicy: ENFORCE")
	w.addFault(gkesim.Fault{Method: "SetLabels", Effect: gkesim.EffectError, Code: codes.InvalidArgument, Message: "no", Times: 1})
	w.fails(w.update("shop", `spec: {labels: {failed: x}}`)).with(codes.FailedPrecondition, "GKE_REFUSED")

	own, err := w.sim.StartOperation(gkesim.OwnOperation{Cluster: named("shop")})
	w.must(err)
	op := w.accepted(w.update("shop", `spec: {labels: {cancelled: x}}`, mask("spec.labels.cancelled", "spec.nodePools.jobs"), upTo(slipwayv1.Plan_DELETE_NODE_POOL)))
	w.must(w.cancel(op))
	w.fails(op, nil).with(codes.Canceled, "CANCELLED")
	w.must(w.sim.FinishOperation(own))

	// Not even alongside a correction of the same setting.
	w.changeOutside("shop", relabel("hacked"))
	w.until("the label is repaired", func() bool { return w.inGKE("shop").GetResourceLabels()["env"] == "dev" })
	w.settle("shop")
	equal(w, "labels, with the uid", len(w.inGKE("shop").GetResourceLabels()), 2)
	equal(w, "pools", len(w.inGKE("shop").GetNodePools()), 2)
}

func TestCorrectionsStopAfterFailing(t *testing.T) {
	w := newWorld(t)
	w.create("shop", twoPools)
	w.addFault(gkesim.Fault{Method: "SetLabels", Effect: gkesim.EffectError, Code: codes.InvalidArgument, Message: "no", Times: 1})
	w.changeOutside("shop", relabel("hacked"))
	w.settle("shop")
	w.contains("condition", condition(w.settle("shop"), "InSync"), "FALSE CorrectionFailed")
	w.wantWrites("SetLabels")
	w.succeeds(w.reconcile("shop", 0))
	w.changeOutside("shop", relabel("again"))
	equal(w, "drift, once corrections have resumed", drift(w.settle("shop")), "")
}

func TestCorrectionsStopForAFieldThatKeepsFlipping(t *testing.T) {
	w := newWorld(t)
	w.create("shop", twoPools)
	for range 5 {
		w.changeOutside("shop", relabel("theirs"))
		w.settle("shop")
	}
	w.contains("condition", condition(w.get("shop"), "InSync"), "FALSE Flapping", "spec.labels[env]")
	w.wantWrites("SetLabels", "SetLabels", "SetLabels")
}

func TestCorrectionsAreCappedAcrossTheFleet(t *testing.T) {
	w := newWorld(t, func(w *world) { w.config.Reconcile.MaxCorrections = 2 })
	ids := []string{"a", "b", "c"}
	for _, id := range ids {
		w.create(id, twoPools)
	}
	for _, id := range ids {
		w.changeOutside(id, relabel("hacked"))
		w.settle(id)
	}
	w.contains("condition", condition(w.get("c"), "InSync"), "FALSE FleetLimit")
	w.wantWrites("SetLabels", "SetLabels")
}

func TestAPauseStopsEveryWrite(t *testing.T) {
	onBothTransports(t, func(w *world) {
		w.create("shop", twoPools+"deletionProtection: false")
		paused, err := w.api.PauseCluster(w.Context(), &slipwayv1.PauseClusterRequest{Name: named("shop"), Reason: "incident"})
		w.must(err)
		equal(w, "reason", paused.GetPause().GetReason(), "incident")
		w.changeOutside("shop", relabel("on-call"))
		w.contains("condition", condition(w.settle("shop"), "InSync"), "FALSE Paused")
		w.refused(w.update("shop", `spec: {labels: {a: b}}`)).with(codes.FailedPrecondition, "PAUSED", "incident")
		w.refused(w.reconcile("shop", 0)).with(codes.FailedPrecondition, "PAUSED")
		w.refused(w.delete("shop")).with(codes.FailedPrecondition, "PAUSED")
		w.succeeds(w.update("shop", `annotations: {note: fine}`))
		w.wantWrites()

		_, err = w.api.ResumeCluster(w.Context(), &slipwayv1.ResumeClusterRequest{Name: named("shop")})
		w.must(err)
		equal(w, "drift", drift(w.settle("shop")), "")
		w.contains("events", w.events("shop"), "PAUSED", "RESUMED")
	})
}

func TestAPauseHoldsARunningOperationAndExpires(t *testing.T) {
	w := newWorld(t)
	w.create("shop", twoPools)
	pause := func(d time.Duration) {
		_, err := w.api.PauseCluster(w.Context(), &slipwayv1.PauseClusterRequest{Name: named("shop"), Duration: durationpb.New(d)})
		w.must(err)
	}
	release := w.sim.HoldOperations()
	op := w.accepted(w.update("shop", `spec: {labels: {a: b}, nodePools: [{name: more, nodeCount: 1}]}`))
	w.awaitWaitingFor(op, "GKE to finish")
	pause(time.Hour)
	release()
	w.awaitWaitingFor(op, "the pause")
	w.wantWrites("SetLabels")
	pause(time.Millisecond)
	w.succeeds(op, nil)
	equal(w, "pause", w.get("shop").GetPause(), nil)
}

func TestAMissingClusterIsCreatedAgainOnlyByReconcile(t *testing.T) {
	w := newWorld(t, sweeping)
	w.create("shop", twoPools+"driftPolicy: ENFORCE")
	w.sim.RemoveCluster(named("shop"))
	w.until("it is missed", func() bool { return w.get("shop").GetState() == slipwayv1.Cluster_MISSING })
	w.refused(w.update("shop", `spec: {labels: {a: b}}`)).with(codes.FailedPrecondition, "WRONG_STATE", "reconcile")
	w.settle("shop")
	w.contains("events", w.events("shop"), "WENT_MISSING")
	w.wantWrites()
	w.succeeds(w.reconcile("shop", 0))
	w.wantWrites("CreateCluster")
	equal(w, "state", w.get("shop").GetState(), slipwayv1.Cluster_ACTIVE)
}

func TestAPartialOrForbiddenListProvesNoAbsence(t *testing.T) {
	w := newWorld(t, sweeping)
	w.create("shop", twoPools)
	stillThere := func(why string) {
		w.Helper()
		w.awaitSweeps(3)
		equal(w, "state", w.get("shop").GetState(), slipwayv1.Cluster_ACTIVE)
		w.contains("condition", condition(w.get("shop"), "Swept"), "FALSE", why)
	}
	w.sim.SetMissingZones("europe-west1-b")
	stillThere("europe-west1-b")
	w.addFault(gkesim.Fault{Effect: gkesim.EffectError, Code: codes.PermissionDenied, Message: "access revoked"})
	w.refused(w.api.RefreshCluster(w.Context(), &slipwayv1.RefreshClusterRequest{Name: named("shop")})).with(codes.Unavailable, "UNAVAILABLE")
	stillThere("access revoked")
}

func TestTheOwnershipLabel(t *testing.T) {
	w := newWorld(t)
	uid := w.create("shop", twoPools+"driftPolicy: REPORT\ndeletionProtection: false").GetUid()
	w.changeOutside("shop", func(c *containerpb.Cluster) { c.ResourceLabels = map[string]string{"env": "hacked"} })
	w.settle("shop")
	equal(w, "only the missing label is put back", fmt.Sprint(w.inGKE("shop").GetResourceLabels()), "map[env:hacked slipway-uid:"+uid+"]")
	w.wantWrites("SetLabels")

	w.changeOutside("shop", func(c *containerpb.Cluster) { c.ResourceLabels["slipway-uid"] = "theirs" })
	w.contains("condition", condition(w.settle("shop"), "Ready"), "FALSE Claimed")
	w.fails(w.update("shop", `spec: {labels: {a: b}}`)).with(codes.AlreadyExists, "NAME_TAKEN", "theirs")
	w.fails(w.delete("shop")).with(codes.AlreadyExists, "NAME_TAKEN", "abandon")
	w.succeeds(w.api.DeleteCluster(w.Context(), &slipwayv1.DeleteClusterRequest{Name: named("shop"), Abandon: true}))
	w.wantWrites()
}

func TestAfterARestoreNothingIsReverted(t *testing.T) {
	w := newWorld(t)
	w.create("shop", twoPools)
	own, err := w.sim.StartOperation(gkesim.OwnOperation{Cluster: named("shop")})
	w.must(err)
	open := w.accepted(w.update("shop", `spec: {labels: {a: b}}`))
	w.awaitWaitingFor(open, own)
	w.stop()

	// What happened after the backup: a change, and a replacement.
	w.must(w.sim.FinishOperation(own))
	w.changeOutside("shop", func(c *containerpb.Cluster) { relabel("newer")(c); c.Id = "successor" })
	w.sim.ClearCalls()
	db, err := store.Open(w.Context(), w.config.DatabaseURL, store.Options{})
	w.must(err)
	defer db.Close()
	clusters, operations, err := reconcile.AfterRestore(w.Context(), db)
	w.must(err)
	equal(w, "held and aborted", [2]int{clusters, operations}, [2]int{1, 1})

	w.start()
	w.fails(open, nil).with(codes.Aborted, "DATABASE_RESTORED")
	w.contains("condition", condition(w.settle("shop"), "InSync"), "FALSE DatabaseRestored")
	w.wantWrites()
	w.succeeds(w.reconcile("shop", 0))
	w.changeOutside("shop", relabel("hacked"))
	equal(w, "drift, once corrections have resumed", drift(w.settle("shop")), "")
}

func TestATTLExpiresUnlessPaused(t *testing.T) {
	w := newWorld(t)
	before := w.create("brief", "ttl: 1h")
	equal(w, "protection", before.GetDeletionProtection(), false)
	equal(w, "lifetime", before.GetExpireTime().AsTime().Sub(before.GetCreateTime().AsTime()), time.Hour)
	w.refused(w.update("brief", "deletionProtection: true")).with(codes.InvalidArgument, "INVALID_SPEC", "ttl")
	w.succeeds(w.update("brief", "ttl: 1h"))
	equal(w, "revision after the same ttl", w.get("brief").GetRevision(), 1)
	w.succeeds(w.update("brief", "ttl: 1h", mask("ttl")))
	equal(w, "extended", w.get("brief").GetExpireTime().AsTime().After(before.GetExpireTime().AsTime()), true)

	_, err := w.api.PauseCluster(w.Context(), &slipwayv1.PauseClusterRequest{Name: named("brief")})
	w.must(err)
	expiry := w.response(w.succeeds(w.update("brief", "ttl: 1s"))).GetExpireTime().AsTime()
	w.until("the ttl has run out", func() bool { return time.Now().After(expiry) })
	equal(w, "state while paused", w.refresh("brief").GetState(), slipwayv1.Cluster_ACTIVE)
	_, err = w.api.ResumeCluster(w.Context(), &slipwayv1.ResumeClusterRequest{Name: named("brief")})
	w.must(err)
	w.until("it is deleted", func() bool { return !w.exists("brief") })
	w.wantWrites("DeleteCluster")
}
