package flow

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A parkingJournal lets a run park until a time, so that it holds nothing meanwhile.
type parkingJournal interface {
	// RecordPause is [Journal.Record] for an entry that brings the run no further.
	RecordPause(entry Entry) error
	// ParkUntil has the run resumed at that time, if it parks. The connection is "" unless the pause is for a turn.
	ParkUntil(step string, until time.Time, why Pause, connection string)
}

// A Pause is why a step is parked until a time.
type Pause string

// The pauses.
const (
	PauseSleep   Pause = "sleep"   // a sleep node, or the time between two turns of a loop
	PauseRetry   Pause = "retry"   // before the node's next attempt
	PauseServer  Pause = "server"  // a server has asked for it with Retry-After
	PauseTurn    Pause = "turn"    // before the call's turn on its connection
	PauseBacklog Pause = "backlog" // a race lets the events that came in time be decided
)

// An itemJournal knows which items of a fork have parked steps, so that a resumed run can leave the others alone.
// It is asked only about the forks that are inside no other.
type itemJournal interface {
	// DueItems lists the items with a step that can go on, and reports whether any others are parked.
	DueItems(fork string) (items []int, othersParked bool, err error)
	// AllItems is called before every item is computed.
	AllItems(fork string) error
	// ParkedItems is called before a loop goes on, which computes only the turn that it has parked in.
	ParkedItems(loop string) error
	// ItemEnded forgets what an item has parked on, since it has succeeded without that.
	ItemEnded(fork string, index int)
	// Revisit says that the fork was cut short, so an item without a parked step may yet have work to do.
	// DueItems then reports nothing, until all of the items have been computed again.
	Revisit(fork string)
}

// ItemOf returns the outermost fork that a step lies in, and the index of its item. The fork is "" if there is none.
func ItemOf(step string) (fork string, index int) {
	fork, rest, inFork := strings.Cut(step, "[") // a node's own brackets are escaped
	if !inFork {
		return "", 0
	}
	number, _, _ := strings.Cut(rest, "]")
	index, _ = strconv.Atoi(number)
	return fork, index
}

func (c *cell) canPark() bool {
	j := c.scope.run.journal
	return j != nil && j.parker != nil && c.node.acts
}

// mayPark reports whether the node may be left unfinished, and be computed again when the run resumes.
func (c *cell) mayPark() bool {
	run := c.scope.run
	return run.virtual != nil || run.opts.Journal != nil && c.node.acts
}

// parkUntil needs a cell that can park. It returns the cell's outcome.
func (c *cell) parkUntil(until time.Time, why Pause) *Error {
	return c.parkStepUntil(c.step(), until, why, "")
}

func (c *cell) parkStepUntil(step string, until time.Time, why Pause, connection string) *Error {
	c.scope.run.journal.parker.ParkUntil(step+untilKey, until, why, connection)
	return &Error{Message: "waiting for its time", class: parked}
}

// resume computes a durable fork. While some items are parked it computes only those that can go on,
// so that a wake costs no more among many items than among few. The last wake computes them all, for their results.
func (f *fanOut) resume(ctx context.Context) (failure *Error) {
	j, fork := f.cell.scope.run.journal, f.cell.step()
	defer func() {
		if failure.stopsWork() {
			j.items.Revisit(fork)
		}
	}()
	f.ended = func(index int) { j.items.ItemEnded(fork, index) }
	due, othersParked, err := j.items.DueItems(fork)
	if err != nil {
		return j.failure(err)
	}
	if due = slices.DeleteFunc(due, func(index int) bool { return index >= len(f.items) }); len(due) > 0 {
		some := &fanOut{forkWork: f.forkWork, cell: f.cell, items: f.items, only: due, ended: f.ended}
		if failure := some.run(ctx); failure != nil {
			return failure
		}
		f.cell.memory.Close() // their results were not kept
	}
	if othersParked {
		return errParked
	}
	if err := j.items.AllItems(fork); err != nil {
		return j.failure(err)
	}
	return f.run(ctx)
}
