package pql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/value"
)

// hint says what a clause was probably meant to be, or returns "". An event may lack any field and
// have any kind in it, so these slips cannot be refused when a rule is added.
func (x *explainer) hint(n *node, held bool) string {
	switch {
	case n.op == opIsNull:
		return cmp.Or(x.slipUnder(n), x.hintOnPaths(n))
	case held && n.negative && n.op == opEqual:
		return x.hintOnKinds(n)
	case held && n.op.isOrdering():
		return x.hintOnKinds(n)
	case held:
		return ""
	case (n.op == opFilter || n.op == opExists || n.op == opForall) && len(n.args) > 1:
		list := elements(x.eval(&n.args[0]))
		if len(list) == 0 {
			return cmp.Or(x.slipUnder(&n.args[0]), x.hintOnPaths(&n.args[0]))
		}
		x.bind(n.slot, list[0])
		return x.hintWithin(&n.args[1])
	case !n.op.isTest():
		if v := x.eval(n); kindOfValue(v)&(aString|aNumber|anObject) != 0 {
			return fmt.Sprintf("%s is %s, which never holds; to test that it is there, write %[1]s != null", x.spelling(n), kindOfValue(v))
		}
		return cmp.Or(x.slipUnder(n), x.hintOnPaths(n))
	}
	return cmp.Or(x.slipUnder(n), x.hintOnPaths(n), x.hintOnKinds(n), x.hintOnNull(n))
}

func (x *explainer) spelling(n *node) string { return shorten(x.text[n.start:n.end]) }

// hintWithin gives the first hint on the parts of an element's condition.
func (x *explainer) hintWithin(n *node) (hint string) {
	if n.op != opAnd && n.op != opOr {
		return x.hint(n, x.holds(n))
	}
	for i := 0; i < len(n.args) && hint == ""; i++ {
		hint = x.hintWithin(&n.args[i])
	}
	return hint
}

// hintOnPaths looks under n for a field that is missing while something like it is there.
func (x *explainer) hintOnPaths(n *node) (hint string) {
	if n.op == opPath {
		if holder, steps := x.deadEnd(n); steps != nil {
			hint = x.hintOnStep(n, holder, steps)
		}
		return hint
	}
	operands := n.args
	if n.op.binds() {
		operands = operands[:1] // the rest needs an element
	}
	for i := 0; i < len(operands) && hint == ""; i++ {
		hint = x.hintOnPaths(&operands[i])
	}
	return hint
}

// deadEnd follows a path to the value that lacks its next step. It returns no steps if there is none.
func (x *explainer) deadEnd(n *node) (holder value.Value, steps path) {
	if holder = x.event; n.slot != eventSlot {
		holder = x.slots[n.slot]
	}
	for steps = n.data.(path); len(steps) > 0 && holder != nil; steps = steps[1:] {
		next := x.step(holder, steps[0])
		if next == nil {
			return holder, steps
		}
		holder = next
	}
	return nil, nil
}

// keysOf lists the first keys of an object, or of an array's first one.
func (x *explainer) keysOf(holder value.Value) (object *value.Object, keys []string) {
	x.anyOf(holder, func(v value.Value) (found bool) {
		object, found = v.(*value.Object)
		return found
	})
	for i := range min(object.Len(), mostKeys) {
		key, _ := object.At(i)
		keys = append(keys, key)
	}
	x.spend(stepsToCollect * len(keys))
	return object, keys
}

// mostKeys bounds the keys that are searched for a hint.
const mostKeys = 1000

// hintOnStep is for a path whose remaining steps lead nowhere from holder.
func (x *explainer) hintOnStep(n *node, holder value.Value, steps path) string {
	key := steps[0]
	if kindOfValue(holder)&(anArray|aString) != 0 && slices.Contains([]string{"length", "size", "count"}, key) {
		return fmt.Sprintf("%s has no field %s; write .length()", kindOfValue(holder), key)
	}
	if text, ok := holder.(string); ok && strings.HasPrefix(text, `{"`) {
		return fmt.Sprintf("%s is looked for in text that holds JSON; parse that in the topic's transform", quoteName(key))
	}
	object, keys := x.keysOf(holder)
	if _, isNull := object.Get(key); isNull {
		return ""
	}
	if dotted := strings.Join(steps, "."); slices.Contains(keys, dotted) {
		return "the dots are part of the field's name; write " + quoteName(dotted)
	}
	if near := diag.Nearest(key, keys); near != "" && len(key) >= 5 {
		return fmt.Sprintf("there is no field %s; did you mean %s?", quoteName(key), quoteName(near))
	}
	if n.slot != eventSlot && len(steps) == len(n.data.(path)) && x.step(x.event, key) != nil {
		return fmt.Sprintf("the element has no field %s; the event's is $1.%[1]s", quoteName(key))
	}
	for _, outer := range keys {
		if inner, ok := x.step(object, outer).(*value.Object); ok && x.step(inner, key) != nil {
			return fmt.Sprintf("there is no field %s; did you mean %s.%[1]s?", quoteName(key), quoteName(outer))
		}
	}
	return ""
}

