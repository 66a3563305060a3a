//nolint:staticcheck // GKE still reads and fills its deprecated fields.
package model

import (
	pb "cloud.google.com/go/container/apiv1/containerpb"
)

const (
	autopilotMaxPods = 32
	autopilotLimit   = 1_000_000_000
)

func (c *Cluster) autopilot() bool { return c.GetAutopilot().GetEnabled() }

// createAutopilot switches on what Autopilot has, unless the request spoke of it: the state
// rules then refuse whatever may not be switched off.
func createAutopilot(_ Env, c *Cluster) error {
	if !ensure(&c.Autopilot).Enabled {
		return nil
	}
	if err := checkAutopilotRequest(c); err != nil {
		return err
	}
	c.InitialNodeCount, c.NodeConfig = 0, nil // ap-nodeconfig-ignored

	addons := ensure(&c.AddonsConfig)
	fill(&addons.DnsCacheConfig, &pb.DnsCacheConfig{Enabled: true})
	fill(&addons.GcpFilestoreCsiDriverConfig, &pb.GcpFilestoreCsiDriverConfig{Enabled: true})
	fill(&addons.GcsFuseCsiDriverConfig, &pb.GcsFuseCsiDriverConfig{Enabled: true})
	fill(&addons.ParallelstoreCsiDriverConfig, &pb.ParallelstoreCsiDriverConfig{Enabled: true})
	fill(&addons.StatefulHaConfig, &pb.StatefulHAConfig{Enabled: true})

	network := ensure(&c.NetworkConfig)
	network.EnableIntraNodeVisibility = true
	fill(&network.DatapathProvider, pb.DatapathProvider_ADVANCED_DATAPATH)
	fill(&network.GatewayApiConfig, &pb.GatewayAPIConfig{Channel: pb.GatewayAPIConfig_CHANNEL_STANDARD})
	dns := ensure(&network.DnsConfig) // ap-dns-filled
	fill(&dns.ClusterDns, pb.DNSConfig_CLOUD_DNS)
	fill(&dns.ClusterDnsScope, pb.DNSConfig_CLUSTER_SCOPE)
	fill(&dns.ClusterDnsDomain, "cluster.local")

	fill(&c.VerticalPodAutoscaling, &pb.VerticalPodAutoscaling{Enabled: true})
	fill(&c.WorkloadIdentityConfig, &pb.WorkloadIdentityConfig{WorkloadPool: c.ownWorkloadPool()})
	fill(&ensure(&ensure(&c.NodePoolDefaults).NodeConfigDefaults).GcfsConfig, &pb.GcfsConfig{Enabled: true})
	return nil
}

func checkAutopilotRequest(c *Cluster) error {
	disk := c.GetAddonsConfig().GetGcePersistentDiskCsiDriverConfig()
	switch {
	case c.Ref.zonal():
		return observed("ap-regional-only", "Autopilot clusters must be regional clusters.")
	case c.GetIpAllocationPolicy().GetUseRoutes():
		return invented("ap-preconfigured", "Autopilot clusters must be VPC-native.")
	case len(c.NodePools) > 0:
		return errAutopilotPools
	case c.DefaultMaxPodsConstraint != nil && c.DefaultMaxPodsConstraint.MaxPodsPerNode != autopilotMaxPods:
		return observed("ap-max-pods", "Max pods constraint on node pools for Autopilot clusters should be 32.")
	case c.GetNodePoolDefaults().GetNodeConfigDefaults().GetNodeKubeletConfig() != nil:
		return errAutopilotKubelet
	case disk != nil && !disk.Enabled:
		return requiredAddon("gce-persistent-disk-csi-driver")
	}
	return nil
}

var errAutopilotKubelet = observed("ap-kubelet-defaults",
	"Setting node_pool_defaults.node_config_defaults.node_kubelet_config is not allowed on GKE Autopilot clusters.")

func updateKubeletDefaults(_ Env, c *Cluster, u *pb.ClusterUpdate) error {
	if c.autopilot() {
		return errAutopilotKubelet
	}
	ensure(&ensure(&c.NodePoolDefaults).NodeConfigDefaults).NodeKubeletConfig = u.DesiredNodeKubeletConfig
	return nil
}

func requiredAddon(name string) error {
	return observed("ap-required-addons", "Addons {%q} are required to be enabled for Autopilot clusters.", name)
}

func checkAutopilot(_ Env, c *Cluster) error {
	addons := c.GetAddonsConfig()
	switch {
	case !c.autopilot():
		return nil
	case !addons.GetGcePersistentDiskCsiDriverConfig().GetEnabled():
		return requiredAddon("gce-persistent-disk-csi-driver")
	case addons.GetHttpLoadBalancing().GetDisabled():
		return requiredAddon("http-load-balancing")
	case addons.GetHorizontalPodAutoscaling().GetDisabled():
		return requiredAddon("horizontal-pod-autoscaling")
	case !c.GetVerticalPodAutoscaling().GetEnabled():
		return invented("ap-needs-vpa", "Vertical pod autoscaling cannot be disabled on Autopilot clusters.")
	case c.channel() == pb.ReleaseChannel_UNSPECIFIED || c.channel() == pb.ReleaseChannel_EXTENDED:
		return invented("ap-channel", "Autopilot clusters must be in the RAPID, REGULAR or STABLE release channel.")
	}
	return nil
}

// autopilotFeatures are always on in a new Autopilot cluster.
var autopilotFeatures = []struct {
	name string
	on   func(*Cluster) bool
}{
	{"Workload Identity", (*Cluster).workloadIdentity},
	{"shielded nodes", (*Cluster).shielded},
	{"Dataplane V2", (*Cluster).dataplaneV2},
	{"intranode visibility", (*Cluster).intranodeVisibility},
	{"NodeLocal DNSCache", (*Cluster).dnsCache},
	{"system logging", (*Cluster).systemLogs},
	{"system monitoring", (*Cluster).systemMetrics},
	{"image streaming", (*Cluster).imageStreaming},
	{"managed Prometheus", (*Cluster).managedPrometheus},
	{"Cloud DNS", (*Cluster).cloudDNS},
	{"the Cloud Storage FUSE CSI driver", func(c *Cluster) bool { return c.GetAddonsConfig().GetGcsFuseCsiDriverConfig().GetEnabled() }},
	{"node auto-upgrade and auto-repair", func(c *Cluster) bool {
		management := c.GetAutoscaling().GetAutoprovisioningNodePoolDefaults().GetManagement()
		return management.GetAutoUpgrade() && management.GetAutoRepair()
	}},
}

// checkAutopilotFeatures judges each feature alone, because an older cluster lacks several and may
// gain them one by one. Before is nil at creation.
func checkAutopilotFeatures(before, after *Cluster) error {
	for _, feature := range autopilotFeatures {
		if after.autopilot() && !feature.on(after) && (before == nil || feature.on(before)) {
			return invented("ap-preconfigured", "Autopilot clusters cannot disable %s.", feature.name)
		}
	}
	return nil
}

var errAutopilotPools = observed("ap-pools-hidden", "Autopilot node pools cannot be accessed or modified.")

// CheckPoolAccess refuses every node pool call on Autopilot, although the cluster shows its pools.
func CheckPoolAccess(c *Cluster) error {
	if c.autopilot() {
		return errAutopilotPools
	}
	return nil
}

func autopilotPool(c *Cluster) *pb.NodePool {
	p := autoprovisionedPool(c, "default-pool")
	p.Locations = c.Locations[:1]
	p.Config.Taints = []*pb.NodeTaint{noSchedule("cloud.google.com/gke-quick-remove", "true")}
	return p
}
