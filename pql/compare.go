package pql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/value"
)

// equality evaluates =, in and their negative tests.
func (e *evaluator) equality(n *node) bool {
	left, right := e.eval(&n.args[0]), e.eval(&n.args[1])
	if left == nil || right == nil {
		return false
	}
	if n.op == opEqual && (n.args[0].op.isDay() || n.args[1].op.isDay()) {
		return e.onDay(n, left, right) != n.negative
	}
	if listed := listedNetworks(n); listed != nil && e.inNetwork(left, listed) {
		return !n.negative
	}
	left = e.narrowTest(n, left)
	if n.op == opIn {
		return e.in(left, elements(right), n.data.(*valueSet)) != n.negative
	}
	return e.equal(left, right) != n.negative
}

// onDay is = beside a day such as today, which any time of that day equals.
func (e *evaluator) onDay(n *node, left, right value.Value) bool {
	if !n.args[1].op.isDay() {
		left, right = right, left
	}
	return e.anyOf(left, func(v value.Value) bool {
		t, ok := e.timestamp(v)
		return ok && day.start(t) == right
	})
}

func (e *evaluator) equal(a, b value.Value) bool {
	_, aIsList := a.([]value.Value)
	_, bIsList := b.([]value.Value)
	if aIsList && bIsList {
		return e.same(a, b)
	}
	if bIsList {
		a, b = b, a
	}
	return e.anyOf(a, func(element value.Value) bool { return e.equalOne(element, b) })
}

// equalOne is sameness, except that a time equals any timestamp that names it.
func (e *evaluator) equalOne(a, b value.Value) bool {
	if isInstant(a) || isInstant(b) {
		order, ok := e.compare(a, b)
		return ok && order == 0
	}
	return e.same(a, b)
}

// in reports whether v, or any element of it, is in list. set holds the list, or is nil.
func (e *evaluator) in(v value.Value, list []value.Value, set *valueSet) bool {
	if several, _ := v.([]value.Value); set == nil && len(several) > shortList && len(list) > shortList {
		if !slices.ContainsFunc(list, isInstant) {
			set = e.setOf(list)
		}
	}
	return e.anyOf(v, func(wanted value.Value) bool {
		if set != nil && !isInstant(wanted) {
			return set.has(e, wanted)
		}
		return slices.ContainsFunc(list, func(element value.Value) bool { return e.equalOne(wanted, element) })
	})
}

// same reports whether a and b have the same kind and value.
func (e *evaluator) same(a, b value.Value) bool {
	e.spend(1)
	a, b = e.read(a), e.read(b)
	switch a := a.(type) {
	case nil, bool, instant:
		return a == b
	case string:
		b, ok := b.(string)
		if !ok || len(a) != len(b) {
			return false
		}
		e.spend(len(a) / bytesPerStep)
		return a == b
	case []value.Value:
		b, ok := b.([]value.Value)
		return ok && slices.EqualFunc(a, b, e.same)
	case *value.Object:
		b, ok := b.(*value.Object)
		return ok && e.sameMembers(a, b)
	}
	order, ok := e.compareNumbers(a, b)
	return ok && order == 0
}

func (e *evaluator) sameMembers(a, b *value.Object) bool {
	if a.Len() != b.Len() {
		return false
	}
	for i := range a.Len() {
		key, member := a.At(i)
		e.spendOnText(len(key))
		if other, ok := b.Get(key); !ok || !e.same(member, other) {
			return false
		}
	}
	return true
}

// ordered reports whether the comparison holds for any pair from the two sides.
func (e *evaluator) ordered(o op, left, right value.Value) bool {
	several, _ := left.([]value.Value)
	if len(several) > shortList && !e.anyOf(left, isInstant) {
		right = e.likeliest(o, right)
	}
	return e.anyOf(left, func(a value.Value) bool {
		return e.anyOf(right, func(b value.Value) bool {
			order, ok := e.compare(a, b)
			return ok && o.accepts(order)
		})
	})
}

// likeliest cuts the right side of a comparison down to its most favourable value for
// each way of ordering, so that two long arrays need not be tried in pairs.
func (e *evaluator) likeliest(o op, right value.Value) value.Value {
	const ofNumbers, ofTimes, ofPlainTexts, ofTimeTexts, ofTimeTextsAsText = 0, 1, 2, 3, 4
	best := make([]value.Value, 5)
	offer := func(class int, v value.Value) {
		if order, ok := e.compare(best[class], v); !ok || o.accepts(order) {
			best[class] = v
		}
	}
	e.anyOf(right, func(v value.Value) bool {
		text, isText := v.(string)
		switch _, isTime := e.dateTime(text); {
		case isTime:
			offer(ofTimeTexts, v)
			// Beside other text, it is ordered as text.
			if earlier, ok := best[ofTimeTextsAsText].(string); !ok || o.accepts(strings.Compare(earlier, text)) {
				best[ofTimeTextsAsText] = v
			}
		case isText:
			offer(ofPlainTexts, v)
		case isInstant(v):
			offer(ofTimes, v)
		case isNumber(v):
			offer(ofNumbers, v)
		}
		return false
	})
	return best
}

// compare orders two numbers, two strings, or a time and a timestamp.
func (e *evaluator) compare(a, b value.Value) (order int, ok bool) {
	if isInstant(a) || isInstant(b) {
		x, xOK := e.timestamp(a)
		y, yOK := e.timestamp(b)
		return cmp.Compare(x, y), xOK && yOK
	}
	if x, isString := a.(string); isString {
		y, ok := b.(string)
		if first, isTime := e.dateTime(x); isTime {
			if second, isTime := e.dateTime(y); isTime {
				return first.compare(second), true
			}
		}
		e.spendOnText(min(len(x), len(y)))
		return strings.Compare(x, y), ok // UTF-8 sorts by code point
	}
	return e.compareNumbers(a, b)
}

// A timeLiteral is the side of an ordering that is literal text and names a date. It is read
// once, and it makes a number on the other side a timestamp.
type timeLiteral struct {
	side int // in the node's args
	text string
	moment
}

func timeLiteralOf(ordering *node) *timeLiteral {
	for side := range ordering.args {
		if text, ok := literalOf[string](&ordering.args[side]); ok {
			if m, ok := parseDate(text); ok {
				return &timeLiteral{side, text, m}
			}
		}
	}
	return nil
}

func (e *evaluator) orderedByTime(n *node, literal *timeLiteral) bool {
	o := n.op
	if literal.side == 0 {
		o = o.mirrored()
	}
	return e.anyOf(e.eval(&n.args[1-literal.side]), func(v value.Value) bool {
		text, isText := v.(string)
		if m, isTime := e.dateTime(text); isTime && literal.hasTime {
			return o.accepts(m.compare(literal.moment))
		}
		t, isTime := e.timestamp(v)
		// A date alone is compared with the date that a text shows, in that text's own zone.
		if isText && (!isTime || !literal.hasTime && hasLayout(text, "0000"+literal.text[4:5])) {
			return o.accepts(strings.Compare(text, literal.text))
		}
		return isTime && o.accepts(cmp.Compare(t, literal.instant))
	})
}
