package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
	"github.com/pollen-flow/pollen/value"
)

// totals sums the counts of an overview, and gives the peak of its queued runs.
func totals(c *servicetest.Client, period string) string {
	overview := c.Get("/v1/overview?period=" + period)
	var texts []string
	for _, measure := range []string{"events", "matches", "repeats", "runs", "failures", "queued"} {
		var total int64
		for _, amount := range overview.At("series." + measure).([]value.Value) {
			if measure == "queued" {
				total = max(total, amount.(int64))
			} else {
				total += amount.(int64)
			}
		}
		texts = append(texts, fmt.Sprint(measure, "=", total))
	}
	return strings.Join(texts, " ")
}

func TestAnOverviewCountsOnlyTheCallersWork(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		busy, idle := s.AddClient("busy"), s.AddClient("idle")
		s.Post("/v1/topics", `{name: in, readers: [busy]}`)
		s.Post("/v1/topics", `{name: drop, writers: [idle]}`)
		s.Post("/v1/pools", `{name: shut, slots: 0}`)
		busy.Post("/v1/workflows", `{name: odd, params: {n: int}, nodes: {out: {when: n % 2 == 1, body: n}}}`)
		busy.Post("/v1/rules", `{name: small, topic: in, match: n < 4, run: odd}`)
		for _, c := range []*servicetest.Client{busy, s.Client} {
			c.Post("/v1/workflows", `{name: held, pool: shut, nodes: {out: {body: "1"}}}`)
			c.Run("held", "{}")
		}
		busy.Run("held", "{}")
		s.Send("in", numbered(0, 10)...)

		for _, period := range []string{"10m", "1h", "24h"} {
			servicetest.Eventually(t, "the figures of "+period, func() bool {
				// The peak may include the matches' runs on their way through the queue.
				counts, queued, _ := strings.Cut(totals(busy, period), " queued=")
				return counts == "events=10 matches=4 repeats=0 runs=4 failures=2" && queued >= "2"
			})
		}
		servicetest.Eventually(t, "the admin's figures", func() bool {
			return totals(s.Client, "1h") == "events=10 matches=0 repeats=0 runs=0 failures=0 queued=1"
		})
		if got := totals(idle, "1h"); got != "events=0 matches=0 repeats=0 runs=0 failures=0 queued=0" {
			t.Errorf("another client sees %s", got)
		}
		wantFields(t, busy.Get("/v1/overview"), "now.queued", "2", "now.failures", "2", "now.running", "0", "step_seconds", "60")
		wantFields(t, idle.Get("/v1/overview"), "now.queued", "0", "now.failures", "0")
		idle.Expect(422, "GET", "/v1/overview?period=1y", "", "10m, 1h or 24h")

		wantFields(t, idle.Get("/v1/me"), "client", "idle", "admin", "false",
			"topics.0", `{"name":"drop","read":false,"write":true,"built_in":false}`, "topics.1.name", "pollen.alerts")
		wantFields(t, s.Get("/v1/me"), "admin", "true", "topics.1.name", "in")
	})
}

func TestAnOverviewCountsEachThingOnce(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		s := servicetest.StartInMemory(t, servicetest.Config(t))
		shop, other := s.AddClient("shop"), s.AddClient("other")
		want := func(when string, c *servicetest.Client, counts string) {
			t.Helper()
			servicetest.Pass(5 * time.Second)
			if got, _, _ := strings.Cut(totals(c, "10m"), " queued="); got != counts {
				t.Errorf("%s: got %s, want %s", when, got, counts)
			}
		}
		s.Post("/v1/topics", `{name: in, start: earliest, readers: [shop]}`)
		s.Send("in", `{"messageId": "a"}`, `{"messageId": "b"}`, `{"messageId": "a"}`)
		want("without a rule", shop, "events=3 matches=0 repeats=0 runs=0 failures=0")

		shop.Post("/v1/workflows", `{name: w, nodes: {out: {body: "throw 1"}}}`)
		shop.Post("/v1/rules", `{name: r, topic: in, match: "true", run: w, debounce: 2s}`)
		want("once a gate has held and released them", shop, "events=3 matches=3 repeats=1 runs=1 failures=1")

		shop.Put("/v1/workflows/w", `{nodes: {out: {body: "1"}}}`)
		shop.Expect(200, "POST", "/v1/runs/"+shop.Await("/v1/runs", 1)[0].Text("id")+"/retry", `{"version": "latest"}`)
		shop.Await("/v1/runs?status=succeeded", 1)
		shop.Expect(204, "DELETE", "/v1/rules/r", "")
		s.Send("in", `{}`)
		want("after a retry, and without a rule again", shop, "events=4 matches=3 repeats=1 runs=1 failures=1")

		s.Expect(204, "DELETE", "/v1/topics/in", "")
		want("once the topic is deleted", shop, "events=4 matches=3 repeats=1 runs=1 failures=1")
		want("for a client that never could read it", other, "events=0 matches=0 repeats=0 runs=0 failures=0")
	})
}

