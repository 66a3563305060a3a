// Package reconcile runs operations against GKE, and sweeps for drift.
//
// Each cluster has one level-triggered job. A pass of that job loads the record,
// takes one short step (read, plan, start a call, or poll it) and commits. It
// keeps no state of its own and holds no transaction across a call, so any
// process can be killed at any point and another carries on.
package reconcile

import (
	"cmp"
	"log/slog"
	"math/rand/v2"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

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
	// WriteTimeout bounds each write. One that gets no answer is taken to have
	// landed, or not, a third as long again after that.
	WriteTimeout time.Duration
	// ReadLag is how long a finished write may take to show in a read.
	ReadLag time.Duration
	// Tracer gives each pass a span.
	Tracer trace.Tracer
}

// The defaults of the options that are also flags.
const (
	DefaultSweepInterval   = time.Minute
	DefaultMaxCorrections  = 25
	DefaultWritesPerMinute = 360
)

// A Reconciler makes GKE match the records.
type Reconciler struct {
	store   *store.Store
	gke     *gke.Client
	log     *slog.Logger
	options Options
	busy    bulkhead
}

// New returns a Reconciler. Run starts it.
func New(s *store.Store, client *gke.Client, log *slog.Logger, o Options) *Reconciler {
	o.SweepInterval = cmp.Or(o.SweepInterval, DefaultSweepInterval)
	o.MaxCorrections = cmp.Or(o.MaxCorrections, DefaultMaxCorrections)
	o.WritesPerMinute = cmp.Or(o.WritesPerMinute, DefaultWritesPerMinute)
	o.WriteTimeout = cmp.Or(o.WriteTimeout, 15*time.Second)
	o.ReadLag = cmp.Or(o.ReadLag, 1500*time.Millisecond)
	o.Tracer = cmp.Or[trace.Tracer](o.Tracer, noop.Tracer{})
	return &Reconciler{store: s, gke: client, log: log, options: o}
}

// A wake that comes just as a pass ends waits out its delay, so none is long.
const (
	minDelay = 150 * time.Millisecond
	maxDelay = 10 * time.Second
)

// pollDelay starts short and grows with the age of an operation: to a second
// within seconds, and to maxDelay within ten minutes.
func pollDelay(age time.Duration) time.Duration {
	return min(max(age/2, minDelay), time.Second+age/60, maxDelay)
}

// backoff doubles with each wait in a row, and is jittered so that clusters
// that were refused together do not come back together.
func backoff(waits int) time.Duration {
	longest := min(2*minDelay<<min(waits, 8), maxDelay/2)
	return longest/2 + rand.N(longest/2)
}
