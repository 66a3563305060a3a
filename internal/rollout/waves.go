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
	lateness := func(c *Candidate) int {
		if c.caveat != "" {
			return 1
		}
		return 0
	}
	slices.SortFunc(candidates, func(a, b *Candidate) int { return cmp.Or(lateness(a)-lateness(b), cmp.Compare(a.Cluster, b.Cluster)) })
	for _, c := range candidates {
		c.Wave = noWave
	}
	var problems fault.List
	for i, wave := range waves {
		matching := slices.DeleteFunc(slices.Clone(candidates), func(c *Candidate) bool { return !c.Matches[i] })
		if len(matching) == 0 {
			problems.Addf(fault.InvalidSpec, WavePath(wave).Child("filter"), "it matches none of the rollout's %s; correct it, or remove the wave", clusters(len(candidates)))
		} else if wave.GetFilter() != "" && !slices.ContainsFunc(matching, func(c *Candidate) bool { return firstUnlimited(waves, c.Matches) >= i }) {
			problems.Addf(fault.InvalidSpec, WavePath(wave), "earlier waves take every cluster that its filter matches; move it before them, or give them filters")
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
			c.Wave = waveOfUnchanged(waves, c.Matches)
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

// firstUnlimited returns the first of the matched waves that takes all that match, or the number of waves if there is none.
func firstUnlimited(waves []*slipwayv1.Wave, matches []bool) int {
	for i, wave := range waves {
		if matches[i] && wave.Count == nil && wave.Percent == nil {
			return i
		}
	}
	return len(waves)
}

// waveOfUnchanged returns the wave of a cluster in which GKE has nothing to change. Its record may
// still change, and that should not happen among the canaries if a later wave can take it.
func waveOfUnchanged(waves []*slipwayv1.Wave, matches []bool) int {
	last := min(firstUnlimited(waves, matches), len(waves)-1)
	for last > noWave && !matches[last] {
		last--
	}
	return last
}
