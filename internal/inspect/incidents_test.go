package inspect_test

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway/slipway/internal/field"
)

// The situations are modelled on other projects' incidents, and so lie beside the repository.
func TestPublicIncidents(t *testing.T) {
	dir := os.Getenv("SLIPWAY_RECORDINGS")
	text, err := os.ReadFile(filepath.Join(cmp.Or(dir, "../../../shared/gke"), "workload-cases.json"))
	if err != nil && dir == "" {
		t.Skip("there are no situations from public incidents")
	}
	must(t, err)
	var incidents []struct {
		Name           string
		Before, Change json.RawMessage
		Names          []string
		Objects        []json.RawMessage
	}
	must(t, json.Unmarshal(text, &incidents))
	for _, incident := range incidents {
		t.Run(incident.Name, func(t *testing.T) {
			var objects, named []string
			for _, o := range incident.Objects {
				objects = append(objects, string(o))
			}
			before := readSpec(t, string(incident.Before))
			findings := judge(t, between(t, before, field.Merge(before, readSpec(t, string(incident.Change)))), objects...)
			for _, f := range findings {
				t.Logf("%s %s %v\n%s", f.GetSeverity(), f.GetRule(), f.GetObjects(), f.GetMessage())
				named = append(named, f.GetObjects()...)
			}
			if len(incident.Names) == 0 && len(findings) > 0 {
				t.Errorf("a look-alike has %d findings", len(findings))
			}
			for _, name := range incident.Names {
				if !strings.Contains(strings.Join(named, " "), "/"+name) {
					t.Errorf("no finding names %s", name)
				}
			}
		})
	}
}
