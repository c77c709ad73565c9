package server

import (
	"fmt"

	"github.com/pollen-flow/pollen/internal/registry"
)

// RegistryConfig says where the schemas of Avro and Protobuf topics are.
type RegistryConfig struct {
	URLs                      []string
	Username, Password, Token string
}

func (s *Service) wireRegistry() error {
	config := s.config.Registry
	if len(config.URLs) == 0 {
		s.catalog.JSONOnly = !s.config.replay // a replay is given events that are already decoded
		return nil
	}
	decoder, err := registry.New(registry.Config{
		URLs: config.URLs, Username: config.Username, Password: config.Password, Token: config.Token,
		EventBytes: s.config.Limits.EventBytes, Nesting: s.config.Limits.Nesting,
	})
	if err != nil {
		return fmt.Errorf("--schema-registry: %w", err)
	}
	s.watcher.Registry = decoder
	s.closers = append(s.closers, decoder.Close)
	return nil
}
