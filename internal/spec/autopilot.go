package spec

import (
	"slices"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
)

// An AutopilotRule limits a field on Autopilot. Fields without one are free.
type AutopilotRule struct {
	Field field.Path
	// Fixed is the one value, as text, that is accepted. It is never sent, as
	// GKE has it anyway. If it is empty, the field must be unset.
	Fixed string
}

var autopilotRules = []AutopilotRule{
	{poolsPath, ""},
	{"spec.imageStreaming", "true"},
	{ipModePath, "VPC_NATIVE"},
	{"spec.networking.maxPodsPerNode", ""},
	{dataplanePath, "V2"},
	{"spec.networking.networkPolicy", "true"},
	{"spec.networking.intranodeVisibility", "true"},
	{"spec.networking.dns.provider", "CLOUD_DNS"},
	{"spec.networking.dns.scope", "CLUSTER"},
	{"spec.networking.dns.domain", "cluster.local"},
	{httpLoadBalancingPath, "true"},
	{"spec.addons.horizontalPodAutoscaling", "true"},
	{"spec.addons.dnsCache", "true"},
	{"spec.addons.persistentDiskCsi", "true"},
	{"spec.addons.gcsFuseCsi", "true"},
	{"spec.addons.filestoreCsi", "true"},
	{workloadIdentityPath, "true"},
	{"spec.security.shieldedNodes", "true"},
	{"spec.autoscaling.verticalPodAutoscaling", "true"},
	{"spec.autoscaling.nodeAutoprovisioning.enabled", "true"},
	{"spec.autoscaling.nodeAutoprovisioning.limits", ""},
	{"spec.observability.logging.enabled", "true"},
	{"spec.observability.monitoring.enabled", "true"},
	{prometheusPath, "true"},
}

// AutopilotRules returns the limits that Autopilot puts on a spec.
func AutopilotRules() []AutopilotRule { return slices.Clone(autopilotRules) }

func (c *combination) autopilot() {
	if c.GetMode() != slipwayv1.ClusterSpec_AUTOPILOT {
		return
	}
	if c.name.Zonal() {
		c.refuse(modePath, nil, "Autopilot clusters are regional: create it in %s, or use STANDARD", c.name.Region())
	}
	with, set := field.Set{modePath}, field.Leaves(c.ClusterSpec).Index()
	for _, rule := range autopilotRules {
		switch {
		case !set.Overlaps(rule.Field):
		case rule.Fixed == "":
			c.refuse(rule.Field, with, "on Autopilot, GKE decides this: remove it, or use mode STANDARD")
		case c.value(rule.Field) != rule.Fixed:
			c.refuse(rule.Field, with, "on Autopilot it is always %s: remove it, or use mode STANDARD", rule.Fixed)
		}
	}
	if c.GetReleaseChannel() == slipwayv1.ClusterSpec_EXTENDED {
		c.refuse("spec.releaseChannel", with, "Autopilot is not offered on the EXTENDED channel: use RAPID, REGULAR or STABLE")
	}
	if logs := c.GetObservability().GetLogging().GetComponents(); len(logs) > 0 && !slices.Contains(logs, slipwayv1.Logging_WORKLOADS) {
		c.refuse("spec.observability.logging.components", with, "Autopilot always sends workloads' logs: add WORKLOADS")
	}
}
