package telemetry

import (
	"context"
	"log/slog"

	"go.opentelemetry.io/otel/trace"
)

// Correlate returns a logger that adds the ids of the context's trace and span.
func Correlate(log *slog.Logger) *slog.Logger { return slog.New(correlator{log.Handler()}) }

type correlator struct{ slog.Handler }

func (c correlator) Handle(ctx context.Context, record slog.Record) error {
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		record = record.Clone()
		record.AddAttrs(slog.String("trace_id", span.TraceID().String()), slog.String("span_id", span.SpanID().String()))
	}
	return c.Handler.Handle(ctx, record)
}

func (c correlator) WithAttrs(attrs []slog.Attr) slog.Handler {
	return correlator{c.Handler.WithAttrs(attrs)}
}

func (c correlator) WithGroup(name string) slog.Handler { return correlator{c.Handler.WithGroup(name)} }
