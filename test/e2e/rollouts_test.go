package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
)

const (
	inDevelopment = `{deletionProtection: false, spec: {labels: {env: dev}, nodePools: [{name: web, nodeCount: 3, machineType: e2-standard-4}]}}`
	addLabel      = "change: {spec: {labels: {rolled: out}}}\n"
	enlargeNodes  = "change: {" + largerNodes + "}\nmaxImpact: RECREATE_NODES\n"
	oneAtATime    = "waves: [{name: all, maxParallel: 1}]\n"

	running   = slipwayv1.Rollout_RUNNING
	waiting   = slipwayv1.Rollout_WAITING
	halted    = slipwayv1.Rollout_HALTED
	succeeded = slipwayv1.Rollout_SUCCEEDED
)

func (w *world) refuseWritesTo(id, method string) {
	w.addFault(gkesim.Fault{Method: method, Resource: named(id), Effect: gkesim.EffectFailOperation, Message: "the zone is out of machines"})
}

func (w *world) breakPool(id string) {
	w.changeOutside(id, func(c *containerpb.Cluster) { pool(c, "web").Status = containerpb.NodePool_ERROR })
}

// withWindow gives a cluster a daily window that opens so long from now.
func withWindow(cluster string, opensIn time.Duration) string {
	return strings.Replace(cluster, "labels:", fmt.Sprintf("maintenance: {dailyStartTime: %q}, labels:", time.Now().Add(opensIn).UTC().Format("15:04")), 1)
}

func TestARolloutHaltsAtTroubleAndGoesOn(t *testing.T) {
	onBothTransports(t, func(w *world) {
		w.createAlike(inDevelopment, "dev-a", "dev-b", "dev-c")
		w.createAlike(inProduction, "prod-a", "prod-b")
		w.createAlike(strings.Replace(inDevelopment, "e2-standard-4", "n2-standard-8", 1), "dev-0")
		w.refuseWritesTo("dev-b", "UpdateNodePool")
		r := w.startRollout("larger", enlargeNodes+`waves:
  - {name: canary, filter: 'labels.env = "dev"', count: 1, soak: 0.3s}
  - {name: dev, filter: 'labels.env = "dev"', maxParallel: 1}
  - {name: prod, gate: true}`)
		groups := r.GetPreview().GetGroups()
		equal(w, "groups", shortNames(groups[0].GetClusters())+"; "+shortNames(groups[1].GetClusters()), "dev-a dev-b dev-c prod-a prod-b; dev-0")
		equal(w, "the first group's impact", groups[0].GetPlan().GetImpact(), slipwayv1.Plan_RECREATE_NODES)

		w.contains("the halt", w.awaitRollout(r, halted, "").GetMessage(), named("dev-b"), "the zone is out of machines")
		equal(w, "targets", w.targetStates(r), "canary/dev-a=SUCCEEDED dev/dev-0=UNCHANGED dev/dev-b=FAILED dev/dev-c=PENDING prod/prod-a=PENDING prod/prod-b=PENDING")
		equal(w, "clusters written to", w.writtenTo(), "dev-a dev-b")
		equal(w, "production's revision", w.get("prod-a").GetRevision(), 1)
		w.awaitMetrics(map[string]float64{`slipway_rollouts{state="HALTED"}`: 1, `slipway_rollout_targets{state="PENDING"}`: 3})
		w.refused(w.advanceRollout(r, "")).with(codes.FailedPrecondition, "WRONG_STATE", "resume")

		w.sim.ClearFaults()
		w.granted(w.resumeRollout(r))
		equal(w, "the gate", w.awaitRollout(r, waiting, "gate of the wave prod").GetWaves()[2].GetGateState(), slipwayv1.Wave_REACHED)
		equal(w, "clusters written to at the gate", w.writtenTo(), "dev-a dev-b dev-c")
		done := w.rolloutSucceeds(w.advanceRollout(r, "prod"))
		equal(w, "succeeded and unchanged", fmt.Sprint(done.GetCounts().GetSucceeded(), done.GetCounts().GetUnchanged()), "5 1")
		equal(w, "what was done to the canary", w.carriedOut("dev-a"), "UpdateNodePool")
		equal(w, "production's machines", pool(w.inGKE("prod-b"), "web").GetConfig().GetMachineType(), "n2-standard-8")
		w.granted(w.advanceRollout(r, "prod"))
		w.refused(w.pauseRollout(r)).with(codes.FailedPrecondition, "WRONG_STATE", "SUCCEEDED")

		equal(w, "its operations", len(w.operations(`rollout = "rollouts/larger"`)), 6)
		events, _ := w.feed(`rollout = "rollouts/larger" AND type != OPERATION_ACCEPTED AND type != OPERATION_SUCCEEDED`, "")
		var kinds []string
		for _, event := range events {
			kinds = append(kinds, strings.TrimPrefix(event.GetType().String(), "ROLLOUT_"))
		}
		equal(w, "its events", strings.Join(kinds, " "), "STARTED OPERATION_FAILED TARGET_FAILED HALTED RESUMED GATE_REACHED ADVANCED SUCCEEDED")
	}, built)
}

