package e2e

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/slipway/slipway/internal/store"
)

const autoscaledAndFixed = `spec: {nodePools: [{name: web, autoscaling: {minNodes: 1, maxNodes: 5}}, {name: jobs, nodeCount: 1}]}`

func TestTheAutoscalersMovesCostNoReadAndNoEvent(t *testing.T) {
	w := newWorld(t, sweeping)
	w.create("shop", autoscaledAndFixed)
	w.awaitSweeps(3)
	events := w.events("shop")
	const stored = `SELECT concat_ws(' ', saves - $1::text::int, pass, wake, md5(observation), md5(observed)) FROM clusters`
	saves := w.queryText("SELECT saves::text FROM clusters")
	_, unchanged, _ := strings.Cut(w.queryText(stored, saves), " ")
	w.sim.ClearCalls()

	for i, perZone := range []int32{4, 2} {
		w.must(w.sim.SetPoolSize(named("shop"), "web", perZone))
		w.until("the status follows", func() bool { return poolStatus(w.get("shop"), "web").GetTotalNodes() == 3*perZone })
		w.awaitSweeps(3)
		equal(w, "the saves, and what else is stored", w.queryText(stored, saves), fmt.Sprint(i+1, " ", unchanged))
	}
	equal(w, "calls", strings.Join(w.callsBesideSweeps(), " "), "")
	equal(w, "events", w.events("shop"), events)

	db, err := store.Open(w.Context(), w.config.DatabaseURL, store.Options{})
	w.must(err)
	defer db.Close()
	records, err := db.Records(w.Context(), []string{w.get("shop").GetUid()})
	w.must(err)
	for _, record := range records {
		for _, pool := range record.Live.Cluster.GetNodePools() {
			size, _ := record.Live.NodesPerZone(pool)
			equal(w, "the size that plans take for "+pool.GetName(), size, map[string]int32{"web": 2, "jobs": 1}[pool.GetName()])
		}
	}
	equal(w, "records", len(records), 1)
}

func TestAReadThatShowsNothingNewWritesNoLargeValue(t *testing.T) {
	w := newWorld(t)
	w.create("shop", "spec: {labels: {a: x, b: x, c: x, d: x, e: x}}")
	w.refresh("shop")
	largeValues := "SELECT string_agg(DISTINCT chunk_id::text, ' ') FROM " + w.queryText("SELECT reltoastrelid::regclass::text FROM pg_class WHERE oid = 'clusters'::regclass")
	before := w.queryText(largeValues)
	for range 3 {
		w.refresh("shop")
		equal(w, "the values in TOAST", w.queryText(largeValues), before)
	}
}

func TestAResizeOfAFixedPoolIsDriftEvenWhileTheAutoscalerMoves(t *testing.T) {
	w := newWorld(t, withoutWorker, sweeping)
	worker := w.beside(withWorker)
	w.create("shop", "driftPolicy: REPORT\n"+autoscaledAndFixed)
	worker.stop()
	w.must(w.sim.SetPoolSize(named("shop"), "web", 4))
	w.must(w.sim.SetPoolSize(named("shop"), "jobs", 3))
	w.beside(withWorker)
	w.until("a sweep notices", func() bool { return drift(w.get("shop")) == "spec.nodePools[jobs].nodeCount 1 3" })
}

func TestSweepsAreSpreadOverTheirInterval(t *testing.T) {
	w := newWorld(t, withoutWorker)
	db, err := store.Open(w.Context(), w.config.DatabaseURL, store.Options{})
	w.must(err)
	defer db.Close()
	sweepAll := func() (due string) {
		w.exec("UPDATE projects SET sweep_due_time = now()")
		w.must(db.StartDueJobs(w.Context(), store.Due{Sweeps: true}, time.Hour))
		return w.queryText("SELECT string_agg(to_char(sweep_due_time, 'MI'), ' ' ORDER BY id) FROM projects")
	}
	w.exec("INSERT INTO projects (id) SELECT 'acme-' || n FROM generate_series(1, 600) n")
	minutes := sweepAll()
	equal(w, "each project keeps its minute", sweepAll(), minutes)
	const crowded = "SELECT count(*)::text FROM (SELECT FROM projects GROUP BY extract(minute FROM sweep_due_time) HAVING count(*) > 25) minutes"
	equal(w, "minutes with far more than their ten", w.queryText(crowded), "0")
	const strays = "SELECT count(*)::text FROM projects WHERE sweep_due_time - now() NOT BETWEEN '28 minutes' AND '90 minutes'"
	equal(w, "projects that are due too soon or too late", w.queryText(strays), "0")

	w.exec("UPDATE projects SET sweep_due_time = now()")
	w.must(db.StartDueJobs(w.Context(), store.Due{Sweeps: true}, 30*24*time.Hour))
	const farStrays = "SELECT count(*)::text FROM projects WHERE sweep_due_time - now() NOT BETWEEN '14 days' AND '45 days'"
	equal(w, "the same with an interval of a month", w.queryText(farStrays), "0")
}

