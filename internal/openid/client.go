// Package openid gets a person's ID token from an OpenID provider, and keeps it fresh.
// The server does that for the console, and `slipway login` for a terminal.
package openid

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// Timeout is how long the provider may take over one request.
const Timeout = 10 * time.Second

var httpClient = &http.Client{Timeout: Timeout}

// A Client is a program as it is registered with a provider. It contacts the
// provider when first used, and is safe for concurrent use.
type Client struct {
	Issuer, ID string
	// SecretFile is empty for a public client. It is read at each use, so the secret can be rotated.
	SecretFile string
	// Scopes are asked for beside openid. If there are none, the usual ones are.
	Scopes []string

	discovered atomic.Pointer[provider]
}

// A provider is what discovery found.
type provider struct {
	*oidc.Provider `json:"-"`

	Scopes        []string `json:"scopes_supported"`
	AuthMethods   []string `json:"token_endpoint_auth_methods_supported"`
	RevocationURL string   `json:"revocation_endpoint"`
}

// configure returns the provider, and how to talk to it.
func (c *Client) configure(ctx context.Context) (*provider, *oauth2.Config, error) {
	p, err := c.discover(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("discover the provider %s: %w", c.Issuer, err)
	}
	config := &oauth2.Config{ClientID: c.ID, Endpoint: p.Endpoint(), Scopes: p.scopes(c.Scopes)}
	// Left to guess the style, oauth2 would send every refused request twice, and report only the second answer.
	config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	if c.SecretFile != "" {
		if config.ClientSecret, err = ReadSecret(c.SecretFile); err != nil {
			return nil, nil, err
		}
		if len(p.AuthMethods) == 0 || slices.Contains(p.AuthMethods, "client_secret_basic") {
			config.Endpoint.AuthStyle = oauth2.AuthStyleInHeader
		}
	}
	return p, config, nil
}

func (c *Client) discover(ctx context.Context) (*provider, error) {
	if p := c.discovered.Load(); p != nil {
		return p, nil
	}
	if !IsSecure(c.Issuer) {
		return nil, errors.New("it is neither https nor on loopback")
	}
	found, err := oidc.NewProvider(oidc.ClientContext(ctx, httpClient), c.Issuer)
	if err != nil {
		return nil, fmt.Errorf("%.200s", strings.TrimSpace(err.Error())) // it may hold a whole error page
	}
	p := &provider{Provider: found}
	if err := found.Claims(p); err != nil {
		return nil, err
	}
	for _, endpoint := range []string{p.Endpoint().AuthURL, p.Endpoint().TokenURL, p.Endpoint().DeviceAuthURL, p.RevocationURL} {
		if endpoint != "" && !IsSecure(endpoint) {
			return nil, fmt.Errorf("its endpoint %.200q is neither https nor on loopback", endpoint)
		}
	}
	c.discovered.Store(p)
	return p, nil
}

// scopes leaves out the usual scopes that the provider does not list, as many refuse a request that has one.
func (p *provider) scopes(chosen []string) []string {
	all := []string{oidc.ScopeOpenID}
	if len(chosen) == 0 {
		chosen = slices.DeleteFunc([]string{"email", "profile", "groups", oidc.ScopeOfflineAccess}, func(scope string) bool {
			return !slices.Contains(p.Scopes, scope)
		})
	}
	for _, scope := range chosen {
		if !slices.Contains(all, scope) {
			all = append(all, scope)
		}
	}
	return all
}

// IsSecure reports whether a URL is https, or http on loopback, so that nobody on the way can read or change what is sent.
func IsSecure(raw string) bool {
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" {
		return false
	}
	ip, _ := netip.ParseAddr(u.Hostname()) // the zero address is not loopback
	return u.Scheme == "https" || u.Scheme == "http" && (ip.IsLoopback() || strings.EqualFold(u.Hostname(), "localhost"))
}

// ReadSecret returns the client secret in a file. Its error leaves out the path, which by mistake may be the secret itself.
func ReadSecret(file string) (string, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("the client secret's file cannot be read: %w", errors.Unwrap(err))
	}
	secret := strings.TrimSpace(string(content))
	if secret == "" {
		return "", errors.New("the client secret's file is empty")
	}
	return secret, nil
}
