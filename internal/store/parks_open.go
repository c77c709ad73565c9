package store

import "time"

// These queries are for showing what a run waits for. A park is open unless it is due by the time $2.

const (
	isOpenPark      = ` FROM parks WHERE run = $1 AND reason <> '' AND (due_at IS NULL OR due_at > $2)`
	selectOpenParks = `SELECT name, reason, subject, key, deadline, due_at` + isOpenPark
)

func (p *Park) shownFields() []any {
	return []any{&p.Name, &p.Reason, asText{&p.Subject}, &p.Key, &p.Deadline, &p.DueAt}
}

// OpenParks lists the first of a run's, beginning with those outside the forks.
func (r Reader) OpenParks(run int64, after time.Time, limit int) ([]*Park, error) {
	return rows(r, (*Park).shownFields, selectOpenParks+` ORDER BY fork, item, step LIMIT $3`, run, after, limit)
}

// CountOpenParks counts them, up to limit.
func (r Reader) CountOpenParks(run int64, after time.Time, limit int) (count int, err error) {
	_, err = r.row(`SELECT count(*) FROM (SELECT 1`+isOpenPark+` LIMIT $3) AS counted`, []any{run, after, limit}, &count)
	return count, err
}

// OpenParksOfItems lists those of some items of a fork.
func (r Reader) OpenParksOfItems(run int64, fork string, indexes []int, after time.Time, limit int) ([]*Park, error) {
	numbers := make([]int64, len(indexes))
	for i, index := range indexes {
		numbers[i] = int64(index)
	}
	among, list := r.database.among("$4", numbers)
	return rows(r, (*Park).shownFields, selectOpenParks+` AND fork = $3 AND item`+among+` ORDER BY item, step LIMIT $5`, run, after, ItemOf(fork, 0).Fork, list, limit)
}

// ParkedItems sums up the items of a fork that have an open park.
type ParkedItems struct {
	Count int
	End   int // the index after the last of them
	// CutShort is set if the fork has been stopped before it had taken up every item.
	CutShort bool
}

// ParkedItems reads that for one fork.
func (r Reader) ParkedItems(run int64, fork string, after time.Time) (items ParkedItems, err error) {
	_, err = r.row(`SELECT count(DISTINCT item), COALESCE(max(item) + 1, 0), EXISTS (SELECT 1 FROM parks WHERE run = $1 AND fork = $3 AND item < 0)`+isOpenPark+` AND fork = $3`,
		[]any{run, after, ItemOf(fork, 0).Fork}, &items.Count, &items.End, &items.CutShort)
	return items, err
}

// ParkedIndexes lists, from one on, the items of a fork that have an open park.
func (r Reader) ParkedIndexes(run int64, fork string, after time.Time, from, limit int) ([]int, error) {
	return column[int](r, `SELECT DISTINCT item`+isOpenPark+` AND fork = $3 AND item >= $4 ORDER BY item LIMIT $5`, run, after, ItemOf(fork, 0).Fork, from, limit)
}
