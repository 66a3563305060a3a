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
// configured returns the rules, and the names of the webhooks, as they are now.
func (t *Telemetry) WatchFleet(db *store.Store, configured func() (store.Rules, []string)) (stop func(), err error) {
	meter := t.meters.Meter(scope)
	var all []metric.Observable
	gauge := func(name, unit, description string) metric.Float64ObservableGauge {
		g, bad := meter.Float64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
		all, err = append(all, g), errors.Join(err, bad)
		return g
	}
	var (
		up         = gauge("slipway.database.up", "", "1 if this process can read the database, else 0.")
		clusters   = gauge("slipway.clusters", "{cluster}", "The clusters on record.")
		versions   = gauge("slipway.clusters_by_version", "{cluster}", "The clusters at each minor version of the control plane.")
		dataplanes = gauge("slipway.clusters_by_dataplane", "{cluster}", "The clusters on each dataplane.")
		conditions = gauge("slipway.untrue_conditions", "{cluster}", "The clusters in which a condition is false or unknown.")
		violations = gauge("slipway.policy_violations", "{cluster}", "The clusters that violate a policy, as GKE has them.")
		rollouts   = gauge("slipway.rollouts", "{rollout}", "The rollouts that have not ended.")
		targets    = gauge("slipway.rollout.targets", "{cluster}", "The targets of the rollouts that have not ended.")
		lag        = gauge("slipway.webhook.lag", "s", "The age of the oldest event that a webhook has yet to deal with.")
		drifted    = gauge("slipway.drifted_clusters", "{cluster}", "The clusters that differ from what was applied.")
		open       = gauge("slipway.open_operations", "{operation}", "The operations that have not ended, and are not held.")
		held       = gauge("slipway.held_operations", "{operation}", "The operations that are held.")
		openAge    = gauge("slipway.open_operation.age", "s", "The age of the oldest open operation, less the time for which it was held.")
		queueAge   = gauge("slipway.queue.age", "s", "The longest that a job which is due has waited for a worker.")
		sweepAge   = gauge("slipway.sweep.age", "s", "The longest that a project has gone without a complete sweep.")
	)
	givenUp, bad := meter.Int64ObservableCounter("slipway.webhook.given_up", metric.WithUnit("{event}"), metric.WithDescription("The events that a webhook has given up."))
	if err = errors.Join(err, bad); err != nil {
		return nil, err
	}
	latest := &sharedCensus{db: db, configured: configured}
	registration, err := meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		census := latest.get(ctx)
		if census == nil {
			o.ObserveFloat64(up, 0)
			return nil
		}
		o.ObserveFloat64(up, 1)
		o.ObserveFloat64(drifted, float64(census.Drifted))
		o.ObserveFloat64(open, float64(census.OpenOperations))
		o.ObserveFloat64(held, float64(census.HeldOperations))
		o.ObserveFloat64(openAge, census.OpenOperationAge.Seconds())
		o.ObserveFloat64(sweepAge, census.SweepAge.Seconds())
		observeEach := func(g metric.Float64Observable, label string, counts map[string]int32) {
			for key, n := range counts {
				o.ObserveFloat64(g, float64(n), metric.WithAttributes(attribute.String(label, key)))
			}
		}
		observeEach(clusters, "state", census.Fleet.GetStates())
		observeEach(versions, "version", census.Fleet.GetVersions())
		observeEach(dataplanes, "dataplane", census.Fleet.GetDataplanes())
		observeEach(conditions, "condition", census.Fleet.GetConditions())
		observeEach(violations, "policy", census.Fleet.GetViolations())
		observeEach(rollouts, "state", census.Rollouts)
		observeEach(targets, "state", census.Targets)
		for _, backlog := range census.Webhooks {
			webhook := metric.WithAttributes(attribute.String("webhook", backlog.Name))
			o.ObserveFloat64(lag, backlog.Lag.Seconds(), webhook)
			o.ObserveInt64(givenUp, backlog.GivenUp, webhook)
		}
		for queue, age := range census.QueueAges {
			o.ObserveFloat64(queueAge, age.Seconds(), metric.WithAttributes(attribute.String("queue", queue)))
		}
		return nil
	}, append(all, givenUp)...)
	if err != nil {
		return nil, err
	}
	return func() { t.warn(registration.Unregister()) }, nil
}

type sharedCensus struct {
	db         *store.Store
	configured func() (store.Rules, []string)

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
		rules, webhooks := s.configured()
		s.census, _ = s.db.Census(ctx, rules, webhooks) // the gauge tells of the failure; requests and passes log its cause
		s.taken = time.Now()
	}
	return s.census
}
