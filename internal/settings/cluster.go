package settings

import (
	"cmp"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

var (
	description  = spec.ClusterField("description")
	fleet        = spec.ClusterField("fleet")
	fleetProject = fleet.Child("project")
)

var modeSetting = &clusterSetting{
	Fields: fields{spec.Mode},
	Rules: rules{{
		Field: spec.Mode, Default: spec.Const(slipwayv1.ClusterSpec_STANDARD),
		Conflicts: func(c spec.Checker) {
			if c.Autopilot() && c.Name.Zonal() {
				c.Refusef("Autopilot clusters are regional: create it in %s, or use STANDARD", c.Name.Region())
			}
		},
	}},
	Read: func(live plan.Live, _ *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
		s.Mode = choose(live.Autopilot(), slipwayv1.ClusterSpec_AUTOPILOT, slipwayv1.ClusterSpec_STANDARD)
	},
	Create: func(c *clusterCreation) {
		if c.Spec.GetMode() == slipwayv1.ClusterSpec_AUTOPILOT {
			c.GKE.Autopilot = &containerpb.Autopilot{Enabled: true}
			c.GKE.IpAllocationPolicy = &containerpb.IPAllocationPolicy{UseIpAliases: true}
			// Autopilot ignores the count, but has been known to insist on one.
			c.GKE.InitialNodeCount = 1 //nolint:staticcheck // there is no other way to say it
		}
	},
}

var descriptionSetting = clusterValue[string]{
	Rule:       spec.Rule{Field: description, Exception: "GKE takes a description at creation only, so a new one is kept in Slipway's record alone"},
	RecordOnly: true,
	Read:       (*containerpb.Cluster).GetDescription,
	Create:     func(c *containerpb.Cluster, text string) { c.Description = text },
	AdjustWant: func(s *clusterSubject) {
		if s.Want.GetDescription() != s.Got.GetDescription() {
			s.Inapplicable(description)
		}
	},
}.setting()

var fleetSetting = &clusterSetting{
	Title: "the fleet", Fields: fields{fleet},
	Rules: rules{{
		Field: fleetProject, Format: spec.ProjectID, Note: "Moving to another fleet leaves the old one first.",
		Exception: "it cannot be compared in a cluster that is in a fleet already, if GKE gives that project by its number",
	}},
	Read: func(_ plan.Live, c *containerpb.Cluster, s *slipwayv1.ClusterSpec) {
		s.Fleet = &slipwayv1.Fleet{Enabled: new(c.GetFleet().GetProject() != ""), Project: c.GetFleet().GetProject()}
	},
	Create: func(c *clusterCreation) {
		if c.Spec.GetFleet().GetEnabled() {
			c.GKE.Fleet = fleetOf(c.Name, c.Spec)
		}
	},
	AdjustWant: func(s *clusterSubject) {
		project := s.Got.GetFleet().GetProject()
		if project == "" || strings.Trim(project, "0123456789") != "" {
			return
		}
		switch applied := s.Catalog.Resolve(s.Name, field.WithoutPools(s.Applied)); {
		case !applied.GetFleet().GetEnabled():
			s.Inapplicable(fleetProject)
		case fleetOf(s.Name, applied).GetProject() != fleetOf(s.Name, s.Want).GetProject():
			s.Unverifiable(fleetProject, "GKE names the fleet's project by its number, "+project+"; set fleet.enabled to false first, and then join the new one")
		default:
			s.Forget(fleetProject)
		}
	},
	Change: func(e *clusterEdit) {
		if e.Got.GetFleet().GetEnabled() {
			e.Add(&containerpb.ClusterUpdate{DesiredFleet: &containerpb.Fleet{}}).As("leave", "Leave the fleet of "+e.Got.GetFleet().GetProject())
		}
		if next := fleetOf(e.Name, e.Target); e.Target.GetFleet().GetEnabled() {
			next.MembershipType = e.GKE.GetFleet().GetMembershipType()
			d := e.Add(&containerpb.ClusterUpdate{DesiredFleet: next}).As("join", "Join the fleet of "+next.GetProject())
			if e.Got.GetFleet().GetEnabled() { // as the plan will show it once the old one is left
				d.Changes = append(d.Changes, plan.FieldChange(fleet.Path().Child("enabled"), "false", "true"))
			}
		}
	},
}

func fleetOf(name spec.Name, s *slipwayv1.ClusterSpec) *containerpb.Fleet {
	return &containerpb.Fleet{Project: cmp.Or(s.GetFleet().GetProject(), name.Project)}
}
