package gkesim_test

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	container "cloud.google.com/go/container/apiv1"
	pb "cloud.google.com/go/container/apiv1/containerpb"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/slipway/slipway/internal/gkesim"
)

const (
	region  = "projects/acme/locations/europe-west1"
	web     = region + "/clusters/web"
	webPool = web + "/nodePools/main"
)

// world is a simulator with Google's own client connected to it.
type world struct {
	*gkesim.Sim
	t   testing.TB
	ctx context.Context
	gke *container.ClusterManagerClient
	url string
}

func start(t *testing.T, options gkesim.Options) *world {
	t.Helper()
	t.Parallel()
	return serve(t, options)
}

func serve(t testing.TB, options gkesim.Options) *world {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	w := &world{Sim: gkesim.New(options), t: t, ctx: t.Context(), url: "http://" + listener.Addr().String()}
	served := make(chan error)
	go func() { served <- w.Serve(w.ctx, listener) }()
	t.Cleanup(func() { must(t, <-served) })

	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	w.gke, err = container.NewClusterManagerClient(w.ctx, option.WithGRPCConn(conn))
	must(t, err)
	*w.gke.CallOptions = container.ClusterManagerCallOptions{} // No retries, which would hide faults.
	t.Cleanup(func() { w.gke.Close() })
	return w
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func refused(t *testing.T, err error, code codes.Code, text string) {
	t.Helper()
	if s := status.Convert(err); s.Code() != code || !strings.Contains(s.Message(), text) {
		t.Errorf("got %v, want %v with %q", err, code, text)
	}
}

// cluster returns a request for "web" with the pool "main", and these JSON fields on top.
func (w *world) cluster(fields string) *pb.Cluster {
	w.t.Helper()
	c := &pb.Cluster{}
	must(w.t, protojson.Unmarshal([]byte("{"+fields+"}"), c))
	if c.Name == "" {
		c.Name = "web"
	}
	if len(c.NodePools) == 0 && !c.GetAutopilot().GetEnabled() {
		c.NodePools = []*pb.NodePool{{Name: "main", InitialNodeCount: 1}}
	}
	return c
}

func (w *world) tryCreate(fields string) (*pb.Operation, error) {
	w.t.Helper()
	return w.gke.CreateCluster(w.ctx, &pb.CreateClusterRequest{Parent: region, Cluster: w.cluster(fields)})
}

func (w *world) create(fields string) *pb.Cluster {
	w.t.Helper()
	w.succeeds(w.tryCreate(fields))
	return w.Cluster(region + "/clusters/" + w.cluster(fields).Name)
}

func (w *world) update(fields string) (*pb.Operation, error) {
	w.t.Helper()
	update := &pb.ClusterUpdate{}
	must(w.t, protojson.Unmarshal([]byte("{"+fields+"}"), update))
	return w.gke.UpdateCluster(w.ctx, &pb.UpdateClusterRequest{Name: web, Update: update})
}

func (w *world) updatePool(fields string) (*pb.Operation, error) {
	w.t.Helper()
	req := &pb.UpdateNodePoolRequest{}
	must(w.t, protojson.Unmarshal([]byte("{"+fields+"}"), req))
	req.Name = webPool
	return w.gke.UpdateNodePool(w.ctx, req)
}

func (w *world) addPool(fields string) (*pb.Operation, error) {
	w.t.Helper()
	pool := &pb.NodePool{}
	must(w.t, protojson.Unmarshal([]byte("{"+fields+"}"), pool))
	return w.gke.CreateNodePool(w.ctx, &pb.CreateNodePoolRequest{Parent: web, NodePool: pool})
}

func (w *world) label(value string) (*pb.Operation, error) {
	return w.gke.SetLabels(w.ctx, &pb.SetLabelsRequest{
		Name: web, ResourceLabels: map[string]string{"env": value}, LabelFingerprint: w.Cluster(web).GetLabelFingerprint(),
	})
}

// poll reads an operation that a call has just returned.
func (w *world) poll(op *pb.Operation, err error) *pb.Operation {
	w.t.Helper()
	must(w.t, err)
	op, err = w.gke.GetOperation(w.ctx, &pb.GetOperationRequest{Name: region + "/operations/" + op.Name})
	must(w.t, err)
	return op
}

func (w *world) succeeds(op *pb.Operation, err error) {
	w.t.Helper()
	if op = w.poll(op, err); op.Status != pb.Operation_DONE || op.Error != nil {
		w.t.Fatalf("the operation is %v with error %v", op.Status, op.Error)
	}
}

// http sends a request and decodes the reply into each of into.
func (w *world) http(method, path, body string, into ...any) int {
	w.t.Helper()
	req, err := http.NewRequestWithContext(w.ctx, method, w.url+path, strings.NewReader(body))
	must(w.t, err)
	resp, err := http.DefaultClient.Do(req)
	must(w.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	must(w.t, err)
	for _, target := range into {
		must(w.t, json.Unmarshal(text, target))
	}
	return resp.StatusCode
}

func (w *world) ok(method, path, body string, into ...any) {
	w.t.Helper()
	var raw json.RawMessage
	if code := w.http(method, path, body, append(into, &raw)...); code != http.StatusOK {
		w.t.Fatalf("%s %s: %d %s", method, path, code, raw)
	}
}

func (w *world) lastOperation() gkesim.Operation {
	all := w.Operations()
	return all[len(all)-1]
}
