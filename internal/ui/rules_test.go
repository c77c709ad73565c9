package ui_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/decide/gate"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

func platformFile(t *testing.T, name string) string {
	text, err := os.ReadFile("../../examples/platform/" + name)
	servicetest.Must(t, err)
	return string(text)
}

// startOnPlatform signs in to a service that has the definitions of examples/platform, as if they had been applied.
func startOnPlatform(t *testing.T) (*servicetest.Service, *browser) {
	s, b := start(t)
	s.Post("/v1/connections", fmt.Sprintf(`{name: lake, sqlite: %q}`, filepath.Join(t.TempDir(), "lake.db")))
	for _, name := range strings.Fields(`topics/alerts topics/clicks topics/datasets topics/warehouse workflows/alert workflows/load workflows/report
		rules/daily-report rules/load-clicks rules/silent-site`) {
		s.Expect(201, "PUT", "/v1/"+name, platformFile(t, name+".yaml"))
	}
	b.signIn(servicetest.AdminToken)
	return s, b
}

// startWithOrders signs in to a service that has the topic orders and two workflows.
func startWithOrders(t *testing.T) (*servicetest.Service, *browser) {
	s, b := start(t)
	s.Post("/v1/topics", `{name: orders, filter: total != 0}`)
	s.Post("/v1/workflows", `{name: bill, params: {total: any, events: {type: any, default: 0}}, nodes: {out: {body: total}}}`)
	s.Post("/v1/workflows", `{name: ship, params: {to: {type: any, default: 0}}, nodes: {out: {body: to}}}`)
	b.signIn(servicetest.AdminToken)
	return s, b
}

func (b *browser) saveRule(version int) {
	b.t.Helper()
	b.press("button", "Save")
	b.see(".heading", fmt.Sprint("Version ", version))
}

func wantRuleText(t *testing.T, s *servicetest.Service, name, want string) {
	t.Helper()
	if got := s.Get("/v1/rules/" + name + "/source").Text("text"); got != want {
		t.Fatalf("the rule is\n%s\nand not\n%s", got, want)
	}
}

func TestEveryGateCanBeWrittenInTheForm(t *testing.T) {
	s, b := startWithOrders(t)
	forms := map[string]struct {
		fields []string
		text   string
	}{
		"window":   {[]string{"every", "5m", "key", "[shop, user]"}, "  every: 5m\n  key: '[shop, user]'\n"},
		"debounce": {[]string{"quiet", "30s"}, "  quiet: 30s\n"},
		"batch":    {[]string{"size", "50", "every", "1h"}, "  size: 50\n  every: 1h\n"},
		"count":    {[]string{"at_least", "5", "within", "1m"}, "  at_least: 5\n  within: 1m\n"},
		"absent":   {[]string{"for", "10m", "key", "shop"}, "  for: 10m\n  key: shop\n"},
		"join": {
			[]string{"within", "1d", "parts.0 name", "order", "parts.1 name", "paid", "parts.1.topic", "pollen.alerts"},
			"  within: 1d\n  parts:\n    order: null\n    paid:\n      topic: pollen.alerts\n",
		},
	}
	s.Post("/v1/rules", "name: r # stays\ntopic: orders\nmatch: total > 1\nrun: bill\n")
	b.open("#/rules/r")
	for i, row := range gate.Table {
		b.choose("gate", row.Key)
		if row.Key == "join" {
			b.press("button", "Add one")
			b.press("button", "Add one")
		}
		form := forms[row.Key]
		for at := 0; at < len(form.fields); at += 2 {
			b.fill(row.Key+"."+form.fields[at], form.fields[at+1])
		}
		b.saveRule(i + 2)
		wantRuleText(t, s, "r", "name: r # stays\ntopic: orders\nmatch: total > 1\nrun: bill\n"+row.Key+":\n"+form.text)
	}
}

