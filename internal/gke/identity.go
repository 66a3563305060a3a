package gke

import (
	"context"
	"errors"
	"sync"
)

// A Client talks to Google Cloud, in each project as the identity that is
// configured for it. It is safe for concurrent use.
type Client struct {
	impersonate func(project string) string
	// connect returns a connection that acts as an account; "" is our own.
	connect  func(account string) (*connection, error)
	versions versionCache

	mu          sync.Mutex
	connections map[string]*connection
}

// Connect prepares a client, and fails if there are no credentials for it. It
// makes no call to GKE. The context must last as long as the client.
func Connect(ctx context.Context, o Options) (*Client, error) {
	c := &Client{impersonate: o.Impersonate, connections: map[string]*connection{}, connect: func(account string) (*connection, error) {
		return connect(ctx, o, account)
	}}
	_, err := c.as("")
	return c, err
}

// in returns the connection for a project's clusters.
func (c *Client) in(project string) (*connection, error) {
	if c.impersonate == nil {
		return c.as("")
	}
	return c.as(c.impersonate(project))
}

func (c *Client) as(account string) (*connection, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.connections[account] == nil {
		conn, err := c.connect(account)
		if err != nil {
			return nil, err
		}
		c.connections[account] = conn
	}
	return c.connections[account], nil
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
