package server

import (
	"context"

	"github.com/pollen-flow/pollen/internal/bus"
)

// KafkaConfig has no settings yet.
type KafkaConfig struct{}

func (s *Service) openBus(_ context.Context, local *bus.Local) (bus.Bus, error) { return local, nil }
