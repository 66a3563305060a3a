package store

import (
	"context"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// joinTrace makes the operation a part of the context's trace, if it has one.
func (o *Operation) joinTrace(ctx context.Context) {
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		o.Metadata.TraceId, o.Trace = span.TraceID().String(), propagation.MapCarrier{}
		propagation.TraceContext{}.Inject(ctx, o.Trace)
	}
}

// ResumeTrace returns a context that continues the trace of the operation's request.
func (o *Operation) ResumeTrace(ctx context.Context) context.Context {
	return propagation.TraceContext{}.Extract(ctx, o.Trace)
}
