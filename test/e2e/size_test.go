package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/grpc/codes"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// manyPools is a cluster in one zone, each of whose pools has that many node labels.
func manyPools(pools, labels int) string {
	return `spec: {nodeLocations: [europe-west1-b], nodePools: [` + repeated(pools, `{name: p%d, nodeCount: 1, labels: {`+repeated(labels, "k%d: v")+`}}`) + `]}`
}

func removeNodeLabels(c *containerpb.Cluster) {
	for _, p := range c.GetNodePools() {
		p.Config.Labels = nil
	}
}

// createAll makes clusters side by side, and forgets the calls that took.
func (w *world) createAll(yamlByID map[string]string) {
	w.Helper()
	var creates []*operation
	for id, yaml := range yamlByID {
		creates = append(creates, w.accepted(w.tryCreate(id, yaml)))
	}
	for _, op := range creates {
		w.succeeds(op, nil)
	}
	w.sim.ClearCalls()
}

func copies(n int, yaml string) map[string]string {
	yamlByID := map[string]string{}
	for i := range n {
		yamlByID[fmt.Sprint("c", i)] = yaml
	}
	return yamlByID
}

func TestDriftInHundredsOfFieldsIsCorrected(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", manyPools(20, 25))
	w.changeOutside("shop", removeNodeLabels)
	w.contains("condition", condition(w.settle("shop"), "InSync"), "TRUE")
	for _, p := range w.inGKE("shop").GetNodePools() {
		equal(w, "labels of "+p.GetName(), len(p.GetConfig().GetLabels()), 25)
	}
	equal(w, "writes", len(w.writes()), 20)
}

func TestTheAPIAnswersWhileManyClustersHaveMuchDrift(t *testing.T) {
	w := newWorld(t, built)
	clusters := copies(20, manyPools(20, 25)) // more than the server has connections to the database
	w.createAll(clusters)
	defer w.sim.HoldOperations()()
	for id := range clusters {
		w.changeOutside(id, removeNodeLabels)
	}
	w.restart(sweeping)
	for id := range clusters {
		// Any of these reads that is not answered fails the test.
		w.until("the correction of "+id+" has begun", func() bool { return w.get(id).GetStatus().GetOperation() != "" })
		w.contains("condition", condition(w.get(id), "InSync"), "FALSE")
	}
	w.succeeds(w.update("c0", `annotations: {note: still answering}`))
}

func TestPassesThatWaitInTheDatabaseLeaveTheAPIItsConnections(t *testing.T) {
	w := newWorld(t, built)
	clusters := copies(20, "{}") // more than the server has connections to the database
	w.createAll(clusters)
	w.restart(withoutWorker)
	var updates []*operation
	for id := range clusters {
		updates = append(updates, w.accepted(w.update(id, relabelled)))
	}

	// A pass begins by writing its cluster's row, so each that gets a connection keeps it.
	conn := w.connect()
	defer conn.Close(t.Context())
	_, err := conn.Exec(t.Context(), `BEGIN; SELECT FROM clusters FOR UPDATE`)
	w.must(err)
	w.restart(withWorker)
	w.until("every cluster's job runs, and passes wait for their rows", func() bool {
		return w.queryText(`SELECT ((SELECT count(*) FROM river_job WHERE state = 'running') >= $1 AND count(*) >= 8)::text
			FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`, len(clusters)) == "true"
	})
	for id := range clusters {
		equal(w, "state of "+id, w.get(id).GetState(), slipwayv1.Cluster_UPDATING)
	}

	_, err = conn.Exec(t.Context(), `ROLLBACK`)
	w.must(err)
	for _, op := range updates {
		w.succeeds(op, nil)
	}
}

func TestASpecPastTheLimitsIsRefusedBeforeAnyOtherWork(t *testing.T) {
	pools, labels := &slipwayv1.ClusterSpec{}, &slipwayv1.ClusterSpec{Labels: map[string]string{}}
	for i := range 8000 {
		pools.NodePools = append(pools.NodePools, &slipwayv1.NodePool{Name: fmt.Sprint("p", i)})
	}
	for i := range int64(100_000) {
		labels.Labels[strconv.FormatInt(10*36*36*36+i, 36)] = "" // from a000 on, to fit in a request
	}
	w := newWorld(t, built)
	w.create("shop", twoPools)
	w.restart(withoutWorker)
	w.sim.ClearCalls()
	for field, spec := range map[string]*slipwayv1.ClusterSpec{"spec.nodePools": pools, "spec.labels": labels} {
		cluster := &slipwayv1.Cluster{Name: named("shop"), Spec: spec}
		w.refused(w.api.PlanCluster(w.Context(), &slipwayv1.PlanClusterRequest{Cluster: cluster})).with(codes.InvalidArgument, "INVALID_SPEC", field)
		equal(w, "calls to GKE for too many "+field, strings.Join(w.callsBesideSweeps(), " "), "")
		w.refused(w.api.UpdateCluster(w.Context(), &slipwayv1.UpdateClusterRequest{Cluster: cluster})).with(codes.InvalidArgument, "INVALID_SPEC", field)

		// Validation would refuse it in the same words, but only after the etag is compared and the patch merged.
		cluster.Etag = "outdated"
		w.refused(w.api.UpdateCluster(w.Context(), &slipwayv1.UpdateClusterRequest{Cluster: cluster})).with(codes.InvalidArgument, "INVALID_SPEC", field)
	}
}

