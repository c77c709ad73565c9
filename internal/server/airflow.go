package server

// AirflowConfig has no settings yet.
type AirflowConfig struct{}

func (s *Service) wireAirflow() error { return nil }
