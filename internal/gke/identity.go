package gke

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"cloud.google.com/go/auth"
	container "cloud.google.com/go/container/apiv1"
	"golang.org/x/sync/semaphore"

	"github.com/slipway/slipway/internal/cluster"
)

// A Client talks to Google Cloud, in each project as the identity that is
// configured for it. It is safe for concurrent use.
type Client struct {
	impersonate func(project string) string
	readTimeout time.Duration
	// connect returns a connection that uses the tokens, or for nil our own credentials.
	connect  func(auth.TokenProvider) (*connection, error)
	versions versionCache
	// simulator is as in Options.
	simulator   string
	inspections *semaphore.Weighted

	mu sync.Mutex
	// connections are by the account that they act as; "" is our own.
	connections map[string]*connection
}

// Connect prepares a client, and fails if there are no credentials for it. It
// makes no call to GKE. The context must last as long as the client.
func Connect(ctx context.Context, o Options) (*Client, error) {
	o.ReadTimeout = cmp.Or(o.ReadTimeout, DefaultReadTimeout)
	own, err := connect(ctx, o, nil)
	if err != nil {
		return nil, err
	}
	return &Client{
		impersonate: o.Impersonate, readTimeout: o.ReadTimeout, connections: map[string]*connection{"": own},
		simulator: o.Simulator, inspections: semaphore.NewWeighted(maxInspections),
		connect: func(tokens auth.TokenProvider) (*connection, error) { return connect(ctx, o, tokens) },
	}, nil
}

// ReadTimeout returns how long each read may take.
func (c *Client) ReadTimeout() time.Duration { return c.readTimeout }

// in returns the connection for a project's clusters.
func (c *Client) in(ctx context.Context, project string) (*connection, error) {
	var account string
	if c.impersonate != nil {
		account = c.impersonate(project)
	}
	conn, err := c.as(account)
	if err == nil && account != "" {
		// Inside a call, gRPC would turn a refusal into UNAUTHENTICATED, which is waited out for ever.
		_, err = conn.tokens.Token(ctx)
	}
	return conn, err
}

func (c *Client) as(account string) (*connection, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.connections[account] == nil {
		conn, err := c.connect(auth.NewCachedTokenProvider(impersonation{c.connections[""], account}, nil))
		if err != nil {
			return nil, err
		}
		c.connections[account] = conn
	}
	return c.connections[account], nil
}

// An impersonation fetches tokens of a service account, with our own identity.
// Google's library for this drops the status of a refusal.
type impersonation struct {
	own     *connection
	account string
}

// Token implements auth.TokenProvider.
func (i impersonation) Token(ctx context.Context) (*auth.Token, error) {
	type token struct {
		AccessToken string
		ExpireTime  time.Time
	}
	own := i.own
	ctx, cancel := context.WithTimeout(ctx, own.readTimeout)
	defer cancel()
	url := own.root("iamcredentials") + "/v1/projects/-/serviceAccounts/" + i.account + ":generateAccessToken"
	reply, err := send[token](ctx, own, "GenerateAccessToken", http.MethodPost, url, map[string][]string{"scope": container.DefaultAuthScopes()})
	if err == nil {
		return &auth.Token{Value: reply.AccessToken, Expiry: reply.ExpireTime}, nil
	}
	failed := asCallError(err)
	if !failed.Lasting() {
		return nil, fmt.Errorf("act as %s: %w", i.account, err)
	}
	failed.Kind = cluster.Refused // a missing account must not pass for a missing cluster
	return nil, fmt.Errorf("the server cannot act as %s, for which it needs %s on that account: %w", i.account, TokenCreatorRole, failed)
}

// Close ends the client's connections.
func (c *Client) Close() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.connections {
		conn.rest.CloseIdleConnections()
		err = errors.Join(err, conn.container.Close())
	}
	return err
}
