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
// SLIPWAY_RECORDINGS names their folder, and turns their absence from a skip into a failure.
var recordingsDir = cmp.Or(os.Getenv("SLIPWAY_RECORDINGS"), "../../../shared/gke/recordings")

type recording struct {
	name      string
	Exchanges []exchange
}

type exchange struct {
	Method, Path      string
	Status            int
	Request, Response json.RawMessage
}

func absent(body json.RawMessage) bool { return len(body) == 0 || string(body) == "null" }

func recordings(t *testing.T) (all []recording) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(recordingsDir, "*.json"))
	must(t, err)
	if len(files) == 0 {
		if os.Getenv("SLIPWAY_RECORDINGS") != "" {
			t.Fatalf("there are no recordings in %s", recordingsDir)
		}
		t.Skipf("there are no recordings of real GKE in %s", recordingsDir)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		r := recording{name: strings.TrimSuffix(filepath.Base(file), ".json")}
		must(t, json.Unmarshal(text, &r))
		all = append(all, r)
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
