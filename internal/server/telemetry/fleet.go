package telemetry

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/slipway/slipway/internal/store"
)

const (
	censusTimeout = 3 * time.Second
	// Anyone who can connect may scrape, so a census is shared for this long.
	censusLifetime = time.Second
)

// WatchFleet reports the gauges that are read from the database, until stop.
// Every process does, so that they go on when all of one role are down.
func (t *Telemetry) WatchFleet(db *store.Store) (stop func(), err error) {
	meter := t.meters.Meter(scope)
	var all []metric.Observable
	gauge := func(name, unit, description string) metric.Float64ObservableGauge {
		g, bad := meter.Float64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
		all, err = append(all, g), errors.Join(err, bad)
		return g
	}
	var (
		up       = gauge("slipway.database.up", "", "1 if this process can read the database, else 0.")
		clusters = gauge("slipway.clusters", "{cluster}", "The clusters on record.")
		drifted  = gauge("slipway.drifted_clusters", "{cluster}", "The clusters that differ from what was applied.")
		open     = gauge("slipway.open_operations", "{operation}", "The operations that have not ended.")
		openAge  = gauge("slipway.open_operation.age", "s", "The age of the oldest open operation.")
		queueAge = gauge("slipway.queue.age", "s", "The longest that a job which is due has waited for a worker.")
		sweepAge = gauge("slipway.sweep.age", "s", "The longest that a project has gone without a complete sweep.")
	)
	if err != nil {
		return nil, err
	}
	latest := &sharedCensus{db: db}
	registration, err := meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		census := latest.get(ctx)
		if census == nil {
			o.ObserveFloat64(up, 0)
			return nil
		}
		o.ObserveFloat64(up, 1)
		o.ObserveFloat64(drifted, float64(census.Drifted))
		o.ObserveFloat64(open, float64(census.OpenOperations))
		o.ObserveFloat64(openAge, census.OpenOperationAge.Seconds())
		o.ObserveFloat64(sweepAge, census.SweepAge.Seconds())
		for state, n := range census.Clusters {
			o.ObserveFloat64(clusters, float64(n), metric.WithAttributes(attribute.String("state", state)))
		}
		for queue, age := range census.QueueAges {
			o.ObserveFloat64(queueAge, age.Seconds(), metric.WithAttributes(attribute.String("queue", queue)))
		}
		return nil
	}, all...)
	if err != nil {
		return nil, err
	}
	return func() { t.warn(registration.Unregister()) }, nil
}

type sharedCensus struct {
	db *store.Store

	mu     sync.Mutex
	census *store.Census
	taken  time.Time
}

// get returns a recent census, or nil if the database did not answer.
func (s *sharedCensus) get(ctx context.Context) *store.Census {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.taken) > censusLifetime {
		ctx, cancel := context.WithTimeout(ctx, censusTimeout)
		defer cancel()
		s.census, _ = s.db.Census(ctx) // the gauge tells of the failure; requests and passes log its cause
		s.taken = time.Now()
	}
	return s.census
}
