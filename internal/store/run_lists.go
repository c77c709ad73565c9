package store

import "time"

// Run returns a run by its id, or nil.
func (r Reader) Run(owner, id string) (*Run, error) {
	run, err := first(r, (*Run).fields, `SELECT `+runColumns+`, event`+fromRuns(r.database)+` WHERE r.owner = $1 AND id = $2`, owner, id)
	if run == nil {
		return nil, err
	}
	return run, r.makeWhole(&run.Params, &run.Event)
}

func (r Reader) wholeRuns(runs []*Run, err error) ([]*Run, error) {
	for i := 0; i < len(runs) && err == nil; i++ {
		err = r.makeWhole(&runs[i].Params, &runs[i].Event)
	}
	return runs, err
}

// RunsBySeq returns those of the runs that exist, oldest first.
func (r Reader) RunsBySeq(seqs []int64) ([]*Run, error) {
	among, list := r.database.among("$1", seqs)
	return r.wholeRuns(rows(r, (*Run).fields, `SELECT `+runColumns+`, event`+fromRuns(r.database)+` WHERE r.seq`+among+` ORDER BY r.seq`, list))
}

// RunIDsStartingWith lists up to limit of an owner's ids, in order. start is ASCII, as ids are.
func (r Reader) RunIDsStartingWith(owner, start string, limit int) ([]string, error) {
	return column[string](r, `SELECT id FROM runs WHERE owner = $1 AND id >= $2 AND id < $3 ORDER BY id LIMIT $4`, owner, start, start+"\x7f", limit)
}

// Runs lists runs, newest first and without their events.
func (r Reader) Runs(f RunFilter, page Page) ([]*Run, error) {
	return r.RunsWithin(f, page, func(int) error { return nil })
}

// RunsWithin is [Reader.Runs] that first tells makeRoom about how many bytes it will have read, since one run may have tens of megabytes.
func (r Reader) RunsWithin(f RunFilter, page Page, makeRoom func(bytes int) error) (all []*Run, err error) {
	// A run that has changed since it was selected is left out, and the page is then filled up.
	for read := 0; ; {
		seqs, err := r.RunSeqs(f, page)
		if len(seqs) == 0 {
			return all, err
		}
		size, err := r.runsSize(f, seqs, page.Bytes)
		if err == nil {
			err = makeRoom(read + size)
		}
		if err != nil {
			return nil, err
		}
		query, args := f.among(r.database, runColumns+`, NULL`, seqs)
		runs, err := r.wholeRuns(pageOf(r, page, (*Run).fields, query, args...))
		if err != nil {
			return nil, err
		}
		size = 0
		for _, run := range runs {
			size += run.Size()
		}
		all, read = append(all, runs...), read+size
		if len(seqs) < page.Limit || len(runs) == page.Limit || page.Bytes > 0 && size >= page.Bytes {
			return all, nil
		}
		page = Page{Before: seqs[len(seqs)-1], Limit: page.Limit - len(runs), Bytes: max(page.Bytes-size, 0)}
	}
}

// RunsDue lists waiting and retrying runs whose time has come.
func (r Reader) RunsDue(by time.Time, limit int) ([]int64, error) {
	return column[int64](r, r.database.headOf(`SELECT seq FROM live_runs WHERE wake_at <= $1 ORDER BY wake_at`, "$2", ""), by, limit)
}

// RunsCanceling lists the runs that have been asked to stop.
func (r Reader) RunsCanceling() ([]*Claim, error) {
	return rows(r, (*Claim).epochFields, `SELECT seq, epoch FROM live_runs WHERE canceling`)
}

// IsUnfinished reports whether a run exists and has not finished.
func (r Reader) IsUnfinished(seq int64) (bool, error) {
	return r.row(`SELECT seq FROM live_runs WHERE seq = $1`, []any{seq}, &seq)
}

// NewestUnfinished gives, for each revision that an owner has unfinished runs on, the newest of those.
func (r Reader) NewestUnfinished(owner string) (map[int64]int64, error) {
	found, err := rows(r, func(run *Run) []any { return []any{&run.Revision, &run.Seq} },
		`SELECT (SELECT revision FROM runs WHERE seq = l.seq), max(seq) FROM live_runs AS l WHERE owner = $1 GROUP BY 1`, owner)
	newest := make(map[int64]int64, len(found))
	for _, run := range found {
		newest[run.Revision] = run.Seq
	}
	return newest, err
}

// CountRuns counts, up to limit, an owner's runs that have a status other than succeeded.
func (r Reader) CountRuns(owner string, status Status, limit int) (count int64, err error) {
	selection, args := RunFilter{Owner: owner, Status: status}.selection(Page{Limit: limit})
	_, err = r.row(`SELECT count(*) FROM (`+selection+`) AS counted`, args, &count)
	return min(count, int64(limit)), err
}
