package pql

import (
	"math/bits"
	"slices"
)

// A trie is an immutable map with 64-bit keys; nil is the empty one. A change
// returns a new trie that shares all but one path with the old.
//
// A leaf has no children. A branch tells its children apart by the five bits of
// their keys from shift upwards; they agree on all higher bits.
type trie[V any] struct {
	key      uint64 // of a branch: any key below it
	value    V
	digits   uint32 // the digits that have a child
	shift    uint8
	children []*trie[V]
}

const digitBits = 5

// place is the bit for key's digit, and where that digit's child is or would go.
func (t *trie[V]) place(key uint64) (bit uint32, at int) {
	bit = 1 << (key >> (t.shift & 63) % (1 << digitBits))
	return bit, bits.OnesCount32(t.digits & (bit - 1))
}

// get returns the zero value for a missing key.
func (t *trie[V]) get(key uint64) (v V) {
	if t == nil {
		return v
	}
	for t.digits != 0 {
		bit, at := t.place(key)
		if t.digits&bit == 0 {
			return v
		}
		t = t.children[at]
	}
	if t.key != key {
		return v
	}
	return t.value
}

func (t *trie[V]) with(key uint64, v V) *trie[V] {
	if t == nil || t.digits == 0 && t.key == key {
		return &trie[V]{key: key, value: v}
	}
	if t.digits == 0 || (t.key^key)>>t.shift>>digitBits != 0 {
		return fork(t, &trie[V]{key: key, value: v})
	}
	changed := *t
	bit, at := t.place(key)
	if t.digits&bit == 0 {
		changed.digits |= bit
		changed.children = slices.Concat(t.children[:at], []*trie[V]{{key: key, value: v}}, t.children[at:])
	} else {
		changed.children = slices.Clone(t.children)
		changed.children[at] = t.children[at].with(key, v)
	}
	return &changed
}

// fork joins two tries at the highest digit in which their keys differ.
func fork[V any](low, high *trie[V]) *trie[V] {
	if low.key > high.key {
		low, high = high, low
	}
	digit := (bits.Len64(low.key^high.key) - 1) / digitBits
	t := &trie[V]{key: low.key, shift: uint8(digit * digitBits), children: []*trie[V]{low, high}}
	lowBit, _ := t.place(low.key)
	highBit, _ := t.place(high.key)
	t.digits = lowBit | highBit
	return t
}

func (t *trie[V]) without(key uint64) *trie[V] {
	if t == nil || t.digits == 0 && t.key == key {
		return nil
	}
	bit, at := t.place(key)
	if t.digits&bit == 0 {
		return t
	}
	changed := *t
	switch child := t.children[at].without(key); {
	case child != nil:
		changed.children = slices.Clone(t.children)
		changed.children[at] = child
	case len(t.children) == 2:
		return t.children[1-at]
	default:
		changed.digits &^= bit
		changed.children = slices.Concat(t.children[:at], t.children[at+1:])
	}
	return &changed
}

// each visits the values in the order of their keys.
func (t *trie[V]) each(visit func(V)) {
	switch {
	case t == nil:
	case t.digits == 0:
		visit(t.value)
	default:
		for _, child := range t.children {
			child.each(visit)
		}
	}
}

// withPointer is with, or for nil without.
func withPointer[V any](t *trie[*V], key uint64, v *V) *trie[*V] {
	if v == nil {
		return t.without(key)
	}
	return t.with(key, v)
}
