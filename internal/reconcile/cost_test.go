package reconcile_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

// It counts allocations, which unlike time do not depend on the machine. They are
// counted for the whole process, so this test must not run in parallel.
func TestAPassDoesNotPlanOnceForEachDriftedField(t *testing.T) {
	const pools, labels = 20, 25
	repeated := func(n int, format string) string {
		items := make([]string, n)
		for i := range items {
			items[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(items, ", ")
	}
	yaml := `spec: {nodePools: [` + repeated(pools, `{name: p%d, nodeCount: 1, labels: {`+repeated(labels, "k%d: v")+`}}`) + `]}`

	allocations := func(removedFromEachPool int) uint64 {
		var start, end runtime.MemStats
		onVirtualClock(t, yaml, func(w *world) {
			live := w.sim.Cluster(w.Name.String())
			for _, pool := range live.GetNodePools() {
				for i := range removedFromEachPool {
					delete(pool.GetConfig().GetLabels(), fmt.Sprint("k", i))
				}
			}
			w.must(w.sim.PutCluster(w.Name.String(), live))
			w.Wake()
			runtime.ReadMemStats(&start)
			w.must(w.Pass(w.Context(), w.Slipway))
			runtime.ReadMemStats(&end)
			if drifted := len(w.Record.Status.GetDrift()); drifted != pools*removedFromEachPool || len(w.Record.Queue) != 1 {
				w.Fatalf("the pass found %d drifted fields, and left %d operations open", drifted, len(w.Record.Queue))
			}
		})
		return end.Mallocs - start.Mallocs
	}
	few, many := allocations(1), allocations(labels)
	t.Logf("%d allocations for %d drifted fields, and %d for %d", few, pools, many, pools*labels)
	if many > 5*few {
		t.Errorf("%d times the drift in one cluster cost %d times the allocations", labels, many/few)
	}
}
