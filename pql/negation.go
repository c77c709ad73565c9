package pql

import (
	"hash/maphash"
	"math"
	"strconv"

	"github.com/pollen-flow/pollen/value"
)

// negation returns terms that all hold whenever n does not.
func (a *analyzer) negation(n *node) []term {
	switch {
	case n.op == opNot:
		return a.condition(&n.args[0])
	case n.op == opOr:
		return a.conjunction(n, a.negation)
	case n.op == opAnd:
		return disjunction(n, a.negation)
	case n.op == opIsNull && !n.negative:
		return presence(a.fieldOf(&n.args[0]))
	case n.op == opIsNull, n.op == opPath:
		return a.outcome(n, false)
	case !n.op.isTest() || n.op.binds():
		return nil
	}
	if test, ok := timeTestOf(n); ok {
		return a.timeTerms(test, true)
	}
	subject, o, literal := operandsOf(n)
	switch {
	case !n.negative && !o.isOrdering():
		return a.exclusions(n)
	case literal == nil || n.op == opIn && o == opIncludes || listedNetworks(n) != nil:
		return nil
	case !n.negative:
		o = o.mirrored() // Terms include their bounds, so that is the opposite.
	}
	// A negative test fails if its subject fits or is null, and an ordering if its subject is on the other side or has no order.
	if f := a.computed(computation{subject: subject, passesWithout: true}); f != nil {
		return fieldTerms(f, n, o, literal)
	}
	return nil
}

// outcome is the term that a test has an outcome, for one that no literal tells apart from another rule's.
func (a *analyzer) outcome(test *node, outcome bool) []term {
	if f := a.computed(computation{subject: &node{op: opNot, args: []node{*test}}}); f != nil {
		return exactTerm(f, !outcome)
	}
	return nil
}

// exclusions are the terms that hold if no value of a test's subject is one of its literals.
func (a *analyzer) exclusions(n *node) (terms []term) {
	subject, o, literal := operandsOf(n)
	if o != opIn && (o != opEqual || !isScalar(literal)) || literal == nil || !a.isClosed(subject) {
		return nil // Another element of a filter may well have the value.
	}
	f := a.computed(computation{subject: subject, reading: asKeys})
	for _, excluded := range elements(literal) {
		if key, ok := keyOf(excluded); ok && f != nil {
			t := newTerm(f, shape{kind: exclusion}, maphash.String(seed, key))
			t.detail = &detail{texts: bounds[string]{key, key}}
			terms = append(terms, t)
		}
	}
	return terms
}

// keyOf gives a text that only equal values share. A hash would not do, since an exclusion is never checked again.
func keyOf(v value.Value) (string, bool) {
	switch v := v.(type) {
	case string:
		return `"` + v, true
	case bool:
		return strconv.FormatBool(v), true
	case int64:
		return strconv.FormatInt(v, 10), true
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), math.Abs(v) < 1<<53
	}
	return "", false
}
