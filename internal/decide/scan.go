package decide

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/bus"
)

// TopicRecords are records that follow each other on one topic.
type TopicRecords struct {
	Topic   string
	Records []bus.Record
}

// Scan yields what some topics have received since a time, in the order of its arrival.
func (d *Decider) Scan(ctx context.Context, topics []string, since time.Time) iter.Seq2[TopicRecords, error] {
	type source struct {
		TopicRecords
		next func() ([]bus.Record, error, bool)
	}
	return func(yield func(TopicRecords, error) bool) {
		var sources []*source
		for _, topic := range topics {
			next, stop := iter.Pull2(d.bus.Scan(ctx, topic, since))
			defer stop()
			sources = append(sources, &source{TopicRecords{Topic: topic}, next})
		}
		for {
			for _, s := range sources {
				for err, more := error(nil), true; len(s.Records) == 0 && more; {
					if s.Records, err, more = s.next(); err != nil {
						yield(TopicRecords{}, err)
						return
					}
					s.Records = slices.DeleteFunc(s.Records, func(r bus.Record) bool { return r.Time.Before(since) })
				}
			}
			if sources = slices.DeleteFunc(sources, func(s *source) bool { return len(s.Records) == 0 }); len(sources) == 0 {
				return
			}
			slices.SortStableFunc(sources, func(a, b *source) int { return a.Records[0].Time.Compare(b.Records[0].Time) })
			first, count := sources[0], 1
			for count < len(first.Records) && (len(sources) == 1 || !first.Records[count].Time.After(sources[1].Records[0].Time)) {
				count++
			}
			if !yield(TopicRecords{first.Topic, first.Records[:count:count]}, nil) {
				return
			}
			first.Records = first.Records[count:]
		}
	}
}
