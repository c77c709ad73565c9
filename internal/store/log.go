package store

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/snappy"
)

// A Segment is consecutive records of a topic that were written together, in one row.
type Segment struct {
	First, End int64 // the offsets of its first record, and of the one after its last
	Time       time.Time
	Origin     string // tells its records from those at the same offsets in another store
	Records    []byte

	compressed []byte
}

// Compress does ahead of a transaction what [Tx.AddSegments] would do inside it.
func (s *Segment) Compress() {
	if s.compressed == nil {
		s.compressed = compress(s.Records)
	}
}

// Partitions is how many logs a topic can have. Each log has its own offsets and its own cursor.
const Partitions = 8

// LogName names a partition of a topic. That of the first is the topic's own name.
func LogName(topic string, partition int) string {
	if partition == 0 {
		return topic
	}
	return topic + "#" + strconv.Itoa(partition)
}

func logsOf(topics ...string) (logs []string) {
	for _, topic := range topics {
		for partition := range Partitions {
			logs = append(logs, LogName(topic, partition))
		}
	}
	return logs
}

// A Head is how far a log has been written and decided.
type Head struct {
	Log, Topic     string
	Partition      int
	Head, Consumed int64
}

func (h *Head) scanned() {
	var number string
	h.Topic, number, _ = strings.Cut(h.Log, "#")
	h.Partition, _ = strconv.Atoi(number) // the first has no number
}

// A Reservation is some new offsets of a log.
type Reservation struct {
	Log   string
	Count int64
	End   int64 // the offset after the last of them
}

// ReserveOffsets fills in the End of each. The counter rows stay locked until commit, so offsets
// become visible in order; a sequence's would not. They are locked in the order of their names.
func (tx *Tx) ReserveOffsets(all ...*Reservation) error {
	all = slices.SortedFunc(slices.Values(all), func(a, b *Reservation) int { return cmp.Compare(a.Log, b.Log) })
	_, err := each(tx, all, `INSERT INTO log_heads VALUES ($1, $2) ON CONFLICT (topic) DO UPDATE SET head = log_heads.head + excluded.head RETURNING head`,
		func(r *Reservation) call { return call{[]any{r.Log, r.Count}, []any{&r.End}} })
	return err
}

// LockHeads waits for the appends to a topic that have their offsets, and holds off others until commit. It lists the topic's logs.
func (tx *Tx) LockHeads(topic string) ([]string, error) {
	among, logs := tx.database.among("$1", logsOf(topic))
	return column[string](tx.Reader, `SELECT topic FROM log_heads WHERE topic`+among+` ORDER BY topic`+tx.database.forUpdate(false), logs)
}

