package kafka

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/refusal"
)

// A lane is one partition in a scan.
type lane struct {
	number   int32
	label    string
	end      int64
	fetched  bool // up to end
	buffered []bus.Record
}

func (l *lane) starved() bool { return !l.fetched && len(l.buffered) == 0 }

// Scan implements [bus.Bus]. It merges the partitions by time.
func (b *Bus) Scan(ctx context.Context, topic string, since time.Time) iter.Seq2[[]bus.Record, error] {
	return func(yield func([]bus.Record, error) bool) {
		if err := b.scan(ctx, b.nameOf(topic), since, yield); ctx.Err() != nil && err != nil {
			yield(nil, ctx.Err())
		} else if err != nil {
			yield(nil, refusal.New(http.StatusServiceUnavailable, "cannot read the topic %q from Kafka: %v", topic, err))
		}
	}
}

func (b *Bus) scan(ctx context.Context, name string, since time.Time, yield func([]bus.Record, error) bool) error {
	lanes, starts, err := b.openLanes(ctx, name, since)
	if len(lanes) == 0 {
		return err
	}
	client, err := b.newClient(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{name: starts}), kgo.FetchMaxWait(10*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		for slices.ContainsFunc(lanes, (*lane).starved) {
			if err := fill(ctx, client, name, lanes); err != nil {
				return err
			}
		}
		if merged := merge(lanes); len(merged) == 0 || !yield(merged, nil) {
			return nil
		}
	}
}

// openLanes returns the partitions that have records since a time, and where those start.
func (b *Bus) openLanes(ctx context.Context, name string, since time.Time) (lanes []*lane, starts map[int32]kgo.Offset, err error) {
	if b.away.Load() {
		return nil, nil, errors.New("it does not answer")
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	sources, problems, err := b.describe(ctx, map[string]bus.Subscription{name: {}})
	if err != nil || errors.Is(problems[name], kerr.UnknownTopicOrPartition) {
		return nil, nil, err
	} else if problems[name] != nil {
		return nil, nil, problems[name]
	}
	ends, err := checked(b.admin.ListCommittedOffsets(ctx, name))
	if err != nil {
		return nil, nil, err
	}
	firsts, err := b.offsetsSince(ctx, name, since)
	if err != nil {
		return nil, nil, err
	}
	starts = map[int32]kgo.Offset{}
	for number, first := range firsts[name] {
		if end := ends[name][number].Offset; first.Offset < end {
			starts[number] = kgo.NewOffset().At(first.Offset)
			lanes = append(lanes, &lane{number: number, label: sources[name].label(number), end: end})
		}
	}
	slices.SortFunc(lanes, func(a, b *lane) int { return int(a.number - b.number) })
	return lanes, starts, nil
}

// fill polls once, for the lanes that are short of records.
func fill(ctx context.Context, client *kgo.Client, name string, lanes []*lane) error {
	for _, l := range lanes {
		if which := map[string][]int32{name: {l.number}}; l.fetched || len(l.buffered) >= batchRecords {
			client.PauseFetchPartitions(which)
		} else {
			client.ResumeFetchPartitions(which)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	fetches := client.PollFetches(ctx)
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		i := slices.IndexFunc(lanes, func(l *lane) bool { return l.number == p.Partition })
		if i < 0 || len(p.Records) == 0 {
			return
		}
		l := lanes[i]
		l.fetched = p.Records[len(p.Records)-1].Offset+1 >= l.end
		l.buffered = appendRecords(l.buffered, slices.DeleteFunc(p.Records, func(r *kgo.Record) bool { return r.Offset >= l.end }), l.label)
	})
	return fetches.Err()
}

// merge takes the earliest records for as long as no lane could have an earlier one to come.
func merge(lanes []*lane) (merged []bus.Record) {
	for len(merged) < batchRecords {
		var earliest *lane
		for _, l := range lanes {
			if l.starved() {
				return merged
			}
			if len(l.buffered) > 0 && (earliest == nil || l.buffered[0].Time.Before(earliest.buffered[0].Time)) {
				earliest = l
			}
		}
		if earliest == nil {
			break
		}
		merged, earliest.buffered = append(merged, earliest.buffered[0]), earliest.buffered[1:]
	}
	return merged
}
