package cli

import (
	"context"
	"encoding/pem"
	"log"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

func TestAbsentServerIsNamed(t *testing.T) {
	// A listener that hangs up keeps the port from being anyone else's.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	var out strings.Builder
	code := Run(t.Context(), []string{"list", "--server", listener.Addr().String()}, strings.NewReader(""), &out, &out)
	if code != 1 || !strings.Contains(out.String(), "The server is "+listener.Addr().String()) || strings.Contains(out.String(), "rpc error") {
		t.Errorf("exit code %d:\n%s", code, out.String())
	}
}

func TestTLSTrustsOnlyWhatItIsTold(t *testing.T) {
	api := grpc.NewServer()
	slipwayv1.RegisterClusterServiceServer(api, &flakyServer{})
	server := httptest.NewUnstartedServer(api)
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(t.Output(), "", 0)
	server.StartTLS()
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for flag, want := range map[string]int{"--ca-file=" + ca: 0, "--tls": 1} {
		var out strings.Builder
		if code := Run(t.Context(), []string{"get", "p/l/c", "--server", server.Listener.Addr().String(), flag}, nil, &out, &out); code != want {
			t.Errorf("%s: exit code %d:\n%s", flag, code, out.String())
		}
	}
}

// flakyServer loses its first answer to UpdateCluster.
type flakyServer struct {
	slipwayv1.UnimplementedClusterServiceServer
	updates []*slipwayv1.UpdateClusterRequest
	tokens  []string
}

func (*flakyServer) GetCluster(context.Context, *slipwayv1.GetClusterRequest) (*slipwayv1.Cluster, error) {
	return &slipwayv1.Cluster{}, nil
}

func (*flakyServer) PlanCluster(context.Context, *slipwayv1.PlanClusterRequest) (*slipwayv1.Plan, error) {
	return &slipwayv1.Plan{Impact: slipwayv1.Plan_RECREATE_NODES, Digest: "reviewed", Steps: []*slipwayv1.Step{{}}}, nil
}

func (s *flakyServer) UpdateCluster(ctx context.Context, r *slipwayv1.UpdateClusterRequest) (*longrunningpb.Operation, error) {
	s.tokens = metadata.ValueFromIncomingContext(ctx, "authorization")
	if s.updates = append(s.updates, r); len(s.updates) == 1 {
		return nil, status.Error(codes.Unavailable, "restarting")
	}
	return &longrunningpb.Operation{Done: true}, nil
}

func TestApplyRetriesTheReviewedRequest(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	fake, server := &flakyServer{}, grpc.NewServer()
	slipwayv1.RegisterClusterServiceServer(server, fake)
	go func() { _ = server.Serve(listener) }()

	t.Setenv("SLIPWAY_TOKEN", "secret\n")
	var out strings.Builder
	args := []string{"apply", "-f", "-", "--yes", "--max-impact", "REPLACE_CLUSTER", "--server", listener.Addr().String()}
	code := Run(t.Context(), args, strings.NewReader("name: p/l/c"), &out, &out)
	server.GracefulStop()
	if code != 0 || len(fake.updates) != 2 {
		t.Fatalf("exit code %d after %d requests:\n%s", code, len(fake.updates), out.String())
	}
	first := fake.updates[0]
	if !proto.Equal(first, fake.updates[1]) || first.GetRequestId() == "" {
		t.Errorf("the retry is not the same request: %v", fake.updates)
	}
	// The request allows what the plan showed, not all that the flag would.
	if first.GetPlanDigest() != "reviewed" || first.GetMaxImpact() != slipwayv1.Plan_RECREATE_NODES {
		t.Errorf("the plan is not pinned: %v", first)
	}
	if !slices.Equal(fake.tokens, []string{"Bearer secret"}) {
		t.Errorf("authorization: %q", fake.tokens)
	}
}
