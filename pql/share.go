package pql

import "hash/maphash"

// Rules that come in thousands repeat most of their text. A partCache lets them
// share the nodes too, which saves memory and keeps those nodes in the CPU's cache.
// It remembers recent parts only: a newer one takes the place of an older.
type partCache [512]struct {
	text string
	node node
}

// longestSharing bounds the text that a shared node can keep alive.
const longestSharing = 1024

// share replaces the outermost conditions under n, or failing that their subjects, by equal, earlier ones.
func (c *partCache) share(n *node, text string) {
	if n.op == opAnd || n.op == opOr || n.op == opNot {
		for i := range n.args {
			c.share(&n.args[i], text)
		}
		return
	}
	// Outside any binder, equal text at an equal position is an equal node.
	part := text[n.start:n.end]
	slot := &c[mix(maphash.String(seed, part), uint64(n.start))%uint64(len(c))]
	if slot.text == part && slot.node.start == n.start {
		*n = slot.node
		return
	}
	if n.op.isTest() && !n.op.binds() {
		c.share(&n.args[0], text)
	}
	slot.text, slot.node = part, *n
}