func TestACanaryThatSickensInItsSoakHaltsTheRolloutAndWithdrawsWhatIsHeld(t *testing.T) {
	w := newWorld(t, built, sweeping, configured(productionRule))
	editor, lead := w.as("editor-secret"), w.as("lead-secret")
	editor.createAlike(inDevelopment, "a")
	editor.createAlike(inProduction, "b", "c")
	r := editor.startRollout("larger", enlargeNodes+`waves: [{name: canary, count: 2, soak: 1h}, {name: rest}]`)
	editor.awaitTargets(r, "canary/a=SOAKING canary/b=RUNNING rest/c=PENDING")
	held := editor.held(editor.latest(&operation{Name: editor.target(r, "b").GetOperation()}), nil)

	w.breakPool("a")
	w.contains("the halt", editor.awaitRollout(r, halted, "").GetMessage(), named("a"), "not ready")
	editor.fails(held, nil).with(codes.Canceled, "CANCELLED", "rollouts/larger withdrew it")
	w.refused(lead.approve(held, "")).with(codes.FailedPrecondition, "WRONG_STATE")
	lead.granted(lead.approveRollout(r))
	w.awaitSweeps(15)
	equal(w, "targets", editor.targetStates(r), "canary/a=FAILED canary/b=PENDING rest/c=PENDING")
	equal(w, "clusters written to", w.writtenTo(), "a")
	equal(w, "the revision of the cluster that was held", editor.get("b").GetRevision(), 1)
}

func TestASoakEndsWithAReadOfItsOwn(t *testing.T) {
	w := newWorld(t) // no sweep sees anything
	w.createAlike(inDevelopment, "a", "b")
	r := w.startRollout("label", addLabel+`waves: [{name: canary, count: 1, soak: 2s}, {name: rest}]`)
	w.awaitTargets(r, "canary/a=SOAKING rest/b=PENDING")
	w.failCalls("GetCluster", codes.Unavailable, "down")
	w.awaitRollout(r, running, "soaks on once it can be read")
	w.breakPool("a")
	w.sim.ClearFaults()
	w.refresh("a")
	w.awaitRollout(r, halted, "not ready")

	// A second try writes nothing, and must soak all the same.
	w.changeOutside("a", func(c *containerpb.Cluster) { pool(c, "web").Status = containerpb.NodePool_RUNNING })
	w.rolloutSucceeds(w.resumeRollout(r))
	equal(w, "targets", w.targetStates(r), "canary/a=SUCCEEDED rest/b=SUCCEEDED")
	equal(w, "what was done to the canary", w.carriedOut("a"), "SetLabels")
}

