package pql

import (
	"math"
	"regexp/syntax"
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
	case opLess, opLessOrEqual:
		return rangeTerm(f, bounds{math.Inf(-1), nearestFloat(literal)})
	case opGreater, opGreaterOrEqual:
		return rangeTerm(f, bounds{nearestFloat(literal), math.Inf(1)})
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
		return regexpTerms(f, n.data.(*pattern))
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

func rangeTerm(f *field, b bounds) []term {
	if math.IsNaN(b.low) || math.IsNaN(b.high) { // the literal is not a number
		return nil
	}
	t := newTerm(f, shape{kind: spreadRange}, b.hash())
	t.detail = &detail{bounds: b}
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

// regexpTerms uses the literal text at a pattern's top level.
func regexpTerms(f *field, p *pattern) (terms []term) {
	tree, _ := syntax.Parse(p.regexp.String(), syntax.Perl) // it has compiled before
	parts := []*syntax.Regexp{tree}
	if tree.Op == syntax.OpConcat {
		parts = tree.Sub
	}
	for i, part := range parts {
		if part.Op == syntax.OpLiteral {
			atStart := i > 0 && parts[i-1].Op == syntax.OpBeginText
			atEnd := i+1 < len(parts) && parts[i+1].Op == syntax.OpEndText
			terms = append(terms, textTerms(f, partKind(atStart, atEnd), string(part.Rune), part.Flags&syntax.FoldCase != 0)...)
		}
	}
	return terms
}
