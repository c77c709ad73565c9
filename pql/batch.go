package pql

import "time"

// BatchSize is how many events are worth looking up together.
const BatchSize = 16

// Below this many rules an index stays in the CPU's cache, and a batch has nothing to gain.
const batchAbove = 20_000

// A Batch is a few events whose rules are looked up together, so that their waits for memory overlap.
// It is for one goroutine, and must be released.
type Batch[K comparable] struct {
	index    *Index[K]
	snapshot *snapshot
	scanned  []*search // of the events that are yet to be matched, in order
}

// WorthBatching reports whether the index is so large that a [Batch] is quicker than matching events one by one.
func (x *Index[K]) WorthBatching() bool { return x.current.Load().rules >= batchAbove }

// Batch prepares for matching some events in their order. Their bytes must not change until it is released.
func (x *Index[K]) Batch(events [][]byte) *Batch[K] {
	b := &Batch[K]{index: x, snapshot: x.current.Load()}
	if !x.WorthBatching() || len(events) < 2 {
		return b
	}
	b.scanned = make([]*search, 0, len(events))
	for _, event := range events {
		if len(event) > largestInBatch {
			continue
		}
		if s := b.snapshot.scan(event, x.nesting); s != nil {
			b.scanned = append(b.scanned, s)
		}
	}
	fetchAhead(b.snapshot.root, b.scanned)
	return b
}

// largestInBatch is the size in bytes past which reading an event dwarfs looking it up.
const largestInBatch = 16 << 10

// MatchUnder is [Index.MatchUnder], for any event. It is quicker for those of the batch.
func (b *Batch[K]) MatchUnder(referee Referee[K], dst []K, event []byte, now time.Time) ([]K, error) {
	for i, s := range b.scanned {
		if len(s.data) == len(event) && &s.data[0] == &event[0] && b.snapshot == b.index.current.Load() {
			defer b.drop(i + 1)
			return matchScanned(s, b.snapshot.root, referee, dst, now)
		}
	}
	return b.index.MatchUnder(referee, dst, event, now)
}

// Release gives back the batch's memory.
func (b *Batch[K]) Release() { b.drop(len(b.scanned)) }

func (b *Batch[K]) drop(count int) {
	for _, s := range b.scanned[:count] {
		s.release()
	}
	b.scanned = b.scanned[count:]
}

// A probe is one lookup in a large map of buckets, on its way down.
type probe struct {
	hash   uint64
	branch *branch[*bucket]
	slot   *slot[*bucket]
}

// fetchAhead reads the memory that the searches will, one step of all of them at a time. It changes no result.
func fetchAhead(root *bucket, searches []*search) {
	if root == nil || len(searches) == 0 {
		return
	}
	probes := make([]probe, 0, 4*BatchSize)
	for _, s := range searches {
		for _, id := range s.present {
			if sh := root.shelves.get(uint64(id)); sh != nil && sh.hashed.filter != nil {
				probes = s.appendProbes(probes, sh, &s.sightings[id])
			}
		}
	}
	found := make([]*bucket, 0, 4*BatchSize)
	for len(probes) > 0 {
		for i := range probes {
			p := &probes[i]
			_, at := p.branch.place(p.hash)
			p.slot = &p.branch.slots[min(at, len(p.branch.slots)-1)]
		}
		going := probes[:0]
		for _, p := range probes {
			if p.branch = p.slot.below; p.branch != nil {
				going = append(going, p)
			} else if p.slot.key == p.hash {
				found = append(found, p.slot.value)
			}
		}
		probes = going
	}
	searches[0].fetched = fetchRules(found)
}

func (s *search) appendProbes(probes []probe, sh *shelf, seen *sighting) []probe {
	add := func(hash uint64) {
		if len(probes) < cap(probes) && sh.hashed.mayHave(hash) {
			probes = append(probes, probe{hash: hash, branch: sh.hashed.buckets.top})
		}
	}
	for _, v := range s.scalarsOf(seen) {
		add(v.hash)
		for _, shape := range sh.shapes {
			if shape.kind == prefix && !shape.ignoreCase && int(shape.length) <= len(v.text) {
				add(shape.textHash(v.text[:shape.length]))
			}
		}
	}
	return probes
}

// fetchRules returns a sum of what it has read, so that the compiler keeps the reading.
func fetchRules(buckets []*bucket) (sum int) {
	entries := make([]*entry, 0, 4*BatchSize)
	for _, b := range buckets {
		if b.alone != nil {
			entries = append(entries, b.alone)
		}
	}
	for _, b := range buckets {
		for i := range b.rest {
			sum += int(b.rest[i].kind)
		}
	}
	for _, e := range entries {
		sum += len(e.rule.root.args) + int(e.serial)
	}
	for _, e := range entries {
		for i := range e.rule.root.args {
			sum += len(e.rule.root.args[i].args)
		}
	}
	for _, e := range entries {
		for i := range e.rule.root.args {
			for j := range e.rule.root.args[i].args {
				sum += int(e.rule.root.args[i].args[j].op)
			}
		}
	}
	return sum
}
