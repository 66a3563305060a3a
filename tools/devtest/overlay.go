package devtest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// An Edit replaces text that occurs once in a file of the module.
type Edit struct{ File, Old, New string }

// Overlay returns a file for the -overlay flag of the go command, with which it
// builds the module as if the edits had been made. That shows whether a check can fail.
func Overlay(t testing.TB, edits ...Edit) string {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root, err := run(".", nil, "go", "list", "-m", "-f", "{{.Dir}}")
	must(err)
	dir, replace := t.TempDir(), map[string]string{}
	for _, e := range edits {
		original := filepath.Join(strings.TrimSpace(string(root)), e.File)
		if replace[original] == "" {
			replace[original] = filepath.Join(dir, fmt.Sprint(len(replace), ".go"))
			source, err := os.ReadFile(original)
			must(err)
			must(os.WriteFile(replace[original], source, 0o600))
		}
		source, err := os.ReadFile(replace[original])
		must(err)
		if n := strings.Count(string(source), e.Old); n != 1 {
			t.Fatalf("%s has %q %d times, and must have it once", e.File, e.Old, n)
		}
		must(os.WriteFile(replace[original], []byte(strings.Replace(string(source), e.Old, e.New, 1)), 0o600))
	}
	overlay := filepath.Join(dir, "overlay.json")
	mapping, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	must(err)
	must(os.WriteFile(overlay, mapping, 0o600))
	return overlay
}
