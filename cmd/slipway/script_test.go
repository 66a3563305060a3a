package main

import (
	"cmp"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"go.yaml.in/yaml/v3"

	"github.com/slipway/slipway/tools/devtest"
)

// TestScripts runs the built client against `server dev`. The scripts share
// the server, so each keeps to projects of its own.
func TestScripts(t *testing.T) {
	bin := devtest.Build(t, "cmd/server", "cmd/slipway", "examples/goclient")
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	dev := devtest.Start(t, bin, "--op-time", "200ms", "--apply", filepath.Join(examples, "quickstart.yaml"))
	for _, want := range []string{"Nothing here is real", "created and verified", "curl " + dev.URL + "/v1/"} {
		if !strings.Contains(dev.Output, want) {
			t.Errorf("server dev did not say %q:\n%s", want, dev.Output)
		}
	}

	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("SLIPWAY_SERVER", dev.GRPC)
			env.Setenv("SLIPWAY_URL", dev.URL)
			return os.CopyFS(filepath.Join(env.WorkDir, "examples"), os.DirFS(examples))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":      exits,
			"eventually": eventually,
			"replace":    replace,
			"job":        job,
			// sim METHOD PATH [BODY] calls the simulator.
			"sim": func(ts *testscript.TestScript, _ bool, args []string) {
				answer, err := dev.Sim(args[0], args[1], strings.Join(args[2:], " "))
				ts.Check(err)
				_, _ = io.WriteString(ts.Stdout(), answer)
			},
			// outside CLUSTER OLD NEW changes a cluster behind Slipway's back.
			"outside": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(dev.ChangeOutside(args[0], args[1], args[2]))
			},
		},
	})
}

// exits CODE PROGRAM ARG... runs a program that must end with that exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("want exit code %s, got %v", args[0], cmp.Or(err, errors.New("success")))
	}
}

// eventually PATTERN PROGRAM ARG... runs a program until its output matches.
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[0])
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if ts.Exec(args[1], args[2:]...) == nil && pattern.MatchString(ts.ReadFile("stdout")) {
			return
		}
	}
	ts.Fatalf("the output never matched %s", pattern)
}

// replace FILE OLD NEW edits a file.
func replace(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[1]) {
		ts.Fatalf("%s has no %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Replace(text, args[1], args[2], 1)), 0o600))
}

// job WORKFLOW NAME runs the commands of a GitHub Actions job.
func job(ts *testscript.TestScript, mustFail bool, args []string) {
	var workflow struct {
		Jobs map[string]struct{ Steps []struct{ Run string } }
	}
	ts.Check(yaml.Unmarshal([]byte(ts.ReadFile(args[0])), &workflow))
	var script strings.Builder
	for _, step := range workflow.Jobs[args[1]].Steps {
		script.WriteString(step.Run + "\n")
	}
	if err := ts.Exec("bash", "-e", "-c", script.String()); (err != nil) != mustFail {
		ts.Fatalf("job %s: %v", args[1], cmp.Or(err, errors.New("succeeded")))
	}
}
