//go:build chaos

package chaos

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/slipway/slipway/tools/devtest"
)

// A process is a program that the storm may end, and that is then started again.
type process struct {
	sync.Mutex // held while a fault is in force
	command    func() *exec.Cmd
	running    *exec.Cmd
}

func (p *process) start(t *testing.T) {
	t.Helper()
	p.running = p.command()
	if err := p.running.Start(); err != nil {
		t.Error(err)
	}
}

func (p *process) end(signal syscall.Signal) {
	_ = p.running.Process.Signal(signal)
	_ = p.running.Wait()
}

// A fleet is the replicas and their database.
type fleet struct {
	postgres    *process
	databaseURL string
	servers     []*process
	grpcAddrs   []string
}

func startFleet(t *testing.T, simulator string) *fleet {
	t.Helper()
	f, binary := &fleet{}, buildServer(t)
	f.startPostgres(t)
	log, err := os.CreateTemp("", "slipway-chaos-*.log") //nolint:usetesting // kept after a failure
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _ = log.Close(); t.Failed() {
			t.Logf("the servers' log is %s", log.Name())
		} else {
			_ = os.Remove(log.Name())
		}
	})
	if out, err := exec.Command(binary, "migrate", "--database-url", f.databaseURL).CombinedOutput(); err != nil {
		t.Fatalf("migrate: %v: %s", err, out)
	}
	for range replicas {
		addr := freeAddr(t)
		server := &process{command: func() *exec.Cmd {
			cmd := exec.Command(binary, "serve", "--database-url", f.databaseURL, "--simulator", simulator, "--insecure-no-auth",
				"--grpc-addr", addr, "--http-addr", "127.0.0.1:0", "--sweep-interval", "5s")
			cmd.Stderr = log
			return cmd
		}}
		server.start(t)
		t.Cleanup(func() { server.end(syscall.SIGKILL) })
		f.servers, f.grpcAddrs = append(f.servers, server), append(f.grpcAddrs, addr)
	}
	return f
}

func buildServer(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	args := []string{"build", "-o", filepath.Join(dir, "server")}
	if *broken {
		ignoredSucceeds := devtest.Edit{File: "internal/cluster/finish.go", Old: "return notApplied(ignored)", New: "return nil"}
		args = append(args, "-overlay", devtest.Overlay(t, ignoredSucceeds))
	}
	if out, err := exec.Command("go", append(args, "../../cmd/server")...).CombinedOutput(); err != nil {
		t.Fatalf("build: %v: %s", err, out)
	}
	return args[2]
}

// startPostgres runs installed binaries itself, as it must crash them and keep the data.
func (f *fleet) startPostgres(t *testing.T) {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if onPath, err := exec.LookPath("initdb"); err == nil {
		found = append(found, onPath)
	}
	if len(found) == 0 {
		t.Fatal("this needs PostgreSQL's server binaries; install them")
	}
	data, err := os.MkdirTemp("", "slipway-chaos-") //nolint:usetesting // another user must be able to reach it
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(data) })
	user := &syscall.SysProcAttr{}
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		const nobody = 65534
		user.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := os.Chown(data, nobody, nobody); err != nil {
			t.Fatal(err)
		}
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(filepath.Dir(found[0]), name), append([]string{"-D", data}, args...)...)
		cmd.Dir, cmd.SysProcAttr = data, user
		return cmd
	}
	if out, err := command("initdb", "-U", "slipway", "-A", "trust", "-E", "UTF8", "--no-sync").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v: %s", err, out)
	}
	addr := freeAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	f.databaseURL = "postgres://slipway@" + addr + "/postgres?sslmode=disable"
	// Processes crash here, never the machine, so fsync would add nothing.
	f.postgres = &process{command: func() *exec.Cmd { return command("postgres", "-h", "127.0.0.1", "-p", port, "-k", data, "-F") }}
	f.postgres.start(t)
	t.Cleanup(func() { f.postgres.end(syscall.SIGQUIT) })
	f.awaitPostgres(t)
}

func (f *fleet) awaitPostgres(t *testing.T) {
	t.Helper()
	for range 600 {
		if conn, err := pgx.Connect(t.Context(), f.databaseURL); err == nil {
			_ = conn.Close(t.Context())
			return
		}
		pause(t.Context(), 100*time.Millisecond)
	}
	t.Error("PostgreSQL does not start")
}

// longestJob watches the job queue, and returns the longest that any job stayed
// with one worker. Live workers take moments, so that is the slowest takeover.
func (f *fleet) longestJob(ctx context.Context) (longest time.Duration) {
	for pause(ctx, time.Second) {
		conn, err := pgx.Connect(ctx, f.databaseURL)
		if err != nil {
			continue
		}
		var age time.Duration
		if conn.QueryRow(ctx, "SELECT coalesce(max(now() - attempted_at), '0') FROM river_job WHERE state = 'running'").Scan(&age) == nil {
			longest = max(longest, age)
		}
		_ = conn.Close(ctx)
	}
	return longest
}

func freeAddr(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
