package settings_test

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
)

const (
	uid      = "uid-1" // what inmemory gives the record that its first request makes
	regional = "projects/acme-dev/locations/europe-west1/clusters/shop"
	zonal    = "projects/acme-dev/locations/europe-west1-b/clusters/shop"

	inPlace  = slipwayv1.Plan_IN_PLACE
	recreate = slipwayv1.Plan_RECREATE_NODES
	dropPool = slipwayv1.Plan_DELETE_NODE_POOL
	replace  = slipwayv1.Plan_REPLACE_CLUSTER
)

// tester is what testing.T and rapid.T have in common.
type tester interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

var (
	today    = time.Date(2026, time.December, 21, 0, 0, 0, 0, time.UTC)
	daysAway = regexp.MustCompile(`DAY[+-]\d+`)
)

// inBubble runs a test on a virtual clock, so that days of waiting take no time.
func inBubble(t *testing.T, test func(*testing.T)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		sleepUntilToday()
		test(t)
	})
}

// sleepUntilToday leaves the year 2000, in which a bubble starts.
func sleepUntilToday() { time.Sleep(time.Until(today.Add(10 * time.Hour))) }

// parse reads a spec in YAML, where DAY+3 is the midnight three days from today.
// Several are merged.
func parse(t tester, texts ...string) *slipwayv1.ClusterSpec {
	t.Helper()
	all := &slipwayv1.ClusterSpec{}
	for _, text := range texts {
		text = daysAway.ReplaceAllStringFunc(text, func(day string) string {
			n, _ := strconv.Atoi(day[len("DAY"):])
			return strconv.Quote(today.AddDate(0, 0, n).Format(time.RFC3339))
		})
		s := &slipwayv1.ClusterSpec{}
		_, err := document.Read("spec", strings.NewReader("{"+text+"}"), s)
		must(t, err)
		all = field.Merge(all, s)
	}
	return all
}

// compute also checks what must hold of every plan.
func compute(t tester, in plan.Input) plan.Plan {
	t.Helper()
	want, cluster := proto.CloneOf(in.Want), proto.CloneOf(in.Live.Cluster)
	p := settings.All.Plan(in)
	if !proto.Equal(want, in.Want) || !proto.Equal(cluster, in.Live.Cluster) {
		t.Fatalf("Compute changed its input")
	}
	var earlier []string
	for _, step := range p.Steps {
		if slices.Contains(earlier, step.Key) || slices.ContainsFunc(step.After, func(key string) bool { return !slices.Contains(earlier, key) }) {
			t.Fatalf("step %s, after %v, is out of place behind %v", step.Key, step.After, earlier)
		}
		earlier = append(earlier, step.Key)
		for _, c := range step.Changes {
			if path, err := field.Parse(c.GetField()); err != nil || string(path) != c.GetField() {
				t.Fatalf("step %s changes %q, which is not a path: %v", step.Key, c.GetField(), err)
			}
		}
	}
	return p
}

func keys(p plan.Plan) (keys []string) {
	for _, step := range p.Steps {
		keys = append(keys, step.Key)
	}
	return keys
}

// same compares a list with one written out, with spaces between its members.
func same(t tester, got []string, want string) {
	t.Helper()
	if !slices.Equal(got, strings.Fields(want)) {
		t.Fatalf("got  %v\nwant %v", got, strings.Fields(want))
	}
}

// refused fails unless err has the reason, and says all of the words.
func refused(t tester, err error, reason fault.Reason, words ...string) {
	t.Helper()
	if fault.ReasonOf(err) != reason {
		t.Fatalf("got %v (%s), want %s", err, fault.ReasonOf(err), reason)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not say %q", err, word)
		}
	}
}

func warned(t tester, p plan.Plan, at, words string) {
	t.Helper()
	if !slices.ContainsFunc(p.Warnings, func(w *slipwayv1.Warning) bool { return w.GetField() == at && strings.Contains(w.GetMessage(), words) }) {
		t.Errorf("no warning on %s says %q: %v", at, words, p.Warnings)
	}
}

var anything = plan.Consent{MaxImpact: replace, IgnoreFreeze: true}
