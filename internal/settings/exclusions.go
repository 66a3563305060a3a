package settings

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

type exclusion = slipwayv1.Maintenance_Exclusion

func exclusionsOf(s *slipwayv1.ClusterSpec) []*exclusion { return s.GetMaintenance().GetExclusions() }

// exclusionNamed returns one of a spec's exclusions, or nil.
func exclusionNamed(s *slipwayv1.ClusterSpec, name string) *exclusion {
	for _, e := range exclusionsOf(s) {
		if e.GetName() == name {
			return e
		}
	}
	return nil
}

func stopsEverything(e *exclusion) bool {
	return e.GetScope() == slipwayv1.Maintenance_Exclusion_NO_UPGRADES
}

func endsWithSupport(e *exclusion) bool {
	return e.GetEndTimeBehavior() == slipwayv1.Maintenance_Exclusion_UNTIL_END_OF_SUPPORT
}

// endOf returns when an exclusion ends. An end that GKE has yet to set counts as far away.
func endOf(e *exclusion) time.Time {
	if endsWithSupport(e) && e.GetEndTime() == nil {
		return time.Date(lastYear, time.December, 31, 0, 0, 0, 0, time.UTC)
	}
	return e.GetEndTime().AsTime()
}

func withoutGKEsEnd(e *exclusion) *exclusion {
	if e = copyOf(e); endsWithSupport(e) {
		e.EndTime = nil
	}
	return e
}

func resolveExclusions(p spec.Part) {
	all := exclusionsOf(p.Cluster)
	for i, e := range all {
		all[i] = withoutGKEsEnd(e)
		all[i].Scope = cmp.Or(e.GetScope(), slipwayv1.Maintenance_Exclusion_NO_UPGRADES)
	}
}

func checkExclusions(c spec.Checker) {
	spec.Distinct(c, exclusionsOf(c.Cluster), "name", (*exclusion).GetName)
	for _, e := range exclusionsOf(c.Cluster) {
		c := c.At(spec.Entry(c.Here(), e.GetName()))
		c.Match(exclusionName, e.GetName())
		if endsWithSupport(e) {
			checkOpenEnded(c, e)
		} else if s, ok := checkSpan(c, e.GetStartTime(), e.GetEndTime()); ok && stopsEverything(e) && s.length() > longestFreeze {
			c.At(c.Here().Child("endTime")).Refusef("GKE holds back all upgrades for 90 days at most: shorten it, or use the scope NO_MINOR_OR_NODE_UPGRADES")
		}
	}
}

func checkOpenEnded(c spec.Checker, e *exclusion) {
	requireTime(c, "startTime", e.GetStartTime())
	if stopsEverything(e) {
		c.At(c.Here().Child("endTimeBehavior")).Refusef("GKE holds back all upgrades for 90 days at most: " +
			"set scope to NO_MINOR_UPGRADES or NO_MINOR_OR_NODE_UPGRADES, or give an endTime instead")
	}
	if exclusionNamed(c.Written.Cluster, e.GetName()).GetEndTime() != nil {
		c.At(c.Here().Child("endTime")).Warnf("it has no effect beside endTimeBehavior: remove one of them")
	}
}

func checkScopes(c spec.Checker) {
	if c.Cluster.GetReleaseChannel() != noChannel {
		return
	}
	for _, e := range exclusionsOf(c.Cluster) {
		if !stopsEverything(e) {
			c.At(spec.Entry(c.Here(), e.GetName()).Child("scope")).With(releaseChannel).
				Refusef("%s needs a release channel: set releaseChannel to one, use NO_UPGRADES, or remove the exclusion", e.GetScope())
		}
	}
}

func readExclusion(name string, w *containerpb.TimeWindow) *exclusion {
	options := w.GetMaintenanceExclusionOptions()
	return &exclusion{
		Name: name, StartTime: w.GetStartTime(), EndTime: w.GetEndTime(),
		Scope:           namesake[slipwayv1.Maintenance_Exclusion_Scope](options.GetScope()),
		EndTimeBehavior: namesake[slipwayv1.Maintenance_Exclusion_EndTimeBehavior](options.GetEndTimeBehavior()),
	}
}

// writeExclusion starts from the one that GKE has, if any, to keep what our client does not know.
func writeExclusion(e *exclusion, current *containerpb.TimeWindow) *containerpb.TimeWindow {
	w, options := copyOf(current), copyOf(current.GetMaintenanceExclusionOptions())
	options.Scope = namesake[containerpb.MaintenanceExclusionOptions_Scope](e.GetScope())
	options.EndTimeBehavior = namesake[containerpb.MaintenanceExclusionOptions_EndTimeBehavior](e.GetEndTimeBehavior())
	w.StartTime, w.EndTime = e.GetStartTime(), withoutGKEsEnd(e).GetEndTime()
	w.Options = &containerpb.TimeWindow_MaintenanceExclusionOptions{MaintenanceExclusionOptions: options}
	return w
}

// adjustEnds settles each exclusion that has a fixed end in the spec, and in GKE ends with support.
// It keeps that behavior unless we declared it before, or the request asks for what cannot go with it.
func adjustEnds(s *clusterSubject) {
	for _, want := range exclusionsOf(s.Want) {
		got := exclusionNamed(s.Got, want.GetName())
		if endsWithSupport(want) || !endsWithSupport(got) {
			continue
		}
		at, differs := field.Exclusions.Key(want.GetName()).Child("endTime"), !endOf(want).Equal(endOf(got))
		ours := endsWithSupport(exclusionNamed(s.Owned, want.GetName()))
		if ours || differs && s.RequestChanges(at) || stopsEverything(want) && !stopsEverything(got) {
			// Unset is no difference, so the fixed end stands for the change, even if it is GKE's own date.
			got.EndTimeBehavior, got.EndTime = 0, choose(differs, got.GetEndTime(), nil)
			continue
		}
		if differs && s.InScope(exclusions) {
			s.Warnf(at, "it has no effect: in GKE the exclusion lasts until the end of support; set endTimeBehavior to keep that, or change endTime for a fixed end")
		}
		want.EndTime = nil
	}
}

// freezeInForce returns the exclusion in force, whether GKE has it already or the plan makes it.
func freezeInForce(p *plan.Planner) (freeze plan.Freeze, found bool) {
	all := slices.Clone(exclusionsOf(p.Cluster.Got))
	for _, e := range exclusionsOf(p.Cluster.Target) {
		if !endsWithSupport(exclusionNamed(p.Cluster.Got, e.GetName())) {
			e = withoutGKEsEnd(e) // Its end may be the fixed one that it is about to lose.
		}
		all = append(all, e)
	}
	for _, e := range all {
		if !p.Now.Before(e.GetStartTime().AsTime()) && p.Now.Before(endOf(e)) {
			until := choose(endsWithSupport(e), "the end of support", endOf(e).Format(time.RFC3339))
			description := fmt.Sprintf("the maintenance exclusion %q is in force until %s", e.GetName(), until)
			return plan.Freeze{By: field.Exclusions, Description: description, End: endOf(e)}, true
		}
	}
	return plan.Freeze{}, false
}
