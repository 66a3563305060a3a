package e2e

import (
	"bytes"
	"context"
	"encoding/hex"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
	metricservice "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	traceservice "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
)

// A collector receives OTLP.
type collector struct {
	mu      sync.Mutex
	spans   map[string]*tracepb.Span // by id
	metrics map[string]bool
	sender  string
}

type traceReceiver struct {
	traceservice.UnimplementedTraceServiceServer
	*collector
}

func (r traceReceiver) Export(_ context.Context, request *traceservice.ExportTraceServiceRequest) (*traceservice.ExportTraceServiceResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range request.GetResourceSpans() {
		r.sender = resource.GetResource().String()
		for _, scope := range resource.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				r.spans[string(span.GetSpanId())] = span
			}
		}
	}
	return &traceservice.ExportTraceServiceResponse{}, nil
}

type metricReceiver struct {
	metricservice.UnimplementedMetricsServiceServer
	*collector
}

func (r metricReceiver) Export(_ context.Context, request *metricservice.ExportMetricsServiceRequest) (*metricservice.ExportMetricsServiceResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range request.GetResourceMetrics() {
		for _, scope := range resource.GetScopeMetrics() {
			for _, metric := range scope.GetMetrics() {
				r.metrics[metric.GetName()] = true
			}
		}
	}
	return &metricservice.ExportMetricsServiceResponse{}, nil
}

// startCollector points the standard variables at a new collector.
func startCollector(t *testing.T, protocol string) *collector {
	t.Helper()
	c := &collector{spans: map[string]*tracepb.Span{}, metrics: map[string]bool{}}
	traces, metrics := traceReceiver{collector: c}, metricReceiver{collector: c}
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
	if protocol != "grpc" {
		mux := http.NewServeMux()
		mux.Handle("POST /v1/traces", exportOverHTTP(t, traces.Export))
		mux.Handle("POST /v1/metrics", exportOverHTTP(t, metrics.Export))
		server := httptest.NewServer(mux)
		t.Cleanup(server.Close)
		t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
		return c
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	traceservice.RegisterTraceServiceServer(server, traces)
	metricservice.RegisterMetricsServiceServer(server, metrics)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+listener.Addr().String())
	return c
}

func exportOverHTTP[Request, Response any](t *testing.T, export func(context.Context, *Request) (Response, error)) http.HandlerFunc {
	return func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		request := new(Request)
		if err := proto.Unmarshal(body, any(request).(proto.Message)); err != nil {
			t.Error(err)
		}
		_, _ = export(r.Context(), request)
	}
}

// lineages returns a line for each span, such as "TRACE-ID: request > pass > GKE call".
func (c *collector) lineages() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var lines strings.Builder
	for _, span := range c.spans {
		line := span.GetName()
		for up := c.spans[string(span.GetParentSpanId())]; up != nil; up = c.spans[string(up.GetParentSpanId())] {
			line = up.GetName() + " > " + line
		}
		lines.WriteString(hex.EncodeToString(span.GetTraceId()) + ": " + line + "\n")
	}
	return lines.String()
}

func (c *collector) hasMetrics(names ...string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range names {
		if !c.metrics[name] {
			return false
		}
	}
	return true
}

// A transcript is a server's log.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) keep(w *world) {
	w.config.Log = slog.New(slog.NewTextHandler(io.MultiWriter(t, w.Output()), nil))
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

const callersTrace = "0af7651916cd43dd8448eb211c80319c"

// createTraced creates a cluster as a caller that has a trace of its own.
func (w *world) createTraced(id string) (*operation, error) {
	ctx := metadata.AppendToOutgoingContext(w.Context(), "traceparent", "00-"+callersTrace+"-b7ad6b7169203331-01")
	return w.api.CreateCluster(ctx, &slipwayv1.CreateClusterRequest{Parent: parent, ClusterId: id, Cluster: w.cluster(id, twoPools)})
}

