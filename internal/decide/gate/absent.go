package gate

import (
	"fmt"
	"time"

	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/pql"
)

// An Absent acts once on a key's last event, when that key falls silent.
type Absent struct {
	For spec.Span `key:"for,required,short" doc:"How long no event must have come."`
	Key spec.Key  `key:"key,valued" doc:"A PQL expression or a list of them. Each of its values is watched alone, from its first event on."`
}

// Traits implements [Gate].
func (*Absent) Traits() Traits { return Traits{Ordered: true, Detects: true, Silence: true} }

// KeyOf implements [Gate].
func (a *Absent) KeyOf() *pql.Expr { return a.Key.Expr }

// Reach implements [Gate].
func (a *Absent) Reach() time.Duration { return a.For.Duration }

// Offer implements [Gate].
func (a *Absent) Offer(s State, e Event) (State, Verdict) {
	if e.Overtaken {
		return s, Skip
	}
	return State{Due: e.Time.Add(a.For.Duration), Held: 1}, Replace
}

// Lapse implements [Gate]. The silence is counted only while an event could have ended it.
func (a *Absent) Lapse(s State, m Moment) (State, Verdict) {
	s.Due = s.Latest.Add(a.For.Duration)
	for _, outage := range m.Outages {
		if outage.Ended.After(s.Latest) && outage.Began.Before(s.Due) {
			s.Due = s.Due.Add(min(outage.Ended.Sub(outage.Began), outage.Ended.Sub(s.Latest)))
		}
	}
	return onceDue(s, m, Flush)
}

// Awaits implements [Gate].
func (a *Absent) Awaits(State) string { return a.For.String() + " without an event" }

// Tell implements [Gate].
func (a *Absent) Tell(fate Fate, s State) string {
	switch fate {
	case Held:
		return fmt.Sprintf("the event is its key's latest, and acts at %s if no other has come by then", when(s.Due))
	case Skipped:
		return fmt.Sprintf("a later event came before its key had been silent for %v", a.For)
	}
	return fmt.Sprintf("its key was silent for %v after the event", a.For)
}
