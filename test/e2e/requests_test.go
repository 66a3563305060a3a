package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

func TestBadRESTRequestsAreRefusedAndStoreNothing(t *testing.T) {
	w := newWorld(t)
	before := w.create("shop", "deletionProtection: false")
	create, shop := "/v1/"+parent+"/clusters?clusterId=", "/v1/"+named("shop")
	for _, c := range []struct {
		method, target, body string
		status               int
		mentions             string
	}{
		{"POST", create + "new", `{"spec": {"networkng": {}}}`, 400, "networking"},
		{"POST", create + "new", `{"spec": {"mode": "AUTOPILT"}}`, 400, "AUTOPILOT"},
		{"POST", create + "new&validateOnyl=true", `{}`, 400, "validateOnly"},
		{"POST", create + "Bad_Name", `{}`, 400, "Bad_Name"},
		{"POST", create, `{}`, 400, "clusterId"},
		{"POST", create + "new", `{"name": "` + named("other") + `"}`, 400, "contradicts"},
		{"POST", create + "new", `{"spec": {"networking": {"podCidr": "10.0.0.0/33"}}}`, 400, "spec.networking.podCidr"},
		{"POST", create + "new", `{"spec": {"nodePools": [{"name": "a"}, {"name": "a"}]}}`, 400, "spec.nodePools[a]"},
		{"POST", create + "new", `{"team": "a\u0000b"}`, 400, "team"},
		{"POST", create + "new", `{"ttl": "1h", "deletionProtection": true}`, 400, "ttl"},
		{"POST", create + "shop", `{}`, 409, "NAME_TAKEN"},
		{"PATCH", shop, `{"etag": "stale", "team": "x"}`, 409, "ETAG_MISMATCH"},
		{"PATCH", shop + "?updateMask=spec.lables", `{}`, 400, "lables"},
		{"PATCH", shop + "?updateMask=spec.nodePools.default", `{}`, 400, "last pool"},
		{"PATCH", shop + "?updateMask=spec.nodePools.defualt.nodeCount", `{}`, 400, "check its name"}, //nolint:misspell // the point
		{"PATCH", shop + "?updateMask=spec.labels.a%00b", `{}`, 400, "not a key"},
		{"PATCH", shop + "?maxImpact=EVERYTHING", `{}`, 400, "maxImpact"},
		{"PATCH", shop + "x", `{"team": "x"}`, 404, "NOT_FOUND"},
		{"POST", shop + ":reconcile?validateOnyl=true", `{}`, 400, "validateOnyl"},
		{"DELETE", shop + "?etag=stale", ``, 409, "ETAG_MISMATCH"},
		{"DELETE", shop + "?abandonn=true", ``, 400, "abandon"},
		{"DELETE", shop, `{"abandon": true}`, 400, "body"},
		{"GET", "/v1/projects/-/locations/-/clusters?pageToken=bad", ``, 400, "pageToken"},
		{"GET", "/v1/projects/-/locations/-/clusters?filter=colour%3Dred", ``, 400, "colour"},
		{"GET", "/v1/projects/-/locations/-/clusters?orderBy=colour", ``, 400, "orderBy"},
		{"GET", "/v1/operations/nope", ``, 400, "operations/ID"},
	} {
		status, content := w.curl(c.method, c.target, c.body)
		if status != c.status || !strings.Contains(content, c.mentions) {
			t.Errorf("%s %s %s:\ngot %d %s\nwant %d and %q", c.method, c.target, c.body, status, content, c.status, c.mentions)
		}
	}
	equal(w, "operations", len(w.operations("")), 1)
	equal(w, "etag", w.get("shop").GetEtag(), before.GetEtag())
	equal(w, "a record of the refused cluster", w.exists("new"), false)
	w.wantWrites()
}

func TestGRPCRefusesWhatItDoesNotKnow(t *testing.T) {
	w := newWorld(t)
	create := func(spec *slipwayv1.ClusterSpec) problem {
		return w.refused(w.api.CreateCluster(w.Context(), &slipwayv1.CreateClusterRequest{Parent: parent, ClusterId: "new", Cluster: &slipwayv1.Cluster{Spec: spec}}))
	}
	create(&slipwayv1.ClusterSpec{Mode: 7}).with(codes.InvalidArgument, "INVALID_SPEC", "spec.mode")
	newer := &slipwayv1.ClusterSpec{Networking: &slipwayv1.Networking{}}
	newer.GetNetworking().ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 99, protowire.VarintType), 1))
	create(newer).with(codes.InvalidArgument, "INVALID_SPEC", "spec.networking", "99")
	equal(w, "operations", len(w.operations("")), 0)
}

