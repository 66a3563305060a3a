// Package auth works out who a caller is from a bearer token.
package auth

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	configv1 "github.com/slipway/slipway/gen/slipway/config/v1"
)

// A Caller is someone whose token was good.
type Caller struct {
	// Name is user:NAME or token:NAME.
	Name string
	// Groups are each group:NAME.
	Groups []string
}

// ErrIssuerUnreachable means that a token could not be judged, good or bad.
var ErrIssuerUnreachable = errors.New("the keys of the token's issuer cannot be fetched")

// An Authenticator judges tokens. It is safe for concurrent use.
type Authenticator struct {
	// tokens is keyed by hash, so that looking one up leaks nothing through timing.
	tokens  map[string]string
	issuers map[string][]*issuer
}

// New returns an Authenticator. It contacts an issuer when its first token arrives.
func New(config *configv1.Auth, keys *KeyCache) *Authenticator {
	a := &Authenticator{tokens: map[string]string{}, issuers: map[string][]*issuer{}}
	for _, token := range config.GetTokens() {
		a.tokens[strings.ToLower(token.GetSha256())] = token.GetName()
	}
	for _, i := range config.GetIssuers() {
		a.issuers[i.GetUrl()] = append(a.issuers[i.GetUrl()], &issuer{config: i, fetch: keys.of(i.GetUrl())})
	}
	return a
}

// Configured reports whether any token at all can be good.
func (a *Authenticator) Configured() bool { return len(a.tokens)+len(a.issuers) > 0 }

// Authenticate returns who a token belongs to. Its error never holds the token.
func (a *Authenticator) Authenticate(ctx context.Context, token string) (caller Caller, err error) {
	hash := sha256.Sum256([]byte(token))
	if name, ok := a.tokens[hex.EncodeToString(hash[:])]; ok {
		return Caller{Name: "token:" + name}, nil
	}
	claimed, audiences, ok := claimedOrigin(token)
	if !ok {
		return Caller{}, errors.New("it is neither a known static token nor a JWT")
	}
	err = fmt.Errorf("its issuer, %.100q, is not trusted", claimed)
	for n, i := range a.issuers[claimed] { // one for each audience
		if n > 0 && !slices.Contains(audiences, i.config.GetAudience()) {
			continue // its complaint about the audience would hide why an earlier one refused
		}
		if caller, err = i.authenticate(ctx, token); err == nil {
			break
		}
	}
	return caller, err
}

// claimedOrigin reads `iss` and `aud` without believing them: they only choose which issuers to try.
func claimedOrigin(token string) (issuer string, audiences []string, isJWT bool) {
	parts := strings.SplitN(token, ".", 4)
	if len(parts) != 3 {
		return "", nil, false
	}
	var claims struct {
		Issuer   string          `json:"iss"`
		Audience json.RawMessage `json:"aud"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil {
		return "", nil, false
	}
	if claims.Issuer == "accounts.google.com" { // Google's tokens may leave out the scheme
		claims.Issuer = "https://accounts.google.com"
	}
	return claims.Issuer, texts(claims.Audience), true
}
