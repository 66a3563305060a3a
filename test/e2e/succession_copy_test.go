package e2e

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/spec"
)

func (w *world) effectivePool(name string) *slipwayv1.NodePool {
	return spec.PoolsByName(w.get("shop").GetEffectiveSpec())[name]
}

func (w *world) warningsFor(pools string) string {
	return fmt.Sprint(w.plan("shop", withPools(pools), "*").GetWarnings())
}

func TestASuccessorKeepsWhatItsNewClassLacks(t *testing.T) {
	eachCase(t, map[string]string{"fixed": "nodeCount: 7", "autoscaled": "autoscaling: {minNodes: 7, maxNodes: 9}"}, func(w *world, size string) {
		w.restart(configured(`classes: [{name: bare}, {name: full, spec: {nodePools: [{name: main, machineType: n2-standard-16, secureBoot: true, ` + size + `}]}}]`))
		w.create("shop", `class: full`)
		w.succeeds(w.update("shop", `{class: bare, spec: {nodePools: [{name: next, replaces: main}]}}`, mayDeletePools))
		config := pool(w.inGKE("shop"), "next").GetConfig()
		equal(w, "pool", fmt.Sprintln(config.GetMachineType(), config.GetShieldedInstanceConfig().GetEnableSecureBoot(), w.size("shop", "next")), "n2-standard-16 true 7\n")
	})
}

func TestAClassCanChangeHowASuccessorIsSized(t *testing.T) {
	w := newWorld(t, configured(`classes:
  - {name: fixed, spec: {nodePools: [{name: main, nodeCount: 2}]}}
  - {name: elastic, spec: {nodePools: [{name: main, autoscaling: {minNodes: 1, maxNodes: 9}}]}}`))
	for from, to := range map[string]string{"fixed": "elastic", "elastic": "fixed"} {
		w.create(from, `class: `+from)
		w.succeeds(w.update(from, `spec: {nodePools: [{name: next, replaces: main}]}`, mayDeletePools))
		w.succeeds(w.update(from, `class: `+to))
		scaling := w.get(from).GetEffectiveSpec().GetNodePools()[0].GetAutoscaling()
		equal(w, "autoscaled under "+to, scaling != nil && pool(w.inGKE(from), "next").GetAutoscaling().GetMaxNodeCount() == 9, to == "elastic")
	}
}

func TestAStartingSizeOfLongAgoShrinksNoSuccessor(t *testing.T) {
	const sized = `nodeCount: 1, autoscaling: {minNodes: 1, maxNodes: 9}`
	eachCase(t, map[string]string{"kept in the entry": sized, "left out": ""}, func(w *world, fields string) {
		w.create("shop", withPools(`{name: db, `+sized+`}`))
		w.must(w.sim.SetPoolSize(named("shop"), "db", 7))
		w.contains("warnings", w.warningsFor(`{name: db-2, replaces: db, nodeCount: 2}`), "start with 2 nodes, and pool db has 7")
		w.succeeds(w.applyPools(`{name: db-2, replaces: db, ` + fields + `}`))
		equal(w, "size", w.size("shop", "db-2"), 7)
		w.rollBackPools(1)
		equal(w, "size after a rollback", w.size("shop", "db"), 7)
	})
}

func TestAChainHandsOverFromWhicheverPoolRuns(t *testing.T) {
	w := newWorld(t)
	w.createTuned()
	w.restart(withoutWorker)
	w.accepted(w.applyPools(`{name: db-2, replaces: db}`))
	last := w.accepted(w.applyPools(`{name: db-3, replaces: db-2}`))
	w.addFault(gkesim.Fault{Method: "CreateNodePool", Effect: gkesim.EffectFailOperation})
	w.restart(withWorker)
	w.fails(last, nil).with(codes.Aborted, "EARLIER_OPERATION_FAILED")
	w.sim.ClearFaults()
	w.succeeds(w.reconcile("shop", slipwayv1.Plan_DELETE_NODE_POOL))
	w.wantPools("[db-3]")
	w.wantTuned("db-3", 7)

	w.rollBackPools(1)
	w.wantPools("[db]")
	w.wantTuned("db", 7)
}