func TestOneTraceLeadsFromTheRequestToGKE(t *testing.T) {
	const rpc = "slipway.v1.ClusterService/CreateCluster"
	for protocol, request := range map[string]string{"grpc": rpc, "http/protobuf": "REST CreateCluster > " + rpc} {
		t.Run(protocol, func(t *testing.T) { // not in parallel: it sets variables
			received := startCollector(t, protocol)
			t.Setenv("OTEL_SERVICE_NAME", "cluster-api")
			t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "20")
			t.Setenv("OTEL_METRIC_EXPORT_INTERVAL", "200")
			t.Run("create", func(t *testing.T) {
				var log transcript
				w := newWorld(t, withoutWorker, sweeping, log.keep, func(w *world) { w.overREST = request != rpc })
				op := w.accepted(w.createTraced("shop"))
				w.until("the request's spans are sent", func() bool { return strings.Contains(received.lineages(), ": "+request+"\n") })
				// Only the database can carry the trace to another process.
				w.config.Worker = true
				w.restart()
				equal(w, "trace id", w.metadata(w.succeeds(op, nil)).GetTraceId(), callersTrace)
				for _, span := range []string{
					"SQL InsertOperation", "pass > GKE CreateCluster", "pass > GKE GetCluster", "pass > GKE GetInstanceGroupManager", "pass > SQL SaveActual",
				} {
					want := callersTrace + ": " + request + " > " + span + "\n"
					w.until("the collector has "+want, func() bool { return strings.Contains(received.lineages(), want) })
				}
				own := w.metadata(w.succeeds(w.update("shop", `spec: {labels: {a: b}}`))).GetTraceId()
				w.until("a request without a trace has begun one", func() bool {
					return regexp.MustCompile(own + ": .*UpdateCluster > pass > GKE SetLabels").MatchString(received.lineages())
				})
				w.until("every metric is sent", func() bool {
					return received.hasMetrics("slipway.request.duration", "slipway.operation.duration", "slipway.gke.call.duration",
						"slipway.queue.age", "slipway.sweep.age", "slipway.drifted_clusters")
				})
				w.awaitSweeps(3)
				w.stop()

				w.contains("the sender", received.sender, "cluster-api")
				equal(w, "spans of sweeps and polling", regexp.MustCompile(`ListClusters|LockDueClusters|JobGetAvailable`).FindString(received.lineages()), "")
				equal(w, "the trace in the log", regexp.MustCompile(`calling GKE.* trace_id=`+callersTrace).MatchString(log.String()), true)
			})
		})
	}
}

func TestWithTracingOffOnlyACallersTraceIDIsKept(t *testing.T) {
	onBothTransports(t, func(w *world) {
		equal(w, "with a trace", w.metadata(w.succeeds(w.createTraced("shop"))).GetTraceId(), callersTrace)
		equal(w, "without", w.metadata(w.succeeds(w.tryCreate("other", "{}"))).GetTraceId(), "")
	})
}

// metric returns the value of a series at /metrics, or -1.
func (w *world) metric(series string) float64 {
	w.Helper()
	_, page := w.curl(http.MethodGet, "/metrics", "")
	for line := range strings.Lines(page) {
		if text, ok := strings.CutPrefix(line, series+" "); ok {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			w.must(err)
			return value
		}
	}
	return -1
}

func (w *world) awaitMetrics(want map[string]float64) {
	w.Helper()
	for series, value := range want {
		w.until(series+" is as expected", func() bool { return w.metric(series) == value })
	}
}

