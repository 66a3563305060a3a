package e2e

import (
	"fmt"
	"strings"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/internal/gkesim"
)

// putForeigners gives GKE n clusters that Slipway does not know, old-0 and so on.
func (w *world) putForeigners(n int) {
	w.Helper()
	first := w.putForeign("old-0")
	for i := 1; i < n; i++ {
		c := proto.CloneOf(first)
		c.Name, c.Id = fmt.Sprint("old-", i), fmt.Sprint("foreign-", i)
		c.ResourceLabels["number"] = fmt.Sprint(i)
		w.must(w.sim.PutCluster(named(c.GetName()), c))
	}
}

func TestAHundredClustersAreAdoptedByOneCommand(t *testing.T) {
	w := newWorld(t, built)
	w.putForeigners(102)
	w.changeOutside("old-7", func(c *containerpb.Cluster) { c.Status = containerpb.Cluster_ERROR })
	w.changeOutside("old-8", func(c *containerpb.Cluster) { c.ResourceLabels["slipway-uid"] = "of-another-slipway" })
	adopt := []string{"adopt", "--all", "acme-dev", "--team", "payments"}
	w.contains("without an answer", w.slipway(3, "", adopt...), "100 to adopt, 2 not possible", "pass --yes")
	w.wantWrites()

	adopt = append(adopt, "--yes")
	w.contains("the first run", w.slipway(1, "", adopt...), "old-7: WRONG_STATE", "old-8: NAME_TAKEN", "100 succeeded", "NOT ADOPTED")
	w.wantWrites(strings.Fields(strings.Repeat("SetLabels ", 100))...)
	exported := w.slipway(0, "", "export", "--filter", `team = "payments"`)
	planned := w.slipway(0, exported, "plan", "-f", "-")
	equal(w, "clusters that plan to nothing", strings.Count(planned, "is as declared"), 100)

	w.changeOutside("old-7", func(c *containerpb.Cluster) { c.Status = containerpb.Cluster_RUNNING })
	w.changeOutside("old-8", func(c *containerpb.Cluster) { delete(c.GetResourceLabels(), "slipway-uid") })
	w.contains("the second run", w.slipway(0, "", adopt...), "Plan: 2 to adopt.", "Result: 2 succeeded.")
	w.contains("the third run", w.slipway(0, "", adopt...), "Nothing is left to adopt")
}

func TestAdoptingAgainTakesUpWhatWasLeft(t *testing.T) {
	w := newWorld(t, built)
	w.putForeigners(3)
	adopt := []string{"adopt", "--all", "acme-dev", "--yes"}
	w.addFault(gkesim.Fault{Method: "SetLabels", Resource: "old-1", Effect: gkesim.EffectError, Code: codes.PermissionDenied})
	w.contains("the first run", w.slipway(1, "", adopt...), "2 succeeded", "1 failed")
	w.settle("old-1")
	w.sim.ClearFaults()
	w.changeOutside("old-1", func(c *containerpb.Cluster) { c.ResourceLabels["env"] = "moved" })
	w.contains("when finishing would undo a change", w.slipway(3, "", adopt...), "slipway reconcile acme-dev/europe-west1/old-1")
	w.changeOutside("old-1", func(c *containerpb.Cluster) { c.ResourceLabels["env"] = "dev" })
	w.contains("the second run", w.slipway(0, "", adopt...), "Plan: 1 to finish.", "keeps the team")

	w.putForeign("late")
	release := w.sim.HoldOperations()
	w.slipway(0, "", append(adopt, "--no-wait")...)
	w.contains("a run beside the last", w.slipway(0, "", append(adopt, "--no-wait")...), "1 begun earlier")
	release()
	w.slipway(0, "", adopt...)
	for _, id := range []string{"old-0", "old-1", "old-2", "late"} {
		equal(w, "the label of "+id, w.inGKE(id).GetResourceLabels()["slipway-uid"], w.get(id).GetUid())
	}
}

func TestAdoptionsThatNeedApprovalAreAskedForOnce(t *testing.T) {
	w := newWorld(t, built)
	w.putForeigners(2)
	w.restart(configured(approvalWhen("request.verb == 'ADOPT'") + optedIn))
	adopt := []string{"adopt", "--all", "--yes", "--token", "admin-secret", "acme-dev", "--team"}
	equal(w, "errors shown for a wrong team", strings.Count(w.slipway(3, "", append(adopt, "shpo")...), "Error:"), 1)
	w.contains("the first run", w.slipway(4, "", append(adopt, "shop")...), "2 held")
	w.contains("the second run", w.slipway(4, "", append(adopt, "shop")...), "Plan: 2 begun earlier.")
	equal(w, "held", len(w.as("admin-secret").operations("held")), 2)
}
