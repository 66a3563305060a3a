package telemetry

import (
	"context"
	"net/http"
	"path"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	otelcodes "go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// The values of the transport label.
const (
	GRPC = "grpc"
	REST = "rest"
)

var w3c propagation.TraceContext

// Intercept traces and measures the RPCs that came in by a transport.
func (t *Telemetry) Intercept(transport string) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		if strings.HasPrefix(info.FullMethod, "/grpc.health.") {
			return handle(ctx, request)
		}
		start, method, caller := time.Now(), path.Base(info.FullMethod), propagation.MapCarrier{}
		if forwarded, overREST := ctx.Value(forwardedKey{}).(*bool); overREST {
			*forwarded = true
			trace.SpanFromContext(ctx).SetName("REST " + method)
		}
		for _, key := range w3c.Fields() {
			caller[key] = strings.Join(metadata.ValueFromIncomingContext(ctx, key), ",")
		}
		ctx, span := t.Tracer.Start(w3c.Extract(ctx, caller), info.FullMethod[1:], trace.WithSpanKind(trace.SpanKindServer))
		if method == "WaitOperation" { // it would be a hundred spans of the same statement
			ctx = context.WithValue(ctx, untracedSQLKey{}, true)
		}
		reply, err := handle(ctx, request)
		result := status.Code(err)
		t.countRequest(ctx, start, transport, method, result)
		endCall(span, result, result == codes.Internal || result == codes.Unavailable || result == codes.Unknown)
		return reply, err
	}
}

// forwardedKey holds a *bool: whether a REST request has become an RPC.
type forwardedKey struct{}

// WrapREST traces the requests to the gateway, and counts those that it refuses
// before they become an RPC.
func (t *Telemetry) WrapREST(gateway http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start, forwarded := time.Now(), false
		ctx, span := t.Tracer.Start(w3c.Extract(r.Context(), propagation.HeaderCarrier(r.Header)), "REST", trace.WithSpanKind(trace.SpanKindServer))
		defer span.End()
		gateway.ServeHTTP(w, r.WithContext(context.WithValue(ctx, forwardedKey{}, &forwarded)))
		if !forwarded {
			t.countRequest(ctx, start, REST, "unreadable", codes.InvalidArgument)
		}
	})
}

func (t *Telemetry) countRequest(ctx context.Context, start time.Time, transport, method string, result codes.Code) {
	t.requests.Record(ctx, time.Since(start).Seconds(), metric.WithAttributes(
		attribute.String("transport", transport), attribute.String("method", method), attribute.String("code", nameOf(result))))
}

func endCall(span trace.Span, result codes.Code, failed bool) {
	if span.IsRecording() {
		span.SetAttributes(attribute.String("rpc.response.status_code", nameOf(result)))
		if failed {
			span.SetStatus(otelcodes.Error, nameOf(result))
		}
	}
	span.End()
}

// nameOf spells a code as the API does: NOT_FOUND.
func nameOf(c codes.Code) string { return code.Code(c).String() }
