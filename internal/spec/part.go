package spec

import (
	"cmp"
	"slices"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
)

// ValidatePart returns what is wrong with the fields that s sets, wherever its
// cluster is and whatever else that sets. It is for classes.
func ValidatePart(s *slipwayv1.ClusterSpec, now time.Time) fault.List {
	// What depends on the place is told differently in two places.
	home := cmp.Or(projectOf(s.GetNetworking().GetNetwork()), "here")
	here, _ := Validate(Name{Project: home, Location: "here-west1", Cluster: "any"}, s, now)
	there, _ := Validate(Name{Project: "there", Location: "there-east1", Cluster: "any"}, s, now)
	alsoThere := map[fault.Violation]bool{}
	for _, v := range there {
		alsoThere[v] = true
	}
	given := field.Leaves(s).Index()
	return slices.DeleteFunc(here, func(v fault.Violation) bool { return !alsoThere[v] || !given.Overlaps(v.Field) })
}

// alternatives are groups of fields of which a spec sets at most one.
var alternatives = []field.Set{
	{"spec.networking.podRange", "spec.networking.podCidr"},
	{"spec.networking.serviceRange", "spec.networking.serviceCidr"},
	{"spec.maintenance.dailyStartTime", "spec.maintenance.recurring", "spec.maintenance.anytime"},
}

// Over returns own merged over class, without what own's choices rule out.
func Over(name Name, class, own *slipwayv1.ClusterSpec) *slipwayv1.ClusterSpec {
	if class == nil {
		return own
	}
	var overruled field.Set
	chosen := Resolve(name, field.WithoutPools(own))
	for _, group := range alternatives {
		if len(field.Select(chosen, group)) > 0 {
			overruled = append(overruled, group...)
		}
	}
	if own.GetMode() == slipwayv1.ClusterSpec_AUTOPILOT {
		overruled = append(overruled, "spec.nodePools")
	}
	return Normalize(name, field.Merge(field.Overlay(class, nil, overruled), own))
}

// Network returns the full name of the network that s puts a new cluster in.
func Network(name Name, s *slipwayv1.ClusterSpec) string {
	return qualify("projects/"+name.Project+"/global/networks/", cmp.Or(s.GetNetworking().GetNetwork(), "default"))
}

// WritesTo returns the projects in which s has Slipway or GKE change something
// beside the cluster, by the field that names each.
func WritesTo(name Name, s *slipwayv1.ClusterSpec) map[field.Path]string {
	s = Resolve(name, field.WithoutPools(s))
	projects := map[field.Path]string{}
	if routes := s.GetControlPlane().GetPeeringRoutes(); routes != nil {
		projects["spec.controlPlane.peeringRoutes"] = cmp.Or(routes.GetProject(), projectOf(Network(name, s)))
	}
	if topic := s.GetObservability().GetNotifications().GetTopic(); topic != "" {
		projects["spec.observability.notifications.topic"] = projectOf(topic)
	}
	if fleet := s.GetFleet().GetProject(); fleet != "" {
		projects["spec.fleet.project"] = fleet
	}
	return projects
}
