package pql

import "math"

// A timeTest is a test of a subject's timestamps against spans, in the form of occurs.
type timeTest struct {
	subject *node
	when    when
	first   *node // the span
	last    *node // the second span of between, or nil
	reading reading
	slack   int64 // how many milliseconds the test may differ from that form
}

var relations = map[op]relation{opEqual: during, opLess: before, opLessOrEqual: before, opGreater: from, opGreaterOrEqual: from}

// timeTestOf reads occurs, and a comparison with a time or with literal text that is a date.
func timeTestOf(n *node) (timeTest, bool) {
	if n.op == opOccurs {
		test := timeTest{subject: &n.args[0], when: *n.data.(*when), first: &n.args[1], reading: asTimes}
		if len(n.args) > 2 {
			test.last = &n.args[2]
		}
		return test, true
	}
	if n.op != opEqual && !n.op.isOrdering() {
		return timeTest{}, false
	}
	literal, _ := n.data.(*timeLiteral)
	for side, o := range []op{n.op.mirrored(), n.op} {
		test := timeTest{subject: &n.args[1-side], when: when{relation: relations[o], unequal: n.negative}, first: &n.args[side], reading: asTimes}
		if literal != nil && literal.side == side {
			if test.reading = asTimesOrText; !literal.hasTime { // Text then counts as the date that it shows, in its own zone.
				test.slack = day.milliseconds
			}
			return test, true
		}
		if literal == nil && kindsOf(test.first) == aTime {
			return test, true
		}
	}
	return timeTest{}, false
}

// beyondDates places text that is no timestamp, which is ordered as text beside a literal date. It
// gives NaN for text that starts with a digit, which may lie anywhere among them.
func beyondDates(text string) float64 {
	switch {
	case text < "0":
		return math.Inf(-1)
	case text[0] > '9':
		return math.Inf(1)
	}
	return math.NaN()
}

// timeTerms returns terms that hold if the test does, or if negated is set, if it does not.
func (a *analyzer) timeTerms(test timeTest, negated bool) []term {
	if test.last != nil {
		if negated {
			return nil
		}
		start, end := test, test
		start.when.relation, start.last = from, nil
		end.when.relation, end.first, end.last = through, test.last, nil
		return joinBounds(a.timeTerms(start, false), a.timeTerms(end, false))
	}
	if text, ok := literalOf[string](test.first); ok && test.reading == asTimesOrText && !math.IsNaN(beyondDates(text)) {
		return nil // A date that starts with its weekday lies among other text.
	}
	since, span, slack, ok := spanOf(test.first)
	if !ok {
		return nil
	}
	wanted, slack := test.when.interval(span), slack+test.slack
	if since != nil {
		slack += test.when.slack()
	}
	if since == test.first && kindsOf(since) != aTime && test.when.relation.readsEnd() {
		slack += day.milliseconds // The field may hold a date alone, which is a whole day.
	}
	b := bounds[float64]{edgeOf(wanted.start, -slack), edgeOf(wanted.end, slack)}
	switch {
	case test.when.unequal == negated:
	case math.IsInf(b.low, 0):
		b = bounds[float64]{edgeOf(wanted.end, -slack-1), math.Inf(1)}
	case math.IsInf(b.high, 0):
		b = bounds[float64]{math.Inf(-1), edgeOf(wanted.start, slack+1)}
	default:
		return nil // Nearly every time lies outside a span.
	}
	if f := a.computed(computation{subject: test.subject, reading: test.reading, since: since, passesWithout: negated}); f != nil {
		return rangeTerm(f, b)
	}
	return nil
}

func joinBounds(start, end []term) []term {
	if len(start) == 1 && len(end) == 1 && start[0].field == end[0].field {
		start[0].numbers = start[0].numbers.within(end[0].numbers)
		return start
	}
	return append(start, end...)
}

func edgeOf(t instant, slack int64) float64 {
	switch t {
	case math.MinInt64:
		return math.Inf(-1)
	case math.MaxInt64:
		return math.Inf(1)
	}
	return float64(int64(t) + slack)
}

var theClock = node{op: opNow}

// spanOf gives a span in milliseconds from the time that since gives, or from 1970 if that is nil.
// The span is where it lies if that time is the start of 1970, and at any other it is within slack of there.
func spanOf(n *node) (since *node, span interval, slack int64, ok bool) {
	switch n.op {
	case opLiteral, opDate:
	case opDay:
		since, slack = &theClock, day.milliseconds
	case opUnitSpan:
		since, slack = &theClock, 2*n.data.(unitSpan).unit.longest()
	default:
		return n, interval{0, 1}, 0, true
	}
	span, ok = unmetered().span(n)
	return since, span, slack, ok
}

// slack is how much the place of a distance's ends can depend on the time from which it is counted.
func (w *when) slack() (milliseconds int64) {
	if w.unit.months > 0 {
		milliseconds = 10 * day.milliseconds // Months differ in length, and so do runs of them.
	}
	if w.comparison == opEqual {
		milliseconds += w.unit.longest()
	}
	return milliseconds
}
