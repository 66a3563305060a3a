package gkesim_test

import (
	"net/http"
	"strings"
	"testing"

	container "cloud.google.com/go/container/apiv1"
	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/api/option"

	"github.com/slipway/slipway/internal/gkesim"
)

func TestGooglesRESTClient(t *testing.T) {
	w := start(t, gkesim.Options{})
	var err error
	w.gke.Close()
	w.gke, err = container.NewClusterManagerRESTClient(w.ctx, option.WithEndpoint(w.url), option.WithHTTPClient(http.DefaultClient))
	must(t, err)

	w.create(v2)
	w.succeeds(w.label("prod"))
	w.succeeds(w.gke.SetNodePoolSize(w.ctx, &pb.SetNodePoolSizeRequest{Name: webPool, NodeCount: 2}))
	got, err := w.gke.GetCluster(w.ctx, &pb.GetClusterRequest{Name: web})
	must(t, err)
	equal(t, "cluster", got, w.Cluster(web))
	operations, err := w.gke.ListOperations(w.ctx, &pb.ListOperationsRequest{Parent: "projects/acme/locations/-"})
	must(t, err)
	equal(t, "operations", len(operations.Operations), 3)
	config, err := w.gke.GetServerConfig(w.ctx, &pb.GetServerConfigRequest{Name: region})
	must(t, err)
	equal(t, "default version", config.DefaultClusterVersion, got.CurrentMasterVersion)
}

func TestRESTErrors(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(``)
	defer w.HoldOperations()()
	w.poll(w.label("prod"))
	for _, tc := range []struct {
		method, path, body, status, reason, words string
		code                                      int
	}{
		{"GET", "/v1/" + region + "-b/clusters/x", "", "NOT_FOUND", "notFound", "projects/acme/zones/europe-west1-b/clusters/x.", 404},
		{"DELETE", "/v1/" + web, "", "FAILED_PRECONDITION", "failedPrecondition", "incompatible operation", 400},
		{"PUT", "/v1/" + web, `{}`, "INVALID_ARGUMENT", "badRequest", "Must provide an update", 400},
		{"PUT", "/v1/" + web, `{"update": `, "INVALID_ARGUMENT", "badRequest", "Invalid JSON", 400},
		{"PUT", "/v1/" + web, `{"update": {"desiredStackType": "IPV5"}}`, "INVALID_ARGUMENT", "invalid", "'update.desired_stack_type'", 400},
		{"PUT", "/v1/" + web, `{"update": {"desiredTpuConfig": {}}}`, "UNIMPLEMENTED", "notImplemented", "desiredTpuConfig", 501},
		{"PUT", "/v1/" + web, strings.Repeat(" ", 5<<20), "INVALID_ARGUMENT", "badRequest", "too large", 400},
		{"GET", "/v1beta1/" + web, "", "UNIMPLEMENTED", "notImplemented", "v1beta1", 501},
	} {
		var reply struct {
			Error struct {
				Message, Status string
				Errors          []struct{ Reason string }
			}
		}
		code, e := w.http(tc.method, tc.path, tc.body, &reply), &reply.Error
		if code != tc.code || e.Status != tc.status || e.Errors[0].Reason != tc.reason || !strings.Contains(e.Message, tc.words) {
			t.Errorf("%s %s: got %d %+v, want %d %s %s with %q", tc.method, tc.path, code, e, tc.code, tc.status, tc.reason, tc.words)
		}
	}
}

func TestInstanceGroups(t *testing.T) {
	type group struct {
		SelfLink   string
		TargetSize int
	}
	w := start(t, gkesim.Options{ComputePageSize: 4})
	want := map[string]int{}
	for i, p := range w.create(`"nodePools": [{"name": "a"}, {"name": "b", "initialNodeCount": 1}]`).NodePools {
		for _, link := range p.InstanceGroupUrls {
			want[link] = i
		}
	}
	got, pages := map[string]int{}, 0
	for token := ""; pages == 0 || token != ""; pages++ {
		var page struct {
			Items         map[string]struct{ InstanceGroupManagers []group }
			NextPageToken string
		}
		w.ok("GET", "/compute/v1/projects/acme/aggregated/instanceGroupManagers?pageToken="+token, "", &page)
		for _, zone := range page.Items {
			for _, g := range zone.InstanceGroupManagers {
				got[g.SelfLink] = g.TargetSize
			}
		}
		token = page.NextPageToken
	}
	equal(t, "sizes", got, want)
	equal(t, "pages", pages, 2)

	const zone = "/compute/v1/projects/acme/zones/europe-west1-b/instanceGroupManagers"
	var list struct{ Items []group }
	w.ok("GET", zone+"?filter=name+eq+gke-web-b-.*", "", &list)
	equal(t, "groups of one pool in one zone", len(list.Items), 1)
	equal(t, "a missing group", w.http("GET", zone+"/none", ""), http.StatusNotFound)
	equal(t, "a bad token", w.http("GET", zone+"?pageToken=abcd", ""), http.StatusBadRequest)
	equal(t, "another filter", w.http("GET", zone+"?filter=targetSize>1", ""), http.StatusNotImplemented)
}

func TestPeering(t *testing.T) {
	const network = "/compute/v1/projects/acme/global/networks/default"
	w := start(t, gkesim.Options{})
	equal(t, "a new cluster's peering", w.create(private).PrivateClusterConfig.PeeringName, "")
	equal(t, "no name", w.http("PATCH", network+"/updatePeering", `{"networkPeering": {}}`), http.StatusBadRequest)

	var peering, op, again struct{ Name, Status string }
	w.ok("POST", "/sim/v1/"+web+"/peering", "", &peering)
	body := `{"networkPeering": {"name": "` + peering.Name + `", "exportCustomRoutes": true}}`
	w.ok("PATCH", network+"/updatePeering?requestId=1", body, &op)
	equal(t, "first status", op.Status, "RUNNING")
	w.ok("PATCH", network+"/updatePeering?requestId=1", body, &again)
	equal(t, "a repeat's operation", again.Name, op.Name)
	w.ok("POST", "/compute/v1/projects/acme/global/operations/"+op.Name+"/wait", "", &op)
	equal(t, "last status", op.Status, "DONE")

	var got struct{ Peerings []gkesim.Peering }
	w.ok("GET", network, "", &got)
	equal(t, "routes", []bool{got.Peerings[0].ImportCustomRoutes, got.Peerings[0].ExportCustomRoutes}, []bool{false, true})
}

func TestTopics(t *testing.T) {
	const topic = "projects/acme/topics/events"
	w := start(t, gkesim.Options{})
	equal(t, "before", w.http("GET", "/v1/"+topic, ""), http.StatusNotFound)
	w.ok("PUT", "/v1/"+topic, `{"labels": {"a": "b"}}`)
	equal(t, "again", w.http("PUT", "/v1/"+topic, ""), http.StatusConflict)
	w.ok("GET", "/v1/"+topic, "")
	equal(t, "topics", w.Topics(), []string{topic})
	equal(t, "call", w.Calls()[1], gkesim.Call{Method: "CreateTopic", Resource: topic, Write: true})
}
