package decide

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/decide/gate"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/pql"
)

const (
	// These bound the memory of one rule in a sandbox.
	maxOpenSlots = 200_000
	maxHeldBytes = 64 << 20
	longestID    = 1000
)

// A Sandbox decides events for some rules in memory, with today's topic, workflows and grants. It
// writes and runs nothing. It leaves out the limit on the runs of a chain, which depends on every other rule.
type Sandbox struct {
	*Decider
	rules   []*sandboxRule
	outages []gate.Outage
	found   map[*catalog.Topic]*findings
}

// An Onlooker hears what a [Sandbox] decides for one rule, and remembers the message ids for it.
type Onlooker interface {
	// Meet is called for each match. It reports whether the id is new to the rule, and gives a number that stands for it.
	Meet(topic, messageID string) (id uint64, isNew bool)
	// Hear is then called with the outcome. If that is windowed, it is called again should the gate release the event or let it expire.
	Hear(Outcome)
	// StillHeld is called at the end, for each event that the gate has neither released nor let expire.
	StillHeld(id uint64, messageID string)
}

// An Outcome is a decision in a sandbox.
type Outcome struct {
	ID                         uint64
	MessageID, Outcome, Reason string
	Released                   bool // its gate had held it
	Shares                     bool // it is one of the earlier events of an action
}

// A sandboxRule is the books of one rule.
type sandboxRule struct {
	sandbox   *Sandbox
	judge     judge
	rule      *catalog.Rule
	onlooker  Onlooker
	slots     map[store.Key]*slot
	heldBytes int
}

// NewSandbox returns one without rules.
func (d *Decider) NewSandbox(ctx context.Context) (*Sandbox, error) {
	outages, err := readOutages(d.store.Read(ctx))
	return &Sandbox{Decider: d, outages: outages, found: map[*catalog.Topic]*findings{}}, err
}

// Add has a rule decided as if it were enabled and not paused.
func (s *Sandbox) Add(rule *catalog.Rule, onlooker Onlooker) {
	// It gets a name of its own, or two versions of one rule would count as one.
	definition, ears := *rule.Definition, make([]*catalog.Rule, len(rule.Ears))
	definition.Name.Name = strconv.Itoa(len(s.rules))
	for i, ear := range rule.Ears {
		ears[i] = new(*ear)
		ears[i].Definition, ears[i].Ears = &definition, ears
	}
	r := &sandboxRule{sandbox: s, rule: ears[0], onlooker: onlooker, slots: map[store.Key]*slot{}}
	r.judge = judge{s.Decider, r}
	s.rules = append(s.rules, r)
}

func (s *Sandbox) findingsOn(topic *catalog.Topic) *findings {
	if s.found[topic] == nil {
		found := &findings{topic: topic, listeners: catalog.Listeners{Rules: pql.NewIndex[*catalog.Rule](s.limits.Rule())}, dry: true, again: true, counts: map[string]int{}}
		var ears []*catalog.Rule
		for _, r := range s.rules {
			if ear := r.rule.On(topic.Name.Name); ear != nil {
				ears = append(ears, ear)
				found.listeners.Rules.Add(ear, ear.Match)
			}
		}
		found.wanted, s.found[topic] = s.fieldsFor(topic, ears), found
	}
	return s.found[topic]
}

// Decide takes a topic's records, and counts their events, those that its filter drops and those that cannot be decoded.
// Those of several topics must come in the order of their arrival.
func (s *Sandbox) Decide(ctx context.Context, topic *catalog.Topic, records []bus.Record) (events, filtered, undecodable int, _ error) {
	found := s.findingsOn(topic)
	clear(found.counts)
	for i := range records {
		found.matches = found.matches[:0]
		if err := s.examineRecord(ctx, &records[i], found); err != nil {
			return 0, 0, 0, err
		}
		for _, m := range found.matches {
			r := s.rules[slices.IndexFunc(s.rules, func(r *sandboxRule) bool { return r.rule.Definition == m.rule.Definition })]
			var isNew bool
			m.id, isNew = r.onlooker.Meet(m.event.Topic, m.event.MessageID)
			if err := r.judge.decide(m, isNew); err != nil {
				return 0, 0, 0, err
			}
		}
	}
	for _, count := range found.counts {
		events += count
	}
	return events, found.counts["filtered"], found.counts["undecodable"], nil
}

// Finish releases what is due by now, and tells the onlookers which events the gates still hold, earliest first.
func (s *Sandbox) Finish(now time.Time) {
	for _, r := range s.rules {
		r.advanceAll(now)
		for _, slot := range slices.SortedFunc(maps.Values(r.slots), func(a, b *slot) int { return a.Due.Compare(b.Due) }) {
			if slot.foreseen != nil {
				r.onlooker.StillHeld(slot.foreseen.ID, slot.foreseen.MessageID)
			}
			for _, m := range slot.held {
				r.onlooker.StillHeld(m.id, outcomeOf(m, decision{}).MessageID)
			}
		}
	}
}