func TestGuardedValuesPassOnlyFromPoolToSuccessor(t *testing.T) {
	const (
		guarded = `gke: {config: {kubeletConfig: {allowedUnsafeSysctls: ["net.*"]}}}`
		copied  = "spec.nodePools.db-3.gke.config.kubeletConfig.allowedUnsafeSysctls"
	)
	w := newWorld(t, configured(twoTeams))
	admin, editor := w.as("admin-secret"), w.as("editor-secret")
	denied := func(op *operation, err error) {
		t.Helper()
		w.refused(op, err).with(codes.PermissionDenied, "PERMISSION_DENIED")
	}
	admin.create("shop", withPools(`{name: db, `+guarded+`}`))
	denied(editor.applyPools(`{name: db-2, ` + guarded + `}`))
	denied(editor.applyPools(`{name: db-2, replaces: db, ` + strings.Replace(guarded, "net.*", "kernel.shm*", 1) + `}`))
	editor.succeeds(editor.applyPools(`{name: db-2, replaces: db, ` + guarded + `}`))
	editor.rollBackPools(1)
	editor.succeeds(editor.applyPools(`{name: db-3, replaces: db}`))
	equal(w, "inherited", fmt.Sprint(pool(w.inGKE("shop"), "db-3").GetConfig().GetKubeletConfig().GetAllowedUnsafeSysctls()), "[net.*]")
	inherited := admin.get("shop").GetRevision()

	denied(editor.update("shop", `{}`, mask(copied)))
	admin.succeeds(admin.update("shop", `{}`, mask(copied)))
	w.lacks("the pool", fmt.Sprint(admin.effectivePool("db-3")), "allowedUnsafeSysctls")
	admin.succeeds(admin.applyPools(`{name: clean}`))
	denied(editor.api.RollbackCluster(editor.Context(), &slipwayv1.RollbackClusterRequest{Name: named("shop"), Revision: inherited, MaxImpact: slipwayv1.Plan_DELETE_NODE_POOL}))
}

func TestCopiedValuesCanBeLeftOut(t *testing.T) {
	w := newWorld(t)
	w.create("shop", withPools(`{name: db, machineType: n1-standard-4, labels: {a: b, c: d}, accelerators: [{type: nvidia-tesla-t4, count: 1}]}`))
	const successor = `{name: db-2, replaces: db, machineType: e2-standard-4`
	w.succeeds(w.update("shop", withPools(successor+`, labels: {a: b}}`), mask("spec.nodePools", "spec.nodePools.db-2.accelerators"), mayDeletePools))
	equal(w, "GPUs", len(pool(w.inGKE("shop"), "db-2").GetConfig().GetAccelerators()), 0)

	w.succeeds(w.applyPools(successor + `}`))
	equal(w, "labels, less the one that left the file", fmt.Sprint(pool(w.inGKE("shop"), "db-2").GetConfig().GetLabels()), "map[c:d]")
}

func TestASuccessorsPlanSaysWhatMattersAndNoMore(t *testing.T) {
	w := newWorld(t, olderCustomer)
	w.create("shop", `spec: {releaseChannel: NONE, minVersion: "1.33", nodePools: [{name: db, autoUpgrade: false, autoscaling: {maxNodes: 9}}]}`)
	w.lacks("warnings", w.warningsFor(`{name: db-2, replaces: db, upgradeSettings: {strategy: BLUE_GREEN}}`), "maxSurge", "the old one runs")
	w.refused(w.applyPools(`{name: db-2, replaces: db, autoscaling: {minNodes: 12}}`)).with(codes.InvalidArgument, "INVALID_SPEC", "the minimum, 12, is above the maximum, 9")
	w.succeeds(w.update("shop", `spec: {minVersion: "1.34"}`))
	w.contains("warnings", w.warningsFor(`{name: db-2, replaces: db}`), "the old one runs 1.33")
}

func TestAFileOutlivesItsSuccession(t *testing.T) {
	const successor = `{name: db-2, replaces: db, spot: true}`
	w := newWorld(t, built)
	w.createTuned()
	w.succeeds(w.applyPools(successor))
	w.contains("a plain export", w.slipway(0, "", "export", "shop"), "--with-copies")
	w.slipway(0, strings.Replace(w.slipway(0, "", "export", "shop", "--with-copies"), "clusters/shop", "clusters/twin", 1), "apply", "-f", "-", "--yes")
	twin := pool(w.inGKE("twin"), "db-2").GetConfig()
	equal(w, "the twin's pool", fmt.Sprint(twin.GetSpot(), twin.GetLinuxNodeConfig().GetSysctls(), len(twin.GetTaints())), "true map[net.core.somaxconn:4096] 1")

	w.succeeds(w.abandon("shop"))
	w.succeeds(w.api.AdoptCluster(w.Context(), &slipwayv1.AdoptClusterRequest{Name: named("shop"), Team: "shop", Spec: w.cluster("shop", withPools(successor)).GetSpec()}))
	w.wantNothingPlanned(successor)
}
