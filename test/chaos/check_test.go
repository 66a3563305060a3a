//go:build chaos

package chaos

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
)

// The checks judge by the callers' accounts, the receiver and the simulator.
// They share no code with the planner or the worker.

// checkRequests compares each acknowledged request with its outcome, and with the writes that GKE took.
func (w *world) checkRequests(drivers []*driver) {
	writes := map[string][]gkesim.Operation{}
	for _, op := range w.sim.Operations() {
		if !op.ByGKE {
			writes[op.Cluster] = append(writes[op.Cluster], op)
		}
	}
	for _, d := range drivers {
		for _, r := range d.ended {
			d.checkOutcome(r)
			if r.hold != nil {
				d.checkHold(r, writes[d.name])
			}
			if r.succession != nil {
				d.checkSuccession(r, writes[d.name])
			}
		}
		d.checkConsent(writes[d.name])
	}
}

// checkOutcome relies on every fault passing, so that a request fails only where the run has arranged that.
func (d *driver) checkOutcome(r *request) {
	reason := reasonOf(r.op)
	if r.op.GetDone() {
		d.report.count(fmt.Sprintf("request: %s: %s", r.what, cmp.Or(reason, "succeeded")))
	}
	if reason != "" && !slices.Contains(r.mayFail, reason) {
		d.violate("lost: %s failed: %s: %s", r, reason, r.op.GetError().GetMessage())
	}
}

func (d *driver) checkConsent(writes []gkesim.Operation) {
	allowed := map[containerpb.Operation_Type]int{}
	for _, r := range d.ended {
		allowed[r.allows]++
	}
	for _, write := range writes {
		if write.RecreatesNodes || write.Type == containerpb.Operation_DELETE_NODE_POOL || write.Type == containerpb.Operation_DELETE_CLUSTER {
			if allowed[write.Type]--; allowed[write.Type] < 0 {
				d.violate("disruption without consent: %s %s", write.Type, write.Name)
			}
		}
	}
}

// checkClusters looks for a record without its cluster, a cluster without its record, and harm to a bystander.
func (w *world) checkClusters(ctx context.Context, drivers []*driver, bystanders map[string]*containerpb.Cluster) {
	inGKE := w.sim.Clusters()
	for _, d := range drivers {
		record, err := w.api.clusters().GetCluster(ctx, &slipwayv1.GetClusterRequest{Name: d.name})
		live := inGKE[d.name]
		delete(inGKE, d.name)
		switch {
		case !d.exists && (live != nil || status.Code(err) != codes.NotFound):
			d.violate("orphan: it was deleted, but GKE or Slipway still has it")
		case d.exists && (record.GetState() != slipwayv1.Cluster_ACTIVE || live.GetResourceLabels()["slipway-uid"] != record.GetUid()):
			d.violate("the record is %s and the cluster %s: %v", record.GetState(), live.GetStatus(), err)
		}
	}
	for name, before := range bystanders {
		if !proto.Equal(before, inGKE[name]) {
			w.report.violate("%s: someone else's cluster was changed", name)
		}
		delete(inGKE, name)
	}
	for name := range inGKE {
		w.report.violate("%s: orphan: nobody asked for it", name)
	}
}

// between returns the operations that began at from or later, and before to.
func between(log []gkesim.Operation, from, to time.Time) []gkesim.Operation {
	return slices.DeleteFunc(slices.Clone(log), func(op gkesim.Operation) bool { return op.Start.Before(from) || !op.Start.Before(to) })
}
