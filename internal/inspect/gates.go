package inspect

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/pollen-flow/pollen/internal/decide"
	"github.com/pollen-flow/pollen/internal/decide/gate"
	"github.com/pollen-flow/pollen/internal/intake"
	"github.com/pollen-flow/pollen/internal/store"
)

// lookAtGate finds out whether the rule's gate still holds an event that it has held back.
func (t *telling) lookAtGate(ctx context.Context) error {
	if t.last == nil || t.last.Outcome != decide.Windowed || t.rule.Gate.Gate == nil || t.delivery.event == nil {
		return nil
	}
	read := t.Store.Read(ctx)
	place, _ := decide.PlaceOf(t.rule, t.delivery.event) // it did not fail then
	id := place.Slot
	holding, err := read.Holding(id.RuleID)
	if err != nil {
		return err
	}
	row, err := read.Gate(id)
	if err != nil {
		return err
	}
	if t.dropping = holding.DroppedTo > 0; row != nil && row.HeldCount > 0 {
		all, err := read.HeldAt(holding, id.Key)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(append(all, &store.Held{Event: row.Held}), t.isDelivery) {
			t.held = new(decide.StateOf(row))
		}
	}
	// The gate may have let go of it since the trail was read.
	if err = t.readTrail(ctx); t.last.Outcome != decide.Windowed {
		t.held = nil
	}
	return err
}

func (t *telling) isDelivery(held *store.Held) bool {
	var e intake.Event
	return json.Unmarshal(held.Event, &e) == nil && e.MessageID == t.MessageID && e.Topic == t.out.Topic
}

func (t *telling) gateStage() Stage {
	chosen, first, last := t.rule.Gate, t.first, t.last
	switch {
	case first == nil:
	case last.Outcome == decide.Paused && t.isResumed():
		return t.stopped(decide.Paused, "the rule kept the event while it was paused, and is working through those in order")
	case last.Outcome == decide.Paused, last.Outcome == decide.Dropped, last.Outcome == decide.Expired:
		return t.stopped(last.Outcome, "%s", last.Reason)
	}
	if chosen.Gate == nil || first == nil {
		return skipped("no window or other gate applied")
	}
	if last.Outcome == decide.Failed && t.delivery.event != nil {
		if _, err := decide.PlaceOf(t.rule, t.delivery.event); err != nil {
			return t.stopped(decide.Failed, "the %s's key failed (%s)", chosen.Name, last.Reason)
		}
	}
	then := gate.State{Due: first.Due}
	switch {
	case first.Outcome != decide.Windowed:
		return passed("%s", chosen.Tell(gate.Passed, then))
	case last.Outcome != decide.Windowed && last.Time.Before(first.Due) && last.Version != first.Version && !chosen.Traits().Gathers:
		return passed("its gate held the event until %s, which is sooner than planned because the rule was edited", stamp(last.Time))
	case last.Outcome != decide.Windowed:
		return passed("%s", chosen.Tell(gate.Released, then))
	case t.held != nil:
		today := t.Catalog.Rule(t.Owner, t.Rule)
		if today != nil && today.Paused {
			return t.stopped(decide.Windowed, "its gate holds the event, and acts on nothing until the rule is resumed")
		}
		if today != nil && today.Gate.Shape == chosen.Shape {
			chosen = today.Gate
		}
		return t.stopped(decide.Windowed, "%s", chosen.Tell(gate.Held, *t.held))
	case t.dropping && !t.turnedOff().IsZero():
		return t.stopped(decide.Windowed, "its gate held the event back, and the rule was disabled or deleted at %s", stamp(t.turnedOff()))
	}
	return t.stopped(decide.Windowed, "%s", chosen.Tell(gate.Skipped, then))
}

func (t *telling) isResumed() bool {
	today := t.Catalog.Rule(t.Owner, t.Rule)
	return today != nil && !today.Paused
}
