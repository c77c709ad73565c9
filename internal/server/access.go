package server

import (
	"context"
	"errors"
	"time"

	"github.com/pollen-flow/pollen/internal/api/access"
	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/auth/identity"
)

// SignInConfig is the flags that start with --oidc.
type SignInConfig struct {
	identity.Registration
	Lasts time.Duration
}

func defaultSignIn() SignInConfig {
	return SignInConfig{Registration: identity.Registration{GroupsClaim: "groups"}, Lasts: 12 * time.Hour}
}

// openDoor sets up the checking of tokens, and of people if there is a provider.
func (s *Service) openDoor() error {
	config := &s.config
	s.verifier = identity.NewVerifier(s.outbound.For, config.Log)
	var provider *identity.Provider
	if wanted := config.SignIn; wanted.Issuer != "" || wanted.ClientID != "" {
		if err := wanted.Check(); err != nil {
			return err
		}
		if wanted.Lasts <= 0 {
			return errors.New("--oidc-session must be a duration such as 12h")
		}
		provider = identity.NewProvider(wanted.Registration, s.verifier)
	}
	s.door = access.New(access.Config{
		Store: s.store, Catalog: s.catalog, AdminToken: config.AdminToken,
		Provider: provider, SignInTime: config.SignIn.Lasts, Vault: auth.NewVault(config.EncryptionKey),
	})
	s.duties = append(s.duties, func(ctx context.Context) { s.door.KeepUses(ctx, config.Log) })
	return nil
}
