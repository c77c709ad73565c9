package store

import (
	"encoding/binary"
	"slices"
)

// A WorkItem is a run or a failure that an operation has selected.
type WorkItem struct {
	Seq  int64
	Life int // of a run, when it was selected
}

// A Worklist names those of an operation's items that are acted on together, oldest first.
type Worklist struct {
	Kind string // what they have in common, such as the kind of failure
	Pool string // in which they will queue, if that is known
}

// itemsInRow bounds what a transaction must write back when it has acted on only a few.
const itemsInRow = 500

// A Selection gathers an operation's items, at about two bytes each.
type Selection struct {
	Count int
	open  map[Worklist][]WorkItem
	full  []*ItemRow
}

// An ItemRow is some of the items of a worklist, as they are stored.
type ItemRow struct {
	list   Worklist
	last   int64
	packed []byte
}

// Add takes the items from the newest to the oldest.
func (s *Selection) Add(list Worklist, item WorkItem) {
	if s.open == nil {
		s.open = map[Worklist][]WorkItem{}
	}
	s.Count++
	if s.open[list] = append(s.open[list], item); len(s.open[list]) == itemsInRow {
		s.close(list)
	}
}

func (s *Selection) close(list Worklist) {
	items := s.open[list]
	slices.Reverse(items)
	s.full = append(s.full, &ItemRow{list, items[len(items)-1].Seq, pack(items)})
	delete(s.open, list)
}

// pack stores each seq as its distance from the one before.
func pack(items []WorkItem) (packed []byte) {
	var before int64
	for _, item := range items {
		packed = binary.AppendVarint(binary.AppendVarint(packed, item.Seq-before), int64(item.Life))
		before = item.Seq
	}
	return packed
}

// Items returns them oldest first.
func (row *ItemRow) Items() []WorkItem { return unpack(row.packed) }

func seqsOfItems(items []WorkItem) []int64 {
	seqs := make([]int64, len(items))
	for i, item := range items {
		seqs[i] = item.Seq
	}
	return seqs
}

func unpack(rest []byte) (items []WorkItem) {
	next := func() int64 {
		number, size := binary.Varint(rest)
		rest = rest[size:]
		return number
	}
	for seq := int64(0); len(rest) > 0; {
		seq += next()
		items = append(items, WorkItem{seq, int(next())})
	}
	return items
}

// AddWorklists stores what an operation has selected.
func (tx *Tx) AddWorklists(o *Operation, s *Selection) error {
	for list := range s.open {
		s.close(list)
	}
	return execEach(tx, s.full, `INSERT INTO worklists (operation, kind, pool, last, owner, items) VALUES ($1, $2, $3, $4, $5, $6)`,
		func(row *ItemRow) []any {
			return []any{o.Seq, row.list.Kind, row.list.Pool, row.last, o.Owner, row.packed}
		})
}

// Worklists lists those of an operation that have items left, in the order of their kinds.
func (r Reader) Worklists(o *Operation) ([]*Worklist, error) {
	return rows(r, func(list *Worklist) []any { return []any{&list.Kind, &list.Pool} },
		`SELECT DISTINCT kind, pool FROM worklists WHERE operation = $1 ORDER BY kind, pool`, o.Seq)
}

// NextItems returns the oldest that a worklist has left, or nil.
func (r Reader) NextItems(o *Operation, list Worklist) (*ItemRow, error) {
	return first(r, func(row *ItemRow) []any { return []any{&row.list.Kind, &row.list.Pool, &row.last, &row.packed} },
		`SELECT kind, pool, last, items FROM worklists WHERE operation = $1 AND kind = $2 AND pool = $3 ORDER BY last LIMIT 1`, o.Seq, list.Kind, list.Pool)
}

// StrikeItems takes the first few of a row's items off their worklist, and reports whether that has any left.
func (tx *Tx) StrikeItems(o *Operation, row *ItemRow, count int) (bool, error) {
	const where = ` WHERE operation = $1 AND kind = $2 AND pool = $3 AND last = $4`
	if left := row.Items()[count:]; len(left) > 0 {
		return true, tx.later(`UPDATE worklists SET items = $5`+where, o.Seq, row.list.Kind, row.list.Pool, row.last, pack(left))
	}
	if err := tx.later(`DELETE FROM worklists`+where, o.Seq, row.list.Kind, row.list.Pool, row.last); err != nil {
		return false, err
	}
	next, err := tx.NextItems(o, row.list)
	return next != nil, err
}

