package store

import (
	"bytes"
	"slices"
	"time"
)

// MarkSeen remembers each key until expires, and returns those that were new.
func (tx *Tx) MarkSeen(keys []Key, expires time.Time) (map[Key]bool, error) {
	// Sorted, so that two instances with overlapping keys do not deadlock.
	keys = slices.Compact(slices.SortedFunc(slices.Values(keys), func(a, b Key) int { return bytes.Compare(a[:], b[:]) }))
	inserted, err := each(tx, keys, `INSERT INTO seen VALUES ($1, $2) ON CONFLICT DO NOTHING`,
		func(key Key) call { return call{args: []any{key, expires}} })
	if err != nil {
		return nil, err
	}
	fresh := make(map[Key]bool, len(keys))
	for i, key := range keys {
		fresh[key] = inserted[i]
	}
	return fresh, nil
}

// ForgetSeen makes keys new again.
func (tx *Tx) ForgetSeen(keys []Key) error {
	return execEach(tx, keys, `DELETE FROM seen WHERE key = $1`, func(key Key) []any { return []any{key} })
}

// StripeOf is the lock of a thing of which a transaction may lock thousands. Those of one
// kind share 1,024 locks, since PostgreSQL has room for only a few thousand in all.
func StripeOf(kind string, name ...string) Key {
	key := KeyOf(name...)
	return KeyOf(kind, string([]byte{key[0], key[1] & 3}))
}

// CountInChain counts more actions that go back to the event root, and returns the total.
func (tx *Tx) CountInChain(root string, more int) (actions int64, err error) {
	_, err = tx.row(`INSERT INTO chains VALUES ($1, $3, $2)
		ON CONFLICT (root) DO UPDATE SET actions = chains.actions + $3, updated_at = $2 RETURNING actions`, []any{root, tx.Now, more}, &actions)
	return actions, err
}

// Seen reports whether [Tx.MarkSeen] still remembers key.
func (r Reader) Seen(key Key) (bool, error) {
	return r.row(`SELECT 1 FROM seen WHERE key = $1`, []any{key}, new(int64))
}
