package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// The exporters read their endpoints, headers and certificates from the
// environment themselves. Which of them to use is left to us.

const (
	overGRPC = "grpc"
	overHTTP = "http/protobuf"
)

func spanExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	switch protocol, err := protocolOf("TRACES"); protocol {
	case overGRPC:
		return otlptracegrpc.New(ctx)
	case overHTTP:
		return otlptracehttp.New(ctx)
	default:
		return nil, err
	}
}

func metricExporter(ctx context.Context) (sdkmetric.Exporter, error) {
	switch protocol, err := protocolOf("METRICS"); protocol {
	case overGRPC:
		return otlpmetricgrpc.New(ctx)
	case overHTTP:
		return otlpmetrichttp.New(ctx)
	default:
		return nil, err
	}
}

// protocolOf returns how a signal is to be sent, or "" if it is not. Unlike the
// specification, it takes no setting at all as off, not as OTLP to localhost.
func protocolOf(signal string) (string, error) {
	setting := func(name string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	switch exporter := strings.ToLower(os.Getenv("OTEL_" + signal + "_EXPORTER")); {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"),
		exporter == "none",
		exporter == "" && setting("ENDPOINT") == "",
		exporter == "prometheus" && signal == "METRICS": // which is always on
		return "", nil
	case exporter != "" && exporter != "otlp":
		return "", fmt.Errorf("OTEL_%s_EXPORTER is %q; use otlp or none", signal, exporter)
	}
	protocol := strings.ToLower(cmp.Or(setting("PROTOCOL"), overHTTP))
	if protocol != overGRPC && protocol != overHTTP {
		return "", fmt.Errorf("the OTLP protocol for %s is %q; set OTEL_EXPORTER_OTLP_PROTOCOL to %s or %s", strings.ToLower(signal), protocol, overGRPC, overHTTP)
	}
	return protocol, nil
}
