package store

import (
	"context"
	"time"
)

// A GateID names the state of one rule's gate for one key.
type GateID struct {
	RuleID
	Key Key
}

// A Gate is that state. The package gate says what its fields mean. Only the holder of its rule's [Holding] writes it.
type Gate struct {
	GateID
	Topic, Lane, Shape string
	Label              string    // the key as people read it
	Due                time.Time // zero if it is not stored
	Memo               []byte
	HeldCount          int
	Held               []byte // the one event that it holds, unless that is among the [Held]
	Oldest, Latest     time.Time
	LatestSent         int64
}

const gateColumns = `topic, lane, kind, due_at, memo, held_count, held, oldest_at, latest_at, latest_sent, label`

func (g *Gate) fields() []any {
	return []any{&g.Topic, &g.Lane, &g.Shape, &g.Due, &g.Memo, &g.HeldCount, &g.Held, &g.Oldest, &g.Latest, &g.LatestSent, unlessNull{&g.Label}}
}

// unlessNull is [asText], but keeps the text if none is stored. So a gate from before there were labels gets that of its next event.
type unlessNull asText

func (t unlessNull) Scan(src any) error {
	if stored, _ := src.([]byte); len(stored) > 0 {
		*t.of = string(stored)
	}
	return nil
}

const selectGate = `SELECT ` + gateColumns + ` FROM gates WHERE owner = $1 AND rule = $2 AND key = $3`

// Gate returns a stored gate, or nil.
func (r Reader) Gate(id GateID) (*Gate, error) {
	return first(r, (*Gate).fields, selectGate, id.Owner, id.Rule, id.Key)
}

// ReadGates fills in the state of those gates that are stored.
func (tx *Tx) ReadGates(gates []*Gate) error {
	_, err := each(tx, gates, selectGate, func(g *Gate) call { return call{[]any{g.Owner, g.Rule, g.Key}, g.fields()} })
	return err
}

// SaveGates stores gates.
func (tx *Tx) SaveGates(gates []*Gate) error {
	return execEach(tx, gates, `INSERT INTO gates (owner, rule, key, `+gateColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
		ON CONFLICT (owner, rule, key) DO UPDATE SET topic = $4, kind = $6, due_at = $7, memo = $8, held_count = $9, held = $10, oldest_at = $11, latest_at = $12, latest_sent = $13, label = $14`,
		func(g *Gate) []any {
			return []any{g.Owner, g.Rule, g.Key, g.Topic, g.Lane, g.Shape, g.Due, g.Memo, g.HeldCount, g.Held, g.Oldest, g.Latest, g.LatestSent, []byte(g.Label)}
		})
}

const holdingGates = ` FROM gates WHERE held_count > 0 AND owner = $1 AND rule = $2 AND lane = $3`

// GatesDue lists, earliest first, the gates in one lane of a rule that hold events and are due within a period, which includes its ends.
func (r Reader) GatesDue(rule RuleID, lane string, from, to time.Time, limit int) ([]*Gate, error) {
	return rows(r, func(g *Gate) []any { return append(g.fields(), &g.Owner, &g.Rule, &g.Key) },
		r.database.headOf(`SELECT `+gateColumns+`, owner, rule, key`+holdingGates+` AND due_at BETWEEN $4 AND $5 ORDER BY due_at`, "$6", ""), rule.Owner, rule.Rule, lane, from, to, limit)
}

// NextGateDue is when the first of a rule's live gates that hold events is due, or zero.
func (r Reader) NextGateDue(rule RuleID) (due time.Time, err error) {
	_, err = r.row(`SELECT due_at`+holdingGates+` ORDER BY due_at LIMIT 1`, []any{rule.Owner, rule.Rule, ""}, &due)
	return due, err
}

// DropLane forgets the gates of a backfill, which hold no more events.
func (s *Store) DropLane(ctx context.Context, rule RuleID, lane string) error {
	return s.untilDone(ctx, func(tx *Tx) (int64, error) {
		return tx.exec(deleteSelected(tx.database, "gates", "owner, rule, key", `FROM gates WHERE lane <> '' AND lane = $1 AND owner = $2 AND rule = $3 LIMIT $4`),
			lane, rule.Owner, rule.Rule, pruneRows)
	})
}

// A gate that is past its time still counts for the events in its rule's queue.
const spentGates = ` FROM gates AS g WHERE held_count = 0 AND lane = '' AND due_at < $1
	AND NOT EXISTS (SELECT 1 FROM holdings WHERE owner = g.owner AND rule = g.rule AND queued > 0)`

// TopicsWithGatesBefore lists the topics for which PruneGates may have work.
func (r Reader) TopicsWithGatesBefore(t time.Time) ([]string, error) {
	return column[string](r, `SELECT DISTINCT topic FROM (SELECT topic`+spentGates+` ORDER BY due_at LIMIT $2) AS oldest`, t, pruneRows)
}

// PruneGates deletes a topic's gates that were due before a time and hold no event.
func (s *Store) PruneGates(ctx context.Context, topic string, before time.Time) error {
	return s.untilDone(ctx, func(tx *Tx) (int64, error) {
		return tx.exec(deleteSelected(tx.database, "gates", "owner, rule, key", spentGates+` AND topic = $2 ORDER BY due_at LIMIT $3`)+
			` AND held_count = 0 AND due_at < $1`, before, topic, pruneRows)
	})
}

// A GatePlace is where a gate stands in the list of a rule's gates that hold events, which is by due time and then by key.
type GatePlace struct {
	Due time.Time
	Key Key
}

// A ListedGate is enough of a [Gate] to search for it.
type ListedGate struct {
	GatePlace
	Label string
}

// GatesAfter lists the live gates of a rule that hold events and come after a place. The zero place is before all.
func (r Reader) GatesAfter(rule RuleID, after GatePlace, limit int) ([]*ListedGate, error) {
	return rows(r, func(g *ListedGate) []any { return []any{&g.Due, &g.Key, asText{&g.Label}} },
		r.database.headOf(`SELECT due_at, key, label`+holdingGates+` AND due_at >= $4 AND (due_at > $4 OR key > $5) ORDER BY due_at, key`, "$6", ""),
		rule.Owner, rule.Rule, "", after.Due.UnixMicro(), after.Key, limit)
}
