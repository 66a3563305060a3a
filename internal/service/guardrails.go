package service

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	configv1 "github.com/slipway/slipway/gen/slipway/config/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/server/config"
	"github.com/slipway/slipway/internal/spec"
)

// assignTeam checks that the caller may give next to its team, and picks the
// team of a new cluster if only one is possible.
func (m *mutation) assignTeam(old, next *slipwayv1.Cluster) error {
	isNew := old.GetRevision() == 0
	if mine := m.TeamsWith(m.role, m.name.Project); isNew && next.GetTeam() == "" && !m.Admin {
		if len(mine) != 1 {
			return fault.New(fault.InvalidSpec, "team", "it is required; use one of %s", strings.Join(mine, ", "))
		}
		next.Team = mine[0]
	}
	switch {
	case next.GetTeam() == old.GetTeam():
		return nil
	case !isNew && !m.Admin:
		return m.needsAdmin("moving a cluster to another team")
	case !m.Admin:
		return m.permit(next.GetTeam(), m.name.String())
	case len(m.config.Teams) == 0 || next.GetTeam() == "": // free text; or the admins' own
		return nil
	}
	team, known := m.config.Team(next.GetTeam())
	if !known {
		return fault.New(fault.InvalidSpec, "team", "there is no team %q; %s", next.GetTeam(), suggest(next.GetTeam(), config.Names(m.config.Teams)))
	}
	if !slices.Contains(team.GetProjects(), m.name.Project) {
		return fault.New(fault.PermissionDenied, "team", "%s was not given the project %s; choose another, or add it to the team", team.GetName(), m.name.Project)
	}
	return nil
}

// checkProjects refuses a spec that would write where its team may not.
func (m *mutation) checkProjects(next *slipwayv1.Cluster) error {
	team, known := m.config.Team(next.GetTeam())
	if !known { // only admins reach such a cluster
		return nil
	}
	var problems fault.List
	targets := spec.WritesTo(m.name, m.placed(next))
	for _, path := range slices.Sorted(maps.Keys(targets)) {
		if project := targets[path]; !slices.Contains(team.GetProjects(), project) {
			problems.Addf(fault.PermissionDenied, path, "this would write in the project %s, which %s was not given; use one of %s",
				project, team.GetName(), strings.Join(team.GetProjects(), ", "))
		}
	}
	return problems.Err()
}

// checkPolicies judges next. What a cluster violated before does not stop a
// change to its record alone, and nothing stops an adoption: both only warn.
func (m *mutation) checkPolicies(old, next *slipwayv1.Cluster, specNamed bool) (warnings []*slipwayv1.Warning, err error) {
	if len(m.config.Policies) == 0 {
		return nil, nil
	}
	var problems fault.List
	before, after := m.asPoliciesSee(old), m.asPoliciesSee(next)
	for _, p := range m.config.Policies {
		holds, failure := p.Rule.Holds(after)
		if holds {
			continue
		}
		message := fmt.Sprintf("policy %s: %s", p.GetName(), p.GetMessage())
		if failure != nil {
			message += fmt.Sprintf(" (its rule could not be evaluated: %v)", failure)
		}
		heldBefore, _ := p.Rule.Holds(before)
		if p.GetAction() == configv1.Policy_WARN || m.adopts || (!specNamed && !heldBefore) {
			warnings = append(warnings, &slipwayv1.Warning{Message: message})
		} else {
			problems.Addf(fault.PolicyViolation, "", "%s", message)
		}
	}
	return warnings, problems.Err()
}

// asPoliciesSee completes a cluster's spec. Unsetting a switch leaves it as it
// is in GKE, so that is what a policy must judge, and not the creation default.
func (m *mutation) asPoliciesSee(c *slipwayv1.Cluster) *slipwayv1.Cluster {
	observed := m.c.Status.GetObserved()
	set, defaulted := field.FlattenSpec(c.GetEffectiveSpec()), field.Leaves(spec.WithCreationDefaults(nil))
	paths := set.Paths()
	var kept field.Set
	for path, value := range field.FlattenSpec(observed) {
		feature := field.Path(strings.TrimSuffix(string(path), ".enabled")) // details imply it
		element, inElement := path.Element()
		isSwitch := (value == "true" || value == "false") && !strings.HasSuffix(string(path), "]")
		if (isSwitch || defaulted.Covers(path)) && !paths.Overlaps(feature) && (!inElement || set.Text(element) != "") {
			kept = append(kept, path)
		}
	}
	seen := proto.CloneOf(c)
	seen.Spec = spec.WithCreationDefaults(field.Overlay(c.GetEffectiveSpec(), observed, kept))
	return seen
}

// checkQuota refuses what would take a team further beyond its quota. Shrinking
// is always allowed, so that a team can get back under one that was lowered.
func (m *mutation) checkQuota(ctx context.Context, old *slipwayv1.Cluster) error {
	next := m.c.Resource
	team, _ := m.config.Team(next.GetTeam())
	quota, joins := team.GetQuota(), old.GetRevision() == 0 || old.GetTeam() != next.GetTeam()
	nodes := m.c.MaxNodes(next)
	grows := nodes > 0 && (joins || nodes > m.c.MaxNodes(old))
	if quota == nil || (!joins && !grows) {
		return nil
	}
	others, err := m.tx.OthersUsage(ctx, m.c)
	if err != nil {
		return err
	}
	var problems fault.List
	if joins && quota.Clusters != nil && others.Clusters >= quota.GetClusters() {
		problems.Addf(fault.QuotaExceeded, "team", "%s has %d clusters, and may have %d; delete one, or ask an admin for more",
			team.GetName(), others.Clusters, quota.GetClusters())
	}
	if grows && quota.Nodes != nil && others.Nodes+int64(nodes) > int64(quota.GetNodes()) {
		problems.Addf(fault.QuotaExceeded, "spec.nodePools", "these can reach %d nodes and the other clusters of %s %d, but it may have %d; lower a size or a maximum, or ask an admin for more",
			nodes, team.GetName(), others.Nodes, quota.GetNodes())
	}
	return problems.Err()
}