func TestANewRuleIsSavedOnlyAsItWasMeant(t *testing.T) {
	s, b := startWithOrders(t)
	b.allowRefusal("/v1/rules")
	b.open("#/new-rule")
	b.see(".card", "Write a condition")
	b.seeNo(".notice, [aria-invalid=true]", "")
	b.inspect("rule-new")
	refusedAt := func(name string) {
		t.Helper()
		b.press("button", "Save")
		b.see(fmt.Sprintf("[name=%q]:invalid:focus", name))
	}
	b.fill("name", "   ")
	refusedAt("name")
	b.fill("name", "My orders")
	b.press("button", "Save")
	b.see(".field:has([name=match]) .complaint", "This is needed.")
	b.fill("match", "total >")
	b.see(".code-area mark")
	b.seeNo("main", "needs the key")
	b.seeNo("main", "My orders:")
	b.fill("match", "total > 1 and\nnote != \"a: 'b' #c\"")

	b.choose("gate", "window")
	b.choose("window.fire", "last")
	refusedAt("window.every")
	b.fill("window.every", "5")
	refusedAt("window.every")
	b.fill("window.every", "5m")

	b.fill("param total", "total * 2")
	b.choose("workflow", "ship")
	b.fill("param to", "address")
	b.choose("workflow", "bill")

	b.fill("topic", "ordres")
	b.see(".notice", "Did you mean “orders”?")
	b.press("button", "Save")
	b.press("dialog button", "Go back")
	b.fill("topic", "orders")
	b.see(".card", "Give an event below")
	b.saveRule(1)
	wantRuleText(t, s, "My orders", `name: My orders
topic: orders
match: |-
  total > 1 and
  note != "a: 'b' #c"
window:
  every: 5m
  fire: last
run:
  workflow: bill
  params:
    total: total * 2
`)
	s.Expect(404, "GET", "/v1/topics/ordres", "")

	b.open("#/new-rule")
	b.fill("name", "My orders")
	b.fill("match", "true")
	b.press("button", "Save")
	b.see(".notice", "already exists")
	b.seeNo("main", "PUT")
}

func TestTheFormAndTheTextEditOneRule(t *testing.T) {
	s, b := startOnPlatform(t)
	s.Send("warehouse", strings.TrimSpace(platformFile(t, "warehouse.jsonl")))
	text := "# Asked for by finance.\n" + strings.Replace(platformFile(t, "rules/daily-report.yaml"), "  key: day\n", "  # As 2027-03-14.\n  key: day\n", 1)
	text = strings.Replace(text, "24h\n", "24h  # or # more\n", 1)
	s.Put("/v1/rules/daily-report", strings.ReplaceAll(text, "\n", "\r\n"))
	b.open("#/rules/daily-report")
	b.choose("sample topic", "warehouse")
	b.see(".card", "matches", "It fills the part stock under the key 2027-03-13.")
	b.inspect("rule-join")
	b.fill("join.parts.2.match", "kind = ")
	b.see(`.field:has([name="join.parts.2.match"][aria-invalid=true])`)
	b.fill("join.parts.2.match", `kind = "total"`)
	b.fill("join.within", "2d")
	b.press("button", "YAML")
	text = strings.NewReplacer("24h", "2d", `{topic: warehouse, match: kind = "count", key: date}`, "\n      topic: warehouse\n      match: kind = \"total\"\n      key: date").Replace(text)
	text = strings.Replace(text, "stock: \n", "stock:\n", 1)
	if got := b.valueOf("yaml"); got != text {
		t.Fatalf("the form has made\n%s\nand not\n%s", got, text)
	}
	b.see(".card", "does not match")
	b.inspect("rule-yaml")

	b.fill("yaml", text+"debounce: 5s\n")
	b.press("button", "Form")
	b.see(".outcome", "The form cannot show this text")
	b.fill("yaml", text+"max_retry_count: 3 # for now\n")
	b.press("button", "Form")
	b.see(`[name="join.within"]`)
	b.reload()
	b.see(".notice", "unsaved draft")
	b.fill("join.within", "3d")
	b.saveRule(3)
	wantRuleText(t, s, "daily-report", strings.Replace(text, "2d", "3d", 1)+"max_retry_count: 3 # for now\n")

	b.open("#/new-rule")
	b.fill("name", "deploy")
	b.fill("match", "true")
	b.choose("action", "put_workflow")
	b.fill("put_workflow.definition", "flow")
	b.saveRule(1)
	wantRuleText(t, s, "deploy", "name: deploy\ntopic: alerts\nmatch: 'true'\nput_workflow:\n  definition: flow\n")
}

