package e2e

import (
	"fmt"
	"strings"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/internal/spec"
)

const tunedPool = `{name: db, autoscaling: {minNodes: 1, maxNodes: 10}, labels: {role: db}, taints: [{key: db, value: only, effect: NO_SCHEDULE}],
  gke: {config: {linuxNodeConfig: {sysctls: {net.core.somaxconn: "4096"}}}}}`

var mayDeletePools = upTo(slipwayv1.Plan_DELETE_NODE_POOL)

func withPools(pools string) string {
	return `{team: shop, spec: {nodeLocations: [europe-west1-b], nodePools: [` + pools + `]}}`
}

// createTuned makes a cluster whose pool db the autoscaler has taken to 7 nodes, unseen by Slipway.
func (w *world) createTuned() {
	w.Helper()
	w.create("shop", withPools(tunedPool))
	w.must(w.sim.SetPoolSize(named("shop"), "db", 7))
	w.sim.ClearCalls()
}

func (w *world) applyPools(pools string) (*operation, error) {
	return w.update("shop", withPools(pools), mask("*"), mayDeletePools)
}

func (w *world) wantPools(want string) {
	w.Helper()
	equal(w, "pools", fmt.Sprint(w.poolNames("shop")), want)
}

func (w *world) wantTuned(name string, size int32) {
	w.Helper()
	config := pool(w.inGKE("shop"), name).GetConfig()
	equal(w, "sysctl", config.GetLinuxNodeConfig().GetSysctls()["net.core.somaxconn"], "4096")
	w.contains("taints", fmt.Sprint(config.GetTaints()), "only")
	equal(w, "size", w.size("shop", name), size)
}

func (w *world) wantNothingPlanned(pools string) {
	w.Helper()
	p := w.plan("shop", withPools(pools), "*")
	equal(w, "plan of "+pools, fmt.Sprint(p.GetSteps(), p.GetRecordChanges()), "[] []")
}

func TestASpotPoolSucceedsATunedOne(t *testing.T) {
	w := newWorld(t, built)
	w.createTuned()
	const successor = `{name: db-2, replaces: db, spot: true}`
	w.refused(w.update("shop", `spec: {nodePools: [{name: db, spot: true}]}`)).with(codes.FailedPrecondition, "IMMUTABLE", "`name: db-2` and `replaces: db`")
	w.refused(w.update("shop", withPools(successor))).with(codes.FailedPrecondition, "IMPACT_EXCEEDED", "DELETE_NODE_POOL")
	p := w.plan("shop", withPools(successor))
	w.contains("steps", fmt.Sprint(p.GetSteps()), "successor of db, starting at a size of 7", "somaxconn", "once pool db-2 runs")
	equal(w, "warnings", fmt.Sprint(p.GetWarnings()), "[]")

	w.succeeds(w.update("shop", withPools(successor), mayDeletePools))
	w.wantWrites("CreateNodePool", "DeleteNodePool")
	w.wantPools("[db-2]")
	w.wantTuned("db-2", 7)
	equal(w, "spot", pool(w.inGKE("shop"), "db-2").GetConfig().GetSpot(), true)
	equal(w, "drift", len(w.refresh("shop").GetStatus().GetDrift()), 0)
	for _, pools := range []string{successor, `{name: db-2, spot: true}`, tunedPool + "," + successor} {
		w.wantNothingPlanned(pools)
	}
	w.refused(w.update("shop", `spec: {nodePools: [{name: db, nodeCount: 1}]}`)).with(codes.InvalidArgument, "INVALID_SPEC", "db-2 has replaced it")

	w.succeeds(w.update("shop", `{}`, mask("spec.nodePools.db-2.labels.role")))
	equal(w, "a copied label, masked", pool(w.inGKE("shop"), "db-2").GetConfig().GetLabels()["role"], "")
}

