package ui_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

// flaws lists what no page may have.
const flaws = `() => {
	const found = [], page = document.documentElement;
	if (page.scrollWidth > page.clientWidth) found.push("it scrolls sideways");
	found.push(...(document.body.innerText.match(/undefined|NaN|Invalid Date|\[object |cannot be shown|Not found/g) ?? []));
	for (const e of document.querySelectorAll("input:not([type=hidden]), select, textarea"))
		if (!e.labels.length && !e.ariaLabel) found.push("no label on " + e.name);
	for (const e of document.querySelectorAll("a, button"))
		if (!e.textContent.trim() || e.matches("a:not([href])")) found.push("cannot be used: " + e.outerHTML);
	return found;
}`

// inspect looks at the present page in light, in dark and at a phone's width.
func (b *browser) inspect(name string) {
	b.t.Helper()
	for _, look := range []struct {
		name, scheme string
		width        int64
	}{{"phone", "light", 360}, {"tablet", "light", 940}, {"dark", "dark", 1280}, {"light", "light", 1280}} {
		b.resize(look.width, 800, look.scheme)
		if found := evaluate[[]string](b, flaws); len(found) > 0 {
			b.t.Errorf("%s, %s: %q", name, look.name, found)
		}
		b.screenshot(name + "-" + look.name)
	}
}

func TestEveryPageEmptyAndFull(t *testing.T) { onEachStack(t, tour) }

// A long name has no space to wrap at, and large text leaves little room.
func TestLongNamesAndLargeTextFit(t *testing.T) {
	s, b := start(t)
	long := strings.Repeat("long_name_", 6)
	s.Post("/v1/pools", `{name: `+long+`, slots: 1}`)
	s.Post("/v1/workflows", fmt.Sprintf(`{name: %s, pool: %[1]s, params: {%[1]s: string}, nodes: {%[1]s1: {body: 1}, %[1]s2: {body: "throw new Error(%[1]s)", depends: [%[1]s1]}}}`, long))
	s.Post("/v1/rules", fmt.Sprintf(`{name: %s, topic: %[1]s, match: %[1]s != null, run: %[1]s}`, long))
	s.Send(long, fmt.Sprintf(`{"messageId": %q, %[1]q: %[1]q}`, long))
	run := s.Await("/v1/failures", 1)[0].Text("run_id")
	b.signIn(s.AddToken(long, "owner"))
	for _, page := range []string{"", "runs", "runs/" + run, "failures", "audit", "topics", "topics/" + long, "rules", "rules/" + long, "workflows", "workflows/" + long, "pools", "tokens"} {
		b.open("#/" + page)
		name := "long-" + strings.ReplaceAll(strings.TrimSuffix(strings.TrimSuffix(page, long), run), "/", "-one")
		for _, look := range []struct {
			width int64
			text  string
		}{{360, "150%"}, {1280, "100%"}} {
			evaluate[bool](b, `(size) => (document.documentElement.style.fontSize = size, true)`, look.text)
			b.resize(look.width, 800, "light")
			found := evaluate[[]string](b, flaws)
			if evaluate[bool](b, `() => [...document.querySelectorAll(".card:has(> table)")].some(e => e.scrollWidth > e.clientWidth)`) {
				found = append(found, "a column is out of sight")
			}
			if b.screenshot(fmt.Sprint(name, "-", look.width)); len(found) > 0 {
				b.t.Errorf("%s at %d: %q", name, look.width, found)
			}
		}
	}
}