func TestAStaleSaveOfARuleUndoesNothing(t *testing.T) {
	s, b := startWithOrders(t)
	b.allowRefusal("/v1/rules/r")
	s.Post("/v1/rules", `{"name": "r", "topic": "orders", "match": "total > 1", "run": "bill", "retry_interval": "5s"}`)
	b.open("#/rules/r")
	b.fill("match", "total > 2")
	s.Put("/v1/rules/r", `{"name": "r", "topic": "orders", "match": "total > 1", "run": "bill", "retry_interval": "5s", "enabled": false}`)
	b.press("button", "Save")
	b.see(".notice:has(.diff)", "Not saved", "enabled: false")
	b.press("button", "Add that to my draft")
	b.see("[name=enabled]:not(:checked)")
	b.saveRule(3)
	wantRuleText(t, s, "r", "name: r\ntopic: orders\nmatch: total > 2\nrun: bill\nretry_interval: 5s\nenabled: false\n")

	b.fill("match", "total > 3")
	s.Expect(204, "DELETE", "/v1/rules/r", "")
	b.press("button", "Save")
	b.see(".notice", "has been deleted since you opened it")
	s.Await("/v1/rules", 0)
}

func TestTheEditorTriesTheEventThatWasChosen(t *testing.T) {
	s, b := startWithOrders(t)
	s.Post("/v1/rules", `{name: r, topic: orders, match: total > 10, run: bill}`)
	b.allowRefusal("/v1/rules/r/explain")
	b.open("#/audit?message_id=A-1&why=r")
	b.see(".notice", "never arrived")
	events := []string{`{"messageId": "A-1", "total": 20}`, `{"messageId": "A-1", "total": 3}`}
	for n := range 120 {
		events = append(events, fmt.Sprintf(`{"messageId": "B-%d", "total": 1}`, n))
	}
	s.Send("orders", events...)
	s.Settle()
	b.press("button", "Explain")
	b.see(".card", "Why did it fire?")
	b.inspect("audit-why")
	b.press("a", "Try it in the rule's editor")
	b.see(".card", "matches", "total is 20")

	s.Send("orders", `{"messageId": "C-1", "total": 5}`)
	b.see("[name=recent] option:first-child", "C-1")
	b.see("[name=recent] option:checked", "A-1")
	b.click("[name=enabled]")
	b.see(".card", "would match", "The rule is disabled", "total is 20")
	b.choose("recent", s.Get("/v1/topics/orders/events?limit=1").Text("items.0.position"))
	b.see(".card", "does not match", "total is 5")
}

func TestABacktestSaysWhatItsFiguresRestOn(t *testing.T) {
	s, b := startWithOrders(t)
	s.Post("/v1/topics", `{name: returns}`)
	s.Post("/v1/rules", `{name: r, topic: orders, match: total > 1, run: bill}`)
	s.Send("orders", `{"messageId": "A-0", "total": 0}`, `{"messageId": "A-1", "total": 5}`, `{"messageId": "A-2", "total": 6}`)
	s.Send("returns", `{"total": 5}`)
	b.open("#/rules/r")
	b.choose("gate", "window")
	b.fill("window.every", "1h")
	b.choose("window.fire", "last")
	b.click("[name=enabled]")
	b.press("button", "Backtest")
	b.see(".report", "3 events on orders", "filter drops 1 of them", "The draft is disabled, but was tried as if it were enabled")
	b.see(".report div", "1 event would no longer fire", "A-1")
	b.see(".report div", "still be held", "A-2")
	b.inspect("rule-backtest")
	b.fill("topic", "returns")
	b.press("button", "Backtest")
	b.see(".report", "1 event on returns", "The saved rule's figures are for orders")
}
