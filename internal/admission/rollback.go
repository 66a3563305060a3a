package admission

import (
	"cmp"
	"fmt"
	"slices"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/field"
	"github.com/slipway/slipway/internal/settings"
)

// A RevisionKey identifies one revision of one record.
type RevisionKey struct {
	UID    string
	Number int32
}

// rolledBack is the fields that a rollback takes from the earlier revision.
var rolledBack = field.Set{field.Spec, "class", "annotations", "driftPolicy"}

// rollback is an update to what an earlier revision had, less the values that
// failed and were never applied.
func (d *decider) rollback() error {
	if err := d.requireRecord(); err != nil {
		return err
	}
	if err := d.refuseIfDeleting(); err != nil {
		return err
	}
	earlier, err := d.earlierRevision()
	if err != nil {
		return err
	}
	failed := d.before.NeverApplied(earlier)
	if len(failed) > 0 && d.before.Applied == nil && len(d.before.Queue) == 0 {
		return fault.New(fault.WrongState, "revision", "revision %d was never applied, and a rollback retries no failed change; update or reconcile the cluster", earlier.GetRevision())
	}
	expected := d.before.Expected()
	target := withValues(earlier, expected, failed)

	// The rest is decided as any update is, but by a configuration that has the class as it
	// was. A pinned class stays as the cluster has it.
	class, _ := d.config.Class(target.GetClass())
	keepsClass := class.GetPinned() && target.GetClass() == d.before.Resource.GetClass()
	if !keepsClass {
		config := *d.config
		config.Classes = d.classAsItWas(target, failed)
		d.config = &config
	}
	if err := d.accept(slipwayv1.OperationMetadata_UPDATE, edit{patch: target, paths: rolledBack}); err != nil {
		return err
	}
	if err := d.checkEarlierClass(settings.All.Normalize(class.GetSpec())); err != nil {
		return err
	}
	warnings := slices.Concat(notRetried(earlier, expected, failed), cannotUndo(expected, d.Record.Resource.GetEffectiveSpec()), notRolledBack(d.before.Resource, earlier))
	if keepsClass && earlier.GetClassDigest() != d.before.Resource.GetClassDigest() {
		warnings = append(warnings, warning("class", "it is pinned, so the cluster keeps the version that it has now"))
	}
	d.Plan.Warnings = slices.Concat(d.Plan.GetWarnings(), warnings)
	d.Operation.Metadata.Warnings = slices.Concat(d.Operation.Metadata.GetWarnings(), warnings)
	return nil
}

func (d *decider) revisionToRestore() int32 {
	return cmp.Or(d.change.GetRevision(), d.before.Resource.GetRevision()-1)
}

// earlierRevision returns the revision that the change names, or the need for it.
func (d *decider) earlierRevision() (*slipwayv1.Cluster, error) {
	number := d.revisionToRestore()
	if number == 0 {
		return nil, fault.New(fault.WrongState, "revision", "the cluster has only one revision")
	}
	earlier, err := d.storedRevision(number)
	if err == nil && earlier == nil {
		err = fault.New(fault.NotFound, "revision", "the cluster has no revision %d; list its revisions to find one", number)
	}
	return earlier, err
}

// storedRevision returns one of the record's revisions, which is nil if it is not kept, or the need for it.
func (d *decider) storedRevision(number int32) (*slipwayv1.Cluster, error) {
	key := RevisionKey{d.before.UID(), number}
	stored, asked := d.facts.Revisions[key]
	if !asked {
		return nil, &Need{Revision: &key}
	}
	return stored, nil
}

// withValues returns a revision in which the fields are as in values. Those that
// its class gave stay out of its own spec, so that a later class still reaches them.
func withValues(revision *slipwayv1.Cluster, values *slipwayv1.ClusterSpec, fields field.Set) *slipwayv1.Cluster {
	var ofClass field.Set
	if revision.GetClass() != "" {
		ofClass = fields.Within(field.Leaves(revision.GetEffectiveSpec())).Without(field.Leaves(revision.GetSpec()))
	}
	out := field.ShallowCopy(revision)
	out.Spec = field.Overlay(revision.GetSpec(), values, fields.Without(ofClass))
	out.EffectiveSpec = field.Overlay(revision.GetEffectiveSpec(), values, fields)
	if len(ofClass) > 0 {
		out.ClassDigest = "" // it has only a part of that version
	}
	return out
}

