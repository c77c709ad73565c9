package kafka

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/pollen-flow/pollen/internal/base/duty"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/bus"
)

// scanBytes is shared by the records that one scan has read ahead, in all its partitions.
const scanBytes = 32 << 20

// A lane is one partition in a scan.
type lane struct {
	place
	labeller
	next, end int64 // the offsets that are not yet read
	share     int   // of scanBytes
	buffered  []bus.Record
	// head is the time of the next record, even if that was too large to keep. It is zero if that is not known.
	head time.Time
}

// Scan implements [bus.Bus]. It merges the partitions by time. If some cannot
// be read, it yields the records of the others, and then an error.
func (b *Bus) Scan(ctx context.Context, topic string, since time.Time) iter.Seq2[[]bus.Record, error] {
	return func(yield func([]bus.Record, error) bool) {
		if err := b.scan(ctx, b.nameOf(topic), since, yield); err != nil {
			yield(nil, unreadable(ctx, topic, err))
		}
	}
}

func unreadable(ctx context.Context, topic string, err error) error {
	return cmp.Or(ctx.Err(), refusal.Unavailable.Errorf("cannot read the topic %q from Kafka: %v", topic, explainRead(err)))
}

// Browse implements [bus.Bus].
func (b *Bus) Browse(ctx context.Context, topic string, since time.Time) ([]bus.Stretch, error) {
	lanes, err := b.openLanes(ctx, b.nameOf(topic), since)
	if err != nil {
		return nil, unreadable(ctx, topic, err)
	}
	stretches := make([]bus.Stretch, len(lanes))
	for i, l := range lanes {
		l.share = min(l.share, batchBytes)
		stretches[i] = bus.Stretch{Label: l.label, First: l.next, End: l.end,
			Read: func(ctx context.Context, first, end int64) ([]bus.Record, int64, error) {
				reading := *l
				reading.next, reading.end = first, end
				for len(reading.buffered) == 0 && reading.next < end {
					if err := b.fill(ctx, &reading, true); err != nil {
						return nil, 0, unreadable(ctx, topic, fmt.Errorf("%s: %w", partName(l.number), err))
					}
				}
				return reading.buffered, min(reading.next, end), nil
			}}
	}
	return stretches, nil
}

func (b *Bus) scan(ctx context.Context, name string, since time.Time, yield func([]bus.Record, error) bool) error {
	lanes, failure := b.openLanes(ctx, name, since)
	// refill reports whether a lane has another record.
	refill := func(l *lane, due bool) bool {
		for l.next < l.end && len(l.buffered) == 0 && (due || l.head.IsZero()) {
			if err := b.fill(ctx, l, due); err != nil {
				failure = cmp.Or(failure, fmt.Errorf("%s: %w", partName(l.number), err))
				return false
			}
		}
		return !l.head.IsZero()
	}
	lanes = slices.DeleteFunc(lanes, func(l *lane) bool { return !refill(l, false) })
	var merged []bus.Record
	for size := 0; len(lanes) > 0; {
		l := slices.MinFunc(lanes, func(a, b *lane) int { return a.head.Compare(b.head) })
		more := refill(l, true)
		if more {
			merged, size = append(merged, l.buffered[0]), size+sizeOf(&l.buffered[0])
			l.pop()
		}
		if len(merged) >= batchRecords || size >= usualBytes {
			if !yield(merged, nil) {
				return nil
			}
			merged, size = nil, 0
		}
		if !more || !refill(l, false) {
			lanes = slices.DeleteFunc(lanes, func(other *lane) bool { return other == l })
		}
	}
	if len(merged) > 0 && !yield(merged, nil) {
		return nil
	}
	return failure
}

func (l *lane) pop() {
	l.buffered[0], l.head = bus.Record{}, time.Time{}
	if l.buffered = l.buffered[1:]; len(l.buffered) > 0 {
		l.head = l.buffered[0].Time
	}
}

