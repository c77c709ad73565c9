package runs

import (
	"context"
	"errors"
	"sync"

	"github.com/riverqueue/river"

	"github.com/pollen-flow/pollen/internal/duty"
	"github.com/pollen-flow/pollen/internal/store"
)

const (
	// A job costs about as much as a small run, so runs that are admitted together share one.
	runsPerJob = 64
	// Pools bound the runs, so this is only River's own ceiling.
	maxJobs = river.QueueNumWorkersMax
	// A run that was executing at this many crashes in a row is taken for their cause.
	maxInterruptions = 25
)

type runsJob struct {
	Leases []store.Lease `json:"leases"`
}

func (runsJob) Kind() string { return "runs" }

func (j runsJob) epochs() (seqs []int64, epochs map[int64]int64) {
	epochs = make(map[int64]int64, len(j.Leases))
	for _, lease := range j.Leases {
		seqs, epochs[lease.Seq] = append(seqs, lease.Seq), lease.Epoch
	}
	return seqs, epochs
}

// holds reports whether a lease on that epoch still stands.
func holds(state *store.RunState, epoch int64) bool {
	return state != nil && state.Status == store.Running && state.Epoch == epoch
}

// work executes a job's runs side by side. It ends early only when the service stops.
func (r *Runner) work(ctx context.Context, job *river.Job[runsJob]) error {
	if job.Attempt > 1 { // handing over failed, below
		return r.store.Write(ctx, func(tx *store.Tx) error { return r.handOver(tx, job.Args, 0) })
	}
	seqs, epochs := job.Args.epochs()
	var runs []*store.Run
	err := duty.Retry(ctx, r.Telemetry.Log, "read runs", func(ctx context.Context) (err error) {
		runs, err = r.store.Read(ctx).RunsBySeq(seqs)
		return err
	})
	errs := make([]error, len(runs))
	var executing sync.WaitGroup
	for i, run := range runs {
		if holds(&run.RunState, epochs[run.Seq]) {
			executing.Go(func() { errs[i] = r.execute(ctx, run) })
		}
	}
	executing.Wait()
	if errors.Join(append(errs, err)...) == nil {
		return nil
	}
	// What is unfinished goes to the next instance that looks.
	return r.store.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error { return r.handOver(tx, job.Args, 0) })
}

func (r *Runner) replace(tx *store.Tx, abandoned runsJob) error { return r.handOver(tx, abandoned, 1) }

// handOver gives a job's unfinished runs a new one. The new epoch fences off the old
// job, in case its instance was only frozen.
func (r *Runner) handOver(tx *store.Tx, job runsJob, crashes int) error {
	seqs, epochs := job.epochs()
	states, err := tx.LockRuns(seqs...)
	if err != nil {
		return err
	}
	var next runsJob
	var changed []*store.RunState
	for _, seq := range seqs {
		if state := states[seq]; holds(state, epochs[seq]) {
			state.Epoch++
			state.Interruptions += crashes
			changed = append(changed, state)
			next.Leases = append(next.Leases, store.Lease{Seq: seq, Epoch: state.Epoch})
		}
	}
	if len(changed) == 0 {
		return nil
	}
	tx.AfterCommit(func() { r.Telemetry.Log.Info("interrupted runs will resume", "count", len(changed)) })
	return errors.Join(tx.SaveRuns(changed...), r.Queue.Add(tx, next))
}
