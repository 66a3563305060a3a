// Package session signs browsers in through an OpenID provider.
//
// A browser gets a random secret in a cookie. Its tokens stay in the database, encrypted
// with that secret, so any replica can serve it and none has a key to keep.
package session

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/slipway/slipway/internal/openid"
	"github.com/slipway/slipway/internal/service/auth"
	"github.com/slipway/slipway/internal/store"
)

const (
	// lifetime ends a session even if the provider would go on refreshing it.
	lifetime = 7 * 24 * time.Hour
	// maxWait bounds a request's wait for its session, which another request may be refreshing.
	maxWait      = openid.Timeout + storeTimeout
	pollInterval = 50 * time.Millisecond
	storeTimeout = 5 * time.Second
	// lease outlasts a refresh, so it runs out only if the process that took it has died.
	lease = maxWait + openid.Timeout + storeTimeout
)

var errNoSession = errors.New("the browser has no session")

// A Config is one version of the configuration.
type Config struct {
	// Client is nil if signing in is not configured.
	Client        *openid.Client
	Authenticator *auth.Authenticator
}

// A Manager keeps the sessions of browsers.
type Manager struct {
	Store *store.Store
	Log   *slog.Logger
	// Config returns the configuration as it is now.
	Config func() Config
	// PublicURL is where people reach the console, without a final slash.
	PublicURL string
}

// start returns the secret of a new session.
func (m *Manager) start(ctx context.Context, client *openid.Client, tokens openid.Tokens) (secret, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	s := newSecret()
	return s, m.Store.AddSession(ctx, s.id(), s.seal(client, tokens), lifetime)
}

// idToken returns a session's ID token, refreshed if that is due. Of all the requests on all
// replicas only one refreshes, as a provider may end a grant whose refresh token it sees twice.
func (m *Manager) idToken(ctx context.Context, client *openid.Client, s secret) (string, error) {
	if client == nil || s == "" {
		return "", errNoSession
	}
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	for {
		sealed, err := m.Store.Session(ctx, s.id())
		if errors.Is(err, store.ErrNotFound) {
			return "", errNoSession
		} else if err != nil {
			return "", err
		}
		tokens, ok := s.open(client, sealed)
		if !ok {
			return "", errNoSession
		}
		if !tokens.Due() {
			return tokens.ID, nil
		}
		switch ours, err := m.Store.LeaseSession(ctx, s.id(), sealed, lease); {
		case err != nil:
			return "", err
		case ours:
			return m.refresh(ctx, client, s, sealed, tokens)
		case !tokens.Expired():
			return tokens.ID, nil
		}
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

// refresh replaces the leased tokens, and returns the ID token to use.
func (m *Manager) refresh(ctx context.Context, client *openid.Client, s secret, leased []byte, old openid.Tokens) (string, error) {
	fresh, err := client.Refresh(ctx, old)
	// The old refresh token is spent, so the new one must be saved even if the browser has left.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	if errors.Is(err, openid.ErrEnded) {
		m.Log.InfoContext(ctx, "a session has ended", "subject", old.Subject, "error", err)
		_, err := m.Store.DeleteSession(ctx, s.id())
		return "", errors.Join(errNoSession, err)
	}
	if err != nil {
		m.Log.WarnContext(ctx, "cannot refresh a session", "subject", old.Subject, "error", err)
		_ = m.Store.SaveSession(ctx, s.id(), leased, leased) // failing that, the lease runs out
		if old.Expired() {
			return "", err
		}
		return old.ID, nil
	}
	err = m.Store.SaveSession(ctx, s.id(), leased, s.seal(client, fresh))
	if errors.Is(err, store.ErrNotFound) { // the browser signed out meanwhile
		m.revoke(ctx, client, fresh)
		return "", errNoSession
	}
	return fresh.ID, err
}

// end ends a session here, and as far as it can at the provider.
func (m *Manager) end(ctx context.Context, client *openid.Client, s secret) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	sealed, err := m.Store.DeleteSession(ctx, s.id())
	if err != nil || client == nil {
		return err
	}
	if tokens, ok := s.open(client, sealed); ok {
		m.revoke(ctx, client, tokens)
	}
	return nil
}

// revoke only logs a failure, since nobody has the tokens any more.
func (m *Manager) revoke(ctx context.Context, client *openid.Client, tokens openid.Tokens) {
	if err := client.Revoke(ctx, tokens); err != nil {
		m.Log.WarnContext(ctx, "cannot revoke a refresh token", "subject", tokens.Subject, "error", err)
	}
}