func TestASuccessorStartsAtTheOldSize(t *testing.T) {
	type sized struct {
		fields string
		size   int32
	}
	eachCase(t, map[string]sized{
		"below its maximum":   {`autoscaling: {maxNodes: 5}`, 5},
		"above its minimum":   {`autoscaling: {minNodes: 9}`, 9},
		"within total bounds": {`autoscaling: {totalMaxNodes: 6}`, 6},
		"as a fixed pool":     {`autoscaling: {enabled: false}`, 7},
		"over more zones":     {`nodeLocations: [europe-west1-b, europe-west1-c]`, 4},
		"unless it says":      {`nodeCount: 2`, 2},
		"never with no nodes": {`nodeLocations: [europe-west1-b, europe-west1-c, europe-west1-d], autoscaling: {totalMaxNodes: 2}`, 1},
	}, func(w *world, c sized) {
		w.createTuned()
		w.succeeds(w.applyPools(`{name: db-2, replaces: db, ` + c.fields + `}`))
		w.wantTuned("db-2", c.size)
	})
}

func TestASuccessorCatchesUpWithAPoolThatGrows(t *testing.T) {
	w := newWorld(t)
	w.createTuned()
	release := w.sim.HoldOperations()
	op := w.accepted(w.applyPools(`{name: db-2, replaces: db}`))
	w.awaitWaitingFor(op, "GKE to finish")
	w.must(w.sim.SetPoolSize(named("shop"), "db", 9))
	release()
	w.succeeds(op, nil)
	w.wantWrites("CreateNodePool", "SetNodePoolSize", "DeleteNodePool")
	w.wantTuned("db-2", 9)
}

func TestPoliciesAndQuotaSeeTheCopy(t *testing.T) {
	w := newWorld(t, built, configured(thirtyNodes+"\n"+
		`policies: [{name: steady, message: No Spot in production., rule: "!('prod' in cluster.spec.labels) || cluster.spec.node_pools.all(p, !p.spot)"}]`))
	w.create("shop", withPools(`{name: db, nodeCount: 16}`))
	w.changeOutside("shop", func(c *containerpb.Cluster) { pool(c, "db").Config.Spot = true })
	w.refused(w.update("shop", `spec: {labels: {prod: "yes"}, nodePools: [{name: db-2, replaces: db, nodeCount: 1}]}`, mayDeletePools)).
		with(codes.FailedPrecondition, "POLICY_VIOLATION", "No Spot")
	w.refused(w.applyPools(`{name: db-2, replaces: db}`)).with(codes.ResourceExhausted, "QUOTA_EXCEEDED", "32 nodes")
	w.succeeds(w.applyPools(`{name: db-2, replaces: db, nodeCount: 14}`))
	w.succeeds(w.applyPools(`{name: db-2, nodeCount: 30}`))
}

func TestAClassGoesOnApplyingToASuccessor(t *testing.T) {
	w := newWorld(t, configured(twoClasses))
	w.create("shop", `{class: small, spec: {nodePools: [{name: main, machineType: e2-standard-8}]}}`)
	w.succeeds(w.update("shop", `spec: {nodePools: [{name: next, replaces: main, spot: true}]}`, mayDeletePools))
	w.succeeds(w.update("shop", `spec: {nodePools: [{name: last, replaces: next}]}`, mayDeletePools))
	w.editClasses("shop", strings.ReplaceAll(twoClasses, "role: main", "role: chief, more: labels"))
	w.succeeds(w.update("shop", `class: big`))
	w.wantPools("[last]")
	config := pool(w.inGKE("shop"), "last").GetConfig()
	equal(w, "pool", fmt.Sprintln(config.GetLabels()["role"], config.GetMachineType(), config.GetSpot(), w.size("shop", "last")), "chief e2-standard-8 true 2\n")

	w.succeeds(w.api.RollbackCluster(w.Context(), &slipwayv1.RollbackClusterRequest{Name: named("shop")}))
	w.wantPools("[last]")
	labels := spec.PoolsByName(w.get("shop").GetEffectiveSpec())["last"].GetLabels()
	equal(w, "labels", fmt.Sprint(labels), "map[role:main]")
}

func TestANewClusterHasTheSuccessorOfItsClassesPool(t *testing.T) {
	w := newWorld(t, configured(twoClasses))
	w.create("shop", `{class: big, spec: {nodePools: [{name: next, replaces: main}]}}`)
	w.wantPools("[next]")
	equal(w, "size", w.size("shop", "next"), 2)
}

