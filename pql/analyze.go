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
	field   *field // where they come from, or nil
	element bool   // each is one element, where let would bind a whole array
}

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
	a.slots = append(a.slots, binding{bound, binder.op != opLet})
	terms := a.condition(&binder.args[1])
	a.slots = a.slots[:binder.slot]
	return terms
}

// condition returns terms that all hold whenever n does.
func (a *analyzer) condition(n *node) []term {
	switch n.op {
	case opAnd:
		return a.conjunction(n)
	case opOr:
		branches := make([][]term, len(n.args))
		for i := range n.args {
			branches[i] = a.condition(&n.args[i])
		}
		return anyOneOf(branches)
	case opLet:
		return a.body(n, a.fieldOf(&n.args[0]))
	case opExists:
		return orPresence(a.selection(n))
	case opNot:
		return nil
	case opIsNull:
		if !n.negative {
			return nil
		}
	}
	if !n.op.isTest() {
		return orPresence(a.source(n))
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

// conjunction joins the terms of its operands, and two bounds on a field into one range.
func (a *analyzer) conjunction(n *node) []term {
	terms := make([]term, 0, len(n.args))
	type subjectKey struct {
		field *field
		slot  int32
	}
	ranges := map[subjectKey]int{} // places in terms
	for i := range n.args {
		more := a.condition(&n.args[i])
		subject, _, _ := sides(&n.args[i])
		if len(more) != 1 || more[0].kind != spreadRange || subject == nil || subject.op != opPath {
			terms = append(terms, more...)
			continue
		}
		key := subjectKey{more[0].field, subject.slot}
		at, ok := ranges[key]
		if !ok {
			ranges[key] = len(terms)
			terms = append(terms, more[0])
			continue
		}
		joined := &terms[at]
		joined.bounds = bounds{max(joined.bounds.low, more[0].bounds.low), min(joined.bounds.high, more[0].bounds.high)}
		if subject.slot != eventSlot && len(subject.data.(path)) == 1 && a.slots[subject.slot].element {
			joined.kind = elementRange
		}
	}
	return terms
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

// test returns the terms of a positive test against literals.
func (a *analyzer) test(n *node) []term {
	if n.negative || n.op == opForall || n.op == opSubsetOf { // these hold for an empty array
		return nil
	}
	subject, o, literal := sides(n)
	switch {
	case subject != nil && subject.op == opCount:
		if order, ok := value.CompareNumbers(int64(0), literal); ok && !o.accepts(order) {
			return orPresence(a.source(&subject.args[0]))
		}
		return nil
	case subject != nil:
	case o == opIn && n.args[0].op == opLiteral:
		subject, o, literal = &n.args[1], opIncludes, n.args[0].data
	default:
		subject = &n.args[0]
		if len(n.args) > 1 && n.args[1].op == opLiteral {
			literal = n.args[1].data
		}
	}
	f, terms := a.source(subject)
	if f == nil {
		return nil
	}
	own := fieldTerms(f, n, o, literal)
	if len(own) == 0 || len(terms) == 0 {
		return own // without a term of its own, the test may hold for an empty array
	}
	return append(terms, own...)
}
