package pql

import (
	"slices"

	"github.com/pollen-flow/pollen/value"
)

// An analyzer finds the terms of one rule.
type analyzer struct {
	fields *fieldTable
	use    func(parent *field, name string) *field
	slots  []binding
}

// A binding is what is known of the values that fill a slot.
type binding struct {
	field  *field // where they come from, or nil
	binder *node
}

// isElement reports whether each value is one element, where let would bind a whole array.
func (b binding) isElement() bool { return b.binder.op != opLet }

// analyze returns a rule's terms. It calls use for each step of each path, always
// in the same way, to get the step's field.
func analyze(r *Rule, fields *fieldTable, use func(parent *field, name string) *field) []term {
	a := analyzer{fields: fields, use: use}
	a.usePaths(&r.root)
	return slices.Clone(prioritize(a.condition(&r.root)))
}

// usePaths makes the scanner note every path that is read from the event.
func (a *analyzer) usePaths(n *node) {
	if n.op == opPath && n.slot == eventSlot {
		a.descend(a.fields.event, n.data.(path))
	}
	for i := range n.args {
		a.usePaths(&n.args[i])
	}
}

// descend returns the field that steps lead to, or nil if f is nil.
func (a *analyzer) descend(f *field, steps path) *field {
	for _, key := range steps {
		if f == nil {
			break
		}
		f = a.use(f, key)
	}
	return f
}

// fieldOf returns the field of a plain path, or nil.
func (a *analyzer) fieldOf(n *node) *field {
	switch {
	case n.op != opPath:
		return nil
	case n.slot != eventSlot:
		return a.descend(a.slots[n.slot].field, n.data.(path))
	}
	return a.fields.at(n.data.(path))
}

// source returns the field that n's elements come from, or nil, and the terms
// that hold if there is an element.
func (a *analyzer) source(n *node) (*field, []term) {
	switch n.op {
	case opHistory:
		return a.fields.event, nil
	case opMember:
		f, terms := a.source(&n.args[0])
		return a.descend(f, n.data.(path)), terms
	case opHead, opDistinct, opTopN, opBottomN:
		return a.source(&n.args[0])
	case opFilter:
		return a.selection(n)
	}
	return a.fieldOf(n), nil
}

// selection is source for the elements that satisfy a filter or quantifier.
func (a *analyzer) selection(n *node) (*field, []term) {
	f, terms := a.source(&n.args[0])
	if len(n.args) > 1 {
		terms = append(terms, a.body(n, f)...)
	}
	return f, terms
}

func (a *analyzer) body(binder *node, bound *field) []term {
	a.slots = append(a.slots, binding{bound, binder})
	terms := a.condition(&binder.args[1])
	a.slots = a.slots[:binder.slot]
	return terms
}

// condition returns terms that all hold whenever n does.
func (a *analyzer) condition(n *node) []term {
	switch n.op {
	case opAnd:
		return a.conjunction(n, a.condition)
	case opOr:
		return disjunction(n, a.condition)
	case opLet:
		return a.body(n, a.fieldOf(&n.args[0]))
	case opExists:
		return orPresence(a.selection(n))
	case opNot:
		return a.negation(&n.args[0])
	case opIsNull:
		if !n.negative {
			return a.outcome(n, true)
		}
	}
	if !n.op.isTest() {
		return orPresence(a.source(n))
	}
	if n.negative {
		return append(presence(a.fieldOf(&n.args[0])), a.exclusions(n)...)
	}
	if terms := a.test(n); len(terms) > 0 {
		return terms
	}
	return presence(a.fieldOf(&n.args[0])) // every other test is false on null
}

func orPresence(f *field, terms []term) []term {
	if len(terms) == 0 {
		return presence(f)
	}
	return terms
}

func disjunction(n *node, termsOf func(*node) []term) []term {
	branches := make([][]term, len(n.args))
	for i := range n.args {
		branches[i] = termsOf(&n.args[i])
	}
	return anyOneOf(branches)
}

