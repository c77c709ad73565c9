package server_test

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

func kafkaConfig(t *testing.T, k *servicetest.Kafka) server.Config {
	config := servicetest.Config(t)
	config.Kafka = k.Config
	return config
}

// startEchoing serves echoWorkflow, with a rule named all that runs it for each event on topic.
func startEchoing(t *testing.T, config server.Config, topic string) *servicetest.Service {
	s := servicetest.Start(t, config)
	s.Post("/v1/workflows", echoWorkflow)
	s.Post("/v1/rules", `{name: all, topic: `+topic+`, match: "true", run: echo}`)
	return s
}

// wantResults waits for a rule's runs to have these results, in any order.
func wantResults(t *testing.T, s *servicetest.Service, rule string, want ...string) {
	t.Helper()
	s.Await("/v1/runs?status=succeeded&rule="+rule, len(want))
	s.Settle()
	got := servicetest.Column(s.List("/v1/runs?rule="+rule), "result")
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Fatalf("the runs of %s gave %v, want %v", rule, got, want)
	}
}

func TestKafkaTopicsStartAtTheirRegistrationOrTheirOldest(t *testing.T) {
	servicetest.OnEachKafka(t, func(t *testing.T, k *servicetest.Kafka) {
		topic := k.CreateTopic("in", 2)
		produce := func(first, end int) {
			k.Produce(topic, 2, numbered(first, end)...)
			time.Sleep(2 * time.Millisecond) // Kafka's times are in milliseconds
		}
		produce(0, 2)
		config := kafkaConfig(t, k)
		s := startEchoing(t, config, topic)
		produce(2, 4) // before the instance has its partitions
		wantResults(t, s, "all", "2", "3")

		s.Stop()
		produce(4, 5)
		s = servicetest.Start(t, config)
		wantResults(t, s, "all", "2", "3", "4")

		forget := func(rule string) {
			s.Expect(204, "DELETE", "/v1/rules/"+rule, "")
			s.Expect(204, "DELETE", "/v1/topics/"+topic, "")
		}
		forget("all")
		produce(5, 6)
		s.Post("/v1/rules", `{name: again, topic: `+topic+`, match: "true", run: echo}`)
		produce(6, 7)
		wantResults(t, s, "again", "6")

		forget("again")
		s.Post("/v1/topics", `{name: `+topic+`, start: earliest}`)
		s.Post("/v1/rules", `{name: history, topic: `+topic+`, match: "true", run: echo}`)
		wantResults(t, s, "history", "0", "1", "2", "3", "4", "5", "6")
	})
}

func TestAKafkaTopicMayAppearGrowAndBeMadeAnew(t *testing.T) {
	servicetest.OnEachKafka(t, func(t *testing.T, k *servicetest.Kafka) {
		s := startEchoing(t, kafkaConfig(t, k), k.Name("in"))
		topic := k.CreateTopic("in", 1)
		s.Send(topic, `{"n": 1}`)
		wantResults(t, s, "all", "1")

		grown, err := k.Admin.CreatePartitions(t.Context(), 1, topic)
		servicetest.Must(t, err)
		servicetest.Must(t, grown.Error())
		servicetest.Eventually(t, "the new partition", func() bool {
			ends, err := k.Admin.ListEndOffsets(t.Context(), topic)
			return err == nil && ends.Error() == nil && len(ends[topic]) == 2
		})
		k.ProduceRecords(&kgo.Record{Topic: topic, Partition: 1, Value: []byte(`{"n": 2}`)})
		wantResults(t, s, "all", "1", "2")

		// The record at partition 0 and offset 0 is now another one.
		_, err = k.Admin.DeleteTopic(t.Context(), topic)
		servicetest.Must(t, err)
		k.CreateTopic("in", 1)
		s.Send(topic, `{"n": 3}`)
		wantResults(t, s, "all", "1", "2", "3")

		_, err = k.Admin.DeleteTopic(t.Context(), topic)
		servicetest.Must(t, err)
		servicetest.Eventually(t, "an event to create the topic again", func() bool {
			_, err := s.Try("POST", "/v1/topics/"+topic+"/events", numbered(4, 5)[0])
			return err == nil && len(s.List("/v1/runs")) > 3
		})
		wantResults(t, s, "all", "1", "2", "3", "4")
	})
}

