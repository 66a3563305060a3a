package settings

import (
	"cmp"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

var (
	autoprovisioning        = spec.ClusterField("autoscaling.nodeAutoprovisioning")
	autoprovisioningEnabled = autoprovisioning.Child("enabled")
	resourceLimits          = autoprovisioning.Child("limits")
	autoCreatedNodes        = spec.ClusterField("autoscaling.autoCreatedNodes")
	autoCreatedAccount      = autoCreatedNodes.Child("serviceAccount")
	autoCreatedScopes       = autoCreatedNodes.Child("oauthScopes")
)

const needsBasicLimits = "node auto-provisioning needs limits for both `cpu` and `memory`: add them"

var verticalAutoscalingSetting = clusterFlag{
	Title:  "vertical pod autoscaling",
	Rule:   spec.Rule{Field: spec.ClusterField("autoscaling.verticalPodAutoscaling"), Autopilot: spec.Always(true)},
	Read:   func(c *containerpb.Cluster) bool { return c.GetVerticalPodAutoscaling().GetEnabled() },
	Create: func(c *containerpb.Cluster, on bool) { ensure(&c.VerticalPodAutoscaling).Enabled = on },
	Update: func(_ *containerpb.Cluster, on bool) proto.Message {
		return &containerpb.ClusterUpdate{DesiredVerticalPodAutoscaling: &containerpb.VerticalPodAutoscaling{Enabled: on}}
	},
}.setting()

// The identity is sent even without auto-provisioning, since a ComputeClass can make pools too.
var autoprovisioningSetting = &clusterSetting{
	Title: "the nodes that GKE creates", Fields: fields{autoprovisioning, autoCreatedNodes},
	Rules: rules{
		{Field: autoprovisioningEnabled, Autopilot: spec.Always(true), Conflicts: func(c spec.Checker) {
			if autoprovisioningEnabled.InUse(c.Cluster) && c.Cluster.GetMode() == slipwayv1.ClusterSpec_STANDARD && !resourceLimits.IsSet(c.Cluster) {
				c.At(autoprovisioning.Path()).Refusef(needsBasicLimits)
			}
		}},
		{Field: resourceLimits, Autopilot: spec.Forbidden, Check: checkLimits, Normalize: func(p spec.Part) {
			a := p.Cluster.GetAutoscaling().GetNodeAutoprovisioning()
			a.Limits = spec.SetBy(a.GetLimits(), (*slipwayv1.NodeAutoprovisioning_Limit).GetResource)
		}},
		{Field: autoCreatedNodes, Note: "Nodes that exist keep their identity. On Autopilot a change replaces the cluster, so set it at creation."},
		{Field: autoCreatedAccount, Format: serviceAccount},
		{Field: autoCreatedScopes, Spelling: scopeURL, Format: oauthScope},
	},
	Read: readAutoprovisioning,
	Derive: func(d *clusterDerivation) {
		if !autoprovisioningEnabled.InUse(d.Spec) && cmp.Or(autoCreatedAccount.Text(d.Spec), "default") == "default" {
			d.Drop(autoCreatedNodes) // GKE's own defaults
		}
	},
	Create:     func(c *clusterCreation) { c.GKE.Autoscaling = clusterAutoscaling(c.Spec, nil) },
	AdjustWant: adjustAutoprovisioning,
	// GKE refuses any change to an Autopilot cluster's autoscaling.
	OneWay: func(s *clusterSubject) bool { return s.Live.Autopilot() },
	Change: func(e *clusterEdit) {
		e.Add(&containerpb.ClusterUpdate{DesiredClusterAutoscaling: clusterAutoscaling(e.Target, e.GKE.GetAutoscaling())})
	},
}

func checkLimits(c spec.Checker) {
	limits := c.Cluster.GetAutoscaling().GetNodeAutoprovisioning().GetLimits()
	spec.Distinct(c, limits, "resource", (*slipwayv1.NodeAutoprovisioning_Limit).GetResource)
	for _, l := range limits {
		c.Match(computeName, l.GetResource())
		if l.GetMin() < 0 || l.GetMax() < max(l.GetMin(), 1) {
			c.Refusef("%q has min %d and max %d: make max at least 1, and min between 0 and max", l.GetResource(), l.GetMin(), l.GetMax())
		}
	}
	if len(minus([]string{"cpu", "memory"}, mapped(limits, (*slipwayv1.NodeAutoprovisioning_Limit).GetResource))) > 0 {
		c.Refusef(needsBasicLimits)
	}
}

func readAutoprovisioning(live plan.Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
	g, a := c.GetAutoscaling(), ensure(&s.Autoscaling)
	defaults := g.GetAutoprovisioningNodePoolDefaults()
	a.AutoCreatedNodes = &slipwayv1.NodeIdentity{ServiceAccount: defaults.GetServiceAccount(), OauthScopes: defaults.GetOauthScopes()}
	a.NodeAutoprovisioning = &slipwayv1.NodeAutoprovisioning{Enabled: new(live.Autopilot() || g.GetEnableNodeAutoprovisioning())}
	if g.GetEnableNodeAutoprovisioning() && !live.Autopilot() {
		a.NodeAutoprovisioning.Limits = mapped(g.GetResourceLimits(), func(l *containerpb.ResourceLimit) *slipwayv1.NodeAutoprovisioning_Limit {
			return &slipwayv1.NodeAutoprovisioning_Limit{Resource: l.GetResourceType(), Min: narrow(l.GetMinimum()), Max: narrow(l.GetMaximum())}
		})
	}
}

func adjustAutoprovisioning(s *clusterSubject) {
	// The first pool that GKE makes must have the declared identity.
	if s.InScope(autoprovisioning) && autoprovisioningEnabled.InUse(s.Want) && !autoprovisioningEnabled.InUse(s.Got) {
		s.Widen(autoCreatedNodes)
	}
	if autoCreatedAccount.Text(s.Want) == "default" && !autoCreatedAccount.IsSet(s.Got) {
		s.Forget(autoCreatedAccount)
	}
	if sameScopes(spec.Get[[]string](s.Want, autoCreatedScopes), spec.Get[[]string](s.Got, autoCreatedScopes)) {
		s.Forget(autoCreatedScopes)
	}
}

// clusterAutoscaling returns the whole message, as GKE replaces it whole.
func clusterAutoscaling(s *slipwayv1.ClusterSpec, current *containerpb.ClusterAutoscaling) *containerpb.ClusterAutoscaling {
	config, a := copyOf(current), s.GetAutoscaling()
	if s.GetMode() != slipwayv1.ClusterSpec_AUTOPILOT {
		config.EnableNodeAutoprovisioning, config.ResourceLimits = autoprovisioningEnabled.InUse(s), nil
	}
	if config.GetEnableNodeAutoprovisioning() {
		config.ResourceLimits = mapped(a.GetNodeAutoprovisioning().GetLimits(), func(l *slipwayv1.NodeAutoprovisioning_Limit) *containerpb.ResourceLimit {
			return &containerpb.ResourceLimit{ResourceType: l.GetResource(), Minimum: int64(l.GetMin()), Maximum: int64(l.GetMax())}
		})
	}
	if identity := a.GetAutoCreatedNodes(); identity != nil {
		defaults := ensure(&config.AutoprovisioningNodePoolDefaults)
		defaults.ServiceAccount, defaults.OauthScopes = identity.GetServiceAccount(), identity.GetOauthScopes()
	}
	return config
}
