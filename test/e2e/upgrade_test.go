package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/migrations"
	"github.com/slipway/slipway/tools/devtest"
)

// These tests run the real server of the last release before and beside this version's, on one database.

const (
	relabelled = `spec: {labels: {a: b}}`
	twoSteps   = `spec: {labels: {a: b}, nodePools: [{name: more, nodeCount: 1}]}`
)

func TestOperationsThatTheLastReleaseLeftOpenFinish(t *testing.T) {
	w := newWorld(t, released, emptyDatabase)
	w.putForeign("adopting")
	w.createAll(map[string]string{
		"queued": twoPools, "running": twoPools, "reply-lost": twoPools, "call-lost": twoPools, "paused": twoPools, "cancelled": twoPools,
		"correcting": twoPools, "deleting": unprotected, "delete-queued": unprotected, "migrating": withClosedWindow("LEGACY", 1),
		"old-going": replaceable, "old-gone": replaceable, "new-coming": replaceable,
	})
	replaced := []string{"old-going", "old-gone", "new-coming"}
	for _, id := range replaced {
		w.harden(id)
	}
	migration := w.migrate("migrating")

	// Each of these gets as far as its first call.
	release := w.sim.HoldOperations()
	w.changeOutside("correcting", relabel("hacked"))
	open := map[string]*operation{
		"correcting": {Name: w.refresh("correcting").GetStatus().GetOperation()},
		"creating":   w.accepted(w.tryCreate("creating", twoPools)),
		"adopting":   w.accepted(w.api.AdoptCluster(w.Context(), &slipwayv1.AdoptClusterRequest{Name: named("adopting")})),
		"deleting":   w.accepted(w.delete("deleting")),
	}
	for _, id := range []string{"running", "paused", "cancelled"} {
		open[id] = w.accepted(w.update(id, twoSteps))
	}
	for _, id := range replaced {
		open[id] = w.replace(id)
	}
	for _, op := range open {
		w.awaitWaitingFor(op, "GKE to finish")
	}

	// Some go further.
	w.must(w.pause("paused"))
	w.addFault(gkesim.Fault{Method: "CreateCluster", Resource: "old-gone", Effect: gkesim.EffectError, Code: codes.ResourceExhausted, Message: "rate limit"})
	for _, id := range []string{"paused", "old-gone", "new-coming"} {
		w.finishCall(id)
	}
	w.awaitWaitingFor(open["paused"], "the pause")
	w.awaitWaitingFor(open["old-gone"], "rate limit")
	w.until("a successor is being created", func() bool { return w.carriedOut("new-coming") == "DeleteCluster CreateCluster" })

	// Two calls get no answer, and the worker cannot find out that only one of them landed.
	w.failCalls("ListOperations", codes.Unavailable, "no list")
	w.addFault(gkesim.Fault{Method: "UpdateNodePool", Resource: "reply-lost", Effect: gkesim.EffectLoseReply})
	w.addFault(gkesim.Fault{Method: "SetLabels", Resource: "call-lost", Effect: gkesim.EffectError})
	open["reply-lost"] = w.accepted(w.update("reply-lost", `spec: {nodePools: [{name: web, machineType: n2-standard-8}]}`, upTo(slipwayv1.Plan_RECREATE_NODES)))
	open["call-lost"] = w.accepted(w.update("call-lost", relabelled))
	w.awaitWaitingFor(open["reply-lost"], "no list")
	w.awaitWaitingFor(open["call-lost"], "no list")

	// No worker of the last release sees these.
	w.restart(withoutWorker)
	w.must(w.cancel(open["cancelled"]))
	w.accepted(w.update("queued", relabelled))
	open["queued"] = w.accepted(w.update("queued", `spec: {nodePools: [{name: jobs, nodeCount: 3}]}`))
	open["create-queued"] = w.accepted(w.tryCreate("create-queued", twoPools))
	open["delete-queued"] = w.accepted(w.delete("delete-queued"))
	open["behind a running call"] = w.accepted(w.update("running", `spec: {nodePools: [{name: jobs, nodeCount: 3}]}`))
	cancelled, paused := open["cancelled"], open["paused"]
	delete(open, "cancelled")
	delete(open, "paused")

	w.sim.ClearFaults()
	w.restart(built, withWorker, sweeping)
	w.until("the new worker has started a call", func() bool { return w.carriedOut("queued") != "" })
	release()
	for what, op := range open {
		expect(w, "the error of "+what, w.wait(op).GetError().GetMessage(), "")
	}
	w.fails(cancelled, nil).with(codes.Canceled, "CANCELLED")
	w.awaitWaitingFor(paused, "the pause")
	equal(w, "writes during the pause", w.carriedOut("paused"), "SetLabels")
	w.must(w.resume("paused"))
	w.succeeds(paused, nil)
	w.finishMigration("migrating", migration)

	for id, want := range map[string]string{
		"create-queued": "CreateCluster",
		"creating":      "CreateCluster",
		"adopting":      "SetLabels",
		"queued":        "SetLabels SetNodePoolSize",
		"running":       "SetLabels CreateNodePool SetNodePoolSize",
		"reply-lost":    "UpdateNodePool",
		"call-lost":     "SetLabels",
		"paused":        "SetLabels CreateNodePool",
		"cancelled":     "SetLabels",
		"correcting":    "SetLabels",
		"migrating":     "UpdateCluster",
		"old-going":     "DeleteCluster CreateCluster",
		"old-gone":      "DeleteCluster CreateCluster",
		"new-coming":    "DeleteCluster CreateCluster",
		"delete-queued": "DeleteCluster",
		"deleting":      "DeleteCluster",
	} {
		if want == "DeleteCluster" {
			expect(w, id+": its record or its cluster is left", w.exists(id) || w.inGKE(id) != nil, false)
		} else {
			cluster := w.settle(id)
			expect(w, id+": state", cluster.GetState(), slipwayv1.Cluster_ACTIVE)
			expect(w, id+": drift", drift(cluster), "")
			expect(w, id+": all is applied", strings.HasPrefix(condition(cluster, "Applied"), "TRUE"), id != "cancelled")
		}
		expect(w, id+": writes", w.carriedOut(id), want)
	}
	for _, id := range replaced {
		w.wantHardenedSuccessor(id)
	}
	w.refused(w.delete("running")).with(codes.FailedPrecondition, "DELETION_PROTECTED")
}

