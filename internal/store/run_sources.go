package store

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// sources gives one for each index that can help with the filter.
func (f RunFilter) sources() []source {
	narrow, live := f.Parent != 0 || f.Query != "", f.Status != "" && !f.Status.Finished()
	exact := !narrow && !f.hasPeriod()
	var all []source
	if f.Parent != 0 {
		all = append(all, source{next: inOrder(f.children)})
	}
	switch {
	case live:
		all = append(all, source{inOrder(f.selection), !narrow})
	case f.Status == Failed || f.Status == Canceled:
		all = append(all, source{inOrder(f.selection), exact && (f.Rule == "" || f.Workflow == "")})
		if f.Rule != "" && f.Workflow != "" {
			all = append(all, source{next: RunFilter{Owner: f.Owner, Rule: f.Rule, Workflow: f.Workflow}.ofRule})
		}
	case f.Rule != "":
		all = append(all, source{f.ofRule, exact})
	default:
		all = append(all, source{inOrder(f.selection), exact})
	}
	if f.hasPeriod() && !live {
		all = append(all, source{next: f.inPeriod})
	}
	if f.Query != "" {
		all = append(all, source{next: searchOf(f).scan})
	}
	return all
}

// inOrder makes a source's next from a query for the seqs of at least a page.
func inOrder(queryOf func(Page) (string, []any)) func(Reader, int64, int) ([]int64, int64, error) {
	return func(r Reader, before int64, limit int) ([]int64, int64, error) {
		query, args := queryOf(Page{Before: before, Limit: limit})
		seqs, err := column[int64](r, query, args...)
		seqs, reached := newest(seqs, limit)
		return seqs, reached, err
	}
}

// newest keeps the limit highest seqs, in order. reached is the last of them, or 0 if there are fewer.
func newest(seqs []int64, limit int) (_ []int64, reached int64) {
	slices.SortFunc(seqs, func(a, b int64) int { return cmp.Compare(b, a) })
	if len(seqs) < limit || limit == 0 {
		return seqs, 0
	}
	return seqs[:limit], seqs[limit-1]
}

func (f RunFilter) children(page Page) (string, []any) {
	var where conditions
	where.add("parent + 0 = ?", f.Parent)
	return `SELECT child FROM children` + where.newestFirst("child", page), where.args
}

// selection is the query for the seqs of at least a page of the runs that have the filter's owner, status and workflow
// or rule. The index of a rule needs a workflow too, unless the status is one that has an index of its own.
func (f RunFilter) selection(page Page) (string, []any) {
	var where conditions
	where.add("owner = ?", f.Owner)
	switch f.Status {
	case "", Succeeded: // which is in no index, since nearly every run has it
		indexed, seq := false, "seq"
		if f.Rule != "" {
			seq = "seq + 0"
			where.add("rule <> '' AND rule = ?", f.Rule)
		}
		if where.filter("workflow", f.Workflow, "", &indexed); f.Status != "" {
			where.add("(SELECT status FROM ended_runs WHERE seq = r.seq) = ?", f.Status)
		}
		return `SELECT seq FROM runs AS r` + where.newestFirst(seq, page), where.args
	case Failed, Canceled:
		switch {
		case f.Rule != "":
			where.add("status = ?", f.Status)
			where.add("failed_rule = ?", f.Rule)
		case f.Workflow != "":
			where.add("status = ?", f.Status)
			where.add("failed_workflow = ?", f.Workflow)
		default:
			where.terms = append(where.terms, "status = '"+string(f.Status)+"' AND status <> 'succeeded'")
		}
		return `SELECT seq FROM ended_runs AS e` + where.newestFirst("seq", page), where.args
	}
	return f.unfinished(where, page)
}

// unfinished is selection for a status of live_runs. It also tests the period.
func (f RunFilter) unfinished(where conditions, page Page) (string, []any) {
	if f.hasPeriod() {
		where.within(liveSince, f)
	}
	for _, filter := range [][2]string{{"rule", f.Rule}, {"workflow", f.Workflow}} {
		if filter[1] != "" {
			where.add("(SELECT "+filter[0]+" FROM runs WHERE seq = l.seq) = ?", filter[1])
		}
	}
	rest := strings.TrimPrefix(where.newestFirst("seq", page), " WHERE")
	having := func(test string) string { return `SELECT seq FROM live_runs AS l WHERE ` + test + ` AND` + rest }
	switch isIt := "status = '" + string(f.Status) + "'"; {
	case !slices.Contains(Statuses, f.Status):
		return having("FALSE"), where.args
	case f.Status == Undoing:
		return having("undo <> 0"), where.args
	case f.Status == Queued:
		return `SELECT seq FROM (` + having(isIt+" AND undo = 0") + `) AS unclaimed UNION ALL
			SELECT seq FROM (` + having("status = 'held' AND undo = 0") + `) AS held UNION ALL
			SELECT seq FROM (` + having("status = 'running' AND ahead AND undo = 0") + `) AS claimed`, where.args
	default:
		return having(isIt + " AND NOT ahead AND undo = 0"), where.args
	}
}

