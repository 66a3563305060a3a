package rollout

import (
	"cmp"
	"slices"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
)

const noWave = -1

// assign gives each candidate its wave.
func assign(waves []*slipwayv1.Wave, candidates []*Candidate) error {
	// A wave takes them in this order, so that a canary does not wait while another cluster could go first.
	slices.SortFunc(candidates, func(a, b *Candidate) int {
		return cmp.Or(cmp.Compare(min(len(a.caveat), 1), min(len(b.caveat), 1)), cmp.Compare(a.Cluster, b.Cluster))
	})
	for _, c := range candidates {
		c.Wave = noWave
	}
	var problems fault.List
	for i, wave := range waves {
		matching := slices.DeleteFunc(slices.Clone(candidates), func(c *Candidate) bool { return !c.Matches[i] })
		if len(matching) == 0 {
			problems.Addf(fault.InvalidSpec, WavePath(wave).Child("filter"), "it matches none of the rollout's %s; correct it, or remove the wave", clusters(len(candidates)))
		}
		matching = slices.DeleteFunc(matching, func(c *Candidate) bool { return !c.needsWork() })
		room := capacity(wave, len(matching))
		for _, c := range matching {
			if c.Wave == noWave && room > 0 {
				c.Wave, room = i, room-1
			}
		}
	}
	var left []string
	for _, c := range candidates {
		if !c.needsWork() {
			c.Wave = quietWave(waves, c.Matches)
		}
		if c.Wave == noWave {
			left = append(left, c.Cluster)
		}
	}
	if len(left) > 0 {
		problems.Addf(fault.InvalidSpec, "waves", "no wave takes %s; add a last wave with no filter, count or percent, or narrow the rollout's filter", list(left))
	}
	return problems.Err()
}

// capacity returns how many clusters a wave takes at most, given how many match its filter.
func capacity(wave *slipwayv1.Wave, matching int) int {
	if percent := int(wave.GetPercent()); percent > 0 {
		return (matching*percent + 99) / 100
	}
	return cmp.Or(int(wave.GetCount()), matching)
}

// quietWave returns the wave of a cluster in which GKE has nothing to change. Its record may still
// change, so it goes with its like, and not with the canaries: in the first wave that takes all
// that match, or else in the last that it matches.
func quietWave(waves []*slipwayv1.Wave, matches []bool) int {
	chosen := noWave
	for i, wave := range waves {
		if matches[i] {
			if chosen = i; wave.GetCount() == 0 && wave.GetPercent() == 0 {
				break
			}
		}
	}
	return chosen
}
