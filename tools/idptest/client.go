package idptest

import (
	"time"

	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"
)

const (
	publicClient       = "slipway"
	confidentialClient = "slipway-console"
	// The secret has characters that must be escaped on the way.
	clientSecret = "a+secret/of=the%console"
)

// A client is an op.Client that may be sent to any address on loopback.
type client struct {
	id       string
	lifetime time.Duration
}

func (c client) GetID() string                  { return c.id }
func (c client) IDTokenLifetime() time.Duration { return c.lifetime }

func (c client) ApplicationType() op.ApplicationType {
	if c.id == confidentialClient {
		return op.ApplicationTypeWeb
	}
	return op.ApplicationTypeNative
}

func (c client) AuthMethod() oidc.AuthMethod {
	if c.id == confidentialClient {
		return oidc.AuthMethodBasic
	}
	return oidc.AuthMethodNone
}

func (client) RedirectURIGlobs() []string {
	return []string{"http{,s}://{127.0.0.1,localhost}:*/**"}
}

func (client) GrantTypes() []oidc.GrantType {
	return []oidc.GrantType{oidc.GrantTypeCode, oidc.GrantTypeRefreshToken, oidc.GrantTypeDeviceCode}
}

func (client) ResponseTypes() []oidc.ResponseType   { return []oidc.ResponseType{oidc.ResponseTypeCode} }
func (client) LoginURL(id string) string            { return "/login?id=" + id }
func (client) IsScopeAllowed(scope string) bool     { return scope == "groups" }
func (client) IDTokenUserinfoClaimsAssertion() bool { return true }
func (client) AccessTokenType() op.AccessTokenType  { return op.AccessTokenTypeBearer }
func (client) RedirectURIs() []string               { return nil }
func (client) PostLogoutRedirectURIs() []string     { return nil }
func (client) PostLogoutRedirectURIGlobs() []string { return nil }
func (client) DevMode() bool                        { return false }
func (client) ClockSkew() time.Duration             { return 0 }

func (client) RestrictAdditionalIdTokenScopes() func([]string) []string     { return allScopes } //nolint:revive // the interface names it
func (client) RestrictAdditionalAccessTokenScopes() func([]string) []string { return allScopes }

func allScopes(scopes []string) []string { return scopes }
