package plan

import (
	"slices"
	"strings"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
	"github.com/slipway/slipway/internal/field"
)

// A difference is a field in scope that GKE does not have as wanted.
type difference struct {
	field     field.Path
	from, to  string
	details   []*slipwayv1.FieldChange // the fields of a new pool or exclusion
	immutable bool
}

func (d difference) removesPool() bool {
	pool, _ := d.field.PoolName()
	return d.to == "" && d.field == field.Pool(pool)
}

func byField(a, b difference) int { return strings.Compare(string(a.field), string(b.field)) }

// inside returns the differences of a sorted list that any of the paths covers, sorted.
func inside(sorted []difference, paths ...field.Path) (found []difference) {
	for _, path := range paths {
		i, _ := slices.BinarySearchFunc(sorted, difference{field: path}, byField)
		for ; i < len(sorted) && strings.HasPrefix(string(sorted[i].field), string(path)); i++ {
			if path.Covers(sorted[i].field) {
				found = append(found, sorted[i])
			}
		}
	}
	slices.SortFunc(found, byField)
	return found
}

func fieldsOf(differences []difference) field.Set {
	return mapped(differences, func(d difference) field.Path { return d.field })
}

func changesOf(differences []difference) []*slipwayv1.FieldChange {
	var changes []*slipwayv1.FieldChange
	for _, d := range differences {
		changes = append(append(changes, FieldChange(d.field, d.from, d.to)), d.details...)
	}
	return changes
}

// FieldChange returns a change as a step shows it.
func FieldChange(at field.Path, from, to string) *slipwayv1.FieldChange {
	return &slipwayv1.FieldChange{Field: string(at), OldValue: from, NewValue: to}
}

// namedBy returns the pool or exclusion whose name is at the path, if there is one.
func namedBy(path field.Path) (element field.Path, ok bool) {
	if !strings.HasSuffix(string(path), "].name") {
		return "", false
	}
	return path[:len(path)-len(".name")], true
}

// additions returns the differences that whole new pools or exclusions make.
func additions(want *slipwayv1.ClusterSpec, elements field.Set) []difference {
	names, details := map[field.Path]string{}, map[field.Path][]*slipwayv1.FieldChange{}
	for _, leaf := range field.Select(want, elements) {
		element, _ := leaf.Path.Element()
		if _, isName := namedBy(leaf.Path); isName {
			names[element] = leaf.Text
		} else {
			details[element] = append(details[element], FieldChange(leaf.Path, "", leaf.Text))
		}
	}
	return mapped(elements, func(at field.Path) difference { return difference{field: at, to: names[at], details: details[at]} })
}

// wholeEntries widens the path of a pool's or exclusion's name to the whole of it.
func wholeEntries(paths field.Set) field.Set {
	return mapped(paths, func(path field.Path) field.Path {
		if element, ok := namedBy(path); ok {
			return element
		}
		return path
	})
}