// classAsItWas returns the class that gives a revision its effective spec, if it has
// one. Revisions keep no copy, so this is the nearest version at hand, changed where
// its result would differ.
func (d *decider) classAsItWas(revision *slipwayv1.Cluster, failed field.Set) []Class {
	name, then := revision.GetClass(), revision.GetEffectiveSpec()
	if name == "" {
		return nil
	}
	configured, _ := d.config.Class(name)
	nearest := configured.GetSpec()
	if name == d.before.Resource.GetClass() && configured.Digest != revision.GetClassDigest() {
		nearest = d.before.ClassSpec
	}
	merged := settings.All.Over(inherited(nearest, revision), revision.GetSpec())
	differs := field.Diff(merged, then)
	for _, b := range settings.AddressBlocks() {
		if !b.Field.IsSet(merged) { // it came from an address pool, and stays with the record
			differs = differs.Without(field.Set{b.Field.Path()})
		}
	}
	nearest = field.Overlay(nearest, nil, inPredecessors(differs, revision.GetSuccessions()))
	class := Class{ClusterClass: &slipwayv1.ClusterClass{Name: name, Spec: field.Overlay(nearest, then, differs)}}
	if len(differs.Within(failed)) == 0 { // else it is no version that was ever configured
		class.Digest = revision.GetClassDigest()
	}
	return []Class{class}
}

func warning(at field.Path, format string, args ...any) *slipwayv1.Warning {
	return &slipwayv1.Warning{Field: string(at), Message: fmt.Sprintf(format, args...)}
}

// notRetried warns of each failed change that the earlier revision has.
func notRetried(earlier *slipwayv1.Cluster, expected *slipwayv1.ClusterSpec, failed field.Set) (warnings []*slipwayv1.Warning) {
	for _, change := range field.SelectValues(expected, failed).ChangesTo(field.SelectValues(earlier.GetEffectiveSpec(), failed)) {
		what := "the change to " + change.GetNewValue()
		if change.GetNewValue() == "" {
			what = "its removal"
		} else if change.GetOldValue() == "" {
			what = "adding " + change.GetNewValue()
		}
		warnings = append(warnings, warning(field.Path(change.GetField()),
			"left as applied: revision %d asks for %s, which was never applied, and a rollback retries no failed change", earlier.GetRevision(), what))
	}
	return warnings
}

// cannotUndo warns of what going back will not bring back. Settings that were
// unset then are not here, because every plan warns of those.
func cannotUndo(now, then *slipwayv1.ClusterSpec) (warnings []*slipwayv1.Warning) {
	const nodesStay = "an upgrade cannot be undone: nodes are never downgraded"
	if now.GetMinNodeVersion() != then.GetMinNodeVersion() {
		warnings = append(warnings, warning(settings.MinNodeVersion.Path(), nodesStay))
	}
	if now.GetMinVersion() != then.GetMinVersion() {
		warnings = append(warnings, warning(settings.MinVersion.Path(), "an upgrade cannot be undone: the control plane is never downgraded"))
	}
	for _, pool := range then.GetNodePools() {
		switch current, exists := find(now.GetNodePools(), pool.GetName()); {
		case !exists:
			warnings = append(warnings, warning(field.Pool(pool.GetName()), "its removal cannot be undone: it comes back with new nodes and empty disks"))
		case current.GetMinVersion() != pool.GetMinVersion():
			warnings = append(warnings, warning(settings.PoolMinVersion.In(pool.GetName()), nodesStay))
		}
	}
	return warnings
}

// notRolledBack warns of the fields beside the spec that have changed since, and that a rollback leaves alone.
func notRolledBack(current, earlier *slipwayv1.Cluster) (warnings []*slipwayv1.Warning) {
	for _, path := range field.Flatten(fieldsBesideSpec(current)).Diff(field.Flatten(fieldsBesideSpec(earlier))).Without(rolledBack) {
		warnings = append(warnings, warning(path, "is not rolled back; change it in an update"))
	}
	return warnings
}
