package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/jackc/pgx/v5/pgxpool"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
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

// A bench is a database, a simulator and an API, with no job queue running: a trial
// makes each pass itself.
type bench struct {
	databaseURL, simulator string
	sim                    *gkesim.Sim
	api                    slipwayv1.ClusterServiceClient
	ops                    longrunningpb.OperationsClient
	db                     *pgxpool.Pool
}

var quiet = slog.New(slog.DiscardHandler)

func newBench(t *testing.T) *bench {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	database, err := url.Parse(pgtest.New(t, migrations.Up))
	if err != nil {
		t.Fatal(err)
	}
	database.RawQuery = strings.TrimPrefix(database.RawQuery+"&connect_timeout=60", "&") // for a busy machine
	b := &bench{databaseURL: database.String(), simulator: listener.Addr().String(), sim: gkesim.New(gkesim.Options{})}
	var serving sync.WaitGroup
	serving.Go(func() { _ = b.sim.Serve(t.Context(), listener) })
	t.Cleanup(serving.Wait)
	if b.db, err = pgxpool.New(t.Context(), b.databaseURL); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.db.Close)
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
	b.api, b.ops = slipwayv1.NewClusterServiceClient(conn), longrunningpb.NewOperationsClient(conn)
	return b
}

// rehearse runs a scenario unharmed, and returns the places that its worker passed.
// They are the same in every run, since GKE's operations are done by the first poll.
func (b *bench) rehearse(t *testing.T, name string) []string {
	t.Helper()
	trial, err := b.newTrial(t.Context(), "unharmed", name)
	if err != nil {
		t.Fatal(err)
	}
	w := &tripwire{}
	if err := errors.Join(trial.work(t.Context(), w), trial.check(t.Context())); err != nil {
		t.Fatal(err)
	}
	for effect := range strings.FieldsSeq("BeginPass ReserveWriteSlot commit GetCluster GetOperation " + trial.writes) {
		if !slices.Contains(w.places, "before "+effect) || !slices.Contains(w.places, "after "+effect) {
			t.Fatalf("the tripwire does not see %s among %q", effect, w.places)
		}
	}
	return w.places
}

// A trial is one run of a scenario, in a project of its own.
type trial struct {
	*bench
	scenario
	parent, target, bystander string
	uid, operationName        string
	// What was there before the request: the bystander, and how many accepted writes.
	theirs *containerpb.Cluster
	setUp  int
}

// newTrial does what a scenario takes for granted, and then has its request accepted.
func (b *bench) newTrial(ctx context.Context, project, name string) (*trial, error) {
	parent := "projects/" + project + "/locations/europe-west1"
	t := &trial{bench: b, scenario: scenarios[name], parent: parent, target: parent + "/clusters/shop", bystander: parent + "/clusters/theirs"}
	if err := b.sim.PutCluster(t.bystander, &containerpb.Cluster{Name: "theirs", Status: containerpb.Cluster_RUNNING}); err != nil {
		return nil, err
	}
	t.theirs = b.sim.Cluster(t.bystander)
	op, err := t.request(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("make the request: %w", err)
	}
	t.operationName, t.setUp = op.GetName(), len(t.acceptedWrites())
	return t, nil
}

func (t *trial) request(ctx context.Context, name string) (*longrunningpb.Operation, error) {
	start := before
	if t.fromCalico {
		start = strings.Replace(before, "LEGACY", "LEGACY, networkPolicy: true", 1)
	}
	op, err := t.update(ctx, start, nil)
	if err != nil {
		return nil, err
	}
	record, err := t.api.GetCluster(ctx, &slipwayv1.GetClusterRequest{Name: t.target})
	if t.uid = record.GetUid(); err != nil || name == "create" {
		return op, err
	}
	if err := errors.Join(t.work(ctx, &tripwire{}), t.sim.AddAutoprovisionedPool(t.target, "nap-theirs")); err != nil {
		return nil, err
	}
	if name == "delete" {
		return t.api.DeleteCluster(ctx, &slipwayv1.DeleteClusterRequest{Name: t.target})
	}
	if t.refuses != "" {
		if err := t.sim.AddFault(gkesim.Fault{Method: t.refuses, Resource: t.target, Effect: gkesim.EffectError, Code: codes.InvalidArgument}); err != nil {
			return nil, err
		}
	}
	return t.update(ctx, t.change, t.mask)
}

