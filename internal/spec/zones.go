package spec

import "slices"

// LiesIn reports whether a list that GKE could not read for these zones or
// regions may have left the cluster out.
func (n Name) LiesIn(places []string) bool {
	return slices.ContainsFunc(places, func(place string) bool {
		return place == n.Location || place == n.Region() || RegionOf(place) == n.Location
	})
}
