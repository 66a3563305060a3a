package reconcile

import (
	"context"
	"fmt"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/gke"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/store"
)

// observe reads GKE, and works out whose cluster is there.
func (p *pass) observe(ctx context.Context) error {
	c := p.c
	c.ObservedWake, c.ReadError = c.Wake, ""
	live, rolls, err := p.readAll(ctx)
	if err != nil {
		c.ReadError = err.Error()
		return err
	}
	wasMissing := c.Missing()
	p.read, c.Rolls, c.Fingerprint, c.Presence = true, rolls, gke.Fingerprint(live), c.PresenceOf(live.Cluster)
	if c.Presence == store.Absent || c.Presence == store.Foreign {
		c.Live, c.Rolls = plan.Live{TopicExists: live.TopicExists}, nil
		if c.Missing() && !wasMissing && (p.op == nil || !p.op.DropsRecord()) {
			p.note(slipwayv1.ClusterEvent_WENT_MISSING, "the cluster was deleted from outside Slipway")
		}
		return nil
	}
	c.Live, c.GKEID, c.MayExist = live, live.Cluster.GetId(), true
	if store.Runs(live.Cluster) && !c.EverRan {
		c.EverRan, c.Predecessor = true, nil
	}
	return nil
}

func (p *pass) readAll(ctx context.Context) (live plan.Live, rolls []plan.Roll, err error) {
	c, want := p.c, p.c.Applied
	switch {
	case p.op == nil:
	case p.op.DropsRecord():
		want = nil
	default:
		want = c.Input(p.op.Want, p.op.Fields, p.now).Want
	}
	if live, err = p.gke.Read(ctx, c.Name, want); err != nil || c.Deletion() != nil {
		return live, c.Rolls, err
	}
	if len(c.Rolls) > 0 && live.Cluster != nil {
		var operations []*containerpb.Operation
		if operations, err = p.gke.Operations(ctx, c.Name); err != nil {
			return live, nil, fmt.Errorf("list the cluster's operations: %w", err)
		}
		rolls = plan.Outstanding(c.Rolls, live.Cluster, operations)
	}
	if p.versions, err = p.gke.Versions(ctx, c.Name.Project, c.Name.Location); err != nil {
		return live, nil, fmt.Errorf("read the versions on offer: %w", err)
	}
	return live, rolls, nil
}

// cannotRead waits for GKE, unless the operation can or must end without it.
func (p *pass) cannotRead(err *gke.Error) {
	lasting := err.Kind == gke.Refused || err.Kind == gke.NotFound
	switch {
	case p.cancelled():
		p.end(errCancelled)
	case lasting && p.op.Verb() == slipwayv1.OperationMetadata_ABANDON:
		p.warn(store.OwnerLabelPath, "it may still be on the cluster, which could not be read: "+err.Message)
		p.dropRecord(clusterAbandoned)
	case p.op.Failure != nil:
		p.end(failureError(p.op.Failure))
	case lasting:
		p.end(fault.New(err.Reason, "", "GKE refused to show the cluster: %s", p.c.ReadError))
	default:
		p.wait("GKE cannot be read: " + p.c.ReadError)
	}
}

// note adds an event to the cluster's history.
func (p *pass) note(kind slipwayv1.ClusterEvent_Type, message string) {
	p.events = append(p.events, store.Event{Type: kind, Actor: store.SystemActor, Message: message})
}
