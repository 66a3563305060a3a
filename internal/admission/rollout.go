package admission

import (
	"google.golang.org/protobuf/proto"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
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

// withdrawQueued cancels an operation in the queue, unless it has begun to write. If nothing has been built
// on its revision, the one before comes back, or the next reconcile would make the change after all.
func (d *decider) withdrawQueued() error {
	d.Record = d.before.Clone()
	op, current := d.Record.Operation(d.change.GetOperationId()), d.before.Resource
	if op.Started() || op.CancelRequested() {
		return nil
	}
	isLast := op == d.Record.Queue[len(d.Record.Queue)-1] && op.Metadata.GetRevision() == current.GetRevision()
	if isLast && !op.Repeats {
		earlier, err := d.earlierRevision()
		if err != nil {
			return err
		}
		d.putBack(earlier)
	}
	d.Operation = op
	d.requestCancel(op, d.change.GetRollout()+" has stopped, and withdraws it before any write")
	return nil
}

// putBack gives the record a new revision with an earlier one's spec and class. It checks nothing, as GKE still has that.
func (d *decider) putBack(earlier *slipwayv1.Cluster) {
	r, next := d.Record, proto.CloneOf(d.Record.Resource)
	if earlier.GetClassDigest() != next.GetClassDigest() {
		r.ClassSpec = d.classAsItWas(earlier, nil)[0].GetSpec()
	}
	next.Spec, next.EffectiveSpec, next.Successions, next.ClassDigest = earlier.GetSpec(), earlier.GetEffectiveSpec(), earlier.GetSuccessions(), earlier.GetClassDigest()
	revision{old: r.Resource, next: next}.number(d.now)
	r.Resource = next
}
