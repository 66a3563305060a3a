package client

import (
	"context"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/types/known/durationpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// troubledServer fails each call with trouble until a time.
type troubledServer struct {
	slipwayv1.UnimplementedClusterServiceServer
	longrunningpb.UnimplementedOperationsServer
	trouble    error
	until      time.Time
	requestIDs []string
}

func (s *troubledServer) answer() (*longrunningpb.Operation, error) {
	if time.Now().Before(s.until) {
		return nil, s.trouble
	}
	return &longrunningpb.Operation{Done: true}, nil
}

func (s *troubledServer) DeleteCluster(_ context.Context, r *slipwayv1.DeleteClusterRequest) (*longrunningpb.Operation, error) {
	s.requestIDs = append(s.requestIDs, r.GetRequestId())
	return s.answer()
}

func (s *troubledServer) WaitOperation(context.Context, *longrunningpb.WaitOperationRequest) (*longrunningpb.Operation, error) {
	return s.answer()
}

// troubled runs test on a virtual clock, and returns how often the client told of an outage.
func troubled(t *testing.T, trouble error, lasts time.Duration, test func(*testing.T, *Client, *troubledServer)) (outages int) {
	synctest.Test(t, func(t *testing.T) {
		listener, server, fake := bufconn.Listen(1<<16), grpc.NewServer(), &troubledServer{trouble: trouble, until: time.Now().Add(lasts)}
		slipwayv1.RegisterClusterServiceServer(server, fake)
		longrunningpb.RegisterOperationsServer(server, fake)
		go func() { _ = server.Serve(listener) }()
		defer server.Stop()
		dialer := grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return listener.Dial() })
		c, err := New(DefaultServer, Options{OnOutage: func(error) { outages++ }, DialOptions: []grpc.DialOption{dialer}})
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		test(t, c, fake)
	})
	return outages
}

var errAway = status.Error(codes.Unavailable, "restarting")

func TestARepeatedCallKeepsItsRequestID(t *testing.T) {
	slowDown, _ := status.New(codes.ResourceExhausted, "slow down").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(time.Second)})
	for trouble, lasts := range map[error]time.Duration{errAway: 100 * time.Millisecond, slowDown.Err(): time.Minute} {
		troubled(t, trouble, lasts, func(t *testing.T, c *Client, server *troubledServer) {
			request := &slipwayv1.DeleteClusterRequest{}
			for range 2 {
				if _, err := c.Clusters.DeleteCluster(t.Context(), request); err != nil {
					t.Fatal(err)
				}
			}
			if ids := slices.Compact(slices.Clone(server.requestIDs)); len(server.requestIDs) < 3 || len(ids) != 2 || slices.Contains(ids, "") {
				t.Errorf("after %v, two requests had the ids %q", trouble, server.requestIDs)
			}
		})
	}
}

func TestWaitingOutlastsARestartButNotForEver(t *testing.T) {
	for lasts, want := range map[time.Duration]Reason{4 * time.Minute: "", 6 * time.Minute: Unavailable} {
		outages := troubled(t, errAway, lasts, func(t *testing.T, c *Client, _ *troubledServer) {
			_, err := c.Wait(t.Context(), &longrunningpb.Operation{}, nil)
			if ReasonOf(err) != want || err != nil && strings.Contains(err.Error(), "rpc error") {
				t.Errorf("after an outage of %v: %v", lasts, err)
			}
		})
		if outages != 1 {
			t.Errorf("one outage was told of %d times", outages)
		}
	}
}

func TestPlaintextOnlyToLoopback(t *testing.T) {
	for server, want := range map[string]string{
		"127.0.0.1:9090":             "insecure",
		"[::1]:9090":                 "insecure",
		"localhost:9090":             "insecure",
		"192.0.2.1:9090":             "tls",
		"slipway.example.com":        "tls",
		"localhost.example.com:9090": "tls",
	} {
		transport, err := Options{}.transport(server)
		if err != nil || transport.Info().SecurityProtocol != want {
			t.Errorf("%s: %v, %v; want %s", server, transport, err, want)
		}
	}
}
