package change

import (
	"context"
	"sync"

	"github.com/slipway/slipway/internal/spec"
)

// turns lets one change to a cluster into the database at a time. The others would
// only wait for its lock there, and a flood of them would hold every connection.
type turns struct {
	mu sync.Mutex
	// taken has a channel for each cluster whose turn is taken, which is closed when that ends.
	taken map[spec.Name]chan struct{}
}

// take waits for the cluster's turn. Calling done ends it.
func (t *turns) take(ctx context.Context, name spec.Name) (done func(), err error) {
	for {
		t.mu.Lock()
		ended, isTaken := t.taken[name]
		if !isTaken {
			if t.taken == nil {
				t.taken = map[spec.Name]chan struct{}{}
			}
			t.taken[name] = make(chan struct{})
		}
		t.mu.Unlock()
		if !isTaken {
			return func() { t.end(name) }, nil
		}
		select {
		case <-ended:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (t *turns) end(name spec.Name) {
	t.mu.Lock()
	defer t.mu.Unlock()
	close(t.taken[name])
	delete(t.taken, name)
}
