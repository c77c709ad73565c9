package store

import (
	"cmp"
	"slices"
	"strconv"
	"time"
)

// There are few causes, however many failures they have. So a filter is first tried on one failure of each cause,
// and the rest is read from one narrow index.

// Cause is the same for all failures that differ only in their event, run and message. It is stored, so the method is part of the format.
func (d *FailureDetail) Cause() int64 {
	return KeyOf(d.Kind, d.Code, d.Workflow, d.Node, d.Rule, d.Topic).number()
}

// A FailureFilter selects failures. Empty fields but Owner select all. A failure must be from Since or later, and from before Until.
type FailureFilter struct {
	Owner                                   string
	Kind, Code, Workflow, Node, Rule, Topic string
	Cause                                   int64
	Since, Until                            time.Time
}

// IsEmpty reports whether the filter selects all of its owner's failures.
func (f FailureFilter) IsEmpty() bool { return f == FailureFilter{Owner: f.Owner} }

func (f FailureFilter) admits(g *FailureGroup) bool {
	fits := func(wanted, text string) bool { return wanted == "" || wanted == text }
	return fits(f.Kind, g.Kind) && fits(f.Code, g.Code) && fits(f.Workflow, g.Workflow) && fits(f.Node, g.Node) &&
		fits(f.Rule, g.Rule) && fits(f.Topic, g.Topic) && (f.Cause == 0 || f.Cause == g.Cause)
}

// within is the condition that a failure is the owner's and lies in the period.
func (f FailureFilter) within() (where conditions) {
	where.add("owner = ?", f.Owner)
	if !f.Since.IsZero() {
		where.add("time >= ?", f.Since)
	}
	if !f.Until.IsZero() {
		where.add("time < ?", f.Until)
	}
	return where
}

// A FailureGroup is the failures that have one cause.
type FailureGroup struct {
	Cause int64
	// FailureDetail is that of the newest.
	FailureDetail
	Count       int64
	First, Last time.Time
}

// withCauses lists the causes of the owner $1 by leaping from each to the next in their index. Its last row is a NULL.
const withCauses = `WITH RECURSIVE causes (id) AS (
	SELECT min(cause) FROM failures WHERE owner = $1
	UNION ALL SELECT (SELECT min(cause) FROM failures WHERE owner = $1 AND cause > id) FROM causes WHERE id IS NOT NULL) `

// causesOf returns the groups that a filter selects, apart from its period. They are not counted.
func (r Reader) causesOf(f FailureFilter) (groups []*FailureGroup, err error) {
	err = r.query(withCauses+`SELECT id, (SELECT detail FROM failures WHERE owner = $1 AND cause = id ORDER BY seq + 0 DESC LIMIT 1)
		FROM causes WHERE id IS NOT NULL`, []any{f.Owner}, func(scan scanner) (bool, error) {
		group := new(FailureGroup)
		err := scan(&group.Cause, asJSON{&group.FailureDetail})
		if group.Resume = nil; f.admits(group) {
			groups = append(groups, group)
		}
		return true, err
	})
	return groups, err
}

// amongCauses adds the condition that a column has the cause of one of the groups.
func (r Reader) amongCauses(where *conditions, column string, groups []*FailureGroup) {
	causes := make([]int64, len(groups))
	for i, group := range groups {
		causes[i] = group.Cause
	}
	among, list := r.database.among("?", causes)
	where.add(column+among, list)
}

// FailureGroups counts the failures that a filter selects by their causes, the largest group first.
func (r Reader) FailureGroups(f FailureFilter) ([]*FailureGroup, error) {
	causes, err := r.causesOf(f)
	if len(causes) == 0 || err != nil {
		return nil, err
	}
	where := f.within()
	own := ` FROM failures WHERE cause = id AND ` + where.joined()
	where.terms = nil
	r.amongCauses(&where, "id", causes)
	// Without MATERIALIZED, each use of the count would count again.
	groups, err := rows(r, func(g *FailureGroup) []any {
		return []any{&g.Cause, &g.Count, &g.First, &g.Last, asJSON{&g.FailureDetail}}
	}, withCauses+`, counted AS MATERIALIZED (SELECT id, (SELECT count(*)`+own+`) AS size FROM causes WHERE `+where.joined()+`)
		SELECT id, size, (SELECT time`+own+` ORDER BY seq + 0 LIMIT 1), newest.time, newest.detail
		FROM counted JOIN failures AS newest ON newest.seq = (SELECT seq`+own+` ORDER BY seq + 0 DESC LIMIT 1) WHERE size > 0`, where.args...)
	slices.SortFunc(groups, func(a, b *FailureGroup) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), b.Last.Compare(a.Last), cmp.Compare(a.Cause, b.Cause))
	})
	return groups, err
}

// selecting returns the condition of a filter, and the groups that it may select.
func (r Reader) selecting(f FailureFilter) (conditions, []*FailureGroup, error) {
	where := f.within()
	groups, err := r.causesOf(f)
	r.amongCauses(&where, "cause", groups)
	return where, groups, err
}

// CountFailuresUpTo counts those that a filter selects, and stops at a limit.
func (r Reader) CountFailuresUpTo(f FailureFilter, limit int) (count int64, _ error) {
	where, _, err := r.selecting(f)
	if err == nil {
		_, err = r.row(`SELECT count(*) FROM (SELECT 1 FROM failures WHERE `+where.joined()+` LIMIT $`+strconv.Itoa(len(where.args)+1)+`) AS counted`,
			append(where.args, limit), &count)
	}
	return count, err
}

// VisitFailures goes through all that a filter selects at one moment, newest first.
func (r Reader) VisitFailures(f FailureFilter, visit func(seq int64, of *FailureGroup)) error {
	where, groups, err := r.selecting(f)
	if err != nil {
		return err
	}
	byCause := make(map[int64]*FailureGroup, len(groups))
	for _, group := range groups {
		byCause[group.Cause] = group
	}
	return r.query(`SELECT seq, cause FROM failures WHERE `+where.joined()+` ORDER BY seq + 0 DESC`, where.args, func(scan scanner) (bool, error) {
		var seq, cause int64
		err := scan(&seq, &cause)
		if err == nil {
			visit(seq, byCause[cause])
		}
		return true, err
	})
}

// newestFailures is the query for the seqs of a page of failures.
func (r Reader) newestFailures(f FailureFilter, page Page) (string, []any, error) {
	where := f.within()
	if f.IsEmpty() {
		return `SELECT seq FROM failures` + where.newestFirst("seq", page), where.args, nil
	}
	groups, err := r.causesOf(f)
	query, args := r.database.newestOfCauses(r, where, groups, page)
	return query, args, err
}
