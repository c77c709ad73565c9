package runs

import (
	"context"
	"time"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/duty"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// Node events ride along with a run's next write, but wait no longer than this for one.
const flushDelay = 100 * time.Millisecond

// progress is what an attempt writes on its way.
type progress struct {
	attempt *attempt
	steps   []store.Step
	events  []flow.Event
	record  []byte // a snapshot, or nil
	fenced  bool   // set by saveProgress
}

// Recall implements [flow.Journal].
func (a *attempt) Recall(key string) (value.Value, bool) {
	a.mu.Lock()
	stored, ok := a.steps[store.KeyOf(key)]
	a.mu.Unlock()
	if !ok {
		return nil, false
	}
	v, err := parseStored[value.Value](stored)
	return v, err == nil
}

// Record implements [flow.Journal].
func (a *attempt) Record(_ context.Context, entries []flow.Entry) error {
	p := &progress{attempt: a}
	for _, entry := range entries {
		p.steps = append(p.steps, store.Step{Run: a.run.Seq, Key: store.KeyOf(entry.Key), Value: value.Marshal(entry.Value)})
	}
	if a.flushing.TryLock() {
		defer a.flushing.Unlock()
		p.events = a.takeEvents(false)
	}
	if err := a.save(p); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, step := range p.steps {
		a.steps[step.Key] = step.Value
	}
	return nil
}

func (a *attempt) save(p *progress) error {
	if err := a.persist(func() error { return a.runner.progress.Do(p) }); err != nil {
		return err
	}
	if p.fenced {
		a.cancel(errFenced)
		return errFenced
	}
	return nil
}

// persist waits out a store that is away, whatever the flow's timeouts say: what a web
// node has done must not be forgotten.
func (a *attempt) persist(write func() error) error {
	return duty.Retry(a.ctx, a.runner.Telemetry.Log, "record the progress of runs", func(context.Context) error {
		err := write()
		if err != nil {
			a.mu.Lock()
			a.stalled = true
			a.mu.Unlock()
		}
		return err
	})
}

func (r *Runner) saveProgress(all []*progress) error {
	seqs := make([]int64, len(all))
	for i, p := range all {
		seqs[i] = p.attempt.run.Seq
	}
	return r.Transact(context.Background(), func(tx *Tx) error {
		states, err := tx.LockRuns(seqs...)
		if err != nil {
			return err
		}
		var steps []store.Step
		var changed []*store.RunState
		for _, p := range all {
			state := states[p.attempt.run.Seq]
			if p.fenced = !holds(state, p.attempt.run.Epoch); p.fenced {
				continue
			}
			steps = append(steps, p.steps...)
			if len(p.events) > 0 || p.record != nil {
				if p.record != nil {
					state.Record = p.record
				}
				tx.announceNodes(p.attempt, state, p.events, false)
				changed = append(changed, state)
			}
		}
		if err := tx.AddSteps(steps); err != nil {
			return err
		}
		return tx.SaveRuns(changed...)
	})
}

// noteEvent keeps a node's event for the lifecycle topic.
func (a *attempt) noteEvent(event flow.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.events = append(a.events, event)
	if a.flush == nil && !a.instant {
		a.flush = time.AfterFunc(flushDelay, a.flushEvents)
	}
}

func (a *attempt) flushEvents() {
	a.flushing.Lock()
	defer a.flushing.Unlock()
	if events := a.takeEvents(false); len(events) > 0 {
		_ = a.save(&progress{attempt: a, events: events}) // it fails only once the attempt is over
	}
}

// takeEvents empties the list, but leaves failures for the end: only then is it known
// whether the run will be tried again.
func (a *attempt) takeEvents(atEnd bool) (taken []flow.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.flush != nil {
		a.flush.Stop()
		a.flush = nil
	}
	var left []flow.Event
	for _, event := range a.events {
		if atEnd || event.Kind != flow.NodeEnded || event.Status != flow.StatusFailed {
			taken = append(taken, event)
		} else {
			left = append(left, event)
		}
	}
	a.events = left
	return taken
}
