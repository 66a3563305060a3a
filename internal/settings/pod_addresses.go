package settings

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	configv1 "github.com/slipway/slipway/gen/slipway/config/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

var (
	podCIDR        = spec.ClusterField("networking.podCidr")
	podRange       = spec.ClusterField("networking.podRange")
	extraPodRanges = spec.ClusterField("networking.extraPodRanges")
	maxPods        = spec.ClusterField("networking.maxPodsPerNode")
	poolPodRange   = spec.PoolField("podRange")
	poolMaxPods    = spec.PoolField("maxPodsPerNode")

	podBlock = AddressBlock{Use: configv1.IpPool_PODS, Field: podCIDR, named: podRange}

	// podsPerNode is the bounds of GKE's table.
	podsPerNode = spec.Range{Min: 8, Max: 512}
)

var podCIDRSetting = clusterValue[string]{
	Rule: spec.Rule{
		Field: podCIDR, Check: podBlock.blockOrSize(8, 21), OneOf: []fields{{podCIDR}, {podRange}}, Shared: true,
		Conflicts: func(c spec.Checker) {
			podBlock.refuseUnnamed(c)
			checkPodSpace(c)
		},
	},
	Read: func(c *containerpb.Cluster) string {
		return cmp.Or(c.GetIpAllocationPolicy().GetClusterIpv4CidrBlock(), c.GetClusterIpv4Cidr())
	},
	Create: func(c *containerpb.Cluster, cidr string) {
		if vpcNative(c) {
			c.IpAllocationPolicy.ClusterIpv4CidrBlock = cidr
		} else {
			c.ClusterIpv4Cidr = cidr
		}
	},
	Same: sameBlock, Derive: podBlock.derive, Carry: podBlock.carry,
}.setting()

// checkPodSpace does the arithmetic that GKE leaves until it has started the nodes.
func checkPodSpace(c spec.Checker) {
	size, ok := blockSize(podCIDR.Text(c.Cluster))
	if !ok || extraPodRanges.IsSet(c.Cluster) {
		return
	}
	var atStart, atMost int64
	with := spec.Paths("", zones, maxPods)
	for _, p := range c.Cluster.GetNodePools() {
		pods := cmp.Or(p.GetMaxPodsPerNode(), c.Cluster.GetNetworking().GetMaxPodsPerNode())
		if pods < podsPerNode.Min || pods > podsPerNode.Max || p.GetPodRange() != "" && p.GetPodRange() != podRange.Text(c.Cluster) {
			continue
		}
		// A node takes the smallest block that holds twice its pods.
		perNode := int64(2) << bits.Len32(uint32(pods-1))
		zones := cmp.Or(len(p.GetNodeLocations()), len(c.Cluster.GetNodeLocations()), 1)
		if c.Stage == spec.AsCreated {
			zones = spec.ZoneCount(c.Name, c.Cluster, p)
		}
		atStart += perNode * int64(spec.StartingSize(p, zones)) * int64(zones)
		atMost += perNode * int64(spec.MostNodes(p, zones))
		with = append(with, spec.Paths(p.GetName(), nodeCount, poolAutoscaling, poolZones)...)
	}
	const wayOut = "use a larger block, fewer nodes or a lower maxPodsPerNode"
	switch available := int64(1) << (32 - size); {
	case atStart > available:
		c.WithPaths(with...).Refusef("a /%d has %d addresses, and the pools' nodes need %d: %s", size, available, atStart, wayOut)
	case atMost > available:
		c.WithPaths(with...).Warnf("a /%d has %d addresses, and the pools need %d to reach their maximum: %s", size, available, atMost, wayOut)
	}
}

var podRangeSetting = &clusterSetting{
	Fields: fields{podRange},
	Rules: rules{
		{Field: podRange, Format: computeName, Needs: needs{needsVPCNative}},
		{Field: Network, Conflicts: func(c spec.Checker) {
			if c.Stage == spec.AsCreated && inSharedVPC(c.Part) && !podBlock.Given(c.Cluster) {
				c.At(podRange.Path()).Refusef("GKE cannot make ranges in a Shared VPC: name an existing secondary range of the subnetwork")
			}
		}},
	},
	Read: func(_ plan.Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
		ensure(&s.Networking).PodRange = c.GetIpAllocationPolicy().GetClusterSecondaryRangeName()
	},
	Create: func(c *clusterCreation) {
		ensure(&c.GKE.IpAllocationPolicy).ClusterSecondaryRangeName = podRange.Text(c.Spec)
	},
}

var poolPodRangeSetting = poolValue[string]{
	Rule:   spec.Rule{Field: poolPodRange, Format: computeName, Needs: needs{needsVPCNative}},
	After:  fields{extraPodRanges},
	Read:   func(g *containerpb.NodePool) string { return g.GetNetworkConfig().GetPodRange() },
	Create: func(g *containerpb.NodePool, name string) { ensure(&g.NetworkConfig).PodRange = name },
	Derive: func(d *poolDerivation) {
		if name := d.Spec.GetPodRange(); name == podRange.Text(d.Observed) || managedRange.MatchString(name) {
			d.Drop(poolPodRange)
		}
	},
}.setting()

