package store

import "time"

// A DAGRun ties a run to the Airflow DAG run that it triggers, or clears a task of.
type DAGRun struct {
	Run      int64
	DAG, ID  string
	CheckAt  time.Time // zero unless the run holds its slot
	Lease    int64     // counts the checks, and fences off a late one; its column is named claim
	Progress DAGProgress
}

// DAGProgress is what has been asked of Airflow, so that nothing is asked twice.
type DAGProgress struct {
	// Asked is stored before the trigger or the clear is sent, and Accepted once it is known to have arrived.
	Asked    bool `json:"asked,omitzero"`
	Accepted bool `json:"accepted,omitzero"`
	// Tries is how often the task to clear had been tried when that was asked.
	Tries int `json:"tries,omitzero"`
	// SpentEnd is the end of the DAG run that an earlier attempt of the run came to.
	SpentEnd time.Time `json:"spent_end,omitzero"`
	// Stopped is set once the DAG run has been marked as failed.
	Stopped bool `json:"stopped,omitzero"`
	// Delayed is set once the run has reported that Airflow is down.
	Delayed bool `json:"delayed,omitzero"`
}

const dagRunColumns = `run, dag, dag_run_id, check_at, claim, progress`

func (d *DAGRun) fields() []any {
	return []any{&d.Run, &d.DAG, &d.ID, &d.CheckAt, &d.Lease, asJSON{&d.Progress}}
}

// FollowDAGRun makes a run's DAG run due for a check. It keeps the progress of earlier attempts.
func (tx *Tx) FollowDAGRun(run int64, dag, id string) error {
	_, err := tx.exec(`INSERT INTO dag_runs (run, dag, dag_run_id, check_at) VALUES ($1, $2, $3, $4)
		ON CONFLICT (run) DO UPDATE SET check_at = $4`, run, dag, id, tx.Now)
	return err
}

// HastenDAGRun brings forward the next check of a run's DAG run, if it has one.
func (tx *Tx) HastenDAGRun(run int64, at time.Time) error {
	_, err := tx.exec(`UPDATE dag_runs SET check_at = $2 WHERE run = $1 AND check_at > $2`, run, at)
	return err
}

const dueDAGRun = `SELECT run FROM dag_runs WHERE check_at <= $1 AND leased_until <= $1 ORDER BY check_at, run LIMIT 1`

// DAGRunDue reports whether LeaseDAGRun is worth a write.
func (r Reader) DAGRunDue(now time.Time) (bool, error) {
	return r.row(dueDAGRun, []any{now}, new(int64))
}

// LeaseDAGRun takes, until a time, the check that has been due the longest. It returns nil for none.
func (tx *Tx) LeaseDAGRun(until time.Time) (*DAGRun, error) {
	return first(tx.Reader, (*DAGRun).fields, `UPDATE dag_runs SET claim = claim + 1, leased_until = $2
		WHERE run = (`+dueDAGRun+tx.database.forUpdate(true)+`) RETURNING `+dagRunColumns, tx.Now, until)
}

// ExtendDAGRun lengthens a lease that still stands.
func (tx *Tx) ExtendDAGRun(run, lease int64, until time.Time) error {
	_, err := tx.exec(`UPDATE dag_runs SET leased_until = $3 WHERE run = $1 AND claim = $2 AND leased_until > 0`, run, lease, until)
	return err
}

// SaveDAGProgress reports whether the lease still stands, and stores d's progress if so.
func (tx *Tx) SaveDAGProgress(d *DAGRun) (bool, error) {
	saved, err := tx.exec(`UPDATE dag_runs SET progress = $3 WHERE run = $1 AND claim = $2 AND leased_until > 0`, d.Run, d.Lease, asJSON{&d.Progress})
	return saved > 0, err
}

// ReleaseDAGRun ends a lease that stands. next is zero if there is nothing more to check.
func (tx *Tx) ReleaseDAGRun(run int64, next time.Time) error {
	_, err := tx.exec(`UPDATE dag_runs SET check_at = $2, leased_until = 0 WHERE run = $1`, run, next)
	return err
}

// DAGRuns lists the ties to one DAG run, oldest first.
func (r Reader) DAGRuns(dag, id string) ([]*DAGRun, error) {
	return rows(r, (*DAGRun).fields, `SELECT `+dagRunColumns+` FROM dag_runs WHERE dag = $1 AND dag_run_id = $2 ORDER BY run`, dag, id)
}

// TakeSweepTurn gives the search for ended DAG runs, if it is due, to one of all who try.
// reached is the latest end that it has dealt with, and at first the present.
func (tx *Tx) TakeSweepTurn(next time.Time) (reached time.Time, ours bool, err error) {
	ours, err = tx.row(`UPDATE dag_sweep SET due_at = $2, reached = COALESCE(reached, $1) WHERE due_at <= $1 RETURNING reached`, []any{tx.Now, next}, &reached)
	return reached, ours, err
}

// AdvanceSweep notes that the DAG runs which ended before a time have been dealt with.
func (tx *Tx) AdvanceSweep(reached time.Time) error {
	_, err := tx.exec(`UPDATE dag_sweep SET reached = $1 WHERE reached IS NULL OR reached < $1`, reached)
	return err
}

// MoveDAGRun ties a run to a DAG. If that is another than before, nothing has been asked of it yet.
func (tx *Tx) MoveDAGRun(run int64, dag string) error {
	return tx.later(`UPDATE dag_runs SET dag = $2, progress = NULL WHERE run = $1 AND dag <> $2`, run, dag)
}
