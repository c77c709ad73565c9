package gate

import (
	"fmt"
	"time"

	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/pql"
)

// A Debounce acts on the latest event of a burst, once that has ended. Its memo is when the burst began.
type Debounce struct {
	Quiet  spec.Span `key:"quiet,required,short" doc:"How long no event must have come."`
	AtMost spec.Span `key:"at_most" doc:"How long after a burst's first event it acts, even if events keep coming."`
	Key    spec.Key  `key:"key,valued" doc:"A PQL expression or a list of them. Each of its values is debounced alone."`
}

// Check implements [spec.Checked].
func (d *Debounce) Check(r *spec.Reader, n *document.Node) {
	if d.AtMost.Duration > 0 && d.AtMost.Duration < d.Quiet.Duration {
		r.Addf(n.Get("at_most").Position, "at_most is shorter than quiet, so it would always decide; for a fixed interval use a window with fire: last")
	}
}

// Traits implements [Gate].
func (*Debounce) Traits() Traits { return Traits{Ordered: true} }

// KeyOf implements [Gate].
func (d *Debounce) KeyOf() *pql.Expr { return d.Key.Expr }

// Reach implements [Gate].
func (d *Debounce) Reach() time.Duration { return d.Quiet.Duration }

// Offer implements [Gate].
func (d *Debounce) Offer(s State, e Event) (State, Verdict) {
	if e.Overtaken {
		return s, Skip
	}
	var began time.Time
	if s.Held == 0 || began.UnmarshalBinary(s.Memo) != nil {
		began = e.Time
		s.Memo, _ = began.UTC().MarshalBinary() // only an odd zone can fail
	}
	s.Due, s.Held = e.Time.Add(d.Quiet.Duration), 1
	if latest := began.Add(d.AtMost.Duration); d.AtMost.Duration > 0 && latest.Before(s.Due) {
		s.Due = latest
	}
	return s, Replace
}

// Lapse implements [Gate].
func (*Debounce) Lapse(s State, m Moment) (State, Verdict) { return onceDue(s, m, Flush) }

// Awaits implements [Gate].
func (d *Debounce) Awaits(State) string { return d.Quiet.String() + " without an event" }

// Tell implements [Gate].
func (d *Debounce) Tell(fate Fate, s State) string {
	switch fate {
	case Held:
		return fmt.Sprintf("its debounce holds the event, and acts on it at %s unless a later one comes", when(s.Due))
	case Skipped:
		return fmt.Sprintf("a later event came before it had been quiet for %v, and took its place", d.Quiet)
	}
	return "the event was the latest when its debounce came due at " + when(s.Due)
}