func TestASuccessorCopiesWhatIsQueuedAheadOfIt(t *testing.T) {
	w := newWorld(t)
	w.create("shop", withPools(`{name: db, nodeCount: 1}`))
	w.restart(withoutWorker)
	w.accepted(w.update("shop", withPools(`{name: db, nodeCount: 3, labels: {role: db}}`)))
	w.accepted(w.applyPools(`{name: db-2, replaces: db}`))
	last := w.accepted(w.applyPools(`{name: db-3, replaces: db-2}`))
	w.restart(withWorker)
	w.succeeds(last, nil)
	w.wantPools("[db-3]")
	equal(w, "size and label", fmt.Sprint(w.size("shop", "db-3"), pool(w.inGKE("shop"), "db-3").GetConfig().GetLabels()["role"]), "3db")
}

func (w *world) rollBackPools(revision int32) {
	w.Helper()
	w.succeeds(w.api.RollbackCluster(w.Context(), &slipwayv1.RollbackClusterRequest{Name: named("shop"), Revision: revision, MaxImpact: slipwayv1.Plan_DELETE_NODE_POOL}))
}

func TestAChainOfSuccessions(t *testing.T) {
	w := newWorld(t)
	w.createTuned()
	const second, third = `{name: db-2, replaces: db}`, `{name: db-3, replaces: db-2}`
	w.succeeds(w.applyPools(second))
	w.succeeds(w.applyPools(second + "," + third))
	w.wantPools("[db-3]")
	for _, pools := range []string{third, `{name: db-3}`, tunedPool + "," + second + "," + third} {
		w.wantNothingPlanned(pools)
	}
	w.rollBackPools(2)
	w.wantPools("[db-2]")
	w.wantTuned("db-2", 7)
	w.wantNothingPlanned(second)
	w.wantNothingPlanned(`{name: db-2}`)

	w.must(w.sim.SetPoolSize(named("shop"), "db-2", 6))
	w.succeeds(w.applyPools(`{name: db, replaces: db-2}`))
	w.wantTuned("db", 6)
	w.wantNothingPlanned(`{name: db, replaces: db-2}`)

	w.rollBackPools(2)
	w.rollBackPools(1)
	w.wantPools("[db]")
	w.wantTuned("db", 6)
	w.wantNothingPlanned(tunedPool)
}

func TestASuccessorThatCannotComeUp(t *testing.T) {
	const successor = `{name: db-2, replaces: db, nodeLocations: [europe-west1-c]}`
	type wayOut struct {
		take func(*world)
		left string
	}
	eachCase(t, map[string]wayOut{
		"is sent again": {func(w *world) {
			w.sim.SetStockouts()
			w.succeeds(w.update("shop", withPools(successor), mayDeletePools))
		}, "db-2"},
		"is reconciled": {func(w *world) { w.sim.SetStockouts(); w.succeeds(w.reconcile("shop", slipwayv1.Plan_DELETE_NODE_POOL)) }, "db-2"},
		"is moved": {func(w *world) {
			w.succeeds(w.update("shop", `spec: {nodePools: [{name: db-2, nodeLocations: [europe-west1-d]}]}`, mayDeletePools))
		}, "db-2"},
		"gives way to another":  {func(w *world) { w.succeeds(w.applyPools(`{name: db-3, replaces: db}`)) }, "db-3"},
		"is rolled back":        {func(w *world) { w.rollBackPools(0) }, "db"},
		"leaves the file again": {func(w *world) { w.succeeds(w.applyPools(tunedPool)) }, "db"},
	}, func(w *world, c wayOut) {
		w.createTuned()
		w.sim.SetStockouts("europe-west1-c")
		w.failed(w.update("shop", withPools(successor), mayDeletePools))
		w.wantWrites("CreateNodePool")
		w.wantTuned("db", 7)
		w.refused(w.update("shop", `{}`, mask("spec.nodePools.db-2"), mayDeletePools)).with(codes.FailedPrecondition, "WRONG_STATE", "roll back")
		w.refused(w.update("shop", `spec: {nodePools: [{name: db, labels: {a: b}}]}`)).with(codes.FailedPrecondition, "WRONG_STATE", "failed to take over", "roll back")
		w.refused(w.applyPools(`{name: db-3, replaces: db-2}`)).with(codes.FailedPrecondition, "WRONG_STATE", "yet to take over")
		c.take(w)
		w.wantPools("[" + c.left + "]")
		w.wantTuned(c.left, 7)
	})
}

