package reconcile

import "sync"

// A process runs this many passes at once, and lets one project have a quarter
// of them: a project whose calls hang must leave workers for the others.
const (
	maxPasses           = 128
	maxPassesPerProject = maxPasses / 4
)

// A bulkhead counts the passes under way in each project.
type bulkhead struct {
	mu     sync.Mutex
	passes map[string]int
}

// enter reports whether the project has room. If so, leave must follow.
func (b *bulkhead) enter(project string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.passes[project] == maxPassesPerProject {
		return false
	}
	if b.passes == nil {
		b.passes = map[string]int{}
	}
	b.passes[project]++
	return true
}

func (b *bulkhead) leave(project string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.passes[project]--; b.passes[project] == 0 {
		delete(b.passes, project)
	}
}
