package model

import (
	"slices"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"
)

// The settings that reach nodes only when GKE recreates them, in the maintenance window.
const (
	causeCalico     = "network policy"
	causeContainerd = "containerd defaults"
	causeDataplane  = "dataplane"
	causeDNSCache   = "DNS cache"
	causeIntranode  = "intranode visibility"
	causeIPRotation = "IP rotation"
	causeLustre     = "Lustre"
	causeShielded   = "shielded nodes"
	causeStackType  = "stack type"
	causeStreaming  = "image streaming"
)

var nodeSettings = []struct {
	cause string
	on    func(*Cluster) bool
}{
	{causeCalico, (*Cluster).calico},
	{causeDNSCache, (*Cluster).dnsCache},
	{causeIntranode, (*Cluster).intranodeVisibility},
	{causeLustre, (*Cluster).lustre},
	{causeShielded, (*Cluster).shielded},
	{causeStackType, (*Cluster).dualStack},
	{causeStreaming, (*Cluster).imageStreaming},
}

func (c *Cluster) dnsCache() bool { return c.GetAddonsConfig().GetDnsCacheConfig().GetEnabled() }

func (c *Cluster) intranodeVisibility() bool {
	return c.GetNetworkConfig().GetEnableIntraNodeVisibility()
}

func (c *Cluster) lustre() bool { return c.GetAddonsConfig().GetLustreCsiDriverConfig().GetEnabled() }

func (c *Cluster) shielded() bool { return c.GetShieldedNodes().GetEnabled() }

func (c *Cluster) imageStreaming() bool {
	return c.GetNodePoolDefaults().GetNodeConfigDefaults().GetGcfsConfig().GetEnabled()
}

func (c *Cluster) changedNodeSettings(before *Cluster) (causes []string) {
	for _, setting := range nodeSettings {
		if setting.on(before) != setting.on(c) {
			causes = append(causes, setting.cause)
		}
	}
	return causes
}

// deferRecreation notes which pools a change has left for GKE to recreate later.
func (c *Cluster) deferRecreation(before *Cluster) {
	for _, cause := range c.changedNodeSettings(before) {
		c.markStale(cause)
	}
	if proto.Equal(before.containerdDefaults(), c.containerdDefaults()) {
		return
	}
	for _, p := range c.NodePools {
		if p.GetConfig().GetContainerdConfig() == nil && p.GetManagement().GetAutoUpgrade() {
			c.markPoolStale(p.Name, causeContainerd)
		}
	}
}

func (c *Cluster) containerdDefaults() *pb.ContainerdConfig {
	return c.GetNodePoolDefaults().GetNodeConfigDefaults().GetContainerdConfig()
}

// recreatesAtOnce reports whether a change to the cluster replaces nodes whatever the maintenance policy.
func recreatesAtOnce(before, after *Cluster) bool {
	settings := func(c *Cluster) [3]any {
		auto := c.GetNodePoolAutoConfig()
		return [...]any{
			c.GetNetworkConfig().GetInTransitEncryptionConfig() == pb.InTransitEncryptionConfig_IN_TRANSIT_ENCRYPTION_INTER_NODE_TRANSPARENT,
			auto.GetNodeKubeletConfig().GetInsecureKubeletReadonlyPortEnabled(),
			auto.GetLinuxNodeConfig().GetCgroupMode(),
		}
	}
	return settings(before) != settings(after)
}

func (c *Cluster) markStale(cause string) {
	for _, p := range c.NodePools {
		c.markPoolStale(p.Name, cause)
	}
}

func (c *Cluster) markPoolStale(pool, cause string) {
	// Earlier copies of the cluster share the slice.
	c.Stale[pool] = append(slices.Clip(c.Stale[pool]), cause)
}

func (c *Cluster) awaits(cause string) bool {
	for _, causes := range c.Stale {
		if slices.Contains(causes, cause) {
			return true
		}
	}
	return false
}

// Defers reports whether the change leaves nodes for GKE to recreate later.
func (a Accepted) Defers() bool {
	for pool, causes := range a.After.Stale {
		if len(causes) > len(a.During.Stale[pool]) {
			return true
		}
	}
	return false
}

// Recreate returns the operation in which GKE brings a pool's nodes up to date by itself.
func Recreate(pool string) Change {
	return Change{
		Type: pb.Operation_UPGRADE_NODES, Pool: pool, RecreatesNodes: true,
		edit: func(Env, *Cluster) error { return nil },
	}
}
