package spec_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

// numbered joins n copies of a format, each with its number in it.
func numbered(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ", ")
}

func TestWhatIsTooLargeIsRefusedInTheSameWords(t *testing.T) {
	const tooMany = "keep at most 100"
	long := strings.Repeat("a", 1025)
	for _, c := range []struct{ spec, field, words string }{
		{"nodePools: [" + numbered(101, "{name: p%d, diskType: "+long+"}") + "]", "nodePools", tooMany},
		{"maintenance: {exclusions: [" + numbered(101, "{name: x%d}") + "]}", "maintenance.exclusions", tooMany},
		{"labels: {" + numbered(101, "k%d: v") + "}", "labels", tooMany},
		{pool("metadata: {" + numbered(101, "k%d: v") + "}"), "nodePools[a].metadata", tooMany},
		{pool("taints: [" + numbered(1001, "{key: k%d}") + "]"), "nodePools[a].taints", tooMany},
		{"description: " + long, "description", "1025 bytes long: keep it to 1024"},
		{pool("labels: {? " + long + " : v}"), "nodePools[a].labels", "keep it to 1024"},
		{pool("taints: [{key: " + long + "}]"), "nodePools[a].taints.key", "keep it to 1024"},
		{pool("networkTags: [" + long + "]"), "nodePools[a].networkTags", "keep it to 1024"},
		{pool("metadata: {k: " + strings.Repeat(long, 32) + "}"), "nodePools[a].metadata[k]", "keep it to 32768"},
	} {
		s := parse(t, c.spec)
		got := spec.CheckSize(s)
		if len(got) != 1 || got[0].Reason != fault.InvalidSpec || got[0].Field != field.Spec.Child(c.field) || !strings.Contains(got[0].Message, c.words) {
			t.Errorf("got %v\nwant %s: %s", got, c.field, c.words)
		}
		if validated, _ := settings.All.Validate(regional, s, now); !slices.Equal(validated, got) {
			t.Errorf("Validate says %v, and CheckSize %v", validated, got)
		}
	}
}

func TestWhatIsAtTheLimitsPassesCheckSize(t *testing.T) {
	for _, s := range []*slipwayv1.ClusterSpec{
		nil,
		parse(t, "nodePools: ["+numbered(100, "{name: p%d}")+"], description: "+strings.Repeat("a", 1024)),
		parse(t, pool("metadata: {"+numbered(99, "k%d: v")+", script: "+strings.Repeat("a", 32<<10)+"}")),
	} {
		if got := spec.CheckSize(s); len(got) > 0 {
			t.Error(got)
		}
	}
}

func TestAListIsCountedWithoutItsEmptyAndRepeatedMembers(t *testing.T) {
	for distinct, refusals := range map[int]int{100: 0, 101: 1} {
		tags := numbered(distinct, "t%d")
		s := parse(t, pool(`networkTags: ["", `+tags+", "+tags+"]"))
		if violations, _ := settings.All.Validate(regional, s, now); len(violations) != refusals || len(spec.CheckSize(s)) > 0 {
			t.Errorf("of %d tags, Validate says %v, and CheckSize %v", distinct, violations, spec.CheckSize(s))
		}
	}
}

func TestCheckSizeStopsAfterAFew(t *testing.T) {
	s := parse(t, "labels: {"+numbered(50, "k%d: "+strings.Repeat("a", 1025))+"}")
	if all, _ := settings.All.Validate(regional, s, now); len(all) != 50 || len(spec.CheckSize(s)) != 5 {
		t.Errorf("Validate finds %d, and CheckSize %d", len(all), len(spec.CheckSize(s)))
	}
}
