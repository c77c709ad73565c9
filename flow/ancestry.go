package flow

import (
	"cmp"
	"slices"
	"sync"
)

// ancestry answers whether one node depends on another, directly or not. A set of
// ancestors for each node would be quadratic, so each has a label of three numbers
// from a depth-first walk. That settles chains, trees and fans at once. The
// remaining pairs take a search, whose answer is kept.
type ancestry struct {
	mu       sync.RWMutex
	searched map[[2]*node]bool
}

type ancestryLabel struct {
	number  int     // in the order that the walk left the nodes, from 1
	surely  int     // every node numbered from here up to number is an ancestor
	perhaps int     // no ancestor has a lower number
	direct  []*node // the dependencies, by number
}

// labelAncestry takes the nodes in an order that has each after its dependencies.
func labelAncestry(order []*node) {
	count := 0
	var visit func(n *node)
	visit = func(n *node) {
		if n.label.number != 0 {
			return
		}
		label := ancestryLabel{surely: count + 1, perhaps: count + 1}
		for _, dependency := range n.depends {
			visit(dependency)
			label.perhaps = min(label.perhaps, dependency.label.perhaps)
		}
		count++
		label.number, label.direct = count, slices.SortedFunc(slices.Values(n.depends), byNumber)
		n.label = label
	}
	for _, n := range slices.Backward(order) {
		visit(n)
	}
}

func byNumber(a, b *node) int { return cmp.Compare(a.label.number, b.label.number) }

// settle answers from n's label alone, if it can.
func (l *ancestryLabel) settle(other *node) (depends, sure bool) {
	switch number := other.label.number; {
	case number >= l.number || number < l.perhaps:
		return false, true
	case number >= l.surely:
		return true, true
	}
	_, direct := slices.BinarySearchFunc(l.direct, other, byNumber)
	return direct, direct
}

func (a *ancestry) dependsOn(n, other *node) bool {
	if depends, sure := n.label.settle(other); sure {
		return depends
	}
	a.mu.RLock()
	depends, known := a.searched[[2]*node{n, other}]
	if !known {
		depends = a.search(n, other, map[*node]bool{})
	}
	a.mu.RUnlock()
	if !known {
		a.remember(n, other, depends)
	}
	return depends
}

func (a *ancestry) search(n, other *node, seen map[*node]bool) bool {
	if depends, sure := n.label.settle(other); sure {
		return depends
	}
	if depends, known := a.searched[[2]*node{n, other}]; known || seen[n] {
		return depends
	}
	seen[n] = true
	return slices.ContainsFunc(n.depends, func(dependency *node) bool { return a.search(dependency, other, seen) })
}

func (a *ancestry) remember(n, other *node, depends bool) {
	const mostKept = 1 << 17
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.searched == nil || len(a.searched) >= mostKept {
		a.searched = map[[2]*node]bool{}
	}
	a.searched[[2]*node{n, other}] = depends
}
