package flow

import (
	"net/url"
	"strconv"
	"strings"
)

// An ItemPlan describes the items of a fork, or the turns of a loop, for a host that shows them.
type ItemPlan struct {
	// Source is the node whose result lists the items. A loop has none.
	Source string
	// Effects are the nodes of an item whose results a journal keeps, each after those it depends on.
	Effects []ItemEffect
}

// An ItemEffect is a node with an effect, inside a fork or a loop.
type ItemEffect struct {
	Node string
	// Decisive is set for those that an item has got past once it has only computing left to do.
	Decisive bool
	// Goal is set if the node's result is the item's.
	Goal bool

	nature string
}

// ItemPlan reports false unless the node is a fork or a loop.
func (f *Flow) ItemPlan(name string) (p ItemPlan, ok bool) {
	n := f.byName[name]
	if n == nil || !n.kind.scoped {
		return p, false
	}
	if !n.kind.inTurns {
		p.Source = n.depends[0].name
	}
	item, actsFurtherIn := f.newPlan(n.calls[0], n), false
	for _, slot := range item.slots {
		actsFurtherIn = actsFurtherIn || slot.node.kind.scoped && slot.node.acts
	}
	for _, slot := range item.slots {
		if inner := slot.node; inner.hasEffect() {
			isGoal := inner == item.goal
			p.Effects = append(p.Effects, ItemEffect{inner.name, isGoal || !item.goal.hasEffect() && !actsFurtherIn, isGoal, inner.nature()})
		}
	}
	return p, true
}

// Step names the effect's step in one item, given the step of its fork.
func (e ItemEffect) Step(fork string, index int) string {
	return fork + "[" + strconv.Itoa(index) + "]/" + url.PathEscape(e.Node)
}

// ResultKeys lists the keys under which a journal may have the result of that step, the likeliest first. moved is as in [Options].
func (e ItemEffect) ResultKeys(step string, moved bool) []string {
	if moved {
		return []string{step + resultKey + "@" + e.nature, step + resultKey}
	}
	return []string{step + resultKey}
}

// NodeOf returns the node that a step computes. For a loop's turn itself, such as pages[7], that is the loop.
func NodeOf(step string) string {
	segment, _, _ := strings.Cut(step[strings.LastIndexByte(step, '/')+1:], "[")
	name, _ := url.PathUnescape(segment) // it was escaped for the step
	return name
}

// IsUndo reports whether a step is part of an undo.
func IsUndo(step string) bool { return strings.Contains(step, undoSegment) }