// wantFenced waits until this world's worker has tried a record that has an open
// operation, and checks that it wrote nothing to GKE or to the record's rows.
func (w *world) wantFenced(id string, rows map[string]string) {
	w.Helper()
	failure := `msg="a pass failed" uid=` + w.get(id).GetUid()
	w.until("the old worker has tried the record", func() bool { return strings.Contains(w.serverLog(), failure) || len(w.writes()) > 0 })
	equal(w, "writes of the old worker", w.carriedOut(id), "")
	w.wantRows(id, rows)
}

func TestTheOldWorkerLeavesARecordOnceThisVersionHasTouchedIt(t *testing.T) {
	t.Parallel()
	// Each case returns an open operation, and the record's rows from before the old worker could act on it.
	for name, touch := range map[string]func(old, next *world, oldCalls *relay) (*operation, map[string]string){
		"by accepting a change": func(old, next *world, _ *relay) (*operation, map[string]string) {
			old.stop()
			defer old.start()
			return next.accepted(next.update("shop", relabelled)), next.rowsOf("shop")
		},
		"by a pass": func(old, next *world, _ *relay) (*operation, map[string]string) {
			old.restart(withoutWorker)
			defer old.restart(withWorker)
			next.restart(withWorker)
			old.refresh("shop")
			next.restart(withoutWorker)
			return old.accepted(old.update("shop", relabelled)), old.rowsOf("shop")
		},
		"by accepting a change during the old worker's pass": func(old, next *world, oldCalls *relay) (*operation, map[string]string) {
			var reading atomic.Bool
			answer := make(chan struct{})
			defer close(answer)
			old.restart(withoutWorker)
			op := old.accepted(old.update("shop", relabelled))
			oldCalls.setInterceptor(func(_ http.ResponseWriter, request *http.Request) bool {
				if strings.HasSuffix(request.URL.Path, "/GetCluster") {
					reading.Store(true)
					<-answer
				}
				return false
			})
			old.restart(withWorker)
			old.until("the old worker reads the cluster", reading.Load)
			next.succeeds(next.update("shop", `annotations: {note: new}`))
			return op, next.rowsOf("shop")
		},
	} {
		t.Run(name, func(t *testing.T) {
			var oldCalls relay
			old := newWorld(t, released, emptyDatabase, oldCalls.plugIn)
			old.create("shop", twoPools)
			next := old.beside(built, direct, withoutWorker)
			op, rows := touch(old, next, &oldCalls)
			old.wantFenced("shop", rows)

			next.restart(withWorker)
			next.succeeds(op, nil)
			equal(next, "writes", next.carriedOut("shop"), "SetLabels")
			equal(next, "writes of the old worker", oldCalls.take("/SetLabels"), "")
		})
	}
}

