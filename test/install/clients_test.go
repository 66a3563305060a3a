//go:build install

package install

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway/slipway/tools/devtest"
)

func TestClientsInModulesOfTheirOwn(t *testing.T) {
	dev := devtest.Start(t, devtest.Build(t, "cmd/server"), "--op-time", "100ms")
	root, err := filepath.Abs(checkout)
	if err != nil {
		t.Fatal(err)
	}

	t.Run("the Go package", func(t *testing.T) {
		module := newModule(t, root+"/examples/goclient")
		const slipway = "github.com/slipway/slipway"
		run(t, module, "go", "mod", "edit", "-require", slipway+"@v0.0.0", "-replace", slipway+"="+root)
		contains(t, run(t, module, "go", "run", "-mod=mod", ".", "-server", dev.GRPC), "clusters/from-go is ACTIVE")
	})

	t.Run("one generated from OpenAPI 3", func(t *testing.T) {
		module := newModule(t, "testdata/generated")
		run(t, root, "go", "tool", "-modfile=tools/oapi-codegen.mod", "oapi-codegen",
			"-generate", "types,client", "-package", "main", "-o", module+"/client.go", dev.URL+"/openapi/v3.json")
		run(t, module, "go", "mod", "edit", "-require", "github.com/oapi-codegen/runtime@v1.9.1")
		contains(t, run(t, module, "go", "run", "-mod=mod", ".", dev.URL), strings.Join([]string{
			"INVALID_ARGUMENT", "CREATE projects/demo/locations/europe-west1/clusters/generated ACTIVE", "steps: false",
		}, "\n"))
	})
}

// newModule returns the folder of a new module, outside the checkout, with a copy of a program.
func newModule(t *testing.T, program string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(program)); err != nil {
		t.Fatal(err)
	}
	run(t, dir, "go", "mod", "init", "example.com/portal")
	return dir
}
