package e2e

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/tools/pgtest"
)

// Each released schema has a folder here, named after its last migration and
// written by `make record-schema`. It holds:
const (
	releasedFolder = "testdata/released"

	dumpFile       = "database.sql"   // what pg_dump made of the database
	repliesFile    = "replies.json"   // what the API said of it, by path
	clustersFile   = "gke.json"       // what GKE held, by name
	migrationsFile = "migrations.sum" // the migrations that made it
)

var recordSchema = flag.Bool("record-schema", false, "write today's schema to "+releasedFolder)

// createShop is sent again to each recording, which must know its request id.
func (w *world) createShop() (*operation, error) {
	return w.api.CreateCluster(w.Context(), &slipwayv1.CreateClusterRequest{
		Parent: parent, ClusterId: "shop", RequestId: "first",
		Cluster: w.cluster("shop", "annotations: {note: it's ours}"+twoPools+"  networking: {podCidr: 10.64.0.0/16}"),
	})
}

// liveALittle leaves clusters in every state.
func (w *world) liveALittle() {
	w.succeeds(w.createShop())
	w.succeeds(w.update("shop", "spec: {labels: {tier: gold}}"))
	w.create("drifted", "{driftPolicy: REPORT, spec: {mode: AUTOPILOT, labels: {env: dev}}}")
	w.changeOutside("drifted", func(c *containerpb.Cluster) { c.ResourceLabels["env"] = "prod" })
	w.refresh("drifted")
	w.create("missing", "{}")
	w.sim.RemoveCluster(named("missing"))
	w.refresh("missing")
	w.addFault(gkesim.Fault{Method: "CreateCluster", Resource: "failed", Effect: gkesim.EffectError, Code: codes.InvalidArgument})
	w.wait(w.accepted(w.tryCreate("failed", "{}")))
	w.create("gone", "deletionProtection: false")
	w.succeeds(w.delete("gone"))
	w.create("leaving", "deletionProtection: false")

	// One operation has a call in flight, which GKE finishes while Slipway is down. The rest have not begun.
	release := w.sim.HoldOperations()
	w.awaitWaitingFor(w.accepted(w.update("shop", "spec: {nodePools: [{name: more, nodeCount: 1}]}")), "GKE to finish")
	w.config.Worker = false
	w.restart()
	release()
	w.accepted(w.update("shop", "spec: {labels: {tier: platinum}}"))
	w.accepted(w.tryCreate("new", "{}"))
	w.accepted(w.delete("leaving"))
	w.accepted(w.update("drifted", "annotations: {was: held}", notBefore(time.Now().Add(2*time.Second))))
}

func TestRecordSchema(t *testing.T) {
	if !*recordSchema {
		t.Skip("`make record-schema` runs this")
	}
	w := newWorld(t, func(w *world) { w.config.PublicURL = "https://slipway.example.com" })
	w.liveALittle()

	paths := []string{"/v1/" + parent + "/clusters", "/v1/operations"}
	for _, id := range []string{"shop", "drifted", "missing", "failed", "leaving", "new"} {
		paths = append(paths, "/v1/"+named(id)+"/revisions", "/v1/"+named(id)+"/events")
	}
	replies, clusters := map[string]json.RawMessage{}, map[string]json.RawMessage{}
	for _, path := range paths {
		replies[path] = w.getJSON(path)
	}
	for name, cluster := range w.sim.Clusters() {
		clusters[name] = json.RawMessage(protojson.Format(cluster))
	}
	dump, err := exec.Command("pg_dump", "--no-owner", "--no-privileges", "--column-inserts", w.config.DatabaseURL).Output()
	w.must(err)
	psqlOnly := regexp.MustCompile(`(?m)^(\\.*|--.*|SET transaction_timeout.*)?\n`)
	sums := migrationSums(t)

	folder := filepath.Join(releasedFolder, strings.TrimSuffix(strings.Fields(sums[len(sums)-1])[1], ".sql"))
	w.must(os.MkdirAll(folder, 0o755))
	for file, content := range map[string][]byte{
		dumpFile:    append([]byte("-- Written by `make record-schema`.\n"), psqlOnly.ReplaceAll(dump, nil)...),
		repliesFile: w.encodeJSON(replies), clustersFile: w.encodeJSON(clusters), migrationsFile: []byte(strings.Join(sums, "")),
	} {
		w.must(os.WriteFile(filepath.Join(folder, file), content, 0o644))
	}
}

