package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/gke"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/reconcile"
	"github.com/slipway/slipway/internal/server"
	"github.com/slipway/slipway/internal/store"
	"github.com/slipway/slipway/migrations"
	"github.com/slipway/slipway/tools/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const before = `
deletionProtection: false
spec:
  nodeLocations: [europe-west1-b]
  networking: {dataplane: LEGACY}
  nodePools: [{name: web, machineType: e2-standard-2, nodeCount: 1}]`

// A scenario is one request, and the writes that GKE must accept for it: each once.
type scenario struct {
	// change is sent with all consent. It is empty for the create and the delete.
	change string
	mask   []string
	writes string
	holds  func(*containerpb.Cluster) bool
}

var scenarios = map[string]scenario{
	"create": {writes: "CreateCluster", holds: func(c *containerpb.Cluster) bool { return c.GetStatus() == containerpb.Cluster_RUNNING }},
	"update": {
		change: `spec: {labels: {a: b}, observability: {costAllocation: true}, nodePools: [{name: web, machineType: n2-standard-4}]}`,
		writes: "SetLabels UpdateCluster UpdateNodePool",
		holds: func(c *containerpb.Cluster) bool {
			return c.GetResourceLabels()["a"] == "b" && c.GetCostManagementConfig().GetEnabled() && c.GetNodePools()[0].GetConfig().GetMachineType() == "n2-standard-4"
		},
	},
	"pools": {
		change: `spec: {nodePools: [{name: new, nodeCount: 1}]}`, mask: []string{"spec.nodePools"},
		writes: "CreateNodePool DeleteNodePool",
		holds: func(c *containerpb.Cluster) bool {
			return len(c.GetNodePools()) == 2 && c.GetNodePools()[0].GetName() == "nap-theirs" && c.GetNodePools()[1].GetName() == "new"
		},
	},
	"replacement": {
		change: `spec: {networking: {dataplane: V2}}`, writes: "DeleteCluster CreateCluster",
		holds: func(c *containerpb.Cluster) bool {
			return c.GetNetworkConfig().GetDatapathProvider() == containerpb.DatapathProvider_ADVANCED_DATAPATH
		},
	},
	"delete": {writes: "DeleteCluster", holds: func(c *containerpb.Cluster) bool { return c == nil }},
}

// Every point between two effects is tried. After each crash, the successor
// crashes too, at a point drawn from a fixed seed.
func TestWorkFinishesWhereverTheWorkerCrashes(t *testing.T) {
	t.Parallel()
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, points := newBench(t), &tripwire{}
			if err := b.trial(t.Context(), "unharmed", name, s, points); err != nil {
				t.Fatal(err)
			}
			total, random := int(points.passed.Load()), rand.New(rand.NewPCG(1, 2))
			var (
				trials  errgroup.Group
				crashes atomic.Int32
			)
			trials.SetLimit(8)
			for point := 1; point <= total; point++ {
				first, second := &tripwire{at: int32(point)}, &tripwire{at: int32(1 + random.IntN(total))}
				trials.Go(func() error {
					if err := b.trial(t.Context(), fmt.Sprint("point-", point), name, s, first, second); err != nil {
						t.Errorf("after crashes at points %d and %d: %v", first.at, second.at, err)
					}
					if first.dead() {
						crashes.Add(1)
					}
					return nil
				})
			}
			_ = trials.Wait()
			t.Logf("crashed at %d of %d points", crashes.Load(), total)
			// How often an operation is polled varies a little, so a run may end before the last points.
			if int(crashes.Load()) < total*3/4 || total < 10 {
				t.Errorf("only %d of %d points were reached", crashes.Load(), total)
			}
		})
	}
}

// A frozen worker is a crashed one that comes back.
func TestAFrozenWorkerIsFenced(t *testing.T) {
	t.Parallel()
	b, points := newBench(t), &tripwire{}
	s := scenario{change: `spec: {nodePools: [{name: web, machineType: n2-standard-4}]}`, writes: "UpdateNodePool", holds: func(c *containerpb.Cluster) bool {
		return c.GetNodePools()[0].GetConfig().GetMachineType() == "n2-standard-4"
	}}
	if err := b.trial(t.Context(), "unharmed", "update", s, points); err != nil {
		t.Fatal(err)
	}
	var trials errgroup.Group
	trials.SetLimit(8)
	for point := int32(1); point <= points.passed.Load(); point++ {
		trials.Go(func() error {
			freeze := &tripwire{at: point, frozen: make(chan struct{}), thaw: make(chan struct{})}
			if err := b.trial(t.Context(), fmt.Sprint("point-", point), "update", s, freeze); err != nil {
				t.Errorf("after a freeze at point %d: %v", point, err)
			}
			return nil
		})
	}
	_ = trials.Wait()
}

// A tripwire counts the points before and after each of a worker's GKE calls
// and commits. At one of them the worker dies: nothing that it does has any
// effect from then on. Or, with thaw set, it stops there until that is closed.
type tripwire struct {
	at           int32
	passed       atomic.Int32
	frozen, thaw chan struct{}
}

func (w *tripwire) dead() bool { return w.thaw == nil && w.at > 0 && w.passed.Load() >= w.at }

func (w *tripwire) pass(holdsLock bool) {
	// A freeze inside a transaction is ended by PostgreSQL, and is then a crash.
	if w.passed.Add(1) == w.at && w.thaw != nil && !holdsLock {
		close(w.frozen)
		<-w.thaw
	}
}

func (w *tripwire) intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if w.pass(false); w.dead() {
		return status.Error(codes.Unavailable, "dead")
	}
	defer w.pass(false)
	return invoke(ctx, method, request, reply, conn, options...)
}

type commitKey struct{}

func (w *tripwire) TraceQueryStart(ctx context.Context, _ *pgx.Conn, query pgx.TraceQueryStartData) context.Context {
	if query.SQL == "commit" || strings.Contains(query.SQL, "BeginPass") {
		w.pass(query.SQL == "commit")
		ctx = context.WithValue(ctx, commitKey{}, true)
	}
	if w.dead() && query.SQL != "rollback" {
		dead, cancel := context.WithCancel(ctx)
		cancel()
		return dead
	}
	return ctx
}

func (w *tripwire) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryEndData) {
	if ctx.Value(commitKey{}) != nil {
		w.pass(false)
	}
}

// A bench is a database, a simulator and an API, with no job queue running: a trial
// makes each pass itself.
type bench struct {
	databaseURL, simulator string
	sim                    *gkesim.Sim
	api                    slipwayv1.ClusterServiceClient
	ops                    longrunningpb.OperationsClient
	healthy                *reconcile.Reconciler
}

var quiet = slog.New(slog.DiscardHandler)

func newBench(t *testing.T) *bench {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	b := &bench{databaseURL: pgtest.New(t, migrations.Up), simulator: listener.Addr().String(), sim: gkesim.New(gkesim.Options{})}
	var serving sync.WaitGroup
	serving.Go(func() { _ = b.sim.Serve(t.Context(), listener) })
	t.Cleanup(serving.Wait)
	db, client, err := b.connect(t.Context(), &tripwire{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close(); _ = client.Close() })
	api, err := server.Start(t.Context(), server.Config{
		DatabaseURL: b.databaseURL, HTTPAddr: "127.0.0.1:0", GRPCAddr: "127.0.0.1:0", API: true, AllowAnonymous: true,
		GKE: gke.Options{Simulator: b.simulator}, Log: quiet,
	})
	if err != nil {
		t.Fatal(err)
	}
	conn, err := grpc.NewClient(api.GRPCAddr(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = conn.Close(), api.Wait() })
	b.api, b.ops, b.healthy = slipwayv1.NewClusterServiceClient(conn), longrunningpb.NewOperationsClient(conn), newReconciler(db, client)
	return b
}

func (b *bench) connect(ctx context.Context, w *tripwire) (*store.Store, *gke.Client, error) {
	db, err := store.Open(ctx, b.databaseURL, store.Options{Tracer: w})
	if err != nil {
		return nil, nil, err
	}
	client, err := gke.Connect(ctx, gke.Options{Simulator: b.simulator, DialOptions: []grpc.DialOption{grpc.WithUnaryInterceptor(w.intercept)}})
	return db, client, err
}

func newReconciler(db *store.Store, client *gke.Client) *reconcile.Reconciler {
	return reconcile.New(db, client, quiet, reconcile.Options{WriteTimeout: 3 * time.Second, ReadLag: time.Millisecond})
}

// work makes passes until none is needed or stop says so, as River would.
func work(ctx context.Context, r *reconcile.Reconciler, uid string, stop func() bool) error {
	for range 500 {
		next, err := r.Pass(ctx, r.Stored(func(context.Context, *store.Tx) error { return nil }), uid)
		if stop() {
			return nil
		} else if err != nil || !next.Again {
			return err
		}
		<-time.After(next.After / 10)
	}
	return errors.New("the work does not end")
}

func never() bool { return false }

// trial runs a scenario in a project of its own, with a worker for each
// tripwire in turn and then a healthy one.
func (b *bench) trial(ctx context.Context, project, name string, s scenario, wires ...*tripwire) error {
	parent := "projects/" + project + "/locations/europe-west1"
	target, bystander := parent+"/clusters/shop", parent+"/clusters/theirs"
	if err := b.sim.PutCluster(bystander, &containerpb.Cluster{Name: "theirs", Status: containerpb.Cluster_RUNNING}); err != nil {
		return err
	}
	theirs := b.sim.Cluster(bystander)
	uid, op, err := b.request(ctx, target, name, s)
	if err != nil {
		return fmt.Errorf("make the request: %w", err)
	}
	setUp := len(b.acceptedWrites(parent))

	var (
		workers errgroup.Group
		thaws   []chan struct{}
	)
	for _, w := range wires {
		ended := make(chan struct{})
		workers.Go(func() error {
			defer close(ended)
			db, client, err := b.connect(ctx, w)
			if err != nil {
				return err
			}
			defer db.Close()
			defer client.Close()
			return work(ctx, newReconciler(db, client), uid, w.dead)
		})
		select {
		case <-ended:
		case <-w.frozen:
			thaws = append(thaws, w.thaw)
		}
	}
	err = work(ctx, b.healthy, uid, never)
	for _, thaw := range thaws {
		close(thaw)
	}
	if err := errors.Join(err, workers.Wait()); err != nil {
		return err
	}

	op, err = b.ops.GetOperation(ctx, &longrunningpb.GetOperationRequest{Name: op.GetName()})
	live, writes := b.sim.Cluster(target), strings.Join(b.acceptedWrites(parent)[setUp:], " ")
	switch {
	case err != nil:
		return err
	case !op.GetDone() || op.GetError() != nil:
		return fmt.Errorf("the operation did not succeed: %v", op.GetError())
	case writes != s.writes:
		return fmt.Errorf("GKE accepted %q, want %q", writes, s.writes)
	case !s.holds(live) || (live != nil && live.GetResourceLabels()["slipway-uid"] != uid):
		return fmt.Errorf("the cluster is not as asked: %v", live)
	case !proto.Equal(theirs, b.sim.Cluster(bystander)):
		return errors.New("someone else's cluster has changed")
	}
	if _, err := b.api.GetCluster(ctx, &slipwayv1.GetClusterRequest{Name: target}); (err == nil) != (live != nil) {
		return fmt.Errorf("the record and the cluster disagree about existing: %w", err)
	}
	return nil
}

// request does what a scenario takes for granted, and then has its request accepted.
func (b *bench) request(ctx context.Context, target, name string, s scenario) (uid string, op *longrunningpb.Operation, err error) {
	update := func(yaml string, mask []string) (*longrunningpb.Operation, error) {
		cluster := &slipwayv1.Cluster{}
		if _, err := document.Read("scenario.yaml", strings.NewReader(yaml), cluster); err != nil {
			return nil, err
		}
		cluster.Name = target
		return b.api.UpdateCluster(ctx, &slipwayv1.UpdateClusterRequest{
			Cluster: cluster, UpdateMask: &fieldmaskpb.FieldMask{Paths: mask}, AllowMissing: true, MaxImpact: slipwayv1.Plan_REPLACE_CLUSTER,
		})
	}
	if op, err = update(before, nil); err != nil {
		return "", nil, err
	}
	record, err := b.api.GetCluster(ctx, &slipwayv1.GetClusterRequest{Name: target})
	if uid = record.GetUid(); err != nil || name == "create" {
		return uid, op, err
	}
	if err := errors.Join(work(ctx, b.healthy, uid, never), b.sim.AddAutoprovisionedPool(target, "nap-theirs")); err != nil {
		return "", nil, err
	}
	if name == "delete" {
		op, err = b.api.DeleteCluster(ctx, &slipwayv1.DeleteClusterRequest{Name: target})
	} else {
		op, err = update(s.change, s.mask)
	}
	return uid, op, err
}

func (b *bench) acceptedWrites(parent string) (methods []string) {
	for _, call := range b.sim.Calls() {
		if call.Write && call.Code == codes.OK && strings.HasPrefix(call.Resource, parent+"/") {
			methods = append(methods, call.Method)
		}
	}
	return methods
}
