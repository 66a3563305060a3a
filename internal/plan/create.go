package plan

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// create adds the step that creates the cluster, and returns it.
func (p *planner) create(predecessor *Live) *draft {
	s := p.declared
	if predecessor != nil {
		s = p.carryOver(*predecessor)
	}
	s = forCreation(s)
	toCome := project(p.Name, s)
	observed := Observe(p.Name, toCome)
	p.report(creationConflicts(p.Name, s, observed, p.Now))

	cluster := newCluster(p.Name, s)
	cluster.InitialClusterVersion = p.initialVersion(s, predecessor)
	if p.UID != "" {
		cluster.ResourceLabels = withEntry(cluster.GetResourceLabels(), OwnerLabel, p.UID)
	}
	// Only a declared topic is looked for. One that the old cluster published to is there.
	var topic *draft
	if name := topicFor(p.Name, s, nil); name == topicFor(p.Name, p.declared, p.Live.Cluster) {
		topic = p.addTopic(name)
	}
	create := p.draft(Step{
		Key: "create", Description: "Create cluster " + p.Name.Cluster, Impact: inPlace,
		Changes: mapped(field.Select(s, field.Set{field.Spec}), func(l field.Leaf) *slipwayv1.FieldChange { return fieldChange(l.Path, "", l.Text) }),
		Request: Request{GKE: &containerpb.CreateClusterRequest{Parent: p.Name.Parent(), Cluster: cluster}},
	})
	create.behind = topic

	// Planning against the cluster to come shows what GKE ignores at creation,
	// and what cannot apply.
	next := newPlanner(Input{Name: p.Name, Want: p.declared, Scope: field.Set{field.Spec}, Live: toCome, Now: p.Now}, p.declared)
	next.compare(observed)
	next.cluster.addSteps(where(clusterSettings, func(set clusterSetting) bool { return set.late }))
	for _, d := range next.drafts {
		d.behind = cmp.Or(d.behind, create)
	}
	p.drafts = append(p.drafts, next.drafts...)
	p.plan.Warnings = append(p.plan.Warnings, next.plan.Warnings...)
	return create
}

// forCreation completes a resolved spec as a create request needs it.
func forCreation(s *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	if len(s.GetNodePools()) == 0 {
		s = spec.WithDefaultPool(s)
	}
	return spec.WithCreationDefaults(s)
}

// creationConflicts checks s together with what GKE would choose for the rest,
// as the projected cluster shows it.
func creationConflicts(name spec.Name, s, projected *slipwayv1.ClusterSpec, now time.Time) []spec.Conflict {
	whole := field.Merge(projected, s)
	if len(whole.GetNodeLocations()) == 0 {
		for i := range spec.ZoneCount(name, s, nil) {
			whole.NodeLocations = append(whole.NodeLocations, strconv.Itoa(i)) // only their number matters
		}
	}
	n, home := whole.GetNetworking(), "projects/"+name.Project+"/"
	n.Network = spec.Network(name, whole)
	conflicts := spec.Conflicts(name, whole, now)
	if !strings.HasPrefix(n.GetNetwork(), home) && n.GetPodRange() == "" && n.GetPodCidr() == "" {
		conflicts = append(conflicts, spec.Conflict{
			Field: "spec.networking.podRange", Message: "GKE cannot make ranges in a Shared VPC: name an existing secondary range of the subnetwork",
		})
	}
	return conflicts
}

// newCluster returns the cluster of a create request, with its real pools.
func newCluster(name spec.Name, s *slipwayv1.ClusterSpec) *containerpb.Cluster {
	c := &containerpb.Cluster{
		Name:       name.Cluster,
		MasterAuth: &containerpb.MasterAuth{ClientCertificateConfig: &containerpb.ClientCertificateConfig{}},
	}
	if s.GetMode() == slipwayv1.ClusterSpec_AUTOPILOT {
		ruled := mapped(spec.AutopilotRules(), func(r spec.AutopilotRule) field.Path { return r.Field })
		s = field.Overlay(s, nil, ruled)
		c.IpAllocationPolicy = &containerpb.IPAllocationPolicy{UseIpAliases: true}
		// Autopilot ignores the count, but has been known to insist on one.
		c.InitialNodeCount = 1 //nolint:staticcheck // there is no other way to say it
	}
	build(clusterSettings, name, s, c)
	besideCPUs := false
	for _, pool := range ordinaryFirst(s.GetNodePools()) {
		c.NodePools = append(c.NodePools, newPool(name, s, pool, besideCPUs))
		besideCPUs = besideCPUs || len(pool.GetAccelerators()) == 0
	}
	return c
}

func build[S, G proto.Message](settings []setting[S, G], name spec.Name, s S, g G) {
	for _, set := range settings {
		if set.create != nil && slices.ContainsFunc(set.fields, func(f string) bool { return has(s, f) }) {
			set.create(name, s, g)
		}
	}
}

// Deletion returns the plan that deletes a cluster.
func Deletion(name spec.Name) Plan { return Plan{Steps: []Step{deletion(name)}} }

func deletion(name spec.Name) Step {
	return Step{
		Key: "delete", Description: "Delete cluster " + name.Cluster + " and everything in it", Impact: replaceCluster,
		Request: Request{GKE: &containerpb.DeleteClusterRequest{Name: name.String()}},
	}
}
