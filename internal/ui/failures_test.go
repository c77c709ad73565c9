package ui_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

const (
	brokenShip = `{name: ship, params: {n: int}, nodes: {book: {body: "throw new Error('the courier has no van for order ' + n)"}}}`
	mendedShip = `{name: ship, params: {n: int}, nodes: {book: {body: n}}}`
)

// failShipments leaves some failures of the runs of ship, whose events have the ids m0, m1 and so on.
func failShipments(s *servicetest.Service, count int) {
	s.Post("/v1/workflows", brokenShip)
	s.Post("/v1/rules", `{name: orders, topic: in, match: "true", run: ship}`)
	var events []string
	for n := range count {
		events = append(events, fmt.Sprintf(`{"messageId": "m%d", "n": %d}`, n, n))
	}
	s.Send("in", events...)
	s.Await("/v1/failures", count)
}

func TestACauseIsRedrivenAtOnce(t *testing.T) {
	s, n, b := startBehindNetwork(t)
	b.signIn(servicetest.AdminToken)
	b.open("#/failures")
	b.see(".empty", "Nothing has failed")
	b.inspect("failures-empty")
	b.open("#/operations")
	b.see(".empty", "No operations yet")
	b.inspect("operations-empty")

	failShipments(s, 60)
	s.Send("in", `{"n": "seven"}`)
	s.Await("/v1/failures", 61)
	b.open("#/failures")
	b.see(".bulk-bar", "61 failures with 2 causes")
	b.see(".failure", "60 runs of ship failed in the node book", "no van")
	b.inspect("failures-by-cause")

	// On its own version each run fails again, and the page says so.
	b.press("button", "Redrive all")
	b.press("dialog button", "Redrive 60 failures")
	b.see("main", "60 done", "60 runs failed again")
	b.seeNo("main", "older version")
	b.inspect("operation-failed-again")

	s.Put("/v1/workflows/ship", mendedShip)
	b.press("a", "See what has failed")
	b.doubleClick("button", "Redrive all")
	b.see("dialog", "Redrive 60 failures?", "60 runs of ship", "60 runs are on an older version")
	b.inspect("failures-question")
	b.allowRefusal("/v1/operations")
	lost := n.loseAnswers("POST /v1/operations")
	b.press("dialog button", "Redrive 60 failures")
	b.see("dialog [role=alert]")
	lost.end()
	b.press("dialog button", "Redrive 60 failures")
	b.see("main", "60 done", "The latest", "60 succeeded")
	s.Await("/v1/runs?status=succeeded", 60)
	s.Await("/v1/operations", 2)

	// What fails while the question is open is not dismissed with the rest.
	b.open("#/failures")
	b.press("button", "Dismiss")
	b.see("dialog", "Dismiss 1 failure?", "The rule orders")
	s.Send("in", `{"messageId": "late", "n": "eight"}`)
	s.Await("/v1/failures", 2)
	b.press("dialog button", "Dismiss 1 failure")
	b.see("#toasts", "1 failure dismissed")
	if left := s.Await("/v1/failures", 1)[0]; left.Text("message_id") != "late" {
		t.Errorf("the failure that is left is %s", left.Body)
	}
}

func TestFailuresAreSelectedOneByOne(t *testing.T) {
	s, b := start(t)
	failShipments(s, 53)
	b.signIn(servicetest.AdminToken)
	b.open("#/failures")
	b.press("a", "Show all 53")
	b.see(".bulk-bar", "53 failures")

	// An emptied last page gives way to the one before it.
	b.press("a", "Older")
	b.click("[name=page]")
	b.see(".bulk-bar", "3 selected of 53 failures")
	b.inspect("failures-selected")
	b.press("button", "Dismiss selected")
	b.press("dialog button", "Dismiss 3 failures")
	b.see(".bulk-bar", "50 failures")
	b.seeNo("main", "Nothing has failed")

	b.doubleClick(".failure button", "Redrive")
	b.see("#toasts", "failed again, on version 1")
	s.Await("/v1/audit?kind=failure&outcome=redriven", 1)
	s.Put("/v1/workflows/ship", mendedShip)
	b.press(".failure button", "Redrive")
	b.see("dialog", "on version 1, and the latest is 2")
	b.press("dialog button", "Redrive it")
	b.see("#toasts", "has now succeeded")

	// A colleague gets to one of the selected first.
	b.see(".bulk-bar", "49 failures")
	b.click("[name=page]")
	b.press("button", "Dismiss selected")
	b.see("dialog", "Dismiss 49 failures?")
	s.Expect(204, "DELETE", "/v1/failures/"+s.List("/v1/failures")[0].Text("id"), "")
	b.press("dialog button", "Dismiss 49 failures")
	b.see("main", "48 of 49 done, 1 refused", "There is no such failure")
	b.inspect("operation-refused")
	b.open("#/failures?workflow=ship")
	b.see(".empty", "No failure fits")
}