func TestAPauseWithdrawsAnOperationThatHasNotWrittenAndItsRevision(t *testing.T) {
	w := newWorld(t, built, configured(twoClasses))
	w.createAlike("class: small", "a")
	before := w.get("a")
	w.editClasses("a", strings.ReplaceAll(twoClasses, "tier: small", "tier: tiny"))
	busy, err := w.sim.StartOperation(gkesim.OwnOperation{Cluster: named("a"), Type: containerpb.Operation_UPGRADE_MASTER})
	w.must(err)
	r := w.startRollout("class", "change: {takeClass: true}")
	w.until("the operation is blocked", func() bool { return strings.Contains(w.target(r, "a").GetMessage(), "UPGRADE_MASTER") })

	w.granted(w.pauseRollout(r))
	w.awaitTargets(r, "canary/a=PENDING")
	w.must(w.sim.FinishOperation(busy))
	after := w.settle("a")
	equal(w, "the class and the label", after.GetClassDigest()+after.GetEffectiveSpec().GetLabels()["tier"], before.GetClassDigest()+"small")
	w.contains("Applied", condition(after, "Applied"), "TRUE")
	w.succeeds(w.reconcile("a", 0))
	w.succeeds(w.update("a", `annotations: {still: small}`))
	w.wantWrites()
	w.refused(w.revertRollout(r, 0)).with(codes.FailedPrecondition, "WRONG_STATE", "nothing to put back")

	w.rolloutSucceeds(w.resumeRollout(r))
	equal(w, "the label", w.inGKE("a").GetResourceLabels()["tier"], "tiny")
}

func TestAStoppedRolloutLetsNoOperationBeginEvenBeforeThatIsWithdrawn(t *testing.T) {
	w := newWorld(t)
	w.createAlike(inDevelopment, "a")
	busy, err := w.sim.StartOperation(gkesim.OwnOperation{Cluster: named("a"), Type: containerpb.Operation_UPGRADE_MASTER})
	w.must(err)
	r := w.startRollout("label", addLabel)
	w.until("the operation is blocked", func() bool { return strings.Contains(w.target(r, "a").GetMessage(), "UPGRADE_MASTER") })
	w.until("a worker that has died holds the rollout", func() bool {
		return w.queryText(`WITH taken AS (UPDATE rollouts SET lease_time = 'infinity' WHERE lease_time < now() RETURNING 1) SELECT count(*)::text FROM taken`) == "1"
	})
	w.granted(w.cancelRollout(r))
	w.must(w.sim.FinishOperation(busy))
	reads := w.countCalls("GetCluster")
	w.until("the operation has tried twice", func() bool { return w.countCalls("GetCluster") >= reads+4 })
	w.wantWrites()
	w.exec(`UPDATE rollouts SET lease_time = DEFAULT`)
	w.awaitTargets(r, "canary/a=PENDING")
}