func TestAnOverviewListsOnlyTheCallersTroubles(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		config.AlertStall = time.Millisecond
		s := servicetest.Start(t, config)
		shop, other := s.AddClient("shop"), s.AddClient("other")
		s.Post("/v1/topics", `{name: in, readers: [shop]}`)
		shop.Post("/v1/workflows", `{name: w, slots: 0, schedule: "@hourly", nodes: {nap: {sleep: 1s}}}`)
		shop.Post("/v1/rules", `{name: r, topic: in, match: "true", run: w}`)
		wantFields(t, shop.Get("/v1/overview"), "troubles", `[{"kind":"pool","name":"shop/w","state":"paused"}]`, "operations", "[]")

		s.Put("/v1/topics/in", `{}`)
		backfill := shop.Expect(202, "POST", "/v1/backfills", `{"workflow": "w", "since": "7d"}`).Text("id")
		servicetest.Eventually(t, "the admin to see the stall", func() bool { return s.Get("/v1/overview").Text("troubles.0.state") == "stalled" })
		wantFields(t, shop.Get("/v1/overview"), "now.troubles", "2", "troubles.1.name", "r", "troubles.1.state", "broken", "operations.0.id", backfill)
		wantFields(t, other.Get("/v1/overview"), "troubles", "[]", "operations", "[]")
	})
}

func TestARunKeepsTheGraphOfItsVersion(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	s.Post("/v1/workflows", `{name: w, nodes: {a: {body: "1"}, b: {body: a, depends: [a]}}}`)
	id := s.Post("/v1/workflows/w/runs", `{"node": "a"}`).Text("id")
	s.Put("/v1/workflows/w", `{nodes: {c: {body: "1"}}}`)
	wantFields(t, s.Get("/v1/runs/"+id+"/graph"), "version", "1", "target", "a", "edges.0.from", "a", "edges.0.to", "b")
	wantFields(t, s.Get("/v1/workflows/w/graph"), "version", "2", "target", "c", "nodes.0.name", "c", "edges", "[]")
}

func TestRecentEventsAreAsRulesSeeThem(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		reader, writer := s.AddClient("reader"), s.AddClient("writer")
		s.Post("/v1/topics", `{name: in, id: n, filter: n != 2, transform: "({n: event.n, twice: event.list.length * 2})", readers: [reader], writers: [writer]}`)
		wantFields(t, reader.Get("/v1/topics/in/events"), "items", "[]")
		writer.Send("in", `{"n": 7615917337495251231, "list": [1], "card": "1234"}`, `{"n": 2, "card": "1234"}`, `{"n": 3}`)
		events := reader.List("/v1/topics/in/events?limit=100")
		wantColumn(t, events, "event", `{"n":7615917337495251231,"twice":2}`, "null", "null")
		wantColumn(t, events, "dropped", "null", "filtered", "undecodable")
		wantColumn(t, events[:2], "message_id", "7615917337495251231", "2")
		writer.Expect(404, "GET", "/v1/topics/in/events", "")

		s.Post("/v1/topics", `{name: burst}`)
		s.Send("burst", numbered(0, 25_000)...)
		wantFields(t, s.Get("/v1/topics/burst/events?limit=2"), "items.0.message_id", "m24999", "items.1.message_id", "m24998", "items.2", "null")

		s.Send("burst", slices.Repeat([]string{`{"text": "` + strings.Repeat("x", 1_000_000) + `"}`}, 6)...)
		if large := s.Get("/v1/topics/burst/events").At("items").([]value.Value); len(large) != 5 {
			t.Errorf("the list has %d events of a megabyte", len(large))
		}

		reader.Post("/v1/workflows", echoWorkflow)
		reader.AwaitRun(reader.Run("echo", "{}"), "succeeded")
		wantFields(t, reader.Get("/v1/topics/pollen.lifecycle/events"), "items.0.event.type", "run.succeeded")
		for _, other := range []*servicetest.Client{writer, s.Client} {
			wantFields(t, other.Get("/v1/topics/pollen.lifecycle/events"), "items", "[]")
		}
	})
}

func TestAPreviewExplainsADraft(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	s.Post("/v1/workflows", `{name: w, params: {n: int}, nodes: {out: {body: n}}}`)
	preview := func(fields ...any) servicetest.Reply {
		return s.Expect(200, "POST", "/v1/previews", value.Text(value.ObjectOf(fields...)))
	}
	event := value.ObjectOf("id", int64(7615917337495251231), "at", "2020-01-01T10:00:00Z")
	rule := `{name: r, topic: in, match: "true", run: {workflow: w, params: {n: %s}}}`

	wantFields(t, preview("match", "id = 7615917337495251231 and id = 7615917337495251230", "event", event, "rule", fmt.Sprintf(rule, "id")),
		"clause.held", "false", "clause.clauses.0.held", "true", "clause.clauses.1.saw.0.value", "7615917337495251231", "params.n", "7615917337495251231")
	wantFields(t, preview("match", "at occurs today", "event", event, "time", "2020-01-01T12:00:00Z"), "clause.held", "true")
	wantFields(t, preview("match", "id = 1 and\n  id >", "event", event), "mistake.line", "2", "clause", "null")
	wantFields(t, preview("match", "true", "event", event, "rule", fmt.Sprintf(rule, "at")), "params_error", `parameter "n" must be int, not the string "2020-01-01T10:00:00Z"`)
	wantFields(t, preview("match", "true", "rule", "name: r\ntopic: in\nmatch: a\nrun: x"), "rule_mistakes.0.line", "4", "mistake", "null")
	s.Await("/v1/rules", 0)
	s.Expect(404, "GET", "/v1/topics/in", "")

	s.Expect(422, "POST", "/v1/previews", `{"match": "a", "event": []}`, "event cannot be a list")
	s.Expect(422, "POST", "/v1/previews", `{"match": "a", "time": "noon"}`, "time must be")
}
