package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// servers are a PostgreSQL and a Kafka that only this trial uses.
type servers struct {
	folder   string
	port     int    // PostgreSQL's; Kafka has the next four
	proxy    *proxy // in front of PostgreSQL
	producer *kgo.Client
}

func (s *servers) do(action string, names ...string) error {
	cmd := exec.Command("../scripts/services", append([]string{action}, names...)...)
	cmd.Env = append(os.Environ(), "POLLEN_SERVICES_DIR="+s.folder, fmt.Sprint("POLLEN_SERVICES_PORT=", s.port))
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("scripts/services %s %v: %w\n%s", action, names, err, output)
	}
	return nil
}

// start returns the flags with which an instance uses them.
func (s *servers) start() (flags []string, err error) {
	const partitions = 6
	broker := fmt.Sprint("127.0.0.1:", s.port+1)
	if err := s.do("start", "postgres", "kafka"); err != nil {
		return nil, err
	}
	if s.proxy, err = newProxy(fmt.Sprint("127.0.0.1:", s.port)); err != nil {
		return nil, err
	}
	if s.producer, err = kgo.NewClient(kgo.SeedBrokers(broker), kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(-1), kgo.ManualFlushing()); err != nil {
		return nil, err
	}
	created, err := kadm.NewClient(s.producer).CreateTopics(context.Background(), partitions, 1, nil, topics...)
	database := fmt.Sprintf("postgres://postgres@%s/postgres", s.proxy.listener.Addr())
	return []string{"--db", database, "--kafka", broker, "--kafka-partitions", fmt.Sprint(partitions)}, errors.Join(err, created.Error())
}

// produce flushes once, so that the events of a story, which share a key, reach their partition together.
func (s *servers) produce(ctx context.Context, events []event) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	outcome := kgo.AbortingFirstErrPromise(s.producer)
	for _, e := range events {
		s.producer.Produce(ctx, &kgo.Record{Topic: e.topic, Key: []byte(e.key), Value: []byte(e.json)}, outcome.Promise())
	}
	if err := s.producer.Flush(ctx); err != nil {
		return err
	}
	return outcome.Err()
}

func (s *servers) close() (err error) {
	if s.producer != nil {
		s.producer.Close()
	}
	if s.proxy != nil {
		err = s.proxy.listener.Close()
	}
	return errors.Join(err, s.do("stop", "postgres", "kafka"))
}
