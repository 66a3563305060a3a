package reconcile

import (
	"context"
	"slices"
	"time"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/store"
)

// chooseChore picks at most one thing to do unasked, for a cluster with an
// empty queue. Unless the read is fresh and quiet, only its ttl is looked at.
func (r *review) chooseChore(ctx context.Context, tx *store.Tx, quiet bool) error {
	c, interval := r.c, r.options.SweepInterval
	// Sweeps see neither operations, peerings nor topics.
	if c.ReadError != "" || len(c.Rolls) > 0 || len(c.FollowUps) > 0 {
		r.lookAgain(r.now.Add(interval))
	} else if plan.Reads(c.Name, c.Applied, c.Live.Cluster) != (plan.Extras{}) {
		r.lookAgain(r.now.Add(10 * interval))
	}

	switch pause := c.Pause(r.now); {
	case pause != nil:
		r.lookAgain(pause.GetEndTime().AsTime())
		r.leaveDrift("Paused", "The cluster is paused.")
	case c.Held:
		r.leaveDrift("DatabaseRestored", "The database was restored, so the spec may be out of date. Check it, then reconcile.")
	case r.expire():
	case !quiet || c.Presence != store.Ours || c.Applied == nil:
	case r.followUp():
	default:
		return r.correct(ctx, tx)
	}
	return nil
}

// expire deletes a cluster whose ttl has run out.
func (r *review) expire() bool {
	const retryAfter = time.Hour
	expiry := r.c.Resource.GetExpireTime()
	if expiry == nil {
		return false
	}
	due := expiry.AsTime()
	if retry := r.c.ExpiryTried.Add(retryAfter); r.c.ExpiryTried.After(due) {
		due = retry
	}
	if r.now.Before(due) {
		r.lookAgain(due)
		return false
	}
	r.c.ExpiryTried = r.now
	r.begin(slipwayv1.OperationMetadata_DELETE, nil, plan.Deletion(r.c.Name), "the cluster's ttl has run out")
	return true
}

// followUp starts the steps that were left until GKE had recreated the nodes.
func (r *review) followUp() bool {
	c := r.c
	if c.FollowUps = c.FollowUps.Without(c.Unapplied()); len(c.FollowUps) == 0 {
		return false
	}
	fields := c.FollowUps
	fresh := plan.Compute(r.input(c.Applied, fields))
	if slices.ContainsFunc(fresh.Steps, func(s plan.Step) bool { return s.WaitsFor != "" }) {
		return false
	}
	c.FollowUps = nil
	if len(fresh.Steps) == 0 || fresh.Check(plan.Consent{Protected: true}) != nil { // done, or now a matter of drift
		return false
	}
	r.begin(slipwayv1.OperationMetadata_FOLLOW_UP, fields, fresh, "GKE has recreated the nodes, so the change to "+fields.String()+" can be finished")
	return true
}

// begin queues an operation of Slipway's own, allowed to do what its plan shows.
func (r *review) begin(verb slipwayv1.OperationMetadata_Verb, fields field.Set, accepted plan.Plan, why string) {
	op := store.NewOperation(r.c, verb, store.SystemActor, r.now)
	op.Want, op.Fields, op.MaxImpact, op.WasProtected = r.c.Applied, fields, accepted.Impact(), true
	op.Accept(accepted)
	r.chore, r.why, r.c.Queue = op, why, append(r.c.Queue, op)
}
