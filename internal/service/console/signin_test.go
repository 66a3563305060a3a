//go:build browser

package console_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/slipway/slipway/tools/devtest"
)

const configWithTeams = `
auth:
  tokens: [{name: portal, sha256: %x}]
  issuers: [{url: %[2]q, jwksUrl: %[2]q, audience: slipway}]
teams:
  - {name: web, projects: [shop-dev], editors: ["token:portal"], viewers: ["user:auditor"]}
classes:
  - {name: sandbox, description: For trying things out, spec: {releaseChannel: RAPID}}
  - {name: production, description: Private and stable, spec: {releaseChannel: STABLE, networking: {privateNodes: true}}}
`

func signIn(t *testing.T, bin string) {
	const token = "a-static-token-for-this-test"
	issuer, assertion := issueJWT(t, "auditor")
	config := filepath.Join(t.TempDir(), "config.yaml")
	must(t)("", os.WriteFile(config, fmt.Appendf(nil, configWithTeams, sha256.Sum256([]byte(token)), issuer), 0o600))
	dev, b := devtest.Start(t, bin, "--op-time", "200ms", "--config", config), newBrowser(t)

	// The page that was asked for opens after signing in.
	b.open(dev.URL + "/#/clusters/new")
	b.fill("token", "wrong\r")
	b.see("Unauthenticated")
	b.shoot("sign in")
	b.fill("token", token+"\r")
	b.see("New cluster", "token:portal")

	// A name and a class are enough: the only team is already chosen.
	b.fill("name", "blog")
	b.fill("project", "shop-dev")
	b.fill("location", "europe-west4")
	b.click("[name=class][value=production]")
	b.shoot("classes")
	b.press("Review plan")
	b.see("STABLE", "spec.networking.privateNodes")
	b.press("Create cluster")
	b.see("Succeeded")
	b.press("View cluster")
	b.see("Active", "production", "web")
	b.press("Edit")
	b.press("Review plan")
	b.see("There is nothing to change")
	b.press("Sign out")
	b.see("It is kept until you close this tab")

	// Behind an identity-aware proxy there is nothing to type, and no power beyond the user's.
	target, _ := url.Parse(dev.URL)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Header.Set("X-Goog-IAP-JWT-Assertion", assertion)
	}})
	defer proxy.Close()
	b.open(proxy.URL)
	b.see("user:auditor")
	b.press("blog")
	b.press("Pause")
	b.fill("reason", "because\r")
	b.see("Permission denied")
	b.shoot("denied")
}

// issueJWT serves a key set, and returns its URL and a JWT that it verifies.
func issueJWT(t *testing.T, subject string) (issuer, token string) {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public()}}})
	}))
	t.Cleanup(server.Close)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil)
	if err != nil {
		t.Fatal(err)
	}
	claims := jwt.Claims{Issuer: server.URL, Subject: subject, Audience: jwt.Audience{"slipway"}, Expiry: jwt.NewNumericDate(time.Now().Add(time.Hour))}
	return server.URL, must(t)(jwt.Signed(signer).Claims(claims).Serialize())
}
