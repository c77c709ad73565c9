package ui_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestARulesPageShowsWhatItHolds(t *testing.T) {
	s, b := startOnPlatform(t)
	b.open("#/topics")
	b.until("the join to count for the topic of one of its parts",
		`() => [...document.querySelectorAll("tbody tr")].some(row => row.cells[0].innerText === "warehouse" && row.cells[3].innerText === "1")`)
	b.open("#/rules")
	b.see("tr", "daily-report", "datasets, warehouse", "join", "enabled")
	b.press("td a", "join")
	b.see(".empty", "Nothing is held")
	b.inspect("rule-held-empty")
	s.Send("datasets", strings.Split(strings.TrimSpace(platformFile(t, "datasets.jsonl")), "\n")...)
	b.see("tr", "2027-03-13", "2", "stock", "expires")

	b.press("button", "Pause")
	b.see(".heading .badge", "paused")
	s.Send("warehouse", `{"kind": "count", "date": "2027-03-12", "path": "p"}`)
	b.see(".card", "1 event waits until the rule is resumed", "2027-03-12")
	b.inspect("rule-held")
	b.press("button", "Resume")
	b.see("tr", "2027-03-12", "sales and refunds")

	var clicks []string
	for n := range 60 {
		clicks = append(clicks, fmt.Sprintf(`{"id": %d, "site": "site-%[1]d"}`, n))
	}
	s.Send("clicks", clicks...)
	s.Settle()
	b.open("#/rules/silent-site?tab=held")
	b.press("nav a", "Next")
	b.until("the last ten keys", `() => document.querySelectorAll("tbody tr").length === 10`)
	b.fill("q", "site-42")
	b.press("button", "Search")
	b.see("tr:only-child", "site-42", "10m without an event")
	b.press("td a", "42")
	b.see(".notice", "has not fired yet")
}

func TestRulesAreListedInTheirTrueState(t *testing.T) {
	s, b := startWithOrders(t)
	for n := range 55 {
		s.Post("/v1/rules", fmt.Sprintf(`{name: filler-%02d, topic: orders, match: total = %[1]d, run: bill, enabled: %t}`, n, n%9 != 1))
	}
	s.Post("/v1/rules", `{name: by-shop, topic: orders, match: total > 1, run: {workflow: ship, params: {to: shop}}, debounce: 1m}`)
	s.Put("/v1/workflows/ship", `{nodes: {out: {body: 1}}}`)
	b.open("#/rules")
	b.see("tr", "by-shop", "debounce", "broken", `has no parameter "to"`)
	b.inspect("rules")
	b.press("nav a", "Next")
	b.see("nav", "51 to 56 of 56 rules")
	b.fill("q", "SHIP debounce")
	b.press("button", "Search")
	b.see("tr:only-child", "by-shop")
	b.press("td a", "by-shop")
	b.see(".notice", "It cannot act as it is written.")
	b.see(`.field:has([name="param to"][aria-invalid=true])`)
	b.inspect("rule-broken")
}

func TestTheAuditTrailSaysWhoDidWhatToARule(t *testing.T) {
	s, b := start(t)
	s.Post("/v1/workflows", `{name: bill, nodes: {out: {body: 1}}}`)
	shop := s.AddClient("shop")
	s.Post("/v1/topics", `{name: orders, readers: [shop]}`)
	s.Post("/v1/users", `{client_id: shop, operations: [trigger]}`)
	ada := s.With("Authorization", "Bearer "+shop.AddToken("ada", "author"))
	ada.Post("/v1/rules", `{name: r, topic: orders, match: "true", run: {workflow: bill, owner: admin}, window: {every: 1h, key: shop}}`)
	s.Send("orders", `{"messageId": "A-1", "shop": 1}`, `{"messageId": "A-2"}`)
	ada.Expect(204, "DELETE", "/v1/failures/"+ada.Await("/v1/failures", 1)[0].Text("id"), "")

	b.signIn(shop.AddToken("bo", "viewer"))
	b.open("#/rules/r")
	b.see("main", "Its runs belong to admin", "cannot save")
	for _, control := range []string{"Its runs", "Pause", "Delete", "Backfill"} {
		b.seeNo(".heading .actions", control)
	}
	b.press(".heading a", "Audit trail")
	b.see("tr", "created", "rule r, version 1", "ada", "author")
	b.see("tr", "triggered", "A-1", "of admin")
	b.see("tr", "dismissed", "A-2", "the key shop", "ada")
	b.inspect("audit")
	b.choose("kind", "match")
	b.seeNo("tr", "created")

	s.Put("/v1/topics/orders", `{}`)
	b.allowRefusal("/v1/rules/r/keys")
	b.open("#/rules/r?tab=held")
	b.see(".heading .badge", "broken")
	b.see(".notice", "What it holds cannot be shown")
}

func TestARulesVersionsCanBeReadAndBroughtBack(t *testing.T) {
	s, b := startWithOrders(t)
	s.Post("/v1/rules", "name: r\ntopic: orders\nmatch: total > 1\nrun: bill\n")
	s.Put("/v1/rules/r", "name: r\ntopic: orders\nmatch: total > 2\nrun: bill\n")
	b.open("#/audit?rule=r")
	b.press("td a", "version 1")
	b.see(".card", "The text of version 1", "total > 1")
	b.inspect("rule-version")
	b.press(".card header button", "Roll back")
	b.press("dialog button", "Roll back to version 1")
	b.see(".heading", "Version 3")
	b.press("button", "Backfill")
	b.see("dialog", "Backfill")

	s.Expect(204, "DELETE", "/v1/rules/r", "")
	b.allowRefusal("/v1/rules/r")
	b.open("#/rules/r?tab=versions")
	b.see(".heading", "no rule of this name any more")
	b.press("button", "Restore")
	b.press("dialog button", "Restore to version 3")
	b.see(".heading .badge", "enabled")
}
