//go:build chaos

package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// A report is what the run has seen. Anyone may add to it at any time.
type report struct {
	mu         sync.Mutex
	counts     map[string]int
	violations []string
}

func (r *report) violate(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.violations = append(r.violations, fmt.Sprintf(format, args...))
}

func (r *report) count(what string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts[what]++
}

// tally returns the counts, one to a line.
func (r *report) tally() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var lines []string
	for _, what := range slices.Sorted(maps.Keys(r.counts)) {
		lines = append(lines, fmt.Sprintf("%6d %s", r.counts[what], what))
	}
	return strings.Join(lines, "\n")
}
