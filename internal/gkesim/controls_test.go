package gkesim_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"

	"github.com/slipway/slipway/internal/gkesim"
)

func TestFaultsAndCallsOverHTTP(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.ok("POST", "/sim/faults", `{"method": "CreateCluster", "resource": "/web", "effect": "ERROR", "code": "RESOURCE_EXHAUSTED", "message": "full", "times": 1}`)
	_, err := w.tryCreate(``)
	refused(t, err, codes.ResourceExhausted, "full")
	_, err = w.tryCreate(``)
	must(t, err)

	type call struct{ Method, Resource, Code string }
	var log struct{ Calls []call }
	w.ok("GET", "/sim/calls", "", &log)
	equal(t, "calls", log.Calls, []call{{"CreateCluster", web, "RESOURCE_EXHAUSTED"}, {"CreateCluster", web, "OK"}})
	w.ok("DELETE", "/sim/calls", "")
	equal(t, "cleared calls", len(w.Calls()), 0)

	w.ok("POST", "/sim/faults", `{"effect": "ERROR"}`)
	w.ok("DELETE", "/sim/faults", "")
	w.succeeds(w.label("prod"))
}

func TestFaultEffects(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(``)
	spoil := func(effect gkesim.Effect) {
		must(t, w.AddFault(gkesim.Fault{Method: "SetLabels", Effect: effect, Times: 1}))
	}
	spoil(gkesim.EffectLoseReply)
	_, err := w.label("NOT VALID")
	w.refusedBy("label-syntax", err) // This does not use the fault up.
	_, err = w.label("lost")
	refused(t, err, codes.Unavailable, "")
	w.reads("resourceLabels.env=lost")

	spoil(gkesim.EffectIgnore)
	w.succeeds(w.label("ignored"))
	spoil(gkesim.EffectFailOperation)
	op := w.poll(w.label("failed"))
	equal(t, "error", op.GetError().GetCode(), int32(codes.Internal))
	w.reads("resourceLabels.env=lost", "status=RUNNING")
	w.succeeds(w.label("done"))
}

func TestWhatFailuresLeaveBehind(t *testing.T) {
	w := start(t, gkesim.Options{})
	failOnce := func() {
		must(t, w.AddFault(gkesim.Fault{Effect: gkesim.EffectFailOperation, Message: "broken", Times: 1}))
	}
	failOnce()
	w.poll(w.tryCreate(``))
	w.reads("status=ERROR", "conditions[0].message=broken", "nodePools[0].status=ERROR")
	w.Advance(15 * 24 * time.Hour)
	equal(t, "wrecks after a fortnight", len(w.Clusters()), 0)

	w.create(``)
	failOnce()
	w.poll(w.update(`"desiredDatabaseEncryption": {"state": "ENCRYPTED", "keyName": "projects/k/locations/europe-west1/keyRings/r/cryptoKeys/k"}`))
	w.reads("databaseEncryption.currentState=CURRENT_STATE_ENCRYPTION_ERROR", "databaseEncryption.lastOperationErrors[0].errorMessage=broken")

	failOnce()
	w.poll(w.gke.DeleteCluster(w.ctx, &pb.DeleteClusterRequest{Name: web}))
	w.reads("status=ERROR")
	w.Advance(2 * time.Hour)
	equal(t, "clusters after GKE's retry", len(w.Clusters()), 0)
}

func TestStockout(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(``)
	w.ok("PUT", "/sim/stockouts", `{"zones": ["europe-west1-c"]}`)
	w.succeeds(w.label("prod"))
	if op := w.poll(w.addPool(`"name": "extra", "initialNodeCount": 1`)); !strings.Contains(op.GetError().GetMessage(), "[GCE_STOCKOUT]") {
		t.Errorf("the operation ended with %v", op.Error)
	}
	w.reads("nodePools[1].status=ERROR", "status=RUNNING")
	w.SetStockouts()
	w.reads("nodePools[1].status=RUNNING")
}

