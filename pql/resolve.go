package pql

import "slices"

// A resolver turns names into slots, once the whole text is parsed: in
// `sum e over v from a`, the variable is used before it is declared.
type resolver struct {
	*parser
	eventName string   // from (E) =>
	slots     []string // a variable's name, or "" for a level's current object
}

func (p *parser) resolve(root *node, eventName string) {
	r := resolver{parser: p, eventName: eventName}
	r.visit(root)
}

func (r *resolver) visit(n *node) {
	switch {
	case n.op == opName:
		r.name(n)
	case n.op == opOuter:
		n.op, n.slot = opPath, r.level(n, int(n.slot))
	case n.op.binds():
		r.visit(&n.args[0])
		outer := len(r.slots)
		n.slot = int32(outer)
		names, _ := n.data.(variables)
		if names == nil {
			names = variables{""}
		}
		r.slots = append(r.slots, names...)
		if len(n.args) > 1 {
			r.visit(&n.args[1])
		}
		r.slots = r.slots[:outer]
	default:
		for i := range n.args {
			r.visit(&n.args[i])
		}
	}
}

func (r *resolver) name(n *node) {
	steps := n.data.(path)
	n.op = opPath
	for slot, name := range slices.Backward(r.slots) {
		if name == steps[0] {
			n.slot, n.data = int32(slot), steps[1:]
			return
		}
	}
	if steps[0] == r.eventName {
		n.slot, n.data = eventSlot, steps[1:]
		return
	}
	n.slot = r.level(n, 0)
}

// level is the slot of the current object, or of one so many levels outwards.
func (r *resolver) level(n *node, outwards int) int32 {
	for slot, name := range slices.Backward(r.slots) {
		if name != "" {
			continue
		}
		if outwards == 0 {
			return int32(slot)
		}
		outwards--
	}
	if outwards > 0 {
		r.failf(n.start, "too many carets: each ^ leaves one [...] or per-element argument, and there is none left")
	}
	return eventSlot
}
