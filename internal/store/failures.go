package store

import "time"

// A Failure is work that went finally wrong and waits for a person.
type Failure struct {
	Seq   int64
	Owner string
	Time  time.Time
	Run   int64 // if a run failed
	FailureDetail
	Data []byte // the event, or the record that could not be decoded
}

// Size implements [Sized].
func (f *Failure) Size() int {
	size := len(f.Data)
	if f.hasEvent() {
		size = WholeSize(f.Data)
	}
	return size + len(f.Resume) + len(f.MessageID)
}

// hasEvent reports whether Data is JSON, which may have references. The Data of an undecodable record is any bytes.
func (f *Failure) hasEvent() bool { return f.Kind != RecordFailure }

// IsOfRun reports whether a redrive takes a run up again.
func (d *FailureDetail) IsOfRun() bool { return d.Kind == RunFailure || d.Kind == UndoFailure }

// The kinds of failure, each named for what has failed.
const (
	RunFailure    = "run"
	UndoFailure   = "undo"
	MatchFailure  = "match"
	RecordFailure = "record" // a record could not be decoded
	WaitFailure   = "wait"   // a wait could not judge an event
	NoticeFailure = "notice"
	AsideFailure  = "aside" // a rule or a wait cost too much, and was set aside
	LossFailure   = "loss"  // a topic deleted records before they were decided
)

// FailureKinds lists them all.
var FailureKinds = []string{RunFailure, UndoFailure, MatchFailure, RecordFailure, WaitFailure, NoticeFailure, AsideFailure, LossFailure}

// FailureDetail says what failed and why.
type FailureDetail struct {
	Kind      string `json:"kind" enum:"run,undo,match,record,wait,notice,aside,loss"`
	Code      string `json:"code"`
	Message   string `json:"message"`
	Excerpt   string `json:"response_excerpt,omitempty" doc:"The start of the body with which a server refused a web node's call"`
	Workflow  string `json:"workflow,omitempty"`
	RunID     string `json:"run_id,omitempty"`
	Node      string `json:"node,omitempty"`
	Rule      string `json:"rule,omitempty"`
	Topic     string `json:"topic,omitempty"`
	MessageID string `json:"message_id,omitempty"`
	Rejected  string `json:"rejected,omitempty" doc:"The approval whose rejection has kept the run from its target"`
	// Resume is what a redrive needs beside Data. Only the package that wrote it reads it.
	Resume []byte `json:"resume,omitempty" hidden:"true"`
}

const selectFailures = `SELECT seq, owner, time, COALESCE(run, 0), detail, data FROM failures`

func (f *Failure) fields() []any {
	return []any{&f.Seq, &f.Owner, &f.Time, &f.Run, asJSON{&f.FailureDetail}, &f.Data}
}

// AddFailures stores failures and fills in their Seq.
func (tx *Tx) AddFailures(failures []*Failure) error {
	_, err := each(tx, failures, `INSERT INTO failures (owner, time, run, detail, data, cause) VALUES ($1, $2, $3, $4, $5, $6) RETURNING seq`,
		func(f *Failure) call {
			var run any
			if f.Run != 0 {
				run = f.Run
			}
			return call{[]any{f.Owner, tx.Now, run, asJSON{&f.FailureDetail}, f.Data, f.Cause()}, []any{&f.Seq}}
		})
	return err
}

// Failure returns one failure, or nil.
func (r Reader) Failure(owner string, seq int64) (*Failure, error) {
	failure, err := first(r, (*Failure).fields, selectFailures+` WHERE seq = $1 AND owner = $2`, seq, owner)
	if failure != nil && failure.hasEvent() {
		err = r.makeWhole(&failure.Data)
	}
	return failure, err
}

// Failures lists those that a filter selects, newest first.
func (r Reader) Failures(f FailureFilter, page Page) ([]*Failure, error) {
	query, args, err := r.newestFailures(f, page)
	if err != nil {
		return nil, err
	}
	return r.wholeFailures(pageOf(r, page, (*Failure).fields, selectFailures+` WHERE seq`+r.database.oneOf(query)+` ORDER BY seq DESC`, args...))
}

// FirstFailures is [Reader.FirstRuns] for an owner's failures. They come with their Data only if their kind is given, which they must share.
func (r Reader) FirstFailures(owner, kind string, seqs []int64, bytes int) ([]*Failure, error) {
	data, event := "data", ifSmall("data", "length(data)")
	switch kind {
	case "":
		data, event = "CAST(NULL AS BYTEA)", "NULL"
	case RecordFailure:
		event = "NULL"
	}
	return firstWithin(r, seqs, bytes, `SELECT seq, length(detail) + COALESCE(length(`+data+`), 0), `+event+`, NULL FROM failures WHERE seq`,
		func(seqs []int64) ([]*Failure, error) {
			among, list := r.database.among("$2", seqs)
			return r.wholeFailures(rows(r, (*Failure).fields,
				`SELECT seq, owner, time, COALESCE(run, 0), detail, `+data+` FROM failures WHERE owner || '' = $1 AND seq`+among, owner, list))
		}, func(f *Failure) int64 { return f.Seq })
}

func (r Reader) wholeFailures(failures []*Failure, err error) ([]*Failure, error) {
	for i := 0; i < len(failures) && err == nil; i++ {
		if failures[i].hasEvent() {
			err = r.makeWhole(&failures[i].Data)
		}
	}
	return failures, err
}

// LockFailures returns those of the seqs that are still listed, in order, and keeps them so until commit.
func (tx *Tx) LockFailures(seqs []int64) ([]int64, error) {
	among, list := tx.database.among("$1", seqs)
	return column[int64](tx.Reader, `SELECT seq FROM failures WHERE seq`+among+` ORDER BY seq`+tx.database.forUpdate(false), list)
}

// DropFailures forgets failures.
func (tx *Tx) DropFailures(seqs []int64) error { return tx.deleteAmong("failures", "seq", seqs) }

// DropFailuresOf forgets the failures of runs.
func (tx *Tx) DropFailuresOf(runs ...int64) error {
	return execEach(tx, runs, `DELETE FROM failures WHERE run = $1`, func(run int64) []any { return []any{run} })
}

// CountFailures counts an owner's failures, up to limit.
func (r Reader) CountFailures(owner string, limit int) (count int64, err error) {
	_, err = r.row(`SELECT count(*) FROM (SELECT 1 FROM failures WHERE owner = $1 LIMIT $2) AS counted`, []any{owner, limit}, &count)
	return count, err
}
