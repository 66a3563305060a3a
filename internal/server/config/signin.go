package config

import (
	"cmp"
	"regexp"
	"slices"

	configv1 "github.com/slipway/slipway/gen/slipway/config/v1"
	signinv1 "github.com/slipway/slipway/gen/slipway/signin/v1"
	"github.com/slipway/slipway/internal/openid"
)

var scopePattern = regexp.MustCompile(`^[^\s"\\]+$`)

// signIn checks auth.signIn, and returns the console's client and what `slipway login` is told. Either may be nil.
func (c *checker) signIn(a *configv1.Auth, folder string) (console *openid.Client, cli *signinv1.Provider) {
	const at = "auth.signIn"
	s := a.GetSignIn()
	if s == nil {
		return nil, nil
	}
	c.require(openid.IsSecure(s.GetIssuer()), at+".issuer", "%q is not a safe place to sign in; give the provider's issuer URL, with https, or http on loopback", s.GetIssuer())
	c.require(s.GetClientId() != "", at+".clientId", "it is required; give the id under which the provider knows the console")
	requireTrusted := func(field, client string) {
		trusts := func(i *configv1.Issuer) bool { return i.GetUrl() == s.GetIssuer() && i.GetAudience() == client }
		c.require(client == "" || slices.ContainsFunc(a.GetIssuers(), trusts), at+field,
			"its ID tokens would be refused; add {url: %q, audience: %q} to auth.issuers", s.GetIssuer(), client)
	}
	requireTrusted(".clientId", s.GetClientId())
	requireTrusted(".cliClientId", s.GetCliClientId())
	for i, scope := range s.GetScopes() {
		c.require(scopePattern.MatchString(scope), item(at+".scopes", i), "%q is not a scope; list each by itself", scope)
	}

	console = &openid.Client{Issuer: s.GetIssuer(), ID: s.GetClientId(), Scopes: s.GetScopes()}
	if s.GetClientSecretFile() != "" {
		console.SecretFile = inFolder(folder, s.GetClientSecretFile())
		_, err := openid.ReadSecret(console.SecretFile)
		c.require(err == nil, at+".clientSecretFile", "%v", err)
		c.require(s.GetCliClientId() == "" || s.GetCliClientId() != s.GetClientId(), at+".cliClientId", "that client has a secret, which `slipway login` cannot keep; register another, without one")
		if s.GetCliClientId() == "" {
			return console, nil
		}
	}
	return console, &signinv1.Provider{Issuer: s.GetIssuer(), ClientId: cmp.Or(s.GetCliClientId(), s.GetClientId()), Scopes: s.GetScopes()}
}
