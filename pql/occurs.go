package pql

import (
	"maps"
	"math"
	"slices"

	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/value"
)

// A when is what follows occurs, apart from its spans.
type when struct {
	relation relation
	// The rest is for a distance, such as `< 2 hours before`.
	comparison op
	unequal    bool
	count      int64
	unit       unit
}

type relation uint8

const (
	during relation = iota // from the start of the first span to the end of the last
	before
	after
	from
	through // up to the span's end; it is half of between, and has no spelling
	distanceBefore
	distanceAfter
)

// readsEnd reports whether it matters where the span ends.
func (r relation) readsEnd() bool { return r == during || r == after || r == through }

// A unitSpan is `last week` (offset -1), `this week` (0) or `next week` (1).
type unitSpan struct {
	offset int64
	unit   unit
}

func (p *parser) when() (*when, []node) {
	if comparison, ok := comparisonOf(p.peek()); ok {
		w := p.distance(comparison)
		return w, []node{p.span()}
	}
	w := &when{}
	switch {
	case p.acceptBeforeSpan("between"):
		first := p.span()
		p.expect("and")
		return w, []node{first, p.span()}
	case p.acceptBeforeSpan("before"):
		w.relation = before
	case p.acceptBeforeSpan("after"):
		w.relation = after
	case p.acceptBeforeSpan("from"):
		w.relation = from
	default:
		p.acceptBeforeSpan("on")
	}
	return w, []node{p.span()}
}

// acceptBeforeSpan takes a word unless no span follows, which makes it a field's name.
func (p *parser) acceptBeforeSpan(word string) bool {
	switch next := p.ahead(1); next.kind {
	case endToken:
		return false
	case symbolToken:
		return next.isAny("(", "[", "^", "$1") && p.accept(word)
	default:
		return !next.isAny("and", "or", "in", "where") && p.accept(word)
	}
}

func (p *parser) distance(comparison op) *when {
	w := &when{relation: distanceAfter, comparison: comparison, unequal: p.next().is("!=")}
	if p.peek().kind != numberToken {
		p.unexpected("a whole number of units, as in < 2 hours before now")
	}
	number := p.primary()
	var ok bool
	if w.count, ok = countOf(&number); !ok {
		p.failf(number.start, "the number of units must be an integer; use a smaller unit")
	}
	if w.unit, ok = unitOf(p.peek()); !ok {
		p.unknownUnit()
	}
	p.next()
	if p.accept("before") {
		w.relation = distanceBefore
	} else if !p.accept("after") && !p.accept("from") {
		p.unexpected(`"before", "after" or "from"`)
	}
	return w
}

func (p *parser) unknownUnit() {
	if t := p.peek(); t.kind == wordToken {
		p.failf(t.start, "unknown unit of time %q%s", shorten(t.text), diag.Suggest(t.text, slices.Sorted(maps.Keys(units))))
	}
	p.unexpected("a unit of time, such as days")
}

func (p *parser) span() node {
	t := p.peek()
	offset := slices.IndexFunc([]string{"last", "this", "next"}, t.is)
	if offset >= 0 && p.ahead(1).kind == numberToken {
		p.failf(t.start, "write a distance, as in: occurs < 7 days before now, or occurs < 7 days after now")
	}
	if offset < 0 || !p.ahead(1).isName() || p.ahead(1).is("over") {
		return p.postfix()
	}
	p.next()
	u, ok := unitOf(p.peek())
	if !ok {
		p.unknownUnit()
	}
	p.next()
	return p.form(opUnitSpan, t.start, unitSpan{int64(offset - 1), u})
}

// An interval runs from start up to but excluding end.
type interval struct{ start, end instant }

func (e *evaluator) span(n *node) (interval, bool) {
	if n.op == opUnitSpan {
		s := n.data.(unitSpan)
		return s.unit.around(s.unit.start(e.now).plus(s.offset, s.unit)), true
	}
	v := e.eval(n)
	t, ok := e.timestamp(v)
	if n.op.isDay() || isDateAlone(v) {
		return day.around(t), ok
	}
	return interval{t, t + 1}, ok
}

// around is the calendar unit that t lies in.
func (u unit) around(t instant) interval {
	start := u.start(t)
	return interval{start, start.plus(1, u)}
}

func (e *evaluator) occurs(n *node) bool {
	e.spend(10)
	w := n.data.(*when)
	span, ok := e.span(&n.args[1])
	if ok && len(n.args) > 2 {
		var last interval
		last, ok = e.span(&n.args[2])
		span.end = last.end
	}
	if !ok {
		return false
	}
	wanted := w.interval(span)
	return e.anyOf(e.eval(&n.args[0]), func(v value.Value) bool {
		t, ok := e.timestamp(v)
		return ok && (wanted.start <= t && t < wanted.end) != w.unequal
	})
}

// interval is the times for which the test holds, or for != those for which it does not.
func (w *when) interval(span interval) interval {
	const earliest, latest = math.MinInt64, math.MaxInt64
	anchor := span.start
	switch w.relation {
	case during:
		return span
	case before:
		return interval{earliest, span.start}
	case after:
		return interval{span.end, latest}
	case from:
		return interval{span.start, latest}
	case through:
		return interval{earliest, span.end}
	case distanceBefore:
		switch edge := anchor.plus(-w.count, w.unit); w.comparison {
		case opLess:
			return interval{edge + 1, anchor + 1}
		case opLessOrEqual:
			return interval{edge, anchor + 1}
		case opGreater:
			return interval{earliest, edge}
		case opGreaterOrEqual:
			return interval{earliest, edge + 1}
		default:
			return w.unit.around(edge)
		}
	}
	switch edge := anchor.plus(w.count, w.unit); w.comparison {
	case opLess:
		return interval{anchor, edge}
	case opLessOrEqual:
		return interval{anchor, edge + 1}
	case opGreater:
		return interval{edge + 1, latest}
	case opGreaterOrEqual:
		return interval{edge, latest}
	default:
		return w.unit.around(edge)
	}
}
