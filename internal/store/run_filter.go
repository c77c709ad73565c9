package store

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// A RunFilter selects runs. Empty fields but Owner select all.
type RunFilter struct {
	Owner    string `json:"owner"`
	Workflow string `json:"workflow,omitzero"`
	Rule     string `json:"rule,omitzero"`
	Status   Status `json:"status,omitzero"`
	Parent   int64  `json:"parent,omitzero"` // its Seq
	// Query is a run's id or its start, a message id, or the value of a parameter.
	Query string `json:"q,omitzero"`
	// A run must have ended, or begun if it is unfinished, at or after Since and before Until.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// IsEmpty reports whether it selects all of its owner's runs.
func (f RunFilter) IsEmpty() bool { return f == RunFilter{Owner: f.Owner} }

func (f RunFilter) hasPeriod() bool { return !f.Since.IsZero() || !f.Until.IsZero() }

// period gives Since and Until as stored, with the farthest times in place of those that are missing.
func (f RunFilter) period() (since, until int64) {
	since, until = math.MinInt64, math.MaxInt64
	if !f.Since.IsZero() {
		since = f.Since.UnixMicro()
	}
	if !f.Until.IsZero() {
		until = f.Until.UnixMicro()
	}
	return since, until
}

const (
	shownStatus = `CASE WHEN l.undo <> 0 THEN 'undoing' WHEN l.ahead OR l.status = 'held' THEN 'queued' ELSE COALESCE(l.status, e.status) END`
	// An unfinished run that has had no slot yet began when it was queued.
	liveSince = `COALESCE(l.started_at, l.queued_at)`
)

// among is the end of a query for those of some runs that pass all of the filter but its Query, newest first.
func (f RunFilter) among(db database, columns string, seqs []int64) (string, []any) {
	var where conditions
	among, list := db.among("?", seqs)
	where.add("r.seq"+among, list)
	where.add("r.owner || '' = ?", f.Owner)
	unindexed := true
	where.filter("workflow", f.Workflow, "", &unindexed)
	where.filter("rule", f.Rule, "", &unindexed)
	where.filter(shownStatus, string(f.Status), "", &unindexed)
	if f.Parent != 0 {
		where.add("(SELECT 1 FROM children WHERE parent + 0 = ? AND child = r.seq LIMIT 1) = 1", f.Parent)
	}
	if f.hasPeriod() {
		where.within(`COALESCE(e.finished_at, `+liveSince+`)`, f)
	}
	return `SELECT ` + columns + fromRuns(db) + where.newestFirst("r.seq", Page{Limit: len(seqs)}), where.args
}

func (c *conditions) within(time string, f RunFilter) {
	since, until := f.period()
	c.add(time+" >= ?", since)
	c.add(time+" < ?", until)
}

// RunsAmong returns those of the seqs whose runs the filter selects now, newest first.
func (r Reader) RunsAmong(f RunFilter, seqs []int64) ([]int64, error) {
	if len(seqs) == 0 {
		return nil, nil
	}
	query, args := f.among(r.database, "r.seq", seqs)
	seqs, err := column[int64](r, query, args...)
	if f.Query == "" || len(seqs) == 0 {
		return seqs, err
	}
	var where conditions
	among, list := r.database.among("?", seqs)
	where.add("seq"+among, list)
	return searchOf(f).among(r, where, len(seqs))
}

// A source lists candidates for a filter in the order of one index. No run that the filter selects is missing from it.
type source struct {
	// next gives, newest first, up to limit candidates before a seq. There is no other down to reached, which is 0 at the end.
	next func(r Reader, before int64, limit int) (seqs []int64, reached int64, err error)
	// exact is set if the filter selects every candidate.
	exact bool
}

// The least and the most candidates that a source gives in one turn.
const shortestTurn, longestTurn = 128, 4096

// RunSeqs lists the seqs of the runs that a filter selects, newest first. Only the last page is shorter than its limit.
//
// No index serves every combination of filters, and which one is best depends on the data. So the filter's sources
// take turns, each going on where the last has stopped. The most selective one covers the most ground,
// and the work is a small multiple of what that one would need alone.
func (r Reader) RunSeqs(f RunFilter, page Page) ([]int64, error) {
	sources, before := f.sources(), cmp.Or(page.Before, math.MaxInt64)
	if i := slices.IndexFunc(sources, func(s source) bool { return s.exact }); i >= 0 {
		seqs, _, err := sources[i].next(r, before, page.Limit)
		return seqs, err
	}
	var found []int64
	for turn, size := 0, shortestTurn; before > 0 && len(found) < page.Limit; {
		candidates, reached, err := sources[turn%len(sources)].next(r, before, size)
		if err != nil {
			return nil, err
		}
		selected, err := r.RunsAmong(f, candidates)
		if err != nil {
			return nil, err
		}
		// A source keeps its turn while most of its candidates are selected.
		keepsTurn := 2*len(selected) > size
		if found, before = append(found, selected...), reached; !keepsTurn {
			turn++
		}
		if keepsTurn || turn%len(sources) == 0 {
			size = min(2*size, longestTurn)
		}
	}
	return found[:min(len(found), page.Limit)], nil
}

// CountRunsUpTo counts the runs that a filter selects, and stops at limit unless that is 0.
func (r Reader) CountRunsUpTo(f RunFilter, limit int) (int64, error) {
	const atOnce = 16 << 10
	left, count := cmp.Or(limit, math.MaxInt), 0
	for page := (Page{}); left > 0; left -= page.Limit {
		page.Limit = min(left, atOnce)
		seqs, err := r.RunSeqs(f, page)
		if count += len(seqs); len(seqs) < page.Limit {
			return int64(count), err
		}
		page.Before = seqs[len(seqs)-1]
	}
	return int64(count), nil
}
