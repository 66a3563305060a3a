package openid

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
)

// SignInByDevice has show tell the person which page to open and which code to give there, and waits until they have.
func (c *Client) SignInByDevice(ctx context.Context, show func(page, code string)) (Tokens, error) {
	p, config, err := c.configure(ctx)
	if err != nil {
		return Tokens{}, err
	}
	if config.Endpoint.DeviceAuthURL == "" {
		return Tokens{}, errors.New("the provider does not sign in by device code")
	}
	ctx = oidc.ClientContext(ctx, httpClient)
	device, err := config.DeviceAuth(ctx)
	if err != nil {
		return Tokens{}, explain(err)
	}
	show(cmp.Or(device.VerificationURIComplete, device.VerificationURI), device.UserCode)
	granted, err := config.DeviceAccessToken(ctx, device)
	if errors.Is(err, context.DeadlineExceeded) && time.Now().After(device.Expiry) {
		return Tokens{}, errors.New("the code expired before anyone gave it")
	} else if err != nil {
		return Tokens{}, explain(err)
	}
	tokens, _, err := p.verify(ctx, granted, &oidc.Config{ClientID: c.ID})
	return tokens, err
}
