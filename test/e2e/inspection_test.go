package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"sigs.k8s.io/yaml"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
)

const (
	optedIn = "projects: [{id: acme-dev, inspect: true}]\n"

	onKubeDNS  = `{deletionProtection: false, spec: {labels: {env: prod}, addons: {dnsCache: false}, networking: {dns: {provider: KUBE_DNS}}, nodePools: [{name: web, nodeCount: 1}]}}`
	toCloudDNS = `spec: {networking: {dns: {provider: CLOUD_DNS, scope: CLUSTER}}}`

	// A pod that may reach DNS only by a selector, which Cloud DNS goes round.
	kubeSystem = `
- {apiVersion: v1, kind: Namespace, metadata: {name: kube-system, labels: {kubernetes.io/metadata.name: kube-system}}}
- {apiVersion: v1, kind: Pod, metadata: {name: dns, namespace: kube-system, labels: {k8s-app: kube-dns}}, spec: {dnsPolicy: Default}, status: {phase: Running}}`
	behindASelector = `
- {apiVersion: v1, kind: Pod, metadata: {name: APP-0, namespace: shop, labels: {app: APP}}, status: {phase: Running}}
- apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: {name: APP-egress, namespace: shop}
  spec:
    podSelector: {matchLabels: {app: APP}}
    policyTypes: [Egress]
    egress: [{to: [{namespaceSelector: {}, podSelector: {matchLabels: {k8s-app: kube-dns}}}]}]`
)

// putApps fills a cluster with apps that a move to Cloud DNS would break.
func (w *world) putApps(id string, apps ...string) {
	w.Helper()
	text := kubeSystem
	for _, app := range apps {
		text += strings.ReplaceAll(behindASelector, "APP", app)
	}
	var items []json.RawMessage
	w.must(yaml.Unmarshal([]byte(text), &items))
	w.must(w.sim.PutWorkloads(named(id), gkesim.Workloads{Items: items}))
}

func (w *world) inspect(id string) (*slipwayv1.InspectClusterResponse, error) {
	return w.api.InspectCluster(w.Context(), &slipwayv1.InspectClusterRequest{Name: named(id)})
}

func acceptFindings(r *slipwayv1.UpdateClusterRequest) { r.AcceptFindings = true }

type inspected interface {
	GetFindings() []*slipwayv1.Finding
	GetInspection() *slipwayv1.Inspection
}

// findings returns the state of an inspection, and then the severity and objects of each finding.
func findings(found inspected) string {
	text := found.GetInspection().GetState().String()
	for _, f := range found.GetFindings() {
		text += fmt.Sprint("; ", f.GetSeverity(), " ", strings.Join(f.GetObjects(), " "))
	}
	return text
}

func TestAChangeThatBreaksWorkloadsEndsBeforeAnyWrite(t *testing.T) {
	onBothTransports(t, func(w *world) {
		w.create("shop", onKubeDNS)
		w.putApps("shop", "cart")
		w.succeeds(w.update("shop", `spec: {labels: {a: b}}`))
		equal(w, "a plan that no rule concerns", findings(w.plan("shop", `spec: {labels: {c: d}}`)), "DONE")
		equal(w, "calls to the cluster so far", len(w.sim.KubernetesCalls(named("shop"))), 0)
		w.wantWrites("SetLabels")

		const found = "DONE; BREAKS NetworkPolicy/shop/cart-egress Pod/shop/cart-0"
		equal(w, "the plan", findings(w.plan("shop", toCloudDNS)), found)
		op := w.accepted(w.update("shop", toCloudDNS, mayRecreate))
		w.fails(op, nil).with(codes.FailedPrecondition, "WORKLOADS_AT_RISK", "cart-egress", "169.254.169.254", "acceptFindings")
		equal(w, "the operation", findings(w.metadata(w.latest(op))), found)
		w.fails(w.reconcile("shop", slipwayv1.Plan_RECREATE_NODES)).with(codes.FailedPrecondition, "WORKLOADS_AT_RISK")
		w.wantWrites()

		equal(w, "the operation that went ahead", findings(w.metadata(w.succeeds(w.update("shop", toCloudDNS, mayRecreate, acceptFindings)))), found)
		w.wantWrites("UpdateCluster")
		for _, call := range w.sim.KubernetesCalls(named("shop")) {
			expect(w, call+" only lists, and no secret", strings.HasPrefix(call, "GET ") && !strings.Contains("GET secrets GET configmaps", call), true)
		}
	}, built, configured(optedIn))
}

