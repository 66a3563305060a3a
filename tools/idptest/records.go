package idptest

import (
	"crypto/rsa"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"
)

// A request is an op.AuthRequest: a client's wish to sign someone in.
type request struct {
	asked    *oidc.AuthRequest
	id, code string
	user     string // empty until someone has signed in
	authTime time.Time
}

func (r request) GetID() string                      { return r.id }
func (r request) GetACR() string                     { return "" }
func (r request) GetAMR() []string                   { return nil }
func (r request) GetAudience() []string              { return []string{r.asked.ClientID} }
func (r request) GetAuthTime() time.Time             { return r.authTime }
func (r request) GetClientID() string                { return r.asked.ClientID }
func (r request) GetNonce() string                   { return r.asked.Nonce }
func (r request) GetRedirectURI() string             { return r.asked.RedirectURI }
func (r request) GetResponseType() oidc.ResponseType { return r.asked.ResponseType }
func (r request) GetResponseMode() oidc.ResponseMode { return r.asked.ResponseMode }
func (r request) GetScopes() []string                { return r.asked.Scopes }
func (r request) GetState() string                   { return r.asked.State }
func (r request) GetSubject() string                 { return r.user }
func (r request) Done() bool                         { return r.user != "" }

func (r request) GetCodeChallenge() *oidc.CodeChallenge {
	return &oidc.CodeChallenge{Challenge: r.asked.CodeChallenge, Method: r.asked.CodeChallengeMethod}
}

// A device waits for someone to approve its code.
type device struct {
	userCode string
	state    op.DeviceAuthorizationState
}

// A grant is an op.RefreshTokenRequest: one sign-in, through all its refresh tokens.
type grant struct {
	op.IDTokenRequest
	refreshToken string // the one that works; empty once the grant has ended
}

func (*grant) SetCurrentScopes([]string) {}

// A signingKey is an op.SigningKey.
type signingKey struct{ private *rsa.PrivateKey }

func (signingKey) ID() string                                  { return "only" }
func (signingKey) SignatureAlgorithm() jose.SignatureAlgorithm { return jose.RS256 }
func (k signingKey) Key() any                                  { return k.private }

// A publicKey is an op.Key.
type publicKey struct{ signingKey }

func (publicKey) Use() string                          { return "sig" }
func (k publicKey) Algorithm() jose.SignatureAlgorithm { return k.SignatureAlgorithm() }
func (k publicKey) Key() any                           { return k.private.Public() }
