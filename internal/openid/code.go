package openid

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// An Attempt is one sign-in by authorization code, from sending a browser to the
// provider until it comes back. Whoever began it keeps it secret meanwhile.
type Attempt struct {
	RedirectURL, State, Nonce, Verifier string
}

// Begin starts an attempt, and returns the provider's page to send the browser to.
func (c *Client) Begin(ctx context.Context, redirectURL string) (_ Attempt, page string, _ error) {
	_, config, err := c.configure(ctx)
	if err != nil {
		return Attempt{}, "", err
	}
	a := Attempt{RedirectURL: redirectURL, State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	config.RedirectURL = redirectURL
	return a, config.AuthCodeURL(a.State, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)), nil
}

// Finish ends an attempt, given the query with which the browser came back.
func (c *Client) Finish(ctx context.Context, a Attempt, answer url.Values) (Tokens, error) {
	switch {
	case a.State == "" || answer.Get("state") != a.State:
		return Tokens{}, errors.New("the provider's answer belongs to another sign-in")
	case answer.Has("error"):
		return Tokens{}, fmt.Errorf("the provider refused: %.300s", strings.TrimSuffix(answer.Get("error")+": "+answer.Get("error_description"), ": "))
	}
	p, config, err := c.configure(ctx)
	if err != nil {
		return Tokens{}, err
	}
	config.RedirectURL = a.RedirectURL
	granted, err := config.Exchange(oidc.ClientContext(ctx, httpClient), answer.Get("code"), oauth2.VerifierOption(a.Verifier))
	if err != nil {
		return Tokens{}, explain(err)
	}
	tokens, id, err := p.verify(ctx, granted, &oidc.Config{ClientID: c.ID})
	if err != nil {
		return Tokens{}, err
	}
	if id.Nonce != a.Nonce {
		return Tokens{}, errors.New("the ID token belongs to another sign-in")
	}
	return tokens, nil
}