func TestAPlanIsJudgedAfterWhatIsQueuedAheadOfIt(t *testing.T) {
	w := newWorld(t, built, configured(optedIn))
	w.create("shop", strings.Replace(onKubeDNS, "networking: {", "networking: {dataplane: LEGACY, networkPolicy: false, ", 1))
	w.putApps("shop", "cart")
	const cache = `spec: {addons: {dnsCache: true}}`
	equal(w, "the cache alone", findings(w.plan("shop", cache)), "DONE")
	_, err := w.sim.StartOperation(gkesim.OwnOperation{Cluster: named("shop")})
	w.must(err)
	w.accepted(w.update("shop", `spec: {networking: {networkPolicy: true}}`, mayRecreate))
	equal(w, "the cache after Calico", findings(w.plan("shop", cache)), "DONE; BREAKS NetworkPolicy/shop/cart-egress Pod/shop/cart-0")
}

func TestAPlanThatAllowsRepairsSaysWhatTheyBreak(t *testing.T) {
	w := newWorld(t, built, configured(optedIn))
	w.create("shop", `{driftPolicy: REPORT, spec: {addons: {dnsCache: false}, networking: {dns: {provider: CLOUD_DNS, scope: CLUSTER}}}}`)
	w.putApps("shop", "cart")
	w.changeOutside("shop", func(c *containerpb.Cluster) { c.NetworkConfig.DnsConfig = nil })
	w.refresh("shop")
	equal(w, "the plan", findings(w.plan("shop", `driftPolicy: CORRECT`)), "DONE; BREAKS NetworkPolicy/shop/cart-egress Pod/shop/cart-0")
}

func TestADryRunOfWhatWouldBeHeldHasItsFindings(t *testing.T) {
	dryRun := func(r *slipwayv1.UpdateClusterRequest) { r.ValidateOnly = true }
	eachCase(t, map[string]struct {
		rule string
		when time.Time
	}{
		"for approval": {"request.actor == 'token:editor'", time.Now()},
		"for its time": {"false", time.Now().Add(time.Hour)},
	}, func(w *world, c struct {
		rule string
		when time.Time
	},
	) {
		w.restart(configured(approvalWhen(c.rule) + optedIn))
		w.as("admin-secret").create("shop", `{team: shop, driftPolicy: REPORT, spec: {addons: {dnsCache: false}, networking: {dns: {provider: CLOUD_DNS, scope: CLUSTER}}}}`)
		w.putApps("shop", "cart")
		w.changeOutside("shop", func(c *containerpb.Cluster) { c.NetworkConfig.DnsConfig = nil })
		editor := w.as("editor-secret")
		editor.refresh("shop")
		shown := func(id, yaml string) string {
			return findings(w.metadata(w.accepted(editor.update(id, yaml, allowMissing, notBefore(c.when), dryRun))).GetPlan())
		}
		equal(w, "a create", shown("new", ""), "DONE")
		equal(w, "allowing repairs", shown("shop", "driftPolicy: CORRECT"), "DONE; BREAKS NetworkPolicy/shop/cart-egress Pod/shop/cart-0")
	})
}

func TestTheApprovalOfARolloutDoesNotCoverAClusterThatCannotBeInspected(t *testing.T) {
	w := newWorld(t, built, configured(approvalWhen("request.verb == 'UPDATE'")+optedIn))
	editor := w.as("editor-secret")
	editor.create("shop", onKubeDNS)
	w.must(w.sim.PutWorkloads(named("shop"), gkesim.Workloads{Forbidden: []string{"pods"}}))
	r := editor.startRollout("dns", "change: {"+toCloudDNS+"}\nmaxImpact: RECREATE_NODES\nacceptFindings: true")
	w.until("the operation needs an approval of its own", func() bool {
		return strings.Contains(editor.target(r, "shop").GetMessage(), "the preview did not show this plan, its findings or this rule")
	})
}

