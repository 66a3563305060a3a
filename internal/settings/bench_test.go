package settings_test

import (
	"fmt"
	"testing"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/spec"
)

// A size is a number of pools, and of the entries in each list and map of each.
type size struct{ pools, entries int }

// The last size is at the limits. It has ten times the pools of the second, and
// ten times the entries of the third, so it should cost ten times either.
var sizes = []size{{2, 3}, {10, 100}, {100, 10}, {100, 100}}

var benchName = spec.Name{Project: "acme-dev", Location: "europe-west1", Cluster: "shop"}

// spec returns a spec whose keys all start with the prefix.
func (z size) spec(prefix string) *slipwayv1.ClusterSpec {
	s := &slipwayv1.ClusterSpec{Labels: map[string]string{prefix: "v"}}
	for i := range z.pools {
		pool := &slipwayv1.NodePool{
			Name: fmt.Sprint("pool-", i), MachineType: "n2-standard-4", NodeCount: new(int32(1)),
			Labels: map[string]string{}, ResourceLabels: map[string]string{}, Metadata: map[string]string{},
		}
		for j := range z.entries {
			key := fmt.Sprint(prefix, j)
			pool.Labels[key], pool.ResourceLabels[key], pool.Metadata[fmt.Sprint("m", j)] = "v", "v", "v"
			pool.Taints = append(pool.Taints, &slipwayv1.Taint{Key: key, Value: "v", Effect: slipwayv1.Taint_NO_SCHEDULE})
			pool.NetworkTags = append(pool.NetworkTags, key)
		}
		s.NodePools = append(s.NodePools, pool)
	}
	return settings.All.Normalize(s)
}

// settled returns the input for a cluster that is as its spec says.
func (z size) settled() plan.Input {
	projected := settings.All.Projected(benchName, z.spec("a"))
	return plan.Input{
		Name: benchName, Want: z.spec("a"), Owned: z.spec("a"), Applied: z.spec("a"), Scope: field.Set{field.Spec},
		Live: plan.Live{Cluster: projected.Cluster, GroupSizes: projected.GroupSizes}, Now: today,
	}
}

func inEveryPool(change func(*slipwayv1.NodePool)) func(size, *plan.Input) {
	return func(_ size, in *plan.Input) {
		for _, pool := range in.Want.GetNodePools() {
			change(pool)
		}
	}
}

// Each scenario changes a settled input.
var scenarios = []struct {
	name   string
	change func(size, *plan.Input)
}{
	{"unchanged", func(size, *plan.Input) {}},
	{"oneLabel", func(_ size, in *plan.Input) { in.Want.Labels["b"] = "v" }},
	{"labelsRemoved", inEveryPool(func(p *slipwayv1.NodePool) { p.Labels, p.ResourceLabels = nil, nil })},
	{"machinesChanged", inEveryPool(func(p *slipwayv1.NodePool) { p.MachineType = "n2-standard-8" })},
	{"poolsRenamed", inEveryPool(func(p *slipwayv1.NodePool) { p.Name += "-new" })},
	{"keysChanged", func(z size, in *plan.Input) { in.Want = z.spec("b") }},
	{"keysChangedAndListed", func(z size, in *plan.Input) {
		in.Want = z.spec("b")
		in.Scope = field.Leaves(in.Want).Union(field.Leaves(in.Owned))
	}},
	{"creation", func(_ size, in *plan.Input) { in.Live, in.Owned, in.Applied = plan.Live{}, nil, nil }},
	{"replacement", func(_ size, in *plan.Input) { in.Want.Networking = &slipwayv1.Networking{Network: "other"} }},
}

func atEverySize(b *testing.B, change func(size, *plan.Input), run func(plan.Input)) {
	for _, z := range sizes {
		b.Run(fmt.Sprintf("%dx%d", z.pools, z.entries), func(b *testing.B) {
			in := z.settled()
			if change != nil {
				change(z, &in)
			}
			b.ReportAllocs()
			for b.Loop() {
				run(in)
			}
		})
	}
}

func inEveryScenario(b *testing.B, run func(plan.Input)) {
	for _, s := range scenarios {
		b.Run(s.name, func(b *testing.B) { atEverySize(b, s.change, run) })
	}
}

func BenchmarkCompute(b *testing.B) {
	inEveryScenario(b, func(in plan.Input) { settings.All.Plan(in) })
}

func BenchmarkDrift(b *testing.B) { inEveryScenario(b, func(in plan.Input) { settings.All.Drift(in) }) }

// A derived spec sets nearly every field, where those above set few.
func BenchmarkDriftOfAnAdoptedCluster(b *testing.B) {
	// A benchmark cannot have a bubble, so this waits for one poll in real time.
	w := running(b, private, nap, `labels: {env: prod}, maintenance: {dailyStartTime: "03:00"}, nodePools: [{name: a}, {name: b}, {name: c}]`)
	in := w.input(nil)
	in.Want = settings.All.Derive(w.Name, in.Live)
	for b.Loop() {
		settings.All.Drift(in)
	}
}

func BenchmarkDiff(b *testing.B) {
	inEveryScenario(b, func(in plan.Input) { field.Diff(in.Applied, in.Want) })
}

func BenchmarkOverlay(b *testing.B) {
	inEveryScenario(b, func(in plan.Input) { field.Overlay(in.Applied, in.Want, in.Scope) })
}

func BenchmarkCombine(b *testing.B) {
	inEveryScenario(b, func(in plan.Input) { field.Combine(in.Owned, in.Want) })
}

func BenchmarkObserve(b *testing.B) {
	atEverySize(b, nil, func(in plan.Input) { settings.All.Observe(in.Live) })
}

func BenchmarkDerive(b *testing.B) {
	atEverySize(b, nil, func(in plan.Input) { settings.All.Derive(in.Name, in.Live) })
}

func BenchmarkValidate(b *testing.B) {
	atEverySize(b, nil, func(in plan.Input) { settings.All.Validate(in.Name, in.Want, in.Now) })
}

func BenchmarkCheckSize(b *testing.B) {
	atEverySize(b, nil, func(in plan.Input) { spec.CheckSize(in.Want) })
}
