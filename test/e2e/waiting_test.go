package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// closedWindow is a time of day that is hours away, and stays the same for the whole run.
var closedWindow = time.Now().UTC().Add(10 * time.Hour).Format("15:04")

func withClosedWindow(dataplane string, nodes int) string {
	return fmt.Sprintf(`{deletionProtection: false, spec: {labels: {env: dev}, networking: {dataplane: %s}, addons: {dnsCache: false},
  maintenance: {dailyStartTime: %q}, nodePools: [{name: web, nodeCount: %d}]}}`, dataplane, closedWindow, nodes)
}

// migrate moves a cluster to Dataplane V2, and returns once that waits for the maintenance window.
func (w *world) migrate(id string) *operation {
	w.Helper()
	migration := w.accepted(w.update(id, `spec: {networking: {dataplane: V2}}`, allowPreview, upTo(slipwayv1.Plan_RECREATE_NODES)))
	w.awaitWaitingFor(migration, "migrat")
	return migration
}

func (w *world) createAndMigrate(id string) *operation {
	w.Helper()
	w.create(id, withClosedWindow("LEGACY", 1))
	return w.migrate(id)
}

// finishMigration checks that a migration is still open, and that it succeeds in the next window.
func (w *world) finishMigration(id string, migration *operation) {
	w.Helper()
	equal(w, "the migration has ended before its window", w.latest(migration).GetDone(), false)
	w.sim.Advance(24 * time.Hour)
	w.succeeds(migration, nil)
	equal(w, "dataplane", w.inGKE(id).GetNetworkConfig().GetDatapathProvider(), containerpb.DatapathProvider_ADVANCED_DATAPATH)
}

// turnOnDNSCache asks for a change that GKE does not take during a migration.
func (w *world) turnOnDNSCache(id string) *operation {
	w.Helper()
	return w.accepted(w.update(id, `spec: {addons: {dnsCache: true}}`, upTo(slipwayv1.Plan_RECREATE_NODES)))
}

// wantNoPolling checks that, once the server has taken in what has happened, many
// sweeps go by with no other call to GKE and no write to the cluster's operations.
func (w *world) wantNoPolling(id string) {
	w.Helper()
	versions := func() string {
		return w.queryText(`SELECT string_agg(xmin::text, ' ' ORDER BY position) FROM operations WHERE cluster_name = $1`, named(id))
	}
	w.refresh(id)
	w.awaitSweeps(2) // one that began before that read may yet set off another
	w.refresh(id)
	w.sim.ClearCalls()
	before := versions()
	w.awaitSweeps(25)
	expect(w, "calls beside the sweeps'", strings.Join(w.callsBesideSweeps(), " "), "")
	expect(w, "versions of the operations' rows", versions(), before)
}

func TestAMigrationThatWaitsForItsWindowHoldsUpNothingElse(t *testing.T) {
	eachCase(t, map[string]func(*world){
		"a resize": func(w *world) {
			w.succeeds(w.update("shop", `spec: {nodePools: [{name: web, nodeCount: 2}]}`))
			equal(w, "size", w.size("shop", "web"), 2)
		},
		"the whole spec, with a resize": func(w *world) {
			w.succeeds(w.update("shop", withClosedWindow("V2", 2), mask("*")))
			equal(w, "size", w.size("shop", "web"), 2)
		},
		"a correction": func(w *world) {
			w.changeOutside("shop", relabel("hacked"))
			w.until("a correction has succeeded", func() bool { return len(w.operations("verb = CORRECT AND done AND NOT failed")) > 0 })
			equal(w, "label", w.inGKE("shop").GetResourceLabels()["env"], "dev")
		},
		"an update that fails": func(w *world) {
			w.refuseCalls("SetLabels")
			w.fails(w.update("shop", `spec: {labels: {a: b}}`)).with(codes.FailedPrecondition, "GKE_REFUSED")
		},
	}, func(w *world, meanwhile func(*world)) {
		migration := w.createAndMigrate("shop")
		meanwhile(w)
		w.finishMigration("shop", migration)
		equal(w, "times that GKE was asked to migrate", w.countCalls("UpdateCluster"), 1)
		w.contains("condition", condition(w.get("shop"), "InSync"), "TRUE")
	}, built, sweeping)
}