func TestTheOldWorkerStillServesRecordsThatThisVersionHasNotTouched(t *testing.T) {
	old := newWorld(t, released, emptyDatabase, sweeping)
	old.createAll(map[string]string{"shop": unprotected, "touched": twoPools})
	release := old.sim.HoldOperations()
	running := old.accepted(old.update("shop", twoSteps))
	old.awaitWaitingFor(running, "GKE to finish")
	old.runCommand("migrate")
	release()
	old.succeeds(running, nil)

	// Neither a change to another record nor a read takes this one from the old worker.
	next := old.beside(built, withoutWorker)
	next.accepted(next.update("touched", relabelled))
	equal(next, "state", next.get("shop").GetState(), slipwayv1.Cluster_ACTIVE)
	old.changeOutside("shop", relabel("hacked"))
	old.until("the drift is corrected", func() bool { return old.inGKE("shop").GetResourceLabels()["env"] == "dev" })
	old.succeeds(old.delete("shop"))
	old.succeeds(old.tryCreate("new", twoPools))
	equal(old, "writes", old.carriedOut("shop"), "SetLabels CreateNodePool SetLabels DeleteCluster")
}

func TestTheOldAPIWorksBesideThisVersion(t *testing.T) {
	old := newWorld(t, released, emptyDatabase)
	old.create("old", twoPools)
	old.restart(withoutWorker)
	next := old.beside(built, withWorker)
	next.create("new", twoPools)
	old.create("old-api", twoPools)
	ids := []string{"old", "new", "old-api"}

	var last []*operation
	release := old.sim.HoldOperations()
	for _, id := range ids {
		equal(old, "state of "+id, old.get(id).GetState(), slipwayv1.Cluster_ACTIVE)
		old.contains("events", old.events(id), "CREATE")
		old.contains("revisions", string(old.getJSON("/v1/"+named(id)+"/revisions")), "e2-standard-4")
		old.refused(old.delete(id)).with(codes.FailedPrecondition, "DELETION_PROTECTED")
		old.refused(old.update(id, `spec: {networking: {dataplane: LEGACY}}`, upTo(slipwayv1.Plan_REPLACE_CLUSTER))).with(codes.FailedPrecondition, "DELETION_PROTECTED")
		old.refused(old.update(id, `spec: {nodePools: [{name: web, machineType: n2-standard-8}]}`)).with(codes.FailedPrecondition, "IMPACT_EXCEEDED")
		equal(old, "steps", len(old.plan(id, twoSteps).GetSteps()), 2)

		// It can also read, and queue behind, what the new worker has under way.
		old.awaitWaitingFor(old.accepted(old.update(id, relabelled)), "GKE to finish")
		next.accepted(next.update(id, `spec: {nodePools: [{name: more, nodeCount: 1}]}`))
		last = append(last, old.accepted(old.update(id, `spec: {nodePools: [{name: jobs, nodeCount: 3}]}`)))
		old.must(old.cancel(old.accepted(old.update(id, `spec: {labels: {never: set}}`))))
	}
	old.contains("the list", string(old.getJSON("/v1/"+parent+"/clusters")), named("old"), named("new"), named("old-api"))
	equal(old, "operations", len(old.operations("")), 5*len(ids))
	release()

	for i, id := range ids {
		old.succeeds(last[i], nil)
		equal(old, "state of "+id, old.settle(id).GetState(), slipwayv1.Cluster_ACTIVE)
		old.refused(old.delete(id)).with(codes.FailedPrecondition, "DELETION_PROTECTED")
		old.succeeds(old.update(id, "deletionProtection: false"))
		old.must(old.pause(id))
		next.refused(next.delete(id)).with(codes.FailedPrecondition, "PAUSED")
		old.must(old.resume(id))
		old.succeeds(old.delete(id))
		equal(old, "writes to "+id, old.carriedOut(id), "SetLabels CreateNodePool SetNodePoolSize DeleteCluster")
	}
	equal(old, "clusters in GKE", len(old.sim.Clusters()), 0)
}

