package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"
	"github.com/jackc/pgx/v5"
	"go.yaml.in/yaml/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/store"
)

func (w *world) unmanaged() (names string) {
	w.Helper()
	reply, err := w.api.ListUnmanagedClusters(w.Context(), &slipwayv1.ListUnmanagedClustersRequest{Parent: "projects/acme-dev"})
	w.must(err)
	for _, cluster := range reply.GetClusters() {
		names += cluster.GetName()
	}
	return names
}

func TestAdoptAndAbandon(t *testing.T) {
	onBothTransports(t, func(w *world) {
		w.putForeign("old")
		equal(w, "unmanaged", w.unmanaged(), named("old"))
		w.refused(w.api.AdoptCluster(w.Context(), &slipwayv1.AdoptClusterRequest{Name: named("absent")})).with(codes.NotFound, "NOT_FOUND")

		adopt := &slipwayv1.AdoptClusterRequest{Name: named("old"), Team: "payments", ValidateOnly: true}
		derived := w.response(w.accepted(w.api.AdoptCluster(w.Context(), adopt))).GetSpec()
		equal(w, "derived pools", len(derived.GetNodePools()), 2)
		equal(w, "record after a dry run", w.exists("old"), false)
		w.wantWrites()

		adopt.ValidateOnly = false
		cluster := w.response(w.succeeds(w.api.AdoptCluster(w.Context(), adopt)))
		w.wantWrites("SetLabels")
		equal(w, "label", w.inGKE("old").GetResourceLabels()["slipway-uid"], cluster.GetUid())
		equal(w, "policy", cluster.GetDriftPolicy(), slipwayv1.Cluster_REPORT)
		equal(w, "state", cluster.GetState(), slipwayv1.Cluster_ACTIVE)
		equal(w, "unmanaged", w.unmanaged(), "")

		w.succeeds(w.api.DeleteCluster(w.Context(), &slipwayv1.DeleteClusterRequest{Name: named("old"), Abandon: true}))
		w.wantWrites("SetLabels")
		equal(w, "labels", fmt.Sprint(w.inGKE("old").GetResourceLabels()), "map[env:dev]")
		equal(w, "unmanaged", w.unmanaged(), named("old"))

		// With a spec of one's own, a difference is drift, and is not written.
		adopt.Spec = &slipwayv1.ClusterSpec{Labels: map[string]string{"env": "prod"}}
		w.succeeds(w.api.AdoptCluster(w.Context(), adopt))
		equal(w, "drift", drift(w.settle("old")), "spec.labels[env] prod dev")
		w.wantWrites("SetLabels")
	})
}

func TestAnAbandonedClusterKeepsItsAddressesUntilItIsGone(t *testing.T) {
	w := newWorld(t, sweeping)
	const block = `spec: {networking: {podCidr: 10.64.0.0/16}}`
	w.create("old", block)
	w.succeeds(w.api.DeleteCluster(w.Context(), &slipwayv1.DeleteClusterRequest{Name: named("old"), Abandon: true}))
	w.awaitSweeps(2)
	w.refused(w.tryCreate("new", block)).with(codes.FailedPrecondition, "RANGE_IN_USE")
	w.sim.RemoveCluster(named("old"))
	w.until("a sweep gives them back", func() bool {
		_, err := w.tryCreate("new", block)
		return err == nil
	})
}

// recordedClusters returns each distinct state of a running cluster in a recording.
func recordedClusters(t *testing.T, file string) (clusters []*containerpb.Cluster) {
	t.Helper()
	var recording struct {
		Exchanges []struct{ Response json.RawMessage }
	}
	if err := json.Unmarshal([]byte(readShared(t, "gke/recordings/"+file)), &recording); err != nil {
		t.Fatal(err)
	}
	lenient, seen := protojson.UnmarshalOptions{DiscardUnknown: true}, map[string]bool{}
	for _, exchange := range recording.Exchanges {
		one, many := &containerpb.Cluster{}, &containerpb.ListClustersResponse{}
		// Most replies are neither, and come out empty.
		_, _ = lenient.Unmarshal(exchange.Response, one), lenient.Unmarshal(exchange.Response, many)
		for _, c := range append(many.GetClusters(), one) {
			if c.GetCurrentMasterVersion() != "" && c.GetStatus() == containerpb.Cluster_RUNNING && !seen[c.String()] {
				seen[c.String()], clusters = true, append(clusters, c)
			}
		}
	}
	return clusters
}

