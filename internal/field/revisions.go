package field

import (
	"slices"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// ChangesTo lists where w differs from v, as the API shows that.
func (v Values) ChangesTo(w Values) (changes []*slipwayv1.FieldChange) {
	for _, path := range v.Diff(w) {
		changes = append(changes, &slipwayv1.FieldChange{Field: string(path), OldValue: v.Text(path), NewValue: w.Text(path)})
	}
	return changes
}

// SelectValues is Select, for looking values up.
func SelectValues(s *slipwayv1.ClusterSpec, paths Set) Values {
	return flatten(s.ProtoReflect(), Spec, paths.Index().Overlaps)
}

// SpecChanges lists how two revisions of a cluster differ in the version of their
// class, in their effective specs, and in which of those values are their own.
func SpecChanges(older, newer *slipwayv1.Cluster) (changes []*slipwayv1.FieldChange) {
	if was, is := older.GetClassDigest(), newer.GetClassDigest(); was != is && older.GetClass() == newer.GetClass() {
		changes = append(changes, &slipwayv1.FieldChange{Field: "classDigest", OldValue: was, NewValue: is})
	}
	all := listChanges(comparison{}, older.GetEffectiveSpec(), newer.GetEffectiveSpec())
	changed := make(Set, len(all))
	for i, c := range all {
		changed[i] = c.Path
		changes = append(changes, &slipwayv1.FieldChange{Field: string(c.Path), OldValue: c.From, NewValue: c.To})
	}
	if older.GetSpec().EqualVT(older.GetEffectiveSpec()) && newer.GetSpec().EqualVT(newer.GetEffectiveSpec()) {
		return changes // neither inherits anything
	}

	// Leaf by leaf, since a spec can begin to name a class's pool in order to set one field of it.
	own := slices.DeleteFunc(Diff(older.GetSpec(), newer.GetSpec()), changed.Index().Covers)
	was, is := SelectValues(older.GetSpec(), own), SelectValues(newer.GetSpec(), own)
	effective := SelectValues(newer.GetEffectiveSpec(), own)
	ownText := func(values Values, path Path) string {
		if text, set := values[path]; set || effective[path] == "" {
			return text
		}
		return effective[path] + " (inherited)"
	}
	for _, path := range was.Paths().Union(is.Paths()).Without(changed) {
		changes = append(changes, &slipwayv1.FieldChange{Field: string(path), OldValue: ownText(was, path), NewValue: ownText(is, path)})
	}
	return changes
}
