package server_test

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
	"github.com/pollen-flow/pollen/value"
)

func runAs(c *servicetest.Client, owner string) *servicetest.Client {
	return c.With("x-acp-orchestrate-as-clientid", owner, "referrer", "the portal")
}

func TestEveryRouteKeepsOutStrangers(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	// Everything of the owner's has this name, and nothing that a stranger gets may contain the word "private".
	const name = "ours"
	owner, stranger := s.AddClient("owner"), s.AddClient("stranger")
	s.AddClient(name)
	s.Post("/v1/topics", `{name: ours, description: private, readers: [owner], writers: [owner]}`)
	s.Post("/v1/pools", `{name: ours, description: private, slots: 1}`)
	owner.Post("/v1/workflows", `{name: ours, nodes: {private: {body: "throw new Error('private')"}}}`)
	owner.Post("/v1/rules", `{name: ours, description: private, topic: ours, match: "true", run: ours}`)
	owner.Post("/v1/secrets", `{name: ours, value: private}`)
	owner.Post("/v1/users", `{client_id: ours, description: private, operations: [read]}`)
	owner.Post("/v1/workflows/ours/runs", `{"id": "ours"}`)
	failure := owner.Await("/v1/failures", 1)[0].Text("id")
	changes := func() int {
		return len(slices.DeleteFunc(slices.Concat(s.List("/v1/audit"), owner.List("/v1/audit")), func(r servicetest.Reply) bool { return r.Text("outcome") == "denied" }))
	}
	before := changes()

	nobody, walked := s.With("Authorization", ""), 0
	for template, methods := range nobody.Get("/openapi.json").At("paths").(*value.Object).All() {
		path := strings.NewReplacer("{name}", name, "failures/{id}", "failures/"+failure, "{id}/items", name+"/items?node=a", "{id}", name).Replace(template)
		for _, method := range methods.(*value.Object).Keys() {
			method = strings.ToUpper(method)
			if walked++; path == "/healthz" || path == "/readyz" {
				nobody.Get(path)
				continue
			}
			if strings.HasPrefix(path, "/v1/sign-in") { // they are for those who have no token yet
				continue
			}
			if strings.HasPrefix(path, "/hooks/") { // no token opens a topic that has no webhook
				owner.Expect(404, method, path, "{}")
				continue
			}
			nobody.Expect(401, method, path, "{}")
			s.With("Authorization", "Bearer wrong").Expect(401, method, path, "{}")
			runAs(stranger, "owner").Expect(403, method, path, "{}")
			runAs(stranger, "admin").Expect(403, method, path, "{}")

			reply, err := stranger.Try(method, path, "{}")
			servicetest.Must(t, err)
			emptyList := reply.Status == 200 && reply.Text("items") == "[]"
			ownInput := reply.Status == 422 && (method == "PUT" || path == template) // it would be the stranger's own
			ownView := reply.Status == 200 && method == "GET" && path == template && !strings.Contains(reply.Body, name) && !strings.Contains(reply.Body, `"failures":1`)
			if !emptyList && !ownInput && !ownView && reply.Status != 403 && reply.Status != 404 || strings.Contains(reply.Body, "private") {
				t.Errorf("%s %s gave a stranger %d %s", method, path, reply.Status, reply.Body)
			}
		}
	}
	if walked < 50 || changes() != before {
		t.Errorf("walked %d operations, and the audit trail went from %d acts to %d", walked, before, changes())
	}
}