func TestAnOperatorMayRewindTheGroupWithoutDoublingAnything(t *testing.T) {
	servicetest.OnEachKafka(t, func(t *testing.T, k *servicetest.Kafka) {
		topic, config := k.CreateTopic("in", 1), kafkaConfig(t, k)
		s := startEchoing(t, config, topic)
		k.ProduceRecords(
			&kgo.Record{Topic: topic, Value: []byte(`{"n": 1}`)},
			&kgo.Record{Topic: topic, Value: []byte(`{"n":`)},
			&kgo.Record{Topic: topic, Value: []byte(`{"n": 2}`), Headers: []kgo.RecordHeader{{Key: "messageId", Value: []byte("two")}}})
		wantResults(t, s, "all", "1", "2")
		s.Stop()

		var start kadm.Offsets
		start.AddOffset(topic, 0, 0, -1)
		servicetest.Eventually(t, "the group to be empty", func() bool { return k.Admin.CommitAllOffsets(t.Context(), k.Config.Group, start) == nil })
		s = servicetest.Start(t, config)
		repeats := s.Await("/v1/audit?outcome=duplicate", 2)
		if id := repeats[0].Text("message_id"); !strings.HasPrefix(id, topic+"@") || !strings.HasSuffix(id, ":0:0") || repeats[1].Text("message_id") != "two" {
			t.Errorf("the message ids are %v", servicetest.Column(repeats, "message_id"))
		}
		wantResults(t, s, "all", "1", "2")
		s.Await("/v1/failures", 1)
	})
}

func TestOnlyCommittedKafkaTransactionsCount(t *testing.T) {
	servicetest.OnEachKafka(t, func(t *testing.T, k *servicetest.Kafka) {
		topic := k.CreateTopic("in", 1)
		s := startEchoing(t, kafkaConfig(t, k), topic)
		producer, err := kgo.NewClient(kgo.SeedBrokers(k.Config.Brokers...), kgo.TransactionalID(topic))
		servicetest.Must(t, err)
		defer producer.Close()
		for n, outcome := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
			servicetest.Must(t, producer.BeginTransaction())
			servicetest.Must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte(numbered(n, n+1)[0])}).FirstErr())
			servicetest.Must(t, producer.EndTransaction(t.Context(), outcome))
		}
		wantResults(t, s, "all", "1") // and the lag is zero, though a marker is last
		s.Await("/v1/failures", 0)
		s.Expect(200, "GET", "/v1/rules/all/explain?message_id=m1", "", "triggered")
	})
}

func TestRunsTriggerRunsThroughKafka(t *testing.T) {
	servicetest.OnEachKafka(t, func(t *testing.T, k *servicetest.Kafka) {
		topic := k.Name("in") // the first event creates it
		s := startEchoing(t, kafkaConfig(t, k), topic)
		s.Post("/v1/rules", `{name: next, topic: pollen.lifecycle, match: type = "run.succeeded" AND rule = "all", run: {workflow: echo, params: {n: result}}}`)
		s.Send(topic, `{"n": 7615917337495251231}`)
		wantResults(t, s, "next", "7615917337495251231")

		reader, err := kgo.NewClient(kgo.SeedBrokers(k.Config.Brokers...), kgo.ConsumeTopics("pollen."+k.Config.Group+".lifecycle"))
		servicetest.Must(t, err)
		defer reader.Close()
		record := reader.PollFetches(t.Context()).Records()[0]
		if id := servicetest.ReplyOf(record.Value).Text("run_id"); string(record.Key) != id {
			t.Errorf("an event of the run %s has the key %q", id, record.Key)
		}
	})
}

