package runs

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/memory"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/internal/telemetry"
	"github.com/pollen-flow/pollen/value"
)

// call is a durable run's [flow.Options.Call]. It starts the step's child once, and parks until that has ended.
func (a *Attempt) call(ctx context.Context, asked flow.Child) (flow.Returned, error) {
	var child *store.Child
	err := a.persist(func() (err error) {
		child, err = a.runner.store.Read(a.ctx).ChildOf(a.Run.Seq, asked.Step)
		return err
	})
	switch {
	case err != nil:
	case child == nil && asked.Join:
		err = &flow.Error{Code: flow.CodeCanceled, Message: "no run was started"}
	case child == nil:
		child, err = a.startChild(ctx, asked, 0)
	case child.Try != asked.Try && asked.Wait && !asked.Join:
		child, err = a.askAgain(ctx, asked, child)
	}
	switch skip, skipped := errors.AsType[skippedChild](err); {
	case skipped:
		return skippedCall(asked, string(skip))
	case err != nil:
		return flow.Returned{}, err
	case !asked.Wait:
		return flow.Returned{Result: value.ObjectOf("run_id", child.ID)}, nil
	case child.State.Status == "":
		return flow.Returned{}, &flow.Error{Code: flow.CodeCanceled, Message: fmt.Sprintf("the run of %q has been deleted", asked.Workflow)}
	case child.State.Status.Finished():
		return a.returnOf(ctx, asked, child)
	}
	if asked.Join {
		asked.Timeout = 0 // the child has been canceled, and is itself being undone
	}
	park := a.parkOn(asked.Step, forChild, childKey(child.Child, child.State.Life), asked.Timeout)
	if isOverdue(park) {
		return flow.Returned{}, errors.Join(flow.ErrWaitExpired, a.cancelChildren(asked.Step))
	}
	if asked.Owner != "" && asked.Owner != a.Run.Owner {
		park.DueAt = Earlier(park.DueAt, time.Now().Add(time.Hour)) // a purge of its owner deletes the child without a word
	}
	a.park(park)
	return flow.Returned{}, flow.ErrParked
}

// childKey is resolved when a run finishes, which it does once in each life.
func childKey(seq int64, life int) store.Key {
	return store.KeyOf("child", strconv.FormatInt(seq, 10), strconv.Itoa(life))
}

// askAgain is for a step that is retried. A child that has failed goes on from where it was, so that nothing is done twice.
// One that has been undone cannot, and is replaced.
func (a *Attempt) askAgain(ctx context.Context, asked flow.Child, child *store.Child) (*store.Child, error) {
	state := &child.State
	switch {
	case state.Status == store.Succeeded || state.Status == "" || state.Undo == store.UndoStuck || state.Canceling || state.Undo.Underway():
		return child, nil
	case state.Undo == store.Undone:
		return a.startChild(ctx, asked, child.Child)
	}
	version, replace, err := a.versionForChild(asked, child)
	if err != nil {
		return nil, err
	} else if replace {
		return a.startChild(ctx, asked, child.Child)
	}
	child.Try = asked.Try
	return child, a.command(&command{apply: func(tx *Tx) error {
		locked, err := tx.LockRuns(child.Child)
		now := locked[child.Child]
		if now == nil {
			return err
		}
		if now.Life == state.Life && state.Status.Finished() {
			found, err := tx.RunsBySeq([]int64{child.Child})
			if err != nil {
				return err
			}
			if err := errors.Join(tx.moveRun(found[0], now, version), tx.resumeRun(found[0], now), tx.SaveRuns(now)); err != nil {
				return err
			}
		}
		tx.AfterCommit(func() { *state = *now })
		return tx.SaveLinks(child.Link)
	}}, 0)
}

// A childStart is the command of a call node.
type childStart struct {
	run      *store.Run
	link     store.Link
	payloads store.Payloads
	refused  bool // the chain is at its limit
}

