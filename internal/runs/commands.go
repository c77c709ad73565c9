package runs

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/pollen-flow/pollen/internal/store"
)

// A command is what a step asks of the service, such as to publish an event or to start a child.
// It is carried out only while its attempt holds the run, in a transaction that it shares with others.
type command struct {
	attempt *Attempt
	child   *childStart     // if it starts one
	apply   func(*Tx) error // otherwise. It may be called again after it has been committed
	fenced  bool            // set by saveCommands
}

// command returns once c is on disk. bytes is about how much it writes.
func (a *Attempt) command(c *command, bytes int) error {
	if c.attempt = a; !a.slot.await() {
		a.cancel(errFenced) // at once, or the flow would take the error for a bug
		return errFenced
	}
	defer a.enterCommit(bytes)()
	return a.save(func() error { return a.runner.commands.Do(c) }, &c.fenced)
}

func (r *Runner) saveCommands(all []*command) error {
	var seqs []int64
	var starts []*childStart
	var runs []*store.Run
	byRoot := map[string][]*childStart{}
	for _, c := range all {
		if seqs = append(seqs, c.attempt.Run.Seq); c.child != nil {
			root := c.child.run.Request.Root
			runs, byRoot[root] = append(runs, c.child.run), append(byRoot[root], c.child)
		}
	}
	return r.Transact(context.Background(), func(tx *Tx) error {
		for _, root := range slices.Sorted(maps.Keys(byRoot)) {
			if err := tx.countChildren(root, byRoot[root]); err != nil {
				return err
			}
		}
		if err := tx.lockKeys(cancelKeysOf(runs)); err != nil {
			return err
		}
		states, err := tx.LockOwnRuns(seqs...)
		if err != nil {
			return err
		}
		starts = starts[:0]
		for _, c := range all {
			switch c.fenced = !Holds(states[c.attempt.Run.Seq], c.attempt.Run.Epoch); {
			case c.fenced:
			case c.child != nil:
				starts = append(starts, c.child)
			default:
				err = errors.Join(err, c.apply(tx))
			}
		}
		if err != nil {
			return err
		}
		return tx.startChildren(starts)
	})
}
