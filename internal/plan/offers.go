package plan

import (
	"slices"
	"strings"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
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

func (p *planner) offerOf(channel slipwayv1.ClusterSpec_ReleaseChannel) offer {
	if channel == 0 {
		return newOffer("GKE", p.Versions.GetValidMasterVersions(), p.Versions.GetDefaultClusterVersion())
	}
	for _, c := range p.Versions.GetChannels() {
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

func (p *planner) refuseVersion(at field.Path, floor spec.Version, o offer) {
	p.refuse(fault.InvalidSpec, at, "no version on offer is %s or later: %s; lower it, or choose a faster releaseChannel", floor, o)
}

// highestFloor returns what a new cluster's version must meet, since its pools start at it too.
func highestFloor(s *slipwayv1.ClusterSpec) (highest spec.Version, ok bool) {
	for _, text := range append(mapped(s.GetNodePools(), (*slipwayv1.NodePool).GetMinVersion), s.GetMinVersion()) {
		if floor, valid := spec.ParseVersion(text); valid && highest.Before(floor) {
			highest, ok = floor, true
		}
	}
	return highest, ok
}

// initialVersion returns the version for a create request; "" leaves it to GKE.
func (p *planner) initialVersion(s *slipwayv1.ClusterSpec, predecessor *Live) string {
	o := p.offerOf(s.GetReleaseChannel())
	check := func(at field.Path, text string) {
		floor, _ := spec.ParseVersion(text)
		if _, ok := o.atLeast(floor); !ok {
			p.refuseVersion(at, floor, o)
		}
	}
	check(minVersionPath, s.GetMinVersion())
	for _, pool := range s.GetNodePools() {
		check(field.Pool(pool.GetName()).Child("minVersion"), pool.GetMinVersion())
		p.checkImage(field.Pool(pool.GetName()).Child("imageType"), pool.GetImageType())
	}
	floor, bound := highestFloor(s)
	if predecessor != nil && !o.unknown {
		// A replacement is no downgrade, as far as the channel allows.
		old, _ := spec.ParseVersion(predecessor.Cluster.GetCurrentMasterVersion())
		if _, ok := o.atLeast(old); !ok {
			old = o.versions[len(o.versions)-1]
		}
		if floor.Before(old) {
			floor, bound = old, true
		}
	}
	if !bound {
		return ""
	}
	if !o.has(floor.Minor) && !o.preferred.Before(floor) {
		return o.preferred.String()
	}
	v, _ := o.atLeast(floor)
	return v.String()
}

func (p *planner) checkImage(at field.Path, image string) {
	valid := p.Versions.GetValidImageTypes()
	if image != "" && len(valid) > 0 && !slices.Contains(valid, image) {
		p.refuse(fault.InvalidSpec, at, "%s is not on offer: use one of %s", image, strings.Join(valid, ", "))
	}
}
