// Package gkesim is a stand-in for Google Kubernetes Engine, as awkward as the real one.
//
// It serves the Container API over gRPC and REST, the few Compute and Pub/Sub calls that go with it,
// and controls for tests, all on one port. Package model holds GKE's rules; this package holds the
// state, the clock and the transports. docs/simulator.md is the manual.
package gkesim

import (
	"cmp"
	"iter"
	"sync"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/internal/gkesim/model"
)

// Options configure a simulator. The zero value is GKE as it is today, with instant operations.
type Options struct {
	// OpTime is how long an operation takes. With 0 it is still returned unfinished, and is done by the next call.
	OpTime time.Duration
	Quotas Quotas
	// Versions is what GetServerConfig offers; by default 1.31 to 1.36.
	Versions *pb.ServerConfig
	// ComputePageSize caps a page of instance groups; by default at Compute's 500.
	ComputePageSize int
	// AllowNoChannel lets clusters opt out of release channels, as GKE lets only its older customers.
	AllowNoChannel bool
	// ReplaceAddons makes an update of add-ons reset those that it omits. Clients rely on their being
	// kept, but no recording settles it.
	ReplaceAddons bool
}

// A Sim is one simulated GKE. All its methods are safe for concurrent use.
type Sim struct {
	opTime   time.Duration
	pageSize int

	mu       sync.Mutex
	clock    clock
	world    model.Env
	projects map[string]*project
	networks map[string]*network
	// operations are by id, which is unique across projects.
	operations map[string]*operation
	started    int
	holds      int
	held       []*operation

	calls        []Call
	faults       []*Fault
	quotas       Quotas
	missingZones []string
	access       Access
}

type project struct {
	clusters          map[model.Name]*cluster
	operations        []*operation
	computeOperations map[string]*computeOperation
	reads, writes     rate
}

type network struct {
	clusters map[model.Name]*cluster
	peerings map[string]*Peering
}

// A cluster is one incarnation of a name, with what is happening to it.
type cluster struct {
	state *model.Cluster
	// view is state as the API shows it while operations run. Replies share it, so it is never changed.
	view    *pb.Cluster
	running []*operation
	gone    bool
	// nextWindow is when a timer will next look for nodes to recreate.
	nextWindow time.Time
	censusDue  bool

	workloads       workloads
	kubernetesCalls []string
}

// New returns an empty simulator.
func New(options Options) *Sim {
	s := &Sim{
		opTime:     options.OpTime,
		pageSize:   cmp.Or(max(options.ComputePageSize, 0), computePageSize),
		quotas:     options.Quotas,
		projects:   map[string]*project{},
		networks:   map[string]*network{},
		operations: map[string]*operation{},
	}
	s.world = model.Env{
		Epoch:          time.Now(),
		Versions:       cmp.Or(proto.CloneOf(options.Versions), model.DefaultVersions()),
		Subnets:        map[string]model.Subnet{},
		Topics:         map[string]map[string]string{},
		InNetwork:      s.inNetwork,
		AllowNoChannel: options.AllowNoChannel,
		ReplaceAddons:  options.ReplaceAddons,
	}
	return s
}

// enter locks the simulator and brings it up to the present. Use it as "defer s.enter()()".
func (s *Sim) enter() (leave func()) {
	s.mu.Lock()
	s.clock.catchUp()
	return s.mu.Unlock
}

func (s *Sim) env() model.Env {
	env := s.world
	env.Now = s.clock.now
	return env
}

func (s *Sim) project(id string) *project {
	if s.projects[id] == nil {
		s.projects[id] = &project{clusters: map[model.Name]*cluster{}, computeOperations: map[string]*computeOperation{}}
	}
	return s.projects[id]
}

func (s *Sim) network(name string) *network {
	if s.networks[name] == nil {
		s.networks[name] = &network{clusters: map[model.Name]*cluster{}, peerings: map[string]*Peering{}}
	}
	return s.networks[name]
}

func (s *Sim) inNetwork(name string) iter.Seq[*model.Cluster] {
	return func(yield func(*model.Cluster) bool) {
		for _, c := range s.network(name).clusters {
			if !yield(c.state) {
				return
			}
		}
	}
}

// find returns the cluster that a name of the given kind lies in, and the pool's name if it has one.
func (s *Sim) find(kind model.Kind, name string) (c *cluster, pool string, err error) {
	ref, err := model.Parse(kind, name)
	if err != nil {
		return nil, "", err
	}
	pool, ref.Pool = ref.Pool, ""
	if c = s.project(ref.Project).clusters[ref]; c == nil {
		return nil, "", ref.NotFound()
	}
	return c, pool, nil
}

// store makes state the cluster's own, or removes the cluster if it is nil.
func (s *Sim) store(c *cluster, state *model.Cluster) {
	if old := c.state; old != nil {
		delete(s.project(old.Ref.Project).clusters, old.Ref)
		delete(s.network(old.VPC()).clusters, old.Ref)
	}
	if state == nil {
		c.gone = true
		return
	}
	c.state = state
	s.project(state.Ref.Project).clusters[state.Ref] = c
	vpc := s.network(state.VPC())
	vpc.clusters[state.Ref] = c
	if name := state.GetPrivateClusterConfig().GetPeeringName(); name != "" && vpc.peerings[name] == nil {
		vpc.peerings[name] = newPeering(name)
	}

	if len(c.running) > 0 {
		state = state.Clone()
		for _, op := range c.running {
			op.change.Show(state)
		}
	}
	c.view = state.Cluster
}
