package store

// OldestOffset is that of the first record that a log keeps, or its head if it keeps none.
func (r Reader) OldestOffset(head *Head) (offset int64, err error) {
	offset = head.Head
	_, err = r.row(`SELECT first_offset FROM log_segments WHERE topic = $1 ORDER BY end_offset LIMIT 1`, []any{head.Log}, &offset)
	return min(offset, head.Head), err
}
