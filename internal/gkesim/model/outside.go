//nolint:staticcheck // GKE still reads and fills its deprecated fields.
package model

import (
	"cmp"
	"maps"
	"path"
	"slices"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"
)

// This file holds what happens to a cluster without its owner's asking.

// Load returns a cluster as given, in place of old, which may be nil. It fills in only what GKE
// never leaves empty, and moves the tokens that guard whatever differs from old.
func Load(env Env, ref Name, given *pb.Cluster, old *Cluster) *Cluster {
	c := newCluster(ref, given)
	if old != nil && cmp.Or(c.Id, old.Id) == old.Id {
		c.continueFrom(old)
	} else {
		old = newCluster(ref, &pb.Cluster{})
	}
	c.Name, c.Location, c.Zone = ref.Cluster, ref.Location, ref.Location
	fill(&c.Id, randomHex(64))
	fill(&c.Status, pb.Cluster_RUNNING)
	fill(&c.LabelFingerprint, labelFingerprint(c.ResourceLabels))
	fill(&c.CurrentMasterVersion, env.Versions.DefaultClusterVersion)
	if len(c.Locations) == 0 {
		_ = createLocations(env, c) // It cannot fail.
	}
	for _, p := range c.NodePools {
		fill(&p.Status, pb.NodePool_RUNNING)
		fill(&p.Version, c.CurrentMasterVersion)
		c.loadGroups(p, old)
	}
	return c
}

func (c *Cluster) continueFrom(old *Cluster) {
	c.Id, c.rotatingIP = old.Id, old.rotatingIP
	if c.Etag == old.Etag && !proto.Equal(c.Cluster, old.Cluster) {
		c.Etag = uuid.NewString()
	}
	if c.LabelFingerprint == old.LabelFingerprint && !maps.Equal(c.ResourceLabels, old.ResourceLabels) {
		c.LabelFingerprint = labelFingerprint(c.ResourceLabels)
	}
	if policy := c.MaintenancePolicy; policy != nil && resourceVersion(policy) != resourceVersion(old.MaintenancePolicy) {
		policy.ResourceVersion = resourceVersion(policy)
	}
	for _, p := range c.NodePools {
		if was := old.Pool(p.Name); was != nil && p.Etag == was.Etag && !proto.Equal(p, was) {
			p.Etag = uuid.NewString()
		}
		c.ownsPodRange[p.Name] = old.ownsPodRange[p.Name]
		if causes := old.Stale[p.Name]; causes != nil {
			c.Stale[p.Name] = causes
		}
	}
}

// loadGroups gives a pool's groups their sizes: the initial count, unless they had a size already
// and that count is as it was.
func (c *Cluster) loadGroups(p *pb.NodePool, old *Cluster) {
	if len(p.InstanceGroupUrls) == 0 {
		zones := p.Locations
		if len(zones) == 0 {
			zones = c.Locations
		}
		c.spread(p, zones)
		return
	}
	for i, link := range p.InstanceGroupUrls {
		link = GroupLink(c.Ref.Project, groupZone(link), path.Base(link))
		size, known := old.Sizes[link]
		if !known || old.Pool(p.Name).GetInitialNodeCount() != p.InitialNodeCount {
			size = p.InitialNodeCount
		}
		p.InstanceGroupUrls[i], c.Sizes[link] = link, size
	}
}

// Autoscale returns the cluster after its autoscaler resized a pool, which shows in Compute alone.
func Autoscale(before *Cluster, pool string, perZone int32) (*Cluster, error) {
	c := before.Clone()
	p, err := c.FindPool(pool)
	if err != nil {
		return nil, err
	}
	return c, c.resize(p, perZone)
}

// Peer returns the cluster as one from before Private Service Connect, which has a VPC peering.
func Peer(before *Cluster) *Cluster {
	c := before.Clone()
	fill(&ensure(&c.PrivateClusterConfig).PeeringName, "gke-n"+randomHex(20)+"-peer")
	return c
}

// UpgradeControlPlane returns GKE's own upgrade to a version or alias. Without one it takes the
// channel's newest that is at most one minor ahead.
func UpgradeControlPlane(version string) Change {
	return Change{Type: pb.Operation_UPGRADE_MASTER, edit: func(env Env, c *Cluster) error {
		offered, _ := env.offer(c.channel())
		reachable := slices.DeleteFunc(slices.Clone(offered), func(v string) bool { return minor(v) > minor(c.CurrentMasterVersion)+1 })
		next := highest(append(reachable, c.CurrentMasterVersion), "latest")
		return updateMasterVersion(env, c, &pb.ClusterUpdate{DesiredMasterVersion: cmp.Or(version, next)})
	}}
}

// UpgradePool returns GKE's own upgrade of a pool to a version, by default the control plane's.
func UpgradePool(pool, version string) Change {
	ch := poolChange(pb.Operation_UPGRADE_NODES, pool, func(env Env, c *Cluster, p *pb.NodePool) (err error) {
		p.Version, err = env.resolveNodes(c, p.Version, version)
		showOwnImage(p)
		return err
	})
	ch.RecreatesNodes, ch.admit = true, nil
	return ch
}

// ProvisionPool returns the operation in which GKE adds a pool of its own.
func ProvisionPool(pool string) Change {
	return Change{Type: pb.Operation_CREATE_NODE_POOL, Pool: pool, edit: func(env Env, c *Cluster) error {
		return c.addPool(env, autoprovisionedPool(c, pool))
	}}
}

// RetirePool returns the operation in which GKE removes a pool that it added.
func RetirePool(pool string) Change {
	ch := DeletePool(pool)
	ch.admit = func(c *Cluster) error {
		if p := c.Pool(pool); p != nil && !p.GetAutoscaling().GetAutoprovisioned() {
			return invented("nap-pools-appear", "Node pool %q was not auto-provisioned.", pool)
		}
		return nil
	}
	return ch
}

// Chore returns an operation of GKE's own that only takes the lock.
func Chore(c *Cluster, kind pb.Operation_Type, pool string) (Change, error) {
	switch kind {
	case pb.Operation_CREATE_CLUSTER, pb.Operation_DELETE_CLUSTER, pb.Operation_CREATE_NODE_POOL, pb.Operation_DELETE_NODE_POOL:
		return Change{}, invented("gke-starts-operations", "An operation of type %s would have to create or delete something.", kind)
	default:
		if _, err := c.FindPool(pool); pool != "" && err != nil {
			return Change{}, err
		}
		return Change{Type: kind, Pool: pool}, nil
	}
}

// KeepStatus undoes, in a freshly loaded cluster, each status that is only what was shown of old.
func (c *Cluster) KeepStatus(old *Cluster, shown *pb.Cluster) {
	if c.Status == shown.Status {
		c.Status = old.Status
	}
	fill(&c.Endpoint, old.Endpoint)
	for i, was := range old.NodePools {
		if p := c.Pool(was.Name); p != nil && p.Status == shown.NodePools[i].Status {
			p.Status = was.Status
		}
	}
}