func TestWhatWaitsTakesNoSlotAndCostsNoCall(t *testing.T) {
	w := newWorld(t, built, sweeping)
	w.createAlike(withWindow(inDevelopment, 10*time.Hour), "a-closed")
	w.createAlike(withWindow(inDevelopment, -time.Hour), "b-paused", "c-frozen", "d-free")
	w.must(w.pause("b-paused"))
	setFreeze := func(exclusions map[string]*containerpb.TimeWindow) {
		w.changeOutside("c-frozen", func(c *containerpb.Cluster) { c.MaintenancePolicy.Window.MaintenanceExclusions = exclusions })
		w.refresh("c-frozen")
	}
	setFreeze(map[string]*containerpb.TimeWindow{"sales": {StartTime: timestamppb.New(time.Now().Add(-time.Minute)), EndTime: timestamppb.New(time.Now().Add(48 * time.Hour))}})

	r := w.startRollout("larger", enlargeNodes+"waves: [{name: all, maxParallel: 1, inWindow: true}]")
	equal(w, "warnings", len(r.GetPreview().GetWarnings()), 2)
	w.awaitTargets(r, "all/a-closed=PENDING all/b-paused=PENDING all/c-frozen=PENDING all/d-free=SUCCEEDED")
	w.awaitRollout(r, waiting, "3 clusters pending")
	for id, what := range map[string]string{"a-closed": "the maintenance window", "b-paused": "the pause", "c-frozen": "freeze"} {
		w.contains(id, w.target(r, id).GetMessage(), what)
	}
	version := w.queryText(`SELECT xmin::text FROM rollouts`)
	w.wantNoPolling("a-closed")
	equal(w, "the version of the rollout's row", w.queryText(`SELECT count(*)::text FROM rollout_targets WHERE age(xmin) < age($1::text::xid)`, version), "0")

	w.must(w.resume("b-paused"))
	setFreeze(nil)
	w.awaitTargets(r, "all/a-closed=PENDING all/b-paused=SUCCEEDED all/c-frozen=SUCCEEDED all/d-free=SUCCEEDED")
	w.rolloutSucceeds(w.resumeRollout(r, "a-closed"))
	equal(w, "what was done to the skipped cluster", w.carriedOut("a-closed"), "")
}

func TestRolloutsTakeTurnsOnAClusterAndSkipOneThatIsGone(t *testing.T) {
	w := newWorld(t, built)
	w.createAlike(inDevelopment, "a", "b", "c")
	first := w.startRollout("first", addLabel+`waves: [{name: canary, count: 1, soak: 1h}, {name: rest}]`)
	w.awaitTargets(first, "canary/a=SOAKING rest/b=PENDING rest/c=PENDING")
	w.succeeds(w.delete("c"))
	w.createAlike(inDevelopment, "c") // a namesake
	second := w.startRollout("second", `filter: name != "*/c"`+"\nchange: {spec: {labels: {second: too}}}\n"+oneAtATime)
	w.awaitRollout(second, waiting, "rollouts/first")
	equal(w, "the second's targets", w.targetStates(second), "all/a=PENDING all/b=SUCCEEDED")

	w.granted(w.cancelRollout(first))
	w.rolloutSucceeds(second, nil)
	equal(w, "the first's targets", w.targetStates(first), "canary/a=SKIPPED rest/b=PENDING rest/c=SKIPPED")
	equal(w, "clusters written to", w.writtenTo(), "b a")
}

func TestOneApprovalCoversWhatThePreviewShowed(t *testing.T) {
	w := newWorld(t, built, configured(productionRule))
	editor, lead := w.as("editor-secret"), w.as("lead-secret")
	editor.createAlike(inDevelopment, "dev")
	editor.createAlike(inProduction, "prod-a", "prod-b")
	editor.createAlike(strings.Replace(inProduction, "nodeCount: 3", "nodeCount: 5", 1), "prod-c")
	r := editor.startRollout("grow", "change: {spec: {nodePools: [{name: web, nodeCount: 5, machineType: n2-standard-8}]}}\nmaxImpact: RECREATE_NODES\n"+oneAtATime)
	editor.awaitRollout(r, waiting, "approval by token:lead")
	w.refused(editor.approveRollout(r)).with(codes.PermissionDenied, "PERMISSION_DENIED", "someone else")
	w.refused(w.as("admin-secret").approveRollout(r)).with(codes.PermissionDenied, "PERMISSION_DENIED", "no approver")
	w.refused(w.as("stranger-secret").approveRollout(r)).with(codes.NotFound, "NOT_FOUND")
	w.refused(lead.pauseRollout(r)).with(codes.PermissionDenied, "PERMISSION_DENIED")
	equal(w, "what the lead sees", lead.targetStates(r), "all/prod-a=RUNNING all/prod-b=PENDING all/prod-c=PENDING")

	editor.succeeds(editor.update("prod-c", `spec: {nodePools: [{name: web, nodeCount: 9}]}`)) // so that the rollout now shrinks it
	equal(w, "the approver", lead.granted(lead.approveRollout(r)).GetApprovals()[0].GetApprovedBy(), "token:lead")
	editor.awaitRollout(r, waiting, "the preview did not show this plan")
	equal(w, "targets", editor.targetStates(r), "all/dev=SUCCEEDED all/prod-a=SUCCEEDED all/prod-b=SUCCEEDED all/prod-c=RUNNING")
	w.contains("the events", editor.events("prod-b"), "OPERATION_APPROVED token:lead", "ticket 4711", "approved by token:lead")
	lead.accepted(lead.reject(&operation{Name: editor.target(r, "prod-c").GetOperation()}, "not that small"))
	editor.awaitRollout(r, halted, "not that small")
	editor.rolloutSucceeds(editor.rollouts().ResumeRollout(editor.Context(), &slipwayv1.ResumeRolloutRequest{Name: r.GetName(), SkipFailed: true}))
	equal(w, "the size that was not approved", w.size("prod-c", "web"), 9)
}

