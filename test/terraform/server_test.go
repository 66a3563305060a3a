//go:build terraform && linux

package terraform

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/tools/devtest"
)

const shop = "projects/acme-dev/locations/europe-west1/clusters/shop"

// A server is a `server dev` of one test's own, seen from beside Terraform.
type server struct {
	*testing.T
	dev *devtest.Dev
	api *client.Client // as the editor
}

func newServer(t *testing.T) *server {
	t.Helper()
	s := &server{T: t, dev: devtest.Start(t, programs.Bin(t), "--op-time", "20ms", "--config", "testdata/config.yaml")}
	s.api = s.as("editor")
	return s
}

func (s *server) as(token string) *client.Client {
	s.Helper()
	c, err := client.New(s.dev.GRPC, client.Options{Token: token})
	must(s.T, err)
	s.Cleanup(func() { c.Close() })
	return c
}

func (s *server) cluster() *slipwayv1.Cluster {
	s.Helper()
	cluster, err := s.api.Clusters.GetCluster(s.Context(), &slipwayv1.GetClusterRequest{Name: shop})
	must(s.T, err)
	return cluster
}

// patch creates or changes the cluster as a colleague would, without Terraform.
func (s *server) patch(body string) {
	s.Helper()
	cluster := new(slipwayv1.Cluster)
	must(s.T, protojson.Unmarshal([]byte(body), cluster))
	cluster.Name = shop
	operation, err := s.as("colleague").Clusters.UpdateCluster(s.Context(), &slipwayv1.UpdateClusterRequest{Cluster: cluster, AllowMissing: true})
	must(s.T, err)
	s.finish(operation)
}

func (s *server) finish(operation *longrunningpb.Operation) {
	s.Helper()
	_, err := s.api.Wait(s.Context(), operation, nil)
	must(s.T, err)
}

func (s *server) operations(filter string) (all []*longrunningpb.Operation) {
	s.Helper()
	for operation, err := range s.api.ListOperations(s.Context(), &longrunningpb.ListOperationsRequest{Filter: filter}) {
		must(s.T, err)
		all = append(all, operation)
	}
	return all
}

// onlyOperation returns the one operation that matches a filter.
func (s *server) onlyOperation(filter string) *longrunningpb.Operation {
	s.Helper()
	all := s.operations(filter)
	if len(all) != 1 {
		s.Fatalf("%d operations match %s, want 1", len(all), filter)
	}
	return all[0]
}

func (s *server) approve(operation *longrunningpb.Operation) {
	s.Helper()
	_, err := s.as("approver").Clusters.ApproveOperation(s.Context(), &slipwayv1.ApproveOperationRequest{Name: operation.GetName()})
	must(s.T, err)
}

func (s *server) sim(method, path, body string) string {
	s.Helper()
	answer, err := s.dev.Sim(method, path, body)
	must(s.T, err)
	return answer
}

// holdGKE keeps GKE's operations from finishing until release is called.
func (s *server) holdGKE() (release func()) {
	s.sim(http.MethodPut, "/sim/hold", "")
	return func() { s.sim(http.MethodDelete, "/sim/hold", "") }
}

// inGKE returns GKE's JSON for the cluster, without spaces.
func (s *server) inGKE() string {
	s.Helper()
	return strings.Join(strings.Fields(s.sim(http.MethodGet, "/v1/"+shop, "")), "")
}

// wantClusters checks how many clusters GKE has, and how many it was ever asked to create.
func (s *server) wantClusters(now, ever int) {
	s.Helper()
	var list struct{ Clusters []json.RawMessage }
	must(s.T, json.Unmarshal([]byte(s.sim(http.MethodGet, "/v1/projects/acme-dev/locations/-/clusters", "")), &list))
	created := strings.Count(s.sim(http.MethodGet, "/sim/operations", ""), `"CREATE_CLUSTER"`)
	if len(list.Clusters) != now || created != ever {
		s.Errorf("GKE has %d clusters of %d created, want %d of %d", len(list.Clusters), created, now, ever)
	}
}

// deadline bounds one run of Terraform.
func (s *server) deadline() context.Context {
	ctx, cancel := context.WithTimeout(s.Context(), 3*time.Minute)
	s.Cleanup(cancel)
	return ctx
}
