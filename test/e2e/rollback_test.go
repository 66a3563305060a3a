package e2e

import (
	"fmt"
	"strings"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
)

const (
	largerWeb   = `spec: {nodePools: [{name: web, machineType: e2-standard-8}]}`
	largestWeb  = `spec: {nodePools: [{name: web, machineType: e2-standard-16}]}`
	webMachine  = "spec.nodePools[web].machineType"
	notRetried  = ": left as applied"
	anotherPool = `spec: {nodePools: [{name: more, nodeCount: 1, machineType: e2-standard-2}]}`
)

var anyPoolChange = upTo(slipwayv1.Plan_DELETE_NODE_POOL)

// rollback allows every disruption short of a replacement, so that only the rollback itself holds one back.
func (w *world) rollback(args ...string) string {
	w.Helper()
	w.sim.ClearCalls()
	return w.slipway(0, "", append([]string{"rollback", "shop", "--yes", "--max-impact", "DELETE_NODE_POOL"}, args...)...)
}

// failsAt makes an update whose call of the method GKE refuses.
func (w *world) failsAt(method, yaml string, options ...updateOption) {
	w.Helper()
	w.refuseCalls(method)
	w.failed(w.update("shop", yaml, append(options, anyPoolChange)...))
	w.sim.ClearFaults()
}

func (w *world) webMachine() string { return pool(w.inGKE("shop"), "web").GetConfig().GetMachineType() }

// behindALabel returns two operations that wait, the second behind the first.
func (w *world) behindALabel(yaml string) (first, second *operation) {
	w.Helper()
	w.failCalls("SetLabels", codes.Unavailable, "busy")
	first = w.accepted(w.update("shop", `spec: {labels: {env: test}}`))
	w.awaitWaitingFor(first, "busy")
	return first, w.accepted(w.update("shop", yaml, anyPoolChange))
}

func TestARollbackRetriesNoFailedChange(t *testing.T) {
	type failure struct {
		field string
		cause func(*world)
	}
	eachCase(t, map[string]failure{
		"a failed upgrade": {"spec.nodePools[web].minVersion", func(w *world) {
			w.succeeds(w.update("shop", `spec: {minVersion: "1.35"}`))
			w.changeOutside("shop", func(c *containerpb.Cluster) { pool(c, "web").Version = "1.34.1-gke.100" })
			w.refresh("shop")
			w.failsAt("UpdateNodePool", `spec: {nodePools: [{name: web, minVersion: "1.35"}]}`)
		}},
		"a cancelled change": {webMachine, func(w *world) {
			first, second := w.behindALabel(largerWeb)
			w.must(w.cancel(second))
			w.sim.ClearFaults()
			w.succeeds(first, nil)
			w.failed(second, nil)
		}},
		"an aborted change": {webMachine, func(w *world) {
			first, second := w.behindALabel(largerWeb)
			w.must(w.cancel(first))
			w.fails(second, nil).with(codes.Aborted, "EARLIER_OPERATION_FAILED")
			w.sim.ClearFaults()
		}},
		"a failed addition": {"spec.nodePools[more]", func(w *world) { w.failsAt("CreateNodePool", anotherPool) }},
		"a failed removal":  {"spec.nodePools[jobs]", func(w *world) { w.failsAt("DeleteNodePool", `{}`, mask("spec.nodePools.jobs")) }},
	}, func(w *world, c failure) {
		w.create("shop", twoPools)
		c.cause(w)
		w.succeeds(w.update("shop", relabelled))

		w.contains("the rollback", w.rollback(), c.field+notRetried)
		w.wantWrites("SetLabels")
		equal(w, "the label", w.inGKE("shop").GetResourceLabels()["a"], "")
		w.contains("what is applied", condition(w.get("shop"), "Applied"), "TRUE")

		// The spec no longer has the failed value, but the revision before still does.
		w.contains("a rollback of the rollback", w.rollback(), c.field+notRetried)
		w.wantWrites("SetLabels")
	}, built)
}

func TestARollbackBringsBackWhatWasAppliedLater(t *testing.T) {
	eachCase(t, map[string]func(*world){
		"by a reconcile":     func(w *world) { w.succeeds(w.reconcile("shop", slipwayv1.Plan_RECREATE_NODES)) },
		"by the same update": func(w *world) { w.succeeds(w.update("shop", largerWeb, anyPoolChange)) },
		"from outside": func(w *world) {
			w.changeOutside("shop", func(c *containerpb.Cluster) { pool(c, "web").Config.MachineType = "e2-standard-8" })
			w.settle("shop")
		},
	}, func(w *world, apply func(*world)) {
		w.create("shop", twoPools)
		w.failsAt("UpdateNodePool", largerWeb)
		apply(w)
		w.succeeds(w.update("shop", largestWeb, anyPoolChange))
		w.lacks("the rollback", w.rollback("--to", "2"), notRetried)
		equal(w, "machine", w.webMachine(), "e2-standard-8")
	}, built)
}

