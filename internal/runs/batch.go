package runs

import (
	"cmp"
	"context"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/store"
)

// Bulk work acts on many runs in one transaction, as their single actions would. A run that is refused does not hold up the others.

// A Chosen is one run of a batch. All that can be has been worked out before the transaction, which others wait behind.
type Chosen struct {
	// Run is as it was read, or nil if it is gone.
	Run *store.Run
	// Refusal is set if it is known already that the run must be left as it is.
	Refusal error

	version  Version
	rerun    *store.Run
	payloads store.Payloads
}

// A Verdict is what has come of one item of a batch.
type Verdict struct {
	RunID   string
	Refusal error // nil if it has been acted on
	Queued  int64 // the Seq of a run that has been taken up again for it
	Life    int   // that run's, from then on
}

var (
	errRunGone    = refusal.NotFound.Errorf("the run is no longer kept")
	errTakenAgain = refusal.Conflict.Errorf("the run has been retried since it was selected")
)

// Choose reads the first of some runs and has each checked. It stops once it holds some bytes, or the check has passed mostRuns.
func (r *Runner) Choose(ctx context.Context, seqs []int64, bytes, mostRuns int, check func(i int, c *Chosen) error) (all []*Chosen, _ error) {
	if err := r.catalog.Refresh(ctx); err != nil {
		return nil, err
	}
	found, err := r.store.Read(ctx).FirstRuns(seqs, bytes)
	for i := 0; i < len(found) && mostRuns > 0 && err == nil; i++ {
		c := &Chosen{Run: found[i], Refusal: errRunGone}
		if all = append(all, c); c.Run != nil {
			c.Refusal = check(i, c)
		}
		if c.Refusal == nil {
			mostRuns--
		} else if refusal.KindOf(c.Refusal) == refusal.None {
			err = c.Refusal
		}
	}
	return all, err
}

// CheckLife refuses a run that has been taken up again since it had that life.
func (c *Chosen) CheckLife(life int) error {
	if c.Run.Life != life {
		return errTakenAgain
	}
	return nil
}

// CheckRetry refuses a run that is in no state to be retried.
func CheckRetry(run *store.RunOutline) error {
	return checkRetry(&store.RunState{Status: run.Status, Undo: run.Undo})
}

// PrepareRetry checks a run for [Tx.RetryAll].
func (r *Runner) PrepareRetry(ctx context.Context, c *Chosen, latest bool) error {
	if err := checkRetry(&c.Run.RunState); err != nil {
		return err
	}
	return r.PrepareUndo(ctx, c, latest)
}

// PrepareUndo checks a run for [Tx.UndoAllAgain].
func (r *Runner) PrepareUndo(ctx context.Context, c *Chosen, latest bool) (err error) {
	if latest {
		c.version, err = r.latestKnown(ctx, c.Run)
	}
	return err
}

// PrepareRerun checks a run for [Tx.RerunAll], which is part of an operation.
func (r *Runner) PrepareRerun(c *Chosen, who auth.Caller, operation string) error {
	order, err := r.repeat(c.Run, nil)
	if err != nil {
		return err
	}
	if err := r.catalog.CheckExposed(who.Reader(), order.Workflow, order.Node); err != nil {
		return err
	}
	order.Cause.Operation, c.payloads = operation, store.Payloads{}
	if c.rerun, err = r.onDemand(who, order, c.payloads); err != nil {
		return refusal.Invalid.Errorf("the run cannot be repeated: %v", err)
	}
	return nil
}

// RetryAll is [Runner.Retry] for a batch.
func (tx *Tx) RetryAll(who auth.Caller, all []*Chosen) ([]Verdict, error) {
	return tx.resumeAll(who, all, tx.retryFor)
}

// UndoAllAgain takes up the undoing of runs, as the redrive of a failure of the kind undo does.
func (tx *Tx) UndoAllAgain(who auth.Caller, all []*Chosen) ([]Verdict, error) {
	return tx.resumeAll(who, all, tx.undoAgainFor)
}

func (tx *Tx) resumeAll(who auth.Caller, all []*Chosen, resume func(auth.Caller, *store.Run, *store.RunState, Version) error) ([]Verdict, error) {
	resumed := make(map[*Chosen]*store.RunState, len(all))
	verdicts, err := tx.controlAll(all, func(c *Chosen, run *store.Run, state *store.RunState) error {
		resumed[c] = state
		return resume(who, run, state, c.version)
	})
	for i := range verdicts {
		if verdicts[i].Refusal == nil {
			verdicts[i].Queued, verdicts[i].Life = all[i].Run.Seq, resumed[all[i]].Life
		}
	}
	return verdicts, err
}

// CancelAll is [Runner.Cancel] for a batch. It does not wait for running runs to stop.
func (tx *Tx) CancelAll(who auth.Caller, all []*Chosen) ([]Verdict, error) {
	return tx.controlAll(all, func(_ *Chosen, run *store.Run, state *store.RunState) error { return tx.cancelFor(who, run, state) })
}

// controlAll is [Tx.control] for a batch. change must change nothing if it refuses.
func (tx *Tx) controlAll(all []*Chosen, change func(*Chosen, *store.Run, *store.RunState) error) ([]Verdict, error) {
	verdicts, passed := verdictsOn(all)
	seqs := make([]int64, len(passed))
	for n, i := range passed {
		seqs[n] = all[i].Run.Seq
	}
	states, err := tx.LockRuns(seqs...)
	if err != nil {
		return nil, err
	}
	var changed []*store.RunState
	for _, i := range passed {
		run := *all[i].Run // a transaction that is repeated must not see what its first try did
		state := states[run.Seq]
		switch {
		case state == nil:
			err = errRunGone
		case state.Life != run.Life:
			err = errTakenAgain
		default:
			err = change(all[i], &run, state)
		}
		if verdicts[i].Refusal = err; err == nil {
			changed = append(changed, state)
		} else if refusal.KindOf(err) == refusal.None {
			return nil, err
		}
	}
	return verdicts, tx.SaveRuns(changed...)
}

// verdictsOn has the refusals that are known, and the indexes of the other runs.
func verdictsOn(all []*Chosen) (verdicts []Verdict, passed []int) {
	verdicts = make([]Verdict, len(all))
	for i, c := range all {
		if c.Run != nil {
			verdicts[i].RunID = c.Run.ID
		}
		if verdicts[i].Refusal = c.Refusal; c.Refusal == nil {
			passed = append(passed, i)
		}
	}
	return verdicts, passed
}

// RerunAll starts a new run for each of a batch. The transaction must be an attempt of [InTurn].
func (tx *Tx) RerunAll(who auth.Caller, all []*Chosen) ([]Verdict, error) {
	verdicts, passed := verdictsOn(all)
	reruns, payloads := make([]*store.Run, len(passed)), store.Payloads{}
	for n, i := range passed {
		reruns[n] = all[i].rerun
		payloads.Take(all[i].payloads, reruns[n].Params)
	}
	if err := cmp.Or(tx.AddPayloads(payloads, tx.Now), tx.GiveWay(reruns)); err != nil {
		return nil, err
	}
	if _, err := tx.Start(reruns...); err != nil {
		return nil, err
	}
	for n, run := range reruns {
		if tx.Note(didCreate(who, run)); run.Skipped != "" {
			verdicts[passed[n]].Refusal = refusal.Conflict.Errorf("the new run was skipped: %s", run.Skipped)
		}
	}
	return verdicts, nil
}
