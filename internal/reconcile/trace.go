package reconcile

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/slipway/slipway/internal/cluster"
)

// spans traces a pass. A pass can take up an operation that was accepted after it
// began, so it has a span for each operation, in the trace of that one's request.
type spans struct {
	tracer      trace.Tracer
	open        trace.Span
	operationID string // of the open span, if it has one
}

// follow returns the context in which to work on the record's current operation.
func (s *spans) follow(ctx context.Context, record *cluster.Record) context.Context {
	switch op := record.Current(); {
	case op != nil && op.ID != s.operationID:
		request := propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier(op.Trace))
		s.start(request, "pass", record)
		s.open.SetAttributes(attribute.String("slipway.operation", op.Name()))
		s.operationID = op.ID
	case s.open == nil:
		s.start(ctx, "observe", record)
	}
	return trace.ContextWithSpan(ctx, s.open)
}

func (s *spans) start(ctx context.Context, name string, record *cluster.Record) {
	s.end()
	_, s.open = s.tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindConsumer),
		trace.WithAttributes(attribute.String("slipway.cluster", record.Name.String())))
}

func (s *spans) fail(err error) { s.open.SetStatus(codes.Error, err.Error()) }

func (s *spans) end() {
	if s.open != nil {
		s.open.End()
	}
}
