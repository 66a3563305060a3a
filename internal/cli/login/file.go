// Package login signs the user of a terminal in, and keeps their tokens between commands.
package login

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/slipway/slipway/internal/openid"
)

// ErrNone means that the user has not signed in to the server.
var ErrNone = errors.New("not signed in")

// A Login is the user's tokens for one server, and where they came from.
type Login struct {
	Issuer   string        `json:"issuer"`
	ClientID string        `json:"clientId"`
	Tokens   openid.Tokens `json:"tokens"`
}

// Revoke ends the login at its provider.
func (l Login) Revoke(ctx context.Context) error { return l.client().Revoke(ctx, l.Tokens) }

func (l Login) client() *openid.Client { return &openid.Client{Issuer: l.Issuer, ID: l.ClientID} }

// A File keeps the Login for one server, where only the user can read it.
type File struct{ path string }

// FileFor returns the file for the server with the given address. Each has its own, so none is sent another's token.
func FileFor(server string) (File, error) {
	folder, err := os.UserConfigDir()
	if err != nil {
		return File{}, fmt.Errorf("there is no folder to keep tokens in: %w", err)
	}
	return File{filepath.Join(folder, "slipway", "logins", url.QueryEscape(server)+".json")}, nil
}

// Save replaces the login.
func (f File) Save(ctx context.Context, l Login) error {
	return f.locked(ctx, func() error { return f.write(l) })
}

// Remove deletes the login, and returns it. A damaged one comes back empty.
func (f File) Remove(ctx context.Context) (l Login, err error) {
	if _, err := f.read(); errors.Is(err, ErrNone) {
		return Login{}, err
	}
	err = f.locked(ctx, func() error {
		l, _ = f.read() // a damaged file must go too
		return os.Remove(f.path)
	})
	return l, err
}

// IDToken returns the login's ID token, refreshed if that is due. Only one command
// refreshes at a time, as a provider may end a grant whose refresh token it sees twice.
func (f File) IDToken(ctx context.Context) (string, error) {
	l, err := f.read()
	if err != nil || !l.Tokens.Due() {
		return l.Tokens.ID, err
	}
	err = f.locked(ctx, func() error {
		if l, err = f.read(); err != nil || !l.Tokens.Due() { // another command was first
			return err
		}
		switch fresh, err := l.client().Refresh(ctx, l.Tokens); {
		case errors.Is(err, openid.ErrEnded):
			return errors.Join(err, os.Remove(f.path))
		case err == nil:
			l.Tokens = fresh
			return f.write(l)
		case l.Tokens.Expired():
			return err
		default:
			return nil // the old token serves while the provider is away
		}
	})
	return l.Tokens.ID, err
}

// read takes a file that it may not see for none, so that a command needs no home folder.
func (f File) read() (l Login, err error) {
	content, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return Login{}, ErrNone
	} else if err != nil {
		return Login{}, err
	}
	if json.Unmarshal(content, &l) != nil {
		return Login{}, fmt.Errorf("%w: %s is damaged", openid.ErrEnded, f.path)
	}
	return l, nil
}

// write needs the lock. It replaces the file in one step, so that reading needs none.
func (f File) write(l Login) error {
	content, err := json.Marshal(l)
	if err != nil {
		return err
	}
	draft := f.path + ".new"
	if err := os.WriteFile(draft, content, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, f.path)
}

func (f File) locked(ctx context.Context, fn func() error) error {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	lock := flock.New(f.path + ".lock")
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	return fn()
}
