package gke

import (
	"context"
	"fmt"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"

	"github.com/slipway/slipway/internal/cluster"
)

// Write makes one write for the named cluster, once.
func (c *Client) Write(ctx context.Context, name spec.Name, ask cluster.Write) cluster.Reply {
	ctx, cancel := context.WithDeadline(ctx, ask.Deadline)
	defer cancel()
	op, err := c.start(ctx, name, ask.Step.Request)
	return cluster.Reply{Operation: op, Err: asCallError(err)}
}

func (c *Client) start(ctx context.Context, name spec.Name, r plan.Request) (cluster.GKEOperation, error) {
	conn, err := c.in(ctx, name.Project)
	if err != nil {
		return cluster.GKEOperation{}, err
	}
	switch {
	case r.Peering != nil:
		return conn.updatePeering(ctx, r.Peering)
	case r.Topic != nil:
		return conn.createTopic(ctx, r.Topic.Name)
	}
	op, err := conn.write(ctx, r.GKE)
	if err != nil {
		return cluster.GKEOperation{}, err
	}
	return operationOf(name, op), nil
}

func (c *connection) write(ctx context.Context, request proto.Message) (op *containerpb.Operation, err error) {
	switch r := request.(type) {
	case *containerpb.CreateClusterRequest:
		op, err = c.container.CreateCluster(ctx, r)
	case *containerpb.DeleteClusterRequest:
		op, err = c.container.DeleteCluster(ctx, r)
	case *containerpb.UpdateClusterRequest:
		op, err = c.container.UpdateCluster(ctx, r)
	case *containerpb.SetLabelsRequest:
		op, err = c.container.SetLabels(ctx, r)
	case *containerpb.SetNetworkPolicyRequest:
		op, err = c.container.SetNetworkPolicy(ctx, r)
	case *containerpb.SetLegacyAbacRequest:
		op, err = c.container.SetLegacyAbac(ctx, r)
	case *containerpb.SetMaintenancePolicyRequest:
		op, err = c.container.SetMaintenancePolicy(ctx, r)
	case *containerpb.CreateNodePoolRequest:
		op, err = c.container.CreateNodePool(ctx, r)
	case *containerpb.DeleteNodePoolRequest:
		op, err = c.container.DeleteNodePool(ctx, r)
	case *containerpb.UpdateNodePoolRequest:
		op, err = c.container.UpdateNodePool(ctx, r)
	case *containerpb.SetNodePoolSizeRequest:
		op, err = c.container.SetNodePoolSize(ctx, r)
	case *containerpb.SetNodePoolAutoscalingRequest:
		op, err = c.container.SetNodePoolAutoscaling(ctx, r)
	case *containerpb.SetNodePoolManagementRequest:
		op, err = c.container.SetNodePoolManagement(ctx, r)
	default:
		return nil, &cluster.CallError{Kind: cluster.Refused, Reason: fault.GKERefused, Message: fmt.Sprintf("Slipway has no call for a %T", request)}
	}
	return op, classify(err)
}
