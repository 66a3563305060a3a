package plan

import (
	"cmp"
	"slices"
	"strconv"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// A Creation is the making of the request for a new cluster or pool.
type Creation[S, G proto.Message] struct {
	*Planner
	// GKE is the message that is being filled in. It may share lists and maps with Spec.
	Spec S
	GKE  G
	// ClusterSpec is the cluster's whole spec, which a pool joins.
	ClusterSpec *slipwayv1.ClusterSpec
	// Step is the step that sends the request.
	Step *Draft
	// Replaced is the cluster that a new one replaces, or nil.
	Replaced *Live
	// Beside holds the pools that are there before a new pool. WithCluster reports
	// that it is made together with its cluster.
	Beside      []*containerpb.NodePool
	WithCluster bool
}

type (
	clusterCreation = Creation[*slipwayv1.ClusterSpec, *containerpb.Cluster]
	poolCreation    = Creation[*slipwayv1.NodePool, *containerpb.NodePool]
)

func (c *Creation[S, G]) run(settings []*Setting[S, G]) {
	for _, set := range settings {
		if set.Create != nil && (set.AlwaysCreated || slices.ContainsFunc(set.Fields, func(f *spec.Field) bool { return f.IsSet(c.Spec) })) {
			set.Create(c)
		}
	}
}

// newCluster returns the cluster of a create request, with its real pools.
func newCluster(c clusterCreation) *containerpb.Cluster {
	c.ClusterSpec, c.GKE = c.Spec, &containerpb.Cluster{
		Name:       c.Name.Cluster,
		MasterAuth: &containerpb.MasterAuth{ClientCertificateConfig: &containerpb.ClientCertificateConfig{}},
	}
	c.run(c.Catalog.cluster)
	for _, pool := range c.Catalog.ordinaryFirst(c.Spec) {
		g := newPool(poolCreation{Planner: c.Planner, Spec: pool, ClusterSpec: c.Spec, Step: c.Step, Beside: c.GKE.GetNodePools(), WithCluster: true})
		c.GKE.NodePools = append(c.GKE.NodePools, g)
	}
	return c.GKE
}

func newPool(c poolCreation) *containerpb.NodePool {
	c.GKE = &containerpb.NodePool{Name: c.Spec.GetName(), Config: &containerpb.NodeConfig{}, NodeDrainConfig: respectBudgets(nil)}
	c.run(c.Catalog.pool)
	return c.GKE
}

// create adds the step that creates the cluster, and returns it.
func (p *Planner) create(predecessor *Live) *Draft {
	s := p.Declared
	if predecessor != nil {
		s = p.carryOver(*predecessor)
	}
	s = p.Catalog.forCreation(s)
	toCome := p.Catalog.project(p.Name, s)
	observed := p.Catalog.Observe(toCome)
	p.report(p.Catalog.Conflicts(p.Name, field.Merge(observed, s), spec.AsCreated, p.Now))

	create := p.Draft(Step{
		Key: "create", Description: "Create cluster " + p.Name.Cluster, Impact: inPlace,
		Changes: mapped(field.Select(s, field.Set{field.Spec}), func(l field.Leaf) *slipwayv1.FieldChange { return FieldChange(l.Path, "", l.Text) }),
	})
	cluster := newCluster(clusterCreation{Planner: p, Spec: p.Catalog.WithoutAutopilotsOwn(s), Step: create, Replaced: predecessor})
	create.Request.GKE = &containerpb.CreateClusterRequest{Parent: p.Name.Parent(), Cluster: cluster}

	// Planning against the cluster to come shows what GKE ignores at creation,
	// and what cannot apply.
	next := p.Catalog.newPlanner(Input{Name: p.Name, Want: p.Declared, Scope: field.Set{field.Spec}, Live: toCome, Now: p.Now}, p.Declared)
	next.compare(observed)
	next.Cluster.addSteps(where(p.Catalog.cluster, func(set *ClusterSetting) bool { return set.Late }))
	for _, d := range next.drafts {
		d.Behind = cmp.Or(d.Behind, create)
	}
	p.drafts = append(p.drafts, next.drafts...)
	p.plan.Warnings = append(p.plan.Warnings, next.plan.Warnings...)
	return create
}

// forCreation completes a resolved spec as a create request needs it.
func (c *Catalog) forCreation(s *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	if len(s.GetNodePools()) == 0 {
		s = spec.WithDefaultPool(s)
	}
	return c.WithCreationDefaults(s)
}

// Projected returns roughly what GKE will hold once s is created, so that
// changes can be planned meanwhile. What GKE has yet to choose, such as zones
// and address blocks, is empty, and never counts as an immutable difference.
func (c *Catalog) Projected(name spec.Name, s *slipwayv1.ClusterSpec) Live {
	return c.project(name, c.forCreation(c.Resolve(name, s)))
}

// project takes a create request, with GKE's defaults in it, for the cluster that it makes.
func (c *Catalog) project(name spec.Name, s *slipwayv1.ClusterSpec) Live {
	s = c.WithGKEDefaults(name, s)
	cluster := newCluster(clusterCreation{Planner: &Planner{Input: Input{Name: name}, Catalog: c}, Spec: s, Step: &Draft{}})
	cluster.Location, cluster.Status, cluster.CurrentMasterVersion = name.Location, containerpb.Cluster_RUNNING, cluster.GetInitialClusterVersion()
	live, pools := Live{Cluster: cluster, GroupSizes: map[string]int32{}, projected: true}, spec.PoolsByName(s)
	for _, g := range cluster.GetNodePools() {
		g.Status, g.Version = containerpb.NodePool_RUNNING, cluster.GetCurrentMasterVersion()
		if len(g.GetLocations()) == 0 {
			g.Locations = cluster.GetLocations()
		}
		for zone := range spec.ZoneCount(name, s, pools[g.GetName()]) {
			group := g.GetName() + "/" + strconv.Itoa(zone)
			g.InstanceGroupUrls = append(g.InstanceGroupUrls, group)
			live.GroupSizes[group] = g.GetInitialNodeCount()
		}
	}
	return live
}

// Deletion returns the plan that deletes a cluster.
func Deletion(name spec.Name) Plan { return Plan{Steps: []Step{deletion(name)}} }

func deletion(name spec.Name) Step {
	return Step{
		Key: "delete", Description: "Delete cluster " + name.Cluster + " and everything in it", Impact: replaceCluster,
		Request: Request{GKE: &containerpb.DeleteClusterRequest{Name: name.String()}},
	}
}
