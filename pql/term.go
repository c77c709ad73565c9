package pql

import (
	"cmp"
	"hash/maphash"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/value"
)

// A term is something that must be so of an event for a rule to match, in a form
// that can be looked up. It may hold where the rule does not, as when hashes
// collide or a number is rounded, because the rule is then evaluated in full.
type term struct {
	field *field
	shape
	hash    uint64
	*detail // nil for most terms, which keeps them small
}

type detail struct {
	numbers bounds[float64] // of a range of numbers
	texts   bounds[string]  // of a range of texts; both ends are the key of an exclusion
	either  [][]term        // for a choice: all the terms of one of these hold
}

// A shape says how to find a term from one of the field's values.
type shape struct {
	kind       termKind
	ignoreCase bool
	length     uint16 // of a prefix, suffix or infix, in bytes
}

type termKind uint8

const (
	choice termKind = iota
	present
	exact
	prefix
	suffix
	infix
	// Separate elements may meet the two ends of a range, as [1, 20] does for
	// `a > 5 and a < 10`. For an elementRange it must be one element of a filter.
	spreadRange
	elementRange
	textRange // it is spread too
	exclusion // none of the values is this one
)

const (
	longestAffix  = 256
	longestInfix  = 16
	maxTerms      = 12 // in one list
	maxExclusions = 64 // which may follow those
	maxPlaces     = 32 // that combining choices may file one rule in
)

func newTerm(f *field, s shape, hash uint64) term {
	f.sample(hash)
	return term{field: f, shape: s, hash: hash}
}

func presence(f *field) []term {
	if f == nil || f.parent == nil {
		return nil
	}
	return []term{{field: f, shape: shape{kind: present}}}
}

// exactHash is the hash that a scalar is filed under. Integers beyond the floats
// share one, which spares the scanner from converting a megabyte of digits.
func exactHash(v value.Value) uint64 {
	if f := nearestFloat(v); math.IsInf(f, 0) {
		return hashFloat(f)
	}
	return hashScalar(v)
}

// textHash is the hash for the part of a text that a shape picks out.
func (s shape) textHash(part []byte) uint64 {
	hash := maphash.Bytes(seed, part)
	if s.ignoreCase {
		hash = ^hash
	}
	return hash + uint64(s.kind-exact)
}

// textTerms are the terms for a string that is, starts with, ends with or contains text.
func textTerms(f *field, kind termKind, text string, ignoreCase bool) []term {
	if ignoreCase {
		text = strings.Map(foldRune, text)
	}
	termFor := func(part string) term {
		s := shape{kind: kind, ignoreCase: ignoreCase}
		if kind != exact {
			s.length = uint16(len(part))
		}
		return newTerm(f, s, s.textHash([]byte(part)))
	}
	switch {
	case kind == exact:
		return []term{termFor(text)}
	case text == "":
		return nil
	case kind == prefix:
		return []term{termFor(text[:min(len(text), longestAffix)])}
	case kind == suffix:
		return []term{termFor(text[max(0, len(text)-longestAffix):])}
	}
	// Each length of infix costs a pass over the value, so only powers of two are used.
	length := min(1<<(bits.Len(uint(len(text)))-1), longestInfix)
	var terms []term
	for end := len(text); end > length && len(terms) < maxTerms; end -= length {
		terms = append(terms, termFor(text[end-length:end]))
	}
	return append(terms, termFor(text[:length]))
}

// anyOneOf makes a choice. If a branch has no terms, neither has the choice.
func anyOneOf(branches [][]term) []term {
	if len(branches) == 1 {
		return branches[0]
	}
	for i, branch := range branches {
		if len(branch) == 0 {
			return nil
		}
		branches[i] = prioritize(branch)
	}
	return []term{{detail: &detail{either: branches}}}
}

// prioritize puts the most selective terms first, and drops those that would file
// the rule in too many places.
func prioritize(terms []term) []term {
	if len(terms) < 2 {
		return terms
	}
	slices.SortStableFunc(terms, func(a, b term) int {
		// Ties go by field, so that rules of one pattern take one way through the index.
		return cmp.Or(cmp.Compare(b.selectivity(), a.selectivity()), cmp.Compare(a.fieldID(), b.fieldID()), compareExclusions(&a, &b))
	})
	kept, places := terms[:1], terms[0].places()
	for _, t := range terms[1:] {
		room := len(kept) < maxTerms || t.kind == exclusion && len(kept) < maxTerms+maxExclusions
		if more := t.places(); room && (more == 1 || places*more <= maxPlaces) {
			kept, places = append(kept, t), places*more
		}
	}
	return kept
}

// compareExclusions puts first the value that most rules exclude, so that one lookup rules them all out.
func compareExclusions(a, b *term) int {
	if a.kind != exclusion || b.kind != exclusion {
		return 0
	}
	return cmp.Or(cmp.Compare(b.field.samples[b.hash], a.field.samples[a.hash]), cmp.Compare(a.hash, b.hash))
}

func (t *term) fieldID() int {
	if t.field == nil {
		return math.MaxInt
	}
	return t.field.id
}

// selectivity guesses n, where one event in n meets the term.
func (t *term) selectivity() float64 {
	switch t.kind {
	case choice:
		var share float64
		for _, branch := range t.either {
			share += 1 / branch[0].selectivity()
		}
		return 1 / share
	case present:
		return 0.1
	case exclusion:
		return 0.05
	case spreadRange, elementRange, textRange:
		// Ranges come late, since one value can lie in very many of them.
		switch shared := t.field.computation == nil || t.field.uses > 2*len(t.field.samples); {
		case len(t.field.samples) <= 8 && shared:
			return 0.75
		case len(t.field.samples) <= 8:
			return 0.2
		case t.isOpen():
			return 0.25
		}
		return 0.5
	}
	if t.field.computation != nil { // A scanned field is cheaper to look up, and a computation that only one rule has saves nothing.
		return max(0.2, float64(len(t.field.samples)-1)/2)
	}
	return float64(len(t.field.samples))
}

func (t *term) isOpen() bool {
	return math.IsInf(t.numbers.low, 0) || math.IsInf(t.numbers.high, 0) || t.kind == textRange && (t.texts.low == "" || t.texts.high == lastText)
}

// places is the number of buckets that the term leads to.
func (t *term) places() int {
	if t.kind != choice {
		return 1
	}
	total := 0
	for _, branch := range t.either {
		product := 1
		for i := range branch {
			product *= branch[i].places()
		}
		total += product
	}
	return total
}
