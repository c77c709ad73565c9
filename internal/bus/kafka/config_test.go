package kafka_test

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/pollen-flow/pollen/internal/bus/kafka"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

func wantRefusal(t *testing.T, config kafka.Config, want string) {
	t.Helper()
	b, err := kafka.Open(t.Context(), config, kafka.Host{Log: slog.Default()})
	if err == nil {
		b.Close()
	}
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestSettingsThatCannotWorkAreRefused(t *testing.T) {
	t.Parallel()
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.EnableSASL(), kfake.Superuser("PLAIN", "ann", "right"))
	servicetest.Must(t, err)
	defer broker.Close()
	empty := filepath.Join(t.TempDir(), "empty.pem")
	servicetest.Must(t, os.WriteFile(empty, nil, 0o600))
	for want, config := range map[string]kafka.Config{
		"HOST:PORT":                {Brokers: []string{"kafka://" + broker.ListenAddrs()[0]}},
		"--kafka-group":            {Group: "two words"},
		"holds no PEM certificate": {CAFile: empty},
		"no such file":             {CAFile: empty + ".missing"},
		"go together":              {CertFile: empty},
		"PEM data":                 {CertFile: empty, KeyFile: empty},
		"POLLEN_KAFKA_PASSWORD":    {SASL: "plain", Username: "ann"},
		`not "gssapi"`:             {SASL: "gssapi", Username: "ann", Password: "right"},
		`scram-sha-512, not ""`:    {Username: "ann", Password: "right"},
	} {
		if config.Group = cmp.Or(config.Group, "g"); config.Brokers == nil {
			config.Brokers = broker.ListenAddrs()
		}
		wantRefusal(t, config, want)
	}
}

func TestSecuredListeners(t *testing.T) {
	t.Parallel()
	sasl, mutual := servicetest.Need(t, "POLLEN_TEST_KAFKA_SASL"), servicetest.Need(t, "POLLEN_TEST_KAFKA_MTLS")
	certs := servicetest.Need(t, "POLLEN_TEST_KAFKA_CERTS")
	cert, key := filepath.Join(certs, "cert.pem"), filepath.Join(certs, "key.pem")
	// As an editor on Windows saves it.
	pem, err := os.ReadFile(cert)
	servicetest.Must(t, err)
	authority := filepath.Join(t.TempDir(), "ca.pem")
	servicetest.Must(t, os.WriteFile(authority, []byte("\uFEFF"+strings.ReplaceAll(string(pem), "\n", "\r\n")), 0o600))

	for _, way := range []string{"plain", "scram-sha-256", "SCRAM-SHA-512", "certificate"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			k := servicetest.RealKafka(t)
			good := k.Config
			if good.CAFile = authority; way == "certificate" {
				good.Brokers, good.CertFile, good.KeyFile = []string{mutual}, cert, key
			} else {
				good.Brokers, good.SASL, good.Username, good.Password = []string{sasl}, way, "pollen", "pollen-secret"
			}
			config := servicetest.Config(t)
			config.Kafka = good
			s, topic := servicetest.Start(t, config), k.Name("in")
			s.Post("/v1/workflows", `{name: one, nodes: {out: {body: 1}}}`)
			s.Post("/v1/rules", `{name: all, topic: `+topic+`, match: "true", run: one}`)
			s.Send(topic, `{"messageId": "m"}`)
			s.Await("/v1/runs?status=succeeded", 1)
			s.Expect(200, "GET", "/v1/rules/all/explain?message_id=m", "", "triggered")

			untrusting, stranger := good, good
			untrusting.TLS, untrusting.CAFile = true, ""
			wantRefusal(t, untrusting, "unknown authority")
			if way != "certificate" {
				stranger.Password = "wrong"
				wantRefusal(t, stranger, "cannot sign in")
				return
			}
			// The broker only hangs up, as one that is stopping would.
			stranger.CertFile, stranger.KeyFile = "", ""
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
			defer cancel()
			b, err := kafka.Open(ctx, stranger, kafka.Host{Log: slog.Default()})
			servicetest.Must(t, err)
			defer b.Close()
			if b.Ping(ctx) == nil {
				t.Error("the broker answered a client without a certificate")
			}
		})
	}
}