func TestARollbackTakesThePartOfAChangeThatWasApplied(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", twoPools)
	w.failsAt("UpdateNodePool", `spec: {labels: {env: test}, nodePools: [{name: web, machineType: e2-standard-8}]}`)
	equal(w, "the label before the failure", w.inGKE("shop").GetResourceLabels()["env"], "test")
	w.succeeds(w.update("shop", `spec: {labels: {env: prod}, nodePools: [{name: web, machineType: e2-standard-16}]}`, anyPoolChange))
	w.contains("the rollback", w.rollback(), webMachine+notRetried)
	equal(w, "label and machine", w.inGKE("shop").GetResourceLabels()["env"]+" "+w.webMachine(), "test e2-standard-16")
}

func TestARollbackDoesNotSpoilAPoolThatWasMended(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", twoPools)
	w.addFault(gkesim.Fault{Method: "CreateNodePool", Effect: gkesim.EffectFailOperation, Times: 1})
	w.failed(w.update("shop", anotherPool))
	w.succeeds(w.update("shop", `spec: {nodePools: [{name: more, machineType: e2-standard-4}]}`))
	w.contains("the rollback", w.rollback(), "spec.nodePools[more].machineType"+notRetried, "No changes")
	w.wantWrites()
}

func TestARollbackClearsAwayAPoolThatNeverRan(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", twoPools)
	w.addFault(gkesim.Fault{Method: "CreateNodePool", Effect: gkesim.EffectFailOperation, Times: 1})
	w.failed(w.update("shop", anotherPool))
	w.succeeds(w.update("shop", relabelled))
	w.contains("the rollback", w.rollback(), "spec.nodePools[more]"+notRetried)
	w.wantWrites("SetLabels", "DeleteNodePool")
}

func TestAFailedReplacementCanBeRolledBack(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", `{deletionProtection: false, spec: {networking: {dataplane: LEGACY}}}`)
	w.addFault(gkesim.Fault{Method: "CreateCluster", Effect: gkesim.EffectFailOperation, Times: 1})
	w.failed(w.update("shop", toV2, upTo(slipwayv1.Plan_REPLACE_CLUSTER)))
	w.lacks("the rollback", w.rollback(), notRetried)
	equal(w, "state", w.get("shop").GetState(), slipwayv1.Cluster_ACTIVE)
	equal(w, "dataplane", w.inGKE("shop").GetNetworkConfig().GetDatapathProvider(), containerpb.DatapathProvider_LEGACY_DATAPATH)
}

func TestAFailedRollbackCanBeRepeated(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", twoPools)
	w.succeeds(w.update("shop", largerWeb, anyPoolChange))
	w.refuseCalls("UpdateNodePool")
	w.slipway(1, "", "rollback", "shop", "--yes", "--max-impact", "RECREATE_NODES")
	w.sim.ClearFaults()
	w.lacks("the rollback", w.rollback("--to", "1"), notRetried)
	equal(w, "machine", w.webMachine(), "e2-standard-4")
}

func TestARollbackRetriesNothingThatTheLastReleaseFailedAt(t *testing.T) {
	w := newWorld(t, released, emptyDatabase)
	w.create("shop", twoPools)
	w.failsAt("UpdateNodePool", largerWeb)
	w.succeeds(w.update("shop", relabelled))
	w.restart(built)
	w.contains("the rollback", w.rollback(), webMachine+notRetried)
	w.wantWrites("SetLabels")
}

