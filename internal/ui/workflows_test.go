package ui_test

import (
	"fmt"
	"testing"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

const pricing = `{name: price, definition: "params: {n: {type: int, default: 1}}\nnodes:\n  out: {body: '@_/lib/price.js'}\n", files: {lib/price.js: n * 2}}`

func TestAWorkflowAndItsFilesAreEditedAndRolledBack(t *testing.T) {
	s, b := start(t)
	s.Post("/v1/topics", `{name: payments}`)
	s.Post("/v1/pools", `{name: ovens, slots: 1}`)
	b.signIn(servicetest.AdminToken)
	b.open("#/workflows")
	b.see(".empty", "No workflows yet")
	b.inspect("workflows-empty")
	s.Post("/v1/workflows", pricing)

	b.open("#/workflows/price/edit")
	b.allowRefusal("/v1/workflows/price")
	definition := b.valueOf("definition")
	b.fill("file 1", "n *\n* 3")
	b.press("button", "Save")
	b.see(".outcome", "In lib/price.js", "Line 2")
	b.fill("file 1", "n * 3")
	b.fill("definition", definition+"pool: oven\n")
	b.press("button", "Save")
	b.see(".mistakes", "Line 4", `did you mean "ovens"`)
	b.inspect("workflow-editor")
	b.fill("definition", definition+"cancel_on: {topic: paymnts, match: 'true', key: id, equals: n}\n")
	b.press("button", "Save")
	b.see("dialog", "no topic “paymnts”", "“payments”")
	b.press("dialog button", "Go back")
	s.Expect(404, "GET", "/v1/topics/paymnts", "")

	// The draft of a file outlasts a reload.
	b.fill("definition", definition)
	b.reload()
	b.press("button", "Save")
	b.see(".heading", "Version 2")
	s.Expect(200, "POST", "/v1/workflows/price/call", "", "3")
	b.press("button", "Changes")
	b.see("dialog .diff", "− n * 2", "+ n * 3")
	b.press("dialog button", "Close")

	b.open("#/workflows/price?version=1")
	b.see("main", "This is an earlier version", "version 1")
	b.press("summary", "lib/price.js")
	b.see("pre", "n * 2")
	b.inspect("workflow-version")
	b.press(".heading button", "Roll back")
	b.see("dialog .diff", "− n * 3", "+ n * 2")
	b.screenshot("workflow-rollback")
	b.press("dialog button", "Roll back to version 1")
	b.see("tr", "3", "current", "Rolled back to version 1")
	s.Expect(200, "POST", "/v1/workflows/price/call", "", "2")

	s.Expect(204, "DELETE", "/v1/workflows/price", "")
	b.reload()
	b.see("main", "has been deleted")
	b.press("button", "Restore")
	b.press("dialog button", "Restore to version 3")
	b.see(".heading", "Version 5")
	b.open("#/workflows")
	b.inspect("workflows-full")
}

func TestTryItShowsNoOldResultAndStartsOneRun(t *testing.T) {
	s, network, b := startBehindNetwork(t)
	s.Post("/v1/workflows", pricing)
	b.signIn(servicetest.AdminToken)
	b.open("#/workflows/price")
	b.fill("n", "4444")
	b.press("button", "Call")
	b.see(".outcome", "8888")
	slow := network.delayAnswers("POST /v1/workflows/price/call")
	b.fill("n", "5")
	b.press("button", "Call")
	slow.await(t)
	b.seeNo(".outcome", "8888")
	slow.end()
	b.see(".outcome", "10")

	b.allowErrors()
	lost := network.loseAnswers("POST /v1/workflows/price/runs")
	b.press("button", "Start a run")
	b.see(".outcome [role=alert]")
	lost.end()
	b.press("button", "Start a run")
	id := s.Await("/v1/runs", 1)[0].Text("id")
	b.until("the run's page", `(id) => location.hash === "#/runs/" + id`, id)
	s.Await("/v1/runs", 1)
}

func TestAClientResizesAndPausesItsOwnPool(t *testing.T) {
	s, b := start(t)
	s.Post("/v1/pools", `{name: ovens, slots: 2}`)
	token := s.Post("/v1/clients", `{id: ann}`).Text("token")
	ann := s.Bearing(token)
	b.signIn(token)
	b.open("#/pools")
	b.see(".empty", "No pools yet")
	b.inspect("pools-empty")
	ann.Post("/v1/workflows", pricing)

	b.open("#/workflows/price")
	b.press("button", "Resize")
	b.fill("slots", "3")
	b.press("dialog button", "Resize")
	b.see(".pool-strip", "0 of 3")
	b.pointAway()
	b.doubleClick("button", "Pause")
	b.see(".pool-strip", "paused")
	run := ann.Run("price", `{}`)
	b.see(".pool-strip", "paused", "1 queued")
	b.inspect("workflow-paused")

	operator := newBrowser(t, s.URL)
	operator.signIn(ann.AddToken("oncall", "operator"))
	operator.open("#/pools")
	operator.see("tr", "ann/price", "paused")
	operator.seeNo("main", "ovens")
	operator.seeNo("button", "Resize")
	operator.see("tr", "An author can resize it")
	operator.inspect("pools-operator")
	operator.press("button", "Resume")
	operator.see("tr", "ann/price", "of 3", "Pause")
	ann.AwaitRun(run, "succeeded")
}

func TestTheAdminAddsAndDeletesASharedPool(t *testing.T) {
	s, b := start(t)
	s.Post("/v1/workflows", pricing)
	s.Put("/v1/pools/admin%2Fprice", `{slots: 2}`)
	s.Post("/v1/workflows", fmt.Sprintf(`{name: %s, slots: 0, nodes: {out: {body: "1"}}}`, "reconcile-the-warehouse-with-the-ledger-of-every-shop"))
	s.Run("reconcile-the-warehouse-with-the-ledger-of-every-shop", `{}`)
	b.signIn(servicetest.AdminToken)
	b.open("#/pools")
	b.press("button", "New shared pool")
	b.fill("name", "ovens")
	b.fill("slots", "4")
	b.press("dialog button", "Add the pool")
	b.see("tr", "ovens", "0 of 4")
	b.inspect("pools-full")
	b.press("button", "Reset to 16")
	b.see("tr", "admin/price", "0 of 16")
	b.press("button", "Delete")
	b.press("dialog button", "Delete the pool")
	b.seeNo("td", "ovens")
	s.Expect(404, "GET", "/v1/pools/ovens", "")
}

func TestRestoringARenamedRuleUndoesTheRename(t *testing.T) {
	s, b := start(t)
	s.Post("/v1/workflows", `{name: w, nodes: {out: {body: 1}}}`)
	for _, name := range []string{"orders", "place"} {
		s.Expect(200, "POST", "/v1/deployments", `{"prune": true, "definitions": [{"kind": "rule", "name": "`+name+`", "text": "{topic: in, match: n > 0, run: w}"}]}`)
	}
	b.signIn(servicetest.AdminToken)
	b.allowRefusal("/v1/rules/orders")
	b.open("#/rules/orders")
	b.press("button", "Restore")
	b.see("dialog", `renamed to "place"`, "Restoring undoes that")
	b.inspect("restore-renamed")
	b.press("dialog button", "Restore to version 1")
	b.see("body", `the rule "place" is deleted`)
	s.Expect(404, "GET", "/v1/rules/place", "")
}
