package plan

import "slices"

func mapped[A, B any](list []A, f func(A) B) []B {
	out := slices.Grow([]B(nil), len(list))
	for _, a := range list {
		out = append(out, f(a))
	}
	return out
}

// where returns the members of a list that keep accepts.
func where[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(v T) bool { return !keep(v) })
}

// firstOfEach returns the members of a list whose key no earlier member has.
func firstOfEach[T any, K comparable](list []T, key func(T) K) []T {
	seen := make(map[K]bool, len(list))
	return where(list, func(v T) bool {
		k := key(v)
		first := !seen[k]
		seen[k] = true
		return first
	})
}

func setOf[T comparable](list []T) map[T]bool {
	set := make(map[T]bool, len(list))
	for _, v := range list {
		set[v] = true
	}
	return set
}
