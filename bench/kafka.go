package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pollen-flow/pollen/internal/server"
)

const (
	kafkaRules      = 10_000
	kafkaPartitions = 6
	kafkaRounds     = 3
)

// A kafkaTopic is filled once, and read from its start by each contestant in turn.
type kafkaTopic struct {
	broker, name    string
	project         string // the folder of its rules
	events, matches int
}

// A consumption is timed from its first record to its last, so joining the group does not count.
type consumption struct {
	rate     rate
	finished rate          // until the last run has ended too
	cpu      time.Duration // of this process, for each event
}

func benchKafka() error {
	topic := kafkaTopic{broker: os.Getenv("POLLEN_TEST_KAFKA"), name: "bench-" + strings.ToLower(rand.Text())}
	if topic.broker == "" {
		return errors.New("POLLEN_TEST_KAFKA is not set; see scripts/services")
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(topic.broker), kgo.MetadataMinAge(100*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	defer deleteTopicsNamed(admin, topic.name)
	if _, err := admin.CreateTopic(context.Background(), kafkaPartitions, 1, nil, topic.name); err != nil {
		return err
	}
	if err := errors.Join(topic.fill(client, scaled(1_000_000)), topic.writeProject()); err != nil {
		return err
	}

	contestants := []struct {
		name    string
		consume func() (consumption, error)
	}{
		{"franz-go, validating on one goroutine", func() (consumption, error) { return topic.consumeBare(false) }},
		{"franz-go, validating each partition on its own", func() (consumption, error) { return topic.consumeBare(true) }},
		{"Pollen on SQLite", func() (consumption, error) { return topic.consumeWithPollen("") }},
		{"Pollen on PostgreSQL", func() (c consumption, err error) {
			err = withDatabase(func(database string) (err error) {
				c, err = topic.consumeWithPollen(database)
				return err
			})
			return c, err
		}},
	}
	results := make([][]consumption, len(contestants))
	for range kafkaRounds {
		for i, contestant := range contestants {
			result, err := contestant.consume()
			if err != nil {
				return fmt.Errorf("%s: %w", contestant.name, err)
			}
			results[i] = append(results[i], result)
		}
	}
	median := func(i int) consumption {
		slices.SortFunc(results[i], func(a, b consumption) int { return int(a.rate - b.rate) })
		return results[i][kafkaRounds/2]
	}
	t := newTable(fmt.Sprintf("Consuming %d events of 1 KB from %d partitions; %d rules, and %d events match one and run a flow (median of %d)",
		topic.events, kafkaPartitions, kafkaRules, topic.matches, kafkaRounds), "consumer", "events/s", "of the faster bare one", "events/s until the last run ends", "CPU for an event")
	bare := max(median(0).rate, median(1).rate)
	for i, contestant := range contestants {
		t.add(contestant.name, median(i).rate, fmt.Sprintf("%.2f×", median(i).rate/bare), median(i).finished, median(i).cpu)
		if strings.HasPrefix(contestant.name, "Pollen") {
			summary.add("consuming Kafka, "+contestant.name, "bare franz-go", fmt.Sprintf("%.2f×", median(i).rate/bare), "≥ 0.5×")
		}
	}
	t.print()
	return nil
}

func deleteTopicsNamed(admin *kadm.Client, part string) {
	topics, _ := admin.ListTopics(context.Background()) // the broker is a throwaway
	_, _ = admin.DeleteTopics(context.Background(), slices.DeleteFunc(topics.Names(), func(name string) bool { return !strings.Contains(name, part) })...)
}

// fill writes orders, of which one in a hundred is from a customer who has a rule.
func (k *kafkaTopic) fill(client *kgo.Client, count int) error {
	orders := orderEvents(100*kafkaRules, "customer")
	var ruled, others [][]byte
	for i, order := range orders {
		before, rest, _ := strings.Cut(string(order), `"customer":"c-`)
		_, after, _ := strings.Cut(rest, `"`)
		ruled = append(ruled, fmt.Appendf(nil, `%s"customer":"c-%d"%s`, before, i%kafkaRules, after))
		others = append(others, fmt.Appendf(nil, `%s"customer":"c-%d"%s`, before, i+kafkaRules, after))
	}
	var failed atomic.Pointer[error]
	for k.events = 0; k.events < count; k.events++ {
		event := others[k.events%len(others)]
		if k.events%100 == 0 {
			event = ruled[k.matches%len(ruled)]
			k.matches++
		}
		client.Produce(context.Background(), &kgo.Record{Topic: k.name, Key: fmt.Append(nil, k.events), Value: event}, func(_ *kgo.Record, err error) {
			if err != nil {
				failed.Store(&err)
			}
		})
	}
	if err := client.Flush(context.Background()); err != nil || failed.Load() == nil {
		return err
	}
	return *failed.Load()
}

// A stopwatch starts at the first count above zero that it is shown.
type stopwatch struct {
	count int
	at    time.Time
	cpu   time.Duration
}

func (s *stopwatch) show(count int) {
	if s.count == 0 {
		*s = stopwatch{count, time.Now(), cpuUsed()}
	}
}

func (s *stopwatch) stop(count int) (consumption, error) {
	timed := count - s.count
	if timed == 0 {
		return consumption{}, errors.New("it ended too soon to be timed; raise -scale")
	}
	perSecond := rate(float64(timed) / time.Since(s.at).Seconds())
	return consumption{perSecond, perSecond, (cpuUsed() - s.cpu) / time.Duration(timed)}, nil
}

func (k *kafkaTopic) consumeBare(sideBySide bool) (consumption, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(k.broker), kgo.ConsumeTopics(k.name), kgo.ConsumerGroup(rand.Text()))
	if err != nil {
		return consumption{}, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Minute)
	defer cancel()
	var watch stopwatch
	var valid atomic.Int64
	for seen := 0; seen < k.events; watch.show(seen) {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return consumption{}, err
		}
		var validating sync.WaitGroup
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			validate := func() {
				for _, record := range p.Records {
					if jsontext.Value(record.Value).IsValid(jsontext.AllowDuplicateNames(true)) {
						valid.Add(1)
					}
				}
			}
			if seen += len(p.Records); sideBySide {
				validating.Go(validate)
			} else {
				validate()
			}
		})
		validating.Wait()
	}
	if int(valid.Load()) != k.events {
		return consumption{}, fmt.Errorf("%d of %d events are valid", valid.Load(), k.events)
	}
	return watch.stop(k.events)
}

