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
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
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

func TestAPastedTokenAndAProxy(t *testing.T) {
	issuer, assertion := issueJWT(t, "auditor")
	withToken := func(token string) string { return fmt.Sprintf(configWithTeams, sha256.Sum256([]byte(token)), issuer) }
	s := newSite(t, withToken("the-first-token"))

	// The page that was asked for opens after signing in.
	s.visit("/clusters/new")
	s.fill("token", "wrong\r")
	s.see("Unauthenticated")
	s.audit("sign in")
	s.fill("token", "the-first-token\r")
	s.see("New cluster", "token:portal")

	// A name and a class are enough, and a token that expires meanwhile loses neither.
	s.fill("name", "blog")
	s.fill("project", "shop-dev")
	s.fill("location", "europe-west4")
	s.tick("[name=class][value=production]")
	s.configure(withToken("the-second-token"))
	s.run(`setInterval(() => fetch("v1/teams", {headers: {Authorization: "Bearer the-second-token"}}).then(({ok}) => window.reloaded = ok), 100)`)
	s.until("window.reloaded")
	s.press("Review plan")
	s.see("Your sign-in has expired")
	s.fill("token", "the-second-token\r")
	s.holds("name", "blog")
	s.press("Review plan")
	s.see("STABLE", "spec.networking.privateNodes")
	s.press("Create cluster")
	s.see("Succeeded")
	s.press("View cluster")
	s.see("Active", "production", "web")
	s.press("Sign out")
	s.see("It is kept until you close this tab")

	// Behind an identity-aware proxy there is nothing to type. A viewer is offered only what reads.
	target, _ := url.Parse(s.dev.URL)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Header.Set("X-Goog-IAP-JWT-Assertion", assertion)
	}})
	defer proxy.Close()
	s.open(proxy.URL)
	s.see("user:auditor", "blog")
	s.miss("New cluster", "Roll out")
	s.press("blog")
	s.see("Refresh", "Kubeconfig")
	s.miss("Pause", "Reconcile", "Delete", "Edit")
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
	if token, err = jwt.Signed(signer).Claims(claims).Serialize(); err != nil {
		t.Fatal(err)
	}
	return server.URL, token
}