// openLanes returns each partition with its records since a time, and an error if there are any that it cannot ask.
func (b *Bus) openLanes(ctx context.Context, name string, since time.Time) (lanes []*lane, failure error) {
	if b.away.Load() {
		return nil, errAway
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	s := b.describeOne(ctx, name)
	if s.missing() {
		return nil, nil
	} else if s.problem != nil {
		return nil, s.problem
	}
	// A leader that does not answer must leave time for the others.
	asking, cancel := context.WithTimeout(ctx, patience/2)
	defer cancel()
	ends := b.listOffsets(asking, s.places, lastStable)
	answered := slices.DeleteFunc(slices.Clone(s.places), func(p place) bool { return ends[p.partitionID].err != nil })
	firsts := b.listOffsets(ctx, answered, stampedSince(since))
	withRecords := 0
	for _, p := range s.places {
		first, end := firsts[p.partitionID], ends[p.partitionID]
		if err := cmp.Or(end.err, first.err); err != nil {
			failure = cmp.Or(failure, fmt.Errorf("%s: %w", partName(p.number), err))
			continue
		}
		l := &lane{place: p, labeller: labeller{label: s.label(p.number)}, next: end.value, end: end.value}
		if lanes = append(lanes, l); first.value >= 0 && first.value < end.value {
			var err error
			if l.labeller, err = b.labellerOf(ctx, s, p.number); err != nil {
				return nil, err
			}
			l.next, withRecords = first.value, withRecords+1
		}
	}
	for _, l := range lanes {
		l.share = scanBytes / max(withRecords, 4)
	}
	return lanes, failure
}

// fill reads a lane's share of records. Only a lane that is due may keep one that is larger than its share.
func (b *Bus) fill(ctx context.Context, l *lane, due bool) error {
	batches, err := b.fetchLane(ctx, l)
	l.head = time.Time{}
	for size, full := 0, false; len(batches) > 0 && !full && l.next < l.end; {
		u, err := b.unpacker.unpack(ctx, batches, l.next)
		if errors.Is(err, errHugeBatch) { // consuming it reports a loss
			l.next, batches = batches[0].end.Offset, batches[1:]
			continue
		} else if err != nil {
			return err
		}
		l.next = u.end.Offset
		for i, r := range u.records {
			if r.Offset >= l.end {
				break
			}
			l.buffered = l.appendRecords(l.buffered, u.records[i:i+1])
			last := len(l.buffered) - 1
			if size += recordBytes + sizeOf(&l.buffered[last]); last == 0 {
				l.head = l.buffered[0].Time
			}
			if full = size > l.share && (last > 0 || !due); full {
				l.next, l.buffered = r.Offset, slices.Delete(l.buffered, last, last+1)
				break
			}
			l.buffered[last].Value = bytes.Clone(r.Value)
		}
		u.release()
		batches = slices.DeleteFunc(batches, func(batch packed) bool { return batch.end.Offset <= l.next })
	}
	return err
}

// fetchLane returns a lane's next batches, unless they have been deleted. It follows a change of leader.
func (b *Bus) fetchLane(ctx context.Context, l *lane) ([]packed, error) {
	for try := 1; ; try++ {
		wants := []want{{l.place, l.next, min(l.share/4, partitionBytes)}}
		response, err := b.askLeader(ctx, l.leader, fetchRequest(wants, 0))
		h := hauls(wants, response, err)[0]
		if len(h.batches) > 0 {
			return h.batches, nil
		}
		if errors.Is(h.err, kerr.OffsetOutOfRange) {
			if first, err := b.listOffset(ctx, l.place, oldest); err == nil && first > l.next {
				l.next = first
				return nil, nil
			}
		}
		if try == settleTries || errors.Is(h.err, context.DeadlineExceeded) || !duty.Sleep(ctx, settlePause, nil) {
			return nil, cmp.Or(h.err, error(kerr.OffsetNotAvailable))
		}
		if s := b.describeOne(ctx, l.name); s.id == l.topicID && int(l.number) < len(s.places) {
			if l.place = s.places[l.number]; l.leader < 0 {
				return nil, errNoLeader
			}
		}
	}
}
