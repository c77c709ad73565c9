package inspect

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"
)

const (
	// A ledger remembers the latest ids in two generations of this size, about 35 MB each.
	idsPerGeneration = 1 << 20

	sampleSize = 100
)

// A side is one of the two rules of a backtest.
type side uint8

const (
	draftSide side = iota
	liveSide
)

// A messageHash stands for a message id. Among two million, two are the same once in ten million backtests.
type messageHash uint64

// A ledger remembers which message ids each side has seen and fired on, and where the sides differ.
type ledger struct {
	seed       maphash.Seed
	generation int
	young, old map[messageHash]uint8 // two bits a side: seen, fired
	forgot     bool
	only       [2]difference // by side
	undecided  difference    // the events that one side has fired on, and that the other still holds
}

func newLedger(generation int) *ledger {
	return &ledger{seed: maphash.MakeSeed(), generation: generation, young: map[messageHash]uint8{}}
}

func (l *ledger) hash(topic, id string) messageHash {
	return messageHash(maphash.Comparable(l.seed, [2]string{topic, id}))
}

// mark sets a bit, and returns the bits as they were.
func (l *ledger) mark(id messageHash, bit uint8) uint8 {
	bits, known := l.young[id]
	if !known {
		if bits = l.old[id]; len(l.young) >= l.generation {
			l.forgot = l.old != nil
			l.young, l.old = map[messageHash]uint8{}, l.young
		}
	}
	l.young[id] = bits | bit
	return bits
}

func (s side) seen() uint8  { return 1 << (2 * s) }
func (s side) fired() uint8 { return 2 << (2 * s) }

// markSeen reports whether the id is new to the side.
func (l *ledger) markSeen(s side, id messageHash) bool { return l.mark(id, s.seen())&s.seen() == 0 }

// markFired notes a difference, or takes one back: a gate can make one side fire long after the other.
func (l *ledger) markFired(s side, id messageHash, messageID string) {
	if other := 1 - s; l.mark(id, s.fired())&other.fired() != 0 {
		l.only[other].remove(id)
	} else {
		l.only[s].add(id, messageID)
	}
}

// markHeld takes back a difference, since the side may yet fire on the event.
func (l *ledger) markHeld(s side, id messageHash, messageID string) {
	if other := 1 - s; l.mark(id, 0)&other.fired() != 0 {
		l.only[other].remove(id)
		l.undecided.add(id, messageID)
	}
}

// A difference is the events that only one side has fired on so far.
type difference struct {
	count, added int
	named        map[messageHash]namedEvent
}

type namedEvent struct {
	order     int
	messageID string
}

func (d *difference) add(id messageHash, messageID string) {
	if d.named == nil {
		d.named = map[messageHash]namedEvent{}
	}
	// It names far more events than a sample needs, since the other side may yet fire on some of them.
	if d.count, d.added = d.count+1, d.added+1; len(d.named) < 100*sampleSize {
		d.named[id] = namedEvent{d.added, messageID}
	}
}

func (d *difference) remove(id messageHash) {
	d.count--
	delete(d.named, id)
}

func (d *difference) sample() Sample {
	events := slices.SortedFunc(maps.Values(d.named), func(a, b namedEvent) int { return cmp.Compare(a.order, b.order) })
	sample := Sample{Count: d.count, MessageIDs: []string{}}
	for _, e := range events[:min(len(events), sampleSize)] {
		sample.MessageIDs = append(sample.MessageIDs, e.messageID)
	}
	return sample
}
