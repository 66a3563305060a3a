package e2e

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/tools/devtest"
)

const (
	machinesChange = "name: machines\nchange: {" + largerNodes + "}\n"
	machinesFile   = machinesChange + "maxImpact: RECREATE_NODES\n"
	gatedWaves     = "waves:\n  - {name: first, count: 1}\n  - {name: rest, gate: true}\n"
)

func (w *world) rolloutCLI(wantExit int, args ...string) string {
	w.Helper()
	return w.slipway(wantExit, "", append([]string{"rollout"}, args...)...)
}

// rolloutFile writes a file, so that standard input is left for the answer.
func (w *world) rolloutFile(yaml string) string {
	w.Helper()
	path := filepath.Join(w.TempDir(), "rollout.yaml")
	w.must(os.WriteFile(path, []byte(yaml), 0o600))
	return path
}

func (w *world) createForCLI(ids ...string) {
	w.Helper()
	for _, id := range ids {
		w.create(id, inProduction)
	}
	w.sim.ClearCalls()
}

// watchUntil starts `rollout watch`, and returns once it has printed a text. Its end function
// checks the exit code, after Ctrl-C if that is to be 130, and returns the rest of the output.
func (w *world) watchUntil(id, text string) (end func(wantExit int) string) {
	w.Helper()
	cmd := devtest.Command(thisVersion.Bin(w), "slipway", "rollout", "watch", id, "--server", w.server.GRPCAddr())
	pipe, err := cmd.StdoutPipe()
	w.must(err)
	w.must(cmd.Start())
	w.Cleanup(func() { _ = cmd.Process.Kill() }) // it has ended, unless the test has failed
	output := bufio.NewReader(pipe)
	for line := ""; !strings.Contains(line, text); {
		line, err = output.ReadString('\n')
		w.must(err)
	}
	return func(wantExit int) string {
		w.Helper()
		if wantExit == 130 {
			w.must(cmd.Process.Signal(os.Interrupt))
		}
		rest, err := io.ReadAll(output)
		w.must(err)
		_ = cmd.Wait() // the exit code says it
		equal(w, "the exit code of watch", cmd.ProcessState.ExitCode(), wantExit)
		return string(rest)
	}
}

func TestTheClientPreviewsARollout(t *testing.T) {
	w := newWorld(t, built)
	w.createForCLI("a", "b")
	w.create("done", largerNodes)
	w.sim.ClearCalls()

	file := w.rolloutFile(machinesFile + gatedWaves)
	w.contains("the preview", w.rolloutCLI(2, "plan", "-f", file),
		"~ update 2 clusters: a, b", "e2-standard-4 -> n2-standard-8", "= 1 cluster with nothing to change: done", "its gate",
		"Plan: 2 to update, 1 unchanged. Impact: RECREATE_NODES")
	w.contains("the refusal", w.rolloutCLI(3, "plan", "-f", w.rolloutFile(machinesChange)),
		"Refused: IMPACT_EXCEEDED: 2 clusters: a, b", "Consent is missing", "  maxImpact: RECREATE_NODES")
	w.rolloutCLI(3, "start", "--yes", "-f", w.rolloutFile(machinesChange))
	w.contains("a plain yes", w.slipway(3, "yes\n", "rollout", "start", "-f", file), "Type RECREATE_NODES to agree")
	w.contains("no change", w.rolloutCLI(0, "start", "-f", w.rolloutFile(machinesFile+`filter: name = "*/done"`)), "No changes.")

	for yaml, want := range map[string]string{
		machinesFile + "waves: [{size: 1}]":                              "rollout.yaml:4: waves[0].size: unknown field",
		machinesFile + "waves:\n- {count: 1}\n- {name: b, percent: 101}": "rollout.yaml:6: waves[b].percent",
		machinesFile + "---\n" + machinesFile:                            "only one is expected",
		"":                                                               "change",
	} {
		w.contains("the error", w.rolloutCLI(3, "plan", "-f", w.rolloutFile(yaml)), want)
	}
	w.contains("two files", w.rolloutCLI(3, "plan", "-f", file, "-f", file), "only once")
	w.rolloutCLI(3, "launch")
	w.contains("the list", w.rolloutCLI(0, "list"), "No rollouts found.")
	w.wantWrites()
}

