package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"
)

// Stored JSON may have a reference in place of a large value, which is then stored once
// however many rows hold it. A reference is a NUL, which JSON never has, a key and a size.
const referenceBytes = 1 + len(Key{}) + 4

// ErrNoPayload is for a reference that leads nowhere.
var ErrNoPayload = errors.New("a stored value that it refers to is gone")

// Payloads are the values that references stand for, until [Tx.AddPayloads] stores them.
type Payloads map[Key][]byte

// Refer adds a JSON value, and returns the reference to write in its place.
func (p Payloads) Refer(data []byte) []byte {
	sum := sha256.Sum256(data)
	key := Key(sum[:len(Key{})])
	if p[key] == nil {
		p[key] = data
	}
	return binary.BigEndian.AppendUint32(append([]byte{0}, key[:]...), uint32(len(data)))
}

// Take copies from other the payloads that text refers to, and returns the size of those that are new here.
func (p Payloads) Take(other Payloads, text []byte) (added int) {
	for ref := range references(text) {
		if p[ref.key] == nil {
			p[ref.key], added = other[ref.key], added+ref.size
		}
	}
	return added
}

type reference struct {
	key      Key
	at, size int
}

func references(text []byte) iter.Seq[reference] {
	return func(yield func(reference) bool) {
		for at := 0; ; at += referenceBytes {
			skipped := bytes.IndexByte(text[at:], 0)
			if at += skipped; skipped < 0 || at+referenceBytes > len(text) {
				return
			}
			size := binary.BigEndian.Uint32(text[at+referenceBytes-4:])
			if !yield(reference{Key(text[at+1:]), at, int(size)}) {
				return
			}
		}
	}
}

// HasReferences reports whether stored JSON needs [Reader.Whole] before it can be read.
func HasReferences(text []byte) bool { return bytes.IndexByte(text, 0) >= 0 }

// WholeSize is the length of what [Reader.Whole] would give.
func WholeSize(text []byte) int {
	size := len(text)
	for ref := range references(text) {
		size += ref.size - referenceBytes
	}
	return size
}

// Whole returns stored JSON with its payloads in place of their references.
func (r Reader) Whole(text []byte) ([]byte, error) {
	if !HasReferences(text) {
		return text, nil
	}
	var whole []byte
	done := 0
	for ref := range references(text) {
		var data []byte
		found, err := r.row(`SELECT data FROM payload_data WHERE key = $1`, []any{ref.key}, uncompressed{&data})
		if err != nil {
			return nil, err
		} else if !found {
			return nil, ErrNoPayload
		}
		whole, done = append(append(whole, text[done:ref.at]...), data...), ref.at+referenceBytes
	}
	return append(whole, text[done:]...), nil
}

// makeWhole applies Whole to each text, in place.
func (r Reader) makeWhole(texts ...*[]byte) (err error) {
	for _, text := range texts {
		if *text, err = r.Whole(*text); err != nil {
			return err
		}
	}
	return nil
}

// sortedKeys gives every transaction one order in which to lock payloads.
func sortedKeys[V any](byKey map[Key]V) []Key {
	return slices.SortedFunc(maps.Keys(byKey), func(a, b Key) int { return bytes.Compare(a[:], b[:]) })
}

// AddPayloads stores those that are new. A run keeps what it refers to. For any other row,
// neededUntil must be no earlier than the time by which [Store.PrunePayloads] knows that row.
func (tx *Tx) AddPayloads(payloads Payloads, neededUntil time.Time) error {
	keys := sortedKeys(payloads)
	err := execEach(tx, keys, `INSERT INTO payloads VALUES ($1, 0, $2) ON CONFLICT (key) DO UPDATE
		SET needed_until = CASE WHEN payloads.needed_until < $2 THEN $2 ELSE payloads.needed_until END`,
		func(key Key) []any { return []any{key, neededUntil} })
	if err != nil {
		return err
	}
	stored, err := each(tx, keys, `SELECT 1 FROM payload_data WHERE key = $1`,
		func(key Key) call { return call{[]any{key}, []any{new(int64)}} })
	var missing []Key
	for i := range stored {
		if !stored[i] {
			missing = append(missing, keys[i])
		}
	}
	if err != nil {
		return err
	}
	return execEach(tx, missing, `INSERT INTO payload_data VALUES ($1, $2)`,
		func(key Key) []any { return []any{key, compress(payloads[key])} })
}

// countReferences notes that runs have been added, or with a step of -1 deleted. A deleted run's
// lifecycle events may outlive it, so its payloads are needed until it ended.
func (tx *Tx) countReferences(runs []*Run, step int) error {
	counts, ended := map[Key]int{}, map[Key]time.Time{}
	for _, run := range runs {
		// An event is appended a moment after its transaction's time.
		last := tx.Now
		if written := run.FinishedAt.Add(time.Minute); !run.FinishedAt.IsZero() && written.Before(last) {
			last = written
		}
		for _, text := range [][]byte{run.Params, run.Event} {
			for ref := range references(text) {
				if counts[ref.key] += step; last.After(ended[ref.key]) {
					ended[ref.key] = last
				}
			}
		}
	}
	return execEach(tx, sortedKeys(counts), `UPDATE payloads SET runs = runs + $2,
		needed_until = CASE WHEN needed_until < $3 THEN $3 ELSE needed_until END WHERE key = $1`,
		func(key Key) []any { return []any{key, counts[key], ended[key]} })
}

// PrunePayloads deletes those that no run refers to, and that are older than every other row which could.
// announcing names the topics whose records have references.
func (s *Store) PrunePayloads(ctx context.Context, now time.Time, announcing ...string) error {
	read := s.Read(ctx)
	if unused, err := read.row(`SELECT 1 FROM payloads WHERE runs = 0 AND needed_until < $1 ORDER BY needed_until LIMIT 1`, []any{now}, new(int64)); !unused {
		return err
	}
	before := now // an arrival is known by its expiry
	oldest := func(query string, args ...any) error {
		var t time.Time
		found, err := read.row(query, args, &t)
		if found && t.Before(before) {
			before = t
		}
		return err
	}
	err := errors.Join(
		oldest(`SELECT time FROM failures WHERE run IS NULL ORDER BY seq LIMIT 1`),
		oldest(`SELECT due_at FROM holdings ORDER BY due_at LIMIT 1`),
		oldest(`SELECT kept_at FROM held_events ORDER BY seq LIMIT 1`))
	for _, log := range logsOf(announcing...) {
		err = errors.Join(err, oldest(`SELECT time FROM log_segments WHERE topic = $1 ORDER BY end_offset LIMIT 1`, log))
	}
	if err != nil {
		return err
	}
	// Payloads are large, so a transaction deletes few.
	const atOnce = 16
	for deleted := atOnce; deleted == atOnce && err == nil; {
		err = s.Write(ctx, func(tx *Tx) error {
			keys, err := column[Key](tx.Reader, deleteSelected(tx.database, "payloads", "key", `FROM payloads WHERE runs = 0 AND needed_until < $1 ORDER BY needed_until LIMIT $2`)+
				` AND runs = 0 AND needed_until < $1 RETURNING key`, before, atOnce)
			if deleted = len(keys); err != nil {
				return err
			}
			return execEach(tx, keys, `DELETE FROM payload_data WHERE key = $1`, func(key Key) []any { return []any{key} })
		})
	}
	return err
}