func TestASuccessorBeyondTheQuotaLeavesTheOldPool(t *testing.T) {
	w := newWorld(t)
	w.createTuned()
	w.sim.SetQuotas(gkesim.Quotas{CPUsPerRegion: 20})
	w.fails(w.applyPools(`{name: db-2, replaces: db}`)).with(codes.ResourceExhausted, "GKE_QUOTA")
	w.wantWrites("CreateNodePool")
	w.wantTuned("db", 7)
}

func TestASizeThatCannotBeReadIsNotTakenOver(t *testing.T) {
	w := newWorld(t)
	w.createTuned()
	w.failCalls("GetInstanceGroupManager", codes.NotFound, "gone")
	for _, successor := range []string{`{name: db-2, replaces: db}`, `{name: db-2, replaces: db, autoscaling: {enabled: false}}`} {
		w.outcome(w.applyPools(successor)).with(codes.FailedPrecondition, "WRONG_STATE", "size of pool db", "nodeCount")
	}
	w.wantWrites()
}

func TestASuccessorKeepsADeclaredTaintInGKEsDomain(t *testing.T) {
	w := newWorld(t)
	w.create("shop", withPools(`{name: db, taints: [{key: db, effect: NO_SCHEDULE}, {key: team.gke.io/db, effect: NO_SCHEDULE}]}`))
	w.succeeds(w.applyPools(`{name: db-2, replaces: db}`))
	equal(w, "taints", len(pool(w.inGKE("shop"), "db-2").GetConfig().GetTaints()), 2)
}

func TestSuccessionsThatAreRefused(t *testing.T) {
	w := newWorld(t)
	w.create("shop", withPools(`{name: a}, {name: b}`))
	w.must(w.sim.AddAutoprovisionedPool(named("shop"), "nap-theirs"))
	w.refresh("shop")
	for pools, words := range map[string]string{
		`{name: c, replaces: z}`:                         `no pool "z"`,
		`{name: c, replaces: nap-theirs}`:                "not Slipway's",
		`{name: c, replaces: c}`:                         "itself",
		`{name: c, replaces: a}, {name: d, replaces: a}`: "one successor",
		`{name: b, replaces: a}`:                         "exists already",
	} {
		w.refused(w.update("shop", withPools(pools), mayDeletePools)).with(codes.InvalidArgument, "INVALID_SPEC", ".replaces", words)
	}
	w.succeeds(w.update("shop", withPools(`{name: c, replaces: a}`), mayDeletePools))
	w.refused(w.update("shop", withPools(`{name: d, replaces: a}`), mayDeletePools)).with(codes.InvalidArgument, "INVALID_SPEC", "one successor, c")
	w.refused(w.tryCreate("auto", `spec: {mode: AUTOPILOT, nodePools: [{name: b, replaces: a}]}`)).with(codes.InvalidArgument, "INVALID_SPEC", "none to replace")
}

func TestARenameWarnsOfWhatIsLost(t *testing.T) {
	w := newWorld(t)
	w.createTuned()
	var fields []string
	for _, warning := range w.plan("shop", withPools(`{name: db-2, labels: {role: other}}`), "*").GetWarnings() {
		w.contains("warning", warning.GetMessage(), "`replaces: db`")
		fields = append(fields, strings.TrimPrefix(warning.GetField(), "spec.nodePools[db]."))
	}
	// The first two are GKE's choices, which a plan cannot foresee.
	equal(w, "fields", fmt.Sprint(fields), "[diskType gke.config.kubeletConfig.maxParallelImagePulls gke.config.linuxNodeConfig.sysctls[net.core.somaxconn] taints]")
}
