package reconcile

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/store"
)

// converge takes the next step of any operation but a delete.
func (p *pass) converge(ctx context.Context) error {
	c, op := p.c, p.op
	if c.Missing() && c.Presence == store.Absent && op.Verb() == slipwayv1.OperationMetadata_RECONCILE && !op.Started && !p.cancelled() {
		c.EverRan = false // from here on it is a new cluster, which can be mended if it fails
	}
	in := c.Input(op.Want, op.Fields, p.now)
	in.Versions, in.AllowPreview = p.versions, op.AllowPreview
	fresh := plan.Compute(in)

	err := p.obstacle()
	if err == nil && fresh.Settling != "" {
		p.waitToSettle(ctx, fresh.Settling)
		return nil
	}
	if err == nil {
		err = p.checkConsent(fresh)
	}
	if err != nil {
		p.endVerified(in, fresh, err)
		return nil
	}

	p.showPlan(fresh)
	todo := sortOut(fresh.Steps, op.Tries)
	switch {
	case todo.doubtful && p.now.Before(op.VisibleBy):
		p.delay = op.VisibleBy.Sub(p.now) / 2
	case todo.next != nil:
		return p.start(ctx, in, *todo.next)
	case len(fresh.Unhealthy) > 0:
		p.endVerified(in, fresh, fresh.Unhealthy.Err())
	case len(fresh.Migrating) > 0:
		p.wait(plan.MigrationUnderWay)
	case todo.waitsFor != "":
		p.wait(todo.waitsFor)
	default:
		p.endVerified(in, fresh, p.giveUp(todo.ignored))
	}
	return nil
}

// waitToSettle waits out work that is not ours, and names it if GKE does.
func (p *pass) waitToSettle(ctx context.Context, what string) {
	const askEvery = 12 // waits: lists of operations are long
	if shown := p.op.Metadata.GetWaitingFor(); strings.HasPrefix(shown, what) && p.op.Waits%askEvery != 0 {
		p.wait(shown)
		return
	}
	operations, _ := p.gke.Operations(ctx, p.c.Name) // without them, the wait is only described less well
	for _, running := range operations {
		if running.GetStatus() != containerpb.Operation_DONE {
			what += fmt.Sprintf(" (%s %s)", running.GetOperationType(), running.GetName())
		}
	}
	p.wait(what)
}

// obstacle returns what ends the operation whatever the plan says, if anything.
func (p *pass) obstacle() error {
	switch c := p.c; {
	case p.op.Failure != nil:
		return failureError(p.op.Failure)
	case p.cancelled():
		return errCancelled
	case c.Presence == store.Foreign:
		return store.ErrNameTaken(c.Name)
	case c.Presence == store.Claimed:
		return store.ErrClaimed(c.Live.Cluster)
	case c.Missing():
		return store.ErrMissing
	default:
		return nil
	}
}

// checkConsent holds the fresh plan to what the request allowed.
func (p *pass) checkConsent(fresh plan.Plan) error {
	op := p.op
	if op.Created {
		return checkNewCluster(fresh, p.c.Live)
	}
	err := fresh.Check(plan.Consent{
		MaxImpact: op.MaxImpact,
		// Work that has begun is better finished than left half done.
		IgnoreFreeze: op.IgnoreFreeze || op.Started,
		Protected:    op.WasProtected || (p.c.Resource.GetDeletionProtection() && !op.LeftProtected),
	})
	const advice = "the cluster has changed since; review a new plan and send the request again"
	switch {
	case err != nil:
		return err
	case !op.Started && op.PlanDigest != "" && op.PlanDigest != fresh.Proto().GetDigest():
		return fault.New(fault.PlanChanged, "planDigest", "this is not the plan that was reviewed: %s", advice)
	case fresh.Replaces && !op.MayReplace:
		return fault.New(fault.PlanChanged, "", "the accepted plan did not replace the cluster: %s", advice)
	}
	for _, step := range fresh.Steps {
		if step.Impact > slipwayv1.Plan_IN_PLACE && step.Pool != "" && !slices.Contains(op.Pools, step.Pool) {
			return fault.New(fault.PlanChanged, poolPath(step), "the accepted plan did not disrupt this pool: %s", advice)
		}
	}
	return nil
}

// checkNewCluster allows anything on a cluster that the operation has just
// made, short of making it again: that would only end the same way.
func checkNewCluster(fresh plan.Plan, live plan.Live) error {
	deletes := slices.IndexFunc(fresh.Steps, func(s plan.Step) bool { return s.Request.Method() == plan.DeleteCluster })
	switch {
	case deletes < 0:
		return fresh.Refusals.Err()
	case !store.Runs(live.Cluster):
		return fault.New(fault.GKEFailed, "", "GKE could not create the cluster: %s", trouble(live.Cluster))
	default:
		return notApplied(fresh.Steps[deletes : deletes+1])
	}
}
