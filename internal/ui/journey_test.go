package ui_test

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/pollen-flow/pollen/internal/servicetest"
	"github.com/pollen-flow/pollen/value"
)

const (
	largeID = "7615917337495251231"
	// trickyText would do something in a template, a quoted string or markup.
	trickyText = "#{1+1} \"quoted\" 'too'\n<script>console.error(1)</script><img src=x onerror=console.error(2)>"
)

// start serves an empty service, and opens its first page. The tests take turns, since a browser is heavy.
func start(t *testing.T) (*servicetest.Service, *browser) {
	servicetest.Need(t, "POLLEN_TEST_CHROMIUM")
	s := servicetest.Start(t, servicetest.Config(t))
	return s, newBrowser(t, s.URL)
}

// onEachStack runs a test on SQLite, and on PostgreSQL with Kafka. It gets a name for its topic.
func onEachStack(t *testing.T, test func(t *testing.T, s *servicetest.Service, b *browser, topic string)) {
	t.Run("sqlite", func(t *testing.T) {
		s, b := start(t)
		test(t, s, b, "orders")
	})
	t.Run("postgres and kafka", func(t *testing.T) {
		servicetest.Need(t, "POLLEN_TEST_CHROMIUM")
		config, kafka := servicetest.Config(t), servicetest.RealKafka(t)
		config.Database, config.Kafka = servicetest.Postgres(t), kafka.Config
		s := servicetest.Start(t, config)
		test(t, s, newBrowser(t, s.URL), kafka.CreateTopic("orders", 3))
	})
}

func TestFromARuleToARedrive(t *testing.T) { onEachStack(t, fromARuleToARedrive) }

func fromARuleToARedrive(t *testing.T, s *servicetest.Service, b *browser, topic string) {
	var mended atomic.Bool
	courier := servicetest.NewMock(t, func(w http.ResponseWriter, _ *http.Request) {
		if !mended.Load() {
			w.WriteHeader(http.StatusForbidden)
		}
	})

	b.allowRefusal("/v1/me")
	b.fill("token", "a wrong token")
	b.press("button", "Sign in")
	b.see("[role=alert]", "not valid")
	b.signIn(" " + servicetest.AdminToken + " ")

	b.press("a", "Add a workflow")
	b.allowRefusal("/v1/workflows")
	b.fill("definition", "name: ship\nnodes:\n  label: {body: '1', depends: [nothing]}")
	b.press("button", "Save")
	b.see(".mistakes", "Line 3: ", "nothing")
	b.fill("definition", `name: ship
params: {order: string, total: number}
nodes:
  label: {body: "order + ' for ' + total"}
  book: {http: {url: "`+courier.URL+`/book"}, when: total > 1000, otherwise: "null"}
  done: {body: label, depends: [label, book]}`)
	b.press("button", "Save")
	b.see(".graph", "label", "book", "done")

	b.press("a", "Write a rule for it")
	b.fill("name", "large")
	b.fill("topic", topic)
	b.fill("sample", `{"kind": "order", "order": "A-0", "total": 50}`)
	b.fill("match", `kind = "order" and`)
	b.do(chromedp.KeyEvent(" total > ) "))
	b.see(".code-area mark", ")")
	b.see(".field:has([name=match][aria-invalid=true]) .complaint", ")")
	b.screenshot("rule-half-typed")
	b.fill("match", `kind = "order" and total > 100`)
	b.see(".clauses li:has(.good)", `kind = "order"`)
	b.see(".clauses li:has(.bad)", "total > 100", "total is 50")
	b.fill("param total", "total +")
	b.see(`.field:has([name="param total"][aria-invalid=true])`)
	b.fill("param total", "total * 1")
	b.press("button", "Save")
	b.press("dialog button", "Add the topic")
	b.see("h1", "large")

	b.press("nav a", "Topics")
	b.press("td a", topic)
	b.fill("event", `{"messageId": "m1", "kind": "order", "order": "A-1", "total": 120}
{"messageId": "m2", "kind": "order", "order": "A-2", "total": 99}
{"messageId": "m3", "kind": "order", "order": "A-3", "total": 5000}`)
	b.press("button", "Send")
	b.see(".notice", "Accepted 3 events")
	b.press("summary", "m1")
	b.press("details[open] a", "What happened to it?")
	b.see("tr", "triggered", "large", "m1")
	b.press(`td a[href^="#/runs/"]`, "")
	b.see(".heading", "Run of ship", "succeeded")
	b.see(".card", "Result", "A-1 for 120")
	b.see(".node.good", "label")
	b.press(".node", "label")
	b.see("details[open]", "Started", "A-1 for 120")

	b.press("nav a", "Audit trail")
	b.fill("message_id", "m2 ")
	b.press("button", "Search")
	b.press("button", "Explain")
	b.see(".card", "Why did it not fire?", "total is 99")
	b.see(".stages .stopped .clauses li:has(.bad)", "total > 100")
	b.allowRefusal("/v1/rules/large/explain")
	b.open("#/audit?why=large&message_id=unheard-of")
	b.see(".notice", "unheard-of")

	b.open("#/rules/large")
	b.fill("match", "total < 1000")
	b.press("button", "Backtest")
	b.see(".report div", "1 event would newly fire", "m2")
	b.see(".report div", "1 event would no longer fire", "m3")

	b.press("nav a", "Failures")
	b.press("a", "One by one")
	b.see(".failure", "ship", "book", "403", "m3")
	failed := s.Await("/v1/failures", 1)[0].Text("run_id")
	mended.Store(true)
	b.press(".failure button", "Redrive")
	b.see(".empty", "Nothing has failed")
	b.open("#/runs/" + failed)
	b.see(".card", "Result", "A-3 for 5000")

	b.press("nav a", "Overview")
	b.until("the charts to count it all", `() => [...document.querySelectorAll(".figure strong")].slice(0, 4).map(e => e.innerText).join() === "3,2,2,1"`)
	b.press("button", "Sign out")
	b.press("dialog button", "Discard it and sign out") // the condition that was only backtested
	b.see("h1", "Sign in")
	b.do(chromedp.Reload())
	b.see("h1", "Sign in")
}

