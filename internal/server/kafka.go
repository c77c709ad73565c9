package server

import (
	"context"
	"errors"
	"fmt"

	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/bus/kafka"
	"github.com/pollen-flow/pollen/internal/refusal"
)

// KafkaConfig puts the topics on Kafka if it names brokers.
type KafkaConfig = kafka.Config

func (s *Service) openBus(ctx context.Context, local *bus.Local) (bus.Bus, error) {
	if len(s.config.Kafka.Brokers) == 0 {
		return local, nil
	}
	topics, err := kafka.Open(ctx, s.config.Kafka, kafka.Host{Outbox: local, Log: s.config.Log, EventBytes: s.config.Limits.EventBytes, Admit: s.admitBatch})
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, topics.Close)
	return topics, nil
}

// admitBatch holds Kafka's records back while there is no room for their runs. It also
// catches up with the catalog: a record that matches nothing never meets the store, so
// an instance that had missed a new rule would pass it by for good.
func (s *Service) admitBatch(ctx context.Context, topic string) error {
	if topic != bus.Alerts { // which is how the operator hears of the backlog
		err := s.watcher.CheckRoom(ctx)
		if _, full := errors.AsType[*refusal.Error](err); full {
			return fmt.Errorf("paused at the backlog limit of %d", s.config.Limits.Backlog)
		} else if err != nil {
			return err
		}
	}
	return s.catalog.Refresh(ctx)
}

func (s *Service) kafkaReady(ctx context.Context) error {
	if topics, ok := s.catalog.Bus.(*kafka.Bus); ok && topics.Ping(ctx) != nil {
		return errors.New("the Kafka brokers do not answer")
	}
	return nil
}
