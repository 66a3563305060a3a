//nolint:staticcheck // GKE still reads and fills its deprecated fields.
package model

import (
	"math"
	"math/bits"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
)

const (
	maxNodesPerZone = 1000
	// reservedAddresses are those of a subnet that no node can have.
	reservedAddresses = 4
)

func checkMaxPods(constraint *pb.MaxPodsConstraint) error {
	if n := constraint.GetMaxPodsPerNode(); constraint != nil && (n < 8 || n > 512) {
		return invented("per-node-block", "Max pods per node must be between 8 and 512, but is %d.", n)
	}
	return nil
}

// nodeBlockBits returns the size of the range that each node takes: twice its pods, rounded up.
func nodeBlockBits(maxPods int64) int32 {
	return int32(addressBits - 1 - bits.Len64(uint64(maxPods-1)))
}

// podUsage returns the share of each pod range, by CIDR, that nodes have taken.
func (c *Cluster) podUsage() map[string]float64 {
	usage := map[string]float64{}
	for _, p := range c.NodePools {
		for _, block := range prefixes(c.podCIDR(p)) {
			if p.PodIpv4CidrSize > 0 {
				usage[block.String()] += math.Ldexp(float64(c.PoolNodes(p)), block.Bits()-int(p.PodIpv4CidrSize))
			}
		}
	}
	return usage
}

func (c *Cluster) podCIDR(p *pb.NodePool) string {
	if cidr := p.GetNetworkConfig().GetPodIpv4CidrBlock(); cidr != "" {
		return cidr
	}
	return c.ClusterIpv4Cidr
}

func checkAddressCapacity(env Env, c *Cluster) error {
	exhausted := false
	for _, share := range c.podUsage() {
		exhausted = exhausted || share > 1
	}
	if primary := env.Subnets[c.subnet()].CIDR; primary.IsValid() {
		room := size(primary.Bits()) - reservedAddresses
		if endpoint, err := netip.ParseAddr(c.GetPrivateClusterConfig().GetPrivateEndpoint()); err == nil && primary.Contains(endpoint) {
			room--
		}
		exhausted = exhausted || int64(c.nodeCount()) > room
	}
	if exhausted {
		return Observed.Refuse(codes.ResourceExhausted, "ip-exhausted-async",
			"Not all instances running in IGM. Expected %d. Current errors: [IP_SPACE_EXHAUSTED]: IP space of '%s' is exhausted.",
			c.nodeCount(), c.subnet())
	}
	return nil
}

// stockedOut returns a zone in which the pool wants more nodes than it had and cannot get them.
func (c *Cluster) stockedOut(env Env, p *pb.NodePool, had map[string]int32) error {
	for _, link := range p.InstanceGroupUrls {
		if zone := groupZone(link); c.Sizes[link] > had[link] && slices.Contains(env.Stockouts, zone) {
			return Observed.Refuse(codes.ResourceExhausted, "stockout",
				"Not all instances running in IGM. Current errors: [GCE_STOCKOUT]: The zone 'projects/%s/zones/%s' "+
					"does not have enough resources available to fulfill the request.", c.Ref.Project, zone)
		}
	}
	return nil
}

// checkStock fails an operation that needs machines where there are none. Before is nil at creation.
func checkStock(env Env, before, after *Cluster) error {
	for _, p := range after.NodePools {
		var had map[string]int32
		if before != nil {
			had = before.Sizes
		}
		if err := after.stockedOut(env, p, had); err != nil {
			return err
		}
	}
	return nil
}

// Restock returns the cluster after the pools that kept trying through a stockout got their nodes.
func Restock(env Env, before *Cluster) *Cluster {
	c := before
	for _, p := range before.NodePools {
		if before.Status != pb.Cluster_ERROR && strings.Contains(p.StatusMessage, "[GCE_STOCKOUT]") && before.stockedOut(env, p, nil) == nil {
			c = c.Clone()
			healPool(c.Pool(p.Name))
		}
	}
	return c
}

// CPUs returns how many virtual CPUs the cluster's nodes have.
func (c *Cluster) CPUs() (total int) {
	for _, p := range c.NodePools {
		cpus := 2 // Shared-core types carry no number.
		for part := range strings.SplitSeq(p.GetConfig().GetMachineType(), "-") {
			if n, err := strconv.Atoi(part); err == nil {
				cpus = n
				break
			}
		}
		total += cpus * int(c.PoolNodes(p))
	}
	return total
}

// Census returns the cluster with the figures that GKE refreshes some time after they change.
func Census(before *Cluster) *Cluster {
	c := before.Clone()
	c.CurrentNodeCount = c.nodeCount()
	if !c.vpcNative() {
		return c
	}
	usage := c.podUsage()
	share := func(cidr string) float64 { return math.Round(usage[cidr]*1e4) / 1e4 }
	c.IpAllocationPolicy.DefaultPodIpv4RangeUtilization = share(c.ClusterIpv4Cidr)
	for _, p := range c.NodePools {
		ensure(&p.NetworkConfig).PodIpv4RangeUtilization = share(c.podCIDR(p))
	}
	return c
}
