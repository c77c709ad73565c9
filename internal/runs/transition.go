package runs

import (
	"cmp"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/store"
)

// A move takes a run from one status to another.
type move int

const (
	moveCreate    move = iota
	moveAdmit          // the run's pool gives it a slot
	moveBegin          // a run that was claimed ahead has taken over another's slot
	moveReport         // its executor has news, and the status stays
	moveSucceed        // the attempt has succeeded
	moveFail           // the attempt has failed, and no retry is left or would help
	moveBackOff        // the attempt has failed, and another follows after a pause
	movePark           // the run gives up its slot until an event or a time
	moveWake           // that event, that time or the end of the pause has come
	moveCancel         // someone has canceled the run; a running run makes this move once its work has stopped
	moveRetry          // someone has asked for another attempt
	moveUndo           // the run has failed for good or is canceled, and is undone before it ends so
	moveUndoAgain      // someone has redriven an undo that had failed
)

// unborn is the status of a run that has not been created.
const unborn store.Status = ""

// moves lists every allowed move. [store.Tx.Admit] makes moveAdmit for the head of a stored queue, in one statement.
var moves = [...]struct {
	from    []store.Status
	to      store.Status // empty if the status stays
	refusal string       // for the moves that users ask for; it is given the run's status
}{
	moveCreate:  {from: []store.Status{unborn}, to: store.Queued},
	moveAdmit:   {from: []store.Status{store.Queued}, to: store.Running},
	moveBegin:   {from: []store.Status{store.Queued}, to: store.Running},
	moveReport:  {from: store.Statuses},
	moveSucceed: {from: []store.Status{store.Running}, to: store.Succeeded},
	moveFail:    {from: []store.Status{store.Running}, to: store.Failed},
	moveBackOff: {from: []store.Status{store.Running}, to: store.Retrying},
	movePark:    {from: []store.Status{store.Running}, to: store.Waiting},
	moveWake:    {from: []store.Status{store.Waiting, store.Retrying}, to: store.Queued},
	moveCancel: {
		from: []store.Status{store.Queued, store.Running, store.Waiting, store.Retrying}, to: store.Canceled,
		refusal: "the run has already %s",
	},
	moveRetry: {
		from: []store.Status{store.Retrying, store.Failed, store.Canceled}, to: store.Queued,
		refusal: "the run is %s; only one that failed, was canceled or is retrying can be retried",
	},
	moveUndo:      {from: []store.Status{store.Queued, store.Running, store.Waiting, store.Retrying}, to: store.Queued},
	moveUndoAgain: {from: []store.Status{store.Failed, store.Canceled}, to: store.Queued, refusal: "the run is %s, so it has no undo to take up again"},
}

// transition makes a move, or refuses it and changes nothing. The caller has locked the state, and saves it afterwards.
// The report is nil for the moves that emit nothing: every move to running, and every move to queued except moveUndo.
func (tx *Tx) transition(state *store.RunState, m move, r *Report) error {
	rule := &moves[m]
	if !slices.Contains(rule.from, state.Status) {
		return refusal.Conflict.Errorf(cmp.Or(rule.refusal, "a run that is %s cannot make that move"), state.Status)
	}
	if m != moveReport {
		tx.moveAmongLimits(state, m)
		if state.Status == store.Running {
			state.Poked, state.Interruptions = false, 0
		} else if state.Status.Finished() {
			state.RetryCount, state.FinishedAt, state.Life = 0, never, state.Life+1
		}
		if state.Seq != 0 {
			tx.pool(state.Pool).note(state.Status, rule.to)
		}
		state.Status, state.WakeAt, state.Ahead = rule.to, never, false
		if rule.to != store.Running {
			state.Holder, state.Canceling = "", false
		}
	}
	if (m == movePark || m == moveBackOff) && r.progressed {
		state.RetryCount = 0
	}
	switch m {
	case moveCreate, moveWake, moveRetry, moveUndoAgain:
		state.QueuedAt = tx.Now
	case moveUndo:
		state.QueuedAt, state.RetryCount, state.Deadline = tx.Now, 0, never
	case moveAdmit:
		state.Epoch++
	case moveBegin:
		state.StartedAt = Earlier(state.StartedAt, tx.Now)
	case movePark:
		state.Deadline = Earlier(state.Deadline, r.deadline)
		state.WakeAt = Earlier(r.wakeAt, state.Deadline)
	case moveBackOff:
		state.RetryCount++
		pause := backoff(time.Duration(r.Run.Request.RetryMillis)*time.Millisecond, state.RetryCount)
		state.WakeAt, state.Deadline = tx.Now.Add(max(pause, spread(r.Record.Error.RetryAfter))), never
	case moveSucceed, moveFail, moveCancel:
		state.FinishedAt, state.Deadline = tx.Now, never
	case moveReport:
	}
	if r == nil {
		return nil
	}
	if r.Stored != nil {
		state.Record = r.Stored
	}
	// Each instance has a partition for its events, so that they share no counter. A run keeps its first, so that its events stay in order.
	if state.Sequence == 0 {
		state.Stripe, _ = tx.runner.instance.Place()
	}
	tx.moved = append(tx.moved, moved{r, m, state.Epoch, state.Sequence, state.RetryCount, state.Stripe, state.Life, state.Undo})
	if state.Sequence += int64(len(r.Nodes) + len(r.asked)); rule.to.Finished() {
		state.Sequence++
	}
	return nil
}

