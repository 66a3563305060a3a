package spec

import (
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
)

// WithDefaultPool returns a copy of s with one small autoscaled pool, `default`,
// if it is a Standard cluster that names none.
func WithDefaultPool(s *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	s = field.Clone(s)
	if s.GetMode() != slipwayv1.ClusterSpec_AUTOPILOT && len(s.GetNodePools()) == 0 {
		s.NodePools = []*slipwayv1.NodePool{{
			Name:        "default",
			Autoscaling: &slipwayv1.PoolAutoscaling{MinNodes: new(int32(1)), MaxNodes: new(int32(3))},
		}}
	}
	return s
}

// WithCreationDefaults returns a copy of s with Slipway's choices for what it
// leaves unset. They apply when a cluster is created, and are never recorded.
func WithCreationDefaults(s *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	s = field.Merge(&slipwayv1.ClusterSpec{
		Mode:           slipwayv1.ClusterSpec_STANDARD,
		ReleaseChannel: slipwayv1.ClusterSpec_REGULAR,
		Networking:     &slipwayv1.Networking{IpMode: slipwayv1.Networking_VPC_NATIVE, Dataplane: slipwayv1.Networking_V2},
		Security:       &slipwayv1.Security{WorkloadIdentity: new(true), ShieldedNodes: new(true)},
	}, s)
	if n := s.GetNetworking(); n.GetDataplane() == slipwayv1.Networking_V2 && n.NetworkPolicy == nil {
		n.NetworkPolicy = new(true)
	}
	for _, p := range s.GetNodePools() {
		if len(p.GetOauthScopes()) == 0 {
			p.OauthScopes = DefaultScopes()
		}
	}
	return s
}

// DefaultScopes returns the scopes that let nodes pull images and report logs
// and metrics. Left to itself, GKE may grant only the last two.
func DefaultScopes() []string {
	return scopeURLs([]string{
		"devstorage.read_only", "logging.write", "monitoring", "service.management.readonly", "servicecontrol", "trace.append",
	})
}
