package reconcile

import (
	"context"
	"path"
	"sync"
	"time"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/gke"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store"
)

const (
	// maxPolledSingly is how many of a project's operations are asked for one by one. For more,
	// one list serves all. It is not used for fewer, as it has every one that GKE remembers.
	maxPolledSingly = 3
	// maxUnlisted is how long lists may fail to show an operation before its job asks for it.
	maxUnlisted = 10 * time.Second
	// minWatch is the least time for which a job leaves an operation to the watcher. It is above maxSnooze, so the job ends.
	minWatch = 15 * time.Second
	// watchInterval is how often the watcher sees whether a project is due.
	watchInterval = 50 * time.Millisecond
)

// A watch is one of GKE's operations that a cluster waits for.
type watch struct {
	uid       string
	name      spec.Name
	operation string
	// sent is when its write was made, and until is when its job is due anyway.
	sent, until time.Time
	// asked is when GKE was last asked about it, and running when GKE last showed that it runs.
	asked, running time.Time
}

// watchOf returns the watch that can stand in for the job after an outcome, or nil.
func watchOf(out cluster.Outcome, now time.Time) *watch {
	r, call := out.Record, out.Record.RunningCall()
	if call == nil || out.Effect != nil || r.Wake != r.ObservedWake {
		return nil
	}
	until := now.Add(min(max(now.Sub(call.Sent), minWatch), store.WatchdogDelay))
	return &watch{uid: r.UID(), name: r.Name, operation: call.Operation, sent: call.Sent, until: until, asked: now, running: now}
}

func (x *watch) due(now time.Time) bool {
	return now.Sub(x.asked) >= cluster.PollDelay(x.asked.Sub(x.sent))
}

// watches is those of one project, by their cluster's uid.
type watches map[string]*watch

// A watcher waits for GKE's operations in place of their clusters' jobs, and starts a job when
// there is something for it to see. It only saves work, and may be lost with its process: each
// job is due again after a while, and then asks GKE itself.
type watcher struct {
	gke *gke.Client

	mu       sync.Mutex
	projects map[string]watches
}

func newWatcher(client *gke.Client) *watcher {
	return &watcher{gke: client, projects: map[string]watches{}}
}

// add takes a watch on, unless its cluster has one that has run more lately.
func (w *watcher) add(x *watch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	project := x.name.Project
	if w.projects[project] == nil {
		w.projects[project] = watches{}
	}
	if other := w.projects[project][x.uid]; other == nil || x.running.After(other.running) {
		w.projects[project][x.uid] = x
	}
}

// takeDue removes and returns the watches of each project in which one is due.
func (w *watcher) takeDue(now time.Time) map[string]watches {
	w.mu.Lock()
	defer w.mu.Unlock()
	due := map[string]watches{}
	for project, all := range w.projects {
		for _, x := range all {
			if x.due(now) {
				due[project] = all
				delete(w.projects, project)
				break
			}
		}
	}
	return due
}

// run watches until ctx ends. It calls start with the clusters whose jobs should go on.
func (w *watcher) run(ctx context.Context, start func(uids []string)) {
	var looks sync.WaitGroup
	defer looks.Wait()
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			for project, all := range w.takeDue(now) {
				looks.Go(func() {
					if uids := w.look(ctx, project, all); len(uids) > 0 {
						start(uids)
					}
				})
			}
		}
	}
}

// look asks GKE about a project's watches. It keeps those that go on, and returns the clusters of the others.
func (w *watcher) look(ctx context.Context, project string, all watches) (uids []string) {
	now, done := time.Now(), w.ask(ctx, project, all)
	for _, x := range all {
		ended, shown := done[path.Base(x.operation)]
		if x.asked = now; shown {
			x.running = now
		}
		switch {
		case ended || now.Sub(x.running) > maxUnlisted:
			uids = append(uids, x.uid)
		case now.Before(x.until):
			w.add(x)
		}
	}
	return uids
}

// ask returns, by id, whether each operation that GKE shows is done. One that GKE
// refuses to show counts as done, so that its job deals with the refusal.
func (w *watcher) ask(ctx context.Context, project string, all watches) map[string]bool {
	if len(all) > maxPolledSingly {
		done, _ := w.gke.OperationsDone(ctx, project) // after maxUnlisted the jobs ask, and report what is wrong
		return done
	}
	done := map[string]bool{}
	for _, x := range all {
		polled := w.gke.Poll(ctx, x.name, cluster.Poll{Operation: x.operation})
		done[path.Base(x.operation)] = polled.Err != nil || polled.Operation.Done
	}
	return done
}
