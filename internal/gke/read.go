package gke

import (
	"cmp"
	"context"
	"fmt"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"

	"github.com/slipway/slipway/internal/cluster"
)

// Read returns what stands under a name now, with whatever else was asked for.
func (c *Client) Read(ctx context.Context, name spec.Name, ask cluster.Read) cluster.Reading {
	reading := cluster.Reading{Read: ask}
	if err := c.read(ctx, name, &reading); err != nil {
		return cluster.Reading{Read: ask, Err: asCallError(err)}
	}
	if live := reading.Live; live.Cluster != nil {
		reading.Fingerprint = outlineOf(proto.CloneOf(live.Cluster)).fingerprint(live.GroupSizes)
	}
	return reading
}

func (c *Client) read(ctx context.Context, name spec.Name, r *cluster.Reading) error {
	conn, err := c.in(ctx, name.Project)
	if err != nil {
		return err
	}
	found, err := conn.cluster(ctx, name)
	if err != nil {
		return err
	}
	if found == nil && r.ConfirmAbsence {
		listing, err := conn.list(ctx, name.Project, name.Location)
		if err != nil {
			return fmt.Errorf("list the clusters, to confirm that it is gone: %w", err)
		}
		found = listing.Clusters[name.String()]
		r.Unlisted = found == nil && !name.LiesIn(listing.Unreachable)
	}
	if r.Known != nil {
		r.Live, r.Live.Cluster = *r.Known, found
		return nil
	}
	if r.Live, err = conn.beside(ctx, name, found, r.Want); err != nil {
		return err
	}
	if r.Read.Operations && found != nil {
		if r.Operations, _, err = conn.operations(ctx, name); err != nil {
			return fmt.Errorf("list the cluster's operations: %w", err)
		}
	}
	if r.Versions, err = c.Versions(ctx, name.Project, name.Location); err != nil {
		return fmt.Errorf("read the versions on offer: %w", err)
	}
	return nil
}

// beside reads what the planner needs for want beside the cluster, which may be nil.
func (c *connection) beside(ctx context.Context, name spec.Name, found *containerpb.Cluster, want *slipwayv1.ClusterSpec) (live plan.Live, err error) {
	live.Cluster = found
	if live.GroupSizes, err = c.groupSizes(ctx, found); err != nil {
		return live, fmt.Errorf("read the sizes of the pools: %w", err)
	}
	extras := settings.Reads(name, want, found)
	if extras.Peering != "" {
		if live.Peering, err = c.peering(ctx, extras.Network, extras.Peering); err != nil {
			return live, fmt.Errorf("read the peerings of %s: %w", extras.Network, err)
		}
	}
	if extras.Topic != "" {
		if live.TopicExists, err = c.topicExists(ctx, extras.Topic); err != nil {
			return live, fmt.Errorf("read %s: %w", extras.Topic, err)
		}
	}
	return live, nil
}

func (c *connection) cluster(ctx context.Context, name spec.Name) (*containerpb.Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, c.readTimeout)
	defer cancel()
	g, err := c.container.GetCluster(ctx, &containerpb.GetClusterRequest{Name: name.String()})
	if err = classify(err); isKind(err, cluster.NotFound) {
		return nil, nil
	}
	dropKeys(g)
	return g, err
}

// dropKeys keeps credentials from ever leaving this package.
func dropKeys(g *containerpb.Cluster) {
	if auth := g.GetMasterAuth(); auth != nil {
		g.MasterAuth = &containerpb.MasterAuth{ClusterCaCertificate: auth.GetClusterCaCertificate()}
		if auth.GetClientCertificate() != "" { // the only sign that one was asked for
			g.MasterAuth.ClientCertificateConfig = &containerpb.ClientCertificateConfig{IssueClientCertificate: true}
		}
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
	conn, err := c.in(ctx, project)
	if err != nil {
		return Listing{}, err
	}
	return conn.list(ctx, project, "-")
}

func (c *connection) list(ctx context.Context, project, location string) (Listing, error) {
	ctx, cancel := context.WithTimeout(ctx, c.readTimeout)
	defer cancel()
	reply, err := c.container.ListClusters(ctx, &containerpb.ListClustersRequest{Parent: "projects/" + project + "/locations/" + location})
	if err != nil {
		return Listing{}, classify(err)
	}
	listing := Listing{Clusters: map[string]*containerpb.Cluster{}, Unreachable: reply.GetMissingZones()}
	for _, g := range reply.GetClusters() {
		dropKeys(g)
		location := cmp.Or(g.GetLocation(), g.GetZone()) //nolint:staticcheck // old clusters have only a zone
		listing.Clusters[spec.Name{Project: project, Location: location, Cluster: g.GetName()}.String()] = g
	}
	return listing, nil
}
