package settings_test

import (
	"cmp"
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

// drawSpec grows a spec from the values of the rows, keeping each that leaves it valid.
func drawSpec(t *rapid.T, name spec.Name, s *slipwayv1.ClusterSpec, from []row, valid func(*slipwayv1.ClusterSpec) bool) *slipwayv1.ClusterSpec {
	versions := []string{`"1.33"`, `"1.34"`, `"1.34.9"`, `"1.35"`, `"1.35.6-gke.1250000"`, `"1.36"`}
	for range rapid.IntRange(1, 25).Draw(t, "changes") {
		r := from[rapid.IntRange(0, 1<<20).Draw(t, "row")*7919%len(from)] // rapid favours small numbers
		value := rapid.SampledFrom([]string{r.a, r.b}).Draw(t, r.field)
		switch rapid.IntRange(0, 19).Draw(t, "instead") {
		case 7:
			r, value = row{field: "minVersion"}, rapid.SampledFrom(versions).Draw(t, "minVersion")
		case 8:
			r, value = row{field: "pool.minVersion"}, rapid.SampledFrom(versions).Draw(t, "pool.minVersion")
		case 9:
			r, value = row{field: "minNodeVersion"}, rapid.SampledFrom(versions).Draw(t, "minNodeVersion")
		case 10:
			r, value = row{field: "releaseChannel"}, rapid.SampledFrom([]string{"RAPID", "STABLE", "EXTENDED"}).Draw(t, "releaseChannel")
		}
		pool := rapid.SampledFrom([]string{"work", "play"}).Draw(t, "pool")
		base := s
		if !strings.HasPrefix(r.field, "pool.") { // as a mask would
			base = field.Overlay(s, nil, field.Set{field.Spec.Child(r.field)})
		}
		next := field.Merge(base, parse(t, r.given, r.fragment(value, pool)))
		if next.GetMode() == slipwayv1.ClusterSpec_AUTOPILOT {
			next.NodePools = nil
		}
		if violations, _ := settings.All.Validate(name, next, time.Now()); len(violations) == 0 && valid(next) {
			s = next
		}
	}
	return s
}

// Run it longer with: go test ./internal/settings -run AnySpec -rapid.checks=5000 -rapid.seed=0
func TestFromAnySpecToAnyOther(t *testing.T) {
	seeded := false
	flag.Visit(func(f *flag.Flag) { seeded = seeded || f.Name == "rapid.seed" })
	if !seeded {
		must(t, flag.Set("rapid.seed", "20270101"))
	}
	mutable := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.there == replace || r.there == immutable })
	outcomes := map[string]int{}
	property := func(t *rapid.T) {
		sleepUntilToday()
		w := newWorld(t, rapid.SampledFrom([]string{regional, zonal}).Draw(t, "name"), gkesim.Options{AllowNoChannel: true, ReplaceAddons: rapid.Bool().Draw(t, "replaceAddons")})
		start := parse(t, rapid.SampledFrom([]string{"", "", legacy, `minVersion: "1.33"`, "mode: AUTOPILOT"}).Draw(t, "start"))
		creatable := func(s *slipwayv1.ClusterSpec) bool {
			return len(settings.All.Plan(plan.Input{Name: w.Name, Want: s, Versions: w.sim.Versions(), Now: time.Now()}).Refusals) == 0
		}
		if !creatable(start) {
			start = nil
		}
		from := spec.WithDefaultPool(drawSpec(t, w.Name, start, rows, creatable))
		t.Logf("from %v", from)
		w.apply(from)
		w.settled()

		// Mostly an edit of the first spec, since unrelated ones nearly always mean a new cluster.
		base := rapid.SampledFrom([]*slipwayv1.ClusterSpec{from, from, from, {}}).Draw(t, "base")
		to := drawSpec(t, w.Name, base, rapid.SampledFrom([][]row{mutable, mutable, rows}).Draw(t, "rows"), func(*slipwayv1.ClusterSpec) bool { return true })
		if cmp.Or(to.GetMode(), from.GetMode()) != slipwayv1.ClusterSpec_AUTOPILOT {
			to = spec.WithDefaultPool(to) // admission does not let the last pool go
		}
		t.Logf("to %v", to)
		w.allowPreview = rapid.Bool().Draw(t, "allowPreview")
		if rapid.Bool().Draw(t, "patch") { // it names only what changes, and must leave nothing else unsettled
			w.scope = field.Diff(from, to)
		}
		p := w.plan(to)
		if err := p.Check(anything); err != nil {
			outcomes["refused"]++
			return
		}
		outcomes[p.Impact().String()]++
		w.apply(to)
		w.scope = field.Set{field.Spec}
		w.settled()

		in := w.input(nil)
		in.Want, in.Owned = settings.All.Derive(w.Name, in.Live), nil
		if p := compute(t, in); len(p.Steps)+len(p.Refusals) > 0 {
			t.Fatalf("the derived spec %v plans to %v %v", in.Want, p.Proto(), p.Refusals)
		}
	}
	rapid.Check(t, func(t *rapid.T) { rapid.SyncTest(t, property) })
	t.Log(outcomes)
	if len(outcomes) < 5 && !t.Failed() {
		t.Errorf("the specs drawn do not reach every outcome: %v", outcomes)
	}
}
