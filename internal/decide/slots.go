package decide

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/decide/gate"
	"github.com/pollen-flow/pollen/internal/store"
)

// A storedSlot is what the service knows of a [slot]'s rows.
type storedSlot struct {
	row     *store.Gate
	hasRows bool     // it holds events that are stored apart from its own row
	vacated []string // the parts among those that have been replaced since
	alone   bool     // the match that it holds in memory goes into its own row
}

// moveTo gives a match the slot of its key in a lane, which is a backfill's.
func (m *match) moveTo(lane string) {
	m.lane, m.slot.Key = lane, store.KeyOf("lane", lane, string(m.slot.Key[:]))
}

// comesLate gives a match a slot that it shares with the other late events of that period.
func (m *match) comesLate(period time.Time) {
	m.lateSlot = new(m.slot)
	m.lateSlot.Key = store.KeyOf("late", string(m.slot.Key[:]), period.UTC().String())
}

// readSlotsOf reads those that matches may meet. Their rules are locked.
func (t *transaction) readSlotsOf(matches ...*match) error {
	var rows []*store.Gate
	for _, m := range matches {
		for _, id := range []*store.GateID{&m.slot, m.lateSlot} {
			if m.action == nil && id != nil && t.slots[*id] == nil {
				rows, t.slots[*id] = append(rows, &store.Gate{GateID: *id, Topic: m.event.Topic, Lane: m.lane, Label: m.label}), new(slot)
			}
		}
	}
	err := t.tx.ReadGates(rows)
	for _, row := range rows {
		t.adopt(row)
	}
	return err
}

func (t *transaction) adopt(row *store.Gate) *slot {
	s := &slot{
		Slot:       gate.Slot{State: StateOf(row), Shape: row.Shape, LatestSent: row.LatestSent},
		storedSlot: &storedSlot{row: row, hasRows: row.HeldCount > 0 && row.Held == nil},
	}
	t.slots[row.GateID] = s
	return s
}

// StateOf is a gate's view of its row.
func StateOf(row *store.Gate) gate.State {
	return gate.State{Due: row.Due, Held: row.HeldCount, Memo: row.Memo, Oldest: row.Oldest, Latest: row.Latest}
}

func (t *transaction) saveSlots() error {
	var rows []*store.Gate
	for _, s := range t.slots {
		if s.Due.IsZero() {
			continue
		}
		if err := t.saveHeld(s); err != nil {
			return err
		}
		row := s.row
		row.Due, row.HeldCount, row.Memo, row.Oldest, row.Latest, row.LatestSent, row.Shape = s.Due, s.Held, s.Memo, s.Oldest, s.Latest, s.LatestSent, s.Shape
		if rows = append(rows, row); s.Held > 0 && row.Lane == "" {
			t.holdings[row.RuleID].dueBy(s.Due)
		}
	}
	// In the order of the table, since a million keys make every page a new one.
	slices.SortFunc(rows, func(a, b *store.Gate) int { return bytes.Compare(a.Key[:], b.Key[:]) })
	return t.tx.SaveGates(rows)
}

// saveHeld stores the changes to the events that a slot holds.
func (t *transaction) saveHeld(s *slot) (err error) {
	row := s.row
	if row.Held != nil && s.Due.After(row.Due) { // so its payload is needed for longer
		var e *event
		if e, err = readEvent(row.Held, nil); err == nil {
			t.keep(e, e.JSON, s.Due)
		}
	}
	for _, part := range s.vacated {
		err = errors.Join(err, t.tx.DropPart(t.holdings[row.RuleID].Holding, row.Key, part))
	}
	for _, m := range s.held {
		if s.alone {
			row.Held = m.event.encodeWith(t.keep(m.event, t.storedEvent(m.event), s.Due))
		} else {
			t.store(m, &store.Held{Key: &row.Key, Turn: m.event.Time.UnixMicro()})
		}
	}
	return err
}

// store completes a row for a match's event, and has it added at the end.
func (t *transaction) store(m *match, row *store.Held) {
	row.RuleID, row.Part, row.Time = m.rule.ID(), m.part, m.event.Time
	row.Event = m.event.encodeWith(t.keep(m.event, t.storedEvent(m.event), t.tx.Now))
	t.newHeld = append(t.newHeld, row)
}

// slotOf gives a late match a slot of its own time, if the usual one has moved on beyond the gate's reach.
func (t *transaction) slotOf(m *match) (*slot, error) {
	if t.slots[m.slot] == nil || m.lateSlot != nil {
		if err := t.readSlotsOf(m); err != nil {
			return nil, err
		}
	}
	usual := t.slots[m.slot]
	if m.lateSlot != nil && !usual.Due.IsZero() && !m.event.Time.After(usual.Due.Add(-2*m.rule.Gate.Reach())) {
		return t.slots[*m.lateSlot], nil
	}
	return usual, nil
}

func (t *transaction) latestDue(rule *catalog.Rule) time.Time {
	return t.catalog.RuleOf(rule.ID()).LatestDueOf(rule)
}

func (t *transaction) hold(s *slot, m *match, alone bool) error {
	// A payload is kept until the row's due time, and in a lane that is long past.
	s.held, s.alone = append(s.held, m), alone && s.row.Lane == ""
	return nil
}

func (t *transaction) vacate(s *slot, part string) {
	s.held, s.row.Held = slices.DeleteFunc(s.held, func(m *match) bool { return m.part == part }), nil
	if s.hasRows && !slices.Contains(s.vacated, part) {
		s.vacated = append(s.vacated, part)
	}
}

func (t *transaction) take(rule *catalog.Rule, s *slot, upTo time.Time) (taken []*match, err error) {
	var rows []*store.Held
	if s.row.Held != nil {
		rows, s.row.Held = []*store.Held{{Event: s.row.Held}}, nil
	} else if s.hasRows {
		rows, err = t.tx.TakeHeld(t.holdings[s.row.RuleID].Holding, s.row.Key, upTo.UnixMicro())
		rows = slices.DeleteFunc(rows, func(row *store.Held) bool { return slices.Contains(s.vacated, row.Part) })
	}
	if upTo.Equal(dusk) {
		s.hasRows, s.vacated = false, nil
	}
	for i := 0; i < len(rows) && err == nil; i++ {
		m := &match{rule: rule, part: rows[i].Part}
		m.event, err = t.restore(rows[i].Event)
		taken = append(taken, m)
	}
	return append(taken, s.takeHeld(upTo)...), err
}

func (t *transaction) oldest(s *slot) (oldest time.Time, err error) {
	if s.hasRows {
		var first []*store.Held
		if first, err = t.tx.FirstHeld(t.holdings[s.row.RuleID].Holding, &s.row.Key, 1); len(first) > 0 {
			oldest = first[0].Time
		}
	}
	return s.oldestHeld(oldest), err
}

// restore reads a held event. It remembers the last, since many rules' gates may hold the same one.
func (t *transaction) restore(held []byte) (_ *event, err error) {
	if t.spent++; !bytes.Equal(held, t.restoredFrom) {
		t.spent += len(held) / workBytes
		t.restored, err = readEvent(held, nil)
		t.restoredFrom = held
	}
	return t.restored, err
}

func (t *transaction) open(e *event) (err error) {
	if store.HasReferences(e.JSON) {
		e.users = sharedBytes // it has been worth sharing
		e.JSON, err = t.tx.Whole(e.JSON)
		t.spent += len(e.JSON) / workBytes
	}
	return err
}
