package cli

import (
	"github.com/spf13/pflag"

	"github.com/pollen-flow/pollen/internal/server"
)

func addSignInFlags(flags *pflag.FlagSet, config *server.SignInConfig) {
	flags.StringVar(&config.Issuer, "oidc-issuer", "", "let people sign in through the OIDC provider at this `URL`")
	flags.StringVar(&config.ClientID, "oidc-client-id", "", "the `ID` that the provider knows Pollen by; its secret, if it has one, is POLLEN_OIDC_CLIENT_SECRET")
	flags.StringSliceVar(&config.Scopes, "oidc-scope", nil, "a further `SCOPE` to ask the provider for")
	flags.StringVar(&config.GroupsClaim, "oidc-groups-claim", config.GroupsClaim, "the `CLAIM` that lists a person's groups")
	flags.Var((*durationFlag)(&config.Lasts), "oidc-session", "how long a sign-in lasts")
}
