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
	spread, withinElement *rangeTree[float64]
	texts, exclusions     *rangeTree[string]
	// computed has the shelves of the computed fields that need this one, by id.
	computed trie[*computedShelf]
}

type computedShelf struct {
	field *field
	shelf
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
	scanned := first.field
	if scanned.computation != nil {
		scanned = scanned.computation.needs
	}
	var s shelf
	if old := b.shelves.get(uint64(scanned.id)); old != nil {
		s = *old
	}
	if next := func(b *bucket) *bucket { return change(b, e, rest) }; scanned == first.field {
		s.change(first, next)
	} else {
		s.changeComputed(first, next)
	}
	if s.empty() {
		return &bucket{settled: b.settled, shelves: b.shelves.without(uint64(scanned.id))}
	}
	return &bucket{settled: b.settled, shelves: b.shelves.with(uint64(scanned.id), &s)}
}

// change passes the bucket for t through a function. The shelf is a copy that is not yet in use.
func (s *shelf) change(t *term, through func(*bucket) *bucket) {
	switch t.kind {
	case present:
		s.present = through(s.present)
	case spreadRange:
		s.spread = s.spread.changed(t.numbers, through)
	case elementRange:
		s.withinElement = s.withinElement.changed(t.numbers, through)
	case textRange:
		s.texts = s.texts.changed(t.texts, through)
	case exclusion:
		s.exclusions = s.exclusions.changed(t.texts, through)
	case infix:
		s.infixes = s.infixes.changed(t.hash, through)
	default:
		s.hashed = s.hashed.changed(t.hash, through)
	}
	if t.readsText() && !slices.Contains(s.shapes, t.shape) {
		s.shapes = append(slices.Clip(s.shapes), t.shape)
	}
}

func (s *shelf) changeComputed(t *term, through func(*bucket) *bucket) {
	id, inner := uint64(t.field.id), computedShelf{field: t.field}
	if old := s.computed.get(id); old != nil {
		inner = *old
	}
	if inner.change(t, through); inner.empty() {
		s.computed = s.computed.without(id)
	} else {
		s.computed = s.computed.with(id, &inner)
	}
}

func (s *shelf) empty() bool {
	return s.present == nil && s.hashed.count+s.infixes.count == 0 && s.computed.empty() &&
		s.spread == nil && s.withinElement == nil && s.texts == nil && s.exclusions == nil
}

// readsText reports whether the shape needs more of a value than its hash or size.
func (s shape) readsText() bool { return s.ignoreCase || s.length > 0 }
