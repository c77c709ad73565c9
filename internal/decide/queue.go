package decide

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/store"
)

// A rule's queue keeps new matches that cannot go to its gate or its action yet: because the rule is paused, because
// an earlier event may still be undecided in another partition or topic, or because the transaction is full.
// The timer takes them out, in order. Once a match is in the queue, the rule's later ones follow it there.

// isOneLog reports whether a topic's records are decided one after the other, in the order of their times.
func (d *Decider) isOneLog(topic *catalog.Topic) bool {
	return !d.bus.IsOutside() && (!d.store.Shared() || topic.Key == nil && !bus.IsBuiltIn(topic.Name.Name))
}

type partitionID struct{ topic, label string }

// rulesBehind finds a topic's rules that have no gate, but a queue. Only a pause gives them one, so
// a partition whose rules have none need not ask again until the catalog changes.
func (d *Decider) rulesBehind(ctx context.Context, batch bus.Batch) (behind map[store.RuleID]bool, err error) {
	partition, revision := partitionID{batch.Topic, batch.Records[0].Partition}, d.catalog.Revision()
	if calmAt, _ := d.calm.Load(partition); calmAt == revision {
		return nil, nil
	}
	all, err := d.store.Read(ctx).HoldingsQueued()
	behind = map[store.RuleID]bool{}
	for _, h := range all {
		if rule := d.catalog.RuleOf(h.RuleID); rule.On(batch.Topic) != nil && rule.Gate.Gate == nil {
			behind[h.RuleID] = true
		}
	}
	if err == nil && len(behind) == 0 {
		d.calm.Store(partition, revision)
	}
	return behind, err
}

// mustQueue is for a new match, whose rule is locked if it has a gate.
func (t *transaction) mustQueue(m *match) bool {
	return m.queues || m.action == nil && m.lane == "" && (t.holdings[m.slot.RuleID].Queued > 0 || t.isFull())
}

// pass takes a new match to its rule's queue, or else to its gate or its action.
func (t *transaction) pass(m *match) error {
	if !t.mustQueue(m) {
		return t.judge().decide(m, true)
	}
	row, h := new(store.Held), t.holdings[m.rule.ID()]
	today := cmp.Or(t.catalog.RuleOf(h.RuleID), m.rule)
	if today.Gate.Traits().Ordered {
		row.Turn, row.Sent = m.event.Time.UnixMicro(), m.event.Sent
	}
	if t.store(m, row); today.Paused {
		t.note(m, Paused, "the rule is paused, and keeps the event until it is resumed")
	}
	h.Queued++
	h.dueBy(runs.Earlier(m.event.Time, t.tx.Now))
	return nil
}

// pump decides the first matches in a rule's queue, with today's version of the rule. If its gate is ordered,
// those are only the ones from before horizon. It reports whether there were any.
func (t *transaction) pump(rule *catalog.Rule, h *holding, horizon time.Time) (bool, error) {
	rows, err := t.tx.FirstHeld(h.Holding, nil, pieceWork)
	var matches []*match
	for i := 0; i < len(rows) && err == nil && (i == 0 || !t.isFull()); i++ {
		if rule.Gate.Traits().Ordered && !rows[i].Time.Before(horizon) {
			break
		}
		var e *event
		if e, err = t.restore(rows[i].Event); err == nil {
			err = t.open(e)
		}
		if err == nil {
			matches = append(matches, t.newMatch(rule, e, nil, false))
			e.shed()
		}
	}
	err = errors.Join(err, t.readSlotsOf(matches...))
	var done []int64
	for i, limit := 0, t.spent+pieceWork; i < len(matches) && err == nil && t.spent < limit; i++ {
		done, err = append(done, rows[i].Seq), t.decideKept(matches[i])
	}
	h.Queued -= int64(len(done))
	return len(done) > 0, errors.Join(err, t.tx.DeleteHeld(done))
}

// decideKept decides a match that an earlier version of its rule may have taken.
func (t *transaction) decideKept(m *match) error {
	switch rule, topic := m.rule, m.event.Topic; {
	case !t.catalog.MayListen(rule.Owner, topic):
		return t.enter(m, decision{outcome: Denied, reason: rule.Owner + " may no longer read the topic"})
	case rule.Gate.Traits().Detects && rule.On(topic) == nil, rule.Gate.Parts() != nil && m.part == "":
		return t.enter(m, decision{outcome: Dropped, reason: "the rule was edited, and its gate has no place for the event" + maySendAgain})
	}
	return t.judge().decide(m, true)
}