// conjunction joins the terms that termsOf gives for a node's operands, and two bounds on a field into one range.
func (a *analyzer) conjunction(n *node, termsOf func(*node) []term) []term {
	terms := make([]term, 0, len(n.args))
	type rangeKey struct {
		field *field
		kind  termKind
		slot  int32 // of the element that is tested, or eventSlot
	}
	ranges := map[rangeKey]int{} // places in terms
	for i := range n.args {
		for _, t := range termsOf(&n.args[i]) {
			if t.kind != spreadRange && t.kind != textRange {
				terms = append(terms, t)
				continue
			}
			key := rangeKey{t.field, t.kind, a.elementTested(&n.args[i], &t)}
			at, again := ranges[key]
			if !again {
				ranges[key] = len(terms)
				terms = append(terms, t)
				continue
			}
			joined := &terms[at]
			if joined.numbers, joined.texts = joined.numbers.within(t.numbers), joined.texts.within(t.texts); key.slot != eventSlot {
				joined.kind = elementRange
			}
		}
	}
	return terms
}

// elementTested is the slot of the element whose own field a comparison bounds by t, or else eventSlot.
func (a *analyzer) elementTested(comparison *node, t *term) int32 {
	subject, _, _ := sides(comparison)
	if t.kind != spreadRange || t.field.computation != nil || subject == nil || subject.op != opPath || subject.slot == eventSlot {
		return eventSlot
	}
	if len(subject.data.(path)) != 1 || !a.slots[subject.slot].isElement() {
		return eventSlot
	}
	return subject.slot
}

// sides turns a comparison with a literal so that the literal is on the right.
// The subject is nil for any other node.
func sides(n *node) (subject *node, o op, literal value.Value) {
	switch {
	case n.op < opEqual || n.op > opGreaterOrEqual:
	case n.args[1].op == opLiteral:
		return &n.args[0], n.op, n.args[1].data
	case n.args[0].op == opLiteral:
		return &n.args[1], n.op.mirrored(), n.args[0].data
	}
	return nil, n.op, nil
}

// operandsOf takes a test apart, with its literal on the right. The literal is nil if there is none.
func operandsOf(n *node) (subject *node, o op, literal value.Value) {
	switch subject, o, literal = sides(n); {
	case subject != nil:
		return subject, o, literal
	case o == opIn && n.args[0].op == opLiteral:
		return &n.args[1], opIncludes, n.args[0].data
	case len(n.args) > 1 && n.args[1].op == opLiteral:
		literal = n.args[1].data
	}
	return &n.args[0], o, literal
}

// test returns the terms of a positive test against literals.
func (a *analyzer) test(n *node) []term {
	if n.op == opForall || n.op == opSubsetOf { // these hold for an empty array
		return nil
	}
	if test, ok := timeTestOf(n); ok {
		return a.timeTerms(test, false)
	}
	if all, ok := n.data.(networks); ok {
		return a.networkTerms(&n.args[0], all)
	}
	if listed := listedNetworks(n); listed != nil {
		return anyOneOf([][]term{a.valueTerms(n), a.networkTerms(&n.args[0], listed)})
	}
	return a.valueTerms(n)
}

// valueTerms is test for the tests that read their subject's values as they are.
func (a *analyzer) valueTerms(n *node) []term {
	subject, o, literal := operandsOf(n)
	if subject.op == opCount && (o == opEqual || o.isOrdering()) {
		if order, ok := value.CompareNumbers(int64(0), literal); ok && !o.accepts(order) {
			if _, terms := a.source(&subject.args[0]); len(terms) > 0 {
				return terms
			}
		}
	}
	f, terms := a.source(subject)
	if subject.op == opRegexGroup {
		if text, _ := a.source(&subject.args[0]); text != nil {
			terms = subject.data.(*pattern).terms(text)
		}
	}
	if f == nil && isWorthComputing(n, literal) {
		f = a.computed(computation{subject: subject})
	}
	if f == nil {
		return nil
	}
	own := fieldTerms(f, n, o, literal)
	if len(own) == 0 || len(terms) == 0 {
		return own // without a term of its own, the test may hold for an empty array
	}
	return append(terms, own...)
}

// isWorthComputing reports whether a test has a literal to file its subject's value under.
func isWorthComputing(n *node, literal value.Value) bool {
	return literal != nil || n.op == opLike || n.op == opMatches
}
