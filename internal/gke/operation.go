package gke

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"

	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"

	"github.com/slipway/slipway/internal/cluster"
)

func operationOf(name spec.Name, op *containerpb.Operation) cluster.GKEOperation {
	// GKE's names are bare ids, and its operations do not say their location.
	out := cluster.GKEOperation{Name: name.Parent() + "/operations/" + op.GetName(), Done: op.GetStatus() == containerpb.Operation_DONE}
	out.Start, _ = time.Parse(time.RFC3339Nano, op.GetStartTime())
	words := cmp.Or(op.GetError().GetMessage(), op.GetStatusMessage()) //nolint:staticcheck // some failures are told only here
	if code := codes.Code(op.GetError().GetCode()); out.Done && (words != "" || code != codes.OK) {
		out.Err = failure(cmp.Or(words, code.String()))
	}
	return out
}

// Poll returns the state of an operation that was started for the named cluster.
func (c *Client) Poll(ctx context.Context, name spec.Name, ask cluster.Poll) cluster.Polled {
	op, err := c.poll(ctx, name, ask.Operation)
	return cluster.Polled{Operation: op, Err: asCallError(err)}
}

func (c *Client) poll(ctx context.Context, name spec.Name, operation string) (cluster.GKEOperation, error) {
	conn, err := c.in(ctx, name.Project)
	if err != nil {
		return cluster.GKEOperation{}, err
	}
	if strings.Contains(operation, globalOperations) {
		return conn.pollCompute(ctx, operation)
	}
	ctx, cancel := context.WithTimeout(ctx, c.readTimeout)
	defer cancel()
	op, err := conn.container.GetOperation(ctx, &containerpb.GetOperationRequest{Name: operation})
	if err != nil {
		return cluster.GKEOperation{}, classify(err)
	}
	return operationOf(name, op), nil
}

// Activity returns GKE's operations on a cluster, as far as they can be listed.
func (c *Client) Activity(ctx context.Context, name spec.Name) (activity cluster.Activity) {
	if conn, err := c.in(ctx, name.Project); err == nil {
		activity.Operations, _, _ = conn.operations(ctx, name)
	}
	return activity
}

// OperationsDone returns, by id, whether each operation that GKE lists in a project is done.
func (c *Client) OperationsDone(ctx context.Context, project string) (map[string]bool, error) {
	conn, err := c.in(ctx, project)
	if err != nil {
		return nil, err
	}
	reply, err := conn.listOperations(ctx, spec.Name{Project: project, Location: "-"}.Parent())
	done := make(map[string]bool, len(reply.GetOperations()))
	for _, op := range reply.GetOperations() {
		done[op.GetName()] = op.GetStatus() == containerpb.Operation_DONE
	}
	return done, err
}

func (c *connection) listOperations(ctx context.Context, parent string) (*containerpb.ListOperationsResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, c.readTimeout)
	defer cancel()
	reply, err := c.container.ListOperations(ctx, &containerpb.ListOperationsRequest{Parent: parent})
	return reply, classify(err)
}

// operations returns those that GKE remembers for a cluster and its pools,
// whoever started them, and whether it could list them all.
func (c *connection) operations(ctx context.Context, name spec.Name) (operations []*containerpb.Operation, complete bool, err error) {
	reply, err := c.listOperations(ctx, name.Parent())
	if err != nil {
		return nil, false, err
	}
	return slices.DeleteFunc(reply.GetOperations(), func(op *containerpb.Operation) bool {
		return linkPart(op.GetTargetLink(), "clusters") != name.Cluster ||
			cmp.Or(linkPart(op.GetTargetLink(), "locations"), linkPart(op.GetTargetLink(), "zones")) != name.Location
	}), !name.LiesIn(reply.GetMissingZones()), nil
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
	"SetLegacyAbac":          {containerpb.Operation_UPDATE_CLUSTER},
	"SetMaintenancePolicy":   {containerpb.Operation_UPDATE_CLUSTER},
	plan.CreateNodePool:      {containerpb.Operation_CREATE_NODE_POOL},
	"DeleteNodePool":         {containerpb.Operation_DELETE_NODE_POOL},
	"UpdateNodePool":         {containerpb.Operation_UPGRADE_NODES, containerpb.Operation_UPDATE_CLUSTER},
	"SetNodePoolSize":        {containerpb.Operation_SET_NODE_POOL_SIZE},
	"SetNodePoolAutoscaling": {containerpb.Operation_UPDATE_CLUSTER},
	"SetNodePoolManagement":  {containerpb.Operation_SET_NODE_POOL_MANAGEMENT},
}

// clockSkew is how far our clock may run ahead of Google's.
const clockSkew = 2 * time.Second

// Search looks for the operation that a write without an answer started. GKE does
// not say who started an operation, so this is the first of the right type and target since.
func (c *Client) Search(ctx context.Context, name spec.Name, ask cluster.Search) cluster.Found {
	op, err := c.search(ctx, name, ask)
	return cluster.Found{Search: ask, Operation: op, Err: asCallError(err)}
}

func (c *Client) search(ctx context.Context, name spec.Name, w cluster.Search) (found *cluster.GKEOperation, err error) {
	types := operationTypes[w.Method]
	if types == nil { // Compute and Pub/Sub, whose writes are safe to repeat
		return nil, nil
	}
	conn, err := c.in(ctx, name.Project)
	if err != nil {
		return nil, err
	}
	candidates, complete, err := conn.operations(ctx, name)
	for _, candidate := range candidates {
		op := operationOf(name, candidate)
		if slices.Contains(types, candidate.GetOperationType()) && linkPart(candidate.GetTargetLink(), "nodePools") == w.Pool &&
			op.Start.After(w.Sent.Add(-clockSkew)) && !slices.Contains(w.Not, op.Name) && (found == nil || op.Start.Before(found.Start)) {
			found = &op
		}
	}
	if found == nil && err == nil && !complete {
		return nil, errors.New("GKE cannot list the operations of " + name.Location + " in full")
	}
	return found, err
}
