package gkesim_test

import (
	"testing"
	"time"

	pb "cloud.google.com/go/container/apiv1/containerpb"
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
