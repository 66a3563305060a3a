package provider

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/integrations/terraform/internal/protoschema"
)

// defaultTimeout has room for recreating the nodes of a large pool.
const defaultTimeout = 2 * time.Hour

// timeoutOf returns how long a create, an update or a delete may take.
func timeoutOf(resource tftypes.Value, verb string) time.Duration {
	timeout, err := time.ParseDuration(stringAt(protoschema.ObjectOf(resource)["timeouts"], verb))
	if err != nil { // it is unset, as the schema has refused a bad one
		return defaultTimeout
	}
	return timeout
}

// wait returns an operation's result. Neither Ctrl-C nor a timeout cancels the operation.
func (r *clusterResource) wait(ctx context.Context, operation *longrunningpb.Operation, notes *diag.Diagnostics) (*slipwayv1.Cluster, error) {
	for now, err := range r.client.Watch(ctx, operation) {
		if err != nil {
			return nil, &stoppedWaiting{operation, err}
		}
		if operation = now; !operation.GetDone() {
			tflog.Info(ctx, "Waiting: "+describeOperation(operation))
		}
	}
	if meta := client.MetadataOf(operation); len(meta.GetPendingEffects()) > 0 {
		notes.AddWarning("GKE has more to do on "+meta.GetTarget(), verbatim(meta.GetPendingEffects()...))
	}
	return client.ResultOf(operation)
}

// stoppedWaiting is the error of a wait that ended before its operation did.
type stoppedWaiting struct {
	operation *longrunningpb.Operation
	cause     error
}

func (s *stoppedWaiting) Error() string {
	return fmt.Sprintf("%s Terraform has stopped waiting (%s), but the operation goes on. Run this again to wait for it", describeOperation(s.operation), whyStopped(s.cause))
}

func whyStopped(err error) string {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "the timeout has passed"
	case errors.Is(err, context.Canceled):
		return "interrupted"
	default:
		return err.Error()
	}
}
