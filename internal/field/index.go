package field

import (
	"iter"
	"strings"
)

// An Index is a Set arranged so that a query costs the length of its path and
// not the size of the set. Use one to ask about many paths. The zero value is empty.
type Index struct {
	// whole is true for the paths of the set, and false for those that only lead to one.
	whole map[Path]bool
}

// Index returns an index of the set's paths.
func (s Set) Index() *Index {
	x := &Index{}
	x.Add(s...)
	return x
}

// Add puts the paths in the index.
func (x *Index) Add(paths ...Path) {
	if x.whole == nil {
		x.whole = make(map[Path]bool, len(paths))
	}
	for _, p := range paths {
		x.whole[p] = true
		for outer, ok := p.parent(); ok && !x.has(outer); outer, ok = outer.parent() {
			x.whole[outer] = false
		}
	}
}

func (x *Index) has(p Path) bool {
	_, ok := x.whole[p]
	return ok
}

// Covers reports whether all of p is in the index.
func (x *Index) Covers(p Path) bool {
	for outer := range p.Lineage() {
		if whole, ok := x.whole[outer]; whole || !ok {
			return whole
		}
	}
	return false
}

// Overlaps reports whether any of p is in the index.
func (x *Index) Overlaps(p Path) bool { return x.has(p) || x.Covers(p) }

// parent returns the longest other path that covers p.
func (p Path) parent() (Path, bool) {
	end := strings.LastIndexAny(string(p), ".[")
	return p[:max(end, 0)], end >= 0
}

// Lineage yields every path that covers p, from the shortest to p itself.
func (p Path) Lineage() iter.Seq[Path] {
	return func(yield func(Path) bool) {
		for end := range len(p) {
			if (p[end] == '.' || p[end] == '[') && !yield(p[:end]) {
				return
			}
		}
		yield(p)
	}
}
