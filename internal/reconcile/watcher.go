package reconcile

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/gke"
)

// watchInterval is how often the watcher sees whether there is anything to ask.
const watchInterval = 50 * time.Millisecond

// A watcher waits for GKE's operations in place of their clusters' jobs, and starts a job when
// there is something for it to see. It only saves work, and may be lost with its process: each
// job is due again after a while, and then asks GKE itself.
type watcher struct {
	gke *gke.Client
	log *slog.Logger

	mu       sync.Mutex
	projects map[string]*watchlist
	// asking has the projects whose last question is not answered yet.
	asking map[string]bool
}

func newWatcher(client *gke.Client, log *slog.Logger) *watcher {
	return &watcher{gke: client, log: log, projects: map[string]*watchlist{}, asking: map[string]bool{}}
}

// add takes a watch on, in place of any other that its cluster has.
func (w *watcher) add(x *watch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	project := x.name.Project
	if w.projects[project] == nil {
		w.projects[project] = newWatchlist()
	}
	w.projects[project].byUID[x.uid] = x
}

// run watches until ctx ends. It calls start with the clusters whose jobs should go on.
func (w *watcher) run(ctx context.Context, start func(uids []string)) {
	var asks sync.WaitGroup
	defer asks.Wait()
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			for project, q := range w.questions(now) {
				asks.Go(func() {
					if ended := w.note(project, q, w.ask(ctx, project, q)); len(ended) > 0 {
						start(ended)
					}
				})
			}
		}
	}
}

// questions returns what to ask now, by project. Each must be followed by a note.
func (w *watcher) questions(now time.Time) map[string]*question {
	w.mu.Lock()
	defer w.mu.Unlock()
	all := map[string]*question{}
	for project, list := range w.projects {
		if w.asking[project] {
			continue
		}
		if q := list.next(now); q != nil {
			all[project], w.asking[project] = q, true
		} else if len(list.byUID) == 0 && now.After(list.nextList) {
			delete(w.projects, project)
		}
	}
	return all
}

func (w *watcher) note(project string, q *question, a answer) (ended []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.asking, project)
	return w.projects[project].note(q, a, time.Now())
}

// ask puts a question to GKE. A single operation that GKE refuses to show counts as
// done, so that its job deals with the refusal.
func (w *watcher) ask(ctx context.Context, project string, q *question) answer {
	if q.list {
		done, err := w.gke.OperationsDone(ctx, project)
		if err != nil && ctx.Err() == nil {
			w.log.WarnContext(ctx, "cannot list a project's operations, so their ends may be noticed late", "project", project, "error", err)
		}
		return answer{done: done, listErr: err}
	}
	var calls sync.WaitGroup
	polled := make([]cluster.Polled, len(q.single))
	for i, x := range q.single {
		calls.Go(func() { polled[i] = w.gke.Poll(ctx, x.name, cluster.Poll{Operation: x.operation}) })
	}
	calls.Wait()
	done := map[string]bool{}
	for i, x := range q.single {
		done[x.id()] = polled[i].Err != nil || polled[i].Operation.Done
	}
	return answer{done: done}
}
