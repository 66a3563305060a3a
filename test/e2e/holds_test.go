package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/reconcile"
	"github.com/slipway/slipway/internal/store"
)

const (
	inProduction = `{deletionProtection: false, spec: {labels: {env: prod}, nodePools: [{name: web, nodeCount: 3, machineType: e2-standard-4}]}}`
	largerNodes  = `spec: {nodePools: [{name: web, machineType: n2-standard-8}]}`

	isProduction = "has(cluster.spec.labels.env) && cluster.spec.labels.env == 'prod'"
	isRisky      = "(request.impact != 'IN_PLACE' || request.destroys)"
)

// approvalWhen is twoTeams with a rule. Its approvers are the editor, and a lead who is in no team.
func approvalWhen(when string) string {
	lead := fmt.Sprintf("tokens: [{name: lead, sha256: %x}, ", sha256.Sum256([]byte("lead-secret")))
	return strings.Replace(twoTeams, "tokens: [", lead, 1) + fmt.Sprintf(`approvals:
  - {name: production, approvers: ["token:lead", "token:editor"], when: %q}
`, when)
}

var productionRule = approvalWhen(isProduction + " && " + isRisky)

func (w *world) approve(op *operation, comment string) (*operation, error) {
	return w.api.ApproveOperation(w.Context(), &slipwayv1.ApproveOperationRequest{Name: op.GetName(), Comment: comment})
}

func (w *world) reject(op *operation, comment string) (*operation, error) {
	return w.api.RejectOperation(w.Context(), &slipwayv1.RejectOperationRequest{Name: op.GetName(), Comment: comment})
}

// approved has the lead approve an operation.
func (w *world) approved(op *operation) (*operation, error) {
	return w.as("lead-secret").approve(op, "")
}

// held checks that a request is held for approval.
func (w *world) held(op *operation, err error) *operation {
	w.Helper()
	equal(w, "what it waits for", w.metadata(w.accepted(op, err)).GetHold().GetWaitingFor(), slipwayv1.Hold_APPROVAL)
	return op
}

func notBefore(t time.Time) updateOption {
	return func(r *slipwayv1.UpdateClusterRequest) { r.NotBefore = timestamppb.New(t) }
}

func inWindow(r *slipwayv1.UpdateClusterRequest) { r.InWindow = true }

func allowMissing(r *slipwayv1.UpdateClusterRequest) { r.AllowMissing = true }

var mayRecreate = upTo(slipwayv1.Plan_RECREATE_NODES)

