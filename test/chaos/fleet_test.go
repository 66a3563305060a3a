//go:build chaos

package chaos

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/tools/devtest"
)

// A process is a program that the storm may end, and that is then started again.
type process struct {
	sync.Mutex // held while a fault is in force
	command    func() *exec.Cmd
	running    *exec.Cmd
	alive      context.Context // ends when running has exited
}

func (p *process) start(t *testing.T) {
	t.Helper()
	cmd := p.command()
	if err := cmd.Start(); err != nil {
		t.Error(err)
	}
	alive, exited := context.WithCancelCause(context.Background())
	go func() { exited(cmd.Wait()) }()
	p.running, p.alive = cmd, alive
}

func (p *process) end(signal syscall.Signal) {
	_ = p.running.Process.Signal(signal)
	<-p.alive.Done()
}

// A replica is one server, with a connection that outlasts its restarts.
type replica struct {
	process
	bin  string // the folder of its program, which the upgrade changes
	conn *grpc.ClientConn
}

// A fleet is the replicas, their database and their configuration.
type fleet struct {
	postgres    *process
	databaseURL string
	configFile  string
	replicas    []*replica
}

func startFleet(t *testing.T, bin, simulator string) *fleet {
	t.Helper()
	f, log := &fleet{configFile: filepath.Join(t.TempDir(), "config.yaml")}, openLog(t)
	writeFile(t, f.configFile, authConfig())
	f.startPostgres(t, log)
	for range replicas {
		grpcAddr, httpAddr := freeAddr(), freeAddr()
		r := &replica{bin: bin, conn: dial(t, grpcAddr)}
		r.command = func() *exec.Cmd {
			cmd := devtest.Command(r.bin, "server", "serve", "--database-url", f.databaseURL, "--simulator", simulator, "--config", f.configFile,
				"--grpc-addr", grpcAddr, "--http-addr", httpAddr, "--sweep-interval", "5s")
			cmd.Stderr = log
			return cmd
		}
		f.startReplica(t, r)
		t.Cleanup(func() { r.end(syscall.SIGKILL) })
		f.replicas = append(f.replicas, r)
	}
	if t.Failed() {
		t.FailNow()
	}
	return f
}

// openLog returns a file for the log of the servers and PostgreSQL, which is kept if the test fails.
func openLog(t *testing.T) *os.File {
	t.Helper()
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
	return log
}

// startReplica returns once the replica serves. PostgreSQL is spared until then, so a server
// has no excuse to exit. One that does fails the test, and is started again for the rest of the run.
func (f *fleet) startReplica(t *testing.T, r *replica) {
	t.Helper()
	f.postgres.Lock()
	defer f.postgres.Unlock()
	for range 20 {
		r.start(t)
		ctx, cancel := context.WithTimeout(r.alive, time.Minute)
		_, err := r.caller().clusters().ListClasses(ctx, &slipwayv1.ListClassesRequest{})
		cause := context.Cause(ctx)
		if cancel(); err == nil {
			return
		}
		t.Errorf("%s does not serve: %v", r.running.Path, cmp.Or(cause, err))
		r.end(syscall.SIGKILL)
	}
}

// startPostgres runs installed binaries itself, as it must crash them and keep the data.
func (f *fleet) startPostgres(t *testing.T, log *os.File) {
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
	addr := freeAddr()
	_, port, _ := net.SplitHostPort(addr)
	f.databaseURL = "postgres://slipway@" + addr + "/postgres?sslmode=disable"
	// Processes crash here, never the machine, so fsync would add nothing.
	f.postgres = &process{command: func() *exec.Cmd {
		cmd := command("postgres", "-h", "127.0.0.1", "-p", port, "-k", data, "-F")
		cmd.Stderr = log
		return cmd
	}}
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

// freeAddr returns a port below those that the kernel gives out, as one of those could go to someone else while its process is down.
func freeAddr() string {
	for {
		addr := fmt.Sprint("127.0.0.1:", 10_000+rand.N(20_000))
		if listener, err := net.Listen("tcp", addr); err == nil {
			_ = listener.Close()
			return addr
		}
	}
}

func writeFile(t *testing.T, name, content string) {
	t.Helper()
	// A replica may start at any moment, and must not read half of it.
	if err := cmp.Or(os.WriteFile(name+".new", []byte(content), 0o600), os.Rename(name+".new", name)); err != nil {
		t.Error(err)
	}
}
