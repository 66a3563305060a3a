// Package server assembles a Slipway process from its parts, and runs it.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/change"
	"github.com/slipway/slipway/internal/gke"
	"github.com/slipway/slipway/internal/notify"
	"github.com/slipway/slipway/internal/reconcile"
	"github.com/slipway/slipway/internal/server/telemetry"
	"github.com/slipway/slipway/internal/service"
	"github.com/slipway/slipway/internal/service/session"
	"github.com/slipway/slipway/internal/store"
)

// Config says what a process does and where.
type Config struct {
	// Version names this build in traces and metrics.
	Version string

	DatabaseURL string
	// NoMigrate only checks that the schema is current.
	NoMigrate bool
	// Pooled says that DatabaseURL leads through a pooler in transaction mode.
	Pooled bool
	// DatabaseWait is how long to wait at the start for a database that is down.
	DatabaseWait time.Duration

	// ConfigFile, TLSCert and TLSKey are files, each optional. They are looked at
	// again every ReloadInterval, by default a second.
	ConfigFile, TLSCert, TLSKey string
	ReloadInterval              time.Duration
	// AllowAnonymous lets the API run with no authentication, on loopback only.
	AllowAnonymous bool
	// InspectAll reads the objects inside every cluster, whatever the configuration says of its project.
	InspectAll bool

	HTTPAddr, GRPCAddr string
	// PublicURL is where people reach the HTTP address; by default, that address.
	PublicURL string
	// API and Worker are the process's roles. Without API it serves only probes and metrics.
	API, Worker bool
	// RequestsPerMinute limits each caller of this process, unless it is zero.
	RequestsPerMinute int
	// ClientTimeout is how long a client may take to send a request or to take a reply; by default 30 seconds.
	ClientTimeout time.Duration

	GKE       gke.Options
	Reconcile reconcile.Options
	Log       *slog.Logger
}

// A Server is a running process.
type Server struct {
	http, grpc net.Listener
	tasks      *errgroup.Group
	// watchers follow the files that can change.
	watchers []func(context.Context, time.Duration, *slog.Logger)
	// closers undo what Start did, last first.
	closers []func()
}

// Start returns once the server is listening. It runs until ctx ends, and then
// drains; Wait waits for that.
func Start(ctx context.Context, c Config) (_ *Server, err error) {
	s := &Server{}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	current, err := s.loadConfig(c)
	if err != nil {
		return nil, err
	}
	secure, err := s.loadTLS(c)
	if err != nil {
		return nil, err
	}
	c.GKE.Impersonate = func(project string) string { return current().Impersonate(project) }
	// The connections must outlast ctx, to drain.
	lasting := context.WithoutCancel(ctx)
	c.Log = telemetry.Correlate(c.Log)
	signals, err := telemetry.Start(lasting, c.Version, c.Log)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, signals.Close)
	c.Reconcile.Rules = func() *admission.Config { return current().Rules }
	c.GKE.Observe, c.Reconcile.Tracer = signals.GKECall, signals.Tracer
	db, err := s.openStore(ctx, c, signals)
	if err != nil {
		return nil, err
	}
	stopWatching, err := signals.WatchFleet(db, func() (store.Rules, []string) { return service.RulesOf(current().Rules), current().Notify.Names() })
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, stopWatching)
	google, err := gke.Connect(lasting, c.GKE)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, func() { _ = google.Close() })

	if s.http, err = s.listen(ctx, "--http-addr", c.HTTPAddr); err != nil {
		return nil, err
	}
	var (
		api      *service.Service
		sessions *session.Manager
	)
	if c.API {
		if s.grpc, err = s.listen(ctx, "--grpc-addr", c.GRPCAddr); err != nil {
			return nil, err
		}
		scheme := "http://"
		if secure != nil {
			scheme = "https://"
		}
		api = &service.Service{
			Config: func() service.Config {
				now := current()
				return service.Config{Authenticator: now.tokens, Rules: now.Rules, CLIProvider: now.CLIProvider}
			},
			Door: change.NewDoor(db, google), Store: db, GKE: google, Log: c.Log, AllowAnonymous: c.AllowAnonymous, RequestsPerMinute: c.RequestsPerMinute,
			PublicURL: strings.TrimSuffix(cmp.Or(c.PublicURL, scheme+s.HTTPAddr()), "/"),
		}
		sessions = &session.Manager{
			Config: func() session.Config {
				now := current()
				return session.Config{Client: now.ConsoleClient, Authenticator: now.tokens}
			},
			Store: db, Log: c.Log, PublicURL: api.PublicURL,
		}
	}
	front, err := newFrontend(db, api, sessions, secure, signals, c)
	if err != nil {
		return nil, err
	}

	s.tasks, ctx = errgroup.WithContext(ctx)
	s.tasks.Go(func() error { return front.serve(ctx, s.http, s.grpc) })
	for _, watch := range s.watchers {
		s.tasks.Go(func() error {
			watch(ctx, cmp.Or(c.ReloadInterval, time.Second), c.Log)
			return nil
		})
	}
	notifier := &notify.Notifier{Store: db, Config: func() *notify.Config { return current().Notify }, Delivers: c.Worker, Log: c.Log}
	s.tasks.Go(func() error {
		notifier.Run(ctx)
		return nil
	})
	if c.Worker {
		s.tasks.Go(func() error { return reconcile.New(db, google, c.Log, c.Reconcile).Run(ctx, c.Pooled) })
	}
	c.Log.InfoContext(ctx, "serving", "http", s.HTTPAddr(), "grpc", s.GRPCAddr(), "api", c.API, "worker", c.Worker, "simulator", c.GKE.Simulator)
	return s, nil
}

func (s *Server) listen(ctx context.Context, flag, addr string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with %s", err, flag)
	}
	s.closers = append(s.closers, func() { _ = listener.Close() })
	return listener, nil
}

// HTTPAddr returns the address of the REST API, the console and the probes.
func (s *Server) HTTPAddr() string { return s.http.Addr().String() }

// GRPCAddr returns the address of the gRPC API; "" without the API role.
func (s *Server) GRPCAddr() string {
	if s.grpc == nil {
		return ""
	}
	return s.grpc.Addr().String()
}

// Wait returns when the server has stopped and let go of everything.
func (s *Server) Wait() error {
	defer s.close()
	if err := s.tasks.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (s *Server) close() {
	for _, undo := range slices.Backward(s.closers) {
		undo()
	}
}