func TestAGrantLetsOneClientActForAnother(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		owner, portal := s.AddClient("owner"), s.AddClient("portal")
		s.Post("/v1/topics", `{name: in, readers: [portal]}`)
		owner.Post("/v1/workflows", echoWorkflow)
		rule := `{name: r, topic: in, match: "true", run: {workflow: echo, owner: owner}}`
		portal.Expect(403, "POST", "/v1/rules", rule, "no grant")
		owner.Expect(403, "POST", "/v1/rules", rule, "may not read")
		owner.Post("/v1/users", `{"client_id": "portal", "operations": ["trigger"]}`)

		portal.With("x-acp-orchestrate-as-clientid", "owner").Expect(400, "POST", "/v1/workflows/echo/runs", "", "referrer")
		id := runAs(portal, "owner").Run("echo", "{}")
		runAs(portal, "owner").Expect(403, "GET", "/v1/runs/"+id, "")
		runAs(portal, "owner").Expect(403, "POST", "/v1/users", `{client_id: portal, operations: [manage]}`)
		wantFields(t, owner.Await("/v1/audit?kind=run", 1)[0], "actor", "portal", "owner", "owner", "referrer", "the portal", "run_id", id)

		portal.Post("/v1/rules", rule)
		s.Send("in", `{"n": 1, "card": "1234"}`)
		run := owner.AwaitRun(portal.Await("/v1/audit?rule=r", 1)[0].Text("run_id"), "succeeded")
		wantFields(t, run, "cause.client", "portal", "params.n", "1", "event", "null")
		portal.Await("/v1/runs", 0)

		owner.Expect(204, "DELETE", "/v1/users/portal", "")
		s.Send("in", `{"n": 2}`)
		s.Settle()
		s.Put("/v1/topics/in", `{readers: []}`)
		s.Send("in", `{"n": 3}`)
		audit := portal.Await("/v1/audit?rule=r", 3)
		wantColumn(t, audit, "outcome", "triggered", "denied", "denied")
		wantFields(t, audit[2], "message_id", "null")

		disabled := strings.Replace(rule, "{", "{enabled: false, ", 1)
		portal.Put("/v1/rules/r", disabled)
		portal.Expect(403, "PUT", "/v1/rules/r", rule)
		portal.Expect(403, "PUT", "/v1/rules/other", strings.Replace(disabled, "name: r", "name: other", 1))
		portal.Expect(403, "POST", "/v1/backtests", `{"rule": "r"}`)
	})
}

func TestClientsHearOnlyTheirOwnBuiltInEvents(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	clients := []*servicetest.Client{s.Client, s.AddClient("a"), s.AddClient("b")}
	for _, c := range clients {
		c.Post("/v1/workflows", echoWorkflow)
		c.Post("/v1/workflows", `{name: note, params: {owner: string}, nodes: {out: {body: owner}}}`)
		c.Post("/v1/rules", `{name: life, topic: pollen.lifecycle, match: workflow = "echo" and type = "run.succeeded", run: note}`)
		c.Post("/v1/rules", `{name: changes, topic: pollen.rules, match: rule = "changes", run: note}`)
	}
	for _, c := range clients {
		c.Post("/v1/workflows/echo/runs", `{"id": "same"}`)
	}
	s.Settle()
	for i, id := range []string{"admin", "a", "b"} {
		wantColumn(t, clients[i].List("/v1/runs?workflow=note"), "result", id, id)
	}
}

func TestTokensCanBeReplacedAndRevoked(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	team := s.AddClient("team")
	s.Expect(409, "POST", "/v1/clients", `{id: team}`)
	s.Expect(422, "POST", "/v1/clients", `{id: admin}`)
	wantFields(t, s.Put("/v1/clients/team", `{email: new@shop.example}`), "token", "null")
	team.Get("/v1/runs")
	renewed := s.With("Authorization", "Bearer "+s.Expect(200, "POST", "/v1/clients/team/token", "").Text("token"))
	team.Expect(401, "GET", "/v1/runs", "")
	renewed.Get("/v1/runs")
	s.Expect(204, "DELETE", "/v1/clients/team", "")
	renewed.Expect(401, "GET", "/v1/runs", "")
}

