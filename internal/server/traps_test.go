package server_test

import (
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/servicetest"
	"github.com/pollen-flow/pollen/value"
)

func TestARuleCanAlwaysBeDisabled(t *testing.T) {
	t.Parallel()
	config := servicetest.Config(t)
	s := servicetest.Start(t, config)
	disable := func(c *servicetest.Client, rule string) {
		t.Helper()
		shown := c.Get("/v1/rules/" + rule).At("").(*value.Object)
		shown.Set("enabled", false)
		wantFields(t, c.Put("/v1/rules/"+rule, value.Text(shown)), "enabled", "false")
	}
	team := s.AddClient("team")
	s.Post("/v1/topics", `{name: in, readers: [team]}`)
	s.Post("/v1/users", `{client_id: team, operations: [trigger]}`)
	s.Post("/v1/workflows", echoWorkflow)
	s.Post("/v1/workflows", `{name: gone, nodes: {out: {body: 1}}}`)
	const misfit = `{name: misfit, topic: in, match: "true", run: {workflow: echo, node: out, params: {n: n}}}`
	s.Post("/v1/rules", misfit)
	s.Post("/v1/rules", `{name: long, topic: in, match: 'n = "`+strings.Repeat("x", 200)+`"', run: echo}`)
	team.Post("/v1/rules", `{name: orphan, topic: in, match: "true", run: {workflow: gone, owner: admin}}`)

	s.Expect(200, "PUT", "/v1/workflows/echo", `{nodes: {other: {body: 1}}}`, "will fail")
	disable(s.Client, "misfit")
	s.Expect(422, "PUT", "/v1/rules/misfit", misfit, "unknown node")
	s.Expect(422, "PUT", "/v1/rules/misfit", `{topic: in, match: "true", run: nope, enabled: false}`, "no workflow")
	s.Expect(204, "DELETE", "/v1/workflows/gone", "")
	disable(team, "orphan")

	s.Stop()
	lowered := config
	lowered.Limits.RuleBytes = 100
	s = servicetest.Start(t, lowered)
	disable(s.Client, "long")
	s.Expect(422, "PUT", "/v1/rules/long", `{topic: in, match: "n = ", run: echo, enabled: false}`)
	s.Stop()
	wantFields(t, servicetest.Start(t, config).Get("/v1/rules/long"), "enabled", "false", "error", "null")
}

func TestAProjectMayDisableARuleThatNoLongerFits(t *testing.T) {
	t.Parallel()
	config, _, write := emptyProject(t)
	write("workflows/w.yaml", `{nodes: {a: {body: 1}}}`)
	write("rules/r.yaml", `{topic: in, match: "true", run: {workflow: w, node: a}}`)
	s := servicetest.Start(t, config)
	write("workflows/w.yaml", `{nodes: {b: {body: 1}}}`)
	write("rules/r.yaml", `{topic: in, match: "true", run: {workflow: w, node: a}, enabled: false}`)
	servicetest.Eventually(t, "both edits", func() bool {
		return s.Get("/v1/rules/r").Text("enabled") == "false" && s.Get("/v1/workflows/w").Text("nodes.0") == "b"
	})
	config.Data = t.TempDir()
	servicetest.Start(t, config).Get("/v1/rules/r")
}

func TestEveryRouteRefusesAnUnknownQueryParameter(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	s.Post("/v1/workflows", echoWorkflow)
	for template, methods := range s.Get("/openapi.json").At("paths").(*value.Object).All() {
		path := strings.NewReplacer("{name}", "echo", "{id}", "1").Replace(template)
		if strings.HasPrefix(path, "/hooks/") || path == "/v1/sign-in/callback" { // senders and providers add parameters of their own
			continue
		}
		for _, method := range methods.(*value.Object).Keys() {
			s.Expect(422, strings.ToUpper(method), path+"?nope=1", "", "nope")
		}
	}
	s.Expect(422, "GET", "/v1/failures?colour=red", "", "limit, cursor")
	s.Expect(422, "GET", "/v1/runs?workflw=echo", "", "did you mean")
	s.Expect(422, "GET", "/v1/runs?status=failed;rule=x", "", "cannot be read")
	s.Expect(200, "POST", "/v1/workflows/echo/call?n=3", "", "3")
	s.Expect(404, "GET", "/v1/nope?nope=1", "")
}

func TestAPoolIsListedUntilItHasDrained(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	mock := servicetest.NewMock(t, heldUntil(release))
	s := servicetest.Start(t, servicetest.Config(t))
	const own = "/v1/pools/admin%2Fslow"
	nodes := `nodes: {out: {http: {url: "` + mock.URL + `"}}}`
	s.Post("/v1/pools", `{name: one, slots: 1}`)
	s.Post("/v1/workflows", `{name: slow, `+nodes+`}`)
	for range 18 {
		s.Run("slow", "{}")
	}
	s.Put("/v1/workflows/slow", `{pool: one, `+nodes+`}`)
	s.Run("slow", "{}")
	wantFields(t, s.Get(own), "running", "16", "queued", "2", "draining", "true")

	s.Expect(204, "DELETE", "/v1/workflows/slow", "")
	s.Expect(204, "DELETE", "/v1/pools/one", "")
	s.Post("/v1/workflows", echoWorkflow)
	s.Post("/v1/pools", `{name: two, slots: 2}`)
	var listed []string
	for cursor := ""; cursor != "null"; {
		page := s.Get("/v1/pools?limit=1&cursor=" + cursor)
		listed, cursor = append(listed, page.Text("items.0.name")), page.Text("next")
	}
	if got := strings.Join(listed, " "); got != "two admin/echo admin/slow one" && got != "two admin/echo one admin/slow" {
		t.Errorf("the pools are %s", got)
	}

	close(release)
	s.Await("/v1/runs?status=succeeded", 19)
	wantColumn(t, s.List("/v1/pools"), "name", "admin/echo", "two")
	s.Expect(404, "GET", own, "")
}

// The client of the tests holds each of these answers to the OpenAPI document.
func TestEverySpellingOfADefinitionIsShownInOneWay(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	s.Post("/v1/workflows", echoWorkflow)
	for _, c := range []struct{ path, body, field, want string }{
		{"clients/7", `{id: 7, dags: nightly, email: }`, "dags", `["nightly"]`},
		{"users/7", `{operations: READ, description: 12}`, "operations", `["read"]`},
		{"topics/1", `{readers: "*", writers: [7], start: Earliest, format: "", filter: true, id: 5}`, "writers", `["7"]`},
		{"pools/p", `{slots: 3, description: {a: b}}`, "description", `{"a":"b"}`},
		{"rules/r", `{topic: 1, match: true, run: echo, window: , max_retry_count: , enabled: }`, "topic", "1"},
	} {
		wantFields(t, s.Expect(201, "PUT", "/v1/"+c.path, c.body), c.field, c.want)
	}
}

func TestAListOfLargeDefinitionsIsWhole(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	names := strings.Split("abcd", "")
	for _, name := range names {
		s.Post("/v1/workflows", `{"name": "`+name+`", "definition": "nodes: {out: {body: 1}}", "files": {"data": "`+strings.Repeat("x", 150<<10)+`"}}`)
	}
	wantColumn(t, s.List("/v1/workflows"), "name", names...)
}
