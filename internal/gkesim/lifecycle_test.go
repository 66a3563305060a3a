package gkesim_test

import (
	"fmt"
	"testing"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
	"github.com/googleapis/gax-go/v2/apierror"
	"google.golang.org/grpc/codes"

	"github.com/slipway/slipway/internal/gkesim"
)

func TestOperationsTakeTime(t *testing.T) {
	w := start(t, gkesim.Options{OpTime: time.Hour})
	op := w.poll(w.tryCreate(``))
	equal(t, "operation", op.Status, pb.Operation_RUNNING)
	equal(t, "new cluster", w.Cluster(web).Status, pb.Cluster_PROVISIONING)
	w.Advance(time.Hour)
	equal(t, "operation", w.poll(op, nil).Status, pb.Operation_DONE)
	equal(t, "created cluster", w.Cluster(web).Status, pb.Cluster_RUNNING)

	w.poll(w.label("prod"))
	equal(t, "changing cluster", w.Cluster(web).Status, pb.Cluster_RECONCILING)
	equal(t, "labels meanwhile", w.Cluster(web).ResourceLabels, nil)
	w.Advance(time.Hour)
	equal(t, "labels", w.Cluster(web).ResourceLabels, map[string]string{"env": "prod"})

	w.poll(w.gke.DeleteCluster(w.ctx, &pb.DeleteClusterRequest{Name: web}))
	equal(t, "deleted cluster's pool", w.Cluster(web).NodePools[0].Status, pb.NodePool_STOPPING)
	w.Advance(time.Hour)
	_, err := w.gke.GetCluster(w.ctx, &pb.GetClusterRequest{Name: web})
	refused(t, err, codes.NotFound, "Not found: "+web+".")
}

func TestInstantOperationsAreReturnedUnfinished(t *testing.T) {
	w := start(t, gkesim.Options{})
	op, err := w.tryCreate(``)
	equal(t, "first status", op.GetStatus(), pb.Operation_RUNNING)
	w.succeeds(op, err)
	op, err = w.addPool(`"name": "extra"`)
	equal(t, "a pool's first status", op.GetStatus(), pb.Operation_PENDING)
	w.succeeds(op, err)
	w.succeeds(w.updatePool(`"machineType": "n2-standard-4"`))
	w.succeeds(w.update(`"desiredShieldedNodes": {}`))
	w.create(`"name": "auto", "autopilot": {"enabled": true}`)
}

func TestLocks(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(``)
	release := w.HoldOperations()
	first := w.poll(w.updatePool(`"machineType": "n2-standard-4"`))
	equal(t, "cluster during a pool's operation", w.Cluster(web).Status, pb.Cluster_RUNNING)

	w.poll(w.addPool(`"name": "extra"`))
	w.poll(w.gke.SetNodePoolManagement(w.ctx, &pb.SetNodePoolManagementRequest{Name: webPool, Management: &pb.NodeManagement{AutoUpgrade: true}}))
	_, err := w.updatePool(`"tags": {}`)
	refused(t, err, codes.FailedPrecondition, "running incompatible operation "+first.Name)
	_, err = w.gke.DeleteNodePool(w.ctx, &pb.DeleteNodePoolRequest{Name: web + "/nodePools/extra"})
	refused(t, err, codes.FailedPrecondition, "running incompatible operation")
	_, err = w.label("prod")
	details, _ := apierror.FromError(err)
	equal(t, "reason", details.Reason(), "CLUSTER_ALREADY_HAS_OPERATION")

	release()
	w.succeeds(w.label("prod"))
	w.reads("nodePools[0].config.machineType=n2-standard-4", "nodePools[0].management.autoRepair=", "nodePools[1].status=RUNNING")
}

func TestStaleTokens(t *testing.T) {
	w := start(t, gkesim.Options{})
	old := w.create(``)
	w.succeeds(w.updatePool(fmt.Sprintf(`"tags": {}, "etag": %q`, old.NodePools[0].Etag)))
	_, err := w.updatePool(fmt.Sprintf(`"tags": {}, "etag": %q`, old.NodePools[0].Etag))
	refused(t, err, codes.Aborted, "etag")

	w.succeeds(w.update(fmt.Sprintf(`"desiredFleet": {}, "etag": %q`, old.Etag)))
	_, err = w.update(fmt.Sprintf(`"desiredFleet": {}, "etag": %q`, old.Etag))
	refused(t, err, codes.Aborted, "etag")

	w.succeeds(w.label("prod"))
	for _, fingerprint := range []string{"", old.LabelFingerprint} {
		_, err = w.gke.SetLabels(w.ctx, &pb.SetLabelsRequest{Name: web, LabelFingerprint: fingerprint})
		refused(t, err, codes.FailedPrecondition, "fingerprint mismatch")
	}

	policy := w.cluster(window(recurring(4, "FREQ=DAILY"))).MaintenancePolicy
	policy.ResourceVersion = "e3b0c442"
	w.succeeds(w.gke.SetMaintenancePolicy(w.ctx, &pb.SetMaintenancePolicyRequest{Name: web, MaintenancePolicy: policy}))
	_, err = w.gke.SetMaintenancePolicy(w.ctx, &pb.SetMaintenancePolicyRequest{Name: web, MaintenancePolicy: policy})
	refused(t, err, codes.FailedPrecondition, "resource version")
}

func (w *world) enforce(enabled bool) (*pb.Operation, error) {
	return w.gke.SetNetworkPolicy(w.ctx, &pb.SetNetworkPolicyRequest{Name: web, NetworkPolicy: &pb.NetworkPolicy{Enabled: enabled}})
}

