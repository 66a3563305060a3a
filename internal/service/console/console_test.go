package console_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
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

func TestExactlyTheModulesOfTheFleetPageArePreloaded(t *testing.T) {
	imports := regexp.MustCompile(`(?m)^import .* from "(.+)";$`)
	needed := []string{"app.js", "pages/fleet.js"}
	for i := 0; i < len(needed); i++ {
		for _, match := range imports.FindAllStringSubmatch(get("/"+needed[i], "").Body.String(), -1) {
			if module := path.Join(path.Dir(needed[i]), match[1]); !slices.Contains(needed, module) {
				needed = append(needed, module)
			}
		}
	}
	var preloaded []string
	for _, match := range regexp.MustCompile(`"modulepreload" href="(.+)"`).FindAllStringSubmatch(get("/", "").Body.String(), -1) {
		preloaded = append(preloaded, match[1])
	}
	if want := slices.Sorted(slices.Values(needed[1:])); !slices.Equal(preloaded, want) {
		t.Errorf("index.html preloads %v, want %v", preloaded, want)
	}
}

// checkSchema holds a published schema to the examples that match the patterns, and to files that must not pass.
func checkSchema(t *testing.T, name string, patterns []string, bad ...string) {
	t.Helper()
	published, err := jsonschema.UnmarshalJSON(get("/"+name, "").Body)
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource(name, published); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile(name)
	validate := func(text string) error {
		var file any
		if err := yaml.Unmarshal([]byte(text), &file); err != nil {
			t.Fatal(err)
		}
		return schema.Validate(file)
	}

	for _, pattern := range patterns {
		examples, _ := filepath.Glob("../../../examples/" + pattern)
		if len(examples) == 0 {
			t.Errorf("no example matches %s", pattern)
		}
		for _, path := range examples {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if err := validate(string(text)); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
	for _, text := range bad {
		if validate(text) == nil {
			t.Errorf("%s passed", text)
		}
	}
}

func TestSchemaTellsGoodFilesFromBad(t *testing.T) {
	checkSchema(t, "cluster.schema.json", []string{"clusters/*.yaml", "quickstart.yaml"},
		"team: a", "{name: a, spec: {mode: MANUAL}}", "{name: a, spec: {nodePools: [{size: 1}]}}",
		"{name: a, spec: {gke: {autoscaling: {autoscalingProfile: FAST}}}}", "{name: a, spec: {gke: {network: ours}}}",
		"{name: a, spec: {nodePools: [{gke: {config: {gvnic: true}}}]}}")
	checkSchema(t, "rollout.schema.json", []string{"rollouts/*.yaml"},
		"filter: a", "{change: {takeClass: true}, state: RUNNING}", "{change: {takeClass: true}, waves: [{size: 1}]}",
		"{change: {takeClass: true}, maxImpact: ANY}", "{change: {spec: {gke: {network: ours}}}}")
}
