package reconcile_test

import (
	"fmt"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
)

const (
	tonight  = `{dailyStartTime: "20:00"}`
	twoPools = `{name: sys, nodeCount: 1}, {name: web, nodeCount: 5}`
)

func wholeSpec(dataplane string, dnsCache bool, window, pools string) string {
	return fmt.Sprintf(`{deletionProtection: false, spec: {networking: {dataplane: %s}, addons: {dnsCache: %t}, maintenance: %s, nodePools: [%s]}}`,
		dataplane, dnsCache, window, pools)
}

// duringAMigration runs a test on a cluster whose migration waits for tonight's window.
func duringAMigration(t *testing.T, test func(w *world, migration string)) {
	t.Helper()
	onVirtualClock(t, wholeSpec("LEGACY", false, tonight, twoPools), func(w *world) {
		migration := w.stepsAside(w.masked(wholeSpec("V2", false, tonight, twoPools), "*"))
		w.forgetCalls()
		test(w, migration)
	})
}

func (w *world) masked(yaml string, mask ...string) *changev1.Change {
	w.Helper()
	change := w.change(yaml)
	change.Mask, change.Consent.MaxImpact = mask, slipwayv1.Plan_REPLACE_CLUSTER
	return change
}

func (w *world) stepsAside(change *changev1.Change) string {
	w.Helper()
	id := w.submit(change).ID
	w.run(time.Minute)
	w.wantPhase(id, cluster.Aside)
	return id
}

func TestAChangeThatWaitsForAMigrationHoldsUpNothingElse(t *testing.T) {
	duringAMigration(t, func(w *world, migration string) {
		dnsCache := w.stepsAside(w.change(`spec: {addons: {dnsCache: true}}`))

		w.apply(`driftPolicy: REPORT`)
		w.must(w.sim.SetPoolSize(w.Name.String(), "web", 1))
		w.finishes(w.reconcile(), time.Minute, "SetNodePoolSize")

		w.forgetCalls()
		openWindow := w.submit(w.masked(wholeSpec("V2", true, `{anytime: true}`, twoPools), "*")).ID
		w.finishes(openWindow, time.Minute, "SetMaintenancePolicy")
		w.finishes(migration, time.Hour, "SetMaintenancePolicy")
		w.finishes(dnsCache, time.Hour, "SetMaintenancePolicy UpdateCluster")
	})
}

func TestTheSameFileAgainSucceedsOnlyWithTheMigration(t *testing.T) {
	duringAMigration(t, func(w *world, migration string) {
		again := w.stepsAside(w.masked(wholeSpec("V2", false, tonight, twoPools), "*"))
		w.finishes(migration, 11*time.Hour, "")
		w.finishes(again, time.Minute, "")
	})
}

func TestAWholeSpecSeesThroughAMigrationWhoseOperationFailed(t *testing.T) {
	duringAMigration(t, func(w *world, migration string) {
		setStatus := func(status containerpb.Cluster_Status) {
			live := w.sim.Cluster(w.Name.String())
			live.Status = status
			w.must(w.sim.PutCluster(w.Name.String(), live))
		}
		setStatus(containerpb.Cluster_ERROR)
		w.Wake()
		w.fails(migration, "ERROR")
		setStatus(containerpb.Cluster_RUNNING)

		whole := w.masked(wholeSpec("V2", false, tonight, twoPools), "*")
		whole.Patch.Spec.Labels = map[string]string{"env": "prod"}
		w.finishes(w.stepsAside(whole), 11*time.Hour, "SetLabels")
	})
}

func TestAPoolIsNotDeletedBeforeASuccessorThatWaits(t *testing.T) {
	start := func(w *world) (add, remove string) {
		w.stepsAside(w.change(`spec: {addons: {dnsCache: true}}`))
		add = w.stepsAside(w.change(`spec: {addons: {dnsCache: false}, nodePools: [{name: web2, nodeCount: 5}]}`))
		remove = w.stepsAside(w.masked(`spec: {}`, "spec.nodePools.web"))
		w.wantWrites("")
		return add, remove
	}
	t.Run("it follows", func(t *testing.T) {
		duringAMigration(t, func(w *world, _ string) {
			_, remove := start(w)
			w.finishes(remove, 96*time.Hour, "UpdateCluster UpdateCluster CreateNodePool DeleteNodePool")
		})
	})
	t.Run("the successor is cancelled", func(t *testing.T) {
		duringAMigration(t, func(w *world, _ string) {
			add, remove := start(w)
			w.submit(&changev1.Change{Verb: changev1.Change_CANCEL, OperationId: add})
			w.fails(remove, "this pool was never made")
			w.wantWrites("")
		})
	})
}

func TestAPlanReviewedDuringAMigrationIsCarriedOut(t *testing.T) {
	for name, c := range map[string]struct {
		yaml string
		mask []string
	}{
		"a label":                 {yaml: newLabel},
		"a field that must wait":  {yaml: `spec: {labels: {a: b}, addons: {dnsCache: true}}`},
		"a replacement":           {yaml: `spec: {networking: {podCidr: 10.64.0.0/14}}`},
		"a whole spec":            {wholeSpec("V2", false, tonight, `{name: sys, nodeCount: 2}, {name: web, nodeCount: 5}`), []string{"*"}},
		"a whole spec that waits": {wholeSpec("V2", true, tonight, `{name: sys, nodeCount: 2}, {name: web2, nodeCount: 5}`), []string{"*"}},
	} {
		t.Run(name, func(t *testing.T) {
			duringAMigration(t, func(w *world, migration string) {
				change := w.masked(c.yaml, c.mask...)
				plan := proto.CloneOf(change)
				plan.Verb = changev1.Change_PLAN
				reviewed, err := w.Decide(w.Context(), plan)
				w.must(err)
				change.Consent.PlanDigest = reviewed.Plan.GetDigest()
				id := w.submit(change).ID

				w.until("both have ended", 72*time.Hour, func() bool { return w.Ended[id] != nil && w.Ended[migration] != nil })
				if w.Ended[id].Error != nil || w.Ended[migration].Error != nil || len(w.Record.Unapplied()) > 0 {
					w.Errorf("the change ended with %v and the migration with %v; unapplied: %v", w.Ended[id].Error, w.Ended[migration].Error, w.Record.Unapplied())
				}
			})
		})
	}
}
