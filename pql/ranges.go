package pql

import (
	"cmp"
	"hash/maphash"
	"slices"
)

// bounds are the ends of a range of numbers or of texts, both included.
type bounds[T cmp.Ordered] struct{ low, high T }

// lastText sorts after every text, and after every address.
const lastText = "\xff"

func (b bounds[T]) hash() uint64 { return maphash.Comparable(seed, b) }

func (b bounds[T]) within(other bounds[T]) bounds[T] {
	return bounds[T]{max(b.low, other.low), min(b.high, other.high)}
}

// A rangeTree is an immutable map from bounds to buckets; nil is the empty one.
// It is a treap: sorted by bounds, and balanced as a heap of their hashes.
type rangeTree[T cmp.Ordered] struct {
	bounds[T]
	highest     T // of the high ends in this subtree
	bucket      *bucket
	left, right *rangeTree[T]
}

// above returns a copy of the node t with other children.
func (t *rangeTree[T]) above(left, right *rangeTree[T]) *rangeTree[T] {
	changed := &rangeTree[T]{t.bounds, t.high, t.bucket, left, right}
	if left != nil {
		changed.highest = max(changed.highest, left.highest)
	}
	if right != nil {
		changed.highest = max(changed.highest, right.highest)
	}
	return changed
}

// changed passes the bucket for key through change. Nil stands for no bucket.
func (t *rangeTree[T]) changed(key bounds[T], change func(*bucket) *bucket) *rangeTree[T] {
	if t == nil {
		if b := change(nil); b != nil {
			return &rangeTree[T]{bounds: key, highest: key.high, bucket: b}
		}
		return nil
	}
	switch order := cmp.Or(cmp.Compare(key.low, t.low), cmp.Compare(key.high, t.high)); {
	case order < 0:
		left := t.left.changed(key, change)
		if left != nil && left.hash() > t.hash() {
			return left.above(left.left, t.above(left.right, t.right))
		}
		return t.above(left, t.right)
	case order > 0:
		right := t.right.changed(key, change)
		if right != nil && right.hash() > t.hash() {
			return right.above(t.above(t.left, right.left), right.right)
		}
		return t.above(t.left, right)
	}
	changed := *t
	if changed.bucket = change(t.bucket); changed.bucket == nil {
		return joinRanges(t.left, t.right)
	}
	return &changed
}

func joinRanges[T cmp.Ordered](left, right *rangeTree[T]) *rangeTree[T] {
	switch {
	case left == nil:
		return right
	case right == nil:
		return left
	case left.hash() > right.hash():
		return left.above(left.left, joinRanges(left.right, right))
	}
	return right.above(joinRanges(left, right.left), right.right)
}

// overlapping visits, once each, the buckets whose low end is at most the high end
// of one of wanted, and whose high end is at least its low end. wanted is sorted
// and has no overlaps.
func (t *rangeTree[T]) overlapping(wanted []bounds[T], visit func(*bucket)) {
	for t != nil && len(wanted) > 0 && wanted[0].low <= t.highest {
		t.left.overlapping(wanted, visit)
		if wanted[0].high < t.low {
			first, _ := slices.BinarySearchFunc(wanted, t.low, func(b bounds[T], low T) int { return cmp.Compare(b.high, low) })
			wanted = wanted[first:]
		}
		if len(wanted) > 0 && wanted[0].low <= t.high {
			visit(t.bucket)
		}
		t = t.right
	}
}

// each visits every bucket, with its bounds.
func (t *rangeTree[T]) each(visit func(bounds[T], *bucket)) {
	for ; t != nil; t = t.right {
		t.left.each(visit)
		visit(t.bounds, t.bucket)
	}
}
