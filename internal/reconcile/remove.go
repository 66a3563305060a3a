package reconcile

import (
	"context"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/store"
)

// remove takes the next step of a delete or an abandon.
func (p *pass) remove(ctx context.Context) error {
	c, op := p.c, p.op
	abandon := op.Verb() == slipwayv1.OperationMetadata_ABANDON
	fresh := plan.Deletion(c.Name)
	if abandon {
		fresh = plan.Abandonment(c.Name, c.Live)
	}
	gone, status := c.Live.Cluster == nil, c.Live.Cluster.GetStatus()
	todo := sortOut(fresh.Steps, op.Tries)

	switch {
	case p.cancelled() && (!op.Started || (!gone && len(fresh.Steps) > 0)):
		p.end(errCancelled)
	case gone && p.now.Before(c.UnansweredUntil):
		// A late create would be an orphan, and a late delete would hit the name's next holder.
		p.wait("a call that GKE did not answer to lapse, before the name is freed")
		p.delay = min(p.delay, c.UnansweredUntil.Sub(p.now))
	case gone:
		p.dropRecord(clusterGone)
	case abandon && (c.Presence == store.Claimed || len(fresh.Steps) == 0):
		p.dropRecord(clusterAbandoned)
	case op.Failure != nil:
		p.end(failureError(op.Failure))
	case c.Presence == store.Claimed:
		p.end(store.ErrClaimed(c.Live.Cluster))
	case status == containerpb.Cluster_PROVISIONING || status == containerpb.Cluster_STOPPING:
		p.wait("GKE, which shows the cluster as " + status.String())
	case todo.doubtful && p.now.Before(op.VisibleBy):
		p.delay = op.VisibleBy.Sub(p.now) / 2
	case todo.next != nil:
		p.showPlan(fresh)
		return p.start(ctx, plan.Input{}, *todo.next)
	default:
		p.end(p.giveUp(todo.ignored))
	}
	return nil
}

func (p *pass) dropRecord(how outcome) {
	p.outcome = how
	p.op.End(nil, p.now)
}
