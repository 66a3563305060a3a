package admission

import (
	"maps"
	"slices"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
)

// schedule queues the operation to apply the named fields of a revision, unless
// its plan is more than the change allows. digest, if not empty, is that of the
// steps that were reviewed.
func (d *decider) schedule(rev revision, named field.Set, digest string) error {
	unapplied := d.Record.Unapplied()
	in, isFresh, err := d.forecastInput(rev, named)
	if err != nil {
		return err
	}
	forecast := settings.All.Plan(in)
	d.subject.input, d.subject.forecast = in, forecast
	if err := cluster.CheckPoolDeletions(forecast, rev.next.GetEffectiveSpec(), d.Record.WithoutQueued(unapplied.Without(named))); err != nil {
		return err
	}

	op, consent := d.Operation, d.change.GetConsent()
	op.Want, op.Fields = rev.next.GetEffectiveSpec(), named
	op.Consent = cluster.Consent{
		MaxImpact: consent.GetMaxImpact(), AllowPreview: consent.GetAllowPreview(), AllowPolicyGap: consent.GetAllowPolicyGap(),
		IgnoreFreeze: consent.GetIgnoreFreeze(), AcceptFindings: consent.GetAcceptFindings(), PlanDigest: digest,
		WasProtected: rev.old.GetDeletionProtection(), LeftProtected: rev.next.GetDeletionProtection(),
		// The forecast cannot see what the operations ahead will do to these pools.
		Pools: poolsIn(op.Want, slices.Concat(unapplied, rev.changed)),
	}
	op.Repeats = op.Verb() == slipwayv1.OperationMetadata_UPDATE && rev.next.GetRevision() == rev.old.GetRevision()
	d.Plan = op.Accept(forecast)
	d.Plan.Warnings = slices.Clone(op.Metadata.GetWarnings())
	if len(d.allocated) > 0 {
		// A plan reserves nothing, so which free blocks it showed is no part of the review.
		in.Want = field.Overlay(in.Want, nil, d.allocated)
		d.Plan.Digest, op.PlanDigest = settings.All.Plan(in).Proto().GetDigest(), ""
		if d.isPreview() {
			for _, path := range d.allocated {
				d.Plan.Warnings = append(d.Plan.Warnings, warning(path, "this block is free now, and is not reserved: the cluster may get another"))
			}
		}
	}

	switch {
	case d.is(changev1.Change_PLAN):
		if forecast.Replaces && op.WasProtected {
			d.Plan.Warnings = append(d.Plan.Warnings, &slipwayv1.Warning{
				Field: "deletionProtection", Message: "the cluster is protected; set this to false in a request of its own before replacing it",
			})
		}
		err = forecast.Refusals.Err()
	case digest != "" && isFresh && digest != d.Plan.GetDigest():
		err = errPlanChanged
	default:
		err = d.checkConsent(forecast, plan.Consent{MaxImpact: op.MaxImpact, IgnoreFreeze: op.IgnoreFreeze, Protected: op.WasProtected})
	}
	if err != nil {
		return err
	}
	return d.enqueue()
}

// checkConsent refuses a plan that is more than was allowed. A freeze alone is only an obstacle.
func (d *decider) checkConsent(forecast plan.Plan, given plan.Consent) error {
	refusal := forecast.Check(given)
	if given.IgnoreFreeze = true; refusal == nil || forecast.Check(given) != nil {
		return refusal
	}
	freeze := obstacle{cluster.WaitForThaw(forecast.FrozenBy()), refusal}
	if gke := d.facts.GKE; gke != nil && gke.Reading != nil && !cluster.SameMaintenance(gke.Reading.Live, d.Record.Live) {
		freeze.wait = cluster.Wait{} // only a change to the record would wake a hold, so the worker must do the waiting
	}
	return d.refuseOrWait(freeze)
}

// poolsIn names the pools that any of the paths lie in, or are about.
func poolsIn(want *slipwayv1.ClusterSpec, paths field.Set) []string {
	pools := map[string]bool{}
	if slices.Contains(paths, settings.MinNodeVersion.Path()) {
		for _, pool := range want.GetNodePools() {
			pools[pool.GetName()] = true
		}
	}
	for _, path := range paths {
		if pool, ok := path.PoolName(); ok {
			pools[pool] = true
		}
	}
	return slices.Sorted(maps.Keys(pools))
}

