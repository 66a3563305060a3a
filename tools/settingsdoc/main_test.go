package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway/slipway/internal/settings"
)

func TestEveryFieldIsDeclared(t *testing.T) {
	for _, f := range settings.All.Fields() {
		if f.Change == "" {
			t.Errorf("no setting in internal/settings declares %s: see CONTRIBUTING.md", f.Path)
		}
	}
}

func TestThePagesAreCurrent(t *testing.T) {
	pages, err := render()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range pages {
		if got, err := os.ReadFile(filepath.Join(root, "docs", name)); err != nil || string(got) != want {
			t.Errorf("docs/%s is stale: run make generate", name)
		}
	}
}
