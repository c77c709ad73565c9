package runs

import (
	"context"
	"time"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/store"
)

// An instant run only computes, without loops or calls. The transaction that creates it also
// executes it and stores it finished, which saves two writes and a commit. It has no effect
// outside, so nothing is doubled if that transaction fails.
//
// Others wait behind the transaction, and even a plain expression can build a huge value. Hence the bounds.
const (
	instantParamBytes = 16 << 10
	instantBudget     = 50 * time.Millisecond // of one transaction
	// A workflow that spends the whole budget on one run queues for this many times as long as that took.
	instantPenalty = 100
)

// finishInstant executes the new runs that are instant and that their pool would admit now.
// It leaves their final state in them, and returns an ending for each, or nil.
func (tx *Tx) finishInstant(runs []*store.Run) ([]*ending, error) {
	r, endings := tx.runner, make([]*ending, len(runs))
	room, ahead := map[string]int{}, map[string]int{} // by pool
	var spent time.Duration
	for i, run := range runs {
		workflow := r.instantWorkflow(run)
		if _, known := room[run.Pool]; workflow != nil && !known {
			var err error
			if room[run.Pool], err = tx.Room(run.Pool, r.Catalog.Slots(run.Pool)); err != nil {
				return nil, err
			}
		}
		if workflow == nil || ahead[run.Pool] >= room[run.Pool] || spent > instantBudget {
			ahead[run.Pool]++
			continue
		}
		endings[i] = tx.executeInstant(run, workflow)
		took := run.FinishedAt.Sub(run.StartedAt)
		if spent += took; took > instantBudget {
			r.slowUntil.Store(run.Revision, tx.Now.Add(instantPenalty*took))
		}
	}
	return endings, nil
}

// instantWorkflow returns nil for a run that has to queue.
func (r *Runner) instantWorkflow(run *store.Run) *catalog.Workflow {
	if r.Hold || len(run.Params) > instantParamBytes {
		return nil
	}
	workflow, _ := r.Catalog.Workflow(run.Owner, run.Workflow)
	if workflow == nil || workflow.Revision != run.Revision || workflow.Flow == nil || !workflow.Flow.Cheap(run.Request.Node) {
		return nil
	}
	if until, slow := r.slowUntil.Load(run.Revision); slow {
		if time.Now().Before(until.(time.Time)) {
			return nil
		}
		r.slowUntil.Delete(run.Revision)
	}
	return workflow
}

func (tx *Tx) executeInstant(run *store.Run, workflow *catalog.Workflow) *ending {
	run.Epoch, run.StartedAt = 1, tx.Tick()
	a := &attempt{runner: tx.runner, run: run, workflow: workflow, started: run.StartedAt, ctx: context.Background(), instant: true}
	e := a.end(a.compute())
	run.Status, run.FinishedAt, run.Record = store.Failed, tx.Tick(), e.stored
	if e.record.Status == flow.StatusSucceeded {
		run.Status = store.Succeeded
	}
	run.Sequence = int64(len(e.events)) + 1
	return e
}

// announceInstant does for an instant run that has been stored what follows any attempt.
func (tx *Tx) announceInstant(e *ending) {
	run := e.attempt.run
	tx.settle(&store.RunState{Seq: run.Seq, Epoch: run.Epoch}, e)
	tx.AfterCommit(func() {
		t := tx.runner.Telemetry
		t.StartSeconds.Observe(run.StartedAt.Sub(run.Request.Cause.Time).Seconds())
		t.AttemptSeconds.Observe(run.FinishedAt.Sub(run.StartedAt).Seconds())
	})
}