func TestOneAsksAndAnotherApproves(t *testing.T) {
	onBothTransports(t, func(w *world) {
		editor, lead := w.as("editor-secret"), w.as("lead-secret")
		before := editor.create("shop", inProduction)
		editor.create("other", "spec: {}")
		equal(w, "the plan's approval", editor.plan("shop", largerNodes).GetApprovals()[0].GetRule(), "production")

		op := editor.held(editor.update("shop", largerNodes, mayRecreate))
		equal(w, "the held plan", w.metadata(op).GetPlan().GetImpact(), slipwayv1.Plan_RECREATE_NODES)
		now := editor.get("shop")
		equal(w, "the cluster", fmt.Sprint(now.GetRevision(), now.GetEtag(), now.GetState()), fmt.Sprint(1, before.GetEtag(), slipwayv1.Cluster_ACTIVE))
		w.awaitMetrics(map[string]float64{"slipway_held_operations": 1, "slipway_open_operations": 0})
		for _, caller := range []string{"editor", "admin", "viewer", "rival", "stranger"} {
			w.refused(w.as(caller+"-secret").approve(op, "")).with(codes.PermissionDenied, "PERMISSION_DENIED")
			w.refused(w.as(caller+"-secret").reject(op, "")).with(codes.PermissionDenied, "PERMISSION_DENIED")
		}
		w.refused(nil, lead.cancel(op)).with(codes.PermissionDenied, "PERMISSION_DENIED")
		count := func(w *world, filter string) int { return len(w.operations(filter)) }
		equal(w, "held, and approvable by the requester, the lead and a rival; all that the lead sees",
			fmt.Sprint(count(editor, "held"), count(editor, "approvable"), count(lead, "approvable = true"), count(w.as("rival-secret"), "held"), count(lead, "")), "1 0 1 0 1")
		w.wantWrites()

		done := lead.succeeds(lead.approve(op, "ticket 4711"))
		w.wantWrites("UpdateNodePool")
		equal(w, "machine type", pool(w.inGKE("shop"), "web").GetConfig().GetMachineType(), "n2-standard-8")
		equal(w, "the approver", w.metadata(done).GetHold().GetApprovals()[0].GetApprovedBy(), "token:lead")
		equal(w, "what the lead sees of the cluster", w.response(done).GetStatus().GetEndpoint(), "")
		equal(w, "revision", w.response(editor.latest(op)).GetRevision(), 2)
		w.contains("the events", editor.events("shop"),
			"OPERATION_HELD token:editor UPDATE: it waits for approval by token:lead (rule production)",
			"OPERATION_APPROVED token:lead UPDATE: the request of token:editor is approved under the rule production: ticket 4711",
			"OPERATION_ACCEPTED token:editor UPDATE: spec.nodePools[web].machineType; approved by token:lead",
			"OPERATION_SUCCEEDED token:editor UPDATE")
		lead.accepted(lead.approve(op, "again, as the reply was lost"))
		w.refused(lead.reject(op, "")).with(codes.FailedPrecondition, "WRONG_STATE", "released")
		equal(w, "held or approvable", count(lead, "held OR approvable"), 0)
	}, built, configured(productionRule))
}

func TestWhatEndsWhileHeldChangesNothing(t *testing.T) {
	w := newWorld(t, built, configured(productionRule))
	editor, lead := w.as("editor-secret"), w.as("lead-secret")
	before := editor.create("shop", inProduction)

	op := editor.held(editor.update("shop", largerNodes, mayRecreate))
	editor.fails(lead.reject(op, "not on a Friday")).with(codes.FailedPrecondition, "REJECTED", "token:lead rejected it: not on a Friday")
	w.refused(lead.approve(op, "")).with(codes.FailedPrecondition, "WRONG_STATE", "rejected")
	w.contains("the events", editor.events("shop"), "OPERATION_REJECTED token:lead UPDATE: the request of token:editor is rejected: not on a Friday")

	op = editor.held(editor.delete("shop"))
	w.must(editor.cancel(op))
	editor.fails(op, nil).with(codes.Canceled, "CANCELLED", "withdrew")

	op = editor.held(editor.tryCreate("short-lived", `{ttl: 1h, spec: {labels: {env: prod}}}`))
	equal(w, "a held create has made a record", editor.exists("short-lived"), false)
	lead.accepted(lead.reject(op, "no"))
	w.contains("its events", editor.messages(`cluster = "*/short-lived"`), "it waits for approval", "is rejected")
	equal(w, "what a rival sees of them", w.as("rival-secret").messages(""), "")

	equal(w, "etag", editor.get("shop").GetEtag(), before.GetEtag())
	w.wantWrites()
}

func TestEachRuleTakesAnApproverOfItsOwn(t *testing.T) {
	w := newWorld(t, configured(productionRule+`  - {name: cost, approvers: ["token:viewer"], when: "request.fields.exists(f, f.endsWith('.machineType')) && request.verb == 'UPDATE'"}`))
	editor := w.as("editor-secret")
	editor.create("shop", inProduction)
	op := editor.held(editor.update("shop", largerNodes, mayRecreate))
	w.contains("what is missing", w.metadata(editor.held(w.approved(op))).GetWaitingFor(), "token:viewer (rule cost)")
	equal(w, "left for the lead", len(w.as("lead-secret").operations("approvable")), 0)
	editor.succeeds(w.as("viewer-secret").approve(op, ""))
}

