package cli

import (
	"github.com/spf13/pflag"

	"github.com/pollen-flow/pollen/internal/server"
)

func addRouteFlags(flags *pflag.FlagSet, config *server.Config) {
	flags.StringSliceVar(&config.TrustedProxies, "trusted-proxy", nil, "the `ADDRESS` or CIDR range of a proxy whose X-Forwarded-For says who calls a route or a webhook")
}
