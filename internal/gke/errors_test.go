package gke

import (
	"context"
	"fmt"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/slipway/slipway/internal/fault"

	"github.com/slipway/slipway/internal/cluster"
)

func TestErrorsAreToldApartByTheirWords(t *testing.T) {
	for _, c := range []struct {
		code   codes.Code
		text   string
		kind   cluster.ErrorKind
		reason fault.Reason
	}{
		{codes.FailedPrecondition, "Cluster is running incompatible operation operation-1.", cluster.Busy, fault.GKERefused},
		{codes.FailedPrecondition, "Operation X is currently upgrading cluster c. Please wait and try again once it is done.", cluster.Busy, fault.GKERefused},
		{codes.FailedPrecondition, "Labels could not be set due to fingerprint mismatch", cluster.Stale, fault.GKERefused},
		{codes.Aborted, "etag", cluster.Stale, fault.GKERefused},
		{codes.Aborted, "Cluster is running incompatible operation operation-1.", cluster.Busy, fault.GKERefused},
		{codes.DeadlineExceeded, "too slow", cluster.Unanswered, fault.GKERefused},
		{codes.FailedPrecondition, "The add-on is not allowed", cluster.Refused, fault.GKERefused},
		{codes.InvalidArgument, `Node pool "a" requires recreation`, cluster.NodesOutdated, fault.GKERefused},
		{codes.ResourceExhausted, "Quota exceeded for quota metric 'Write requests'", cluster.Busy, fault.GKEQuota},
		{codes.ResourceExhausted, "hits the concurrent operations quota 5", cluster.Busy, fault.GKERefused},
		{codes.ResourceExhausted, "slow down", cluster.Busy, fault.GKERefused},
		{codes.ResourceExhausted, "[GCE_STOCKOUT] zone", cluster.Refused, fault.Stockout},
		{codes.PermissionDenied, `Insufficient regional quota to satisfy request: resource "CPUS"`, cluster.Refused, fault.GKEQuota},
		{codes.PermissionDenied, "Required container.clusters.get", cluster.Refused, fault.GKERefused},
		{codes.Unavailable, "connection reset", cluster.Unanswered, fault.GKERefused},
		{codes.Internal, "oops", cluster.Unanswered, fault.GKERefused},
	} {
		got := asCallError(classify(fmt.Errorf("wrapped: %w", status.Error(c.code, c.text))))
		want := cluster.CallError{
			Kind: c.kind, Reason: c.reason, Message: c.text,
			Internal: c.code == codes.Internal, TimedOut: c.code == codes.DeadlineExceeded, Denied: c.code == codes.PermissionDenied,
		}
		if *got != want {
			t.Errorf("%v: got %+v, want %+v", c.code, *got, want)
		}
	}
	if got := asCallError(classify(context.DeadlineExceeded)); got.Kind != cluster.Unanswered || !got.TimedOut {
		t.Error("a timeout must count as unanswered")
	}
}
