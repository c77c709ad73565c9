// Package jobs hands background work to River, through River's public API only. [Handle] and [Persist]
// register the kinds of job that [Queue.Add] inserts, and [Queue.Repeat] registers upkeep that River's
// leader schedules. The jobs of an instance that died are put back in their queues within seconds.
package jobs

import (
	"context"
	"database/sql"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/pollen-flow/pollen/internal/base/duty"
	"github.com/pollen-flow/pollen/internal/cluster/takeover"
	"github.com/pollen-flow/pollen/internal/store"
)

const (
	// A finished job is of no further use, and may hold a large event.
	finishedKept = time.Second
	// stopGrace is how long River may take to stop once its jobs have been interrupted.
	stopGrace = 5 * time.Second
	// erasedAtOnce bounds one transaction of [Queue.Erase], in which River reads each job that it deletes.
	erasedAtOnce = 200
)

// A Queue is one instance's River client. Each kind of job has a River queue of its name.
type Queue struct {
	store  *store.Store
	log    *slog.Logger
	config *river.Config
	client *river.Client[*sql.Tx]

	chores    map[string]Chore
	untilStop context.Context // ends when Stop is called
	interrupt context.CancelFunc

	working sync.Map // the ids of the jobs that this instance is doing
	stopped atomic.Bool
}

// New returns a queue for [Handle] to fill and Start to start.
func New(s *store.Store, instance *takeover.Instance, log *slog.Logger) *Queue {
	q := &Queue{store: s, log: log, chores: map[string]Chore{}}
	q.untilStop, q.interrupt = context.WithCancel(context.Background())
	q.config = &river.Config{
		ID:                instance.ID,
		Logger:            slog.New(&riverLog{Handler: log.Handler(), stopped: &q.stopped}),
		Workers:           river.NewWorkers(),
		Queues:            map[string]river.QueueConfig{upkeepQueue: {MaxWorkers: upkeepWorkers, FetchPollInterval: 2 * time.Second}},
		FetchCooldown:     time.Millisecond,
		FetchPollInterval: 500 * time.Millisecond, // River announces new jobs, but not those that are due again
		JobTimeout:        -1,                     // each job sets its own

		CompletedJobRetentionPeriod: finishedKept,
		CancelledJobRetentionPeriod: finishedKept,
		DiscardedJobRetentionPeriod: finishedKept,
	}
	addWorker(q, q.doChore)
	addWorker(q, q.rescue)
	instance.Guard(takeover.Work{Claims: q.claims, Doing: q.isWorking, Take: q.askForRescue})
	return q
}

// Handle has up to workers goroutines work jobs of one kind. A job that an instance leaves unfinished is worked again.
func Handle[T river.JobArgs](q *Queue, workers int, work func(context.Context, *river.Job[T]) error) {
	q.config.Queues[(*new(T)).Kind()] = river.QueueConfig{MaxWorkers: workers}
	addWorker(q, work)
}

func addWorker[T river.JobArgs](q *Queue, work func(context.Context, *river.Job[T]) error) {
	river.AddWorker(q.config.Workers, river.WorkFunc(func(ctx context.Context, job *river.Job[T]) error {
		q.working.Store(job.ID, nil)
		defer q.working.Delete(job.ID)
		return work(ctx, job)
	}))
}

// Persist is [Handle] for work that is tried until it succeeds.
func Persist[T river.JobArgs](q *Queue, workers int, work func(context.Context, T) error) {
	Handle(q, workers, func(ctx context.Context, job *river.Job[T]) error { return persist(ctx, q, job, work) })
}

// PersistLong is [Persist] for work that keeps its own progress and may last for days. A stop does not wait for it.
func PersistLong[T river.JobArgs](q *Queue, workers int, work func(context.Context, T) error) {
	Handle(q, workers, func(_ context.Context, job *river.Job[T]) error { return persist(q.untilStop, q, job, work) })
}

func persist[T river.JobArgs](ctx context.Context, q *Queue, job *river.Job[T], work func(context.Context, T) error) error {
	if duty.Retry(ctx, q.log, "do a "+job.Kind+" job", func(ctx context.Context) error { return work(ctx, job.Args) }) != nil {
		return river.JobSnooze(0) // the service is stopping, which must not use up the job's attempts
	}
	return nil
}

// Open makes the queue ready for Add, and for the instance's first beat.
func (q *Queue) Open() (err error) {
	q.client, err = river.NewClient(q.store.JobDriver(), q.config)
	return err
}

// Start begins working jobs.
func (q *Queue) Start(ctx context.Context) error {
	if err := q.addDueChores(ctx); err != nil {
		return err
	}
	return q.client.Start(context.WithoutCancel(ctx))
}

// Stop interrupts the chores and the long jobs, lets other running jobs finish while ctx lasts, and then interrupts those too.
func (q *Queue) Stop(ctx context.Context) {
	defer q.stopped.Store(true)
	q.interrupt()
	if q.client.Stop(ctx) == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer cancel()
	if q.client.StopAndCancel(ctx) != nil {
		// Nothing is lost: the leadership expires, and jobs that still count as running are rescued.
		q.log.Warn("stopping before the database has recorded the end of background work")
	}
}

// Add inserts jobs as part of tx.
func (q *Queue) Add(tx *store.Tx, jobs ...river.JobArgs) error {
	if len(jobs) == 0 {
		return nil
	}
	params := make([]river.InsertManyParams, len(jobs))
	for i, job := range jobs {
		params[i] = river.InsertManyParams{Args: job, InsertOpts: &river.InsertOpts{Queue: job.Kind()}}
	}
	ctx, sqlTx := tx.SQL()
	_, err := q.client.InsertManyFastTx(ctx, sqlTx, params)
	return err
}

// Pending reports whether any job of the kinds of these is yet to be finished.
func (q *Queue) Pending(tx *store.Tx, like ...river.JobArgs) (bool, error) {
	kinds := make([]string, len(like))
	for i, job := range like {
		kinds[i] = job.Kind()
	}
	ctx, sqlTx := tx.SQL()
	found, err := q.client.JobListTx(ctx, sqlTx, river.NewJobListParams().Kinds(kinds...).States(rivertype.JobStateAvailable, rivertype.JobStateRunning).First(1))
	return err == nil && len(found.Jobs) > 0, err
}

// Erase deletes a bounded number of the jobs whose arguments have that "owner". It reports whether
// it deleted any, and whether any remain, as a running job does until it ends.
func (q *Queue) Erase(tx *store.Tx, owner string) (deleted, remain bool, err error) {
	const owned = `args ->> 'owner' = @owner`
	ctx, sqlTx := tx.SQL()
	gone, err := q.client.JobDeleteManyTx(ctx, sqlTx, river.NewJobDeleteManyParams().Where(owned, river.NamedArgs{"owner": owner}).First(erasedAtOnce))
	if err != nil {
		return false, false, err
	}
	left, err := q.client.JobListTx(ctx, sqlTx, river.NewJobListParams().Where(owned, river.NamedArgs{"owner": owner}).First(1))
	if err != nil {
		return false, false, err
	}
	return len(gone.Jobs) > 0, len(left.Jobs) > 0, nil
}