func TestEveryRecordedClusterAdoptsCleanly(t *testing.T) {
	readShared(t, "gke/recordings/README.md")
	files, err := filepath.Glob(sharedFolder + "/gke/recordings/*.json")
	w := newWorld(t)
	w.must(err)
	states := 0
	for _, file := range files {
		for _, recorded := range recordedClusters(t, filepath.Base(file)) {
			// Each under a project of its own: names and ranges repeat.
			states++
			project := fmt.Sprintf("recorded-%d", states)
			t.Run(filepath.Base(file), func(t *testing.T) {
				t.Parallel()
				own := *w
				own.T = t
				own.adoptsCleanly(project, recorded)
			})
		}
	}
	t.Logf("%d states of running clusters in %d recordings", states, len(files))
	equal(w, "more states than recordings", states > len(files), true)
}

func (w *world) adoptsCleanly(project string, recorded *containerpb.Cluster) {
	moved := &containerpb.Cluster{}
	w.must(protojson.Unmarshal([]byte(strings.ReplaceAll(protojson.Format(recorded), "example-project", project)), moved))
	name := fmt.Sprintf("projects/%s/locations/%s/clusters/%s", project, moved.GetLocation(), moved.GetName())
	writes := func() (n int) {
		for _, call := range w.writes() {
			if strings.HasPrefix(call.Resource, "projects/"+project+"/") {
				n++
			}
		}
		return n
	}
	w.must(w.sim.PutCluster(name, moved))

	cluster := w.response(w.succeeds(w.api.AdoptCluster(w.Context(), &slipwayv1.AdoptClusterRequest{Name: name})))
	equal(w, "writes to adopt", writes(), 1)
	equal(w, "drift", drift(cluster), "")
	plan, err := w.api.PlanCluster(w.Context(), &slipwayv1.PlanClusterRequest{Cluster: cluster, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"*"}}})
	w.must(err)
	equal(w, "planned", fmt.Sprint(plan.GetSteps(), plan.GetRecordChanges()), "[] []")

	change := &slipwayv1.Cluster{Name: name, Spec: &slipwayv1.ClusterSpec{Labels: map[string]string{"added": "yes"}}}
	w.succeeds(w.api.UpdateCluster(w.Context(), &slipwayv1.UpdateClusterRequest{Cluster: change}))
	equal(w, "writes after a label change", writes(), 2)
	equal(w, "labels", len(w.sim.Cluster(name).GetResourceLabels()), len(moved.GetResourceLabels())+2)
}

func TestHistory(t *testing.T) {
	onBothTransports(t, func(w *world) {
		w.create("shop", twoPools)
		change := w.succeeds(w.update("shop", `spec: {labels: {env: prod}}`))
		w.succeeds(w.update("shop", `team: other`))

		var revisions []*slipwayv1.ClusterRevision
		request := &slipwayv1.ListClusterRevisionsRequest{Parent: named("shop"), PageSize: 2}
		for range 2 {
			page, err := w.api.ListClusterRevisions(w.Context(), request)
			w.must(err)
			revisions, request.PageToken = append(revisions, page.GetRevisions()...), page.GetNextPageToken()
		}
		equal(w, "revisions", len(revisions), 3)
		equal(w, "last token", request.GetPageToken(), "")
		equal(w, "operation of the second", revisions[1].GetOperation(), change.GetName())
		equal(w, "label in the first", revisions[2].GetCluster().GetSpec().GetLabels()["env"], "dev")
		w.contains("events", w.events("shop"), "UPDATE: team\nOPERATION_SUCCEEDED", "UPDATE: spec.labels[env]", "CREATE: verified")
	})
}

