package store

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertype"

	"github.com/slipway/slipway/internal/store/db"
)

// The queues. Sweeps have their own, so that neither kind of job starves the other.
const (
	ClusterQueue = "clusters"
	ProjectQueue = "projects"
)

// FetchCooldown is the least time between two fetches of jobs, and between two
// notifications of new ones.
const FetchCooldown = 20 * time.Millisecond

// WatchdogDelay is how soon a cluster that has a job is due again, in case River
// has given up on that job.
const WatchdogDelay = time.Minute

// A ClusterJob looks after one cluster. It is level-triggered: all its state
// is in the record, and there is at most one for a cluster at any time.
type ClusterJob struct {
	UID string `json:"uid"`
}

// Kind implements river.JobArgs.
func (ClusterJob) Kind() string { return "cluster" }

// InsertOpts implements river.JobArgsWithInsertOpts.
func (ClusterJob) InsertOpts() river.InsertOpts { return oneAtATime(ClusterQueue) }

// A SweepJob compares one project in GKE with the records.
type SweepJob struct {
	Project string `json:"project"`
}

// Kind implements river.JobArgs.
func (SweepJob) Kind() string { return "sweep" }

// InsertOpts implements river.JobArgsWithInsertOpts.
func (SweepJob) InsertOpts() river.InsertOpts { return oneAtATime(ProjectQueue) }

// A PurgeJob runs Purge.
type PurgeJob struct{}

// Kind implements river.JobArgs.
func (PurgeJob) Kind() string { return "purge" }

// InsertOpts implements river.JobArgsWithInsertOpts. If two ran at once, one could mark an
// operation as kept for a request id that the other has just deleted.
func (PurgeJob) InsertOpts() river.InsertOpts {
	options := oneAtATime(ProjectQueue)
	options.MaxAttempts = 3
	return options
}

// oneAtATime leaves out the completed state, which River's default includes:
// that would drop every insert until the finished job is cleaned up.
func oneAtATime(queue string) river.InsertOpts {
	return river.InsertOpts{Queue: queue, UniqueOpts: river.UniqueOpts{ByArgs: true, ByState: []rivertype.JobState{
		rivertype.JobStateAvailable, rivertype.JobStatePending, rivertype.JobStateRunning,
		rivertype.JobStateScheduled, rivertype.JobStateRetryable,
	}}}
}

// NewWorkerClient returns a River client on the store's connections.
func (s *Store) NewWorkerClient(config *river.Config) (*river.Client[pgx.Tx], error) {
	return river.NewClient(riverpgxv5.New(s.pool), config)
}

// StartJob makes sure that the cluster's job runs after this transaction, which
// must have changed the cluster's row. A job that is running sees that when it commits.
func (t *Tx) StartJob(ctx context.Context, uid string) error { return t.startJobs(ctx, []string{uid}) }

// StartJobs starts those of the clusters' jobs that are not running.
func (s *Store) StartJobs(ctx context.Context, uids []string) error {
	slices.Sort(uids) // so that two workers lock them in the same order
	return s.Update(ctx, func(tx *Tx) error { return tx.startJobs(ctx, uids) })
}

func (t *Tx) startJobs(ctx context.Context, uids []string) error {
	inserted, err := insertJobs(ctx, t, uids, func(uid string) river.JobArgs { return ClusterJob{UID: uid} })
	t.jobIsDue = t.jobIsDue || len(inserted) > 0
	for _, result := range inserted {
		if err == nil && result.UniqueSkippedAsDuplicate && result.Job.State != rivertype.JobStateRunning {
			_, err = t.jobs.JobRetryTx(ctx, t.conn.tx, result.Job.ID) // cuts a snooze short
		}
	}
	return err
}

func insertJobs(ctx context.Context, t *Tx, keys []string, jobOf func(key string) river.JobArgs) ([]*rivertype.JobInsertResult, error) {
	if err := t.conn.flush(ctx); err != nil || len(keys) == 0 { // a job comes last in the order of locks
		return nil, err
	}
	jobs := make([]river.InsertManyParams, len(keys))
	for i, key := range keys {
		jobs[i].Args = jobOf(key)
	}
	return t.jobs.InsertManyTx(ctx, t.conn.tx, jobs)
}

// Complete ends a job in the transaction that found nothing left to do. Ending
// it afterwards would lose a request that came in between.
func (t *Tx) Complete(ctx context.Context, job *river.Job[ClusterJob]) error {
	if err := t.conn.flush(ctx); err != nil {
		return err
	}
	_, err := river.JobCompleteTx[*riverpgxv5.Driver](ctx, t.conn.tx, job)
	return err
}

// Wake asks the cluster's job for a fresh read of GKE, and returns the number of this wake.
func (s *Store) Wake(ctx context.Context, uid string) (wake int64, err error) {
	err = s.Update(ctx, func(tx *Tx) error {
		wake, err = tx.Wake(ctx, uid)
		return err
	})
	return wake, err
}

// Wake is Store.Wake, inside a transaction.
func (t *Tx) Wake(ctx context.Context, uid string) (int64, error) {
	wake, err := t.q.WakeCluster(ctx, db.WakeClusterParams{UID: uid, DueIn: WatchdogDelay})
	if err != nil {
		return 0, notFound(err)
	}
	return wake, t.StartJob(ctx, uid)
}

// MakePollingClustersDue has the job of every cluster that waits for an operation of GKE's started soon.
func (s *Store) MakePollingClustersDue(ctx context.Context) error {
	return s.q.MakePollingClustersDue(ctx)
}

// StartDueJobs starts the jobs of the clusters whose time has come, and the
// sweep of each project whose turn it is. Replicas may all call it.
func (s *Store) StartDueJobs(ctx context.Context, due Due, sweepInterval time.Duration) (err error) {
	if due.Sweeps {
		err = s.Update(ctx, func(tx *Tx) error { return tx.startDueSweeps(ctx, sweepInterval) })
	}
	if due.Clusters {
		err = errors.Join(err, s.Update(ctx, func(tx *Tx) error { return tx.startDueClusters(ctx) }))
	}
	return err
}

func (t *Tx) startDueClusters(ctx context.Context) error {
	uids, err := t.q.TakeDueClusters(ctx, WatchdogDelay)
	if err != nil {
		return err
	}
	slices.Sort(uids)
	return t.startJobs(ctx, uids)
}

func (t *Tx) startDueSweeps(ctx context.Context, every time.Duration) error {
	projects, err := t.q.TakeDueProjects(ctx, every)
	if err != nil {
		return err
	}
	inserted, err := insertJobs(ctx, t, projects, func(project string) river.JobArgs { return SweepJob{Project: project} })
	if err != nil {
		return err
	}
	// A sweep that is still running began too early to stand for this one, which stays due.
	var late []string
	for _, result := range inserted {
		var job SweepJob
		if result.UniqueSkippedAsDuplicate && result.Job.State == rivertype.JobStateRunning && json.Unmarshal(result.Job.EncodedArgs, &job) == nil {
			late = append(late, job.Project)
		}
	}
	if len(late) == 0 {
		return nil
	}
	return t.q.KeepSweepsDue(ctx, late)
}
