// Package idptest runs an OpenID provider on loopback, for tests of signing in. The
// protocol is ZITADEL's; this package adds its storage and a login page.
//
// Any name signs in, with no password: ada has the email address ada@example.com.
// A refresh token works once, and a second use ends its grant, as at a strict provider.
package idptest

import (
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zitadel/oidc/v3/pkg/op"
)

// A Provider is a running OpenID provider.
type Provider struct {
	// URL is the issuer.
	URL string

	t       testing.TB
	storage *storage
	down    atomic.Bool
}

// Start runs a provider until the test ends. Its tokens last an hour.
func Start(t testing.TB) *Provider {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	mux := http.NewServeMux()
	server := httptest.NewUnstartedServer(mux)
	t.Cleanup(server.Close)
	p := &Provider{URL: "http://" + server.Listener.Addr().String(), t: t, storage: newStorage(key)}

	config := &op.Config{
		CodeMethodS256: true, GrantTypeRefreshToken: true,
		SupportedScopes: []string{"openid", "email", "groups", "offline_access"},
		DeviceAuthorization: op.DeviceAuthorizationConfig{
			Lifetime: 5 * time.Minute, PollInterval: time.Second, UserFormPath: "/device", UserCode: op.UserCodeBase20,
		},
	}
	rand.Read(config.CryptoKey[:])
	protocol, err := op.NewProvider(config, p.storage, op.StaticIssuer(p.URL), op.WithAllowInsecure())
	if err != nil {
		t.Fatal(err)
	}
	mux.HandleFunc("GET /login", serveLoginPage)
	mux.HandleFunc("POST /login", p.approveRequest)
	mux.HandleFunc("GET /device", serveLoginPage)
	mux.HandleFunc("POST /device", p.approveDevice)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if p.down.Load() {
			http.Error(w, "the provider is down", http.StatusServiceUnavailable)
			return
		}
		protocol.ServeHTTP(w, r)
	})
	server.Start()
	return p
}

// Config returns the auth section of a server's configuration, with one public client. The
// user ada is user:ada@example.com there, and everyone starts in group:staff, the admins.
func (p *Provider) Config() string {
	return p.config("clientId: " + publicClient)
}

// ConfidentialConfig is like Config, but the console has a client of its own, with a secret.
func (p *Provider) ConfidentialConfig() string {
	p.t.Helper()
	file := filepath.Join(p.t.TempDir(), "client.secret")
	if err := os.WriteFile(file, []byte(clientSecret+"\n"), 0o600); err != nil {
		p.t.Fatal(err)
	}
	return p.config(fmt.Sprintf("clientId: %s, clientSecretFile: %q, cliClientId: %s", confidentialClient, file, publicClient))
}

func (p *Provider) config(clients string) string {
	return fmt.Sprintf(`auth:
  issuers:
    - {url: %[1]q, audience: %[2]s, userClaim: email, groupsClaim: groups}
    - {url: %[1]q, audience: %[3]s, userClaim: email, groupsClaim: groups}
  signIn: {issuer: %[1]q, %[4]s}
  admins: ["group:staff"]
`, p.URL, publicClient, confidentialClient, clients)
}

// SetTokenLifetime applies to the tokens that are issued from now on. Expiry is
// rounded down to a whole second, so a busy machine needs three seconds or more.
func (p *Provider) SetTokenLifetime(d time.Duration) {
	defer p.storage.lock()()
	p.storage.lifetime = d
}

// AwaitExpiry returns when the ID token that was issued last has expired.
func (p *Provider) AwaitExpiry() {
	unlock := p.storage.lock()
	last := p.storage.lastExpiry
	unlock()
	time.Sleep(time.Until(last))
}

// SetGroups replaces the groups in a user's next tokens.
func (p *Provider) SetGroups(user string, groups ...string) {
	defer p.storage.lock()()
	p.storage.groups[user] = groups
}

// EndGrants makes all of a user's refresh tokens fail. The user can sign in again.
func (p *Provider) EndGrants(user string) {
	defer p.storage.lock()()
	for _, g := range p.storage.grants {
		if g.GetSubject() == user {
			g.refreshToken = ""
		}
	}
}

// RefreshTokens returns those of a user's that would work now.
func (p *Provider) RefreshTokens(user string) (tokens []string) {
	defer p.storage.lock()()
	for token, g := range p.storage.grants {
		if g.GetSubject() == user && g.refreshToken == token {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

// Refreshes counts the refresh tokens that have been exchanged for new ones.
func (p *Provider) Refreshes() int {
	defer p.storage.lock()()
	return p.storage.refreshes
}

// SetDown makes the provider answer 503, or work again.
func (p *Provider) SetDown(down bool) { p.down.Store(down) }
