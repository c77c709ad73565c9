package ui_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

func sendOrders(s *servicetest.Service, count int) {
	orders := make([]string, count)
	for n := range orders {
		orders[n] = fmt.Sprintf(`{"messageId": "m%d", "shop": "Ely", "kind": "donut", "total": %d, "order": "A-%d"}`, n, n, 4700+n)
	}
	s.Send("orders", orders...)
}

func TestAnOrderIsFoundAmongTheRuns(t *testing.T) {
	s, b := start(t)
	b.signIn(servicetest.AdminToken)
	b.open("#/runs")
	b.see("main", "No runs yet")
	b.inspect("runs-empty")

	s.Post("/v1/pools", `{name: shut, slots: 0}`)
	s.Post("/v1/workflows", `{name: bake, params: {shop: string, kind: string, total: int, order: string}, nodes: {out: {body: total}}}`)
	s.Post("/v1/workflows", `{name: stuck, pool: shut, params: {note: string}, nodes: {out: {body: note}}}`)
	s.Post("/v1/rules", `{name: all-orders, topic: orders, match: "true", run: bake}`)
	sendOrders(s, 60)
	s.Await("/v1/runs?status=succeeded", 60)
	stuck := s.Run("stuck", `{"note": "<b>`+strings.Repeat("long ", 50)+`"}`)
	b.open("#/runs")
	b.see("main", "61 runs", "m59", "total 59", "<b>long", "took")
	b.inspect("runs-full")

	// The parameter that was searched for is shown, though it is not among the first.
	b.fill("q", " A-4711 ")
	b.press("button", "Search")
	b.see("main", "1 run", "order A-4711", "m11")
	b.choose("since", "1h")
	b.until("the search to stay", `() => location.hash.includes("q=A-4711") && location.hash.includes("since=1h")`)
	b.choose("status", "failed")
	b.see("main", "No run was found for “A-4711”")

	b.open("#/runs?until=2020-01-02T03:04:05Z")
	b.see("main", "No run fits")
	b.inspect("runs-between")
	evaluate[bool](b, `() => Object.assign(document.querySelector("[data-key=To]"), {value: "2999-01-01T00:00"}).dispatchEvent(new Event("input"))`)
	b.press("button", "Apply")
	b.see("main", "61 runs")
	b.allowRefusal("/v1/runs")
	b.open("#/runs?since=2999-01-01&until=2020-01-01")
	b.see(".notice", "after until")
	b.see(".filters", "Clear")

	b.open("#/runs?workflow=stuck&since=1h")
	b.click("[name=page]")
	b.press("button", "Cancel selected")
	b.press("dialog button", "Cancel 1 run")
	s.AwaitRun(stuck, "canceled")
}

func TestAnEmptyListSaysWhoseRunsARuleStarts(t *testing.T) {
	s, b := start(t)
	shop := s.AddClient("shop")
	shop.Post("/v1/workflows", `{name: bake, nodes: {out: {body: "1"}}}`)
	shop.Post("/v1/users", `{client_id: admin, operations: [trigger]}`)
	s.Post("/v1/rules", `{name: theirs, topic: orders, match: "true", run: {workflow: bake, owner: shop}}`)
	b.signIn(servicetest.AdminToken)
	b.open("#/runs?rule=theirs")
	b.see("main", "Its runs belong to shop")
}

