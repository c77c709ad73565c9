package pql

import (
	"math"
	"strings"

	"github.com/pollen-flow/pollen/value"
)

// fieldTerms are the terms that a test puts on the values of its subject.
func fieldTerms(f *field, n *node, o op, literal value.Value) []term {
	switch o {
	case opEqual, opIncludes:
		return exactTerm(f, literal)
	case opIn, opIntersects:
		return choiceOf(elements(literal), func(v value.Value) []term { return exactTerm(f, v) })
	case opSupersetOf:
		var terms []term
		for _, v := range elements(literal) {
			terms = append(terms, exactTerm(f, v)...)
		}
		return terms
	case opLess, opLessOrEqual, opGreater, opGreaterOrEqual:
		return orderTerm(f, o, literal)
	case opStartsWith, opEndsWith, opContains, opEquals:
		var candidates []value.Value
		for i := 1; i < len(n.args); i++ {
			if n.args[i].op != opLiteral {
				return nil
			}
			candidates = append(candidates, n.args[i].data)
		}
		return stringTestTerms(f, o, candidates, n.ignoreCase)
	case opStringCompare:
		return stringTestTerms(f, n.data.(op), elements(literal), n.ignoreCase)
	case opLike:
		return likeTerms(f, n.data.(likePattern))
	case opMatches:
		return n.data.(*pattern).terms(f)
	}
	return nil
}

func choiceOf(literals []value.Value, termsOf func(value.Value) []term) []term {
	if len(literals) == 0 {
		return nil
	}
	branches := make([][]term, len(literals))
	for i, literal := range literals {
		branches[i] = termsOf(literal)
	}
	return anyOneOf(branches)
}

func isScalar(literal value.Value) bool {
	_, isList := literal.([]value.Value)
	return literal != nil && !isList
}

func exactTerm(f *field, literal value.Value) []term {
	if !isScalar(literal) {
		return nil
	}
	return []term{newTerm(f, shape{kind: exact}, exactHash(literal))}
}

// orderTerm is for a comparison with a number, or with text that is no date.
func orderTerm(f *field, o op, literal value.Value) []term {
	below := o == opLess || o == opLessOrEqual
	text, isText := literal.(string)
	switch number := nearestFloat(literal); {
	case isText && below:
		return textRangeTerm(f, bounds[string]{"", text})
	case isText:
		return textRangeTerm(f, bounds[string]{text, lastText})
	case math.IsNaN(number):
		return nil
	case below:
		return rangeTerm(f, bounds[float64]{math.Inf(-1), number})
	default:
		return rangeTerm(f, bounds[float64]{number, math.Inf(1)})
	}
}

func rangeTerm(f *field, b bounds[float64]) []term {
	t := newTerm(f, shape{kind: spreadRange}, b.hash())
	t.detail = &detail{numbers: b}
	return []term{t}
}

func textRangeTerm(f *field, b bounds[string]) []term {
	t := newTerm(f, shape{kind: textRange}, b.hash())
	t.detail = &detail{texts: b}
	return []term{t}
}

var stringTestKinds = map[op]termKind{opEquals: exact, opStartsWith: prefix, opEndsWith: suffix, opContains: infix}

func stringTestTerms(f *field, o op, candidates []value.Value, ignoreCase bool) []term {
	return choiceOf(candidates, func(candidate value.Value) []term {
		text, ok := candidate.(string)
		if !ok {
			return nil
		}
		return textTerms(f, stringTestKinds[o], text, ignoreCase)
	})
}

// partKind is how a part lies in a text, given the ends that it touches.
func partKind(atStart, atEnd bool) termKind {
	switch {
	case atStart && atEnd:
		return exact
	case atStart:
		return prefix
	case atEnd:
		return suffix
	}
	return infix
}

func likeTerms(f *field, p likePattern) (terms []term) {
	parts := strings.Split(strings.ReplaceAll(string(p), "\xfe", "\xff"), "\xff") // at anyOne and anyRun
	for i, part := range parts {
		terms = append(terms, textTerms(f, partKind(i == 0, i == len(parts)-1), part, false)...)
	}
	return terms
}
