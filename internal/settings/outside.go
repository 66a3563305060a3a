package settings

import (
	"cmp"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// Extras names what must be read beside the cluster. Each may be empty.
type Extras struct {
	Network string // projects/P/global/networks/N, which has the Peering
	Peering string
	Topic   string // projects/P/topics/T
}

// Reads returns what a plan for want needs beside the cluster, which may be nil.
func Reads(name spec.Name, want *slipwayv1.ClusterSpec, cluster *containerpb.Cluster) Extras {
	want = All.Resolve(name, field.WithoutPools(want))
	extras := Extras{Topic: topicFor(name, want, cluster)}
	if routes := want.GetControlPlane().GetPeeringRoutes(); routes != nil && peeringName(cluster) != "" {
		extras.Network, extras.Peering = peeredNetwork(name, routes, cluster), peeringName(cluster)
	}
	return extras
}

// WritesTo returns the projects in which s has Slipway or GKE change something
// beside the cluster, by the field that names each.
func WritesTo(name spec.Name, s *slipwayv1.ClusterSpec) map[field.Path]string {
	s = All.Resolve(name, field.WithoutPools(s))
	projects := map[field.Path]string{}
	if peeringRoutes.IsSet(s) {
		projects[peeringRoutes.Path()] = cmp.Or(peeringProject.Text(s), spec.ProjectOf(NetworkOf(name, s)))
	}
	if topic.IsSet(s) {
		projects[topic.Path()] = spec.ProjectOf(topic.Text(s))
	}
	if fleetProject.IsSet(s) {
		projects[fleetProject.Path()] = fleetProject.Text(s)
	}
	return projects
}