// hintOnKinds is for operands that are there, but are not what the test takes them for.
func (x *explainer) hintOnKinds(n *node) string {
	subject := x.firstOf(&n.args[0])
	text, isText := subject.(string)
	name := x.spelling(&n.args[0])
	if n.args[0].op == opCount && kindOfValue(x.eval(&n.args[0].args[0])) == aString {
		return "count() takes text for an array of one; for its characters write .length()"
	}
	switch {
	case subject == nil:
		return ""
	case n.op == opLessOrEqual && x.liesWithinDay(subject, &n.args[1]):
		return "a day stands for its start; to take in all of it, write < and the next day"
	case n.op == opEqual && isText && x.inNetwork(text, networksAmong([]value.Value{n.args[1].data})):
		return "= compares text; for an address in a network write in, or .inNetwork(...)"
	case n.op == opOccurs || len(n.args) > 1 && kindsOf(&n.args[1]) == aTime:
		if _, ok := x.timestamp(subject); !ok {
			return name + ` is not a time; that needs a date that starts with its year, and a zone such as Z or +01:00 or none`
		}
		return ""
	case opLike <= n.op && n.op <= opInNetwork && !isText:
		return fmt.Sprintf("%s is %s, and this test takes text", name, kindOfValue(subject))
	case n.op == opLike && strings.Contains(string(n.data.(likePattern)), "*"):
		return "like takes % for any run of characters, not *"
	case len(n.args) < 2:
		return ""
	}
	other := x.firstOf(&n.args[1])
	otherText, otherIsText := other.(string)
	switch {
	case other == nil && isText && slices.ContainsFunc(append(slices.Clip(n.args[1].args), n.args[1]), func(name node) bool { return x.text[name.start:name.end] == text }):
		return fmt.Sprintf("without quotes, %s is a field; write %[1]q", shorten(text))
	case isText && isNumber(other) && x.toNumber(text) != nil:
		return fmt.Sprintf("%s is text; write %[1]s.toNumber()", name)
	case isText && isNumber(other) && hasLayout(text, "0000-00-00"):
		return name + " is a date, and a number beside it is no time; write a date, or use occurs"
	case isText && kindOfValue(other) == aBoolean && strings.EqualFold(text, value.Text(other)):
		return fmt.Sprintf("%s is text; write %q", name, text)
	case !isText && otherIsText && (x.toNumber(otherText) != nil && isNumber(subject) || otherText == value.Text(subject == true)):
		return fmt.Sprintf("%s is %s; drop the quotes", name, kindOfValue(subject))
	case isText && otherIsText && !n.negative:
		return x.hintOnTexts(n, text, otherText)
	}
	return ""
}

// liesWithinDay reports whether a time is past the start of the day that n names.
func (x *explainer) liesWithinDay(v value.Value, n *node) bool {
	span, isSpan := x.span(n)
	t, isTime := x.timestamp(v)
	return isSpan && isTime && span.start < t && t < span.end
}

func (x *explainer) hintOnTexts(n *node, subject, other string) string {
	first, isTime := x.dateTime(subject)
	second, otherIsTime := parseDate(other)
	switch {
	case n.op == opEqual && isTime && otherIsTime && (first.instant == second.instant || !second.hasTime && day.start(first.instant) == second.instant):
		return "= compares text; for times write occurs, as in: at occurs date(2026, 3, 18)"
	case subject != other && norm.NFC.String(subject) == norm.NFC.String(other):
		return fmt.Sprintf("the event has these letters in another Unicode form, %+q; normalise it in the topic's transform", shorten(subject))
	case (n.op == opEqual || n.op == opIn) && strings.EqualFold(subject, other):
		return fmt.Sprintf("the letter case differs; .equals(%q, false) ignores it", shorten(other))
	case opStartsWith <= n.op && n.op <= opEquals && !n.ignoreCase && x.fits(n.op, subject, other, true):
		return "the letter case differs; a last argument false ignores it"
	case n.op == opIn && strings.Contains(other, subject) && kindOfValue(x.eval(&n.args[1])) == aString:
		return "in looks among an array's elements; for a part of a text write .contains(...)"
	case n.op == opIncludes && strings.Contains(subject, other) && kindOfValue(x.eval(&n.args[0])) == aString:
		return "includes looks among an array's elements; for a part of a text write .contains(...)"
	case n.op.isOrdering() && x.toNumber(subject) != nil && x.toNumber(other) != nil:
		return "text is ordered letter by letter; to order numbers write .toNumber()"
	}
	return ""
}

func (x *explainer) hintOnNull(n *node) string {
	if n.negative && x.eval(&n.args[0]) == nil {
		return "every test on a missing field is false; not (...) around the positive test holds for it too"
	}
	return ""
}

// firstOf is an operand's value or, if that is an array, its first element.
func (x *explainer) firstOf(n *node) (first value.Value) {
	if n.op != opUnitSpan {
		x.anyOf(x.eval(n), func(v value.Value) bool {
			first = v
			return true
		})
	}
	return first
}
