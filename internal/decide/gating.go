package decide

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/decide/gate"
	"github.com/pollen-flow/pollen/internal/intake"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// No event is earlier than dawn, or later than dusk.
var dawn, dusk = time.Date(-9999, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(99999, 1, 1, 0, 0, 0, 0, time.UTC)

// A slot is one key's state at a rule's gate, with the events that it holds.
type slot struct {
	gate.Slot
	held []*match // in the service, only those that are not stored yet
	*storedSlot
	foreseen *Outcome // in a sandbox, what would come of an event that it holds alone
}

// takeHeld is [books.take] for the matches that are in memory.
func (s *slot) takeHeld(upTo time.Time) (taken []*match) {
	s.held = slices.DeleteFunc(s.held, func(m *match) bool {
		if !m.event.Time.After(upTo) {
			taken = append(taken, m)
		}
		return !m.event.Time.After(upTo)
	})
	return taken
}

// oldestHeld is the earliest of a time, which may be zero, and those of the matches that are in memory.
func (s *slot) oldestHeld(oldest time.Time) time.Time {
	for _, m := range s.held {
		oldest = runs.Earlier(oldest, m.event.Time)
	}
	return oldest
}

// A Place is where an event meets a rule's gate.
type Place struct {
	Slot  store.GateID
	Part  string // that it fills in a join
	Label string // its key as people read it
}

// PlaceOf finds an event's place at the gate of a rule, which must have one.
func PlaceOf(rule *catalog.Rule, e *intake.Event) (place Place, err error) {
	if rule.Gate.Parts() != nil {
		if place.Part, err = rule.PartOf(e.Topic, e.Parsed(), e.Time); place.Part == "" {
			return place, errNoPart
		}
	}
	var key value.Value
	if expr := rule.Gate.KeyFor(place.Part); expr != nil && err == nil {
		var parts []value.Value
		if key, parts, err = catalog.EvalKey(expr, e.Parsed(), e.Time, rule.Gate.Traits().BareKeys); err != nil {
			err = fmt.Errorf("the key %s: %w", expr, err)
		}
		place.Label = labelOf(parts)
	}
	place.Slot = store.GateID{RuleID: rule.ID(), Key: StoredKey(rule, key)}
	return place, err
}

var errNoPart = errors.New("the event fits no part of the join")

// StoredKey is the hash under which a rule's gate keeps the state of a key.
func StoredKey(rule *catalog.Rule, key value.Value) store.Key {
	// Gates of different shapes must not read each other's states.
	var scope store.Key
	if !rule.Gate.Traits().BareKeys {
		scope, key = store.KeyOf(rule.Gate.Shape), flow.WaitKey(key) // two senders may spell one number as 7 and "7"
	}
	return runs.KeyOf(scope, key)
}

// labelOf spells a key for people. It is kept short, since it is written again with each change to the key's state.
func labelOf(parts []value.Value) string {
	const longest = 200
	var label strings.Builder
	for i := 0; i < len(parts) && label.Len() <= longest; i++ {
		if i > 0 {
			label.WriteString(", ")
		}
		text := value.Text(parts[i])
		label.WriteString(text[:min(len(text), longest+1)])
	}
	if label.Len() > longest {
		return strings.ToValidUTF8(label.String()[:longest], "") + "…"
	}
	return label.String()
}

// offer decides a match whose rule has a gate.
func (j judge) offer(m *match) error {
	s, err := j.books.slotOf(m)
	if err == nil {
		err = j.advance(m.rule, s, m.event.Time)
	}
	if err != nil {
		return err
	}
	chosen := m.rule.Gate
	fate, verdict := gate.Held, chosen.Enter(&s.Slot, gate.Event{Time: m.event.Time, Part: m.part, Size: len(m.event.JSON), Room: j.roomInRun()}, m.event.Sent)
	if by := j.books.latestDue(m.rule); !by.IsZero() && by.Before(s.Due) {
		s.Due = by
	}
	if verdict == gate.Replace {
		j.books.vacate(s, m.part)
	}
	switch verdict {
	case gate.Act:
		return j.act(m)
	case gate.Complete:
		return j.release(m.rule, s, m)
	case gate.Flush:
		if err := j.release(m.rule, s); err != nil {
			return err
		}
		return j.offer(m)
	case gate.Add, gate.Replace:
		err = j.books.hold(s, m, !chosen.Traits().Gathers)
	default:
		fate = gate.Skipped
	}
	heldBack := decision{outcome: Windowed, due: s.Due}
	if !m.dry {
		heldBack.reason = chosen.Tell(fate, s.State)
	}
	return errors.Join(err, j.books.enter(m, heldBack))
}

// advance moves a slot's clock to now, and does with its held events what that calls for.
func (j judge) advance(rule *catalog.Rule, s *slot, now time.Time) (err error) {
	moment := gate.Moment{Now: now}
	// An outage excuses a silence only if the sender posts its events, since brokers take them while no instance runs.
	// On Kafka, a posted event is known by its time of sending.
	if s.Held > 0 && rule.Gate.Traits().Silence && now.Sub(s.Latest) >= rule.Gate.Reach() && (!j.bus.IsOutside() || bus.IsBuiltIn(rule.Topic) || s.LatestSent != 0) {
		moment.Outages, err = j.books.outages()
	}
	for err == nil {
		before := s.State
		switch verdict, cut := rule.Gate.Advance(&s.Slot, moment); {
		case verdict == gate.Skip:
			return nil
		case verdict == gate.Flush:
			err = j.release(rule, s)
		case cut:
			_, err = j.letGo(rule, s, dusk, decision{outcome: Dropped, reason: "an edit of the rule replaced the gate that held the event" + maySendAgain})
		case verdict == gate.Expire:
			_, err = j.letGo(rule, s, dusk, decision{outcome: Expired, reason: rule.Gate.Tell(gate.Expired, before)})
		default:
			err = j.slide(rule, s, now)
		}
	}
	return err
}

const maySendAgain = ", which may be sent again"

// slide lets go of the events that are out of the gate's reach.
func (j judge) slide(rule *catalog.Rule, s *slot, now time.Time) error {
	gone, err := j.letGo(rule, s, now.Add(-rule.Gate.Reach()), decision{outcome: Expired, reason: rule.Gate.Tell(gate.Expired, s.State)})
	if s.Held -= gone; err == nil && s.Held > 0 {
		if s.Oldest, err = j.books.oldest(s); s.Oldest.IsZero() {
			s.Held = 0 // the held events are gone, since their owner's data is being purged
		}
	}
	return err
}

// letGo records that the events which a slot holds from up to a time will not act, and counts them.
func (j judge) letGo(rule *catalog.Rule, s *slot, upTo time.Time, why decision) (int, error) {
	gone, err := j.books.take(rule, s, upTo)
	for i := 0; i < len(gone) && err == nil; i++ {
		err = j.books.enter(gone[i], why)
	}
	return len(gone), err
}

// release acts on the events that a slot holds, and on those that follow them.
func (j judge) release(rule *catalog.Rule, s *slot, more ...*match) error {
	all, err := j.books.take(rule, s, dusk)
	if all = append(all, more...); rule.Gate.Traits().Gathers && len(all) > 0 {
		last := len(all) - 1
		all[last].with, all = all[:last:last], all[last:]
	}
	for i := 0; i < len(all) && err == nil; i++ {
		all[i].rule = rule
		err = j.actOnHeld(all[i])
	}
	return err
}

// actOnHeld is act for a match that has waited, so that its rule or its owner's rights may have changed.
func (j judge) actOnHeld(m *match) error {
	if m.foreseen != nil {
		return j.books.enter(m, decision{})
	}
	if err := j.openAll(m); err != nil {
		return err
	}
	rule := m.rule
	if m.key == (store.Key{}) && !m.dry {
		m.key = j.matchKey(rule.ID(), m.event)
	}
	if rule.Gate.Traits().Silence {
		// If an edit has made the rule miss this event, it has missed the key's later events too, so the silence proves nothing.
		if matches, err := rule.Match.Match(m.event.Parsed(), m.event.Time); !matches && err == nil {
			return j.books.enter(m, decision{outcome: Dropped, reason: "the rule was edited, and no longer matches the event" + maySendAgain})
		}
	}
	var allowed string
	for member := range m.all {
		if topic := member.event.Topic; topic != allowed && !j.catalog.MayListen(rule.Owner, topic) {
			return j.books.enter(m, decision{outcome: Denied, reason: rule.Owner + " may no longer read the topic"})
		}
		allowed = member.event.Topic
	}
	return j.act(m)
}

// interrupt ends a key's silence with an event that the rule has met before, and that a backfill therefore does not decide again.
func (j judge) interrupt(m *match) error {
	s, err := j.books.slotOf(m)
	if err != nil || s.Held == 0 || !m.event.Time.After(s.Latest) {
		return err
	}
	err = j.advance(m.rule, s, m.event.Time)
	j.books.vacate(s, "")
	s.Held = 0
	return err
}
