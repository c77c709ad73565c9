package runs

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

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

// A retrospect is how a run that is being undone had come out.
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
	nodes, _ := ParseStored[*value.Object](outcome.Nodes) // written by encodeWithin
	for name, v := range nodes.All() {
		var stored struct {
			Status     flow.Status    `json:"status"`
			Attempts   int            `json:"attempts"`
			Result     jsontext.Value `json:"result"`
			StartedAt  time.Time      `json:"started_at"`
			DurationMS float64        `json:"duration_ms"`
		}
		_ = json.Unmarshal(value.Marshal(v), &stored) // likewise
		node := flow.NodeRecord{
			Name: name, Status: stored.Status, Attempts: stored.Attempts, Result: unkeptResult{},
			StartedAt: stored.StartedAt, Duration: time.Duration(stored.DurationMS * float64(time.Millisecond)),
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

// keepOrigin needs the attempt's steps.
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

// origin is nil unless the run is being undone.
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

// shown is the record to store for an attempt that came out so.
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
