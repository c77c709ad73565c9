package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pollen-flow/pollen/internal/server"
)

func serveCommand() *cobra.Command {
	config := server.DefaultConfig()
	var address, publicAddress, logFormat string
	var level slog.Level
	cmd := &cobra.Command{
		Use:   "serve [DIR]",
		Short: "Run the service",
		Long: `Run the service. DIR is a project: workflows/, rules/, and optionally topics/ and
pools/. Edits to it apply while serving.

Credentials come only from the environment: POLLEN_ADMIN_TOKEN, POLLEN_ENCRYPTION_KEY,
POLLEN_OIDC_CLIENT_SECRET, and for each server a pair such as
POLLEN_SMTP_USERNAME and POLLEN_SMTP_PASSWORD.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				config.Project = args[0]
			}
			options := &slog.HandlerOptions{Level: level}
			switch logFormat {
			case "text":
				config.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
			case "json":
				config.Log = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
			default:
				return fmt.Errorf("--log-format must be text or json, not %q", logFormat)
			}
			config.Version = version()
			config.AdminToken, config.EncryptionKey = os.Getenv("POLLEN_ADMIN_TOKEN"), os.Getenv("POLLEN_ENCRYPTION_KEY")
			config.Mail.Username, config.Mail.Password = os.Getenv("POLLEN_SMTP_USERNAME"), os.Getenv("POLLEN_SMTP_PASSWORD")
			config.SignIn.ClientSecret = strings.TrimSpace(os.Getenv("POLLEN_OIDC_CLIENT_SECRET"))

			ctx, stop := interruptible(cmd)
			defer stop()
			listener, err := net.Listen("tcp", address)
			if err != nil {
				return fmt.Errorf("%w; choose another address with --addr", err)
			}
			if publicAddress != "" {
				if config.Public, err = net.Listen("tcp", publicAddress); err != nil {
					return errors.Join(fmt.Errorf("%w; choose another address with --public-addr", err), listener.Close())
				}
			}
			return server.Serve(ctx, config, listener)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&address, "addr", "127.0.0.1:8080", "the `HOST:PORT` to listen on")
	flags.StringVar(&publicAddress, "public-addr", "", "also listen on this `HOST:PORT`, only for /hooks/ and /api/")
	flags.StringVar(&config.TLSCert, "tls-cert", "", "serve HTTPS with the PEM certificates in this `FILE`, which is read again when it changes")
	flags.StringVar(&config.TLSKey, "tls-key", "", "the PEM `FILE` with the key of --tls-cert")
	flags.StringVar(&config.Data, "data", config.Data, "the `FOLDER` for the store, the admin's token and the key to secrets")
	flags.StringVar(&config.Database, "db", "", "keep the state in PostgreSQL at this `URL`, not in SQLite")
	addKafkaFlags(flags, &config.Kafka)
	addRouteFlags(flags, &config)
	addSignInFlags(flags, &config.SignIn)
	addRegistryFlags(flags, &config.Registry)
	addAirflowFlags(flags, &config.Airflow)
	flags.StringVar(&config.Mail.Server, "smtp", "", "the mail server's `HOST:PORT`")
	flags.StringVar(&config.Mail.TLS, "smtp-tls", "auto", "the `MODE` of TLS to the mail server: auto, starttls, implicit or off")
	flags.StringVar(&config.Mail.CAFile, "smtp-tls-ca", "", "trust the PEM certificates in this `FILE` for the mail server, not the system's")
	flags.StringVar(&config.Mail.From, "mail-from", "", "the `ADDRESS` that mail comes from")
	flags.StringVar(&config.Mail.AdminEmail, "admin-email", "", "the `ADDRESS` for mail about the admin's workflows")
	flags.StringSliceVar(&config.AllowHosts, "allow-host", nil, "a private `HOST`, HOST:PORT or CIDR range that clients' web nodes and webhooks may reach")
	flags.StringVar(&config.OTLPEndpoint, "otlp-endpoint", os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT"), "send traces to the OTLP/HTTP collector at this `URL`")
	flags.StringVar(&logFormat, "log-format", "text", "text or json")
	flags.TextVar(&level, "log-level", level, "the least `LEVEL` to log: debug, info, warn or error")
	flags.Var((*durationFlag)(&config.Drain), "drain", "how long a stop lets running work finish")
	flags.Var((*countFlag)(&config.AlertBacklog), "alert-backlog", "alert when a pool has this many queued runs")
	flags.Var((*countFlag)(&config.AlertLag), "alert-lag", "alert when a topic has this many undecided events")
	flags.Var((*durationFlag)(&config.AlertStall), "alert-stall", "alert when a topic or pool has work and makes no progress for this long")
	addLimitFlags(flags, &config.Limits)
	flags.Var((*sizeFlag)(&config.Limits.BatchBytes), "batch-limit", "the largest request body")
	flags.Var((*sizeFlag)(&config.Limits.MemoryBytes), "memory-budget", "the memory that request bodies, responses and results share (by default it follows GOMEMLIMIT)")
	flags.Var((*countFlag)(&config.Limits.Backlog), "backlog-limit", "a client's queued, running and retrying runs, or a topic's undecided events, at which new work is refused")
	flags.Var((*durationFlag)(&config.Limits.EventRetention), "event-retention", "how long events are kept")
	flags.Var((*durationFlag)(&config.Limits.RunRetention), "run-retention", "how long finished runs, failures and the audit trail are kept")
	return cmd
}