func TestATopicsEventsAreFoundAndSentAgainOnce(t *testing.T) {
	s, network, b := startBehindNetwork(t)
	s.Post("/v1/topics", `{name: orders, transform: "({...event, total: event.total * 2})", webhook: {verify: github, secret: HOOK}, readers: [nobody]}`)
	s.Post("/v1/workflows", `{name: bake, params: {total: int}, nodes: {out: {body: total}}}`)
	s.Post("/v1/rules", `{name: new, topic: orders, match: kind = "new", run: bake}`)
	b.signIn(servicetest.AdminToken)
	b.open("#/topics/orders")
	b.see("main", "No events yet", "/hooks/orders", "GitHub's signature", "refused no request", "no such client")
	b.inspect("topic-empty")

	sendOrders(s, 60)
	answer, err := http.Post(s.URL+"/hooks/orders", "application/json", strings.NewReader("{}"))
	servicetest.Must(t, err)
	servicetest.Must(t, answer.Body.Close())
	b.reload()
	b.see("main", "m59", ": 1 request, last at")
	b.press("a", "Older")
	b.see(".events", "m34")
	b.press("a", "Older")
	b.see(".events", "m0")
	b.allowRefusal("/v1/topics/orders/events")
	b.fill("match", "order =")
	b.press("button", "Find")
	b.see(".notice.bad", "match")
	b.fill("match", `order = "A-4711"`)
	b.press("button", "Find")
	b.press("summary", "m11")
	b.see(".events", "As rules see it", `"total": 22`, "As it was sent")
	b.press("button", "Copy to the form")
	if copied := b.valueOf("event"); !strings.Contains(copied, `"total": 11`) {
		t.Errorf("the form has %s", copied)
	}
	b.inspect("topic-full")

	b.fill("event", `{"kind": "new", "total": 1}`)
	lost := network.loseAnswers("POST /v1/topics/orders/events")
	b.press("button", "Send")
	b.see(".outcome", "The answer was")
	lost.end()
	b.doubleClick("button", "Send")
	b.see(".outcome", "Accepted 1 event")
	b.fill("event", `{"kind": "new", "total": 2, "messageId": "its-own"}`)
	b.press("button", "Send")
	s.Await("/v1/runs?q=its-own", 1)
	if runs := s.List("/v1/runs"); len(runs) != 2 {
		t.Errorf("two events started %d runs", len(runs))
	}
}

func TestTheAdminAddsEditsAndDeletesATopic(t *testing.T) {
	s, b := start(t)
	billing := s.AddClient("billing")
	b.signIn(servicetest.AdminToken)
	b.open("#/topics")
	b.inspect("topics-empty")
	b.press("a", "New topic")
	b.inspect("topic-new")
	b.fill("name", "orders")
	b.fill("readers", "biling")
	b.press("button", "Save")
	b.see("dialog", "Did you mean “billing”?")
	b.press("dialog button", "Go back")
	b.fill("readers", "billing")
	b.press("button", "Save")
	b.see("main", "No events yet", "billing")

	s.Put("/v1/topics/orders", `# From the shops.
readers: [billing]
writers: [billing]
id: [shop, order] # Each shop counts from 1.
description: Old
headers: {kind: X-Kind}
transform: "({total: event.total})"
webhook: {verify: token, secret: HOOK}`)
	b.press("a", "Edit")
	b.fill("retention", "30d")
	b.fill("description", "")
	b.inspect("topic-edit")
	b.press("button", "Save")
	b.see("main", "Kept for", "30d", "Roll back")
	saved := s.Get("/v1/topics/orders")
	for key, want := range map[string]string{"id": "[shop, order]", "headers.kind": "X-Kind", "webhook.verify": "token", "retention": "30d"} {
		if got := saved.Text(key); got != want {
			t.Errorf("%s is %s, want %s", key, got, want)
		}
	}
	if source := s.Get("/v1/topics/orders/source").Text("text"); strings.Count(source, "# ") != 2 || strings.Contains(source, "description") {
		t.Errorf("the topic should keep both comments and lose its description:\n%s", source)
	}
	b.open("#/topics")
	b.see("main", "orders", "webhook")
	b.inspect("topics-full")

	// A reader sees neither the settings nor what the transform leaves out.
	s.Send("orders", `{"total": 5, "card": "1234"}`)
	reader := newBrowser(t, s.URL)
	reader.signIn(billing.AddToken("ann", "author"))
	reader.open("#/topics/orders")
	reader.press("summary", "total")
	for _, hidden := range []string{"1234", "Copy to the form", "Delete"} {
		reader.seeNo("main", hidden)
	}

	b.open("#/topics/orders")
	b.press("button", "Delete")
	b.press("dialog button", "Delete the topic")
	b.see("main", "No topics yet")
	b.allowRefusal("/v1/topics/orders")
	b.open("#/topics/orders")
	b.see("main", "This topic has been deleted", "Restore")
}
