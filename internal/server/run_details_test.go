package server_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

func TestARunNamesTheApprovalChildAndConnectionThatItWaitsFor(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		s.Post("/v1/connections", `{name: slow, http: {url: "`+servicetest.NewMock(t, nil).URL+`"}, rate: 1/h}`)
		s.Post("/v1/workflows", `{name: paced, nodes: {a: {http: {connection: slow, url: /a}}, b: {http: {connection: slow, url: /b}, depends: a}}}`)
		s.Post("/v1/workflows", `{name: parent, nodes: {ok: {approval: Go?}, child: {call: paced, when: ok.approved, depends: ok}}}`)
		id := s.Run("parent", "{}")
		asking := s.AwaitRun(id, "waiting")
		wantFields(t, asking, "waits.0.for", "approval", "waits.0.node", "ok", "waits.0.approval.message", "Go?", "waits.0.approval.may_answer", "true", "waits.1", "null")
		s.Expect(200, "POST", "/v1/approvals/"+asking.Text("waits.0.approval.id"), `{"approved": true}`)
		child := s.AwaitRun(s.Await("/v1/runs?workflow=paced", 1)[0].Text("id"), "waiting")
		wantFields(t, child, "waits.0.for", "turn", "waits.0.connection", "slow", "waits.0.step", "b")
		wantFields(t, s.AwaitRun(id, "waiting"), "waits.0.for", "child", "waits.0.child.id", child.Text("id"), "waits.0.child.workflow", "paced", "waits.1", "null")
		wantFields(t, s.Expect(200, "POST", "/v1/runs/"+id+"/cancel", ""), "nodes.child.status", "canceled", "waits", "null")
	})
}

func TestTheItemsOfALargeForkArePagedAndFiltered(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		// The list is too long for the record of a run that waits.
		s.Post("/v1/workflows", `{name: w, target: each, nodes: {xs: {body: "Array.from({length: 300}, (_, n) => ({n, pad: 'x'.repeat(1000)}))"},
			each: {fork: {node: paid}, depends: xs}, paid: {when: item.n % 10 == 0, otherwise: "0", wait: {topic: paid, key: n, equals: item.n}}}}`)
		id := s.Run("w", "{}")
		wantFields(t, s.AwaitRun(id, "waiting"), "nodes.xs.result", "null", "waits.19.step", "each[190]/paid", "waits.19.equals", "190", "more_waits", "10")
		s.Send("paid", `{"n": 10}`)
		items := "/v1/runs/" + id + "/items?node=each"
		servicetest.Eventually(t, "the event to be recorded", func() bool { return s.Get(items).Text("items.10.result") == `{"n":10}` })
		s.AwaitRun(id, "waiting")
		wantFields(t, s.Get(items), "total", "300", "waiting", "29", "next", "50", "items.0.status", "waiting", "items.1.status", "succeeded", "items.10.status", "succeeded")
		wantFields(t, s.Get(items+"&only=waiting&cursor=1&limit=2"), "items.0.index", "20", "items.0.steps.0.wait.topic", "paid", "items.1.index", "30", "next", "40")
		wantFields(t, s.Get(items+"&cursor=299"), "items.0.index", "299", "next", "null")
		wantFields(t, s.Get(items+"&only=failed"), "items", "[]")

		s.Expect(422, "GET", items+"&only=all", "", "failed or waiting")
		s.Expect(422, "GET", items+"&cursor=-1", "", "index")
		s.Expect(422, "GET", items+"&limit=101", "", "1 to 100")
		s.Expect(404, "GET", "/v1/runs/"+id+"/items?node=xs", "", "no fork or loop")
		s.AddClient("other").Expect(404, "GET", items, "")
	})
}

func TestOfTwoAnswersAtOnceTheSecondIsToldOfTheFirst(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		approvers := []*servicetest.Client{s.AddClient("finance"), s.AddClient("legal")}
		s.Post("/v1/workflows", `{name: w, params: {note: string}, nodes: {ok: {approval: {message: Go?, approvers: [finance, legal]}}}}`)
		id := s.Run("w", `{"note": "private"}`)
		asked := s.Await("/v1/approvals", 1)[0]
		wantFields(t, asked, "may_answer", "false", "params.note", "private")
		wantFields(t, approvers[0].Await("/v1/approvals", 1)[0], "may_answer", "true", "params", "null")
		wantFields(t, approvers[0].Get("/v1/overview/pending"), "approvals", "1", "failures", "0")
		wantFields(t, s.Get("/v1/overview"), "now.approvals", "1")

		path, replies := "/v1/approvals/"+asked.Text("id"), make([]servicetest.Reply, 2)
		var both sync.WaitGroup
		for i, approver := range approvers {
			both.Go(func() { replies[i], _ = approver.Try("POST", path, `{"approved": true, "comment": "fine"}`) }) // an error leaves no status
		}
		both.Wait()
		first, second := replies[0], replies[1]
		if first.Status != 200 {
			first, second = second, first
		}
		if by := first.Text("by"); first.Status != 200 || second.Status != 409 || !strings.Contains(second.Body, "already been approved by "+by+", for "+by) {
			t.Fatalf("the answers got %d %s and %d %s", first.Status, first.Body, second.Status, second.Body)
		}
		wantFields(t, approvers[1].Get(path), "open", "false", "params", "null", "answer.by", first.Text("by"), "answer.person", first.Text("by"), "answer.comment", "fine")
		wantFields(t, s.AwaitRun(id, "succeeded"), "result.by", first.Text("by"), "result.person", first.Text("by"))
		wantFields(t, approvers[0].Get("/v1/overview/pending"), "approvals", "0")
	})
}