func (t *trial) update(ctx context.Context, yaml string, mask []string) (*longrunningpb.Operation, error) {
	cluster := &slipwayv1.Cluster{}
	if _, err := document.Read("scenario.yaml", strings.NewReader(yaml), cluster); err != nil {
		return nil, err
	}
	cluster.Name = t.target
	return t.api.UpdateCluster(ctx, &slipwayv1.UpdateClusterRequest{
		Cluster: cluster, UpdateMask: &fieldmaskpb.FieldMask{Paths: mask}, AllowMissing: true, MaxImpact: slipwayv1.Plan_REPLACE_CLUSTER,
		AllowPreview: t.fromCalico, AllowPolicyGap: t.fromCalico,
	})
}

// work starts a worker, which makes passes as River would: until none is needed,
// or to the end of the one in which it trips the wire.
func (t *trial) work(ctx context.Context, w *tripwire) error {
	db, err := store.Open(ctx, t.databaseURL, store.Options{Tracer: w})
	if err != nil {
		return err
	}
	defer db.Close()
	client, err := gke.Connect(ctx, gke.Options{Simulator: t.simulator, DialOptions: []grpc.DialOption{grpc.WithUnaryInterceptor(w.intercept)}})
	if err != nil {
		return err
	}
	defer client.Close()
	r := reconcile.New(db, client, quiet, reconcile.Options{WriteTimeout: 600 * time.Millisecond, ReadLag: time.Millisecond})
	for range 500 {
		next, err := r.Pass(ctx, r.Stored(func(context.Context, *store.Tx) error { return nil }), t.uid)
		if err != nil || !next.Again || w.tripped() {
			return err
		}
		<-time.After(next.After / 10)
	}
	return errors.New("the work does not end")
}

func (t *trial) operation(ctx context.Context) (*longrunningpb.Operation, error) {
	return t.ops.GetOperation(ctx, &longrunningpb.GetOperationRequest{Name: t.operationName})
}

// check fails unless the request has been carried out, with each of its writes accepted once.
func (t *trial) check(ctx context.Context) error {
	op, err := t.operation(ctx)
	live, writes := t.sim.Cluster(t.target), strings.Join(t.acceptedWrites()[t.setUp:], " ")
	switch {
	case err != nil:
		return err
	case !op.GetDone() || (op.GetError() != nil) != (t.refuses != ""):
		return fmt.Errorf("the operation did not end as it should: %v", op.GetError())
	case writes != t.writes:
		return fmt.Errorf("GKE accepted %q, want %q", writes, t.writes)
	case !t.holds(live) || (live != nil && live.GetResourceLabels()["slipway-uid"] != t.uid):
		return fmt.Errorf("the cluster is not as asked: %v", live)
	case !proto.Equal(t.theirs, t.sim.Cluster(t.bystander)):
		return errors.New("someone else's cluster has changed")
	}
	if _, err := t.api.GetCluster(ctx, &slipwayv1.GetClusterRequest{Name: t.target}); (err == nil) != (live != nil) {
		return fmt.Errorf("the record and the cluster disagree about existing: %w", err)
	}
	return nil
}

// stored returns the rows of the cluster and its operations, as text.
func (t *trial) stored(ctx context.Context) (rows string, err error) {
	err = t.db.QueryRow(ctx, `SELECT concat_ws(E'\n',
		(SELECT c::text FROM clusters c WHERE uid = $1),
		(SELECT string_agg(o::text, E'\n' ORDER BY id) FROM operations o WHERE cluster_uid = $1))`, t.uid).Scan(&rows)
	return rows, err
}

func (t *trial) acceptedWrites() (methods []string) {
	for _, call := range t.sim.Calls() {
		if call.Write && call.Code == codes.OK && strings.HasPrefix(call.Resource, t.parent+"/") {
			methods = append(methods, call.Method)
		}
	}
	return methods
}