func TestTheClientControlsARollout(t *testing.T) {
	w := newWorld(t, built)
	w.createForCLI("a", "b")
	file := w.rolloutFile(machinesFile + gatedWaves)
	started := w.slipway(4, "RECREATE_NODES\n", "rollout", "start", "-f", file)
	w.contains("the start", started, "Started rollouts/machines on 2 clusters", "Held: wave rest waits at its gate", "slipway rollout advance machines")
	equal(w, "lines that say that the first wave is done", strings.Count(started, "first    1/1 done"), 1)
	w.contains("a second start", w.rolloutCLI(3, "start", "--yes", "-f", file), "--id")

	w.contains("the list", w.rolloutCLI(0, "list"), "machines", "WAITING", "1/2 done")
	w.contains("the rollout", w.rolloutCLI(0, "get", "rollouts/machines", "--preview"), "machineType: n2-standard-8", "~ update 2 clusters", "rollout advance")
	pending := w.rolloutCLI(0, "get", "machines", "--targets", "--filter", "state = PENDING")
	w.contains("the pending targets", pending, "europe-west1/b  rest")
	w.lacks("the pending targets", pending, "europe-west1/a")
	var printed slipwayv1.Rollout
	w.must(protojson.Unmarshal([]byte(w.rolloutCLI(0, "get", "machines", "-o", "json")), &printed))
	equal(w, "the current wave", printed.GetCurrentWave(), "rest")
	w.contains("the operations", w.slipway(0, "", "operations", "a"), "ROLLOUT", "machines")
	w.lacks("the operations of a cluster that it has not reached", w.slipway(0, "", "operations", "b"), "ROLLOUT")
	w.contains("the events", w.slipway(0, "", "events"), "machines  ROLLOUT_GATE_REACHED")
	completion, err := devtest.Command(w.bin, "slipway", "__complete", "rollout", "get", "--server", w.server.GRPCAddr(), "ma").Output()
	w.must(err)
	w.contains("the completion", string(completion), "machines\tWAITING")

	w.contains("Ctrl-C", w.watchUntil("machines", "rollout advance")(130), "slipway rollout watch machines")
	end := w.watchUntil("machines", "rollout advance")
	w.rolloutCLI(0, "pause", "machines", "--reason", "not \x1b[2Jnow")
	w.contains("the pause", end(6), `not \x1b[2Jnow`, "slipway rollout resume machines")
	w.rolloutCLI(3, "advance", "machines")
	w.rolloutCLI(0, "resume", "machines")
	end = w.watchUntil("machines", "rollout advance")
	w.rolloutCLI(0, "cancel", "machines")
	w.contains("the cancellation", end(7), "slipway rollout revert machines")

	w.contains("a revert without consent", w.rolloutCLI(3, "revert", "machines", "--yes"), "--max-impact RECREATE_NODES")
	w.contains("the revert", w.slipway(0, "RECREATE_NODES\n", "rollout", "revert", "machines"),
		"n2-standard-8 -> e2-standard-4", "Type RECREATE_NODES to agree", "Started rollouts/machines-revert", "Succeeded: 1 changed and verified")
	equal(w, "writes to the second cluster", w.carriedOut("b"), "")
	w.rolloutCLI(3, "watch", "nothing")
}

func TestTheClientNamesTheClustersThatFail(t *testing.T) {
	w := newWorld(t, built)
	w.createForCLI("a", "b", "c")
	for _, id := range []string{"a", "b"} {
		w.addFault(gkesim.Fault{Resource: named(id), Effect: gkesim.EffectFailOperation, Code: codes.InvalidArgument, Message: "No such machine for " + id + "."})
	}
	file := w.rolloutFile(machinesFile + "maxFailures: 1\nwaves: [{name: all, maxParallel: 1}]")
	w.contains("the start", w.rolloutCLI(0, "start", "--yes", "--no-wait", "--id", "larger", "-f", file), "slipway rollout watch larger")
	w.contains("the halt", w.rolloutCLI(5, "watch", "larger"),
		"Halted: 2 clusters failed", "europe-west1/a in wave all", "No such machine for a.", "No such machine for b.", "resume larger --skip-failed")

	w.rolloutCLI(0, "resume", "larger", "--skip", "acme-dev/europe-west1/a")
	w.contains("the end", w.rolloutCLI(0, "watch", "larger"),
		"failed   acme-dev/europe-west1/b: ", "No such machine for b.", "Succeeded: 1 changed and verified, 1 skipped, 1 failed")
}

func TestTheClientWaitsForARolloutsApproval(t *testing.T) {
	w := newWorld(t, built, configured(productionRule))
	w.as("editor-secret").createForCLI("a")
	const editor, lead = "--token=editor-secret", "--token=lead-secret"
	w.contains("the start", w.rolloutCLI(4, "start", "--yes", "-f", w.rolloutFile(machinesFile), editor),
		"Needs approval by token:lead", "slipway rollout approve machines")
	w.rolloutCLI(4, "watch", "machines", "--until-held", editor)
	w.lacks("the creator's approval", w.rolloutCLI(3, "approve", "machines", editor), "Do you approve")
	w.contains("the question", w.slipway(3, "no\n", "rollout", "approve", "machines", lead), "token:editor", "e2-standard-4 -> n2-standard-8", "Do you approve it?")
	w.wantWrites()

	w.slipway(0, "yes\n", "rollout", "approve", "machines", "-m", "ticket 4711", lead)
	w.rolloutCLI(0, "watch", "machines", "--until-held", editor)
	w.contains("the rollout", w.rolloutCLI(0, "get", "machines", editor), "by token:lead (rule production): ticket 4711")
}