func TestAnEventTooLargeForItsKafkaTopicRefusesTheBatch(t *testing.T) {
	servicetest.OnEachKafka(t, func(t *testing.T, k *servicetest.Kafka) {
		topic := k.Name("in")
		_, err := k.Admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"max.message.bytes": new("2000")}, topic)
		servicetest.Must(t, err)
		k.Produce(topic, 1, "{}")
		time.Sleep(2 * time.Millisecond)
		s := startEchoing(t, kafkaConfig(t, k), topic)
		padded := func(n, size int) string { return fmt.Sprintf(`{"n": %d, "pad": %q}`, n, strings.Repeat("x", size)) }
		s.With("Content-Type", "application/x-ndjson").Expect(413, "POST", "/v1/topics/"+topic+"/events", padded(1, 1)+"\n"+padded(2, 3000), "max.message.bytes")
		s.Send(topic, padded(3, 1500), padded(4, 1500))
		wantResults(t, s, "all", "3", "4")

		_, err = k.Admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("4000")}}, topic)
		servicetest.Must(t, err)
		servicetest.Eventually(t, "the new limit to count", func() bool {
			reply, err := s.Try("POST", "/v1/topics/"+topic+"/events", padded(5, 3000))
			return err == nil && reply.Status == 202
		})
		wantResults(t, s, "all", "3", "4", "5")
	})
}

func TestKafkaPartitionsPauseAtTheBacklogLimit(t *testing.T) {
	servicetest.OnEachKafka(t, func(t *testing.T, k *servicetest.Kafka) {
		topic, config := k.CreateTopic("in", 1), kafkaConfig(t, k)
		config.Limits.Backlog, config.AlertBacklog = 10, 5
		s := servicetest.Start(t, config)
		s.Post("/v1/workflows", `{name: note, events: runs, params: {event: map}, nodes: {out: {body: event.type}}}`)
		s.Post("/v1/rules", `{name: alerts, topic: pollen.alerts, match: type = "backlog.high", run: note}`)
		s.Post("/v1/pools", `{name: shut, slots: 0}`)
		s.Post("/v1/workflows", `{name: echo, pool: shut, events: runs, params: {n: int}, nodes: {out: {body: n}}}`)
		s.Post("/v1/rules", `{name: all, topic: `+topic+`, match: "true", run: echo}`)
		s.Send(topic, numbered(0, 10)...)
		s.Await("/v1/runs?rule=alerts&status=succeeded", 1)
		servicetest.Eventually(t, "events to be refused", func() bool {
			reply, err := s.Try("POST", "/v1/topics/"+topic+"/events", numbered(0, 1)[0])
			return err == nil && reply.Status == 429
		})

		k.Produce(topic, 1, numbered(10, 30)...)
		time.Sleep(time.Second)
		if lag, _ := s.Get("/v1/topics/" + topic).At("lag").(int64); lag < 20 {
			t.Errorf("the lag is %d", lag)
		}
		s.Await("/v1/runs?rule=all", 10)
		s.Put("/v1/pools/shut", `{slots: 3}`)
		s.Await("/v1/runs?rule=all&status=succeeded", 30)
	})
}

func TestWhileKafkaIsDownTheServiceSaysSoAndThenCatchesUp(t *testing.T) {
	t.Parallel()
	data := kfake.DataDir(t.TempDir())
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), data)
	servicetest.Must(t, err)
	address := broker.ListenAddrs()[0]
	s := startEchoing(t, kafkaConfig(t, servicetest.KafkaAt(t, address)), "in")
	s.Post("/v1/rules", `{name: next, topic: pollen.lifecycle, match: type = "run.succeeded" AND rule = null, run: {workflow: echo, params: {n: result}}}`)
	s.Send("in", numbered(1, 2)...)
	wantResults(t, s, "all", "1")

	broker.Close()
	s.Expect(503, "GET", "/readyz", "", "Kafka")
	s.Get("/healthz")
	s.Expect(503, "POST", "/v1/topics/in/events", numbered(2, 3)[0], "Kafka", "again later")
	s.AwaitRun(s.Run("echo", `{"n": 7}`), "succeeded")
	if lag := s.Get("/v1/topics/pollen.lifecycle").Text("lag"); lag == "0" {
		t.Error("the run's events do not wait in the outbox")
	}

	var listener net.Listener
	servicetest.Eventually(t, "the broker's port to be free", func() bool {
		listener, err = net.Listen("tcp", address)
		return err == nil
	})
	broker, err = kfake.NewCluster(kfake.NumBrokers(1), data, kfake.ListenFn(func(string, string) (net.Listener, error) { return listener, nil }))
	servicetest.Must(t, err)
	defer broker.Close()
	defer s.Stop()
	wantResults(t, s, "next", "7")
	s.Get("/readyz")
	s.Send("in", numbered(2, 3)...)
	wantResults(t, s, "all", "1", "2")
}
