package e2e

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/server"
	"github.com/slipway/slipway/migrations"
	"github.com/slipway/slipway/tools/pgtest"
)

// startPgBouncer returns a URL that leads to a database through a small pool in
// transaction mode. Each transaction gets the next connection, wiped, so that
// anything kept in a session fails at once.
func startPgBouncer(w *world, direct string) string {
	w.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		w.Skip("pgbouncer is not on the PATH")
	}
	database, err := url.Parse(direct)
	w.must(err)
	// A socket in a folder of our own, as PgBouncer cannot be asked for any free port.
	dir, err := os.MkdirTemp("/tmp", "pgbouncer") // a socket's path must be short, and another user must reach it
	w.must(err)
	w.Cleanup(func() { _ = os.RemoveAll(dir) })
	w.must(os.Chmod(dir, 0o777))
	password, _ := database.User.Password()
	settings := filepath.Join(dir, "pgbouncer.ini")
	w.must(os.WriteFile(settings, fmt.Appendf(nil, `[databases]
slipway = host=%s port=%s dbname=%s user=%s password='%s'
[pgbouncer]
unix_socket_dir = %s
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
server_reset_query_always = 1
log_connections = 0
log_disconnections = 0
`, database.Hostname(), database.Port(), database.Path[1:], database.User.Username(), password, dir), 0o600))

	cmd := exec.Command(program, settings)
	if os.Geteuid() == 0 { // as which it refuses to run
		cmd.Args = append(cmd.Args, "--user", "nobody")
	}
	cmd.Stderr = w.Output()
	w.must(cmd.Start())
	w.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	w.until("PgBouncer listens", func() bool {
		conn, err := net.Dial("unix", filepath.Join(dir, ".s.PGSQL.6432"))
		return err == nil && conn.Close() == nil
	})
	return "postgres://slipway@/slipway?port=6432&host=" + dir
}

func TestEverythingWorksBehindPgBouncer(t *testing.T) {
	var log transcript
	w := newWorld(t, sweeping, log.keep, func(w *world) {
		w.config.DatabaseURL = startPgBouncer(w, pgtest.New(t, nil))
		w.config.Pooled, w.config.NoMigrate = true, false
		var replicas errgroup.Group
		for range 5 { // more than the pool has connections
			replicas.Go(func() error { return migrations.Up(w.Context(), w.config.DatabaseURL) })
		}
		w.must(replicas.Wait())
	})
	var creates []*operation
	for i := range 10 {
		id := fmt.Sprint("c", i)
		creates = append(creates, w.accepted(w.api.CreateCluster(w.Context(), &slipwayv1.CreateClusterRequest{
			Parent: parent, ClusterId: id, RequestId: id,
			Cluster: w.cluster(id, fmt.Sprintf("{deletionProtection: false, spec: {labels: {env: dev}, networking: {podCidr: 10.%d.0.0/16}}}", i+1)),
		})))
	}
	for _, op := range creates {
		w.succeeds(op, nil)
	}
	w.refused(w.tryCreate("clash", "spec: {networking: {podCidr: 10.1.0.0/17}}")).with(codes.FailedPrecondition, "RANGE_IN_USE")
	w.changeOutside("c0", func(c *containerpb.Cluster) { c.ResourceLabels["env"] = "prod" })
	w.until("the drift is repaired", func() bool { return w.inGKE("c0").GetResourceLabels()["env"] == "dev" })

	w.config.NoMigrate = true
	w.restart()
	w.succeeds(w.update("c1", "spec: {labels: {env: test}}"))
	w.contains("events", w.events("c1"), "OPERATION_SUCCEEDED")
	w.succeeds(w.delete("c2"))
	page, err := w.api.ListClusters(w.Context(), &slipwayv1.ListClustersRequest{Parent: parent, Filter: `labels.env = "dev"`})
	w.must(err)
	equal(w, "listed", len(page.GetClusters()), 8)
	w.awaitMetrics(map[string]float64{`slipway_clusters{state="ACTIVE"}`: 9})
	equal(w, "an error from the database in the log", strings.Contains(log.String(), "SQLSTATE"), false)
}

func TestTheServerWaitsForItsDatabase(t *testing.T) {
	var (
		toDatabase cable
		log        transcript
	)
	w := newWorld(t, toDatabase.plugIn, log.keep)
	w.stop()
	toDatabase.setCut(true)
	refusal := func(ctx context.Context, config server.Config) string {
		_, err := server.Start(ctx, config)
		return fmt.Sprint(err)
	}
	w.contains("without waiting", refusal(w.Context(), w.config), "has not answered", "--database-wait")

	w.config.DatabaseWait = time.Hour
	stopped, stop := context.WithCancel(w.Context())
	stop()
	equal(w, "when stopped", refusal(stopped, w.config), context.Canceled.Error())

	go func() {
		for !strings.Contains(log.String(), "waiting for the database") && w.Context().Err() == nil {
			time.Sleep(20 * time.Millisecond)
		}
		toDatabase.setCut(false)
	}()
	w.start()
	w.create("shop", "{}")

	typo := w.config
	typo.DatabaseURL = strings.Replace(typo.DatabaseURL, "/test_", "/tset_", 1)
	w.contains("with a wrong name", refusal(w.Context(), typo), "does not exist", "check --database-url")
}
