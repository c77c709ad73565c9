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

// servers are a PostgreSQL, and perhaps a Kafka, that only this trial uses.
type servers struct {
	names    []string // as scripts/services knows them
	folder   string
	port     int               // PostgreSQL's; Kafka has the next four
	proxies  map[string]*proxy // in front of each, by name
	producer *kgo.Client       // nil without Kafka
}

func (s *servers) do(action string, names ...string) error {
	cmd := exec.Command("../scripts/services", append([]string{action}, names...)...)
	cmd.Env = append(os.Environ(), "POLLEN_SERVICES_DIR="+s.folder, fmt.Sprint("POLLEN_SERVICES_PORT=", s.port))
	if kafka := s.proxies["kafka"]; kafka != nil {
		cmd.Env = append(cmd.Env, "POLLEN_KAFKA_PROXY="+kafka.address())
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("scripts/services %s %v: %w\n%s", action, names, err, output)
	}
	return nil
}

// start returns the flags with which an instance uses them.
func (s *servers) start() (flags []string, err error) {
	s.proxies = map[string]*proxy{}
	for i, name := range s.names {
		started, err := newProxy(fmt.Sprint("127.0.0.1:", s.port+i))
		if err != nil {
			return nil, err
		}
		s.proxies[name] = started
	}
	if err := s.do("start", s.names...); err != nil {
		return nil, err
	}
	flags = []string{"--db", "postgres://postgres@" + s.proxies["postgres"].address() + "/postgres"}
	if s.proxies["kafka"] == nil {
		return flags, nil
	}
	const partitions = 6
	broker := s.proxies["kafka"].address()
	// While Kafka is away its proxy accepts a connection and closes it, which the client would take for a wrong setting.
	if s.producer, err = kgo.NewClient(kgo.SeedBrokers(broker), kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(-1), kgo.ManualFlushing(),
		kgo.AlwaysRetryEOF()); err != nil {
		return nil, err
	}
	created, err := kadm.NewClient(s.producer).CreateTopics(context.Background(), partitions, 1, nil, topics...)
	return append(flags, "--kafka", broker, "--kafka-partitions", fmt.Sprint(partitions)), errors.Join(err, created.Error())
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
	for _, p := range s.proxies {
		err = errors.Join(err, p.listener.Close())
	}
	return errors.Join(err, s.do("stop", s.names...))
}
