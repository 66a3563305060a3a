//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/server/localpg"
)

// A rig is a fresh database and simulator, and at most one server on them.
type rig struct {
	// part names the measurement, and started counts its servers.
	part    string
	started int
	// isolation says why Terraform may not run; nil if it may.
	isolation error
	// window, if not empty, is when the maintenance window of each cluster that it creates opens.
	window string

	sim                  *gkesim.Sim
	simAddr, databaseURL string
	db                   *pgx.Conn
	postmaster           int

	server   *exec.Cmd
	httpRoot string
	conn     *grpc.ClientConn
	api      slipwayv1.ClusterServiceClient

	closers []func()
}

func (r *rig) start(ctx context.Context, slowOperations bool) error {
	var options gkesim.Options
	if slowOperations {
		options.OpTime = 5 * time.Second
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	serving, stop := context.WithCancel(ctx)
	r.sim, r.simAddr, r.closers = gkesim.New(options), listener.Addr().String(), append(r.closers, stop)
	go func() { _ = r.sim.Serve(serving, listener) }()

	// Commits must cost what they do in production. A large fleet gets the memory that docs/operations.md asks for.
	settings := map[string]string{"fsync": "on", "full_page_writes": "on"}
	if *fleetSize > mediumFleet {
		settings["shared_buffers"], settings["max_wal_size"] = "2GB", "4GB"
	}
	postgres, err := localpg.StartWith(ctx, settings)
	if err != nil {
		return err
	}
	r.databaseURL, r.closers = postgres.URL(), append(r.closers, func() { _ = postgres.Close() }, r.stopServer)
	if r.db, err = pgx.Connect(ctx, r.databaseURL); err != nil {
		return err
	}
	r.postmaster, err = parentOf(int(r.db.PgConn().PID()))
	return err
}

// copyDatabase returns a rig with a copy of the database as it is now, on the same simulator and PostgreSQL. No server may be running.
func (r *rig) copyDatabase(ctx context.Context) (*rig, error) {
	address, err := url.Parse(r.databaseURL)
	if err != nil {
		return nil, err
	}
	if _, err := r.db.Exec(ctx, "CREATE DATABASE twin TEMPLATE "+path.Base(address.Path)); err != nil {
		return nil, err
	}
	address.Path = "twin"
	twin := &rig{part: r.part + "-twin", sim: r.sim, simAddr: r.simAddr, databaseURL: address.String(), postmaster: r.postmaster}
	r.closers = append(r.closers, twin.stopServer)
	twin.db, err = pgx.Connect(ctx, twin.databaseURL)
	return twin, err
}

func (r *rig) close() {
	for _, undo := range slices.Backward(r.closers) {
		undo()
	}
}

// startServer replaces the running server, and returns when the new one is ready.
func (r *rig) startServer(ctx context.Context, args ...string) error {
	r.stopServer()
	var addrs [2]string
	for i := range addrs {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		addrs[i] = listener.Addr().String()
		_ = listener.Close()
	}
	if r.started++; *profiles != "" {
		args = append(args, "--cpu-profile", filepath.Join(*profiles, fmt.Sprintf("%s-%d.pprof", r.part, r.started)))
	}
	r.server = exec.Command(*serverPath, append([]string{
		"serve", "--database-url", r.databaseURL, "--simulator", r.simAddr, "--insecure-no-auth",
		"--http-addr", addrs[0], "--grpc-addr", addrs[1], "--log-level", "warn",
	}, args...)...)
	r.server.Stderr, r.server.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	conn, err := grpc.NewClient(addrs[1], grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err == nil {
		err = r.server.Start()
	}
	if err != nil {
		r.server = nil
		return err
	}
	r.httpRoot, r.conn, r.api = "http://"+addrs[0], conn, slipwayv1.NewClusterServiceClient(conn)
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return await(ctx, func() (bool, error) { return r.get(ctx, "/readyz") == nil, nil })
}

func (r *rig) stopServer() {
	if r.server != nil {
		_, _, _ = r.conn.Close(), r.server.Process.Signal(syscall.SIGTERM), r.server.Wait()
		r.server = nil
	}
}

const perProject = 100

func clusterName(i int) string {
	request := createRequest(i)
	return request.GetParent() + "/clusters/" + request.GetClusterId()
}

func createRequest(i int) *slipwayv1.CreateClusterRequest {
	return &slipwayv1.CreateClusterRequest{
		Parent: fmt.Sprintf("projects/bench-%d/locations/europe-west1", i/perProject), ClusterId: fmt.Sprint("c", i),
		Cluster: &slipwayv1.Cluster{Team: fmt.Sprint("team-", i%10), Spec: &slipwayv1.ClusterSpec{
			Labels: map[string]string{"env": []string{"dev", "test", "prod"}[i%3]},
			NodePools: []*slipwayv1.NodePool{
				{Name: "general", MachineType: "n2-standard-4", Autoscaling: &slipwayv1.PoolAutoscaling{MinNodes: new(int32(1)), MaxNodes: new(int32(4))}},
				{Name: "batch", NodeCount: new(int32(2)), Spot: new(true)},
			},
		}},
	}
}

// create asks for the clusters from one number up to another, and returns when all are verified.
func (r *rig) create(ctx context.Context, from, to int) error {
	if err := r.ask(ctx, from, to); err != nil {
		return err
	}
	return r.awaitOperations(ctx)
}

func (r *rig) ask(ctx context.Context, from, to int) error {
	var requests errgroup.Group
	requests.SetLimit(clients)
	for i := from; i < to; i++ {
		requests.Go(func() error {
			request := createRequest(i)
			request.Cluster.Spec.Maintenance = &slipwayv1.Maintenance{DailyStartTime: r.window}
			_, err := r.api.CreateCluster(ctx, request)
			return err
		})
	}
	return requests.Wait()
}

// awaitOperations returns when all have succeeded.
func (r *rig) awaitOperations(ctx context.Context) error {
	err := await(ctx, func() (done bool, err error) {
		err = r.db.QueryRow(ctx, "SELECT NOT EXISTS (SELECT FROM operations WHERE end_time IS NULL)").Scan(&done)
		return done, err
	})
	if err != nil {
		return err
	}
	failed, err := r.operations(ctx, "failed")
	if len(failed) > 0 {
		return fmt.Errorf("a create failed: %s", failed[0].GetError().GetMessage())
	}
	return err
}

func (r *rig) operations(ctx context.Context, filter string) ([]*longrunningpb.Operation, error) {
	page, err := longrunningpb.NewOperationsClient(r.conn).ListOperations(ctx, &longrunningpb.ListOperationsRequest{Filter: filter})
	return page.GetOperations(), err
}

var rest = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 100}}
