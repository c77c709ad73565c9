package pql

import (
	"math/bits"
	"slices"
)

// A trie is an immutable map with 64-bit keys; the zero one is empty. A change
// returns a new trie that shares all but one path with the old.
type trie[V any] struct{ top *branch[V] }

// A branch tells its slots apart by one digit of their keys, which starts at the
// bit shift. They agree on all higher bits. Only the top branch may have one slot.
type branch[V any] struct {
	digits uint16 // those that have a slot
	shift  uint8
	slots  []slot[V]
}

// A slot holds a value, or else a branch and any key that has been below it.
type slot[V any] struct {
	key   uint64
	value V
	below *branch[V]
}

const digitBits = 4

// place is the bit for key's digit, and where that digit's slot is or would go.
func (b *branch[V]) place(key uint64) (bit uint16, at int) {
	bit = 1 << (key >> (b.shift & 63) % (1 << digitBits))
	return bit, bits.OnesCount16(b.digits & (bit - 1))
}

func (t trie[V]) empty() bool { return t.top == nil }

// get returns the zero value for a missing key.
func (t trie[V]) get(key uint64) (v V) {
	for b := t.top; b != nil; {
		bit, at := b.place(key)
		if b.digits&bit == 0 {
			break
		}
		s := &b.slots[at]
		if s.below == nil && s.key == key {
			return s.value
		}
		b = s.below
	}
	return v
}

func (t trie[V]) with(key uint64, v V) trie[V] {
	leaf := slot[V]{key: key, value: v}
	if t.empty() {
		return trieOf(leaf)
	}
	return trieOf(t.root().with(leaf))
}

func (t trie[V]) without(key uint64) trie[V] {
	if !t.empty() {
		if root, left := t.root().without(key); left {
			return trieOf(root)
		}
	}
	return trie[V]{}
}

// root and trieOf convert between a trie that is not empty and the slot that holds all of it.
func (t trie[V]) root() slot[V] {
	if len(t.top.slots) == 1 {
		return t.top.slots[0]
	}
	return slot[V]{key: t.top.slots[0].key, below: t.top}
}

func trieOf[V any](root slot[V]) trie[V] {
	if root.below != nil {
		return trie[V]{root.below}
	}
	return trie[V]{newBranch(0, root)}
}

// newBranch takes slots in the order of their keys.
func newBranch[V any](shift int, slots ...slot[V]) *branch[V] {
	b := &branch[V]{shift: uint8(shift), slots: slots}
	for _, s := range slots {
		bit, _ := b.place(s.key)
		b.digits |= bit
	}
	return b
}

func (s slot[V]) with(leaf slot[V]) slot[V] {
	if s.below == nil && s.key == leaf.key {
		return leaf
	}
	if s.below == nil || (s.key^leaf.key)>>s.below.shift>>digitBits != 0 {
		// The two part at the highest digit in which they differ.
		shift := (bits.Len64(s.key^leaf.key) - 1) / digitBits * digitBits
		if leaf.key < s.key {
			s, leaf = leaf, s
		}
		return slot[V]{key: s.key, below: newBranch(shift, s, leaf)}
	}
	changed := *s.below
	if bit, at := changed.place(leaf.key); changed.digits&bit == 0 {
		changed.digits |= bit
		changed.slots = slices.Concat(changed.slots[:at], []slot[V]{leaf}, changed.slots[at:])
	} else {
		changed.slots = slices.Clone(changed.slots)
		changed.slots[at] = changed.slots[at].with(leaf)
	}
	return slot[V]{key: s.key, below: &changed}
}

// without also reports whether anything is left.
func (s slot[V]) without(key uint64) (slot[V], bool) {
	if s.below == nil {
		return s, s.key != key
	}
	changed := *s.below
	bit, at := changed.place(key)
	if changed.digits&bit == 0 {
		return s, true
	}
	switch child, left := changed.slots[at].without(key); {
	case left:
		changed.slots = slices.Clone(changed.slots)
		changed.slots[at] = child
	case len(changed.slots) == 2:
		return changed.slots[1-at], true
	default:
		changed.digits &^= bit
		changed.slots = slices.Concat(changed.slots[:at], changed.slots[at+1:])
	}
	return slot[V]{key: s.key, below: &changed}, true
}

// each visits the keys in order.
func (t trie[V]) each(visit func(uint64, V)) {
	if t.empty() {
		return
	}
	for i := range t.top.slots {
		if s := &t.top.slots[i]; s.below != nil {
			trie[V]{s.below}.each(visit)
		} else {
			visit(s.key, s.value)
		}
	}
}

// withPointer is with, or for nil without.
func withPointer[V any](t trie[*V], key uint64, v *V) trie[*V] {
	if v == nil {
		return t.without(key)
	}
	return t.with(key, v)
}