// A RunOutline is as much of a run as it takes to put it on a worklist.
type RunOutline struct {
	WorkItem
	ID, Workflow string
	Revision     int64
	Status       Status
	Undo         Undo
	HasHolder    bool // it is running, or is about to
	IsHeld       bool // a limit keeps it out of its pool's queue
}

const outlineColumns = `r.seq, COALESCE(l.life, e.life), id, workflow, COALESCE(l.status = 'running', FALSE), COALESCE(l.status = 'held', FALSE),
	r.revision, COALESCE(NULLIF(COALESCE(l.status, e.status), 'held'), 'queued'), COALESCE(l.undo, e.undo)`

func (o *RunOutline) fields() []any {
	return []any{&o.Seq, &o.Life, &o.ID, &o.Workflow, &o.HasHolder, &o.IsHeld, &o.Revision, &o.Status, &o.Undo}
}

// RunOutlines returns those of some runs that still pass a filter, newest first. It does not try the Query, whose answer cannot change.
func (r Reader) RunOutlines(f RunFilter, seqs []int64) ([]*RunOutline, error) {
	query, args := f.among(r.database, outlineColumns, seqs)
	return rows(r, (*RunOutline).fields, query, args...)
}

// RunOutlinesByID returns those of an owner's runs that have the ids, newest first.
func (r Reader) RunOutlinesByID(owner string, ids []string) ([]*RunOutline, error) {
	among, list := r.database.among("$2", ids)
	return rows(r, (*RunOutline).fields, `SELECT `+outlineColumns+fromRuns(r.database)+` WHERE r.owner = $1 AND id`+among+` ORDER BY r.seq + 0 DESC`, owner, list)
}

// A VersionCount is how many runs are on one version of a workflow.
type VersionCount struct {
	Workflow string
	Revision int64
	Runs     int
}

// VersionsOfFailures counts the runs of some failures by their versions.
func (r Reader) VersionsOfFailures(seqs []int64) ([]*VersionCount, error) {
	among, list := r.database.among("$1", seqs)
	return rows(r, func(c *VersionCount) []any { return []any{&c.Workflow, &c.Revision, &c.Runs} },
		`SELECT workflow, revision, count(*) FROM runs WHERE seq IN (SELECT run FROM failures WHERE seq`+among+`) GROUP BY workflow, revision`, list)
}

// FirstRuns reads the first of some runs, in their order, and stops with the one that reaches a number of bytes. A run that is gone is nil.
func (r Reader) FirstRuns(seqs []int64, bytes int) ([]*Run, error) {
	return firstWithin(r, seqs, bytes, `SELECT r.seq, `+sizeColumns+fromRuns(r.database)+` WHERE r.seq`,
		r.RunsBySeq, func(run *Run) int64 { return run.Seq })
}

// firstWithin reads rows up to a number of bytes, which it finds out first. The query for that lacks the test
// of its last column, and gives a row's seq, its stored size and two texts that may have references.
func firstWithin[T any](r Reader, seqs []int64, bytes int, sizing string, read func([]int64) ([]*T, error), seqOf func(*T) int64) ([]*T, error) {
	sizes := make(map[int64]int, len(seqs))
	among, list := r.database.among("$1", seqs)
	err := r.query(sizing+among, []any{list}, func(scan scanner) (bool, error) {
		var seq int64
		var stored int
		var one, other []byte
		err := scan(&seq, &stored, &one, &other)
		sizes[seq] = stored + WholeSize(one) - len(one) + WholeSize(other) - len(other)
		return true, err
	})
	if err != nil {
		return nil, err
	}
	count := 0
	for ; count < len(seqs) && bytes > 0; count++ {
		bytes -= sizes[seqs[count]]
	}
	found, err := read(seqs[:count])
	bySeq := make(map[int64]*T, len(found))
	for _, row := range found {
		bySeq[seqOf(row)] = row
	}
	inOrder := make([]*T, count)
	for i := range inOrder {
		inOrder[i] = bySeq[seqs[i]]
	}
	return inOrder, err
}
