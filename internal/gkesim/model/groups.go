package model

import (
	"fmt"
	"path"
	"slices"

	pb "cloud.google.com/go/container/apiv1/containerpb"
)

// A Group is the managed instance group that holds a pool's nodes in one zone.
type Group struct {
	Link, Zone, Name string
	Size             int32
}

// GroupLink returns the link by which a pool lists a group.
func GroupLink(project, zone, name string) string {
	return fmt.Sprintf("%sprojects/%s/zones/%s/instanceGroupManagers/%s", ComputeAPI, project, zone, name)
}

func groupZone(link string) string { return path.Base(path.Dir(path.Dir(link))) }

// Groups returns the instance groups of all pools.
func (c *Cluster) Groups() []Group {
	groups := make([]Group, 0, len(c.Sizes))
	for link, size := range c.Sizes {
		groups = append(groups, Group{Link: link, Zone: groupZone(link), Name: path.Base(link), Size: size})
	}
	return groups
}

// groupName cuts the names of the cluster and the pool, the longer first, until the whole fits.
func (c *Cluster) groupName(pool string) string {
	const room = 33
	prefix, cluster := "gke", c.Name
	if c.autopilot() {
		prefix = "gk3"
	}
	for len(cluster)+len(pool) > room-1 {
		if len(cluster) > len(pool) {
			cluster = cluster[:len(cluster)-1]
		} else {
			pool = pool[:len(pool)-1]
		}
	}
	return fmt.Sprintf("%s-%s-%s-%s-grp", prefix, cluster, pool, randomHex(8))
}

// spread puts a pool in exactly these zones. A new zone starts as large as the pool's first.
func (c *Cluster) spread(p *pb.NodePool, zones []string) {
	size := c.PoolSize(p)
	var links []string
	for _, zone := range zones {
		if i := slices.IndexFunc(p.InstanceGroupUrls, func(link string) bool { return groupZone(link) == zone }); i >= 0 {
			links = append(links, p.InstanceGroupUrls[i])
			continue
		}
		link := GroupLink(c.Ref.Project, zone, c.groupName(p.Name))
		links, c.Sizes[link] = append(links, link), size
	}
	p.Locations, p.InstanceGroupUrls = slices.Clone(zones), links
}

// PoolSize returns how many nodes the pool has in each zone.
func (c *Cluster) PoolSize(p *pb.NodePool) int32 {
	if len(p.InstanceGroupUrls) == 0 {
		return p.InitialNodeCount
	}
	return c.Sizes[p.InstanceGroupUrls[0]]
}

func (c *Cluster) resize(p *pb.NodePool, perZone int32) error {
	if perZone < 0 || perZone > maxNodesPerZone {
		return invented("api-quotas", "Node pool %q must have between 0 and %d nodes per zone.", p.Name, maxNodesPerZone)
	}
	for _, link := range p.InstanceGroupUrls {
		c.Sizes[link] = perZone
	}
	return nil
}

// PoolNodes returns how many nodes the pool has in all.
func (c *Cluster) PoolNodes(p *pb.NodePool) (total int32) {
	for _, link := range p.GetInstanceGroupUrls() {
		total += c.Sizes[link]
	}
	return total
}

func (c *Cluster) nodeCount() (total int32) {
	for _, p := range c.NodePools {
		total += c.PoolNodes(p)
	}
	return total
}
