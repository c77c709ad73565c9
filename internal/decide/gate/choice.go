package gate

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/pql"
)

// Choice is the gate that a rule has chosen from [Table]. Gate is nil if it has none.
type Choice struct {
	Gate
	Name string
	// Shape starts with the name. Two gates that have the same one can carry on with each other's states.
	Shape string
}

// Rows implements [spec.Table].
func (*Choice) Rows() []spec.Row { return Table }

// Choose implements [spec.Table].
func (c *Choice) Choose(key *document.Node, settings any) {
	*c = Choice{Gate: settings.(Gate), Name: key.Text}
}

// Fit works out the gate's Shape, for a rule on that topic.
func (c *Choice) Fit(topic string) {
	if c.Shape = c.Name; c.Gate == nil || c.Traits().BareKeys {
		return
	}
	facts := []string{textOf(c.KeyOf())}
	if parts := c.Parts(); parts != nil {
		facts = nil
		for _, part := range parts {
			facts = append(facts, part.Key.Value, cmp.Or(part.Value.Topic.Value, topic), textOf(c.KeyFor(part.Key.Value)))
		}
	} else if c.Traits().Detects {
		facts = append(facts, topic)
	}
	c.Shape = fmt.Sprintf("%s %.6x", c.Name, sha256.Sum256(fmt.Appendf(nil, "%q", facts)))
}

func textOf(key *pql.Expr) string {
	if key == nil {
		return ""
	}
	return key.String()
}

// Traits are those of the gate, or none.
func (c Choice) Traits() Traits {
	if c.Gate == nil {
		return Traits{}
	}
	return c.Gate.Traits()
}

// Parts are those of a join, and otherwise nil.
func (c Choice) Parts() spec.Map[Part] {
	if join, ok := c.Gate.(*Join); ok {
		return join.Parts
	}
	return nil
}

// KeyFor is [Gate.KeyOf] for the events of one part, which is "" but in a join.
func (c Choice) KeyFor(part string) *pql.Expr {
	for _, p := range c.Parts() {
		if p.Key.Value == part && p.Value.Key.Expr != nil {
			return p.Value.Key.Expr
		}
	}
	return c.KeyOf()
}

// Grace is how long after an edit the states of the earlier gate may still be due.
// It reports false if the edit leaves them alone.
func (c Choice) Grace(earlier Choice) (grace time.Duration, limited bool) {
	switch {
	case earlier.Gate == nil:
		return 0, false
	case c.Shape != earlier.Shape || textOf(c.KeyOf()) != textOf(earlier.KeyOf()) && c.Parts() == nil:
		// No later event can take the place of one that is held, and would overtake it if it waited.
		return 0, true
	}
	return c.Reach(), c.Reach() < earlier.Reach()
}

// A Slot is one key's state, with what every gate needs beside it.
type Slot struct {
	State
	Shape      string // of the gate that the state is of
	LatestSent int64  // when the latest event was sent, if that is known
}

// Advance moves a slot's clock, and says what becomes of its held events. The caller asks again until that is
// [Skip]. A slot of another shape is cut short: the rule has lost that gate, or has another by now.
func (c Choice) Advance(s *Slot, moment Moment) (_ Verdict, cut bool) {
	switch {
	case s.Held == 0, s.Shape != c.Shape && moment.Now.Before(s.Due):
		return Skip, false
	case s.Shape == c.Shape:
		next, verdict := c.Lapse(s.State, moment)
		s.take(next, moment.Now)
		return verdict, false
	}
	name, _, _ := strings.Cut(s.Shape, " ")
	earlier := Table[slices.IndexFunc(Table, func(row spec.Row) bool { return row.Key == name })].New().(Gate)
	// A join has no part for the events of another gate.
	if s.take(State{}, s.Due); earlier.Traits().Detects || c.Parts() != nil {
		return Expire, true
	}
	return Flush, true
}

// take never leaves Due zero, which marks a slot that no event has met.
func (s *Slot) take(next State, now time.Time) {
	next.Latest = s.Latest
	if s.State = next; s.Due.IsZero() {
		s.Due = now
	}
}

// Enter offers an event to a slot that has been advanced to its time, and that no gate of another shape has used.
// sent orders the events of one time.
func (c Choice) Enter(s *Slot, e Event, sent int64) Verdict {
	if e.Overtaken = cmp.Or(e.Time.Compare(s.Latest), cmp.Compare(sent, s.LatestSent)) < 0; !e.Overtaken {
		s.Latest, s.LatestSent = e.Time, sent
	}
	next, verdict := c.Offer(s.State, e)
	s.Shape = c.Shape
	s.take(next, e.Time)
	return verdict
}
