package ui_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

// A shop serves examples/orders against a mock, which refuses the requests that start with the text in refuses.
type shop struct {
	*servicetest.Service
	refuses atomic.Value
}

func startShop(t *testing.T) (*shop, *browser) {
	servicetest.Need(t, "POLLEN_TEST_CHROMIUM")
	s := new(shop)
	api := servicetest.NewMock(t, func(w http.ResponseWriter, r *http.Request) {
		if refused, _ := s.refuses.Load().(string); refused != "" && strings.HasPrefix(r.Method+" "+r.URL.Path, refused) {
			http.Error(w, "the shop says no", http.StatusUnprocessableEntity)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"id": "S-1"}`)
	})
	config := servicetest.Config(t)
	config.Project = t.TempDir()
	servicetest.Must(t, os.CopyFS(config.Project, os.DirFS("../../examples/orders")))
	servicetest.Must(t, os.WriteFile(filepath.Join(config.Project, "connections", "shop.yaml"), []byte("http: "+api.URL), 0o600))
	s.Service = servicetest.Start(t, config)
	b := newBrowser(t, s.URL)
	b.signIn(servicetest.AdminToken)
	return s, b
}

// order places one, and returns its run once that waits.
func (s *shop) order(name string, total int) string {
	s.Send("orders", fmt.Sprintf(`{"type": "order.placed", "order": %q, "sku": "piano", "total": %d}`, name, total))
	return s.AwaitRun(s.Await("/v1/runs?q="+name, 1)[0].Text("id"), "waiting").Text("id")
}

func TestASagaIsApprovedAndUndoneOnItsPage(t *testing.T) {
	s, b := startShop(t)
	b.open("#/runs/" + s.order("A-1", 4200))
	b.see(".approval", "Take 4200 for the order A-1?", "Deadline")
	b.see(".node.idle", "ship", "not yet")
	b.inspect("run-approval")
	b.press("button", "Approve")
	b.press("dialog button", "Approve")
	b.see(".notice", `packed waits for an event on warehouse that matches type = "packed", whose order is "A-1"`, "day waits for the end of its sleep")
	const elapsed = `document.querySelector("[data-key='node packed'] .number").textContent`
	b.until("a node's time to go on", `(before) => `+elapsed+` !== before`, evaluate[string](b, `() => `+elapsed))
	b.inspect("run-waiting")

	s.refuses.Store("DELETE /reservations")
	b.press("button", "Cancel")
	b.press("dialog button", "Cancel the run")
	b.see(".notice.bad", "Undoing has failed", "release has failed to undo reserve", "422", "Undone: charge.")
	b.see(".timeline summary", "packed", "canceled")
	b.see(".node", "charge", "undone")
	b.seeNo(".timeline", "waiting")
	b.seeNo("button", "Retry")
	b.inspect("run-undo-failed")
}

func TestARunIsMendedAndRunAgainFromItsPage(t *testing.T) {
	s, n, b := startBehindNetwork(t)
	down := servicetest.NewMock(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	const rest = `price: {body: "print('pricing', order); throw new Error('no price list')", on_error: "9.5"}, label: {call: label, depends: [price, book]}}}`
	s.Post("/v1/workflows", `{name: label, nodes: {out: {body: "1"}}}`)
	s.Post("/v1/workflows", `{name: ship, retry_interval: 1h, params: {order: string, id: int}, nodes: {book: {http: {url: "`+down.URL+`/book"}, depends: price}, `+rest)
	id := s.Run("ship", `{"order": "A-1", "id": `+largeID+`}`)
	b.signIn(servicetest.AdminToken)
	b.open("#/runs/" + id)
	b.see(".notice", "Retry 1 of 8 is due")
	b.press("button", "Retry now")
	b.see(".notice", "Retry 2 of 8 is due")
	b.press("summary", "book")
	b.see(".attempts", "Attempt 1", "Attempt 2", "503")
	b.see(".notice", "price failed, and on_error covered it")
	b.see(".card", "Logs", "pricing A-1")

	s.Put("/v1/workflows/ship", `{params: {order: string, id: int}, nodes: {book: {body: "'booked'"}, `+rest)
	b.see(`a[href="#/workflows/ship?version=1"]`, "version 1")
	b.see("button", "Retry on the latest version")
	b.inspect("run-retrying")
	b.press("button", "Retry on the latest version")
	b.see(".heading", "succeeded")
	b.see(".card", "Runs that it started", "label")
	b.inspect("run-with-child")

	b.press("button", "Run again")
	b.fill("params", `{"order": `)
	b.press("button", "Start the new run")
	b.see("dialog", "not valid JSON")
	b.fill("params", `{"order": "A-2", "id": `+largeID+`}`)
	b.allowRefusal("/v1/runs/" + id + "/rerun")
	lost := n.loseAnswers("POST /v1/runs/" + id + "/rerun")
	b.press("button", "Start the new run")
	b.see("dialog", "502")
	lost.end()
	b.press("button", "Start the new run")
	b.see(".card", "Repeats", id)
	b.see(".card", "Parameters", "A-2", largeID)
	s.Await("/v1/runs?workflow=ship", 2)

	b.open("#/runs/" + s.Await("/v1/runs?parent="+id, 1)[0].Text("id"))
	b.see(".card", "Parent", id)
}

func TestADoubleClickOnCancelDoesNotRetry(t *testing.T) {
	s, b := start(t)
	s.Post("/v1/topics", `{name: in}`)
	s.Post("/v1/workflows", `{name: w, slots: 0, params: {events: list}, nodes: {nap: {sleep: 1h}}}`)
	s.Post("/v1/rules", `{name: r, topic: in, match: "true", run: w, batch: {size: 3, every: 1h}}`)
	s.Send("in", `{"n": "first"}`, `{"n": "second"}`, `{"n": "third"}`)
	id := s.Await("/v1/runs", 1)[0].Text("id")
	b.signIn(servicetest.AdminToken)
	b.open("#/runs/" + id)
	b.see(".notice", "queued for a slot in the pool admin/w, which is paused")
	b.press("summary", "The 3 events")
	b.see("details[open]", "first", "third")
	b.inspect("run-queued")
	b.doubleClick("button", "Cancel")
	b.see(".heading", "canceled", "Retry")
	b.doubleClick("button", "Retry")
	b.see(".heading", "queued", "Cancel")
	b.seeNo("dialog", "")
	s.Await("/v1/audit?outcome=canceled", 1)
	s.Await("/v1/audit?outcome=retried", 1)
}

func TestTheFailedItemsOfALargeForkAreOneClickAway(t *testing.T) {
	s, b := start(t)
	const long = "send_the_monthly_statement_to_each_customer_by_"
	s.Post("/v1/workflows", `{name: statements, target: each, nodes: {customers: {body: "Array.from({length: 10000}, (_, n) => ({customer: n}))"},
		each: {fork: {node: `+long+`mail}, depends: customers}, `+long+`post: {body: "1"},
		`+long+`mail: {body: "if (item.customer % 4000 == 3999) throw new Error('no address'); 'sent'", on_error: "'left out'"}}}`)
	id := s.Run("statements", "{}")
	s.AwaitRun(id, "succeeded")
	b.signIn(servicetest.AdminToken)
	b.open("#/runs/" + id)
	b.see(".node", long+"mail", "for each item")
	b.see(".node", long+"post")
	b.until("each name to lie in its box", `() => [...document.querySelectorAll(".node")].every(node => {
		const box = node.querySelector("rect").getBoundingClientRect();
		return [...node.querySelectorAll("text")].map(text => text.getBoundingClientRect()).every(text => text.right <= box.right && text.bottom <= box.bottom);
	})`)
	b.inspect("run-fork")
	b.press("a", "2 items with an error")
	b.see(".segments", "All (10,000)", "With an error (2)")
	b.press("summary", "7,999")
	b.see("details[open]", "no address", "left out", "error covered")
	b.inspect("run-items-failed")
	b.press("a", "Waiting")
	b.see(".empty", "No item is waiting")
	b.inspect("run-items-empty")
	b.press("a", "All")
	b.press("a", "Next")
	b.see("summary", `{"customer":50}`, "sent")
	b.fill("cursor", "9990")
	b.press("button", "Go to item")
	b.see("summary", `{"customer":9999}`)
	b.inspect("run-items")
}

func TestTheSecondToAnswerAnApprovalIsToldWhoWasFirst(t *testing.T) {
	s, ada := startShop(t)
	ada.open("#/approvals")
	ada.see(".empty", "Nothing waits")
	ada.inspect("empty-approvals")
	id := s.order("A-1", 4200)
	s.AddClient("finance")
	s.Post("/v1/workflows", `{name: refund, nodes: {ok: {approval: {message: "Refund 40 to A-7?", approvers: [finance]}}}}`)
	s.Run("refund", "{}")
	ada.see(".approval", "Take 4200", "piano", "Approve")
	ada.see(".approval", "Refund 40", "Only finance may answer")
	ada.inspect("approvals")

	bob := newBrowser(t, s.URL)
	bob.signIn(s.AddToken("bob", "viewer"))
	bob.open("#/runs/" + id)
	bob.see(".approval", "The role viewer may not answer")
	bob.seeNo("main button", "")
	bob.press("button", "Sign out")
	bob.signIn(s.AddToken("bob-on-call", "operator"))
	bob.open("#/approvals")
	bob.press("a", "Take 4200")

	ada.press("button", "Approve")
	ada.fill("comment", "looks fine")
	bob.press("button", "Reject")
	bob.fill("comment", "a stolen card")
	bob.press("dialog button", "Reject")
	bob.see(".approval", "rejected", "bob-on-call", "a stolen card")
	bob.inspect("approval-answered")
	ada.allowRefusal("/v1/approvals/")
	ada.press("dialog button", "Approve")
	ada.see("dialog", "bob-on-call (for admin) rejected this first", "a stolen card")
	ada.inspect("approval-second")
	if got := s.AwaitRun(id, "failed").Text("undone"); got != `["reserve"]` {
		t.Errorf("the rejected order has undone %s", got)
	}
}

func TestTheOverviewLeadsToWhatNeedsAPerson(t *testing.T) {
	s, b := start(t)
	b.signIn(servicetest.AdminToken)
	b.see(".all-well", "Nothing needs")
	b.inspect("overview-empty")
	s.Post("/v1/workflows", `{name: fails, params: {n: int}, nodes: {out: {body: "throw 1"}}}`)
	s.Post("/v1/rules", `{name: all, topic: in, match: "true", run: {workflow: fails, params: {n: "1"}}}`)
	s.Send("in", `{"messageId": "a"}`, `{"messageId": "a"}`, `{"messageId": "b"}`)
	s.Await("/v1/failures", 2)
	s.Put("/v1/workflows/fails", `{nodes: {out: {body: "throw 1"}}}`)
	s.Post("/v1/workflows", `{name: asks, nodes: {ok: {approval: Go?}}}`)
	s.Run("asks", "{}")
	s.Post("/v1/workflows", `{name: nightly, slots: 0, schedule: "@hourly", nodes: {nap: {sleep: 1s}}}`)
	s.Expect(202, "POST", "/v1/backfills", `{"workflow": "nightly", "since": "7d"}`)
	b.see(".attention", "2 failures", "1 approval", "“admin/nightly” is paused", "The rule “all” cannot work", "A backfill of “nightly” is under way")
	b.see(".chart", "Matches", "3", "1 repeat")
	b.inspect("overview-attention")
	b.press(".attention a", "1 approval")
	b.see(".approval", "Go?")
}
