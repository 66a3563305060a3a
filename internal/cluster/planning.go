package cluster

import (
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/settings"
)

// Input returns the planner's input for bringing the named fields to their
// values in want. Every other field stays as applied, so that nothing that an
// earlier operation failed at is tried again unasked.
func (r *Record) Input(want *slipwayv1.ClusterSpec, fields field.Set, now time.Time) plan.Input {
	scope := r.widen(fields)
	return plan.Input{
		Name: r.Name, UID: r.UID(), Scope: scope, Now: now,
		Want:    field.Overlay(r.Applied, want, scope),
		Owned:   field.Overlay(nil, r.Owned, scope),
		Applied: r.Applied, Unchecked: r.Unchecked, Live: r.Live, Predecessor: r.Predecessor, Rolls: r.Rolls,
		NeverRan: !r.Phase.HasRun(), FailedPools: r.FailedPools, Origins: r.KnownOrigins(),
	}
}

// KnownOrigins returns which pools have replaced which, or are to.
func (r *Record) KnownOrigins() plan.Origins {
	specs := []*slipwayv1.ClusterSpec{r.Owned, r.Applied}
	for _, op := range r.Queue {
		specs = append(specs, op.Want)
	}
	return r.Origins.With(append(specs, r.Resource.GetEffectiveSpec())...)
}

func (r *Record) inputOf(op *Operation, now time.Time) plan.Input {
	in := r.Input(op.Want, op.Fields, now)
	in.AllowPreview, in.Repairs = op.AllowPreview, op.Verb() == slipwayv1.OperationMetadata_RECONCILE
	in.AllowPolicyGap, in.MayReplace = op.AllowPolicyGap, op.MaxImpact == slipwayv1.Plan_REPLACE_CLUSTER
	return in
}

// widen extends fields to the whole of any cluster, pool or exclusion that was
// never applied or is to be made anew, as a part of one cannot be made alone.
// A replacement that is under way keeps to its fields: the rest is as applied.
func (r *Record) widen(fields field.Set) field.Set {
	if r.Applied == nil || !r.Phase.HasRun() && r.first(r.CannotStop) == nil {
		return field.Set{field.Spec}
	}
	applied := map[field.Path]bool{}
	for _, pool := range r.Applied.GetNodePools() {
		applied[field.Pool(pool.GetName())] = true
	}
	for _, exclusion := range r.Applied.GetMaintenance().GetExclusions() {
		applied[field.Exclusions.Key(exclusion.GetName())] = true
	}
	wide := make(field.Set, len(fields))
	for i, path := range fields {
		wide[i] = path
		if element, ok := path.Element(); ok && !applied[element] {
			wide[i] = element
		}
	}
	return wide.Union(nil)
}

// Unapplied returns the fields of the effective spec that are not verified.
func (r *Record) Unapplied() field.Set { return field.Diff(r.Applied, r.Resource.GetEffectiveSpec()) }

// WithoutQueued returns those of the fields that no open operation answers for.
func (r *Record) WithoutQueued(fields field.Set) field.Set {
	for _, op := range r.Queue {
		if len(fields) > 0 {
			fields = fields.Without(op.Fields)
		}
	}
	return fields
}

// Drift returns where the last read differs from what was applied.
func (r *Record) Drift(versions *containerpb.ServerConfig, now time.Time) []plan.Difference {
	if r.Applied == nil {
		return nil
	}
	return settings.All.Drift(plan.Input{Name: r.Name, Want: r.Applied, Unchecked: r.Unchecked, Live: r.Live, Rolls: r.Rolls, Versions: versions, Now: now})
}

// DriftUnderRepair returns the fields that have drifted, or may have, and that an open operation will put back.
func (r *Record) DriftUnderRepair(now time.Time) field.Set {
	if len(r.Queue) == 0 {
		return nil
	}
	drifted := append(driftedFields(r.Drift(nil, now)), settings.UnjudgedSizes(r.Applied, r.Live)...)
	return drifted.Without(r.WithoutQueued(drifted))
}

// ShowDrift returns differences as the status shows them.
func ShowDrift(differences []plan.Difference) (drift []*slipwayv1.Drift) {
	for _, d := range differences {
		drift = append(drift, d.Drift)
	}
	return drift
}

func driftedFields(differences []plan.Difference) (paths field.Set) {
	for _, d := range differences {
		paths = append(paths, field.Path(d.GetField()))
	}
	return paths
}
