// Package pgtest gives each test a database of its own on a real PostgreSQL server.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/slipway/slipway/internal/server/localpg"
)

// The state of this test binary. The server starts when a test first asks for
// a database, so that tests which need none do not wait for it.
var (
	underMain bool

	mu       sync.Mutex
	server   *url.URL
	template string
	cleanups []func() error
)

// Main is the TestMain of a package that calls New. It uses the server that
// DATABASE_URL names, whose role must be allowed to create databases, or else
// starts one.
func Main(m *testing.M) {
	underMain = true
	code := m.Run()
	for _, cleanup := range slices.Backward(cleanups) {
		if err := cleanup(); err != nil {
			fmt.Fprintln(os.Stderr, "pgtest:", err)
			code = 1
		}
	}
	os.Exit(code)
}

// New returns the URL of a new database, which is dropped when the test ends.
//
// The database is a copy of a template that migrate prepares once for the test
// binary, so all callers must pass the same migration, and it must close its
// connections. With a nil migrate the database is empty.
func New(t testing.TB, migrate func(ctx context.Context, url string) error) string {
	t.Helper()
	source, err := prepare(migrate)
	if err != nil {
		t.Fatalf("pgtest: %v", err)
	}
	name, err := create(source)
	if err != nil {
		t.Fatalf("pgtest: %v", err)
	}
	t.Cleanup(func() {
		if err := drop(name); err != nil {
			t.Errorf("pgtest: %v", err)
		}
	})
	return urlOf(name)
}

// prepare returns the database to copy, making it and its server if need be.
func prepare(migrate func(context.Context, string) error) (string, error) {
	if !underMain {
		return "", errors.New("add `func TestMain(m *testing.M) { pgtest.Main(m) }` to this package")
	}
	mu.Lock()
	defer mu.Unlock()
	if server == nil {
		if err := findServer(); err != nil {
			return "", err
		}
	}
	if migrate == nil {
		return "template0", nil
	}
	if template == "" {
		name, err := create("template0")
		if err != nil {
			return "", err
		}
		cleanups = append(cleanups, func() error { return drop(name) })
		if err := migrate(context.Background(), urlOf(name)); err != nil {
			return "", fmt.Errorf("migrate: %w", err)
		}
		template = name
	}
	return template, nil
}

func findServer() error {
	address := os.Getenv("DATABASE_URL")
	if address == "" {
		local, err := localpg.Start(context.Background())
		if err != nil {
			return err
		}
		cleanups = append(cleanups, local.Close)
		address = local.URL()
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme == "" {
		return errors.New("DATABASE_URL must look like postgres://user:password@host:port/database")
	}
	server = parsed
	return nil
}

func urlOf(database string) string {
	u := *server
	u.Path = "/" + database
	return u.String()
}

func create(source string) (string, error) {
	name := "test_" + strings.ToLower(rand.Text())
	return name, execute("CREATE DATABASE " + name + " TEMPLATE " + source)
}

func drop(name string) error {
	return execute("DROP DATABASE " + name + " WITH (FORCE)")
}

func execute(statement string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, server.String())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, statement); err != nil {
		return fmt.Errorf("%s: %w", statement, err)
	}
	return nil
}
