package server_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

func fixtureConfig(t *testing.T) server.Config {
	const century = 100 * 365 * 24 * time.Hour
	config := servicetest.Config(t)
	config.EncryptionKey = "the-key-of-the-fixtures"
	config.Limits.EventRetention, config.Limits.RunRetention = century, century
	return config
}

// restoreFixture puts the store testdata/NAME on the database of a test, and returns the config that opens it.
func restoreFixture(t *testing.T, on server.Config, name string) server.Config {
	config := fixtureConfig(t)
	if config.Database = on.Database; config.Database == "" {
		servicetest.Must(t, os.WriteFile(filepath.Join(config.Data, "pollen.db"), readFixture(t, "testdata/"+name+".db.gz"), 0o600))
	} else {
		_, err := servicetest.Connect(t, config.Database).Exec(string(readFixture(t, "testdata/"+name+".sql.gz")))
		servicetest.Must(t, err)
	}
	return config
}

// The first release left these stores. A fixture is never made again, since it is what users have on their disks. They have:
//   - the client shop with a workflow, the secret KEY, and the pool shut without slots;
//   - the rule all, which has run for the event m and whose window is open;
//   - the runs waits, which is on a replaced version, fails and queues.
func TestAStoreOfTheFirstFormatOpensWhole(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, on server.Config) {
		s := servicetest.Start(t, restoreFixture(t, on, "stores/format-1"))
		checkFirstFormat(t, s)
		if on.Database == "" {
			return
		}
		// This one also has an event in a window of the rule held, and an undecided one on the topic kept. Neither has a message id.
		wantFields(t, s.Await("/v1/runs?rule=held&status=succeeded", 1)[0], "result", "6", "message_id", "late@0")
		wantFields(t, s.Get(explainPath("held", "late@0")), "outcome", "triggered")
		putRule(s.Client, 201, "first", "kept", `match: "true"`)
		wantFields(t, s.Await("/v1/runs?rule=first&status=succeeded", 1)[0], "result", "5", "message_id", "kept@0")
	})
}

func checkFirstFormat(t *testing.T, s *servicetest.Service) {
	wantColumn(t, s.List("/v1/runs?rule=all"), "result", "7615917337495251231")
	wantColumn(t, s.List("/v1/failures"), "run_id", "fails")
	wantFields(t, s.Get("/v1/rules/all/explain?message_id=m"), "event.n", "7615917337495251231")
	wantColumn(t, s.With("X-Acp-Orchestrate-As-Clientid", "shop", "Referrer", "test").List("/v1/workflows"), "name", "echo")

	s.Send("in", `{"messageId": "m", "n": 1}`, `{"messageId": "later", "n": 7615917337495251231}`)
	wantColumn(t, s.Await("/v1/audit?rule=all", 3), "outcome", "triggered", "duplicate", "windowed")
	s.Send("payments", `{"n": 1}`)
	wantFields(t, s.AwaitRun("waits", "succeeded"), "result", "2", "version", "1")
	s.Put("/v1/pools/shut", `{slots: 1}`)
	wantFields(t, s.AwaitRun("queues", "succeeded"), "result", "4")

	mock := servicetest.NewMock(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Key") != "open-sesame" {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	s.Post("/v1/workflows", `{name: secretive, nodes: {call: {http: {url: "`+mock.URL+`", header: {Key: "#{secret.KEY}"}}}}}`)
	s.Get("/v1/workflows/secretive/call")
}

func readFixture(t *testing.T, path string) []byte {
	packed, err := os.ReadFile(path)
	servicetest.Must(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	servicetest.Must(t, err)
	stored, err := io.ReadAll(reader)
	servicetest.Must(t, err)
	return stored
}
