package server

// RegistryConfig has no settings yet.
type RegistryConfig struct{}

func (s *Service) wireRegistry() error { return nil }