func TestTheOldClientWorksWithThisVersion(t *testing.T) {
	bin := lastRelease.Bin(t)
	w := newWorld(t, built)
	slipway := func(wantExit int, file string, args ...string) string {
		t.Helper()
		cmd := devtest.Command(bin, "slipway", append(args, "--server", w.server.GRPCAddr())...)
		cmd.Stdin = strings.NewReader("name: " + named("shop") + file)
		output, err := cmd.CombinedOutput()
		if _, exited := errors.AsType[*exec.ExitError](err); !exited {
			w.must(err)
		}
		equal(w, fmt.Sprintf("exit code of slipway %s, which printed\n%s", args, output), cmd.ProcessState.ExitCode(), wantExit)
		return string(output)
	}
	const done, changes, refused = 0, 2, 3
	bigger := strings.Replace(twoPools, "e2-standard-4", "n2-standard-8", 1)

	slipway(changes, twoPools, "plan", "-f", "-")
	slipway(done, twoPools, "apply", "-f", "-", "--yes")
	slipway(done, twoPools, "plan", "-f", "-")
	w.contains("the plan", slipway(changes, bigger, "plan", "-f", "-"), "n2-standard-8", "RECREATE_NODES")
	slipway(refused, bigger, "apply", "-f", "-", "--yes")
	slipway(done, bigger, "apply", "-f", "-", "--yes", "--max-impact", "RECREATE_NODES")
	w.contains("the list", slipway(done, "", "list"), "shop", "ACTIVE")
	w.contains("the cluster", slipway(done, "", "get", "shop"), "web", "jobs")
	w.contains("the history", slipway(done, "", "history", "shop"), "machineType")
	slipway(refused, "", "delete", "shop", "--yes")
	slipway(done, "", "unprotect", "shop")
	slipway(done, "", "delete", "shop", "--yes")
	w.wantWrites("CreateCluster", "UpdateNodePool", "DeleteCluster")
	equal(w, "record", w.exists("shop"), false)
}

func TestARecordThatANewerVersionWroteIsLeftAlone(t *testing.T) {
	type edit struct{ table, do, undo string }
	const (
		ofOperation = ` WHERE end_time IS NULL AND cluster_name LIKE '%/shop'`
		ofCluster   = ` WHERE name LIKE '%/shop'`
		// Field 2047 with the value 1. Appended to an encoded message, it becomes one of its fields.
		unknownField = `'\xf87f01'::bytea`
	)
	eachCase(t, map[string]edit{
		"an unknown field in an operation's spec": {"operations", `SET want = want || ` + unknownField + ofOperation, `SET want = substr(want, 1, length(want) - 3)` + ofOperation},
		"an unknown field in the cluster":         {"clusters", `SET resource = resource || ` + unknownField + ofCluster, `SET resource = substr(resource, 1, length(resource) - 3)` + ofCluster},
		"an unknown key in an operation's work":   {"operations", `SET work = work || '{"fromTheFuture": true}'` + ofOperation, `SET work = work - 'fromTheFuture'` + ofOperation},
		"a higher format":                         {"clusters", `SET format = format + 1` + ofCluster, `SET format = format - 1` + ofCluster},
	}, func(w *world, newer edit) {
		w.create("shop", unprotected)
		w.restart(withoutWorker)
		op := w.accepted(w.update("shop", relabelled))
		w.updateRows(newer.table, newer.do)
		rows := w.rowsOf("shop")
		delete(rows, "clusters.pass") // counts the passes, even those that go no further

		// The record's job is the older, so it has had its turn when another's is done.
		w.restart(withWorker, sweeping)
		w.succeeds(w.tryCreate("other", twoPools))
		w.awaitSweeps(3)
		expect(w, "writes", w.carriedOut("shop"), "")
		w.refused(w.update("shop", `spec: {labels: {c: d}}`)).with(codes.Unavailable, "UNAVAILABLE")
		w.refused(w.update("shop", `annotations: {c: d}`)).with(codes.Unavailable, "UNAVAILABLE")
		w.refused(w.reconcile("shop", 0)).with(codes.Unavailable, "UNAVAILABLE")
		w.refused(w.delete("shop")).with(codes.Unavailable, "UNAVAILABLE")
		w.wantRows("shop", rows)

		w.updateRows(newer.table, newer.undo)
		w.succeeds(op, nil)
		equal(w, "writes", w.carriedOut("shop"), "SetLabels")
	}, built)
}

