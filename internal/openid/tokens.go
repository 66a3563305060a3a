package openid

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// ErrEnded means that the tokens will never be refreshed, so the person must sign in again.
var ErrEnded = errors.New("the sign-in has ended")

// Tokens are what a person has from signing in. They are stored as JSON.
type Tokens struct {
	// ID is the ID token, which Slipway's API takes as a bearer token.
	ID      string    `json:"idToken"`
	Subject string    `json:"subject"`
	Expiry  time.Time `json:"expiry"`
	// Refresh is empty if the provider gave no refresh token.
	Refresh     string    `json:"refreshToken"`
	RefreshTime time.Time `json:"refreshTime"`
}

// Due reports whether it is time to refresh the tokens.
func (t Tokens) Due() bool { return !time.Now().Before(t.RefreshTime) }

// Expired reports whether the ID token is of no more use.
func (t Tokens) Expired() bool { return !time.Now().Before(t.Expiry) }

// verify checks the ID token among what the provider granted.
func (p *provider) verify(ctx context.Context, granted *oauth2.Token, checks *oidc.Config) (Tokens, *oidc.IDToken, error) {
	raw, ok := granted.Extra("id_token").(string)
	if !ok {
		return Tokens{}, nil, errors.New("the provider gave no ID token")
	}
	id, err := p.Verifier(checks).Verify(ctx, raw)
	if err != nil {
		return Tokens{}, nil, fmt.Errorf("the provider's ID token is refused: %.200s", strings.TrimPrefix(err.Error(), "oidc: "))
	}
	t := Tokens{ID: raw, Subject: id.Subject, Expiry: id.Expiry, Refresh: granted.RefreshToken, RefreshTime: id.Expiry}
	if t.Refresh != "" { // early, so that the ID token does not expire on its way to the API
		t.RefreshTime = id.Expiry.Add(-min(time.Minute, time.Until(id.Expiry)/2))
	}
	return t, id, nil
}

// Refresh exchanges tokens for new ones. A provider may take each refresh token only once, so
// the caller must keep others from the old ones and store the new. For the same reason Refresh
// goes on when ctx ends. After any error but ErrEnded it is worth trying again.
func (c *Client) Refresh(ctx context.Context, old Tokens) (Tokens, error) {
	if old.Refresh == "" {
		return Tokens{}, fmt.Errorf("%w: the provider gave no refresh token", ErrEnded)
	}
	p, config, err := c.configure(ctx)
	if err != nil {
		return Tokens{}, err
	}
	ctx = oidc.ClientContext(context.WithoutCancel(ctx), httpClient)
	granted, err := config.TokenSource(ctx, &oauth2.Token{RefreshToken: old.Refresh}).Token()
	if refusesGrant(err) {
		return Tokens{}, fmt.Errorf("%w: %w", ErrEnded, explain(err))
	} else if err != nil {
		return Tokens{}, explain(err)
	}
	// The API checks signature and expiry at each use. Failing to fetch a key here would lose the new refresh token.
	fresh, _, err := p.verify(ctx, granted, &oidc.Config{ClientID: c.ID, InsecureSkipSignatureCheck: true, SkipExpiryCheck: true})
	switch {
	case err != nil:
		return Tokens{}, fmt.Errorf("%w: %w", ErrEnded, err)
	case fresh.Subject != old.Subject:
		return Tokens{}, fmt.Errorf("%w: the new ID token is someone else's", ErrEnded)
	}
	return fresh, nil
}

// refusesGrant tells a refusal of the refresh token from an outage or a wrong client secret.
// The standard's word for it is invalid_grant, but providers use others too.
func refusesGrant(err error) bool {
	e, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok || e.Response.StatusCode >= http.StatusTooManyRequests {
		return false
	}
	return e.ErrorCode != "" && e.ErrorCode != "invalid_client" && e.ErrorCode != "server_error" && e.ErrorCode != "temporarily_unavailable"
}

// Revoke ends the refresh token at the provider, if that offers a way to.
func (c *Client) Revoke(ctx context.Context, t Tokens) error {
	if t.Refresh == "" {
		return nil
	}
	p, config, err := c.configure(ctx)
	if err != nil || p.RevocationURL == "" {
		return err
	}
	form := url.Values{"token": {t.Refresh}, "token_type_hint": {"refresh_token"}, "client_id": {c.ID}}
	inHeader := config.Endpoint.AuthStyle == oauth2.AuthStyleInHeader
	if config.ClientSecret != "" && !inHeader {
		form.Set("client_secret", config.ClientSecret)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.RevocationURL, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if inHeader {
		request.SetBasicAuth(url.QueryEscape(c.ID), url.QueryEscape(config.ClientSecret))
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return explain(err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("the provider answered %s", response.Status)
	}
	return nil
}

// explain keeps only the code of a provider's error, as the rest may repeat a token.
func explain(err error) error {
	switch e, answered := errors.AsType[*oauth2.RetrieveError](err); {
	case !answered:
		return fmt.Errorf("the provider does not answer: %w", err)
	case e.ErrorCode == "":
		return fmt.Errorf("the provider answered %s", e.Response.Status)
	default:
		return fmt.Errorf("the provider refused: %.50s", e.ErrorCode)
	}
}
