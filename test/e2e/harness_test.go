// Package e2e tests Slipway as a black box: through its API, on real
// PostgreSQL, judging by the simulator's own state and call log.
package e2e

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"net"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gke"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/reconcile"
	"github.com/slipway/slipway/internal/server"
	"github.com/slipway/slipway/migrations"
	"github.com/slipway/slipway/tools/pgtest"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for a worker's next pass, so more can run at once than there are cores.
	// This sets only the default: -parallel is parsed later.
	if err := flag.Set("test.parallel", strconv.Itoa(max(runtime.GOMAXPROCS(0), 4))); err != nil {
		panic(err)
	}
	pgtest.Main(m)
}

const (
	parent = "projects/acme-dev/locations/europe-west1"
	// hangTimeout only ends a test that would otherwise hang.
	hangTimeout = 2 * time.Minute
)

func named(id string) string { return parent + "/clusters/" + id }

// A world is a database, a simulator and a server, all of one test's own.
type world struct {
	*testing.T
	sim     *gkesim.Sim
	simAddr string
	config  server.Config
	// bin is the folder of the built server. If it is empty, the server runs inside the test.
	bin    string
	server runningServer
	stop   func()

	overREST  bool
	token     string
	transport grpc.ClientConnInterface
	api       slipwayv1.ClusterServiceClient
	ops       longrunningpb.OperationsClient
}

type runningServer interface {
	HTTPAddr() string
	GRPCAddr() string
}

type option func(*world)

func overREST(w *world) { w.overREST = true }

func withWorker(w *world) { w.config.Worker = true }

func withoutWorker(w *world) { w.config.Worker = false }

// sweeping makes sweeps frequent. Without it a test sees none.
func sweeping(w *world) { w.config.Reconcile.SweepInterval = 100 * time.Millisecond }

// olderCustomer lets clusters have no release channel.
func olderCustomer(w *world) { w.sim = gkesim.New(gkesim.Options{AllowNoChannel: true}) }

func newWorld(t *testing.T, options ...option) *world {
	t.Helper()
	t.Parallel()
	w := &world{T: t, sim: gkesim.New(gkesim.Options{})}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	w.simAddr = listener.Addr().String()

	w.config = server.Config{
		DatabaseURL: pgtest.New(t, migrations.Up), NoMigrate: true,
		HTTPAddr: "127.0.0.1:0", GRPCAddr: "127.0.0.1:0", API: true, Worker: true, AllowAnonymous: true,
		GKE:       gke.Options{Simulator: w.simAddr},
		Reconcile: reconcile.Options{SweepInterval: time.Hour, WriteTimeout: 3 * time.Second, ReadLag: time.Millisecond},
		Log:       slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	w.postponeFirstSweeps()
	for _, option := range options {
		option(w)
	}
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- w.sim.Serve(ctx, listener) }()
	t.Cleanup(func() { cancel(); w.must(<-served) })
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

// eachCase runs a test for each case of a table, with a world of its own.
func eachCase[Case any](t *testing.T, cases map[string]Case, test func(*world, Case), options ...option) {
	t.Helper()
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { test(newWorld(t, options...), c) })
	}
}

func (w *world) start() {
	w.Helper()
	launch := w.startInProcess
	if w.bin != "" {
		launch = w.startProgram
	}
	running, stop := launch()
	conn, err := grpc.NewClient(running.GRPCAddr(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	w.must(err)
	w.server = running
	w.stop = func() {
		w.stop = func() {}
		w.must(errors.Join(conn.Close(), stop()))
	}
	w.transport = conn
	if w.overREST {
		w.transport = restConn{root: "http://" + running.HTTPAddr()}
	}
	w.api, w.ops = slipwayv1.NewClusterServiceClient(w.transport), longrunningpb.NewOperationsClient(w.transport)
}

func (w *world) startInProcess() (_ runningServer, stop func() error) {
	w.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	running, err := server.Start(ctx, w.config)
	if err != nil {
		cancel()
		w.Fatal(err)
	}
	return running, func() error {
		cancel()
		return running.Wait()
	}
}

// restart stops the server, and starts it again with any further options.
func (w *world) restart(options ...option) {
	w.Helper()
	w.stop()
	for _, option := range options {
		option(w)
	}
	w.start()
}

// beside starts another server on the same database and simulator, which
// differs by the options. It returns the world as seen through that server.
func (w *world) beside(options ...option) *world {
	w.Helper()
	other := *w
	other.stop = func() {}
	other.restart(options...)
	w.Cleanup(func() { other.stop() })
	return &other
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
	looks, deadline := time.NewTicker(20*time.Millisecond), time.After(hangTimeout)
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

// callsBesideSweeps returns the calls, other than the two lists that each sweep makes.
func (w *world) callsBesideSweeps() (calls []string) {
	for _, call := range w.sim.Calls() {
		sweep := call.Method == "ListClusters" && strings.HasSuffix(call.Resource, "/locations/-") || call.Method == "AggregatedListInstanceGroupManagers"
		if !sweep {
			calls = append(calls, call.Method)
		}
	}
	return calls
}

// carriedOut returns the methods of the writes to a cluster that GKE accepted, in order.
func (w *world) carriedOut(id string) string {
	var methods []string
	for _, call := range w.writes() {
		if call.Operation != "" && strings.HasPrefix(call.Resource+"/", named(id)+"/") {
			methods = append(methods, call.Method)
		}
	}
	return strings.Join(methods, " ")
}

// disruptions returns what GKE has deleted or recreated of a cluster.
func (w *world) disruptions(id string) string {
	var all []string
	for _, op := range w.sim.Operations() {
		deletes := op.Type == containerpb.Operation_DELETE_CLUSTER || op.Type == containerpb.Operation_DELETE_NODE_POOL
		if op.Cluster == named(id) && (deletes || op.RecreatesNodes) {
			all = append(all, strings.TrimSpace(op.Type.String()+" "+op.Pool))
		}
	}
	return strings.Join(all, ", ")
}

// finishCall ends what GKE is doing to a cluster, even while operations are held.
func (w *world) finishCall(id string) {
	w.Helper()
	for _, op := range w.sim.Operations() {
		if op.Cluster == named(id) && !op.Done {
			w.must(w.sim.FinishOperation(op.Name))
		}
	}
}

// failCalls makes every call of a method fail, until the faults are cleared.
func (w *world) failCalls(method string, code codes.Code, message string) {
	w.Helper()
	w.addFault(gkesim.Fault{Method: method, Effect: gkesim.EffectError, Code: code, Message: message})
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

// expect is like equal, but lets the test go on.
func expect[T comparable](w *world, what string, got, want T) {
	w.Helper()
	if got != want {
		w.Errorf("%s: got %v, want %v", what, got, want)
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
