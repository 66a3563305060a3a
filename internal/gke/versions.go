package gke

import (
	"context"
	"sync"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"golang.org/x/sync/singleflight"
)

// GKE's versions change about once a week.
const versionsTTL = 5 * time.Minute

type versionCache struct {
	fetches singleflight.Group
	mu      sync.Mutex
	entries map[string]versionEntry
}

type versionEntry struct {
	config  *containerpb.ServerConfig
	expires time.Time
}

// Versions returns what GKE offers in a project and location, as of a few
// minutes ago. The result is shared, and must not be changed.
func (c *Client) Versions(ctx context.Context, project, location string) (*containerpb.ServerConfig, error) {
	conn, err := c.in(ctx, project)
	if err != nil {
		return nil, err
	}
	parent := "projects/" + project + "/locations/" + location
	if config := c.versions.get(parent); config != nil {
		return config, nil
	}
	fetch := c.versions.fetches.DoChan(parent, func() (any, error) {
		// Others may be waiting for this call, so it outlives the one who made it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.readTimeout)
		defer cancel()
		config, err := conn.container.GetServerConfig(ctx, &containerpb.GetServerConfigRequest{Name: parent})
		if err == nil {
			c.versions.put(parent, config)
		}
		return config, classify(err)
	})
	select {
	case result := <-fetch:
		config, _ := result.Val.(*containerpb.ServerConfig)
		return config, result.Err
	case <-ctx.Done():
		return nil, classify(ctx.Err())
	}
}

func (v *versionCache) get(parent string) *containerpb.ServerConfig {
	v.mu.Lock()
	defer v.mu.Unlock()
	if entry := v.entries[parent]; time.Now().Before(entry.expires) {
		return entry.config
	}
	delete(v.entries, parent)
	return nil
}

func (v *versionCache) put(parent string, config *containerpb.ServerConfig) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.entries == nil {
		v.entries = map[string]versionEntry{}
	}
	v.entries[parent] = versionEntry{config, time.Now().Add(versionsTTL)}
}
