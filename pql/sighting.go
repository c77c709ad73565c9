package pql

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"math"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/pollen-flow/pollen/value"
)

// A scan is what one pass found in an event. It holds positions only: a value is
// hashed when the index asks for it, and decoded when a rule does.
type scan struct {
	maxDepth     int
	data         []byte
	fields       *fieldTable
	sightings    []sighting // by field id
	present      []int      // the ids of the fields that were seen
	computed     []int      // the ids of the computed fields that were asked for
	leaves       []leaf
	nestedArrays bool // a field in use had an array directly in an array

	scalars     []scalar          // backs those of the sightings
	points      []bounds[float64] // likewise
	decoder     decoder
	directories map[directoryKey]directory
}

// A sighting is what is known of one field.
type sighting struct {
	field      *field // nil if it was not seen
	start, end int    // of its last value
	lastLeaf   int    // counted from 1
	wasArray   bool
	decoded    bool
	unknown    bool // it is computed, and may meet any term
	value      value.Value
	scalars    []scalar
	points     []bounds[float64]
}

// A leaf is a string, number or boolean of a field, in however many arrays. One
// that a repeated key hides is listed too, which at worst adds a candidate.
type leaf struct {
	start, end int
	previous   int // of the same field, counted from 1
}

// A scalar is a leaf, ready to be looked up.
type scalar struct {
	hash   uint64
	number float64 // NaN for other kinds
	text   []byte  // nil for other kinds
}

func (s *scan) reset(data []byte, fields *fieldTable) {
	for _, id := range s.present {
		s.sightings[id] = sighting{}
	}
	for _, id := range s.computed {
		s.sightings[id] = sighting{}
	}
	s.computed = s.computed[:0]
	if fields != nil && len(s.sightings) < fields.ids {
		s.sightings = make([]sighting, fields.ids+fields.ids/4)
	}
	clear(s.scalars)
	s.data, s.fields, s.nestedArrays, s.directories = data, fields, false, nil
	s.present, s.leaves, s.scalars, s.points = s.present[:0], s.leaves[:0], s.scalars[:0], s.points[:0]
}

func (s *scan) scalarsOf(seen *sighting) []scalar {
	if seen.scalars == nil && seen.lastLeaf > 0 {
		first := len(s.scalars)
		for at := seen.lastLeaf; at > 0; at = s.leaves[at-1].previous {
			s.scalars = append(s.scalars, scalarOf(s.data[s.leaves[at-1].start:s.leaves[at-1].end]))
		}
		seen.scalars = s.scalars[first:]
	}
	return seen.scalars
}

// pointsOf returns a field's numbers in order, each as a range of its own.
func (s *scan) pointsOf(seen *sighting) []bounds[float64] {
	if seen.points == nil {
		first := len(s.points)
		for _, v := range s.scalarsOf(seen) {
			if !math.IsNaN(v.number) {
				s.points = append(s.points, bounds[float64]{v.number, v.number})
			}
		}
		seen.points = s.points[first:]
		slices.SortFunc(seen.points, func(a, b bounds[float64]) int { return cmp.Compare(a.low, b.low) })
	}
	return seen.points
}

func scalarOf(raw []byte) scalar {
	switch raw[0] {
	case '"':
		text := unquote(raw)
		return scalar{maphash.Bytes(seed, text), math.NaN(), text}
	case 't', 'f':
		return scalar{hash: hashBool(raw[0] == 't'), number: math.NaN()}
	}
	if n, ok := shortInteger(raw); ok {
		return scalar{hash: hashInteger(n), number: float64(n)}
	}
	if f, ok := shortFraction(raw); ok {
		return scalar{hash: hashFloat(f), number: f}
	}
	f, _ := strconv.ParseFloat(string(raw), 64) // out of range gives ±Inf
	if math.Abs(f) < 1<<53 || math.IsInf(f, 0) || bytes.ContainsAny(raw, ".eE") {
		return scalar{hash: hashFloat(f), number: f}
	}
	return scalar{hash: exactHash(value.Number(string(raw))), number: f}
}

// unquote decodes a JSON string that has been scanned.
func unquote(raw []byte) []byte {
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, raw) // half a surrogate pair is an error, and still gives U+FFFD
	return text
}

func (s *scan) valueOf(f *field) value.Value {
	seen := &s.sightings[f.id]
	if seen.field != nil && !seen.decoded {
		seen.value, seen.decoded = s.decodeField(seen), true
	}
	return seen.value
}

func (s *scan) decodeField(seen *sighting) value.Value {
	var replaced, inArray bool // whichever happens farthest out decides
	for f := seen.field.parent; f != nil; f = f.parent {
		if outer := &s.sightings[f.id]; outer.start > seen.start || s.data[outer.start] == '[' {
			replaced = outer.start > seen.start // by a repeated key
			inArray = !replaced
		}
	}
	switch {
	case replaced:
		return nil
	case inArray:
		return unmetered().step(s.valueOf(seen.field.parent), seen.field.name)
	}
	return unmetered().read(s.decoder.decode(s.data[seen.start:seen.end]))
}
