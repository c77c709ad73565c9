package store

import "fmt"

// One transaction may claim thousands of runs, so it reads the data only of those that have at most this many bytes of it.
const claimedBytes = 32 << 10

const (
	recordBytes = `COALESCE(length(l.record), length(e.record), 0)`
	dataBytes   = `(length(params) + ` + recordBytes + ` + COALESCE(length(event), 0))`
)

// UnfinishedRuns reads those of the runs that are unfinished, oldest first. See [Run.HasData].
func (r Reader) UnfinishedRuns(seqs []int64) ([]*Run, error) {
	if len(seqs) == 0 {
		return nil, nil
	}
	among, list := r.database.among("$1", seqs)
	return rows(r, (*Run).fields, selectClaimed+r.database.rowOf("live_runs", "l", "r.seq")+` WHERE r.seq`+among+` ORDER BY r.seq`, list)
}

// selectClaimed ends with a JOIN. Its user adds the source of the runs' states, named l.
var selectClaimed = func() string {
	const size = `length(params) + COALESCE(length(record), 0) + COALESCE(length(event), 0)`
	return `SELECT ` + liveColumns + `, ` + factColumns + `, ` + ifSmall("params", size) + `, ` + ifSmall("record", size) + `, ` + ifSmall("event", size) +
		` FROM runs AS r JOIN `
}()

func ifSmall(column, size string) string {
	return fmt.Sprintf(`CASE WHEN %s <= %d THEN %s END`, size, claimedBytes, column)
}

// HasData reports whether a claimed run came with its Params, Event and Record. If not, [Reader.RunData] has them.
func (r *Run) HasData() bool { return r.Params != nil }

// RunData is the parts of a run that may be large, with their references.
type RunData struct{ Params, Event, Record []byte }

// RunData reads them. They are nil if there is no such run.
func (r Reader) RunData(seq int64) (data RunData, err error) {
	_, err = r.row(`SELECT params, event, COALESCE(l.record, e.record)`+fromRuns(r.database)+` WHERE r.seq = $1`, []any{seq}, &data.Params, &data.Event, &data.Record)
	return data, err
}

// sizeColumns are the stored size of a run's data, and the two parts of it that may have references.
var sizeColumns = dataBytes + `, ` + ifSmall("params", "length(params)") + `, ` + ifSmall("event", "length(event)")

// RunSize is about how many bytes a run's data has with its payloads, or 0 if there is no such run.
func (r Reader) RunSize(owner, id string) (int, error) {
	var stored int
	var params, event []byte
	_, err := r.row(`SELECT `+sizeColumns+fromRuns(r.database)+` WHERE r.owner = $1 AND id = $2`, []any{owner, id}, &stored, &params, &event)
	return stored + WholeSize(params) - len(params) + WholeSize(event) - len(event), err
}

// runsSize is about how many bytes a page of runs has, found without reading them. It stops at most, unless that is 0.
func (r Reader) runsSize(f RunFilter, seqs []int64, most int) (bytes int, err error) {
	type sized struct {
		stored int
		params []byte
	}
	query, args := f.among(r.database, `length(params) + `+recordBytes+`, `+ifSmall("params", "length(params)"), seqs)
	_, err = rowsUntil(r, func(s *sized) []any { return []any{&s.stored, &s.params} }, func(s *sized) bool {
		bytes += s.stored + WholeSize(s.params) - len(s.params)
		return most > 0 && bytes >= most
	}, query, args...)
	return bytes, err
}