func TestLargeNumbersAndTrickyTextStayAsTheyAre(t *testing.T) {
	s, b := start(t)
	s.Post("/v1/topics", `{name: in, id: note}`)
	s.Post("/v1/workflows", `{name: echo, engine: zmb, params: {id: int, note: string}, nodes: {out: {body: "[id, note]"}}}`)
	s.Post("/v1/workflows", `{name: fails, params: {note: string}, nodes: {out: {body: "throw new Error(note)"}}}`)
	s.Post("/v1/rules", `{name: fails, topic: in, match: "true", run: fails}`)
	quoted := string(value.Marshal(trickyText))
	b.signIn(servicetest.AdminToken)

	b.open("#/new-rule?workflow=echo")
	b.fill("name", "exact")
	b.fill("match", "id = "+largeID)
	b.fill("sample", `{"id": 7615917337495251230}`) // the same as a float
	b.see(".clauses li:has(.bad)", "id is 7615917337495251230")
	b.press("button", "Save")
	b.see("h1", "exact")

	b.open("#/topics/in")
	b.fill("event", `{"id": `+largeID+`, "note": `+quoted+`}`)
	b.press("button", "Send")
	b.press("summary", "#{1+1}")
	b.see("details[open] pre", largeID, quoted)
	b.press("details[open] a", "What happened to it?")
	b.see("tr", "exact", "<script>console.error(1)</script>")
	run := s.Await("/v1/runs?rule=exact", 1)[0].Text("id")
	b.open("#/runs/" + run)
	b.see(".card", "Result", largeID, quoted)
	b.press(".facts a", "#{1+1}")
	b.see(".card", "Why did it fire?", "id is "+largeID)
	b.open("#/rules/exact")
	b.see(".card", "matches", "id is "+largeID, quoted)
	b.open("#/failures")
	b.see(".message", trickyText)

	b.open("#/workflows/echo")
	b.fill("id", largeID)
	b.fill("note", "<b>#{1+1}</b>")
	b.press("button", "Call")
	b.see(".outcome", largeID, "<b>#{1+1}</b>")
	b.press("button", "Start a run")
	b.see(".card", "Parameters", largeID)

	b.allowRefusal("/v1/runs/")
	b.open("#/runs/" + url.PathEscape("<img src=x>/../../rules"))
	b.see(".empty", "<img src=x>/../../rules")
}

