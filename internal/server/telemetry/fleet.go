package telemetry

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/slipway/slipway/internal/store"
)

const (
	// Together these are within the ten seconds that Prometheus gives a scrape.
	workTimeout, fleetTimeout = 3 * time.Second, 6 * time.Second
	// Anyone who can connect may scrape, so a census is shared for this long.
	censusLifetime = time.Second
	// That of the fleet reads every cluster. It is shared for longer the more there are, and so over several scrapes.
	lifetimePerCluster, longestLifetime = 5 * time.Millisecond, 2 * time.Minute
	lifetimeAfterTimeout                = time.Minute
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
	latest := &sharedCensus{db: db, configured: configured, warn: t.warn, fleetLifetime: censusLifetime}
	registration, err := meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		fleet, work := latest.get(ctx)
		if work == nil {
			o.ObserveFloat64(up, 0)
			return nil
		}
		observeEach := func(g metric.Float64Observable, label string, counts map[string]int32) {
			for key, n := range counts {
				o.ObserveFloat64(g, float64(n), metric.WithAttributes(attribute.String(label, key)))
			}
		}
		if fleet != nil {
			o.ObserveFloat64(drifted, float64(fleet.Drifted))
			o.ObserveFloat64(sweepAge, fleet.SweepAge.Seconds())
			observeEach(clusters, "state", fleet.Summary.GetStates())
			observeEach(versions, "version", fleet.Summary.GetVersions())
			observeEach(dataplanes, "dataplane", fleet.Summary.GetDataplanes())
			observeEach(conditions, "condition", fleet.Summary.GetConditions())
			observeEach(violations, "policy", fleet.Summary.GetViolations())
		}
		o.ObserveFloat64(up, 1)
		o.ObserveFloat64(open, float64(work.OpenOperations))
		o.ObserveFloat64(held, float64(work.HeldOperations))
		o.ObserveFloat64(openAge, work.OpenOperationAge.Seconds())
		observeEach(rollouts, "state", work.Rollouts)
		observeEach(targets, "state", work.Targets)
		for _, backlog := range work.Webhooks {
			webhook := metric.WithAttributes(attribute.String("webhook", backlog.Name))
			o.ObserveFloat64(lag, backlog.Lag.Seconds(), webhook)
			o.ObserveInt64(givenUp, backlog.GivenUp, webhook)
		}
		for queue, age := range work.QueueAges {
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
	warn       func(error)

	mu                    sync.Mutex
	fleet                 *store.FleetCensus
	work                  *store.WorkCensus
	fleetTaken, workTaken time.Time
	fleetLifetime         time.Duration
}

// get returns recent censuses. That of the work is nil if the database did not answer: a gauge tells
// of that, and requests and passes log its cause. That of the fleet is nil if it could not be counted.
func (s *sharedCensus) get(ctx context.Context) (*store.FleetCensus, *store.WorkCensus) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rules, webhooks := s.configured()
	if time.Since(s.workTaken) > censusLifetime {
		ctx, cancel := context.WithTimeout(ctx, workTimeout)
		defer cancel()
		s.work, _ = s.db.CountWork(ctx, webhooks)
		s.workTaken = time.Now()
	}
	if s.work != nil && time.Since(s.fleetTaken) > s.fleetLifetime {
		ctx, cancel := context.WithTimeout(ctx, fleetTimeout)
		defer cancel()
		var err error
		if s.fleet, err = s.db.CountFleet(ctx, rules); err != nil {
			s.warn(fmt.Errorf("count the fleet for its gauges: %w", err))
			if ctx.Err() != nil { // a database must not be asked more often for being slow
				s.fleetLifetime = lifetimeAfterTimeout
			}
		} else {
			s.fleetLifetime = min(max(time.Duration(s.fleet.Summary.GetTotalSize())*lifetimePerCluster, censusLifetime), longestLifetime)
		}
		s.fleetTaken = time.Now()
	}
	return s.fleet, s.work
}
