package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

func readExample(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile("../../examples/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// exampleWorld runs the example configuration with a stand-in for Backstage's
// issuer, and is seen by one of the storefront team.
func exampleWorld(t *testing.T) *world {
	t.Helper()
	backstage := newIssuer(t)
	config := strings.NewReplacer(
		"https://backstage.example.com/api/auth/.well-known/jwks.json", backstage.url+"/keys", "https://backstage.example.com/api/auth", backstage.url,
	).Replace(readExample(t, "config.yaml"))
	return newWorld(t, configured(config)).as(backstage.token(claims{
		"aud": "backstage", "sub": "user:default/dev", "ent": []string{"user:default/dev", "group:default/storefront"},
	}))
}

func TestATeamAndAClassAreEnough(t *testing.T) {
	w := exampleWorld(t)
	cluster := w.create("shop", `{team: storefront, class: production}`)
	live := w.inGKE("shop")
	equal(w, "private nodes", live.GetNetworkConfig().GetDefaultEnablePrivateNodes(), true)
	equal(w, "machines", pool(live, "main").GetConfig().GetMachineType(), "n2-standard-4")
	equal(w, "pods", live.GetIpAllocationPolicy().GetClusterIpv4CidrBlock(), "10.64.0.0/18")
	equal(w, "control plane", live.GetPrivateClusterConfig().GetMasterIpv4CidrBlock(), "172.20.0.0/28")
	equal(w, "own spec", protojson.Format(cluster.GetSpec()), "{}")
	w.succeeds(w.update("shop", `{team: storefront, class: production}`, mask("*")))
	equal(w, "revision after applying it again", w.get("shop").GetRevision(), 1)

	const public = `{class: production, spec: {networking: {privateNodes: false}}}`
	violation := func(p problem) {
		t.Helper()
		p.with(codes.FailedPrecondition, "POLICY_VIOLATION", "private-nodes", "Nodes may not have public addresses.")
	}
	violation(w.refused(w.tryCreate("open", public)))
	violation(w.refused(w.update("shop", public)))
	violation(w.refused(w.api.PlanCluster(w.Context(), &slipwayv1.PlanClusterRequest{Cluster: w.cluster("open", public)})))
	w.contains("warnings", fmt.Sprint(w.plan("trial", "class: sandbox").GetWarnings()), "sandboxes-expire")
	w.refused(w.tryCreate("typo", "class: prodution")).with(codes.InvalidArgument, "INVALID_SPEC", "production")
	w.wantWrites()
}

func TestTheBackstageTemplatesOwnRequest(t *testing.T) {
	w := exampleWorld(t)
	filled := strings.NewReplacer(
		"${{ parameters.name }}", "portal", "${{ parameters.class }}", "sandbox", "${{ parameters.project }}", "acme-dev",
		"${{ parameters.location }}", "europe-west1", "${{ parameters.team }}", `""`, "${{ parameters.ttl }}", "8h", "${{ context.task.id }}", "task-1",
	).Replace(readExample(t, "backstage/template.yaml"))
	var template struct {
		Spec struct {
			Steps []struct {
				Input struct {
					Method, Path string
					Params, Body map[string]string
				}
			}
		}
	}
	w.must(yaml.Unmarshal([]byte(filled), &template))
	input, query := template.Spec.Steps[0].Input, url.Values{}
	for key, value := range input.Params {
		query.Set(key, value)
	}
	body, err := json.Marshal(input.Body)
	w.must(err)
	w.contains("the proxy's settings", readExample(t, "backstage/app-config.yaml"), "/slipway:")
	op := w.succeeds(w.curlOperation(input.Method, strings.TrimPrefix(input.Path, "/proxy/slipway")+"?"+query.Encode(), string(body)))
	equal(w, "actor", w.metadata(op).GetActor(), "user:default/dev")
	equal(w, "link", w.metadata(op).GetConsoleUrl(), "http://"+w.server.HTTPAddr()+"/#/"+op.GetName())

	status, catalog := w.curl(http.MethodGet, "/v1/catalog-info.yaml", "")
	equal(w, "status", status, http.StatusOK)
	var entity struct {
		Kind     string
		Metadata struct{ Annotations map[string]string }
		Spec     struct{ Type, Owner string }
	}
	w.must(yaml.Unmarshal([]byte(catalog), &entity))
	equal(w, "entity", fmt.Sprint(entity.Kind, " ", entity.Spec), "Resource {kubernetes-cluster group:storefront}")
	annotations, live := entity.Metadata.Annotations, w.inGKE("portal")
	equal(w, "server", annotations["kubernetes.io/api-server"], "https://"+live.GetEndpoint())
	equal(w, "authority", annotations["kubernetes.io/api-server-certificate-authority"], live.GetMasterAuth().GetClusterCaCertificate())
	equal(w, "provider", annotations["kubernetes.io/auth-provider"], "google")
}

const podPool = "ipPools: [{network: projects/acme-dev/global/networks/default, use: PODS, cidr: 10.64.0.0/%d, size: 17}]\n"

func TestQuotasHoldUnderConcurrentRequests(t *testing.T) {
	w := newWorld(t, configured(fmt.Sprintf(podPool, 10)+`teams: [{name: shop, projects: [acme-dev], quota: {clusters: 10}}]`))
	var (
		racers sync.WaitGroup
		errs   [50]error
	)
	for i := range errs {
		request := &slipwayv1.CreateClusterRequest{Parent: parent, ClusterId: fmt.Sprint("c", i), RequestId: fmt.Sprint("r", i), Cluster: &slipwayv1.Cluster{Team: "shop"}}
		racers.Go(func() {
			// They take turns at the team's lock, so on a busy machine the last may be told to try again.
			for range 5 {
				if _, errs[i] = w.api.CreateCluster(w.Context(), request); status.Code(errs[i]) != codes.Unavailable {
					return
				}
			}
		})
	}
	racers.Wait()
	accepted, blocks := 0, map[string]bool{}
	for i, err := range errs {
		if err != nil {
			w.refused(nil, err).with(codes.ResourceExhausted, "QUOTA_EXCEEDED", "shop has 10 clusters")
			continue
		}
		accepted++
		blocks[w.get(fmt.Sprint("c", i)).GetEffectiveSpec().GetNetworking().GetPodCidr()] = true
	}
	equal(w, "accepted, and distinct blocks", [2]int{accepted, len(blocks)}, [2]int{10, 10})
}

func TestTheNodeQuotaCountsWhatPoolsCanReach(t *testing.T) {
	w := newWorld(t, configured(`teams: [{name: shop, projects: [acme-dev], quota: {nodes: 30}}]`))
	upToNodes := func(n int) string {
		return fmt.Sprintf(`{team: shop, spec: {nodePools: [{name: a, autoscaling: {minNodes: 1, maxNodes: %d}}]}}`, n)
	}
	w.create("one", upToNodes(6)) // in each of three zones
	w.refused(w.tryCreate("two", upToNodes(5))).with(codes.ResourceExhausted, "QUOTA_EXCEEDED", "15 nodes", "18")
	w.create("two", upToNodes(4))
	w.refused(w.update("one", upToNodes(7))).with(codes.ResourceExhausted, "QUOTA_EXCEEDED")

	release := w.sim.HoldOperations()
	shrink := w.accepted(w.update("one", upToNodes(5)))
	w.refused(w.update("two", upToNodes(5))).with(codes.ResourceExhausted, "QUOTA_EXCEEDED")
	release()
	w.succeeds(shrink, nil)
	w.succeeds(w.update("two", upToNodes(5)))
}

func TestBlocksComeBackOnlyWhenTheClusterIsGone(t *testing.T) {
	w := newWorld(t, configured(fmt.Sprintf(podPool, 16)))
	pods := func(id string) string { return w.inGKE(id).GetIpAllocationPolicy().GetClusterIpv4CidrBlock() }
	// Both plans show the first block, and both still hold.
	plans := map[string]*slipwayv1.Plan{"a": w.plan("a", "deletionProtection: false"), "b": w.plan("b", "deletionProtection: false")}
	for _, id := range []string{"a", "b"} {
		w.succeeds(w.update(id, "deletionProtection: false", func(r *slipwayv1.UpdateClusterRequest) { r.AllowMissing, r.PlanDigest = true, plans[id].GetDigest() }))
	}
	equal(w, "blocks", pods("a")+" "+pods("b"), "10.64.0.0/17 10.64.128.0/17")
	w.succeeds(w.update("b", `spec: {labels: {a: b}}`, mask("*")))
	equal(w, "kept", w.get("b").GetEffectiveSpec().GetNetworking().GetPodCidr(), "10.64.128.0/17")

	release := w.sim.HoldOperations()
	remove := w.accepted(w.delete("a"))
	w.awaitWaitingFor(remove, "GKE to finish")
	w.refused(w.tryCreate("c", "{}")).with(codes.ResourceExhausted, "QUOTA_EXCEEDED", "spec.networking.podCidr")
	release()
	w.succeeds(remove, nil)
	w.create("c", "{}")
	equal(w, "reused", pods("c"), "10.64.0.0/17")
}

func TestEditingAClassChangesNoClusterUntilItIsAppliedAgain(t *testing.T) {
	class := func(tier string) string {
		return `classes: [{name: web, spec: {labels: {tier: ` + tier + `}, maintenance: {dailyStartTime: "01:00"}}}]`
	}
	w := newWorld(t, configured(class("silver")))
	tier := func() string { return w.inGKE("shop").GetResourceLabels()["tier"] }
	w.contains("condition", condition(w.create("shop", "class: web"), "ClassCurrent"), "TRUE")

	w.rewriteConfig(class("gold"))
	w.until("it is behind", func() bool { return strings.HasPrefix(condition(w.get("shop"), "ClassCurrent"), "FALSE ClassChanged") })
	w.succeeds(w.reconcile("shop", 0))
	w.succeeds(w.update("shop", `spec: {labels: {own: x}, maintenance: {anytime: true}}`))
	equal(w, "tier after other requests", tier(), "silver")
	equal(w, "its own choice overrules the class's window", w.inGKE("shop").GetMaintenancePolicy().GetWindow().GetDailyMaintenanceWindow(), nil)

	w.succeeds(w.update("shop", "class: web"))
	equal(w, "tier", tier(), "gold")
	w.contains("condition", condition(w.get("shop"), "ClassCurrent"), "TRUE")
	classes, err := w.api.ListClasses(w.Context(), &slipwayv1.ListClassesRequest{})
	w.must(err)
	equal(w, "listed", classes.GetClasses()[0].GetSpec().GetLabels()["tier"], "gold")
}

func TestANewPolicyDoesNotTrapAnOldCluster(t *testing.T) {
	w := newWorld(t, configured(""))
	w.create("shop", "{}")
	w.rewriteConfig(`policies: [{name: owned, rule: "cluster.spec.labels.owner != ''", message: Label it with its owner.}]`)
	w.until("the policy is in force", func() bool {
		_, err := w.update("shop", `spec: {description: x}`, func(r *slipwayv1.UpdateClusterRequest) { r.ValidateOnly = true })
		return err != nil
	})
	w.refused(w.update("shop", `spec: {description: x}`)).with(codes.FailedPrecondition, "POLICY_VIOLATION", "could not be evaluated")
	op := w.succeeds(w.update("shop", "deletionProtection: false"))
	w.contains("warnings", fmt.Sprint(w.metadata(op).GetWarnings()), "Label it with its owner.")
	w.succeeds(w.delete("shop"))
}

const thirtyNodes = `teams: [{name: shop, projects: [acme-dev], quota: {nodes: 30}}]`

func TestUnsettingASizeFreesNoQuota(t *testing.T) {
	w := newWorld(t, configured(thirtyNodes))
	w.create("a", `{team: shop, spec: {nodePools: [{name: web, nodeCount: 10}]}}`)
	w.succeeds(w.update("a", `{}`, mask("spec.nodePools.web.nodeCount")))
	equal(w, "size", w.size("a", "web"), 10)
	w.refused(w.tryCreate("b", `{team: shop, spec: {nodePools: [{name: web, nodeCount: 9}]}}`)).with(codes.ResourceExhausted, "QUOTA_EXCEEDED")
}

func TestAPoolThatWasNotRemovedStillCounts(t *testing.T) {
	w := newWorld(t, configured(thirtyNodes))
	w.create("a", `{team: shop, spec: {nodePools: [{name: web, nodeCount: 9}, {name: tiny, nodeCount: 1}]}}`)
	w.refuseCalls("DeleteNodePool")
	w.failed(w.update("a", `{}`, mask("spec.nodePools.web"), upTo(slipwayv1.Plan_DELETE_NODE_POOL)))
	w.refused(w.update("a", `spec: {nodePools: [{name: more, nodeCount: 9}]}`)).with(codes.ResourceExhausted, "QUOTA_EXCEEDED")
}

func TestUnsettingDodgesNoPolicy(t *testing.T) {
	w := newWorld(t, configured(`policies: [{name: wi, message: Production needs Workload Identity., rule: "cluster.spec.labels['env'] != 'prod' || cluster.spec.security.workload_identity"}]`))
	w.create("a", `spec: {labels: {env: dev}, security: {workloadIdentity: false}}`)
	w.refused(w.update("a", `spec: {labels: {env: prod}}`)).with(codes.FailedPrecondition, "POLICY_VIOLATION")
	w.refused(w.update("a", `spec: {labels: {env: prod}}`, mask("*"))).with(codes.FailedPrecondition, "POLICY_VIOLATION")
}

func TestAnAbandonedClustersBlockSurvivesANamesake(t *testing.T) {
	w := newWorld(t, configured(fmt.Sprintf(podPool, 12)))
	block := w.create("shop", `{}`).GetEffectiveSpec().GetNetworking().GetPodCidr()
	w.succeeds(w.api.DeleteCluster(w.Context(), &slipwayv1.DeleteClusterRequest{Name: named("shop"), Abandon: true}))
	w.failed(w.tryCreate("shop", `{}`))
	w.succeeds(w.delete("shop"))
	w.accepted(w.tryCreate("other", `{}`))
	equal(w, "the running cluster's block was given out again", w.get("other").GetEffectiveSpec().GetNetworking().GetPodCidr() == block, false)
}