func TestASpecAtTheLimitsCanBeAppliedAgain(t *testing.T) {
	w := newWorld(t, built)
	largest := manyPools(100, 100)
	w.create("shop", largest)
	equal(w, "steps", len(w.plan("shop", largest, "*").GetSteps()), 0)
	w.succeeds(w.update("shop", largest, mask("*")))
	w.succeeds(w.update("shop", largest))
	equal(w, "revision", w.get("shop").GetRevision(), 1)
	w.wantWrites()
}

// heavyPool is a spec with one pool, whose node metadata takes about that many kB.
func heavyPool(name string, kB int) string {
	const each = 25
	return fmt.Sprintf(`spec: {nodePools: [{name: %s, nodeCount: 1, metadata: {%s}}]}`, name, repeated(kB/each, "k%d: "+strings.Repeat("x", each*1000)))
}

func TestPatchesCannotGrowARecordPastItsLimit(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", twoPools)
	w.succeeds(w.update("shop", heavyPool("first", 950)))
	w.refused(w.update("shop", heavyPool("second", 950))).with(codes.InvalidArgument, "INVALID_SPEC")
	w.refused(w.tryPlan("shop", heavyPool("second", 950))).with(codes.InvalidArgument, "INVALID_SPEC")
	equal(w, "revision", w.get("shop").GetRevision(), 2)
	w.wantWrites("CreateNodePool")
}

func TestValuesThatAreLeftInGKECannotGrowARecordPastItsLimit(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", twoPools)
	w.succeeds(w.update("shop", heavyPool("first", 750)))
	w.succeeds(w.update("shop", `{}`, mask("spec.nodePools.first.metadata")))
	w.refused(w.update("shop", heavyPool("second", 750))).with(codes.InvalidArgument, "INVALID_SPEC", "what GKE has beside the spec")
	w.succeeds(w.update("shop", `{}`, mask("spec.nodePools.first"), upTo(slipwayv1.Plan_DELETE_NODE_POOL)))
	w.succeeds(w.update("shop", heavyPool("second", 750)))
}

func TestALargerRecordOfTheLastReleaseCanStillShrink(t *testing.T) {
	// Over REST, because one such record is more than a gRPC client takes by default.
	w := newWorld(t, released, emptyDatabase, overREST)
	w.create("shop", heavyPool("a", 400))
	for _, name := range []string{"b", "c", "d"} {
		w.succeeds(w.update("shop", heavyPool(name, 400)))
	}
	w.restart(built)
	w.refused(w.update("shop", heavyPool("e", 25))).with(codes.InvalidArgument, "INVALID_SPEC")
	w.succeeds(w.update("shop", `{}`, mask("spec.nodePools.d"), upTo(slipwayv1.Plan_DELETE_NODE_POOL)))
	equal(w, "pools, which are still past the limit", fmt.Sprint(w.poolNames("shop")), "[a b c]")
	w.succeeds(w.update("shop", "deletionProtection: false"))
	w.succeeds(w.delete("shop"))
}

type page interface{ GetNextPageToken() string }

// wantAllInPages follows a list to its end, and checks that it has that many different items.
func wantAllInPages[Page page, Item any](w *world, what string, want int, list func(token string) (Page, error), items func(Page) []Item, key func(Item) string) {
	w.Helper()
	var total int
	distinct := map[string]bool{}
	for token, more := "", true; more; more = token != "" {
		page, err := list(token)
		if err != nil {
			w.Errorf("a page of %s: %v", what, err)
			return
		}
		equal(w, "a page of "+what+" is empty", len(items(page)) == 0, false)
		for _, item := range items(page) {
			total++
			distinct[key(item)] = true
		}
		token = page.GetNextPageToken()
	}
	expect(w, what+", and how many differ", [2]int{total, len(distinct)}, [2]int{want, want})
}

func TestPagesOfLargeRecordsFitADefaultClient(t *testing.T) {
	const clusters, edits = 4, 5
	w := newWorld(t, built)
	w.createAll(copies(clusters, heavyPool("web", 700)))
	for i := range edits {
		w.succeeds(w.update("c0", fmt.Sprintf("annotations: {edit: '%d'}", i)))
	}

	for _, view := range []slipwayv1.ListClustersRequest_View{slipwayv1.ListClustersRequest_BASIC, slipwayv1.ListClustersRequest_FULL} {
		wantAllInPages(w, view.String()+" clusters", clusters, func(token string) (*slipwayv1.ListClustersResponse, error) {
			return w.api.ListClusters(w.Context(), &slipwayv1.ListClustersRequest{Parent: parent, View: view, PageToken: token})
		}, (*slipwayv1.ListClustersResponse).GetClusters, (*slipwayv1.Cluster).GetName)
	}
	wantAllInPages(w, "operations", clusters+edits, func(token string) (*longrunningpb.ListOperationsResponse, error) {
		return w.ops.ListOperations(w.Context(), &longrunningpb.ListOperationsRequest{PageToken: token})
	}, (*longrunningpb.ListOperationsResponse).GetOperations, (*operation).GetName)
	wantAllInPages(w, "revisions", 1+edits, func(token string) (*slipwayv1.ListClusterRevisionsResponse, error) {
		return w.api.ListClusterRevisions(w.Context(), &slipwayv1.ListClusterRevisionsRequest{Parent: named("c0"), PageToken: token})
	}, (*slipwayv1.ListClusterRevisionsResponse).GetRevisions, (*slipwayv1.ClusterRevision).GetOperation)
}