// AddSegments stores segments at offsets from ReserveOffsets.
func (tx *Tx) AddSegments(log string, segments []Segment) error {
	return execEach(tx, segments, `INSERT INTO log_segments VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		func(s Segment) []any {
			s.Compress()
			return []any{log, s.First, s.End, s.Time, len(s.Records), s.compressed, s.Origin}
		})
}

// Segments lists the segments that end after offset. It stops once they hold maxRecords or maxBytes.
func (r Reader) Segments(log string, offset int64, maxRecords, maxBytes int) ([]*Segment, error) {
	// Sizes first, so that no more is fetched than will be used.
	sizes, err := rows(r, func(s *[3]int64) []any { return []any{&s[0], &s[1], &s[2]} },
		`SELECT first_offset, end_offset, size FROM log_segments WHERE topic = $1 AND end_offset > $2
		AND end_offset <= $3 + (SELECT min(end_offset) FROM log_segments WHERE topic = $1 AND end_offset > $2) ORDER BY end_offset`,
		log, offset, maxRecords-1)
	if len(sizes) == 0 {
		return nil, err
	}
	var end, bytes int64
	for _, size := range sizes {
		if end, bytes = size[1], bytes+size[2]; bytes >= int64(maxBytes) {
			break
		}
	}
	return rows(r, func(s *Segment) []any { return []any{&s.First, &s.End, &s.Time, &s.Origin, uncompressed{&s.Records}} },
		`SELECT first_offset, end_offset, time, origin, records FROM log_segments WHERE topic = $1 AND end_offset > $2 AND end_offset <= $3 ORDER BY end_offset`,
		log, sizes[0][0], end)
}

func compress(data []byte) []byte { return snappy.Encode(nil, data) }

// uncompressed scans a Snappy block into the bytes that it stands for.
type uncompressed struct{ into *[]byte }

func (u uncompressed) Scan(src any) (err error) {
	stored, _ := src.([]byte)
	if *u.into, err = snappy.Decode(nil, stored); err != nil {
		return fmt.Errorf("stored records are damaged: %w", err)
	}
	return nil
}

// OffsetBefore returns the offset that follows the last segment written before t.
func (r Reader) OffsetBefore(log string, t time.Time) (offset int64, err error) {
	_, err = r.row(`SELECT end_offset FROM log_segments WHERE topic = $1 AND time < $2 ORDER BY end_offset DESC LIMIT 1`, []any{log, t}, &offset)
	return offset, err
}

// Consume marks the records up to end as decided. It reports false if another
// instance has already decided some from first on.
func (tx *Tx) Consume(log string, first, end int64) (bool, error) {
	changed, err := tx.database.pipeline(tx, []statement{{`INSERT INTO log_cursors VALUES ($1, $3)
		ON CONFLICT (topic) DO UPDATE SET consumed = $3 WHERE log_cursors.consumed <= $2`, call{args: []any{log, first, end}}}})
	return err == nil && changed[0] > 0, err
}

// Rewind makes a topic's consumption start again at its oldest record, or at its head.
func (tx *Tx) Rewind(topic string, oldest bool) error {
	among, logs := tx.database.among("$1", logsOf(topic))
	_, err := tx.exec(`INSERT INTO log_cursors
		SELECT topic, COALESCE((SELECT min(first_offset) FROM log_segments WHERE topic = h.topic AND $2), head) FROM log_heads AS h WHERE topic`+among+`
		ON CONFLICT (topic) DO UPDATE SET consumed = excluded.consumed`, logs, oldest)
	return err
}

func (h *Head) fields() []any { return []any{&h.Log, &h.Head, &h.Consumed} }

// Heads lists the logs that have been written to: all of them, or only those of some topics.
func (r Reader) Heads(only ...string) ([]*Head, error) {
	if len(only) == 0 {
		return rows(r, (*Head).fields, `SELECT topic, head, consumed FROM log_positions`)
	}
	among, logs := r.database.among("$1", logsOf(only...))
	return rows(r, (*Head).fields, `SELECT topic, head, consumed FROM log_positions WHERE topic`+among, logs)
}

// Behind lists the logs that have at least that many undecided records.
func (r Reader) Behind(records int) ([]*Head, error) {
	return rows(r, (*Head).fields, `SELECT topic, head, consumed FROM log_positions WHERE head - consumed >= $1`, records)
}

// Undecided counts a topic's records that are not yet decided.
func (r Reader) Undecided(topic string) (count int64, err error) {
	heads, err := r.Heads(topic)
	for _, head := range heads {
		count += head.Head - head.Consumed
	}
	return count, err
}

// Head returns one of Heads, or nil.
func (r Reader) Head(log string) (*Head, error) {
	return first(r, (*Head).fields, `SELECT topic, head, consumed FROM log_positions WHERE topic = $1`, log)
}

// OldestUnconsumed is when the first undecided record was written, or zero if there is none.
func (r Reader) OldestUnconsumed(log string) (t time.Time, err error) {
	_, err = r.row(`SELECT time FROM log_segments
		WHERE topic = $1 AND end_offset > (SELECT consumed FROM log_positions WHERE topic = $1) ORDER BY end_offset LIMIT 1`, []any{log}, &t)
	return t, err
}

// OldestOffset is that of the first record that a log keeps, or its head if it keeps none.
func (r Reader) OldestOffset(head *Head) (offset int64, err error) {
	offset = head.Head
	_, err = r.row(`SELECT first_offset FROM log_segments WHERE topic = $1 ORDER BY end_offset LIMIT 1`, []any{head.Log}, &offset)
	return min(offset, head.Head), err
}
