package runs

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/store"
)

func (w *world) claims() []store.Claim {
	w.Helper()
	claims, err := w.store.RunClaims(w.Context())
	w.must(err)
	return claims
}

func TestAReplacedHolderCannotEndItsRun(t *testing.T) {
	for name, late := range map[string]Result{
		"succeed":  {Record: success},
		"fail":     {Record: finalFault},
		"back off": {Record: passingFault},
		"park":     {Record: parked},
		"hand over": {Handover: &Handover{Follow: func(*store.Tx) error {
			t.Error("a replaced holder handed its run over")
			return nil
		}}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(frozen *world) {
				frozen.workflow(fakeWorkflow(""))
				frozen.start("fake", "r")
				w, claims := frozen.instanceOn(frozen.store), frozen.claims()
				w.did(nil, w.takeOver(w.Context(), claims))
				w.did(nil, w.takeOver(w.Context(), claims)) // the claim no longer stands
				frozen.answer("r", late)
				run := w.run("r")
				w.want("status, epoch, interruptions and attempts", []any{run.Status, run.Epoch, run.Interruptions, w.fake.started}, "[running 2 1 [r]]")
				w.end("r", &flow.Record{Status: flow.StatusSucceeded, Result: "new"})
				w.want("lifecycle events", w.published(bus.Lifecycle, "type", "result"), "[run.succeeded:new]")
				w.want("errors and failures", []any{w.published(bus.Errors), w.failures()}, "[[] []]")
			})
		})
	}
}

func TestAReplacedHolderMakesNoFurtherCall(t *testing.T) {
	inWorld(t, func(frozen *world) {
		thaw := make(chan struct{})
		frozen.web.handle("/a", func(http.ResponseWriter, *http.Request) { <-thaw })
		frozen.workflow(`{name: f, ` + twoCalls + `}`)
		frozen.start("f", "r")
		w := frozen.instanceOn(frozen.store)
		w.web.handle("/b", hang)
		w.did(nil, w.takeOver(w.Context(), w.claims()))
		close(thaw)
		w.did(nil, nil)
		w.want("the calls of each", []any{frozen.web.paths, w.web.paths}, "[[/a] [/a /b]]")
		w.wantStatuses("running", "r")
	})
}

func TestAStoppedInstancesRunResumesAfterItsLastStep(t *testing.T) {
	inWorld(t, func(stopped *world) {
		stopped.web.handle("/b", hang)
		stopped.workflow(`{name: f, ` + twoCalls + `}`)
		stopped.start("f", "r")
		stopped.shutDown()
		stopped.wantStatuses("running", "r")
		w := stopped.instanceOn(stopped.store)
		w.web.handle("/b", hang)
		w.did(nil, w.takeOver(w.Context(), w.claims()))
		w.want("calls, and interruptions", []any{w.web.paths, w.run("r").Interruptions}, "[[/b] 0]")
	})
}

func TestACommandEndsAnAttemptWhoseSlotWasNotConfirmed(t *testing.T) {
	a := &Attempt{slot: newSuccession(nil)}
	a.ctx, a.cancel = context.WithCancelCause(t.Context())
	a.slot.settle(false)
	if err := a.command(new(command), 0); !errors.Is(err, errFenced) || !errors.Is(context.Cause(a.ctx), errFenced) {
		t.Errorf("the command gave %v, and the attempt's context %v", err, context.Cause(a.ctx))
	}
}
