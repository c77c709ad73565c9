package servicetest

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pollen-flow/pollen/internal/bus/kafka"
)

// A Kafka is one test's share of a broker: a group of its own, and a client that
// stands for the other programs there.
type Kafka struct {
	Config kafka.Config
	Client *kgo.Client // it sends each record to the partition that the record names
	Admin  *kadm.Client

	t testing.TB
}

// FakeKafka starts a broker in the test's process.
func FakeKafka(t testing.TB) *Kafka {
	t.Helper()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	Must(t, err)
	t.Cleanup(cluster.Close)
	return KafkaAt(t, cluster.ListenAddrs()[0])
}

// RealKafka uses the broker that the tests share, and deletes the test's topics at the end.
func RealKafka(t testing.TB) *Kafka {
	t.Helper()
	k := KafkaAt(t, Need(t, "POLLEN_TEST_KAFKA"))
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		topics, _ := k.Admin.ListTopics(ctx) // the broker is a throwaway
		var mine []string
		for name := range topics {
			if strings.Contains(name, k.Config.Group) {
				mine = append(mine, name)
			}
		}
		_, _ = k.Admin.DeleteTopics(ctx, mine...)
	})
	return k
}

// KafkaAt uses a broker that the test has started.
func KafkaAt(t testing.TB, address string) *Kafka {
	t.Helper()
	config := kafka.DefaultConfig()
	config.Brokers, config.Group, config.Partitions = []string{address}, "test-"+strings.ToLower(rand.Text()[:10]), 3
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(50*time.Millisecond), kgo.UnknownTopicRetries(-1), kgo.ProducerLinger(0))
	Must(t, err)
	t.Cleanup(client.Close)
	return &Kafka{Config: config, Client: client, Admin: kadm.NewClient(client), t: t}
}

// OnEachKafka runs test on the fake broker and on the real one, in parallel with other tests.
func OnEachKafka(t *testing.T, test func(*testing.T, *Kafka)) {
	t.Parallel()
	t.Run("kfake", func(t *testing.T) {
		t.Parallel()
		test(t, FakeKafka(t))
	})
	t.Run("kafka", func(t *testing.T) {
		t.Parallel()
		test(t, RealKafka(t))
	})
}

// Flags point `pollen serve` at it.
func (k *Kafka) Flags() []string {
	return []string{"--kafka", k.Config.Brokers[0], "--kafka-group", k.Config.Group, "--kafka-partitions", "3"}
}

// Name gives a topic a name that no other test uses.
func (k *Kafka) Name(topic string) string { return topic + "-" + k.Config.Group }

// CreateTopic returns the topic's [Kafka.Name], once it can be used.
func (k *Kafka) CreateTopic(topic string, partitions int) string {
	k.t.Helper()
	name := k.Name(topic)
	_, err := k.Admin.CreateTopic(k.t.Context(), int32(partitions), 1, nil, name)
	Must(k.t, err)
	Eventually(k.t, "the topic "+name, func() bool {
		ends, err := k.Admin.ListEndOffsets(k.t.Context(), name)
		return err == nil && ends.Error() == nil && len(ends[name]) == partitions
	})
	return name
}

// Produce deals values out over a topic's first partitions.
func (k *Kafka) Produce(topic string, partitions int, values ...string) {
	k.t.Helper()
	records := make([]*kgo.Record, len(values))
	for i, text := range values {
		records[i] = &kgo.Record{Topic: topic, Partition: int32(i % partitions), Value: []byte(text)}
	}
	k.ProduceRecords(records...)
}

// ProduceRecords returns once the broker has them.
func (k *Kafka) ProduceRecords(records ...*kgo.Record) {
	k.t.Helper()
	ctx, cancel := context.WithTimeout(k.t.Context(), patience)
	defer cancel()
	Must(k.t, k.Client.ProduceSync(ctx, records...).FirstErr())
}

// AwaitMembers waits until the group has that many members, each with a partition of topic.
func (k *Kafka) AwaitMembers(topic string, count int) {
	k.t.Helper()
	Eventually(k.t, "the group to share "+topic, func() bool {
		groups, err := k.Admin.DescribeGroups(k.t.Context(), k.Config.Group)
		group, readers := groups[k.Config.Group], 0
		for _, member := range group.Members {
			if assigned, ok := member.Assigned.AsConsumer(); ok {
				for _, t := range assigned.Topics {
					if t.Topic == topic && len(t.Partitions) > 0 {
						readers++
					}
				}
			}
		}
		return err == nil && group.State == "Stable" && len(group.Members) == count && readers == count
	})
}
