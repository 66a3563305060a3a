package reconcile

import (
	"context"
	"sync"
	"time"

	"github.com/slipway/slipway/internal/change"
	"github.com/slipway/slipway/internal/store"
)

// followDueTimes does the work whose time has come, until ctx ends. Due times are in the database and every
// replica looks, so nothing waits for a leader. One query a second serves all the kinds of work.
func (r *Reconciler) followDueTimes(ctx context.Context) {
	var (
		loops     sync.WaitGroup
		listeners []chan store.Due
	)
	defer loops.Wait()
	listen := func(loop func(<-chan store.Due)) {
		news := make(chan store.Due)
		listeners = append(listeners, news)
		loops.Go(func() { loop(news) })
	}
	onDue := func(trouble string, do func(store.Due) error) {
		listen(func(news <-chan store.Due) { repeat(ctx, news, r.firstFailure(ctx, trouble), do) })
	}
	door, fleet := change.NewDoor(r.store, r.gke), &judge{Reconciler: r}
	onDue("cannot start the jobs that are due", func(due store.Due) error { return r.store.StartDueJobs(ctx, due, r.options.SweepInterval) })
	onDue("cannot judge the fleet", func(due store.Due) error { return fleet.look(ctx, due) })
	onDue("cannot release the held operations that are due", func(due store.Due) error {
		if !due.Holds {
			return nil
		}
		return door.ReleaseDue(ctx, r.options.Rules)
	})
	listen(func(news <-chan store.Due) { r.runRollouts(ctx, door, news) })

	ticker := time.NewTicker(min(r.options.SweepInterval, time.Second))
	defer ticker.Stop()
	repeat(ctx, ticker.C, r.firstFailure(ctx, "cannot find the work that is due"), func(time.Time) error {
		due, err := r.store.Due(ctx, r.options.SweepInterval)
		if err != nil {
			return err
		}
		// Another worker may have put them off and died; or it is of an earlier release, and would take each back again first.
		for _, wait := range due.JobsIn {
			r.store.AnnounceJobs(time.Now().Add(wait))
		}
		for _, news := range listeners {
			select {
			case news <- due:
			default: // it is at work, and hears the next time
			}
		}
		return nil
	})
}

// repeat does something with each value until ctx ends, and reports how that went.
func repeat[T any](ctx context.Context, values <-chan T, report func(error), do func(T) error) {
	for {
		select {
		case <-ctx.Done():
			return
		case value := <-values:
			report(do(value))
		}
	}
}

// firstFailure returns a function that logs the first of each run of errors.
func (r *Reconciler) firstFailure(ctx context.Context, trouble string) func(error) {
	failing := false
	return func(err error) {
		if err != nil && !failing && ctx.Err() == nil {
			r.log.ErrorContext(ctx, trouble, "error", err)
		}
		failing = err != nil
	}
}
