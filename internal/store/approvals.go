package store

import (
	"slices"
	"time"
)

// An Approval is what an approval node has asked.
type Approval struct {
	Seq, Run int64
	Key      Key // that the step is parked on
	// These are for the client that it was read for.
	MayAnswer, Open bool
	ApprovalDetail
}

// ApprovalDetail is an approval as users see it.
type ApprovalDetail struct {
	ID        string    `json:"id"`
	Owner     string    `json:"owner"`
	Workflow  string    `json:"workflow"`
	RunID     string    `json:"run_id"`
	Node      string    `json:"node"`
	Message   string    `json:"message"`
	Approvers []string  `json:"approvers" doc:"The clients that may answer"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero" required:"false" doc:"When the node times out"`
	Answer    *Answer   `json:"answer,omitempty"`
}

// An Answer is what an approval node gives.
type Answer struct {
	Approved bool      `json:"approved"`
	Comment  string    `json:"comment"`
	By       string    `json:"by" doc:"The client that has answered"`
	Person   string    `json:"person" doc:"Who did so for that client: a person's address or a token's name"`
	At       time.Time `json:"at"`
}

// OpenApproval stores an approval for its owner and its approvers. It reports false if it is open already.
func (tx *Tx) OpenApproval(a *Approval) (bool, error) {
	numbers, err := tx.NextNumbers(1)
	if err != nil {
		return false, err
	}
	readers := slices.Compact(slices.Sorted(slices.Values(append([]string{a.Owner}, a.Approvers...))))
	opened, err := each(tx, readers, `INSERT INTO approvals VALUES ($1, $2, $3, $4, $5, $6, TRUE, $7)
		ON CONFLICT (id, reader) DO UPDATE SET open = TRUE, seq = $3, detail = $7 WHERE NOT approvals.open`, func(reader string) call {
		return call{args: []any{a.ID, reader, numbers[0], a.Run, a.Key, slices.Contains(a.Approvers, reader), asJSON{&a.ApprovalDetail}}}
	})
	return slices.Contains(opened, true), err
}

// CloseApproval takes one off the lists.
func (tx *Tx) CloseApproval(id string) error {
	return tx.later(`UPDATE approvals SET open = FALSE WHERE id = $1`, id)
}

// AnswerApproval closes one, and keeps its Answer for those who come later.
func (tx *Tx) AnswerApproval(a *Approval) error {
	return tx.later(`UPDATE approvals SET open = FALSE, detail = $2 WHERE id = $1`, a.ID, asJSON{&a.ApprovalDetail})
}

// CloseApprovalsOf closes all that a run has asked.
func (tx *Tx) CloseApprovalsOf(run int64) error {
	return tx.later(`UPDATE approvals SET open = FALSE WHERE run = $1 AND open`, run)
}

const (
	isAwaited       = `EXISTS (SELECT 1 FROM parks WHERE parks.key = a.key AND (deadline IS NULL OR deadline > $1))`
	selectApprovals = `SELECT seq, run, key, may_answer, open AND ` + isAwaited + `, detail FROM approvals AS a`
)

func (a *Approval) fields() []any {
	return []any{&a.Seq, &a.Run, &a.Key, &a.MayAnswer, &a.Open, asJSON{&a.ApprovalDetail}}
}

// Approval returns one that a client may see, or nil.
func (r Reader) Approval(reader, id string, now time.Time) (*Approval, error) {
	return first(r, (*Approval).fields, selectApprovals+` WHERE id = $2 AND reader = $3`, now, id, reader)
}

// OpenApprovals lists those that a client may see, newest first.
func (r Reader) OpenApprovals(reader string, now time.Time, page Page) ([]*Approval, error) {
	where := conditions{terms: []string{"open", isAwaited}, args: []any{now}}
	where.add("reader = ?", reader)
	return rows(r, (*Approval).fields, selectApprovals+where.newestFirst("seq", page), where.args...)
}

// CountOpenApprovals counts those that a client may see, up to limit.
func (r Reader) CountOpenApprovals(reader string, now time.Time, limit int) (count int64, err error) {
	_, err = r.row(`SELECT count(*) FROM (SELECT 1 FROM approvals AS a WHERE open AND `+isAwaited+` AND reader = $2 LIMIT $3) AS counted`, []any{now, reader, limit}, &count)
	return count, err
}

// SmallParams has, by Seq, the parameters of those of an owner's runs whose parameters have at most that many bytes.
func (r Reader) SmallParams(owner string, seqs []int64, bytes int) (map[int64][]byte, error) {
	among, list := r.database.among("$1", seqs)
	found, err := rows(r, func(run *Run) []any { return []any{&run.Seq, &run.Params} },
		`SELECT seq, params FROM runs WHERE seq`+among+` AND owner || '' = $2 AND length(params) <= $3`, list, owner, bytes)
	params := map[int64][]byte{}
	for i := 0; i < len(found) && err == nil; i++ {
		if run := found[i]; WholeSize(run.Params) <= bytes {
			params[run.Seq], err = r.Whole(run.Params)
		}
	}
	return params, err
}
