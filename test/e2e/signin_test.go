package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway/slipway/internal/reconcile"
	"github.com/slipway/slipway/internal/server"
	"github.com/slipway/slipway/internal/service/gateway"
	"github.com/slipway/slipway/internal/store"
	"github.com/slipway/slipway/tools/idptest"
)

// shortLife is the life of a token whose expiry a test waits for.
const shortLife = 4 * time.Second

// A visitor is a browser: it keeps cookies and follows redirects.
type visitor struct {
	*world
	browser *http.Client
	root    string
}

// A webPage is where a request has ended.
type webPage struct {
	status int
	header http.Header
	url    *url.URL
	text   string
}

func (w *world) newVisitor() *visitor {
	jar, err := cookiejar.New(nil)
	w.must(err)
	return &visitor{world: w, browser: &http.Client{Jar: jar}, root: "http://" + w.server.HTTPAddr()}
}

func (v *visitor) read(response *http.Response, err error) webPage {
	v.Helper()
	v.must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	v.must(err)
	return webPage{response.StatusCode, response.Header, response.Request.URL, strings.TrimSpace(string(text))}
}

// send takes the headers as names and values in turn.
func (v *visitor) send(method, path, body string, headers ...string) webPage {
	v.Helper()
	request, err := http.NewRequestWithContext(v.Context(), method, v.root+path, strings.NewReader(body))
	v.must(err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return v.read(v.browser.Do(request))
}

func (v *visitor) get(path string, headers ...string) webPage {
	v.Helper()
	return v.send(http.MethodGet, path, "", headers...)
}

func (v *visitor) signIn(user, next string) webPage {
	v.Helper()
	return v.read(idptest.SignIn(v.browser, v.root+"/auth/login?next="+url.QueryEscape(next), user))
}

// signInBriefly signs in with a token that soon expires. Those that follow it last.
func (v *visitor) signInBriefly(provider *idptest.Provider, user string) {
	v.Helper()
	provider.SetTokenLifetime(shortLife)
	equal(v.world, "signing in", v.signIn(user, "/").status, http.StatusOK)
	provider.SetTokenLifetime(time.Hour)
}

// stopAt keeps the browser from following a redirect to the path.
func (v *visitor) stopAt(path string) {
	v.browser.CheckRedirect = func(r *http.Request, _ []*http.Request) error {
		if r.URL.Path == path {
			return http.ErrUseLastResponse
		}
		return nil
	}
}

// cookies returns the Cookie header that the browser would send.
func (v *visitor) cookies() string {
	root, err := url.Parse(v.root)
	v.must(err)
	var all []string
	for _, c := range v.browser.Jar.Cookies(root) {
		all = append(all, c.String())
	}
	return strings.Join(all, "; ")
}

func (v *visitor) wantCaller(name string, headers ...string) {
	v.Helper()
	v.contains("the caller", v.get("/v1/teams", headers...).text, `"`+name+`"`)
}

func (v *visitor) wantSignedOut(headers ...string) {
	v.Helper()
	equal(v.world, "a call", v.get("/v1/teams", headers...).status, http.StatusUnauthorized)
	v.contains("the session", v.get("/auth/session", headers...).text, `"signedIn":false`)
}

func TestABrowserSignsInAndOut(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]func(*idptest.Provider) string{
		"a public client": (*idptest.Provider).Config, "a client with a secret": (*idptest.Provider).ConfidentialConfig,
	} {
		t.Run(name, func(t *testing.T) {
			provider, log := idptest.Start(t), &logBook{}
			w := newWorld(t, configured(config(provider)), log.keep)
			v := w.newVisitor()
			equal(w, "the session", v.get("/auth/session").text, `{"signIn":true,"signedIn":false}`)
			v.wantSignedOut()

			const next = "/#/clusters/acme-dev/europe-west1/shop/edit?filter=a//b"
			v.signIn("ada", "/")
			earlier := v.cookies()
			equal(w, "where it ends", v.signIn("ada", next).url.String(), v.root+next)
			equal(w, "the session", v.get("/auth/session").text, `{"signIn":true,"signedIn":true}`)
			v.wantCaller("user:ada@example.com")
			w.newVisitor().wantSignedOut("Cookie", earlier)

			cookie := v.cookies()
			_, secret, _ := strings.Cut(cookie, "=")
			secrets := append(provider.RefreshTokens("ada"), secret, "eyJ") // how every JWT begins
			equal(w, "refresh tokens", len(provider.RefreshTokens("ada")), 1)
			w.lacks("the database", w.queryText(`SELECT encode(id || tokens, 'escape') FROM sessions`), secrets[0], secret, "idToken")

			equal(w, "signing out", v.send(http.MethodPost, "/auth/logout", "").status, http.StatusNoContent)
			equal(w, "cookies", v.cookies(), "")
			v.wantSignedOut("Cookie", cookie)
			equal(w, "refresh tokens", len(provider.RefreshTokens("ada")), 0)
			equal(w, "signing out again", v.send(http.MethodPost, "/auth/logout", "", "Cookie", cookie).status, http.StatusNoContent)
			w.lacks("the log", log.String(), secrets...)
		})
	}
}

