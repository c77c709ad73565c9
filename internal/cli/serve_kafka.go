package cli

import (
	"os"

	"github.com/spf13/pflag"

	"github.com/pollen-flow/pollen/internal/server"
)

func addKafkaFlags(flags *pflag.FlagSet, config *server.KafkaConfig) {
	config.Username, config.Password = os.Getenv("POLLEN_KAFKA_USERNAME"), os.Getenv("POLLEN_KAFKA_PASSWORD")
	flags.StringSliceVar(&config.Brokers, "kafka", nil, "keep the topics on Kafka, whose brokers are at `HOST:PORT`,...")
	flags.StringVar(&config.Group, "kafka-group", config.Group, "the consumer group's `NAME`; each installation on the same brokers needs its own")
	flags.Var((*countFlag)(&config.Partitions), "kafka-partitions", "the partitions of a Kafka topic that the service creates")
	flags.Var((*durationFlag)(&config.SessionTimeout), "kafka-session-timeout", "how long a silent instance keeps its partitions")
	flags.BoolVar(&config.TLS, "kafka-tls", false, "connect to Kafka over TLS")
	flags.StringVar(&config.CAFile, "kafka-tls-ca", "", "trust the PEM certificates in this `FILE`, not the system's")
	flags.StringVar(&config.CertFile, "kafka-tls-cert", "", "show Kafka the PEM certificate in this `FILE`")
	flags.StringVar(&config.KeyFile, "kafka-tls-key", "", "the `FILE` with that certificate's key")
	flags.StringVar(&config.SASL, "kafka-sasl", "", "sign in to Kafka with this `MECHANISM`: plain, scram-sha-256 or scram-sha-512")
}
