package runs

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/duty"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/notify"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// cancelPatience is how long Cancel waits for a running run to stop.
const cancelPatience = 3 * time.Second

// Find returns a run by its id.
func (r *Runner) Find(ctx context.Context, owner, id string) (*store.Run, error) {
	run, err := find(r.store.Read(ctx), owner, id)
	if err == nil && run.Ahead && r.isExecuting(store.Claim{ID: run.Seq, Epoch: run.Epoch}) {
		run.Status, run.StartedAt = store.Running, Earlier(run.StartedAt, time.Now().UTC().Truncate(time.Microsecond)) // it has begun, and the commit that says so is under way
	}
	return run, err
}

func find(read store.Reader, owner, id string) (run *store.Run, err error) {
	if validID.MatchString(id) {
		run, err = read.Run(owner, id)
	}
	if run == nil && err == nil {
		err = refusal.NotFound.Errorf("there is no run %q", id)
	}
	return run, err
}

// control applies change to one locked run.
func (tx *Tx) control(owner, id string, change func(*store.Run, *store.RunState) error) error {
	run, err := find(tx.Reader, owner, id)
	if err != nil {
		return err
	}
	states, err := tx.LockRuns(run.Seq)
	if err != nil {
		return err
	}
	state := states[run.Seq]
	if state == nil {
		return refusal.NotFound.Errorf("there is no run %q", id)
	}
	if err := change(run, state); err != nil {
		return err
	}
	return tx.SaveRuns(state)
}

// Cancel ends a run. A running one keeps its slot until its work has really stopped.
func (r *Runner) Cancel(ctx context.Context, who auth.Caller, id string) (*store.Run, error) {
	err := r.Transact(ctx, func(tx *Tx) error {
		return tx.control(who.Owner, id, func(run *store.Run, state *store.RunState) error {
			return tx.cancelFor(who, run, state)
		})
	})
	if err != nil {
		return nil, err
	}
	for giveUp := time.Now().Add(cancelPatience); ; {
		run, err := r.Find(ctx, who.Owner, id)
		if err == nil && run.Status == store.Succeeded {
			return nil, refusal.Conflict.Errorf(tooLateToCancel)
		}
		if err != nil || run.Undo.Underway() || run.Status != store.Running && !run.Canceling || time.Now().After(giveUp) || !duty.Sleep(ctx, 5*time.Millisecond, nil) {
			return run, err
		}
	}
}

// cancelFor cancels a locked run at a caller's request.
func (tx *Tx) cancelFor(who auth.Caller, run *store.Run, state *store.RunState) error {
	if isStopping(state) {
		return nil
	}
	if err := tx.cancel(run, state); err != nil {
		return err
	}
	tx.Note(didToRun(who, "canceled", run))
	return tx.EnsureStep(store.Step{Run: run.Seq, Key: cancelerKey(state.Life), Value: value.Marshal(NameOf(who))})
}

// cancelerKey is the step that keeps who canceled a run, since the audit trail cannot be searched by run.
func cancelerKey(life int) store.Key { return store.KeyOf("#canceler" + strconv.Itoa(life)) }

// canceler names who has canceled the run since it was last taken up, or is "".
func (r *Runner) canceler(ctx context.Context, run *store.Run) (string, error) {
	if !isStopping(&run.RunState) {
		return "", nil
	}
	stored, err := r.store.Read(ctx).StepValue(run.Seq, cancelerKey(run.Life))
	if stored == nil || err != nil {
		return "", err
	}
	return ParseStored[string](stored)
}

// NameOf names a client, and the token or person that acts for it.
func NameOf(who auth.Caller) string {
	if who.By == "" || who.By == string(who.Actor) {
		return string(who.Actor)
	}
	return string(who.Actor) + " (" + who.By + ")"
}

const tooLateToCancel = "the run succeeded before it could be stopped"

// noteLateCancel corrects the audit trail, which says that the run was canceled.
func (tx *Tx) noteLateCancel(run *store.Run) {
	tx.noteOwnAct("not_canceled", run, tooLateToCancel)
}

// isStopping reports whether a cancellation would change nothing. Undoing cannot be canceled.
func isStopping(state *store.RunState) bool {
	return state.Status == store.Canceled || state.Canceling || state.Undo.Underway()
}

// cancel cancels a run, which must be locked and not yet stopping.
func (tx *Tx) cancel(run *store.Run, state *store.RunState) error {
	if state.Status == store.Running || state.Ahead { // the holder of a run that is ahead may be starting it right now
		return tx.askToStop(state)
	}
	return tx.cancelIdle(run, state)
}

// cancelsAtOnce bounds a transaction, which reads each run that it cancels.
const cancelsAtOnce = 200

// cancelAll cancels those of the runs that are unfinished and that it is asked to.
func (tx *Tx) cancelAll(seqs []int64, wanted func(*store.Run) (bool, error)) error {
	states, err := tx.LockRuns(seqs...)
	if err != nil {
		return err
	}
	runs, err := tx.UnfinishedRuns(seqs)
	var changed []*store.RunState
	for i := 0; i < len(runs) && err == nil; i++ {
		state, cancels := states[runs[i].Seq], false
		if isStopping(state) {
			continue
		}
		if cancels, err = wanted(runs[i]); cancels && err == nil {
			changed, err = append(changed, state), tx.cancel(runs[i], state)
		}
	}
	return errors.Join(err, tx.SaveRuns(changed...))
}

