// Package reconcile is the workers. They load a record, do what cluster.Advance
// asks of GKE, and store what it decides; and they sweep for drift.
//
// Each cluster has one level-triggered job. A pass of that job keeps no state of
// its own and holds no transaction across a call, so any process can be killed at
// any point and another carries on.
package reconcile

import (
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"golang.org/x/sync/semaphore"

	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/gke"
	"github.com/slipway/slipway/internal/store"
)

// Options tune a Reconciler. A zero value takes its default.
type Options struct {
	// SweepInterval is how often each project is checked for drift.
	SweepInterval time.Duration
	// MaxCorrections caps the drift corrections begun across the fleet in any
	// ten minutes, so that one cause cannot set off a change everywhere.
	MaxCorrections int
	// WritesPerMinute paces the writes to each project. GKE's quota is 600.
	WritesPerMinute int
	// WriteTimeout and ReadLag are those of cluster.Config.
	WriteTimeout, ReadLag time.Duration
	// Rules returns the configuration as it is now.
	Rules func() *admission.Config
	// Tracer gives each pass its spans.
	Tracer trace.Tracer
}

// The defaults of the options that are also flags.
const (
	DefaultSweepInterval   = time.Minute
	DefaultMaxCorrections  = 25
	DefaultWritesPerMinute = 360
	DefaultWriteTimeout    = 45 * time.Second // as in Google's own client
)

// A Reconciler makes GKE match the records in a store.
type Reconciler struct {
	*Runner
	store *store.Store
	// Passes and sweeps each have a share of the store's connections, so that neither starves the other, or the API.
	passShare, sweepShare share
}

// New returns a Reconciler. Run starts it.
func New(s *store.Store, client *gke.Client, log *slog.Logger, o Options) *Reconciler {
	return &Reconciler{Runner: NewRunner(client, log, o), store: s, passShare: newShare(s.MaxConnections() / 2), sweepShare: newShare(s.MaxConnections() / 4)}
}

// A share is a number of connections to the database.
type share struct{ free *semaphore.Weighted }

func newShare(connections int) share { return share{semaphore.NewWeighted(int64(max(connections, 1)))} }

// use runs fn, which needs one connection at a time, when one is free.
func (s share) use(ctx context.Context, fn func() error) error {
	if err := s.free.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.free.Release(1)
	return fn()
}

// A Runner runs passes, over any Records.
type Runner struct {
	gke     *gke.Client
	log     *slog.Logger
	options Options
	busy    bulkhead
	// planners keeps planning from crowding out the API, however many passes run.
	planners chan struct{}
	// watcher, if not nil, waits for GKE's operations. Without it the passes poll them.
	watcher *watcher
}

// NewRunner returns a Runner. It is safe for concurrent use.
func NewRunner(client *gke.Client, log *slog.Logger, o Options) *Runner {
	o.SweepInterval = cmp.Or(o.SweepInterval, DefaultSweepInterval)
	o.MaxCorrections = cmp.Or(o.MaxCorrections, DefaultMaxCorrections)
	o.WritesPerMinute = cmp.Or(o.WritesPerMinute, DefaultWritesPerMinute)
	o.WriteTimeout = cmp.Or(o.WriteTimeout, DefaultWriteTimeout)
	o.ReadLag = cmp.Or(o.ReadLag, 1500*time.Millisecond)
	if o.Rules == nil {
		o.Rules = func() *admission.Config { return &admission.Config{} }
	}
	o.Tracer = cmp.Or[trace.Tracer](o.Tracer, noop.Tracer{})
	return &Runner{gke: client, log: log, options: o, planners: make(chan struct{}, runtime.GOMAXPROCS(0))}
}

// jittered returns between half of d and d, so that jobs that were put off together do not come back together.
func jittered(d time.Duration) time.Duration { return d/2 + rand.N(d/2) }
