package runs

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/base/duty"
	"github.com/pollen-flow/pollen/internal/base/memory"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// A recordedStep has its value only if that is small. A larger one is read from the store when it is needed.
type recordedStep struct {
	size  int
	value string
}

const keptStepBytes = 128

func (a *Attempt) remember(key store.Key, text []byte, size int) {
	if size > keptStepBytes {
		text = nil
	}
	a.steps[key] = recordedStep{size, string(text)}
}

func (a *Attempt) readSteps(read store.Reader) error {
	steps, err := read.Steps(a.Run.Seq, keptStepBytes)
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, step := range steps {
		a.remember(step.Key, step.Value, step.Size)
	}
	a.unread = a.unread && err != nil
	return err
}

func (a *Attempt) findStep(key store.Key) (step recordedStep, ok bool, err error) {
	a.mu.Lock()
	step, ok = a.steps[key]
	unread := a.unread
	a.mu.Unlock()
	if ok || !unread {
		return step, ok, nil
	}
	err = a.persist(func() error {
		stored, err := a.runner.store.Read(a.ctx).Step(a.Run.Seq, keptStepBytes, key)
		if ok = stored != nil; ok {
			step = recordedStep{stored.Size, string(stored.Value)}
		}
		return err
	})
	return step, ok, err
}

// Recall implements [flow.Journal]. The flow engine prefers RecallWithin.
func (a *Attempt) Recall(key string) (value.Value, bool) {
	v, ok, err := a.RecallWithin(a.ctx, key, nil)
	return v, ok && err == nil
}

// RecallWithin is Recall within the memory budget.
func (a *Attempt) RecallWithin(ctx context.Context, name string, share *memory.Share) (value.Value, bool, error) {
	key := store.KeyOf(name)
	step, ok, err := a.findStep(key)
	if !ok {
		return nil, false, err
	}
	text := []byte(step.value)
	if step.size > keptStepBytes {
		const copies = 2 // the driver has one too
		if err := share.Hold(ctx, copies*step.size); err != nil {
			return nil, false, err
		}
		err := a.persist(func() (err error) {
			text, err = a.runner.store.Read(a.ctx).StepValue(a.Run.Seq, key)
			return err
		})
		if err == nil {
			err = share.Hold(ctx, memory.ShapeOf(text).Parsing())
		}
		if err != nil {
			return nil, false, err
		}
	}
	v, err := ParseStored[value.Value](text)
	return v, err == nil, err
}

// Record implements [flow.Journal].
func (a *Attempt) Record(_ context.Context, entries []flow.Entry) error {
	err := a.addSteps(entries)
	if err == nil {
		a.noteProgress()
	}
	return err
}

// noteProgress renews the run's retries. It takes any steps that a command has recorded.
func (a *Attempt) noteProgress(recorded ...store.Step) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.progressed = true
	for _, step := range recorded {
		a.remember(step.Key, step.Value, len(step.Value))
	}
}

// DeferLast lets a flow leave its last effect's result to the ending of a run that succeeds.
func (*Attempt) DeferLast() {}

// RecordPause stores how far a node's retries have come. That is no progress, so it does not renew the run's own.
func (a *Attempt) RecordPause(entry flow.Entry) error { return a.addSteps([]flow.Entry{entry}) }

func (a *Attempt) addSteps(entries []flow.Entry) error {
	sizes, total := make([]int, len(entries)), 0
	for i, entry := range entries {
		sizes[i] = value.Size(entry.Value, math.MaxInt)
		total += sizes[i]
	}
	defer a.enterCommit(total)()
	write := new(stepWrite)
	for i, entry := range entries {
		write.steps = append(write.steps, store.Step{Run: a.Run.Seq, Epoch: a.Run.Epoch, Key: store.KeyOf(entry.Key), Value: value.Append(bufferFor(sizes[i]), entry.Value)})
	}
	if err := a.save(func() error { return a.runner.steps.Do(write) }, &write.fenced); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, step := range write.steps {
		a.remember(step.Key, step.Value, len(step.Value))
	}
	return nil
}

// A stepWrite is steps of one attempt on their way to the store.
type stepWrite struct {
	steps  []store.Step
	fenced bool // set by saveSteps
}

// saveSteps is what a run waits for between two calls, so it does nothing else, and takes no lock that runs share.
func (r *Runner) saveSteps(all []*stepWrite) error {
	var steps []store.Step
	for _, write := range all {
		steps = append(steps, write.steps...)
	}
	claims, err := r.store.AddSteps(context.Background(), steps)
	held := make(map[int64]int64, len(claims))
	for _, claim := range claims {
		held[claim.ID] = claim.Epoch
	}
	for _, write := range all {
		write.fenced = slices.ContainsFunc(write.steps, func(s store.Step) bool { return held[s.Run] != s.Epoch })
	}
	return err
}

// bufferFor has room for text of about that size, since growing into it would leave several copies behind.
func bufferFor(size int) []byte { return make([]byte, 0, size+size/8+16) }

// enterCommit waits until the [commitBudget] has room for a write of about that many bytes.
func (a *Attempt) enterCommit(bytes int) (leave func()) {
	if bytes > smallWrite {
		defer a.memory.Suspend(0)()
	}
	return a.runner.commits.enter(bytes)
}

// save makes a write, and ends the attempt if that finds it replaced.
func (a *Attempt) save(write func() error, fenced *bool) error {
	if err := a.persist(write); err != nil {
		return err
	}
	if *fenced {
		a.cancel(errFenced)
		return errFenced
	}
	return nil
}

// persist waits out a store that is away, whatever the flow's timeouts say: what a web
// node has done must not be forgotten.
func (a *Attempt) persist(write func() error) error {
	err := retryUnlessPanic(a.ctx, a.runner, "record the progress of runs", func() error {
		err := write()
		if err != nil {
			a.mu.Lock()
			a.stalled = true
			a.mu.Unlock()
		}
		return err
	})
	if _, is := errors.AsType[*duty.Panic](err); is {
		a.cancel(err)
	}
	return err
}
