package store

import (
	"cmp"
	"slices"
	"time"
)

// A Held is an event that a rule's gate holds for a key, or that waits in the rule's queue.
type Held struct {
	Seq int64
	RuleID
	Key  *Key // nil in a queue
	Part string
	Time time.Time
	// Turn and then Sent order the events of a key or a queue.
	Turn, Sent int64
	Event      []byte
}

const heldColumns = `seq, part, time, turn, sent, event`

func (h *Held) fields() []any { return []any{&h.Seq, &h.Part, &h.Time, &h.Turn, &h.Sent, &h.Event} }

// ofKey takes the arguments of [Holding.at].
const ofKey = ` FROM held_events WHERE owner = $1 AND rule = $2 AND key = $3 AND seq + 0 > $4`

func (h *Holding) at(key *Key, more ...any) []any {
	return append([]any{h.Owner, h.Rule, bytesOf(key), h.DroppedTo}, more...)
}

func bytesOf(key *Key) []byte {
	if key == nil {
		return []byte{0}
	}
	return key[:]
}

var intoHeldEvents = newInsertion(`held_events (turn, sent, time, kept_at, owner, rule, key, part, event)`, "")

// AddHeld stores events.
func (tx *Tx) AddHeld(all []*Held) error {
	return insertEach(tx, intoHeldEvents, all, func(h *Held) []any {
		return []any{h.Turn, h.Sent, h.Time, tx.Now, h.Owner, h.Rule, bytesOf(h.Key), h.Part, h.Event}
	})
}

// HeldAt lists the events that a key holds.
func (r Reader) HeldAt(h *Holding, key Key) ([]*Held, error) {
	return rows(r, (*Held).fields, `SELECT `+heldColumns+ofKey, h.at(&key)...)
}

// TakeHeld removes the events that a key holds up to a turn, and returns them in the order in which they were added.
func (tx *Tx) TakeHeld(h *Holding, key Key, upTo int64) ([]*Held, error) {
	taken, err := rows(tx.Reader, (*Held).fields, `DELETE`+ofKey+` AND turn <= $5 RETURNING `+heldColumns, h.at(&key, upTo)...)
	slices.SortFunc(taken, func(a, b *Held) int { return cmp.Compare(a.Seq, b.Seq) })
	return taken, err
}

// DropPart forgets the event that a key holds for a part.
func (tx *Tx) DropPart(h *Holding, key Key, part string) error {
	return tx.later(`DELETE`+ofKey+` AND part = $5`, h.at(&key, part)...)
}

// FirstHeld lists the first events of a key, or with nil those of the rule's queue.
func (r Reader) FirstHeld(h *Holding, key *Key, limit int) ([]*Held, error) {
	return rows(r, (*Held).fields, r.database.headOf(`SELECT `+heldColumns+ofKey+` ORDER BY turn, sent, seq`, "$5", ""), h.at(key, limit)...)
}

// DeleteHeld forgets events by their Seq.
func (tx *Tx) DeleteHeld(seqs []int64) error { return tx.deleteAmong("held_events", "seq", seqs) }

// TakeDropped removes and returns up to limit of the events that a rule has dropped.
func (tx *Tx) TakeDropped(h *Holding, limit int) ([]*Held, error) {
	dropped := tx.database.headOf(`SELECT seq FROM held_events WHERE owner = $1 AND rule = $2 AND seq + 0 <= $3 ORDER BY owner, rule, key, turn, sent, seq`, "$4", "")
	return rows(tx.Reader, (*Held).fields, `DELETE FROM held_events WHERE seq IN (`+dropped+`) RETURNING `+heldColumns, h.Owner, h.Rule, h.DroppedTo, limit)
}
