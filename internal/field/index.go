package field

import "iter"

// An Index is a Set arranged as a tree, so that a query costs the length of its
// path and not the size of the set. Use one to ask about many paths. The zero
// value is empty.
type Index struct {
	whole bool              // everything from here down is in the set
	parts map[string]*Index // by the next segment of the path
}

// Index returns an index of the set's paths.
func (s Set) Index() *Index {
	x := &Index{}
	x.Add(s...)
	return x
}

// Add puts the paths in the index.
func (x *Index) Add(paths ...Path) {
	for _, p := range paths {
		node := x
		for start, end := range p.segments() {
			node = node.ensurePart(string(p[start:end]))
		}
		node.whole = true
	}
}

func (x *Index) ensurePart(segment string) *Index {
	part := x.parts[segment]
	if part == nil {
		if x.parts == nil {
			x.parts = map[string]*Index{}
		}
		part = &Index{}
		x.parts[segment] = part
	}
	return part
}

// Covers reports whether all of p is in the index.
func (x *Index) Covers(p Path) bool {
	node := x.find(p)
	return node != nil && node.whole
}

// Overlaps reports whether any of p is in the index.
func (x *Index) Overlaps(p Path) bool { return x.find(p) != nil }

// find returns the first whole node on the way to p, or else p's own, or nil.
func (x *Index) find(p Path) *Index {
	for start, end := range p.segments() {
		if x = x.parts[string(p[start:end])]; x == nil || x.whole {
			break
		}
	}
	return x
}

// segments yields the bounds of the pieces of p, cut before each dot and each
// opening bracket, as those are where a path that covers p can end.
func (p Path) segments() iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		start := 0
		for end := range len(p) + 1 {
			if end < len(p) && p[end] != '.' && p[end] != '[' {
				continue
			}
			if !yield(start, end) {
				return
			}
			start = end
		}
	}
}

// Lineage yields every path that covers p, from the shortest to p itself.
func (p Path) Lineage() iter.Seq[Path] {
	return func(yield func(Path) bool) {
		for _, end := range p.segments() {
			if !yield(p[:end]) {
				return
			}
		}
	}
}
