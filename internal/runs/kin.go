package runs

import (
	"context"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/store"
)

// An attempt's ending knows the run's parent beforehand, and so can lock it in order and wake it. Any other
// transaction that ends a run wakes the parent through a job. Children are always canceled through a job.

// waitingParent is nil unless the ending may be the end of a child that its parent waits for.
func (e *ending) waitingParent() *store.Parent {
	if parent := e.Run.Request.Parent; parent != nil && parent.Waits && e.Record.Status != flow.StatusWaiting {
		return parent
	}
	return nil
}

// A Return is the job of waking the parents of some children that have ended.
type Return struct {
	Keys []store.Key `json:"keys"` // see childKey
}

// Kind implements [river.JobArgs].
func (Return) Kind() string { return "return" }

// Return carries out the job.
func (r *Runner) Return(ctx context.Context, job Return) error {
	return r.Transact(ctx, func(tx *Tx) error { return tx.tellParents(job.Keys) })
}

// tellParents wakes the parents of children that have ended. The news is stored as arrivals, so that a
// parent which has just seen its child unfinished, and has yet to park, still finds it.
func (tx *Tx) tellParents(keys []store.Key) error {
	arrivals := make([]store.Arrival, len(keys))
	for i, key := range keys {
		arrivals[i] = store.Arrival{Key: key, Message: key, Time: tx.Now, ExpiresAt: tx.Now.Add(tx.runner.limits.RunRetention), Event: []byte("{}")}
	}
	return tx.Deliver(arrivals)
}

// An Orphan is the job of canceling the children that a run no longer waits for.
type Orphan struct {
	Parent int64  `json:"parent"`
	Step   string `json:"step,omitempty"` // which the run has abandoned. Without it, the run itself has stopped
	After  int64  `json:"after,omitzero"` // the last child that has been dealt with
}

// Kind implements [river.JobArgs].
func (Orphan) Kind() string { return "orphan" }

// Orphan does some of the job, and leaves the rest to another.
func (r *Runner) Orphan(ctx context.Context, job Orphan) error {
	return r.Transact(ctx, func(tx *Tx) error {
		if job.Step == "" {
			locked, err := tx.LockRuns(job.Parent)
			if parent := locked[job.Parent]; err != nil || parent != nil && !parent.Status.Finished() && !parent.Undo.Underway() {
				return err // it has been retried since
			}
		}
		children, err := tx.TiedChildren(job.Parent, job.Step, job.After, cancelsAtOnce)
		if err != nil {
			return err
		}
		if len(children) == cancelsAtOnce {
			tx.Defer(Orphan{job.Parent, job.Step, children[len(children)-1]})
		}
		return tx.cancelAll(children, func(child *store.Run) (bool, error) {
			tx.noteOwnAct("canceled", child, "its parent no longer waits for it")
			return true, nil
		})
	})
}

// cancelChildren stores the job of canceling the children of a step, and of the steps inside it.
func (a *Attempt) cancelChildren(step string) error {
	var live []int64
	err := a.persist(func() (err error) {
		live, err = a.runner.store.Read(a.ctx).TiedChildren(a.Run.Seq, step, 0, 1)
		return err
	})
	if len(live) == 0 {
		return err
	}
	return a.command(&command{apply: func(tx *Tx) error {
		tx.Defer(Orphan{Parent: a.Run.Seq, Step: step})
		return nil
	}}, 0)
}