func TestNothingGetsRoundARule(t *testing.T) {
	// The rule leaves out `destroys`, where a case must be caught without that.
	byImpact := isProduction + " && request.impact != 'IN_PLACE'"
	type attempt struct {
		when string
		try  func(editor, admin *world)
	}
	t.Parallel()
	for name, c := range map[string]attempt{
		"dropping the label": {byImpact, func(editor, _ *world) { editor.held(editor.update("shop", "{}", mask("spec.labels.env"))) }},
		"dropping the label, by a rule that then fails": {"cluster.spec.labels.env == 'prod' && " + isRisky, func(editor, _ *world) {
			editor.held(editor.update("shop", "{}", mask("spec.labels.env")))
		}},
		"a short ttl": {isRisky, func(editor, _ *world) { editor.held(editor.update("shop", "ttl: 1s")) }},
		"ENFORCE":     {byImpact, func(editor, _ *world) { editor.held(editor.update("shop", "driftPolicy: ENFORCE")) }},
		"another class": {"cluster.class == 'standard' && " + isRisky, func(editor, _ *world) {
			editor.succeeds(editor.update("shop", "class: standard"))
			editor.held(editor.update("shop", "{}", mask("class")))
		}},
		"another team": {"cluster.team == 'shop' && " + isRisky, func(_, admin *world) { admin.held(admin.update("shop", "team: rivals")) }},
		"a rollback": {byImpact, func(editor, _ *world) {
			editor.create("other", strings.Replace(inProduction, "prod", "dev", 1))
			editor.succeeds(editor.update("other", "spec: {labels: {env: prod}}"))
			editor.held(editor.api.RollbackCluster(editor.Context(), &slipwayv1.RollbackClusterRequest{Name: named("other")}))
		}},
		"an abandon": {byImpact, func(_, admin *world) { admin.held(admin.abandon("shop")) }},
		"an adoption as something else": {byImpact, func(editor, admin *world) {
			admin.succeeds(admin.approved(admin.held(admin.abandon("shop"))))
			asDev := &slipwayv1.AdoptClusterRequest{
				Name: named("shop"), Team: "shop", DriftPolicy: slipwayv1.Cluster_CORRECT, Spec: admin.cluster("shop", "spec: {labels: {env: dev}}").GetSpec(),
			}
			admin.must(admin.cancel(admin.held(admin.api.AdoptCluster(admin.Context(), asDev))))
			asDev.DriftPolicy = slipwayv1.Cluster_REPORT
			admin.succeeds(admin.api.AdoptCluster(admin.Context(), asDev))
			editor.held(editor.update("shop", largerNodes, mayRecreate))
			editor.held(editor.update("shop", "driftPolicy: CORRECT"))
			editor.held(editor.reconcile("shop", 0))
		}},
		"allowMissing": {byImpact, func(editor, _ *world) { editor.held(editor.update("shop", largerNodes, mayRecreate, allowMissing)) }},
		"allowMissing, for a cluster that is made meanwhile": {"request.verb == 'CREATE' && request.actor == 'token:admin'", func(editor, admin *world) {
			op := admin.held(admin.update("new", "team: shop\n"+largerNodes, mayRecreate, allowMissing))
			editor.create("new", inProduction)
			admin.fails(admin.approved(op)).with(codes.AlreadyExists, "NAME_TAKEN")
			equal(admin, "disruptions", admin.disruptions("new"), "")
		}},
		"a stale read": {isProduction + " && request.evicts_pods", func(editor, _ *world) {
			editor.succeeds(editor.update("shop", "driftPolicy: REPORT"))
			editor.settle("shop")
			editor.must(editor.sim.SetPoolSize(named("shop"), "web", 9))
			editor.fails(editor.update("shop", inProduction, mask("*"))).with(codes.Aborted, "PLAN_CHANGED", "the rule production")
			editor.held(editor.update("shop", inProduction, mask("*")))
			equal(editor, "writes", editor.carriedOut("shop"), "")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, built, configured(approvalWhen(c.when)+"classes: [{name: standard, spec: {labels: {tier: gold}}}]"))
			editor := w.as("editor-secret")
			editor.create("shop", inProduction)
			c.try(editor, w.as("admin-secret"))
			equal(w, "disruptions", w.disruptions("shop"), "")
			equal(w, "the label in GKE", w.inGKE("shop").GetResourceLabels()["env"], "prod")
		})
	}
}