// startChild takes the Seq of the child that the new one replaces, or 0.
func (a *Attempt) startChild(ctx context.Context, asked flow.Child, replaced int64) (*store.Child, error) {
	r, parent, chain := a.runner, a.Run, ChainOf(a.Run)
	workflow, err := r.catalog.Callee(parent.Owner, asked)
	if err != nil {
		return nil, nodeRefusal(err)
	} else if chain.Depth >= r.limits.ChainDepth {
		return nil, r.tooDeep()
	}
	if trace := telemetry.TraceIn(ctx); trace.Parent != "" {
		chain.Trace = trace
	}
	start := &childStart{payloads: store.Payloads{}, link: store.Link{Parent: parent.Seq, Step: asked.Step, Try: asked.Try, Tied: asked.Wait && !parent.Undo.Underway()}}
	start.run, err = Order{
		Workflow: workflow, Node: asked.Node, Params: asked.Params, Retry: catalog.UnsetRetry, Encode: r.sharingLarge(start.payloads),
		ID:   IDOf(store.KeyOf("child", parent.Owner, parent.ID, strconv.FormatInt(parent.Seq, 10), asked.Step, strconv.FormatInt(replaced, 10))),
		Root: chain.Root, Trace: chain.Trace, Parent: &store.Parent{ID: parent.ID, Seq: parent.Seq, Waits: asked.Wait},
		Cause: store.Cause{Type: "call", Time: time.Now().UTC(), Client: parent.Owner, Depth: chain.Depth},
	}.Run()
	if err != nil {
		return nil, nodeRefusal(err)
	}
	if err := a.checkLane(start.run); err != nil {
		return nil, err
	}
	if err := a.command(&command{child: start}, store.WholeSize(start.run.Params)); err != nil {
		return nil, err
	}
	if start.refused {
		return nil, r.tooManyCalls()
	} else if start.run.Skipped != "" {
		return nil, skippedChild(start.run.Skipped)
	}
	a.noteProgress()
	var child *store.Child
	if start.run.Seq != 0 && !start.run.Status.Finished() {
		return &store.Child{Link: start.link, ID: start.run.ID, State: store.RunState{Status: store.Queued}}, nil
	}
	// It was instant, or an earlier commit whose answer was lost has started it.
	err = a.persist(func() (err error) {
		child, err = r.store.Read(a.ctx).ChildOf(parent.Seq, asked.Step)
		return err
	})
	return child, err
}

func (r *Runner) tooDeep() error {
	return &flow.Error{Code: flow.CodeLimit, Message: fmt.Sprintf("the chain of runs has reached the depth limit of %d", r.limits.ChainDepth)}
}

func (r *Runner) tooManyCalls() error {
	return &flow.Error{Code: flow.CodeLimit, Message: fmt.Sprintf("one event or request has led to the limit of %d runs; see --chain-limit", r.limits.ChainRuns)}
}

// nodeRefusal is a node's failure for what the service refuses to do.
func nodeRefusal(err error) error {
	if failure, ok := errors.AsType[*flow.Error](err); ok {
		return failure
	}
	return &flow.Error{Code: flow.CodeParams, Message: err.Error()}
}

// countChildren refuses those that are past their chain's limit.
func (tx *Tx) countChildren(root string, starts []*childStart) error {
	total, err := tx.CountInChain(root, len(starts))
	for i, start := range starts {
		start.refused = int(total)-len(starts)+i >= tx.runner.limits.ChainRuns
	}
	return err
}

func (tx *Tx) startChildren(starts []*childStart) error {
	var runs []*store.Run
	var links []store.Link
	for _, start := range starts {
		if start.refused {
			continue
		}
		if runs = append(runs, start.run); len(start.payloads) > 0 {
			if err := tx.AddPayloads(start.payloads, tx.Now); err != nil {
				return err
			}
		}
	}
	if _, err := tx.Start(runs...); err != nil {
		return err
	}
	for _, start := range starts {
		if start.link.Child = start.run.Seq; !start.refused && start.run.Seq != 0 {
			links = append(links, start.link)
		} else if run := start.run; !start.refused && run.Skipped != "" {
			tx.Note(didCreate(auth.Caller{Actor: auth.Watcher, Owner: run.Owner}, run))
		}
	}
	return tx.SaveLinks(links...)
}

// returnOf reads how a child has come out.
func (a *Attempt) returnOf(ctx context.Context, asked flow.Child, child *store.Child) (returned flow.Returned, err error) {
	const copies = 3 // as it is stored, in the driver, and parsed
	var record []byte
	if err = asked.Memory.Hold(ctx, copies*child.RecordSize); err == nil {
		err = a.persist(func() (err error) {
			record, err = a.runner.store.Read(a.ctx).RecordOf(child.Child)
			return err
		})
	}
	outcome := OutcomeOf(record)
	if err == nil {
		err = asked.Memory.Hold(ctx, memory.ShapeOf(outcome.Result).Parsing())
	}
	switch {
	case errors.Is(err, value.ErrLimit):
		return returned, &flow.Error{Code: flow.CodeLimit, Message: err.Error()}
	case err != nil:
		return returned, err
	case child.State.Status == store.Succeeded:
		returned.At = child.State.FinishedAt
		returned.Result, err = ParseStored[value.Value](outcome.Result)
		return returned, err
	case child.State.Status == store.Canceled || outcome.Error == nil:
		outcome.Error = canceledError
	}
	return returned, a.runner.childFailure(a.Run.Owner, asked, "the run "+child.ID+" of ", outcome.Error)
}

// childFailure keeps the code. A message may quote the inside of a workflow, so it needs the right to read that.
func (r *Runner) childFailure(caller string, asked flow.Child, what string, failure *flow.Error) *flow.Error {
	if asked.Owner != "" && !r.catalog.May(auth.As(caller), auth.Read, auth.Tenant(asked.Owner)) {
		return &flow.Error{Code: failure.Code, Message: fmt.Sprintf("%s%q failed; the details are shown only to a client with a grant to read", what, asked.Workflow)}
	}
	return &flow.Error{Code: failure.Code, Status: failure.Status, State: failure.State, Excerpt: failure.Excerpt,
		Message: clip(fmt.Sprintf("%s%q: %v", what, asked.Workflow, failure))}
}
