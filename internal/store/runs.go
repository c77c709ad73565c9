package store

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

// A run has a row in runs, which is written once, and one in either live_runs or ended_runs.
// Only the narrow row in live_runs is ever written again. These are the columns of [RunState.stateFields] in each.
const (
	liveColumns = `l.seq, l.owner, l.pool, l.status, l.epoch, l.holder, l.ahead, l.retry_count, l.interruptions, l.sequence, l.stripe,
		l.canceling, l.poked, l.queued_at, l.started_at, CAST(NULL AS BIGINT), l.wake_at, l.deadline, l.life, l.undo, l.lane, l.throttle, l.held_by`
	eitherColumns = `r.seq, r.owner, r.pool, COALESCE(l.status, e.status), COALESCE(l.epoch, e.epoch), COALESCE(l.holder, ''), COALESCE(l.ahead, FALSE),
		COALESCE(l.retry_count, e.retry_count), COALESCE(l.interruptions, 0), COALESCE(l.sequence, e.sequence), COALESCE(l.stripe, e.stripe),
		COALESCE(l.canceling, FALSE), COALESCE(l.poked, FALSE), l.queued_at, COALESCE(l.started_at, e.started_at), e.finished_at, l.wake_at, l.deadline,
		COALESCE(l.life, e.life), COALESCE(l.undo, e.undo), COALESCE(l.lane, ''), COALESCE(l.throttle, ''), COALESCE(l.held_by, '')`
	factColumns = `r.owner, id, workflow, revision, created_at, request`
	runColumns  = eitherColumns + `, ` + factColumns + `, params, COALESCE(l.record, e.record)`
)

// fromRuns joins each run, as r, with its state.
func fromRuns(d dialect) string { return ` FROM runs AS r` + withState(d, "r.seq") }

// withState joins the state of a run, which is either l or e.
func withState(d dialect, seq string) string {
	return ` LEFT JOIN ` + d.rowOf("live_runs", "l", seq) + ` LEFT JOIN ` + d.rowOf("ended_runs", "e", seq)
}

func (s *RunState) stateFields() []any {
	return []any{&s.Seq, &s.owner, &s.Pool, &s.Status, &s.Epoch, &s.Holder, &s.Ahead, &s.RetryCount, &s.Interruptions, &s.Sequence, &s.Stripe,
		&s.Canceling, &s.Poked, &s.QueuedAt, &s.StartedAt, &s.FinishedAt, &s.WakeAt, &s.Deadline, &s.Life, &s.Undo,
		(*string)(&s.Lane), (*string)(&s.Throttle), (*string)(&s.HeldBy)}
}

func (r *Run) fields() []any {
	return append(r.stateFields(), &r.Owner, &r.ID, &r.Workflow, &r.Revision, &r.CreatedAt, asJSON{&r.Request}, &r.Params, &r.Record, &r.Event)
}

func seqsOf(states []*RunState) []int64 {
	seqs := make([]int64, len(states))
	for i, s := range states {
		seqs[i] = s.Seq
	}
	return seqs
}

const endedColumns = `seq, owner, status, epoch, retry_count, sequence, stripe, started_at, finished_at, life, undo, record`

var (
	intoRuns = newInsertion(`runs (seq, owner, id, workflow, revision, pool, rule, created_at, request, params, event, match_key, remember_until)`,
		` ON CONFLICT DO NOTHING`)
	intoLiveRuns  = newInsertion(`live_runs (seq, owner, pool, status, queued_at, lane, throttle, held_by)`, "")
	intoEndedRuns = newInsertion(`ended_runs (`+endedColumns+`)`, "")
)

// AddRuns stores new runs, which are queued or finished. It reports for each whether its id was free, and then sets its Seq.
func (tx *Tx) AddRuns(runs []*Run) ([]bool, error) {
	if err := tx.numberRuns(runs); err != nil {
		return nil, err
	}
	inserted := runs
	if tx.database.shared() { // so that two instances with overlapping ids do not deadlock
		inserted = slices.SortedStableFunc(slices.Values(runs), func(a, b *Run) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Owner, b.Owner)) })
	}
	if err := tx.insertRuns(inserted); err != nil {
		return nil, err
	}
	free := make([]bool, len(runs))
	var referring []*Run
	var queued, finished []*RunState
	for i, run := range runs {
		if free[i] = run.Seq != 0; !free[i] {
			continue
		}
		if run.owner, run.stored = run.Owner, run.placement(); run.Remembers != nil {
			run.Decision.inRun = true
		}
		if HasReferences(run.Params) || HasReferences(run.Event) {
			referring = append(referring, run)
		}
		if run.Status.Finished() {
			finished = append(finished, &run.RunState)
		} else {
			queued = append(queued, &run.RunState)
		}
	}
	err := insertEach(tx, intoLiveRuns, queued, func(s *RunState) []any {
		return []any{s.Seq, s.owner, s.Pool, s.stored.status, s.QueuedAt, string(s.Lane), string(s.Throttle), string(s.HeldBy)}
	})
	return free, cmp.Or(err, tx.addEnded(finished), tx.countReferences(referring, 1))
}

