package settings

import (
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

// An offer is the versions that a channel, or GKE as a whole, has today.
type offer struct {
	name      string
	versions  []spec.Version // from old to new
	preferred spec.Version
	unknown   bool // so that every minor passes, as an alias
}

func newOffer(name string, versions []string, preferred string) offer {
	o := offer{name: name}
	for _, text := range versions {
		if v, ok := spec.ParseVersion(text); ok {
			o.versions = append(o.versions, v)
		}
	}
	slices.SortFunc(o.versions, spec.Version.Compare)
	o.preferred, _ = spec.ParseVersion(preferred)
	o.unknown = len(o.versions) == 0
	return o
}

func offerOf(config *containerpb.ServerConfig, channel slipwayv1.ClusterSpec_ReleaseChannel) offer {
	if channel == 0 || channel == noChannel {
		return newOffer("GKE", config.GetValidMasterVersions(), config.GetDefaultClusterVersion())
	}
	for _, c := range config.GetChannels() {
		if c.GetChannel().String() == channel.String() {
			return newOffer("the "+channel.String()+" channel", c.GetValidVersions(), c.GetDefaultVersion())
		}
	}
	return offer{unknown: true}
}

// within returns the version to run of one minor, given a floor: the default if
// that will do, as it is the most proven, and else the newest.
func (o offer) within(minor int, floor spec.Version) (spec.Version, bool) {
	if o.unknown {
		return choose(minor == floor.Minor, floor, spec.Version{Minor: minor}), true
	}
	fit := where(o.versions, func(v spec.Version) bool { return v.Minor == minor && !v.Before(floor) })
	switch {
	case len(fit) == 0:
		return spec.Version{}, false
	case slices.Contains(fit, o.preferred):
		return o.preferred, true
	default:
		return fit[len(fit)-1], true
	}
}

// atLeast returns a version of the lowest minor that meets the floor.
func (o offer) atLeast(floor spec.Version) (spec.Version, bool) {
	if i := slices.IndexFunc(o.versions, func(v spec.Version) bool { return !v.Before(floor) }); i >= 0 {
		return o.within(o.versions[i].Minor, floor)
	}
	return floor, o.unknown
}

func (o offer) has(minor int) bool {
	_, ok := o.within(minor, spec.Version{})
	return ok
}

func (o offer) String() string {
	return o.name + " offers " + strings.Join(mapped(o.versions, spec.Version.String), ", ")
}

// require refuses a floor that no version on offer meets.
func (o offer) require(p *plan.Planner, at field.Path, floor spec.Version) (met bool) {
	if _, met = o.atLeast(floor); !met {
		p.Refusef(fault.InvalidSpec, at, "no version on offer is %s or later: %s; lower it, or choose a faster releaseChannel", floor, o)
	}
	return met
}

// initialVersion returns the version for a create request; "" leaves it to GKE. It
// must meet every floor, since the pools start at it too.
func initialVersion(c *clusterCreation) string {
	o := offerOf(c.Versions, c.Spec.GetReleaseChannel())
	var highest spec.Version
	raise := func(at field.Path, text string) {
		if floor, ok := spec.ParseVersion(text); ok && o.require(c.Planner, at, floor) && highest.Before(floor) {
			highest = floor
		}
	}
	raise(MinVersion.Path(), c.Spec.GetMinVersion())
	if c.Spec.GetMode() != slipwayv1.ClusterSpec_AUTOPILOT {
		raise(MinNodeVersion.Path(), c.Spec.GetMinNodeVersion())
	}
	for _, pool := range c.Spec.GetNodePools() {
		raise(PoolMinVersion.In(pool.GetName()), pool.GetMinVersion())
	}
	if c.Replaced != nil && !o.unknown {
		// A replacement is no downgrade, as far as the channel allows.
		old, _ := spec.ParseVersion(c.Replaced.Cluster.GetCurrentMasterVersion())
		if _, ok := o.atLeast(old); !ok {
			old = o.versions[len(o.versions)-1]
		}
		if highest.Before(old) {
			highest = old
		}
	}
	switch {
	case highest == spec.Version{}:
		return ""
	case !o.has(highest.Minor) && !o.preferred.Before(highest):
		return o.preferred.String()
	default:
		v, _ := o.atLeast(highest)
		return v.String()
	}
}

// NeedsVersions reports whether the versions that GKE offers can refuse any of the spec.
func NeedsVersions(s *slipwayv1.ClusterSpec) bool {
	return MinVersion.IsSet(s) || MinNodeVersion.IsSet(s) || releaseChannel.IsSet(s) ||
		slices.ContainsFunc(s.GetNodePools(), func(p *slipwayv1.NodePool) bool { return PoolMinVersion.IsSet(p) || imageType.IsSet(p) })
}
