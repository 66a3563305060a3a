// Package e2e tests Slipway as a black box: through its API, on real
// PostgreSQL, judging by the simulator's own state and call log.
package e2e

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gke"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/reconcile"
	"github.com/slipway/slipway/internal/server"
	"github.com/slipway/slipway/migrations"
	"github.com/slipway/slipway/tools/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	parent = "projects/acme-dev/locations/europe-west1"
	// patience only ends a test that would otherwise hang.
	patience = 2 * time.Minute
)

func named(id string) string { return parent + "/clusters/" + id }

// A world is a database, a simulator and a server, all of one test's own.
type world struct {
	*testing.T
	sim    *gkesim.Sim
	config server.Config
	server *server.Server
	stop   func()

	overREST  bool
	token     string
	transport grpc.ClientConnInterface
	api       slipwayv1.ClusterServiceClient
	ops       longrunningpb.OperationsClient
}

type option func(*world)

func overREST(w *world) { w.overREST = true }

// sweeping makes sweeps frequent. Without it a test sees one, at the start.
func sweeping(w *world) { w.config.Reconcile.SweepInterval = 100 * time.Millisecond }

func newWorld(t *testing.T, options ...option) *world {
	t.Helper()
	t.Parallel()
	w := &world{T: t, sim: gkesim.New(gkesim.Options{})}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- w.sim.Serve(ctx, listener) }()
	t.Cleanup(func() { cancel(); w.must(<-served) })

	w.config = server.Config{
		DatabaseURL: pgtest.New(t, migrations.Up), NoMigrate: true,
		HTTPAddr: "127.0.0.1:0", GRPCAddr: "127.0.0.1:0", API: true, Worker: true, AllowAnonymous: true,
		GKE:       gke.Options{Simulator: listener.Addr().String()},
		Reconcile: reconcile.Options{SweepInterval: time.Hour, WriteTimeout: 3 * time.Second, ReadLag: time.Millisecond},
		Log:       slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	for _, option := range options {
		option(w)
	}
	w.start()
	t.Cleanup(func() { w.stop() })
	return w
}

// onBothTransports runs a test over gRPC and over REST.
func onBothTransports(t *testing.T, test func(*world), options ...option) {
	t.Helper()
	t.Parallel()
	t.Run("gRPC", func(t *testing.T) { test(newWorld(t, options...)) })
	t.Run("REST", func(t *testing.T) { test(newWorld(t, append(options, overREST)...)) })
}

func (w *world) start() {
	w.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	running, err := server.Start(ctx, w.config)
	w.must(err)
	conn, err := grpc.NewClient(running.GRPCAddr(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	w.must(err)
	w.server = running
	w.stop = func() {
		w.stop = func() {}
		cancel()
		w.must(conn.Close())
		w.must(running.Wait())
	}
	w.transport = conn
	if w.overREST {
		w.transport = restConn{root: "http://" + running.HTTPAddr()}
	}
	w.api, w.ops = slipwayv1.NewClusterServiceClient(w.transport), longrunningpb.NewOperationsClient(w.transport)
}

func (w *world) restart() {
	w.Helper()
	w.stop()
	w.start()
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// until returns once something that the server does unprompted has happened.
// A black box gives no signal for that, so it looks.
func (w *world) until(what string, happened func() bool) {
	w.Helper()
	looks, deadline := time.NewTicker(20*time.Millisecond), time.After(patience)
	defer looks.Stop()
	for !happened() {
		select {
		case <-looks.C:
		case <-deadline:
			w.Fatalf("gave up waiting until %s", what)
		}
	}
}

// inGKE returns the simulator's own copy of a cluster.
func (w *world) inGKE(id string) *containerpb.Cluster { return w.sim.Cluster(named(id)) }

// changeOutside edits a cluster behind Slipway's back.
func (w *world) changeOutside(id string, change func(*containerpb.Cluster)) {
	w.Helper()
	cluster := w.inGKE(id)
	change(cluster)
	w.must(w.sim.PutCluster(named(id), cluster))
}

// writes returns the writes that reached the simulator, refused ones too.
func (w *world) writes() (writes []gkesim.Call) {
	for _, call := range w.sim.Calls() {
		if call.Write {
			writes = append(writes, call)
		}
	}
	return writes
}

// wantWrites checks the writes since it was last called, by method.
func (w *world) wantWrites(want ...string) {
	w.Helper()
	var got []string
	for _, call := range w.writes() {
		got = append(got, call.Method)
	}
	if strings.Join(got, " ") != strings.Join(want, " ") {
		w.Fatalf("writes to GKE: got %q, want %q", got, want)
	}
	w.sim.ClearCalls()
}

func (w *world) countCalls(method string) (n int) {
	for _, call := range w.sim.Calls() {
		if call.Method == method {
			n++
		}
	}
	return n
}

// awaitSweeps returns when n more sweeps have begun, and so n-1 have ended.
func (w *world) awaitSweeps(n int) {
	w.Helper()
	before := w.countCalls("ListClusters")
	w.until("the project is swept", func() bool { return w.countCalls("ListClusters") >= before+n })
}

func (w *world) addFault(fault gkesim.Fault) {
	w.Helper()
	w.must(w.sim.AddFault(fault))
}

func equal[T comparable](w *world, what string, got, want T) {
	w.Helper()
	if got != want {
		w.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (w *world) contains(what, text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Fatalf("%s lacks %q: %s", what, part, text)
		}
	}
}