func TestARequestSeesWhatTheLastReleasesWorkerHasJustDone(t *testing.T) {
	old := newWorld(t, released, emptyDatabase)
	old.create("shop", replaceable)
	next := old.beside(built, withoutWorker)
	old.failCalls("GetCluster", codes.Unavailable, "down")
	old.awaitWaitingFor(old.replace("shop"), "cannot be read")
	defer old.sim.HoldOperations()()

	// Holding the name's lock keeps the abandon between its decision and its transaction.
	conn := old.connect()
	_, err := conn.Exec(t.Context(), `SELECT pg_advisory_lock(hashtextextended($1, 0))`, named("shop"))
	old.must(err)
	refusal := make(chan error)
	go func() { _, err := next.abandon("shop"); refusal <- err }()
	old.until("the abandon waits", func() bool {
		return old.queryText(`SELECT count(*)::text FROM pg_locks WHERE locktype = 'advisory' AND NOT granted
			AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`) != "0"
	})
	old.sim.ClearFaults()
	old.until("the old worker deletes the cluster", func() bool { return old.countCalls("DeleteCluster") > 0 })
	_, err = conn.Exec(t.Context(), `SELECT pg_advisory_unlock_all()`)
	old.must(err)
	old.refused(nil, <-refusal).with(codes.FailedPrecondition, "WRONG_STATE")
}

func TestWhatGKEFailedToCreateForTheLastReleaseIsMadeAgain(t *testing.T) {
	eachCase(t, map[string]string{"a cluster": "CreateCluster", "a pool": "CreateNodePool"}, func(w *world, method string) {
		w.addFault(gkesim.Fault{Method: method, Effect: gkesim.EffectFailOperation, Times: 1})
		if method == "CreateCluster" {
			w.failed(w.tryCreate("shop", twoPools))
		} else {
			w.create("shop", twoPools)
			w.failed(w.update("shop", `spec: {nodePools: [{name: more, nodeCount: 1}]}`))
		}
		w.restart(built)
		w.succeeds(w.reconcile("shop", 0))
	}, released, emptyDatabase)
}

func TestAClusterThatTheLastReleaseNeverReadBackMayHaveRun(t *testing.T) {
	w := newWorld(t, released, emptyDatabase)
	release := w.sim.HoldOperations()
	create := w.accepted(w.tryCreate("shop", twoPools))
	w.awaitWaitingFor(create, "GKE to finish")
	w.failCalls("GetCluster", codes.PermissionDenied, "no")
	release()
	w.failed(create, nil)
	w.stop()

	w.changeOutside("shop", func(c *containerpb.Cluster) { c.Status = containerpb.Cluster_ERROR })
	w.sim.ClearFaults()
	w.restart(built)
	w.refresh("shop")
	w.outcome(w.reconcile("shop", 0))
	equal(w, "disruptions", w.disruptions("shop"), "")
}

func TestAMigrationWaitsForRunningRequestsWithoutHoldingWhatTheyNeed(t *testing.T) {
	w := newWorld(t)
	w.stop()
	w.exec(`DELETE FROM goose_db_version WHERE version_id >= 9; ALTER TABLE operations DROP kept_for_request;
		DROP INDEX requests_orphaned, revisions_beyond_those_kept`)
	conn := w.connect()
	defer conn.Close(w.Context())
	_, err := conn.Exec(w.Context(), "BEGIN; LOCK TABLE clusters IN ROW EXCLUSIVE MODE")
	w.must(err)

	migrated := make(chan error, 1)
	go func() { migrated <- migrations.Up(w.Context(), w.config.DatabaseURL) }()
	w.until("the migration waits", func() bool {
		return w.queryText("SELECT count(*)::text FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'") != "0"
	})
	_, err = conn.Exec(w.Context(), "LOCK TABLE revisions, operations, requests IN ROW EXCLUSIVE MODE NOWAIT; COMMIT")
	w.must(err)
	w.must(<-migrated)
}
