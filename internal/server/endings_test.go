package server_test

import (
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

func TestARejectedRunSaysSoAndIsNotRedriven(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	s.Post("/v1/workflows", `{name: order, nodes: {signoff: {approval: OK?}, charge: {body: 1, when: signoff.approved, depends: signoff}, ship: {body: 2, depends: charge}}}`)
	id := s.Run("order", "{}")
	s.Expect(200, "POST", "/v1/approvals/"+s.Await("/v1/approvals", 1)[0].Text("id"), `{"approved": false, "comment": "fraud"}`)
	failure := s.Await("/v1/failures", 1)[0]
	if wantFields(t, failure, "rejected", "signoff"); !strings.HasSuffix(failure.Text("message"), `after admin rejected the approval "signoff": "fraud"`) {
		t.Errorf("the failure is %s", failure.Body)
	}
	s.Expect(409, "POST", "/v1/failures/"+failure.Text("id")+"/redrive", "", "was rejected")
	wantFields(t, inBulk(t, s.Client, `{"action": "redrive", "all": true}`), "done", "0", "refused", "1")

	s.Put("/v1/workflows/order", `{nodes: {signoff: {approval: OK?}, ship: {body: signoff.comment, depends: signoff}}}`)
	wantFields(t, inBulk(t, s.Client, redriveAllOnLatest), "done", "1")
	wantFields(t, s.AwaitRun(id, "succeeded"), "result", "fraud")
}

func TestACanceledRunSaysByWhom(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		s.Post("/v1/workflows", `{name: nap, nodes: {out: {sleep: 24h}}}`)
		oncall := s.With("Authorization", "Bearer "+s.AddToken("oncall", "operator"))
		id := s.Run("nap", "{}")
		s.AwaitRun(id, "waiting")
		oncall.Expect(200, "POST", "/v1/runs/"+id+"/cancel", "")
		wantFields(t, s.AwaitRun(id, "canceled"), "canceled_by", "admin (oncall)")
		s.Expect(200, "POST", "/v1/runs/"+id+"/retry", "")
		wantFields(t, s.AwaitRun(id, "waiting"), "canceled_by", "null")
		inBulk(t, s.Client, `{"action": "cancel", "all": true}`)
		wantFields(t, s.AwaitRun(id, "canceled"), "canceled_by", "admin")
	})
}
