// Package migrations brings a database to the current schema. A released
// migration is never edited: a change is a new file.
package migrations

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

//go:embed *.sql
var files embed.FS

// Up applies the migrations that the database lacks. Any number of processes
// may call it at once. It holds a session lock, so url must not lead through a
// pooler in transaction mode.
func Up(ctx context.Context, url string) error {
	return withProvider(ctx, url, func(p *goose.Provider) error {
		_, err := p.Up(ctx)
		return err
	})
}

// Check fails if the database lacks a migration. It takes no lock.
func Check(ctx context.Context, url string) error {
	return withProvider(ctx, url, func(p *goose.Provider) error {
		pending, err := p.HasPending(ctx)
		if err == nil && pending {
			return errors.New("the schema is out of date: run `server migrate`")
		}
		return err
	})
}

func withProvider(ctx context.Context, url string, use func(*goose.Provider) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("migrations: %w", err)
		}
	}()
	pool, err := pgxpool.New(ctx, url)
	if err != nil {
		return err
	}
	defer pool.Close()
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(pool), files,
		goose.WithSessionLocker(locker), goose.WithGoMigrations(river(1, 8, pool)))
	if err != nil {
		return err
	}
	return errors.Join(use(provider), provider.Close())
}

// river is the migration that takes River's tables to its version target.
// River's migrator takes no lock and cannot run in one transaction, so it runs
// under ours.
func river(version int64, target int, pool *pgxpool.Pool) *goose.Migration {
	return goose.NewGoMigration(version, &goose.GoFunc{RunDB: func(ctx context.Context, _ *sql.DB) error {
		migrator, err := rivermigrate.New(riverpgxv5.New(pool), nil)
		if err != nil {
			return err
		}
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, &rivermigrate.MigrateOpts{TargetVersion: target})
		return err
	}}, nil)
}
