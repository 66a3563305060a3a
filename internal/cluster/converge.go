package cluster

import (
	"slices"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
)

// converge plans on a fresh read, and takes the next step of any operation but a delete.
func (a *advance) converge() {
	r, op := a.r, a.op
	if r.Phase == Missing && r.Presence == Absent && op.Verb() == slipwayv1.OperationMetadata_RECONCILE && !op.Started() && !a.mustStop() {
		a.move(Creating)
	}
	in := r.inputOf(op, a.now)
	in.Versions = a.reading.Versions
	fresh := a.withoutAwaited(settings.All.Plan(a.withMigrationAhead(in)))
	if op.Gap == GapRestoring {
		a.restoreCalico(in, fresh)
		return
	}
	if a.awaitsLastWrite(fresh) {
		return
	}
	a.followGap()
	if err := a.obstacle(); err != nil {
		a.endVerified(in, fresh, err)
		return
	}
	if a.reading.Known != nil { // it was read for a delete that has been cancelled since
		a.read()
		return
	}
	if fresh.Settling != "" && len(op.Awaits) > 0 && op.Gap != GapOpen { // another operation would prolong the gap
		a.stayAside(fresh.Settling)
		return
	}
	if fresh.Settling != "" {
		a.block(fresh.Settling)
		return
	}
	if earlier := a.heldUpBy(in, fresh); earlier != nil {
		a.stepAsideFor(earlier, in, fresh)
		return
	}
	if err := a.checkConsent(in, fresh); err != nil {
		a.endVerified(in, fresh, err)
		return
	}

	op.show(fresh)
	switch left := classifySteps(fresh.Steps, op.Tries); {
	case op.migrationIgnored(left):
		a.endVerified(in, fresh, a.giveUp(left.ignored))
	case left.next != nil:
		a.sendInTime(in, fresh, *left.next)
	case len(fresh.Unhealthy) > 0 && !op.SawUnhealthy:
		op.SawUnhealthy = true // one odd answer, such as a 404 for an instance group, must not fail it
		a.retry("a second look: " + fresh.Unhealthy[0].String())
	case len(fresh.Unhealthy) > 0:
		a.endVerified(in, fresh, fresh.Unhealthy.Err())
	case left.waitsFor != "":
		a.retry(left.waitsFor)
	case len(awaitingNodes(fresh, left).Without(r.awaitedAhead(op))) > 0:
		a.stepAsideForNodes(in, fresh, left)
	case len(left.ignored) > 0:
		a.endVerified(in, fresh, a.giveUp(left.ignored))
	default:
		a.endVerified(in, fresh, nil)
	}
}

// obstacle returns what ends the operation whatever the plan says, if anything.
func (a *advance) obstacle() error {
	switch err := a.r.CheckOwnership(); {
	case a.op.Phase == Failing:
		return a.op.Failure.err()
	case a.mustStop():
		return errCancelled
	case err == nil && a.r.Phase == Missing:
		return ErrMissing
	default:
		return err
	}
}

// checkConsent holds the fresh plan to what the request allowed.
func (a *advance) checkConsent(in plan.Input, fresh plan.Plan) error {
	op := a.op
	if op.Created {
		return checkNewCluster(fresh, a.r.Live)
	}
	err := fresh.Check(plan.Consent{
		MaxImpact:    op.MaxImpact,
		IgnoreFreeze: op.ignoresFreeze() || op.waitsOutFreezes(),
		Protected:    op.WasProtected || (a.r.Resource.GetDeletionProtection() && !op.LeftProtected),
	})
	const advice = "the cluster has changed since; review a new plan and send the request again"
	switch {
	case err != nil:
		return err
	case !op.Started() && op.PlanDigest != "" && op.PlanDigest != fresh.Proto().GetDigest():
		return fault.New(fault.PlanChanged, "planDigest", "this is not the plan that was reviewed: %s", advice)
	case fresh.Replaces && !op.MayReplace:
		return fault.New(fault.PlanChanged, "", "the accepted plan did not replace the cluster: %s", advice)
	}
	for _, step := range fresh.Steps {
		if step.Impact > slipwayv1.Plan_IN_PLACE && step.Pool != "" && !slices.Contains(op.Pools, step.Pool) {
			return fault.New(fault.PlanChanged, field.Pool(step.Pool), "the accepted plan did not disrupt this pool: %s", advice)
		}
	}
	if err := a.checkApproval(fresh); err != nil {
		return err
	}
	// The failure of an operation that had stepped aside aborts nothing behind it.
	return CheckPoolDeletions(fresh, op.Want, a.r.Unapplied().Without(in.Scope))
}

// ignoresFreeze also holds once a disruption has begun, which is better finished than left half done.
func (o *Operation) ignoresFreeze() bool {
	return o.IgnoreFreeze || o.Progress == Disrupted || o.InGap()
}

// CheckPoolDeletions refuses to delete a pool while another of the spec, which may be meant to
// take over its pods, was never made. leftOver is the unapplied fields that nothing will apply.
func CheckPoolDeletions(p plan.Plan, want *slipwayv1.ClusterSpec, leftOver field.Set) error {
	for _, pool := range want.GetNodePools() {
		if path := field.Pool(pool.GetName()); p.Impact() == slipwayv1.Plan_DELETE_NODE_POOL && slices.Contains(leftOver, path) {
			return fault.New(fault.WrongState, path, "this pool was never made, and new pools come before old ones go; reconcile first, or name it in this request too")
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
	case !Runs(live.Cluster):
		return fault.New(fault.GKEFailed, "", "GKE could not create the cluster: %s", trouble(live.Cluster))
	default:
		return notApplied(fresh.Steps[deletes : deletes+1])
	}
}
