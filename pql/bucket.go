package pql

import "slices"

// An entry is one rule of an index.
type entry struct {
	rule   Rule // a copy, which saves a pointer to follow
	key    any
	serial uint64 // later entries have higher ones
	terms  []term
}

// A bucket holds the rules that share the terms on the way to it; nil is the empty
// one. Buckets are immutable: a change copies the way from the root.
//
// A rule that is alone in a bucket waits there. When a second arrives, both move on
// by their next terms, so rules that share a common value part at the next level.
type bucket struct {
	alone *entry
	rest  []term // the terms that alone has left

	settled trie[*entry] // by serial: the rules with no terms left
	shelves trie[*shelf] // by field id
}

// A shelf leads from the values of one field to the next buckets.
type shelf struct {
	present *bucket
	hashed  hashedBuckets // exact, prefix and suffix
	infixes hashedBuckets
	// shapes lists those of the text terms. One may outlast its terms, which costs a lookup.
	shapes                []shape
	spread, withinElement *rangeTree
}

func (b *bucket) with(e *entry, terms []term) *bucket {
	switch {
	case b == nil:
		return &bucket{alone: e, rest: terms}
	case b.alone != nil:
		b = new(bucket).with(b.alone, b.rest)
	}
	if len(terms) == 0 {
		return &bucket{settled: b.settled.with(e.serial, e), shelves: b.shelves}
	}
	return b.follow(e, terms, (*bucket).with)
}

// without undoes with, by taking the same ways.
func (b *bucket) without(e *entry, terms []term) *bucket {
	switch {
	case b == nil || b.alone == e:
		return nil
	case b.alone != nil:
		return b
	case len(terms) == 0:
		b = &bucket{settled: b.settled.without(e.serial), shelves: b.shelves}
	default:
		b = b.follow(e, terms, (*bucket).without)
	}
	if b == nil || b.settled.empty() && b.shelves.empty() {
		return nil
	}
	return b
}

// follow applies change to each bucket that the first term leads to.
func (b *bucket) follow(e *entry, terms []term, change func(*bucket, *entry, []term) *bucket) *bucket {
	first, rest := &terms[0], terms[1:]
	if first.kind == choice {
		for _, branch := range first.either {
			b = change(b, e, append(slices.Clip(branch), rest...))
		}
		return b
	}
	id := uint64(first.field.id)
	s := b.shelves.get(id).changed(first, func(next *bucket) *bucket { return change(next, e, rest) })
	return &bucket{settled: b.settled, shelves: withPointer(b.shelves, id, s)}
}

// changed passes the bucket for t through change. Nil stands for an empty shelf.
func (s *shelf) changed(t *term, change func(*bucket) *bucket) *shelf {
	var next shelf
	if s != nil {
		next = *s
	}
	switch t.kind {
	case present:
		next.present = change(next.present)
	case spreadRange:
		next.spread = next.spread.changed(t.bounds, change)
	case elementRange:
		next.withinElement = next.withinElement.changed(t.bounds, change)
	case infix:
		next.infixes = next.infixes.changed(t.hash, change)
	default:
		next.hashed = next.hashed.changed(t.hash, change)
	}
	if t.readsText() && !slices.Contains(next.shapes, t.shape) {
		next.shapes = append(slices.Clip(next.shapes), t.shape)
	}
	if next.present == nil && next.hashed.count+next.infixes.count == 0 && next.spread == nil && next.withinElement == nil {
		return nil
	}
	return &next
}

// readsText reports whether the shape needs more of a value than its hash or size.
func (s shape) readsText() bool { return s.ignoreCase || s.length > 0 }
