package plan

import (
	"cmp"
	"math"
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/spec"
)

const (
	autoprovisioning = "autoscaling.nodeAutoprovisioning"
	autoCreatedNodes = "autoscaling.autoCreatedNodes"
)

var autoscalingSettings = []clusterSetting{
	clusterFlag{
		traits: traits{title: "vertical pod autoscaling"},
		field:  "autoscaling.verticalPodAutoscaling",
		read:   func(c *containerpb.Cluster) bool { return c.GetVerticalPodAutoscaling().GetEnabled() },
		create: func(c *containerpb.Cluster, on bool) { ensure(&c.VerticalPodAutoscaling).Enabled = on },
		update: func(_ *containerpb.Cluster, on bool) proto.Message {
			return &containerpb.ClusterUpdate{DesiredVerticalPodAutoscaling: &containerpb.VerticalPodAutoscaling{Enabled: on}}
		},
	}.setting(),
	{
		traits: traits{title: "the nodes that GKE creates", noteOn: autoCreatedNodes, note: "Nodes that exist keep their identity."},
		fields: []string{autoprovisioning, autoCreatedNodes},
		read:   readAutoprovisioning,
		create: func(_ spec.Name, s *slipwayv1.ClusterSpec, c *containerpb.Cluster) {
			c.Autoscaling = clusterAutoscaling(s, nil)
		},
		adjustWant: adjustAutoprovisioning,
		change: func(e *clusterEdit) {
			e.add(&containerpb.ClusterUpdate{DesiredClusterAutoscaling: clusterAutoscaling(e.target, e.gke.GetAutoscaling())})
		},
	},
}

func readAutoprovisioning(_ Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
	g, autopilot := c.GetAutoscaling(), c.GetAutopilot().GetEnabled()
	a := ensure(&s.Autoscaling)
	a.NodeAutoprovisioning = &slipwayv1.NodeAutoprovisioning{Enabled: new(autopilot || g.GetEnableNodeAutoprovisioning())}
	if !a.NodeAutoprovisioning.GetEnabled() {
		return
	}
	defaults := g.GetAutoprovisioningNodePoolDefaults()
	a.AutoCreatedNodes = &slipwayv1.NodeIdentity{ServiceAccount: defaults.GetServiceAccount(), OauthScopes: slices.Clone(defaults.GetOauthScopes())}
	if !autopilot {
		a.NodeAutoprovisioning.Limits = mapped(g.GetResourceLimits(), func(l *containerpb.ResourceLimit) *slipwayv1.NodeAutoprovisioning_Limit {
			return &slipwayv1.NodeAutoprovisioning_Limit{Resource: l.GetResourceType(), Min: narrow(l.GetMinimum()), Max: narrow(l.GetMaximum())}
		})
	}
}

func narrow(n int64) int32 { return int32(min(n, math.MaxInt32)) }

func adjustAutoprovisioning(s *clusterSubject) {
	want, got := s.want.GetAutoscaling(), s.got.GetAutoscaling()
	on := got.GetNodeAutoprovisioning().GetEnabled()
	if wanted := want.GetNodeAutoprovisioning(); wanted != nil && !s.autopilot() && s.Scope.Overlaps(s.at.Child(autoprovisioning)) {
		if wanted.GetEnabled() && !on {
			s.Scope.Add(s.at.Child(autoCreatedNodes))
		}
		on = wanted.GetEnabled()
	}
	if !on {
		s.inapplicable(autoCreatedNodes, "it applies only with nodeAutoprovisioning, or on Autopilot")
	}
	if sameScopes(want.GetAutoCreatedNodes().GetOauthScopes(), got.GetAutoCreatedNodes().GetOauthScopes()) {
		s.forget(autoCreatedNodes + ".oauthScopes")
	}
}

// sameScopes allows for the scopes that GKE adds for logs and metrics.
func sameScopes(want, got []string) bool {
	const monitoring, monitoringWrite = spec.ScopePrefix + "monitoring", spec.ScopePrefix + "monitoring.write"
	missing := minus(want, got)
	if slices.Contains(got, monitoring) {
		missing = minus(missing, []string{monitoringWrite})
	}
	return len(missing) == 0 && len(minus(minus(got, want), []string{spec.ScopePrefix + "logging.write", monitoring, monitoringWrite})) == 0
}

// clusterAutoscaling returns the whole message, as GKE replaces it whole.
func clusterAutoscaling(s *slipwayv1.ClusterSpec, current *containerpb.ClusterAutoscaling) *containerpb.ClusterAutoscaling {
	config, a := copyOf(current), s.GetAutoscaling()
	autopilot := s.GetMode() == slipwayv1.ClusterSpec_AUTOPILOT
	if !autopilot {
		config.EnableNodeAutoprovisioning, config.ResourceLimits = a.GetNodeAutoprovisioning().GetEnabled(), nil
		if !config.GetEnableNodeAutoprovisioning() {
			return config
		}
		for _, l := range a.GetNodeAutoprovisioning().GetLimits() {
			config.ResourceLimits = append(config.ResourceLimits, &containerpb.ResourceLimit{ResourceType: l.GetResource(), Minimum: int64(l.GetMin()), Maximum: int64(l.GetMax())})
		}
	}
	if identity := a.GetAutoCreatedNodes(); identity != nil {
		defaults := ensure(&config.AutoprovisioningNodePoolDefaults)
		defaults.ServiceAccount = cmp.Or(identity.GetServiceAccount(), defaults.GetServiceAccount())
		if len(identity.GetOauthScopes()) > 0 {
			defaults.OauthScopes = identity.GetOauthScopes()
		}
	}
	return config
}