// advanceAll releases what is due by now, earliest first, and forgets the slots that are over.
func (r *sandboxRule) advanceAll(now time.Time) {
	var due []store.Key
	for key, s := range r.slots {
		if !now.Before(s.Due) {
			due = append(due, key)
		}
	}
	slices.SortFunc(due, func(a, b store.Key) int {
		return cmp.Or(r.slots[a].Due.Compare(r.slots[b].Due), bytes.Compare(a[:], b[:]))
	})
	for _, key := range due {
		if _ = r.judge.advance(r.rule, r.slots[key], now); r.slots[key].Held == 0 && !now.Before(r.slots[key].Due) { // these books cannot fail to release
			delete(r.slots, key)
		}
	}
}

func (r *sandboxRule) slotOf(m *match) (*slot, error) {
	if r.heldBytes > 2*maxHeldBytes {
		if r.advanceAll(m.event.Time); r.heldBytes > maxHeldBytes {
			return nil, refusal.Invalid.Errorf("the rule's %s holds more than %d MiB of events at once, which is the limit of a backtest; choose a later since", r.rule.Gate.Name, maxHeldBytes>>20)
		}
	}
	key := m.slot.Key
	if s := r.slots[key]; s != nil {
		return s, nil
	}
	// There is room for as many again, so that the cost of clearing out is spread thin.
	if len(r.slots) >= 2*maxOpenSlots {
		if r.advanceAll(m.event.Time); len(r.slots) > maxOpenSlots {
			return nil, refusal.Invalid.Errorf("the rule's %s has more than %d keys open at once, which is the limit of a backtest; choose a later since", r.rule.Gate.Name, maxOpenSlots)
		}
	}
	r.slots[key] = new(slot)
	return r.slots[key], nil
}

func (*sandboxRule) latestDue(*catalog.Rule) time.Time { return time.Time{} }

func (r *sandboxRule) hold(s *slot, m *match, alone bool) error {
	if alone { // then it is enough to keep what would come of the event
		d, err := r.judge.settle(m)
		s.foreseen = new(outcomeOf(m, d))
		s.foreseen.Released = true
		return err
	}
	// The record's buffer and the parsed form take far more memory than the text.
	kept := *m.event.Event
	kept.JSON, kept.Object = slices.Clone(kept.JSON), nil
	s.held = append(s.held, &match{rule: m.rule, event: &event{Event: &kept}, dry: true, part: m.part, id: m.id, wasHeld: true})
	r.heldBytes += weightOf(m)
	return nil
}

func weightOf(m *match) int {
	const overhead = 500
	return overhead + len(m.event.JSON)
}

func (r *sandboxRule) vacate(s *slot, part string) {
	if at := slices.IndexFunc(s.held, func(m *match) bool { return m.part == part }); at >= 0 {
		r.heldBytes -= weightOf(s.held[at])
		s.held = slices.Delete(s.held, at, at+1)
	}
}

func (r *sandboxRule) take(_ *catalog.Rule, s *slot, upTo time.Time) ([]*match, error) {
	if foreseen := s.foreseen; foreseen != nil {
		s.foreseen = nil
		return []*match{{foreseen: foreseen}}, nil
	}
	taken := s.takeHeld(upTo)
	for _, m := range taken {
		r.heldBytes -= weightOf(m)
	}
	return taken, nil
}

func (*sandboxRule) oldest(s *slot) (time.Time, error) { return s.oldestHeld(time.Time{}), nil }
func (*sandboxRule) open(*event) error                 { return nil }
func (r *sandboxRule) outages() ([]gate.Outage, error) { return r.sandbox.outages, nil }

func (r *sandboxRule) enter(m *match, d decision) error {
	if m.foreseen != nil {
		r.onlooker.Hear(*m.foreseen)
		return nil
	}
	for member := range m.all {
		o := outcomeOf(member, d)
		o.Shares = member != m
		r.onlooker.Hear(o)
	}
	return nil
}

func outcomeOf(m *match, d decision) Outcome {
	o := Outcome{ID: m.id, MessageID: m.event.MessageID, Outcome: d.outcome, Reason: d.reason, Released: m.wasHeld}
	if len(o.MessageID) > longestID {
		o.MessageID = fmt.Sprintf("%.*s", longestID, o.MessageID)
	}
	return o
}

func (*sandboxRule) countInChain(string) (int64, error)             { return 0, nil }
func (*sandboxRule) newWorkflows() map[store.Name]*catalog.Workflow { return nil }
