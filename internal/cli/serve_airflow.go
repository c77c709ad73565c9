package cli

import (
	"os"

	"github.com/spf13/pflag"

	"github.com/pollen-flow/pollen/internal/server"
)

func addAirflowFlags(flags *pflag.FlagSet, config *server.AirflowConfig) {
	config.Username, config.Password = os.Getenv("POLLEN_AIRFLOW_USERNAME"), os.Getenv("POLLEN_AIRFLOW_PASSWORD")
	config.Token, config.Poll = os.Getenv("POLLEN_AIRFLOW_TOKEN"), server.DefaultAirflowPoll
	flags.StringVar(&config.URL, "airflow", "", "run Airflow workflows on the Airflow at this `URL`")
	flags.Var((*durationFlag)(&config.Poll), "airflow-poll", "how often Airflow is asked what has ended")
}
