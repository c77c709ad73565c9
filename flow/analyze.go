package flow

import "slices"

// analyze works out what the scheduler needs to know about a flow without faults.
// Each step is linear in the size of the graph.
func (f *Flow) analyze() {
	users := make([][]*node, len(f.nodes))
	for _, n := range f.nodes {
		for _, used := range n.uses() {
			if used != n {
				users[used.index] = append(users[used.index], n)
			}
		}
	}
	usersOf := func(n *node) []*node { return users[n.index] }
	for _, n := range f.nodes {
		if len(usersOf(n)) == 0 {
			f.ends = append(f.ends, n)
		}
	}
	if f.target == nil && len(f.ends) == 1 {
		f.target = f.ends[0]
	}
	order := postOrder(f.nodes, (*node).usesInScope)
	labelAncestry(order)
	markCheap(order)
	f.markRecursive(usersOf)
	f.markDurable(usersOf)
}

// markCheap takes the nodes in an order that has each after those it uses.
func markCheap(order []*node) {
	cheapThroughout := make([]bool, len(order)) // the node and all that it needs
	costly := func(n *node) bool { return !cheapThroughout[n.index] }
	for _, n := range order {
		n.cheap = n.work.isCheap() && n.retry.max == 0 && !slices.ContainsFunc(n.calls, costly) &&
			n.when.isCheap() && n.otherwise.isCheap() && n.onError.isCheap()
		cheapThroughout[n.index] = n.cheap && !slices.ContainsFunc(n.depends, costly)
	}
}

// markRecursive finds the forks that share a strongly connected component with their callee.
func (f *Flow) markRecursive(usersOf func(*node) []*node) {
	components := make([]*node, len(f.nodes))
	assigned := make([]bool, len(f.nodes))
	for _, leader := range slices.Backward(postOrder(f.nodes, (*node).uses)) {
		spread(assigned, []*node{leader}, usersOf, func(n *node) { components[n.index] = leader })
	}
	for _, n := range f.nodes {
		n.recursive = n.kind == KindFork && components[n.index] == components[n.calls[0].index]
	}
}

// markDurable finds the nodes that a journal has to know about.
func (f *Flow) markDurable(usersOf func(*node) []*node) {
	var effects, inputs []*node
	for _, n := range f.nodes {
		if n.hasEffect() {
			effects = append(effects, n)
		}
	}
	leadsToEffect := make([]bool, len(f.nodes))
	spread(leadsToEffect, effects, usersOf, func(*node) {})
	for _, n := range f.nodes {
		n.acts = n.hasEffect() || slices.ContainsFunc(n.calls, func(callee *node) bool { return leadsToEffect[callee.index] })
		if n.acts {
			inputs = append(inputs, n.depends...)
		}
	}
	spread(make([]bool, len(f.nodes)), inputs, (*node).uses, func(n *node) { n.feeds = true })
}

// hasEffect reports whether the node itself deals with the world outside the run.
func (n *node) hasEffect() bool { return n.kind == KindWeb || n.kind == KindWait }
