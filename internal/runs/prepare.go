package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/pollen-flow/pollen/internal/base/duty"
	"github.com/pollen-flow/pollen/internal/base/memory"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// prepare reads what the attempt needs. It waits for memory, and for the store if that is away.
func (a *Attempt) prepare() error {
	if a.instant {
		return nil // its transaction has prepared it
	}
	// Each stage is retried by itself, since loading uses up the run's record and must not be repeated.
	if err := a.readPatiently(a.load, isDamaged); err != nil {
		return fmt.Errorf("the run's parameters: %w", err)
	}
	if err := a.readPatiently(a.findWorkflow, isRefusal); err != nil {
		return err
	}
	return a.readPatiently(a.readProgress, func(error) bool { return false })
}

// readPatiently reads until that succeeds, or fails in a way that is final.
func (a *Attempt) readPatiently(read func(context.Context, store.Reader) error, isFinal func(error) bool) (final error) {
	err := duty.Retry(a.ctx, a.runner.telemetry.Log, "prepare runs", func(ctx context.Context) error {
		err := read(ctx, a.runner.store.Read(ctx))
		if err != nil && isFinal(err) {
			final, err = err, nil
		}
		return err
	})
	return cmp.Or(err, final)
}

func (a *Attempt) findWorkflow(ctx context.Context, _ store.Reader) (err error) {
	a.Workflow, err = a.runner.catalog.WorkflowOf(ctx, a.Run)
	return err
}

// readProgress reads what the run's earlier attempts have done.
func (a *Attempt) readProgress(ctx context.Context, read store.Reader) (err error) {
	if len(a.Workflow.Waits) > 0 {
		err = a.runner.catalog.ReviveWaits(ctx, a.Workflow.Waits)
	}
	if err != nil || a.Run.Epoch == 1 {
		return err
	}
	if a.Run.Undo.Underway() {
		return a.prepareUndo(read)
	}
	if err := a.readParks(read); err != nil {
		return err
	}
	// A wake of a few items of a fork needs few of its steps, so each is read when it is asked for.
	if a.unread = a.parks.inForks; a.unread {
		return nil
	}
	return a.readSteps(read)
}

// prepareUndo reads all steps and parks at once, since undoing goes through every item.
func (a *Attempt) prepareUndo(read store.Reader) error {
	parks, err := read.AllParks(a.Run.Seq)
	a.parks.note(parks)
	if err = cmp.Or(err, a.readSteps(read)); err != nil {
		return err
	}
	return a.keepOrigin()
}

// load reads the run's parameters, and whatever its claim left in the store, within the memory budget.
func (a *Attempt) load(ctx context.Context, read store.Reader) (err error) {
	const copies = 3 // as it is stored, whole, and parsed
	claimed := a.Run
	size := store.WholeSize(claimed.Params) + len(claimed.Event) + len(claimed.Record)
	if !claimed.HasData() {
		if size, err = read.RunSize(claimed.Owner, claimed.ID); err != nil {
			return err
		}
	}
	// Only the text tells what parsing it will take. If that is more than was thought, it is
	// dropped and read again, since thousands of runs may be waiting here.
	for need := copies * size; ; {
		a.memory.Close()
		if err := a.memory.Start(ctx, need); err != nil {
			return err
		}
		data := store.RunData{Params: claimed.Params, Event: claimed.Event, Record: claimed.Record}
		if !claimed.HasData() {
			if data, err = read.RunData(claimed.Seq); err != nil {
				return err
			}
		}
		text, err := read.Whole(data.Params)
		if err != nil {
			return err
		}
		parsing := memory.ShapeOf(text).Parsing()
		if claimed.Request.Cause.Route != "" {
			parsing += memory.ShapeOf(data.Event).Parsing()
		}
		if parsing > max(2*need, memory.Small) {
			need = parsing + copies*size
			continue
		}
		if a.Params, err = ParseStored[*value.Object](text); err != nil {
			return err
		}
		if a.request, err = requestOf(claimed, data.Event); err != nil {
			return err
		}
		// The run's own parameters stay as they are stored, since its events pass their references on.
		claimed.Params, claimed.Event, claimed.Record = data.Params, data.Event, nil
		if a.resumeFrom(data.Record); claimed.Undo.Underway() {
			if a.lookBack(data.Record); claimed.Request.FirstVersion != 0 {
				a.undone = OutcomeOf(data.Record).Undone
			}
		}
		a.startBytes = len(data.Params) + len(data.Event) + memory.SizeOf(a.Params)
		if a.request != nil {
			a.startBytes += memory.SizeOf(a.request)
		}
		a.memory.Shrink(a.startBytes)
		return nil
	}
}

// isDamaged tells stored data that will never be readable from a store that is away.
func isDamaged(err error) bool {
	_, malformed := errors.AsType[*value.SyntaxError](err)
	return malformed || errors.Is(err, store.ErrNoPayload)
}

func isRefusal(err error) bool { return refusal.KindOf(err) != refusal.None }

// ParseStored reads JSON that the service wrote. It was within the limits of its day.
func ParseStored[T any](data []byte) (T, error) {
	v, err := value.ParseDepth(data, math.MaxInt)
	typed, _ := v.(T)
	return typed, err
}
