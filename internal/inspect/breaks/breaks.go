// Package breaks tells which findings stop a change, and which of those nobody has seen. It is apart
// from package inspect so that the command-line client can use it without Kubernetes' types.
package breaks

import (
	"slices"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

// Among returns the findings whose severity is BREAKS.
func Among(findings []*slipwayv1.Finding) []*slipwayv1.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f *slipwayv1.Finding) bool { return f.GetSeverity() != slipwayv1.Finding_BREAKS })
}

// New returns the BREAKS findings of fresh that shown does not cover. A finding is covered by a BREAKS
// of the same rule and object at fault, whichever pods that names: pods come and go under new names.
func New(shown, fresh []*slipwayv1.Finding) []*slipwayv1.Finding {
	type fault struct{ rule, object string }
	known, omitted := map[fault]bool{}, map[string]int32{}
	for _, f := range Among(shown) {
		omitted[f.GetRule()] += f.GetOmitted()
		for _, object := range culprits(f) {
			known[fault{f.GetRule(), object}] = true
		}
	}
	return slices.DeleteFunc(Among(fresh), func(f *slipwayv1.Finding) bool {
		isNew := func(object string) bool { return !known[fault{f.GetRule(), object}] }
		return f.GetOmitted() <= omitted[f.GetRule()] && !slices.ContainsFunc(culprits(f), isNew)
	})
}

func culprits(f *slipwayv1.Finding) []string {
	if objects := f.GetObjects(); f.GetOmitted() == 0 && len(objects) > 0 {
		return objects[:1]
	}
	return f.GetObjects()
}
