package gke

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/internal/cluster"
)

// Survey returns a sighting of every cluster in a project, by full name, at the
// cost of two list calls; and the zones that GKE could not read.
func (c *Client) Survey(ctx context.Context, project string) (found map[string]cluster.Sighting, unreachable []string, err error) {
	start := time.Now()
	conn, err := c.in(ctx, project)
	if err != nil {
		return nil, nil, err
	}
	listing, err := conn.list(ctx, project, "-")
	if err != nil {
		return nil, nil, err
	}
	// Many sweeps wait for Compute at once, and must not each hold a listing meanwhile.
	outlines := make(map[string]outline, len(listing.Clusters))
	for name, g := range listing.Clusters {
		outlines[name] = outlineOf(g)
	}
	clear(listing.Clusters)

	sizesByPath, err := conn.projectGroupSizes(ctx, project)
	if err != nil {
		return nil, nil, fmt.Errorf("list the sizes of the pools: %w", err)
	}
	found = make(map[string]cluster.Sighting, len(outlines))
	for name, o := range outlines {
		sizes := map[string]int32{}
		for _, link := range o.groups {
			if size, listed := sizesByPath[groupPath(link)]; listed {
				sizes[link] = size
			}
		}
		found[name] = cluster.Sighting{Fingerprint: o.fingerprint(sizes), GroupSizes: sizes, At: start}
	}
	return found, listing.Unreachable, nil
}

// An outline is what a fingerprint needs of a cluster.
type outline struct {
	hash   [sha256.Size]byte
	groups []string
}

// outlineOf clears the fields of g that move by themselves, and hashes the rest.
func outlineOf(g *containerpb.Cluster) outline {
	g.Etag, g.CurrentNodeCount = "", 0 //nolint:staticcheck // deprecated, but GKE fills it in
	if policy := g.GetIpAllocationPolicy(); policy != nil {
		policy.DefaultPodIpv4RangeUtilization = 0
	}
	for _, pool := range g.GetNodePools() {
		pool.Etag = ""
		if network := pool.GetNetworkConfig(); network != nil {
			network.PodIpv4RangeUtilization = 0
		}
	}
	// What was just decoded can be encoded.
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(g)
	return outline{hash: sha256.Sum256(encoded), groups: groupLinks(g)}
}

// fingerprint changes when anything about a cluster does that could matter; see cluster.Sighting.
func (o outline) fingerprint(sizes map[string]int32) string {
	var counts []byte
	for _, link := range o.groups {
		counts = strconv.AppendInt(append(counts, ' '), int64(sizes[link]), 10)
	}
	ofSizes := sha256.Sum256(counts)
	return hex.EncodeToString(o.hash[:16]) + "/" + hex.EncodeToString(ofSizes[:8])
}
