package server

import (
	"context"
	"errors"
	"time"

	"github.com/pollen-flow/pollen/internal/base/duty"
	"github.com/pollen-flow/pollen/internal/store"
)

func openStore(ctx context.Context, config Config) (s *store.Store, err error) {
	if config.Database == "" {
		return store.OpenSQLite(ctx, config.Data, config.Log)
	}
	if config.AdminToken == "" {
		return nil, errors.New("with --db, set POLLEN_ADMIN_TOKEN to the same long random text on every instance")
	}
	interrupted := duty.Retry(ctx, config.Log, "reach PostgreSQL", func(ctx context.Context) error {
		if s, err = store.OpenPostgres(ctx, config.Database, config.Log); store.IsUnreachable(err) {
			return err
		}
		return nil
	})
	if interrupted != nil {
		return nil, interrupted
	}
	return s, err
}

func (s *Service) ready(ctx context.Context) error {
	if s.draining.Load() {
		return errors.New("the service is stopping")
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if err := s.store.Ready(ctx); errors.Is(err, store.ErrReadOnly) {
		return store.ErrReadOnly
	} else if err != nil {
		return errors.New("the database does not answer")
	}
	if s.bus.Ping(ctx) != nil {
		return errors.New("the Kafka brokers do not answer")
	}
	return nil
}
