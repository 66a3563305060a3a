package e2e

import (
	"fmt"

	"github.com/slipway/slipway/tools/devtest"
	"github.com/slipway/slipway/tools/pgtest"
)

var (
	thisVersion = &devtest.Programs{Paths: []string{"cmd/server", "cmd/slipway", "examples/chat"}}
	lastRelease = &devtest.Programs{Commit: "3d65f22", Paths: []string{"cmd/server", "cmd/slipway"}}
)

// built runs the server as the built program, in a process of its own. Of the
// world's configuration only what has a flag applies, so timeouts are the real ones.
func built(w *world) { w.bin = thisVersion.Bin(w) }

// released runs the server of the last release in the same way.
func released(w *world) { w.bin = lastRelease.Bin(w) }

// emptyDatabase leaves it to each server that starts to migrate the database.
func emptyDatabase(w *world) { w.config.DatabaseURL, w.config.NoMigrate = pgtest.New(w, nil), false }

func (w *world) startProgram() (_ runningServer, stop func() error) {
	w.Helper()
	c := w.config
	flags := []string{
		"--database-url", c.DatabaseURL, "--sweep-interval", c.Reconcile.SweepInterval.String(), "--config", c.ConfigFile,
		fmt.Sprint("--no-migrate=", c.NoMigrate), fmt.Sprint("--insecure-no-auth=", c.AllowAnonymous),
	}
	if !c.Worker {
		flags = append(flags, "--roles", "api")
	}
	running := devtest.Serve(w, w.bin, c.GKE.Simulator, flags...)
	return running, running.Stop
}

// serverLog returns what the built server has logged since it started.
func (w *world) serverLog() string { return w.server.(*devtest.Server).Log() }

// kill ends the built server with no warning.
func (w *world) kill() {
	w.Helper()
	w.must(w.server.(*devtest.Server).Kill())
	w.stop = func() {}
}

// runCommand runs a command of this version's server, such as migrate, on the world's database.
func (w *world) runCommand(command string) {
	w.Helper()
	if output, err := devtest.Command(thisVersion.Bin(w), "server", command, "--database-url", w.config.DatabaseURL).CombinedOutput(); err != nil {
		w.Fatalf("server %s: %v\n%s", command, err, output)
	}
}
