package settings

import (
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

var (
	zones     = spec.ClusterField("nodeLocations")
	poolZones = spec.PoolField("nodeLocations")
)

const removingAZone = "Removing a zone deletes its nodes, and counts as `RECREATE_NODES`."

var zonesSetting = &clusterSetting{
	Title: "the zones", Fields: fields{zones},
	Rules: rules{{
		Field: zones, Note: removingAZone + " GKE moves every pool; those with zones of their own are moved back.",
		Check: func(c spec.Checker) {
			checkZones(c, c.Cluster.GetNodeLocations())
			if c.Name.Zonal() && !slices.Contains(c.Cluster.GetNodeLocations(), c.Name.Location) {
				c.Refusef("a zonal cluster's zones must include its own: add %s", c.Name.Location)
			}
		},
		GKEDefault: func(p spec.Part, _ *spec.Field) {
			if p.Name.Zonal() {
				p.Cluster.NodeLocations = []string{p.Name.Location}
			}
		},
	}},
	Read: func(_ plan.Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
		s.NodeLocations = c.GetLocations()
	},
	Create: func(c *clusterCreation) { c.GKE.Locations = c.Spec.GetNodeLocations() },
	Change: changeZones,
}

var poolZonesSetting = &poolSetting{
	Fields: fields{poolZones}, UnsettledBy: fields{zones}, After: fields{zones}, Capacity: true,
	Rules: rules{{Field: poolZones, Note: removingAZone, Check: func(c spec.Checker) { checkZones(c, c.Pool.GetNodeLocations()) }}},
	Read:  func(_ plan.Live, g *containerpb.NodePool, s *slipwayv1.NodePool) { s.NodeLocations = g.GetLocations() },
	Derive: func(d *poolDerivation) {
		if slices.Equal(d.Spec.GetNodeLocations(), d.Observed.GetNodeLocations()) {
			d.Drop(poolZones)
		}
	},
	Create: func(c *poolCreation) { c.GKE.Locations = c.Spec.GetNodeLocations() },
	Change: func(e *poolEdit) { movePool(e.Planner, e.Pool, e.Got.GetNodeLocations(), e.Target.GetNodeLocations()) },
}

func checkZones(c spec.Checker, zones []string) {
	for _, zone := range zones {
		if region := c.Name.Region(); spec.RegionOf(zone) != region || zone == region {
			c.Refusef("%q is not a zone of the cluster's region: use one such as %s-b", zone, region)
		}
	}
}

// changeZones adds zones and then removes others, as one call cannot do both.
// Each call overwrites the zones of every pool.
func changeZones(e *clusterEdit) {
	from, to := e.Got.GetNodeLocations(), e.Target.GetNodeLocations()
	move := func(qualifier, description string, zones []string) {
		d := e.Add(&containerpb.ClusterUpdate{DesiredLocations: zones}).As(qualifier, description)
		loses := func(g *containerpb.NodePool) bool { return len(minus(g.GetLocations(), zones)) > 0 }
		if qualifier == "remove" || slices.ContainsFunc(e.Live.Pools(), loses) {
			d.Impact = recreateNodes
		}
	}
	if added := minus(to, from); len(added) > 0 {
		move("add", "Add the zones "+strings.Join(added, ", "), union(from, to))
	}
	if removed := minus(from, to); len(removed) > 0 {
		move("remove", "Remove the zones "+strings.Join(removed, ", "), to)
	}
	for _, g := range e.Staying() {
		own := e.DeclaredPool(g.GetName()).GetNodeLocations()
		switch {
		case len(own) > 0 && !slices.Equal(own, to):
			movePool(e.Planner, g.GetName(), to, own)
		case len(own) == 0 && !slices.Equal(union(g.GetLocations(), nil), from):
			e.Warnf(zones.Path(), "GKE also moves pool %s to these zones, from %s", g.GetName(), strings.Join(g.GetLocations(), ", "))
		}
	}
}

// movePool adds the step that changes a pool's zones, unless the plan has it.
// The request holds nothing else, which would reach only the new nodes.
func movePool(p *plan.Planner, name string, from, to []string) {
	at := poolZones.In(name)
	if slices.ContainsFunc(p.Drafts(), func(d *plan.Draft) bool { return d.Key == string(at) }) {
		return
	}
	list := func(zones []string) string { return "[" + strings.Join(zones, ", ") + "]" }
	p.Draft(plan.Step{
		Key: string(at), Description: "Move pool " + name + " to the zones " + strings.Join(to, ", "),
		Changes: []*slipwayv1.FieldChange{plan.FieldChange(at, list(from), list(to))},
		Impact:  choose(len(minus(from, to)) > 0, recreateNodes, inPlace), Pool: name,
		Request: p.Address(name, &containerpb.UpdateNodePoolRequest{Locations: to}),
	}, at).Follows = field.Set{zones.Path()}
}