// cancelIdle ends a locked run that nobody is executing, or has it undone.
func (tx *Tx) cancelIdle(run *store.Run, state *store.RunState) error {
	report := &Report{Subject: Subject{Run: run}}
	if !run.HasData() {
		data, err := tx.RunData(run.Seq)
		if err != nil {
			return err
		}
		run.Params, run.Event = data.Params, data.Event
	}
	if !store.HasReferences(run.Params) { // the lifecycle event carries references as they are, and needs no parsed copy
		report.Params, _ = ParseStored[*value.Object](run.Params) // damaged parameters must not keep a run from being canceled
	}
	m := moveCancel
	if !state.Status.Finished() {
		m = cancelOrUndo(run, state)
	}
	if err := tx.transition(state, m, report); err != nil || state.Seq == 0 {
		return err
	}
	return tx.DropParks([]int64{state.Seq})
}

// askToStop marks a run that has a holder, so that its next ending counts as a cancellation.
func (tx *Tx) askToStop(state *store.RunState) (err error) {
	state.Canceling = true
	epoch := state.Epoch
	tx.AfterCommit(func() {
		tx.runner.lines.expire(state.Pool, state.Seq)
		tx.runner.stop(state.Seq, epoch)
	})
	for _, executor := range tx.runner.executors {
		err = errors.Join(err, executor.Cancel(tx, state.Seq))
	}
	return err
}

// stop spares an attempt that began after the one which was canceled, since that undoes or retries the run.
func (r *Runner) stop(seq, epoch int64) {
	if a, ok := r.active.Load(seq); ok && a.(*Attempt).Run.Epoch <= epoch {
		a.(*Attempt).cancel(ErrCanceled)
	}
}

// stopCanceled stops the runs here that were canceled through another instance.
func (r *Runner) stopCanceled(ctx context.Context) error {
	claims, err := r.store.Read(ctx).RunsCanceling()
	for _, claim := range claims {
		r.stop(claim.ID, claim.Epoch)
	}
	return err
}

// Retry resumes a run that failed or was canceled, on a version of its workflow and with its
// retries renewed, or brings forward the next attempt of one that is retrying.
func (r *Runner) Retry(ctx context.Context, who auth.Caller, id string, version Version) (*store.Run, error) {
	if err := r.Transact(ctx, func(tx *Tx) error { return tx.retry(who, id, version) }); err != nil {
		return nil, err
	}
	return r.Find(ctx, who.Owner, id)
}

func (tx *Tx) retry(who auth.Caller, id string, version Version) error {
	return tx.control(who.Owner, id, func(run *store.Run, state *store.RunState) error { return tx.retryFor(who, run, state, version) })
}

// retryFor retries a locked run at a caller's request. It changes nothing if it refuses.
func (tx *Tx) retryFor(who auth.Caller, run *store.Run, state *store.RunState, version Version) error {
	if err := checkRetry(state); err != nil {
		return err
	}
	if err := tx.moveRun(run, state, version); err != nil {
		return err
	}
	tx.Note(version.noteOn(didToRun(who, "retried", run)))
	return tx.resumeRun(run, state)
}

// undoAgainFor is retryFor for a run whose undoing has failed.
func (tx *Tx) undoAgainFor(who auth.Caller, run *store.Run, state *store.RunState, version Version) error {
	if err := tx.moveRun(run, state, version); err != nil {
		return err
	} else if version.to != nil {
		tx.Note(version.noteOn(didToRun(who, "retried", run)))
	}
	return tx.undoAgain(state)
}

// checkRetry refuses a run that is in no state to be retried.
func checkRetry(state *store.RunState) error {
	switch rule := &moves[moveRetry]; {
	case state.Undo.Underway() && state.Status != store.Retrying:
		return refusal.Conflict.Errorf(rule.refusal, store.Undoing)
	case !slices.Contains(rule.from, state.Status):
		return refusal.Conflict.Errorf(rule.refusal, state.Status)
	}
	return checkNotUndone(state)
}

// resumeRun retries a locked run.
func (tx *Tx) resumeRun(run *store.Run, state *store.RunState) error {
	hadFinished := state.Status.Finished()
	if err := checkRetry(state); err != nil {
		return err
	}
	if err := tx.transition(state, moveRetry, nil); err != nil || !hadFinished {
		return err
	}
	return errors.Join(tx.listenForCancels(run, tx.Now), tx.DropFailuresOf(state.Seq))
}

// CheckRedrive refuses a run that would meet the same rejection and the same guard again.
func CheckRedrive(failure *store.Failure, latest bool) error {
	if failure.Rejected == "" || latest {
		return nil
	}
	return refusal.Conflict.Errorf("the run's approval was rejected, and a redrive keeps that answer; dismiss the failure, or rerun the run to ask again")
}

// Redrive tries again what failed, if that was a run, its undoing or a notice.
func (tx *Tx) Redrive(who auth.Caller, failure *store.Failure, version Version) error {
	switch failure.Kind {
	case store.RunFailure:
		if err := CheckRedrive(failure, version.to != nil); err != nil {
			return err
		}
		return tx.retry(who, failure.RunID, version)
	case store.UndoFailure:
		return tx.control(who.Owner, failure.RunID, func(run *store.Run, state *store.RunState) error {
			return tx.undoAgainFor(who, run, state, version)
		})
	case store.NoticeFailure:
		job, err := notify.Redrive(failure)
		tx.jobs = append(tx.jobs, job)
		return err
	}
	return errors.New("a failure of the kind " + failure.Kind + " cannot be redriven")
}
