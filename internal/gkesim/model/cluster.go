// Package model is what GKE does to a cluster: its defaults, rewrites, refusals and late failures.
//
// It does no I/O and keeps no state. Each rule has a name and says whether its wording was observed
// on real GKE or had to be invented.
//
//nolint:staticcheck // GKE still reads and fills its deprecated fields.
package model

import (
	"crypto/rand"
	"encoding/hex"
	"iter"
	"maps"
	"slices"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
)

// Env is the world around a cluster.
type Env struct {
	Now time.Time
	// Epoch anchors the end-of-support dates, so that they never all lie in the past.
	Epoch    time.Time
	Versions *pb.ServerConfig
	// Subnets holds the subnets that were described, by name. Any other is taken to exist.
	Subnets map[string]Subnet
	// Topics holds the labels of each Pub/Sub topic.
	Topics map[string]map[string]string
	// Stockouts lists the zones that have no machines left.
	Stockouts []string
	// InNetwork yields the clusters of a VPC network.
	InNetwork func(network string) iter.Seq[*Cluster]

	AllowNoChannel bool
	ReplaceAddons  bool
}

// A Cluster is what the API shows of a cluster, and what GKE keeps to itself.
// Once handed out it is never changed, so that replies can share it.
type Cluster struct {
	*pb.Cluster
	Ref Name
	// Sizes holds the target size of each instance group, by its link.
	Sizes map[string]int32
	// Stale lists, by pool, the settings that its nodes will get only when they are recreated.
	Stale map[string][]string

	// ownsPodRange holds the pools for which GKE made a range, as replies never show create_pod_range.
	ownsPodRange map[string]bool
	rotatingIP   bool
}

// Clone returns a copy that may be changed.
func (c *Cluster) Clone() *Cluster {
	clone := *c
	clone.Cluster = proto.CloneOf(c.Cluster)
	clone.Sizes = maps.Clone(c.Sizes)
	clone.Stale = maps.Clone(c.Stale)
	clone.ownsPodRange = maps.Clone(c.ownsPodRange)
	return &clone
}

func newCluster(ref Name, api *pb.Cluster) *Cluster {
	return &Cluster{
		Cluster: proto.CloneOf(api), Ref: ref,
		Sizes: map[string]int32{}, Stale: map[string][]string{}, ownsPodRange: map[string]bool{},
	}
}

// Pool returns the named pool, or nil.
func (c *Cluster) Pool(name string) *pb.NodePool {
	for _, p := range c.NodePools {
		if p.Name == name {
			return p
		}
	}
	return nil
}

// FindPool returns the named pool, or GKE's answer when there is none.
func (c *Cluster) FindPool(name string) (*pb.NodePool, error) {
	if p := c.Pool(name); p != nil {
		return p, nil
	}
	return nil, Observed.Refuse(codes.NotFound, "not-found", "Not found: node pool %q not found.", name)
}

func (c *Cluster) removePool(name string) {
	c.NodePools = slices.DeleteFunc(c.NodePools, func(p *pb.NodePool) bool { return p.Name == name })
	delete(c.Stale, name)
	delete(c.ownsPodRange, name)
}

// mirrorPools refreshes the cluster's own fields that repeat what its pools say.
func (c *Cluster) mirrorPools() {
	c.NodeConfig, c.InstanceGroupUrls = nil, nil
	for i, p := range c.NodePools {
		if i == 0 {
			c.NodeConfig = proto.CloneOf(p.Config)
		}
		if i == 0 || compareVersions(p.Version, c.CurrentNodeVersion) < 0 {
			c.CurrentNodeVersion = p.Version
		}
		c.InstanceGroupUrls = append(c.InstanceGroupUrls, p.InstanceGroupUrls...)
	}
	maps.DeleteFunc(c.Sizes, func(link string, _ int32) bool { return !slices.Contains(c.InstanceGroupUrls, link) })
}

// shortID is the part of the id that GKE puts into the names of what it makes for a cluster.
func (c *Cluster) shortID() string { return cut(c.Id, 8) }

// ensure returns the message in a field, after putting an empty one there if it had none.
func ensure[M any](field **M) *M {
	if *field == nil {
		*field = new(M)
	}
	return *field
}

// fill sets a field that has its zero value.
func fill[T comparable](field *T, value T) {
	var zero T
	if *field == zero {
		*field = value
	}
}

// overlay sets a field unless the new value was left out.
func overlay[T comparable](field *T, value T) {
	var zero T
	if value != zero {
		*field = value
	}
}

func cut(s string, length int) string { return s[:min(len(s), length)] }

func randomHex(digits int) string {
	b := make([]byte, digits/2)
	_, _ = rand.Read(b) // Documented never to fail.
	return hex.EncodeToString(b)
}
