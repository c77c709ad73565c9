package operations

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/duty"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
)

// operate is the River job of an operation. A purge finds it by its owner.
type operate struct {
	Owner string `json:"owner"`
	Seq   int64  `json:"seq"`
}

func (operate) Kind() string { return "operation" }

// A job is one stretch of an operation's work, at one epoch.
type job struct {
	*Operator
	op *store.Operation // with the progress that has been committed
}

// errLost says that an operation has been canceled or deleted, or that another job has taken it up.
var errLost = errors.New("the operation is no longer this job's")

// watchEvery bounds how long a job that is waiting takes to notice that it has lost its operation.
const watchEvery = 500 * time.Millisecond

// carryOut returns nil only once the operation has ended. After any error it is called again, and reads the progress anew.
func (o *Operator) carryOut(ctx context.Context, args operate) error {
	j := &job{Operator: o}
	err := o.Store.Write(ctx, func(tx *store.Tx) (err error) {
		j.op, err = tx.TakeOperation(args.Seq)
		return err
	})
	if j.op == nil || err != nil {
		return err
	}
	k := kinds[j.op.Task.Kind]
	if j.op.Status == store.OperationRunning {
		if err := j.workToEnd(ctx, k); err != nil && !errors.Is(err, errLost) {
			return err
		}
	}
	// An instance that was frozen shares its River job with its successor, and would complete that by returning now.
	stored, err := j.await(ctx, func(stored *store.Operation) bool { return stored.Status != store.OperationRunning })
	if stored != nil && stored.Status == store.OperationCanceled && k.abandon != nil {
		return k.abandon(ctx, j)
	}
	return err
}

func (j *job) workToEnd(ctx context.Context, k *kind) error {
	err := j.watching(ctx, k.work)
	status, reason := store.OperationDone, ""
	if why := refusal.KindOf(err); why == refusal.Conflict || why == refusal.Forbidden {
		status, reason = store.OperationCanceled, err.Error()
	} else if err != nil {
		return err
	}
	return j.Runner.Transact(ctx, func(tx *runs.Tx) error {
		progress := j.op.Progress
		if status == store.OperationDone { // others may have dealt with items since they were counted
			progress.Total = progress.Done + progress.Refused
		}
		if err := j.save(tx, progress); err != nil {
			return err
		}
		return end(tx, j.op, auth.Caller{Actor: auth.Watcher, Owner: j.op.Owner}, status, reason)
	})
}

// watching interrupts work once the operation is lost, since work that waits for a paused pool or rule would not find out.
func (j *job) watching(ctx context.Context, work func(context.Context, *job) error) error {
	if err := j.Catalog.Refresh(ctx); err != nil { // another instance may have begun the operation
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stop(nil)
	watcher.Go(func() {
		_, err := j.await(ctx, func(stored *store.Operation) bool {
			return stored.Status != store.OperationRunning || stored.Epoch != j.op.Epoch
		})
		stop(cmp.Or(err, errLost))
	})
	err := work(ctx, j)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// await returns the stored operation once it meets a condition, or nil once it has been deleted.
func (j *job) await(ctx context.Context, met func(*store.Operation) bool) (*store.Operation, error) {
	for {
		stored, err := j.Store.Read(ctx).Operation(j.op.Owner, j.op.Seq)
		if stored == nil || met(stored) {
			return stored, err
		}
		if !duty.Sleep(ctx, watchEvery, nil) {
			return nil, ctx.Err()
		}
	}
}

// save stores the progress in the transaction that makes it. It fails if the operation is lost, which undoes that transaction.
func (j *job) save(tx *runs.Tx, progress store.Progress) error {
	progress.Total = max(progress.Total, progress.Done+progress.Refused)
	if saved, err := tx.SaveProgress(j.op, progress); !saved {
		return cmp.Or(err, errLost)
	}
	tx.AfterCommit(func() { j.op.Progress = progress })
	return nil
}

// caller is who asked for the operation.
func (j *job) caller() auth.Caller {
	task := &j.op.Task
	return auth.Caller{Actor: auth.Principal(task.Actor), Owner: j.op.Owner, Referrer: task.Referrer, By: task.By, Role: auth.Role(task.Role)}
}

// checkCaller refuses to go on for a client that has been deleted, or whose grant has been withdrawn.
func (j *job) checkCaller() error {
	if who := j.caller(); !j.Catalog.Exists(who.Owner) || !j.Catalog.May(who.Actor, auth.Trigger, auth.Tenant(who.Owner)) {
		return refusal.Conflict.Errorf("%s may no longer start runs for %s", who.Actor, who.Owner)
	}
	return nil
}
