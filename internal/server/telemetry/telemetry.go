// Package telemetry traces and measures a Slipway process with OpenTelemetry.
//
// Metrics are always there to be scraped. Nothing is sent anywhere, and no span
// is recorded, unless the standard OTEL_* variables ask for it.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
)

const (
	scope        = "github.com/slipway/slipway"
	flushTimeout = 3 * time.Second
)

// Telemetry is the instruments of one server. It sets no global provider, so
// the instrumentation inside Google's clients stays off and counts nothing twice.
type Telemetry struct {
	// Tracer records nothing while tracing is off, but passes on a caller's trace id.
	Tracer trace.Tracer
	// Metrics serves /metrics.
	Metrics http.Handler

	log    *slog.Logger
	traces *sdktrace.TracerProvider // nil while tracing is off
	meters *sdkmetric.MeterProvider

	requests, gkeCalls, operations metric.Float64Histogram
}

// Start reads the environment. It waits for no collector.
func Start(ctx context.Context, version string, log *slog.Logger) (*Telemetry, error) {
	self, err := resource.New(ctx, resource.WithAttributes(
		attribute.String("service.name", "slipway"),
		attribute.String("service.version", version),
		attribute.String("service.instance.id", uuid.NewString()),
	), resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w; write key=value,key=value", err)
	}
	spans, spansErr := spanExporter(ctx)
	points, pointsErr := metricExporter(ctx)
	registry := prometheus.NewRegistry()
	scraped, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	if err := errors.Join(spansErr, pointsErr, err); err != nil {
		return nil, err
	}
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	t := &Telemetry{Tracer: noop.Tracer{}, Metrics: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), log: log}
	if spans != nil {
		t.traces = sdktrace.NewTracerProvider(sdktrace.WithResource(self), sdktrace.WithBatcher(spans))
		t.Tracer = t.traces.Tracer(scope)
	}
	options := []sdkmetric.Option{sdkmetric.WithResource(self), sdkmetric.WithReader(scraped)}
	if points != nil {
		options = append(options, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(points)))
	}
	t.meters = sdkmetric.NewMeterProvider(options...)
	if spans != nil || points != nil {
		otel.SetErrorHandler(otel.ErrorHandlerFunc(t.warn))
	}

	seconds := func(name, description string, bounds ...float64) metric.Float64Histogram {
		histogram, bad := t.meters.Meter(scope).Float64Histogram(name,
			metric.WithUnit("s"), metric.WithDescription(description), metric.WithExplicitBucketBoundaries(bounds...))
		err = errors.Join(err, bad)
		return histogram
	}
	quick := []float64{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60}
	t.requests = seconds("slipway.request.duration", "The time to answer an API request.", quick...)
	t.gkeCalls = seconds("slipway.gke.call.duration", "The time of a call to Google Cloud.", quick...)
	t.operations = seconds("slipway.operation.duration", "The time from accepting an operation to its end.",
		1, 5, 15, 60, 180, 300, 600, 900, 1800, 3600, 3*3600, 12*3600)
	return t, err
}

// Close sends what is still unsent, if the collector is quick to take it.
func (t *Telemetry) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if t.traces != nil {
		t.warn(t.traces.Shutdown(ctx))
	}
	t.warn(t.meters.Shutdown(ctx))
}

func (t *Telemetry) warn(err error) {
	if err != nil {
		t.log.Warn("cannot export telemetry", "error", err)
	}
}
