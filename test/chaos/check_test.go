//go:build chaos

package chaos

import (
	"cmp"
	"context"
	"fmt"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/gkesim"
)

type report struct {
	outcomes   map[string]int
	violations []string
}

func (r *report) violate(format string, args ...any) {
	r.violations = append(r.violations, fmt.Sprintf(format, args...))
}

// check judges by the callers' accounts and the simulator alone. It shares no
// code with the planner or the worker.
func check(ctx context.Context, api caller, sim *gkesim.Sim, drivers []*driver, bystanders map[string]*containerpb.Cluster) *report {
	r := &report{outcomes: map[string]int{}}
	type disruption struct {
		cluster string
		kind    containerpb.Operation_Type
	}
	allowed, inGKE := map[disruption]int{}, sim.Clusters()

	for _, d := range drivers {
		r.violations = append(r.violations, d.violations...)
		for _, request := range d.ended {
			allowed[disruption{d.name, request.allows}]++
			reason := reasonOf(status.FromProto(request.op.GetError()))
			r.outcomes[cmp.Or(reason, "succeeded")]++
			// Every fault passes, so only labels, which GKE was told to ignore, may fail.
			if reason != "" && (request.what != "label" || (reason != "NOT_APPLIED" && reason != "EARLIER_OPERATION_FAILED")) {
				r.violate("%s: lost: %s (%s) failed: %s", d.name, request.what, request.op.GetName(), request.op.GetError().GetMessage())
			}
		}

		record, err := slipwayv1.NewClusterServiceClient(api).GetCluster(ctx, &slipwayv1.GetClusterRequest{Name: d.name})
		live := inGKE[d.name]
		delete(inGKE, d.name)
		switch {
		case !d.exists && (live != nil || status.Code(err) != codes.NotFound):
			r.violate("%s: orphan: it was deleted, but GKE or Slipway still has it", d.name)
		case d.exists && (record.GetState() != slipwayv1.Cluster_ACTIVE || live.GetResourceLabels()["slipway-uid"] != record.GetUid()):
			r.violate("%s: the record is %s and the cluster %s: %v", d.name, record.GetState(), live.GetStatus(), err)
		}
	}

	for name, before := range bystanders {
		if !proto.Equal(before, inGKE[name]) {
			r.violate("%s: someone else's cluster was changed", name)
		}
		delete(inGKE, name)
	}
	for name := range inGKE {
		r.violate("%s: orphan: nobody asked for it", name)
	}

	for _, op := range sim.Operations() {
		if op.ByGKE || (!op.RecreatesNodes && op.Type != containerpb.Operation_DELETE_NODE_POOL && op.Type != containerpb.Operation_DELETE_CLUSTER) {
			continue
		}
		key := disruption{op.Cluster, op.Type}
		if allowed[key]--; allowed[key] < 0 {
			r.violate("%s: disruption without consent: %s %s", op.Cluster, op.Type, op.Name)
		}
	}
	return r
}

func reasonOf(s *status.Status) string {
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return info.GetReason()
		}
	}
	if s.Code() != codes.OK {
		return s.Code().String()
	}
	return ""
}