func TestDatabasesOfEveryReleaseStillWork(t *testing.T) {
	t.Parallel()
	for _, folder := range releases(t) {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			// No worker yet: it would move on, and purge history that has grown old.
			w := newWorld(t, withoutWorker, func(w *world) { w.restore(folder) })
			for path, then := range readJSON[any](w, folder, repliesFile) {
				var now any
				w.must(json.Unmarshal(w.getJSON(path), &now))
				keeps(t, path, then, now)
			}
			before := len(w.operations(""))
			equal(w, "a repeated request is answered as before", w.accepted(w.createShop()).GetDone(), true)
			equal(w, "operations", len(w.operations("")), before)
			w.refused(w.tryCreate("clash", "spec: {networking: {podCidr: 10.64.0.0/17}}")).with(codes.FailedPrecondition, "RANGE_IN_USE")

			feed, _ := w.feed("", "")
			equal(w, "events in the feed", fmt.Sprint(len(feed)), w.queryText("SELECT count(*)::text FROM events"))

			open := w.operations("NOT done")
			equal(w, "open operations that are not held", len(open)-len(w.operations("held")), 4)
			w.config.Worker = true
			w.restart()
			for _, op := range open {
				w.succeeds(op, nil)
			}
			for id, state := range map[string]string{"shop": "ACTIVE", "new": "ACTIVE", "drifted": "ACTIVE", "missing": "MISSING", "failed": "FAILED"} {
				equal(w, id, w.settle(id).GetState().String(), state)
			}
			equal(w, "drift", drift(w.get("shop"))+drift(w.get("drifted")), "spec.labels[env] dev prod")
			var writes []string
			for _, call := range w.writes() {
				writes = append(writes, call.Method)
			}
			slices.Sort(writes)
			equal(w, "writes", fmt.Sprint(writes), "[CreateCluster DeleteCluster SetLabels]")
		})
	}
}

func TestReleasedMigrationsAreNeverEdited(t *testing.T) {
	today := migrationSums(t)
	for _, folder := range releases(t) {
		released, err := os.ReadFile(filepath.Join(folder, migrationsFile))
		if err != nil {
			t.Fatal(err)
		}
		for sum := range strings.Lines(string(released)) {
			if !slices.Contains(today, sum) {
				t.Errorf("%s has changed. Put the change in a new migration; or, if no release has this one, run `make record-schema`.", strings.Fields(sum)[1])
			}
		}
	}
}

func releases(t *testing.T) []string {
	t.Helper()
	folders, _ := filepath.Glob(releasedFolder + "/*")
	if len(folders) == 0 {
		t.Fatal("no schema is recorded; run `make record-schema`")
	}
	return folders
}

// migrationSums returns a line for each migration, in order, as sha256sum would.
func migrationSums(t *testing.T) (lines []string) {
	t.Helper()
	files, _ := filepath.Glob("../../migrations/*.sql")
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, fmt.Sprintf("%x  %s\n", sha256.Sum256(content), filepath.Base(file)))
	}
	return lines
}

// restore gives the world a recording's database, for the server to migrate, and its clusters in GKE.
func (w *world) restore(folder string) {
	w.config.DatabaseURL, w.config.NoMigrate, w.config.PublicURL = pgtest.New(w, nil), false, "https://slipway.example.com"
	dump, err := os.ReadFile(filepath.Join(folder, dumpFile))
	w.must(err)
	conn, err := pgx.Connect(w.Context(), w.config.DatabaseURL)
	w.must(err)
	defer conn.Close(w.Context())
	_, err = conn.Exec(w.Context(), string(dump))
	w.must(err)
	for name, text := range readJSON[json.RawMessage](w, folder, clustersFile) {
		cluster := &containerpb.Cluster{}
		w.must(protojson.Unmarshal(text, cluster))
		w.must(w.sim.PutCluster(name, cluster))
	}
}

// keeps checks that a reply has all that it had then. It may have gained fields.
func keeps(t *testing.T, at string, then, now any) {
	t.Helper()
	object, _ := now.(map[string]any)
	list, _ := now.([]any)
	switch then := then.(type) {
	case map[string]any:
		for key, value := range then {
			keeps(t, at+"."+key, value, object[key])
		}
	case []any:
		if len(list) != len(then) {
			t.Errorf("%s had %d items, and has %d", at, len(then), len(list))
			return
		}
		for i := range then {
			keeps(t, fmt.Sprintf("%s[%d]", at, i), then[i], list[i])
		}
	default:
		if now != then {
			t.Errorf("%s was %v, and is %v", at, then, now)
		}
	}
}

func (w *world) getJSON(path string) json.RawMessage {
	w.Helper()
	status, content := w.curl(http.MethodGet, path, "")
	equal(w, path, status, http.StatusOK)
	return json.RawMessage(content)
}

// encodeJSON writes one entry to a line.
func (w *world) encodeJSON(entries map[string]json.RawMessage) []byte {
	var lines []string
	for key, value := range entries {
		var compact bytes.Buffer
		w.must(json.Compact(&compact, value))
		lines = append(lines, fmt.Sprintf("%q: %s", key, &compact))
	}
	slices.Sort(lines)
	return []byte("{\n" + strings.Join(lines, ",\n") + "\n}\n")
}

func readJSON[T any](w *world, folder, file string) (entries map[string]T) {
	w.Helper()
	content, err := os.ReadFile(filepath.Join(folder, file))
	w.must(err)
	w.must(json.Unmarshal(content, &entries))
	return entries
}
