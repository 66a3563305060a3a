package telemetry

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"go.opentelemetry.io/otel/attribute"
	otelcodes "go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"google.golang.org/grpc/codes"

	"github.com/slipway/slipway/internal/cluster"
)

// Calls to Google Cloud and to the database are traced only as part of a request
// or a pass. Sweeps and the queue's polling would bury those in traces of nothing.

// GKECall traces and measures a call to Google Cloud, which ends with the result given to done.
func (t *Telemetry) GKECall(ctx context.Context, method string) (done func(codes.Code)) {
	start, span := time.Now(), trace.Span(noop.Span{})
	if trace.SpanFromContext(ctx).IsRecording() {
		ctx, span = t.Tracer.Start(ctx, "GKE "+method, trace.WithSpanKind(trace.SpanKindClient))
	}
	return func(result codes.Code) {
		t.gkeCalls.Record(ctx, time.Since(start).Seconds(),
			metric.WithAttributes(attribute.String("method", method), attribute.String("code", nameOf(result))))
		endCall(span, result, result != codes.OK && result != codes.NotFound)
	}
}

// OperationEnded measures an operation whose end was committed. Time for which it was held
// does not count, and neither does one that was never released.
func (t *Telemetry) OperationEnded(ctx context.Context, op *cluster.Operation) {
	began := op.Metadata.GetCreateTime()
	if op.WasHeld() {
		if began = op.Metadata.GetHold().GetReleaseTime(); began == nil {
			return
		}
	}
	outcome := "failed"
	switch codes.Code(op.Error.GetCode()) {
	case codes.OK:
		outcome = "succeeded"
	case codes.Canceled:
		outcome = "cancelled"
	case codes.Aborted:
		outcome = "aborted"
	}
	took := op.Metadata.GetEndTime().AsTime().Sub(began.AsTime())
	t.operations.Record(ctx, max(took, 0).Seconds(), // two clocks may have set those times
		metric.WithAttributes(attribute.String("verb", op.Verb().String()), attribute.String("outcome", outcome)))
}

// SQL returns the tracer of statements, which is nil while tracing is off.
func (t *Telemetry) SQL() pgx.QueryTracer {
	if t.traces == nil {
		return nil
	}
	return sqlTracer{t.Tracer}
}

type (
	sqlTracer struct{ trace.Tracer }
	// untracedSQLKey marks a context whose statements get no spans.
	untracedSQLKey struct{}
	sqlSpanKey     struct{}
	batchStartKey  struct{}
)

func (t sqlTracer) TraceQueryStart(ctx context.Context, _ *pgx.Conn, data pgx.TraceQueryStartData) context.Context {
	return t.startSpan(ctx, data.SQL, time.Now())
}

// startSpan records a statement's text, and never its arguments.
func (t sqlTracer) startSpan(ctx context.Context, sql string, start time.Time) context.Context {
	if !trace.SpanFromContext(ctx).IsRecording() || ctx.Value(untracedSQLKey{}) != nil {
		return ctx
	}
	// sqlc begins each statement with its name; any other goes by its first word.
	name, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(sql), "-- name: "), " ")
	_, span := t.Start(ctx, "SQL "+name, trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(start),
		trace.WithAttributes(attribute.String("db.system.name", "postgresql"), attribute.String("db.query.text", sql)))
	return context.WithValue(ctx, sqlSpanKey{}, span)
}

func (sqlTracer) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, data pgx.TraceQueryEndData) {
	if span, ok := ctx.Value(sqlSpanKey{}).(trace.Span); ok {
		if data.Err != nil {
			span.SetStatus(otelcodes.Error, data.Err.Error())
		}
		span.End()
	}
}

func (sqlTracer) TraceBatchStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceBatchStartData) context.Context {
	return context.WithValue(ctx, batchStartKey{}, time.Now())
}

// TraceBatchQuery gives each statement of a batch a span, from when they were all sent until its answer.
func (t sqlTracer) TraceBatchQuery(ctx context.Context, conn *pgx.Conn, data pgx.TraceBatchQueryData) {
	sent, _ := ctx.Value(batchStartKey{}).(time.Time)
	t.TraceQueryEnd(t.startSpan(ctx, data.SQL, sent), conn, pgx.TraceQueryEndData{Err: data.Err})
}

func (sqlTracer) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData) {}
