package config

import (
	"slices"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/service/auth"
)

// A Role is what a caller may do. Each includes those below it.
type Role = slipwayv1.Team_Role

// The roles.
const (
	Viewer = slipwayv1.Team_VIEWER
	Editor = slipwayv1.Team_EDITOR
	Admin  = slipwayv1.Team_ADMIN
)

// Access is what one caller may do. The zero value allows nothing.
type Access struct {
	Caller string
	Admin  bool
	// Teams is those that the caller has a role in; for an admin, all.
	Teams []*slipwayv1.Team
}

// AccessOf returns what a caller may do.
func (c *Config) AccessOf(caller auth.Caller) Access {
	among := func(members []string) bool {
		return slices.ContainsFunc(members, func(m string) bool { return m == caller.Name || slices.Contains(caller.Groups, m) })
	}
	if among(c.admins) {
		return c.AdminAccess(caller.Name)
	}
	access := Access{Caller: caller.Name}
	for _, team := range c.Teams {
		if edits := among(team.GetEditors()); edits || among(team.GetViewers()) {
			membership := &slipwayv1.Team{Name: team.GetName(), Projects: team.GetProjects(), Role: Viewer}
			if edits {
				membership.Role = Editor
			}
			access.Teams = append(access.Teams, membership)
		}
	}
	return access
}

// AdminAccess lets the named caller do anything.
func (c *Config) AdminAccess(caller string) Access {
	access := Access{Caller: caller, Admin: true}
	for _, team := range c.Teams {
		access.Teams = append(access.Teams, &slipwayv1.Team{Name: team.GetName(), Projects: team.GetProjects(), Role: Admin})
	}
	return access
}

// TeamsWith names the teams in which the caller has a role, and that have the
// project; any project if that is "".
func (a Access) TeamsWith(role Role, project string) (teams []string) {
	for _, team := range a.Teams {
		if team.GetRole() >= role && (project == "" || slices.Contains(team.GetProjects(), project)) {
			teams = append(teams, team.GetName())
		}
	}
	return teams
}

// Has reports whether the caller has a role over a team's clusters in a project.
func (a Access) Has(role Role, team, project string) bool {
	return a.Admin || slices.Contains(a.TeamsWith(role, project), team)
}
