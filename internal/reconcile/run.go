package reconcile

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/riverqueue/river"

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

// How often River looks for jobs: when it is told of them and this only makes up for a lost notification, and when it is not.
const (
	spareFetchInterval = 5 * time.Second
	soleFetchInterval  = 150 * time.Millisecond
)

// Run works on jobs until ctx ends, and then lets the passes under way finish.
// With pollOnly it does not LISTEN, which a pooler in transaction mode breaks.
func (r *Reconciler) Run(ctx context.Context, pollOnly bool) error {
	fetchInterval := spareFetchInterval
	if pollOnly {
		fetchInterval = soleFetchInterval
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, &clusterWorker{Reconciler: r})
	river.AddWorker(workers, &sweepWorker{Reconciler: r})
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, _ *river.Job[store.PurgeJob]) error { return r.store.Purge(ctx) }))
	client, err := r.store.NewWorkerClient(&river.Config{
		Workers: workers,
		Queues: map[string]river.QueueConfig{
			store.ClusterQueue: {MaxWorkers: maxPasses},
			store.ProjectQueue: {MaxWorkers: maxSweeps},
		},
		PeriodicJobs: []*river.PeriodicJob{river.NewPeriodicJob(river.PeriodicInterval(time.Hour), func() (river.JobArgs, *river.InsertOpts) {
			return store.PurgeJob{}, nil
		}, &river.PeriodicJobOpts{RunOnStart: true})},
		FetchCooldown: store.FetchCooldown, FetchPollInterval: fetchInterval, PollOnly: pollOnly,
		JobTimeout: r.jobTimeout(), RescueStuckJobsAfter: r.jobTimeout() + commitTimeout, SoftStopTimeout: r.jobTimeout(),
		CompletedJobRetentionPeriod: time.Minute,
		Logger:                      slog.New(warningsOnly{r.log.Handler()}),
	})
	if err != nil {
		return fmt.Errorf("set up the workers: %w", err)
	}
	r.watcher = newWatcher(r.gke, r.log)
	snoozed, unsubscribe := client.Subscribe(river.EventKindJobSnoozed)
	defer unsubscribe()
	if err := client.Start(ctx); err != nil {
		if ctx.Err() != nil {
			return nil // stopped before it had started
		}
		return fmt.Errorf("start the workers: %w", err)
	}
	// A watcher is lost with its process. So a worker takes over from the one before it, and hands over to the others.
	r.rewatch(ctx)
	defer r.rewatch(ctx)

	// It goes on watching while it drains, for the other workers.
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	var loops sync.WaitGroup
	loops.Go(func() {
		for event := range snoozed { // until the client has stopped
			r.store.AnnounceJobs(event.Job.ScheduledAt)
		}
	})
	loops.Go(func() {
		r.watcher.run(watching, func(uids []string) {
			if err := r.store.StartJobs(watching, uids); err != nil && watching.Err() == nil {
				r.log.ErrorContext(ctx, "cannot start the jobs whose operations have ended", "error", err)
			}
		})
	})
	r.followDueTimes(ctx)
	<-client.Stopped()
	stopWatching()
	loops.Wait()
	return nil
}

// rewatch has a job look now at each of GKE's operations that is being waited for.
func (r *Reconciler) rewatch(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
	defer cancel()
	_ = r.store.MakePollingClustersDue(ctx) // each is due within a minute anyway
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

// warningsOnly leaves out River's routine chatter.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}