func TestASweepThatFallsDueWhileOneRunsIsNotLost(t *testing.T) {
	w := newWorld(t, withoutWorker)
	w.accepted(w.tryCreate("shop", "{}"))
	db, err := store.Open(w.Context(), w.config.DatabaseURL, store.Options{})
	w.must(err)
	defer db.Close()
	start := func() (sweeps string) {
		w.must(db.StartDueJobs(w.Context(), store.Due{Sweeps: true}, time.Hour))
		return w.queryText("SELECT string_agg(state::text, ' ' ORDER BY id) FROM river_job WHERE kind = 'sweep'")
	}
	w.exec("UPDATE projects SET sweep_due_time = now()")
	equal(w, "at first", start(), "available")
	w.exec("UPDATE river_job SET state = 'running' WHERE kind = 'sweep'; UPDATE projects SET sweep_due_time = now()")
	equal(w, "while that runs", start(), "running")
	w.exec("UPDATE river_job SET state = 'completed', finalized_at = now() WHERE kind = 'sweep'")
	equal(w, "when it has ended", start(), "completed available")
}

// startHeldCreates has GKE work on some creates until release is called.
func (w *world) startHeldCreates(n int) (ops []*operation, release func()) {
	w.Helper()
	release = w.sim.HoldOperations()
	for i := range n {
		ops = append(ops, w.accepted(w.tryCreate(fmt.Sprint("shop-", i), twoPools)))
	}
	w.until("GKE has them all", func() bool { return len(w.sim.Operations()) == n })
	return ops, release
}

func TestOneListServesAllTheOperationsOfAProject(t *testing.T) {
	const clusters = 12
	w := newWorld(t)
	ops, release := w.startHeldCreates(clusters)
	w.sim.ClearCalls()
	w.until("the operations are listed a few times", func() bool { return w.countCalls("ListOperations") >= 6 })
	// Each job still asks for its own now and then, in case its watcher is gone.
	if polls := w.countCalls("GetOperation"); polls > 3*clusters {
		w.Errorf("beside the lists, it asked for single operations %d times", polls)
	}
	release()
	for _, op := range ops {
		w.succeeds(op, nil)
	}
}

func TestOperationsEndThoughTheyCannotBeListed(t *testing.T) {
	w := newWorld(t, built)
	w.failCalls("ListOperations", codes.PermissionDenied, "no")
	ops, release := w.startHeldCreates(6)
	w.until("the refusal is logged", func() bool { return strings.Contains(w.serverLog(), "cannot list a project's operations") })
	release()
	for _, op := range ops {
		w.succeeds(op, nil)
	}
}

func TestAWorkerThatStopsHandsOverWhatItWatches(t *testing.T) {
	w := newWorld(t)
	_, release := w.startHeldCreates(1)
	defer release()
	w.awaitJobs("")
	w.stop()
	equal(w, "it is due", w.queryText("SELECT (due_time <= now())::text FROM clusters"), "true")
}

func TestAWorkerGoesOnWatchingWhileItDrains(t *testing.T) {
	w := newWorld(t)
	_, release := w.startHeldCreates(1)
	w.awaitJobs("")
	unlock := w.lock("SELECT FROM projects FOR NO KEY UPDATE") // so that the sweep cannot end
	w.exec(`INSERT INTO river_job (kind, queue, args, max_attempts) SELECT 'sweep', 'projects', jsonb_build_object('project', id), 1 FROM projects`)
	w.until("the sweep has woken what it will, and waits to note its end", func() bool {
		return w.queryText("SELECT count(*)::text FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") == "1"
	})
	w.awaitJobs("")

	var stopping sync.WaitGroup
	defer stopping.Wait()
	defer unlock()
	address := w.server.HTTPAddr()
	stopping.Go(w.stop)
	w.until("it stops listening", func() bool {
		conn, err := net.Dial("tcp", address)
		return err != nil || conn.Close() != nil
	})
	release()
	w.awaitJobs("available")
}

// awaitJobs waits until these are the states of the clusters' unfinished jobs.
func (w *world) awaitJobs(states string) {
	w.Helper()
	const query = "SELECT coalesce(string_agg(state::text, ' '), '') FROM river_job WHERE kind = 'cluster' AND state <> 'completed'"
	w.until(fmt.Sprintf("the jobs are %q", states), func() bool { return w.queryText(query) == states })
}

func TestWorkersAreToldOfAJobWhoseSnoozeEnds(t *testing.T) {
	w := newWorld(t, withoutWorker)
	db, err := store.Open(w.Context(), w.config.DatabaseURL, store.Options{})
	w.must(err)
	defer db.Close()
	listener := w.connect()
	defer listener.Close(w.Context())
	_, err = listener.Exec(w.Context(), `LISTEN "public.river_insert"`)
	w.must(err)
	var heard []string
	hear := func() {
		notification, err := listener.WaitForNotification(w.Context())
		w.must(err)
		heard = append(heard, strings.ReplaceAll(notification.Payload, " ", ""))
	}

	db.AnnounceJobs(time.Now())
	hear()
	w.must(db.StartJobs(w.Context(), []string{"00000000-0000-0000-0000-000000000001"})) // River's own comes with the commit
	hear()
	equal(w, "kinds of notification", len(slices.Compact(heard)), 1)
}
