package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/store"
	"github.com/slipway/slipway/internal/store/query"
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
	w := newWorld(t)
	w.failCalls("ListOperations", codes.PermissionDenied, "no")
	ops, release := w.startHeldCreates(6)
	w.until("a list is refused", func() bool { return w.countCalls("ListOperations") > 0 })
	release()
	for _, op := range ops {
		w.succeeds(op, nil)
	}
}

func TestAWorkerThatStopsHandsOverWhatItWatches(t *testing.T) {
	w := newWorld(t)
	_, release := w.startHeldCreates(1)
	defer release()
	w.until("its job has left it to the watcher", func() bool {
		return w.queryText("SELECT count(*)::text FROM river_job WHERE kind = 'cluster' AND state <> 'completed'") == "0"
	})
	w.stop()
	equal(w, "it is due", w.queryText("SELECT (due_time <= now())::text FROM clusters"), "true")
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

func TestAnUnchangedCatalogIsNotReadAgain(t *testing.T) {
	w := newWorld(t)
	w.create("shop", twoPools)
	fetch := func(query, tag string) (status int, newTag string) {
		request, err := http.NewRequestWithContext(w.Context(), http.MethodGet, "http://"+w.server.HTTPAddr()+"/v1/catalog-info.yaml"+query, nil)
		w.must(err)
		request.Header.Set("If-None-Match", tag)
		reply, err := http.DefaultClient.Do(request)
		w.must(err)
		defer reply.Body.Close()
		return reply.StatusCode, reply.Header.Get("ETag")
	}
	status, tag := fetch("", "")
	equal(w, "at first", status, http.StatusOK)
	w.exec("ALTER TABLE clusters RENAME resource TO unreadable")
	if status, _ = fetch("", tag); status != http.StatusNotModified && time.Now().Minute()%30 != 0 { // when all tags change
		w.Fatalf("the status is %d", status)
	}
	w.exec("ALTER TABLE clusters RENAME unreadable TO resource")

	status, _ = fetch("?filter=paused", tag)
	equal(w, "with another filter", status, http.StatusOK)
	w.succeeds(w.update("shop", "team: data"))
	status, _ = fetch("", tag)
	equal(w, "after a change", status, http.StatusOK)
}

func TestALargeCatalogComesWholeOrNotAtAll(t *testing.T) {
	const clusters = 2*query.MaxPageSize + 1
	w := newWorld(t)
	w.create("shop", twoPools)
	w.stop()
	w.exec(fmt.Sprintf(`INSERT INTO clusters (uid, name, project, location, state, max_nodes, resource, team, class, labels, annotations,
			deletion_protection, drift_policy, create_time, update_time, status)
		SELECT gen_random_uuid(), name || n, project, location, state, max_nodes, resource, team, class, labels, annotations,
			deletion_protection, drift_policy, create_time, update_time, status
		FROM clusters, generate_series(2, %d) n`, clusters))
	w = w.beside(withoutWorker)
	fetch := func() ([]byte, error) {
		request, err := http.NewRequestWithContext(w.Context(), http.MethodGet, "http://"+w.server.HTTPAddr()+"/v1/catalog-info.yaml", nil)
		w.must(err)
		reply, err := http.DefaultClient.Do(request)
		w.must(err)
		defer reply.Body.Close()
		equal(w, "the status", reply.StatusCode, http.StatusOK)
		return io.ReadAll(reply.Body)
	}
	inParts, err := fetch()
	w.must(err)
	equal(w, "entities", bytes.Count(inParts, []byte("kind: Resource")), clusters)
	whole, err := w.api.GetCatalog(w.Context(), &slipwayv1.GetCatalogRequest{})
	w.must(err)
	equal(w, "the same over gRPC", bytes.Equal(whole.GetData(), inParts), true)

	w.exec(`UPDATE clusters SET resource = '\xff' WHERE name = (SELECT max(name) FROM clusters)`)
	if _, err := fetch(); !errors.Is(err, io.ErrUnexpectedEOF) {
		w.Errorf("reading a catalog whose last part fails: %v", err)
	}
}
