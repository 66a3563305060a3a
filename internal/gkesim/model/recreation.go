package model

import (
	"slices"

	pb "cloud.google.com/go/container/apiv1/containerpb"
)

// The settings that reach nodes only when GKE recreates them, in the maintenance window.
const (
	causeCalico     = "network policy"
	causeDataplane  = "dataplane"
	causeDNSCache   = "DNS cache"
	causeIntranode  = "intranode visibility"
	causeIPRotation = "IP rotation"
	causeShielded   = "shielded nodes"
	causeStreaming  = "image streaming"
)

var nodeSettings = []struct {
	cause string
	on    func(*Cluster) bool
}{
	{causeCalico, (*Cluster).calico},
	{causeDNSCache, (*Cluster).dnsCache},
	{causeIntranode, (*Cluster).intranodeVisibility},
	{causeShielded, (*Cluster).shielded},
	{causeStreaming, (*Cluster).imageStreaming},
}

func (c *Cluster) dnsCache() bool { return c.GetAddonsConfig().GetDnsCacheConfig().GetEnabled() }

func (c *Cluster) intranodeVisibility() bool {
	return c.GetNetworkConfig().GetEnableIntraNodeVisibility()
}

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
}

func (c *Cluster) markStale(cause string) {
	for _, p := range c.NodePools {
		// Earlier copies of the cluster share the slice.
		c.Stale[p.Name] = append(slices.Clip(c.Stale[p.Name]), cause)
	}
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
