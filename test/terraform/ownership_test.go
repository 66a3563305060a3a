//go:build terraform && linux

package terraform

import (
	"slices"
	"syscall"
	"testing"
)

const (
	mark        = "terraform/creating"
	createFirst = "lifecycle { create_before_destroy = true }"
)

func (w *workspace) holdsCluster() bool {
	w.Helper()
	return w.run("show").has("slipway_cluster.shop")
}

func TestOfTwoLiveAppliesOneGetsTheCluster(t *testing.T) {
	t.Parallel()
	for name, env := range map[string]string{"the same spec": "dev", "another spec": "test"} {
		t.Run(name, func(t *testing.T) {
			a := start(t, "terraform")
			b := a.newWorkspace(a.program)
			a.declare(labelled("dev"))
			b.declare(labelled(env))
			release := a.holdGKE()
			runs := []*background{a.untilWaiting("apply"), b.untilWaiting("apply")}
			release()

			codes := []int{runs[0].wait(), runs[1].wait()}
			if !slices.Equal(slices.Sorted(slices.Values(codes)), []int{0, 1}) {
				t.Fatalf("the exit codes are %v, want one success\n%s%s", codes, &runs[0].out, &runs[1].out)
			}
			winner, loser := a, b
			if codes[0] != 0 {
				winner, loser = b, a
			}
			winner.wantEmptyPlan()
			loser.fails("plan").says("NAME_TAKEN at name")
		})
	}
}

// importUnfinished leaves a cluster that has the mark in the state.
func (w *workspace) importUnfinished() {
	w.Helper()
	release := w.holdGKE()
	w.untilWaiting("apply").signal(syscall.SIGKILL).exits(-1)
	create := w.onlyOperation("NOT done")
	release()
	w.finish(create)
	w.run("import slipway_cluster.shop " + shop)
}

func TestAnApplyRemovesTheMarkOfAnImportedCluster(t *testing.T) {
	w := start(t, "terraform")
	w.declare(unprotected)
	w.importUnfinished()
	w.fails("destroy").says("another state may hold it too")
	w.converge().says("- annotations[" + mark + "]")
	w.run("destroy")
	w.wantClusters(0, 1)
}

func TestAClusterThatIsTakenUpLeavesTheStateThatHadIt(t *testing.T) {
	w := start(t, "terraform")
	w.declare(unprotected)
	w.importUnfinished()

	other := w.newWorkspace(w.program)
	other.declare(unprotected)
	other.run("apply").says("Taking up")
	w.fails("destroy -refresh=false").says("ETAG_MISMATCH")
	w.run("apply -refresh-only").says("has left this state")
	if w.holdsCluster() || !other.holdsCluster() {
		t.Error("the cluster is not in the second state alone")
	}
	w.wantClusters(1, 1)
}

func TestATaintedClusterThatIsTakenUpIsNotDeleted(t *testing.T) {
	withBoth(t, func(w *workspace) {
		w.declare(unprotected, createFirst)
		w.importUnfinished()
		w.run("taint slipway_cluster.shop")
		w.fails("apply").says("ETAG_MISMATCH")
		w.converge()
		w.wantClusters(1, 1)
	})
}

func TestAMarkThatNeedsAnApprovalGoesWithTheNextApply(t *testing.T) {
	w := start(t, "terraform")
	w.declare(unprotected, labelled("prod"), createFirst)
	create := w.untilWaiting("apply")
	w.approve(w.onlyOperation("NOT done"))
	create.exits(0).says("still has the annotation "+mark, "needs an approval")
	w.fails("apply -replace slipway_cluster.shop").says("the provider never does that")

	// The approval comes when no run waits for it.
	w.untilWaiting("apply").signal(syscall.SIGINT).exits(1)
	removal := w.onlyOperation("NOT done")
	w.approve(removal)
	w.finish(removal)
	w.converge().says("0 added, 0 changed, 0 destroyed")
	w.wantClusters(1, 1)
}
