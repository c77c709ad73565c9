package store

import (
	"errors"
	"time"
)

// A RuleID names a rule.
type RuleID struct{ Owner, Rule string }

// A Holding sums up the events that one rule holds, in its gates and in its queue. Its lock guards all of those.
type Holding struct {
	RuleID
	Due    time.Time // no later than the rule next has work; zero if it holds nothing
	Queued int64
	// DroppedTo is the Seq of the last [Held] that the rule has dropped, for as long as the audit trail does not say so.
	DroppedTo int64
}

func (h *Holding) fields() []any { return []any{&h.Owner, &h.Rule, &h.Due, &h.Queued, &h.DroppedTo} }

const selectHoldings = `SELECT owner, rule, due_at, queued, dropped_to FROM holdings`

// Holding returns a rule's, which is empty if it holds nothing.
func (r Reader) Holding(rule RuleID) (*Holding, error) {
	h := &Holding{RuleID: rule}
	_, err := r.row(selectHoldings+` WHERE owner = $1 AND rule = $2`, []any{rule.Owner, rule.Rule}, h.fields()...)
	return h, err
}

// HoldingsDue lists, earliest first, those that may have work by a time.
func (r Reader) HoldingsDue(by time.Time) ([]*Holding, error) {
	return rows(r, (*Holding).fields, selectHoldings+` WHERE due_at <= $1 ORDER BY due_at`, by)
}

// HoldingsOf lists those of some of an owner's rules.
func (r Reader) HoldingsOf(owner string, rules []string) ([]*Holding, error) {
	among, list := r.database.among("$2", rules)
	return rows(r, (*Holding).fields, selectHoldings+` WHERE owner = $1 AND rule`+among, owner, list)
}

// HoldingsQueued lists those that have a queue.
func (r Reader) HoldingsQueued() ([]*Holding, error) {
	return rows(r, (*Holding).fields, selectHoldings+` WHERE queued > 0`)
}

// LockHoldings fills them in, and holds them until commit.
func (tx *Tx) LockHoldings(all []*Holding) error {
	locks := make([]Key, len(all))
	for i, h := range all {
		locks[i] = StripeOf("gate", h.Owner, h.Rule)
	}
	if err := tx.Lock(locks...); err != nil {
		return err
	}
	_, err := each(tx, all, selectHoldings+` WHERE owner = $1 AND rule = $2`, func(h *Holding) call { return call{[]any{h.Owner, h.Rule}, h.fields()} })
	return err
}

// SaveHolding stores one that is locked.
func (tx *Tx) SaveHolding(h *Holding) error {
	if h.Due.IsZero() {
		return tx.later(`DELETE FROM holdings WHERE owner = $1 AND rule = $2`, h.Owner, h.Rule)
	}
	return tx.later(`INSERT INTO holdings VALUES ($1, $2, $3, $4, $5) ON CONFLICT (owner, rule) DO UPDATE SET due_at = $3, queued = $4, dropped_to = $5`,
		h.Owner, h.Rule, h.Due, h.Queued, h.DroppedTo)
}

// HastenGates makes all of a rule's live gates due by a time.
func (tx *Tx) HastenGates(rule RuleID, by time.Time) error {
	const sooner = ` SET due_at = $3 WHERE owner = $1 AND rule = $2 AND due_at > $3`
	return errors.Join(
		tx.Lock(StripeOf("gate", rule.Owner, rule.Rule)),
		tx.later(`UPDATE gates`+sooner+` AND lane = ''`, rule.Owner, rule.Rule, by),
		tx.later(`UPDATE holdings`+sooner, rule.Owner, rule.Rule, by))
}

// DropGates forgets all that a rule's gate knows, and empties its queue. The events are left for [Tx.TakeDropped].
func (tx *Tx) DropGates(rule RuleID) error {
	const ofRule = ` WHERE owner = $1 AND rule = $2`
	return errors.Join(
		tx.Lock(StripeOf("gate", rule.Owner, rule.Rule)),
		tx.later(`INSERT INTO held_events (turn, sent, time, kept_at, owner, rule, key, part, event)
			SELECT 0, 0, due_at, $3, owner, rule, key, '', held FROM gates`+ofRule+` AND length(held) > 0`, rule.Owner, rule.Rule, tx.Now),
		tx.later(`DELETE FROM gates`+ofRule, rule.Owner, rule.Rule),
		tx.later(`DELETE FROM holdings`+ofRule, rule.Owner, rule.Rule),
		tx.later(`INSERT INTO holdings SELECT owner, rule, $3, 0, (SELECT max(seq) FROM held_events) FROM held_events`+ofRule+` LIMIT 1`, rule.Owner, rule.Rule, tx.Now))
}
