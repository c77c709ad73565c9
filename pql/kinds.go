package pql

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/value"
)

// kinds is the set of what a form can give, whatever the event. Any form may also give
// null, so the empty set is that of a form which gives nothing else.
type kinds uint8

const (
	aNumber kinds = 1 << iota
	aString
	aBoolean
	aTime
	anObject
	anArray
	anyKind = anArray<<1 - 1
)

// kindsOf looks no deeper than the form itself, so that checking a whole text stays linear.
func kindsOf(n *node) kinds {
	switch n.op {
	case opLiteral:
		return kindOfValue(n.data)
	case opNow, opDay, opDate, opUnitSpan:
		return aTime
	case opConcat:
		return aString
	case opCount, opLength, opSum, opAverage, opMin, opMax:
		return aNumber
	case opRegexGroup:
		return aString | anArray
	case opToNumber, opYear, opMonth, opDayOfMonth, opDayOfWeek, opHour:
		return aNumber | anArray
	}
	switch {
	case n.op.isArithmetic():
		return aNumber
	case n.op.isTest():
		return aBoolean
	}
	return anyKind
}

func kindOfValue(v value.Value) kinds {
	switch v.(type) {
	case nil:
		return 0
	case string:
		return aString
	case bool:
		return aBoolean
	case instant:
		return aTime
	case *value.Object:
		return anObject
	case []value.Value:
		return anArray
	}
	return aNumber
}

// elementKindsOf is kindsOf for a place where an array stands for its elements.
func elementKindsOf(n *node) kinds {
	list, isList := literalOf[[]value.Value](n)
	if !isList {
		return kindsOf(n) &^ anArray
	}
	var all kinds
	for _, element := range list {
		all |= kindOfValue(element)
	}
	if len(list) == 0 || all&anArray != 0 {
		return anyKind &^ anArray // a generated list may well be empty
	}
	return all
}

func (k kinds) String() string {
	for i, name := range []string{"a number", "text", "a boolean", "a time", "an object", "an array"} {
		if k&(1<<i) != 0 {
			return name
		}
	}
	return "null"
}

// checkKinds refuses the forms whose outcome is settled by the kinds of their operands, the innermost first.
func (p *parser) checkKinds(n *node) {
	for i := range n.args {
		p.checkKinds(&n.args[i])
	}
	switch {
	case n.op.isArithmetic():
		p.checkArithmetic(n)
	case n.op == opMember && kindsOf(&n.args[0])&(anObject|anArray) == 0:
		p.misreadf(n.start, n.end, "(null)", "%s is always null, since %s has no fields%s", p.spelling(n), kindsOf(&n.args[0]), p.fieldAdvice(&n.args[0]))
	case opIsNull <= n.op && n.op <= opSupersetOf:
		p.checkQuotedField(n)
		if why := p.mismatch(n); why != "" {
			p.refuseMismatch(n, why)
		}
		p.checkQuotedNumber(n)
	}
}

func (p *parser) checkArithmetic(n *node) {
	for i := range n.args {
		operand, advice := &n.args[i], ""
		switch k := kindsOf(operand); {
		case k&aNumber != 0:
			continue
		case k == aTime:
			advice = "; for a distance in time write as in: at occurs < 1 hour before now"
		case operand.op == opRegexGroup && n.op != opAdd:
			advice = "; read it with .toNumber()"
		case k&aString != 0 && n.op == opAdd:
			advice = `; join text with concat(a, "-", b), or read a number in it with .toNumber()`
		default:
			advice = p.fieldAdvice(operand)
		}
		p.misreadf(n.start, n.end, "(null)", "%s is always null, since %s is %s and arithmetic takes numbers%s", p.spelling(n), p.spelling(operand), kindsOf(operand), advice)
	}
}

// fieldAdvice is for literal text that may have been meant as a field's name.
func (p *parser) fieldAdvice(n *node) string {
	if text, ok := literalOf[string](n); ok {
		return fmt.Sprintf("; quotes make text, and a field of that name is `%s`", shorten(text))
	}
	return ""
}

// checkQuotedField refuses a test of literal text that reads nothing else, as "detail-type" = "x" is.
// A text that is compared with itself is a way to say true.
func (p *parser) checkQuotedField(n *node) {
	subject, isText := literalOf[string](&n.args[0])
	if !isText || slices.ContainsFunc(n.args, func(operand node) bool { return operand.op != opLiteral }) {
		return
	}
	if n.op == opEqual && !n.negative && value.Equal(subject, n.args[1].data) {
		return
	}
	outcome := fmt.Sprint((&evaluator{work: math.MaxInt}).holds(n))
	p.misreadf(n.start, n.end, outcome, "%s is %s for every event%s", p.spelling(n), outcome, p.fieldAdvice(&n.args[0]))
}

// checkQuotedNumber refuses n < "3", which holds for "10". A leading zero shows that the digits are meant as text.
func (p *parser) checkQuotedNumber(n *node) {
	for i := 0; n.op.isOrdering() && i < 2; i++ {
		side := &n.args[i]
		text, _ := literalOf[string](side)
		if numberText.MatchString(text) && (text[0] != '0' || !hasLayout(text, "00")) && kindsOf(&n.args[1-i]) != aTime {
			quoted := p.text[side.start:side.end]
			p.misreadf(side.start, side.end, "concat("+quoted+")",
				"%s would order text letter by letter; write %s without quotes, with .toNumber() after a field that is text, or concat(%s) to order text", p.spelling(n), shorten(text), shorten(quoted))
		}
	}
}

