package gke

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"

	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

// An Operation is work that Google Cloud does for one write.
type Operation struct {
	// Name is what Poll takes. It is empty if the write needed no operation.
	Name string
	// Start is by Google's clock; zero if it does not say.
	Start time.Time
	Done  bool
	// Err is set if it is done, and failed.
	Err *Error
}

func operationOf(name spec.Name, op *containerpb.Operation) Operation {
	// GKE's names are bare ids, and its operations do not say their location.
	out := Operation{Name: name.Parent() + "/operations/" + op.GetName(), Done: op.GetStatus() == containerpb.Operation_DONE}
	out.Start, _ = time.Parse(time.RFC3339Nano, op.GetStartTime())
	words := cmp.Or(op.GetError().GetMessage(), op.GetStatusMessage()) //nolint:staticcheck // some failures are told only here
	if code := codes.Code(op.GetError().GetCode()); out.Done && (words != "" || code != codes.OK) {
		out.Err = failure(cmp.Or(words, code.String()))
	}
	return out
}

// Poll returns the state of an operation that was started for the named cluster.
func (c *Client) Poll(ctx context.Context, name spec.Name, operation string) (Operation, error) {
	conn, err := c.in(name.Project)
	if err != nil {
		return Operation{}, err
	}
	if strings.Contains(operation, globalOperations) {
		return conn.pollCompute(ctx, operation)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	op, err := conn.container.GetOperation(ctx, &containerpb.GetOperationRequest{Name: operation})
	if err != nil {
		return Operation{}, classify(err)
	}
	return operationOf(name, op), nil
}

// Operations returns the operations that GKE remembers for a cluster and its
// pools, whoever started them.
func (c *Client) Operations(ctx context.Context, name spec.Name) ([]*containerpb.Operation, error) {
	conn, err := c.in(name.Project)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply, err := conn.container.ListOperations(ctx, &containerpb.ListOperationsRequest{Parent: name.Parent()})
	if err != nil {
		return nil, classify(err)
	}
	return slices.DeleteFunc(reply.GetOperations(), func(op *containerpb.Operation) bool {
		return linkPart(op.GetTargetLink(), "clusters") != name.Cluster ||
			cmp.Or(linkPart(op.GetTargetLink(), "locations"), linkPart(op.GetTargetLink(), "zones")) != name.Location
	}), nil
}

// linkPart returns the id that follows a collection in a link. Links cannot be
// compared whole: they use the project's number, and vary in their API version.
func linkPart(link, collection string) string {
	_, path, _ := strings.Cut(link, "/projects/")
	segments := strings.Split(path, "/")
	for i := 1; i+1 < len(segments); i += 2 {
		if segments[i] == collection {
			return segments[i+1]
		}
	}
	return ""
}

// operationTypes is the types of operation that each method may start.
var operationTypes = map[string][]containerpb.Operation_Type{
	plan.CreateCluster:       {containerpb.Operation_CREATE_CLUSTER},
	plan.DeleteCluster:       {containerpb.Operation_DELETE_CLUSTER},
	"UpdateCluster":          {containerpb.Operation_UPDATE_CLUSTER, containerpb.Operation_UPGRADE_MASTER},
	"SetLabels":              {containerpb.Operation_UPDATE_CLUSTER},
	"SetNetworkPolicy":       {containerpb.Operation_UPDATE_CLUSTER},
	"SetMaintenancePolicy":   {containerpb.Operation_UPDATE_CLUSTER},
	plan.CreateNodePool:      {containerpb.Operation_CREATE_NODE_POOL},
	"DeleteNodePool":         {containerpb.Operation_DELETE_NODE_POOL},
	"UpdateNodePool":         {containerpb.Operation_UPGRADE_NODES, containerpb.Operation_UPDATE_CLUSTER},
	"SetNodePoolSize":        {containerpb.Operation_SET_NODE_POOL_SIZE},
	"SetNodePoolAutoscaling": {containerpb.Operation_UPDATE_CLUSTER},
	"SetNodePoolManagement":  {containerpb.Operation_SET_NODE_POOL_MANAGEMENT},
}

// A LostWrite is a write that got no answer.
type LostWrite struct {
	Method, Pool string
	Sent         time.Time
	// Not is the operations that are known to belong to other writes.
	Not []string
}

// clockSkew is how far our clock may run ahead of Google's.
const clockSkew = 2 * time.Second

// Find looks for the operation that a lost write started. GKE does not say who
// started an operation, so this is the first of the right type and target since.
func (c *Client) Find(ctx context.Context, name spec.Name, w LostWrite) (found *Operation, err error) {
	types := operationTypes[w.Method]
	if types == nil { // Compute and Pub/Sub, whose writes are safe to repeat
		return nil, nil
	}
	candidates, err := c.Operations(ctx, name)
	for _, candidate := range candidates {
		op := operationOf(name, candidate)
		if slices.Contains(types, candidate.GetOperationType()) && linkPart(candidate.GetTargetLink(), "nodePools") == w.Pool &&
			op.Start.After(w.Sent.Add(-clockSkew)) && !slices.Contains(w.Not, op.Name) && (found == nil || op.Start.Before(found.Start)) {
			found = &op
		}
	}
	return found, err
}
