package server_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

// The fixtures' runs call the address in this variable, so that they never call the port that it had when they were written.
// A test that sets a variable cannot run in parallel.
const fixtureShop = "POLLEN_VAR_FIXTURE_SHOP"

// [TestWriteFixtures] has written these stores. All that they wait for is an event, an answer, or a century away.
func TestAStoreOfTheThirdFormatOpensWholeAndFinishesItsWork(t *testing.T) {
	for _, database := range []string{"sqlite", "postgres"} {
		t.Run(database, func(t *testing.T) {
			var on server.Config
			if database == "postgres" {
				on.Database = servicetest.Postgres(t)
			}
			mock := servicetest.NewMock(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "late") })
			t.Setenv(fixtureShop, mock.URL)
			s := servicetest.Start(t, restoreFixture(t, on, "stores/format-3")).Client
			checkStoredDefinitions(t, s)
			checkStoredRuns(t, s)
			finishStoredGates(t, s)
			finishStoredFailures(t, s)
			finishStoredRuns(t, s)
			checkRepeatedCalls(t, s, mock)
		})
	}
}

func checkStoredDefinitions(t *testing.T, s *servicetest.Client) {
	for _, kind := range []string{"topics", "pools", "connections", "workflows", "rules", "secrets", "vars", "clients", "users"} {
		all := s.List("/v1/" + kind)
		if len(all) == 0 || slices.ContainsFunc(all, func(d servicetest.Reply) bool { return d.At("error") != nil }) {
			t.Fatalf("the %s have the errors %q", kind, servicetest.Column(all, "error"))
		}
	}
	wantFields(t, s.Get("/v1/topics/in"), "id", "id", "key", "k", "readers", `["shop"]`)
	wantFields(t, s.Get("/api/filed"), "", "42")
	wantColumn(t, s.List("/v1/workflows/yearly/versions"), "version", "1", "2")
	if tick := s.Get("/v1/workflows/yearly").Text("next_ticks.0"); !strings.Contains(tick, "-01-02T00:00:00") {
		t.Errorf("the next tick is %s", tick)
	}
	wantFields(t, s.Get("/v1/pools/admin%2Fyearly"), "slots", "3", "defined_slots", "16")
	wantFields(t, s.Get("/v1/pools/shut"), "paused", "true", "resumes_with", "2")

	viewer := s.Bearing(s.Get("/v1/vars/VIEWER").Text("value"))
	wantColumn(t, viewer.List("/v1/workflows"), "name", "echo")
	viewer.Expect(403, "DELETE", "/v1/workflows/echo", "")
	viewer.With("X-Acp-Orchestrate-As-Clientid", "admin", "Referrer", "test").Get("/v1/workflows/filed")
	s.Bearing(s.Get("/v1/vars/REVOKED").Text("value")).Expect(401, "GET", "/v1/me", "")
	restored := s.Bearing(s.Expect(200, "POST", "/v1/clients/deleted/restore", "").Text("token"))
	wantColumn(t, restored.List("/v1/workflows"), "name", "echo")
	wantColumn(t, s.AddClient("purged").List("/v1/workflows"), "name")

	// The renamed rule still knows the event that it met under its former name.
	wantFields(t, s.Get("/v1/rules/renamed"), "project", "shop")
	wantFields(t, s.Get(explainPath("renamed", "m")), "outcome", "triggered", "event.n", "7615917337495251231")
	wantColumn(t, s.List("/v1/runs?rule=former"), "result", "7615917337495251231")
	s.Send("in", `{"id": "m", "k": "plain"}`)
	wantColumn(t, s.Await("/v1/audit?kind=match&message_id=m", 2), "outcome", "triggered", "duplicate")
	wantColumn(t, s.List("/v1/audit?kind=secret"), "name", "KEY")
}

func checkStoredRuns(t *testing.T, s *servicetest.Client) {
	for status, ids := range map[string]string{
		"queued": "queued failed-1 line-2 line-3 throttled-2", "waiting": "waits sleeps asks parent forks line", "undoing": "saga",
		"succeeded": "tells throttled", "failed": "failed-3", "canceled": "canceled",
	} {
		listed := servicetest.Column(s.List("/v1/runs?status="+status), "id")
		for id := range strings.FieldsSeq(ids) {
			if run := s.Get("/v1/runs/" + id); run.Text("status") != status || !slices.Contains(listed, id) {
				t.Errorf("want the run to be listed as %s: %s", status, run.Body)
			}
		}
	}
	wantFields(t, s.Get("/v1/runs/waits"), "nodes.first.result", "early", "waits.0.topic", "payments")
	s.Expect(200, "GET", "/v1/runs/waits/logs", "", "noted")
	wantFields(t, s.Get("/v1/runs/failed-3"), "error.code", "http", "error.status", "400")
}

