package gke

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

// Read returns what stands under a name now, with whatever else the planner
// needs for want. The cluster is nil if there is none.
func (c *Client) Read(ctx context.Context, name spec.Name, want *slipwayv1.ClusterSpec) (live plan.Live, err error) {
	conn, err := c.in(name.Project)
	if err != nil {
		return plan.Live{}, err
	}
	if live.Cluster, err = conn.cluster(ctx, name); err != nil {
		return plan.Live{}, err
	}
	if live.GroupSizes, err = conn.groupSizes(ctx, live.Cluster); err != nil {
		return plan.Live{}, fmt.Errorf("read the sizes of the pools: %w", err)
	}
	extras := plan.Reads(name, want, live.Cluster)
	if extras.Peering != "" {
		if live.Peering, err = conn.peering(ctx, extras.Network, extras.Peering); err != nil {
			return plan.Live{}, fmt.Errorf("read the peerings of %s: %w", extras.Network, err)
		}
	}
	if extras.Topic != "" {
		if live.TopicExists, err = conn.topicExists(ctx, extras.Topic); err != nil {
			return plan.Live{}, fmt.Errorf("read %s: %w", extras.Topic, err)
		}
	}
	return live, nil
}

func (c *connection) cluster(ctx context.Context, name spec.Name) (*containerpb.Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	cluster, err := c.container.GetCluster(ctx, &containerpb.GetClusterRequest{Name: name.String()})
	if err = classify(err); isKind(err, NotFound) {
		return nil, nil
	}
	dropKeys(cluster)
	return cluster, err
}

// dropKeys keeps credentials from ever leaving this package.
func dropKeys(cluster *containerpb.Cluster) {
	if auth := cluster.GetMasterAuth(); auth != nil {
		cluster.MasterAuth = &containerpb.MasterAuth{ClusterCaCertificate: auth.GetClusterCaCertificate()}
	}
}

// A Listing is the clusters of one project.
type Listing struct {
	// Clusters is keyed by full name.
	Clusters map[string]*containerpb.Cluster
	// Unreachable is the zones that GKE could not read. Unless it is empty, a
	// cluster that is not listed may exist all the same.
	Unreachable []string
}

// List returns the clusters in all locations of a project.
func (c *Client) List(ctx context.Context, project string) (Listing, error) {
	conn, err := c.in(project)
	if err != nil {
		return Listing{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply, err := conn.container.ListClusters(ctx, &containerpb.ListClustersRequest{Parent: "projects/" + project + "/locations/-"})
	if err != nil {
		return Listing{}, classify(err)
	}
	listing := Listing{Clusters: map[string]*containerpb.Cluster{}, Unreachable: reply.GetMissingZones()}
	for _, cluster := range reply.GetClusters() {
		dropKeys(cluster)
		location := cmp.Or(cluster.GetLocation(), cluster.GetZone()) //nolint:staticcheck // old clusters have only a zone
		listing.Clusters[spec.Name{Project: project, Location: location, Cluster: cluster.GetName()}.String()] = cluster
	}
	return listing, nil
}

// Survey returns the Fingerprint of every cluster in a project, by full name,
// at the cost of two list calls; and the zones that GKE could not read.
func (c *Client) Survey(ctx context.Context, project string) (fingerprints map[string]string, unreachable []string, err error) {
	conn, err := c.in(project)
	if err != nil {
		return nil, nil, err
	}
	listing, err := c.List(ctx, project)
	if err != nil {
		return nil, nil, err
	}
	sizes, err := conn.projectGroupSizes(ctx, project)
	if err != nil {
		return nil, nil, fmt.Errorf("list the sizes of the pools: %w", err)
	}
	fingerprints = make(map[string]string, len(listing.Clusters))
	for name, cluster := range listing.Clusters {
		// Nothing else uses the listing, so it need not be copied.
		fingerprints[name] = fingerprint(cluster, func(link string) int32 { return sizes[groupPath(link)] })
	}
	return fingerprints, listing.Unreachable, nil
}

// Fingerprint changes when anything about a cluster does that could matter.
// It is empty for no cluster.
func Fingerprint(live plan.Live) string {
	if live.Cluster == nil {
		return ""
	}
	return fingerprint(proto.CloneOf(live.Cluster), func(link string) int32 { return live.GroupSizes[link] })
}

// fingerprint clears the fields of cluster that move by themselves, and hashes the rest.
func fingerprint(cluster *containerpb.Cluster, size func(link string) int32) string {
	cluster.Etag, cluster.CurrentNodeCount = "", 0 //nolint:staticcheck // deprecated, but GKE fills it in
	if policy := cluster.GetIpAllocationPolicy(); policy != nil {
		policy.DefaultPodIpv4RangeUtilization = 0
	}
	for _, pool := range cluster.GetNodePools() {
		pool.Etag = ""
		if network := pool.GetNetworkConfig(); network != nil {
			network.PodIpv4RangeUtilization = 0
		}
	}
	// What was just decoded can be encoded.
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(cluster)
	for _, link := range groupLinks(cluster) {
		encoded = fmt.Append(encoded, " ", size(link))
	}
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:16])
}
