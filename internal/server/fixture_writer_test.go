package server_test

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"flag"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

var newFixture = flag.String("new-fixture", "", "write stores of this version as testdata/stores/`NAME`.db.gz and NAME.sql.gz")

// An event with this text is so large that runs and gates only refer to it.
var payloadText = strings.Repeat("long ", 2000)

// The stores are copied while their service runs, so they are what a crash would leave.
func TestWriteFixtures(t *testing.T) {
	if *newFixture == "" {
		t.Skip("give -new-fixture NAME to write them")
	}
	for suffix, copyStore := range map[string]func(*testing.T, server.Config) []byte{".db.gz": copySQLite, ".sql.gz": dumpPostgres} {
		t.Run(suffix, func(t *testing.T) {
			config := fixtureConfig(t)
			if suffix == ".sql.gz" {
				config.Database = servicetest.Postgres(t)
			}
			mock := servicetest.NewMock(t, troubledShop)
			t.Setenv(fixtureShop, mock.URL)
			s := servicetest.Start(t, config).Client
			storeDefinitions(s)
			storeGates(s)
			storeFailures(s)
			storeRuns(s)
			storeCalls(t, s, mock)

			var packed bytes.Buffer
			writer := gzip.NewWriter(&packed)
			_, err := writer.Write(copyStore(t, config))
			servicetest.Must(t, err)
			servicetest.Must(t, writer.Close())
			servicetest.Must(t, os.WriteFile("testdata/stores/"+*newFixture+suffix, packed.Bytes(), 0o644))
		})
	}
}

func copySQLite(t *testing.T, config server.Config) []byte {
	db, err := sql.Open("sqlite", filepath.Join(config.Data, "pollen.db"))
	servicetest.Must(t, err)
	defer db.Close()
	path := filepath.Join(t.TempDir(), "copy.db")
	_, err = db.Exec(`VACUUM INTO $1`, path)
	servicetest.Must(t, err)
	stored, err := os.ReadFile(path)
	servicetest.Must(t, err)
	return stored
}

func dumpPostgres(t *testing.T, config server.Config) []byte {
	dump, err := exec.CommandContext(t.Context(), "pg_dump", "--inserts", "--no-owner", config.Database).Output()
	servicetest.Must(t, err)
	// Only psql understands these lines.
	return regexp.MustCompile(`(?m)^\\(un)?restrict .*$`).ReplaceAll(dump, nil)
}

func troubledShop(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/hangs":
		<-r.Context().Done()
	case "/flaky":
		w.WriteHeader(http.StatusServiceUnavailable)
	case "/refuses":
		w.WriteHeader(http.StatusBadRequest)
	default:
		_, _ = w.Write([]byte("early")) // the caller reports a broken connection
	}
}

func storeDefinitions(s *servicetest.Client) {
	s.Post("/v1/secrets", `{name: KEY, value: open-sesame}`)
	s.Post("/v1/connections", `{name: shop, rate: 1000/s, http: {url: "#{var.FIXTURE_SHOP}", header: {Key: "#{secret.KEY}"}}}`)
	s.Post("/v1/topics", `{name: in, id: id, key: k, readers: [shop]}`)
	s.Post("/v1/pools", `{name: shut, slots: 2}`)
	s.Post("/v1/workflows", `{"name": "filed", "definition": "{routes: {GET /filed: out}, nodes: {out: {body: '@_/out.js'}}}", "files": {"out.js": "6 * 7"}}`)
	s.Post("/v1/workflows", `{name: yearly, schedule: "0 0 1 1 *", nodes: {out: {body: 1}}}`)
	s.Put("/v1/workflows/yearly", `{schedule: "0 0 2 1 *", nodes: {out: {body: 2}}}`)
	s.Put("/v1/pools/admin%2Fyearly", `{slots: 3}`)

	// A store has only the hashes of tokens, so vars carry these to the test that reads it.
	team := s.AddClient("shop")
	s.Post("/v1/vars", `{name: VIEWER, value: `+team.AddToken("dashboard", "viewer")+`}`)
	s.Post("/v1/vars", `{name: REVOKED, value: `+team.AddToken("lost", "author")+`}`)
	team.Expect(204, "DELETE", "/v1/tokens/lost", "")
	team.Post("/v1/workflows", echoWorkflow)
	s.Post("/v1/users", `{client_id: shop, operations: [read]}`)
	for _, id := range []string{"deleted", "purged"} {
		s.AddClient(id).Post("/v1/workflows", echoWorkflow)
		s.Expect(204, "DELETE", "/v1/clients/"+id, "")
	}
	s.Expect(200, "POST", "/v1/clients/purged/purge", "")

	project := func(rule string) {
		deploy(s, 200, shop("workflow/echo", unnamedEcho, "rule/"+rule, `{topic: in, match: k = "plain", run: echo}`))
	}
	project("former")
	s.Send("in", `{"id": "m", "k": "plain", "n": 7615917337495251231}`)
	s.Await("/v1/runs?rule=former&status=succeeded", 1)
	project("renamed")
}

