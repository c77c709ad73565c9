package pql

import (
	"math"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/internal/spec/diag"
)

// A signature describes a function to the parser.
type signature struct {
	name        string
	op          op
	least, most int // arguments
	negative    bool
}

// methods follow a dot.
var methods = []signature{
	{"isNull", opIsNull, 0, 0, false},
	{"isNotNull", opIsNull, 0, 0, true},
	{"startsWith", opStartsWith, 1, 2, false},
	{"doesNotStartWith", opStartsWith, 1, 2, true},
	{"endsWith", opEndsWith, 1, 2, false},
	{"doesNotEndWith", opEndsWith, 1, 2, true},
	{"contains", opContains, 1, 2, false},
	{"doesNotContain", opContains, 1, 2, true},
	{"equals", opEquals, 1, math.MaxInt, false},
	{"notEqualTo", opEquals, 1, math.MaxInt, true},
	{"matches", opMatches, 1, 1, false},
	{"inNetwork", opInNetwork, 1, math.MaxInt, false},
	{"regexGroup", opRegexGroup, 1, 2, false},
	{"toNumber", opToNumber, 0, 0, false},
	{"length", opLength, 0, 0, false},
	{"includes", opIncludes, 1, 1, false},
	{"intersects", opIntersects, 1, 1, false},
	{"intersection", opIntersection, 1, 1, false},
	{"subsetOf", opSubsetOf, 1, 1, false},
	{"supersetOf", opSupersetOf, 1, 1, false},
	{"distinct", opDistinct, 0, 0, false},
	{"filter", opFilter, 1, 1, false},
	{"exists", opExists, 1, 1, false},
	{"map", opMap, 1, 1, false},
	{"head", opHead, 0, 0, false},
	{"topN", opTopN, 2, 2, false},
	{"bottomN", opBottomN, 2, 2, false},
	{"groupBy", opGroupBy, 1, 1, false},
	{"get", opGet, 1, 1, false},
	{"keys", opKeys, 0, 0, false},
	{"values", opValues, 0, 0, false},
	{"count", opCount, 0, 0, false},
	{"sum", opSum, 0, 1, false},
	{"average", opAverage, 0, 1, false},
	{"min", opMin, 0, 1, false},
	{"max", opMax, 0, 1, false},
	{"getYear", opYear, 0, 1, false},
	{"getMonth", opMonth, 0, 1, false},
	{"getDayOfMonth", opDayOfMonth, 0, 1, false},
	{"getDayOfWeek", opDayOfWeek, 0, 1, false},
	{"getHour", opHour, 0, 1, false},
}

// functions stand alone.
var functions = []signature{
	{"if", opIf, 3, 3, false},
	{"concat", opConcat, 1, math.MaxInt, false},
	{"date", opDate, 3, 3, false},
	{"stringCompare", opStringCompare, 3, 4, false},
	{"currentYear", opYear, 0, 0, false},
	{"currentMonth", opMonth, 0, 0, false},
	{"currentDayOfMonth", opDayOfMonth, 0, 0, false},
}

// synonyms maps other languages' function names, in lower case, to ours.
var synonyms = map[string]string{
	"size": "length", "len": "length", "number": "toNumber", "int": "toNumber", "parseint": "toNumber",
	"first": "head", "avg": "average",
	"any": "exists", "some": "exists", "unique": "distinct", "beginswith": "startsWith", "hour": "getHour", "weekday": "getDayOfWeek",
	"cidr": "inNetwork", "incidr": "inNetwork", "cidrmatch": "inNetwork", "insubnet": "inNetwork",
}

const caseAdvice = `a last argument false ignores the letter case, as in x.equals("a", false)`

// workarounds says what to write for functions that PQL has no name for, by their names in lower case.
var workarounds = map[string]string{
	"notinnetwork": "write not x.inNetwork(...)",
	"lower":        caseAdvice, "tolower": caseAdvice, "tolowercase": caseAdvice, "upper": caseAdvice, "toupper": caseAdvice, "touppercase": caseAdvice,
}

func lookUp(list []signature, name string) (signature, bool) {
	for _, s := range list {
		if len(s.name) == len(name) && strings.EqualFold(s.name, name) {
			return s, true
		}
	}
	return signature{}, false
}

func suggestOperator(word string) string {
	if len(word) < 3 {
		return ""
	}
	return diag.Suggest(word, []string{"and", "notIn", "like", "occurs", "where"})
}

func (p *parser) signatureOf(name token, list []signature) signature {
	if s, ok := lookUp(list, name.text); ok {
		return s
	}
	if name.isAny("chain", "WHAT", "WHEN", "inSegment") {
		p.failf(name.start, "%s(...) is unsupported, since it needs stored profiles", name.text)
	}
	if name.is("mapEntry") {
		p.failf(name.start, "%s(...) is unsupported, since it builds an object", name.text)
	}
	if s, ok := lookUp(methods, name.text); ok {
		p.failf(name.start, "%s follows its subject: write x.%[1]s(...)", s.name)
	}
	if s, ok := lookUp(functions, name.text); ok {
		p.failf(name.start, "%s stands alone: write it without a dot", s.name)
	}
	if ours, ok := synonyms[strings.ToLower(name.text)]; ok {
		p.failf(name.start, "unknown function %q; write x.%s(...)", name.text, ours)
	}
	if advice, ok := workarounds[strings.ToLower(name.text)]; ok {
		p.failf(name.start, "unknown function %q; %s", name.text, advice)
	}
	var names []string
	for _, s := range list {
		names = append(names, s.name)
	}
	p.failf(name.start, "unknown function %q%s", shorten(name.text), diag.Suggest(name.text, names))
	return signature{}
}