func TestAProjectThatHasNotOptedInIsNeverRead(t *testing.T) {
	w := newWorld(t, built, configured(strings.Replace(optedIn, "acme-dev", "acme-prod", 1)))
	w.create("shop", onKubeDNS)
	w.putApps("shop", "cart")
	equal(w, "the plan", findings(w.plan("shop", toCloudDNS)), "OFF")
	found, err := w.inspect("shop")
	w.must(err)
	equal(w, "as it is", findings(found), "OFF")
	w.succeeds(w.update("shop", toCloudDNS, mayRecreate))
	equal(w, "calls to the cluster", len(w.sim.KubernetesCalls(named("shop"))), 0)
}

func TestAnInspectionThatFailsSaysWhyAndStopsOnlyWhatHasRules(t *testing.T) {
	eachCase(t, map[string]gkesim.Workloads{
		"container.pods.list": {Forbidden: []string{"pods"}},
		"within the 20s":      {Unreachable: true},
	}, func(w *world, inside gkesim.Workloads) {
		why := strings.ReplaceAll(w.Name()[strings.Index(w.Name(), "/")+1:], "_", " ")
		w.create("shop", onKubeDNS)
		w.must(w.sim.PutWorkloads(named("shop"), inside))
		w.succeeds(w.update("shop", `spec: {labels: {a: b}}`))
		w.sim.ClearCalls()
		plan := make(chan *slipwayv1.Plan, 1) // beside the operation, as each waits out the timeout
		w.create("other", onKubeDNS)
		w.must(w.sim.PutWorkloads(named("other"), inside))
		go func() {
			planned, _ := w.tryPlan("other", toCloudDNS)
			plan <- planned
		}()
		w.fails(w.update("shop", toCloudDNS, mayRecreate)).with(codes.FailedPrecondition, "WORKLOADS_AT_RISK", "could not be inspected", why)
		planned := <-plan
		equal(w, "the plan", findings(planned), "FAILED")
		w.contains("why", planned.GetInspection().GetMessage(), why)
		w.wantWrites()
		w.succeeds(w.delete("shop"))
	}, built, configured(optedIn))
}

func TestWhatBreaksSinceAnApprovalIsAChangeOfPlan(t *testing.T) {
	w := newWorld(t, built, configured(approvalWhen("request.verb == 'UPDATE'")+optedIn))
	editor := w.as("editor-secret")
	editor.create("shop", onKubeDNS)
	w.putApps("shop", "cart")
	op := editor.held(editor.update("shop", toCloudDNS, mayRecreate, acceptFindings))
	shown := w.metadata(w.as("lead-secret").latest(op))
	w.contains("what the approver sees", fmt.Sprint(findings(shown.GetPlan()), shown.GetHold().GetAcceptFindings()), "BREAKS NetworkPolicy/shop/cart-egress", "true")
	w.putApps("shop", "cart", "search")
	editor.fails(w.approved(op)).with(codes.Aborted, "PLAN_CHANGED", "search-egress")
	w.wantWrites()

	editor.succeeds(w.approved(editor.held(editor.update("shop", toCloudDNS, mayRecreate, acceptFindings))))
}

func TestAFindingHaltsARolloutAtItsCanary(t *testing.T) {
	w := newWorld(t, built, configured(optedIn))
	w.createAlike(onKubeDNS, "a", "b")
	w.putApps("a", "cart")
	w.putApps("b", "search")
	const change = "change: {" + toCloudDNS + "}\nmaxImpact: RECREATE_NODES\n"
	w.previewRollout(change)
	equal(w, "calls to the cluster for the preview", len(w.sim.KubernetesCalls(named("a"))), 0)
	r := w.awaitRollout(w.startRollout("dns", change), halted, "cart-egress")
	equal(w, "targets", w.targetStates(r), "canary/a=FAILED tenth/b=PENDING")
	w.wantWrites()

	w.putApps("a")
	w.awaitRollout(w.granted(w.resumeRollout(r)), halted, "search-egress")
	equal(w, "clusters written to", w.writtenTo(), "a")
	w.contains("what is left to happen", w.target(r, "a").GetMessage(), "once their pool moves")
	w.granted(w.cancelRollout(r))
	w.rolloutSucceeds(w.tryRollout("regardless", change+"acceptFindings: true"))
	equal(w, "clusters written to with acceptFindings", w.writtenTo(), "a b")
}

