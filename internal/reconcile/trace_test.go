package reconcile_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/reconcile"
)

// lateRequest accepts a request just after a pass has loaded the record, and notes
// the trace in which that pass comes to write.
type lateRequest struct {
	reconcile.Records
	accept  func()
	writing trace.TraceID
}

func (r *lateRequest) Begin(ctx context.Context, uid string) (*cluster.Record, error) {
	defer r.accept()
	return r.Records.Begin(ctx, uid)
}

func (r *lateRequest) ReserveSlot(ctx context.Context, project string, every time.Duration, burst int) (time.Duration, error) {
	r.writing = trace.SpanContextFromContext(ctx).TraceID()
	return r.Records.ReserveSlot(ctx, project, every, burst)
}

func TestAnOperationThatArrivesDuringAPassKeepsItsTrace(t *testing.T) {
	const requests = "0af7651916cd43dd8448eb211c80319c"
	onVirtualClock(t, onePool, func(w *world) {
		records := &lateRequest{Records: w.Slipway, accept: func() {
			id := w.apply(`spec: {labels: {a: b}}`)
			w.Record.Operation(id).Trace = map[string]string{"traceparent": "00-" + requests + "-b7ad6b7169203331-01"}
		}}
		options := reconcile.Options{Tracer: sdktrace.NewTracerProvider().Tracer("test")}
		_, err := reconcile.NewRunner(w.GKE, slog.New(slog.DiscardHandler), options).Pass(w.Context(), records, w.Record.UID())
		w.must(err)
		w.wantWrites("SetLabels")
		if got := records.writing.String(); got != requests {
			t.Errorf("the write is in trace %s, want the request's, %s", got, requests)
		}
	})
}