func TestRollbacksThatAreRefused(t *testing.T) {
	onBothTransports(t, func(w *world) {
		rollback := func(r *slipwayv1.RollbackClusterRequest) problem {
			r.Name = named("shop")
			return w.refused(w.api.RollbackCluster(w.Context(), r))
		}
		rollback(&slipwayv1.RollbackClusterRequest{}).with(codes.NotFound, "NOT_FOUND")
		w.refuseCalls("CreateCluster")
		w.failed(w.tryCreate("shop", twoPools))
		rollback(&slipwayv1.RollbackClusterRequest{}).with(codes.FailedPrecondition, "WRONG_STATE", "only one revision")
		w.failed(w.update("shop", relabelled))
		rollback(&slipwayv1.RollbackClusterRequest{}).with(codes.FailedPrecondition, "WRONG_STATE", "never applied")

		w.sim.ClearFaults()
		w.succeeds(w.reconcile("shop", slipwayv1.Plan_IN_PLACE))
		w.succeeds(w.update("shop", largerWeb, anyPoolChange))
		rollback(&slipwayv1.RollbackClusterRequest{}).with(codes.FailedPrecondition, "IMPACT_EXCEEDED")
		rollback(&slipwayv1.RollbackClusterRequest{Revision: 9}).with(codes.NotFound, "NOT_FOUND", "no revision 9")
		rollback(&slipwayv1.RollbackClusterRequest{Revision: -1}).with(codes.NotFound, "NOT_FOUND")
		rollback(&slipwayv1.RollbackClusterRequest{Etag: "stale"}).with(codes.Aborted, "ETAG_MISMATCH")
		rollback(&slipwayv1.RollbackClusterRequest{PlanDigest: "other"}).with(codes.Aborted, "PLAN_CHANGED")
	})
}

// withClass returns a configuration whose class, standard, has the spec.
func withClass(spec string) string {
	return "classes: [{name: standard, spec: " + spec + "}]\n" + fmt.Sprintf(podPool, 10)
}

const (
	firstClass  = `{labels: {tier: silver, old: x}, nodePools: [{name: web, machineType: e2-standard-4, nodeCount: 1}]}`
	editedClass = `{labels: {tier: gold, new: x}, nodePools: [{name: web, machineType: e2-standard-8, nodeCount: 1}, {name: more, nodeCount: 1}]}`
)

func TestARollbackBringsBackTheClassAsItWas(t *testing.T) {
	w := newWorld(t, built, configured(withClass(firstClass)))
	first := w.create("shop", `{class: standard, spec: {labels: {env: dev}}}`)
	w.editClasses("shop", withClass(editedClass))
	w.succeeds(w.update("shop", `{class: standard, spec: {nodePools: [{name: web, nodeCount: 2}]}}`, anyPoolChange))
	second := w.get("shop")
	w.contains("the history", w.slipway(0, "", "history", "shop"),
		"~ classDigest", "~ spec.labels[tier]: silver -> gold", "- spec.labels[old]", "+ spec.nodePools[more]")

	wantAgain := func(then *slipwayv1.Cluster, classCurrent, inGKE string) {
		w.Helper()
		now := w.get("shop")
		if !proto.Equal(now.GetEffectiveSpec(), then.GetEffectiveSpec()) || !proto.Equal(now.GetSpec(), then.GetSpec()) {
			w.Fatalf("got %v, want the specs of %v", now, then)
		}
		equal(w, "class", now.GetClass(), "standard")
		w.contains("whether the class is current", condition(now, "ClassCurrent"), classCurrent)
		equal(w, "in GKE", fmt.Sprint(w.inGKE("shop").GetResourceLabels()["tier"], " ", w.webMachine(), " ", w.poolNames("shop")), inGKE)
	}
	w.rollback("--to", "1")
	wantAgain(first, "ClassChanged", "silver e2-standard-4 [web]")

	// A patch keeps the class that came back.
	w.sim.ClearCalls()
	w.succeeds(w.update("shop", relabelled))
	w.wantWrites("SetLabels")

	w.rollback("--to", "2")
	wantAgain(second, "TRUE", "gold e2-standard-8 [web more]")

	w.editClasses("shop", "{}")
	w.rollback("--to", "1")
	wantAgain(first, "ClassRemoved", "silver e2-standard-4 [web]")
}

func TestARollbackRetriesNoFailedChangeOfAClass(t *testing.T) {
	w := newWorld(t, built, configured(withClass(firstClass)))
	w.create("shop", `class: standard`)
	w.editClasses("shop", withClass(strings.Replace(firstClass, "e2-standard-4", "e2-standard-8", 1)))
	w.failsAt("UpdateNodePool", `class: standard`)
	w.succeeds(w.update("shop", relabelled))
	w.contains("the rollback", w.rollback(), webMachine+notRetried)
	w.wantWrites("SetLabels")
	w.contains("whether the class is current", condition(w.get("shop"), "ClassCurrent"), "ClassChanged")

	// Nothing was pinned, so the class still reaches the pool.
	w.succeeds(w.update("shop", `class: standard`, anyPoolChange))
	equal(w, "machine", w.webMachine(), "e2-standard-8")
}
