package localpg

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// embedded-postgres runs every PostgreSQL program under a supervisor process,
// which ends that program when its owner dies. The library would download that
// supervisor. So that one installed binary is enough, whatever imports this
// package plays the part itself, before its main or its tests begin.
func init() {
	if len(os.Args) != 2 {
		return
	}
	run, ok := map[string]func(request) error{"__command": runCommand, "__supervise": runServer}[os.Args[1]]
	if !ok {
		return
	}
	if err := supervise(run); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// protocol is the version of embedded-postgres's supervisor protocol that we speak.
const protocol = 1

// request is what the owner writes to a supervisor's standard input. It then
// holds the pipe open for as long as it wants the program to run.
type request struct {
	Protocol int      `json:"protocol"`
	Binary   string   `json:"binary"`
	Args     []string `json:"args"`
	Dir      string   `json:"data_dir"`
}

func supervise(run func(request) error) error {
	var req request
	if err := json.NewDecoder(os.Stdin).Decode(&req); err != nil {
		return fmt.Errorf("read the supervisor's request: %w", err)
	}
	if req.Protocol != protocol {
		return fmt.Errorf("embedded-postgres speaks supervisor protocol %d, not %d", req.Protocol, protocol)
	}
	return run(req)
}

// runCommand runs a short program, such as initdb.
func runCommand(req request) error {
	cmd, err := req.start(os.Stdout)
	if err != nil {
		return err
	}
	return waitWhileWanted(cmd)
}

// runServer runs postgres. Standard error is the server's log file.
func runServer(req request) error {
	owner := os.Getppid()
	cmd, err := req.start(os.Stderr)
	if err != nil {
		return err
	}
	fmt.Printf(`{"protocol": %d, "pid": %d}`+"\n", protocol, cmd.Process.Pid)
	err = waitWhileWanted(cmd)
	if os.Getppid() != owner {
		removeWorkspace()
	}
	return err
}

func (r request) start(output io.Writer) (*exec.Cmd, error) {
	cmd := exec.Command(r.Binary, r.Args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = r.Dir, output, output
	return cmd, cmd.Start()
}

// waitWhileWanted waits for cmd, and ends it if the owner closes the pipe or dies.
func waitWhileWanted(cmd *exec.Cmd) error {
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // any end of the pipe means the same
		// To PostgreSQL an interrupt means a fast, clean shutdown.
		if cmd.Process.Signal(os.Interrupt) == nil {
			time.Sleep(5 * time.Second)
		}
		_ = cmd.Process.Kill() // fails only if it has ended
	}()
	return cmd.Wait()
}

// removeWorkspace deletes what a killed owner could not: the temporary folder
// that embedded-postgres made for this server and started us in.
func removeWorkspace() {
	if dir, err := os.Getwd(); err == nil && strings.HasPrefix(filepath.Base(dir), "embedded-postgres-") {
		_ = os.RemoveAll(dir) // nobody is left to tell
	}
}
