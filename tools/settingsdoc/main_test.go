package main

import (
	"bytes"
	"os"
	"testing"

	"github.com/slipway/slipway/internal/settings"
)

func TestEveryFieldIsDeclared(t *testing.T) {
	for _, f := range settings.All.Fields() {
		if f.Change == "" {
			t.Errorf("no setting in internal/plan declares %s: see CONTRIBUTING.md", f.Path)
		}
	}
}

func TestThePageIsCurrent(t *testing.T) {
	want, err := render()
	if err != nil {
		t.Fatal(err)
	}
	got, err := os.ReadFile(output)
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(got, want) {
		t.Error("docs/settings.md is stale: run make generate")
	}
}