func (k *kafkaTopic) writeProject() error {
	k.project = scratchFolder()
	files := map[string]string{
		"topics/" + k.name: "start: earliest",
		"workflows/note":   "{events: runs, params: {serial: int}, nodes: {out: {body: serial}}}",
	}
	for i := range kafkaRules {
		files[fmt.Sprint("rules/r", i)] = fmt.Sprintf(`{topic: %s, match: 'customer = "c-%d" and payment.method = "card" and total >= 0', run: note}`, k.name, i)
	}
	for name, text := range files {
		path := filepath.Join(k.project, name+".yaml")
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			return err
		}
	}
	return nil
}

// loadProject fills a store beforehand, and without Kafka, so that none of that is timed.
func (k *kafkaTopic) loadProject(data, database string) error {
	config := server.DefaultConfig()
	config.Project, config.Data, config.Database, config.AdminToken, config.Log = k.project, data, database, benchToken, errorLog
	s, err := server.Open(context.Background(), config)
	if err != nil {
		return err
	}
	if err = s.Start(context.Background()); err == nil {
		time.Sleep(time.Second) // for the rules' own events
	}
	return errors.Join(err, s.Close())
}

// consumeWithPollen executes the runs while it consumes.
func (k *kafkaTopic) consumeWithPollen(database string) (_ consumption, err error) {
	data := scratchFolder()
	if err := k.loadProject(data, database); err != nil {
		return consumption{}, err
	}
	p, err := serveHere(database, func(config *server.Config) {
		config.Data, config.Kafka.Brokers, config.Kafka.Group = data, []string{k.broker}, k.name+"-"+rand.Text()
	})
	if err != nil {
		return consumption{}, err
	}
	defer func() { err = errors.Join(err, p.stop()) }()

	var watch stopwatch
	err = await("the events to be decided", func() (bool, error) {
		time.Sleep(50 * time.Millisecond) // a look at the metrics is not free
		decided, err := p.metric(fmt.Sprintf(`pollen_events_total{result="unmatched",topic=%q}`, k.name))
		watch.show(int(decided) * k.events / (k.events - k.matches))
		return int(decided) >= k.events-k.matches, err
	})
	if err != nil {
		return consumption{}, err
	}
	result, err := watch.stop(k.events)
	if err := errors.Join(err, p.awaitFinished(k.matches)); err != nil {
		return consumption{}, err
	}
	whole, _ := watch.stop(k.events)
	result.finished, result.cpu = whole.rate, whole.cpu
	runs, err := p.metric("pollen_runs_finished_total")
	if err == nil && int(runs) != k.matches {
		err = fmt.Errorf("%d matching events gave %.0f runs", k.matches, runs)
	}
	return result, err
}