func TestOldHistoryIsPurged(t *testing.T) {
	w := newWorld(t)
	w.create("shop", twoPools)
	for i := range 105 {
		w.accepted(w.update("shop", fmt.Sprintf("annotations: {n: '%d'}", i), func(r *slipwayv1.UpdateClusterRequest) {
			if i == 0 {
				r.RequestId = "kept"
			}
		}))
	}
	w.succeeds(w.api.CreateCluster(w.Context(), &slipwayv1.CreateClusterRequest{Parent: parent, ClusterId: "gone", RequestId: "dropped"}))
	w.succeeds(w.api.DeleteCluster(w.Context(), &slipwayv1.DeleteClusterRequest{Name: named("gone"), Abandon: true}))

	conn, err := pgx.Connect(w.Context(), w.config.DatabaseURL)
	w.must(err)
	defer conn.Close(w.Context())
	db, err := store.Open(w.Context(), w.config.DatabaseURL, store.Options{})
	w.must(err)
	defer db.Close()
	after := func(days int, want string) {
		w.Helper()
		_, err := conn.Exec(w.Context(), strings.ReplaceAll(`UPDATE events SET create_time = now() - AGE; UPDATE revisions SET create_time = now() - AGE;
			UPDATE operations SET end_time = now() - AGE; UPDATE requests SET orphan_time = now() - AGE WHERE orphan_time IS NOT NULL`,
			"AGE", fmt.Sprintf("interval '%d days'", days)))
		w.must(err)
		w.must(db.Purge(w.Context()))
		var got string
		w.must(conn.QueryRow(w.Context(), `SELECT format('%s events, %s revisions, %s operations, %s requests',
			(SELECT count(*) FROM events), (SELECT count(*) FROM revisions), (SELECT count(*) FROM operations), (SELECT count(*) FROM requests))`).Scan(&got))
		equal(w, fmt.Sprint("after ", days, " days"), got, want)
	}
	after(29, "111 events, 106 revisions, 108 operations, 2 requests")
	after(31, "111 events, 106 revisions, 108 operations, 1 requests")
	after(91, "0 events, 100 revisions, 1 operations, 1 requests")
	equal(w, "clusters that events may belong to", w.queryText("SELECT count(*)::text FROM event_owners"), "1")

	w.succeeds(w.api.DeleteCluster(w.Context(), &slipwayv1.DeleteClusterRequest{Name: named("shop"), Abandon: true}))
	after(91, "0 events, 0 revisions, 0 operations, 0 requests")
	equal(w, "clusters that events may belong to, after the last", w.queryText("SELECT count(*)::text FROM event_owners"), "0")
}

func TestNoKeyMaterialIsKept(t *testing.T) {
	onBothTransports(t, func(w *world) {
		const secret = "c2VjcmV0LWtleS1tYXRlcmlhbA"
		w.create("shop", twoPools)
		w.changeOutside("shop", func(c *containerpb.Cluster) { c.MasterAuth.ClientKey = secret })
		cluster := w.refresh("shop")
		kubeconfig, err := w.api.GetKubeconfig(w.Context(), &slipwayv1.GetKubeconfigRequest{Name: named("shop")})
		w.must(err)

		var parsed struct {
			Clusters []struct{ Cluster map[string]string }
			Users    []struct {
				User struct{ Exec struct{ Command string } }
			}
		}
		w.must(yaml.Unmarshal(kubeconfig.GetData(), &parsed))
		equal(w, "server", parsed.Clusters[0].Cluster["server"], "https://"+w.inGKE("shop").GetEndpoint())
		equal(w, "authority", parsed.Clusters[0].Cluster["certificate-authority-data"], w.inGKE("shop").GetMasterAuth().GetClusterCaCertificate())
		equal(w, "plugin", parsed.Users[0].User.Exec.Command, "gke-gcloud-auth-plugin")

		db, err := store.Open(w.Context(), w.config.DatabaseURL, store.Options{})
		w.must(err)
		defer db.Close()
		record, err := db.BeginPass(w.Context(), cluster.GetUid())
		w.must(err)
		equal(w, "a key anywhere", strings.Contains(fmt.Sprint(cluster, kubeconfig, record.Live.Cluster, record.Memory), secret), false)
	})
}
