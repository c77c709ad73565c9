package gate

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/pql"
)

// A Batch collects events, and acts on them together. Its memo is their size in bytes.
type Batch struct {
	Size  int       `key:"size" min:"1" max:"10000" default:"1000" doc:"It acts once it has this many events."`
	Every spec.Span `key:"every,required" doc:"It acts this long after its first event, if it is not full by then."`
	Key   spec.Key  `key:"key,valued" doc:"A PQL expression or a list of them. Each of its values has a batch of its own."`
}

// Traits implements [Gate]. A batch is not ordered, since that would copy a whole backlog into the store before any of it acted.
func (*Batch) Traits() Traits { return Traits{Gathers: true} }

// KeyOf implements [Gate].
func (b *Batch) KeyOf() *pql.Expr { return b.Key.Expr }

// Reach implements [Gate].
func (b *Batch) Reach() time.Duration { return b.Every.Duration }

// Offer implements [Gate].
func (b *Batch) Offer(s State, e Event) (State, Verdict) {
	bytes, _ := binary.Varint(s.Memo)
	switch bytes += int64(e.Size); {
	case s.Held == 0:
		s.Due = e.Time.Add(b.Every.Duration)
	case bytes > int64(e.Room) || s.Held >= b.Size:
		return State{}, Flush
	}
	if s.Held+1 == b.Size {
		return State{}, Complete
	}
	return State{Due: s.Due, Held: s.Held + 1, Memo: binary.AppendVarint(nil, bytes)}, Add
}

// Lapse implements [Gate].
func (*Batch) Lapse(s State, m Moment) (State, Verdict) { return onceDue(s, m, Flush) }

// Awaits implements [Gate].
func (b *Batch) Awaits(s State) string { return moreEvents(b.Size - s.Held) }

// Tell implements [Gate].
func (b *Batch) Tell(fate Fate, s State) string {
	switch fate {
	case Held:
		if s.Held >= b.Size {
			return fmt.Sprintf("its batch has %d events from before its size was lowered, and acts when the next comes or at %s", s.Held, when(s.Due))
		}
		return fmt.Sprintf("its batch has %d of %d events, and acts when it is full or at %s", s.Held, b.Size, when(s.Due))
	case Passed:
		return "the event went into a batch that was then full"
	}
	return "the event went into a batch that was due by " + when(s.Due)
}