var maxPodsSetting = clusterValue[int32]{
	Rule: spec.Rule{
		Field: maxPods, Range: podsPerNode, Needs: needs{needsVPCNative}, Autopilot: spec.Forbidden,
		GKEDefault: func(p spec.Part, f *spec.Field) {
			if needsVPCNative.Holds(p.Cluster) {
				spec.Put(p.Cluster, f, int32(110))
			}
		},
	},
	Read: func(c *containerpb.Cluster) int32 {
		// Autopilot reports a figure that its nodes do not follow.
		return choose(c.GetAutopilot().GetEnabled(), 0, narrow(c.GetDefaultMaxPodsConstraint().GetMaxPodsPerNode()))
	},
	Create: func(c *containerpb.Cluster, pods int32) {
		c.DefaultMaxPodsConstraint = &containerpb.MaxPodsConstraint{MaxPodsPerNode: int64(pods)}
	},
}.setting()

var poolMaxPodsSetting = poolValue[int32]{
	Rule: spec.Rule{
		Field: poolMaxPods, Range: podsPerNode, Needs: needs{needsVPCNative},
		GKEDefault: func(p spec.Part, _ *spec.Field) { p.Pool.MaxPodsPerNode = p.Cluster.GetNetworking().MaxPodsPerNode },
	},
	Read: func(g *containerpb.NodePool) int32 { return narrow(g.GetMaxPodsConstraint().GetMaxPodsPerNode()) },
	Create: func(g *containerpb.NodePool, pods int32) {
		g.MaxPodsConstraint = &containerpb.MaxPodsConstraint{MaxPodsPerNode: int64(pods)}
	},
	Derive: func(d *poolDerivation) {
		if poolMaxPods.Text(d.Spec) == maxPods.Text(d.Observed) {
			d.Drop(poolMaxPods)
		}
	},
}.setting()

var extraPodRangesSetting = &clusterSetting{
	Title: "the extra pod ranges", Fields: fields{extraPodRanges}, Owns: fields{extraPodRanges}, Late: true,
	Rules: rules{{
		Field: extraPodRanges, Format: computeName, Needs: needs{needsVPCNative},
		Conflicts: func(c spec.Checker) {
			for _, taken := range (fields{podRange, serviceRange}) {
				if name := taken.Text(c.Cluster); slices.Contains(extraRangesOf(c.Cluster), name) {
					c.With(taken).Refusef("%q is already the cluster's %s: remove it here", name, taken.Path())
				}
			}
		},
	}},
	Read: func(_ plan.Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
		ensure(&s.Networking).ExtraPodRanges = c.GetIpAllocationPolicy().GetAdditionalPodRangesConfig().GetPodRangeNames()
	},
	AdjustWant: func(s *clusterSubject) {
		wanted := union(minus(extraRangesOf(s.Got), extraRangesOf(s.Owned)), extraRangesOf(s.Want))
		if ensure(&s.Want.Networking).ExtraPodRanges = wanted; len(wanted) == 0 {
			s.Remove(extraPodRanges)
		}
	},
	Change: changeExtraPodRanges,
}

func extraRangesOf(s *slipwayv1.ClusterSpec) []string { return s.GetNetworking().GetExtraPodRanges() }

// changeExtraPodRanges sends what to add and what to remove: GKE takes no full list.
func changeExtraPodRanges(e *clusterEdit) {
	from, to := extraRangesOf(e.Got), extraRangesOf(e.Target)
	if added := minus(to, from); len(added) > 0 {
		e.Add(&containerpb.ClusterUpdate{AdditionalPodRangesConfig: &containerpb.AdditionalPodRangesConfig{PodRangeNames: added}}).
			As("add", "Add the pod ranges "+strings.Join(added, ", "))
	}
	removed := minus(from, to)
	if len(removed) == 0 {
		return
	}
	d := e.Add(&containerpb.ClusterUpdate{RemovedAdditionalPodRangesConfig: &containerpb.AdditionalPodRangesConfig{PodRangeNames: removed}}).
		As("remove", "Remove the pod ranges "+strings.Join(removed, ", "))
	d.WorksOn = nil // new pools need not wait for it, and it may wait for them
	for _, pool := range e.Got.GetNodePools() {
		switch {
		case !slices.Contains(removed, pool.GetPodRange()):
		case e.ComesOrGoes(pool.GetName()):
			d.Follows = append(d.Follows, field.Pool(pool.GetName()))
		default:
			e.Refusef(fault.InvalidSpec, extraPodRanges.Path(), "pool %s takes its pods' addresses from %q: keep the range, or remove the pool too", pool.GetName(), pool.GetPodRange())
		}
	}
}
