package operations

import (
	"context"
	"math"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/decide"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
)

// The kinds of operation that do to many failures or runs what the single action of that name does to one.
const (
	Redrive = "redrive"
	Dismiss = "dismiss"
	Retry   = "retry"
	Rerun   = "rerun"
	Cancel  = "cancel"
)

// BulkActions lists them.
var BulkActions = []string{Redrive, Dismiss, Retry, Rerun, Cancel}

// ActsOnFailures reports whether an action's items are failures, and not runs.
func ActsOnFailures(action string) bool { return action == Redrive || action == Dismiss }

// NounOf is what one of an action's items is called.
func NounOf(action string) string {
	if ActsOnFailures(action) {
		return "failure"
	}
	return "run"
}

// bulkKind is the kind of an action, which act does to one batch.
func bulkKind(action string, act func(context.Context, *job, *batch) error) *kind {
	choose := selectRuns
	if ActsOnFailures(action) {
		choose = selectFailures
	}
	return &kind{
		action: action, counts: true,
		plan: func(ctx context.Context, o *Operator, _ auth.Caller, asked *Request) (store.Progress, error) {
			return choose(ctx, o, asked)
		},
		work: func(ctx context.Context, j *job) error { return j.workThrough(ctx, act) },
	}
}

func (j *job) failuresOf(b *batch) decide.FailureBatch {
	return decide.FailureBatch{Who: j.caller(), Kind: b.list.Kind, Seqs: b.seqs(), Bytes: batchBytes, MostRuns: b.mostRuns, Latest: j.op.Task.Latest, Finish: b.finish}
}

func redriveBatch(ctx context.Context, j *job, b *batch) error {
	return j.Decider.RedriveBatch(ctx, j.failuresOf(b))
}

func dismissBatch(ctx context.Context, j *job, b *batch) error {
	return j.Decider.DismissBatch(ctx, j.failuresOf(b))
}

func retryBatch(ctx context.Context, j *job, b *batch) error {
	return j.actOnRuns(ctx, b, b.mostRuns, (*runs.Tx).RetryAll, func(i int, c *runs.Chosen) error {
		if err := c.CheckLife(b.items[i].Life); err != nil {
			return err
		}
		return j.Runner.PrepareRetry(ctx, c, j.op.Task.Latest)
	})
}

func rerunBatch(ctx context.Context, j *job, b *batch) error {
	return j.actOnRuns(ctx, b, b.mostRuns, (*runs.Tx).RerunAll, func(_ int, c *runs.Chosen) error {
		return j.Runner.PrepareRerun(c, j.caller(), idOf(j.op))
	})
}

func cancelBatch(ctx context.Context, j *job, b *batch) error {
	return j.actOnRuns(ctx, b, math.MaxInt, (*runs.Tx).CancelAll, func(i int, c *runs.Chosen) error { return c.CheckLife(b.items[i].Life) })
}

// actOnRuns checks the first runs of a batch, and acts on them in one transaction.
func (j *job) actOnRuns(ctx context.Context, b *batch, mostRuns int,
	act func(*runs.Tx, auth.Caller, []*runs.Chosen) ([]runs.Verdict, error), check func(int, *runs.Chosen) error,
) error {
	chosen, err := j.Runner.Choose(ctx, b.seqs(), batchBytes, mostRuns, check)
	if err != nil {
		return err
	}
	return j.Runner.Transact(ctx, func(tx *runs.Tx) error {
		verdicts, err := act(tx, j.caller(), chosen)
		if err != nil {
			return err
		}
		return b.finish(tx, verdicts)
	})
}
