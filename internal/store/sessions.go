package store

import (
	"context"
	"time"

	"github.com/slipway/slipway/internal/store/db"
)

// AddSession stores the encrypted tokens of a browser that has signed in.
func (s *Store) AddSession(ctx context.Context, id, tokens []byte, lifetime time.Duration) error {
	return s.q.InsertSession(ctx, db.InsertSessionParams{ID: id, Tokens: tokens, Lifetime: lifetime})
}

// Session returns a session's tokens, or ErrNotFound if it has ended.
func (s *Store) Session(ctx context.Context, id []byte) (tokens []byte, err error) {
	tokens, err = s.q.Session(ctx, id)
	return tokens, notFound(err)
}

// LeaseSession keeps others from a session's tokens, unless those have changed or someone else has the lease.
func (s *Store) LeaseSession(ctx context.Context, id, tokens []byte, lease time.Duration) (ours bool, err error) {
	leased, err := s.q.LeaseSession(ctx, db.LeaseSessionParams{ID: id, Tokens: tokens, Lease: lease})
	return leased > 0, err
}

// SaveSession replaces the leased tokens and ends the lease. It returns ErrNotFound if the session no longer has them.
func (s *Store) SaveSession(ctx context.Context, id, leased, tokens []byte) error {
	saved, err := s.q.SaveSession(ctx, db.SaveSessionParams{ID: id, Leased: leased, Tokens: tokens})
	if err == nil && saved == 0 {
		return ErrNotFound
	}
	return err
}

// DeleteSession returns the tokens that the session had, or nil if there was none.
func (s *Store) DeleteSession(ctx context.Context, id []byte) (tokens []byte, err error) {
	tokens, err = s.q.DeleteSession(ctx, id)
	return tokens, ignoreNoRows(err)
}

// DeleteSessions signs every browser out.
func (s *Store) DeleteSessions(ctx context.Context) error { return s.q.DeleteSessions(ctx) }
