//go:build chaos

package chaos

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// An actor is someone with a token, named as Slipway names them.
type actor string

const (
	// portal makes most requests, and needs nobody's approval.
	portal actor = "token:portal"
	// trainee needs an approval for everything, and is an approver too, though not of their own requests.
	trainee actor = "token:trainee"
	// lead only approves and rejects.
	lead actor = "token:lead"
)

func (a actor) tokenName() string { return strings.TrimPrefix(string(a), "token:") }
func (a actor) token() string     { return "secret-of-" + a.tokenName() }

// A caller tries replica after replica until one gives a definite answer.
type caller struct {
	actor    actor
	replicas []*replica
}

func (f *fleet) caller() caller   { return caller{portal, f.replicas} }
func (r *replica) caller() caller { return caller{portal, []*replica{r}} }

func (c caller) as(a actor) caller { return caller{a, c.replicas} }

func (c caller) clusters() slipwayv1.ClusterServiceClient {
	return slipwayv1.NewClusterServiceClient(c)
}

func (c caller) rollouts() slipwayv1.RolloutServiceClient {
	return slipwayv1.NewRolloutServiceClient(c)
}

func (c caller) operations() longrunningpb.OperationsClient {
	return longrunningpb.NewOperationsClient(c)
}

func dial(t *testing.T, addr string) *grpc.ClientConn {
	t.Helper()
	reconnect := backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.5, MaxDelay: 500 * time.Millisecond}
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (c caller) Invoke(ctx context.Context, method string, request, reply any, _ ...grpc.CallOption) (err error) {
	ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+c.actor.token())
	poll(ctx, func() bool {
		try, cancel := context.WithTimeout(ctx, 4*time.Second)
		defer cancel()
		err = c.replicas[rand.N(len(c.replicas))].conn.Invoke(try, method, request, reply)
		code := status.Code(err)
		// A replica that is shutting down cancels its calls.
		return code != codes.Unavailable && code != codes.DeadlineExceeded && code != codes.Canceled
	})
	return err
}

func (caller) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, status.Error(codes.Unimplemented, "the API has no streams")
}

// await returns an operation once it has ended.
func (c caller) await(ctx context.Context, op *longrunningpb.Operation) (_ *longrunningpb.Operation, err error) {
	for err == nil && !op.GetDone() {
		op, err = c.operations().WaitOperation(ctx, &longrunningpb.WaitOperationRequest{Name: op.GetName(), Timeout: durationpb.New(2 * time.Second)})
	}
	return op, err
}

// reasonOf returns why an operation failed, or "" if it has not.
func reasonOf(op *longrunningpb.Operation) string {
	s := status.FromProto(op.GetError())
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return info.GetReason()
		}
	}
	if s.Code() != codes.OK {
		return s.Code().String()
	}
	return ""
}
