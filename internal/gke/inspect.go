package gke

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/gke/kube"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
)

const (
	// maxInspections bounds the memory that one process spends on objects.
	maxInspections = 4
	// turnTimeout is how long a further one waits for its turn.
	turnTimeout = 5 * time.Second
	// InspectionTimeout is the longest that Inspect takes to read a cluster.
	InspectionTimeout = turnTimeout + kube.Timeout
)

// Inspect reads the objects inside a cluster that a change concerns, and judges it by them. It keeps none.
func (c *Client) Inspect(ctx context.Context, name spec.Name, ask cluster.Inspect) cluster.Inspected {
	failed := func(err error) cluster.Inspected {
		return cluster.Inspected{Inspect: ask, Inspection: &slipwayv1.Inspection{State: slipwayv1.Inspection_FAILED, Message: err.Error()}}
	}
	putOff := func(err error) cluster.Inspected {
		said := failed(err)
		said.TryAgain = true
		return said
	}
	turn, cancel := context.WithTimeout(ctx, turnTimeout)
	defer cancel()
	if c.inspections.Acquire(turn, 1) != nil {
		return putOff(fmt.Errorf("the server is inspecting %d other clusters; try again shortly", maxInspections))
	}
	defer c.inspections.Release(1)
	ctx, cancel = context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	// Another cluster may have taken the name since the last read.
	reading := c.Read(ctx, name, cluster.Read{Known: &plan.Live{}})
	switch {
	case reading.Err != nil:
		return putOff(fmt.Errorf("GKE did not say where the cluster's API is: %w", reading.Err))
	case reading.Live.Cluster.GetId() != ask.ClusterID:
		return putOff(errors.New("GKE no longer shows the cluster that Slipway last read under this name; refresh it"))
	}
	access, err := c.accessTo(ctx, name, reading.Live.Cluster)
	if err != nil {
		return failed(err)
	}
	if own, ok := access.Transport.(*http.Transport); ok && c.simulator == "" {
		defer own.CloseIdleConnections()
	}
	objects, count, err := kube.Read(ctx, access, ask.Change.Kinds())
	if err != nil {
		return failed(err)
	}
	done := &slipwayv1.Inspection{State: slipwayv1.Inspection_DONE, Message: fmt.Sprintf("objects read: %d", count)}
	return cluster.Inspected{Inspect: ask, Findings: ask.Change.Judge(objects), Inspection: done}
}

// accessTo leads nowhere but to the simulator, if there is one.
func (c *Client) accessTo(ctx context.Context, name spec.Name, found *containerpb.Cluster) (kube.Access, error) {
	conn, err := c.in(ctx, name.Project)
	if err != nil {
		return kube.Access{}, err
	}
	if c.simulator != "" {
		return kube.Access{URL: "http://" + c.simulator + "/kubernetes/" + name.String(), Transport: conn.rest.Transport}, nil
	}
	token, err := conn.credentials.Token(ctx)
	if err != nil {
		return kube.Access{}, fmt.Errorf("there is no token for the cluster's API: %w", err)
	}
	return kube.AccessTo(found, token.Value)
}
