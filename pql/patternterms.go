package pql

import (
	"regexp/syntax"
	"slices"
)

// A piece is one part of a way to match a pattern: literal text, an end of the text, or anything.
type piece struct {
	op         syntax.Op // OpLiteral, OpBeginText, OpEndText or OpAnyChar
	text       string
	ignoreCase bool
}

// A patternSpelling is one way to match a pattern, once its alternatives are written out.
type patternSpelling []piece

var anyText = []patternSpelling{{{op: syntax.OpAnyChar}}}

const (
	// maxSpellings bounds what multiplying alternatives gives. A plain list of alternatives may be as long as its text.
	maxSpellings = 64
	// The parser turns c-1|c-2 into c-[12], so a class is written out too, unless it is as large as \d.
	largestClass = 9
)

// terms hold for every text that the pattern matches.
func (p *pattern) terms(f *field) []term {
	tree, _ := syntax.Parse(p.regexp.String(), syntax.Perl) // it has compiled before
	spellings := spellingsOf(tree)
	branches := make([][]term, len(spellings))
	for i, spelling := range spellings {
		branches[i] = spelling.terms(f)
	}
	return anyOneOf(branches)
}

func (s patternSpelling) terms(f *field) (terms []term) {
	for start := 0; start < len(s); start++ {
		end, text, ignoreCase := start, "", false
		for ; end < len(s) && s[end].op == syntax.OpLiteral; end++ {
			text, ignoreCase = text+s[end].text, ignoreCase || s[end].ignoreCase
		}
		if end > start {
			atStart, atEnd := start > 0 && s[start-1].op == syntax.OpBeginText, end < len(s) && s[end].op == syntax.OpEndText
			terms, start = append(terms, textTerms(f, partKind(atStart, atEnd), text, ignoreCase)...), end
		}
	}
	return terms
}

// spellingsOf returns at least one spelling, and one of them fits each text that the tree matches.
func spellingsOf(tree *syntax.Regexp) (spellings []patternSpelling) {
	switch tree.Op {
	case syntax.OpLiteral:
		return []patternSpelling{{{syntax.OpLiteral, string(tree.Rune), tree.Flags&syntax.FoldCase != 0}}}
	case syntax.OpBeginText, syntax.OpEndText:
		return []patternSpelling{{{op: tree.Op}}}
	case syntax.OpEmptyMatch, syntax.OpWordBoundary, syntax.OpNoWordBoundary, syntax.OpBeginLine, syntax.OpEndLine:
		return []patternSpelling{{}}
	case syntax.OpCapture:
		return spellingsOf(tree.Sub[0])
	case syntax.OpQuest:
		return append(spellingsOf(tree.Sub[0]), patternSpelling{})
	case syntax.OpPlus, syntax.OpRepeat:
		if tree.Op == syntax.OpPlus || tree.Min > 0 {
			return followedBy(spellingsOf(tree.Sub[0]), anyText)
		}
	case syntax.OpCharClass:
		return spellingsOfClass(tree.Rune)
	case syntax.OpAlternate:
		for _, choice := range tree.Sub {
			spellings = append(spellings, spellingsOf(choice)...)
		}
		return spellings
	case syntax.OpConcat:
		spellings = []patternSpelling{{}}
		for _, part := range tree.Sub {
			spellings = followedBy(spellings, spellingsOf(part))
		}
		return spellings
	}
	return anyText
}

func spellingsOfClass(ranges []rune) (spellings []patternSpelling) {
	for pair := range slices.Chunk(ranges, 2) {
		for r := pair[0]; r <= pair[1]; r++ {
			if spellings = append(spellings, patternSpelling{{op: syntax.OpLiteral, text: string(r)}}); len(spellings) > largestClass {
				return anyText
			}
		}
	}
	if spellings == nil {
		return anyText
	}
	return spellings
}

// longestSpelling bounds the pieces of one, so that a long pattern is not copied over and over.
const longestSpelling = 32

func followedBy(heads, tails []patternSpelling) (joined []patternSpelling) {
	if len(heads) > 1 && len(tails) > 1 && len(heads)*len(tails) > maxSpellings {
		tails = anyText
	}
	for _, head := range heads {
		for _, tail := range tails {
			whole := slices.Concat(head, tail)
			if len(whole) > longestSpelling {
				whole = append(whole[:longestSpelling-1], anyText[0]...)
			}
			joined = append(joined, whole)
		}
	}
	return joined
}
