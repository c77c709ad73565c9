package store

import "time"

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
