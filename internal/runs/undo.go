package runs

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// A run whose flow has an undo is queued once more after it has failed for good or has been canceled. Its further
// attempts call [flow.Flow.Undo], and park and retry as any others do. Only then does it end as it would have.

var canceledError = &flow.Error{Code: flow.CodeCanceled, Message: ErrCanceled.Error()}

// cancelOrUndo is the move of a locked run that is canceled and not executing.
func cancelOrUndo(run *store.Run, state *store.RunState) move {
	if !run.Request.Undoes || state.Epoch == 0 {
		return moveCancel
	}
	state.Undo = store.UndoingCancel
	return moveUndo
}

// endUndoing is the move of a run whose undoing is over.
func endUndoing(state *store.RunState, undoing *flow.Record) move {
	m := moveFail
	if state.Undo == store.UndoingCancel {
		m = moveCancel
	}
	switch {
	case undoing.Status != flow.StatusSucceeded:
		state.Undo = store.UndoStuck
	case len(undoing.Undone) > 0:
		state.Undo = store.Undone
	default:
		state.Undo = store.NotUndone
	}
	return m
}

// checkNotUndone refuses to resume a run on top of steps that no longer hold.
func checkNotUndone(state *store.RunState) error {
	switch state.Undo {
	case store.Undone:
		return refusal.Conflict.Errorf("the run has been undone, so it cannot go on; start a new run")
	case store.UndoStuck:
		return refusal.Conflict.Errorf("the run has been undone in part, so it cannot go on; redrive its failure of the kind undo to finish that")
	}
	return nil
}

// undoAgain takes up the undoing of a locked run.
func (tx *Tx) undoAgain(state *store.RunState) error {
	undo := store.UndoingFailure
	if state.Status == store.Canceled {
		undo = store.UndoingCancel
	}
	if err := tx.transition(state, moveUndoAgain, nil); err != nil {
		return err
	}
	state.Undo = undo
	return tx.DropFailuresOf(state.Seq)
}

// A retrospect is the failure and the nodes of a run from before its undoing began.
type retrospect struct {
	failure *flow.Error
	nodes   flow.NodeRecords
}

// originStep keeps the failure, since an attempt that cannot read the run's record replaces the one that has it.
const originStep = "#origin"

// lookBack reads the record that the last attempt left.
func (a *Attempt) lookBack(record []byte) {
	outcome := OutcomeOf(record)
	a.before = &retrospect{failure: outcome.Error}
	for _, stored := range NodesOf(outcome.Nodes) {
		node := flow.NodeRecord{
			Name: stored.Name, Status: stored.Status, Attempts: stored.Attempts, Result: unkeptResult{}, StartedAt: stored.StartedAt, Duration: stored.took(),
		}
		if result, err := ParseStored[value.Value](stored.Result); err == nil {
			node.Result = result
		}
		if node.Status == flow.StatusWaiting || node.Status == NodeRunning {
			node.Status = flow.StatusCanceled
		}
		a.before.nodes = append(a.before.nodes, node)
	}
}

// keepOrigin stores why the run has failed, or reads that back if an earlier attempt has stored it. The attempt's steps must have been read.
func (a *Attempt) keepOrigin() error {
	if a.Run.Undo == store.UndoingCancel {
		a.before.failure = canceledError
		return nil
	}
	kept, found, err := a.RecallWithin(a.ctx, a.originKey(), nil)
	switch {
	case err != nil:
		return err
	case found:
		a.before.failure = new(flow.Error)
		return json.Unmarshal(value.Marshal(kept), a.before.failure)
	}
	return a.RecordPause(flow.Entry{Key: a.originKey(), Value: storedError(a.origin())})
}

// originKey tells the lives apart, since a run that had nothing to undo may be retried and fail in another way.
func (a *Attempt) originKey() string { return originStep + strconv.Itoa(a.Run.Life) }

// origin is the failure or cancellation for which the run is being undone, and otherwise nil.
func (a *Attempt) origin() *flow.Error {
	if !a.Run.Undo.Underway() {
		return nil
	}
	lost := &flow.Error{Code: flow.CodeInternal, Message: "the run has failed, and its record cannot be read"}
	if a.before == nil {
		return lost
	}
	return cmp.Or(a.before.failure, lost)
}

// shown is the record to store for an attempt. While the run is undone, that keeps the original failure and the earlier nodes.
func (a *Attempt) shown(record *flow.Record) *flow.Record {
	if !a.Run.Undo.Underway() {
		return record
	}
	whole := &flow.Record{Status: record.Status, Error: a.origin(), Undone: record.Undone}
	if a.before != nil {
		whole.Nodes = slices.Clone(a.before.nodes)
	}
	whole.Nodes = whole.Nodes.With(record.Nodes...)
	return whole
}