func TestARolloutShowsAndSelectsOnlyWhatIsInReach(t *testing.T) {
	w := newWorld(t, built, configured(twoTeams))
	admin, editor, viewer, rival := w.as("admin-secret"), w.as("editor-secret"), w.as("viewer-secret"), w.as("rival-secret")
	editor.createAlike(inDevelopment, "ours")
	rival.createAlike(inDevelopment, "theirs")
	own := editor.rolloutSucceeds(editor.tryRollout("own", addLabel))
	equal(w, "an editor's targets", editor.targetStates(own), "canary/ours=SUCCEEDED")
	w.refused(rival.tryGetRollout(own)).with(codes.NotFound, "NOT_FOUND")
	w.refused(viewer.tryRollout("no", addLabel)).with(codes.PermissionDenied, "PERMISSION_DENIED")
	equal(w, "what a rival hears of it", rival.messages(`rollout = "rollouts/own"`), "")

	w.refuseWritesTo("theirs", "UpdateNodePool")
	all := admin.awaitRollout(admin.startRollout("all", enlargeNodes), halted, "theirs")
	seen := viewer.granted(viewer.tryGetRollout(all))
	equal(w, "a viewer's count", seen.GetCounts().GetTotal(), 1)
	equal(w, "a viewer sees another team's cluster", strings.Contains(seen.String()+viewer.targetStates(all)+viewer.messages(""), "theirs"), false)
	w.contains("what a viewer hears of it", viewer.messages(`rollout = "rollouts/all"`), "it changes spec.nodePools[web]")
	w.refused(editor.resumeRollout(all)).with(codes.PermissionDenied, "PERMISSION_DENIED", "all its clusters")
	w.refused(rival.revertRollout(all, 0)).with(codes.PermissionDenied, "PERMISSION_DENIED", "all its clusters")
	for caller, want := range map[*world]int32{admin: 2, viewer: 2, rival: 1} {
		page, err := caller.rollouts().ListRollouts(caller.Context(), &slipwayv1.ListRolloutsRequest{PageSize: 1, Filter: "state != CANCELLED"})
		w.must(err)
		equal(w, "rollouts that "+caller.token+" sees", page.GetTotalSize(), want)
	}
}

