// Package migrations brings a database to the current schema. A released
// migration is never edited: a change is a new file.
package migrations

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

//go:embed *.sql
var files embed.FS

// Up applies the migrations that the database lacks. Any number of processes
// may call it at once. It keeps nothing in a session, so it also works through
// a pooler in transaction mode.
func Up(ctx context.Context, url string) error {
	return withProvider(ctx, url, func(p *goose.Provider, pool *pgxpool.Pool) error {
		return underLock(ctx, pool, func() error {
			const deadlockDetected, attempts = "40P01", 5
			for attempt := 1; ; attempt++ {
				_, err := p.Up(ctx)
				if pgErr, ok := errors.AsType[*pgconn.PgError](err); !ok || pgErr.Code != deadlockDetected || attempt == attempts {
					return err
				}
			}
		})
	})
}

// underLock runs fn while a transaction on another connection holds the lock.
// Waiters ask again instead of blocking, lest they fill a pooler's pool.
func underLock(ctx context.Context, pool *pgxpool.Pool, fn func() error) error {
	const tryLock = `SELECT pg_try_advisory_xact_lock(hashtextextended('migrations', 0))
		FROM set_config('idle_in_transaction_session_timeout', '0', true)`
	for locked := false; ; {
		err := pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			if err := tx.QueryRow(ctx, tryLock).Scan(&locked); err != nil || !locked {
				return err
			}
			return fn()
		})
		if err != nil || locked {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// ErrOutOfDate means that the database lacks a migration.
var ErrOutOfDate = errors.New("the schema is out of date: run `server migrate`")

// Check fails if the database lacks a migration. It takes no lock.
func Check(ctx context.Context, url string) error {
	return withProvider(ctx, url, func(p *goose.Provider, _ *pgxpool.Pool) error {
		pending, err := p.HasPending(ctx)
		if err == nil && pending {
			return ErrOutOfDate
		}
		return err
	})
}

func withProvider(ctx context.Context, url string, use func(*goose.Provider, *pgxpool.Pool) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("migrations: %w", err)
		}
	}()
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return err
	}
	config.MaxConns = 4 // the lock, goose and River each need one, whatever the URL says
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return err
	}
	defer pool.Close()
	ours, err := fromFiles()
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(pool), nil, goose.WithGoMigrations(append(ours, river(1, 8, pool))...))
	if err != nil {
		return err
	}
	return errors.Join(use(provider, pool), provider.Close())
}

// lockFirst begins each migration. Running servers lock these two tables in this order, and
// others after them. A migration that took its locks as it came to them would deadlock with those.
const lockFirst = `DO $$ BEGIN
	IF to_regclass('clusters') IS NOT NULL THEN
		LOCK TABLE clusters, operations IN ACCESS EXCLUSIVE MODE;
	END IF;
END $$;
`

// fromFiles returns a migration for each file, which runs in one transaction.
func fromFiles() (all []*goose.Migration, err error) {
	entries, err := files.ReadDir(".")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		version, err := goose.NumericComponent(entry.Name())
		if err != nil {
			return nil, err
		}
		all = append(all, goose.NewGoMigration(version, &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
			script, err := files.ReadFile(entry.Name())
			if err == nil {
				_, err = tx.ExecContext(ctx, lockFirst+string(script))
			}
			return err
		}}, nil))
	}
	return all, nil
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
