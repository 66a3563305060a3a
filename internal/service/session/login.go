package session

import (
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/slipway/slipway/internal/service/auth"
)

// maxNext keeps the login cookie within the 4 KiB that browsers allow.
const maxNext = 1500

var errNotConfigured = errors.New("this server has no sign-in through a provider")

// login sends the browser to the provider.
func (m *Manager) login(w http.ResponseWriter, r *http.Request) {
	client, next := m.Config().Client, localPath(r.URL.Query().Get("next"))
	if client == nil {
		m.fail(w, r, http.StatusNotFound, next, errNotConfigured)
		return
	}
	// The browser will come back to the public URL, so its cookie must be set there. It is
	// moved only once, because behind a proxy the Host may never be the public one.
	if public, err := url.Parse(m.PublicURL); err == nil && !strings.EqualFold(r.Host, public.Host) && !r.URL.Query().Has("moved") {
		http.Redirect(w, r, m.PublicURL+"/auth/login?"+url.Values{"next": {next}, "moved": {"true"}}.Encode(), http.StatusSeeOther)
		return
	}
	attempt, page, err := client.Begin(r.Context(), m.PublicURL+"/auth/callback")
	if err != nil {
		m.fail(w, r, http.StatusServiceUnavailable, next, err)
		return
	}
	// The next session's cookie will overwrite this one's, and then nobody could end it.
	if s := m.secretOf(r); s != "" {
		if err := m.end(r.Context(), client, s); err != nil {
			m.fail(w, r, http.StatusServiceUnavailable, next, errors.New("the database does not answer"))
			return
		}
	}
	m.keepLogin(w, pendingLogin{Attempt: attempt, Next: []byte(next)})
	http.Redirect(w, r, page, http.StatusSeeOther)
}

// callback starts the session of a browser that has come back from the provider.
func (m *Manager) callback(w http.ResponseWriter, r *http.Request) {
	ctx, config := r.Context(), m.Config()
	login, ok := m.takeLogin(w, r)
	next := localPath(string(login.Next))
	switch {
	case config.Client == nil:
		m.fail(w, r, http.StatusNotFound, next, errNotConfigured)
		return
	case !ok:
		m.fail(w, r, http.StatusBadRequest, next, errors.New("it took too long, was finished already, or began in another browser"))
		return
	}
	tokens, err := config.Client.Finish(ctx, login.Attempt, r.URL.Query())
	if err != nil {
		m.fail(w, r, http.StatusForbidden, next, err)
		return
	}
	caller, err := config.Authenticator.Authenticate(ctx, tokens.ID)
	if errors.Is(err, auth.ErrIssuerUnreachable) {
		m.fail(w, r, http.StatusServiceUnavailable, next, err)
		return
	} else if err != nil {
		m.fail(w, r, http.StatusForbidden, next, fmt.Errorf("the provider's ID token is refused: %w", err))
		return
	}
	s, err := m.start(ctx, config.Client, tokens)
	if err != nil {
		m.Log.WarnContext(ctx, "cannot store a session", "error", err)
		m.fail(w, r, http.StatusServiceUnavailable, next, errors.New("the database does not answer"))
		return
	}
	m.Log.InfoContext(ctx, "signed in", "caller", caller.Name)
	setCookie(w, m.sessionCookie(), string(s))
	// http.Redirect would clean the fragment as if it were a path.
	w.Header().Set("Location", next)
	w.WriteHeader(http.StatusSeeOther)
}

// localPath returns next if it is a path on this server, and otherwise "/". Browsers read
// a backslash as a slash and drop tabs and line ends, so those could make it name a host.
func localPath(next string) string {
	if !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.HasPrefix(next, `/\`) ||
		strings.ContainsFunc(next, unicode.IsControl) || len(next) > maxNext {
		return "/"
	}
	return next
}

var failurePage = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Signing in failed · Slipway</title>
<main>
  <h1>Signing in failed</h1>
  <p>You are not signed in: {{.Reason}}</p>
  <p><a href="/auth/login?next={{.Next}}">Try again</a>, or go <a href="{{.Next}}">back to the console</a>.</p>
</main>
`))

func (m *Manager) fail(w http.ResponseWriter, r *http.Request, status int, next string, err error) {
	m.Log.WarnContext(r.Context(), "signing in failed", "error", err)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_ = failurePage.Execute(w, struct{ Reason, Next string }{err.Error(), next}) // fails only if the browser has left
}
