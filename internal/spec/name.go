// Package spec normalises and validates what users ask for, by the rules that package
// settings declares. It knows nothing of any live cluster and does no I/O.
package spec

import (
	"regexp"
	"strings"

	"github.com/slipway/slipway/internal/fault"
)

var (
	// A domain-scoped project id starts with its domain, as in example.com:shop.
	projectID = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]{0,61}\.[a-z]{2,24}:)?[a-z][a-z0-9-]{0,28}[a-z0-9]$`)
	location  = regexp.MustCompile(`^([a-z]{1,20}-[a-z]{1,20}[0-9]{1,3})(-[a-z][a-z0-9]{0,7}){0,2}$`)
	shortName = regexp.MustCompile(`^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$`)
)

const (
	projectRule   = "use the project's id, not its number: up to 30 lowercase letters, digits and hyphens, starting with a letter"
	shortNameRule = "use up to 40 lowercase letters, digits and hyphens, starting with a letter and not ending in a hyphen"
)

// The formats of a project's id, and of the name of a cluster or a pool.
var (
	ProjectID = Format{projectID, projectRule}
	ShortName = Format{shortName, shortNameRule}
)

// A Name identifies a cluster, in Slipway and in GKE alike.
type Name struct{ Project, Location, Cluster string }

// ParseName reads projects/PROJECT/locations/LOCATION/clusters/NAME. Locations
// are checked by shape alone, as Google adds new ones.
func ParseName(s string) (Name, error) {
	parts := strings.Split(s, "/")
	if len(parts) != 6 || parts[0] != "projects" || parts[2] != "locations" || parts[4] != "clusters" {
		return Name{}, fault.New(fault.InvalidSpec, "name", "%.200q is not a cluster's name: write projects/PROJECT/locations/LOCATION/clusters/NAME", s)
	}
	n := Name{Project: parts[1], Location: parts[3], Cluster: parts[5]}
	var wrong fault.List
	if !projectID.MatchString(n.Project) {
		wrong.Addf(fault.InvalidSpec, "name", "%.100q is not a project id: %s", n.Project, projectRule)
	}
	if !location.MatchString(n.Location) {
		wrong.Addf(fault.InvalidSpec, "name", "%.100q is not a location: use a region such as europe-west1, or a zone such as europe-west1-b", n.Location)
	}
	if !shortName.MatchString(n.Cluster) {
		wrong.Addf(fault.InvalidSpec, "name", "%.100q is not a cluster id: %s", n.Cluster, shortNameRule)
	}
	if len(wrong) > 0 {
		return Name{}, wrong.Err()
	}
	return n, nil
}

func (n Name) String() string { return n.Parent() + "/clusters/" + n.Cluster }

// Parent returns projects/PROJECT/locations/LOCATION.
func (n Name) Parent() string { return "projects/" + n.Project + "/locations/" + n.Location }

// Region returns the location, or the region of its zone.
func (n Name) Region() string { return RegionOf(n.Location) }

// Zonal reports whether the control plane runs in one zone.
func (n Name) Zonal() bool { return n.Location != n.Region() }

// RegionOf returns a region, or that of a zone; "" for anything else.
func RegionOf(place string) string {
	if m := location.FindStringSubmatch(place); m != nil {
		return m[1]
	}
	return ""
}

// ProjectOf returns the P of projects/P/..., or "".
func ProjectOf(path string) string {
	if parts := strings.Split(path, "/"); len(parts) > 2 && parts[0] == "projects" {
		return parts[1]
	}
	return ""
}

// ValidProject reports whether id has the shape of a project's id.
func ValidProject(id string) bool { return projectID.MatchString(id) }

// ValidLocation reports whether s has the shape of a region or a zone.
func ValidLocation(s string) bool { return location.MatchString(s) }
