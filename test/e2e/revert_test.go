package e2e

import (
	"strings"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
)

func TestARevertPutsBackWhatGKEHad(t *testing.T) {
	const plain = `spec: {labels: {env: dev}, nodePools: [{name: web, nodeCount: 1}, {name: jobs, nodeCount: 1, diskSizeGb: 50}]}`
	eachCase(t, map[string]struct{ start, change string }{
		"a field that was unset":  {plain, `{spec: {nodePools: [{name: web, machineType: n2-standard-8}]}}`},
		"a field that was set":    {plain, `{spec: {nodePools: [{name: jobs, diskSizeGb: 200}]}}`},
		"labels":                  {plain, `{spec: {labels: {env: prod, new: one, theirs: ours}}}`},
		"a removed label":         {plain, `{updateMask: spec.labels.env}`},
		"taints":                  {plain, `{spec: {nodePools: [{name: web, taints: [{key: a, value: b, effect: NO_SCHEDULE}]}]}}`},
		"a switch":                {plain, `{spec: {observability: {costAllocation: true}}}`},
		"autoscaling":             {plain, `{spec: {nodePools: [{name: web, autoscaling: {minNodes: 1, maxNodes: 5}}]}}`},
		"a window":                {plain, `{spec: {maintenance: {dailyStartTime: "03:00"}}}`},
		"a field of GKE's":        {plain, `{spec: {gke: {autoscaling: {autoscalingProfile: OPTIMIZE_UTILIZATION}}}}`},
		"a new pool":              {plain, `{spec: {nodePools: [{name: more, nodeCount: 1}]}}`},
		"a removed pool":          {plain, `{updateMask: spec.nodePools.jobs}`},
		"a successor":             {plain, `{spec: {nodePools: [{name: next, replaces: jobs, machineType: n2-standard-8}]}}`},
		"a field of a class pool": {`class: small`, `{spec: {nodePools: [{name: main, machineType: n2-standard-8}]}}`},
	}, func(w *world, c struct{ start, change string }) {
		w.create("a", c.start)
		w.changeOutside("a", func(c *containerpb.Cluster) { c.ResourceLabels["theirs"] = "theirs" })
		before := w.refresh("a")
		differences := func() string {
			return field.Diff(before.GetStatus().GetObserved(), w.refresh("a").GetStatus().GetObserved()).String()
		}
		r := w.rolloutSucceeds(w.tryRollout("there", "maxImpact: DELETE_NODE_POOL\nchange: "+c.change))
		equal(w, "the rollout has changed nothing", differences() == "", false)
		back := w.rolloutSucceeds(w.revertRollout(r, slipwayv1.Plan_DELETE_NODE_POOL))
		expect(w, "the revert's target", w.targetStates(back)+w.target(back, "a").GetMessage(), "canary/a=SUCCEEDED")
		expect(w, "what differs from before", differences(), "")
		expect(w, "the pools in its own spec", len(w.get("a").GetSpec().GetNodePools()), len(before.GetSpec().GetNodePools()))
		w.contains("Applied", condition(w.get("a"), "Applied"), "TRUE")
	}, configured(twoClasses))
}

func TestARevertNamesWhatItLeaves(t *testing.T) {
	w := newWorld(t, built)
	w.createAlike(strings.Replace(inDevelopment, "spec: {", `driftPolicy: REPORT, spec: {minVersion: "1.33", `, 1), "a", "b", "c", "d")
	r := w.startRollout("both", `change: {spec: {minVersion: "1.34", minNodeVersion: "1.34", labels: {rolled: out}, nodePools: [{name: web, machineType: n2-standard-8}]}}
maxImpact: RECREATE_NODES
waves: [{name: canary, count: 1}, {name: next, count: 2, maxParallel: 1}, {name: last, gate: true}]`)
	w.awaitRollout(r, waiting, "gate")
	w.succeeds(w.update("b", `spec: {labels: {rolled: further}}`))
	w.changeOutside("c", func(c *containerpb.Cluster) { c.ResourceLabels["rolled"] = "aside" })
	w.refresh("c")
	w.sim.ClearCalls()

	w.refused(w.revertRollout(r, 0)).with(codes.FailedPrecondition, "IMPACT_EXCEEDED", named("a"))
	equal(w, "the original after a refused revert", w.granted(w.tryGetRollout(r)).GetState(), waiting)
	back := w.rolloutSucceeds(w.revertRollout(r, slipwayv1.Plan_RECREATE_NODES))
	equal(w, "its name and what it reverts", back.GetName()+" "+back.GetReverts(), "rollouts/both-revert rollouts/both")
	equal(w, "the original", w.granted(w.tryGetRollout(r)).GetState(), slipwayv1.Rollout_CANCELLED)
	equal(w, "clusters written to", w.writtenTo(), "b c a")
	for id, want := range map[string]struct{ label, says string }{
		"a": {"", "cannot go back"}, "b": {"further", "spec.labels[rolled] has been changed since"}, "c": {"aside", "spec.labels[rolled] has been changed in GKE since"},
	} {
		expect(w, "the machines and the label of "+id, pool(w.inGKE(id), "web").GetConfig().GetMachineType()+" "+w.inGKE(id).GetResourceLabels()["rolled"], "e2-standard-4 "+want.label)
		w.contains(id, w.target(back, id).GetMessage(), "spec.minVersion", "cannot go back", want.says)
	}
}

