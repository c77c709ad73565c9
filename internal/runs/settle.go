package runs

import (
	"math/rand/v2"
	"time"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/store"
)

// A Report is what an executor has to tell of a run.
type Report struct {
	Subject
	Nodes  []NodeEvent
	Record *flow.Record // how the attempt came out, or nil while it goes on
	Stored []byte       // the run's new [Outcome], or nil to keep the one that it has
	// EndID replaces the id of the event that announces the run's end.
	EndID string
	// Delay is a fault that holds up an attempt that goes on. It is published on the errors topic.
	Delay *flow.Error

	origin           *flow.Error       // why a run that is being undone has failed
	told             bool              // its parent knows that it has ended
	asked            []*store.Approval // that it has opened
	progressed       bool              // the attempt has recorded a step
	wakeAt, deadline time.Time         // of a run that parks: when its first park is due, and its flow's timeout
}

// A NodeEvent says that a node has succeeded, has failed or will be tried again.
type NodeEvent struct {
	flow.Event
	ID string // replaces the id of its lifecycle event
}

// Settle makes the move that a report calls for. The caller has locked the state, and saves it afterwards.
func (tx *Tx) Settle(state *store.RunState, r *Report) error {
	m := moveFail
	switch {
	case r.Record == nil:
		m = moveReport
	case r.Record.Status == flow.StatusSucceeded && !state.Undo.Underway():
		if m = moveSucceed; state.Canceling {
			tx.noteLateCancel(r.Run)
		}
		// The step that names who canceled it is not among those that its attempt knows of.
		if state.Canceling || state.Life > 0 {
			if err := tx.DropSteps([]int64{state.Seq}); err != nil {
				return err
			}
		}
	case state.Canceling:
		m = cancelOrUndo(r.Run, state)
	case r.Record.Status == flow.StatusWaiting:
		m = movePark
	case mayRetry(r.Run, r.Record.Error, state.RetryCount, r.progressed):
		m = moveBackOff
	case state.Undo.Underway():
		m = endUndoing(state, r.Record)
	case r.Run.Request.Undoes:
		m, state.Undo = moveUndo, store.UndoingFailure
	}
	poked := state.Poked
	if err := tx.transition(state, m, r); err != nil || m != movePark || !poked {
		return err
	}
	return tx.transition(state, moveWake, nil)
}

// mayRetry renews the retries of a run that has made progress, since a long run may meet any number of passing faults.
func mayRetry(run *store.Run, failure *flow.Error, retries int, progressed bool) bool {
	if progressed {
		retries = 0
	}
	return failure != nil && failure.Recoverable && retries < run.Request.MaxRetryCount
}

// backoff is the pause before a retry, counted from 1. It doubles up to an hour, and
// is then stretched by up to a quarter, so that runs that failed together come back apart.
func backoff(first time.Duration, retry int) time.Duration {
	pause := first
	for ; retry > 1 && pause < time.Hour; retry-- {
		pause = min(2*pause, time.Hour)
	}
	return pause + rand.N(pause/4+1)
}

// spread adds a little to the pause that a server asked for, so that the runs that it refused do not all come back at once.
func spread(asked time.Duration) time.Duration { return asked + rand.N(min(asked/10, time.Minute)+1) }
