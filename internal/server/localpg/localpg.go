// Package localpg runs a throwaway PostgreSQL server, for `server dev` and for tests.
package localpg

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	postgres "github.com/fergusstrange/embedded-postgres/v2"
)

// nobody is the account that runs PostgreSQL for root, as which it refuses to run.
var nobody = postgres.User{UID: 65534, GID: 65534}

// Server is a PostgreSQL server on a free loopback port. Its data lasts as long
// as it does, and it does not outlive this process, however that ends.
type Server struct {
	postgres *postgres.EmbeddedPostgres
}

// Start starts an empty server from the PostgreSQL installed on this machine,
// or else from one that it downloads once. ctx bounds the start only: the server
// runs until Close, so that its clients can shut down first.
func Start(ctx context.Context) (*Server, error) { return StartWith(ctx, nil) }

// StartWith is Start with further settings, or others than those for throwaway data.
func StartWith(ctx context.Context, settings map[string]string) (*Server, error) {
	parameters := map[string]string{
		"max_connections":  "1000", // every parallel test has its own pools
		"fsync":            "off",
		"full_page_writes": "off",
	}
	maps.Copy(parameters, settings)
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("start PostgreSQL: %w", err)
	}
	config := postgres.DefaultConfig().
		Port(0).
		Password(rand.Text()).
		Supervisor(self).
		// A program built with -race lingers a second at exit, which is all the time that a readiness probe gets.
		Environment("GORACE=atexit_sleep_ms=0").
		Logger(io.Discard).
		StartTimeout(5 * time.Minute). // long enough for the download
		StartParameters(parameters)
	if dir, version, ok := installation(ctx); ok {
		config = config.Provider(postgres.LocalProvider(dir)).Version(version)
	}
	if os.Geteuid() == 0 {
		config = config.RunAs(nobody).Hooks(postgres.Hooks{BeforeStart: []postgres.Hook{handOverWorkspace}})
	}

	lifetime, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, abort)()
	server := postgres.NewDatabase(config)
	if err := server.StartContext(lifetime); err != nil {
		return nil, fmt.Errorf("start PostgreSQL: %w", err)
	}
	return &Server{postgres: server}, nil
}

// URL returns the connection string of the superuser.
func (s *Server) URL() string { return s.postgres.ConnectionURL() }

// Close stops the server and removes its data.
func (s *Server) Close() error { return s.postgres.Close() }

// handOverWorkspace gives nobody the files that root copied for it, so that the
// supervisor can remove them if we are killed.
func handOverWorkspace(_ context.Context, info postgres.InstanceInfo) (func(context.Context) error, error) {
	return nil, filepath.WalkDir(info.BinariesDir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, int(nobody.UID), int(nobody.GID))
	})
}

var majorVersion = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// installation finds the newest of Debian's PostgreSQL servers, or else the one
// that pg_config names.
func installation(ctx context.Context) (dir string, version postgres.PostgresVersion, ok bool) {
	bins, _ := filepath.Glob("/usr/lib/postgresql/[1-9][0-9]/bin") // fails only on a bad pattern
	slices.Reverse(bins)
	if out, err := exec.CommandContext(ctx, "pg_config", "--bindir").Output(); err == nil {
		bins = append(bins, strings.TrimSpace(string(out)))
	}
	for _, bin := range bins {
		// A folder may hold only the client programs.
		out, _ := exec.CommandContext(ctx, filepath.Join(bin, "postgres"), "--version").Output()
		if match := majorVersion.FindSubmatch(out); match != nil {
			return filepath.Dir(bin), postgres.PostgresVersion(string(match[1]) + ".0.0"), true
		}
	}
	return "", "", false
}