func TestAnUpgradeOrAMigrationCannotBeReverted(t *testing.T) {
	eachCase(t, map[string]string{
		"spec.minVersion":           `{minVersion: "1.36", minNodeVersion: "1.36"}`,
		"spec.networking.dataplane": `{networking: {dataplane: V2}}`,
	}, func(w *world, change string) {
		w.create("a", `spec: {releaseChannel: RAPID, minVersion: "1.35", networking: {dataplane: LEGACY}}`)
		r := w.rolloutSucceeds(w.tryRollout("on", "maxImpact: RECREATE_NODES\nallowPreview: true\nchange: {spec: "+change+"}"))
		revision := w.get("a").GetRevision()
		back := w.rolloutSucceeds(w.revertRollout(r, slipwayv1.Plan_RECREATE_NODES))
		equal(w, "the revert's target", w.targetStates(back), "canary/a=SKIPPED")
		w.contains("the preview", back.GetPreview().GetWarnings()[0].GetMessage(), strings.TrimPrefix(w.Name(), "TestAnUpgradeOrAMigrationCannotBeReverted/"), "cannot go back")
		equal(w, "the revision", w.get("a").GetRevision(), revision)
	})
}

func TestARevertTakesAFailedChangeOutOfTheSpecAndCanBeTriedAgain(t *testing.T) {
	w := newWorld(t)
	w.createAlike(inDevelopment, "a", "b")
	w.refuseWritesTo("b", "UpdateNodePool")
	r := w.awaitRollout(w.startRollout("larger", enlargeNodes), halted, "")
	w.refuseWritesTo("a", "UpdateNodePool")
	back := w.awaitRollout(w.granted(w.revertRollout(r, slipwayv1.Plan_RECREATE_NODES)), halted, named("a"))
	w.sim.ClearFaults()
	w.rolloutSucceeds(w.resumeRollout(back))
	equal(w, "the revert's targets", w.targetStates(back), "tenth/b=UNCHANGED canary/a=SUCCEEDED")
	for _, id := range []string{"a", "b"} {
		w.contains("Applied", condition(w.get(id), "Applied"), "TRUE")
		equal(w, "machines", pool(w.inGKE(id), "web").GetConfig().GetMachineType(), "e2-standard-4")
	}
}

func TestAClassIsRolledOutAsItWasAndTakenBack(t *testing.T) {
	pinned := strings.Replace(twoClasses, "name: small,", "name: small, pinned: true,", 1)
	second := strings.Replace(pinned, "labels: {tier: small}, nodePools: [", "labels: {tier: tiny}, observability: {costAllocation: true}, nodePools: [{name: more, nodeCount: 1}, ", 1)
	w := newWorld(t, built, configured(pinned))
	w.createAlike("class: small", "a")
	w.createAlike(inDevelopment, "classless")
	before := w.get("a")
	w.editClasses("a", second)
	w.rolloutSucceeds(w.tryRollout("label", addLabel))
	equal(w, "the class after a rollout of something else", w.get("a").GetClassDigest(), before.GetClassDigest())

	r := w.startRollout("class", "change: {takeClass: true}\nwaves: [{name: all, gate: true}]")
	w.rewriteConfig(strings.Replace(second, "tiny", "third", 1))
	w.until("the third version is read", func() bool { return strings.Contains(w.previewRollout("change: {takeClass: true}").String(), "third") })
	w.rolloutSucceeds(w.advanceRollout(r, ""))
	equal(w, "targets", w.targetStates(r), "all/a=SUCCEEDED all/classless=UNCHANGED")
	equal(w, "the label", w.inGKE("a").GetResourceLabels()["tier"], "tiny")

	w.rolloutSucceeds(w.revertRollout(r, slipwayv1.Plan_DELETE_NODE_POOL))
	after := w.refresh("a")
	equal(w, "the class", after.GetClassDigest(), before.GetClassDigest())
	equal(w, "what differs from before", field.Diff(before.GetStatus().GetObserved(), after.GetStatus().GetObserved()).String(), "spec.labels[rolled]")
}
