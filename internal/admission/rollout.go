package admission

import (
	"slices"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/settings"
)

// This file has the changes that only a rollout asks for.

// acceptWithClass decides an update as if the given version of a class were the configured one.
func (d *decider) acceptWithClass(e edit, version *changev1.Class) error {
	configured, _ := d.config.Class(version.GetName())
	config := *d.config
	config.Classes = []Class{{ClusterClass: &slipwayv1.ClusterClass{Name: version.GetName(), Spec: version.GetSpec()}, Digest: version.GetDigest()}}
	d.config = &config
	if err := d.accept(slipwayv1.OperationMetadata_UPDATE, e); err != nil || !version.GetEarlier() {
		return err
	}
	return d.checkEarlierClass(settings.All.Normalize(configured.GetSpec()))
}

// withdrawQueued cancels an operation in the queue, unless it has begun to write. It also takes
// the operation's change out of the spec, or the next reconcile would make it after all.
func (d *decider) withdrawQueued() error {
	d.Record = d.before.Clone()
	op := d.Record.Operation(d.change.GetOperationId())
	if op.Started() || op.CancelRequested() {
		return nil
	}
	if !op.Repeats {
		made, err := d.storedRevision(op.Metadata.GetRevision())
		if err != nil {
			return err
		}
		earlier, err := d.storedRevision(op.Metadata.GetRevision() - 1)
		if err != nil {
			return err
		}
		if earlier != nil && made != nil {
			d.putBack(op, earlier, made)
		}
	}
	d.Operation = op
	d.requestCancel(op, d.change.GetRollout()+" withdraws it before any write")
	return nil
}

// putBack gives the record a new revision in which all that an operation's revision changed is as
// it was earlier, unless a later request has named any of that. It checks nothing, as GKE still has those values.
func (d *decider) putBack(op *cluster.Operation, earlier, made *slipwayv1.Cluster) {
	differences := func(a, b *slipwayv1.Cluster) field.Set {
		return field.Diff(a.GetSpec(), b.GetSpec()).Union(field.Diff(a.GetEffectiveSpec(), b.GetEffectiveSpec()))
	}
	r, current := d.Record, d.Record.Resource
	fields, namedSince := differences(earlier, made), differences(made, current)
	for _, later := range r.Queue[slices.Index(r.Queue, op)+1:] {
		namedSince = namedSince.Union(later.Fields)
	}
	if len(fields.Within(namedSince)) > 0 || current.GetClassDigest() != made.GetClassDigest() ||
		!slices.EqualFunc(current.GetSuccessions(), made.GetSuccessions(), (*slipwayv1.Succession).EqualVT) {
		return
	}
	if earlier.GetClassDigest() != made.GetClassDigest() {
		r.ClassSpec = d.classAsItWas(earlier, nil)[0].GetSpec()
	}
	next := field.ShallowCopy(current)
	next.Spec = field.Overlay(current.GetSpec(), earlier.GetSpec(), fields)
	next.EffectiveSpec = field.Overlay(current.GetEffectiveSpec(), earlier.GetEffectiveSpec(), fields)
	next.Successions, next.ClassDigest = earlier.GetSuccessions(), earlier.GetClassDigest()
	revision{old: current, next: next}.number(d.now)
	r.Resource = next
}
