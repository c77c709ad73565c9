package pql

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pollen-flow/pollen/value"
)

// stringTest evaluates startsWith, endsWith, contains, equals, their negative
// tests, and stringCompare.
func (e *evaluator) stringTest(n *node) bool {
	subject := e.eval(&n.args[0])
	if subject == nil {
		return false
	}
	if n.op == opStringCompare {
		for _, candidate := range elements(e.eval(&n.args[1])) {
			if e.fits(n.data.(op), subject, candidate, n.ignoreCase) {
				return true
			}
		}
		return false
	}
	for i := 1; i < len(n.args); i++ {
		candidate := e.eval(&n.args[i])
		if candidate == nil && n.negative {
			return false
		}
		if e.fits(n.op, subject, candidate, n.ignoreCase) {
			return !n.negative
		}
	}
	return n.negative
}

func (e *evaluator) fits(o op, subject, candidate value.Value, ignoreCase bool) bool {
	e.spend(1)
	part, ok := candidate.(string)
	if !ok {
		return false
	}
	if ignoreCase {
		part = e.fold(part)
	}
	return e.anyOf(subject, func(v value.Value) bool {
		whole, ok := v.(string)
		if !ok {
			return false
		}
		if ignoreCase {
			whole = e.fold(whole)
		}
		e.spendOnText(min(len(part), len(whole)))
		switch o {
		case opStartsWith:
			return strings.HasPrefix(whole, part)
		case opEndsWith:
			return strings.HasSuffix(whole, part)
		case opContains:
			e.spendOnText(len(whole))
			return strings.Contains(whole, part)
		}
		return whole == part
	})
}

func (e *evaluator) fold(text string) string {
	e.spend(1 + len(text)/2)
	return strings.Map(foldRune, text)
}

// foldRune picks one rune for all that simple case folding makes equal. For ASCII
// letters it is the lower case, so that most text needs no copy.
func foldRune(r rune) rune {
	if r >= utf8.RuneSelf {
		first := r
		for other := unicode.SimpleFold(first); other != first; other = unicode.SimpleFold(other) {
			r = min(r, other)
		}
	}
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}
