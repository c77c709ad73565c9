package store

// A Link ties a run to the step of the call node that started it.
type Link struct {
	Parent, Child int64
	Step, Try     string
	Tied          bool // the child is canceled with its parent
}

// A Child is a link, and where its run stands. Its Status is empty if that has been pruned.
type Child struct {
	Link
	ID         string
	State      RunState
	RecordSize int
}

// ChildOf returns the latest child of a step, or nil.
func (r Reader) ChildOf(parent int64, step string) (*Child, error) {
	return first(r, func(c *Child) []any {
		return []any{&c.Parent, &c.Child, &c.Step, &c.Try, &c.Tied, &c.ID, &c.State.Status, &c.State.Canceling, &c.State.Life, &c.State.Undo, &c.State.FinishedAt, &c.RecordSize}
	}, `SELECT parent, child, step, try, tied, COALESCE((SELECT id FROM runs WHERE seq = child), ''), COALESCE(l.status, e.status, ''), COALESCE(l.canceling, FALSE),
		COALESCE(l.life, e.life, 0), COALESCE(l.undo, e.undo, 0), e.finished_at, COALESCE(length(e.record), 0)
		FROM children`+withState(r.database, "child")+`
		WHERE parent = $1 AND step = $2 ORDER BY child + 0 DESC LIMIT 1`, parent, step)
}

// RecordOf returns the record of a run that has finished, or nil.
func (r Reader) RecordOf(seq int64) (record []byte, err error) {
	_, err = r.row(`SELECT record FROM ended_runs WHERE seq = $1`, []any{seq}, &record)
	return record, err
}

// SaveLinks adds links, or changes their Try.
func (tx *Tx) SaveLinks(links ...Link) error {
	return execEach(tx, links, `INSERT INTO children VALUES ($1, $2, $3, $4, $5) ON CONFLICT (parent, step, child) DO UPDATE SET try = $4`,
		func(l Link) []any { return []any{l.Parent, l.Step, l.Child, l.Try, l.Tied} })
}

// TiedChildren lists, oldest first, a parent's unfinished tied children after a given one. Unless step is empty,
// it lists only those of that step and of the steps inside it.
func (r Reader) TiedChildren(parent int64, step string, after int64, limit int) ([]int64, error) {
	// PostgreSQL would make a join of an EXISTS, and might read all unfinished runs for it.
	const live = ` AND tied AND (SELECT 1 FROM live_runs WHERE seq = child) = 1 ORDER BY `
	if step == "" {
		return column[int64](r, `SELECT child FROM children WHERE parent + 0 = $1 AND child > $2`+live+`child LIMIT $3`, parent, after, limit)
	}
	// A backslash is the character after the bracket that opens an item.
	return column[int64](r, `SELECT child FROM children WHERE parent = $1 AND child + 0 > $2 AND step >= $4 AND step < $6 AND (step = $4 OR step >= $5)`+live+`child + 0 LIMIT $3`,
		parent, after, limit, step, step+"[", step+`\`)
}