// A moved is a transition that has yet to emit. That waits for the end of the transaction,
// because events name the run's Seq, which an instant run gets only after its last move.
type moved struct {
	*Report
	move       move
	epoch      int64
	sequence   int64 // of the run's latest lifecycle event
	retryCount int
	stripe     int
	life       int
	undo       store.Undo
}

// emitMoves writes the events, metrics, failures and notices that the transaction's moves call for.
func (tx *Tx) emitMoves() error {
	t := tx.runner.telemetry
	var ends loose
	for i := range tx.moved {
		m := &tx.moved[i]
		run, status := m.Run, moves[m.move].to
		if run.Seq == 0 {
			continue // the run's id was taken, so it was never stored
		}
		if err := tx.announceLifecycle(m); err != nil {
			return err
		}
		if status.Finished() || m.move == moveUndo {
			ends.add(m)
		}
		switch {
		case m.Delay != nil:
			tx.announceError(m, m.Delay)
		case m.move == moveBackOff:
			failure := m.Record.Error
			tx.announceError(m, failure)
			tx.AfterCommit(func() {
				t.Retries.WithLabelValues(run.Owner, run.Workflow).Inc()
				t.Log.Info("a run will be retried", "owner", run.Owner, "workflow", run.Workflow, "run_id", run.ID, "error", clip(failure.Message))
			})
		case m.move == moveFail && !tx.runner.isExpected(run, m.failure()):
			tx.failRun(run, store.RunFailure, m.failure())
		}
		if status.Finished() && m.undo == store.UndoStuck {
			tx.failRun(run, store.UndoFailure, m.Record.Error)
		}
		if status.Finished() {
			tx.AfterCommit(func() {
				tx.runner.awaiters.ring(runName{run.Owner, run.ID})
				t.Runs.WithLabelValues(run.Owner, run.Workflow, string(status)).Inc()
				if m.life == 0 { // one that is retried ends again, and is still one run
					t.Activity.OfOwner(run.Owner, store.MeasureRuns, 1)
				}
				t.Log.Debug("a run ended", "owner", run.Owner, "workflow", run.Workflow, "run_id", run.ID, "status", status)
			})
		}
	}
	return tx.tieUp(ends)
}

// failure is why a run has ended, or nil if it has succeeded.
func (m *moved) failure() *flow.Error {
	switch {
	case m.move == moveCancel:
		return canceledError
	case m.origin != nil:
		return m.origin
	}
	return m.Record.Error
}

// isExpected reports whether a run's route blames its caller for a failure. Such a failure is not listed, or any caller could fill the owner's list.
func (r *Runner) isExpected(run *store.Run, failure *flow.Error) bool {
	if run.Request.Asker == nil {
		return false
	}
	workflow, err := r.catalog.Workflow(run.Owner, run.Workflow)
	return err == nil && workflow.Served.Expects(run.Request.Asker.Route, failure)
}

func (tx *Tx) failRun(run *store.Run, kind string, failure *flow.Error) {
	cause := run.Request.Cause
	tx.Fail(&store.Failure{Owner: run.Owner, Run: run.Seq, Data: run.Event, FailureDetail: store.FailureDetail{
		Kind: kind, Code: string(failure.Code), Message: failure.Message, Excerpt: failure.Excerpt, Rejected: failure.Rejected, Node: failure.Node,
		Workflow: run.Workflow, RunID: run.ID, Rule: cause.Rule, Topic: cause.Topic, MessageID: cause.MessageID,
	}}, ChainOf(run))
}