func TestAHoldIsBoundToItsRecordAndTeam(t *testing.T) {
	w := newWorld(t, built, configured(productionRule))
	editor := w.as("editor-secret")
	editor.create("shop", inProduction)
	op := editor.held(editor.update("shop", largerNodes, mayRecreate, allowMissing))
	editor.succeeds(w.approved(editor.held(editor.delete("shop"))))
	editor.create("shop", inProduction)
	w.refused(w.approved(op)).with(codes.FailedPrecondition, "WRONG_STATE")
	editor.fails(op, nil).with(codes.FailedPrecondition, "WRONG_STATE", "deleted")

	op = editor.held(editor.update("shop", largerNodes, mayRecreate))
	w.restart(withoutWorker)
	editor, admin := w.as("editor-secret"), w.as("admin-secret")
	admin.succeeds(admin.update("shop", "team: rivals"))
	admin.succeeds(admin.update("shop", "team: shop"))
	w.beside(withWorker)
	editor.fails(op, nil).with(codes.FailedPrecondition, "WRONG_STATE", "another team")
	w.wantWrites()
}

func TestARequesterWhoHasLostTheRightGetsNothingDone(t *testing.T) {
	w := newWorld(t, configured(productionRule))
	editor := w.as("editor-secret")
	editor.create("shop", inProduction)
	op := editor.held(editor.update("shop", largerNodes, mayRecreate))
	w.restart(configured(strings.Replace(productionRule, `editors: ["token:editor"]`, "editors: []", 1)))
	w.as("lead-secret").fails(w.approved(op)).with(codes.PermissionDenied, "PERMISSION_DENIED", "token:editor")
}

func TestAnApproverWithoutARoleOutlastsTheRule(t *testing.T) {
	w := newWorld(t, configured(productionRule))
	editor := w.as("editor-secret")
	editor.create("shop", inProduction)
	op := editor.held(editor.update("shop", largerNodes, mayRecreate))
	withoutRules, _, _ := strings.Cut(productionRule, "approvals:")
	w.restart(configured(withoutRules))
	w.as("lead-secret").succeeds(w.approved(op))
}

func TestLifeGoesOnWhileAChangeIsHeld(t *testing.T) {
	w := newWorld(t, built, sweeping, configured(productionRule))
	editor := w.as("editor-secret")
	cluster := editor.create("shop", inProduction)
	larger := strings.Replace(inProduction, "e2-standard-4", "n2-standard-8", 1)
	whole := editor.held(editor.update("shop", larger, mayRecreate, mask("*")))
	patch := editor.held(editor.update("shop", "etag: "+cluster.GetEtag()+"\n"+largerNodes, mayRecreate, withDigest(editor.plan("shop", largerNodes).GetDigest())))

	editor.succeeds(editor.update("shop", relabelled))
	w.changeOutside("shop", func(c *containerpb.Cluster) { c.ResourceLabels["a"] = "hacked" })
	w.until("the drift is corrected", func() bool { return w.inGKE("shop").GetResourceLabels()["a"] == "b" })
	editor.settle("shop")

	editor.fails(w.approved(whole)).with(codes.Aborted, "PLAN_CHANGED", "spec.labels[a]") // which it would now remove
	equal(w, "revision", editor.get("shop").GetRevision(), 2)
	editor.succeeds(w.approved(patch))

	last := editor.held(editor.update("shop", "driftPolicy: ENFORCE"))
	editor.succeeds(w.approved(editor.held(editor.update("shop", "ttl: 1s"))))
	editor.fails(last, nil).with(codes.FailedPrecondition, "WRONG_STATE")
	equal(w, "the cluster outlives its ttl", editor.exists("shop"), false)
}