// Each gate, and a paused rule, is left holding an event whose n is 1.
func storeGates(s *servicetest.Client) {
	const gathers = `, run: {workflow: echo, params: {n: $events.n}}`
	rules := map[string]string{
		"window":   `window: {every: 36500d, key: k, fire: last}, run: echo`,
		"debounce": `debounce: {quiet: 36500d, key: k}, run: echo`,
		"absent":   `absent: {for: 36500d, key: k}, run: echo`,
		"batch":    `batch: {size: 2, every: 36500d, key: k}` + gathers,
		"count":    `count: {at_least: 2, within: 36500d, key: k}` + gathers,
		"join":     `join: {within: 36500d, key: k, parts: {a: n = 1, b: n = 2}}, run: {workflow: echo, params: {n: "[$events.a.n, $events.b.n]"}}`,
		"paused":   `run: echo`,
	}
	for name, keys := range rules {
		s.Post("/v1/rules", `{name: `+name+`, topic: in, match: k = "held", `+keys+`}`)
	}
	s.Expect(200, "POST", "/v1/rules/paused/pause", "")
	s.Send("in", `{"id": "first", "k": "held", "n": 1, "note": "`+payloadText+`"}`)
	s.Await("/v1/audit?outcome=windowed", len(rules)-1)
	s.Await("/v1/audit?kind=match&outcome=paused", 1)
}

func storeFailures(s *servicetest.Client) {
	s.Post("/v1/workflows", `{name: typed, params: {n: int}, nodes: {out: {body: n}}}`)
	s.Post("/v1/rules", `{name: typed, topic: in, match: k = "typed", run: typed}`)
	s.Send("in", `{"id": "text", "k": "typed", "n": "x"}`)
	s.Post("/v1/topics", `{name: raw, transform: "({n: event.a.b})"}`)
	s.Post("/v1/rules", `{name: raw, topic: raw, match: "true", run: echo}`)
	s.Send("raw", `{"n": 9}`)
	addAndRun(s, "tells", `notify: {webhook: "#{var.FIXTURE_SHOP}/refuses"}, nodes: {out: {body: 1}}`, `{}`, "succeeded")

	// The redrive of these stops after the first, since their pool is paused.
	s.Post("/v1/workflows", `{name: fails, pool: shut, nodes: {out: {http: {connection: shop, url: /refuses}}}}`)
	for _, id := range []string{"failed-1", "failed-2", "failed-3"} {
		startRun(s, "fails", id, `{}`, "failed")
	}
	s.Await("/v1/failures", 6)
	s.Expect(200, "POST", "/v1/pools/shut/pause", "")
	s.Expect(202, "POST", "/v1/operations", `{"action": "redrive", "filter": {"workflow": "fails"}}`)
	s.Await("/v1/runs?workflow=fails&status=queued", 1)
}

const firstCall = `first: {http: {connection: shop, url: /first}}`

