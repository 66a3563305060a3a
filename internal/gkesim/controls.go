package gkesim

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/internal/gkesim/model"
)

// Cluster returns a copy of the cluster as GetCluster would, or nil. It is not logged as a call.
func (s *Sim) Cluster(name string) *pb.Cluster {
	defer s.enter()()
	c, _, err := s.find(model.ClusterName, name)
	if err != nil {
		return nil
	}
	return proto.CloneOf(c.view)
}

// Clusters returns a copy of every cluster, by full name.
func (s *Sim) Clusters() map[string]*pb.Cluster {
	defer s.enter()()
	all := map[string]*pb.Cluster{}
	for _, p := range s.projects {
		for ref, c := range p.clusters {
			all[ref.String()] = proto.CloneOf(c.view)
		}
	}
	return all
}

// PutCluster stores a cluster as given, past every rule: a recorded one, or a change from outside.
// With another id than the stored one it is another cluster, which has taken the name.
func (s *Sim) PutCluster(name string, given *pb.Cluster) error {
	ref, err := model.Parse(model.ClusterName, name)
	if err != nil {
		return err
	}
	if given == nil {
		return errors.New("the cluster is nil: use RemoveCluster to remove one")
	}
	defer s.enter()()
	c := cmp.Or(s.project(ref.Project).clusters[ref], &cluster{})
	state := model.Load(s.env(), ref, given, c.state)
	if c.state != nil && c.state.Id != state.Id {
		s.store(c, nil)
		c = &cluster{}
	}
	if len(c.running) > 0 {
		// A copy that was read meanwhile says RECONCILING, which must not outlast the operation.
		state.KeepStatus(c.state, c.view)
	}
	s.store(c, state)
	s.recreateStaleNodes(c)
	return nil
}

// RemoveCluster deletes a cluster from outside, at once and with no operation. There may be none.
func (s *Sim) RemoveCluster(name string) {
	defer s.enter()()
	if c, _, err := s.find(model.ClusterName, name); err == nil {
		s.store(c, nil)
	}
}

// PoolSize returns how many nodes a pool has in each zone.
func (s *Sim) PoolSize(cluster, pool string) (perZone int32, err error) {
	defer s.enter()()
	c, _, err := s.find(model.ClusterName, cluster)
	if err != nil {
		return 0, err
	}
	p, err := c.state.FindPool(pool)
	if err != nil {
		return 0, err
	}
	return c.state.PoolSize(p), nil
}

// SetPoolSize resizes a pool as the autoscaler does: only its instance groups show it.
func (s *Sim) SetPoolSize(cluster, pool string, perZone int32) error {
	defer s.enter()()
	c, _, err := s.find(model.ClusterName, cluster)
	if err != nil {
		return err
	}
	state, err := model.Autoscale(c.state, pool, perZone)
	if err != nil {
		return err
	}
	s.store(c, state)
	s.countLater(c)
	return nil
}

// StalePools returns the pools whose nodes GKE has yet to recreate for an earlier change.
func (s *Sim) StalePools(cluster string) []string {
	defer s.enter()()
	c, _, err := s.find(model.ClusterName, cluster)
	if err != nil {
		return nil
	}
	return slices.Sorted(maps.Keys(c.state.Stale))
}

// MakePeered gives a cluster and its network the VPC peering that older private clusters have.
func (s *Sim) MakePeered(cluster string) (peering string, err error) {
	defer s.enter()()
	c, _, err := s.find(model.ClusterName, cluster)
	if err != nil {
		return "", err
	}
	s.store(c, model.Peer(c.state))
	return c.state.PrivateClusterConfig.PeeringName, nil
}

// SetMissingZones makes lists partial: they name these zones, and leave out what is in them or in
// their regions. With no zones, lists are whole again.
func (s *Sim) SetMissingZones(zones ...string) {
	defer s.enter()()
	s.missingZones = slices.Clone(zones)
}

// SetStockouts fails every operation that needs more nodes in one of these zones. A pool that
// failed so in a working cluster keeps trying, and recovers when its zones are no longer listed.
func (s *Sim) SetStockouts(zones ...string) {
	defer s.enter()()
	s.world.Stockouts = slices.Clone(zones)
	for _, p := range s.projects {
		for _, c := range slices.Collect(maps.Values(p.clusters)) {
			s.store(c, model.Restock(s.env(), c.state))
		}
	}
}

// A Subnet describes a subnetwork and its ranges.
type Subnet = model.Subnet

// PutSubnet describes a subnet. Until then it is taken to have every range that is named.
func (s *Sim) PutSubnet(subnet Subnet) error {
	if err := subnet.Validate(); err != nil {
		return err
	}
	defer s.enter()()
	subnet.Ranges = maps.Clone(subnet.Ranges)
	s.world.Subnets[subnet.Name] = subnet
	return nil
}

// Versions returns a copy of what GetServerConfig offers.
func (s *Sim) Versions() *pb.ServerConfig {
	defer s.enter()()
	return proto.CloneOf(s.world.Versions)
}

// SetVersions replaces what GetServerConfig offers, as when GKE releases or withdraws a version.
func (s *Sim) SetVersions(config *pb.ServerConfig) error {
	if config.GetDefaultClusterVersion() == "" || len(config.ValidMasterVersions) == 0 || len(config.ValidImageTypes) == 0 {
		return errors.New("defaultClusterVersion, validMasterVersions and validImageTypes are required: start from the current configuration")
	}
	defer s.enter()()
	s.world.Versions = proto.CloneOf(config)
	return nil
}