func TestABadRolloutIsRefusedBeforeAnythingIsStored(t *testing.T) {
	onBothTransports(t, func(w *world) {
		w.createAlike(inDevelopment, "a", "b")
		for _, c := range []struct{ yaml, reason, says string }{
			{addLabel + `filter: team = "nobody"`, "INVALID_SPEC", "filter: it matches no cluster"},
			{addLabel + `filter: colour = "red"`, "INVALID_REQUEST", "filter: "},
			{addLabel + `waves: [{name: one, count: 1}]`, "INVALID_SPEC", "waves: no wave takes " + named("b")},
			{addLabel + `waves: [{name: x}, {name: x}]`, "INVALID_SPEC", "waves[x]: this name is used twice"},
			{addLabel + `waves: [{name: x, percent: 101}]`, "INVALID_SPEC", "waves[x].percent"},
			{addLabel + `waves: [{name: x, count: 0}, {}]`, "INVALID_SPEC", "waves[x].count: 0 would take no cluster"},
			{addLabel + `waves: [{name: x, percent: 0}, {}]`, "INVALID_SPEC", "waves[x].percent"},
			{addLabel + `waves: [{}, {name: x, gate: true, filter: 'name = "*/b"'}]`, "INVALID_SPEC", "waves[x]: earlier waves take every cluster"},
			{addLabel + `waves: [{name: x, count: 1, percent: 5}]`, "INVALID_SPEC", "both a count and a percent"},
			{addLabel + `waves: [{name: x, soak: 31d, maxParallel: -1}]`, "INVALID_SPEC", "waves[x].soak"},
			{addLabel + `waves: [{name: x, filter: 'labels.env = "div"'}, {}]`, "INVALID_SPEC", "waves[x].filter: it matches none"},
			{addLabel + `waves: [{name: x, filter: 'env ='}]`, "INVALID_REQUEST", "waves[x].filter: "},
			{addLabel + `waves: [{name: x, inWindow: true}]`, "INVALID_REQUEST", "waves[x].inWindow: the cluster has no maintenance window"},
			{addLabel + `name: other`, "INVALID_REQUEST", "contradicts"},
			{`change: {spec: {labels: {}}}`, "INVALID_SPEC", "change: it is empty"},
			{`change: {takeClass: true, spec: {labels: {a: b}}}`, "INVALID_SPEC", "both takeClass"},
			{`change: {updateMask: team}`, "INVALID_REQUEST", "change.updateMask"},
			{`change: {spec: {labels: {"No Good": b}}}`, "INVALID_SPEC", "change.spec.labels"},
			{"change: {" + largerNodes + "}", "IMPACT_EXCEEDED", "maxImpact=RECREATE_NODES, or leave the field as it is (" + named("a") + ", " + named("b")},
		} {
			code := map[bool]codes.Code{true: codes.InvalidArgument, false: codes.FailedPrecondition}[strings.HasPrefix(c.reason, "INVALID")]
			w.refused(w.tryRollout("bad", c.yaml)).with(code, c.reason, c.says)
		}
		w.refused(w.tryRollout("Bad/../id", addLabel)).with(codes.InvalidArgument, "INVALID_REQUEST", "rolloutId")
		invalid := w.rolloutRequest("", `change: {spec: {minVersion: banana}}`)
		invalid.ValidateOnly = true
		w.refused(w.rollouts().CreateRollout(w.Context(), invalid)).with(codes.InvalidArgument, "INVALID_SPEC", "change.spec.minVersion")
		refusal := w.previewRollout("change: {" + largerNodes + "}").GetPreview().GetRefusals()[0]
		equal(w, "the previewed refusal", refusal.GetReason()+" "+shortNames(refusal.GetClusters()), "IMPACT_EXCEEDED a b")
		equal(w, "calls to GKE, and rollouts stored", fmt.Sprint(w.countCalls("GetCluster"), w.queryText(`SELECT count(*)::text FROM rollouts`)), "00")
	})
}

func TestAPreviewAddsUpTheQuota(t *testing.T) {
	w := newWorld(t, configured(strings.Replace(twoTeams, `viewers: ["token:viewer"]`, "quota: {nodes: 24}", 1))).as("editor-secret")
	w.createAlike(inDevelopment, "a", "b")
	w.refused(w.tryRollout("grow", "change: {spec: {nodePools: [{name: web, nodeCount: 5}]}}")).with(codes.ResourceExhausted, "QUOTA_EXCEEDED", "6 nodes that are left", named("b"))
	w.rolloutSucceeds(w.tryRollout("grow", "change: {spec: {nodePools: [{name: web, nodeCount: 4}]}}"))
}