func TestTheWorkerHoldsAReleasedChangeToItsPlan(t *testing.T) {
	w := newWorld(t, configured(productionRule))
	editor := w.as("editor-secret")
	editor.create("shop", inProduction)
	op := editor.held(editor.update("shop", strings.Replace(inProduction, "e2-standard-4", "n2-standard-8", 1), mayRecreate, mask("*")))
	w.must(w.sim.SetPoolSize(named("shop"), "web", 9))
	editor.fails(w.approved(op)).with(codes.Aborted, "PLAN_CHANGED", "nodeCount")
	equal(w, "disruptions", w.disruptions("shop"), "")
}

func TestAHeldCreateReservesNothing(t *testing.T) {
	w := newWorld(t, configured(approvalWhen(isProduction)+`ipPools: [{network: projects/acme-dev/global/networks/default, use: PODS, cidr: 10.0.0.0/13, size: 14}]`))
	editor := w.as("editor-secret")
	first, second := editor.held(editor.tryCreate("first", inProduction)), editor.held(editor.tryCreate("second", inProduction))
	equal(w, "the block of a later one", editor.create("quick", "spec: {}").GetEffectiveSpec().GetNetworking().GetPodCidr(), "10.0.0.0/14")
	editor.succeeds(w.approved(first))
	equal(w, "the next block", w.inGKE("first").GetClusterIpv4Cidr(), "10.4.0.0/14")
	w.contains("its history", editor.events("first"), "OPERATION_HELD", "OPERATION_APPROVED")
	editor.fails(w.approved(second)).with(codes.ResourceExhausted, "QUOTA_EXCEEDED", "no block left")
}

func TestTimesThatAreRefusedOrMeanNow(t *testing.T) {
	onBothTransports(t, func(w *world) {
		w.create("shop", twoPools)
		w.refused(w.update("shop", relabelled, notBefore(time.Now().Add(31*24*time.Hour)))).with(codes.InvalidArgument, "INVALID_REQUEST", "notBefore", "30 days")
		w.refused(w.update("shop", relabelled, inWindow)).with(codes.InvalidArgument, "INVALID_REQUEST", "inWindow", "no maintenance window")
		w.refused(w.update("shop", relabelled, withDigest("0123"), notBefore(time.Now().Add(time.Hour)))).with(codes.Aborted, "PLAN_CHANGED")
		code, body := w.curl(http.MethodDelete, "/v1/"+named("shop")+"?notBefore=2027-01-02T22:00:00", "")
		equal(w, "status", code, http.StatusBadRequest)
		w.contains("the refusal", body, "notBefore", "with its zone")

		code, _ = w.curl(http.MethodPatch, "/v1/"+named("shop")+"?notBefore=2020-01-02T22:00:00+01:00", "{}")
		equal(w, "status with a + that is not escaped", code, http.StatusOK)

		op := w.succeeds(w.update("shop", relabelled, notBefore(time.Now().Add(-time.Hour))))
		equal(w, "it was held", w.metadata(op).GetHold() != nil, false)
		w.refused(w.approve(op, "")).with(codes.FailedPrecondition, "WRONG_STATE", "needs no approval")
	})
}

func TestHoldsHaveALimit(t *testing.T) {
	w := newWorld(t)
	w.create("shop", twoPools)
	tomorrow := notBefore(time.Now().Add(24 * time.Hour))
	for range 100 {
		w.accepted(w.update("shop", relabelled, tomorrow))
	}
	w.refused(w.update("shop", relabelled, tomorrow)).with(codes.ResourceExhausted, "QUOTA_EXCEEDED", "100 operations held")
	w.succeeds(w.update("shop", relabelled))
}