// forecastInput returns what the worker is expected to plan on when the
// operation's turn comes, and whether GKE was read for it just now.
func (d *decider) forecastInput(rev revision, named field.Set) (in plan.Input, isFresh bool, err error) {
	gke, err := d.consultGKE(rev.next.GetEffectiveSpec())
	if err != nil {
		return in, false, err
	}
	r := d.Record
	if gke.Reading != nil {
		observed, err := r.Observed(*gke.Reading)
		if err != nil && d.needsRead() {
			return in, false, err
		}
		if isFresh = err == nil; isFresh {
			r = observed
		}
	}

	ahead := len(r.Queue) > 0
	d.subject.record = r
	switch {
	case ahead:
		r, named = lookPastQueue(r, rev, named)
	case isFresh && r.CheckOwnership() != nil:
		return in, false, r.CheckOwnership()
	case r.Phase == cluster.Missing && !d.is(changev1.Change_RECONCILE):
		return in, false, cluster.ErrMissing
	}
	in = r.Input(rev.next.GetEffectiveSpec(), named, d.now)
	consent := d.change.GetConsent()
	in.Versions, in.AllowPreview, in.MayReplace = gke.Versions, consent.GetAllowPreview(), consent.GetMaxImpact() == slipwayv1.Plan_REPLACE_CLUSTER
	in.AllowPolicyGap = consent.GetAllowPolicyGap()
	if ahead {
		in.UID = "" // an operation ahead will write the ownership label, so leave that out of this plan
	}
	return in, isFresh, nil
}

// consultGKE asks for what lets a change be refused at once rather than in its
// operation. The spec has been checked by now, so its text is safe in a URL.
func (d *decider) consultGKE(want *slipwayv1.ClusterSpec) (GKEFacts, error) {
	patch := d.change.GetPatch()
	switch {
	case d.is(changev1.Change_ADOPT): // the record has just been made from a read
		return GKEFacts{}, nil
	case d.needsRead():
		return d.askGKE(GKENeed{Read: new(d.Record.ReadFor(want, d.now))})
	case d.is(changev1.Change_RECONCILE), d.is(changev1.Change_ROLLBACK), d.change.GetConsent().GetPlanDigest() != "",
		d.mayBeHeldOnAGuess(want), d.mustJudgeAfresh(), d.stage == releasing:
		return d.askGKE(GKENeed{Read: new(d.Record.ReadFor(want, d.now)), Optional: true})
	case patch.GetClass() != "" || settings.NeedsVersions(patch.GetSpec()):
		return d.askGKE(GKENeed{Optional: true})
	default:
		return GKEFacts{}, nil
	}
}

// needsRead reports whether the last read will not do. The worker makes a plan again,
// but not the copy of a pool, which would keep a size or a setting of long ago.
func (d *decider) needsRead() bool {
	return d.is(changev1.Change_PLAN) || d.before != nil && len(d.copiedFrom) > 0
}

// mayBeHeldOnAGuess reports whether the change needs a peering or a topic that the last read did not
// ask for. A plan that is held binds the operation, so it must not lack the step for that.
func (d *decider) mayBeHeldOnAGuess(want *slipwayv1.ClusterSpec) bool {
	live := d.Record.Live.Cluster
	return d.stage == mayBeHeld && live != nil && settings.Reads(d.name, want, live) != settings.Reads(d.name, d.Record.Applied, live)
}

// lookPastQueue returns the record as it will be once its open operations have
// succeeded, and those of the named fields that they do not already answer for.
func lookPastQueue(r *cluster.Record, rev revision, named field.Set) (*cluster.Record, field.Set) {
	later, before, want := *r, rev.old.GetEffectiveSpec(), rev.next.GetEffectiveSpec()
	later.Owned = field.Combine(r.Owned, before)
	pending, independent := pendingBeside(r, rev.changed)
	if !independent {
		later.Applied, later.Live, later.Phase = before, settings.All.Projected(r.Name, before), cluster.Established
		return &later, rev.changed
	}
	later.Applied = field.Overlay(r.Applied, before, pending)
	untouched := field.Leaves(want).Union(r.Unapplied()).Within(named).Without(pending)
	return &later, untouched.Union(rev.changed)
}

// pendingBeside returns the fields that the open operations have yet to apply. It gives
// up if they overlap the changed ones, or if the cluster is yet to be made or remade.
func pendingBeside(r *cluster.Record, changed field.Set) (pending field.Set, independent bool) {
	if r.Phase != cluster.Established {
		return nil, false
	}
	index := changed.Index()
	for _, op := range slices.Backward(r.Queue) { // a change is most likely to overlap the one before it
		fields := field.Diff(r.Applied, op.Want).Within(op.Fields)
		if op.Verb() == slipwayv1.OperationMetadata_CORRECT {
			fields = append(fields, op.Fields...)
		}
		if op.MayReplace || slices.ContainsFunc(fields, index.Overlaps) {
			return nil, false
		}
		pending = append(pending, fields...)
	}
	return pending, true
}
