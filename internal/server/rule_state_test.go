package server_test

import (
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/server"
	"github.com/pollen-flow/pollen/internal/servicetest"
	"github.com/pollen-flow/pollen/value"
)

func TestARuleThatCannotFireSaysSo(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	shop := s.AddClient("shop")
	const topic, workflow, grant = `{name: in, readers: [shop]}`, `{name: w, params: {n: int}, nodes: {out: {body: n}}}`, `{client_id: shop, operations: [trigger]}`
	s.Post("/v1/topics", topic)
	s.Post("/v1/workflows", workflow)
	s.Post("/v1/users", grant)
	shop.Post("/v1/rules", `{name: r, topic: in, match: "true", run: {workflow: w, owner: admin, node: out, params: {n: n}}}`)
	want := func(state, why string) {
		t.Helper()
		for _, rule := range []servicetest.Reply{shop.Get("/v1/rules/r"), shop.Get("/v1/rules").Items()[0]} {
			if rule.Text("state") != state || !strings.Contains(rule.Text("error"), why) {
				t.Fatalf("want %s with %q: %s", state, why, rule.Body)
			}
		}
	}
	for _, change := range []struct{ path, broken, mended, why string }{
		{"/v1/topics/in", `{}`, topic, "may no longer read the topic"},
		{"/v1/users/shop", `{operations: [read]}`, grant, "no grant to trigger"},
		{"/v1/workflows/w", `{params: {m: int}, nodes: {out: {body: m}}}`, workflow, `has no parameter "n"`},
		{"/v1/workflows/w", `{params: {n: int}, nodes: {result: {body: n}}}`, workflow, "is not its default target"},
	} {
		want("enabled", "null")
		s.Put(change.path, change.broken)
		want("broken", change.why)
		s.Put(change.path, change.mended)
	}
	s.Expect(204, "DELETE", "/v1/workflows/w", "")
	want("broken", `there is no workflow "w"`)
	// What the service reports may be sent back.
	shop.Put("/v1/rules/r", strings.Replace(shop.Get("/v1/rules/r").Body, `"enabled":true`, `"enabled":false`, 1))
	want("disabled", "null")
}

func TestAMistypedTopicIsPointedOut(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	s.Post("/v1/workflows", echoWorkflow)
	wantFields(t, s.Post("/v1/rules", `{name: a, topic: orders, match: "true", run: echo}`), "warnings", "null")
	const slip, warning = `{name: b, topic: ordres, match: n > 1, run: echo}`, `there was no topic "ordres", so that is a new one; did you mean "orders"?`
	wantFields(t, s.Expect(200, "POST", "/v1/previews", `{"rule": "`+slip+`"}`), "new_topics", `["ordres"]`)
	wantFields(t, s.Post("/v1/rules", slip), "warnings.0", warning)
}

func TestAPreviewTakesAnEventToItsGate(t *testing.T) {
	t.Parallel()
	s := servicetest.Start(t, servicetest.Config(t))
	s.Post("/v1/workflows", takesEvents)
	preview := func(gate, topic string, event ...any) servicetest.Reply {
		rule := `{topic: in, match: n > 0, run: takes, ` + gate + `}`
		return s.Expect(200, "POST", "/v1/previews", value.Text(value.ObjectOf("rule", rule, "topic", topic, "event", value.ObjectOf(event...))))
	}
	const join = `join: {within: 1h, key: day, parts: {sales: n = 1, stock: {topic: other, match: kind = 'count', key: date}}}`
	wantFields(t, preview(join, "other", "kind", "count", "date", "Mon"), "clause.held", "true", "part", "stock", "key", "Mon", "params_error", "null")
	wantFields(t, preview(join, "in", "kind", "count", "date", "Mon"), "clause.held", "false", "part", "null")
	wantFields(t, preview(join, "in", "n", int64(1)), "part", "sales", "key_error", "the key day: it is missing or null")
	wantFields(t, preview(`count: {within: 5, at_least: 2}`, ""), "rule_mistakes.0.path", `["count","within"]`, "written.count.within", "5")
	wantFields(t, preview(`batch: {every: 1h}`, "", "n", int64(1)), "params.events", `[{"n":1}]`)
}

func TestTheAuditTrailOfARuleCanIncludeItsChanges(t *testing.T) {
	servicetest.OnEachDatabase(t, func(t *testing.T, config server.Config) {
		s := servicetest.Start(t, config)
		addEchoRule(s.Client, "")
		s.Post("/v1/rules", `{name: another, topic: in, match: "true", run: echo}`)
		s.Send("in", numbered(0, 1)...)
		s.Settle()
		s.Put("/v1/rules/all", `{topic: in, match: n >= 0, run: echo}`)
		s.Send("in", numbered(0, 2)...)
		s.Settle()
		s.Expect(204, "DELETE", "/v1/rules/all", "")
		for _, limit := range []string{"1", "2", "100"} {
			outcomes := func(filter string) (all []string) {
				for cursor := ""; cursor != "null"; {
					page := s.Get("/v1/audit?rule=all&limit=" + limit + "&cursor=" + cursor + filter)
					all, cursor = append(all, servicetest.Column(page.Items(), "outcome")...), page.Text("next")
				}
				return all
			}
			for filter, want := range map[string]string{
				"":                          "triggered duplicate triggered",
				"&kind=rule":                "deleted updated created",
				"&kind=all":                 "deleted triggered duplicate updated triggered created",
				"&kind=all&outcome=updated": "updated",
				"&kind=all&message_id=m0":   "duplicate triggered",
			} {
				if got := strings.Join(outcomes(filter), " "); got != want {
					t.Errorf("%q in pages of %s: %s", filter, limit, got)
				}
			}
		}
	})
}