func finishStoredGates(t *testing.T, s *servicetest.Client) {
	for _, rule := range []string{"window", "debounce", "absent", "batch", "count", "join"} {
		wantFields(t, s.Get("/v1/rules/"+rule+"/keys"), "items.0.key", "held", "items.0.held", "1", "items.0.first.message_id", "first")
	}
	wantFields(t, s.Get("/v1/rules/paused"), "paused", "true", "queued", "1")
	wantResult := func(rule, result string) {
		t.Helper()
		wantColumn(t, s.Await("/v1/runs?status=succeeded&rule="+rule, 1), "result", result)
	}
	s.Expect(200, "POST", "/v1/rules/paused/resume", "")
	wantResult("paused", "1")
	for rule, sooner := range map[string]string{"window": "every: 1ms, fire: last", "debounce": "quiet: 1ms", "absent": "for: 1ms"} {
		s.Expect(200, "PATCH", "/v1/rules/"+rule, `{`+rule+`: {key: k, `+sooner+`}}`)
		wantResult(rule, "1")
	}
	s.Send("in", `{"id": "second", "k": "held", "n": 2}`)
	for _, rule := range []string{"batch", "count", "join"} {
		wantResult(rule, "[1,2]")
	}
}

func finishStoredFailures(t *testing.T, s *servicetest.Client) {
	// The redrive goes on by itself, but queues only one more run while their pool is paused.
	s.Await("/v1/runs?workflow=fails&status=queued", 2)
	wantColumn(t, s.List("/v1/failures?workflow=fails&code=http"), "run_id", "failed-3")
	operation := s.Await("/v1/operations", 1)[0]
	wantFields(t, operation, "status", "running", "total", "3", "done", "2")
	s.Expect(200, "POST", "/v1/pools/shut/resume", "")
	servicetest.Eventually(t, "the redrive", func() bool { return s.Get("/v1/operations/"+operation.Text("id")).Text("status") == "done" })
	wantColumn(t, s.Await("/v1/runs?workflow=fails&status=succeeded", 3), "result", "late", "late", "late")

	s.Put("/v1/workflows/typed", `{params: {n: any}, nodes: {out: {body: n}}}`)
	s.Put("/v1/topics/raw", `{retention: 36500d}`)
	for _, kind := range []string{"match", "record", "notice"} {
		s.Expect(200, "POST", "/v1/failures/"+s.Await("/v1/failures?kind="+kind, 1)[0].Text("id")+"/redrive", "")
	}
	wantColumn(t, s.Await("/v1/runs?rule=typed&status=succeeded", 1), "result", "x")
	wantColumn(t, s.Await("/v1/runs?rule=raw&status=succeeded", 1), "result", "9")
}

func finishStoredRuns(t *testing.T, s *servicetest.Client) {
	approval := s.Await("/v1/approvals", 1)[0]
	wantFields(t, approval, "message", "Refund?", "run_id", "asks")
	s.Expect(200, "POST", "/v1/approvals/"+approval.Text("id"), `{"approved": true}`)
	s.Send("payments", `{"n": 7}`)
	s.Send("parts", `{"k": "b", "n": 2}`)
	s.Expect(200, "PATCH", "/v1/workflows/throttled", `{throttle: {limit: 2, every: 36500d}}`)
	s.Expect(200, "POST", "/v1/runs/canceled/retry", "")
	for id, result := range map[string]string{
		"queued": "3", "canceled": "5", "waits": `["early",7]`, "asks": "true", "parent": "8", "forks": "[1,2,3]",
		"line-3": "late", "throttled-2": "1", "running": `["early","late"]`, "retrying": "late",
	} {
		wantFields(t, s.AwaitRun(id, "succeeded"), "result", result, "version", "1")
	}
	wantColumn(t, s.Await("/v1/runs?rule=large&status=succeeded", 1), "result", "10000")
	s.AwaitRun("sleeps", "canceled")
	wantFields(t, s.AwaitRun("saga", "failed"), "undone", `["charge","reserve"]`)
}

func checkRepeatedCalls(t *testing.T, s *servicetest.Client, mock *servicetest.Mock) {
	// The shop refused three runs and a notice.
	for path, count := range map[string]int{"/first": 0, "/reserve": 0, "/charge": 0, "/refund": 0, "/release/early": 1, "/hangs": 1, "/flaky": 1, "/refuses": 4} {
		if calls := mock.Await(path, count); len(calls) != count {
			t.Errorf("%s got %d calls, want %d", path, len(calls), count)
		}
	}
	for _, name := range []string{"hangs", "flaky"} {
		header, key := mock.Requests("/" + name)[0].Header, s.Get("/v1/vars/"+name).Text("value")
		if header.Get("Idempotency-Key") != key || header.Get("Key") != "open-sesame" {
			t.Errorf("/%s got the headers %v, want the key %s and the secret", name, header, key)
		}
	}
	var order []string
	for _, call := range mock.Requests("/line") {
		order = append(order, call.Query)
	}
	if !slices.Equal(order, []string{"n=1", "n=2", "n=3"}) {
		t.Errorf("the runs of one key called with %q", order)
	}
}
