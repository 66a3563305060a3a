//nolint:staticcheck // GKE still reads and fills its deprecated fields.
package model

import (
	"slices"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

func createAutoscaling(_ Env, c *Cluster) error {
	scaling := ensure(&c.Autoscaling)
	if c.autopilot() {
		scaling.EnableNodeAutoprovisioning, scaling.ResourceLimits = true, nil
		for _, resource := range []string{"cpu", "memory", "nvidia-tesla-t4", "nvidia-tesla-a100"} {
			scaling.ResourceLimits = append(scaling.ResourceLimits, &pb.ResourceLimit{ResourceType: resource, Maximum: autopilotLimit})
		}
	}
	c.defaultAutoscaling()
	return nil
}

func updateAutoscaling(_ Env, c *Cluster, u *pb.ClusterUpdate) error {
	old, scaling := c.Autoscaling, u.DesiredClusterAutoscaling
	if c.autopilot() {
		defaults := old.GetAutoprovisioningNodePoolDefaults()
		if overrides(scaling.AutoprovisioningNodePoolDefaults, defaults) {
			return observed("ap-autoscaling-fixed", "Overriding Autopilot autoscaling settings is not allowed.")
		}
		scaling.EnableNodeAutoprovisioning, scaling.ResourceLimits, scaling.AutoprovisioningNodePoolDefaults = true, nil, defaults
	}
	if scaling.EnableNodeAutoprovisioning && len(scaling.ResourceLimits) == 0 {
		scaling.ResourceLimits = old.GetResourceLimits() // Limits can be replaced, but not emptied.
	}
	c.Autoscaling = scaling
	c.defaultAutoscaling()
	return nil
}

// overrides reports whether a field that was sent differs from the current one.
func overrides(sent, current proto.Message) (differs bool) {
	sent.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		differs = !value.Equal(current.ProtoReflect().Get(field))
		return !differs
	})
	return differs
}

func (c *Cluster) defaultAutoscaling() {
	scaling := c.Autoscaling
	if c.autopilot() {
		fill(&scaling.AutoscalingProfile, pb.ClusterAutoscaling_OPTIMIZE_UTILIZATION)
		fill(&ensure(&scaling.AutoprovisioningNodePoolDefaults).UpgradeSettings, &pb.NodePool_UpgradeSettings{MaxSurge: 1})
	}
	fill(&scaling.AutoscalingProfile, pb.ClusterAutoscaling_BALANCED)
	if !scaling.EnableNodeAutoprovisioning && scaling.AutoprovisioningNodePoolDefaults == nil && !c.since("1.34") {
		return
	}
	defaults := ensure(&scaling.AutoprovisioningNodePoolDefaults)
	fill(&defaults.ImageType, defaultImage)
	fill(&defaults.ServiceAccount, defaultAccount)
	managed := c.channel() != pb.ReleaseChannel_UNSPECIFIED
	fill(&defaults.Management, &pb.NodeManagement{AutoRepair: managed, AutoUpgrade: managed})
	if defaults.MinCpuPlatform == "automatic" {
		defaults.MinCpuPlatform = ""
	}
	if defaults.UpgradeSettings != nil {
		defaultStrategy(defaults.UpgradeSettings)
	}
	if len(defaults.OauthScopes) == 0 && scaling.EnableNodeAutoprovisioning && !c.autopilot() {
		defaults.OauthScopes = []string{scopePrefix + "userinfo.email", cloudPlatformScope}
	}
	defaults.OauthScopes = completeScopes(defaults.OauthScopes)
}

func checkAutoscaling(_ Env, c *Cluster) error {
	limits := c.GetAutoscaling().GetResourceLimits()
	var resources []string
	for _, limit := range limits {
		if limit.Minimum < 0 || limit.Minimum > limit.Maximum || slices.Contains(resources, limit.ResourceType) {
			return invented("nap-needs-limits", "Resource %q needs exactly one limit, with 0 <= minimum <= maximum.", limit.ResourceType)
		}
		resources = append(resources, limit.ResourceType)
	}
	switch enabled := c.GetAutoscaling().GetEnableNodeAutoprovisioning(); {
	case enabled && !subset([]string{"cpu", "memory"}, resources):
		return invented("nap-needs-limits", "Node autoprovisioning requires resource limits for cpu and memory.")
	case !enabled && len(limits) > 0:
		return observed("limits-need-nap", "Resource limits are supported only with node autoprovisioning.")
	}
	return nil
}

// autoprovisionedPool returns the request that GKE would make of itself for a pool.
func autoprovisionedPool(c *Cluster, name string) *pb.NodePool {
	defaults := c.GetAutoscaling().GetAutoprovisioningNodePoolDefaults()
	p := &pb.NodePool{
		Name:             name,
		InitialNodeCount: 1,
		Autoscaling:      &pb.NodePoolAutoscaling{Enabled: true, Autoprovisioned: true, MaxNodeCount: maxNodesPerZone},
		Config: &pb.NodeConfig{
			MachineType:    "e2-standard-2",
			ServiceAccount: defaults.GetServiceAccount(),
			OauthScopes:    slices.Clone(defaults.GetOauthScopes()),
			BootDiskKmsKey: defaults.GetBootDiskKmsKey(),
		},
	}
	if c.autopilot() {
		p.MaxPodsConstraint = &pb.MaxPodsConstraint{MaxPodsPerNode: autopilotMaxPods}
		p.Config.ShieldedInstanceConfig = &pb.ShieldedInstanceConfig{EnableSecureBoot: true, EnableIntegrityMonitoring: true}
	}
	return p
}

// SetPoolAutoscaling returns the change that replaces a pool's autoscaling. It resizes nothing.
func SetPoolAutoscaling(pool string, scaling *pb.NodePoolAutoscaling) Change {
	return poolChange(pb.Operation_UPDATE_CLUSTER, pool, func(_ Env, _ *Cluster, p *pb.NodePool) error {
		if scaling == nil {
			return invented("required-field", "Must provide an autoscaling configuration.")
		}
		p.Autoscaling = proto.CloneOf(scaling)
		defaultPoolAutoscaling(p)
		return nil
	})
}

func defaultPoolAutoscaling(p *pb.NodePool) {
	switch {
	case !p.GetAutoscaling().GetEnabled():
	case p.GetQueuedProvisioning().GetEnabled():
		fill(&p.Autoscaling.LocationPolicy, pb.NodePoolAutoscaling_ANY)
	default:
		fill(&p.Autoscaling.LocationPolicy, pb.NodePoolAutoscaling_BALANCED)
	}
}

func checkPoolAutoscaling(_ *Cluster, p *pb.NodePool) error {
	a := p.GetAutoscaling()
	if !a.GetEnabled() {
		return nil
	}
	low, high := a.MinNodeCount+a.TotalMinNodeCount, a.MaxNodeCount+a.TotalMaxNodeCount
	switch {
	case (a.MinNodeCount != 0 || a.MaxNodeCount != 0) && (a.TotalMinNodeCount != 0 || a.TotalMaxNodeCount != 0):
		return invented("count-is-per-zone", "Node pool %q cannot have both per-zone and total autoscaling limits.", p.Name)
	case low < 0 || low > high:
		return invented("count-is-per-zone", "Autoscaling of node pool %q needs 0 <= minimum <= maximum.", p.Name)
	}
	return nil
}