func TestAllViolationsComeAtOnce(t *testing.T) {
	onBothTransports(t, func(w *world) {
		w.refused(w.tryCreate("new", `{ttl: 1ms, spec: {labels: {Bad: x}, networking: {networkPolicy: false, podCidr: nope}}}`)).
			with(codes.InvalidArgument, "INVALID_SPEC", "ttl", "spec.labels", "spec.networking.networkPolicy", "spec.networking.podCidr")
	})
}

func TestMasksReplaceWhatTheyName(t *testing.T) {
	onBothTransports(t, func(w *world) {
		w.create("shop", strings.Replace(twoPools, "{env: dev}", "{a: '1', b: '2', c: '3'}", 1))
		w.changeOutside("shop", func(c *containerpb.Cluster) { c.ResourceLabels["theirs"] = "x" })
		labels := func(want string) {
			w.Helper()
			got := w.inGKE("shop").GetResourceLabels()
			delete(got, "slipway-uid")
			equal(w, "labels", fmt.Sprint(got), want)
		}
		w.succeeds(w.update("shop", `{team: ignored, spec: {labels: {b: ignored}}}`, mask("spec.labels.a", "state")))
		labels("map[b:2 c:3 theirs:x]")
		w.succeeds(w.update("shop", `spec: {labels: {d: '4'}}`, mask("spec.labels")))
		labels("map[d:4 theirs:x]")
		equal(w, "team", w.get("shop").GetTeam(), "payments")

		w.refused(w.update("shop", `{}`, mask("spec.node_pools.jobs"))).with(codes.FailedPrecondition, "IMPACT_EXCEEDED", "jobs", "DELETE_NODE_POOL")
		w.succeeds(w.update("shop", `{}`, mask("spec.node_pools.jobs"), upTo(slipwayv1.Plan_DELETE_NODE_POOL)))
		w.succeeds(w.update("shop", `annotations: {note: kept}`, mask("*")))
		labels("map[theirs:x]")
		equal(w, "pools after an empty list", len(w.inGKE("shop").GetNodePools()), 1)
		equal(w, "team", w.get("shop").GetTeam(), "payments")
		equal(w, "annotation", w.get("shop").GetAnnotations()["note"], "kept")
	})
}

func TestRequestIDsMakeRetriesSafe(t *testing.T) {
	onBothTransports(t, func(w *world) {
		create := &slipwayv1.CreateClusterRequest{Parent: parent, ClusterId: "shop", RequestId: "first", Cluster: w.cluster("shop", "deletionProtection: false")}
		var (
			retries sync.WaitGroup
			ops     [8]*operation
			errs    [8]error
		)
		for i := range ops {
			retries.Go(func() { ops[i], errs[i] = w.api.CreateCluster(w.Context(), create) })
		}
		retries.Wait()
		for i := range ops {
			equal(w, "operation", w.succeeds(ops[i], errs[i]).GetName(), ops[0].GetName())
		}

		remove := &slipwayv1.DeleteClusterRequest{Name: named("shop"), RequestId: "first"}
		w.refused(w.api.DeleteCluster(w.Context(), remove)).with(codes.InvalidArgument, "INVALID_REQUEST", "requestId")
		remove.RequestId = "second"
		deleted := w.succeeds(w.api.DeleteCluster(w.Context(), remove))

		// Both outlive the record.
		equal(w, "retried delete", w.accepted(w.api.DeleteCluster(w.Context(), remove)).GetName(), deleted.GetName())
		equal(w, "retried create", w.accepted(w.api.CreateCluster(w.Context(), create)).GetName(), ops[0].GetName())
		equal(w, "record", w.exists("shop"), false)
		w.wantWrites("CreateCluster", "DeleteCluster")
	})
}