// ofRule merges the rule's runs of each workflow that it has started. Few rules have started more than one.
func (f RunFilter) ofRule(r Reader, before int64, limit int) (seqs []int64, reached int64, err error) {
	workflows := []string{f.Workflow}
	if f.Workflow == "" {
		if workflows, err = r.workflowsOfRule(f.Owner, f.Rule); err != nil {
			return nil, 0, err
		}
	}
	for _, f.Workflow = range workflows {
		some, _, err := inOrder(f.selection)(r, before, limit)
		if err != nil {
			return nil, 0, err
		}
		seqs = append(seqs, some...)
	}
	seqs, reached = newest(seqs, limit)
	return seqs, reached, nil
}

func (r Reader) workflowsOfRule(owner, rule string) ([]string, error) {
	const firstName = `SELECT workflow FROM runs WHERE owner = $1 AND rule = $2 AND rule <> ''`
	return column[string](r, `WITH RECURSIVE started (name) AS (
		SELECT (`+firstName+` ORDER BY workflow, seq + 0 LIMIT 1) UNION ALL
		SELECT (`+firstName+` AND workflow > name ORDER BY workflow, seq + 0 LIMIT 1) FROM started WHERE name IS NOT NULL)
		SELECT name FROM started WHERE name IS NOT NULL`, owner, rule)
}

// withEnded starts a query with `ended`, which has everyone's $4 newest runs before the seq $1 that ended from $2 until $3.
// It asks the index about one block of 4096 seqs after another, until those have enough.
func withEnded(db database) string {
	const inPeriod = `finished_at >= $2 AND finished_at < $3 AND seq + 0 < $1`
	return `WITH RECURSIVE blocks (block, found_above) AS (
		SELECT (SELECT max(seq) FROM ended_runs WHERE seq < $1) / 4096, CAST(0 AS BIGINT) UNION ALL
		SELECT (SELECT max(seq) FROM ended_runs WHERE seq < block * 4096) / 4096, found_above + (SELECT count(*) FROM (
			SELECT 1 FROM ended_runs WHERE seq / 4096 = block AND ` + inPeriod + ` ORDER BY finished_at LIMIT $4) AS counted)
		FROM blocks WHERE block IS NOT NULL AND found_above < $4),
	ended AS (SELECT seq FROM ended_runs WHERE seq / 4096` + db.oneOf(`SELECT block FROM blocks WHERE found_above < $4`) + `
		AND ` + inPeriod + ` ORDER BY seq + 0 DESC LIMIT $4) `
}

// inPeriod asks for ended and unfinished runs in one query, so that it cannot miss one that ends meanwhile.
func (f RunFilter) inPeriod(r Reader, before int64, limit int) ([]int64, int64, error) {
	return inOrder(func(page Page) (string, []any) { return f.periodQuery(r.database, page) })(r, before, limit)
}

func (f RunFilter) periodQuery(db database, page Page) (string, []any) {
	query := withEnded(db) + `SELECT seq FROM ended`
	if f.Status == "" {
		query += ` UNION ALL SELECT seq FROM (SELECT seq FROM live_runs AS l
			WHERE seq < $1 AND seq > (SELECT CASE WHEN count(*) = $4 THEN min(seq) ELSE 0 END FROM ended)
			AND ` + liveSince + ` >= $2 AND ` + liveSince + ` < $3 ORDER BY seq DESC LIMIT $4) AS live`
	}
	since, until := f.period()
	return query, []any{page.Before, since, until, page.Limit}
}

// pruneRuns deletes the runs that ended before a time.
func (s *Store) pruneRuns(ctx context.Context, before time.Time) error {
	return s.untilDone(ctx, func(tx *Tx) (int64, error) {
		seqs, err := column[int64](tx.Reader, withEnded(tx.database)+`SELECT seq FROM ended`, int64(math.MaxInt64), int64(math.MinInt64), before, pruneRows)
		if len(seqs) == 0 {
			return 0, err
		}
		// A run may be retried, and end again, before it is locked.
		among, list := tx.database.among("$1", seqs)
		return tx.deleteRuns("ended_runs", "finished_at", `seq`+among+` AND finished_at < `+strconv.FormatInt(before.UnixMicro(), 10), list)
	})
}