func TestTheWindowCanBeOpenedForAMigrationThatWaits(t *testing.T) {
	w := newWorld(t, built, sweeping)
	migration := w.createAndMigrate("shop")
	w.succeeds(w.update("shop", `spec: {maintenance: {anytime: true}}`, mask("spec.maintenance")))
	w.succeeds(migration, nil)
	w.wantWrites("UpdateCluster", "SetMaintenancePolicy")
	w.contains("condition", condition(w.get("shop"), "Applied"), "TRUE")
}

func TestATTLExpiresWhileAMigrationWaits(t *testing.T) {
	w := newWorld(t, built, sweeping)
	migration := w.createAndMigrate("shop")
	w.succeeds(w.update("shop", "ttl: 1s"))
	w.until("the cluster is deleted", func() bool { return !w.exists("shop") })
	equal(w, "clusters in GKE", len(w.sim.Clusters()), 0)
	w.failed(migration, nil)
}

func TestAChangeThatAMigrationBlocksSaysWhichOperationItWaitsFor(t *testing.T) {
	eachCase(t, map[string]func(w *world, migration, blocked *operation){
		"and follows it": func(w *world, migration, blocked *operation) {
			w.finishMigration("shop", migration)
			w.succeeds(blocked, nil)
		},
		"and can be cancelled alone": func(w *world, migration, blocked *operation) {
			w.must(w.cancel(blocked))
			w.fails(blocked, nil).with(codes.Canceled, "CANCELLED")
			w.finishMigration("shop", migration)
		},
		"and outlives its cancellation": func(w *world, migration, blocked *operation) {
			w.must(w.cancel(migration))
			w.fails(migration, nil).with(codes.Canceled, "CANCELLED")
			w.sim.Advance(24 * time.Hour) // GKE migrates all the same
			w.succeeds(blocked, nil)
		},
		"and outlives its failure": func(w *world, migration, blocked *operation) {
			w.changeOutside("shop", func(c *containerpb.Cluster) {
				c.NetworkConfig.DatapathProvider = containerpb.DatapathProvider_LEGACY_DATAPATH
			})
			w.sim.Advance(24 * time.Hour)
			w.failed(migration, nil)
			w.succeeds(blocked, nil)
		},
	}, func(w *world, then func(w *world, migration, blocked *operation)) {
		migration := w.createAndMigrate("shop")
		blocked := w.turnOnDNSCache("shop")
		equal(w, "steps", len(w.metadata(blocked).GetSteps()), 1)
		w.awaitWaitingFor(blocked, migration.GetName())
		w.wantWrites("UpdateCluster")
		then(w, migration, blocked)
		equal(w, "the DNS cache is on", w.inGKE("shop").GetAddonsConfig().GetDnsCacheConfig().GetEnabled(), w.latest(blocked).GetError() == nil)
	}, built, sweeping)
}

func TestWaitingForAWindowCostsNoCalls(t *testing.T) {
	w := newWorld(t, built, sweeping)
	migration := w.createAndMigrate("shop")
	w.wantNoPolling("shop")
	w.finishMigration("shop", migration)
}

func TestWaitingForAPauseCostsNoCalls(t *testing.T) {
	eachCase(t, map[string]func(*world) *operation{
		"between two steps": func(w *world) *operation {
			defer w.sim.HoldOperations()()
			op := w.accepted(w.update("shop", `spec: {labels: {a: b}, nodePools: [{name: more, nodeCount: 1}]}`))
			w.awaitWaitingFor(op, "GKE to finish")
			w.must(w.pause("shop"))
			return op
		},
		"before a delete has begun": func(w *world) *operation {
			w.restart(withoutWorker)
			defer w.restart(withWorker)
			op := w.accepted(w.delete("shop"))
			w.must(w.pause("shop"))
			return op
		},
	}, func(w *world, pauseAnOperation func(*world) *operation) {
		w.create("shop", unprotected)
		op := pauseAnOperation(w)
		w.awaitWaitingFor(op, "the pause")
		w.wantNoPolling("shop")
		w.must(w.resume("shop"))
		w.succeeds(op, nil)
	}, built, sweeping)
}
