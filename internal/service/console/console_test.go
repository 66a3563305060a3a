package console_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/slipway/slipway/internal/service/console"
)

func get(path, etag string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	request.Header.Set("If-None-Match", etag)
	console.Handler().ServeHTTP(response, request)
	return response
}

func TestFilesAreServedUnderAStrictPolicy(t *testing.T) {
	for path, want := range map[string]string{"/": "text/html", "/pages/fleet.js": "text/javascript", "/style.css": "text/css"} {
		response := get(path, "")
		policy := response.Header().Get("Content-Security-Policy")
		if response.Code != http.StatusOK || !strings.HasPrefix(response.Header().Get("Content-Type"), want) ||
			!strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: %d %v", path, response.Code, response.Header())
		}
		if again := get(path, response.Header().Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s again: %d", path, again.Code)
		}
	}
	for _, path := range []string{"/pages", "/pages/", "/console.go"} {
		if response := get(path, ""); response.Code != http.StatusNotFound {
			t.Errorf("%s: %d", path, response.Code)
		}
	}
}

func TestSchemaTellsGoodFilesFromBad(t *testing.T) {
	published, err := jsonschema.UnmarshalJSON(get("/cluster.schema.json", "").Body)
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("cluster.schema.json", published); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("cluster.schema.json")
	validate := func(text string) error {
		var file any
		if err := yaml.Unmarshal([]byte(text), &file); err != nil {
			t.Fatal(err)
		}
		return schema.Validate(file)
	}

	examples, _ := filepath.Glob("../../../examples/clusters/*.yaml")
	for _, path := range append(examples, "../../../examples/quickstart.yaml") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if err := validate(string(text)); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	for _, text := range []string{
		"team: a", "{name: a, spec: {mode: MANUAL}}", "{name: a, spec: {nodePools: [{size: 1}]}}",
		"{name: a, spec: {gke: {autoscaling: {autoscalingProfile: FAST}}}}", "{name: a, spec: {gke: {network: ours}}}",
		"{name: a, spec: {nodePools: [{gke: {config: {gvnic: true}}}]}}",
	} {
		if validate(text) == nil {
			t.Errorf("%s passed", text)
		}
	}
}
