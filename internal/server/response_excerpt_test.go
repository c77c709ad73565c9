package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

// refusingAcquirer answers a call of the workflow pay, and takes its notices.
func refusingAcquirer(t *testing.T, answer func(key string) string) *servicetest.Mock {
	return servicetest.NewMock(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/pay" {
			w.WriteHeader(http.StatusPaymentRequired)
			fmt.Fprint(w, answer(r.URL.Query().Get("key")))
		}
	})
}

// addPay adds a workflow whose call carries a secret, so that its error's message does not quote the answer.
func addPay(c *servicetest.Client, mock *servicetest.Mock) {
	c.Post("/v1/secrets", `{name: KEY, value: open-sesame}`)
	c.Post("/v1/workflows", `{name: pay, notify: {webhook: "`+mock.URL+`/hook"}, nodes: {out: {http: {url: "`+mock.URL+`/pay?key=#{secret.KEY}"}}}}`)
}

func TestAFailedCallKeepsTheStartOfItsAnswer(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		// The limit falls inside a letter.
		mock := refusingAcquirer(t, func(key string) string { return "acquirer\r\n is down \xff " + key + strings.Repeat("é", 400) })
		addPay(s.Client, mock)
		want := "acquirer is down \ufffd ***" + strings.Repeat("é", 238) + "…"
		id := s.Run("pay", "{}")
		run := s.AwaitRun(id, "failed")
		wantFields(t, run, "error.response_excerpt", want, "nodes.out.error.response_excerpt", want)
		wantFields(t, s.Get("/v1/runs/"+id+"/logs"), "attempts.0.error.response_excerpt", want)
		wantFields(t, s.Await("/v1/failures", 1)[0], "response_excerpt", want)
		wantFields(t, s.List("/v1/failures/groups")[0], "response_excerpt", want)
		if told := run.Text("error.message") + mock.Await("/hook", 1)[0].Body; strings.Contains(told, "acquirer") {
			t.Errorf("the message or the notice has the answer: %s", told)
		}

		s.Post("/v1/workflows", `{name: parent, nodes: {out: {call: {workflow: pay}}}}`)
		wantFields(t, s.AwaitRun(s.Run("parent", "{}"), "failed"), "error.response_excerpt", want)
	})
}

func TestAnAnswersExcerptIsWithheldWithItsMessage(t *testing.T) {
	t.Parallel()
	mock, config := refusingAcquirer(t, func(string) string { return "private" }), servicetest.Config(t)
	config.AllowHosts = []string{strings.TrimPrefix(mock.URL, "http://")}
	s := servicetest.Start(t, config)
	owner, portal := s.AddClient("owner"), s.AddClient("portal")
	addPay(owner, mock)
	owner.Post("/v1/users", `{client_id: portal, operations: [trigger]}`)
	delegate := runAs(portal, "owner")
	id := owner.Run("pay", "{}")
	failure := owner.Await("/v1/failures", 1)[0]
	wantFields(t, failure, "response_excerpt", "private")
	seen := delegate.Expect(200, "POST", "/v1/failures/"+failure.Text("id")+"/redrive", "").Body
	owner.AwaitRun(id, "failed")
	seen += delegate.Expect(200, "POST", "/v1/runs/"+id+"/retry", "").Body
	called, err := delegate.Try("POST", "/v1/workflows/pay/call", "{}")
	if err != nil || called.Text("code") != "http" {
		t.Fatalf("the call gave %v %s", err, called.Body)
	}
	portal.Post("/v1/workflows", `{name: parent, nodes: {out: {call: {workflow: pay, owner: owner}}}}`)
	parent := portal.AwaitRun(portal.Run("parent", "{}"), "failed")
	wantFields(t, parent, "error.code", "http")
	if seen += called.Body + parent.Body + portal.Get("/v1/failures").Body; strings.Contains(seen, "private") {
		t.Errorf("a client without read has seen %s", seen)
	}
}