func TestAnOperationIsFollowedAndStopped(t *testing.T) {
	s, b := start(t)
	failShipments(s, 55)
	s.Post("/v1/pools", `{name: vans, slots: 0}`)
	s.Put("/v1/workflows/ship", strings.Replace(mendedShip, "{", "{pool: vans, ", 1))
	b.signIn(servicetest.AdminToken)
	b.open("#/failures?view=each&workflow=ship")
	b.press("button", "Select all 55")
	b.press("button", "Redrive selected")
	b.click("dialog [name=latest]")
	b.press("dialog button", "Redrive 55 failures")
	b.see("main", "1 of 55 done", "waiting for room in the pool vans")
	b.inspect("operation-waiting")

	viewer := newBrowser(t, s.URL)
	viewer.signIn(s.AddToken("looker", "viewer"))
	viewer.open("#/failures?view=each")
	viewer.see(".bulk-bar", "54 failures")
	viewer.seeNo("main button, main input[type=checkbox]", "")
	viewer.open("#/operations")
	viewer.press("a", "Redrive 55 failures")
	viewer.see("main", "running")
	viewer.seeNo("main button", "Stop")

	b.press("button", "Stop")
	b.press("dialog button", "Stop it")
	b.see("main", "It was stopped by admin")
	s.Post("/v1/workflows", `{name: nightly, schedule: "@daily", nodes: {out: {body: 1}}}`)
	s.Expect(202, "POST", "/v1/backfills", `{"workflow": "nightly", "since": "3d"}`)
	b.press("a", "Operations")
	b.see("tr", "Backfill the schedule of nightly", "3 done")
	b.see("tr", "Redrive 55 failures", "of the workflow ship", "stopped")
	b.inspect("operations")
}

func TestABackfillIsBegunFromItsDialog(t *testing.T) {
	s, b := start(t)
	s.Post("/v1/workflows", `{name: nightly, schedule: "@daily", nodes: {out: {body: 1}}}`)
	b.signIn(servicetest.AdminToken)
	b.open("#/workflows/nightly")
	b.press("button", "Backfill")
	b.see("dialog", "This starts 7 runs")
	b.inspect("backfill")
	b.allowRefusal("/v1/backfills")
	b.fill("since", "lately")
	b.press("dialog button", "Start the backfill")
	b.see("dialog [role=alert]", "must be a duration")
	b.fill("since", "2020-03-01 09:30")
	b.fill("until", "2020-03-04")
	b.see("dialog", "This starts 3 runs")
	b.press("dialog button", "Start the backfill")
	b.see("main", "Backfill the schedule of nightly", "3 done")
	b.press("a", "Runs since it began")
	b.see(".bulk-bar", "3 runs")
}

func TestRerunningSucceededRunsTakesATick(t *testing.T) {
	s, b := start(t)
	s.Post("/v1/workflows", mendedShip)
	s.Post("/v1/rules", `{name: orders, topic: in, match: "true", run: ship}`)
	s.Send("in", slices.Repeat([]string{`{"n": 1}`}, 51)...)
	s.Await("/v1/runs?status=succeeded", 51)
	b.signIn(servicetest.AdminToken)
	b.open("#/runs?workflow=ship")
	b.press("button", "Select all 51")
	b.press("button", "Rerun selected")
	b.press("dialog button", "Rerun 51 runs")
	b.see("dialog [role=alert]", "have succeeded")
	b.inspect("rerun-succeeded")
	s.Await("/v1/operations", 0)
	b.click("dialog [name=repeat]")
	b.press("dialog button", "Rerun 51 runs")
	s.Await("/v1/runs?status=succeeded", 102)
}

func TestAServersAnswerIsShownWithItsRunAndItsCause(t *testing.T) {
	s, b := start(t)
	mock := servicetest.NewMock(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error":"<b>acquirer</b> is down"}`, http.StatusPaymentRequired)
	})
	s.Post("/v1/secrets", `{name: KEY, value: open-sesame}`)
	s.Post("/v1/workflows", `{name: pay, nodes: {charge: {http: {url: "`+mock.URL+`/?key=#{secret.KEY}"}}}}`)
	s.Post("/v1/rules", `{name: orders, topic: in, match: "true", run: pay}`)
	s.Send("in", `{"messageId": "A-4711"}`)
	id := s.Await("/v1/failures", 1)[0].Text("run_id")
	b.signIn(servicetest.AdminToken)
	b.open("#/runs/" + id)
	b.see("main", "For A-4711")
	b.see(".notice", "<b>acquirer</b> is down")
	b.inspect("run-answer")
	b.press("a", "See the failures with this cause")
	b.see(".failure", "A run of pay failed", "<b>acquirer</b> is down")
}