// insertRuns clears the Seq of each run whose id is taken.
func (tx *Tx) insertRuns(runs []*Run) error {
	if len(runs) == 0 {
		return nil
	}
	statements := insertStatements(tx, intoRuns, runs, func(r *Run) []any {
		args := []any{r.Seq, r.Owner, r.ID, r.Workflow, r.Revision, r.Pool, r.Request.Cause.Rule, r.CreatedAt, asJSON{&r.Request}, r.Params, r.Event, nil, nil}
		if r.Remembers != nil {
			args[11], args[12] = r.Remembers.Key, r.Remembers.Until
		}
		return args
	})
	counts, err := tx.database.pipeline(tx, statements)
	for i := 0; i < len(statements) && err == nil; i++ {
		some := runs[:len(statements[i].args)/intoRuns.width]
		if runs = runs[len(some):]; int(counts[i]) == len(some) {
			continue
		}
		var seqs, stored []int64
		for _, run := range some {
			seqs = append(seqs, run.Seq)
		}
		if counts[i] > 0 {
			among, list := tx.database.among("$1", seqs)
			stored, err = column[int64](tx.Reader, `SELECT seq FROM runs WHERE seq`+among, list)
		}
		for _, run := range some {
			if !slices.Contains(stored, run.Seq) {
				run.Seq = 0
			}
		}
	}
	return err
}

func (tx *Tx) numberRuns(runs []*Run) error {
	decisions := make([]*AuditRecord, len(runs))
	for i, run := range runs {
		decisions[i] = cmp.Or(run.Decision, new(AuditRecord))
	}
	err := tx.NumberAudit(decisions)
	for i, run := range runs {
		run.Seq = decisions[i].Seq
	}
	return err
}

func (tx *Tx) addEnded(states []*RunState) error {
	row := func(s *RunState) []any {
		return []any{s.Seq, s.owner, s.Status, s.Epoch, s.RetryCount, s.Sequence, s.Stripe, s.StartedAt, s.FinishedAt, s.Life, int(s.Undo), s.Record}
	}
	// The usual run needs nothing from another table.
	var usual, others []*RunState
	for _, s := range states {
		if s.Status == Succeeded && s.Record != nil {
			usual = append(usual, s)
		} else {
			others = append(others, s)
		}
	}
	return errors.Join(insertEach(tx, intoEndedRuns, usual, row), execEach(tx, others, `INSERT INTO ended_runs (`+endedColumns+`, failed_workflow, failed_rule)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, COALESCE($12, (SELECT record FROM live_runs WHERE seq = $1)),
		(SELECT workflow FROM runs WHERE seq = $1 AND $13), (SELECT rule FROM runs WHERE seq = $1 AND $13))`,
		func(s *RunState) []any { return append(row(s), s.Status != Succeeded) }))
}

// LockRuns returns the state of those of the runs that exist, and holds them until commit.
func (tx *Tx) LockRuns(seqs ...int64) (map[int64]*RunState, error) {
	return tx.lockRuns(seqs, tx.database.forUpdate(false))
}

// LockOwnRuns is LockRuns for the runs' holder. It lets [Store.AddSteps] go on, which whoever takes a run away must not.
func (tx *Tx) LockOwnRuns(seqs ...int64) (map[int64]*RunState, error) {
	return tx.lockRuns(seqs, strings.Replace(tx.database.forUpdate(false), "UPDATE", "NO KEY UPDATE", 1))
}

