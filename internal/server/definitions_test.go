package server_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
)

func TestDefinitionsAreVersionedAuditedAndKept(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		addEchoRule(s.Client, "")
		s.Expect(409, "POST", "/v1/workflows", echoWorkflow, "echo")
		s.Expect(409, "DELETE", "/v1/workflows/echo", "", "all")
		s.Expect(422, "PUT", "/v1/workflows/other", echoWorkflow, "other")
		wantFields(t, s.Put("/v1/workflows/echo", strings.Replace(echoWorkflow, "body: n", "body: -n", 1)), "version", "2")
		s.Expect(201, "PUT", "/v1/workflows/filed", `{"definition": "nodes: {out: {body: '@_/lib/seven.js'}}", "files": {"lib/seven.js": "3 + 4"}}`)

		// What GET shows can be put back as it is.
		for _, path := range []string{"/v1/workflows/echo", "/v1/workflows/filed", "/v1/rules/all", "/v1/topics/in"} {
			s.Put(path, s.Get(path).Body)
		}
		s.Stop()
		s = servicetest.Start(t, config)
		wantFields(t, s.Get("/v1/workflows/echo/call?n=2"), "", "-2")
		wantFields(t, s.Get("/v1/workflows/filed/call"), "", "7")
		s.Expect(204, "DELETE", "/v1/rules/all", "")
		s.Expect(204, "DELETE", "/v1/workflows/echo", "")
		s.Expect(404, "GET", "/v1/workflows/echo", "")
		wantColumn(t, s.List("/v1/workflows"), "name", "filed")
		wantColumn(t, s.List("/v1/audit?outcome=deleted"), "name", "all", "echo")
	})
}

func TestABrokenDefinitionIsRefusedWithItsPlaceAndASuggestion(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	s.Post("/v1/workflows", echoWorkflow)
	const rule = "name: r\ntopic: in\n"
	for _, c := range []struct{ path, body, line, text string }{
		{"/v1/workflows", "name: w\nnodes:\n  a: {body: 1}\n  b: {body: a, depend: [a]}", "4", `"depends"`},
		{"/v1/workflows", "name: w\npool: ovens\nnodes: {a: {body: 1}}", "2", "ovens"},
		{"/v1/workflows", "name: w\nschedule: 61 * * * *\nnodes: {a: {body: 1}}", "2", "cron"},
		{"/v1/rules", rule + "match: a =\nrun: echo", "3", "expected"},
		{"/v1/rules", rule + "match: a = 1\nrun: ecko", "4", `"echo"`},
		{"/v1/rules", rule + "match: a = 1\nrun: {workflow: echo, node: oot}", "4", `"out"`},
		{"/v1/rules", rule + "match: a = 1\nrun:\n  workflow: echo\n  params: {m: a}", "6", `"m"`},
		{"/v1/rules", rule + "match: a = 1\nrun: echo\nwindow: {every: 1m, fire: lats}", "5", "last"},
	} {
		problem := s.Expect(422, "POST", c.path, c.body)
		if problem.Text("errors.0.line") != c.line || !strings.Contains(problem.Text("errors.0.message"), c.text) {
			t.Errorf("%s\ngave %s\nwant line %s and %s", c.body, problem.Body, c.line, c.text)
		}
	}
	s.Await("/v1/rules", 0)
}

// A sharedLog may be read while the service writes to it.
type sharedLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *sharedLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *sharedLog) has(text string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Contains(l.text.String(), text)
}

func emptyProject(t *testing.T) (config server.Config, log *sharedLog, write func(name, text string)) {
	config, log = servicetest.Config(t), new(sharedLog)
	config.Project, config.Log = t.TempDir(), slog.New(slog.NewTextHandler(log, nil))
	return config, log, func(name, text string) {
		path := filepath.Join(config.Project, name)
		servicetest.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		servicetest.Must(t, os.WriteFile(path, []byte(text), 0o644))
	}
}

