package rollout

import (
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/spec"
)

// A reversal is what is left of an Undo without all that cannot or must not go back.
type reversal struct {
	undo   *changev1.Undo
	record *cluster.Record
	fields field.Set
	class  *changev1.Class
	// omitted says what was left out, and why.
	omitted []string
}

// proposeUndo tries the reversal, and leaves out what that shows to be irreversible, until the rest stands.
func (r *Rollout) proposeUndo(t *Target, record *cluster.Record, decide Decider) Proposal {
	v := &reversal{undo: t.Reverts, record: record, fields: pathsOf(t.Reverts.GetFields()), class: t.Reverts.GetClass()}
	v.omitChangedSince()
	proposal, stands := v.try(t, r.newChange(record), decide)
	for !stands {
		proposal, stands = v.try(t, r.newChange(record), decide)
	}
	proposal.Remark = joinRemarks(v.omitted...)
	if proposal.Outcome == Unchanged && proposal.Remark != "" {
		proposal.Outcome = Skipped
	}
	return proposal
}

// try proposes what is left of the reversal. That stands unless it shows that more must be left out.
func (v *reversal) try(t *Target, change *changev1.Change, decide Decider) (proposal Proposal, stands bool) {
	v.fill(change)
	if len(change.GetMask()) == 0 {
		return Proposal{Outcome: Unchanged}, true
	}
	proposal = t.propose(change, v.record, decide)
	refusal := proposal.Err
	// The caller can give more consent. A field is irreversible only if it takes a replacement of the whole cluster.
	if fault.ReasonOf(refusal) == fault.ImpactExceeded {
		change.Consent.MaxImpact = slipwayv1.Plan_DELETE_NODE_POOL
		_, refusal = decide(change)
	}
	return proposal, !v.omitRefused(refusal) && !v.omitStuck(proposal)
}

// omit leaves out the fields that overlap the paths, and reports whether there were any.
func (v *reversal) omit(paths field.Set, why string) (found bool) {
	fields := v.fields.Within(paths)
	if len(fields) > 0 {
		v.fields, v.omitted = v.fields.Without(fields), append(v.omitted, fields.Summary()+" "+why)
	}
	return len(fields) > 0
}

func (v *reversal) omitClass(why string) {
	v.class, v.omitted = nil, append(v.omitted, "the class "+why)
}

func (v *reversal) omitChangedSince() {
	r, c, undo := v.record, v.record.Resource, v.undo
	effective, own := only(c.GetEffectiveSpec(), v.fields), only(c.GetSpec(), v.fields)
	// A field that has gone back already, as on the revert's second try, is nobody else's change.
	isNotBack := field.Diff(effective, undo.GetBefore()).Within(ownChanges(own, undo.GetSpec()))
	v.omit(field.Diff(effective, undo.GetAfter()).Within(isNotBack), "has been changed since")
	if len(r.Queue) == 0 { // drift is not judged during an operation
		var drifted field.Set
		for _, drift := range r.Status.GetDrift() {
			drifted = append(drifted, field.Path(drift.GetField()))
		}
		v.omit(drifted.Without(r.Unapplied()), "has been changed in GKE since")
	}
	if digest := c.GetClassDigest(); v.class != nil && (c.GetClass() != v.class.GetName() || digest != undo.GetClassDigest() && digest != v.class.GetDigest()) {
		v.omitClass("has been changed since")
	}
}

// fill makes an empty update into the reversal.
func (v *reversal) fill(change *changev1.Change) {
	patch, own := only(v.undo.GetSpec(), v.fields), v.record.Resource.GetSpec()
	inPatch, inOwn, unapplied := spec.PoolsByName(patch), spec.PoolsByName(own), v.record.Unapplied().Index()
	mask := slices.DeleteFunc(slices.Clone(v.fields), func(path field.Path) bool {
		name, _ := path.PoolName()
		isClassPool := path == field.Pool(name) && inPatch[name] == nil && inOwn[name] == nil
		return isClassPool && (v.class != nil || !unapplied.Overlaps(path))
	})
	// A spec that named a class's pool only for the rollout's sake would keep the pool after the class has dropped it.
	for _, pool := range field.Overlay(own, patch, mask).GetNodePools() {
		if name := pool.GetName(); inPatch[name] == nil && mask.Overlaps(field.Pool(name)) && proto.Equal(pool, &slipwayv1.NodePool{Name: name}) {
			mask = outermost(append(mask, field.Pool(name)))
		}
	}
	change.Patch.Spec, change.Mask = patch, textsOf(mask)
	if v.class != nil {
		withClass(change, v.class)
	}
}

// omitRefused leaves out what this cluster cannot be given again, and reports whether there was any.
func (v *reversal) omitRefused(err error) (found bool) {
	refusal, refused := errors.AsType[*fault.Error](err)
	if !refused {
		return false
	}
	for _, violation := range refusal.Violations {
		if violation.Field == "" || !slices.Contains([]fault.Reason{fault.Immutable, fault.InvalidSpec, fault.ImpactExceeded}, violation.Reason) {
			continue
		}
		if v.omit(field.Set{violation.Field}, "cannot go back ("+violation.Message+")") {
			found = true
		} else if !found && v.class != nil {
			v.omitClass("cannot go back (" + violation.String() + ")")
			found = true
		}
	}
	return found
}

// omitStuck leaves out what GKE has changed and no step would put back, such as a version. It reports whether there was any.
func (v *reversal) omitStuck(proposal Proposal) (found bool) {
	if proposal.Outcome == Failed {
		return false
	}
	var stuck field.Set
	undone, observed := changedBy(proposal.Plan.GetSteps()...), field.SelectValues(v.record.Status.GetObserved(), v.fields)
	earliest := map[string]string{} // several steps can change one field
	for _, step := range slices.Backward(v.undo.GetSteps()) {
		for _, change := range step.GetFields() {
			earliest[change.GetField()] = change.GetOldValue()
		}
	}
	for _, step := range v.undo.GetSteps() {
		tookEffect := slices.ContainsFunc(step.GetFields(), func(change *slipwayv1.FieldChange) bool {
			path := field.Path(change.GetField())
			return v.fields.Overlaps(path) && observed.Text(path) != earliest[change.GetField()]
		})
		if fields := changedBy(step); tookEffect && len(fields.Within(undone)) == 0 {
			stuck = append(stuck, fields...)
		}
	}
	// The record must still give up a value that GKE got only part of the way to.
	halfDone := v.fields.Within(stuck).Within(v.record.Unapplied())
	found = v.omit(stuck.Without(halfDone), "cannot go back")
	if !found && len(halfDone) > 0 {
		v.omitted = append(v.omitted, halfDone.Summary()+" cannot go back from where it has got to")
	}
	return found
}
