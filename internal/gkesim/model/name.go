package model

import (
	"fmt"
	"hash/fnv"
	"regexp"
	"strings"

	"google.golang.org/grpc/codes"
)

const (
	containerAPI = "https://container.googleapis.com/v1/"
	// ComputeAPI starts every link to a Compute Engine resource.
	ComputeAPI = "https://www.googleapis.com/compute/v1/"
	// AnyLocation stands for every zone and region in a list.
	AnyLocation = "-"
)

// A Name identifies a location, or a cluster, pool or operation in one.
type Name struct {
	Project, Location, Cluster, Pool, Operation string
}

// A Kind is the shape of a resource name.
type Kind string

// The kinds of name that the Container API takes.
const (
	LocationName  Kind = "projects/*/locations/*"
	ClusterName   Kind = LocationName + "/clusters/*"
	PoolName      Kind = ClusterName + "/nodePools/*"
	OperationName Kind = LocationName + "/operations/*"
)

var (
	locationPattern = regexp.MustCompile(`^((?:africa|asia|australia|europe|me|northamerica|southamerica|us)-` +
		`(?:central|east|west|(?:north|south)(?:east|west)?)[1-9][0-9]?)(-[a-f]|-ai[1-9][0-9]?[a-z])?$`)
	shortNamePattern = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$`)
)

// Parse reads a resource name of the given kind.
func Parse(kind Kind, name string) (Name, error) {
	values, ok := Match(string(kind), name)
	if !ok {
		return Name{}, invented("resource-name", "Resource name %q must have the form %s.", name, kind)
	}
	n := Name{Project: values[0], Location: values[1]}
	switch kind {
	case ClusterName:
		n.Cluster = values[2]
	case PoolName:
		n.Cluster, n.Pool = values[2], values[3]
	case OperationName:
		n.Operation = values[2]
	case LocationName:
		if n.Location == AnyLocation {
			return n, nil
		}
	}
	return n, CheckLocation(n.Location)
}

// Match returns the segments of path that stand where pattern has a "*".
func Match(pattern, path string) (values []string, ok bool) {
	want, got := strings.Split(pattern, "/"), strings.Split(path, "/")
	if len(want) != len(got) {
		return nil, false
	}
	for i, segment := range got {
		switch {
		case want[i] == "*" && segment != "":
			values = append(values, segment)
		case want[i] != segment:
			return nil, false
		}
	}
	return values, true
}

// CheckLocation refuses what is not spelt like one of Google's zones or regions.
func CheckLocation(location string) error {
	if !locationPattern.MatchString(location) {
		return Observed.Refuse(codes.PermissionDenied, "bad-location",
			"Permission denied on 'locations/%s' (or it may not exist).", location)
	}
	return nil
}

func checkShortName(field, name string) error {
	if !shortNamePattern.MatchString(name) {
		return invented("name-rules", "%s %q must be at most 40 lowercase letters, digits and hyphens, "+
			"start with a letter and not end in a hyphen.", field, name)
	}
	return nil
}

// String returns the cluster's full name.
func (n Name) String() string {
	return "projects/" + n.Project + "/locations/" + n.Location + "/clusters/" + n.Cluster
}

// Region returns the region of a zone, and a region itself.
func Region(location string) string {
	if strings.Count(location, "-") > 1 {
		return location[:strings.LastIndex(location, "-")]
	}
	return location
}

func (n Name) region() string { return Region(n.Location) }

func (n Name) zonal() bool { return n.region() != n.Location }

// ProjectNumber returns a stable twelve-digit number for a project id.
func ProjectNumber(project string) string {
	return fmt.Sprint(100_000_000_000 + hash(project)%900_000_000_000)
}

func hash(s string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(s)) // A hash never fails to write.
	return h.Sum64()
}

// Path returns the name as replies spell it: with "zones" for a zone, whatever the request said.
func (n Name) Path() string {
	path := "projects/" + n.Project + "/locations/" + n.Location
	if n.zonal() {
		path = "projects/" + n.Project + "/zones/" + n.Location
	}
	switch {
	case n.Operation != "":
		return path + "/operations/" + n.Operation
	case n.Pool != "":
		return path + "/clusters/" + n.Cluster + "/nodePools/" + n.Pool
	}
	return path + "/clusters/" + n.Cluster
}

// NumberedLink returns the link that operations use, which has the project's number for its id.
func (n Name) NumberedLink() string {
	n.Project = ProjectNumber(n.Project)
	return containerAPI + n.Path()
}

// NotFound is GKE's answer for a cluster or operation that is not there.
func (n Name) NotFound() error {
	return Observed.Refuse(codes.NotFound, "not-found", "Not found: %s.", n.Path())
}

// zones returns the zones that GKE picks from in a region.
func zones(region string) []string {
	letters := "abc"
	switch region {
	case "europe-west1", "us-east1":
		letters = "bcd"
	case "us-central1":
		letters = "abcf"
	}
	var names []string
	for _, letter := range letters {
		names = append(names, region+"-"+string(letter))
	}
	return names
}

// relative turns a Compute link into a name that starts with "projects/".
func relative(link string) string {
	if i := strings.Index(link, "projects/"); i > 0 {
		return link[i:]
	}
	return link
}
