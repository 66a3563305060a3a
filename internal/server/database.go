package server

import (
	"context"
	"fmt"
	"time"

	"github.com/slipway/slipway/internal/server/telemetry"
	"github.com/slipway/slipway/internal/store"
	"github.com/slipway/slipway/migrations"
)

// openStore returns a database that answers and has the current schema.
func (s *Server) openStore(ctx context.Context, c Config, signals *telemetry.Telemetry) (*store.Store, error) {
	db, err := store.Open(context.WithoutCancel(ctx), c.DatabaseURL,
		store.Options{Pooled: c.Pooled, Tracer: signals.SQL(), OperationEnded: signals.OperationEnded})
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, db.Close)
	if err := awaitDatabase(ctx, db, c); err != nil {
		return nil, err
	}
	prepare := migrations.Up
	if c.NoMigrate {
		prepare = migrations.Check
	}
	if err := prepare(ctx, c.DatabaseURL); err != nil {
		return nil, err
	}
	return db, nil
}

func awaitDatabase(ctx context.Context, db *store.Store, c Config) error {
	// A pooler takes the connection, and then holds the statement while its server is down.
	const pingTimeout = 15 * time.Second
	deadline := time.Now().Add(c.DatabaseWait)
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		bounded, cancel := context.WithTimeout(ctx, pingTimeout)
		err := db.Ping(bounded)
		switch cancel(); {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case store.IsMisconfigured(err):
			return fmt.Errorf("%w; check --database-url", err)
		case time.Now().After(deadline):
			return fmt.Errorf("the database has not answered in %v: %w; check --database-url, or allow longer with --database-wait", c.DatabaseWait, err)
		}
		c.Log.WarnContext(ctx, "waiting for the database", "error", err)
		select {
		case <-ctx.Done():
		case <-time.After(min(pause, time.Until(deadline))):
		}
	}
}
