package inspect

import (
	"iter"
	"math/bits"
	"slices"
)

// A podSet has a bit for each pod of an index. Rules reason about whole sets, 64 pods
// at a step, because matching each pod with each policy is too slow in a large cluster.
type podSet []uint64

func (s podSet) put(i int) { s[i/64] |= 1 << (i % 64) }

func (s podSet) drop(i int) { s[i/64] &^= 1 << (i % 64) }

// add, remove and keep change s. The first two take a nil set for an empty one.
func (s podSet) add(t podSet) {
	for i, word := range t {
		s[i] |= word
	}
}

func (s podSet) remove(t podSet) {
	for i, word := range t {
		s[i] &^= word
	}
}

func (s podSet) keep(t podSet) {
	for i := range s {
		s[i] &= t[i]
	}
}

func (s podSet) and(t podSet) podSet {
	both := slices.Clone(s)
	both.keep(t)
	return both
}

func (s podSet) without(t podSet) podSet {
	rest := slices.Clone(s)
	rest.remove(t)
	return rest
}

func (s podSet) overlaps(t podSet) bool {
	for i, word := range t {
		if s[i]&word != 0 {
			return true
		}
	}
	return false
}

func (s podSet) empty() bool { return !s.overlaps(s) }

func (s podSet) positions() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(i*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}
