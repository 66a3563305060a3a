package telemetry

import (
	"strings"
	"testing"
)

func TestTheEnvironmentChoosesWhatIsSent(t *testing.T) {
	const endpoint = "EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:1 "
	for variables, want := range map[string][2]string{
		"":                            {"", ""},
		"SERVICE_NAME=clusters":       {"", ""},
		"EXPORTER_OTLP_PROTOCOL=grpc": {"", ""},
		"METRICS_EXPORTER=prometheus": {"", ""},
		"TRACES_EXPORTER=otlp":        {overHTTP, ""},
		"EXPORTER_OTLP_METRICS_ENDPOINT=http://127.0.0.1:1": {"", overHTTP},
		endpoint:                          {overHTTP, overHTTP},
		endpoint + "SDK_DISABLED=TRUE":    {"", ""},
		endpoint + "TRACES_EXPORTER=none": {"", overHTTP},
		endpoint + "EXPORTER_OTLP_PROTOCOL=grpc EXPORTER_OTLP_METRICS_PROTOCOL=http/protobuf": {overGRPC, overHTTP},
		endpoint + "TRACES_EXPORTER=zipkin":                                                   {"refused", overHTTP},
		endpoint + "EXPORTER_OTLP_METRICS_PROTOCOL=http/json":                                 {overHTTP, "refused"},
	} {
		t.Run(variables, func(t *testing.T) {
			for variable := range strings.FieldsSeq(variables) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv("OTEL_"+name, value)
			}
			for i, signal := range []string{"TRACES", "METRICS"} {
				got, err := protocolOf(signal)
				if err != nil {
					got = "refused"
				}
				if got != want[i] {
					t.Errorf("%s: got %q (%v), want %q", signal, got, err, want[i])
				}
			}
		})
	}
}
