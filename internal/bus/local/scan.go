package local

import (
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/store"
)

// Scan implements [bus.Bus]. It merges the partitions by time.
func (l *Bus) Scan(ctx context.Context, topic string, since time.Time) iter.Seq2[[]bus.Record, error] {
	return func(yield func([]bus.Record, error) bool) {
		heads, err := l.store.Read(ctx).Heads(topic)
		if err != nil {
			yield(nil, err)
			return
		}
		scans := make([]iter.Seq2[[]bus.Record, error], len(heads))
		for i, head := range heads {
			scans[i] = l.ScanPartition(ctx, topic, Label(head.Partition), since)
		}
		if len(scans) == 1 {
			scans[0](yield)
		} else if err := merge(scans, yield); err != nil {
			yield(nil, err)
		}
	}
}

// A source is the scan of one partition, with the records that the merge has yet to take from it.
type source struct {
	next    func() ([]bus.Record, error, bool)
	records []bus.Record
}

func merge(scans []iter.Seq2[[]bus.Record, error], yield func([]bus.Record, error) bool) (err error) {
	var sources []*source
	for _, scan := range scans {
		next, stop := iter.Pull2(scan)
		defer stop()
		sources = append(sources, &source{next: next})
	}
	for {
		for _, s := range sources {
			if len(s.records) == 0 && err == nil {
				s.records, err, _ = s.next()
			}
		}
		if sources = slices.DeleteFunc(sources, func(s *source) bool { return len(s.records) == 0 }); err != nil || len(sources) == 0 {
			return err
		}
		// A batch ends where a source runs out, since that source's next record may be the earliest.
		var merged []bus.Record
		for more := true; more && len(merged) < segmentRecords; {
			s := slices.MinFunc(sources, func(a, b *source) int { return a.records[0].Time.Compare(b.records[0].Time) })
			merged, s.records = append(merged, s.records[0]), s.records[1:]
			more = len(s.records) > 0
		}
		if !yield(merged, nil) {
			return nil
		}
	}
}

// ScanPartition is Scan for the partition with one label.
func (l *Bus) ScanPartition(ctx context.Context, topic, label string, since time.Time) iter.Seq2[[]bus.Record, error] {
	p := partitionOf(topic, label)
	return func(yield func([]bus.Record, error) bool) {
		read := l.store.Read(ctx)
		head, err := read.Head(p.log())
		var offset int64
		if err == nil && !since.IsZero() {
			offset, err = read.OffsetBefore(p.log(), since)
		}
		// The next batch is read and decompressed while the caller works on the last.
		var batch []bus.Record
		for more := true; more && err == nil && head != nil; {
			var next []bus.Record
			var reading sync.WaitGroup
			if offset < head.Head {
				reading.Go(func() { next, err = l.read(ctx, p, offset) })
			}
			stopped := len(batch) > 0 && !yield(batch, nil)
			if reading.Wait(); stopped {
				return
			}
			if batch, more = next, len(next) > 0; more {
				offset = next[len(next)-1].Offset + 1
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// readBytes is about the most that is read at once.
const readBytes = 16 * segmentBytes

// read returns some records from offset on.
func (l *Bus) read(ctx context.Context, p partition, offset int64) ([]bus.Record, error) {
	return l.readUpTo(ctx, p, offset, segmentRecords)
}

// readUpTo is read for about that many records. It reads whole segments, so there may be more.
func (l *Bus) readUpTo(ctx context.Context, p partition, offset int64, count int) ([]bus.Record, error) {
	segments, err := l.store.Read(ctx).Segments(p.log(), offset, count, readBytes)
	if len(segments) == 0 {
		return nil, err
	}
	records, err := unpackSegments(p, segments)
	if err != nil {
		return nil, err
	}
	return records[max(offset-segments[0].First, 0):], nil
}

// Browse implements [bus.Bus].
func (l *Bus) Browse(ctx context.Context, topic string, since time.Time) ([]bus.Stretch, error) {
	read := l.store.Read(ctx)
	heads, err := read.Heads(topic)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(heads, func(a, b *store.Head) int { return a.Partition - b.Partition })
	stretches := make([]bus.Stretch, len(heads))
	for i, head := range heads {
		first, err := read.OldestOffset(head)
		var recent int64
		if err == nil && !since.IsZero() {
			recent, err = read.OffsetBefore(head.Log, since)
		}
		if err != nil {
			return nil, err
		}
		p := partition{topic, head.Partition}
		stretches[i] = bus.Stretch{Label: Label(p.number), First: min(max(first, recent), head.Head), End: head.Head,
			Read: func(ctx context.Context, first, end int64) ([]bus.Record, int64, error) {
				records, err := l.readUpTo(ctx, p, first, int(min(end-first, segmentRecords)))
				if records = slices.DeleteFunc(records, func(r bus.Record) bool { return r.Offset >= end }); len(records) > 0 {
					end = records[len(records)-1].Offset + 1
				}
				return records, end, err
			}}
	}
	return stretches, nil
}
