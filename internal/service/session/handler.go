package session

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/service/auth"
	"github.com/slipway/slipway/internal/service/gateway"
)

// Handler serves /auth/. The caller must refuse cross-origin writes.
func (m *Manager) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /auth/session", m.status)
	mux.HandleFunc("GET /auth/login", m.login)
	mux.HandleFunc("GET /auth/callback", m.callback)
	mux.HandleFunc("POST /auth/logout", m.logout)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
		w.Header().Set("Referrer-Policy", "no-referrer") // the callback's address has the code
		w.Header().Set("X-Content-Type-Options", "nosniff")
		mux.ServeHTTP(w, r)
	})
}

// Authenticate gives a request that has no Authorization header its session's ID token as one.
// So the API judges someone who has signed in exactly as it would their bearer token.
func (m *Manager) Authenticate(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			api.ServeHTTP(w, r)
			return
		}
		switch token, err := m.idToken(r.Context(), m.Config().Client, m.secretOf(r)); {
		case errors.Is(err, errNoSession):
			api.ServeHTTP(w, r)
		case err != nil:
			m.unavailable(w, r, err)
		default:
			r = r.Clone(r.Context())
			r.Header.Set("Authorization", "Bearer "+token)
			api.ServeHTTP(w, r)
		}
	})
}

// status counts a session that cannot be checked just now as valid, since signing in again would not help.
func (m *Manager) status(w http.ResponseWriter, r *http.Request) {
	config := m.Config()
	token, err := m.idToken(r.Context(), config.Client, m.secretOf(r))
	signedIn := !errors.Is(err, errNoSession)
	if err == nil {
		_, err := config.Authenticator.Authenticate(r.Context(), token)
		signedIn = err == nil || errors.Is(err, auth.ErrIssuerUnreachable)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]bool{"signIn": config.Client != nil, "signedIn": signedIn}) // fails only if the browser has left
}

func (m *Manager) logout(w http.ResponseWriter, r *http.Request) {
	if s := m.secretOf(r); s != "" {
		if err := m.end(r.Context(), m.Config().Client, s); err != nil {
			m.unavailable(w, r, err)
			return
		}
	}
	clearCookie(w, m.sessionCookie())
	w.WriteHeader(http.StatusNoContent)
}

func (m *Manager) unavailable(w http.ResponseWriter, r *http.Request, cause error) {
	m.Log.InfoContext(r.Context(), "request", "path", r.URL.Path, "code", "Unavailable", "error", cause)
	gateway.WriteError(w, fault.New(fault.Unavailable, "", "your session needs the sign-in provider and Slipway's database, and one does not answer; try again shortly"))
}
