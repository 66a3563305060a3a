package server

import (
	"context"
	"errors"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/tap"
)

// What one connection can hold of the server.
const (
	defaultClientTimeout = clientTimeout(30 * time.Second)
	maxHeaderBytes       = 64 << 10
	maxStreams           = 1000
	// Google's load balancers keep an idle connection for 600 seconds, and answer 502 if we close it first.
	idleTimeout  = 620 * time.Second
	pingInterval = 2 * time.Minute
	// gRPC cannot time a reply that nobody reads, so connections are retired
	// instead, with grace enough for the longest wait. That also spreads clients over new replicas.
	maxConnectionAge, connectionGrace = 30 * time.Minute, 6 * time.Minute
)

// clientTimeout is how long a client may take to connect, to send a request, or to
// take a reply. The time that the server needs in between does not count.
type clientTimeout time.Duration

func (t clientTimeout) limitHTTP(server *http.Server) {
	server.ReadTimeout, server.IdleTimeout, server.MaxHeaderBytes = time.Duration(t), idleTimeout, maxHeaderBytes
	next := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { next.ServeHTTP(timedWriter{w, t}, r) })
}

type timedWriter struct {
	http.ResponseWriter
	clientTimeout
}

func (w timedWriter) Write(b []byte) (int, error) {
	// This fails only on a closed connection, and then so does the write.
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(time.Duration(w.clientTimeout)))
	return w.ResponseWriter.Write(b)
}

func (t clientTimeout) limitGRPC() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.ConnectionTimeout(time.Duration(t)),
		grpc.KeepaliveParams(keepalive.ServerParameters{
			Time: pingInterval, Timeout: time.Duration(t), MaxConnectionAge: maxConnectionAge, MaxConnectionAgeGrace: connectionGrace,
		}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 10 * time.Second, PermitWithoutStream: true}),
		// A call begins with its headers, and reaches an interceptor only once its request has arrived.
		grpc.InTapHandle(t.awaitRequest),
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			requestArrived(ctx)
			return handle(ctx, request)
		}),
		grpc.StreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			requestArrived(stream.Context())
			return handle(server, stream)
		}),
	}
}

var errSlowRequest = errors.New("the request did not arrive in time")

type arrivalKey struct{}

func (t clientTimeout) awaitRequest(ctx context.Context, _ *tap.Info) (context.Context, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(time.Duration(t), func() { cancel(errSlowRequest) })
	return awaiting{context.WithValue(ctx, arrivalKey{}, timer)}, nil
}

func requestArrived(ctx context.Context) {
	if timer, ok := ctx.Value(arrivalKey{}).(*time.Timer); ok {
		timer.Stop()
	}
}

// awaiting is a context with a deadline that can be lifted. gRPC takes the caller's status from Err.
type awaiting struct{ context.Context }

func (a awaiting) Err() error {
	if errors.Is(context.Cause(a.Context), errSlowRequest) {
		return context.DeadlineExceeded
	}
	return a.Context.Err()
}
