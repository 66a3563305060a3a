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

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/server/telemetry"
	"github.com/slipway/slipway/internal/service"
	"github.com/slipway/slipway/internal/service/console"
	"github.com/slipway/slipway/internal/service/gateway"
	"github.com/slipway/slipway/internal/service/session"
	"github.com/slipway/slipway/internal/store"
)

const (
	maxRequestBytes = 1 << 20
	// drainTimeout is how long requests may take to finish at shutdown. Only
	// waits for an operation last longer, and their callers ask again.
	drainTimeout = 5 * time.Second
)

// A frontend is everything that listens.
type frontend struct {
	http   *http.Server
	health *health.Server
	grpc   *grpc.Server // nil without the API role
}

func newFrontend(db *store.Store, api *service.Service, sessions *session.Manager, secure *tls.Config, signals *telemetry.Telemetry, c Config) (*frontend, error) {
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
	limits := cmp.Or(clientTimeout(c.ClientTimeout), defaultClientTimeout)
	if api == nil {
		limits.limitHTTP(f.http)
		return f, nil
	}

	transport := insecure.NewCredentials()
	if secure != nil {
		transport = credentials.NewTLS(secure)
	}
	f.grpc = grpc.NewServer(append(limits.limitGRPC(),
		grpc.Creds(transport), grpc.MaxRecvMsgSize(maxRequestBytes), grpc.UnaryInterceptor(interceptor(api, signals, telemetry.GRPC)))...)
	api.Register(f.grpc)
	f.health.SetServingStatus(slipwayv1.ClusterService_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	f.health.SetServingStatus(slipwayv1.RolloutService_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(f.grpc, f.health)
	reflection.Register(f.grpc)

	direct := directConn{intercept: interceptor(api, signals, telemetry.REST), methods: map[string]directMethod{}}
	api.Register(direct)
	rest, err := gateway.New(direct)
	if err != nil {
		return nil, err
	}
	mux.Handle("/v1/", sessions.Authenticate(signals.WrapREST(rest)))
	mux.Handle("/auth/", sessions.Handler())
	mux.Handle("/openapi.json", rest)
	mux.Handle("/openapi/", rest)
	mux.Handle("/", console.Handler())
	f.http.Handler = guardBrowsers(mux, func() bool { return !api.Config().Authenticator.Configured() }, c.Log)
	limits.limitHTTP(f.http)
	return f, nil
}

// interceptor is what every call passes, by whichever transport it came.
func interceptor(api *service.Service, signals *telemetry.Telemetry, transport string) grpc.UnaryServerInterceptor {
	measure := signals.Intercept(transport)
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		return measure(ctx, request, info, func(ctx context.Context, request any) (any, error) { return api.Intercept(ctx, request, info, handle) })
	}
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
	if f.grpc != nil {
		servers.Go(func() error { return f.grpc.Serve(grpcListener) })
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
	if f.grpc != nil {
		defer context.AfterFunc(ctx, f.grpc.Stop)()
		f.grpc.GracefulStop()
	}
	if stops.Wait() != nil {
		_ = f.http.Close()
	}
}
