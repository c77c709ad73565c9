package gate

import (
	"fmt"
	"time"

	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/pql"
)

// A Count acts once enough events have come within a sliding interval, and then starts afresh.
type Count struct {
	AtLeast int       `key:"at_least,required" min:"1" max:"10000" doc:"How many events must come."`
	Within  spec.Span `key:"within,required" doc:"The last must come less than this long after the first."`
	Key     spec.Key  `key:"key,valued" doc:"A PQL expression or a list of them. Each of its values is counted alone."`
}

// Traits implements [Gate].
func (*Count) Traits() Traits { return Traits{Gathers: true, Ordered: true, Detects: true} }

// KeyOf implements [Gate].
func (c *Count) KeyOf() *pql.Expr { return c.Key.Expr }

// Reach implements [Gate].
func (c *Count) Reach() time.Duration { return c.Within.Duration }

// Offer implements [Gate].
func (c *Count) Offer(s State, e Event) (State, Verdict) {
	switch {
	case s.Held > 0 && s.Latest.Sub(e.Time) >= c.Within.Duration:
		return s, Skip
	case s.Held+1 >= c.AtLeast:
		return State{}, Complete
	case s.Held == 0 || e.Time.Before(s.Oldest):
		s.Oldest = e.Time
	}
	s.Due = s.Oldest.Add(c.Within.Duration)
	s.Held++
	return s, Add
}

// Lapse implements [Gate].
func (c *Count) Lapse(s State, m Moment) (State, Verdict) {
	if s.Due = s.Oldest.Add(c.Within.Duration); m.Now.Before(s.Due) {
		return s, Skip
	}
	return s, Slide
}

// Awaits implements [Gate].
func (c *Count) Awaits(s State) string { return moreEvents(c.AtLeast - s.Held) }

// Tell implements [Gate].
func (c *Count) Tell(fate Fate, s State) string {
	switch fate {
	case Held:
		if s.Held >= c.AtLeast {
			return fmt.Sprintf("its key has %d from before at_least was lowered, and acts if the next comes within %v of them", s.Held, c.Within)
		}
		return fmt.Sprintf("its key has %d of %d within %v", s.Held, c.AtLeast, c.Within)
	case Skipped:
		return fmt.Sprintf("the event came too late: its key had one that was %v or more later", c.Within)
	case Expired:
		return fmt.Sprintf("its key had fewer than %d events within %v of this one", c.AtLeast, c.Within)
	}
	return fmt.Sprintf("the event was among %d within %v", c.AtLeast, c.Within)
}
