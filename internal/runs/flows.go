package runs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/base/duty"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// Flows is the [Executor] of the workflows that are flows. It runs them in this process.
type Flows struct {
	// Rehearse, if set, changes the options of each attempt that may make web calls, so that a replay makes none.
	Rehearse func(workflow *catalog.Workflow, run *store.Run, options *flow.Options)
}

// Accepts implements [Executor].
func (Flows) Accepts(workflow *catalog.Workflow) bool { return workflow.Flow != nil }

// Instant implements [Executor].
func (Flows) Instant(workflow *catalog.Workflow, node string) bool { return workflow.Flow.Cheap(node) }

// Cancel implements [Executor]. A flow needs only the end of its attempt's context.
func (Flows) Cancel(*Tx, int64) error { return nil }

// Execute implements [Executor].
func (f Flows) Execute(ctx context.Context, a *Attempt) Result {
	return Result{Record: f.record(ctx, a)}
}

func (f Flows) record(ctx context.Context, a *Attempt) *flow.Record {
	run := a.Run
	if run.Interruptions >= maxInterruptions {
		return Failed(flow.CodeInternal, "the service died %d times in a row while this run was executing", run.Interruptions)
	}
	if !run.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = a.memory.WithTimeout(ctx, run.Deadline.Sub(a.started))
		defer cancel()
	}
	// A rehearsed run that lacks a mock stays parked, since the real run would not time out there.
	if timeout := a.Workflow.Flow.Timeout(); timeout > 0 && f.Rehearse == nil && !run.Undo.Underway() {
		a.deadline = a.started.Add(timeout)
	}
	watch := observer{ctx: ctx, telemetry: a.runner.telemetry, workflow: a.Workflow, attempt: a}
	options := flow.Options{Target: run.Request.Node, Observer: watch.observe, Memory: a.memory, RunID: run.Owner + "/" + run.ID, Facts: factsOf(run)}
	options.Moved, options.Request = run.Request.FirstVersion != 0, a.request
	compute := a.Workflow.Flow.Record
	if run.Undo.Underway() {
		compute = a.Workflow.Flow.Undo
	}
	if !a.instant {
		options.Journal, options.Call, options.Publish = a, a.call, a.publish
		a.runner.equip(run.Owner, &options)
		if f.Rehearse != nil {
			f.Rehearse(a.Workflow, run, &options)
		}
	}
	for {
		record := compute(ctx, a.Params, options)
		a.forgetChanges()
		for _, node := range a.undone {
			if !slices.Contains(record.Undone, node) {
				record.Undone = append(record.Undone, node)
			}
		}
		if bug, ok := errors.AsType[*duty.Panic](context.Cause(a.ctx)); ok && record.Status != flow.StatusSucceeded {
			return a.panicked(bug)
		} else if record.Error != nil && record.Error.Code == flow.CodeInternal {
			a.runner.logPanic(run.Owner, run.Workflow, record.Error.Unwrap())
		}
		a.mu.Lock()
		again := a.stalled && record.Error != nil && record.Error.Code == flow.CodeTimeout
		a.stalled = false
		a.mu.Unlock()
		if !again {
			return record
		}
		a.takeEvents(true)
		a.memory.Shrink(a.startBytes)
	}
}

func factsOf(run *store.Run) flow.Facts {
	cause := &run.Request.Cause
	return flow.Facts{ID: run.ID, Workflow: run.Workflow, Rule: cause.Rule, MessageID: cause.MessageID, ScheduledFor: tickOf(cause)}
}

// requestOf reads what a run's flow sees as request, given the run's stored event. It is nil unless a route has asked.
func requestOf(run *store.Run, event []byte) (*value.Object, error) {
	if run.Request.Cause.Route == "" {
		return nil, nil
	}
	return ParseStored[*value.Object](event)
}

// tickOf is the tick that a run is for, or zero.
func tickOf(cause *store.Cause) time.Time {
	if cause.Type == "schedule" {
		return cause.Time
	}
	return cause.ScheduledFor
}

// WillRetry reports whether the run would get another attempt, if this one failed recoverably now.
func (a *Attempt) WillRetry() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return mayRetry(a.Run, &flow.Error{Recoverable: true}, a.Run.RetryCount, a.progressed)
}

// Life counts the times that the run has been taken up again after it had finished.
func (a *Attempt) Life() int { return a.Run.Life }

// Held ends when the service stops.
func (a *Attempt) Held() context.Context { return a.runner.dispatch.ctx }