func TestRepeatingARequestToARolloutChangesNothing(t *testing.T) {
	w := newWorld(t, built)
	w.createAlike(inDevelopment, "a", "b")
	request := w.rolloutRequest("", addLabel+`waves: [{count: 1, gate: true}, {gate: true}]`)
	request.RequestId = "once"
	r := w.granted(w.rollouts().CreateRollout(w.Context(), request))
	equal(w, "the repeat's name", w.granted(w.rollouts().CreateRollout(w.Context(), request)).GetName(), r.GetName())
	request.Rollout.MaxFailures = 1
	w.refused(w.rollouts().CreateRollout(w.Context(), request)).with(codes.InvalidArgument, "INVALID_REQUEST", "different request")
	w.refused(w.tryRollout(strings.TrimPrefix(r.GetName(), "rollouts/"), addLabel)).with(codes.AlreadyExists, "NAME_TAKEN")

	advance := &slipwayv1.AdvanceRolloutRequest{Name: r.GetName(), RequestId: "first gate"}
	w.granted(w.rollouts().AdvanceRollout(w.Context(), advance))
	w.awaitRollout(r, waiting, "gate of the wave wave-2")
	w.granted(w.rollouts().AdvanceRollout(w.Context(), advance))
	w.granted(w.rollouts().AdvanceRollout(w.Context(), &slipwayv1.AdvanceRolloutRequest{Name: r.GetName(), ValidateOnly: true}))
	equal(w, "the second gate", w.granted(w.tryGetRollout(r)).GetWaves()[1].GetGateState(), slipwayv1.Wave_REACHED)
}

func TestATargetRunsUntilGKEHasRecreatedItsNodes(t *testing.T) {
	w := newWorld(t, built, sweeping)
	w.createAlike(withClosedWindow("LEGACY", 1), "a", "b")
	r := w.startRollout("policy", "change: {spec: {networking: {networkPolicy: true}}}\nmaxImpact: RECREATE_NODES\n"+oneAtATime)
	for _, states := range []string{"all/a=RUNNING all/b=PENDING", "all/a=SUCCEEDED all/b=RUNNING"} {
		w.until("the rollout waits with "+states, func() bool {
			now := w.granted(w.tryGetRollout(r))
			if w.targetStates(r) != states || now.GetState() != waiting {
				return false
			}
			op := w.latest(&operation{Name: w.targets(r, "state = RUNNING")[0].GetOperation()})
			if !op.GetDone() {
				w.sim.Advance(24 * time.Hour)
				w.refresh(strings.TrimPrefix(w.metadata(op).GetTarget(), named("")))
			}
			return op.GetDone()
		})
		w.sim.Advance(24 * time.Hour)
	}
	w.rolloutSucceeds(r, nil)
	w.contains("enforcement", condition(w.get("b"), "NetworkPolicyEnforced"), "TRUE")
}

func TestARolloutOutlivesItsServerAndIsPausedByARestore(t *testing.T) {
	w := newWorld(t, built)
	w.createAlike(inDevelopment, "a", "b")
	r := w.startRollout("label", addLabel+`waves: [{name: canary, count: 1, soak: 2s}, {name: rest}]`)
	w.awaitTargets(r, "canary/a=SOAKING rest/b=PENDING")
	w.stop()
	w.runCommand("after-restore")
	w.start()
	w.awaitTargets(r, "canary/a=SUCCEEDED rest/b=PENDING")
	w.awaitRollout(r, slipwayv1.Rollout_PAUSED, "restored")
	w.rolloutSucceeds(w.resumeRollout(r))
	w.wantWrites("SetLabels", "SetLabels")
}

