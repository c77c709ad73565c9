package kafka

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pollen-flow/pollen/internal/bus"
)

// A source is a subscription and the Kafka topic that it reads.
type source struct {
	bus.Subscription
	id         [16]byte // differs for a topic that was deleted and created again
	partitions int
}

const stampPrefix = "pollen/"

// stamp goes with each commit. An offset that has another was for an earlier topic of
// this name, on Kafka or in the catalog. One with none was set by an operator.
func (s source) stamp() string {
	return fmt.Sprintf("%s%s/%d", stampPrefix, s.identity(), max(s.Registered.UnixMicro(), 0))
}

// identity is the topic's id as Kafka's tools print it.
func (s source) identity() string { return base64.RawURLEncoding.EncodeToString(s.id[:]) }

// label is the [bus.Record.Partition] of a partition.
func (s source) label(partition int32) string { return fmt.Sprintf("%s:%d:", s.identity(), partition) }

// describe looks up topics, given by Kafka name. It says what is wrong with each that it cannot find.
func (b *Bus) describe(ctx context.Context, wanted map[string]bus.Subscription) (map[string]source, map[string]error, error) {
	sources, problems := map[string]source{}, map[string]error{}
	if len(wanted) == 0 {
		return sources, problems, nil
	}
	// kadm would fail them all for one that is forbidden.
	request := kmsg.NewPtrMetadataRequest()
	for name := range wanted {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, b.client)
	if err != nil {
		return nil, nil, err
	}
	for _, topic := range response.Topics {
		if topic.Topic == nil {
			continue
		}
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			problems[*topic.Topic] = err
		} else {
			sources[*topic.Topic] = source{wanted[*topic.Topic], topic.TopicID, len(topic.Partitions)}
		}
	}
	return sources, problems, nil
}

// A span is the undecided part of a partition.
type span struct {
	next kgo.EpochOffset
	end  int64
}

// spans holds them by Kafka name and partition.
type spans map[string]map[int32]span

// measure finds where the group stands in every partition of sources.
func (b *Bus) measure(ctx context.Context, sources map[string]source) (spans, error) {
	if len(sources) == 0 {
		return spans{}, nil
	}
	names := slices.Collect(maps.Keys(sources))
	ends, err := checked(b.admin.ListCommittedOffsets(ctx, names...))
	if err != nil {
		return nil, err
	}
	oldest, err := checked(b.admin.ListStartOffsets(ctx, names...))
	if err != nil {
		return nil, err
	}
	commits, err := b.admin.FetchOffsets(ctx, b.config.Group)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, err
	}
	all := spans{}
	for name, s := range sources {
		all[name] = map[int32]span{}
		var starts kadm.ListedOffsets
		for partition, end := range ends[name] {
			commit, ok := commits.Lookup(name, partition)
			if commit.Err != nil {
				return nil, commit.Err
			}
			next := kgo.EpochOffset{Epoch: commit.LeaderEpoch, Offset: commit.At}
			if !ok || commit.At < 0 || commit.Metadata != s.stamp() && strings.HasPrefix(commit.Metadata, stampPrefix) {
				if starts == nil {
					if starts, err = b.offsetsSince(ctx, name, s.Since); err != nil {
						return nil, err
					}
				}
				// Where nothing is that recent, the answer is a later end than ours, which may be past new records.
				next = kgo.EpochOffset{Epoch: -1, Offset: min(starts[name][partition].Offset, end.Offset)}
			}
			if first := oldest[name][partition].Offset; next.Offset < first {
				next = kgo.EpochOffset{Epoch: -1, Offset: first}
			}
			all[name][partition] = span{next, end.Offset}
		}
	}
	return all, nil
}

func (b *Bus) offsetsSince(ctx context.Context, name string, since time.Time) (kadm.ListedOffsets, error) {
	if since.UnixMilli() <= 0 {
		return checked(b.admin.ListStartOffsets(ctx, name))
	}
	return checked(b.admin.ListOffsetsAfterMilli(ctx, since.UnixMilli(), name))
}

func checked(offsets kadm.ListedOffsets, err error) (kadm.ListedOffsets, error) {
	if err != nil {
		return nil, err
	}
	return offsets, offsets.Error()
}

// appendRecords converts records of one partition, less the markers of transactions.
func appendRecords(records []bus.Record, fetched []*kgo.Record, label string) []bus.Record {
	now := time.Now().UTC().Truncate(time.Microsecond)
	for _, r := range fetched {
		if r.Attrs.IsControl() {
			continue
		}
		record := bus.Record{Key: string(r.Key), Value: r.Value, Time: r.Timestamp.UTC(), Partition: label, Offset: r.Offset}
		// A producer may set any time, and one in the future would hold a window shut until then.
		if record.Time.After(now) || record.Time.Unix() <= 0 {
			record.Time = now
		}
		if len(r.Headers) > 0 {
			record.Headers = make([]bus.Header, len(r.Headers))
			for i, h := range r.Headers {
				record.Headers[i] = bus.Header{Key: strings.Clone(h.Key), Value: string(h.Value)}
			}
		}
		records = append(records, record)
	}
	return records
}