func TestAClientSeesNothingOfAnothers(t *testing.T) {
	s, b := start(t)
	owner := s.AddClient("owner")
	token := s.Post("/v1/clients", `{id: stranger}`).Text("token")
	s.Post("/v1/topics", `{name: private-topic, readers: [owner], writers: [owner]}`)
	owner.Post("/v1/workflows", `{name: private-flow, nodes: {out: {body: "throw new Error('private')"}}}`)
	owner.Post("/v1/rules", `{name: private-rule, topic: private-topic, match: "true", run: private-flow}`)
	owner.Send("private-topic", `{"messageId": "m1", "note": "private"}`)
	run := owner.Await("/v1/failures", 1)[0].Text("run_id")
	servicetest.Eventually(t, "the owner's figures", func() bool { return strings.Contains(owner.Get("/v1/overview").Text("series.failures"), "1") })

	b.signIn(token)
	b.until("charts of nothing", `() => [...document.querySelectorAll(".figure strong, .now strong")].map(e => e.innerText).join("") === "0000000000"`)
	for _, page := range []string{"topics", "topics/pollen.lifecycle", "topics/pollen.alerts", "rules", "workflows", "runs", "audit", "audit?message_id=m1", "failures", "approvals", "operations", "pools", "connections", "secrets", "vars"} {
		b.open("#/" + page)
		b.see(".empty")
		if text := b.text(); strings.Contains(text, "private") {
			t.Errorf("%s shows:\n%s", page, text)
		}
	}
	b.allowRefusal("/v1/")
	for _, page := range []string{"runs/" + run, "rules/private-rule", "workflows/private-flow", "topics/private-topic"} {
		b.open("#/" + page)
		b.see("h1", "Not found")
	}
	b.open("#/clients")
	b.see("h1", "Not allowed")

	b.open("#/runs")
	s.Expect(http.StatusOK, "POST", "/v1/clients/stranger/token", "")
	b.see(".sign-in", "no longer valid")
}

func TestARunIsCanceledAndRetried(t *testing.T) {
	s, b := start(t)
	s.Post("/v1/workflows", `{name: patient, nodes: {paid: {wait: {topic: payments, match: "true", key: order, equals: "1"}}}}`)
	b.signIn(servicetest.AdminToken)
	b.open("#/runs/" + s.Run("patient", "{}"))
	b.see(".node.warn", "paid", "waiting")
	b.press("button", "Cancel")
	b.see(".heading", "canceled")
	b.press("button", "Retry")
	b.see(".heading", "waiting")
	b.press("summary", "paid")
	s.Send("payments", `{"order": 1, "by": "card"}`)
	// The page follows the run, and keeps what was open and in focus.
	b.see("details[open]:has(summary:focus)", "succeeded", "card")
}

func TestAnAirflowRunShowsItsTasks(t *testing.T) {
	servicetest.Need(t, "POLLEN_TEST_CHROMIUM")
	// One answer serves as the DAG, its run and that run's tasks.
	airflow := servicetest.NewMock(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"state": "running", "total_entries": 1, "task_instances": [{"task_id": "extract", "map_index": -1,
			"state": "success", "try_number": 2, "start_date": "2026-03-18T06:00:00Z", "end_date": "2026-03-18T06:01:30Z"}]}`)
	})
	config := servicetest.Config(t)
	config.Airflow.URL, config.Airflow.Poll = airflow.URL+"/api/v1", 100*time.Millisecond
	s := servicetest.Start(t, config)
	s.Post("/v1/workflows", `{name: nightly, airflow: {dag: load}}`)
	b := newBrowser(t, s.URL)
	b.signIn(servicetest.AdminToken)
	b.open("#/workflows/nightly")
	b.fill("conf", `{"id": `+largeID+`}`)
	b.inspect("airflow-workflow")
	b.press("button", "Start a run")
	b.see(".timeline", "extract", "2 attempts", "1 min 30 s")
	b.see(`a[href^="`+airflow.URL+`"]`, "load")
	b.see(".card", "Parameters", largeID)
	b.inspect("airflow-run")
}

func TestSavingARuleKeepsWhatTheFormDoesNotShow(t *testing.T) {
	s, b := start(t)
	s.Post("/v1/workflows", `{name: w, params: {n: int}, nodes: {a: {body: n}, b: {body: a, depends: [a]}}}`)
	s.Post("/v1/rules", `{name: r, description: kept, topic: in, match: true, max_retry_count: 0, retry_interval: 5s, enabled: false,
		window: {every: 1500ms, key: "a or\nb", fire: last}, run: {workflow: w, node: a, params: {n: `+largeID+`}}}`)
	b.signIn(servicetest.AdminToken)
	b.open("#/rules/r")
	b.fill("match", "n > 1")
	b.press("button", "Save")
	b.see(".heading", "Version 2")
	s.Expect(http.StatusOK, "GET", "/v1/rules/r", "", `"description":"kept"`, `"match":"n > 1"`, `"max_retry_count":0,"retry_interval":"5s","enabled":false`,
		`"window":{"every":"1500ms","key":"a or\nb","fire":"last"}`, `"run":{"workflow":"w","node":"a","params":{"n":`+largeID+`}}`)

	b.press("button", "Delete")
	b.press("dialog button", "Delete the rule")
	b.see(".empty", "No rules yet")
}