// mismatch says why no values of its operands' kinds can pass a test, or returns "".
func (p *parser) mismatch(n *node) string {
	if n.op == opIsNull {
		return ""
	}
	for i := range n.args {
		if kindsOf(&n.args[i]) == 0 && (n.op != opEquals || i == 0) {
			return `every test on null is false; write "x = null" or "x != null"`
		}
	}
	switch subject := &n.args[0]; n.op {
	case opEqual, opIn:
		return p.mismatchOfSides(n, anyKind)
	case opLess, opLessOrEqual, opGreater, opGreaterOrEqual:
		return p.mismatchOfSides(n, aNumber|aString|aTime)
	case opOccurs:
		for i := range n.args {
			if !mayBeTimestamp(&n.args[i]) {
				return p.spelling(&n.args[i]) + ` is not a time; write one as in "2026-03-18T11:00:00Z" or date(2026, 3, 18)` + p.fieldAdvice(subject)
			}
		}
	case opLike, opMatches, opInNetwork, opStartsWith, opEndsWith, opContains, opEquals, opStringCompare:
		if elementKindsOf(subject)&aString == 0 {
			return fmt.Sprintf("it tests text, and %s is %s; concat(x) gives its text", p.spelling(subject), kindsOf(subject))
		}
		return p.mismatchOfCandidates(n)
	}
	return ""
}

func (p *parser) mismatchOfSides(n *node, usable kinds) string {
	left, right := &n.args[0], &n.args[1]
	a, b := elementKindsOf(left), elementKindsOf(right)
	switch literal, _ := n.data.(*timeLiteral); {
	case a&b&usable != 0:
	case a == aTime && mayBeTimestamp(right), b == aTime && mayBeTimestamp(left):
	case literal != nil && mayBeTimestamp(&n.args[1-literal.side]):
	case a&usable == 0 || b&usable == 0:
		return "only numbers, text and times have an order"
	case a|b == aNumber|aString:
		return fmt.Sprintf("%s is %s and %s is %s; drop the quotes of a number, read one in text with .toNumber(), or put a field whose name has a hyphen in backticks",
			p.spelling(left), a, p.spelling(right), b)
	default:
		return fmt.Sprintf("%s is %s and %s is %s", p.spelling(left), a, p.spelling(right), b)
	}
	return ""
}

func mayBeTimestamp(n *node) bool {
	if n.op != opLiteral {
		return kindsOf(n) != aBoolean
	}
	e := unmetered()
	return e.anyOf(n.data, func(v value.Value) bool {
		_, ok := e.timestamp(v)
		return ok
	})
}

// mismatchOfCandidates is for what a string test looks for.
func (p *parser) mismatchOfCandidates(n *node) string {
	candidates, kindsOfCandidate := n.args[1:], kindsOf
	if n.op == opStringCompare {
		kindsOfCandidate = elementKindsOf
	}
	if len(candidates) == 0 || slices.ContainsFunc(candidates, func(c node) bool { return kindsOfCandidate(&c)&aString != 0 }) {
		return ""
	}
	advice := "put it in quotes, or compare with = or .includes(...)"
	if kindsOf(&candidates[0]) == anArray && n.op != opStringCompare {
		advice = `for any of several write as in: stringCompare("contains", x, ["a", "b"])`
	}
	return fmt.Sprintf("it looks for text, and %s is %s; %s", p.spelling(&candidates[0]), kindsOfCandidate(&candidates[0]), advice)
}

func (p *parser) refuseMismatch(n *node, why string) {
	if !n.negative || slices.ContainsFunc(n.args, func(operand node) bool { return kindsOf(&operand) == 0 }) {
		p.misreadf(n.start, n.end, "false", "%s can never hold: %s", p.spelling(n), why)
	}
	// A negative test that nothing fits holds whenever its operands are there.
	present := []string{"true"}
	for _, operand := range n.args {
		if operand.op != opLiteral {
			present = append(present, "("+p.text[operand.start:operand.end]+") != null")
		}
	}
	present = present[min(1, len(present)-1):]
	p.misreadf(n.start, n.end, "("+strings.Join(present, " and ")+")", "%s holds for any value: %s", p.spelling(n), why)
}

// isAlways reports whether a condition's text alone shows that it has the outcome.
func isAlways(n *node, outcome bool) bool {
	has := func(operand node) bool { return isAlways(&operand, outcome) }
	switch {
	case n.op == opLiteral:
		return n.data == outcome
	case n.op == opNot:
		return isAlways(&n.args[0], !outcome)
	case n.op == opAnd && !outcome, n.op == opOr && outcome:
		return slices.ContainsFunc(n.args, has)
	case n.op == opAnd, n.op == opOr:
		return !slices.ContainsFunc(n.args, func(operand node) bool { return !has(operand) })
	case n.op == opLet, (n.op == opFilter || n.op == opExists) && !outcome:
		return len(n.args) > 1 && has(n.args[1])
	}
	return false
}