func TestEditsToAProjectApplyAndBrokenOnesDoNot(t *testing.T) {
	t.Parallel()
	config, log, write := emptyProject(t)
	write("workflows/price.yaml", "\ufeffnodes:\r\n  out: {body: '@_/price.js'}\r\n")
	write("workflows/price.js", "1")
	s := servicetest.Start(t, config)
	gives := func(path, field, want string) {
		t.Helper()
		servicetest.Eventually(t, path+" to give "+want, func() bool {
			reply, err := s.Try("GET", path, "")
			return err == nil && reply.Text(field) == want
		})
	}
	gives("/v1/workflows/price/call", "", "1")
	s.Expect(409, "PUT", "/v1/workflows/price", `{nodes: {out: {body: 9}}}`, "price.yaml")

	write("workflows/price.js", "2")
	gives("/v1/workflows/price/call", "", "2")
	write("rules/all.yaml", `{topic: in, match: "true", run: price}`) // in a folder that is new
	gives("/v1/rules/all", "topic", "in")

	write("workflows/price.js", "2 +* 1")
	servicetest.Eventually(t, "the broken edit to be reported", func() bool { return log.has("price.js:1:") })
	s.Send("in", `{}`)
	wantFields(t, s.Await("/v1/runs?status=succeeded", 1)[0], "result", "2")

	write("workflows/price.js", "3")
	servicetest.Must(t, os.Remove(filepath.Join(config.Project, "rules/all.yaml")))
	gives("/v1/workflows/price/call", "", "3")
	gives("/v1/rules/all", "status", "404")
}

func TestAWorkflowThatTheAdminsRulePutsRegistersItsTopics(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	s.Post("/v1/rules", `{name: put, topic: in, match: "true", put_workflow: {definition: flow}}`)
	s.Send("in", `{"flow": {"name": "pay", "nodes": {"paid": {"wait": {"topic": "payments"}}}}}`)
	wantFields(t, s.Await("/v1/audit?rule=put", 1)[0], "outcome", "triggered")
	s.Await("/v1/workflows", 1)
	s.Get("/v1/topics/payments")
}

func TestAnEditThatWouldBreakARuleWaitsForTheRule(t *testing.T) {
	t.Parallel()
	config, log, write := emptyProject(t)
	write("workflows/f.yaml", `{params: {old: int}, nodes: {out: {body: old}}}`)
	write("rules/all.yaml", `{topic: in, match: "true", run: {workflow: f, params: {old: n}}}`)
	s := servicetest.Start(t, config)

	write("workflows/f.yaml", `{params: {renamed: int}, nodes: {out: {body: renamed}}}`)
	servicetest.Eventually(t, "the misfit to be reported", func() bool { return log.has("has no parameter") })
	s.Send("in", `{"n": 1}`)
	wantFields(t, s.Await("/v1/audit?rule=all", 1)[0], "outcome", "triggered")

	write("rules/all.yaml", `{topic: in, match: "true", run: {workflow: f, params: {renamed: n}}}`)
	servicetest.Eventually(t, "both edits to apply", func() bool { return s.Get("/v1/workflows/f").Text("version") == "2" })
}

func TestWhatNamesABrokenNewFileWaitsForIt(t *testing.T) {
	t.Parallel()
	config, log, write := emptyProject(t)
	write("workflows/f.yaml", `{nodes: {out: {body: 1}}}`)
	s := servicetest.Start(t, config)

	write("topics/in.yaml", `{filter: "region = "}`)
	write("pools/ovens.yaml", `{slots: many}`)
	write("rules/all.yaml", `{topic: in, match: "true", run: f}`)
	write("workflows/g.yaml", `{pool: ovens, nodes: {out: {body: 1}}}`)
	write("workflows/last.yaml", `{nodes: {out: {body: 1}}}`)
	s.Await("/v1/workflows", 2)
	s.Expect(404, "GET", "/v1/topics/in", "")
	if log.has("there is no pool") {
		t.Error("the workflow is blamed for its pool's file")
	}

	write("topics/in.yaml", `{filter: "region = 1"}`)
	s.Await("/v1/rules", 1)
}

func TestARuleThatNearlyNamesAProjectsTopicIsWarnedOf(t *testing.T) {
	t.Parallel()
	config, log, write := emptyProject(t)
	write("topics/orders.yaml", `{id: number}`)
	write("workflows/f.yaml", `{nodes: {out: {body: 1}}}`)
	write("rules/right.yaml", `{topic: orders, match: "true", run: f}`)
	write("rules/other.yaml", `{topic: payments, match: "true", run: f}`)
	write("rules/slip.yaml", `{topic: Orders, match: "true", run: f}`)
	servicetest.Start(t, config)
	if !log.has("slip.yaml:1:9") || !log.has("did you mean") || log.has("right.yaml") || log.has("other.yaml") {
		t.Error("want a warning for slip.yaml alone")
	}
}
