package cli

import (
	"github.com/spf13/pflag"

	"github.com/pollen-flow/pollen/internal/server"
)

func addAirflowFlags(*pflag.FlagSet, *server.AirflowConfig) {}
