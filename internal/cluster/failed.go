package cluster

import (
	"crypto/sha256"
	"fmt"
	"slices"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
)

// maxFailedChanges bounds the record. The oldest are forgotten first.
const maxFailedChanges = 1000

// A FailedChange is a value that an operation was to apply when it failed, was
// cancelled or was aborted. It outlasts the value's place in the spec, because
// revisions still have it, and a rollback must not try it again.
type FailedChange struct {
	Field field.Path `json:"field"`
	// Digest identifies the value. It is empty for a removal.
	Digest string `json:"digest,omitempty"`
	// Revision is the first in which it failed. An earlier one that has the same
	// value had it applied.
	Revision int32 `json:"revision"`
}

func digestAt(values field.Values, path field.Path) string {
	text, set := values[path]
	if !set {
		text, set = values[path.Child("name")] // a whole pool or exclusion
	}
	if !set {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text)))
}

// failedChangesIn splits the failed changes into those whose value s has, and the others.
func (r *Record) failedChangesIn(s *slipwayv1.ClusterSpec) (has, lacks []FailedChange) {
	var fields field.Set
	for _, change := range r.FailedChanges {
		fields = append(fields, change.Field)
	}
	values := field.SelectValues(s, fields)
	for _, change := range r.FailedChanges {
		if digestAt(values, change.Field) == change.Digest {
			has = append(has, change)
		} else {
			lacks = append(lacks, change)
		}
	}
	return has, lacks
}

// noteFailedChanges remembers what an operation that did not succeed leaves unapplied.
func (r *Record) noteFailedChanges(op *Operation) {
	unapplied := field.Diff(r.Applied, op.Want).Within(op.Fields)
	known := map[field.Path]bool{}
	repeated, _ := r.failedChangesIn(op.Want)
	for _, change := range repeated {
		known[change.Field] = true
	}
	// A new pool counts field by field too, as it may be made later with one of them mended.
	values, all := field.SelectValues(op.Want, unapplied), slices.Clone(r.FailedChanges)
	for _, path := range unapplied.Union(values.Paths()) {
		if !known[path] {
			all = append(all, FailedChange{Field: path, Digest: digestAt(values, path), Revision: op.Metadata.GetRevision()})
		}
	}
	r.FailedChanges = all[max(0, len(all)-maxFailedChanges):]
}

// forgetAppliedChanges drops the failed changes that have been applied after all.
func (r *Record) forgetAppliedChanges() {
	_, r.FailedChanges = r.failedChangesIn(r.Applied)
}

// Expected returns what will be applied once the open operations have succeeded.
func (r *Record) Expected() *slipwayv1.ClusterSpec {
	return field.Overlay(r.Resource.GetEffectiveSpec(), r.Applied, r.WithoutQueued(r.Unapplied()))
}

// NeverApplied returns the fields in which going back to an earlier revision would retry a failed change.
func (r *Record) NeverApplied(earlier *slipwayv1.Cluster) field.Set {
	then := earlier.GetEffectiveSpec()
	var failed, failedLater field.Set
	changes, _ := r.failedChangesIn(then)
	for _, change := range changes {
		if change.Revision <= earlier.GetRevision() {
			failed = append(failed, change.Field)
		} else {
			failedLater = append(failedLater, change.Field)
		}
	}
	// A failure that was forgotten, or that a record of format 2 never noted, shows while the spec has the value.
	if r.Applied != nil {
		stillWanted := r.Unapplied().Without(field.Diff(r.Resource.GetEffectiveSpec(), then))
		failed = append(failed, stillWanted.Without(failedLater)...)
	}
	return field.Diff(r.Expected(), then).Within(failed)
}
