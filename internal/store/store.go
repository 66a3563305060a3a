// Package store keeps Slipway's records in PostgreSQL. It decides nothing.
//
// Everything about one cluster changes under the lock on its row. The order of
// locks is: the cluster's name, its row, its network, its team, its caller's holds,
// its rollouts, its job.
package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/store/db"
)

// ErrNotFound means that there is no such record.
var ErrNotFound = errors.New("no such record")

// A Store is a pool of connections to a migrated database.
type Store struct {
	Reader
	pool *pgxpool.Pool
	jobs *river.Client[pgx.Tx] // only inserts

	operationEnded func(context.Context, *cluster.Operation)
	rolloutIsDue   chan struct{}
	announcer      *announcer // nil behind a pooler, where nobody listens
}

// A Reader has the queries that work alike inside a transaction and outside one.
type Reader struct{ q *db.Queries }

func newReader(conn db.DBTX) Reader { return Reader{db.New(storableText{conn})} }

// Options are all optional.
type Options struct {
	// Pooled says that the URL leads through a pooler in transaction mode.
	Pooled bool
	// Tracer sees every statement.
	Tracer pgx.QueryTracer
	// OperationEnded is told of each operation once its end is committed.
	OperationEnded func(context.Context, *cluster.Operation)
}

// Open prepares connections to url, which are made as they are needed.
func Open(ctx context.Context, url string, o Options) (*Store, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, fmt.Errorf("database URL: %w", err)
	}
	config.ConnConfig.Tracer = o.Tracer
	if o.Pooled { // a prepared statement would stay on a connection that the next transaction may not get
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 3 * time.Second
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = 16
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	// What it would log, to standard output, it also returns.
	jobs, err := river.NewClient(riverpgxv5.New(pool), &river.Config{FetchCooldown: FetchCooldown, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		pool.Close()
		return nil, fmt.Errorf("open the job queue: %w", err)
	}
	s := &Store{Reader: newReader(pool), pool: pool, jobs: jobs, operationEnded: o.OperationEnded, rolloutIsDue: make(chan struct{}, 1)}
	if !o.Pooled {
		s.announcer = &announcer{planned: map[int64]bool{}}
	}
	return s, nil
}

// Close waits for the connections to be returned, and closes them.
func (s *Store) Close() { s.pool.Close() }

// MaxConnections returns how many connections the store opens at most.
func (s *Store) MaxConnections() int { return int(s.pool.Config().MaxConns) }

// Ping fails if the database does not answer.
func (s *Store) Ping(ctx context.Context) error { return s.pool.Ping(ctx) }

// A Tx is an open transaction.
type Tx struct {
	Reader
	// later is for writes whose result does not matter; see keptBack.
	later *db.Queries
	conn  *pipeline
	jobs  *river.Client[pgx.Tx]
	// ended is the operations that it has ended.
	ended []*cluster.Operation
	// rolloutIsDue is whether it has made one due now, and jobIsDue whether it has started a cluster's.
	rolloutIsDue, jobIsDue bool
}

// Update runs fn in a transaction and commits it if fn returns nil. After a
// deadlock it runs fn again, so fn must have no effects outside the database.
func (s *Store) Update(ctx context.Context, fn func(*Tx) error) error {
	const deadlockDetected, attempts = "40P01", 3
	for attempt := 1; ; attempt++ {
		var t Tx
		err := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
			conn := newPipeline(tx)
			// A process that freezes here must not hold a cluster's lock for ever.
			conn.waiting.Queue("SET LOCAL idle_in_transaction_session_timeout = '15s'")
			t = Tx{Reader: newReader(conn), later: db.New(storableText{keptBack{conn}}), conn: conn, jobs: s.jobs}
			if err := fn(&t); err != nil {
				return err
			}
			return conn.flush(ctx)
		})
		if err == nil {
			s.announce(ctx, &t)
		}
		if pgErr, ok := errors.AsType[*pgconn.PgError](err); !ok || pgErr.Code != deadlockDetected || attempt == attempts {
			return err
		}
	}
}

// announce tells the workers and the rest of the process what a transaction has committed.
func (s *Store) announce(ctx context.Context, t *Tx) {
	if s.operationEnded != nil {
		for _, op := range t.ended {
			s.operationEnded(ctx, op)
		}
	}
	if t.jobIsDue {
		s.AnnounceJobs(time.Now())
	}
	if t.rolloutIsDue {
		select {
		case s.rolloutIsDue <- struct{}{}:
		default:
		}
	}
}

// IsUnavailable reports whether err means that the database could not be
// reached or is not serving, so that the same request may work later.
func IsUnavailable(err error) bool {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return true
	}
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		const readOnly, idleTooLong = "25006", "25P03"
		switch pgErr.Code[:2] {
		case "08", "40", "53", "57": // connection, conflict, resources, shutdown
			return true
		}
		return pgErr.Code == readOnly || pgErr.Code == idleTooLong
	}
	_, network := errors.AsType[net.Error](err)
	return network || pgconn.SafeToRetry(err) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed)
}

// IsMisconfigured reports whether err means that the server turns away our user,
// password or database, which waiting does not mend.
func IsMisconfigured(err error) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (strings.HasPrefix(pgErr.Code, "28") || strings.HasPrefix(pgErr.Code, "3D") || strings.HasPrefix(pgErr.Code, "42"))
}

func notFound(err error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return ErrNotFound
	}
	return err
}

func ignoreNoRows(err error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	return err
}
