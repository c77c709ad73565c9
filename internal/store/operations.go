package store

import (
	"context"
	"strings"
	"time"
)

// An OperationStatus is where an operation stands.
type OperationStatus string

// The statuses of an operation.
const (
	OperationRunning  OperationStatus = "running"
	OperationDone     OperationStatus = "done"
	OperationCanceled OperationStatus = "canceled"
)

// An Operation is bulk work that goes on in the background.
type Operation struct {
	Seq    int64
	Owner  string
	Status OperationStatus
	// Epoch rises each time that a job takes the operation up. Only the job of that epoch may write for it.
	Epoch                 int64
	CreatedAt, FinishedAt time.Time
	Reason                string // why it was canceled
	Task                  Task
	Progress              Progress
}

// A Task is what an operation was asked to do, and by whom.
type Task struct {
	Kind     string    `json:"kind"`
	Action   string    `json:"action"` // as users know the kind
	Actor    string    `json:"actor"`
	Referrer string    `json:"referrer,omitzero"`
	By       string    `json:"by,omitzero"`
	Role     string    `json:"role,omitzero"`
	Workflow string    `json:"workflow,omitzero"`
	Rule     string    `json:"rule,omitzero"`
	Since    time.Time `json:"since,omitzero"`
	Until    time.Time `json:"until,omitzero"`
	Force    bool      `json:"force,omitzero"`    // it may go back further than Pollen remembers what was done
	Schedule string    `json:"schedule,omitzero"` // the Spec of the workflow's
	// Filter is kept only to be shown. What it selected is in the operation's worklists.
	Filter map[string]any `json:"filter,omitzero"`
	Latest bool           `json:"latest,omitzero"` // runs go on with the latest version of their workflows
	// Digest tells a repeat of its request from another one with the same key.
	Digest []byte `json:"digest,omitzero"`
}

// Progress is how far an operation has come. It is stored in the transactions that act on its items.
type Progress struct {
	Total    int       `json:"total" doc:"The items to act on. For a rule's backfill, those found so far"`
	Done     int       `json:"done"`
	Refused  int       `json:"refused"`
	Skipped  int       `json:"skipped" doc:"The ticks or events that had been acted on before. They are not in total"`
	Reached  time.Time `json:"reached,omitzero" required:"false" doc:"How far through its period it has come"`
	Refusals []Refusal `json:"refusals,omitempty" doc:"Why bulk work left items as they were, for the first 20"`
	WaitsFor string    `json:"waits_for,omitempty" doc:"The pool in which bulk work is waiting for room"`
	// These two are counted when the items are selected.
	Outdated  int      `json:"outdated,omitzero" required:"false" doc:"How many of the runs to resume were on an older version than their workflow's"`
	Succeeded int      `json:"had_succeeded,omitzero" required:"false" doc:"How many of the runs to rerun had succeeded"`
	Followed  Followed `json:"followed,omitzero" required:"false" hidden:"true"`
}

// A Refusal says why an operation has left an item as it was.
type Refusal struct {
	FailureID string `json:"failure_id,omitempty"`
	RunID     string `json:"run_id,omitempty"`
	Reason    string `json:"reason"`
}

const operationColumns = `seq, owner, status, epoch, created_at, finished_at, reason, task, progress`

func (o *Operation) fields() []any {
	return []any{&o.Seq, &o.Owner, (*string)(&o.Status), &o.Epoch, &o.CreatedAt, &o.FinishedAt, asText{&o.Reason}, asJSON{&o.Task}, asJSON{&o.Progress}}
}

// AddOperation stores one as running, and fills in its Seq. requestKey is nil, or one that no other operation has.
func (tx *Tx) AddOperation(o *Operation, requestKey []byte) error {
	numbers, err := tx.NextNumbers(1)
	if err != nil {
		return err
	}
	o.Seq, o.Status, o.CreatedAt = numbers[0], OperationRunning, tx.Now
	return tx.later(`INSERT INTO operations (`+operationColumns+`, request_key) VALUES ($1, $2, 'running', 0, $3, NULL, NULL, $4, $5, $6)`,
		o.Seq, o.Owner, o.CreatedAt, asJSON{&o.Task}, asJSON{&o.Progress}, requestKey)
}

// OperationOfRequest returns the one that was added with a key, or nil.
func (r Reader) OperationOfRequest(key []byte) (*Operation, error) {
	return first(r, (*Operation).fields, `SELECT `+operationColumns+` FROM operations WHERE request_key = $1`, key)
}

// Operation returns one of an owner's, or nil.
func (r Reader) Operation(owner string, seq int64) (*Operation, error) {
	return first(r, (*Operation).fields, `SELECT `+operationColumns+` FROM operations WHERE seq = $1 AND owner = $2`, seq, owner)
}

