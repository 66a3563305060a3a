package gkesim_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/internal/gkesim"
)

// The recordings of real GKE belong to other projects, so they lie beside the repository.
// SLIPWAY_RECORDINGS names the folder that holds their folders, and turns their absence from a skip
// into a failure.
var recordingsDir = cmp.Or(os.Getenv("SLIPWAY_RECORDINGS"), "../../../shared/gke")

type recording struct {
	name      string
	Exchanges []exchange
	// NotEvidence describes the values that were overwritten after recording.
	NotEvidence []string `json:"not_evidence"`
}

type exchange struct {
	Method, Path      string
	Status            int
	Request, Response json.RawMessage
}

func absent(body json.RawMessage) bool { return len(body) == 0 || string(body) == "null" }

// eachRecorded yields the name and text of each file in a folder of recordings.
func eachRecorded(t *testing.T, folder string, yield func(name string, text []byte)) {
	t.Helper()
	folder = filepath.Join(recordingsDir, folder)
	files, err := filepath.Glob(filepath.Join(folder, "*.json"))
	must(t, err)
	if len(files) == 0 {
		if os.Getenv("SLIPWAY_RECORDINGS") != "" {
			t.Fatalf("there are no recordings in %s", folder)
		}
		t.Skipf("there are no recordings of real GKE in %s", folder)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		yield(strings.TrimSuffix(filepath.Base(file), ".json"), text)
	}
}

func recordings(t *testing.T) (all []recording) {
	t.Helper()
	for _, folder := range []string{"recordings", "more-recordings"} {
		eachRecorded(t, folder, func(name string, text []byte) {
			r := recording{name: name}
			must(t, json.Unmarshal(text, &r))
			all = append(all, r)
		})
	}
	return all
}

// replyType returns an empty message of the kind that the exchange was answered with.
func (e exchange) replyType() proto.Message {
	segments := strings.Split(e.Path, "/")
	switch last, kind := segments[len(segments)-1], segments[len(segments)-2]; {
	case e.Status != 200 || strings.HasPrefix(e.Path, "/compute/"):
		return nil
	case e.Method != http.MethodGet || kind == "operations":
		return &pb.Operation{}
	case last == "clusters":
		return &pb.ListClustersResponse{}
	case kind == "clusters":
		return &pb.Cluster{}
	case kind == "nodePools":
		return &pb.NodePool{}
	}
	return &pb.ServerConfig{}
}

func readLeniently(t testing.TB, text []byte, into proto.Message) {
	t.Helper()
	must(t, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(text, into))
}

// clusters returns every cluster that real GKE answered with.
func (r recording) clusters(t testing.TB) (all []*pb.Cluster) {
	t.Helper()
	for _, e := range r.Exchanges {
		switch reply := e.replyType().(type) {
		case *pb.Cluster:
			readLeniently(t, e.Response, reply)
			all = append(all, reply)
		case *pb.ListClustersResponse:
			readLeniently(t, e.Response, reply)
			all = append(all, reply.Clusters...)
		}
	}
	return all
}

func TestRecordedClustersLoad(t *testing.T) {
	for _, r := range recordings(t) {
		for i, recorded := range r.clusters(t) {
			t.Run(fmt.Sprint(r.name, "/", i), func(t *testing.T) {
				w := start(t, gkesim.Options{})
				parent := "projects/example-project/locations/" + recorded.Location
				name := parent + "/clusters/" + recorded.Name
				must(t, w.PutCluster(name, recorded))

				list, err := w.gke.ListClusters(w.ctx, &pb.ListClustersRequest{Parent: parent})
				must(t, err)
				loaded := list.Clusters[0]
				equal(t, "network config", loaded.NetworkConfig, recorded.NetworkConfig)
				equal(t, "status", loaded.Status, recorded.Status)
				for _, p := range loaded.NodePools {
					if len(p.InstanceGroupUrls) == 0 {
						t.Errorf("pool %s has no instance groups", p.Name)
					}
					for _, link := range p.InstanceGroupUrls {
						var group struct{ TargetSize int32 }
						w.ok("GET", strings.TrimPrefix(link, "https://www.googleapis.com"), "", &group)
						equal(t, "size", group.TargetSize, p.InitialNodeCount)
					}
				}

				labels := map[string]string{"adopted": "yes"}
				_, err = w.gke.SetLabels(w.ctx, &pb.SetLabelsRequest{Name: name, ResourceLabels: labels, LabelFingerprint: loaded.LabelFingerprint})
				must(t, err)
				equal(t, "labels", w.Cluster(name).ResourceLabels, labels)
				equal(t, "pools", w.Cluster(name).NodePools, loaded.NodePools)
			})
		}
	}
}