func TestSecretsReachWebNodesAndNothingElse(t *testing.T) {
	t.Setenv("POLLEN_SECRET_HOUSE", "from-the-environment")
	const secret = "correct-horse-battery"
	mock := servicetest.NewMock(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	config := servicetest.Config(t)
	config.AllowHosts = []string{strings.TrimPrefix(mock.URL, "http://")}
	s := servicetest.Start(t, config)
	token := s.Post("/v1/clients", `{id: team}`).Text("token")
	team := s.With("Authorization", "Bearer "+token)
	seen := team.Post("/v1/secrets", `{name: KEY, value: `+secret+`}`).Body + team.Get("/v1/secrets").Body
	flow := `{name: f, nodes: {own: {http: {url: "` + mock.URL + `/own?key=#{secret.KEY}"}}, house: {http: {url: "` + mock.URL + `/house?#{secret.HOUSE}"}}}}`
	team.Post("/v1/workflows", flow)
	s.Post("/v1/workflows", flow)

	seen += team.AwaitRun(team.Post("/v1/workflows/f/runs", `{"node": "own"}`).Text("id"), "failed").Body
	for _, c := range []struct {
		who  *servicetest.Client
		node string
	}{{team, "house"}, {s.Client, "own"}, {s.Client, "house"}} {
		reply, err := c.who.Try("GET", "/v1/workflows/f/call?node="+c.node, "")
		servicetest.Must(t, err)
		seen += reply.Body
	}
	own, house := mock.Requests("/own"), mock.Requests("/house")
	if len(own) != 1 || own[0].Query != "key="+secret || len(house) != 1 || house[0].Query != "from-the-environment" {
		t.Errorf("the mock got %v and %v", own, house)
	}
	if strings.Contains(seen, secret) || strings.Contains(seen, "from-the-environment") {
		t.Errorf("a secret was shown: %s", seen)
	}
	s.Stop()
	stored, err := os.ReadFile(filepath.Join(config.Data, "pollen.db"))
	if err != nil || !bytes.Contains(stored, []byte("secret.KEY")) || bytes.Contains(stored, []byte(secret)) || bytes.Contains(stored, []byte(token)) {
		t.Errorf("the store should hold the flow, but neither the secret nor the token (%v)", err)
	}
}

func TestClientsReachNoPrivateAddressUnlessListed(t *testing.T) {
	t.Parallel()
	private := servicetest.NewMock(t, nil)
	listed := servicetest.NewMock(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, private.URL+"/x", http.StatusFound)
	})
	config := servicetest.Config(t)
	config.AllowHosts = []string{strings.TrimPrefix(listed.URL, "http://")}
	s := servicetest.Start(t, config)
	team := s.AddClient("team")
	flow := `{name: f, notify: {webhook: "` + private.URL + `/x"}, nodes: {
		direct: {http: {url: "` + private.URL + `/x"}},
		named: {http: {url: "` + strings.Replace(private.URL, "127.0.0.1", "localhost", 1) + `/x"}},
		redirected: {http: {url: "` + listed.URL + `/hop"}}}}`
	s.Post("/v1/workflows", flow)
	s.Get("/v1/workflows/f/call?node=direct") // leaves an open connection, which the client must not get
	team.Post("/v1/workflows", flow)
	for _, node := range []string{"direct", "named", "redirected"} {
		team.Expect(502, "GET", "/v1/workflows/f/call?node="+node, "", "--allow-host")
	}
	team.Post("/v1/workflows/f/runs", `{"node": "direct"}`)
	wantColumn(t, team.Await("/v1/failures", 2), "kind", "run", "notice")
	if reached, hops := len(private.Requests("/x")), len(listed.Requests("/hop")); reached != 1 || hops != 1 {
		t.Errorf("the private server got %d requests and the listed one %d, want 1 and 1", reached, hops)
	}
}

func TestAGrantToTriggerShowsNoneOfTheOwnersData(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	helper := s.AddClient("helper").With("x-acp-orchestrate-as-clientid", "admin", "referrer", "test")
	s.Post("/v1/users", `{client_id: helper, operations: [trigger]}`)
	s.Post("/v1/workflows", `{name: f, params: {card: string}, nodes: {out: {body: "throw new Error(card)"}}}`)
	s.Post("/v1/rules", `{name: all, topic: in, match: "true", run: f}`)
	s.Send("in", `{"messageId": "private-id", "card": "private-card"}`)
	failure := s.Await("/v1/failures", 1)[0]
	for _, path := range []string{"/v1/failures/" + failure.Text("id") + "/redrive", "/v1/runs/" + failure.Text("run_id") + "/retry"} {
		if reply := helper.Expect(200, "POST", path, ""); strings.Contains(reply.Body, "private") {
			t.Errorf("%s shows %s", path, reply.Body)
		}
		s.AwaitRun(failure.Text("run_id"), "failed")
	}
}

func TestARemovedClientHoldsNoTopicInPlace(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	team := s.AddClient("team")
	s.Post("/v1/topics", `{name: in, readers: [team]}`)
	addEchoRule(team, "")
	s.Expect(409, "DELETE", "/v1/topics/in", "", "of team")
	s.Expect(204, "DELETE", "/v1/clients/team", "")
	s.Expect(204, "DELETE", "/v1/topics/in", "")
}

func TestARefusedSecretIsNotQuoted(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t)).With("Content-Type", "application/yaml")
	for _, secret := range []string{"*sesame", "!sesame"} {
		if reply := s.Expect(422, "POST", "/v1/secrets", "name: KEY\nvalue: "+secret, "in quotes"); strings.Contains(reply.Body, "sesame") {
			t.Errorf("the refusal is %s", reply.Body)
		}
	}
}