func TestMoreHoldsThanAQueueTakesAreReleasedInOrder(t *testing.T) {
	w := newWorld(t)
	w.create("shop", fmt.Sprintf(`spec: {maintenance: {dailyStartTime: %q}}`, time.Now().UTC().Add(-time.Hour).Format("15:04")))
	w.beside()
	w.must(w.pause("shop"))
	var last *operation
	for turn := range 30 {
		last = w.accepted(w.update("shop", fmt.Sprintf(`spec: {labels: {turn: "%d"}}`, turn), inWindow))
	}
	equal(w, "what it waits for", w.metadata(last).GetHold().GetWaitingFor(), slipwayv1.Hold_PAUSE)
	release := w.sim.HoldOperations()
	w.must(w.resume("shop"))
	w.awaitWaitingFor(last, "room among")
	release()
	equal(w, "the last one's revision", w.response(w.succeeds(last, nil)).GetRevision(), 31)
	equal(w, "the label", w.inGKE("shop").GetResourceLabels()["turn"], "29")
	equal(w, "failures", len(w.operations("failed")), 0)
}

func TestAThousandHeldChangesCostNothingAndAreReleasedOnce(t *testing.T) {
	const clusters, each = 20, 50
	w := newWorld(t, built, sweeping, configured(approvalWhen("request.verb == 'UPDATE'")))
	w.config.RequestsPerMinute, w.token = 0, "editor-secret"
	all := copies(clusters, "spec: {}")
	w.createAll(all)
	w.awaitSweeps(3)
	w.sim.ClearCalls()
	var held []*operation
	for id := range all {
		held = append(held, w.held(w.update(id, relabelled)))
		for i := range each - 1 {
			held = append(held, w.held(w.update(id, fmt.Sprintf(`annotations: {n%d: x}`, i))))
		}
	}
	const versions = `SELECT string_agg(h.xmin::text || o.xmin::text, ' ' ORDER BY o.id) FROM holds h JOIN operations o ON o.id = h.operation_id`
	before := w.queryText(versions)
	w.kill()
	w.start()
	w.awaitSweeps(25)
	equal(w, "calls beside the sweeps'", strings.Join(w.callsBesideSweeps(), " "), "")
	equal(w, "the held rows were written", w.queryText(versions) != before, false)

	other := w.beside()
	for i, op := range held {
		if w.accepted(other.approved(op)); i == len(held)/2 {
			w.kill()
			w.start()
		}
	}
	for _, op := range held {
		w.succeeds(op, nil)
	}
	for id := range all {
		expect(w, "revisions and writes of "+id, fmt.Sprint(w.get(id).GetRevision(), " ", w.carriedOut(id)), fmt.Sprint(each+1, " SetLabels"))
	}
	equal(w, "acceptances", w.queryText(`SELECT count(*)::text FROM events WHERE type = 'OPERATION_ACCEPTED' AND message LIKE 'UPDATE%'`), fmt.Sprint(len(held)))
}

func TestTheOldWorkerRunsNoHeldChange(t *testing.T) {
	old := newWorld(t, released, emptyDatabase, sweeping)
	old.create("shop", inProduction)
	next := old.beside(built, withoutWorker)
	tonight := notBefore(time.Now().Add(12 * time.Hour))
	next.accepted(next.update("shop", largerNodes, mayRecreate, tonight))
	next.accepted(next.update("new", inProduction, allowMissing, tonight))
	deletion := next.accepted(next.api.DeleteCluster(next.Context(), &slipwayv1.DeleteClusterRequest{Name: named("shop"), NotBefore: timestamppb.New(time.Now().Add(time.Hour))}))

	old.succeeds(old.update("shop", relabelled)) // which it would have queued behind them
	old.awaitSweeps(5)
	old.wantWrites("SetLabels")
	equal(old, "state", old.get("shop").GetState(), slipwayv1.Cluster_ACTIVE)
	equal(old, "held", len(next.operations("held")), 3)
	equal(old, "as the old API shows it", old.latest(deletion).GetDone(), false)
}