// Real clusters are as old as 1.11 and break today's rules, which must not stand in the way of other changes.
func TestRealClustersTakeUpdates(t *testing.T) {
	eachRecorded(t, "clusters", func(name string, text []byte) {
		t.Run(name, func(t *testing.T) {
			w := start(t, gkesim.Options{})
			var file struct{ Cluster json.RawMessage }
			must(t, json.Unmarshal(text, &file))
			recorded := &pb.Cluster{}
			readLeniently(t, file.Cluster, recorded)
			parent := "projects/example-project/locations/" + recorded.Location
			cluster := parent + "/clusters/" + recorded.Name
			w.ok("PUT", "/sim/v1/"+cluster, string(file.Cluster))
			loaded := w.Cluster(cluster)

			change := func(method, target, body string) {
				t.Helper()
				w.ok(method, "/v1/"+target, body)
				if op := w.lastOperation(); !op.Done || op.Error != "" {
					t.Fatalf("%s %s: done is %t, with error %q", target, body, op.Done, op.Error)
				}
			}
			change("POST", cluster+":setResourceLabels", fmt.Sprintf(`{"resourceLabels": {"env": "prod"}, "labelFingerprint": %q}`, loaded.LabelFingerprint))
			change("POST", cluster+":setMaintenancePolicy", fmt.Sprintf(
				`{"maintenancePolicy": {"window": {"dailyMaintenanceWindow": {"startTime": "03:00"}}, "resourceVersion": %q}}`,
				loaded.GetMaintenancePolicy().GetResourceVersion()))
			for _, update := range []string{
				`"desiredCostManagementConfig": {"enabled": true}`,
				`"desiredAddonsConfig": {"gcsFuseCsiDriverConfig": {"enabled": true}}`,
				`"desiredMonitoringConfig": {"managedPrometheusConfig": {"enabled": true}}`,
				restrict(`, "cidrBlocks": [{"cidrBlock": "10.0.0.0/8"}]`),
			} {
				change("PUT", cluster, `{"update": {`+update+`}}`)
			}
			updated := w.Cluster(cluster)
			if loaded.PrivateClusterConfig == nil { // Elsewhere, the two copies of the address were overwritten differently.
				equal(t, "endpoint", updated.Endpoint, loaded.Endpoint)
			}
			//nolint:staticcheck // Older clusters have only the deprecated field.
			equal(t, "private endpoint", updated.PrivateClusterConfig.PrivateEndpoint, loaded.GetPrivateClusterConfig().GetPrivateEndpoint())
			equal(t, "pools", updated.NodePools, loaded.NodePools)
			if loaded.GetAutopilot().GetEnabled() {
				return
			}
			for _, p := range loaded.NodePools {
				pool := cluster + "/nodePools/" + p.Name
				change("PUT", pool, `{"labels": {"labels": {"tier": "web"}}, "taints": {}}`)
				change("PUT", pool, `{"diskSizeGb": 120}`)
				change("POST", pool+":setSize", `{"nodeCount": 0}`)
			}
			change("POST", cluster+"/nodePools", `{"nodePool": {"name": "extra"}}`)
			change("DELETE", cluster+"/nodePools/extra", ``)
		})
	})
}