func storeRuns(s *servicetest.Client) {
	const paid = `wait: {topic: payments}`
	addAndRun(s, "queued", `pool: shut, params: {text: string}, nodes: {out: {body: text.length}}`, `{"text": "jam"}`, "queued")
	s.Post("/v1/rules", `{name: large, topic: in, match: k = "large", run: queued}`)
	s.Send("in", `{"id": "large", "k": "large", "text": "`+payloadText+`"}`)
	startRun(s, "queued", "canceled", `{"text": "short"}`, "queued")
	s.Expect(200, "POST", "/v1/runs/canceled/cancel", "")

	addAndRun(s, "waits", `nodes: {`+firstCall+`, note: {body: "console.log('noted'); 1"}, paid: {`+paid+`, depends: [first, note]}, out: {body: "[first, paid.n]", depends: [paid]}}`, `{}`, "waiting")
	s.Put("/v1/workflows/waits", `{nodes: {out: {body: 0}}}`)
	addAndRun(s, "sleeps", `cancel_on: {topic: payments}, nodes: {out: {sleep: 36500d}}`, `{}`, "waiting")
	addAndRun(s, "asks", `nodes: {signoff: {approval: "Refund?"}, out: {body: signoff.approved, depends: [signoff]}}`, `{}`, "waiting")
	s.Post("/v1/workflows", `{name: child, nodes: {paid: {`+paid+`}, out: {body: paid.n + 1, depends: [paid]}}}`)
	addAndRun(s, "parent", `nodes: {out: {call: child}}`, `{}`, "waiting")
	s.Await("/v1/runs?parent=parent&status=waiting", 1)

	// One item of this fork has had its event, and that of the node last has come before the run asks for it.
	addAndRun(s, "forks", `nodes: {items: {body: "['a', 'b']"}, each: {fork: {node: part}, depends: [items]}, part: {wait: {topic: parts, key: k, equals: item}},
		last: {wait: {topic: parts, match: k = "c"}, depends: [each]}, out: {body: "[...each, last].map(e => e.n)", depends: [last]}}`, `{}`, "waiting")
	s.Send("parts", `{"k": "a", "n": 1}`, `{"k": "c", "n": 3}`)

	// The charge has been refunded, and the release of the reservation waits for an event.
	addAndRun(s, "saga", `nodes: {reserve: {http: {connection: shop, url: /reserve}, undo: release}, charge: {http: {connection: shop, url: /charge}, undo: refund, depends: [reserve]},
		ship: {body: "throw new Error('no')", depends: [charge]}, refund: {http: {connection: shop, url: /refund}},
		returned: {`+paid+`}, release: {http: {connection: shop, url: "/release/#{reserve}"}, depends: [returned]}}`, `{}`, "undoing")

	addAndRun(s, "line", `params: {k: string, n: int}, concurrency: {key: k}, nodes: {paid: {`+paid+`}, out: {http: {connection: shop, url: "/line?n=#{n}"}, depends: [paid]}}`, `{"k": "a", "n": 1}`, "waiting")
	startRun(s, "line", "line-2", `{"k": "a", "n": 2}`, "queued")
	startRun(s, "line", "line-3", `{"k": "a", "n": 3}`, "queued")
	addAndRun(s, "throttled", `throttle: {limit: 1, every: 36500d}, nodes: {out: {body: 1}}`, `{}`, "succeeded")
	startRun(s, "throttled", "throttled-2", `{}`, "queued")
}

// storeCalls leaves two calls unfinished, and notes the keys with which they must be repeated.
func storeCalls(t *testing.T, s *servicetest.Client, mock *servicetest.Mock) {
	mock.Await("/refund", 1)
	servicetest.Eventually(t, "the other runs to park", func() bool {
		return !slices.ContainsFunc(s.List("/v1/topics"), func(topic servicetest.Reply) bool { return topic.Text("lag") != "0" }) &&
			!slices.ContainsFunc(s.List("/v1/pools"), func(pool servicetest.Reply) bool {
				return pool.Text("running") != "0" || pool.Text("queued") != "0" && pool.Text("name") != "shut"
			})
	})
	addAndRun(s, "running", `nodes: {`+firstCall+`, hangs: {http: {connection: shop, url: /hangs}, depends: [first]}, out: {body: "[first, hangs]", depends: [hangs]}}`, `{}`, "running")
	addAndRun(s, "retrying", `retry_interval: 10s, nodes: {out: {http: {connection: shop, url: /flaky}}}`, `{}`, "retrying")
	for _, name := range []string{"hangs", "flaky"} {
		s.Post("/v1/vars", `{name: `+name+`, value: "`+mock.Await("/"+name, 1)[0].Header.Get("Idempotency-Key")+`"}`)
	}
}

// addAndRun adds a workflow, and starts a run that has its name for an id.
func addAndRun(s *servicetest.Client, name, keys, params, status string) {
	s.Post("/v1/workflows", `{name: `+name+`, `+keys+`}`)
	startRun(s, name, name, params, status)
}

func startRun(s *servicetest.Client, workflow, id, params, status string) {
	s.Post("/v1/workflows/"+workflow+"/runs", `{"id": "`+id+`", "params": `+params+`}`)
	s.AwaitRun(id, status)
}