func TestDryRunsStoreNothing(t *testing.T) {
	onBothTransports(t, func(w *world) {
		create := &slipwayv1.CreateClusterRequest{Parent: parent, ClusterId: "shop", Cluster: w.cluster("shop", twoPools), RequestId: "one", ValidateOnly: true}
		op := w.accepted(w.api.CreateCluster(w.Context(), create))
		equal(w, "done", op.GetDone(), true)
		equal(w, "steps", len(w.metadata(op).GetPlan().GetSteps()), 1)
		equal(w, "would-be team", w.response(op).GetTeam(), "payments")
		equal(w, "record", w.exists("shop"), false)

		create.ValidateOnly, create.PlanDigest = false, w.plan("shop", twoPools).GetDigest()
		w.succeeds(w.api.CreateCluster(w.Context(), create))
		w.wantWrites("CreateCluster")

		w.accepted(w.update("shop", `{deletionProtection: false, spec: {labels: {a: b}}}`, func(r *slipwayv1.UpdateClusterRequest) { r.ValidateOnly = true }))
		w.accepted(w.api.DeleteCluster(w.Context(), &slipwayv1.DeleteClusterRequest{Name: named("shop"), Abandon: true, ValidateOnly: true}))
		// A route whose body is the whole request must not drop the query.
		if op, err := w.curlOperation(http.MethodPost, "/v1/"+named("shop")+":reconcile?validateOnly=true", `{}`); err == nil {
			equal(w, "name of a dry run", op.GetName(), "")
		}
		equal(w, "operations", len(w.operations("")), 1)
		equal(w, "revision", w.get("shop").GetRevision(), 1)
		w.wantWrites()
	})
}

func TestPlanDigestPinsTheReviewedPlan(t *testing.T) {
	onBothTransports(t, func(w *world) {
		const change = `spec: {labels: {env: prod}}`
		pinned := func(plan *slipwayv1.Plan) updateOption {
			return func(r *slipwayv1.UpdateClusterRequest) { r.PlanDigest = plan.GetDigest() }
		}
		w.create("shop", twoPools+"driftPolicy: REPORT")
		reviewed := w.plan("shop", change)
		w.changeOutside("shop", func(c *containerpb.Cluster) { c.ResourceLabels["env"] = "test" })
		w.refused(w.update("shop", change, pinned(reviewed))).with(codes.Aborted, "PLAN_CHANGED", "planDigest")
		w.wantWrites()

		reviewed = w.plan("shop", change)
		equal(w, "old value, read just now", reviewed.GetSteps()[0].GetFields()[0].GetOldValue(), "test")
		w.succeeds(w.update("shop", change, pinned(reviewed)))
		w.wantWrites("SetLabels")
	})
}

func TestListsFilterOrderAndPage(t *testing.T) {
	onBothTransports(t, func(w *world) {
		for i, team := range []string{"b", "a", "b", "a", "o'; DROP TABLE clusters; --"} {
			w.accepted(w.tryCreate(fmt.Sprint("c", i), fmt.Sprintf(`{team: %q, spec: {labels: {odd: '%d'}}}`, team, i%2)))
		}
		for _, c := range []struct{ filter, order, want string }{
			{"", "", "c0 c1 c2 c3 c4"},
			{"", "team desc, create_time desc", "c4 c2 c0 c3 c1"},
			{"", "team, name desc", "c3 c1 c2 c0 c4"},
			{`team = a OR team = "b" AND NOT labels.odd = "1"`, "name desc", "c2 c0"},
			{`team = "o'; DROP TABLE clusters; --"`, "", "c4"},
			{`name = "*c1" OR name:"C3"`, "", "c1 c3"},
			{`team:"%"`, "", ""},
			{`labels:odd deletionProtection -drifted state != failed createTime > "2020-01-01T00:00:00Z"`, "createTime", "c0 c1 c2 c3 c4"},
			{`labels.absent != "x" AND NOT expireTime < "2100-01-01T00:00:00Z"`, "", "c0 c1 c2 c3 c4"},
		} {
			var got []string
			request := &slipwayv1.ListClustersRequest{Parent: "projects/-/locations/-", Filter: c.filter, OrderBy: c.order, PageSize: 2}
			for more := true; more; more = request.GetPageToken() != "" {
				page, err := w.api.ListClusters(w.Context(), request)
				w.must(err)
				for _, cluster := range page.GetClusters() {
					got = append(got, strings.TrimPrefix(cluster.GetName(), named("")))
				}
				request.PageToken = page.GetNextPageToken()
			}
			equal(w, c.filter+" by "+c.order, strings.Join(got, " "), c.want)
		}

		first, err := w.api.ListClusters(w.Context(), &slipwayv1.ListClustersRequest{Parent: parent, PageSize: 1})
		w.must(err)
		w.refused(w.api.ListClusters(w.Context(), &slipwayv1.ListClustersRequest{Parent: parent, Filter: "team = a", PageToken: first.GetNextPageToken()})).
			with(codes.InvalidArgument, "INVALID_REQUEST", "pageToken")
		elsewhere, err := w.api.ListClusters(w.Context(), &slipwayv1.ListClustersRequest{Parent: "projects/acme-prod/locations/-"})
		w.must(err)
		equal(w, "clusters in another project", len(elsewhere.GetClusters()), 0)
	})
}