func (tx *Tx) lockRuns(seqs []int64, lock string) (map[int64]*RunState, error) {
	bySeq := make(map[int64]*RunState, len(seqs))
	// A run that ends or is retried while this waits for its lock moves to the other table, so each is asked twice.
	for turn, missing := 0, slices.Clone(seqs); turn < 4 && len(missing) > 0; turn++ {
		among, list := tx.database.among("$1", missing)
		query := `SELECT ` + liveColumns + ` FROM live_runs AS l WHERE seq` + among + ` ORDER BY seq` + lock
		if turn%2 == 1 {
			query = `SELECT seq, owner, (SELECT pool FROM runs WHERE seq = e.seq), status, epoch, '', FALSE, retry_count, 0, sequence, stripe,
				FALSE, FALSE, NULL, started_at, finished_at, NULL, NULL, life, undo, '', '', '' FROM ended_runs AS e WHERE seq` + among + ` ORDER BY seq` + lock
		}
		states, err := rows(tx.Reader, (*RunState).stateFields, query, list)
		if err != nil {
			return nil, err
		}
		for _, s := range states {
			bySeq[s.Seq] = s
		}
		missing = slices.DeleteFunc(missing, func(seq int64) bool { return bySeq[seq] != nil })
	}
	return bySeq, nil
}

// SaveRuns stores the state of runs that are locked.
func (tx *Tx) SaveRuns(states ...*RunState) error {
	var ended, amended, revived, limited, moved, inPlace []*RunState
	for _, s := range states {
		before, after := s.stored, s.placement()
		switch s.stored = after; {
		case before.status.Finished() && after.status.Finished():
			amended = append(amended, s)
		case before.status.Finished():
			revived, moved = append(revived, s), append(moved, s)
		case after.status.Finished():
			ended = append(ended, s)
		case before.standing != after.standing:
			limited = append(limited, s)
		case before != after:
			moved = append(moved, s)
		default:
			inPlace = append(inPlace, s)
		}
	}
	// SQLite rewrites the index entries of every column that a statement names, so the usual change names none of those.
	const update = `UPDATE live_runs SET epoch = $2, holder = $3, ahead = $4, retry_count = $5, interruptions = $6, sequence = $7, stripe = $8,
		poked = $9, started_at = $10, deadline = $11, record = COALESCE($12, record)`
	unindexed := func(s *RunState) []any {
		return []any{s.Seq, s.Epoch, s.Holder, s.Ahead, s.RetryCount, s.Interruptions, s.Sequence, s.Stripe, s.Poked, s.StartedAt, s.Deadline, s.Record}
	}
	const move = update + `, status = $13, canceling = $14, queued_at = $15, wake_at = $16, undo = $17`
	placed := func(s *RunState) []any {
		return append(unindexed(s), s.stored.status, s.Canceling, s.QueuedAt, s.WakeAt, int(s.Undo))
	}
	return errors.Join(
		tx.addEnded(ended), tx.deleteAmong("live_runs", "seq", seqsOf(ended)),
		execEach(tx, amended, `UPDATE ended_runs SET epoch = $2, sequence = $3, stripe = $4, record = COALESCE($5, record) WHERE seq = $1`,
			func(s *RunState) []any { return []any{s.Seq, s.Epoch, s.Sequence, s.Stripe, s.Record} }),
		execEach(tx, revived, `INSERT INTO live_runs (seq, owner, pool, status, queued_at, life, record) SELECT seq, owner, $2, $3, $4, $5, record FROM ended_runs WHERE seq = $1`,
			func(s *RunState) []any { return []any{s.Seq, s.Pool, s.Status, s.QueuedAt, s.Life} }),
		tx.deleteAmong("ended_runs", "seq", seqsOf(revived)),
		execEach(tx, inPlace, update+` WHERE seq = $1`, unindexed),
		execEach(tx, moved, move+` WHERE seq = $1`, placed),
		execEach(tx, limited, move+`, lane = $18, throttle = $19, held_by = $20 WHERE seq = $1`,
			func(s *RunState) []any {
				return append(placed(s), string(s.Lane), string(s.Throttle), string(s.HeldBy))
			}),
	)
}

// MoveRun stores the revision, pool and request of a locked run that holds no slot.
func (tx *Tx) MoveRun(run *Run) error {
	return errors.Join(
		tx.later(`UPDATE runs SET revision = $2, pool = $3, request = $4 WHERE seq = $1`, run.Seq, run.Revision, run.Pool, asJSON{&run.Request}),
		tx.later(`UPDATE live_runs SET pool = $2 WHERE seq = $1`, run.Seq, run.Pool))
}