func TestWithoutAProviderNobodySignsIn(t *testing.T) {
	v := newWorld(t, configured(twoTeams)).newVisitor()
	equal(v.world, "the session", v.get("/auth/session", "Cookie", "slipway-session=old").text, `{"signIn":false,"signedIn":false}`)
	v.contains("the login page", v.get("/auth/login").text, "has no sign-in", `href="/"`)
	equal(v.world, "signing out", v.send(http.MethodPost, "/auth/logout", "", "Cookie", "slipway-session=old").status, http.StatusNoContent)
}

func TestAnEditOutlastsItsToken(t *testing.T) {
	provider := idptest.Start(t)
	w := newWorld(t, configured(provider.ConfidentialConfig()))
	v := w.newVisitor()
	v.signIn("ada", "/")
	w.contains("the creation", v.send(http.MethodPost, "/v1/"+parent+"/clusters?clusterId=shop", "{}").text, "operations/")
	v.signInBriefly(provider, "ada")
	provider.AwaitExpiry()
	saved := v.send(http.MethodPatch, "/v1/"+named("shop"), `{"spec": {"labels": {"env": "dev"}}}`, "Sec-Fetch-Site", "same-origin")
	w.contains("the change", saved.text, "UPDATE", "user:ada@example.com")
	equal(w, "refreshes", provider.Refreshes(), 1)
}

func TestASessionFollowsItsProvider(t *testing.T) {
	provider := idptest.Start(t)
	w := newWorld(t, configured(provider.Config()))
	patient, dismissed, moved := w.newVisitor(), w.newVisitor(), w.newVisitor()
	patient.signInBriefly(provider, "patient")
	dismissed.signInBriefly(provider, "dismissed")
	moved.signInBriefly(provider, "moved")
	provider.EndGrants("dismissed")
	provider.SetGroups("moved", "elsewhere")
	provider.AwaitExpiry()

	provider.SetDown(true)
	equal(w, "a call while the provider is down", patient.get("/v1/teams").status, http.StatusServiceUnavailable)
	w.contains("the session", patient.get("/auth/session").text, `"signedIn":true`)
	provider.SetDown(false)
	patient.wantCaller("user:patient@example.com")

	equal(w, "a call after leaving the group", moved.get("/v1/teams").status, http.StatusForbidden)

	dismissed.wantSignedOut()
	equal(w, "sessions", w.queryText(`SELECT count(*)::text FROM sessions`), "2")
	dismissed.signIn("dismissed", "/")
	dismissed.wantCaller("user:dismissed@example.com")
}

func TestWithoutARefreshTokenASessionEndsWithItsIDToken(t *testing.T) {
	provider := idptest.Start(t)
	v := newWorld(t, configured(strings.Replace(provider.Config(), "signIn: {", "signIn: {scopes: [email, groups], ", 1))).newVisitor()
	v.signIn("ada", "/")
	v.wantCaller("user:ada@example.com")
	v.signInBriefly(provider, "ada")
	provider.AwaitExpiry()
	v.wantSignedOut()
}

