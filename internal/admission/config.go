package admission

import (
	"slices"

	configv1 "github.com/slipway/slipway/gen/slipway/config/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/admission/policy"
	"github.com/slipway/slipway/internal/document"
)

// A Config is the rules of one version of the configuration file. It never
// changes, so a change is decided by one version throughout.
type Config struct {
	Admins       []string
	Teams        []*configv1.Team
	Classes      []Class
	Policies     []Policy
	AddressPools []AddressPool
	Approvals    []ApprovalRule
	// Inspected has the projects that have opted in to inspection. InspectAll stands for every one.
	Inspected  map[string]bool
	InspectAll bool
}

// A Class is a starting point for clusters.
type Class struct {
	*slipwayv1.ClusterClass
	// Digest changes when its spec does.
	Digest string
}

// A Policy is a rule that clusters must meet.
type Policy struct {
	*configv1.Policy
	Rule policy.Rule
}

// Team returns the named team.
func (c *Config) Team(name string) (*configv1.Team, bool) { return find(c.Teams, name) }

// Class returns the named class.
func (c *Config) Class(name string) (Class, bool) { return find(c.Classes, name) }

// Named is a team, a class or anything else that has a name.
type Named interface{ GetName() string }

func find[T Named](all []T, name string) (found T, ok bool) {
	if i := slices.IndexFunc(all, func(item T) bool { return item.GetName() == name }); i >= 0 {
		return all[i], true
	}
	return found, false
}

// Names returns the names of all.
func Names[T Named](all []T) []string {
	names := make([]string, len(all))
	for i, item := range all {
		names[i] = item.GetName()
	}
	return names
}

// suggest says what to write instead of a name that is not among the valid ones.
func suggest[T Named](name string, valid []T) string {
	if len(valid) == 0 {
		return "none are configured, so leave it out"
	}
	return document.Suggest(name, Names(valid))
}
