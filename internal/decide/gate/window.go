package gate

import (
	"fmt"
	"time"

	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/pql"
)

// A Window lets a rule act at most once in each interval. Its state is due when the interval closes.
type Window struct {
	Every spec.Span `key:"every,required,short" doc:"The interval's length."`
	Key   spec.Key  `key:"key" doc:"A PQL expression or a list of them. Each of its values has a window of its own."`
	Fire  string    `key:"fire" words:"first last both" default:"first" doc:"The event of an interval to act on."`
}

// closed is the memo of an interval whose held event has acted.
var closed = []byte{1}

func (w *Window) firesFirst() bool { return w.Fire != "last" }
func (w *Window) firesLast() bool  { return w.Fire != "first" }

// Traits implements [Gate].
func (*Window) Traits() Traits { return Traits{BareKeys: true} }

// KeyOf implements [Gate].
func (w *Window) KeyOf() *pql.Expr { return w.Key.Expr }

// Reach implements [Gate].
func (w *Window) Reach() time.Duration { return w.Every.Duration }

// Offer implements [Gate].
func (w *Window) Offer(s State, e Event) (State, Verdict) {
	start := e.Time
	switch isInside := start.Before(s.Due); {
	case e.Overtaken && w.firesLast():
		return s, Skip
	case isInside && len(s.Memo) > 0:
		start = s.Due // an event that comes after its interval has closed opens the next
	case isInside && w.firesLast():
		return State{Due: s.Due, Held: 1}, Replace
	case isInside:
		return s, Skip
	}
	if s = (State{Due: start.Add(w.Every.Duration)}); w.firesFirst() {
		return s, Act
	}
	return State{Due: s.Due, Held: 1}, Replace
}

// Lapse implements [Gate].
func (w *Window) Lapse(s State, m Moment) (State, Verdict) {
	switch {
	case m.Now.Before(s.Due):
		return s, Skip
	case w.firesFirst():
		return State{Due: s.Due.Add(w.Every.Duration)}, Flush // acting opens the next interval
	}
	return State{Due: s.Due, Memo: closed}, Flush
}

// Awaits implements [Gate].
func (*Window) Awaits(State) string { return "its interval to close" }

// Tell implements [Gate].
func (w *Window) Tell(fate Fate, s State) string {
	switch due := when(s.Due); {
	case fate == Passed:
		return fmt.Sprintf("the event opened a window of %v", w.Every)
	case fate == Held:
		return fmt.Sprintf("its window holds the event, and acts on it at %s unless a later one comes", due)
	case fate == Released:
		return "the event was the last in a window that closed at " + due
	case w.firesLast():
		return "a later event took its place in the window that closes at " + due
	default:
		return fmt.Sprintf("an earlier event had opened a window of %v, which closes at %s", w.Every, due)
	}
}