// arguments parses up to the closing parenthesis, and appends to args.
func (p *parser) arguments(args []node, name token, s signature) []node {
	count := 0
	for ; !p.accept(")"); count++ {
		if count > 0 && !p.accept(",") {
			p.unexpected(`"," or ")"`)
		}
		args = append(args, p.bracketed((*parser).expr))
	}
	switch {
	case s.least <= count && count <= s.most:
	case s.op == opDate && count == 1:
		p.failf(name.start, `date takes 3 arguments, not 1; write date(2026, 3, 18), or the text "2026-03-18" alone`)
	case s.most == math.MaxInt:
		p.failf(name.start, "%s takes at least 1 argument", s.name)
	case s.least < s.most:
		p.failf(name.start, "%s takes %d or %d arguments, not %d", s.name, s.least, s.most, count)
	case s.most == 1:
		p.failf(name.start, "%s takes 1 argument, not %d", s.name, count)
	default:
		p.failf(name.start, "%s takes %d arguments, not %d", s.name, s.most, count)
	}
	return args
}

func (p *parser) method(start int32, subject node, name token) node {
	s := p.signatureOf(name, methods)
	p.expect("(")
	var names variables
	switch {
	case s.op == opMap:
		if names = p.elementNames(2); len(names) == 2 {
			s.op = opMapMembers
		}
	case s.op.binds():
		names = p.elementNames(1)
	}
	args := p.arguments([]node{subject}, name, s)
	n := p.form(s.op, start, nil, args...)
	n.negative = s.negative
	if names != nil {
		if len(args) == 1 {
			p.failf(n.end-1, `expected a value after "=>"`)
		}
		n.data = names
	}

	switch s.op {
	case opStartsWith, opEndsWith, opContains:
		p.takeCaseFlag(&n, 2)
	case opEquals:
		if _, ok := literalOf[bool](&args[len(args)-1]); ok && len(args) > 2 {
			p.takeCaseFlag(&n, len(args)-1)
		}
	case opMatches, opRegexGroup:
		n.data, n.args = p.pattern(s.op, args[1:]), args[:1]
	case opInNetwork:
		n.data, n.args = p.networks(args[1:]), args[:1]
	case opYear, opMonth, opDayOfMonth, opDayOfWeek, opHour:
		if len(args) > 1 {
			n.data = p.zone(&args[1])
		}
	case opFilter, opExists:
		p.asCondition(args[1])
	case opTopN, opBottomN:
		count, ok := countOf(&args[2])
		if !ok {
			p.failf(args[2].start, "the count must be an integer literal, 0 or more")
		}
		args[2].data = count
	case opGet:
		if key, ok := literalOf[string](&args[1]); ok {
			return p.member(start, subject, key)
		}
	}
	return n
}

// takeCaseFlag moves the optional last argument, at position at, into the node.
func (p *parser) takeCaseFlag(n *node, at int) {
	if len(n.args) <= at {
		return
	}
	sensitive, ok := literalOf[bool](&n.args[at])
	if !ok {
		p.failf(n.args[at].start, "expected the literal true (case-sensitive) or false (ignoring case)")
	}
	n.ignoreCase, n.args = !sensitive, n.args[:at]
}

func (p *parser) function(name token) node {
	s := p.signatureOf(name, functions)
	p.expect("(")
	args := p.arguments(nil, name, s)
	n := p.form(s.op, name.start, nil, args...)
	switch s.op {
	case opIf:
		p.asCondition(args[0])
	case opDate:
		n.data, n.args = p.date(&n), nil
	case opStringCompare:
		p.takeCaseFlag(&n, 3)
		n.data, n.args = p.stringTestNamed(&args[0]), n.args[1:]
	case opYear, opMonth, opDayOfMonth: // currentYear() is now.getYear()
		n.args = []node{p.form(opNow, name.start, nil)}
	}
	return n
}

func (p *parser) stringTestNamed(n *node) op {
	name, _ := literalOf[string](n)
	s, _ := lookUp(methods, name)
	if s.negative || s.op < opStartsWith || s.op > opEquals {
		p.failf(n.start, `expected the literal "equals", "startsWith", "endsWith" or "contains"`)
	}
	return s.op
}

func (p *parser) date(call *node) instant {
	var parts [3]int
	for i := range parts {
		part, ok := countOf(&call.args[i])
		if !ok {
			p.failf(call.args[i].start, "date takes three integer literals: year, month and day")
		}
		parts[i] = int(min(part, math.MaxInt32))
	}
	year, month, day := parts[0], time.Month(parts[1]), parts[2]
	if !isRealDay(year, month, day) {
		p.failf(call.start, "%s is not a real day; the order is year, month, day", shorten(p.text[call.start:call.end]))
	}
	return midnight(year, month, day)
}
