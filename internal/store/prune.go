package store

import (
	"context"
	"errors"
	"time"
)

// Retention says what may be deleted.
type Retention struct {
	// Runs that finished before this go, with audit records and failures as old.
	Runs time.Time
	// Events gives the time before which a topic's decided events go.
	Events func(topic string) time.Time
}

// pruneRows bounds one transaction, so that pruning never holds up other writes for long.
const pruneRows = 1000

// deleteSelected deletes the rows that a query selects, which runs only once. from is the query from its FROM on.
// A further condition may follow, for a row that changes meanwhile.
func deleteSelected(d dialect, table, key, from string) string {
	key = d.rowAddress(key)
	return `DELETE FROM ` + table + ` WHERE (` + key + `)` + d.oneOf(`SELECT `+key+` `+from)
}

// Prune deletes what has outlived its retention. Live runs and undecided events stay.
func (s *Store) Prune(ctx context.Context, now time.Time, keep Retention) error {
	type deletion struct {
		query string
		args  []any
	}
	d := s.database
	// The oldest rows of these tables come first, so they need no index by time.
	oldest := func(table, condition string) string {
		return `DELETE FROM ` + table + ` WHERE seq` + d.oneOf(`SELECT seq FROM (SELECT seq, time FROM `+table+condition+` ORDER BY seq LIMIT $1) AS oldest WHERE time < $2`)
	}
	// Without an ORDER BY, PostgreSQL may search a whole table for rows that only its statistics still count.
	expired := func(table, key, column string) string {
		return deleteSelected(d, table, key, `FROM `+table+` WHERE `+column+` < $2 ORDER BY `+column+` LIMIT $1`)
	}
	deletions := []deletion{
		{oldest("audit", ""), []any{keep.Runs}},
		{oldest("failures", " WHERE run IS NULL"), []any{keep.Runs}},
		{expired("seen", "key", "expires_at"), []any{now}},
		{expired("arrivals", "key, message", "expires_at"), []any{now}},
		{expired("outages", "ended_at", "ended_at"), []any{now.AddDate(-1, 0, 0)}},
		{expired("starts", "throttle, time, total", "expires_at"), []any{now}},
		{expired("chains", "root", "updated_at"), []any{keep.Runs}},
		{`DELETE FROM dag_runs WHERE run` + d.oneOf(`SELECT run FROM (SELECT run FROM dag_runs WHERE check_at IS NULL ORDER BY run LIMIT $1) AS oldest
			WHERE NOT EXISTS (SELECT 1 FROM runs WHERE seq = oldest.run)`), nil},
	}
	for _, query := range d.ownDeletions() {
		deletions = append(deletions, deletion{query, nil})
	}
	heads, err := s.Read(ctx).Heads()
	if err != nil {
		return err
	}
	for _, head := range heads {
		deletions = append(deletions, deletion{`DELETE FROM log_segments WHERE topic = $2 AND end_offset` + d.oneOf(`
			SELECT end_offset FROM (SELECT end_offset, time FROM log_segments WHERE topic = $2 AND end_offset <= $3 ORDER BY end_offset LIMIT $1) AS oldest
			WHERE time < $4`), []any{head.Log, head.Consumed, keep.Events(head.Topic)}})
	}
	for _, next := range deletions {
		err := s.untilDone(ctx, func(tx *Tx) (int64, error) { return tx.exec(next.query, append([]any{pruneRows}, next.args...)...) })
		if err != nil {
			return err
		}
	}
	return s.pruneRuns(ctx, keep.Runs)
}

// PruneDefinitions deletes the versions that were replaced before a time and that no run is on.
func (s *Store) PruneDefinitions(ctx context.Context, before time.Time) error {
	return s.untilDone(ctx, func(tx *Tx) (int64, error) {
		return tx.exec(deleteSelected(tx.database, "definitions", "revision", `FROM definitions AS d WHERE superseded_at < $1
			AND NOT EXISTS (SELECT 1 FROM cutovers WHERE time <= d.superseded_at) AND (kind <> 'workflow' OR NOT EXISTS (
				SELECT 1 FROM runs WHERE owner = d.owner AND workflow = d.name AND revision = d.revision)) LIMIT $2`), before, pruneRows)
	})
}

func (s *Store) untilDone(ctx context.Context, deleteSome func(*Tx) (int64, error)) error {
	for deleted := int64(pruneRows); deleted == pruneRows; {
		err := s.Write(ctx, func(tx *Tx) (err error) {
			deleted, err = deleteSome(tx)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// deleteRuns deletes up to pruneRows of the runs whose row in a table of states meets a condition on $1, and all that they leave behind.
func (tx *Tx) deleteRuns(table, finishedAt, condition string, arg any) (int64, error) {
	states, err := rows(tx.Reader, func(s *RunState) []any { return []any{&s.Seq, &s.Status, &s.FinishedAt} }, `
		DELETE FROM `+table+` WHERE seq`+tx.database.oneOf(`SELECT seq FROM `+table+` WHERE `+condition+` LIMIT $2`+tx.database.forUpdate(true))+`
		RETURNING seq, status, `+finishedAt, arg, pruneRows)
	if len(states) == 0 {
		return 0, err
	}
	var resumable []int64 // a run that succeeded has no steps, parks or failures
	finished := map[int64]time.Time{}
	for _, state := range states {
		if finished[state.Seq] = state.FinishedAt; state.Status != Succeeded {
			resumable = append(resumable, state.Seq)
		}
	}
	among, seqs := tx.database.among("$1", seqsOf(states))
	// A match may have to be remembered for longer than the run that stood for it.
	if err := tx.later(`INSERT INTO seen SELECT match_key, remember_until FROM runs WHERE seq`+among+` AND remember_until > $2 ON CONFLICT DO NOTHING`, seqs, tx.Now); err != nil {
		return 0, err
	}
	deleted, err := rows(tx.Reader, func(r *Run) []any { return []any{&r.Seq, &r.Params, &r.Event} },
		`DELETE FROM runs WHERE seq`+among+` RETURNING seq, `+tx.ifReferring("params")+`, `+tx.ifReferring("event"), seqs, []byte{0})
	if err != nil {
		return 0, err
	}
	for _, run := range deleted {
		run.FinishedAt = finished[run.Seq]
	}
	return int64(len(states)), errors.Join(tx.DropSteps(resumable), tx.DropParks(resumable), tx.DropFailuresOf(resumable...), tx.countReferences(deleted, -1),
		tx.deleteAmong("children", "parent", seqsOf(states)), tx.deleteAmong("approvals", "run", seqsOf(states)))
}

// ifReferring is a column if it holds the byte $2, which starts a reference. Other values may be too large to return by the thousand.
func (tx *Tx) ifReferring(column string) string {
	return `CASE WHEN ` + tx.database.contains(column, "$2") + ` THEN ` + column + ` END`
}
