package store

import (
	"context"
	"sync"
	"time"
)

// announceInterval is how close together announcements of jobs can be.
const announceInterval = 50 * time.Millisecond

// An announcer tells the workers that a cluster's job is ready, so that they need to poll only
// seldom. River itself says nothing when a snooze ends, and leaves out the notification
// of a job that follows another within the FetchCooldown, though that may commit later.
type announcer struct {
	mu      sync.Mutex
	planned map[int64]bool // by Unix milliseconds
}

// AnnounceJobs has the workers look for clusters' jobs soon after the given time.
func (s *Store) AnnounceJobs(at time.Time) {
	if s.announcer == nil {
		return
	}
	a, at := s.announcer, at.Truncate(announceInterval).Add(announceInterval)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.planned[at.UnixMilli()] {
		return
	}
	a.planned[at.UnixMilli()] = true
	time.AfterFunc(time.Until(at), func() {
		a.mu.Lock()
		delete(a.planned, at.UnixMilli())
		a.mu.Unlock()
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = s.q.NotifyQueue(ctx, ClusterQueue) // without it, the job waits for the next poll
	})
}
