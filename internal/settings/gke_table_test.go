package settings_test

import (
	"cmp"
	"encoding/csv"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/settings/gkejson"
)

// scalars returns the fields at or below a node that hold no others, those of a list's items included.
func scalars(n *gkejson.Node) (all []*gkejson.Node) {
	if len(n.Children) == 0 {
		return []*gkejson.Node{n}
	}
	for _, child := range n.Children {
		all = append(all, scalars(child)...)
	}
	return all
}

// A row covers all that is in a message, so a field that Google adds there would be
// usable with its neighbours' impact and guard, and nobody having looked at it.
func TestGooglesClientHasNoFieldThatTheTablesHaveNotSeen(t *testing.T) {
	text, err := os.ReadFile("testdata/gke-fields.txt")
	must(t, err)
	seen := strings.Fields(string(text))
	cluster, pool := settings.GKETrees()
	for prefix, root := range map[string]*gkejson.Node{"": cluster, "pool.": pool} {
		for _, n := range scalars(root) {
			switch {
			case prefix == "" && (strings.HasPrefix(n.Path, "nodePools.") || strings.HasPrefix(n.Path, "nodeConfig.")):
			case !slices.Contains(seen, prefix+n.Path):
				t.Errorf("%s%s is new: find out how GKE changes it, see that its row says so, and add it to testdata/gke-fields.txt", prefix, n.Path)
			case strings.Contains(n.Refusal, "does not know how"):
				t.Errorf("%s%s has no row", prefix, n.Path)
			}
		}
	}
}

// A fact is a line of the survey of GKE's fields, which lies beside the repository.
type fact struct {
	leaves                    int
	impact, guard, grade, why string
}

var alternatives = regexp.MustCompile(`\{(.*)\}`)

// facts returns them by their paths, with "pool." before a pool's.
func facts(t *testing.T) map[string]*fact {
	dir := os.Getenv("SLIPWAY_RECORDINGS")
	file, err := os.Open(filepath.Join(cmp.Or(dir, "../../../shared/gke"), "fields.tsv"))
	if err != nil && dir == "" {
		t.Skip("there is no survey of GKE's fields")
	}
	must(t, err)
	defer file.Close()
	reader := csv.NewReader(file)
	reader.Comma, reader.LazyQuotes = '\t', true
	lines, err := reader.ReadAll()
	must(t, err)
	all := map[string]*fact{}
	for _, line := range lines[1:] {
		leaves, _ := strconv.Atoi(line[2])
		f := &fact{leaves, line[6], line[8], line[9], line[10]}
		path := strings.TrimPrefix(line[0]+"."+strings.TrimSuffix(line[1], ".*"), "cluster.")
		for name := range strings.SplitSeq(strings.Trim(alternatives.FindString(path), "{}"), ",") {
			all[alternatives.ReplaceAllString(path, name)] = f
		}
	}
	return all
}

func factOf(all map[string]*fact, path string) *fact {
	for all[path] == nil && strings.Contains(path, ".") {
		path = path[:strings.LastIndex(path, ".")]
	}
	return all[path]
}

func TestTheTablesAgreeWithTheSurvey(t *testing.T) {
	all := facts(t)
	for _, c := range leafCases() {
		f := factOf(all, c.name)
		if f == nil || strings.HasPrefix(f.why, "REFUSE") {
			t.Errorf("%s can be set, which the survey does not allow", c.name)
			continue
		}
		agrees := map[string]bool{
			"IN_PLACE": c.Impact == inPlace, "ONE_WAY(add)": c.Impact == inPlace,
			"RECREATE_NODES": c.Impact == recreate && !c.Deferred, "unknown": c.Impact == recreate,
			"RECREATE_NODES_IN_WINDOW": c.Deferred,
			"IMMUTABLE":                c.Impact > recreate || c.Impact == slipwayv1.Plan_IMPACT_UNSPECIFIED,
		}
		if !agrees[f.impact] {
			t.Errorf("%s has the impact %s, and in the survey %s", c.name, c.Impact, f.impact)
		}
		if strings.Contains(f.guard, "access") != strings.Contains(string(c.Guard), "access") || strings.Contains(f.guard, "project") != strings.Contains(string(c.Guard), "project") {
			t.Errorf("%s has the guard %q, and in the survey %q", c.name, c.Guard, f.guard)
		}
		if c.Recorded != (f.grade == "recording") {
			t.Errorf("%s counts as recorded: %t; the survey rests on %s", c.name, c.Recorded, f.grade)
		}
	}
}

func TestNearlyEveryUsableFieldCanBeSet(t *testing.T) {
	all, usable := facts(t), 0
	counted := map[*fact]bool{}
	for _, f := range all {
		if !counted[f] && !strings.HasPrefix(f.why, "REFUSE") {
			counted[f], usable = true, usable+f.leaves
		}
	}
	var lacking []string
	cluster, pool := settings.GKETrees()
	for prefix, root := range map[string]*gkejson.Node{"": cluster, "pool.": pool} {
		for _, n := range scalars(root) {
			refusal, isGKEs := "", false
			for at := range n.Lineage() {
				refusal, isGKEs = cmp.Or(refusal, at.Refusal), isGKEs || at.Deprecated() || at.OutputOnly()
			}
			if counted[factOf(all, prefix+n.Path)] && !isGKEs && refusal != "" && !strings.HasPrefix(refusal, settings.NamedField) {
				lacking = append(lacking, prefix+n.Path)
			}
		}
	}
	slices.Sort(lacking)
	t.Logf("%d of %d can be set", usable-len(lacking), usable)
	same(t, lacking, "monitoringConfig.advancedDatapathObservabilityConfig.relayMode name pool.autoscaling.autoprovisioned")
}