func TestMetricsTellWhatHappened(t *testing.T) {
	receiver := newReceiver(t)
	w := newWorld(t, sweeping, configured(receiver.config("portal", "")+devOnly))
	w.create("shop", "driftPolicy: REPORT"+twoPools)
	w.succeeds(w.update("shop", `deletionProtection: false`))
	w.accepted(w.api.DeleteCluster(w.Context(), &slipwayv1.DeleteClusterRequest{Name: named("shop"), ValidateOnly: true}))
	w.curl(http.MethodGet, "/v1/"+named("absent"), "")
	w.curl(http.MethodGet, "/v1/"+named("shop")+"?typo=1", "")
	w.changeOutside("shop", func(c *containerpb.Cluster) { c.ResourceLabels["env"] = "prod" })
	w.addFault(gkesim.Fault{Method: "CreateCluster", Effect: gkesim.EffectError, Code: codes.InvalidArgument})
	w.wait(w.accepted(w.tryCreate("broken", "{}")))

	w.awaitMetrics(map[string]float64{
		`slipway_request_duration_seconds_count{code="OK",method="CreateCluster",transport="grpc"}`:            2,
		`slipway_request_duration_seconds_count{code="NOT_FOUND",method="GetCluster",transport="rest"}`:        1,
		`slipway_request_duration_seconds_count{code="INVALID_ARGUMENT",method="unreadable",transport="rest"}`: 1,
		`slipway_operation_duration_seconds_count{outcome="succeeded",verb="CREATE"}`:                          1,
		`slipway_operation_duration_seconds_count{outcome="failed",verb="CREATE"}`:                             1,
		`slipway_operation_duration_seconds_count{outcome="succeeded",verb="UPDATE"}`:                          1,
		`slipway_operation_duration_seconds_count{outcome="succeeded",verb="DELETE"}`:                          -1,
		`slipway_gke_call_duration_seconds_count{code="OK",method="CreateCluster"}`:                            1,
		`slipway_gke_call_duration_seconds_count{code="INVALID_ARGUMENT",method="CreateCluster"}`:              1,
		`slipway_clusters{state="ACTIVE"}`:                                                                     1,
		`slipway_clusters{state="FAILED"}`:                                                                     1,
		`slipway_clusters{state="MISSING"}`:                                                                    0,
		`slipway_clusters_by_dataplane{dataplane="V2"}`:                                                        1,
		`slipway_untrue_conditions{condition="Ready"}`:                                                         1,
		`slipway_untrue_conditions{condition="Swept"}`:                                                         0,
		`slipway_policy_violations{policy="dev-only"}`:                                                         1,
		`slipway_webhook_lag_seconds{webhook="portal"}`:                                                        0,
		`slipway_drifted_clusters`:                                                                             1,
		`slipway_open_operations`:                                                                              0,
	})

	_, page := w.curl(http.MethodGet, "/metrics", "")
	equal(w, "a cluster or project in a label", regexp.MustCompile(`shop|broken|acme-dev`).FindString(page), "")
	for _, file := range []string{"alerts.yaml", "dashboard.json"} {
		queries, err := os.ReadFile("../../deploy/monitoring/" + file)
		w.must(err)
		for _, name := range regexp.MustCompile(`\b(slipway|process)_\w+`).FindAllString(string(queries), -1) {
			equal(w, file+" uses "+name+", which /metrics has", regexp.MustCompile(`\n`+name+`[{ ]`).MatchString(page), true)
		}
	}
}

func TestMetricsShowThatNoWorkerRunsAndThatTheDatabaseIsDown(t *testing.T) {
	var toDatabase cable
	w := newWorld(t, withoutWorker, toDatabase.plugIn)
	ages := []string{`slipway_queue_age_seconds{queue="clusters"}`, "slipway_open_operation_age_seconds", "slipway_sweep_age_seconds"}
	w.awaitMetrics(map[string]float64{"slipway_database_up": 1, ages[0]: 0, ages[1]: 0, ages[2]: 0})
	w.accepted(w.tryCreate("shop", "{}"))
	for _, age := range ages {
		w.until(age+" grows", func() bool { return w.metric(age) > 1 })
	}
	toDatabase.setCut(true)
	w.awaitMetrics(map[string]float64{"slipway_database_up": 0, ages[0]: -1})
}

func TestAFleetThatCannotBeCountedIsNoOutage(t *testing.T) {
	w := newWorld(t, withoutWorker)
	w.accepted(w.tryCreate("shop", "{}"))
	w.exec("ALTER TABLE clusters RENAME drifted TO unreadable")
	w.awaitMetrics(map[string]float64{"slipway_database_up": 1, "slipway_open_operations": 1, "slipway_drifted_clusters": -1})
	w.exec("ALTER TABLE clusters RENAME unreadable TO drifted")
	w.awaitMetrics(map[string]float64{"slipway_drifted_clusters": 0})
}
