// Package field addresses the parts of a Cluster by path, and compares, merges
// and copies them. It works from the descriptors of the messages, so a
// new field needs nothing here.
package field

import (
	"slices"
	"strings"
)

// A Path names a part of a Cluster as users see it: JSON names joined by dots,
// with map keys and the names of pools and exclusions in brackets, as in
// spec.nodePools[general].labels[tier].
type Path string

// The paths of the whole spec, and of the one list beside the pools whose elements have names.
const (
	Spec       Path = "spec"
	Exclusions Path = "spec.maintenance.exclusions"
)

// Child returns the path of the named field inside p.
func (p Path) Child(name string) Path {
	if p == "" {
		return Path(name)
	}
	return p + "." + Path(name)
}

// Key returns the path of one entry of the map or named list at p.
func (p Path) Key(key string) Path { return p + "[" + Path(key) + "]" }

// Covers reports whether q is p or lies inside it.
func (p Path) Covers(q Path) bool {
	if len(q) <= len(p) {
		return q == p
	}
	return (q[len(p)] == '.' || q[len(p)] == '[') && q[:len(p)] == p
}

// Overlaps reports whether either path covers the other.
func (p Path) Overlaps(q Path) bool { return p.Covers(q) || q.Covers(p) }

// Pool returns the path of the named node pool.
func Pool(name string) Path { return Spec.Child("nodePools").Key(name) }

// PoolName returns the name of the node pool that p lies in, if any.
func (p Path) PoolName() (name string, ok bool) {
	rest, ok := strings.CutPrefix(string(p), "spec.nodePools[")
	if !ok {
		return "", false
	}
	name, _, ok = strings.Cut(rest, "]")
	return name, ok
}

// Element returns the path of the pool or exclusion that p lies inside, if any.
func (p Path) Element() (Path, bool) {
	if end := strings.Index(string(p), "]."); end >= 0 {
		return p[:end+1], true
	}
	return "", false
}

// A Set is the parts of a Cluster that any of its paths covers. Covers and
// Overlaps read all of it, so in a loop ask its Index instead.
type Set []Path

// Covers reports whether all of p is in the set.
func (s Set) Covers(p Path) bool {
	return slices.ContainsFunc(s, func(q Path) bool { return q.Covers(p) })
}

// Overlaps reports whether any of p is in the set.
func (s Set) Overlaps(p Path) bool { return slices.ContainsFunc(s, p.Overlaps) }

// Union returns the paths of both sets, sorted and without repeats.
func (s Set) Union(other Set) Set {
	all := slices.Concat(s, other)
	slices.Sort(all)
	return slices.Compact(all)
}

// Without returns the paths of s that do not overlap other.
func (s Set) Without(other Set) Set {
	return slices.DeleteFunc(slices.Clone(s), other.overlapTest(len(s)))
}

// Within returns the paths of s that overlap other.
func (s Set) Within(other Set) (within Set) {
	overlaps := other.overlapTest(len(s))
	for _, p := range s {
		if overlaps(p) {
			within = append(within, p)
		}
	}
	return within
}

// overlapTest returns the cheaper way to ask Overlaps so many times.
func (s Set) overlapTest(queries int) func(Path) bool {
	const worthAnIndex = 16
	if min(len(s), queries) < worthAnIndex {
		return s.Overlaps
	}
	return s.Index().Overlaps
}

func (s Set) String() string {
	names := make([]string, len(s))
	for i, p := range s {
		names[i] = string(p)
	}
	return strings.Join(names, ", ")
}
