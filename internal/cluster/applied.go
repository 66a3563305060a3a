package cluster

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
)

// unsettled returns the fields that the plan would change, refuses, or finds unhealthy.
func unsettled(fresh plan.Plan) field.Set {
	fields := changedFields(fresh.Steps...)
	for _, problem := range slices.Concat(fresh.Refusals, fresh.Unhealthy) {
		if problem.Field != "" {
			fields = append(fields, problem.Field)
		}
	}
	return fields
}

// takeAsApplied takes every field in scope that the plan has nothing against as
// applied. It takes none on a read that cannot show them all.
func (a *advance) takeAsApplied(in plan.Input, fresh plan.Plan, failed field.Set) {
	r := a.r
	if r.Presence != Ours || r.Phase != Established || !Runs(r.Live.Cluster) || fresh.Replaces || fresh.Settling != "" || a.reading.Known != nil {
		return
	}
	defer r.forgetAppliedChanges()
	open := slices.Concat(failed, unsettled(fresh), fresh.Migrating, r.awaitedAhead(a.op).Within(in.Scope))
	r.Owned = field.Overlay(field.Overlay(r.Owned, in.Want, in.Scope), r.Owned, open)
	if len(open) > 0 {
		a.applyPartly(in, open)
		return
	}
	r.Applied = in.Want
	if len(fresh.Unhealthy) == 0 {
		r.Predecessor = nil
	}
}

// applyPartly leaves the open fields as they were, and makes no new drift.
//
// Half of a change can mean something that neither the old nor the new spec
// does: a starting size whose autoscaling failed reads as a fixed size, which a
// correction would then enforce. Such a field is left unapplied too.
func (a *advance) applyPartly(in plan.Input, open field.Set) {
	r, before := a.r, a.r.Applied
	partly := field.Overlay(in.Want, before, open)
	if proto.Equal(partly, before) {
		return
	}
	drifted := driftedFields(r.Drift(in.Versions, in.Now))
	for r.Applied = partly; ; {
		caused := driftedFields(r.Drift(in.Versions, in.Now)).Without(drifted)
		moved := field.Diff(before, r.Applied)
		mended := field.Overlay(field.Overlay(r.Applied, before, moved.Within(caused)), nil, caused.Without(moved))
		if proto.Equal(mended, r.Applied) {
			return
		}
		r.Applied, drifted = mended, drifted.Union(caused)
	}
}