func TestReplicasShareASessionAndRefreshItOnce(t *testing.T) {
	provider := idptest.Start(t)
	var (
		replicas []*world
		turn     atomic.Int32
	)
	balancer := httptest.NewUnstartedServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: replicas[turn.Add(1)%2].server.HTTPAddr()})
	}})
	defer balancer.Close()
	w := newWorld(t, configured(provider.Config()), func(w *world) { w.config.PublicURL = "https://" + balancer.Listener.Addr().String() })
	replicas = []*world{w, w.beside(withoutWorker)}
	balancer.StartTLS()
	v := w.newVisitor()
	v.root, v.browser.Transport = balancer.URL, balancer.Client().Transport

	groups := []string{"staff"}
	for i := range 400 { // far more than a cookie could hold
		groups = append(groups, fmt.Sprintf("a-group-with-a-long-name-%d", i))
	}
	provider.SetGroups("ada", groups...)
	provider.SetTokenLifetime(shortLife)
	v.stopAt("/")
	cookies := v.signIn("ada", "/").header.Values("Set-Cookie")
	w.contains("the cookie", cookies[len(cookies)-1], "__Host-slipway-session=", "Path=/;", "HttpOnly", "Secure", "SameSite=Strict")
	provider.SetTokenLifetime(time.Hour)
	provider.AwaitExpiry()

	var calls sync.WaitGroup
	for range 20 {
		calls.Go(func() { expect(w, "a call", v.get("/v1/teams").status, http.StatusOK) })
	}
	calls.Wait()
	equal(w, "refreshes", provider.Refreshes(), 1)
	equal(w, "refresh tokens", len(provider.RefreshTokens("ada")), 1)
}

func TestARefreshIsTakenOverFromAReplicaThatDied(t *testing.T) {
	provider := idptest.Start(t)
	v := newWorld(t, configured(provider.Config())).newVisitor()
	v.signInBriefly(provider, "ada")
	provider.AwaitExpiry()
	v.exec(`UPDATE sessions SET lease_time = now() + interval '1 second'`)
	v.wantCaller("user:ada@example.com")
}

func TestOtherSitesCannotUseASession(t *testing.T) {
	provider := idptest.Start(t)
	w := newWorld(t, configured(provider.Config()))
	v := w.newVisitor()
	v.signIn("ada", "/")
	for _, header := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://other.example.com"}} {
		for _, path := range []string{"/v1/" + parent + "/clusters?clusterId=shop", "/auth/logout"} {
			expect(w, fmt.Sprint(path, header), v.send(http.MethodPost, path, "{}", header...).status, http.StatusForbidden)
		}
	}
	v.wantSignedOut("Sec-Fetch-Site", "same-site")
	expect(w, "signing out by a link", v.get("/auth/logout").status, http.StatusMethodNotAllowed)
	v.wantCaller("user:ada@example.com")
}

func TestTokensWorkBesideSessions(t *testing.T) {
	provider, proxy := idptest.Start(t), newIssuer(t)
	config := strings.Replace(provider.Config(), "issuers:\n", fmt.Sprintf("issuers:\n    - {url: %q, audience: slipway, userClaim: email, groupsClaim: groups}\n", proxy.url), 1)
	v := newWorld(t, configured(config)).newVisitor()
	token := proxy.token(claims{"groups": "staff"})
	v.wantCaller("user:dev@example.com", gateway.ProxyJWTKey, token, "Cookie", "slipway-session=ended")
	v.signIn("ada", "/")
	v.wantCaller("user:dev@example.com", "Authorization", "Bearer "+token)
	equal(v.world, "a bad token", v.get("/v1/teams", "Authorization", "Bearer wrong").status, http.StatusUnauthorized)
}

func TestSigningInEndsOnThisServer(t *testing.T) {
	provider := idptest.Start(t)
	v := newWorld(t, configured(provider.Config())).newVisitor()
	v.browser.CheckRedirect = func(_ *http.Request, via []*http.Request) error {
		if via[len(via)-1].URL.Path == "/auth/callback" {
			return http.ErrUseLastResponse
		}
		return nil
	}
	for _, next := range []string{"", "https://example.com/", "//example.com", `/\example.com`, "/\t/example.com", "javascript:0", "/" + strings.Repeat("x", 5000)} {
		expect(v.world, fmt.Sprintf("after %.30q", next), v.signIn("ada", next).header.Get("Location"), "/")
	}
}

func TestSigningInMovesToThePublicAddress(t *testing.T) {
	provider := idptest.Start(t)
	v := newWorld(t, configured(provider.Config())).newVisitor()
	public := v.root
	v.root = strings.Replace(public, "127.0.0.1", "localhost", 1)
	equal(v.world, "where it ends", v.signIn("ada", "/#/api").url.String(), public+"/#/api")
}

