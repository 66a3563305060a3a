package e2e

import (
	"errors"
	"os/exec"
	"strings"

	"github.com/slipway/slipway/tools/devtest"
)

// slipway runs the built client, checks its exit code, and returns all that it printed.
func (w *world) slipway(wantExit int, stdin string, args ...string) string {
	w.Helper()
	cmd := devtest.Command(thisVersion.Bin(w), "slipway", append(args, "--server", w.server.GRPCAddr())...)
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		w.must(err)
	}
	if code := cmd.ProcessState.ExitCode(); code != wantExit {
		w.Fatalf("slipway %s: got exit code %d, want %d:\n%s", strings.Join(args, " "), code, wantExit, output)
	}
	return string(output)
}

// onFile runs plan or apply on a file that declares the cluster shop.
func (w *world) onFile(wantExit int, yaml string, args ...string) string {
	w.Helper()
	return w.slipway(wantExit, "name: "+named("shop")+"\n"+yaml, append(args, "-f", "-")...)
}

func (w *world) lacks(what, text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			w.Fatalf("%s has %q: %s", what, part, text)
		}
	}
}
