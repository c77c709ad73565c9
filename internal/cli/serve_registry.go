package cli

import (
	"os"

	"github.com/spf13/pflag"

	"github.com/pollen-flow/pollen/internal/server"
)

func addRegistryFlags(flags *pflag.FlagSet, config *server.RegistryConfig) {
	flags.StringSliceVar(&config.URLs, "schema-registry", nil, "the `URL` of the schema registry for avro and protobuf topics")
	config.Username, config.Password = os.Getenv("POLLEN_SCHEMA_REGISTRY_USERNAME"), os.Getenv("POLLEN_SCHEMA_REGISTRY_PASSWORD")
	config.Token = os.Getenv("POLLEN_SCHEMA_REGISTRY_TOKEN")
}