func TestASignInThatFailsSaysWhy(t *testing.T) {
	provider := idptest.Start(t)
	w := newWorld(t, configured(provider.Config()))
	v := w.newVisitor()
	failed := func(p webPage, why string) {
		t.Helper()
		w.contains("the page", p.text, "Signing in failed", why, "Try again")
		v.wantSignedOut()
	}
	provider.SetDown(true)
	failed(v.get("/auth/login"), "503")
	provider.SetDown(false)

	declined := v.signIn("", "/#/api")
	failed(declined, "the provider refused")
	w.contains("the way back", declined.text, `href="/#/api"`)
	failed(v.signIn(strings.Repeat("x", 600), "/"), "no usable &#34;email&#34; claim")

	for parameter, why := range map[string]string{"state": "another browser", "nonce": "another sign-in", "code_challenge": "invalid_grant"} {
		v.stopAt("/authorize")
		address := v.get("/auth/login").header.Get("Location")
		v.browser.CheckRedirect = nil
		failed(v.read(idptest.SignIn(v.browser, strings.Replace(address, parameter+"=", parameter+"=x", 1), "ada")), why)
	}

	other := w.newVisitor()
	other.stopAt("/auth/callback")
	failed(v.read(v.browser.Get(other.signIn("eve", "/").header.Get("Location"))), "another browser")
}

func TestTwoTabsSignInAtOnce(t *testing.T) {
	provider := idptest.Start(t)
	v := newWorld(t, configured(provider.Config())).newVisitor()
	first := v.get("/auth/login?next=/%23/operations").url.String()
	v.signIn("ada", "/")
	equal(v.world, "where the first ends", v.read(idptest.SignIn(v.browser, first, "ada")).url.Fragment, "/operations")
}

func TestSessionsFollowTheConfiguration(t *testing.T) {
	first, second := idptest.Start(t), idptest.Start(t)
	w := newWorld(t, configured(first.Config()))
	v := w.newVisitor()
	v.signIn("ada", "/")
	w.rewriteConfig(strings.Replace(first.Config(), "groupsClaim: groups", `groupsClaim: groups, prefix: "x/"`, 1))
	w.until("the prefix applies", func() bool { return strings.Contains(v.get("/v1/teams").text, "user:x/ada@example.com") })

	// The first provider's tokens are still good, but it no longer signs anyone in.
	w.rewriteConfig(strings.Replace(second.Config(), "issuers:\n", fmt.Sprintf("issuers:\n    - {url: %q, audience: slipway}\n", first.URL), 1))
	w.until("the session is over", func() bool { return v.get("/v1/teams").status == http.StatusUnauthorized })
	v.signIn("ada", "/")
	v.wantCaller("user:ada@example.com")
	equal(w, "the second provider's refresh tokens", len(second.RefreshTokens("ada")), 1)
}

func TestSessionsEndWithAgeAndWithARestore(t *testing.T) {
	provider := idptest.Start(t)
	w := newWorld(t, configured(provider.Config()), withoutWorker)
	db, err := store.Open(w.Context(), w.config.DatabaseURL, store.Options{})
	w.must(err)
	defer db.Close()
	old, young := w.newVisitor(), w.newVisitor()
	old.signIn("old", "/")
	w.exec(`UPDATE sessions SET expire_time = expire_time - interval '7 days'`)
	young.signIn("young", "/")
	old.wantSignedOut()
	w.must(db.Purge(w.Context()))
	equal(w, "sessions", w.queryText(`SELECT count(*)::text FROM sessions`), "1")
	young.wantCaller("user:young@example.com")

	_, _, err = reconcile.AfterRestore(w.Context(), db)
	w.must(err)
	young.wantSignedOut()
}

func TestSigningInNeedsASecureAddress(t *testing.T) {
	provider := idptest.Start(t)
	w := newWorld(t, configured(provider.Config()))
	for _, public := range []string{"", "http://slipway.example.com"} {
		config := w.config
		config.HTTPAddr, config.PublicURL, config.DatabaseURL = ":0", public, "not a database"
		_, err := server.Start(w.Context(), config)
		w.contains("the error", fmt.Sprint(err), "auth.signIn needs --public-url")
	}
}