func TestARestoreAbortsWhatIsHeld(t *testing.T) {
	w := newWorld(t)
	op := w.accepted(w.update("shop", twoPools, allowMissing, notBefore(time.Now().Add(time.Hour))))
	db, err := store.Open(w.Context(), w.config.DatabaseURL, store.Options{})
	w.must(err)
	defer db.Close()
	_, aborted, err := reconcile.AfterRestore(w.Context(), db)
	w.must(err)
	equal(w, "aborted", aborted, 1)
	w.fails(op, nil).with(codes.Aborted, "DATABASE_RESTORED")
}

func TestTheClientSaysWhatIsHeldAndApproves(t *testing.T) {
	const done, failed, refused, held = 0, 1, 3, 4
	w := newWorld(t, built, configured(productionRule))
	editor, lead := []string{"--token", "editor-secret"}, []string{"--token", "lead-secret"}
	run := func(wantExit int, as []string, stdin string, args ...string) string {
		t.Helper()
		return w.slipway(wantExit, stdin, append(args, as...)...)
	}
	idIn := regexp.MustCompile(`operations/[\w-]+`).FindString
	w.as("editor-secret").create("shop", inProduction)

	file := "name: " + named("shop") + "\n" + largerNodes
	said := run(held, editor, file, "apply", "-f", "-", "--merge", "--yes", "--max-impact", "RECREATE_NODES")
	id := idIn(said)
	w.contains("what apply says", said, "Held:", "approval by token:lead (rule production)", "slipway operations approve "+id, "slipway operations wait "+id)
	equal(w, "what a second run holds", idIn(run(held, editor, file, "apply", "-f", "-", "--merge", "--yes", "--max-impact", "RECREATE_NODES")), id)
	w.contains("the cluster", run(done, editor, "", "get", "shop"), "HELD", id)
	w.contains("the lead's list", run(done, lead, "", "operations", "--filter", "approvable"), "held: approval")
	w.contains("the requester's try", run(refused, editor, "", "operations", "approve", id, "--yes"), "someone else")
	w.contains("the question", run(refused, lead, "no\n", "operations", "approve", id), "token:editor asks to update", "e2-standard-4 -> n2-standard-8", "recreates nodes")
	w.wantWrites()
	run(done, lead, "yes\n", "operations", "approve", id, "--comment", "fine")
	w.contains("the end", run(done, editor, "", "operations", "wait", id), "updated and verified")
	w.contains("the operation", run(done, editor, "", "operations", "get", id), "by token:lead (rule production): fine")

	id = idIn(run(held, editor, "", "delete", "shop", "--yes"))
	w.contains("the verdict", run(done, lead, "", "operations", "reject", id, "--yes", "-m", "still\nin use"), "It deletes the cluster")
	w.contains("the end", run(failed, editor, "", "operations", "wait", id), "REJECTED", "still in use")

	id = idIn(run(held, editor, "name: "+named("shop")+"\nttl: 1h", "apply", "-f", "-", "--merge", "--yes", "--ignore-freeze"))
	w.contains("a ttl", run(done, lead, "", "operations", "reject", id, "--yes"), "deleted 1h0m0s after this takes effect", "Freezes:", "when its ttl runs out")

	w.contains("a time without a zone", run(refused, editor, "", "reconcile", "shop", "--not-before", "2027-01-02T22:00:00"), "--not-before", "with its zone")
	w.contains("no window", run(refused, editor, "", "reconcile", "shop", "--yes", "--in-window"), "no maintenance window")
	in := func(d time.Duration) string { return time.Now().Add(d).Format(time.RFC3339) }
	w.contains("tonight", run(held, editor, "", "reconcile", "shop", "--yes", "--not-before", in(9*time.Hour)), "waits for its time")
	w.contains("told to wait", run(done, editor, "", "reconcile", "shop", "--yes", "--wait", "--not-before", in(3*time.Second)), "reconciled and verified")
}
