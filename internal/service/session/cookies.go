package session

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/openid"
)

// loginTimeout is how long a person may take at the provider.
const loginTimeout = 15 * time.Minute

// cookie returns a cookie that no script can read. Over https its name has
// the prefix with which browsers keep other hosts of the domain from setting it.
func (m *Manager) cookie(name string, sameSite http.SameSite, age time.Duration) *http.Cookie {
	c := &http.Cookie{Name: name, Path: "/", HttpOnly: true, SameSite: sameSite, MaxAge: int(age.Seconds())}
	if strings.HasPrefix(strings.ToLower(m.PublicURL), "https:") {
		c.Name, c.Secure = "__Host-"+name, true
	}
	return c
}

func (m *Manager) sessionCookie() *http.Cookie {
	return m.cookie("slipway-session", http.SameSiteStrictMode, lifetime)
}

// loginCookie is named after the attempt, so that several tabs can sign in at once.
// It is Lax because the browser must send it on its way back from the provider's site.
func (m *Manager) loginCookie(state string) *http.Cookie {
	return m.cookie("slipway-login-"+state, http.SameSiteLaxMode, loginTimeout)
}

func setCookie(w http.ResponseWriter, c *http.Cookie, value string) {
	c.Value = value
	http.SetCookie(w, c)
}

func clearCookie(w http.ResponseWriter, c *http.Cookie) {
	c.MaxAge = -1
	http.SetCookie(w, c)
}

// secretOf returns the secret of a request's session, or "". SameSite lets pages on other
// ports and sibling hosts send the cookie, so a request that comes from one has no session.
func (m *Manager) secretOf(r *http.Request) secret {
	c, err := r.Cookie(m.sessionCookie().Name)
	if site := r.Header.Get("Sec-Fetch-Site"); err != nil || site == "same-site" || site == "cross-site" {
		return ""
	}
	return secret(c.Value)
}

// A pendingLogin is what a browser carries while it is at the provider.
type pendingLogin struct {
	openid.Attempt
	Next []byte // as bytes, since JSON's escapes could make a path too long for a cookie
}

func (m *Manager) keepLogin(w http.ResponseWriter, login pendingLogin) {
	encoded, _ := json.Marshal(login) // it is all text
	setCookie(w, m.loginCookie(login.State), base64.RawURLEncoding.EncodeToString(encoded))
}

// takeLogin returns the attempt that a provider's answer is about, if this browser began it.
func (m *Manager) takeLogin(w http.ResponseWriter, r *http.Request) (login pendingLogin, ok bool) {
	expected := m.loginCookie(r.URL.Query().Get("state"))
	c, err := r.Cookie(expected.Name)
	if err != nil {
		return login, false
	}
	clearCookie(w, expected)
	encoded, err := base64.RawURLEncoding.DecodeString(c.Value)
	ok = err == nil && json.Unmarshal(encoded, &login) == nil
	return login, ok
}
