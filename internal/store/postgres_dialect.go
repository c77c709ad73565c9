package store

import (
	"context"
	"strconv"
)

func (*postgresDatabase) forUpdate(skipLocked bool) string {
	if skipLocked {
		return " FOR UPDATE SKIP LOCKED"
	}
	return " FOR UPDATE"
}

// headOf hides the inner limit from the planner, which then prefers the plan that gives its first row soonest.
// Only that plan marks the index entries of rows that have left the queue, so that the next walk skips them.
// The outer limit tells the planner of a surrounding statement how few rows there are.
func (*postgresDatabase) headOf(query, limit, lock string) string {
	return `SELECT * FROM (` + query + ` LIMIT (SELECT ` + limit + `::bigint)` + lock + `) AS head LIMIT ` + limit
}

// oneOf avoids IN, which the planner may run again for each row. Each time it would pass over the rows that the statement has changed, and find more.
func (*postgresDatabase) oneOf(query string) string { return ` = ANY (ARRAY(` + query + `))` }

func (*postgresDatabase) rowAddress(string) string { return "ctid" }

func (*postgresDatabase) mostRowsAtOnce() int { return rowsAtOnce[0] }

func (*postgresDatabase) among(param string, list any) (string, any) {
	if keys, ok := list.([]Key); ok {
		plain := make([][]byte, len(keys))
		for i := range keys {
			plain[i] = keys[i][:]
		}
		list = plain
	}
	return " = ANY (" + param + ")", list
}

// rowOf keeps the planner to the table's key. A queue changes faster than its statistics, and while those say that
// it has one row, a plain join would read all of it.
func (*postgresDatabase) rowOf(table, alias, seq string) string {
	return `LATERAL (SELECT * FROM ` + table + ` WHERE seq = ` + seq + ` LIMIT 1) AS ` + alias + ` ON TRUE`
}

func (*postgresDatabase) contains(column, param string) string {
	return `position(` + param + ` IN ` + column + `) > 0`
}

// claimed takes one round trip.
func (*postgresDatabase) claimed(tx *Tx, update string, args []any) ([]*Run, error) {
	return rows(tx.Reader, (*Run).fields, `WITH l AS (`+update+` RETURNING *) `+selectClaimed+`l ON l.seq = r.seq ORDER BY r.seq`, args...)
}

// addSteps is one statement and one round trip, since a run waits for it between two calls. See [Tx.LockOwnRuns] for the lock.
func (d *postgresDatabase) addSteps(ctx context.Context, s *Store, steps []Step) ([]*Claim, error) {
	selectHeld, seqs := claimsOfSteps(d, steps)
	epochs, keys, values := make([]int64, len(steps)), make([][]byte, len(steps)), make([][]byte, len(steps))
	for i, step := range steps {
		epochs[i], keys[i], values[i] = step.Epoch, step.Key[:], step.Value
	}
	return rows(s.Read(ctx), (*Claim).epochFields, `WITH held AS (`+selectHeld+` ORDER BY seq FOR KEY SHARE),
		added AS (INSERT INTO steps SELECT seq, key, value FROM unnest($1, $2::bigint[], $3::bytea[], $4::bytea[]) AS given (seq, epoch, key, value)
			JOIN held USING (seq, epoch) ON CONFLICT DO NOTHING)
		SELECT seq, epoch FROM held`, seqs, epochs, keys, values)
}

// newestOfCauses asks for the head of each cause. PostgreSQL would otherwise sort all of their failures.
func (*postgresDatabase) newestOfCauses(r Reader, where conditions, groups []*FailureGroup, page Page) (string, []any) {
	where.terms = append(where.terms, "cause = id")
	head := `SELECT seq FROM failures` + where.newestFirst("seq + 0", page)
	limit := strconv.Itoa(len(where.args))
	where.terms = nil
	r.amongCauses(&where, "id", groups)
	return withCauses + `SELECT seq FROM causes, LATERAL (` + head + `) AS head WHERE ` + where.joined() + ` ORDER BY seq DESC LIMIT $` + limit, where.args
}

func (d *postgresDatabase) ownDeletions() []string {
	return []string{deleteSelected(d, "receipts", "connection", `FROM receipts WHERE written_at < now() - interval '1 day' LIMIT $1`)}
}
