package store

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A pipeline runs a transaction's statements in order, in few round trips: those whose
// result nobody waits for are kept back, and go with the next one that has a result.
type pipeline struct {
	tx      pgx.Tx
	waiting *pgx.Batch
}

func newPipeline(tx pgx.Tx) *pipeline { return &pipeline{tx: tx, waiting: &pgx.Batch{}} }

// flush runs the statements that were kept back.
func (p *pipeline) flush(ctx context.Context) error {
	if p.waiting.Len() == 0 {
		return nil
	}
	batch := p.waiting
	p.waiting = &pgx.Batch{}
	return p.tx.SendBatch(ctx, batch).Close()
}

func (p *pipeline) Exec(ctx context.Context, sql string, args ...any) (tag pgconn.CommandTag, err error) {
	p.waiting.Queue(sql, args...).Exec(func(result pgconn.CommandTag) error {
		tag = result
		return nil
	})
	err = p.flush(ctx)
	return tag, err
}

func (p *pipeline) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	if err := p.flush(ctx); err != nil {
		return nil, err
	}
	return p.tx.Query(ctx, sql, args...)
}

func (p *pipeline) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return rowFunc(func(columns ...any) error {
		// It is kept from the batch, which would take "no rows" for a failure, and forget its prepared statements.
		var scanErr error
		p.waiting.Queue(sql, args...).QueryRow(func(row pgx.Row) error {
			scanErr = row.Scan(columns...)
			return nil
		})
		if err := p.flush(ctx); err != nil {
			return err
		}
		return scanErr
	})
}

type rowFunc func(columns ...any) error

func (scan rowFunc) Scan(columns ...any) error { return scan(columns...) }

// keptBack is a pipeline whose Exec only notes its statement. Any error comes from a later one, or from the commit.
type keptBack struct{ *pipeline }

func (k keptBack) Exec(_ context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	k.waiting.Queue(sql, args...)
	return pgconn.CommandTag{}, nil
}
