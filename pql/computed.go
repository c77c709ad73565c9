package pql

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/value"
)

// A computation gives the values of a field that the scanner cannot see, such as lines.sum(price).
// It is evaluated at most once for an event, however many rules have it, and only if the search comes to it.
type computation struct {
	subject *node
	reading reading
	since   *node // for asTimes: the time from which they are counted, or nil for 1970
	// passesWithout makes any term hold if there is no value for it to look at, as the negation of a test does.
	passesWithout bool
	needs         *field // a scanned field without which there are no values; the event, if there is none
}

// A reading turns a subject's values into those that terms look up.
type reading uint8

const (
	asTheyAre     reading = iota
	asTimes               // milliseconds, as numbers
	asTimesOrText         // the same, but other text lies before or after all times, as it does beside a literal date
	asAddresses           // the keys of IP addresses, as text
	asKeys                // those of [keyOf], as text
)

func (f *field) passesWithout() bool { return f.computation != nil && f.computation.passesWithout }

// computed returns the field for a computation. Inside a filter, its values are those for every element.
// It returns nil if the subject reads nothing of the event.
func (a *analyzer) computed(c computation) *field {
	if !c.subject.has(opPath) || c.since != nil && !a.isClosed(c.since) {
		return nil
	}
	for slot := len(a.slots) - 1; slot >= 0; slot-- {
		if !readsSlot(c.subject, int32(slot)) {
			continue
		}
		if c.passesWithout { // One element may have no value while another has.
			return nil
		}
		binder, each := a.slots[slot].binder, opMap
		if binder.op == opLet {
			each = opLet
		}
		c.subject = &node{op: each, slot: binder.slot, args: []node{binder.args[0], *c.subject}}
	}
	var name strings.Builder
	fmt.Fprint(&name, c.reading, c.passesWithout)
	writeForm(&name, c.subject)
	writeForm(&name, c.since)
	f := a.use(a.fields.computed, name.String())
	if f.computation == nil {
		if c.needs = a.fields.event; !c.passesWithout && c.reading != asKeys {
			c.needs = a.needed(c.subject)
		}
		f.computation = &c
	}
	return f
}

// isClosed reports whether n reads no variable of the forms around it.
func (a *analyzer) isClosed(n *node) bool {
	for slot := range a.slots {
		if readsSlot(n, int32(slot)) {
			return false
		}
	}
	return true
}

// readsSlot reports whether n reads a slot that is filled outside it.
func readsSlot(n *node, slot int32) bool {
	args := n.args
	if n.op.binds() && n.slot <= slot {
		args = args[:1]
	}
	return n.op == opPath && n.slot == slot || slices.ContainsFunc(args, func(arg node) bool { return readsSlot(&arg, slot) })
}

// needed is a field whose absence leaves n without values.
func (a *analyzer) needed(n *node) *field {
	switch {
	case n.op == opPath:
		return a.fields.at(n.data.(path))
	case n.op.isArithmetic(), n.op == opConcat:
		for i := range n.args {
			if f := a.needed(&n.args[i]); f != a.fields.event {
				return f
			}
		}
	case n.op == opLength && n.args[0].op != opPath: // What is left of null may be an empty array, which has a length.
	case n.op == opMember, n.op == opGet, opToNumber <= n.op && n.op <= opValues, n.op == opFilter, n.op == opMap, opAverage <= n.op && n.op <= opMax:
		return a.needed(&n.args[0])
	}
	return a.fields.event
}

// writeForm writes a text that only forms of one meaning share, however they were spelt.
func writeForm(out *strings.Builder, n *node) {
	if n == nil {
		return
	}
	fmt.Fprint(out, "(", n.op, n.ignoreCase, n.negative, n.slot)
	switch data := n.data.(type) {
	case nil, variables, *valueSet, *timeLiteral, *time.Location: // These follow from the operands.
	case *pattern:
		fmt.Fprintf(out, " %q %d", data.regexp, data.group)
	case *when:
		fmt.Fprint(out, *data)
	default:
		if n.op == opLiteral {
			fmt.Fprintf(out, " %T%s", data, value.Marshal(data))
		} else {
			fmt.Fprintf(out, " %#v", data)
		}
	}
	for i := range n.args {
		writeForm(out, &n.args[i])
	}
	out.WriteString(")")
}

// compute fills in the sighting of a computed field. The work is no one rule's, so it is kept linear in the event.
// What needs more is left unknown, and its rules are then evaluated under their own limits.
func (s *search) compute(f *field) *sighting {
	seen := &s.sightings[f.id]
	if seen.field != nil {
		return seen
	}
	seen.field, s.computed = f, append(s.computed, f.id)
	c, e, first := f.computation, &s.evaluator, len(s.scalars)
	e.work = 1000 + 16*len(s.data)
	finished := withinLimit(func() {
		var origin instant
		if c.since != nil {
			var ok bool
			if origin, ok = e.timestamp(e.eval(c.since)); !ok {
				return
			}
		}
		seen.unknown = e.anyOf(e.eval(c.subject), func(v value.Value) bool { return !s.note(c, v, origin) })
	})
	seen.scalars = s.scalars[first:]
	seen.unknown = seen.unknown || !finished || c.passesWithout && len(seen.scalars) == 0
	if c.reading == asKeys && len(seen.scalars) > shortList {
		seen.scalars = seen.scalars[:shortList] // Each excluded value is compared with all of these, and fewer only add candidates.
	}
	return seen
}

// note adds the scalar for one value, if it has one. It reports false for a value that terms cannot judge.
func (s *search) note(c *computation, v value.Value, origin instant) bool {
	e, noted := &s.evaluator, scalar{number: math.NaN()}
	if number := e.number(v); number != nil {
		v = number
	}
	text, isText := v.(string)
	switch c.reading {
	case asTimes, asTimesOrText:
		if t, ok := e.timestamp(v); ok {
			noted.number = float64(t - origin)
		} else if !isText || c.reading == asTimes {
			return true
		} else if noted.number = beyondDates(text); math.IsNaN(noted.number) || c.passesWithout {
			return false
		}
	case asAddresses:
		address, ok := e.address(text)
		if !ok {
			return true
		}
		noted.text = addressKey(address)
	case asKeys:
		key, ok := keyOf(v)
		if !ok {
			return true
		}
		e.spendOnText(len(key))
		noted.text = []byte(key)
	case asTheyAre:
		if isInstant(v) { // It equals every spelling of its time.
			return false
		}
		if noted.hash, noted.number = exactHash(v), nearestFloat(v); isText {
			e.spendOnText(len(text))
			noted.text = []byte(text)
		}
	}
	s.scalars = append(s.scalars, noted)
	return true
}
