package admission

import (
	"slices"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
)

// A Role is what a caller may do. Each includes those below it.
type Role = slipwayv1.Team_Role

// The roles.
const (
	Viewer = slipwayv1.Team_VIEWER
	Editor = slipwayv1.Team_EDITOR
	Admin  = slipwayv1.Team_ADMIN
)

// An Actor is who asks.
type Actor = cluster.Actor

func isAmong(caller Actor, members []string) bool {
	return slices.ContainsFunc(members, func(m string) bool { return m == caller.Name || slices.Contains(caller.Groups, m) })
}

// Access is what one caller may do. The zero value allows nothing.
type Access struct {
	Caller string
	Admin  bool
	// Teams is those that the caller has a role in; for an admin, all.
	Teams []*slipwayv1.Team
}

// AccessOf returns what a caller may do.
func (c *Config) AccessOf(caller Actor) Access {
	if caller.Anonymous || isAmong(caller, c.Admins) {
		return c.adminAccess(caller.Name)
	}
	access := Access{Caller: caller.Name}
	for _, team := range c.Teams {
		if edits := isAmong(caller, team.GetEditors()); edits || isAmong(caller, team.GetViewers()) {
			membership := &slipwayv1.Team{Name: team.GetName(), Projects: team.GetProjects(), Role: Viewer}
			if edits {
				membership.Role = Editor
			}
			access.Teams = append(access.Teams, membership)
		}
	}
	return access
}

func (c *Config) adminAccess(caller string) Access {
	access := Access{Caller: caller, Admin: true}
	for _, team := range c.Teams {
		access.Teams = append(access.Teams, &slipwayv1.Team{Name: team.GetName(), Projects: team.GetProjects(), Role: Admin})
	}
	return access
}

// teamsWith names the teams in which the caller has a role, and that have the
// project; any project if that is "".
func (a Access) teamsWith(role Role, project string) (teams []string) {
	for _, team := range a.Teams {
		if team.GetRole() >= role && (project == "" || slices.Contains(team.GetProjects(), project)) {
			teams = append(teams, team.GetName())
		}
	}
	return teams
}

// CheckProject refuses a caller who has the role over no cluster in the project;
// in any project, if that is "".
func (a Access) CheckProject(role Role, project string) error {
	switch {
	case a.Admin:
		return nil
	case role == Admin:
		return a.CheckAdmin("this")
	case len(a.teamsWith(role, "")) == 0:
		return a.denied(role, "in any team")
	case len(a.teamsWith(role, project)) == 0:
		return a.denied(role, "in a team that has the project "+project)
	default:
		return nil
	}
}

// CheckTeam refuses a caller who lacks the role over a team's clusters in a project.
func (a Access) CheckTeam(role Role, team, project string) error {
	if a.Admin || slices.Contains(a.teamsWith(role, project), team) {
		return nil
	}
	return a.denied(role, "in the team that this belongs to")
}

// CheckAdmin refuses anyone but an admin. what is the thing that takes one.
func (a Access) CheckAdmin(what string) error {
	if a.Admin {
		return nil
	}
	return fault.New(fault.PermissionDenied, "", "%s takes an admin, which %s is not; ask one", what, a.Caller)
}

func (a Access) denied(role Role, where string) error {
	name := map[Role]string{Viewer: "a viewer or an editor", Editor: "an editor", Admin: "an admin"}[role]
	return fault.New(fault.PermissionDenied, "", "%s is not %s %.100s; ask an admin for access", a.Caller, name, where)
}