func TestInspectShowsDormantPoliciesOfOurOwnClusterOnly(t *testing.T) {
	w := newWorld(t, built, configured(twoTeams+optedIn))
	w.as("editor-secret").create("shop", `{deletionProtection: false, spec: {networking: {dataplane: LEGACY, networkPolicy: false}}}`)
	var items []json.RawMessage
	w.must(yaml.Unmarshal([]byte(kubeSystem+strings.ReplaceAll(behindASelector, "APP", "cart")), &items))
	body, err := json.Marshal(map[string][]json.RawMessage{"items": items})
	w.must(err)
	status, _, err := restConn{root: "http://" + w.simAddr}.send(w.Context(), http.MethodPut, "/sim/v1/"+named("shop")+"/objects", strings.ReplaceAll(string(body), "cart-0", `cart\u001b[2J`))
	w.must(err)
	equal(w, "the simulator's answer", status, http.StatusOK)

	w.refused(w.as("rival-secret").inspect("shop")).with(codes.PermissionDenied, "PERMISSION_DENIED")
	equal(w, "calls to the cluster for another team", len(w.sim.KubernetesCalls(named("shop"))), 0)
	found, err := w.as("viewer-secret").inspect("shop")
	w.must(err)
	w.contains("the findings", findings(found), "DONE; RISK NetworkPolicy/shop/cart-egress")
	shown := w.slipway(2, "", "inspect", "shop", "--token", "viewer-secret")
	w.contains("what the client shows", shown, "cart-egress")
	equal(w, "it passes an escape on", strings.Contains(shown, "\x1b"), false)

	w.changeOutside("shop", func(c *containerpb.Cluster) { c.Id, c.ResourceLabels = "another", nil })
	w.putApps("shop", "theirs")
	w.refused(w.as("viewer-secret").inspect("shop")).with(codes.AlreadyExists, "NAME_TAKEN")
	plan, err := w.api.DeleteCluster(w.as("editor-secret").Context(), &slipwayv1.DeleteClusterRequest{Name: named("shop"), ValidateOnly: true})
	w.must(err)
	equal(w, "a delete's dry run", findings(w.metadata(plan).GetPlan()), "FAILED")
	equal(w, "calls to someone else's cluster", len(w.sim.KubernetesCalls(named("shop"))), 0)
}

func TestTheClientShowsFindingsAndAsksForTheirAcceptance(t *testing.T) {
	w := newWorld(t, built, configured(optedIn))
	w.create("shop", onKubeDNS)
	w.putApps("shop", "cart")
	file := "name: " + named("shop") + "\n" + toCloudDNS
	plan := w.slipway(2, file, "plan", "--merge", "-f", "-")
	equal(w, "the finding stands above the summary", strings.Index(plan, "Breaks") > 0 && strings.Index(plan, "cart-egress") < strings.Index(plan, "Plan:"), true)
	apply := []string{"apply", "--merge", "--yes", "--max-impact", "RECREATE_NODES", "-f", "-"}
	w.contains("the refusal", w.slipway(3, file, apply...), "WORKLOADS_AT_RISK", "--accept-findings")
	equal(w, "the revision", w.get("shop").GetRevision(), 1)
	w.slipway(0, file, append(apply, "--accept-findings")...)
	w.wantWrites("UpdateCluster")
}

func TestAnOperationWaitsItsTurnToInspectAndAPlanDoesNot(t *testing.T) {
	w := newWorld(t, configured(optedIn))
	w.createAlike(onKubeDNS, "slow", "shop")
	w.must(w.sim.PutWorkloads(named("slow"), gkesim.Workloads{Unreachable: true}))
	waiting, giveUp := context.WithCancel(w.Context())
	var plans sync.WaitGroup
	defer plans.Wait()
	defer giveUp()
	for range 4 {
		request := &slipwayv1.PlanClusterRequest{Cluster: w.cluster("slow", toCloudDNS)}
		plans.Go(func() { _, _ = w.api.PlanCluster(waiting, request) })
	}
	w.until("four inspections are under way", func() bool { return len(w.sim.KubernetesCalls(named("slow"))) == 4 })
	op := w.accepted(w.update("shop", toCloudDNS, mayRecreate))
	w.awaitWaitingFor(op, "its turn to have the cluster inspected")
	w.contains("a fifth plan", w.plan("slow", toCloudDNS).GetInspection().String(), "FAILED", "4 other clusters")
	giveUp()
	equal(w, "the inspection", findings(w.metadata(w.succeeds(op, nil))), "DONE")
}
