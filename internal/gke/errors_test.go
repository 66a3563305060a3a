package gke

import (
	"context"
	"fmt"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/slipway/slipway/internal/fault"
)

func TestErrorsAreToldApartByTheirWords(t *testing.T) {
	for _, c := range []struct {
		code   codes.Code
		text   string
		kind   Kind
		reason fault.Reason
	}{
		{codes.FailedPrecondition, "Cluster is running incompatible operation operation-1.", Busy, fault.GKERefused},
		{codes.FailedPrecondition, "Operation X is currently upgrading cluster c. Please wait and try again once it is done.", Busy, fault.GKERefused},
		{codes.FailedPrecondition, "Labels could not be set due to fingerprint mismatch", Stale, fault.GKERefused},
		{codes.Aborted, "etag", Stale, fault.GKERefused},
		{codes.FailedPrecondition, "The add-on is not allowed", Refused, fault.GKERefused},
		{codes.InvalidArgument, `Node pool "a" requires recreation`, NodesOutdated, fault.GKERefused},
		{codes.ResourceExhausted, "Quota exceeded for quota metric 'Write requests'", Busy, fault.GKEQuota},
		{codes.ResourceExhausted, "hits the concurrent operations quota 5", Busy, fault.GKERefused},
		{codes.ResourceExhausted, "slow down", Busy, fault.GKERefused},
		{codes.ResourceExhausted, "[GCE_STOCKOUT] zone", Refused, fault.Stockout},
		{codes.PermissionDenied, `Insufficient regional quota to satisfy request: resource "CPUS"`, Refused, fault.GKEQuota},
		{codes.PermissionDenied, "Required container.clusters.get", Refused, fault.GKERefused},
		{codes.Unavailable, "connection reset", Unanswered, fault.GKERefused},
		{codes.Internal, "oops", Unanswered, fault.GKERefused},
	} {
		got := AsError(classify(fmt.Errorf("wrapped: %w", status.Error(c.code, c.text))))
		if want := (Error{Kind: c.kind, Reason: c.reason, Internal: c.code == codes.Internal, Message: c.text}); *got != want {
			t.Errorf("%v: got %+v, want %+v", c.code, *got, want)
		}
	}
	if !isKind(classify(context.DeadlineExceeded), Unanswered) {
		t.Error("a timeout must count as unanswered")
	}
}