func TestACanaryThatHasTheChangeAlreadyMustStillBeWell(t *testing.T) {
	w := newWorld(t, built, sweeping)
	w.createAlike(inDevelopment, "a")
	w.createAlike(inProduction, "b")
	const file = addLabel + `waves: [{name: canary, filter: 'labels.env = "dev"', count: 1, soak: 1h}, {name: rest}]`
	first := w.startRollout("first", file)
	w.awaitTargets(first, "canary/a=SOAKING rest/b=PENDING")
	during := w.awaitRollout(w.startRollout("during", file), waiting, "rollouts/first")
	w.breakPool("a")
	w.awaitRollout(during, halted, "it has the change, and is not ready")
	after := w.startRollout("after", file)
	w.contains("the preview", after.GetPreview().GetWarnings()[0].GetMessage(), "it is not ready")
	equal(w, "the wave at which it has halted", w.awaitRollout(after, halted, "not ready").GetCurrentWave(), "canary")
	equal(w, "clusters written to", w.writtenTo(), "a")
}

func TestARolloutAndOtherPeoplesChangesDoNotFailEachOther(t *testing.T) {
	w := newWorld(t, built)
	w.createAlike(inDevelopment, "a")
	w.addFault(gkesim.Fault{Method: "UpdateNodePool", Effect: gkesim.EffectFailOperation, Times: 1})
	release := w.sim.HoldOperations()
	ahead := w.accepted(w.update("a", largerNodes, mayRecreate))
	r := w.awaitRollout(w.startRollout("label", addLabel), waiting, ahead.GetName())
	w.granted(w.pauseRollout(r))
	release()
	w.failed(ahead, nil)

	busy, err := w.sim.StartOperation(gkesim.OwnOperation{Cluster: named("a"), Type: containerpb.Operation_UPGRADE_MASTER})
	w.must(err)
	w.granted(w.resumeRollout(r))
	w.awaitTargets(r, "canary/a=RUNNING")
	behind := w.accepted(w.update("a", `spec: {labels: {theirs: too}}`))
	w.granted(w.cancelRollout(r))
	w.awaitTargets(r, "canary/a=PENDING")
	w.must(w.sim.FinishOperation(busy))
	w.succeeds(behind, nil)
	equal(w, "the labels in the spec", fmt.Sprint(w.get("a").GetEffectiveSpec().GetLabels()), "map[env:dev theirs:too]")
	equal(w, "the labels in GKE", w.inGKE("a").GetResourceLabels()["theirs"]+w.inGKE("a").GetResourceLabels()["rolled"], "too")
}

func TestAnApprovedTargetThatWaitsForItsWindowGivesItsSlotBack(t *testing.T) {
	w := newWorld(t, built, configured(productionRule))
	editor := w.as("editor-secret")
	editor.createAlike(withWindow(inProduction, 10*time.Hour), "a")
	editor.createAlike(withWindow(inProduction, -time.Hour), "b")
	r := editor.awaitRollout(editor.startRollout("larger", enlargeNodes+"waves: [{name: all, maxParallel: 1, inWindow: true}]"), waiting, "approval")
	w.granted(w.as("lead-secret").approveRollout(r))
	editor.awaitTargets(r, "all/a=PENDING all/b=SUCCEEDED")
	editor.awaitRollout(r, waiting, "the maintenance window")
	equal(w, "its operations", len(editor.operations(`rollout = "rollouts/larger"`)), 2)
}

func TestACreatorCanStopARolloutAfterAClusterHasLeftTheTeam(t *testing.T) {
	w := newWorld(t, configured(twoTeams))
	admin, editor := w.as("admin-secret"), w.as("editor-secret")
	editor.createAlike(inDevelopment, "a")
	r := editor.startRollout("label", addLabel+"waves: [{gate: true}]")
	admin.succeeds(admin.update("a", "team: rivals"))
	w.refused(editor.advanceRollout(r, "")).with(codes.PermissionDenied, "PERMISSION_DENIED", "all its clusters")
	editor.granted(editor.pauseRollout(r))
	equal(w, "the targets that the creator sees", editor.granted(editor.cancelRollout(r)).GetCounts().GetTotal(), 0)
}
