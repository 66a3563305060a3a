//go:build terraform && linux

// Package terraform runs Terraform and OpenTofu, with the provider in integrations/terraform, against `server dev`.
//
// Both call out by themselves, so the tests run in a network namespace that has nothing but loopback. They skip
// without one, or without their program, unless SLIPWAY_REQUIRE_TERRAFORM is set. They are in this module
// so that the provider's own does not have to depend on the server.
package terraform

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/slipway/slipway/test/isolate"
	"github.com/slipway/slipway/tools/devtest"
)

// errNotIsolated says why no program may run. It is nil only inside the namespace.
var errNotIsolated error

func TestMain(m *testing.M) {
	errNotIsolated = isolate.Enter()
	m.Run()
}

var programs = devtest.Programs{Paths: []string{"cmd/server"}}

// mirror builds the provider into a folder that is laid out as the README says, and that `go test` removes.
var mirror = sync.OnceValues(func() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	folder := self + ".plugins"
	bin := filepath.Join(folder, "slipway.internal/slipway/slipway/0.1.0", runtime.GOOS+"_"+runtime.GOARCH)
	output, err := exec.Command("go", "-C", "../../integrations/terraform", "build", "-ldflags=-s -w", "-o", bin+"/", "./cmd/...").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build the provider: %w\n%s", err, output)
	}
	return folder, nil
})

// find returns the path of a program, if it may be run.
func find(t *testing.T, program string) string {
	t.Helper()
	giveUp := t.Skipf
	if os.Getenv("SLIPWAY_REQUIRE_TERRAFORM") != "" {
		giveUp = t.Fatalf
	}
	if errNotIsolated != nil {
		giveUp("%s must not run with a way out: %v", program, errNotIsolated)
	}
	path, err := exec.LookPath(program)
	if err != nil {
		giveUp("%s is not installed", program)
	}
	return path
}

// withBoth runs a test with Terraform and with OpenTofu.
func withBoth(t *testing.T, test func(*workspace)) {
	t.Parallel()
	for _, program := range []string{"terraform", "tofu"} {
		t.Run(program, func(t *testing.T) { test(start(t, program)) })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
