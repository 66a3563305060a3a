package cli

import (
	"cmp"
	"iter"
)

// maxPage is the most that the server returns at once.
const maxPage = 1000

// pageSize returns the size that fetches up to limit items in the fewest calls. A limit of 0 is none.
func pageSize(limit int) int32 { return int32(min(cmp.Or(limit, maxPage), maxPage)) }

// collect returns up to limit items; all of them if that is 0.
func collect[T any](items iter.Seq2[T, error], limit int) (all []T, _ error) {
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		if all = append(all, item); len(all) == limit {
			break
		}
	}
	return all, nil
}
