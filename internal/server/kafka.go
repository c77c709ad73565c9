package server

import (
	"context"

	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/bus/kafka"
	"github.com/pollen-flow/pollen/internal/bus/local"
)

// KafkaConfig puts the topics on Kafka if it names brokers.
type KafkaConfig = kafka.Config

func (s *Service) openBus(ctx context.Context, inStore *local.Bus) (bus.Bus, error) {
	if len(s.config.Kafka.Brokers) == 0 {
		return inStore, nil
	}
	topics, err := kafka.Open(ctx, s.config.Kafka, kafka.Host{Store: s.store, Outbox: inStore, Log: s.config.Log, EventBytes: s.config.Limits.EventBytes})
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, topics.Close)
	return topics, nil
}
