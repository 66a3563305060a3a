package reconcile

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/riverqueue/river"

	"github.com/slipway/slipway/internal/change"
	"github.com/slipway/slipway/internal/gke"
	"github.com/slipway/slipway/internal/store"
)

// commitTimeout is how long a pass may take to store its outcome, even after its job's time is up.
const commitTimeout = 5 * time.Second

// jobTimeout fits a pass's write or inspection, or a sweep's two lists, and a few prompt reads besides.
// It is no longer, because River has no heartbeat: a dead worker's job is taken over only
// once its time is up, at the leader's next check, which comes every 30 seconds.
func (r *Reconciler) jobTimeout() time.Duration {
	return max(r.options.WriteTimeout, gke.InspectionTimeout, 2*r.gke.ReadTimeout()) + 5*time.Second
}

// pollInterval is how often River looks for jobs whose snooze is over.
const pollInterval = 150 * time.Millisecond

// Run works on jobs until ctx ends, and then lets the passes under way finish.
// With pollOnly it does not LISTEN, which a pooler in transaction mode breaks.
func (r *Reconciler) Run(ctx context.Context, pollOnly bool) error {
	workers := river.NewWorkers()
	river.AddWorker(workers, &clusterWorker{Reconciler: r})
	river.AddWorker(workers, &sweepWorker{Reconciler: r})
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, _ *river.Job[purgeJob]) error { return r.store.Purge(ctx) }))
	client, err := r.store.NewWorkerClient(&river.Config{
		Workers: workers,
		Queues: map[string]river.QueueConfig{
			store.ClusterQueue: {MaxWorkers: maxPasses},
			store.ProjectQueue: {MaxWorkers: 8},
		},
		PeriodicJobs: []*river.PeriodicJob{river.NewPeriodicJob(river.PeriodicInterval(time.Hour), func() (river.JobArgs, *river.InsertOpts) {
			return purgeJob{}, &river.InsertOpts{Queue: store.ProjectQueue, MaxAttempts: 3}
		}, &river.PeriodicJobOpts{RunOnStart: true})},
		FetchCooldown: store.FetchCooldown, FetchPollInterval: pollInterval, PollOnly: pollOnly,
		JobTimeout: r.jobTimeout(), RescueStuckJobsAfter: r.jobTimeout() + commitTimeout, SoftStopTimeout: r.jobTimeout(),
		CompletedJobRetentionPeriod: time.Minute,
		Logger:                      slog.New(warningsOnly{r.log.Handler()}),
	})
	if err != nil {
		return fmt.Errorf("set up the workers: %w", err)
	}
	if err := client.Start(ctx); err != nil {
		if ctx.Err() != nil {
			return nil //nolint:nilerr // stopped before it had started
		}
		return fmt.Errorf("start the workers: %w", err)
	}
	// Due times are in the database and every replica looks, so nothing waits for a leader.
	var loops sync.WaitGroup
	loops.Go(func() {
		r.repeat(ctx, "cannot start the jobs that are due", func() error { return r.store.StartDueJobs(ctx, r.options.SweepInterval) })
	})
	door := change.NewDoor(r.store, r.gke)
	loops.Go(func() {
		r.repeat(ctx, "cannot release the held operations that are due", func() error { return door.ReleaseDue(ctx, r.options.Rules) })
	})
	loops.Go(func() { r.runRollouts(ctx, door) })
	fleet := &judge{Reconciler: r}
	loops.Go(func() { r.repeat(ctx, "cannot judge the fleet", func() error { return fleet.look(ctx) }) })
	loops.Wait()
	<-client.Stopped()
	return nil
}

// repeat does something about once a second until ctx ends. It logs the first of each run of failures.
func (r *Reconciler) repeat(ctx context.Context, trouble string, do func() error) {
	ticker := time.NewTicker(min(r.options.SweepInterval, time.Second))
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := do()
		if err != nil && !failing && ctx.Err() == nil {
			r.log.ErrorContext(ctx, trouble, "error", err)
		}
		failing = err != nil
	}
}

type clusterWorker struct {
	river.WorkerDefaults[store.ClusterJob]
	*Reconciler
}

func (w *clusterWorker) Work(ctx context.Context, job *river.Job[store.ClusterJob]) error {
	next, err := w.Pass(ctx, w.Stored(func(ctx context.Context, tx *store.Tx) error { return tx.Complete(ctx, job) }), job.Args.UID)
	switch {
	case err != nil:
		// A snooze, unlike an error, uses up no attempt, and the job must outlast any outage.
		w.log.ErrorContext(ctx, "a pass failed", "uid", job.Args.UID, "error", err)
		return river.JobSnooze(jittered(2 * time.Second))
	case next.Again:
		return river.JobSnooze(next.After)
	default:
		return nil
	}
}

// NextRetry applies after a panic or a rescue.
func (*clusterWorker) NextRetry(*river.Job[store.ClusterJob]) time.Time {
	return time.Now().Add(time.Second)
}

type sweepWorker struct {
	river.WorkerDefaults[store.SweepJob]
	*Reconciler
}

func (w *sweepWorker) Work(ctx context.Context, job *river.Job[store.SweepJob]) error {
	if err := w.Sweep(ctx, job.Args.Project); err != nil { // the next sweep is the retry
		w.log.WarnContext(ctx, "a sweep failed", "project", job.Args.Project, "error", err)
	}
	return nil
}

// NextRetry applies after a panic or a rescue.
func (*sweepWorker) NextRetry(*river.Job[store.SweepJob]) time.Time {
	return time.Now().Add(time.Second)
}

type purgeJob struct{}

func (purgeJob) Kind() string { return "purge" }

// warningsOnly leaves out River's routine chatter.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}
