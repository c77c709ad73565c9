package store

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"slices"
)

func (*sqliteDatabase) forUpdate(bool) string { return "" }

func (*sqliteDatabase) headOf(query, limit, _ string) string { return query + " LIMIT " + limit }

func (*sqliteDatabase) oneOf(query string) string { return ` IN (` + query + `)` }

func (*sqliteDatabase) rowAddress(key string) string { return key }

// mostRowsAtOnce is one, since a statement costs SQLite little, and its driver searches for each parameter.
func (*sqliteDatabase) mostRowsAtOnce() int { return 1 }

func (*sqliteDatabase) among(param string, list any) (string, any) {
	item := "value"
	if keys, ok := list.([]Key); ok {
		texts := make([]string, len(keys))
		for i := range keys {
			texts[i] = hex.EncodeToString(keys[i][:])
		}
		item, list = "unhex(value)", texts
	}
	encoded, _ := json.Marshal(list) // plain numbers or strings
	return " IN (SELECT " + item + " FROM json_each(" + param + "))", string(encoded)
}

func (*sqliteDatabase) rowOf(table, alias, seq string) string {
	return table + ` AS ` + alias + ` ON ` + alias + `.seq = ` + seq
}

func (*sqliteDatabase) contains(column, param string) string {
	return `instr(` + column + `, ` + param + `) > 0`
}

func (*sqliteDatabase) claimed(tx *Tx, update string, args []any) ([]*Run, error) {
	seqs, err := column[int64](tx.Reader, update+` RETURNING seq`, args...)
	if err != nil {
		return nil, err
	}
	return tx.UnfinishedRuns(seqs)
}

func (d *sqliteDatabase) addSteps(ctx context.Context, s *Store, steps []Step) (held []*Claim, err error) {
	selectHeld, seqs := claimsOfSteps(d, steps)
	err = s.Write(ctx, func(tx *Tx) (err error) {
		held, err = rows(tx.Reader, (*Claim).epochFields, selectHeld, seqs)
		epochs := make(map[int64]int64, len(held))
		for _, claim := range held {
			epochs[claim.ID] = claim.Epoch
		}
		standing := slices.DeleteFunc(slices.Clone(steps), func(s Step) bool { return epochs[s.Run] != s.Epoch })
		return cmp.Or(err, execEach(tx, standing, insertStep, func(s Step) []any { return []any{s.Run, s.Key, s.Value} }))
	})
	return held, err
}

// newestOfCauses leaves it to SQLite, which reads only the head of each cause by itself.
func (*sqliteDatabase) newestOfCauses(r Reader, where conditions, groups []*FailureGroup, page Page) (string, []any) {
	r.amongCauses(&where, "cause", groups)
	return `SELECT seq FROM failures` + where.newestFirst("seq + 0", page), where.args
}

func (*sqliteDatabase) ownDeletions() []string { return nil }
