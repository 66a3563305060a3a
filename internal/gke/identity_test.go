package gke

import (
	"context"
	"net"
	"slices"
	"sync"
	"testing"

	"google.golang.org/grpc"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

func TestEachProjectIsReachedAsItsOwnIdentity(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = gkesim.New(gkesim.Options{}).Serve(t.Context(), listener) })
	t.Cleanup(serving.Wait)

	var callers []string
	c := &Client{
		impersonate: func(project string) string { return map[string]string{"acme-prod": "prod@"}[project] },
		connections: map[string]*connection{},
		connect: func(account string) (*connection, error) {
			note := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
				callers = append(callers, account)
				return invoke(ctx, method, request, reply, conn, options...)
			}
			return connect(t.Context(), Options{Simulator: listener.Addr().String(), DialOptions: []grpc.DialOption{grpc.WithUnaryInterceptor(note)}}, account)
		},
	}
	defer c.Close()
	for _, project := range []string{"acme-prod", "acme-dev", "acme-prod"} {
		name := spec.Name{Project: project, Location: "europe-west1", Cluster: "shop"}
		if err := c.Read(t.Context(), name, cluster.Read{Known: &plan.Live{}}).Err; err != nil {
			t.Fatal(err)
		}
	}
	if want := []string{"prod@", "", "prod@"}; !slices.Equal(callers, want) || len(c.connections) != 2 {
		t.Errorf("calls were made as %q over %d connections, want %q over 2", callers, len(c.connections), want)
	}
}
