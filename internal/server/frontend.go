package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/test/bufconn"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/console"
	"github.com/slipway/slipway/internal/gateway"
	"github.com/slipway/slipway/internal/service"
	"github.com/slipway/slipway/internal/store"
	"github.com/slipway/slipway/internal/telemetry"
)

const (
	maxRequestBytes = 1 << 20
	maxReplyBytes   = 256 << 20
	// drainTimeout is how long requests may take to finish at shutdown. Only
	// waits for an operation last longer, and their callers ask again.
	drainTimeout = 5 * time.Second
)

// A frontend is everything that listens.
type frontend struct {
	http   *http.Server
	health *health.Server
	// REST calls go through a gRPC server of their own, over a pipe in memory,
	// so that both transports pass the same interceptors. All three are nil
	// without the API role.
	public, internal *grpc.Server
	pipe             *bufconn.Listener
	pipeEnd          *grpc.ClientConn
}

func newFrontend(db *store.Store, api *service.Service, secure *tls.Config, signals *telemetry.Telemetry, c Config) (*frontend, error) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
		defer cancel()
		if err := db.Ping(ctx); err != nil {
			http.Error(w, "the database does not answer", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	mux.Handle("GET /metrics", signals.Metrics)
	f := &frontend{health: health.NewServer(), http: &http.Server{
		Handler: mux, TLSConfig: secure.Clone(), ErrorLog: slog.NewLogLogger(c.Log.Handler(), slog.LevelWarn),
	}}
	limits := cmp.Or(patience(c.ClientTimeout), defaultPatience)
	if api == nil {
		limits.limitHTTP(f.http)
		return f, nil
	}

	transport := insecure.NewCredentials()
	if secure != nil {
		transport = credentials.NewTLS(secure)
	}
	f.public = newGRPCServer(api, signals.Intercept(telemetry.GRPC), append(limits.limitGRPC(), grpc.Creds(transport))...)
	f.internal, f.pipe = newGRPCServer(api, signals.Intercept(telemetry.REST)), bufconn.Listen(256<<10)
	f.health.SetServingStatus(slipwayv1.ClusterService_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(f.public, f.health)
	reflection.Register(f.public)

	var err error
	f.pipeEnd, err = grpc.NewClient("passthrough:///slipway",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return f.pipe.DialContext(ctx) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithUnaryInterceptor(telemetry.Forward),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes)))
	if err != nil {
		return nil, err
	}
	rest, err := gateway.New(f.pipeEnd)
	if err != nil {
		return nil, errors.Join(err, f.pipeEnd.Close())
	}
	mux.Handle("/v1/", signals.WrapREST(rest))
	mux.Handle("/openapi.json", rest)
	mux.Handle("/", console.Handler())
	f.http.Handler = guardBrowsers(mux, func() bool { return !api.Config().Authenticator.Configured() }, c.Log)
	limits.limitHTTP(f.http)
	return f, nil
}

func newGRPCServer(api *service.Service, measure grpc.UnaryServerInterceptor, options ...grpc.ServerOption) *grpc.Server {
	server := grpc.NewServer(append(options, grpc.MaxRecvMsgSize(maxRequestBytes), grpc.ChainUnaryInterceptor(measure, api.Intercept))...)
	api.Register(server)
	return server
}

// serve serves until ctx ends or a listener fails, and then drains.
func (f *frontend) serve(ctx context.Context, httpListener, grpcListener net.Listener) error {
	servers, ctx := errgroup.WithContext(ctx)
	servers.Go(func() error {
		if f.http.TLSConfig != nil {
			return f.http.ServeTLS(httpListener, "", "")
		}
		return f.http.Serve(httpListener)
	})
	if f.public != nil {
		servers.Go(func() error { return f.public.Serve(grpcListener) })
		servers.Go(func() error { return f.internal.Serve(f.pipe) })
	}
	<-ctx.Done()
	f.drain()
	if err := servers.Wait(); !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

func (f *frontend) drain() {
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	f.health.Shutdown()
	var stops errgroup.Group
	stops.Go(func() error { return f.http.Shutdown(ctx) })
	if f.public != nil {
		defer context.AfterFunc(ctx, f.public.Stop)()
		f.public.GracefulStop()
	}
	if stops.Wait() != nil {
		_ = f.http.Close()
	}
	if f.internal != nil {
		f.internal.Stop()
		_ = f.pipeEnd.Close()
	}
}