// Operations lists an owner's, newest first.
func (r Reader) Operations(owner string, page Page) ([]*Operation, error) {
	var where conditions
	where.add("owner = ?", owner)
	return rows(r, (*Operation).fields, `SELECT `+operationColumns+` FROM operations`+where.newestFirst("seq", page), where.args...)
}

// UnfulfilledBefore lists an owner's earlier operations that are running, and then the latest of those that were canceled.
func (r Reader) UnfulfilledBefore(o *Operation, limit int) ([]*Operation, error) {
	return rows(r, (*Operation).fields, `SELECT `+operationColumns+` FROM operations
		WHERE owner = $1 AND seq < $2 AND status <> 'done' ORDER BY status DESC, finished_at DESC LIMIT $3`, o.Owner, o.Seq, limit)
}

// CountRunningOperations counts an owner's.
func (r Reader) CountRunningOperations(owner string) (count int, err error) {
	_, err = r.row(`SELECT count(*) FROM operations WHERE finished_at IS NULL AND owner || '' = $1`, []any{owner}, &count)
	return count, err
}

// TakeOperation raises an operation's epoch, and returns it. It is nil if it has been deleted.
func (tx *Tx) TakeOperation(seq int64) (*Operation, error) {
	return first(tx.Reader, (*Operation).fields, `UPDATE operations SET epoch = epoch + 1 WHERE seq = $1 RETURNING `+operationColumns, seq)
}

// SaveProgress reports whether an operation is still running at its epoch. If so, it stores the progress, and locks the operation until commit.
func (tx *Tx) SaveProgress(o *Operation, progress Progress) (bool, error) {
	saved, err := tx.exec(`UPDATE operations SET progress = $3 WHERE seq = $1 AND epoch = $2 AND status = 'running'`, o.Seq, o.Epoch, asJSON{&progress})
	return saved > 0, err
}

// EndOperation reports whether it was running. It forgets the items that were left.
func (tx *Tx) EndOperation(seq int64, status OperationStatus, reason string) (bool, error) {
	ended, err := tx.exec(`UPDATE operations SET status = $2, reason = $3, finished_at = $4 WHERE seq = $1 AND status = 'running'`, seq, string(status), []byte(reason), tx.Now)
	if err != nil {
		return false, err
	}
	return ended > 0, tx.deleteAmong("worklists", "operation", []int64{seq})
}

// PruneOperations deletes those that ended before a time.
func (s *Store) PruneOperations(ctx context.Context, before time.Time) error {
	return s.untilDone(ctx, func(tx *Tx) (int64, error) {
		return tx.exec(deleteSelected(tx.database, "operations", "seq", `FROM operations WHERE finished_at < $1 ORDER BY finished_at LIMIT $2`), before, pruneRows)
	})
}

// LiveStates returns the states of those of the runs that are unfinished, without locking them.
func (r Reader) LiveStates(seqs []int64) ([]*RunState, error) {
	if len(seqs) == 0 {
		return nil, nil
	}
	among, list := r.database.among("$1", seqs)
	return rows(r, (*RunState).stateFields, `SELECT `+liveColumns+` FROM live_runs AS l WHERE seq`+among, list)
}

// NewestEndedSince lists some runs that have ended since a time. It looks only among the newest few thousand that have ended at all.
func (r Reader) NewestEndedSince(since time.Time, limit int) ([]int64, error) {
	const newest = `(SELECT max(seq) FROM ended_runs) / 4096`
	return column[int64](r, `SELECT seq FROM ended_runs WHERE seq / 4096 IN (`+newest+`, `+newest+` - 1) AND finished_at >= $1 LIMIT $2`, since, limit)
}

// A Queue is where a run waits for its start: before a limit if that is set, or else in a pool.
type Queue struct {
	Pool   string
	HeldBy Limit
}

// HasWaitedSince reports whether a queue has a run, other than some, that has been there since before a time.
func (r Reader) HasWaitedSince(queue Queue, since time.Time, except []int64) (bool, error) {
	query, name := queuedInPool, queue.Pool
	if queue.HeldBy != "" {
		query, name = heldBy, string(queue.HeldBy)
	}
	among, list := r.database.among("$3", append([]int64{0}, except...))
	query = strings.Replace(query, " ORDER BY", ` AND queued_at < $2 AND NOT (seq`+among+`) ORDER BY`, 1)
	return r.row(r.database.headOf(query, "1", ""), []any{name, since, list}, new(int64))
}

// RunningOperations lists the newest of an owner's.
func (r Reader) RunningOperations(owner string, limit int) ([]*Operation, error) {
	return rows(r, (*Operation).fields, `SELECT `+operationColumns+` FROM operations WHERE finished_at IS NULL AND owner = $1 ORDER BY seq DESC LIMIT $2`, owner, limit)
}
