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

	"github.com/chromedp/chromedp"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/slipway/slipway/tools/idptest"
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
	s.until(`document.activeElement.name === "token"`)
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
	s.keptFocus()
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
	s.open(proxy.URL + "/#/clusters/new")
	s.see("You cannot create clusters")
	s.open(proxy.URL + "/#/new-rollout")
	s.see("You cannot start rollouts")
}

func TestSigningInThroughAProvider(t *testing.T) {
	provider := idptest.Start(t)
	provider.SetTokenLifetime(5 * time.Second)
	s := newSite(t, provider.Config())
	signIn := func() {
		t.Helper()
		s.press("Sign in with your company account")
		s.do("sign in at the provider", chromedp.SendKeys("input[name=username]", "ada\r"), chromedp.WaitVisible("header .account button"))
	}
	s.visit("/clusters/new")
	s.see("Or paste a token")
	s.audit("sign in with a provider")
	signIn()
	s.see("New cluster", "user:ada@example.com")
	if seen := evaluate[string](s.browser, `document.cookie + (sessionStorage.getItem("token") ?? "")`); seen != "" {
		t.Errorf("scripts can read %q", seen)
	}

	// The token expires in the middle of an edit, and is refreshed unseen.
	s.fill("name", "blog")
	s.fill("project", "shop")
	s.fill("location", "europe-west1")
	provider.AwaitExpiry()
	s.press("Review plan")
	s.see("Create blog in the project shop")
	s.press("Back to the form")

	// The provider ends the sign-in, and the edit is still there after the next.
	s.fill("spec.description", "typed before the end")
	provider.EndGrants("ada")
	provider.AwaitExpiry()
	s.press("Review plan")
	s.see("Your sign-in has expired")
	signIn()
	s.holds("spec.description", "typed before the end")

	s.press("Sign out")
	s.do("wait for the next page", chromedp.WaitVisible("input[name=token]"))
	if n := len(provider.RefreshTokens("ada")); n > 0 {
		t.Errorf("%d refresh tokens still work", n)
	}
	signIn()
	s.holds("spec.description", "")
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