func tour(t *testing.T, s *servicetest.Service, b *browser, topic string) {
	b.see("h1", "Sign in")
	b.inspect("sign-in")
	b.signIn(servicetest.AdminToken)
	b.see(".steps", "Add a workflow")
	b.inspect("empty-overview")
	for _, page := range []string{"topics", "topics/pollen.errors", "rules", "new-rule", "workflows", "runs", "audit", "failures", "pools",
		"approvals", "operations", "connections", "secrets", "vars", "grants"} {
		b.open("#/" + page)
		b.see(".empty")
		b.inspect("empty-" + strings.ReplaceAll(page, "/", "-"))
	}

	runs := fill(t, s, topic)
	for _, page := range []struct{ name, address, text string }{
		{"overview", "?period=10m", "Latest runs"},
		{"topics", "topics", "orders"},
		{"topic", "topics/" + topic, "A-1280"},
		{"rules", "rules", "wedding-cakes"},
		{"rule", "rules/chocolate-donuts", "ppu is"},
		{"new-rule", "new-rule", "Write a condition"},
		{"workflows", "workflows", "quote"},
		{"workflow", "workflows/quote", "A dashed line"},
		{"workflow-recursive", "workflows/countdown", "branches"},
		{"new-workflow", "new-workflow", "Save"},
		{"runs", "runs", "Older"},
		{"run", "runs/" + runs.succeeded, "Result"},
		{"run-failed", "runs/" + runs.failed, "for each item"},
		{"run-retrying", "runs/" + runs.retrying, "Retry 1 of 8"},
		{"run-queued", "runs/" + runs.queued, "queued for a slot"},
		{"audit", "audit", "triggered"},
		{"why", "audit?message_id=A-1001&why=chocolate-donuts", `type is "muffin"`},
		{"failures", "failures", "could not act"},
		{"pools", "pools", "paused"},
	} {
		b.open("#/" + page.address)
		b.see("main", page.text)
		b.inspect(page.name)
	}
	b.open("#/rules/chocolate-donuts")
	b.fill("match", `type = "donut" and (ppu > 0.8 or quantity >= 48)`)
	b.see(".clauses .clauses", "quantity is")
	b.press("button", "Backtest")
	b.see(".report", "300 events", "would newly fire")
	b.inspect("backtest")
}

type sampleRuns struct{ succeeded, failed, retrying, queued string }

// fill gives a service the bakery example, and work in each state.
func fill(t *testing.T, s *servicetest.Service, topic string) (runs sampleRuns) {
	example := func(name string) string {
		text, err := os.ReadFile("../../examples/" + name)
		servicetest.Must(t, err)
		return strings.NewReplacer("topic: orders", "topic: "+topic, "name: orders", "name: "+topic).Replace(string(text))
	}
	courier := servicetest.NewMock(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(map[string]int{"/busy": http.StatusServiceUnavailable, "/closed": http.StatusForbidden}[r.URL.Path])
	})
	s.Post("/v1/pools", `{name: vans, slots: 0}`)
	s.Post("/v1/topics", example("bakery/topics/orders.yaml"))
	s.Post("/v1/workflows", example("bakery/workflows/bake.yaml"))
	s.Post("/v1/workflows", example("pricing/quote.yaml"))
	s.Post("/v1/workflows", `{name: collect, pool: vans, nodes: {out: {body: "1"}}}`)
	s.Post("/v1/workflows", `
name: countdown
params: {n: int}
nodes:
  below: {body: "n > 0 ? [n - 1] : []"}
  branches: {fork: {node: size, var: n}, depends: [below]}
  size: {body: branches.length, depends: [branches]}`)
	s.Post("/v1/workflows", `
name: deliver
retry_interval: 1h
params: {desk: string}
nodes:
  boxes: {body: "[1, 2, 3]"}
  weigh: {body: box * 2}
  weights: {fork: {node: weigh, var: box}, depends: [boxes]}
  address: {body: "'1 High Street'"}
  book: {http: {url: "`+courier.URL+`/#{desk}"}, retry: {strategy: exp, max: 1, interval: 5}, depends: [weights, address]}
  receipt: {body: book, depends: [book, boxes]}`)
	s.Post("/v1/rules", example("bakery/rules/chocolate-donuts.yaml"))
	s.Post("/v1/rules", example("bakery/rules/wedding-cakes.yaml"))
	s.Post("/v1/rules", `{name: first-delivery, topic: `+topic+`, match: order = "A-1002", run: deliver}`)
	for range 30 { // with the orders' runs, more than a page
		runs.succeeded = s.Run("quote", `{"kg": 12, "country": "NO"}`)
	}
	s.Send(topic, example("bakery/events.jsonl"))
	s.Settle()
	runs.failed, runs.retrying, runs.queued = s.Run("deliver", `{"desk": "closed"}`), s.Run("deliver", `{"desk": "busy"}`), s.Run("collect", "{}")
	s.AwaitRun(runs.succeeded, "succeeded")
	s.AwaitRun(runs.failed, "failed")
	s.AwaitRun(runs.retrying, "retrying")
	return runs
}
