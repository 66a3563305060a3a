//go:build terraform && linux

package terraform

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const preamble = `
terraform {
  required_providers {
    slipway = { source = "slipway.internal/slipway/slipway" }
  }
}
`

// A workspace is a folder with a configuration and a state of its own.
type workspace struct {
	*server
	program, dir, token string
}

// start returns an initialised workspace, with a server that has no clusters.
func start(t *testing.T, program string) *workspace {
	t.Helper()
	path := find(t, program)
	t.Parallel()
	return newServer(t).newWorkspace(path)
}

func (s *server) newWorkspace(program string) *workspace {
	s.Helper()
	w := &workspace{server: s, program: program, dir: s.TempDir(), token: "editor"}
	plugins, err := mirror()
	must(s.T, err)
	must(s.T, os.Mkdir(filepath.Join(w.dir, ".terraform.d"), 0o700))
	must(s.T, os.Symlink(plugins, filepath.Join(w.dir, ".terraform.d", "plugins")))
	w.write("main.tf", preamble)
	w.run("init")
	return w
}

func (w *workspace) write(name, content string) {
	w.Helper()
	must(w.T, os.WriteFile(filepath.Join(w.dir, name), []byte(content), 0o600))
}

// declare makes these the arguments of the cluster. Its whole value is an output, so an attribute that does not hold still shows in a plan.
func (w *workspace) declare(arguments ...string) {
	w.Helper()
	w.write("shop.tf", fmt.Sprintf(`
resource "slipway_cluster" "shop" {
  name = %q
  %s
}
output "shop" { value = slipway_cluster.shop }
`, shop, strings.Join(arguments, "\n  ")))
}

func (w *workspace) command(line string) *exec.Cmd {
	cmd := exec.CommandContext(w.deadline(), w.program, strings.Fields(line)...)
	cmd.Dir, cmd.WaitDelay = w.dir, time.Second
	cmd.Env = []string{
		"HOME=" + w.dir, "CHECKPOINT_DISABLE=1", "TF_INPUT=0", "TF_CLI_ARGS=-no-color",
		"http_proxy=http://127.0.0.1:9", "https_proxy=http://127.0.0.1:9", "no_proxy=127.0.0.1,localhost",
		"TF_CLI_ARGS_apply=-auto-approve", "TF_CLI_ARGS_destroy=-auto-approve",
		"SLIPWAY_SERVER=" + w.dev.GRPC, "SLIPWAY_TOKEN=" + w.token,
	}
	return cmd
}

// An output is what a run printed.
type output struct {
	t    *testing.T
	text string
}

// says checks for phrases, however they were wrapped or aligned.
func (o output) says(phrases ...string) output {
	o.t.Helper()
	for _, phrase := range phrases {
		if !o.has(phrase) {
			o.t.Errorf("no %q in:\n%s", phrase, o.text)
		}
	}
	return o
}

func (o output) lacks(phrase string) {
	o.t.Helper()
	if o.has(phrase) {
		o.t.Errorf("%q is in:\n%s", phrase, o.text)
	}
}

func (o output) has(phrase string) bool {
	return strings.Contains(strings.Join(strings.Fields(o.text), " "), phrase)
}

func (w *workspace) exits(code int, line string) output {
	w.Helper()
	cmd := w.command(line)
	text, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		w.Fatalf("%s: %v, want exit status %d\n%s", line, err, code, text)
	}
	return output{w.T, string(text)}
}

func (w *workspace) run(line string) output {
	w.Helper()
	return w.exits(0, line)
}

func (w *workspace) fails(line string) output {
	w.Helper()
	return w.exits(1, line)
}

func (w *workspace) wantEmptyPlan() {
	w.Helper()
	w.run("plan -detailed-exitcode").lacks("Warning")
}

// converge applies, and checks that nothing is left to do.
func (w *workspace) converge() output {
	w.Helper()
	applied := w.run("apply")
	w.wantEmptyPlan()
	return applied
}

// A background is a run that waits for an operation.
type background struct {
	*testing.T
	cmd *exec.Cmd
	out bytes.Buffer
	log chan string // what followed the first word of waiting
}

// untilWaiting starts a command, and returns once the provider logs that it waits for an operation.
func (w *workspace) untilWaiting(line string) *background {
	w.Helper()
	b := &background{T: w.T, cmd: w.command(line), log: make(chan string, 1)}
	b.cmd.Env = append(b.cmd.Env, "TF_LOG_PROVIDER=INFO")
	b.cmd.Stdout, b.cmd.SysProcAttr = &b.out, &syscall.SysProcAttr{Setpgid: true}
	stderr, err := b.cmd.StderrPipe()
	must(w.T, err)
	must(w.T, b.cmd.Start())

	var before strings.Builder
	for log := bufio.NewReader(stderr); ; {
		entry, err := log.ReadString('\n')
		if before.WriteString(entry); err != nil {
			w.Fatalf("%s ended without waiting: %v\n%s%s", line, b.cmd.Wait(), &b.out, &before)
		}
		if strings.Contains(entry, "Waiting: operations/") {
			go func() {
				rest, _ := io.ReadAll(log) // it ends with the run
				b.log <- string(rest)
			}()
			return b
		}
	}
}

// signal reaches the provider too, as one from a terminal or a CI runner does.
func (b *background) signal(signal syscall.Signal) *background {
	b.Helper()
	must(b.T, syscall.Kill(-b.cmd.Process.Pid, signal))
	return b
}

// wait returns the exit code of the run, which is -1 if it was killed.
func (b *background) wait() int {
	log := <-b.log
	_ = b.cmd.Wait() // the code says how it ended
	b.out.WriteString(log)
	return b.cmd.ProcessState.ExitCode()
}

func (b *background) exits(code int) output {
	b.Helper()
	if got := b.wait(); got != code {
		b.Fatalf("%s: exit status %d, want %d\n%s", b.cmd, got, code, &b.out)
	}
	return output{b.T, b.out.String()}
}
