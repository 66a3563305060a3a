package gke

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"cloud.google.com/go/auth"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

// inProcess returns options that reach the simulator without a socket, and impersonate in acme-prod.
func inProcess(sim *gkesim.Sim, onCall func()) Options {
	invoke := func(ctx context.Context, method string, request, reply any, _ *grpc.ClientConn, _ grpc.UnaryInvoker, _ ...grpc.CallOption) error {
		onCall()
		return sim.Invoke(ctx, method, request.(proto.Message), reply.(proto.Message))
	}
	return Options{
		Simulator: "127.0.0.1:0", Transport: sim.Transport(), DialOptions: []grpc.DialOption{grpc.WithUnaryInterceptor(invoke)},
		Impersonate: func(project string) string { return map[string]string{"acme-prod": "prod@"}[project] },
	}
}

func newClient(t *testing.T, o Options) *Client {
	t.Helper()
	c, err := Connect(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func readIn(t *testing.T, c *Client, project string) *cluster.CallError {
	t.Helper()
	return c.Read(t.Context(), spec.Name{Project: project, Location: "europe-west1", Cluster: "shop"}, cluster.Read{Known: &plan.Live{}}).Err
}

func TestEachProjectIsReachedAsItsOwnIdentity(t *testing.T) {
	var callers []string
	sim := gkesim.New(gkesim.Options{})
	c := newClient(t, inProcess(sim, func() { callers = append(callers, "own") }))
	c.connect = func(tokens auth.TokenProvider) (*connection, error) {
		o := inProcess(sim, func() { callers = append(callers, "impersonated") })
		o.ReadTimeout = DefaultReadTimeout
		return connect(t.Context(), o, tokens)
	}
	for _, project := range []string{"acme-prod", "acme-dev", "acme-prod"} {
		if err := readIn(t, c, project); err != nil {
			t.Fatal(err)
		}
	}
	if want := []string{"impersonated", "own", "impersonated"}; !slices.Equal(callers, want) || len(c.connections) != 2 {
		t.Errorf("calls were made as %q over %d connections, want %q over 2", callers, len(c.connections), want)
	}
	tokens := slices.DeleteFunc(sim.Calls(), func(call gkesim.Call) bool { return call.Method != "GenerateAccessToken" })
	if len(tokens) != 1 || !strings.Contains(tokens[0].Resource, "/prod@:") {
		t.Errorf("want one token, of prod@; got %v", tokens)
	}
}

type silence struct{}

func (silence) RoundTrip(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestFetchingATokenEndsAtTheReadTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := inProcess(gkesim.New(gkesim.Options{}), func() { t.Error("a call was made without a token") })
		o.Transport = silence{}
		start := time.Now()
		if err := readIn(t, newClient(t, o), "acme-prod"); err == nil || err.Lasting() || time.Since(start) != DefaultReadTimeout {
			t.Errorf("after %v: %+v", time.Since(start), err)
		}
	})
}
