// Package gate holds what may stand between a rule's match and its action, such as a window or a batch.
//
// A [Gate] is a set of pure functions on the [State] of one key. It stores nothing and reads no
// clock, so the service, backtests, replays and tests all use it unchanged. It never sees an event's
// data: its [Verdict] tells the caller which events to hold, and when to let them go. To add one, write its
// file and give it a row in [Table].
package gate

import (
	"fmt"
	"time"

	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/pql"
)

// Table lists the gates under their keys in a rule.
var Table = []spec.Row{
	{Key: "window", New: func() any { return new(Window) }, Doc: "Acts at most once in each interval."},
	{Key: "debounce", New: func() any { return new(Debounce) }, Doc: "Acts on the latest event, once none has come for a while."},
	{Key: "batch", New: func() any { return new(Batch) }, Doc: "Collects events, and acts on them together."},
	{Key: "count", New: func() any { return new(Count) }, Doc: "Acts once enough events have come within an interval."},
	{Key: "absent", New: func() any { return new(Absent) }, Doc: "Acts on the last event, when a key falls silent."},
	{Key: "join", New: func() any { return new(Join) }, Doc: "Acts when each of its parts has an event with one key."},
}

// A Gate decides which of a rule's matches act, and when. Its fields are its description.
type Gate interface {
	// Traits must not depend on the gate's fields.
	Traits() Traits
	// KeyOf gives each event the key whose state it meets. It is nil if all share one.
	KeyOf() *pql.Expr
	// Reach is how far apart two events may be and still affect each other.
	Reach() time.Duration
	// Offer meets an event, once the state has lapsed up to the event's time.
	// A state that holds nothing and whose time has passed may or may not have been forgotten.
	Offer(State, Event) (State, Verdict)
	// Lapse says what becomes of the held events when time has come to a moment.
	// If that is nothing, the state's Due must be later than the moment.
	Lapse(State, Moment) (State, Verdict)
	// Tell completes the sentence "The rule did not fire: …", or one like it. For [Held] and [Expired], the state is
	// the last that held the event. Otherwise only its Due is known, which is as it was when the event came.
	Tell(Fate, State) string
	// Awaits completes the sentence "The key waits for …".
	Awaits(State) string
}

// Traits are what those who use a gate must know about its kind.
type Traits struct {
	// Gathers is set if the gate acts on several events together.
	Gathers bool
	// Ordered is set if the gate must meet its events in the order of their times, also across partitions and topics.
	Ordered bool
	// Detects is set if the gate's acting says that something has happened. Then what it holds must not act for any other reason.
	Detects bool
	// Silence is set if the gate acts because no event has come.
	Silence bool
	// BareKeys is set if a key of any type counts exactly as it is, and its state is stored without the gate's [Choice.Shape].
	BareKeys bool
}

// State is what a gate remembers about one key. The zero value is that of a new key.
type State struct {
	// Due is when time next bears on the held events. Without any, it is when the state may be forgotten. Zero means now.
	Due  time.Time
	Held int    // how many events the key holds
	Memo []byte // the gate's own
	// Oldest is the time of the earliest held event, for a gate that gives the verdict [Slide].
	Oldest time.Time
	// Latest is the time of the latest event that the key has met. A gate only reads it.
	Latest time.Time
}

// An Event is what a gate knows of a match.
type Event struct {
	Time time.Time // when the topic received it
	// Overtaken is set if the key has met a later event.
	Overtaken bool
	Part      string // of a join
	// Size is in bytes, and so is Room, which is how much the events of one run may have together.
	Size, Room int
}

// A Moment is how far time has come.
type Moment struct {
	Now time.Time
	// Outages are those in which the key's events could not arrive, oldest first. Only a gate of [Traits.Silence] is told.
	Outages []Outage
}

// An Outage is a period in which no instance was there to take events.
type Outage struct{ Began, Ended time.Time }

// A Verdict is what a gate does with an event, or with those that it holds.
type Verdict uint8

// The verdicts.
const (
	Skip     Verdict = iota // never act on the event; from Lapse, do nothing
	Act                     // act on the event now, alone
	Replace                 // hold the event, in place of any that is held for its part
	Add                     // hold the event beside the others
	Complete                // act now on the held events and this one
	Flush                   // act now on the held events; from Offer, then offer the event again
	Expire                  // let go of the held events
	Slide                   // let go of those that are out of reach
)

// A Fate is what has become of an event at a gate, so far.
type Fate uint8

// The fates.
const (
	Passed   Fate = iota // it acted at once
	Held                 // the gate holds it
	Released             // it was held, and has acted
	Skipped              // it was skipped, or a later event took its place
	Expired              // it was held, and its time ran out
)

// when spells a time for [Gate.Tell].
func when(t time.Time) string {
	if t.IsZero() {
		return "a time that was not recorded"
	}
	return t.UTC().Format("2006-01-02T15:04:05.999Z")
}

// moreEvents is for [Gate.Awaits]. A key that is past a limit which has since been lowered acts on its next event.
func moreEvents(missing int) string {
	if missing <= 1 {
		return "1 more event"
	}
	return fmt.Sprintf("%d more events", missing)
}

// onceDue is the [Gate.Lapse] of a gate whose key starts afresh when its time has come.
func onceDue(s State, m Moment, verdict Verdict) (State, Verdict) {
	if m.Now.Before(s.Due) {
		return s, Skip
	}
	return State{Due: s.Due}, verdict
}