func TestGKEActsByItself(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(oldest)
	w.ok("POST", "/sim/v1/"+web+"/upgrade", "")
	w.reads("currentMasterVersion=1.34.9-gke.1322000", "currentNodeVersion=1.33.5-gke.2019000")
	w.ok("POST", "/sim/v1/"+webPool+"/upgrade", "")
	w.reads("currentNodeVersion=1.34.9-gke.1322000")

	w.ok("PUT", "/sim/v1/"+web+"/nodePools/nap-1", "")
	w.reads("nodePools[1].autoscaling.autoprovisioned=true")
	w.ok("DELETE", "/sim/v1/"+web+"/nodePools/nap-1", "")
	w.reads("nodePools[1].name=")

	var size struct{ NodeCount int }
	w.ok("PUT", "/sim/v1/"+webPool+"/size", `{"nodeCount": 4}`)
	w.ok("GET", "/sim/v1/"+webPool+"/size", "", &size)
	equal(t, "size", size.NodeCount, 4)
	w.reads("nodePools[0].initialNodeCount=1")

	var own struct{ Name string }
	w.ok("POST", "/sim/v1/"+web+"/operations", `{"type": "RESIZE_CLUSTER"}`, &own)
	_, err := w.label("prod")
	refused(t, err, codes.FailedPrecondition, own.Name)
	w.ok("POST", "/sim/operations/"+own.Name+"/finish", "")
	w.ok("POST", "/sim/v1/"+web+"/operations", `{"duration": "1h"}`)
	w.reads("status=RECONCILING")
	w.ok("POST", "/sim/clock", `{"advance": "1h"}`)
	w.succeeds(w.label("prod"))

	type record struct {
		Type  string
		ByGKE bool
	}
	var log struct{ Operations []record }
	w.ok("GET", "/sim/operations", "", &log)
	equal(t, "operations", log.Operations[:2], []record{{"CREATE_CLUSTER", false}, {"UPGRADE_MASTER", true}})
}

func TestChangesFromOutside(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(``)
	must(t, w.SetPoolSize(web, "main", 4))
	w.ok("PUT", "/sim/hold", "")
	w.poll(w.update(`"desiredFleet": {"project": "hub"}`))
	edited := w.Cluster(web)
	edited.ResourceLabels = map[string]string{"by": "hand"}
	must(t, w.PutCluster(web, edited))
	w.ok("DELETE", "/sim/hold", "")
	w.reads("status=RUNNING", "fleet.project=hub", "resourceLabels.by=hand")
	_, err := w.gke.SetLabels(w.ctx, &pb.SetLabelsRequest{Name: web, LabelFingerprint: edited.LabelFingerprint})
	refused(t, err, codes.FailedPrecondition, "fingerprint mismatch")
	size, err := w.PoolSize(web, "main")
	must(t, err)
	equal(t, "size", size, 4)

	// An operation on a cluster that is gone leaves its successor alone.
	release := w.HoldOperations()
	deletion := w.poll(w.gke.DeleteCluster(w.ctx, &pb.DeleteClusterRequest{Name: web}))
	w.ok("PUT", "/sim/v1/"+web, `{"id": "another", "clusterTelemetry": {}, "networkConfig": {"datapathProvider": "MIGRATE_TO_ADVANCED_DATAPATH"}}`)
	release()
	w.succeeds(deletion, nil)
	w.succeeds(w.label("prod"))
	w.reads("id=another", "networkConfig.datapathProvider=MIGRATE_TO_ADVANCED_DATAPATH")
	w.ok("DELETE", "/sim/v1/"+web, "")
	equal(t, "clusters", len(w.Clusters()), 0)
}

func TestPartialLists(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(``)
	must(t, w.PutCluster("projects/acme/locations/us-east1-b/clusters/far", &pb.Cluster{}))
	must(t, w.PutCluster("projects/other/locations/us-east1-b/clusters/foreign", &pb.Cluster{}))
	list := func() (names []string) {
		reply, err := w.gke.ListClusters(w.ctx, &pb.ListClustersRequest{Parent: "projects/acme/locations/-"})
		must(t, err)
		for _, c := range reply.Clusters {
			names = append(names, c.Name)
		}
		return append(names, reply.MissingZones...)
	}
	equal(t, "whole list", list(), []string{"web", "far"})
	w.ok("PUT", "/sim/missingZones", `{"zones": ["europe-west1-c"]}`)
	equal(t, "partial list", list(), []string{"far", "europe-west1-c"})
}

