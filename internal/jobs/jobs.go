// Package jobs hands work to River, and takes it back from instances that died.
package jobs

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/pollen-flow/pollen/internal/store"
)

const (
	// Heartbeat is how often [Queue.Recover] should be called.
	Heartbeat = time.Second
	// An instance that has been silent this long is taken for dead.
	patience = 8 * time.Second
)

// A Queue is one instance's River client. Each kind of job has a River queue of its name.
type Queue struct {
	store  *store.Store
	log    *slog.Logger
	config *river.Config
	driver *wakingDriver
	client *river.Client[*sql.Tx]

	replacers map[string]func(*store.Tx, []byte) error
	working   sync.Map // of job ids

	// Owned by Recover.
	idleSince map[int64]time.Time // jobs that the store gives to this instance, but that it is not working
	beating   time.Time           // since when its heartbeat has been unbroken
	lastBeat  time.Time
}

// New returns a queue for [Handle] to fill and Start to start.
func New(s *store.Store, log *slog.Logger) *Queue {
	return &Queue{
		store: s, log: log, driver: newWakingDriver(s.JobDriver()),
		replacers: map[string]func(*store.Tx, []byte) error{},
		config: &river.Config{
			ID:                rand.Text(),
			Logger:            slog.New(errorsOnly{log.Handler()}),
			Workers:           river.NewWorkers(),
			Queues:            map[string]river.QueueConfig{},
			FetchCooldown:     time.Millisecond,
			FetchPollInterval: 500 * time.Millisecond, // for other instances' jobs; ours wake it
			JobTimeout:        -1,                     // runs have their own, and Recover finds the stuck
		},
	}
}

// Handle has up to workers goroutines work jobs of one kind. replace is given each
// job that an instance left behind, in the transaction that deletes it.
func Handle[T river.JobArgs](q *Queue, workers int, work func(context.Context, *river.Job[T]) error, replace func(*store.Tx, T) error) {
	kind := (*new(T)).Kind()
	q.config.Queues[kind] = river.QueueConfig{MaxWorkers: workers}
	river.AddWorker(q.config.Workers, river.WorkFunc(func(ctx context.Context, job *river.Job[T]) error {
		q.working.Store(job.ID, nil)
		defer q.working.Delete(job.ID)
		return work(ctx, job)
	}))
	q.replacers[kind] = func(tx *store.Tx, encoded []byte) error {
		var args T
		if err := json.Unmarshal(encoded, &args); err != nil {
			return err
		}
		return replace(tx, args)
	}
}

// Start begins working jobs, and takes over those of instances that are gone.
func (q *Queue) Start(ctx context.Context) (err error) {
	if q.client, err = river.NewClient(q.driver, q.config); err != nil {
		return err
	}
	// First, so that no other instance takes this one's jobs for abandoned.
	if err := q.Recover(ctx); err != nil {
		return err
	}
	return q.client.Start(context.WithoutCancel(ctx))
}

// Stop lets running jobs finish while ctx lasts, and then interrupts them.
func (q *Queue) Stop(ctx context.Context) error {
	if q.client == nil || q.client.Stop(ctx) == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	return q.client.StopAndCancel(ctx)
}

// Add inserts jobs as part of tx.
func (q *Queue) Add(tx *store.Tx, jobs ...river.JobArgs) error {
	if len(jobs) == 0 {
		return nil
	}
	params := make([]river.InsertManyParams, len(jobs))
	for i, job := range jobs {
		params[i] = river.InsertManyParams{Args: job, InsertOpts: &river.InsertOpts{Queue: job.Kind()}}
		if i == 0 || job.Kind() != jobs[i-1].Kind() {
			tx.AfterCommit(func() { q.driver.wake(job.Kind()) })
		}
	}
	ctx, sqlTx := tx.SQL()
	_, err := q.client.InsertManyFastTx(ctx, sqlTx, params)
	return err
}

// Recover sends a heartbeat and replaces the jobs that nobody is working. River's own
// rescuer goes by a job's age, so it would either be slow or restart long runs.
func (q *Queue) Recover(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	live, err := q.store.Heartbeat(ctx, q.config.ID, patience)
	if err != nil {
		return err
	}
	now := time.Now()
	if !q.lastBeat.IsZero() && now.Sub(q.lastBeat) > patience/2 {
		// The database was away, so the others could not beat either. Give them time.
		q.beating = now
	}
	q.lastBeat = now

	running, err := q.store.Read(ctx).RunningJobs()
	if err != nil {
		return err
	}
	idleSince := map[int64]time.Time{}
	for _, job := range running {
		var abandoned bool
		if job.Instance != q.config.ID {
			abandoned = !slices.Contains(live, job.Instance) && now.Sub(q.beating) > patience/2
		} else if _, working := q.working.Load(job.ID); !working {
			// The answer to River's fetch, or its completion, was lost.
			if idleSince[job.ID] = q.idleSince[job.ID]; idleSince[job.ID].IsZero() {
				idleSince[job.ID] = now
			}
			abandoned = now.Sub(idleSince[job.ID]) > patience
		}
		if abandoned {
			if err := q.replace(ctx, job); err != nil {
				return err
			}
		}
	}
	q.idleSince = idleSince
	return nil
}

func (q *Queue) replace(ctx context.Context, job *store.RunningJob) error {
	return q.store.Write(ctx, func(tx *store.Tx) error {
		_, sqlTx := tx.SQL()
		row, err := q.client.JobGetTx(context.WithoutCancel(ctx), sqlTx, job.ID)
		if errors.Is(err, rivertype.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		replace := q.replacers[row.Kind]
		if replace == nil {
			return fmt.Errorf("job %d has the unknown kind %q; was it made by a newer pollen?", row.ID, row.Kind)
		}
		if dropped, err := tx.DropJob(job.ID); !dropped {
			return err
		}
		return replace(tx, row.EncodedArgs)
	})
}
