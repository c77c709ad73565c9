package pql

import (
	"math/bits"
	"sync/atomic"
)

// A hashedBuckets is an immutable map from the hashes of terms to buckets; the zero
// one is empty.
//
// Most lookups find nothing, and in a large trie each would miss the CPU's cache
// several times. So a large map has a Bloom filter in front. Its bits are only ever
// set, which lets all versions of the map share it.
type hashedBuckets struct {
	buckets trie[*bucket]
	count   int
	filter  []atomic.Uint64 // a power of two in length, or nil
	room    int             // hashes that may be added before the filter is made anew
}

const (
	filterAbove   = 128
	hashesPerWord = 8 // when the filter is full
)

func (h *hashedBuckets) filterBits(hash uint64) (word *atomic.Uint64, mask uint64) {
	return &h.filter[hash>>18&uint64(len(h.filter)-1)], 1<<(hash%64) | 1<<(hash>>6%64) | 1<<(hash>>12%64)
}

func (h *hashedBuckets) mayHave(hash uint64) bool {
	if h.filter == nil {
		return h.count > 0
	}
	word, mask := h.filterBits(hash)
	return h.count > 0 && word.Load()&mask == mask
}

func (h *hashedBuckets) get(hash uint64) *bucket {
	if !h.mayHave(hash) {
		return nil
	}
	return h.buckets.get(hash)
}

// changed passes the bucket for hash through change. Nil stands for no bucket.
func (h *hashedBuckets) changed(hash uint64, change func(*bucket) *bucket) hashedBuckets {
	next, old := *h, h.get(hash)
	b := change(old)
	next.buckets = withPointer(h.buckets, hash, b)
	switch {
	case old != nil && b == nil:
		next.count--
	case old == nil && b != nil:
		next.count++
		next.admit(hash)
	}
	return next
}

// admit enters the hash of a new bucket in the filter.
func (h *hashedBuckets) admit(hash uint64) {
	switch {
	case h.room > 0:
		h.room--
		word, mask := h.filterBits(hash)
		word.Or(mask)
	case h.count > filterAbove:
		h.filter = make([]atomic.Uint64, 1<<bits.Len(uint(h.count*3/2/hashesPerWord)))
		h.room = len(h.filter) * hashesPerWord
		h.buckets.each(func(hash uint64, _ *bucket) { h.admit(hash) })
	default:
		h.filter = nil
	}
}
