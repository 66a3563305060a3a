package admission

import (
	"maps"
	"slices"
	"strings"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

// assignTeam checks that the caller may give next to its team, and picks the
// team of a new cluster if only one is possible.
func (d *decider) assignTeam(old, next *slipwayv1.Cluster) error {
	isNew := old.GetRevision() == 0
	if mine := d.access.teamsWith(d.role(), d.name.Project); isNew && next.GetTeam() == "" && !d.access.Admin {
		if len(mine) != 1 {
			return fault.New(fault.InvalidSpec, "team", "it is required; use one of %s", strings.Join(mine, ", "))
		}
		next.Team = mine[0]
	}
	switch {
	case next.GetTeam() == old.GetTeam():
		return nil
	case !isNew && !d.access.Admin:
		return d.access.CheckAdmin("moving a cluster to another team")
	case !d.access.Admin:
		return d.access.CheckTeam(d.role(), next.GetTeam(), d.name.Project)
	case len(d.config.Teams) == 0 || next.GetTeam() == "": // free text; or the admins' own
		return nil
	}
	team, known := d.config.Team(next.GetTeam())
	if !known {
		return fault.New(fault.InvalidSpec, "team", "there is no team %q; %s", next.GetTeam(), suggest(next.GetTeam(), d.config.Teams))
	}
	if !slices.Contains(team.GetProjects(), d.name.Project) {
		return fault.New(fault.PermissionDenied, "team", "%s was not given the project %s; choose another, or add it to the team", team.GetName(), d.name.Project)
	}
	return nil
}

// checkProjects refuses a spec that would write where its team may not.
func (d *decider) checkProjects(next *slipwayv1.Cluster) error {
	team, known := d.config.Team(next.GetTeam())
	if !known { // only admins reach such a cluster
		return nil
	}
	var problems fault.List
	targets := settings.WritesTo(d.name, d.placed(next))
	for _, path := range slices.Sorted(maps.Keys(targets)) {
		if project := targets[path]; !slices.Contains(team.GetProjects(), project) {
			problems.Addf(fault.PermissionDenied, path, "this would write in the project %s, which %s was not given; use one of %s",
				project, team.GetName(), strings.Join(team.GetProjects(), ", "))
		}
	}
	return problems.Err()
}

// checkQuota refuses what would take a team further beyond its quota. Shrinking
// is always allowed, so that a team can get back under one that was lowered.
func (d *decider) checkQuota() error {
	team, _ := d.config.Team(d.Record.Resource.GetTeam())
	quota := team.GetQuota()
	if quota == nil {
		return nil
	}
	nodes, joins := d.Record.MaxNodes(), d.before == nil || d.before.Resource.GetTeam() != team.GetName()
	grows := nodes > 0 && (joins || nodes > d.before.MaxNodes())
	if !joins && !grows {
		return nil
	}
	others, known := d.facts.Usage[team.GetName()]
	if !known {
		return &Need{Usage: team.GetName()}
	}
	var problems fault.List
	if joins && quota.Clusters != nil && others.Clusters >= int(quota.GetClusters()) {
		problems.Addf(fault.QuotaExceeded, "team", "%s has %d clusters, and may have %d; delete one, or ask an admin for more",
			team.GetName(), others.Clusters, quota.GetClusters())
	}
	if grows && quota.Nodes != nil && others.Nodes+nodes > int(quota.GetNodes()) {
		problems.Addf(fault.QuotaExceeded, spec.NodePools.Path(), "these can reach %d nodes and the other clusters of %s %d, but it may have %d; lower a size or a maximum, or ask an admin for more",
			nodes, team.GetName(), others.Nodes, quota.GetNodes())
	}
	return problems.Err()
}
