package pql

import (
	"bytes"
	"cmp"
	"slices"
	"sync"
)

// A search finds the rules whose terms an event meets: the candidates.
type search struct {
	scan
	evaluator  evaluator
	candidates []*entry
	fetched    int                  // see [fetchRules]
	visited    map[*bucket]struct{} // kept only where two values can lead to one bucket
}

var searches = sync.Pool{New: func() any { return new(search) }}

// release returns s to the pool, unless a huge event has left it large.
func (s *search) release() {
	const large = 1 << 16
	if cap(s.leaves) > large || cap(s.decoder.stack) > large {
		return
	}
	if len(s.visited) > 64 {
		s.visited = nil
	}
	s.reset(nil, nil)
	clear(s.visited)
	clear(s.candidates)
	clear(s.evaluator.slots)
	s.candidates = s.candidates[:0]
	searches.Put(s)
}

// find returns the candidates once each, in the order in which they were added.
func (s *search) find(root *bucket) []*entry {
	s.visit(root)
	slices.SortFunc(s.candidates, func(a, b *entry) int { return cmp.Compare(a.serial, b.serial) })
	return slices.Compact(s.candidates)
}

func (s *search) visit(b *bucket) {
	switch {
	case b == nil:
		return
	case b.alone != nil:
		if !s.rulesOut(b.rest) {
			s.candidates = append(s.candidates, b.alone)
		}
		return
	}
	b.settled.each(func(_ uint64, e *entry) { s.candidates = append(s.candidates, e) })
	if b.shelves.empty() {
		return
	}
	// Going by the event's fields keeps the cost apart from the number of shelves.
	for _, id := range s.present {
		if sh := b.shelves.get(uint64(id)); sh != nil {
			s.searchShelf(sh, &s.sightings[id])
		}
	}
}

// rulesOut reports whether one of terms plainly fails, which is cheaper to see
// from a hash than by fetching the rule and decoding its fields.
func (s *search) rulesOut(terms []term) bool {
	for i := range terms {
		t := &terms[i]
		if t.shape != (shape{kind: exact}) || t.field.computation != nil {
			continue
		}
		scalars := s.scalarsOf(&s.sightings[t.field.id])
		if len(scalars) <= shortList && !slices.ContainsFunc(scalars, func(v scalar) bool { return v.hash == t.hash }) {
			return true
		}
	}
	return false
}

func (s *search) visitOnce(b *bucket) {
	if b == nil {
		return
	}
	if _, again := s.visited[b]; again {
		return
	}
	if s.visited == nil {
		s.visited = map[*bucket]struct{}{}
	}
	s.visited[b] = struct{}{}
	s.visit(b)
}

// fewInfixes is the number up to which trying every rule beats a pass over the text.
const fewInfixes = 16

func (s *search) searchShelf(sh *shelf, seen *sighting) {
	s.visit(sh.present)
	if sh.spread != nil || sh.withinElement != nil {
		s.searchRanges(sh, seen)
	}
	if sh.texts != nil {
		s.searchTextRanges(sh, seen)
	}
	if !sh.computed.empty() {
		sh.computed.each(func(_ uint64, inner *computedShelf) { s.searchComputed(inner) })
	}
	if sh.infixes.count <= fewInfixes {
		sh.infixes.buckets.each(func(_ uint64, b *bucket) { s.visit(b) })
		if sh.hashed.count == 0 {
			return
		}
	}
	scalars := s.scalarsOf(seen)
	visit := s.visit
	if len(scalars) > 1 {
		visit = s.visitOnce
	}
	for i := range scalars {
		visit(sh.hashed.get(scalars[i].hash))
		if len(sh.shapes) > 0 && scalars[i].text != nil {
			s.searchText(sh, scalars[i].text, visit)
		}
	}
}

func (s *search) searchText(sh *shelf, original []byte, visit func(*bucket)) {
	var folded []byte
	for _, shape := range sh.shapes {
		text, length := original, int(shape.length)
		if shape.ignoreCase {
			if folded == nil {
				folded = bytes.Map(foldRune, original)
			}
			text = folded
		}
		switch {
		case length > len(text):
		case shape.kind == exact:
			visit(sh.hashed.get(shape.textHash(text)))
		case shape.kind == prefix:
			visit(sh.hashed.get(shape.textHash(text[:length])))
		case shape.kind == suffix:
			visit(sh.hashed.get(shape.textHash(text[len(text)-length:])))
		case sh.infixes.count > fewInfixes:
			for at := range len(text) - length + 1 {
				s.visitOnce(sh.infixes.get(shape.textHash(text[at : at+length])))
			}
		}
	}
}

func (s *search) searchRanges(sh *shelf, seen *sighting) {
	points := s.pointsOf(seen)
	if len(points) == 0 {
		if seen.field.passesWithout() {
			visitAll(s, sh.spread)
		}
		return
	}
	extent := []bounds[float64]{{points[0].low, points[len(points)-1].high}}
	sh.spread.overlapping(extent, s.visit)
	if seen.wasArray || s.nestedArrays { // one element may have several numbers
		sh.withinElement.overlapping(extent, s.visit)
	} else {
		sh.withinElement.overlapping(points, s.visit)
	}
}

func (s *search) searchTextRanges(sh *shelf, seen *sighting) {
	var lowest, highest []byte
	for _, v := range s.scalarsOf(seen) {
		if v.text != nil && (lowest == nil || bytes.Compare(v.text, lowest) < 0) {
			lowest = v.text
		}
		if v.text != nil && (highest == nil || bytes.Compare(v.text, highest) > 0) {
			highest = v.text
		}
	}
	if lowest != nil {
		sh.texts.overlapping([]bounds[string]{{string(lowest), string(highest)}}, s.visit)
	} else if seen.field.passesWithout() {
		visitAll(s, sh.texts)
	}
}

func visitAll[T cmp.Ordered](s *search, tree *rangeTree[T]) {
	tree.each(func(_ bounds[T], b *bucket) { s.visit(b) })
}

func (s *search) searchComputed(sh *computedShelf) {
	switch seen := s.compute(sh.field); {
	case seen.unknown:
		visitAll(s, sh.spread)
		visitAll(s, sh.texts)
		visitAll(s, sh.exclusions)
		for _, hashed := range []*hashedBuckets{&sh.hashed, &sh.infixes} {
			hashed.buckets.each(func(_ uint64, b *bucket) { s.visit(b) })
		}
	case sh.exclusions != nil: // and then the shelf has nothing else
		sh.exclusions.each(func(excluded bounds[string], b *bucket) {
			if !slices.ContainsFunc(seen.scalars, func(v scalar) bool { return string(v.text) == excluded.low }) {
				s.visit(b)
			}
		})
	default:
		s.searchShelf(&sh.shelf, seen)
	}
}
