package rollout

import (
	"slices"
	"strings"

	changev1 "github.com/slipway/slipway/gen/slipway/change/v1"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/field"
)

// newUndo takes down, as an operation is accepted, what would put its cluster back.
func newUndo(before, after *cluster.Record, op *cluster.Operation) *changev1.Undo {
	was, is := before.Resource, after.Resource
	undo := &changev1.Undo{Steps: op.Metadata.GetSteps()}
	changed, stepped := field.Diff(was.GetEffectiveSpec(), is.GetEffectiveSpec()), changedBy(undo.GetSteps()...)
	if op.MayReplace { // its create names every field
		stepped = stepped.Within(changed)
	}
	fields := outermost(slices.Concat(changed, stepped, ownChanges(was.GetSpec(), is.GetSpec())))
	undo.Fields, undo.Before, undo.After = textsOf(fields), only(was.GetEffectiveSpec(), fields), only(is.GetEffectiveSpec(), fields)
	undo.Spec = field.Overlay(only(was.GetSpec(), fields), before.Status.GetObserved(), onlyObserved(before, fields, stepped))
	if was.GetClassDigest() != is.GetClassDigest() {
		undo.Class = &changev1.Class{Name: was.GetClass(), Spec: before.ClassSpec, Digest: was.GetClassDigest(), Earlier: true}
		undo.ClassDigest = is.GetClassDigest()
	}
	return undo
}

// changedBy returns the fields of the spec that the steps change.
func changedBy(steps ...*slipwayv1.Step) (fields field.Set) {
	for _, step := range steps {
		for _, change := range step.GetFields() {
			if path := field.Path(change.GetField()); field.Spec.Covers(path) && path != cluster.OwnerLabelPath {
				fields = append(fields, path)
			}
		}
	}
	return fields
}

// ownChanges goes leaf by leaf, since a spec can begin to name a class's pool in order to set one field of it.
func ownChanges(was, is *slipwayv1.ClusterSpec) field.Set {
	differ := field.Diff(was, is)
	return slices.DeleteFunc(field.SelectValues(was, differ).Paths().Union(field.SelectValues(is, differ).Paths()), func(path field.Path) bool {
		element, inElement := path.Element()
		return inElement && path == element.Child("name")
	})
}

// onlyObserved returns those of the fields whose earlier values the spec would not bring back:
// it left them unset, or they had drifted. Unsetting would leave a value as the rollout made it, or
// remove an entry that was there before.
func onlyObserved(r *cluster.Record, fields, stepped field.Set) field.Set {
	spec, observed, hasStep := r.Resource.GetEffectiveSpec(), r.Status.GetObserved(), stepped.Index().Overlaps
	differs := fields.Within(field.Diff(only(spec, fields), only(observed, fields)))
	declared, seen := field.SelectValues(spec, differs), field.SelectValues(observed, differs)
	aboutToChange := r.Unapplied().Without(r.WithoutQueued(r.Unapplied())) // by an operation ahead
	return slices.DeleteFunc(differs.Without(aboutToChange), func(path field.Path) bool {
		isEntry, isDeclaredPool := strings.HasSuffix(string(path), "]"), declared[path.Child("name")] != ""
		return seen.Text(path) == "" || isDeclaredPool || !hasStep(path) && !isEntry
	})
}

// isBack reports whether a record has the values that it had before the change.
func isBack(undo *changev1.Undo, r *cluster.Record) bool {
	return len(field.Diff(only(r.Resource.GetEffectiveSpec(), pathsOf(undo.GetFields())), undo.GetBefore())) == 0 &&
		(undo.GetClass() == nil || r.Resource.GetClassDigest() == undo.GetClass().GetDigest())
}

// only returns the part of a spec that is within the fields.
func only(s *slipwayv1.ClusterSpec, fields field.Set) *slipwayv1.ClusterSpec {
	return field.Overlay(nil, s, fields)
}

// outermost returns the paths that lie inside no other, sorted.
func outermost(paths field.Set) (outer field.Set) {
	var taken field.Index
	for _, path := range paths.Union(nil) { // a path sorts before those inside it
		if !taken.Covers(path) {
			taken.Add(path)
			outer = append(outer, path)
		}
	}
	return outer
}

func textsOf(paths field.Set) (texts []string) {
	for _, path := range paths {
		texts = append(texts, string(path))
	}
	return texts
}
