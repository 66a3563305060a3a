package smoke

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	"github.com/slipway/slipway/internal/cli"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/gke"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/server"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/tools/pgtest"
)

var (
	realGKE   = flag.Bool("real-gke", false, "use Google Cloud, with Application Default Credentials")
	simulator = flag.String("simulator", "", "HOST:PORT of a simulator; by default the test starts one")
	project   = flag.String("project", "acme-dev", "the project to create clusters in")
	location  = flag.String("location", "us-central1-a", "their zone or region")
	account   = flag.String("node-account", "", "a service account to try giving to Autopilot's nodes")
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	runTimeout     = 3 * time.Hour
	cleanupTimeout = time.Hour

	exitDone, exitRefused = 0, 3
)

// A session is a server of the test's own, and a second way to GKE to judge it by.
type session struct {
	ctx    context.Context // ends at Ctrl-C
	server string
	// database is the server's URL of PostgreSQL.
	database string
	google   *gke.Client
	// prefix starts the name of every cluster, and is this run's alone.
	prefix string

	mu sync.Mutex
	// answers is what GKE has said to the open questions.
	answers []string
}

func begin(t *testing.T) *session {
	t.Helper()
	target := gke.Options{Simulator: *simulator}
	if target.Simulator == "" && !*realGKE {
		target.Simulator = startSimulator(t)
	}
	source := "real GKE"
	if target.Simulator != "" {
		source = "the simulator at " + target.Simulator
	}
	ctx, stopSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	t.Cleanup(stopSignals)
	ctx, stop := context.WithTimeout(ctx, runTimeout)
	t.Cleanup(stop)

	google, err := gke.Connect(context.Background(), target)
	must(t, err)
	t.Cleanup(func() { must(t, google.Close()) })
	database := pgtest.New(t, nil)
	running, err := server.Start(ctx, server.Config{
		DatabaseURL: database, HTTPAddr: "127.0.0.1:0", GRPCAddr: "127.0.0.1:0", API: true, Worker: true,
		AllowAnonymous: true, GKE: target,
		Log: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	must(t, err)
	s := &session{ctx: ctx, server: running.GRPCAddr(), database: database, google: google, prefix: "smoke-" + strings.ToLower(rand.Text()[:8]) + "-"}
	t.Logf("Using %s. If this process is killed outright, delete the clusters %s* in %s yourself.", source, s.prefix, *project)
	t.Cleanup(func() {
		stop()
		if err := running.Wait(); err != nil {
			t.Error(err)
		}
		s.removeLeftovers(t)
		slices.Sort(s.answers)
		t.Logf("The answers of %s:\n%s", source, strings.Join(s.answers, "\n"))
	})
	return s
}

func startSimulator(t *testing.T) (addr string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- gkesim.New(gkesim.Options{}).Serve(ctx, listener) }()
	t.Cleanup(func() { cancel(); must(t, <-served) })
	return listener.Addr().String()
}

// removeLeftovers deletes this run's clusters without Slipway, which may be what is broken.
func (s *session) removeLeftovers(t *testing.T) {
	t.Helper()
	for deadline := time.Now().Add(cleanupTimeout); time.Now().Before(deadline); time.Sleep(5 * time.Second) {
		listing, err := s.google.List(context.Background(), *project)
		if refusal, ok := errors.AsType[*cluster.CallError](err); ok && refusal.Lasting() {
			break
		}
		clean := err == nil && len(listing.Unreachable) == 0
		for fullName, live := range listing.Clusters {
			if !strings.HasPrefix(live.GetName(), s.prefix) {
				continue
			}
			clean = false
			// GKE refuses while another operation runs, so this is tried until it is gone.
			name := spec.Name{Project: *project, Location: live.GetLocation(), Cluster: live.GetName()}
			remove := cluster.Write{Step: plan.Deletion(name).Steps[0], Deadline: time.Now().Add(time.Minute)}
			if s.google.Write(context.Background(), name, remove).Err == nil {
				t.Logf("Deleting %s.", fullName)
			}
		}
		if clean {
			t.Log("Nothing is left behind.")
			return
		}
	}
	t.Errorf("could not clean up: look for clusters %s* in %s, and delete them", s.prefix, *project)
}

// A subject is the cluster of one scenario.
type subject struct {
	*testing.T
	*session
	name spec.Name
}

func (s *session) subject(t *testing.T, id string) subject {
	t.Helper()
	return subject{t, s, spec.Name{Project: *project, Location: *location, Cluster: s.prefix + id}}
}

func (c subject) file(fields string) string {
	return fmt.Sprintf("{name: %q, deletionProtection: false, spec: {%s}}", c.name, fields)
}

func (c subject) apply(fields string, wantExit int, flags ...string) {
	c.Helper()
	c.slipway(c.file(fields), wantExit, append([]string{"apply", "--file", "-", "--yes"}, flags...)...)
}

func (c subject) delete() {
	c.Helper()
	c.slipway("", exitDone, "delete", c.name.String(), "--yes")
	c.check("it is gone", c.inGKE() == nil)
}

func (c subject) slipway(stdin string, wantExit int, args ...string) {
	c.Helper()
	c.Log("slipway", strings.Join(args, " "))
	if exit := cli.Run(c.ctx, append(args, "--server", c.server), strings.NewReader(stdin), c.Output(), c.Output()); exit != wantExit {
		c.Fatalf("the exit code is %d, want %d", exit, wantExit)
	}
}

func (c subject) inGKE() *containerpb.Cluster {
	c.Helper()
	reading := c.google.Read(c.ctx, c.name, cluster.Read{})
	if reading.Err != nil {
		c.Fatal(reading.Err)
	}
	live := reading.Live
	return live.Cluster
}

func (c subject) check(claim string, holds bool) {
	c.Helper()
	if !holds {
		c.Fatal("GKE does not show that", claim)
	}
	c.Log("GKE shows that", claim)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
