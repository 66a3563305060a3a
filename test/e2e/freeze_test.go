package e2e

import (
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// freezeDuringFirstCall sends an update, and has an exclusion begin while GKE carries out its first call.
func (w *world) freezeDuringFirstCall(id, yaml string, options ...updateOption) *operation {
	w.Helper()
	defer w.sim.HoldOperations()()
	op := w.accepted(w.update(id, yaml, options...))
	w.awaitWaitingFor(op, "GKE to finish")
	w.changeOutside(id, func(c *containerpb.Cluster) {
		c.MaintenancePolicy = &containerpb.MaintenancePolicy{Window: &containerpb.MaintenanceWindow{MaintenanceExclusions: map[string]*containerpb.TimeWindow{
			"sales": {StartTime: timestamppb.New(time.Now().Add(-time.Minute)), EndTime: timestamppb.New(time.Now().Add(48 * time.Hour))},
		}}}
	})
	return op
}

func TestAFreezeThatBeginsDuringAHarmlessStepStopsTheDisruptiveOnes(t *testing.T) {
	eachCase(t, map[string]string{
		"a label, then a machine type": `spec: {labels: {a: b}, nodePools: [{name: web, nodeCount: 1, machineType: n2-standard-8}]}`,
		"a new pool, then the old one": `spec: {nodePools: [{name: successor, nodeCount: 1}]}`,
	}, func(w *world, change string) {
		w.create("shop", `spec: {nodePools: [{name: web, nodeCount: 1}]}`)
		op := w.wait(w.freezeDuringFirstCall("shop", change, mask("*"), upTo(slipwayv1.Plan_DELETE_NODE_POOL)))
		equal(w, "disruptions", w.disruptions("shop"), "")
		w.fails(op, nil).with(codes.FailedPrecondition, "FROZEN", "sales")
	}, built)
}

func TestAFreezeThatBeginsDuringADisruptionLetsItsOperationFinish(t *testing.T) {
	w := newWorld(t, built)
	w.create("shop", twoPools)
	const both = `spec: {nodePools: [{name: web, machineType: n2-standard-8}, {name: jobs, machineType: n2-standard-8}]}`
	w.succeeds(w.freezeDuringFirstCall("shop", both, upTo(slipwayv1.Plan_RECREATE_NODES)), nil)
	w.wantWrites("UpdateNodePool", "UpdateNodePool")
}