func TestDescribedSubnets(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.ok("PUT", "/sim/subnets", `{"name": "projects/acme/regions/europe-west1/subnetworks/default", "network": "projects/acme/global/networks/default",
		"cidr": "192.168.0.0/28", "ranges": {"pods": "10.0.0.0/8", "more": "172.20.0.0/16"}}`)
	_, err := w.tryCreate(ranges(`"clusterSecondaryRangeName": "pod"`))
	w.refusedBy("range-name-not-found", err)
	equal(t, "failure", w.poll(w.tryCreate(`"name": "automatic"`)).GetError().GetMessage(),
		`The network "default" does not have available private IP space in 10.0.0.0/8.`)

	w.create(ranges(`"clusterSecondaryRangeName": "pods"`))
	w.reads("clusterIpv4Cidr=10.0.0.0/8", "privateClusterConfig.privateEndpoint=192.168.0.2")
	op := w.poll(w.gke.SetNodePoolSize(w.ctx, &pb.SetNodePoolSizeRequest{Name: webPool, NodeCount: 4}))
	equal(t, "twelve nodes and an endpoint in a /28", op.GetError().GetCode(), int32(codes.ResourceExhausted))

	w.succeeds(w.update(`"additionalPodRangesConfig": {"podRangeNames": ["more"]}`))
	w.create(`"name": "sharing", ` + ranges(`"clusterSecondaryRangeName": "pods"`))
	_, err = w.tryCreate(`"name": "taking", ` + ranges(`"clusterSecondaryRangeName": "more"`))
	w.refusedBy("range-sharing", err)
}

func TestDefaultQuotaOfClusters(t *testing.T) {
	w := start(t, gkesim.Options{})
	podRanges := map[string]bool{}
	for i := range 100 {
		podRanges[w.create(fmt.Sprintf(`"name": "c%d"`, i)).GetIpAllocationPolicy().GetClusterIpv4CidrBlock()] = true
	}
	equal(t, "distinct pod ranges", len(podRanges), 100)
	_, err := w.tryCreate(``)
	refused(t, err, codes.PermissionDenied, "maximum of 100 clusters")
	w.SetQuotas(gkesim.Quotas{ClustersPerLocation: gkesim.Unlimited})
	w.create(``)
}

func TestAdjustedQuotas(t *testing.T) {
	w := start(t, gkesim.Options{Quotas: gkesim.Quotas{CPUsPerRegion: 10}})
	w.create(``)
	_, err := w.addPool(`"name": "big", "initialNodeCount": 1, "config": {"machineType": "n2-standard-8"}`)
	refused(t, err, codes.PermissionDenied, "requires '24.0' and is short '20.0'")

	w.Advance(time.Minute)
	w.ok("PUT", "/sim/quotas", `{"writesPerMinute": 2, "concurrentOperations": 1}`)
	release := w.HoldOperations()
	w.poll(w.addPool(`"name": "a"`))
	_, err = w.addPool(`"name": "b"`)
	refused(t, err, codes.ResourceExhausted, "concurrent operations quota 1")
	release()
	_, err = w.addPool(`"name": "b"`)
	refused(t, err, codes.ResourceExhausted, "Quota exceeded for quota metric 'Write requests'")
	w.Advance(time.Minute)
	w.succeeds(w.addPool(`"name": "b"`))
}

func TestBadControlsAreRefused(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(``)
	for _, tc := range [][4]string{
		{"POST", "/sim/faults", `{"effect": "EXPLODE"}`, "must be ERROR"},
		{"POST", "/sim/faults", `{"effect": "ERROR", "method": "createCluster"}`, "is unknown"},
		{"POST", "/sim/faults", `{"effect": "IGNORE", "method": "GetCluster"}`, "starts an operation"},
		{"POST", "/sim/faults", `{"effect": "ERROR", "time": 1}`, `unknown field "time"`},
		{"POST", "/sim/faults", `{"effect": "ERROR", "code": "GONE"}`, "GONE"},
		{"POST", "/sim/clock", `{"advance": "-1h"}`, "not negative"},
		{"PUT", "/sim/subnets", `{"name": "gke"}`, "must have the form"},
		{"PUT", "/sim/versions", `{}`, "required"},
		{"PUT", "/sim/stockouts", `{"zones": ["europe-west1"]}`, "must be a zone"},
		{"PUT", "/sim/v1/" + web, `{"nodePools": 1}`, "Invalid JSON"},
		{"PUT", "/sim/v1/" + webPool + "/size", `{}`, "nodeCount is required"},
		{"DELETE", "/sim/v1/" + webPool, ``, "not auto-provisioned"},
		{"POST", "/sim/v1/" + web + "/operations", `{"type": "DELETE_CLUSTER"}`, "create or delete"},
	} {
		var reply struct{ Error struct{ Message string } }
		if code := w.http(tc[0], tc[1], tc[2], &reply); code != http.StatusBadRequest || !strings.Contains(reply.Error.Message, tc[3]) {
			t.Errorf("%s %s %s: got %d %q, want 400 with %q", tc[0], tc[1], tc[2], code, reply.Error.Message, tc[3])
		}
	}
}
