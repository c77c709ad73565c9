package flow

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/pollen-flow/pollen/internal/base/memory"
	"github.com/pollen-flow/pollen/value"
)

// A Pace lets the calls of a connection go one after another, in the order in which they came.
type Pace interface {
	// Await returns the zero time once the call may go. If that is further off than patience, it returns the likely time instead.
	// It updates turn, which starts as zero. Its only error is that ctx has ended.
	Await(ctx context.Context, turn *Turn, patience time.Duration) (due time.Time, err error)
	// Pause holds back every call, because the server has asked for that.
	Pause(ctx context.Context, length time.Duration)
}

// A Turn is a call's place among those that wait. One that has been missed or used comes next.
type Turn struct {
	Number int64
	// Parks is set if the call comes back with its turn when patience has run out. Any other call then gives up.
	Parks bool
}

// A durable run parks if its turn is further off than these. The items of a fork wait longer, since they share
// one slot, and since an item that has parked cannot go on until all that are in flight have ended.
const (
	longestWaitForTurn     = time.Second
	longestItemWaitForTurn = 5 * time.Second
)

// turnKey follows a step in the key of a journal's entry, as do those in journal.go.
const turnKey = "#turn:"

// takeTurn returns when the node may make a call through the connection, or else with the cell's outcome.
func (c *cell) takeTurn(ctx context.Context, connection string) (Turn, *Error) {
	pace := c.scope.run.opts.Connections.Pace(connection)
	if pace == nil || !c.canPark() {
		var turn Turn
		failure := c.waitForTurn(ctx, connection, &turn)
		return turn, failure
	}
	turn, wake, entries, failure := c.recallTurn(ctx)
	if failure != nil {
		return turn, failure
	} else if time.Now().Before(wake) {
		return turn, c.parkStepUntil(c.step(), wake, PauseTurn, connection) // the run was woken for another node
	}
	patience := longestWaitForTurn
	if c.scope.fork != nil {
		patience = longestItemWaitForTurn
	}
	// Timeouts start anew after parking, so only a small part of one is spent here.
	patience = min(patience, memory.TimeLeft(ctx)/10)
	due, err := pace.Await(ctx, &turn, patience)
	if err != nil {
		return turn, turnInterrupted(connection)
	} else if due.IsZero() {
		return turn, nil
	}
	// The run is woken a little early, so that it is back in time.
	wake = due.Add(-patience / 2).Truncate(time.Microsecond)
	j, entry := c.scope.run.journal, Entry{c.step() + turnKey + strconv.Itoa(entries), []value.Value{turn.Number, wake.UnixMicro()}}
	return turn, cmp.Or(j.failure(j.parker.RecordPause(entry)), c.parkStepUntil(c.step(), wake, PauseTurn, connection))
}

// recallTurn returns the turn with which the step last parked, when it was to wake, and how often it has parked.
func (c *cell) recallTurn(ctx context.Context) (turn Turn, wake time.Time, entries int, _ *Error) {
	for turn.Parks = true; ; entries++ {
		entry, ok, failure := c.recall(ctx, turnKey+strconv.Itoa(entries))
		if !ok {
			return turn, wake, entries, failure
		}
		fields := entry.([]value.Value)
		turn.Number, wake = fields[0].(int64), time.UnixMicro(fields[1].(int64))
	}
}

// repeatTurn is takeTurn for a call that is sent again. It goes before the others, and does not park.
func (c *cell) repeatTurn(ctx context.Context, connection string, used Turn) *Error {
	return c.waitForTurn(ctx, connection, &Turn{Number: used.Number})
}

// waitForTurn fails at once if the turn would come only after a timeout.
func (c *cell) waitForTurn(ctx context.Context, connection string, turn *Turn) *Error {
	pace := c.scope.run.opts.Connections.Pace(connection)
	if pace == nil {
		return nil
	}
	due, err := pace.Await(ctx, turn, memory.TimeLeft(ctx))
	if err != nil {
		return turnInterrupted(connection)
	} else if due.IsZero() {
		return nil
	}
	wait := time.Until(due)
	failure := permanentf(CodeTimeout, "connection %q: its rate or a Retry-After puts the call %v away, past the timeout", connection, wait.Round(time.Millisecond))
	failure.Recoverable, failure.RetryAfter = true, wait
	return failure
}

func turnInterrupted(connection string) *Error {
	return &Error{Code: CodeTimeout, Message: fmt.Sprintf("connection %q: the call was waiting for its turn", connection), Recoverable: true, fromWeb: true}
}