// laterWindow is a daily maintenance window that opens in eleven to twelve hours.
func laterWindow() string {
	return window(time.Now().UTC().Add(12 * time.Hour).Format(`"dailyMaintenanceWindow": {"startTime": "15:00"}`))
}

func TestCalicoGoesOnInOrderAndNodesFollowAtOnce(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(``)
	_, err := w.enforce(true)
	w.refusedBy("netpol-enable-order", err)
	w.succeeds(w.update(`"desiredAddonsConfig": {"networkPolicyConfig": {}}`))
	equal(t, "the add-on alone touches nodes", w.lastOperation().DefersRecreation, false)
	w.succeeds(w.enforce(true))

	change, roll := w.Operations()[2], w.lastOperation()
	equal(t, "the change defers", change.DefersRecreation, true)
	if !roll.ByGKE || !roll.RecreatesNodes || !roll.Done || roll.Pool != "main" || !roll.Start.After(change.End) {
		t.Errorf("after %+v came %+v, want GKE to recreate the pool", change, roll)
	}
}

func TestCalicoGoesOffOnlyAfterTheWindow(t *testing.T) {
	const addonOff = `"desiredAddonsConfig": {"networkPolicyConfig": {"disabled": true}}`
	w := start(t, gkesim.Options{})
	w.create(calico + "," + laterWindow())
	w.succeeds(w.enforce(false))
	w.Advance(10 * time.Hour)
	_, err := w.update(addonOff)
	w.refusedBy("netpol-disable-needs-recreation", err)
	w.Advance(24 * time.Hour) // Past the window: what was due in it has happened.
	w.succeeds(w.update(addonOff))
}

func TestExclusionsHoldBackRecreationButNotCalls(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(window(exclusions("NO_MINOR_OR_NODE_UPGRADES", -1, 5)) + `, "nodePools": [{"name": "main"}, {"name": "other"}]`)
	w.succeeds(w.update(`"desiredShieldedNodes": {}`))
	w.Advance(4 * 24 * time.Hour)
	w.succeeds(w.updatePool(`"nodeVersion": "-"`))
	equal(t, "waiting pools", w.StalePools(web), []string{"other"})
	w.Advance(2 * 24 * time.Hour)
	equal(t, "waiting pools", w.StalePools(web), nil)
}

func TestDataplaneMigration(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(laterWindow())
	w.succeeds(w.update(`"desiredDatapathProvider": "ADVANCED_DATAPATH"`))
	w.reads("networkConfig.datapathProvider=MIGRATE_TO_ADVANCED_DATAPATH")
	got, err := w.gke.GetCluster(w.ctx, &pb.GetClusterRequest{Name: web})
	must(t, err)
	equal(t, "over gRPC", got.NetworkConfig.DatapathProvider.String(), "3")
	_, err = w.update(`"desiredIntraNodeVisibilityConfig": {"enabled": true}`)
	w.refusedBy("dpv2-migration-lock", err)

	w.succeeds(w.update(`"desiredDatapathProvider": "LEGACY_DATAPATH"`))
	w.reads("networkConfig.datapathProvider=MIGRATE_TO_LEGACY_DATAPATH")
	w.Advance(24 * time.Hour)
	w.reads("networkConfig.datapathProvider=LEGACY_DATAPATH")

	w.succeeds(w.update(`"desiredDatapathProvider": "ADVANCED_DATAPATH"`))
	w.Advance(24 * time.Hour)
	w.reads("networkConfig.datapathProvider=ADVANCED_DATAPATH")
}

func TestOnlyNodeUpgradesCanBeCancelled(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(``)
	defer w.HoldOperations()()
	cancel := func(op *pb.Operation) error {
		return w.gke.CancelOperation(w.ctx, &pb.CancelOperationRequest{Name: region + "/operations/" + op.Name})
	}
	upgrade := w.poll(w.updatePool(`"machineType": "n2-standard-4"`))
	must(t, cancel(upgrade))
	equal(t, "error", w.poll(upgrade, nil).GetError().GetCode(), int32(codes.Canceled))
	w.reads("nodePools[0].config.machineType=e2-medium")
	refused(t, cancel(upgrade), codes.FailedPrecondition, "running node upgrade")
	refused(t, cancel(w.poll(w.label("prod"))), codes.FailedPrecondition, "running node upgrade")
}

func TestIPRotation(t *testing.T) {
	w := start(t, gkesim.Options{})
	old := w.create(laterWindow())
	w.succeeds(w.gke.StartIPRotation(w.ctx, &pb.StartIPRotationRequest{Name: web}))
	if w.Cluster(web).Endpoint == old.Endpoint {
		t.Error("the endpoint did not move")
	}
	_, err := w.gke.CompleteIPRotation(w.ctx, &pb.CompleteIPRotationRequest{Name: web})
	refused(t, err, codes.FailedPrecondition, "recreated all nodes")
	w.Advance(24 * time.Hour)
	w.succeeds(w.gke.CompleteIPRotation(w.ctx, &pb.CompleteIPRotationRequest{Name: web}))
}

func TestNodeCountLags(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(``)
	w.succeeds(w.gke.SetNodePoolSize(w.ctx, &pb.SetNodePoolSizeRequest{Name: webPool, NodeCount: 2}))
	w.reads("currentNodeCount=3", "nodePools[0].initialNodeCount=2")
	w.Advance(time.Hour)
	w.reads("currentNodeCount=6", "ipAllocationPolicy.defaultPodIpv4RangeUtilization=0.0059")
}
