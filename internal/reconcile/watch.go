package reconcile

import (
	"maps"
	"path"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store"
)

const (
	// minWatch is the least time for which a job leaves an operation to the watcher. It is above maxSnooze, so the job ends.
	minWatch = 15 * time.Second
	// listThreshold is how many of a project's operations must be waited for before one list serves
	// them all. It is not used for fewer, as it has every operation that GKE remembers.
	listThreshold = 4
	// listRetryDelay is how long lists are left alone after one has failed.
	listRetryDelay = 30 * time.Second
	// pollsPerSecond bounds how many of a project's operations are asked for one by one.
	pollsPerSecond = 10
)

// A watch is one of GKE's operations that a cluster waits for.
type watch struct {
	uid       string
	name      spec.Name
	operation string
	// sent is when its write was made, and shown when GKE last showed that it runs.
	sent, shown time.Time
	// until is when the watch ends, because the cluster's job is due anyway.
	until time.Time
}

// watchOf returns the watch that can stand in for the job after an outcome, or nil.
func watchOf(out cluster.Outcome, now time.Time) *watch {
	r, call := out.Record, out.Record.RunningCall()
	if call == nil || out.Effect != nil || r.Wake != r.ObservedWake {
		return nil
	}
	until := now.Add(min(max(now.Sub(call.Sent), minWatch), store.WatchdogDelay))
	return &watch{uid: r.UID(), name: r.Name, operation: call.Operation, sent: call.Sent, shown: now, until: until}
}

// id is what GKE's list calls the operation.
func (x *watch) id() string { return path.Base(x.operation) }

// A watchlist is the watches of one project. It decides what to ask GKE, and does no I/O.
type watchlist struct {
	byUID    map[string]*watch
	nextList time.Time
	polls    *rate.Limiter
}

func newWatchlist() *watchlist {
	return &watchlist{byUID: map[string]*watch{}, polls: rate.NewLimiter(pollsPerSecond, pollsPerSecond)}
}

// A question asks for the project's list of operations, or for some single ones.
type question struct {
	list   bool
	single []*watch
}

// An answer says, by id, whether each operation that GKE showed is done.
type answer struct {
	done    map[string]bool
	listErr error
}

// next returns what to ask now, or nil. Operations are polled singly if they are few, if their
// writes are so young that they are due between two lists, or if the list does not show them.
func (l *watchlist) next(now time.Time) *question {
	maps.DeleteFunc(l.byUID, func(_ string, x *watch) bool { return !now.Before(x.until) })
	var due []*watch
	for _, x := range l.byUID {
		if now.Sub(x.shown) >= cluster.PollDelay(x.shown.Sub(x.sent)) {
			due = append(due, x)
		}
	}
	if len(due) > 0 && len(l.byUID) >= listThreshold && !now.Before(l.nextList) {
		return &question{list: true}
	}
	slices.SortFunc(due, func(a, b *watch) int { return a.shown.Compare(b.shown) })
	if due = due[:min(len(due), int(l.polls.TokensAt(now)))]; len(due) == 0 {
		return nil
	}
	l.polls.AllowN(now, len(due))
	return &question{single: due}
}

// note takes in an answer. It drops the watches whose operations have ended, and returns their clusters.
func (l *watchlist) note(q *question, a answer, now time.Time) (ended []string) {
	if a.listErr != nil {
		l.nextList = now.Add(listRetryDelay)
	} else if q.list {
		l.nextList = now.Add(cluster.MaxPollDelay) // from the answer, or slow lists would leave no time for polls
	}
	for uid, x := range l.byUID {
		if done, shown := a.done[x.id()]; done {
			delete(l.byUID, uid)
			ended = append(ended, uid)
		} else if shown {
			x.shown = now
		}
	}
	return ended
}