func TestListsLeaveOutTheBulkUnlessAsked(t *testing.T) {
	onBothTransports(t, func(w *world) {
		want := w.create("shop", twoPools).GetStatus().GetObserved()
		observed := func(view slipwayv1.ListClustersRequest_View) *slipwayv1.ClusterSpec {
			page, err := w.api.ListClusters(w.Context(), &slipwayv1.ListClustersRequest{Parent: parent, View: view})
			w.must(err)
			return page.GetClusters()[0].GetStatus().GetObserved()
		}
		outline := w.cluster("shop", `spec: {mode: STANDARD, releaseChannel: REGULAR, networking: {dataplane: V2, networkPolicy: true}}`).GetSpec()
		equal(w, "by default", proto.Equal(observed(0), outline), true)
		equal(w, "in full", proto.Equal(observed(slipwayv1.ListClustersRequest_FULL), want) && len(want.GetNodePools()) == 2, true)
	})
}

func TestOverlappingRangesAreRefusedUnderRaces(t *testing.T) {
	w := newWorld(t)
	var (
		racers sync.WaitGroup
		errs   [8]error
	)
	for i := range errs {
		cluster := w.cluster(fmt.Sprint("c", i), fmt.Sprintf(`{deletionProtection: false, spec: {networking: {podCidr: 10.64.0.0/%d}}}`, 12+i%4))
		racers.Go(func() {
			_, errs[i] = w.api.CreateCluster(w.Context(), &slipwayv1.CreateClusterRequest{Parent: parent, Cluster: cluster})
		})
	}
	racers.Wait()
	var winners []string
	for i, err := range errs {
		if err == nil {
			winners = append(winners, fmt.Sprint("c", i))
		} else {
			w.refused(nil, err).with(codes.FailedPrecondition, "RANGE_IN_USE", "spec.networking.podCidr")
		}
	}
	equal(w, "accepted", len(winners), 1)
	w.accepted(w.tryCreate("elsewhere", `spec: {networking: {network: other, subnetwork: other, podCidr: 10.64.0.0/16}}`))
	w.succeeds(w.delete(winners[0]))
	w.accepted(w.tryCreate("next", `spec: {networking: {podCidr: 10.64.0.0/16}}`))
}

func TestHealthAndReflection(t *testing.T) {
	w := newWorld(t)
	for _, probe := range []string{"/healthz", "/readyz"} {
		status, _ := w.curl(http.MethodGet, probe, "")
		equal(w, probe, status, http.StatusOK)
	}
	conn, err := grpc.NewClient(w.server.GRPCAddr(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	w.must(err)
	defer conn.Close()
	health, err := grpc_health_v1.NewHealthClient(conn).Check(w.Context(), &grpc_health_v1.HealthCheckRequest{})
	w.must(err)
	equal(w, "health", health.GetStatus(), grpc_health_v1.HealthCheckResponse_SERVING)

	stream, err := grpc_reflection_v1.NewServerReflectionClient(conn).ServerReflectionInfo(w.Context())
	w.must(err)
	w.must(stream.Send(&grpc_reflection_v1.ServerReflectionRequest{MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{}}))
	services, err := stream.Recv()
	w.must(err)
	w.contains("services", services.String(), "slipway.v1.ClusterService", "google.longrunning.Operations")
}

func TestPlanDigestPinsTheRecordToo(t *testing.T) {
	w := newWorld(t)
	w.create("shop", `spec: {labels: {a: b}}`)
	digest := w.plan("shop", `spec: {labels: {a: c}}`).GetDigest()
	w.refused(w.update("shop", `{deletionProtection: false, ttl: 1h, spec: {labels: {a: c}}}`, func(r *slipwayv1.UpdateClusterRequest) { r.PlanDigest = digest })).
		with(codes.Aborted, "PLAN_CHANGED")
}
